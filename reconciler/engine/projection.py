"""Summaries become the rows of the metric tables, a page of windows at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reconciler.engine import index as indexes
from reconciler.engine.archive import DRIFT, PROFILE, Archive
from reconciler.engine.binding import Binding
from reconciler.engine.manifest import Coverage
from reconciler.engine.scanner import Scanner
from reconciler.lake.staging import StagedFile
from reconciler.metrics import schema as tables
from reconciler.metrics.drift import Comparison
from reconciler.metrics.profile import Profile
from reconciler.metrics.segments import Array
from reconciler.metrics.summary import Summary

# However few rows a cell has, each of its numbers has 1,001 quantiles.
_ROW_BYTES = 4 << 10
_PAGE_BYTES = 24 << 20
# Each column costs a page some Python, which threads cannot share. A page must be worth that.
_LEAST_BYTES_A_COLUMN = 256 << 10
_LARGEST_PAGE_BYTES = 128 << 20


@dataclass(frozen=True)
class Timeline:
    """The summaries of one granularity, or of past snapshots, and the windows to write rows for.

    `ends` and `earlier` have an entry for each of the sorted `drifted`, which includes `profiled`.
    """

    granularity: str | None
    index: Array
    aggregates: Array
    profiled: Array
    drifted: Array
    ends: Array
    earlier: Array


@dataclass(frozen=True)
class _Side:
    """A profile with its custom aggregates."""

    profile: Profile
    aggregates: Summary | None


class Projection:
    def __init__(
        self, scanner: Scanner, archive: Archive, monitor_version: int, baseline: Coverage | None
    ) -> None:
        self._scanner, self._archive, self._monitor_version = scanner, archive, monitor_version
        self._binding = binding = scanner.binding
        self._profile_schema, self._drift_schema = binding.profile_schema, binding.drift_schema
        self._baseline = None
        if baseline and binding.baseline and len(baseline.total):
            self._baseline = self._load(baseline.total, baseline.aggregates, binding.baseline)

    def stage_baseline(self, table_version: int) -> list[StagedFile]:
        if self._baseline is None:
            return []
        cells = np.arange(len(self._baseline.profile.cells))
        keys = self._repeated(
            len(cells), log_type="BASELINE", logging_table_commit_version=table_version
        )
        return [
            self._archive.tables[PROFILE].stage(self._profile_rows(self._baseline, cells, keys))
        ]

    def stage(self, timelines: Sequence[Timeline]) -> dict[str, list[StagedFile]]:
        pages = ((timeline, windows) for timeline in timelines for windows in self._pages(timeline))
        staged = list(self._scanner.executor.map_here(lambda page: self._stage_page(*page), pages))
        return {kind: [page[kind] for page in staged if kind in page] for kind in (PROFILE, DRIFT)}

    def _pages(self, timeline: Timeline) -> Iterator[Array]:
        """The windows of each page. There are as many pages as keep all threads busy to the end."""
        index = indexes.in_windows(timeline.index, timeline.drifted)
        columns, threads = len(self._binding.layout.columns), self._scanner.executor.threads
        weights = index["bytes"] + index["cells"] * columns * _ROW_BYTES
        count = threads * (weights.sum() // (_PAGE_BYTES * threads) + 1)
        least = min((columns + 1) * _LEAST_BYTES_A_COLUMN, _LARGEST_PAGE_BYTES)
        pages = indexes.pages(index["window"], weights, max(weights.sum() / count, least))
        return (index["window"][page] for page in pages)

    def _stage_page(self, timeline: Timeline, windows: Array) -> dict[str, StagedFile]:
        self._scanner.tally.heartbeat()
        needed = np.union1d(windows, timeline.earlier[timeline.drifted.searchsorted(windows)])
        aggregates = indexes.in_windows(timeline.aggregates, needed)
        side = self._load(indexes.in_windows(timeline.index, needed), aggregates, self._binding)
        profile, starts = side.profile, side.profile.cells.windows
        rows = {}

        def keys(cells: Array, **more: object) -> dict[str, pa.Array]:
            ends = timeline.ends[timeline.drifted.searchsorted(starts[cells])]
            same = self._repeated(len(cells), granularity=timeline.granularity, **more)
            return same | {"window": _windows(starts[cells], ends)}

        cells = np.flatnonzero(np.isin(starts, np.intersect1d(windows, timeline.profiled)))
        if len(cells):
            version = self._scanner.snapshot.version
            logged = keys(cells, log_type="INPUT", logging_table_commit_version=version)
            rows[PROFILE] = self._profile_rows(side, cells, logged)

        cells, drift = np.flatnonzero(np.isin(starts, windows)), []
        earlier = timeline.earlier[timeline.drifted.searchsorted(starts[cells])]
        if len((pairs := Comparison.consecutive(profile, cells, earlier)).cells):
            before = starts[pairs.base_cells]
            compared = _windows(before, starts[pairs.cells] if timeline.granularity else before)
            consecutive = keys(pairs.cells, drift_type="CONSECUTIVE") | {"window_cmp": compared}
            drift.append(self._drift_rows(pairs, side, side, consecutive))
        base = self._baseline
        if base and len((pairs := Comparison.against(base.profile, profile, cells)).cells):
            drift.append(
                self._drift_rows(pairs, side, base, keys(pairs.cells, drift_type="BASELINE"))
            )
        if drift:
            rows[DRIFT] = pa.concat_tables(drift)
        return {kind: self._archive.tables[kind].stage(table) for kind, table in rows.items()}

    def _load(self, index: Array, aggregates: Array, binding: Binding) -> _Side:
        packs = self._scanner.packs
        profile = Profile(packs.load(index, binding.layout), binding.layout)
        return _Side(profile, packs.load(aggregates, None) if len(aggregates) else None)

    def _profile_rows(self, side: _Side, cells: Array, keys: dict[str, pa.Array]) -> pa.Table:
        rows = side.profile.rows(self._profile_schema, cells, keys)
        if not self._binding.custom:
            return rows
        from reconciler.engine.custom import complete

        return complete(rows, side.profile.cells.take(cells), side.aggregates, self._binding.custom)

    def _drift_rows(
        self, pairs: Comparison, current: _Side, base: _Side, keys: dict[str, pa.Array]
    ) -> pa.Table:
        rows, custom = pairs.rows(self._drift_schema, keys), self._binding.custom
        if not (custom and custom.drift_fields):
            return rows
        from reconciler.engine.custom import overlaid

        names = rows["column_name"].unique()
        sides = (
            self._profile_rows(current, pairs.cells, {}),
            self._profile_rows(base, pairs.base_cells, {}),
        )
        shared = (side.filter(pc.is_in(side["column_name"], names)) for side in sides)
        return overlaid(rows, custom.drift(*shared))

    def _repeated(self, cells: int, **values: object) -> dict[str, pa.Array]:
        types = tables.PROFILE | tables.DRIFT
        values["monitor_version"] = self._monitor_version
        return {
            name: pa.repeat(pa.scalar(each, types[name]), cells) for name, each in values.items()
        }


def _windows(starts: Array, ends: Array) -> pa.Array:
    edges = [
        pa.array(edge, field.type)
        for edge, field in zip((starts, ends), tables.WINDOW, strict=True)
    ]
    return pa.StructArray.from_arrays(edges, fields=list(tables.WINDOW))
