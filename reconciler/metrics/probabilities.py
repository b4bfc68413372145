"""The probabilities that a classifier gave: one number a row, or a map from classes."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import pyarrow as pa

from reconciler.metrics import buffers, segments
from reconciler.metrics.categories import Categories
from reconciler.metrics.segments import Array

MAX_RANKED_CLASSES = 100
"""ROC AUC needs a distribution for each pair of classes, so it is left out beyond this."""
_ROWS_AT_ONCE = 32768


@dataclass(frozen=True)
class Probabilities:
    """`of_label` is NaN for a row without probabilities, or with one that is not a number.

    `by_class` gives some rows' probabilities a class at a time: all at once could fill the memory.
    """

    of_label: Array
    classes: pa.Array
    by_class: Callable[[Array], Iterable[Array]]

    @classmethod
    def of(
        cls, array: pa.Array, labels: Categories, classify: Callable[[pa.Array], Categories]
    ) -> Self:
        if not pa.types.is_map(array.type):
            numbers = buffers.floats_of(array)
            return cls(numbers, pa.nulls(1, pa.string()), lambda rows: [numbers.take(rows)])
        offsets = buffers.offsets_of(array)
        keys, values = array.values[int(offsets[0]) : int(offsets[-1])].flatten()
        numbers = buffers.floats_of(values)
        if width := _common_width(keys, offsets):
            classes = classify(keys[:width])
            if len(classes.names) == width and np.isfinite(numbers).all():
                return cls._of_table(numbers.reshape(-1, width), classes, labels)
        return cls._of_entries(numbers, offsets, classify(keys), labels)

    @classmethod
    def _of_table(cls, table: Array, columns: Categories, labels: Categories) -> Self:
        """The usual case, at a fifth of the cost: every row names the same classes in turn."""
        names = columns.names.take(columns.codes)
        own = _positions(labels, names)
        of_label = table.ravel().take(np.arange(0, table.size, len(names)) + own)
        of_label[own < 0] = 0
        return cls(of_label, names, partial(_transposed, table))

    @classmethod
    def _of_entries(
        cls, numbers: Array, offsets: Array, classes: Categories, labels: Categories
    ) -> Self:
        rows = segments.owners(offsets)

        def picked(chosen: Array) -> Array:
            entries, by_row = np.flatnonzero(chosen), np.zeros(len(offsets) - 1)
            by_row[rows.take(entries)] = numbers.take(entries)
            return by_row

        codes = classes.codes.astype(np.int16)
        of_label = picked(codes == _positions(labels, classes.names).take(rows))
        of_label[segments.sizes(offsets) == 0] = np.nan
        of_label[rows[~np.isfinite(numbers)]] = np.nan

        def by_class(wanted: Array) -> Iterable[Array]:
            return (picked(codes == code).take(wanted) for code in range(len(classes.names)))

        return cls(of_label, classes.names, by_class)

    @property
    def can_be_ranked(self) -> bool:
        return len(self.classes) <= MAX_RANKED_CLASSES

    @property
    def is_one_number(self) -> bool:
        return bool(self.classes.to_pylist() == [None])


def _transposed(table: Array, rows: Array) -> Array:
    """Some rows as columns. The table is read in order, since it is far larger than the cache."""
    turned = np.empty((table.shape[1], len(rows) + 1))
    places = np.full(len(table), len(rows))
    places[rows] = np.arange(len(rows))
    for start in range(0, len(table), _ROWS_AT_ONCE):
        piece = slice(start, start + _ROWS_AT_ONCE)
        for target, column in zip(turned, table[piece].T, strict=True):
            target[places[piece]] = column
    return turned[:, :-1]


def _common_width(keys: pa.Array, offsets: Array) -> int:
    """The size of each map, if all have the same keys in the same order. Otherwise 0."""
    sizes = segments.sizes(offsets)
    width = int(sizes.max(initial=0))
    if not width or sizes.min() < width:
        return 0
    if pa.types.is_dictionary(keys.type):
        keys = keys.indices
    return width if keys[width:].equals(keys[:-width]) else 0


def _positions(labels: Categories, classes: pa.Array) -> Array:
    """For each row, where its label is among the classes, or -1."""
    position = {name: code for code, name in enumerate(classes.to_pylist())}
    found = [position.get(name, -1) for name in labels.names.to_pylist()]
    return np.array(found, np.int16).take(labels.codes)
