"""The summary of one column: which sketches each type of column gets, and how rows become them."""

from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from reconciler.metrics import buffers, hashing, segments
from reconciler.metrics.distinct import EXACT_LIMIT
from reconciler.metrics.distribution import Values
from reconciler.metrics.frequencies import Frequencies
from reconciler.metrics.grouping import Grouping
from reconciler.metrics.moments import Extent, Moments
from reconciler.metrics.segments import Array
from reconciler.metrics.sketch import Sketch

_INT64_DIGITS = 18
_BOOLEAN_TEXTS = pa.array(["false", "true"])


class Kind(Enum):
    NUMBER = auto()
    INSTANT = auto()
    TEXT = auto()
    BOOLEAN = auto()
    BINARY = auto()
    COLLECTION = auto()
    OTHER = auto()


_KINDS = [
    (pa.types.is_integer, Kind.NUMBER),
    (pa.types.is_floating, Kind.NUMBER),
    (pa.types.is_decimal, Kind.NUMBER),
    (pa.types.is_timestamp, Kind.INSTANT),
    (pa.types.is_date, Kind.INSTANT),
    (pa.types.is_string, Kind.TEXT),
    (pa.types.is_boolean, Kind.BOOLEAN),
    (pa.types.is_binary, Kind.BINARY),
    (pa.types.is_list, Kind.COLLECTION),
    (pa.types.is_map, Kind.COLLECTION),
]


def kind_of(type_: pa.DataType) -> Kind:
    return next((kind for matches, kind in _KINDS if matches(type_)), Kind.OTHER)


@dataclass(frozen=True)
class Column:
    """A profiled column or nested field."""

    name: str
    path: tuple[str, ...]
    type: pa.DataType
    spark_type: str

    @cached_property
    def kind(self) -> Kind:
        return kind_of(self.type)

    @property
    def encoding(self) -> str:
        """Summaries of columns with the same encoding merge, as those of int and bigint do."""
        if pa.types.is_integer(self.type):
            return "integer"
        return "float" if pa.types.is_floating(self.type) else self.spark_type

    def in_units(self, stored: Array) -> Array:
        """Summaries keep exact integers where they can. Instants are reported in seconds."""
        floats = stored.astype(np.float64, copy=False)
        if pa.types.is_date(self.type):
            return floats * 86_400
        if pa.types.is_timestamp(self.type):
            return floats / 1e6
        if pa.types.is_decimal(self.type) and self.type.precision <= _INT64_DIGITS:
            return floats / float(10**self.type.scale)
        return floats


@dataclass(frozen=True)
class Specials(Sketch):
    zeros: Array
    nan: Array
    positive_infinity: Array
    negative_infinity: Array


@dataclass(frozen=True)
class Lengths(Sketch):
    """Characters of a string, bytes of a binary value, elements of an array or map."""

    extent: Extent
    total: Array

    @classmethod
    def of(cls, lengths: Array, offsets: Array, counts: Array | None = None) -> Self:
        weighted = lengths if counts is None else lengths * counts
        return cls(Extent.of(lengths, offsets), segments.total(weighted, offsets))


@dataclass(frozen=True)
class ColumnSummary(Sketch):
    """`identities` holds hashes, for types whose distinct values no other sketch tells apart."""

    present: Array
    specials: Specials | None = None
    extent: Extent | None = None
    moments: Moments | None = None
    values: Values | None = None
    lengths: Lengths | None = None
    frequencies: Frequencies | None = None
    identities: Values | None = None

    @staticmethod
    def of(column: Column, array: pa.Array, grouping: Grouping) -> "ColumnSummary":
        return _SUMMARISERS[column.kind](array, grouping)

    @staticmethod
    def all_null(column: Column, cells: int) -> "ColumnSummary":
        nothing = Grouping(np.zeros(cells + 1, np.int64))
        return ColumnSummary.of(column, pa.nulls(0, column.type), nothing)

    def distinct(self) -> Array:
        counter = self.identities or self.frequencies or self.values
        assert counter is not None
        counts = counter.distinct()
        if specials := self.specials:
            for special in (specials.nan, specials.positive_infinity, specials.negative_infinity):
                counts += special > 0
        capped: Array = np.minimum(counts, self.present)
        return capped


def _instants(array: pa.Array, grouping: Grouping) -> ColumnSummary:
    ordered, offsets = grouping.sort(buffers.values_of(array), buffers.validity_of(array))
    extent, values = Extent.of_sorted(ordered, offsets), Values.of(ordered, offsets)
    return ColumnSummary(segments.sizes(offsets), extent=extent, values=values)


