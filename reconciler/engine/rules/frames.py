"""A batch of rows, from which each operand is computed once however many measures use it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reconciler.expressions import columns as names
from reconciler.expressions.scalar import Expression
from reconciler.metrics import buffers
from reconciler.metrics.segments import Array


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
    present: Array | None
    """The rows that the values are of. None if they are of all."""

    @classmethod
    def of(cls, array: pa.Array, present: Array | None) -> "Numbers":
        unit = Fraction(1)
        if pa.types.is_decimal(array.type):
            values, unit = _unscaled(array), Fraction(10) ** -array.type.scale
        else:
            values = buffers.values_of(array)
        return cls(values if present is None else values[present], unit, present)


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

    def _evaluate(self, operand: Operand) -> pa.Array:
        return operand.evaluate(self)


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


def _unscaled(decimals: pa.Array) -> Array:
    low, high = buffers.words_of(decimals).T
    if (high == low >> 63).all():
        return np.ascontiguousarray(low)
    wide: Array = high.astype(object) * 2**64 + low.astype(np.uint64).astype(object)
    return wide
