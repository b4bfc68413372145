"""64-bit hashes of whole columns. Stored summaries hold them, so they must never change."""

from collections.abc import Callable
from functools import reduce

import numpy as np
import pyarrow as pa

from reconciler.metrics import buffers, segments
from reconciler.metrics.segments import Array

# The constants of SplitMix64.
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_SCRAMBLE = np.uint64(0xBF58476D1CE4E5B9)
_FINISH = np.uint64(0x94D049BB133111EB)
_NULL = np.uint64(0x6A09E667F3BCC909)
_FIRST_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)
# Strings are hashed a word at a time up to this length, and all at once beyond it.
_HEAD_BYTES = 64


def mix(words: Array) -> Array:
    """Scramble 64-bit values, one to one. With a step less, whole floats miscount by a fifth."""
    hashes: Array = words.view(np.uint64) >> np.uint64(30)
    hashes ^= words.view(np.uint64)
    hashes *= _SCRAMBLE
    hashes ^= hashes >> np.uint64(27)
    hashes *= _FINISH
    hashes ^= hashes >> np.uint64(31)
    return hashes


def combine(first: Array, second: Array) -> Array:
    joined = first * _SCRAMBLE
    joined += second
    joined += _GOLDEN
    return mix(joined)


def hash_values(array: pa.Array) -> Array:
    """A hash for each value of any type. Equal values hash alike, however they are encoded."""
    if pa.types.is_dictionary(array.type) and not array.null_count:
        return hash_values(array.dictionary).take(buffers.values_of(array.indices))
    return mix(_words(array))


def _words(array: pa.Array) -> Array:
    """64 bits that tell the values apart, but are not yet scrambled."""
    valid = buffers.validity_of(array)
    if valid is not None and not valid.any():
        return np.full(len(array), _NULL)
    words = _words_of_present(array).view(np.uint64)
    return words if valid is None else np.where(valid, words, _NULL)


def _words_of_present(array: pa.Array) -> Array:
    kind = array.type
    if pa.types.is_dictionary(kind):
        return _words(array.dictionary).take(buffers.values_of(array.indices), mode="clip")
    if pa.types.is_string(kind) or pa.types.is_binary(kind):
        return _in_chunks(_hash_bytes, array, segments.CHUNK // 2)
    if pa.types.is_struct(kind):
        # Even a lone field is mixed, or a struct of a null would hash like a null struct.
        return reduce(combine, map(_words, array.flatten()), np.zeros(len(array), np.uint64))
    if pa.types.is_list(kind) or pa.types.is_map(kind):
        mean_size = int(np.ptp(buffers.offsets_of(array))) // len(array) + 1
        return _in_chunks(_hash_collections, array, 2 * segments.CHUNK // mean_size + 1)
    if pa.types.is_decimal(kind):
        low, high = buffers.words_of(array).view(np.uint64).T
        return combine(mix(high), low)
    if pa.types.is_boolean(kind):
        return buffers.bits_of(array).astype(np.int64)
    if pa.types.is_floating(kind):
        floats: Array = buffers.floats_of(array) + 0.0
        floats[np.isnan(floats)] = np.nan
        return floats
    return buffers.values_of(array).astype(np.int64)


def _in_chunks(hash_: Callable[[pa.Array], Array], array: pa.Array, size: int) -> Array:
    return np.concatenate([hash_(array.slice(start, size)) for start in range(0, len(array), size)])


def _hash_collections(array: pa.Array) -> Array:
    offsets = buffers.offsets_of(array)
    items = array.values[int(offsets[0]) : int(offsets[-1])]
    offsets = offsets - offsets[0]
    sizes = segments.sizes(offsets)
    if pa.types.is_map(array.type):  # A map is the same in any order, a list is not.
        places, items = hash_values(items.field(0)), items.field(1)
    else:
        places = mix(segments.expand(np.zeros_like(sizes), sizes) + 1)
    elements = combine(places, _words(items))
    return combine(segments.total(elements, offsets), sizes.astype(np.uint64))


def _hash_bytes(array: pa.Array) -> Array:
    offsets = buffers.offsets_of(array).astype(np.int64)
    lengths, starts = segments.sizes(offsets), offsets[:-1] - offsets[0]
    content = buffers.bytes_of(array)[offsets[0] : offsets[-1]]
    padded = np.concatenate([content, np.zeros(_HEAD_BYTES, np.uint8)])
    # The eight bytes from every position, as overlapping and unaligned words.
    words = np.ndarray(len(padded) - 7, np.uint64, padded, strides=(1,))

    # Each word adds a term that is zero for a word of zeros, so a string's hash does not depend
    # on how far the longest of its neighbours makes this loop run.
    hashes: Array = lengths.view(np.uint64) * _SCRAMBLE
    shortest, longest = int(lengths.min()), int(lengths.max())
    for position in range(0, min(longest, _HEAD_BYTES), 8):
        word = words[position:][starts]
        if shortest < position + 8:
            word &= _FIRST_BYTES.take(lengths - position, mode="clip")
        hashes += _term(word, np.array([position]))
    if longest > _HEAD_BYTES:
        counts = np.maximum(lengths - _HEAD_BYTES + 7, 0) // 8
        tails = segments.from_sizes(counts)
        positions = segments.expand(np.full_like(counts, _HEAD_BYTES // 8), counts) * 8
        word = words[segments.spread(starts, tails) + positions]
        word &= _FIRST_BYTES.take(segments.spread(lengths, tails) - positions, mode="clip")
        hashes += segments.total(_term(word, positions), tails)
    return hashes


def _term(words: Array, positions: Array) -> Array:
    terms = mix(words)
    terms *= mix(positions + 1) | np.uint64(1)
    return terms
