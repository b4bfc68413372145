"""A whole scan: files are cut into tasks, and their summaries gathered in bounded memory."""

import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise

import numpy as np

from reconciler.engine import index as indexes
from reconciler.engine import ledger as ledgers
from reconciler.engine.binding import Binding
from reconciler.engine.cutting import cut
from reconciler.engine.packs import Packs
from reconciler.engine.scan import Scan, Scanned, Task, check_window_count
from reconciler.engine.slicing import (
    MAX_SLICE_VALUES,
    NoRoomError,
    Slicer,
    SliceValues,
    admit,
    check_model_count,
)
from reconciler.engine.tasks import Executor
from reconciler.lake.files import DataFile, FilePart
from reconciler.lake.snapshot import Snapshot
from reconciler.metrics.cells import Segment
from reconciler.metrics.classification import Classification, check_class_count
from reconciler.metrics.segments import Array
from reconciler.metrics.summary import Summary

TASK_BYTES = 32 << 20
SAVE_EVERY_SECONDS = 30.0
_LEAST_SHARE_BYTES = 4 << 20
_HELD_BYTES = 128 << 20
_CENSUS_VALUES = 20_000


@dataclass(frozen=True)
class Summarised:
    """The summaries of some files, and those files' ledger."""

    index: Array = field(default_factory=lambda: indexes.EMPTY)
    ledger: Array = field(default_factory=lambda: ledgers.EMPTY)


@dataclass
class Tally:
    """What a refresh has read so far. The source and its baseline share one."""

    progress: Callable[[int, int], None]
    admitted: SliceValues = field(default_factory=dict)
    rows: Counter[str] = field(default_factory=Counter)
    models: set[str | None] = field(default_factory=set)
    labels: set[str] = field(default_factory=set)
    predictions: set[str] = field(default_factory=set)
    files: int = 0
    done: int = 0
    planned: int = 0

    def heartbeat(self) -> None:
        """Reporting progress is also where a cancelled refresh finds out."""
        self.progress(self.done, self.planned)


