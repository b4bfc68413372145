"""Measures that need every distinct value: distinct counts, entropy and quantiles.

Tasks send what they found, already sorted or counted, and a tally gathers it within a budget of
memory. Numbers are merge-sorted, and so are the hashes of other keys. Keys whose hashes differ
differ too, which is the usual outcome. Equal hashes prove nothing, so there the keys are counted.
"""

import math
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reconciler.engine.rules.frames import Column, Frame, comparable, exactly
from reconciler.engine.rules.groups import group_codes, key_of_each
from reconciler.engine.rules.measures import Measure, State
from reconciler.engine.rules.row_tests import Missing
from reconciler.engine.rules.spill import Run, Scratch, SortedRuns, Spool
from reconciler.metrics import buffers, hashing
from reconciler.metrics.columns import Kind, kind_of
from reconciler.metrics.segments import Array

FEW_KEYS_BYTES = 32 << 20
SMALL_SPOOL_BYTES = 32 << 20
# Ranges of hashes are marked, not hashes, so that any number of repeats takes the same room.
_HASH_RANGES = 1 << 24

Spectrum = Counter[int]
"""For each number of occurrences, how many distinct values occur that often."""


@dataclass(frozen=True)
class Collector(Measure):
    """Takes from each frame what its tally needs."""

    key: tuple[Column, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(column.path[0] for column in self.key)

    @abstractmethod
    def take(self, frame: Frame) -> Any: ...

    @abstractmethod
    def tallies(self, scratch: Scratch) -> "Tallies": ...


class NumberCollector(Collector):
    def take(self, frame: Frame) -> tuple[Run, Counter[str]]:
        array, numbers = frame.values(self.key[0]), frame.numbers(self.key[0])
        others: Counter[str] = Counter()
        if len(numbers.values) < len(array) - array.null_count:
            unusual = array.filter(pc.invert(pc.is_finite(array)))
            found = pc.value_counts(comparable(unusual)).to_pylist()
            others.update({str(each["values"]): each["counts"] for each in found})
        return Run.of(numbers.values), others

    def tallies(self, scratch: Scratch) -> "Tallies":
        return Tallies(lambda: NumberTally(scratch))


@dataclass(frozen=True)
class KeyCollector(Collector):
    """Leaves out rows whose key is entirely null or, if `complete`, has any null."""

    complete: bool = False
    needs_every_key: bool = field(default=False, repr=False)
    suspects: pa.BooleanArray | None = field(default=None, compare=False, repr=False)
    """The ranges of hashes that a second reading takes. Its finds join those of the first."""

    @property
    def names(self) -> list[str]:
        return [f"k{position}" for position in range(len(self.key))]

    @property
    def schema(self) -> pa.Schema:
        fields = zip(self.names, (column.type for column in self.key), strict=True)
        return pa.schema([*fields, ("n", pa.int32())])

    def take(self, frame: Frame) -> tuple[pa.RecordBatch, Run | None]:
        """The keys and, unless an earlier reading has sent them, their hashes."""
        keys = [frame.values(column) for column in self.key]
        if any(key.null_count for key in keys):
            present = pc.invert(frame.values(Missing(self.key, entirely=not self.complete)))
            keys = [key.filter(present) for key in keys]
        counts = np.ones(len(keys[0]), np.int32)
        if all(pa.types.is_dictionary(key.type) for key in keys) and len(counts):
            keys, counts = _counted(keys, None)
        hashes = reduce(hashing.combine, map(hashing.hash_values, keys)) if len(counts) else counts
        arrays = [*map(buffers.decoded, keys), pa.array(counts.astype(np.int32, copy=False))]
        batch = pa.record_batch(arrays, names=self.schema.names)
        if self.suspects is None:
            # A hash must repeat if its key does, and twice is enough to show that.
            return batch, Run.of(np.concatenate([hashes, hashes[counts > 1]]))
        return batch.filter(self.suspects.take(_range_of(hashes))), None

    def tallies(self, scratch: Scratch) -> "Tallies":
        return KeyTallies(self, scratch)


def collector_for(key: tuple[Column, ...], complete: bool = False) -> Collector:
    kind = key[0].type
    is_narrow = not pa.types.is_decimal(kind) or kind.precision <= 18
    if len(key) == 1 and kind_of(kind) in (Kind.NUMBER, Kind.INSTANT) and is_narrow:
        return NumberCollector(key)
    return KeyCollector(key, complete and len(key) > 1)


class NumberTally:
    def __init__(self, scratch: Scratch) -> None:
        self._runs = SortedRuns(scratch)
        self._not_finite: Counter[str] = Counter()
        self._finite = 0

    def add(self, found: tuple[Run, Counter[str]]) -> None:
        run, not_finite = found
        self._runs.add(run)
        self._not_finite += not_finite
        self._finite += run.size

    def spectrum(self) -> Spectrum:
        spectrum = Counter(self._not_finite.values())
        for run in self._runs:
            spectrum += {1: len(run.values)} if run.counts is None else _spectrum_of(run.counts)
        return spectrum

    def quantile(self, share: Fraction) -> Any:
        """The lowest value with at least `share` of the values at or below it."""
        rank = max(math.ceil(share * self._finite), 1)
        for pieces in self._runs.ranges():
            if (size := sum(piece.size for piece in pieces)) >= rank:
                run = Run.merged(pieces)
                return run.values[np.searchsorted(np.cumsum(run.weights()), rank)]
            rank -= size
        return None


class KeyTally:
    """By the end, `keys` must hold at least all those whose hash repeats."""

    def __init__(self, collector: KeyCollector, scratch: Scratch) -> None:
        self.collector = collector
        self.keys = Spool(scratch)
        self.hashes = SortedRuns(scratch)
        self.rows = 0

    def spectrum(self) -> Spectrum:
        in_doubt = self.keys.size and any(run.counts is not None for run in self.hashes)
        counted = self._count_keys() if in_doubt else Counter()
        return counted + Counter({1: self.rows - _rows_of(counted)})

    def _count_keys(self) -> Spectrum:
        if self.keys.size <= SMALL_SPOOL_BYTES:
            *keys, weights = pa.concat_batches(list(self.keys)).columns
            return _spectrum_of(_counted(keys, buffers.values_of(weights))[1])
        from reconciler.expressions import sandbox

        with sandbox.connect() as database:
            database.register("keys", self.collector.schema, self.keys)
            found = database.query(
                "SELECT times, count(*) AS keys FROM (SELECT CAST(sum(n) AS BIGINT) AS times "
                f"FROM keys GROUP BY {', '.join(self.collector.names)}) GROUP BY times"
            )
        return Counter(dict(zip(*found.to_pydict().values(), strict=True)))


class Tallies(dict[str, Any]):
    """A collector's tally for each group."""

    def __init__(self, new: Callable[[], NumberTally | KeyTally]) -> None:
        self._new = new

    def __missing__(self, group: str) -> Any:
        return self.setdefault(group, self._new())

    def add(self, group: str, found: Any) -> None:
        self[group].add(found)

    def second_reading(self) -> Collector | None:
        """What must still be taken from the same rows."""
        return None


class KeyTallies(Tallies):
    """Of many keys that seldom repeat only hashes are kept, and any repeats are read again."""

    def __init__(self, collector: KeyCollector, scratch: Scratch) -> None:
        super().__init__(lambda: KeyTally(collector, scratch))
        self._collector, self._scratch = collector, scratch
        self._keeps_keys = True
        self._room = math.inf if collector.needs_every_key else FEW_KEYS_BYTES

    def add(self, group: str, found: tuple[pa.RecordBatch, Run | None]) -> None:
        tally, (keys, hashes) = self[group], found
        if hashes is not None:
            tally.hashes.add(hashes)
            tally.rows += int(buffers.values_of(keys["n"]).sum())
        if self._keeps_keys and keys.num_rows:
            tally.keys.add(keys)
            self._room -= keys.nbytes
            if self._room < 0:
                self._decide()

    def _decide(self) -> None:
        """Once. Keys that mostly repeat stay, as a second reading would only bring them back."""
        distinct = sum(len(run.values) for tally in self.values() for run in tally.hashes)
        self._keeps_keys = 2 * distinct <= sum(tally.rows for tally in self.values())
        self._room = math.inf
        for tally in () if self._keeps_keys else self.values():
            tally.keys = Spool(self._scratch)

    def second_reading(self) -> Collector | None:
        if self._keeps_keys:
            return None
        self._keeps_keys = True
        suspects = np.zeros(_HASH_RANGES, bool)
        for run in (run for tally in self.values() for run in tally.hashes):
            if run.counts is not None:
                suspects[_range_of(run.values[run.counts > 1])] = True
        return replace(self._collector, suspects=pa.array(suspects)) if suspects.any() else None


@dataclass(frozen=True)
class Tallied(Measure):
    """States of rows that share keys do not merge, so most changes mean reading the key again."""

    collector: Collector

    @property
    def columns(self) -> tuple[str, ...]:
        return self.collector.columns

    @abstractmethod
    def finish(self, tally: Any) -> State: ...


class Distinct(Tallied):
    """Its state is a spectrum, pair after pair."""

    def finish(self, tally: NumberTally | KeyTally) -> State:
        return _as_state(tally.spectrum())

    def merge(self, first: State, second: State) -> State:
        """Only for sets of rows that share no key."""
        return _as_state(_as_spectrum(first) + _as_spectrum(second))

    @staticmethod
    def count(state: State) -> Fraction:
        return Fraction(_as_spectrum(state).total())

    @staticmethod
    def entropy(state: State) -> Fraction | None:
        """In nats."""
        spectrum = _as_spectrum(state)
        pairs, rows = spectrum.items(), _rows_of(spectrum)
        terms = (keys * times / rows * math.log(rows / times) for times, keys in pairs)
        return Fraction(repr(math.fsum(terms))) if rows else None


@dataclass(frozen=True)
class Quantile(Tallied):
    share: Fraction

    def finish(self, tally: NumberTally) -> State:
        value = tally.quantile(self.share)
        if value is None:
            return ()
        kind = self.collector.key[0].type
        unit = Fraction(10) ** -kind.scale if pa.types.is_decimal(kind) else 1
        return (exactly(value) * unit,)


def _counted(keys: list[pa.Array], weights: Array | None) -> tuple[list[pa.Array], Array]:
    """Each distinct key once, with the number or weight of its rows. No key is entirely null."""
    if len(keys) == 1 and pa.types.is_dictionary(keys[0].type):
        by_entry = np.bincount(buffers.values_of(keys[0].indices), weights).astype(np.int64)
        used = np.flatnonzero(by_entry)
        return [keys[0].dictionary.take(used)], by_entry[used]
    codes, count = group_codes(keys)
    return key_of_each(keys, codes, count), np.bincount(codes, weights).astype(np.int64)


def _range_of(hashes: Array) -> Array:
    return hashes.astype(np.uint64, copy=False) // np.uint64(2**64 // _HASH_RANGES)


def _rows_of(spectrum: Spectrum) -> int:
    return sum(times * keys for times, keys in spectrum.items())


def _as_state(spectrum: Spectrum) -> State:
    return tuple(Fraction(number) for pair in sorted(spectrum.items()) for number in pair)


def _as_spectrum(state: State) -> Spectrum:
    return Counter(dict(zip(map(int, state[::2]), map(int, state[1::2]), strict=True)))


def _spectrum_of(counts: Array) -> Spectrum:
    run = Run.of(counts)
    return Counter(dict(zip(run.values.tolist(), run.weights().tolist(), strict=True)))
