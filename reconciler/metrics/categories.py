"""Values that name a group of rows, as text: slices, model ids and classes."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, tzinfo
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reconciler.metrics import buffers, segments
from reconciler.metrics.columns import Kind, kind_of
from reconciler.metrics.instants import UNKNOWN, instants_of
from reconciler.metrics.segments import Array
from reconciler.metrics.windows import moment


def can_name_groups(type_: pa.DataType) -> bool:
    return kind_of(type_) in (Kind.NUMBER, Kind.INSTANT, Kind.TEXT, Kind.BOOLEAN)


@dataclass(frozen=True)
class Categories:
    """Row `i` is in the category `names[codes[i]]`. Every name is used; null is a name too."""

    codes: Array
    names: pa.Array

    @classmethod
    def of(cls, array: pa.Array, zone: tzinfo = UTC) -> Self:
        encoded = array if pa.types.is_dictionary(array.type) else array.dictionary_encode()
        codes, values = buffers.values_of(encoded.indices), encoded.dictionary
        if (valid := buffers.validity_of(encoded)) is not None:
            codes = np.where(valid, codes, np.int32(len(values)))
            values = pa.concat_arrays([values, pa.nulls(1, values.type)])
        used, codes = segments.factorize(codes)
        return cls(codes, _as_text(values.take(used), zone))

    def renamed(self, rename: Callable[[str], str | None]) -> Self:
        names = [name if name is None else rename(name) for name in self.names.to_pylist()]
        return self.with_names(pa.array(names, pa.string()))

    def with_names(self, names: pa.Array) -> Self:
        """Categories that get the same name become one."""
        encoded = names.dictionary_encode(null_encoding="encode")
        if len(encoded.dictionary) == len(names):
            return type(self)(self.codes, names)
        return type(self)(buffers.values_of(encoded.indices).take(self.codes), encoded.dictionary)


def _as_text(values: pa.Array, zone: tzinfo) -> pa.Array:
    """As Spark casts to a string."""
    if pa.types.is_floating(values.type):
        texts = pc.add(values, pa.scalar(0, values.type)).cast(pa.string())
        for pattern, spelling in [(r"^(-?\d+)$", r"\1.0"), ("inf", "Infinity"), ("nan", "NaN")]:
            texts = pc.replace_substring_regex(texts, pattern, spelling)
        return texts
    if not pa.types.is_timestamp(values.type):
        return values.cast(pa.string())
    readings = values.cast(pa.timestamp("us"))
    if values.type.tz:
        readings = pc.add(readings, pa.array(_utc_offsets(values, zone), pa.duration("us")))
    return pc.replace_substring_regex(readings.cast(pa.string()), r"\.?0{0,6}$", "")


def _utc_offsets(timestamps: pa.Array, zone: tzinfo) -> Array:
    instants = instants_of(timestamps, zone)
    quarter = 15 * 60_000_000
    quarters, positions = segments.factorize(np.where(instants == UNKNOWN, 0, instants) // quarter)
    offsets = [moment(each * quarter).astimezone(zone).utcoffset() for each in quarters.tolist()]
    return np.array(offsets, "timedelta64[us]").take(positions)
