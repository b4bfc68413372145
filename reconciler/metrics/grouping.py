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
    def by(cls, codes: Array, cells: int) -> Self:
        """Group rows by their cell's number."""
        offsets = segments.from_sizes(np.bincount(codes, minlength=cells))
        if (codes[1:] >= codes[:-1]).all():
            return cls(offsets, None, codes)
        # NumPy sorts 8- and 16-bit keys by radix.
        return cls(offsets, codes.astype(np.min_scalar_type(cells)).argsort(kind="stable"), codes)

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
        return values[valid], segments.after_filter(valid, self.offsets)

    def sort(self, values: Array, valid: Array | None = None) -> tuple[Array, Array]:
        """The valid values, sorted within each cell, and their offsets."""
        arranged, offsets = self.arrange(values, valid)
        # Event times and ids usually arrive in order, which a glance at the start rules out.
        if _ascends(arranged[:64]) and _ascends(arranged):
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
    return bool((values[1:] >= values[:-1]).all())
