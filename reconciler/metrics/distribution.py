"""The values of each cell in order, with weights: quantiles and drift derive from these.

A cell with few distinct values keeps them all, each weighted by its count. A larger one keeps a
systematic sample. As with levelled compactors, only light items are ever thinned again, so the rank
error does not grow with the number of merges.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from reconciler.metrics import segments
from reconciler.metrics.distinct import EXACT_LIMIT, Registers, widened
from reconciler.metrics.segments import Array
from reconciler.metrics.sketch import Ragged, Sketch


@dataclass(frozen=True)
class Distribution(Ragged):
    values: Array
    weights: Array

    @classmethod
    def of(cls, ordered: Array, offsets: Array, sample: int = EXACT_LIMIT) -> tuple[Self, Array]:
        """From sorted segments. Also says which cells were too large, and keep only a `sample`."""
        first = segments.run_starts(ordered, offsets)
        sampled = segments.count(first, offsets) > EXACT_LIMIT
        for span in segments.spans(offsets, sampled):
            step = 1 << ((span.stop - span.start - 1) // sample).bit_length()
            first[span] = False
            first[span][::step] = True
        blocks, offsets = segments.runs(first, offsets)
        positions = _middles(blocks) if sampled.any() else blocks[:-1]
        return cls(offsets, widened(ordered.take(positions)), segments.sizes(blocks)), sampled

    @property
    def totals(self) -> Array:
        return segments.total(self.weights, self.offsets)

    def merged(self, groups: Array) -> Self:
        return self.merged_on("values", groups).thinned()

    def thinned(self) -> Self:
        crowded = self.sizes > EXACT_LIMIT
        if not crowded.any():
            return self
        weights = self.weights.copy()
        for span in segments.spans(self.offsets, crowded):
            _thin(weights[span])
        return type(self)(self.offsets, self.values, weights).where(weights > 0)

    def quantiles(self, steps: int) -> Array:
        """A row for each cell with values: the least that reach 0, 1/steps, ... 1 of its weight."""
        filled = self.sizes > 0
        totals = self.totals[filled]
        before = np.cumsum(totals) - totals
        ranks = totals[:, None] * np.arange(steps + 1) - 1
        ranks[:, 0] = 0
        ranks //= steps
        ranks += before[:, None]
        if totals.sum() <= 4 * ranks.size:  # Few rows are quicker to write out than to search.
            repeated = totals.sum() > len(self.values)
            return (self.values.repeat(self.weights) if repeated else self.values).take(ranks)
        return self.values.take(np.searchsorted(np.cumsum(self.weights), ranks, side="right"))


@dataclass(frozen=True)
class Values(Sketch):
    """A distribution that also knows how many distinct values it stands for."""

    distribution: Distribution
    registers: Registers

    @classmethod
    def of(cls, ordered: Array, offsets: Array) -> Self:
        distribution, sampled = Distribution.of(ordered, offsets)
        return cls(distribution, Registers.of(ordered, offsets, sampled))

    def merged(self, groups: Array) -> Self:
        own, whole = self.distribution, self.distribution.merged_on("values", groups)
        registers = self.registers.merged_with(own.values, own.offsets, groups, whole.sizes)
        return type(self)(whole.thinned(), registers)

    def distinct(self) -> Array:
        return self.registers.counts(self.distribution.sizes)


def _middles(blocks: Array) -> Array:
    """The middle of each block. An even block has two; taking turns keeps the sample unbiased."""
    doubled: Array = blocks[:-1] + blocks[1:]
    doubled[::2] -= 1
    return doubled >> 1


def _thin(weights: Array) -> None:
    """Gather the weight of one cell's light items on fewer of them, in place."""
    levels = np.frexp(weights)[1] - 1
    weight_up_to = np.cumsum(np.bincount(levels, weights, minlength=52))
    (full,) = np.nonzero(weight_up_to > EXACT_LIMIT * 2.0 ** np.arange(len(weight_up_to)))
    if not len(full):
        return
    light = np.flatnonzero(levels <= full[-1])
    reached = np.cumsum(weights.take(light))
    blocks = np.append(np.arange(0, reached[-1], 2 << int(full[-1])), reached[-1])
    chosen = np.searchsorted(reached, _middles(blocks), side="right")
    weights[light] = 0
    np.add.at(weights, light.take(chosen), segments.sizes(blocks))
