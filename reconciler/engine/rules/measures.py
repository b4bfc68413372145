"""Measures whose results for any two sets of rows merge into the result for both.

A state is a few exact fractions. So merging loses nothing and its order does not matter, and the
state of yesterday's files can be stored and merged with that of today's.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import tzinfo
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reconciler.engine.rules.frames import Column, Frame, Numbers, Operand, exactly, finite
from reconciler.engine.rules.groups import Groups
from reconciler.engine.rules.row_tests import each_value_once
from reconciler.metrics import buffers
from reconciler.metrics.instants import UNKNOWN, instants_of
from reconciler.metrics.segments import Array

State = tuple[Fraction, ...]
"""Empty if there were no rows, or none with a value."""


class Measure(ABC):
    @property
    @abstractmethod
    def columns(self) -> tuple[str, ...]: ...


@dataclass(frozen=True)
class Bytes(Measure):
    """The size of the data files, which the log tells."""

    @property
    def columns(self) -> tuple[str, ...]:
        return ()


class Mergeable(Measure):
    @abstractmethod
    def take(self, groups: Groups) -> Iterable[State]:
        """A state for each group."""

    def merge(self, first: State, second: State) -> State:
        return self._combine(first, second) if first and second else first or second

    def _combine(self, first: State, second: State) -> State:
        return tuple(a + b for a, b in zip(first, second, strict=True))


@dataclass(frozen=True)
class Rows(Mergeable):
    @property
    def columns(self) -> tuple[str, ...]:
        return ()

    def take(self, groups: Groups) -> Iterable[State]:
        return ((Fraction(size),) for size in groups.sizes)


@dataclass(frozen=True)
class Outcomes(Mergeable):
    """The rows for which a test is true, and those for which it is null."""

    test: Operand

    @property
    def columns(self) -> tuple[str, ...]:
        return self.test.columns

    def take(self, groups: Groups) -> Iterable[State]:
        outcomes = groups.whole.values(self.test)
        counts = zip(groups.count(outcomes), groups.count(outcomes.is_null()), strict=True)
        return ((Fraction(true), Fraction(null)) for true, null in counts)


@dataclass(frozen=True)
class _OfColumn(Mergeable):
    column: Column

    @property
    def columns(self) -> tuple[str, ...]:
        return self.column.columns

    def take(self, groups: Groups) -> Iterable[State]:
        numbers = self._numbers(groups.whole)
        each = groups.split(numbers)
        return (self._state(values, numbers.unit) if len(values) else () for values in each)

    def _numbers(self, frame: Frame) -> Numbers:
        return frame.numbers(self.column)

    @abstractmethod
    def _state(self, values: Array, unit: Fraction) -> State: ...


class Total(_OfColumn):
    """The sum of the finite values, and their number."""

    def _state(self, values: Array, unit: Fraction) -> State:
        return _sum(values) * unit, Fraction(len(values))


class Extremes(_OfColumn):
    """The lowest and the highest finite value."""

    def _state(self, values: Array, unit: Fraction) -> State:
        return exactly(values.min()) * unit, exactly(values.max()) * unit

    def _combine(self, first: State, second: State) -> State:
        return min(first[0], second[0]), max(first[1], second[1])


class Lengths(Extremes):
    """Of strings in characters, of binary values in bytes."""

    def _numbers(self, frame: Frame) -> Numbers:
        lengths = each_value_once(frame.values(self.column), self._lengths)
        return Numbers.of(lengths, buffers.validity_of(lengths))

    @staticmethod
    def _lengths(values: pa.Array) -> pa.Array:
        if pa.types.is_binary(values.type):
            return pc.binary_length(values)
        return pa.array(buffers.characters_of(values), mask=buffers.bits_of(values.is_null()))


@dataclass(frozen=True)
class Times(Extremes):
    """The first and the last instant, in seconds since the epoch."""

    zone: tzinfo

    def _numbers(self, frame: Frame) -> Numbers:
        instants = instants_of(frame.values(self.column), self.zone)
        known = instants != UNKNOWN
        return Numbers(instants[known], Fraction(1, 1_000_000), known)


@dataclass(frozen=True)
class Products(Mergeable):
    """Count, Σx, Σy, Σx², Σy² and Σxy over the rows where both columns are finite."""

    x: Column
    y: Column

    @property
    def columns(self) -> tuple[str, ...]:
        return self.x.columns + self.y.columns

    def take(self, groups: Groups) -> Iterable[State]:
        return map(self._state, groups.frames)

    def _state(self, frame: Frame) -> State:
        if self.x == self.y:
            x = y = _Centred.of(frame.numbers(self.x))
        else:
            arrays = frame.values(self.x), frame.values(self.y)
            masks = [mask for mask in map(finite, arrays) if mask is not None]
            both = np.logical_and.reduce(masks) if masks else None
            x, y = (_Centred.of(Numbers.of(array, both)) for array in arrays)
        if x is None or y is None:
            return ()
        squares = x.times(x)
        if x is y:
            return Fraction(len(x.offsets)), x.total, x.total, squares, squares, squares
        return Fraction(len(x.offsets)), x.total, y.total, squares, y.times(y), x.times(y)

    @staticmethod
    def variance(state: State) -> Fraction | None:
        """The sample form, as in the profile and in Spark."""
        if not state or state[0] < 2:
            return None
        count, x, _, xx, _, _ = state
        return max(xx - x * x / count, Fraction(0)) / (count - 1)

    @staticmethod
    def correlation(state: State) -> Fraction | None:
        if not state:
            return None
        count, x, y, xx, yy, xy = state
        spread, shared = (xx - x * x / count) * (yy - y * y / count), xy - x * y / count
        if spread <= 0:
            return None
        size = Fraction(repr(math.sqrt(min(shared * shared / spread, Fraction(1)))))
        return size if shared > 0 else -size


@dataclass(frozen=True)
class _Centred:
    """Values as offsets from one of them. Doubles then lose nothing to a large common part."""

    pivot: Fraction
    offsets: Array
    offsets_total: Fraction
    unit: Fraction

    @classmethod
    def of(cls, numbers: Numbers) -> "_Centred | None":
        values = numbers.values
        if not len(values):
            return None
        if values.dtype.kind == "i" and int(values.max()) - int(values.min()) >= 2**63:
            values = values.astype(np.float64)
        sample = np.sort(values[:: max(len(values) // 16, 1)])
        pivot = sample[len(sample) // 2]
        wide = {"f": np.float64, "i": np.int64}.get(values.dtype.kind, object)
        offsets = np.subtract(values, pivot, dtype=wide).astype(np.float64, copy=False)
        total = Fraction(float(offsets.sum())) * numbers.unit
        return cls(exactly(pivot) * numbers.unit, offsets, total, numbers.unit)

    @property
    def total(self) -> Fraction:
        return self.offsets_total + self.pivot * len(self.offsets)

    def times(self, other: "_Centred") -> Fraction:
        # Unlike `dot`, this starts no BLAS threads beside ours.
        product = Fraction(float(np.einsum("i,i->", self.offsets, other.offsets)))
        centred = product * self.unit * other.unit
        return centred + self.pivot * other.total + other.pivot * self.offsets_total


def _sum(values: Array) -> Fraction:
    if values.dtype.kind == "f":
        return Fraction(*values.sum(dtype=np.longdouble).as_integer_ratio())
    if values.dtype == np.int64:
        # Halves cannot wrap around.
        return Fraction((int((values >> 32).sum()) << 32) + int((values & 0xFFFFFFFF).sum()))
    return Fraction(int(values.sum(dtype=object if values.dtype == object else np.int64)))
