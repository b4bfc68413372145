"""Looking for new commits in the tables of monitors with `on_commit`."""

import logging
import math
import time
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import UTC, datetime

from reconciler.app import transitions, triggers
from reconciler.app.locations import Locator
from reconciler.app.triggers import Sighting
from reconciler.app.workspace import Workspace
from reconciler.lake.location import Location
from reconciler.lake.probe import Probe
from reconciler.model import paths
from reconciler.model.errors import ReconcilerError
from reconciler.store import ledger, monitors
from reconciler.store.monitors import StoredMonitor

log = logging.getLogger(__name__)

LOCAL_SECONDS = 1.0
REMOTE_THREADS = 16
#: A catalog may come to give another location for the same name.
RELOCATE_SECONDS = 300.0
#: After this long, a table that cannot be polled gets a refresh, whose failure tells people why.
OUTAGE_SECONDS = 60.0


class _Lookout:
    """One monitor's table and baseline."""

    def __init__(self, monitor: StoredMonitor, locator: Locator) -> None:
        self.monitor, self._locator = monitor, locator
        addresses = locator.placement(monitor).addresses
        self.remote = any(
            address and (address.in_unity or paths.is_uri(address.path))
            for address in (addresses.table, addresses.baseline)
        )
        self.due = 0.0
        self.polling: Future[Sighting | None] | None = None
        self.reported: Sighting | None = None
        self._places: tuple[Location | None, ...] = ()
        self._probes: list[Probe | None] = []
        self._relocate_at = 0.0
        self._answered_at = -math.inf

    def look(self) -> Sighting | None:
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
        return Sighting(self.monitor.monitor_version, table, baseline)

    def _locate(self) -> None:
        locations = self._locator.monitor(self.monitor)
        if (places := (locations.table, locations.baseline)) != self._places:
            self._places = places
            self._probes = [Probe(place) if place else None for place in places]


class Poller:
    """Local tables are polled in turn; remote ones on threads, so a slow store delays no other."""

    def __init__(self, workspace: Workspace, remote_seconds: float) -> None:
        self._workspace, self._remote_seconds = workspace, remote_seconds
        self._threads = ThreadPoolExecutor(REMOTE_THREADS, "poll")
        self._serial: int | None = None
        self._locator: Locator | None = None
        self._monitors: dict[int, StoredMonitor] = {}
        self._lookouts: dict[int, _Lookout] = {}

    def step(self) -> None:
        self._follow_applies()
        now = time.monotonic()
        for lookout in self._lookouts.values():
            if polling := lookout.polling:
                if polling.done():
                    lookout.polling = None
                    self._report(lookout, polling.result())
            elif now >= lookout.due and lookout.remote:
                lookout.due = now + self._remote_seconds
                lookout.polling = self._threads.submit(lookout.look)
            elif now >= lookout.due:
                lookout.due = now + LOCAL_SECONDS
                self._report(lookout, lookout.look())

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    def _report(self, lookout: _Lookout, seen: Sighting | None) -> None:
        if seen is None or seen == lookout.reported:
            return
        with transitions.locked(self._workspace, lookout.monitor.id) as steps:
            noted = steps is None or triggers.notice_commits(steps, seen, datetime.now(UTC))
        if noted:
            lookout.reported = seen

    def _follow_applies(self) -> None:
        with self._workspace.database.read() as session:
            serial = ledger.read(session).serial
            if serial == self._serial:
                return
            stored = {monitor.id: monitor for monitor in monitors.all_monitors(session)}
        locator = Locator.stored(self._workspace)
        lookouts = {}
        for monitor in stored.values():
            known = self._monitors.get(monitor.id)
            if known and known.updated_at == monitor.updated_at and locator == self._locator:
                lookout = self._lookouts.get(monitor.id)
            else:
                lookout = _lookout_for(monitor, locator)
            if lookout:
                lookouts[monitor.id] = lookout
        self._serial, self._locator = serial, locator
        self._monitors, self._lookouts = stored, lookouts


def _lookout_for(monitor: StoredMonitor, locator: Locator) -> _Lookout | None:
    if monitor.spec.paused or not monitor.spec.on_commit:
        return None
    try:
        return _Lookout(monitor, locator)
    except ReconcilerError as error:
        log.warning("Cannot poll the table of %s: %s", monitor.name, error)
        return None
