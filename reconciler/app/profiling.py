"""The profile's part in a refresh: the engine's work, tied to the state's commit point."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from tempfile import TemporaryDirectory

import pyarrow as pa

from reconciler.app.locations import MonitorLocations
from reconciler.app.runs import Run
from reconciler.app.workspace import Workspace
from reconciler.engine import refresh as engine
from reconciler.engine.archive import DRIFT, PROFILE, Archive
from reconciler.engine.tasks import open_executor
from reconciler.lake.location import Location
from reconciler.lake.snapshot import Snapshot, on_latest
from reconciler.model.monitor import MonitorSpec
from reconciler.model.runs import Trigger
from reconciler.store import manifests
from reconciler.store.database import Session


@dataclass(frozen=True)
class Profiled(engine.Outcome):
    """A profile whose files are written, and which takes effect with `record`."""

    run: Run | None  # A preview has none.
    archive: Archive
    next_due: None = None  # A profile changes only with its tables, never by the clock.

    def record(self, session: Session) -> None:
        assert self.run
        manifests.set_current(session, self.run.monitor.id, self.manifest_name)

    def publish(self) -> None:
        if self.publishes:
            self.archive.publish(self.manifest)
        litter = self.archive.litter(self.manifest, self.manifest_name)
        # Asked after the listing: a lock goes with its connection, and a successor's files would
        # look like litter.
        if litter and self.run and not self.run.should_stop():
            self.archive.storage.delete(litter)

    def rows(
        self,
        drift: bool,
        granularity: str | None,
        columns: Sequence[str],
        **equal: object,
    ) -> pa.Table:
        """Metric rows as they will be once published. Those of a snapshot have no granularity."""
        wanted = {"granularity": granularity, **equal}
        return self.archive.rows(self.manifest, DRIFT if drift else PROFILE, columns, wanted)


def profile(
    workspace: Workspace, run: Run, snapshot: Snapshot, full: bool, discard_history: bool
) -> Profiled:
    monitor, locations = run.monitor, run.locations
    archive = Archive(locations.summaries, locations.profile, locations.drift)
    with workspace.database.read() as session:
        in_force = manifests.current(session, monitor.id)

    def commit_progress(manifest_name: str) -> None:
        with run.commit() as session:
            manifests.set_current(session, monitor.id, manifest_name)

    with open_executor(workspace.cluster, lambda: run.progress(0, 0)) as executor:
        request = engine.Request(
            spec=monitor.spec,
            monitor_version=monitor.monitor_version,
            created_at=monitor.created_at,
            now=datetime.now(UTC),
            snapshot=snapshot,
            baseline=None,
            archive=archive,
            executor=executor,
            progress=run.progress,
            commit_progress=commit_progress,
            full=full,
            discard_history=discard_history,
            by_commit=run.trigger is Trigger.DATA_CHANGE,
        )
        outcome = _refresh(request, locations.baseline, in_force)
    return Profiled(**vars(outcome), run=run, archive=archive)


@contextmanager
def preview(
    workspace: Workspace,
    spec: MonitorSpec,
    locations: MonitorLocations,
    snapshot: Snapshot,
    created_at: datetime,
) -> Iterator[Profiled]:
    """A first profile of the table in a temporary folder, for dry runs. Only `rows` applies."""
    with TemporaryDirectory() as folder, open_executor(workspace.cluster) as executor:
        archive = Archive(*map(Location(folder).child, ("summaries", PROFILE, DRIFT)))
        now = datetime.now(UTC)
        request = engine.Request(spec, 0, created_at, now, snapshot, None, archive, executor)
        outcome = _refresh(request, locations.baseline, in_force=None)
        yield Profiled(**vars(outcome), run=None, archive=archive)


def _refresh(
    request: engine.Request, baseline: Location | None, in_force: str | None
) -> engine.Outcome:
    if baseline is None:
        return engine.refresh(request, in_force)
    return on_latest(
        baseline, lambda table: engine.refresh(replace(request, baseline=table), in_force)
    )