def _numbers(array: pa.Array, grouping: Grouping) -> ColumnSummary:
    if not pa.types.is_decimal(array.type):
        return _plain_numbers(buffers.values_of(array), buffers.validity_of(array), grouping)
    if array.type.precision <= _INT64_DIGITS:
        return _plain_numbers(buffers.words_of(array)[:, 0], buffers.validity_of(array), grouping)
    rounded = _plain_numbers(buffers.floats_of(array), buffers.validity_of(array), grouping)
    return replace(rounded, identities=_opaque(array, grouping).identities)


def _plain_numbers(numbers: Array, valid: Array | None, grouping: Grouping) -> ColumnSummary:
    """One sort gives the quantiles, the distinct values and the extremes."""
    ordered, offsets = grouping.sort(numbers, valid)
    present = segments.sizes(offsets)
    nan = above = below = np.zeros_like(present)
    extent = Extent.of_sorted(ordered, offsets)
    # Infinities and NaN sort to the ends.
    if not np.isfinite([extent.low, extent.high])[:, present > 0].all():
        tests = (np.isnan, np.isposinf, np.isneginf)
        nan, above, below = (segments.count(test(ordered), offsets) for test in tests)
        ordered = ordered[np.isfinite(ordered)]
        offsets = segments.from_sizes(present - nan - above - below)
        extent = Extent.of_sorted(ordered, offsets)
    zeros = segments.count(ordered == 0, offsets)
    if ordered.dtype.kind == "f" and zeros.any():
        ordered = ordered + 0.0  # -0.0 becomes 0.0, so that both hash alike.
    values = Values.of(ordered, offsets)
    kept = values.distribution
    if values.registers.estimated.any() or len(kept.values) > len(ordered) // 4:
        moments = Moments.of(ordered, offsets)
    else:
        moments = Moments.of(kept.values, kept.offsets, kept.weights)
    return ColumnSummary(present, Specials(zeros, nan, above, below), extent, moments, values)


def _booleans(array: pa.Array, grouping: Grouping) -> ColumnSummary:
    codes = buffers.bits_of(array).view(np.uint8)
    summary = _dictionary(codes, buffers.validity_of(array), _BOOLEAN_TEXTS, grouping)
    return replace(summary, lengths=None)


def _texts(array: pa.Array, grouping: Grouping) -> ColumnSummary:
    valid = buffers.validity_of(array)
    if pa.types.is_dictionary(array.type):
        return _dictionary(buffers.values_of(array.indices), valid, array.dictionary, grouping)
    row_hashes = hashing.hash_values(array)
    characters, offsets = grouping.arrange(buffers.characters_of(array), valid)
    if segments.sizes(offsets).max() <= EXACT_LIMIT:
        rows, _ = grouping.arrange(np.arange(len(array)), valid)
        frequencies = Frequencies.of_few(rows, offsets, row_hashes, array)
    else:
        frequencies = Frequencies.of_hashes(*grouping.sort(row_hashes, valid), row_hashes, array)
    lengths = Lengths.of(characters, offsets)
    return ColumnSummary(segments.sizes(offsets), lengths=lengths, frequencies=frequencies)


def _dictionary(
    codes: Array, valid: Array | None, texts: pa.Array, grouping: Grouping
) -> ColumnSummary:
    """Rows are only counted; all work on text is done once for each entry of the dictionary."""
    null = len(texts)
    if valid is not None:
        codes = np.where(valid, codes, np.int32(null))
    offsets, codes, counts = grouping.tally(codes, null + 1)
    present = codes < null
    offsets, codes, counts = (
        segments.after_filter(present, offsets),
        codes[present],
        counts[present],
    )
    return ColumnSummary(
        segments.total(counts, offsets),
        lengths=Lengths.of(buffers.characters_of(texts).take(codes), offsets, counts),
        frequencies=Frequencies.of_counts(
            offsets, codes, counts, hashing.hash_values(texts), texts
        ),
    )


def _sized(array: pa.Array, grouping: Grouping) -> ColumnSummary:
    sizes = segments.sizes(buffers.offsets_of(array))
    lengths = Lengths.of(*grouping.arrange(sizes, buffers.validity_of(array)))
    return replace(_opaque(array, grouping), lengths=lengths)


def _opaque(array: pa.Array, grouping: Grouping) -> ColumnSummary:
    ordered, offsets = grouping.sort(hashing.hash_values(array), buffers.validity_of(array))
    return ColumnSummary(segments.sizes(offsets), identities=Values.of(ordered, offsets))


_SUMMARISERS = {
    Kind.NUMBER: _numbers,
    Kind.INSTANT: _instants,
    Kind.TEXT: _texts,
    Kind.BOOLEAN: _booleans,
    Kind.BINARY: _sized,
    Kind.COLLECTION: _sized,
    Kind.OTHER: _opaque,
}
