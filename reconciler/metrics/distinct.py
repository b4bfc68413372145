"""Distinct counts of cells too large to keep every value: HyperLogLog."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from reconciler.metrics import hashing, segments
from reconciler.metrics.segments import Array
from reconciler.metrics.sketch import Ragged

EXACT_LIMIT = 2048
"""A cell with at most this many distinct values keeps them all."""

# A standard error of 0.6%, which puts the promised 3% five deviations away.
_INDEX_BITS = 15
_REGISTERS = 1 << _INDEX_BITS


@dataclass(frozen=True)
class Registers(Ragged):
    """A cell that still keeps every value has no registers."""

    ranks: Array

    @property
    def estimated(self) -> Array:
        return self.sizes > 0

    @classmethod
    def of(cls, values: Array, offsets: Array, wanted: Array) -> Self:
        """Registers for the `wanted` segments of `values`, which are numbers or hashes."""
        ranks = np.zeros((np.count_nonzero(wanted), _REGISTERS), np.uint8)
        if len(ranks):
            sizes = segments.sizes(offsets)[wanted]
            if sizes.sum() < len(values):
                values = segments.gather(values, offsets[:-1][wanted], sizes)
            _observe(ranks, values, segments.from_sizes(sizes))
        return cls(segments.from_sizes(wanted * _REGISTERS), ranks.ravel())

    def merged_with(self, values: Array, offsets: Array, groups: Array, distinct: Array) -> Self:
        """Merge, given the values that each cell keeps and how many differ in each group."""
        wanted = (distinct > EXACT_LIMIT) | (segments.sizes(self.offsets[groups]) > 0)
        exact = np.where(self.estimated, 0, segments.sizes(offsets))
        exact[~segments.spread(wanted, groups)] = 0
        kept = segments.gather(values, offsets[:-1], exact)
        merged = self.of(kept, segments.from_sizes(exact)[groups], wanted)
        members = segments.spans(self.offsets[groups], wanted)
        for cell, span in zip(merged.ranks.reshape(-1, _REGISTERS), members, strict=True):
            for member in self.ranks[span].reshape(-1, _REGISTERS):
                np.maximum(cell, member, out=cell)
        return merged

    def counts(self, kept: Array) -> Array:
        """Distinct counts, where `kept` is how many values each cell keeps."""
        counts = kept.copy()
        if len(self.ranks):
            estimates = _estimates(self.ranks.reshape(-1, _REGISTERS))
            counts[self.estimated] = np.maximum(estimates, EXACT_LIMIT + 1)
        return counts


def widened(values: Array) -> Array:
    """As 64-bit numbers, so that a summary outlives the widening of its column."""
    return values if values.itemsize == 8 else values.astype(f"{values.dtype.kind}8")


def _observe(ranks: Array, values: Array, offsets: Array) -> None:
    """Raise each row of `ranks` by the values of its segment."""
    for start in range(0, len(values), segments.CHUNK):
        hashes = hashing.mix(widened(values[start : start + segments.CHUNK]))
        # A float's exponent is the quickest way that NumPy has to count leading zeros.
        low_bits = hashes.astype(np.int32)
        low_bits &= 0x7FFFFFFF
        low_bits |= 1
        exponents = low_bits.astype(np.float32).view(np.int32)
        exponents >>= 23
        found = np.uint8(127 + 31) - exponents.astype(np.uint8)
        hashes >>= np.uint64(64 - _INDEX_BITS)
        registers = hashes.view(np.int64)
        if len(ranks) > 1:
            within = (offsets - start).clip(0, len(hashes))
            registers += segments.spread(np.arange(0, ranks.size, _REGISTERS), within)
        np.maximum.at(ranks.ravel(), registers, found)


def _estimates(cells: Array) -> Array:
    """Ertl's improved estimator (arXiv:1702.01284), which has no bias at low counts."""
    empty = _REGISTERS - np.array([np.count_nonzero(ranks) for ranks in cells])
    sums = np.array([(np.uint32(1 << 31) >> ranks).sum(dtype=np.uint64) for ranks in cells])
    harmonic, share = sums / 2**31 - empty, empty / _REGISTERS
    sigma = share + sum(share ** (2**k) * 2 ** (k - 1) for k in range(1, 12))
    estimates: Array = np.round(_REGISTERS**2 / (2 * math.log(2)) / (harmonic + _REGISTERS * sigma))
    return estimates
