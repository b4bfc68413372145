"""NumPy views of Arrow buffers, without copies."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import DTypeLike

from reconciler.metrics.segments import Array, sizes


def values_of(array: pa.Array, dtype: DTypeLike | None = None) -> Array:
    """The fixed-width values. Those under a null are arbitrary."""
    kind = np.dtype(dtype or _dtype(array.type))
    if not len(array):
        return np.empty(0, kind)
    return np.frombuffer(array.buffers()[1], kind, len(array), array.offset * kind.itemsize)


def _dtype(kind: pa.DataType) -> str:
    if pa.types.is_floating(kind):
        return f"f{kind.byte_width}"
    return f"{'u' if pa.types.is_unsigned_integer(kind) else 'i'}{kind.byte_width}"


def bits_of(array: pa.Array, buffer: int = 1) -> Array:
    if not len(array):
        return np.empty(0, bool)
    packed = np.frombuffer(array.buffers()[buffer], np.uint8)[array.offset // 8 :]
    skip = array.offset % 8
    return np.unpackbits(packed, count=skip + len(array), bitorder="little")[skip:].view(bool)


def validity_of(array: pa.Array) -> Array | None:
    """True where there is a value, or None if that is everywhere."""
    if array.null_count == len(array):
        return np.zeros(len(array), bool)
    return bits_of(array, buffer=0) if array.null_count else None


def offsets_of(array: pa.Array) -> Array:
    """Where each string, binary value, list or map starts, and where the last one ends."""
    if not len(array):
        return np.zeros(1, np.int32)
    return np.frombuffer(array.buffers()[1], np.int32, len(array) + 1, array.offset * 4)


def bytes_of(array: pa.Array) -> Array:
    """The bytes into which `offsets_of` points."""
    return np.frombuffer(array.buffers()[2] or b"", np.uint8)


def characters_of(texts: pa.Array) -> Array:
    """The length of each string. That under a null is arbitrary."""
    offsets = offsets_of(texts)
    if bytes_of(texts)[offsets[0] : offsets[-1]].max(initial=0) < 0x80:
        return sizes(offsets)
    return values_of(pc.utf8_length(texts))


def words_of(decimals: pa.Array) -> Array:
    """The low and high 64 bits of each unscaled decimal, a row each."""
    return values_of(decimals, "V16").view(np.int64).reshape(-1, 2)


def decoded(array: pa.Array) -> pa.Array:
    return array.dictionary_decode() if pa.types.is_dictionary(array.type) else array


def floats_of(array: pa.Array) -> Array:
    """Numbers as doubles, with NaN for null."""
    if pa.types.is_decimal(array.type):
        # Arrow's direct cast misses the nearest double: it makes 1.9900000000000002 of 1.99.
        array = array.cast(pa.string())
    doubles = array.cast(pa.float64(), safe=False)
    valid = validity_of(doubles)
    return values_of(doubles) if valid is None else np.where(valid, values_of(doubles), np.nan)
