"""Which rows of an output table are meant, and which files can hold them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from reconciler.lake.snapshot import Snapshot

Mask = npt.NDArray[np.bool_]
Instants = npt.NDArray[np.int64]

_WINDOW_START = ("window", "start")
_EARLIEST, _LATEST = np.iinfo(np.int64).min, np.iinfo(np.int64).max


class WindowRange(NamedTuple):
    """Windows that start from `first` to `last`, both included, in epoch microseconds."""

    granularity: str | None  # None matches a null granularity, as a snapshot's rows have
    first: int
    last: int


class Cutoff(NamedTuple):
    """Rows whose top-level timestamp `column` is earlier than `before`, in epoch microseconds."""

    column: str
    before: int


@dataclass(frozen=True)
class Replace:
    """The rows that a publication drops: those that any field selects. By default, none."""

    windows: Sequence[WindowRange] = ()
    baseline: bool = False  # rows without a window
    cutoff: Cutoff | None = None
    everything: bool = False

    def to_json(self) -> dict[str, Any]:
        return {
            "windows": [[name, int(first), int(last)] for name, first, last in self.windows],
            "baseline": self.baseline,
            "cutoff": self.cutoff and list(self.cutoff),
            "everything": self.everything,
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Replace":
        windows = [WindowRange(*window) for window in data["windows"]]
        cutoff = data["cutoff"] and Cutoff(*data["cutoff"])
        return cls(windows, data["baseline"], cutoff, data["everything"])

    @property
    def columns(self) -> list[str]:
        """What `rows` has to see."""
        of_windows = ["window", "granularity"] if self.windows or self.baseline else []
        return [*of_windows, *([self.cutoff.column] if self.cutoff else [])]

    def files(self, table: Snapshot) -> Mask:
        """The files that may hold a selected row."""
        chosen = np.full(len(table.sizes), self.everything)
        if self.windows:
            low, high = table.bounds(_WINDOW_START)
            first, last = _instants(low, _EARLIEST), _instants(high, _LATEST)
            for granularity, spans in self._spans.items():
                overlaps = _overlaps(spans, first, last)
                if granularity is not None:
                    overlaps &= _may_hold(table, ("granularity",), granularity, granularity)
                chosen |= overlaps
        if self.baseline:
            chosen |= _as_mask(pc.greater(table.null_counts(_WINDOW_START), 0), unknown=True)
        if self.cutoff:
            low, _ = table.bounds((self.cutoff.column,))
            chosen |= _instants(low, _EARLIEST) < self.cutoff.before
        return chosen

    def rows(self, batch: pa.RecordBatch) -> Mask:
        chosen = np.full(batch.num_rows, self.everything)
        if self.windows or self.baseline:
            start = _values_at(batch, _WINDOW_START)
            starts, has_window = _instants(start, _EARLIEST), _as_mask(start.is_valid())
            for granularity, spans in self._spans.items():
                is_of_granularity = _as_mask(_is_in(batch["granularity"], [granularity]))
                chosen |= has_window & is_of_granularity & _overlaps(spans, starts, starts)
            if self.baseline:
                chosen |= ~has_window
        if self.cutoff:
            chosen |= _instants(batch[self.cutoff.column], _LATEST) < self.cutoff.before
        return chosen

    @cached_property
    def _spans(self) -> dict[str | None, tuple[Instants, Instants]]:
        """For each granularity the ranges' beginnings in order, and the furthest end so far."""
        ranges: dict[str | None, list[tuple[int, int]]] = {}
        for granularity, first, last in self.windows:
            ranges.setdefault(granularity, []).append((first, last))
        ordered = {name: np.array(sorted(pairs), np.int64) for name, pairs in ranges.items()}
        return {
            name: (pairs[:, 0], np.maximum.accumulate(pairs[:, 1]))
            for name, pairs in ordered.items()
        }


Limit = int | datetime | None


@dataclass(frozen=True)
class Filter:
    """Rows that meet every condition. A dot in a name steps into a struct."""

    equal: Mapping[str, Any]  # a value, None, or a collection of those
    between: Mapping[str, tuple[Limit, Limit]]  # both ends included; None leaves an end open

    @property
    def columns(self) -> list[str]:
        return [name.split(".")[0] for name in (*self.equal, *self.between)]

    def files(self, table: Snapshot) -> Mask:
        chosen = np.ones(len(table.sizes), bool)
        for name, (low, high) in self.between.items():
            chosen &= _may_hold(table, name.split("."), low, high)
        for name, values in self._choices.items():
            if values and None not in values:
                chosen &= _may_hold(table, name.split("."), min(values), max(values))
        return chosen

    def apply(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        conditions = [
            _is_in(_values_at(batch, name.split(".")), values)
            for name, values in self._choices.items()
        ]
        for name, limits in self.between.items():
            column = _values_at(batch, name.split("."))
            conditions += _within(column, column, *limits)
        return batch.filter(reduce(pc.and_, conditions)) if conditions else batch

    @cached_property
    def _choices(self) -> dict[str, list[Any]]:
        return {
            name: list(value)
            if isinstance(value, Collection) and not isinstance(value, str)
            else [value]
            for name, value in self.equal.items()
        }


def _overlaps(spans: tuple[Instants, Instants], first: Instants, last: Instants) -> Mask:
    beginnings, furthest_ends = spans
    begun = np.searchsorted(beginnings, last, side="right")
    return np.asarray((begun > 0) & (furthest_ends[begun - 1] >= first))


def _may_hold(table: Snapshot, path: Sequence[str], first: Any, last: Any) -> Mask:
    chosen = np.ones(len(table.sizes), bool)
    for condition in _within(*table.bounds(path), first, last):
        chosen &= _as_mask(condition, unknown=True)
    return chosen


def _within(low: pa.Array, high: pa.Array, first: Any, last: Any) -> list[pa.Array]:
    comparisons = ((pc.greater_equal, high, first), (pc.less_equal, low, last))
    return [
        compare(values, pa.scalar(limit, values.type))
        for compare, values, limit in comparisons
        if limit is not None
    ]


def _values_at(batch: pa.RecordBatch, path: Sequence[str]) -> pa.Array:
    return pc.struct_field(batch[path[0]], list(path[1:])) if path[1:] else batch[path[0]]


def _is_in(values: pa.Array, choices: list[Any]) -> pa.Array:
    return pc.is_in(values, pa.array(choices, values.type))


def _instants(timestamps: pa.Array, unknown: int) -> Instants:
    return np.asarray(timestamps.cast(pa.int64()).fill_null(unknown))


def _as_mask(flags: pa.Array, unknown: bool = False) -> Mask:
    return np.asarray(flags.fill_null(unknown))
