"""One refresh of a monitor's profile: from the last manifest and a table version to the next.

Only new, immutable files are written here. Nothing counts until the caller commits the manifest.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
import pyarrow.compute as pc

from reconciler.engine import groups, history, shapes, timelines
from reconciler.engine.archive import DRIFT, PROFILE, Archive, publication
from reconciler.engine.binding import Binding, bind
from reconciler.engine.changes import Changes, changes_since, recent_appends
from reconciler.engine.clock import Clock
from reconciler.engine.manifest import Coverage, Manifest, Predecessor
from reconciler.engine.packs import DamagedSummaryError, Packs
from reconciler.engine.projection import Projection
from reconciler.engine.remarks import on_classes, on_exclusions, remarks
from reconciler.engine.scanner import Scanner, Tally
from reconciler.engine.series import Series
from reconciler.engine.tasks import Executor
from reconciler.engine.timelines import Outdated, Work
from reconciler.lake.errors import MissingFileError, UnreadableTableError
from reconciler.lake.selection import Replace, WindowRange
from reconciler.lake.snapshot import Snapshot
from reconciler.metrics.instants import FIRST_INSTANT
from reconciler.metrics.windows import micros
from reconciler.model.monitor import MonitorSpec

_COMPUTED_AGAIN = "Everything that the table still holds was computed again."


@dataclass(frozen=True)
class Request:
    """`commit_progress` is given the name of a manifest from which a later refresh can resume."""

    spec: MonitorSpec
    monitor_version: int
    created_at: datetime
    now: datetime
    snapshot: Snapshot
    baseline: Snapshot | None
    archive: Archive
    executor: Executor
    progress: Callable[[int, int], None] = lambda done, total: None
    commit_progress: Callable[[str], None] = lambda manifest_name: None
    full: bool = False
    discard_history: bool = False
    by_commit: bool = False


@dataclass(frozen=True)
class Outcome:
    """`changed` has, for each granularity, the starts of the windows whose rows change."""

    manifest: Manifest
    manifest_name: str
    publishes: bool
    changed: dict[str | None, list[int]]
    rows_read: int
    files_read: int
    message: str


def refresh(request: Request, in_force: str | None) -> Outcome:
    previous = request.archive.load(in_force)
    published = request.archive.catch_up(previous)
    baseline_schema = request.baseline.schema if request.baseline else None
    binding = bind(request.spec, request.snapshot.schema, baseline_schema)
    is_lost = in_force and previous is None and any(published)
    remark = f"The summaries' manifest is missing or damaged. {_COMPUTED_AGAIN}" if is_lost else ""
    attempt = _Attempt(request, binding, previous, published, why_anew=remark)
    try:
        return attempt.run()
    except DamagedSummaryError as error:
        remark = f"{error} {_COMPUTED_AGAIN}"
        return _Attempt(request, binding, previous, published, why_anew=remark).run()
    except (MissingFileError, UnreadableTableError):
        # A file that has left the table may be vacuumed, or no longer fit the schema.
        if not attempt.read_dead_files:
            raise
        return _Attempt(request, binding, previous, published, dead_files=False).run()


class _Attempt:
    def __init__(
        self,
        request: Request,
        binding: Binding,
        previous: Manifest | None,
        published: set[int],
        why_anew: str = "",
        dead_files: bool = True,
    ) -> None:
        self.request, self.binding, self.previous = request, binding, previous
        self.published, self.why_anew, self.now = published, why_anew, micros(request.now)
        self.may_read_dead_files, self.read_dead_files = dead_files, False
        self.full = request.full
        self.start = self._continued() or self._begun()
        self.tally = Tally(request.progress, self.start.slices)
        self.packs = Packs(request.archive.storage, request.executor, self.tally.heartbeat)
        self.scanner = self._scanner(request.snapshot, binding)

    def run(self) -> Outcome:
        clock = self.binding.clock
        manifest, work, outdated = self._series(clock) if clock else self._snapshot()
        with_baseline = outdated.profile or outdated.baseline
        if work.timelines or with_baseline:
            manifest = self._staged(manifest, work, with_baseline)
        return self._outcome(manifest, work)

    def _series(self, clock: Clock) -> tuple[Manifest, Work, Outdated]:
        old = self.start.source
        series = Series(self.scanner, clock, old, self._changes(old, self.scanner), self.full)
        update = series.update(self._save)
        manifest, outdated = self._with_baseline(update.coverage)
        manifest, superseded = self._succeeding(manifest, clock)
        manifest, work = timelines.of_series(manifest, self.scanner, clock, update, outdated)
        for ranges in work.dropped.values():
            ranges += superseded
        return manifest, work, outdated

    def _snapshot(self) -> tuple[Manifest, Work, Outdated]:
        source, changed = self._whole_table(self.scanner, self.start.source, self._save)
        manifest, outdated = self._with_baseline(source)
        at = self._after_every_snapshot() if outdated.profile else self.now
        manifest, work = timelines.of_snapshots(
            manifest, self.scanner, changed, outdated, at, self.request.by_commit
        )
        return manifest, work, outdated

    def _with_baseline(self, source: Coverage) -> tuple[Manifest, Outdated]:
        baseline, changed = self._baseline()
        slices = dict(self.tally.admitted)
        manifest = self.start.but(source=source, baseline=baseline, slices=slices)
        return manifest, self._outdated(changed)

    def _continued(self) -> Manifest | None:
        """The previous manifest, if its summaries are what this spec makes of this table."""
        request, previous = self.request, self.previous
        if previous is None or self.why_anew or request.discard_history:
            return None
        if previous.settings != request.spec.metrics_hash():
            return None
        if source := shapes.carry_on(previous.source, self.binding, request.snapshot):
            return previous.but(source=source)
        source = shapes.inherit(previous.source, self.binding, request.snapshot)
        if source is None or previous.monitor_version != request.monitor_version:
            return None
        if source.table_id != previous.source.table_id:
            return previous.but(source=source, floors={})
        self.full = True
        return previous.but(source=source)

    def _begun(self) -> Manifest:
        request, previous, clock = self.request, self.previous, self.binding.clock
        manifest = Manifest(
            sequence=max(self.published),
            settings=request.spec.metrics_hash(),
            timezone=request.spec.timezone,
            timestamp_path=clock.path if clock else None,
            granularities=[str(each) for each in clock.granularities] if clock else [],
            horizon=clock.horizon(request.created_at) if clock else FIRST_INSTANT,
            source=shapes.begin(self.binding, request.snapshot),
        )
        if request.discard_history:
            return manifest.but(discards_history=True)
        if previous:
            predecessor = history.predecessor_of(previous)
            return manifest.but(predecessor=predecessor, discards_history=previous.discards_history)
        # The metric tables may have outlived the summaries that they came from.
        known = manifest.model_dump(include={"timezone", "timestamp_path", "granularities"})
        return manifest.but(predecessor=Predecessor(table_id=None, **known))

    def _after_every_snapshot(self) -> int:
        """A wrong clock may have dated one ahead, and only the metric table remembers that."""
        windows = self.request.archive.tables[PROFILE].read(["window"], {"granularity": None})
        newest = pc.max(pc.struct_field(windows["window"], "start")).value if windows else None
        return max(self.now, (newest or 0) + 1)

    def _scanner(self, snapshot: Snapshot, binding: Binding) -> Scanner:
        executor, horizon = self.request.executor, self.start.horizon
        return Scanner(snapshot, binding, horizon, executor, self.packs, self.tally)

    def _changes(self, coverage: Coverage, scanner: Scanner) -> Changes:
        if not self.full and (changes := recent_appends(coverage, scanner.snapshot)):
            return changes
        follow_appends = self.may_read_dead_files and not self.full
        changes = changes_since(coverage, scanner.snapshot, follow_appends=follow_appends)
        if not self.may_read_dead_files:
            return replace(changes, departed=[])
        self.read_dead_files |= bool(changes.after_reading or changes.departed)
        return changes

    def _save(self, source: Coverage) -> None:
        # Rows that are due must still look due to whoever resumes from here.
        version = None if self._outdated(False).profile else self.start.monitor_version
        slices = dict(self.tally.admitted)
        manifest = self.start.but(source=source, slices=slices, monitor_version=version)
        self.request.commit_progress(self.request.archive.save(manifest))

    def _whole_table(
        self, scanner: Scanner, old: Coverage, save: Callable[[Coverage], None] | None = None
    ) -> tuple[Coverage, bool]:
        changes = self._changes(old, scanner)
        coverage, changed = groups.update(scanner, old, changes, self.request.full, save)
        if changed and scanner.binding.custom:
            from reconciler.engine.custom import aggregate

            found = aggregate(scanner, scanner.snapshot.files(), {"": None}, {"": np.zeros(1, int)})
            coverage = coverage.but(aggregates=found[""])
        return coverage, changed

    def _baseline(self) -> tuple[Coverage | None, bool]:
        snapshot, binding, stored = (
            self.request.baseline,
            self.binding.baseline,
            self.start.baseline,
        )
        if snapshot is None or binding is None:
            return None, stored is not None
        old = shapes.carry_on(stored, binding, snapshot) or shapes.begin(binding, snapshot)
        coverage, changed = self._whole_table(self._scanner(snapshot, binding), old)
        same = stored and (stored.table_id, stored.shape) == (coverage.table_id, coverage.shape)
        return coverage, changed or not same

    def _outdated(self, baseline_changed: bool) -> Outdated:
        start = self.start
        before = (self.previous or start).source
        tables_differ = self.published != {start.sequence}
        profile = (
            tables_differ
            or start.monitor_version != self.request.monitor_version
            or (before.table_id, before.shape) != (start.source.table_id, start.source.shape)
        )
        return Outdated(profile, history=tables_differ, baseline=baseline_changed)

    def _succeeding(self, manifest: Manifest, clock: Clock) -> tuple[Manifest, list[WindowRange]]:
        """With the floors that a predecessor's rows set, and the windows whose rows must go."""
        if not (old := manifest.predecessor):
            return manifest, []
        if old.table_id is None:
            old = history.recovered(old, self.request.archive.tables[PROFILE], manifest.source)
        superseded, floors = history.succeed(old, manifest, clock, self.now)
        return manifest.but(floors=floors), superseded

    def _staged(self, manifest: Manifest, work: Work, with_baseline: bool) -> Manifest:
        request, baseline = self.request, manifest.baseline
        projection = Projection(self.scanner, request.archive, request.monitor_version, baseline)
        staged = projection.stage(work.timelines)
        if baseline and with_baseline:
            staged[PROFILE] += projection.stage_baseline(baseline.version)
        schemas = {PROFILE: self.binding.profile_schema, DRIFT: self.binding.drift_schema}
        publications = {
            kind: publication(
                schemas[kind],
                staged[kind],
                Replace(work.dropped[kind], with_baseline, everything=manifest.discards_history),
            )
            for kind in staged
        }
        return manifest.but(
            sequence=max(manifest.sequence, *self.published) + 1,
            publications=publications,
            monitor_version=request.monitor_version,
            predecessor=None,
            discards_history=False,
        )

    def _outcome(self, manifest: Manifest, work: Work) -> Outcome:
        kept = None if self.request.discard_history else self.previous
        said = [
            self.why_anew,
            *remarks(self.request.spec, self.start, manifest, self.tally.rows),
            *on_exclusions(self.request.spec, kept, manifest),
            *on_classes(self.binding.layout.predictions, self.tally.labels, self.tally.predictions),
        ]
        message = " ".join(filter(None, said))
        name, publishes = (
            self.request.archive.save(manifest),
            manifest.sequence > self.start.sequence,
        )
        read = self.tally.rows["read"], self.tally.files
        return Outcome(manifest, name, publishes, work.changed, *read, message)
