"""A monitor's metrics, cut down to what its page draws. Instants are epoch microseconds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from reconciler.metrics.segments import Array
from reconciler.report.selection import Selection

Row = Mapping[str, Any]
"""A row of a metric table."""


class Series(NamedTuple):
    """In order of time, with NaN where a window has no value."""

    starts: Array
    ends: Array
    values: Array


class Window(NamedTuple):
    start: int
    end: int


class Option(NamedTuple):
    value: str
    label: str
    group: str = ""


@dataclass(frozen=True)
class Choices:
    granularities: Sequence[str]
    slices: Sequence[Option]
    models: Sequence[str]
    columns: Sequence[str]
    metrics: Sequence[Option]
    has_baseline: bool


@dataclass(frozen=True)
class DriftGrid:
    """A distance from 0 to 1 for each column (row) and window, or NaN."""

    columns: Sequence[str]
    starts: Array
    distances: Array
    #: Columns that differ wholly in every window, as ids and dates do, and would hide the rest.
    left_out: Sequence[str]


class ColumnRow(NamedTuple):
    profile: Row
    distance: float | None


class Part(NamedTuple):
    """A slice or a model in one window. `link` is the change of selection that leads to it."""

    label: str
    link: Mapping[str, str]
    rows: int
    value: float | None
    distance: float | None


@dataclass(frozen=True)
class Quality:
    """`current` and `previous` are of the last window with labels, up to the selected one."""

    series: Mapping[str, Series]
    window: Window | None
    current: Row
    previous: Row
    fairness: Sequence[Row]


@dataclass(frozen=True)
class Measurements:
    #: With every default filled in, but for a window that nobody chose.
    selection: Selection
    choices: Choices
    notices: Sequence[str]
    volume: Series
    window: Window
    earlier: Window | None
    later: Window | None
    metric: Series
    #: The selected metric's name, and whose it is: a column's, or the whole table's if None.
    metric_name: str
    metric_column: str | None
    metric_is_drift: bool
    #: Of the selected column.
    data_type: str | None
    drift: DriftGrid
    columns: Sequence[ColumnRow]
    #: The selected column's rows under `current`, `previous` and `baseline`, where they exist.
    distributions: Mapping[str, Row]
    parts: Sequence[Part]
    quality: Quality | None
