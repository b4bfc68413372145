"""The rows of a rewrite's new files that its old files lack, for tables with no change data feed.

Rows are compared by a 64-bit hash of all their columns, which spares sorting the rows themselves.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise

import numpy as np
import pyarrow as pa

from reconciler.engine.rules.scans import Progress
from reconciler.engine.rules.sources import Files
from reconciler.engine.rules.spill import KeptArray, Scratch, SortedArray
from reconciler.engine.tasks import Executor
from reconciler.metrics import hashing
from reconciler.metrics.segments import Array

ROWS_AT_A_TIME = 2 << 20


@dataclass(frozen=True)
class Picked:
    """Some rows of files. Each share of the files comes with a bit for each of its rows."""

    shares: Sequence[tuple[Files, Array]]

    def batches(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        for files, bits in self.shares:
            picked, start = np.unpackbits(bits).view(bool), 0
            for batch in files.batches(columns):
                keep, start = picked[start : start + batch.num_rows], start + batch.num_rows
                if count := int(keep.sum()):
                    yield batch.filter(keep) if columns else batch.slice(0, count)

    def in_tasks(self) -> Iterator["Picked"]:
        return (Picked([share]) for share in self.shares)


def difference(added: Files, removed: Files, executor: Executor, progress: Progress) -> Picked:
    """A row that is there more often than before is new that many times."""
    ours = list(added.in_tasks())
    tasks = [*ours, *removed.in_tasks()]
    with Scratch() as scratch:
        hashed = []
        for hashes, rows in executor.map(_hash_rows, tasks):
            hashed.append(_Hashed(hashes, rows, scratch))
            progress(len(hashed), len(tasks))
        new, old = hashed[: len(ours)], hashed[len(ours) :]
        is_new = [np.zeros(each.length, bool) for each in new]
        # Hashes spread evenly, so equal ranges of them hold about as many rows.
        ranges = sum(each.length for each in hashed) // ROWS_AT_A_TIME + 1
        cuts = [np.uint64((number << 64) // ranges) for number in range(1, ranges)]
        for low, high in pairwise([None, *cuts, None]):
            found = [each.between(low, high) for each in new]
            surplus = _surplus(
                np.concatenate([hashes for hashes, _ in found]),
                np.concatenate([each.between(low, high)[0] for each in old]),
            )
            ends = np.cumsum([len(rows) for _, rows in found])
            for marks, (_, rows), its in zip(
                is_new, found, np.split(surplus, ends[:-1]), strict=True
            ):
                marks[rows] = its
    shares = zip(ours, is_new, strict=True)
    return Picked([(files, np.packbits(marks)) for files, marks in shares if marks.any()])


def _hash_rows(files: Files) -> tuple[Array, Array]:
    """The hashes in ascending order, and the row that each is of."""
    batches = files.batches(files.reader.schema.names)
    each = (reduce(hashing.combine, map(hashing.hash_values, batch.columns)) for batch in batches)
    hashes = np.concatenate([np.zeros(0, np.uint64), *each])
    rows = np.argsort(hashes)
    return hashes[rows], rows


def _surplus(new: Array, old: Array) -> Array:
    order, old = np.argsort(new), np.sort(old)
    ordered = new[order]
    earlier_copies = np.arange(len(ordered)) - np.searchsorted(ordered, ordered)
    old_copies = np.searchsorted(old, ordered, "right") - np.searchsorted(old, ordered)
    surplus = np.empty(len(new), bool)
    surplus[order] = earlier_copies >= old_copies
    return surplus


class _Hashed:
    def __init__(self, hashes: Array, rows: Array, scratch: Scratch) -> None:
        self.length = len(hashes)
        self._hashes, self._rows = SortedArray(hashes, scratch), KeptArray(rows, scratch)

    def between(self, low: object, high: object) -> tuple[Array, Array]:
        start, stop = self._hashes.span(low, high)
        return self._hashes.read(start, stop), self._rows.read(start, stop)
