"""Narrow reads of a monitor's two metric tables, at one granularity."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reconciler.app.locations import Outputs
from reconciler.app.pages.metric_names import numbers
from reconciler.engine.archive import DRIFT, PROFILE
from reconciler.expressions.columns import find
from reconciler.lake.output import OutputTable
from reconciler.metrics.cells import ALL_MODELS
from reconciler.metrics.segments import Array
from reconciler.model.monitor import MonitorSpec
from reconciler.report.measurements import Row, Series

Span = tuple[int | None, int | None]
Equal = Mapping[str, Any]


@dataclass(frozen=True)
class Segment:
    """One slice, or the whole table, for one model or all of them."""

    slice_key: str | None = None
    slice_value: str | None = None
    model: str = ALL_MODELS


class MetricTables:
    def __init__(self, outputs: Outputs, spec: MonitorSpec, granularity: str | None) -> None:
        self._tables = {
            kind: OutputTable(getattr(outputs, kind), kind) for kind in (PROFILE, DRIFT)
        }
        self._granularity = granularity
        profile, drift = (table.open() for table in self._tables.values())
        self.schemas = {
            kind: table.schema if table else pa.schema([])
            for kind, table in ((PROFILE, profile), (DRIFT, drift))
        }
        ends = profile.bounds(("window", "start"))[1].cast(pa.int64()) if profile else None
        #: When the newest window of any granularity starts. None if there is none.
        self.newest: int | None = None if ends is None else pc.max(ends).as_py()
        log = spec.inference_log
        path = find(self.schemas[PROFILE], log.model_id_col) if log else None
        self.model_column = path[0] if path else None

    def read(self, kind: str, columns: Iterable[str], span: Span, equal: Equal) -> pa.Table:
        """The rows of the windows that start within the span, oldest first."""
        names = list(dict.fromkeys(["window", *columns]))
        equal = {**equal, "granularity": self._granularity}
        rows = self._tables[kind].read(names, equal, {"window.start": span})
        return rows.take(np.argsort(starts_of(rows), kind="stable"))

    def baseline(self, columns: Iterable[str], equal: Equal) -> pa.Table:
        return self._tables[PROFILE].read(list(columns), {"window.start": None, **equal})

    @property
    def segment_columns(self) -> list[str]:
        return list(self.keys(Segment()))

    def keys(self, segment: Segment) -> dict[str, Any]:
        of_slice = {"slice_key": segment.slice_key, "slice_value": segment.slice_value}
        return of_slice | self.model_key(segment)

    def model_key(self, segment: Segment) -> dict[str, Any]:
        return {self.model_column: segment.model} if self.model_column else {}


def where(rows: pa.Table, equal: Equal) -> pa.Table:
    for name, value in equal.items():
        if len(rows):
            rows = rows.filter(pc.is_in(rows[name], pa.array([value], rows[name].type)))
    return rows


def starting_at(rows: pa.Table, start: int) -> pa.Table:
    return rows.filter(starts_of(rows) == start) if len(rows) else rows


def as_rows(rows: pa.Table) -> list[Row]:
    return list(
        rows.drop_columns({"window"} & {*rows.column_names}).to_pylist(maps_as_pydicts="lossy")
    )


def starts_of(rows: pa.Table) -> Array:
    return _edge(rows, "start")


def series(rows: pa.Table, path: tuple[str, ...]) -> Series:
    return Series(starts_of(rows), _edge(rows, "end"), numbers(rows, path))


def _edge(rows: pa.Table, name: str) -> Array:
    if not len(rows):
        return np.empty(0, np.int64)
    return np.asarray(pc.struct_field(rows["window"], name).cast(pa.int64()))
