"""The identity of cells: a window, a slice and a model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from reconciler.metrics import segments
from reconciler.metrics.segments import Array

ALL_MODELS = "*"


class Segment(NamedTuple):
    """The rows of a window that a cell covers. The whole table has no slice key."""

    slice_key: str | None = None
    slice_value: str | None = None
    model: str | None = None


@dataclass(frozen=True)
class Cells:
    """Cell `i` is the segment `labels[codes[i]]` of the window that starts at `windows[i]`."""

    windows: Array
    codes: Array
    labels: tuple[Segment, ...]

    def __len__(self) -> int:
        return len(self.windows)

    def take(self, cells: Array | slice) -> Self:
        return type(self)(self.windows[cells], self.codes[cells], self.labels)

    @classmethod
    def concat(cls, many: Sequence[Self]) -> Self:
        """The labels come out in order, so that the order of cells depends on nothing else."""
        labels = sorted({label for cells in many for label in cells.labels}, key=_nulls_first)
        code_of = {label: code for code, label in enumerate(labels)}
        codes = [cells.per_cell(code_of.__getitem__) for cells in many]
        windows = np.concatenate([cells.windows for cells in many])
        return cls(windows, np.concatenate(codes), tuple(labels))

    def per_cell(self, function: Callable[[Segment], int]) -> Array:
        return np.array([function(label) for label in self.labels], np.int64).take(self.codes)

    def relabelled(self, change: Callable[[Segment], Segment]) -> Self:
        return replace(self, labels=tuple(map(change, self.labels)))

    def grouped(self) -> tuple[Array, Array]:
        """The order that sorts the cells, and the offsets of equal ones in it."""
        order = np.lexsort((self.codes, self.windows))
        return order, segments.runs_of(self.windows[order], self.codes[order])

    def find(self, wanted: Self) -> Array:
        """The position here of each wanted cell, or -1."""
        both = self.concat([self, wanted])
        keys = np.unique(both.windows, return_inverse=True)[1] * len(both.labels) + both.codes
        distinct, codes = np.unique(keys, return_inverse=True)
        positions = np.full(len(distinct), -1)
        positions[codes[: len(self)]] = np.arange(len(self))
        return positions.take(codes[len(self) :])

    def texts(self, field: str) -> pa.Array:
        texts = pa.array([getattr(label, field) for label in self.labels], pa.string())
        return texts.take(self.codes)


def _nulls_first(label: Segment) -> list[tuple[bool, str]]:
    return [(part is not None, part or "") for part in label]
