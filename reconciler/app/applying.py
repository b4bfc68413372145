"""Writes a plan's outcome to the state: one apply at a time, each one transaction."""

import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace
from datetime import UTC, datetime
from typing import Any

from reconciler.app import history, incidents
from reconciler.app.checkout import git_commit
from reconciler.app.drafting import read_stored
from reconciler.app.locations import Locator
from reconciler.app.workspace import Workspace
from reconciler.model.base import Spec
from reconciler.model.errors import ConflictError, ReconcilerError
from reconciler.planning import folders
from reconciler.planning.fields import shown
from reconciler.planning.plan import Action, Change
from reconciler.planning.planner import Outcome, Request
from reconciler.planning.steps import Step
from reconciler.planning.stored import Manager, Stored
from reconciler.store import audit, ledger, locks, monitors, resources
from reconciler.store.database import Session

PATIENCE_SECONDS = 60


class HistoryError(ConflictError):
    """A monitor's history could not be copied to its new output, so nothing was applied."""

    def __init__(self, monitor: str, cause: str, *, passing: bool) -> None:
        super().__init__(f"Cannot copy the history of '{monitor}' to its new output. {cause}")
        self.monitor = monitor
        self.passing = passing


@contextmanager
def exclusively(workspace: Workspace) -> Iterator[Stored]:
    """Hold the apply lock, which dies with its process, and give the state that it guards."""
    database = workspace.database
    try:
        lock = locks.hold(database, "apply", PATIENCE_SECONDS)
    except ConflictError:
        with database.read() as session:
            holder = ledger.read(session).lock_holder
        raise ConflictError(f"Another apply is running: {holder}. Try again later.") from None
    with lock:
        holder = (
            f"{workspace.actor}, process {os.getpid()} on {socket.gethostname()}, "
            f"since {datetime.now(UTC):%Y-%m-%d %H:%M:%S} UTC"
        )
        with database.transaction() as session:
            ledger.write(session, replace(ledger.read(session, lock=True), lock_holder=holder))
        yield read_stored(workspace)


def commit(workspace: Workspace, outcome: Outcome, patience: float = PATIENCE_SECONDS) -> None:
    """`patience` is how long to wait for a refresh whose output is about to change."""
    request = outcome.request
    from_specs = request.manager is Manager.SPECS
    revision = git_commit(workspace.specs) if from_specs else None
    changes = [*outcome.changes(), *filter(None, [outcome.notifications_change()])]
    with ExitStack() as monitor_locks:
        for step in outcome.steps:
            if step.carries_history:
                _carry_history(workspace, request, step, monitor_locks, patience)
        with workspace.database.transaction() as session:
            entry = ledger.read(session, lock=True)
            # An advisory lock is lost with its connection, and its holder is not told.
            if entry.serial != request.stored.ledger.serial:
                raise ConflictError(f"{entry.applied_by} changed the state meanwhile. Try again.")
            _write_monitors(session, outcome)
            _audit(session, workspace.actor, outcome, changes, revision)
            if from_specs:
                _write_resources(session, outcome)
                entry = replace(entry, specs_directory=str(request.specs_dir))
                if changes or not request.desired.errors:
                    entry = replace(entry, target=request.desired.target)
                if not (request.desired.errors or request.held):
                    entry = replace(entry, git_commit=revision)
            if changes:
                now, serial = datetime.now(UTC), entry.serial + 1
                entry = replace(entry, serial=serial, applied_by=workspace.actor, applied_at=now)
            ledger.write(session, entry)
    _remember_folders(workspace, outcome)


def _carry_history(
    workspace: Workspace, request: Request, step: Step, held: ExitStack, patience: float
) -> None:
    """The monitor stays locked until the commit, so no refresh writes to the old place again."""
    assert step.stored and step.before
    lock = locks.of_monitor(step.stored.id)
    try:
        held.enter_context(locks.hold(workspace.database, lock, patience))
    except ConflictError:
        raise HistoryError(step.name, "It is refreshing. Try again later.", passing=True) from None
    try:
        old, new = (
            Locator(side.catalogs, request.specs_dir, workspace.home).outputs(side)
            for side in (step.before, step.after)
        )
        history.carry(old, new)
    except ReconcilerError as error:
        raise HistoryError(step.name, str(error), passing=False) from None


def _write_monitors(session: Session, outcome: Outcome) -> None:
    request = outcome.request
    for monitor in outcome.deleted:
        incidents.end_all(session, monitor)
        monitors.remove(session, monitor.id)
    # Names are unique at every moment, and two monitors may be swapping theirs.
    for old_name in outcome.new_names:
        monitor_id = request.stored.monitors[old_name].id
        monitors.change(session, monitor_id, name=f"<moving {monitor_id}>")
    now = datetime.now(UTC)
    for step in outcome.steps:
        columns = _provenance(request, step.name)
        columns.update(name=step.name, document=step.document, managed_by=step.manager)
        if step.stored is None:
            monitors.create(session, folder=step.after.folder, **{"fed_by": [], **columns})
        else:
            recompute = step.change.action is Action.REPLACE
            monitors.change(session, step.stored.id, recompute=recompute, updated_at=now, **columns)
    # Moving a block to another file is no change, but messages should name the right file.
    for monitor in outcome.unchanged:
        columns = _provenance(request, monitor.name)
        if any(getattr(monitor, name) != value for name, value in columns.items()):
            monitors.change(session, monitor.id, **columns)


def _provenance(request: Request, name: str) -> dict[str, Any]:
    origin = request.desired.origins.get(("monitor", name))
    if origin is None or name not in request.desired.monitors:
        return {}
    return {"source_file": origin.file, "fed_by": sorted(origin.fed_by)}


def _write_resources(session: Session, outcome: Outcome) -> None:
    desired, fed_by = outcome.request.desired, dict(outcome.request.stored.fed_by)
    for name in desired.catalogs:
        fed_by["catalog", name] = sorted(desired.origins["catalog", name].fed_by)
    for name in desired.channels:
        fed_by["channel", name] = sorted(desired.origins["channel", name].fed_by)
    resources.replace_all(
        session, outcome.catalogs, outcome.channels, outcome.notifications, fed_by
    )


def _audit(
    session: Session, actor: str, outcome: Outcome, changes: list[Change], revision: str | None
) -> None:
    stored = outcome.request.stored
    steps = {step.name: step for step in outcome.steps}

    def sides(change: Change) -> tuple[Spec | None, Spec | None]:
        name = change.name
        match change.kind:
            case "catalog":
                return stored.catalogs.get(name), outcome.catalogs.get(name)
            case "channel":
                return stored.channels.get(name), outcome.channels.get(name)
            case "notifications":
                return stored.notifications, outcome.notifications
        if step := steps.get(name):
            return step.before.spec if step.before else None, step.after.spec
        return stored.monitors[name].spec, None

    for change in changes:
        old, new = (shown(side) if side else None for side in sides(change))
        audit.record(
            session,
            actor=actor,
            kind=change.kind,
            action=change.action,
            name=change.name,
            summary=change.reason,
            details={
                "old": old,
                "new": new,
                "fields": [asdict(field) for field in change.fields] if old else [],
                "moved_from": change.moved_from,
                "file": change.file,
            },
            git_commit=revision,
        )


def _remember_folders(workspace: Workspace, outcome: Outcome) -> None:
    remembered = outcome.request.remembered_folders
    at_home = {
        step.name: step.after.folder for step in outcome.steps if not step.after.addresses.output
    }
    if (exceptions := folders.to_remember(remembered, at_home)) != remembered:
        history.remember_folders(workspace.home, exceptions)
