"""How far apart two distributions are, for many pairs of cells at once."""

from dataclasses import dataclass

import numpy as np

from reconciler.metrics import segments, significance
from reconciler.metrics.distribution import Distribution
from reconciler.metrics.frequencies import Frequencies
from reconciler.metrics.segments import Array, ratio, spread, total
from reconciler.metrics.sheet import Metrics
from reconciler.metrics.sketch import Ragged

_PSI_BINS = 10
_PSI_LEAST_SHARE = 1e-4
# A large cell knows the counts of its common items only. The rest count as one category.
_COMMON_IN_BOTH, _COMMON_IN_ONE, _LEAST_COMMON_COUNT = 0.001, 0.01, 10


@dataclass(frozen=True)
class _Aligned(Ragged):
    """The keys that either side of each pair has, in order, with each side's weight on them."""

    keys: Array
    current: Array
    base: Array


def _align(current: tuple[Array, Array, Array], base: tuple[Array, Array, Array]) -> _Aligned:
    """Each side is its offsets, keys and weights."""
    offsets = current[0] + base[0]
    lengths = np.column_stack([segments.sizes(current[0]), segments.sizes(base[0])])
    is_current = np.tile([True, False], len(lengths)).repeat(lengths.ravel())

    def interleaved(of_current: Array, of_base: Array) -> Array:
        both = np.empty(len(is_current), np.result_type(of_current, of_base))
        both[is_current], both[~is_current] = of_current, of_base
        return both

    keys = interleaved(current[1], base[1])
    order = segments.order(keys, offsets)
    # One array carries both sides' weights through the sort: those of the base are negative.
    keys, signed = keys.take(order), interleaved(current[2], -base[2]).take(order)
    weights = np.maximum(signed, 0), np.maximum(-signed, 0)
    first = segments.run_starts(keys, offsets)
    if first.all():
        return _Aligned(offsets, keys, *weights)
    runs, offsets = segments.runs(first, offsets)
    return _Aligned(offsets, keys.take(runs[:-1]), *(total(each, runs) for each in weights))


def between_numbers(current: Distribution, base: Distribution) -> Metrics:
    """The Wasserstein distance is in the units of the values."""
    n, m = current.totals, base.totals
    both = _align(*((each.offsets, each.values, each.weights) for each in (current, base)))
    reached = segments.from_sizes(both.current), segments.from_sizes(both.base)

    def cumulative(running: Array, rows: Array) -> Array:
        within = running[1:] - spread(running[both.offsets[:-1]], both.offsets)
        shares: Array = within / spread(np.maximum(rows, 1.0), both.offsets)
        return shares

    gap = np.abs(cumulative(reached[0], n) - cumulative(reached[1], m))
    with np.errstate(over="ignore", invalid="ignore"):
        # Integers may wrap when subtracted, but a step within a cell is right once unsigned.
        steps = np.diff(both.keys, append=both.keys[-1:])
        steps = steps.view(np.uint64) if steps.dtype.kind == "i" else steps
        area = total(np.where(gap > 0, gap * steps, 0), both.offsets)
    unknown = np.where((n > 0) & (m > 0), 0, np.nan)
    statistic = segments.reduce(np.maximum, gap, both.offsets) + unknown
    return {
        "ks_test": (statistic, significance.ks_pvalue(statistic, n, m)),
        "wasserstein_distance": area + unknown,
        "population_stability_index": _stability(both.offsets, *reached, m) + unknown,
    }


def _stability(offsets: Array, current: Array, base: Array, base_rows: Array) -> Array:
    """PSI over the base's deciles, each bin holding its upper edge, from running weights."""
    starts, ends = offsets[:-1, None], offsets[1:, None]
    ranks = -(-base_rows[:, None] * np.arange(1, _PSI_BINS) // _PSI_BINS)
    edges = np.searchsorted(base, base[starts] + ranks).clip(starts, ends)
    # If all deciles are one value, it gets a bin of its own. Otherwise a fall would not show.
    edges[:, 0] -= (edges[:, 0] == edges[:, -1]) & (base_rows > 0)
    bounds = np.hstack([starts, edges, ends])

    def shares(running: Array) -> Array:
        counts = np.diff(running[bounds])
        return np.maximum(ratio(counts, counts.sum(axis=1, keepdims=True), 0), _PSI_LEAST_SHARE)

    p, q = shares(current), shares(base)
    index: Array = ((p - q) * np.log(p / q)).sum(axis=1)
    return index


def _common(both: _Aligned, n: Array, m: Array) -> Array:
    """Items picked for being a little above their share on one side would always look like drift.

    So an item counts by its share of both sides together, or if it stands far out on one.
    """

    def reaches(counts: Array, least: Array) -> Array:
        return counts >= spread(np.maximum(least, _LEAST_COMMON_COUNT), both.offsets)

    common: Array = reaches(both.current + both.base, (n + m) * _COMMON_IN_BOTH)
    common |= reaches(both.current, n * _COMMON_IN_ONE) | reaches(both.base, m * _COMMON_IN_ONE)
    return common


def between_categories(current: Frequencies, n: Array, base: Frequencies, m: Array) -> Metrics:
    """`n` and `m` are the numbers of values on each side."""
    both = _align(*((i.offsets, i.hashes, i.counts) for i in (current.items, base.items)))
    partial = current.registers.estimated | base.registers.estimated
    if partial.any():
        both = both.where(_common(both, n, m) | ~spread(partial, both.offsets))

    def with_rest(counts: Array, rows: Array) -> Array:
        return np.insert(counts, both.offsets[1:], rows - total(counts, both.offsets))

    a, b = with_rest(both.current, n), with_rest(both.base, m)
    offsets = both.offsets + np.arange(len(both.offsets))
    p, q = ratio(a, spread(n, offsets), 0), ratio(b, spread(m, offsets), 0)
    middle, gap = (p + q) / 2, np.abs(p - q)
    divergence = sum(
        share * np.log(np.where(share > 0, ratio(share, middle), 1)) for share in (p, q)
    )
    unknown = np.where((n > 0) & (m > 0), 0, np.nan)
    chi_squared = total(ratio(gap * gap, a + b, 0), offsets) * n * m + unknown
    freedom = segments.count(a + b > 0, offsets) - 1
    return {
        "chi_squared_test": (chi_squared, significance.chi_squared_pvalue(chi_squared, freedom)),
        "js_distance": np.sqrt(np.maximum(total(np.asarray(divergence), offsets), 0) / 2) + unknown,
        "tv_distance": total(gap, offsets) / 2 + unknown,
        "l_infinity_distance": segments.reduce(np.maximum, gap, offsets) + unknown,
    }
