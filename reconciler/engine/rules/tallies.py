"""Measures that need every distinct value: distinct counts, entropy and quantiles.

Tasks send what they found, already sorted or counted, and a tally gathers it within a budget of
memory. Numbers are merge-sorted. Other keys are counted in DuckDB, unless their hashes all
differ: then so do they, which is the usual outcome for a key.
"""

import math
from abc import abstractmethod
from collections import Counter
from dataclasses import dataclass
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

SMALL_SPOOL_BYTES = 32 << 20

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
    def tally(self, scratch: Scratch) -> "NumberTally | KeyTally": ...


class NumberCollector(Collector):
    def take(self, frame: Frame) -> tuple[Run, Counter[str]]:
        array, numbers = frame.values(self.key[0]), frame.numbers(self.key[0])
        others: Counter[str] = Counter()
        if len(numbers.values) < len(array) - array.null_count:
            unusual = array.filter(pc.invert(pc.is_finite(array)))
            found = pc.value_counts(comparable(unusual)).to_pylist()
            others.update({str(each["values"]): each["counts"] for each in found})
        return Run.of(numbers.values), others

    def tally(self, scratch: Scratch) -> "NumberTally":
        return NumberTally(scratch)


@dataclass(frozen=True)
class KeyCollector(Collector):
    """Leaves out rows whose key is entirely null or, if `complete`, has any null."""

    complete: bool = False

    @property
    def names(self) -> list[str]:
        return [f"k{position}" for position in range(len(self.key))]

    @property
    def schema(self) -> pa.Schema:
        fields = zip(self.names, (column.type for column in self.key), strict=True)
        return pa.schema([*fields, ("n", pa.int32())])

    def take(self, frame: Frame) -> tuple[pa.RecordBatch, Run]:
        keys = [frame.values(column) for column in self.key]
        if any(key.null_count for key in keys):
            present = pc.invert(frame.values(Missing(self.key, entirely=not self.complete)))
            keys = [key.filter(present) for key in keys]
        counts = np.ones(len(keys[0]), np.int32)
        if all(pa.types.is_dictionary(key.type) for key in keys) and len(counts):
            keys, counts = _counted(keys, None)
        hashes = reduce(hashing.combine, map(hashing.hash_values, keys)) if len(counts) else counts
        arrays = [*map(buffers.decoded, keys), pa.array(counts.astype(np.int32, copy=False))]
        return pa.record_batch(arrays, names=self.schema.names), Run.of(hashes)

    def tally(self, scratch: Scratch) -> "KeyTally":
        return KeyTally(self, scratch)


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
    def __init__(self, collector: KeyCollector, scratch: Scratch) -> None:
        self.collector = collector
        self.keys = Spool(scratch)
        self._hashes = SortedRuns(scratch)
        self._if_all_differ: Spectrum = Counter()

    def add(self, found: tuple[pa.RecordBatch, Run]) -> None:
        keys, hashes = found
        if keys.num_rows:
            self.keys.add(keys)
            self._hashes.add(hashes)
            self._if_all_differ += _spectrum_of(buffers.values_of(keys["n"]))

    def spectrum(self) -> Spectrum:
        if all(run.counts is None for run in self._hashes):
            return self._if_all_differ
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
        pairs = _as_spectrum(state).items()
        rows = sum(times * keys for times, keys in pairs)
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


def _as_state(spectrum: Spectrum) -> State:
    return tuple(Fraction(number) for pair in sorted(spectrum.items()) for number in pair)


def _as_spectrum(state: State) -> Spectrum:
    return Counter(dict(zip(map(int, state[::2]), map(int, state[1::2]), strict=True)))


def _spectrum_of(counts: Array) -> Spectrum:
    run = Run.of(counts)
    return Counter(dict(zip(run.values.tolist(), run.weights().tolist(), strict=True)))
