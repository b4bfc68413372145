"""Where rows come from, and the batches in which they are measured."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import pyarrow as pa
import pyarrow.compute as pc

from reconciler.engine.cutting import cut
from reconciler.lake.files import DataFile, FilePart
from reconciler.lake.reader import CHANGE_TYPE, TableReader
from reconciler.metrics import buffers

TASK_BYTES = 32 << 20
# Well-compressed rows take far more memory than their size on disk suggests.
TASK_ROWS = 1 << 20
_BATCH_ROWS = 1 << 16
_BATCH_BYTES = 24 << 20
_NEW_ROWS = ("insert", "update_postimage")


class Source(Protocol):
    def batches(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]: ...

    def in_tasks(self) -> Iterator["Source"]:
        """Shares of it that can be sent to other threads or machines."""


@dataclass(frozen=True)
class Files:
    reader: TableReader
    parts: Sequence[FilePart | DataFile]
    is_change_feed: bool = False

    def batches(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        if not self.is_change_feed:
            yield from self.reader.read(self.parts, columns, _BATCH_BYTES, dictionary=True)
            return
        for batch in self.reader.read(self.parts, [*columns, CHANGE_TYPE]):
            is_new = pc.is_in(batch[CHANGE_TYPE], pa.array(_NEW_ROWS))
            yield batch.filter(is_new).select(list(columns))

    def in_tasks(self) -> Iterator["Files"]:
        files = [file for file in self.parts if isinstance(file, DataFile)]
        assert len(files) == len(self.parts), "A task is not cut again."
        for parts in cut(self.reader, files, TASK_BYTES, TASK_ROWS):
            yield Files(self.reader, parts, self.is_change_feed)


def plain(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Without dictionaries."""
    if not any(map(pa.types.is_dictionary, batch.schema.types)):
        return batch
    return pa.record_batch(list(map(buffers.decoded, batch.columns)), names=batch.schema.names)


def coalesced(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Measures cost a few calls a batch, so the rows of small files are measured together."""
    small: list[pa.RecordBatch] = []
    rows = size = 0
    for batch in batches:
        is_encoded = any(map(pa.types.is_dictionary, batch.schema.types))
        if batch.num_rows >= _BATCH_ROWS // (16 if is_encoded else 2) or not batch.num_columns:
            yield batch
            continue
        small.append(pa.record_batch(plain(batch).columns, names=batch.schema.names))
        rows, size = rows + batch.num_rows, size + small[-1].get_total_buffer_size()
        if rows >= _BATCH_ROWS or size >= _BATCH_BYTES:
            yield pa.concat_batches(small)
            small, rows, size = [], 0, 0
    if small:
        yield pa.concat_batches(small)
