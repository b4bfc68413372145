"""A frame's rows in groups. What a measure needs is computed once for all of them."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa

from reconciler.engine.rules.frames import Frame, Numbers, Operand, comparable
from reconciler.metrics import buffers, segments
from reconciler.metrics.segments import Array
from reconciler.model.errors import ReconcilerError

MAX_GROUPS = 10_000
UNGROUPED = ""


class TooManyGroupsError(ReconcilerError):
    def __init__(self) -> None:
        super().__init__(f"There are more than {MAX_GROUPS:,} groups. Group by something coarser.")


class Groups:
    """Every list is in the order of `names`. Without keys, any rows are one group."""

    def __init__(self, whole: Frame, keys: Sequence[tuple[str, Operand]]) -> None:
        self.whole = whole
        self.names = [UNGROUPED] if whole.rows else []
        if keys and whole.rows:
            labels, operands = zip(*keys, strict=True)
            arrays = [whole.values(operand) for operand in operands]
            self._codes, count = group_codes(arrays)
            if count > MAX_GROUPS:
                raise TooManyGroupsError
            values = (each.to_pylist() for each in key_of_each(arrays, self._codes, count))
            rows = zip(*values, strict=True)
            self.names = [group_name(zip(labels, row, strict=True)) for row in rows]

    @property
    def sizes(self) -> list[int]:
        if len(self.names) <= 1:
            return [self.whole.rows] * len(self.names)
        return self._count(self._codes)

    def count(self, flags: pa.Array) -> list[int]:
        """How many of each group's flags are true."""
        if len(self.names) <= 1 or not flags.true_count:
            return [flags.true_count] * len(self.names)
        return self._count(self._codes[buffers.bits_of(flags.fill_null(False))])

    def split(self, numbers: Numbers) -> list[Array]:
        if len(self.names) <= 1:
            return [numbers.values] * len(self.names)
        if numbers.present is None:
            order, spans = self._arrangement
        else:
            order, spans = self._arrange(self._codes[numbers.present])
        values = numbers.values[order]
        return [values[span] for span in spans]

    @cached_property
    def frames(self) -> list[Frame]:
        if len(self.names) <= 1:
            return [self.whole] * len(self.names)
        order, spans = self._arrangement
        positions = pa.array(order)
        return [_Group(self.whole, positions[span]) for span in spans]

    @cached_property
    def _arrangement(self) -> tuple[Array, list[slice]]:
        return self._arrange(self._codes)

    def _arrange(self, codes: Array) -> tuple[Array, list[slice]]:
        """The order that brings each group's rows together, and where they then lie."""
        # NumPy sorts narrow integers by radix.
        order = np.argsort(codes.astype(np.min_scalar_type(len(self.names))), kind="stable")
        return order, list(segments.spans(segments.from_sizes(np.array(self._count(codes)))))

    def _count(self, codes: Array) -> list[int]:
        counts: list[int] = np.bincount(codes, minlength=len(self.names)).tolist()
        return counts


class _Group(Frame):
    def __init__(self, whole: Frame, positions: pa.Array) -> None:
        super().__init__(whole.batch.select([]).slice(0, len(positions)))
        self._whole, self._positions = whole, positions

    def first(self, count: int) -> pa.RecordBatch:
        return self._whole.batch.take(self._positions[:count])

    def _evaluate(self, operand: Operand) -> pa.Array:
        return self._whole.values(operand).take(self._positions)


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


def key_of_each(keys: Sequence[pa.Array], codes: Array, count: int) -> list[pa.Array]:
    """The values that each of `group_codes` stands for."""
    a_row_of_each = np.empty(count, np.int64)
    a_row_of_each[codes] = np.arange(len(codes))
    return [buffers.decoded(key.take(a_row_of_each)) for key in keys]


def group_name(values: Iterable[tuple[str, object]]) -> str:
    return ", ".join(f"{name}={_text(value)}" for name, value in values)


def _text(value: object) -> str:
    if value is None:
        return "(null)"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return str(value + 0.0)  # which makes 0.0 of -0.0
    return str(value).replace("\0", "\\0")  # PostgreSQL cannot store that character.
