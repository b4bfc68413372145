"""How often each text occurs: exactly in small cells, by Misra and Gries's method in large ones."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reconciler.metrics import buffers, segments
from reconciler.metrics.distinct import EXACT_LIMIT, Registers
from reconciler.metrics.segments import Array
from reconciler.metrics.sketch import Ragged, Sketch


@dataclass(frozen=True)
class Items(Ragged):
    """A count is never too high, and at most 1/2049 of the rows too low.

    `credit` is the count less what pruning has charged. It decides which items stay.
    """

    hashes: Array
    counts: Array
    credit: Array
    texts: pa.Array

    def pruned(self) -> Self:
        crowded = self.sizes > EXACT_LIMIT
        if not crowded.any():
            return self
        credit = self.credit.copy()
        for span in segments.spans(self.offsets, crowded):
            credit[span] -= np.partition(credit[span], -EXACT_LIMIT - 1)[-EXACT_LIMIT - 1]
        return replace(self, credit=credit).where(credit > 0)


@dataclass(frozen=True)
class Frequencies(Sketch):
    items: Items
    registers: Registers

    @classmethod
    def of_counts(
        cls, offsets: Array, codes: Array, counts: Array, hashes: Array, texts: pa.Array
    ) -> Self:
        """From each cell's counts of the entries of a dictionary."""
        hashes = hashes.take(codes)
        registers = Registers.of(hashes, offsets, segments.sizes(offsets) > EXACT_LIMIT)
        items = Items(offsets, hashes, counts, counts, codes).pruned()
        return cls(replace(items, texts=texts.take(items.texts)), registers)

    @classmethod
    def of_few(cls, rows: Array, offsets: Array, row_hashes: Array, texts: pa.Array) -> Self:
        """From each cell's rows, where every text will stay: carrying them beats a look-up."""
        rows = rows.take(segments.order(row_hashes.take(rows), offsets, kind="quicksort"))
        runs, offsets = segments.runs(segments.run_starts(row_hashes.take(rows), offsets), offsets)
        return cls.of_counts(offsets, rows.take(runs[:-1]), segments.sizes(runs), row_hashes, texts)

    @classmethod
    def of_hashes(cls, hashes: Array, offsets: Array, row_hashes: Array, texts: pa.Array) -> Self:
        """From each cell's sorted hashes. Only the texts that stay are looked up."""
        first = segments.run_starts(hashes, offsets)
        crowded = segments.count(first, offsets) > EXACT_LIMIT
        registers = Registers.of(hashes, offsets, crowded)
        if crowded.any():
            # Pruning charges at least one, so what occurs once in a crowded cell need not be
            # counted. In a near-unique column that is nearly everything.
            once = first & np.append(first[1:], True)
            for span in segments.spans(offsets, ~crowded):
                once[span] = False
            counted = np.flatnonzero(~once)
            hashes, first, offsets = hashes[counted], first[counted], counted.searchsorted(offsets)
        runs, offsets = segments.runs(first, offsets)
        counts = segments.sizes(runs)
        credit = counts - segments.spread(crowded, offsets)
        items = Items(offsets, hashes.take(runs[:-1]), counts, credit, None).pruned()
        return cls(replace(items, texts=_texts_of(items.hashes, row_hashes, texts)), registers)

    def merged(self, groups: Array) -> Self:
        own, whole = self.items, self.items.merged_on("hashes", groups)
        registers = self.registers.merged_with(own.hashes, own.offsets, groups, whole.sizes)
        return type(self)(whole.pruned(), registers)

    def distinct(self) -> Array:
        return self.registers.counts(self.items.sizes)

    def most_frequent(self, limit: int) -> Items:
        """Most frequent first. A large cell lists only what is known to repeat."""
        # Ties fall by hash, so that the list does not depend on how the rows were split.
        items = self.items.merged_on("hashes", np.arange(len(self.items.offsets)))
        least = np.where(self.registers.estimated, 2, 1)
        order = segments.order(-items.counts, items.offsets)
        known = items.counts >= segments.spread(least, items.offsets)
        sizes = np.minimum(segments.count(known, items.offsets), limit)
        top = segments.gather(order, items.offsets[:-1], sizes)
        return items.pick(top, segments.from_sizes(sizes))


def _texts_of(wanted: Array, row_hashes: Array, texts: pa.Array) -> pa.Array:
    if not len(wanted):
        return pa.array([], pa.string())
    return texts.take(buffers.values_of(pc.index_in(pa.array(wanted), pa.array(row_hashes))))
