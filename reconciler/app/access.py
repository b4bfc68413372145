"""The installation as one caller may see it."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from pydantic_core import from_json

from reconciler.app import alerts, confinement, managed
from reconciler.app.api import Reconciler
from reconciler.model.access import Caller, ForbiddenError
from reconciler.model.alerts import Alert, Silence
from reconciler.model.errors import NotFoundError, ReconcilerError
from reconciler.model.monitor import MonitorSpec
from reconciler.model.problems import SpecError
from reconciler.model.runs import Refresh
from reconciler.planning.stored import StoredMonitor
from reconciler.store import audit, monitors
from reconciler.store.audit import AuditEntry, AuditFilter

# The audit log's other kinds have names of their own, which a monitor may happen to share.
_ABOUT_A_MONITOR = ("monitor", "refresh", "check", "gate", "alert", "silence")


@dataclass(frozen=True)
class Access:
    caller: Caller
    #: It audits changes under the token's name, and knows nothing of the token's limits.
    reconciler: Reconciler

    def sees(self, monitor: StoredMonitor) -> bool:
        # Validating a thousand specs for one field would take most of a page's time.
        owner = from_json(monitor.document)["owner"] if self.caller.owners else None
        return self.caller.covers(monitor.name, owner)

    def monitors(self) -> list[StoredMonitor]:
        with self.reconciler.database.read() as session:
            return list(filter(self.sees, monitors.all_monitors(session)))

    def monitor(self, name: str) -> StoredMonitor:
        """A limited caller does not learn whether a monitor beyond its limits exists."""
        try:
            with self.reconciler.database.read() as session:
                found = monitors.get(session, name)
        except NotFoundError:
            if not self.caller.limited:
                raise
            if self.caller.covers(name):  # without the suggestion, which may be a hidden name
                raise NotFoundError(f"There is no monitor named '{name}'.") from None
            raise self.caller.beyond_limits(f"'{name}'") from None
        if not self.sees(found):
            raise self.caller.beyond_limits(f"'{name}'")
        return found

    def create(self, name: str, spec: MonitorSpec) -> StoredMonitor:
        confinement.check(self.caller, name, spec)
        with _explained(name):
            return managed.create(self.reconciler, name, spec)

    def update(self, name: str, edit: Callable[[MonitorSpec], MonitorSpec]) -> StoredMonitor:
        def confined(present: MonitorSpec) -> MonitorSpec:
            spec = edit(present)
            confinement.check(self.caller, name, spec, present)
            return spec

        with _explained(name):
            return managed.update(self.reconciler, self.monitor(name).name, confined)

    def delete(self, name: str) -> None:
        with _explained(name):
            managed.delete(self.reconciler, self.monitor(name).name)

    def refresh(self, refresh_id: int) -> Refresh:
        found = self.reconciler.get_refresh(refresh_id)
        try:
            self.monitor(found.monitor)
        except ForbiddenError:
            raise self.caller.beyond_limits(f"refresh {refresh_id}") from None
        return found

    def alerts(
        self,
        name: str | None = None,
        *,
        resolved: bool = False,
        before: int | None = None,
        limit: int | None = None,
    ) -> list[Alert]:
        """Newest first. For more, pass the last one's id as `before`."""
        chosen = self._chosen(name)
        ids = None if chosen is None else [monitor.id for monitor in chosen]
        with self.reconciler.database.read() as session:
            return alerts.of_monitors(session, ids, resolved, limit, before)

    def silences(self, name: str | None = None) -> list[Silence]:
        names = self._names(name)
        found = self.reconciler.silences(name)
        return [each for each in found if names is None or each.monitor in names]

    def silence(self, silence_id: int) -> Silence:
        for found in self.silences():
            if found.silence_id == silence_id:
                return found
        raise NotFoundError(f"No silence {silence_id} is in force.")

    def audit(self, wanted: AuditFilter, limit: int) -> list[AuditEntry]:
        if (visible := self._names(None)) is not None:
            names = visible if wanted.names is None else {*visible} & {*wanted.names}
            wanted = replace(wanted, names=names, kinds=_ABOUT_A_MONITOR)
        with self.reconciler.database.read() as session:
            return audit.entries(session, wanted, limit)

    def _chosen(self, name: str | None) -> list[StoredMonitor] | None:
        """None stands for all."""
        if name is not None:
            return [self.monitor(name)]
        return self.monitors() if self.caller.limited else None

    def _names(self, name: str | None) -> Collection[str] | None:
        chosen = self._chosen(name)
        return None if chosen is None else {monitor.name for monitor in chosen}


@contextmanager
def _explained(name: str) -> Iterator[None]:
    """The caller sent one monitor and no spec file, so fields are named from the monitor down."""
    try:
        yield
    except SpecError as error:
        lines = (str(problem).removeprefix(f"monitors.{name}.") for problem in error.problems)
        raise ReconcilerError("\n".join(lines)) from None
