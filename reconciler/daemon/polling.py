"""Looking for new commits in the tables of monitors with `on_commit`."""

import logging
import math
import threading
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime

from reconciler.app import transitions, triggers
from reconciler.app.locations import Locator
from reconciler.app.triggers import Heads
from reconciler.app.workspace import Workspace
from reconciler.lake.location import Location
from reconciler.lake.probe import Probe
from reconciler.model import paths
from reconciler.model.errors import ReconcilerError
from reconciler.planning.stored import StoredMonitor
from reconciler.store import ledger, monitors

log = logging.getLogger(__name__)

LOCAL_SECONDS = 1.0
#: Local tables that wait this long for their turn get another thread, as the first may be stuck.
RELIEF_SECONDS = 0.1
#: How long a step waits for local answers. A later step reports those that come later.
ANSWER_SECONDS = 1.0
REMOTE_THREADS = 16
#: A catalog may come to give another location for the same name.
RELOCATE_SECONDS = 300.0
#: After this long, a table that cannot be polled gets a refresh, whose failure tells people why.
OUTAGE_SECONDS = 60.0


class _PolledMonitor:
    """One monitor's table and baseline."""

    def __init__(self, monitor: StoredMonitor, locator: Locator) -> None:
        self.monitor, self._locator = monitor, locator
        addresses = locator.placement(monitor).addresses
        self.remote = any(
            address and (address.in_unity or paths.is_uri(address.path))
            for address in (addresses.table, addresses.baseline)
        )
        self.due = 0.0
        self.polling = False
        self.reported: Heads | None = None
        self._answers: deque[Heads | None] = deque(maxlen=1)
        self._places: tuple[Location | None, ...] = ()
        self._probes: list[Probe | None] = []
        self._relocate_at = 0.0
        self._answered_at = -math.inf

    def poll(self) -> None:
        try:
            self._answers.append(self._look())
        except Exception:
            log.exception("Cannot poll the table of %s", self.monitor.name)
            self.due = time.monotonic() + OUTAGE_SECONDS
        finally:
            self.polling = False

    def take_answer(self) -> Heads | None:
        return self._answers.pop() if self._answers else None

    def _look(self) -> Heads | None:
        """None during an outage that may yet pass."""
        now = time.monotonic()
        try:
            if now >= self._relocate_at:
                self._locate()
                self._relocate_at = now + RELOCATE_SECONDS if self.remote else math.inf
            table, baseline = (probe.poll() if probe else None for probe in self._probes)
        except (ReconcilerError, OSError):
            if now < self._answered_at + OUTAGE_SECONDS:
                return None
            table = baseline = None
        else:
            self._answered_at = now
        return Heads(self.monitor.monitor_version, table, baseline)

    def _locate(self) -> None:
        locations = self._locator.monitor(self.monitor)
        if (places := (locations.table, locations.baseline)) != self._places:
            self._places = places
            self._probes = [Probe(place) if place else None for place in places]


class Poller:
    """No table is touched on the caller's thread, so a slow store or dead mount stops no other."""

    def __init__(self, workspace: Workspace, remote_seconds: float) -> None:
        self._workspace, self._remote_seconds = workspace, remote_seconds
        self._threads = ThreadPoolExecutor(REMOTE_THREADS, "poll")
        self._serial: int | None = None
        self._locator: Locator | None = None
        self._monitors: dict[int, StoredMonitor] = {}
        self._polled: dict[int, _PolledMonitor] = {}

    def step(self) -> None:
        self._follow_applies()
        now = time.monotonic()
        local: deque[_PolledMonitor] = deque()
        for polled in self._polled.values():
            if polled.polling:
                if polled.due + OUTAGE_SECONDS < now:
                    polled.due = now
                    log.warning("A poll of the table of %s is hanging", polled.monitor.name)
            elif now >= polled.due:
                polled.polling = True
                polled.due = now + (self._remote_seconds if polled.remote else LOCAL_SECONDS)
                if polled.remote:
                    self._threads.submit(polled.poll)
                else:
                    local.append(polled)
        _poll_in_turn(local)
        for polled in self._polled.values():
            self._report(polled)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    def _report(self, polled: _PolledMonitor) -> None:
        seen = polled.take_answer()
        if seen is None or seen == polled.reported:
            return
        with transitions.locked(self._workspace, polled.monitor.id) as steps:
            noted = steps is None or triggers.notice_commits(steps, seen, datetime.now(UTC))
        if noted:
            polled.reported = seen

    def _follow_applies(self) -> None:
        with self._workspace.database.read() as session:
            serial = ledger.read(session).serial
            if serial == self._serial:
                return
            stored = {monitor.id: monitor for monitor in monitors.all_monitors(session)}
        locator = Locator.stored(self._workspace)
        still_polled = {}
        for monitor in stored.values():
            known = self._monitors.get(monitor.id)
            if known and known.updated_at == monitor.updated_at and locator == self._locator:
                polled = self._polled.get(monitor.id)
            else:
                polled = _to_poll(monitor, locator)
            if polled:
                still_polled[monitor.id] = polled
        self._serial, self._locator = serial, locator
        self._monitors, self._polled = stored, still_polled


def _poll_in_turn(waiting: deque[_PolledMonitor]) -> None:
    """One thread does them all, which costs least. Each poll that hangs keeps the thread it has."""

    def work() -> None:
        with suppress(IndexError):
            while True:
                waiting.popleft().poll()

    threads = []
    while waiting:
        thread = threading.Thread(target=work, name="poll-local", daemon=True)
        thread.start()
        thread.join(RELIEF_SECONDS)
        threads.append(thread)
    deadline = time.monotonic() + ANSWER_SECONDS
    for thread in threads:
        thread.join(max(deadline - time.monotonic(), 0))


def _to_poll(monitor: StoredMonitor, locator: Locator) -> _PolledMonitor | None:
    try:
        wanted = monitor.spec.on_commit and not monitor.spec.paused
        return _PolledMonitor(monitor, locator) if wanted else None
    except ReconcilerError as error:
        log.warning("Cannot poll the table of %s: %s", monitor.name, error)
        return None