@dataclass(frozen=True)
class Scanner:
    snapshot: Snapshot
    binding: Binding
    horizon: int
    executor: Executor
    packs: Packs
    tally: Tally

    def files(self, ids: Array) -> list[DataFile]:
        if not len(ids):
            return []
        return self.snapshot.files(np.flatnonzero(np.isin(ledgers.ids(self.snapshot.keys), ids)))

    def tasks(self, files: Sequence[DataFile], group: int = 0) -> Iterator[Task]:
        """The cut depends on the files alone, so that any machine gives the same numbers."""
        # A summary of small cells is as large as its rows, once for each slicing expression.
        clock, slicings = self.binding.clock, len(self.binding.slices)
        short_windows = bool(clock and clock.within_a_day)
        limit = TASK_BYTES // max(slicings, 1)
        share = max(limit, _LEAST_SHARE_BYTES) if slicings or short_windows else sys.maxsize
        for parts in cut(self.snapshot.reader(), files, limit):
            if parts[0].size > share:
                yield from _shares(parts[0], group, -(-parts[0].size // share))
            else:
                yield Task(parts, group)

    def scan(self, only: Array | None = None) -> Scan:
        slicer = Slicer(replace(self.binding, custom=None, baseline=None), self.tally.admitted)
        return Scan(self.snapshot.reader(), slicer, self.horizon, only)

    def summarise(
        self,
        tasks: list[Task],
        only: Array | None = None,
        save: Callable[[Summarised], None] | None = None,
    ) -> Summarised:
        """`save` is called now and then with all that is finished, by then in files."""
        while True:
            before = self.tally.admitted
            try:
                return self._gather(tasks, only, save)
            except NoRoomError as error:
                self.tally.admitted = self._most_frequent(before, error.expression, tasks, only)

    def measure(self, files: Sequence[DataFile]) -> Array:
        """The exact ledger of some files."""
        results = self.executor.map(self.scan().measure, self.tasks(files))
        return self._condensed([result.ledger for result in results])

    def _gather(
        self, tasks: list[Task], only: Array | None, save: Callable[[Summarised], None] | None
    ) -> Summarised:
        tally, index, ledger, rows = self.tally, indexes.EMPTY, [], Counter[str]()
        start, finished, saved_at = tally.done, 0, time.monotonic()
        tally.planned = start + len(tasks)
        for result in self.executor.map_merged(self.scan(only).summarise, Scanned.merge, tasks):
            for summary in result.summaries:
                self._admit(summary.cells.labels)
                self._note_classes(summary)
                index = np.concatenate([index, self.packs.hold(summary)])
            ledger.append(result.ledger)
            rows += result.counts
            finished += result.tasks
            tally.done = start + finished
            tally.heartbeat()
            # Holding more saves work only where it will be merged.
            if _held_bytes(index) > (_HELD_BYTES if _will_shrink(index) else _HELD_BYTES // 2):
                index = self._relieved(index, keep_bytes=_HELD_BYTES // 2)
            overdue = time.monotonic() - saved_at >= SAVE_EVERY_SECONDS
            if save and overdue and _between_files(tasks, finished):
                index = self._relieved(index, keep_bytes=0)
                save(Summarised(index, self._condensed(ledger)))
                saved_at = time.monotonic()
        # Rows that are read again were reported when they first came.
        tally.rows += rows if only is None else Counter(read=rows["read"])
        tally.files += len({part.file for task in tasks for part in task.parts})
        return Summarised(index, self._condensed(ledger))

    def _admit(self, labels: Sequence[Segment]) -> None:
        """A task sees only its own slices and models, so their limits are kept here."""
        tally = self.tally
        for key in self.binding.slices:
            values = [label.slice_value for label in labels if label.slice_key == key]
            tally.admitted = admit(tally.admitted, key, values)
        if column := self.binding.model_id:
            tally.models.update(label.model for label in labels)
            check_model_count(column.name, len(tally.models))

    def _note_classes(self, summary: Summary) -> None:
        found, tally = summary.sketches.get(("classification", "")), self.tally
        if isinstance(found, Classification):
            tally.labels.update(found.confusion.labels.unique().drop_null().to_pylist())
            tally.predictions.update(found.confusion.classes.unique().drop_null().to_pylist())
            check_class_count(max(len(tally.labels), len(tally.predictions)))

    def _relieved(self, index: Array, keep_bytes: int) -> Array:
        """Merge what is in memory, and write it out unless that made it small enough."""
        check_window_count(len(np.unique(index["window"])))
        held = index["pack"] < 0
        merged, layout = index[held], self.binding.layout
        if keep_bytes and _will_shrink(merged):
            merged = self.packs.settle(merged, layout, in_memory=True)
        if _held_bytes(merged) > keep_bytes:
            merged = self.packs.settle(merged, layout)
        return np.concatenate([index[~held], merged])

    def _most_frequent(
        self, admitted: SliceValues, expression: str, tasks: list[Task], only: Array | None
    ) -> SliceValues:
        counts: Counter[str | None] = Counter()
        for found in self.executor.map(partial(self.scan(only).census, expression), tasks):
            counts = Counter(dict((counts + found).most_common(_CENSUS_VALUES)))
            self.tally.heartbeat()
        ranked = sorted(counts, key=lambda value: (-counts[value], value or ""))
        values = tuple(dict.fromkeys([*admitted.get(expression, ()), *ranked]))
        return {**admitted, expression: values[:MAX_SLICE_VALUES]}

    def _condensed(self, parts: list[Array]) -> Array:
        clock = self.binding.clock
        whole = np.concatenate([ledgers.EMPTY, *parts])
        return ledgers.condensed(whole, clock.widest_step if clock else 1)


def _shares(part: FilePart, group: int, count: int) -> Iterator[Task]:
    """A row group cannot be read from the middle, so each share decodes it from its start."""
    rows = (part.file.rows or 0) * part.size // part.file.size
    edges = [*sorted({rows * share // count for share in range(count)}), sys.maxsize]
    return (Task([part], group, start, stop) for start, stop in pairwise(edges))


def _held_bytes(index: Array) -> int:
    held = index[index["pack"] < 0]
    return int(held["pack_bytes"][np.unique(held["pack"], return_index=True)[1]].sum())


def _will_shrink(index: Array) -> bool:
    """Whether merging what is held would at least halve its entries."""
    windows = index["window"][index["pack"] < 0]
    return len(np.unique(windows)) <= len(windows) // 2


def _between_files(tasks: list[Task], finished: int) -> bool:
    return (
        finished < len(tasks)
        and tasks[finished].parts[0].file != tasks[finished - 1].parts[-1].file
    )
