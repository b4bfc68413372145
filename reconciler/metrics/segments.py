"""Array operations on consecutive runs of one long array.

Segment `i` is `values[offsets[i]:offsets[i + 1]]` and may be empty. Working on all segments at once
is what keeps a table of many small cells from costing a Python call for each.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise
from operator import itemgetter, methodcaller
from typing import Any, Literal, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

# NumPy gives up the GIL in each call, and getting it back from another thread can take as long as
# sorting this many values. So only larger segments get calls of their own.
LOOP_PAYS_FROM = 4096
_PADDING_PAYS_FROM = 8
# Temporaries of this many values stay in the processor's cache. With far fewer, threads spend
# their time handing the GIL back and forth.
CHUNK = 1 << 16


def from_sizes(sizes: Array) -> Array:
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


def sizes(offsets: Array) -> Array:
    difference: Array = offsets[1:] - offsets[:-1]
    return difference


def spans(offsets: Array, chosen: Array | None = None) -> Iterator[slice]:
    """Every segment, or those where `chosen` is true, as a slice."""
    if chosen is None:
        return (slice(*edges) for edges in pairwise(offsets.tolist()))
    return map(slice, offsets[:-1][chosen].tolist(), offsets[1:][chosen].tolist())


def spread(per_segment: Array, offsets: Array) -> Array:
    """Each segment's value, repeated for each of its items."""
    return np.repeat(per_segment, sizes(offsets))


def owners(offsets: Array) -> Array:
    return spread(np.arange(len(offsets) - 1), offsets)


def expand(starts: Array, lengths: Array) -> Array:
    """The positions in the ranges that begin at `starts`, one range after another."""
    offsets = from_sizes(lengths)
    positions: Array = spread(starts - offsets[:-1], offsets) + np.arange(offsets[-1])
    return positions


def gatherer(starts: Array, lengths: Array) -> Callable[[Array], Array]:
    """What takes the ranges that begin at `starts` from an array, one after another."""
    starts, lengths = starts[lengths > 0], lengths[lengths > 0]
    adjoining = runs_of(starts - from_sizes(lengths)[:-1])
    starts, lengths = starts[adjoining[:-1]], total(lengths, adjoining)
    if len(starts) == 1:
        return itemgetter(slice(starts[0], starts[0] + lengths[0]))
    if lengths.sum() <= LOOP_PAYS_FROM * len(starts):
        return methodcaller("take", expand(starts, lengths))
    ranges = list(map(slice, starts.tolist(), (starts + lengths).tolist()))
    return lambda values: np.concatenate([values[span] for span in ranges])


def gather(values: Array, starts: Array, lengths: Array) -> Array:
    return gatherer(starts, lengths)(values)


def reduce(operation: np.ufunc, values: Array, offsets: Array, empty: float = 0) -> Array:
    filled = offsets[1:] > offsets[:-1]
    reduced: Array = operation.reduceat(values[: offsets[-1]], offsets[:-1][filled])
    if len(reduced) == len(filled):
        return reduced
    result = np.full(len(filled), empty, reduced.dtype)
    result[filled] = reduced
    return result


def total(values: Array, offsets: Array) -> Array:
    return reduce(np.add, values, offsets)


def count(mask: Array, offsets: Array) -> Array:
    if len(mask) < 2 * LOOP_PAYS_FROM * len(offsets):
        return total(mask, offsets)
    return np.array([np.count_nonzero(mask[span]) for span in spans(offsets)], np.int64)


def after_filter(mask: Array, offsets: Array) -> Array:
    """The offsets of `values[mask]`."""
    return from_sizes(count(mask, offsets))


def sort(values: Array, offsets: Array) -> Array:
    """Sort each segment. `values` is given up: it may be sorted in place."""
    if not values.flags.writeable:
        values = values.copy()
    short = _Padded.of(values, offsets)
    if short:
        short.table.sort()
        values[short.items] = short.table[short.filled]
    for span in spans(offsets, short and ~short.segments):
        values[span].sort()
    return values


def order(values: Array, offsets: Array, kind: Literal["stable", "quicksort"] = "stable") -> Array:
    """The permutation that sorts each segment. A stable sort is quick on runs that are in order."""
    positions = np.empty(len(values), np.int64)
    short = _Padded.of(values, offsets)
    if short:
        places = short.table.argsort(kind=kind)
        positions[short.items] = places[places < sizes(offsets)[short.segments, None]]
    for span in spans(offsets, short and ~short.segments):
        positions[span] = values[span].argsort(kind=kind)
    positions += spread(offsets[:-1], offsets)
    return positions


class _Padded(NamedTuple):
    """The short segments as the rows of a table, each filled up with what sorts last.

    `segments` and `items` select what is in the table, and `filled` is where it stands there.
    """

    segments: Array
    items: Array | slice
    table: Array
    filled: Array

    @classmethod
    def of(cls, values: Array, offsets: Array) -> Self | None:
        lengths = sizes(offsets)
        # At three times the mean length, the table is at most three times the values.
        short = lengths <= min(3 * len(values) // max(len(lengths), 1), LOOP_PAYS_FROM)
        if np.count_nonzero(short) < _PADDING_PAYS_FROM:
            return None
        items = slice(None) if short.all() else spread(short, offsets)
        lengths = lengths[short].astype(np.int16)
        filled = np.arange(lengths.max(), dtype=np.int16) < lengths[:, None]
        last = np.nan if values.dtype.kind == "f" else np.iinfo(values.dtype).max
        table = np.full(filled.shape, last, values.dtype)
        table[filled] = values[items]
        return cls(short, items, table, filled)


def run_starts(values: Array, offsets: Array) -> Array:
    """True at the first of each run of equal values within a segment."""
    first = np.empty(len(values) + 1, bool)
    np.not_equal(values[1:], values[:-1], out=first[1:-1])
    first[offsets] = True
    return first[:-1]


def runs(first: Array, offsets: Array) -> tuple[Array, Array]:
    """The offsets of the runs among the values, and of the segments among the runs."""
    edges = np.append(np.flatnonzero(first), len(first))
    return edges, np.searchsorted(edges, offsets)


def runs_of(*keys: Array) -> Array:
    """The offsets of the runs in which none of `keys` changes."""
    whole = np.array([0, len(keys[0])])
    return runs(np.logical_or.reduce([run_starts(key, whole) for key in keys]), whole)[0]


def tally(keys: Array, space: int) -> tuple[Array, Array]:
    """The distinct `keys`, which lie in `range(space)`, in order and with their counts."""
    if space > 4 * len(keys):
        return np.unique(keys, return_counts=True)
    counts = np.bincount(keys, minlength=space)
    distinct = np.flatnonzero(counts)
    return distinct, counts[distinct]


def factorize(keys: Array) -> tuple[Array, Array]:
    """The distinct integers in order, and each key's position among them."""
    if not len(keys) or (span := int(keys.max()) - int(low := keys.min())) > 4 * len(keys):
        return np.unique(keys, return_inverse=True)
    shifted = np.subtract(keys, low, dtype=np.int64)
    seen = np.zeros(span + 1, bool)
    seen[shifted] = True
    if seen.all():
        return np.arange(len(seen)) + low, shifted
    return np.flatnonzero(seen) + low, (np.cumsum(seen) - 1).take(shifted)


def ratio(numerator: Array, denominator: Array, otherwise: float = np.nan) -> Array:
    result = np.full(np.broadcast(numerator, denominator).shape, otherwise, np.float64)
    np.divide(numerator, denominator, out=result, where=denominator != 0)
    return result
