"""Which rows a measure is taken of, and which files can hold them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reconciler.engine.rules.frames import Column, Frame, Operand
from reconciler.engine.rules.groups import Groups
from reconciler.engine.rules.row_tests import each_value_once
from reconciler.lake.snapshot import Snapshot
from reconciler.metrics import buffers
from reconciler.metrics.segments import Array


@dataclass(frozen=True)
class Between:
    column: Column
    low: pa.Scalar
    high: pa.Scalar

    def holds(self, values: pa.Array) -> pa.Array:
        return pc.and_(pc.greater_equal(values, self.low), pc.less_equal(values, self.high))

    def may_hold(self, snapshot: Snapshot) -> Array:
        low, high = snapshot.bounds(self.column.path)
        overlaps = pc.and_kleene(pc.greater_equal(high, self.low), pc.less_equal(low, self.high))
        is_unknown = self.column.path[0] not in snapshot.partition_columns
        return buffers.bits_of(overlaps.fill_null(is_unknown))


@dataclass(frozen=True)
class Partition:
    """Its columns need not be those that the table is partitioned by."""

    levels: tuple[Between, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(level.column.path[0] for level in self.levels)

    def evaluate(self, frame: Frame) -> pa.Array:
        tests = (each_value_once(frame.values(level.column), level.holds) for level in self.levels)
        return reduce(pc.and_, tests)


@dataclass(frozen=True)
class Selection:
    partition: Partition | None = None
    where: Operand | None = None
    groups: tuple[tuple[str, Operand], ...] = ()

    @property
    def columns(self) -> tuple[str, ...]:
        operands = (self.partition, self.where, *(operand for _, operand in self.groups))
        return tuple(column for operand in operands if operand for column in operand.columns)

    @property
    def scope(self) -> "Selection":
        return Selection(self.partition)

    def narrow(self, frame: Frame, columns: Sequence[str]) -> Frame:
        """The selected rows, with at least the given columns."""
        needed = list(dict.fromkeys([*columns, *self.columns]))
        for condition in (self.partition, self.where):
            if condition and frame.rows:
                frame = frame.filter(condition, needed)
        return frame

    def split(self, frame: Frame) -> Groups:
        return Groups(frame, self.groups)

    def files(self, snapshot: Snapshot) -> Array:
        """True for each file that may hold selected rows."""
        chosen = np.ones(len(snapshot.sizes), bool)
        for level in self.partition.levels if self.partition and len(chosen) else ():
            chosen &= level.may_hold(snapshot)
        if self.where and self.where.columns and _is_by_partition(self.where, snapshot):
            values = {name: snapshot.bounds((name,))[0] for name in self.where.columns}
            if chosen.any():
                frame = Frame(pa.record_batch(values).filter(chosen))
                chosen[chosen] = buffers.bits_of(frame.values(self.where).fill_null(False))
        return chosen

    def takes_whole_files(self, snapshot: Snapshot) -> bool:
        """Whether every row of `files` is selected."""
        if self.where and not self.where.columns:
            return False
        return not self.groups and set(self.columns) <= set(snapshot.partition_columns)


def _is_by_partition(condition: Operand, snapshot: Snapshot) -> bool:
    return set(condition.columns) <= set(snapshot.partition_columns)
