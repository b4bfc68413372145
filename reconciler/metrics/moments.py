"""Means, deviations and extremes."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from reconciler.metrics import segments
from reconciler.metrics.segments import Array
from reconciler.metrics.sketch import Sketch


@dataclass(frozen=True)
class Extent(Sketch):
    """The least and greatest value; NaN in a cell that has none."""

    low: Array
    high: Array

    @classmethod
    def of(cls, values: Array, offsets: Array) -> Self:
        def extreme(operation: np.ufunc) -> Array:
            found = segments.reduce(operation, values, offsets)
            return np.where(segments.sizes(offsets) > 0, found, np.nan)

        return cls(extreme(np.minimum), extreme(np.maximum))

    @classmethod
    def of_sorted(cls, ordered: Array, offsets: Array) -> Self:
        filled = segments.sizes(offsets) > 0
        low, high = np.full((2, len(filled)), np.nan)
        low[filled], high[filled] = ordered[offsets[:-1][filled]], ordered[offsets[1:][filled] - 1]
        return cls(low, high)

    def merged(self, groups: Array) -> Self:
        return type(self)(
            segments.reduce(np.fmin, self.low, groups), segments.reduce(np.fmax, self.high, groups)
        )


@dataclass(frozen=True)
class Moments(Sketch):
    """The mean is `pivot + shift`, where the pivot is one of the cell's own values.

    Merging means directly loses seven digits of the deviation of values near 1e9 with a spread of
    1. Differences between pivots are exact there, and lose none.
    """

    count: Array
    pivot: Array
    shift: Array
    squares: Array

    @classmethod
    def of(cls, ordered: Array, offsets: Array, weights: Array | None = None) -> Self:
        """From sorted segments, in which each value counts `weights` times."""
        sizes = segments.sizes(offsets)
        count = sizes if weights is None else segments.total(weights, offsets)
        # The median is within a deviation of the mean, so the squares below cancel nothing.
        middles = (offsets[:-1] + sizes // 2)[sizes > 0]
        if weights is not None:
            halves = np.cumsum(count) - count // 2
            middles = np.searchsorted(np.cumsum(weights), halves[sizes > 0])
        pivot = np.zeros(len(sizes))
        pivot[sizes > 0] = ordered[middles]
        with np.errstate(over="ignore", invalid="ignore"):
            first, second = _power_sums(ordered, offsets, pivot, weights)
            shift = segments.ratio(first, count, 0)
            return cls(count, pivot, shift, np.maximum(second - first * shift, 0))

    def merged(self, groups: Array) -> Self:
        count = segments.total(self.count, groups)
        largest = segments.order(self.count, groups)[groups[1:] - 1]
        pivot = self.pivot[largest]
        with np.errstate(over="ignore", invalid="ignore"):
            means = self.pivot - segments.spread(pivot, groups) + self.shift
            means[self.count == 0] = 0
            shift = segments.ratio(segments.total(means * self.count, groups), count, 0)
            between = self.count * (means - segments.spread(shift, groups)) ** 2
            return type(self)(count, pivot, shift, segments.total(self.squares + between, groups))

    @property
    def mean(self) -> Array:
        return np.where(self.count > 0, self.pivot + self.shift, np.nan)

    @property
    def deviation(self) -> Array:
        """The sample standard deviation."""
        root: Array = np.sqrt(segments.ratio(self.squares, np.maximum(self.count - 1, 0)))
        return root


def _power_sums(values: Array, offsets: Array, pivot: Array, weights: Array | None) -> Array:
    """The sums of each segment's distances from its pivot, and of their squares."""
    if weights is not None or len(values) < segments.LOOP_PAYS_FROM * len(pivot):
        distances = _distances(values, segments.spread(pivot, offsets))
        weighted = distances if weights is None else distances * weights
        return np.array(
            [segments.total(each, offsets) for each in (weighted, weighted * distances)]
        )
    sums = np.zeros((2, len(pivot)))
    for cell, span in enumerate(segments.spans(offsets)):
        for start in range(span.start, span.stop, segments.CHUNK):
            chunk = values[start : min(start + segments.CHUNK, span.stop)]
            distances = _distances(chunk, pivot[cell : cell + 1])
            sums[:, cell] += distances.sum(), np.einsum("i,i", distances, distances)
    return sums


def _distances(values: Array, pivots: Array) -> Array:
    distances: Array
    if values.dtype == np.int64 and len(values) and np.abs(pivots).max() > 2**52:
        # Such integers lose their last bits as doubles, and those may be all that differs.
        distances = (values & ~0x7FF) - pivots + (values & 0x7FF)
    else:
        distances = values - pivots
    return distances
