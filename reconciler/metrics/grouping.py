"""Which rows of a batch belong to which cell."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from reconciler.metrics import segments
from reconciler.metrics.segments import Array


@dataclass(frozen=True)
class Grouping:
    """`order` lists the rows cell by cell; it is None if they already stand that way."""

    offsets: Array
    order: Array | None = None
    codes: Array | None = None

    @classmethod
    def by(cls, keys: Array) -> tuple[Array, Self]:
        """The distinct keys, which are not negative, and a cell for the rows of each."""
        found, counts = segments.tally(keys, int(keys.max()) + 1)
        offsets = segments.from_sizes(counts)
        codes = keys if found[-1] < len(found) else segments.factorize(keys)[1]
        if _ascends(codes):
            return found, cls(offsets, None, codes)
        # NumPy sorts 8- and 16-bit keys by radix.
        order = codes.astype(np.min_scalar_type(len(found))).argsort(kind="stable")
        return found, cls(offsets, order, codes)

    def repeated(self, columns: int) -> Self:
        """For that many columns of these rows end to end, each with cells of its own."""
        shifts = np.arange(columns)[:, None] * self.offsets[-1]
        offsets = np.append(0, self.offsets[1:] + shifts)
        return type(self)(offsets, None if self.order is None else (self.order + shifts).ravel())

    @property
    def cells(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def cell_of_row(self) -> Array:
        return segments.owners(self.offsets) if self.codes is None else self.codes

    def arrange(self, values: Array, valid: Array | None = None) -> tuple[Array, Array]:
        """The valid values cell by cell, and their offsets. Only a copy is ever writeable."""
        if self.order is not None:
            values = values.take(self.order)
            valid = None if valid is None else valid.take(self.order)
        elif valid is None:
            values = values.view()
            values.flags.writeable = False
        if valid is None:
            return values, self.offsets
        return values.compress(valid), segments.after_filter(valid, self.offsets)

    def sort(self, values: Array, valid: Array | None = None) -> tuple[Array, Array]:
        """The valid values, sorted within each cell, and their offsets."""
        arranged, offsets = self.arrange(values, valid)
        if _ascends(arranged):  # as event times and ids usually do
            return arranged, offsets
        return segments.sort(arranged, offsets), offsets

    def total(self, values: Array, valid: Array | None = None) -> Array:
        return segments.total(*self.arrange(values, valid))

    def tally(self, codes: Array, space: int) -> tuple[Array, Array, Array]:
        """Each cell's distinct codes from `range(space)`: their offsets, the codes, the counts."""
        keys = codes if self.cells == 1 else self.cell_of_row * space + codes
        keys, counts = segments.tally(keys, self.cells * space)
        return np.searchsorted(keys, np.arange(self.cells + 1) * space), keys % space, counts


def _ascends(values: Array) -> bool:
    """A glance at the start usually rules it out."""
    return all((part[1:] >= part[:-1]).all() for part in (values[:64], values))
