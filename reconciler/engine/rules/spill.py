"""Room for more than fits in memory: sorted runs of numbers, and spools of rows."""

import os
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import IO, Self

import numpy as np
import pyarrow as pa

from reconciler.metrics.segments import Array
from reconciler.model.errors import ReconcilerError

MEMORY_BYTES = 64 << 20
MERGE_VALUES = 2 << 20
_INDEX_STEP = 1024


class Scratch:
    """A budget of memory, and beyond it a temporary file with no name, which no crash can leak."""

    def __init__(self) -> None:
        self._room = MEMORY_BYTES
        self._file: IO[bytes] | None = None

    def keep(self, data: "memoryview | pa.Buffer") -> "Kept":
        view = memoryview(data).cast("B")
        if view.nbytes <= self._room:
            self._room -= view.nbytes
            return Kept(view, 0, view.nbytes)
        try:
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            start = self._file.tell()
            self._file.write(view)
            self._file.flush()
        except OSError as error:
            raise ReconcilerError(
                f"Cannot spill to {tempfile.gettempdir()}: {error.strerror}. "
                "Set TMPDIR to a folder with more room."
            ) from None
        return Kept(self._file, start, view.nbytes)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._file:
            self._file.close()


@dataclass(frozen=True)
class Kept:
    place: memoryview | IO[bytes]
    start: int
    size: int

    def read(self, start: int = 0, stop: int | None = None) -> bytes | memoryview:
        stop = self.size if stop is None else min(stop, self.size)
        if isinstance(self.place, memoryview):
            return self.place[start:stop]
        return os.pread(self.place.fileno(), stop - start, self.start + start)


class Spool:
    """Batches that can be read many times."""

    def __init__(self, scratch: Scratch) -> None:
        self._scratch = scratch
        self._batches: list[tuple[pa.Schema, Kept]] = []
        self.size = 0

    def add(self, batch: pa.RecordBatch) -> None:
        kept = self._scratch.keep(batch.serialize())
        self._batches.append((batch.schema, kept))
        self.size += kept.size

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        for schema, kept in self._batches:
            yield pa.ipc.read_record_batch(pa.py_buffer(kept.read()), schema)


@dataclass(frozen=True)
class Run:
    """Distinct values in ascending order. `counts` is None if each occurs once."""

    values: Array
    counts: Array | None

    @classmethod
    def of(cls, values: Array) -> "Run":
        return cls.of_sorted(np.sort(values))

    @classmethod
    def of_sorted(cls, values: Array) -> "Run":
        differs = values[1:] != values[:-1]
        if differs.all():
            return cls(values, None)
        edges = np.flatnonzero(np.concatenate([[True], differs, [True]]))
        return cls(values[edges[:-1]], np.diff(edges))

    @classmethod
    def merged(cls, runs: list["Run"]) -> "Run":
        values = np.concatenate([run.values for run in runs])
        ends = [(run.values[0], run.values[-1]) for run in runs if len(run.values)]
        if any(last > first for (_, last), (first, _) in pairwise(ends)):
            values.sort()
        whole = cls.of_sorted(values)
        repeats = [(run.values, run.counts) for run in runs if run.counts is not None]
        if not repeats:
            return whole
        counts = whole.weights()
        for some, times in repeats:
            again = np.flatnonzero(times > 1)
            counts[np.searchsorted(whole.values, some[again])] += times[again] - 1
        return cls(whole.values, counts)

    @property
    def size(self) -> int:
        """The number of values, repeats included."""
        return len(self.values) if self.counts is None else int(self.counts.sum())

    def weights(self) -> Array:
        return np.ones(len(self.values), np.int64) if self.counts is None else self.counts


class SortedRuns:
    """An external merge sort that counts equal values."""

    def __init__(self, scratch: Scratch) -> None:
        self._scratch = scratch
        self._runs: list[_KeptRun] = []

    def add(self, run: Run) -> None:
        if len(run.values):
            self._runs.append(_KeptRun(run, self._scratch))

    def __iter__(self) -> Iterator[Run]:
        return map(Run.merged, self.ranges())

    def ranges(self) -> Iterator[list[Run]]:
        """The runs' pieces for successive ranges of values, each range small enough for memory."""
        if not self._runs:
            return
        # In this order, runs that do not overlap, as of rising ids, need no sorting to merge.
        runs = sorted(self._runs, key=lambda run: run.values.index[0])
        # Each entry of an index stands for at most _INDEX_STEP values.
        marks = np.sort(np.concatenate([run.values.index for run in self._runs]))
        stride = max(MERGE_VALUES // _INDEX_STEP, 1)
        cuts = [None, *np.unique(marks[stride::stride]), None]
        for low, high in pairwise(cuts):
            yield [run.between(low, high) for run in runs]


class _KeptRun:
    def __init__(self, run: Run, scratch: Scratch) -> None:
        self.values = SortedArray(run.values, scratch)
        self._counts = None
        if run.counts is not None:
            narrow = run.counts.astype(np.min_scalar_type(-run.counts.max() - 1))
            self._counts = KeptArray(narrow, scratch)

    def between(self, low: object, high: object) -> Run:
        start, stop = self.values.span(low, high)
        counts = self._counts.read(start, stop) if self._counts else None
        return Run(self.values.read(start, stop), counts)


class KeptArray:
    def __init__(self, array: Array, scratch: Scratch) -> None:
        self.length, self._dtype = len(array), array.dtype
        # Only decimals beyond 64 bits are objects. They stay in memory.
        self._kept = array if array.dtype == object else scratch.keep(array.data)

    def read(self, start: int, stop: int) -> Array:
        if not isinstance(self._kept, Kept):
            return self._kept[start:stop]
        width = self._dtype.itemsize
        return np.frombuffer(self._kept.read(start * width, stop * width), self._dtype)


class SortedArray(KeptArray):
    def __init__(self, array: Array, scratch: Scratch) -> None:
        super().__init__(array, scratch)
        self.index = array[::_INDEX_STEP].copy()

    def span(self, low: object, high: object) -> tuple[int, int]:
        """Where the values from `low` to just below `high` lie. None leaves an end open."""
        return self._position(low, 0), self._position(high, self.length)

    def _position(self, value: object, otherwise: int) -> int:
        if value is None:
            return otherwise
        needle = np.asarray(value)
        start = max(int(np.searchsorted(self.index, needle)) - 1, 0) * _INDEX_STEP
        return start + int(np.searchsorted(self.read(start, start + _INDEX_STEP), needle))
