"""One task of a scan: some parts of data files become a summary. It can run on any machine."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from reconciler.engine import ledger as ledgers
from reconciler.engine.binding import Binding
from reconciler.engine.clock import NEVER
from reconciler.engine.slicing import Slicer
from reconciler.lake.files import FilePart
from reconciler.lake.reader import TableReader
from reconciler.metrics import segments
from reconciler.metrics.categories import Categories
from reconciler.metrics.cells import Cells, Segment
from reconciler.metrics.grouping import Grouping
from reconciler.metrics.instants import UNKNOWN
from reconciler.metrics.layout import Layout
from reconciler.metrics.segments import Array
from reconciler.metrics.summary import Summary
from reconciler.model.errors import ReconcilerError

BATCH_BYTES = 80 << 20
MAX_WINDOWS = 250_000
_CENSUS_VALUES = 2000
_BAND_BYTES = 16 << 20
# Each band reads the timestamps and slices again, which must stay a small part of its work.
_LEAST_BAND_COLUMNS = 32


@dataclass(frozen=True)
class Task:
    """Only the rows from `start` to `stop` count. Without a clock, their window is `group`."""

    parts: list[FilePart]
    group: int = 0
    start: int = 0
    stop: int = sys.maxsize


@dataclass
class Scanned:
    """`counts` has the rows read, and those of them that were `too_old` or `untimed`."""

    summaries: list[Summary] = field(default_factory=list)
    ledger: Array = field(default_factory=lambda: ledgers.EMPTY)
    counts: Counter[str] = field(default_factory=Counter)
    tasks: int = 1

    @staticmethod
    def merge(results: list["Scanned"]) -> "Scanned":
        summaries = [summary for result in results for summary in result.summaries]
        return Scanned(
            [Summary.merge(summaries)] if summaries else [],
            np.concatenate([result.ledger for result in results]),
            sum((result.counts for result in results), Counter()),
            sum(result.tasks for result in results),
        )


@dataclass(frozen=True)
class Batch:
    """The rows that count. Row `i` is in `windows[window_of_row[i]]`, or in the only one."""

    rows: pa.RecordBatch
    times: Array
    windows: Array
    window_of_row: Array | None


@dataclass(frozen=True)
class Scan:
    """What all tasks of a scan share. Rows before `horizon`, or outside `only`, do not count."""

    reader: TableReader
    slicer: Slicer
    horizon: int
    only: Array | None = None

    @property
    def binding(self) -> Binding:
        return self.slicer.binding

    def summarise(self, task: Task) -> Scanned:
        result = Scanned()
        first, *others = _bands(self.binding.layout, task)
        result.summaries = list(self._summaries(task, first, result))
        if others and result.summaries:
            bands = [result.summaries, *(self._summaries(task, each, Scanned()) for each in others)]
            result.summaries = [Summary.side_by_side([Summary.merge(list(b)) for b in bands])]
        return result

    def _summaries(self, task: Task, layout: Layout, result: Scanned) -> Iterator[Summary]:
        binding = replace(self.binding, layout=layout)
        # Class probabilities repeat the same few keys in every row. SQL needs them decoded.
        encoded = sorted(binding.quality_columns - binding.key_columns)
        for batch in self.batches(task, binding.source_columns, result, encoded):
            models = self.slicer.models(batch.rows)
            slicings = [
                _cells(batch, key, self.slicer.slices(key, batch.rows), models)
                for key in self.binding.slices
            ] or [_cells(batch, None, None, models)]
            yield Summary.of(batch.rows, layout, slicings, batch.times)

    def measure(self, task: Task) -> Scanned:
        """Only the ledger, which needs only the timestamps."""
        result, clock = Scanned(), self.binding.clock
        for _ in self.batches(task, {clock.path[0]} if clock else set(), result):
            pass
        return result

    def census(self, expression: str, task: Task) -> Counter[str | None]:
        """The most frequent values of a slicing expression."""
        counts: Counter[str | None] = Counter()
        for batch in self.batches(task, self.binding.key_columns, Scanned()):
            found = self.slicer.values(expression, batch.rows)
            rows = np.bincount(found.codes)
            top = np.argsort(-rows, kind="stable")[:_CENSUS_VALUES]
            counts.update(
                dict(zip(found.names.take(top).to_pylist(), rows[top].tolist(), strict=True))
            )
        return counts

    def batches(
        self, task: Task, columns: set[str], result: Scanned, encoded_keys: Sequence[str] = ()
    ) -> Iterator[Batch]:
        """Read, and note in `result` what was seen on the way."""
        files = ledgers.ids_of([part.file for part in task.parts])
        timeless = ledgers.spans(files, task.group, task.group, NEVER)
        result.ledger = ledgers.without_windows(files) if self.binding.clock else timeless
        for parts, pieces in self._read(task, sorted(columns), encoded_keys):
            rows = _joined(pieces, self.reader.schema)
            result.counts["read"] += len(rows)
            if self.binding.clock is None:
                yield Batch(
                    rows, np.broadcast_to(np.int64(0), len(rows)), np.array([task.group]), None
                )
                continue
            offsets = segments.from_sizes(np.array([len(piece) for piece in pieces]))
            files = ledgers.ids_of([part.file for part in parts])
            if batch := self._in_windows(rows, files, offsets, result):
                yield batch

    def _read(
        self, task: Task, columns: list[str], encoded_keys: Sequence[str]
    ) -> Iterator[tuple[list[FilePart], list[pa.RecordBatch]]]:
        """The batches of small files are gathered, as each call into NumPy has a fixed cost."""
        parts, pieces, size = [], [], 0
        read = self.reader.read_parts(
            task.parts, columns, BATCH_BYTES, dictionary=True, encoded_keys=encoded_keys
        )
        for part, piece in _between(read, task.start, task.stop):
            parts.append(part)
            pieces.append(piece)
            size += (its_size := piece.get_total_buffer_size() + 16 * len(piece))
            # The next is likely as large, and joining large pieces is a copy that gains nothing.
            if size + its_size > BATCH_BYTES // 2:
                yield parts, pieces
                parts, pieces, size = [], [], 0
        if pieces:
            yield parts, pieces

    def _in_windows(
        self, rows: pa.RecordBatch, files: Array, offsets: Array, result: Scanned
    ) -> Batch | None:
        clock = self.binding.clock
        assert clock is not None
        times = clock.instants(rows)
        earliest = segments.reduce(np.minimum, times, offsets)
        if earliest.min() < self.horizon:
            untimed, counted = times == UNKNOWN, times >= self.horizon
            result.counts["untimed"] += int(untimed.sum())
            result.counts["too_old"] += int((~counted & ~untimed).sum())
            earliest = segments.reduce(np.minimum, np.where(untimed, NEVER, times), offsets)
            rows, times = rows.filter(counted), times[counted]
            offsets = segments.after_filter(counted, offsets)
        result.ledger = np.concatenate([result.ledger, ledgers.without_windows(files, earliest)])
        if not len(times):
            return None
        if len(times) > 2 * MAX_WINDOWS and np.ptp(times) > 2 * MAX_WINDOWS * clock.widest_step:
            # A window touches at most two of these steps, which are far quicker to count.
            check_window_count(len(np.unique(times // clock.widest_step)) // 2)
        windows, window_of_row = clock.finest.assign(times)
        check_window_count(len(windows))
        if window_of_row is None:
            holders, held = files[segments.sizes(offsets) > 0], windows
        else:
            by_file, codes, _ = Grouping(offsets).tally(window_of_row, len(windows))
            holders, held = segments.spread(files, by_file), windows.take(codes)
        seen = np.concatenate([result.ledger, ledgers.spans(holders, held, held, NEVER)])
        result.ledger = ledgers.condensed(seen, clock.widest_step)
        return _narrowed(Batch(rows, times, windows, window_of_row), self.only)


def _bands(layout: Layout, task: Task) -> list[Layout]:
    """A large row group of a wide table is read some columns at a time.

    Reading it some rows at a time would keep a decoder open for every column, and make several
    summaries of each, which cost as much to merge as the rows did to read.
    """
    names = list(dict.fromkeys(column.path[0] for column in layout.columns))
    largest = max(part.size for part in task.parts)
    count = max(min(largest // _BAND_BYTES, len(names) // _LEAST_BAND_COLUMNS), 1)
    band_of = {name: position * count // len(names) for position, name in enumerate(names)}
    return [
        replace(
            layout,
            columns=tuple(each for each in layout.columns if band_of[each.path[0]] == band),
            predictions=None if band else layout.predictions,
        )
        for band in range(count)
    ]


def check_window_count(windows: int) -> None:
    if windows > MAX_WINDOWS:
        raise ReconcilerError(
            f"The rows fall into more than {MAX_WINDOWS:,} new windows, which is too many for one "
            "refresh. Check timestamp_col, or choose a shorter lookback or coarser granularities."
        )


def _between(
    read: Iterator[tuple[FilePart, pa.RecordBatch]], start: int, stop: int
) -> Iterator[tuple[FilePart, pa.RecordBatch]]:
    position = 0
    for part, piece in read:
        if start <= position and position + len(piece) <= stop:
            yield part, piece
        elif len(wanted := piece[max(start - position, 0) : stop - position]):
            yield part, wanted
        if (position := position + len(piece)) >= stop:
            return


def _narrowed(batch: Batch, only: Array | None) -> Batch | None:
    if only is None or (wanted := np.isin(batch.windows, only)).all():
        return batch
    if batch.window_of_row is None or not wanted.any():
        return None
    kept = wanted.take(batch.window_of_row)
    window_of_row = (np.cumsum(wanted) - 1).take(batch.window_of_row[kept])
    return Batch(batch.rows.filter(kept), batch.times[kept], batch.windows[wanted], window_of_row)


def _joined(pieces: list[pa.RecordBatch], table: pa.Schema) -> pa.RecordBatch:
    """A column stays dictionary-encoded only if it is so in every piece."""
    first = pieces[0].schema
    if len(pieces) == 1:
        return pieces[0]
    if others := [piece.schema for piece in pieces if not piece.schema.equals(first)]:
        common = pa.schema(
            field if all(other.field(i) == field for other in others) else table.field(field.name)
            for i, field in enumerate(first)
        )
        pieces = [piece.cast(common) for piece in pieces]
    return pa.concat_batches(pieces)


def _cells(
    batch: Batch, key: str | None, slices: Categories | None, models: Categories | None
) -> tuple[Cells, Grouping]:
    values, ids = (each.names.to_pylist() if each else [None] for each in (slices, models))
    codes = batch.window_of_row
    for each in filter(None, (slices, models)):
        codes = each.codes if codes is None else codes * len(each.names) + each.codes
    if codes is None:
        found, grouping = np.zeros(1, np.int64), Grouping(np.array([0, len(batch.rows)]))
    else:
        found, grouping = Grouping.by(codes)
    window, segment = np.divmod(found, len(values) * len(ids))
    used, segment = np.unique(segment, return_inverse=True)
    labels = (
        Segment(key, values[each // len(ids)], ids[each % len(ids)]) for each in used.tolist()
    )
    return Cells(batch.windows.take(window), segment, tuple(labels)), grouping
