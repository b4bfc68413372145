"""The reconcile loop: keeps the stored monitors in line with the specs directory.

A checkout passes through states that nobody wrote: files are missing, empty or of two commits.
Whatever could do harm in such a state waits until a second scan has seen the very same files.
"""

import hashlib
import logging
import math
import time
from dataclasses import dataclass

from reconciler.app import spec_errors
from reconciler.app.plans import load_desired
from reconciler.app.reconcile import reconcile
from reconciler.app.workspace import Workspace
from reconciler.daemon.watching import Watcher
from reconciler.loader.files import read_all
from reconciler.model.problems import ProblemLevel
from reconciler.planning.plan import Plan
from reconciler.server.health import Health
from reconciler.store import ledger, locks

log = logging.getLogger(__name__)

TICK_SECONDS = 0.25
RESCAN_SECONDS = 5.0
CONFIRM_SECONDS = 2.0
#: Specs that were not applied in full are tried again, as the fault may lie in a table.
RETRY_SECONDS = 30.0


@dataclass(frozen=True)
class _Files:
    names: frozenset[str]
    digest: bytes


@dataclass(frozen=True)
class _Settled:
    """Until the files or the state change, or until `until`, applying again would do nothing."""

    files: _Files
    serial: int
    until: float


class SpecApplier:
    def __init__(self, workspace: Workspace, health: Health) -> None:
        self._workspace, self._health = workspace, health
        self._watcher = Watcher(workspace.specs, workspace.home)
        self._leadership: locks.Lock | None = None
        self._scan_at = 0.0
        self._seen: _Files | None = None
        self._seen_since = 0.0
        self._applied_names: frozenset[str] = frozenset()
        self._settled: _Settled | None = None
        self._looked = False

    def step(self) -> None:
        if not self._watcher.wait(TICK_SECONDS) and time.monotonic() < self._scan_at:
            return
        self._scan_at = 0.0  # in case the scan raises
        wait = self._scan() if self._lead() else CONFIRM_SECONDS
        self._scan_at = time.monotonic() + wait
        if wait and not self._looked:
            self._looked = self._health.ready = True

    def _lead(self) -> bool:
        """One daemon applies for all, or two checkouts a commit apart would undo each other."""
        if lock := self._leadership:
            if lock.still_held():
                return True
            self._leadership = None
            lock.release()
        self._leadership = locks.try_named(self._workspace.database, "the specs")
        return self._leadership is not None

    def _scan(self) -> float:
        """Returns the seconds until the next scan."""
        files, now = self._read(), time.monotonic()
        if files != self._seen:
            self._seen, self._seen_since = files, now
        unconfirmed_for = max(self._seen_since + CONFIRM_SECONDS - now, 0)
        last = self._settled
        if last and (last.files, last.serial) == (files, self._serial()) and now < last.until:
            return RESCAN_SECONDS
        # A file that is briefly gone may hold defaults, without which monitors would be replaced.
        if unconfirmed_for and not files.names >= self._applied_names:
            return unconfirmed_for

        desired = load_desired(self._workspace)
        if self._read() != files:
            return 0
        self._settled = None
        plan = reconcile(self._workspace, desired, hold_deletes=bool(unconfirmed_for))
        self._applied_names = files.names
        _log_changes(plan)
        errors = [str(each) for each in plan.problems if each.severity is ProblemLevel.ERROR]
        incomplete = bool(errors or plan.held)
        if incomplete and unconfirmed_for:
            return max(self._seen_since + CONFIRM_SECONDS - time.monotonic(), TICK_SECONDS)

        if spec_errors.report(self._workspace, errors):
            _log_errors(errors, plan)
        until = now + RETRY_SECONDS if incomplete else math.inf
        self._settled = _Settled(files, self._serial(), until)
        return RESCAN_SECONDS

    def _read(self) -> _Files:
        names, digest = set(), hashlib.sha256()
        for name, content in read_all(self._workspace.specs):
            data = content if isinstance(content, bytes) else str(content).encode()
            names.add(name)
            digest.update(f"{name}\0{len(data)}\0".encode() + data)
        return _Files(frozenset(names), digest.digest())

    def _serial(self) -> int:
        with self._workspace.database.read() as session:
            return ledger.read(session).serial


def _log_changes(plan: Plan) -> None:
    for change in plan.all_changes:
        log.info("Applied: %s %s %s", change.action, change.kind, change.name)
    if plan.has_changes:
        for problem in plan.problems:
            if problem.severity is ProblemLevel.WARNING:
                log.warning("%s", problem)


def _log_errors(errors: list[str], plan: Plan) -> None:
    for error in errors:
        log.error("Spec error: %s", error)
    for change in plan.held:
        log.warning("Held: %s %s %s: %s", change.action, change.kind, change.name, change.reason)
    if not errors:
        log.info("The specs apply again")
