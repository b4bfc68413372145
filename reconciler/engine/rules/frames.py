"""A batch of rows, from which each operand is computed once however many measures use it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import pairwise
from typing import Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reconciler.expressions import columns as names
from reconciler.expressions.scalar import Expression
from reconciler.metrics import buffers, segments
from reconciler.metrics.segments import Array
from reconciler.model.errors import ReconcilerError

MAX_GROUPS = 10_000


class TooManyGroupsError(ReconcilerError):
    def __init__(self) -> None:
        super().__init__(f"There are more than {MAX_GROUPS:,} groups. Group by something coarser.")


class Operand(Protocol):
    """A value for every row. Operands are frozen, and equal if they compute the same."""

    @property
    def columns(self) -> tuple[str, ...]: ...

    def evaluate(self, frame: "Frame") -> pa.Array: ...


@dataclass(frozen=True)
class Column:
    path: tuple[str, ...]
    type: pa.DataType

    @property
    def name(self) -> str:
        return ".".join(self.path)

    @property
    def columns(self) -> tuple[str, ...]:
        return self.path[:1]

    def evaluate(self, frame: "Frame") -> pa.Array:
        return names.take(frame.batch, self.path)


@dataclass(frozen=True)
class Computed:
    """A user's SQL."""

    sql: str
    expression: Expression = field(compare=False, repr=False)

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self.expression.columns)

    def evaluate(self, frame: "Frame") -> pa.Array:
        return self.expression.evaluate(frame.batch)


@dataclass(frozen=True)
class Numbers:
    """The finite values of a column. Decimals are whole multiples of `unit`."""

    values: Array
    unit: Fraction

    @classmethod
    def of(cls, array: pa.Array, present: Array | None) -> "Numbers":
        unit = Fraction(1)
        if pa.types.is_decimal(array.type):
            values, unit = _unscaled(array), Fraction(10) ** -array.type.scale
        else:
            values = buffers.values_of(array)
        return cls(values if present is None else values[present], unit)

    def exact(self, value: np.number | int) -> Fraction:
        return exactly(value) * self.unit


class Frame:
    def __init__(self, batch: pa.RecordBatch) -> None:
        self.batch = batch
        self.rows: int = batch.num_rows
        self._values: dict[Operand, pa.Array] = {}
        self._numbers: dict[Operand, Numbers] = {}

    def values(self, operand: Operand) -> pa.Array:
        if operand not in self._values:
            self._values[operand] = self._evaluate(operand)
        return self._values[operand]

    def numbers(self, operand: Operand) -> Numbers:
        if operand not in self._numbers:
            array = self.values(operand)
            self._numbers[operand] = Numbers.of(array, finite(array))
        return self._numbers[operand]

    def first(self, count: int) -> pa.RecordBatch:
        return self.batch.slice(0, count)

    def filter(self, condition: Operand, columns: Sequence[str]) -> "Frame":
        """A frame of its own, so that no expression is evaluated on the rows left out."""
        keep = self.values(condition)
        if keep.true_count == self.rows:
            return self
        if not columns:
            return Frame(self.batch.select([]).slice(0, keep.true_count))
        return Frame(self.batch.select(list(columns)).filter(keep))

    def groups(self, operands: Sequence[Operand]) -> Iterator[tuple[tuple[object, ...], "Frame"]]:
        keys = [self.values(operand) for operand in operands]
        codes, count = group_codes(keys)
        if count > MAX_GROUPS:
            raise TooManyGroupsError
        order = np.argsort(codes.astype(np.min_scalar_type(count)), kind="stable")
        edges = np.concatenate([[0], np.cumsum(np.bincount(codes))])
        firsts = (buffers.decoded(key.take(order[edges[:-1]])).to_pylist() for key in keys)
        positions = pa.array(order)
        for values, (start, stop) in zip(
            zip(*firsts, strict=True), pairwise(edges.tolist()), strict=True
        ):
            yield values, self if count == 1 else _Group(self, positions[start:stop])

    def _evaluate(self, operand: Operand) -> pa.Array:
        return operand.evaluate(self)


class _Group(Frame):
    """Operands are computed once for the whole batch, and not once for each of its groups."""

    def __init__(self, whole: Frame, rows: pa.Array) -> None:
        super().__init__(whole.batch.select([]).slice(0, len(rows)))
        self._whole, self._positions = whole, rows

    def first(self, count: int) -> pa.RecordBatch:
        return self._whole.batch.take(self._positions[:count])

    def _evaluate(self, operand: Operand) -> pa.Array:
        return self._whole.values(operand).take(self._positions)


def exactly(value: np.number | int) -> Fraction:
    return Fraction(int(value) if isinstance(value, np.integer | int) else float(value))


def finite(array: pa.Array) -> Array | None:
    """True where there is a number that is neither NaN nor infinite. None if that is everywhere."""
    valid = buffers.validity_of(array)
    if pa.types.is_floating(array.type):
        ordinary: Array = np.isfinite(buffers.values_of(array))
        if not ordinary.all():
            return ordinary if valid is None else ordinary & valid
    return valid


def comparable(array: pa.Array) -> pa.Array:
    """With one zero and one NaN, so that equal values have equal bits."""
    if not pa.types.is_floating(array.type):
        return array
    nan = pa.scalar(float("nan"), array.type)
    return pc.if_else(pc.is_nan(array), nan, pc.add(array, pa.scalar(0, array.type)))


def group_codes(keys: Sequence[pa.Array]) -> tuple[Array, int]:
    """A number from 0 for each row's combination of values, and how many numbers there are."""
    codes, count = np.zeros(len(keys[0]), np.int64), 0
    for key in keys:
        encoded = key if pa.types.is_dictionary(key.type) else comparable(key).dictionary_encode()
        size = len(encoded.dictionary)
        indices = buffers.values_of(encoded.indices.fill_null(size))
        distinct, codes = segments.factorize(codes * (size + 1) + indices)
        count = len(distinct)
    return codes, count


def _unscaled(decimals: pa.Array) -> Array:
    low, high = buffers.words_of(decimals).T
    if (high == low >> 63).all():
        return np.ascontiguousarray(low)
    wide: Array = high.astype(object) * 2**64 + low.astype(np.uint64).astype(object)
    return wide
