"""Rows of data files as Arrow batches, exactly as the table holds them at one version."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from itertools import accumulate
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from reconciler.lake.errors import UnreadableTableError
from reconciler.lake.files import DataFile, FilePart
from reconciler.lake.layout import DICTIONARY, FileLayout, GroupCost
from reconciler.lake.location import Location
from reconciler.lake.sources import Source, open_each

CHANGE_TYPE = "_change_type"
BATCH_BYTES = 32 << 20

# Below this, a look at each column chunk's entry in the footer costs more than it can save.
_FEW_ROWS = 1024
_COMPRESSION = 8
_STREAM_BYTES = 64 << 20


class TableReader:
    """Picklable and thread-safe. It starts no threads to decode, since its callers run many."""

    def __init__(self, location: Location, schema: pa.Schema) -> None:
        self.location = location
        self.schema = schema
        self._layouts: dict[tuple[Any, ...], FileLayout] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return TableReader, (self.location, self.schema)

    def split(self, file: DataFile, max_bytes: int) -> list[FilePart]:
        """Cut a file between row groups into parts of at most `max_bytes`, where that can be."""
        if file.size <= max_bytes:
            return [FilePart(file, file.size)]
        with closing(open_each(self.location, [file])) as sources, self._explained(file):
            footer = _open(next(sources)).metadata
        sizes = [footer.row_group(i).total_byte_size for i in range(footer.num_row_groups)]
        stored = [file.size * size // max(sum(sizes), 1) for size in sizes]
        return [
            FilePart(file, sum(stored[run.start : run.stop]), run)
            for run in _runs(stored, max_bytes)
        ]

    def read(
        self,
        parts: Iterable[FilePart | DataFile],
        columns: Sequence[str],
        batch_bytes: int = BATCH_BYTES,
        dictionary: bool = False,
    ) -> Iterator[pa.RecordBatch]:
        """The live rows of top-level `columns`, in order. No batch is empty or spans two files.

        With `dictionary`, a repetitive string column may come dictionary-encoded, and its
        dictionary may hold values that the batch does not. Change-data files have `CHANGE_TYPE`.
        """
        whole = [
            FilePart(each, each.size) if isinstance(each, DataFile) else each for each in parts
        ]
        return (batch for _, batch in self.read_parts(whole, columns, batch_bytes, dictionary))

    def read_parts(
        self,
        parts: Sequence[FilePart],
        columns: Sequence[str],
        batch_bytes: int = BATCH_BYTES,
        dictionary: bool = False,
        encoded_keys: Sequence[str] = (),
    ) -> Iterator[tuple[FilePart, pa.RecordBatch]]:
        """Like `read`, and says which part each batch is from.

        The map columns named in `encoded_keys` may come with dictionary-encoded keys.
        """
        names, maps = tuple(columns), tuple(encoded_keys)
        with closing(open_each(self.location, [part.file for part in parts])) as sources:
            for part, source in zip(parts, sources, strict=True):
                with self._explained(part.file):
                    parquet = _open(source)
                    layout = self._layout(parquet, part.file, names, maps)
                    stored = _stored_batches(parquet, source, layout, part, batch_bytes)
                    typed = map(partial(layout.conform, file=part.file), stored)
                    for batch in self._without_deleted(typed, part, parquet.metadata):
                        for fitted in _fitted(batch, batch_bytes, dictionary):
                            yield part, fitted

    def _without_deleted(
        self, batches: Iterable[pa.RecordBatch], part: FilePart, footer: pq.FileMetaData
    ) -> Iterator[pa.RecordBatch]:
        if part.file.deletion_vector is not None:
            from reconciler.lake.deletion_vectors import DeletedRows

            groups_before = range(part.row_groups.start if part.row_groups else 0)
            first_row = sum(footer.row_group(group).num_rows for group in groups_before)
            deleted = DeletedRows(self.location, part.file.deletion_vector)
            batches = deleted.without(batches, first_row)
        return (batch for batch in batches if batch.num_rows)

    def _layout(
        self,
        parquet: pq.ParquetReader,
        file: DataFile,
        names: tuple[str, ...],
        maps: tuple[str, ...],
    ) -> FileLayout:
        shape = parquet.schema_arrow.remove_metadata().serialize().to_pybytes()
        key = (shape, names, maps, *file.partition)
        if key not in self._layouts:
            wanted = [
                pa.field(name, pa.string()) if name == CHANGE_TYPE else self.schema.field(name)
                for name in names
            ]
            self._layouts[key] = FileLayout(parquet, wanted, file.partition, maps)
        return self._layouts[key]

    @contextmanager
    def _explained(self, file: DataFile) -> Iterator[None]:
        try:
            yield
        except MemoryError:
            raise
        except (pa.ArrowException, OSError, ValueError) as error:
            raise UnreadableTableError(
                f"Cannot read the data file {file.path} of {self.location}: "
                f"{self.location.explain(error)}"
            ) from None


def _open(source: Source, **options: Any) -> pq.ParquetReader:
    # ParquetFile selects columns by dotted names, which confuses a column "a.b" with a field of
    # "a". The reader beneath it takes positions, and opens a wide file in less time.
    parquet = pq.ParquetReader()
    parquet.open(
        source.file,
        pre_buffer=False,
        coerce_int96_timestamp_unit="us",  # nanoseconds wrap around after the year 2262
        page_checksum_verification=True,
        **options,
    )
    return parquet


def _stored_batches(
    parquet: pq.ParquetReader, source: Source, layout: FileLayout, part: FilePart, batch_bytes: int
) -> Iterator[pa.RecordBatch]:
    footer = parquet.metadata
    size = max(part.size * _COMPRESSION, footer.num_rows * layout.row_bytes)
    is_small = footer.num_rows <= _FEW_ROWS and size <= batch_bytes
    if is_small and layout.leaves and part.row_groups is None:
        source.preload([(0, part.size)])
        yield from parquet.read_all(layout.leaves, use_threads=False).to_batches()
        return
    groups = part.row_groups or range(footer.num_row_groups)
    costs = [layout.cost(footer.row_group(group)) for group in groups]
    for run in _runs([cost.decoded_bytes for cost in costs], batch_bytes):
        chosen = slice(run.start, run.stop)
        yield from _run_batches(parquet, source, layout, groups[chosen], costs[chosen], batch_bytes)


def _run_batches(
    parquet: pq.ParquetReader,
    source: Source,
    layout: FileLayout,
    groups: range,
    costs: Sequence[GroupCost],
    batch_bytes: int,
) -> Iterator[pa.RecordBatch]:
    """Several row groups that fit in one batch together, or a single one of any size."""
    footer = parquet.metadata
    rows, size = sum(cost.rows for cost in costs), sum(cost.decoded_bytes for cost in costs)
    batch_rows = _even_share(rows, size, batch_bytes)
    if not layout.leaves:
        for start in range(0, rows, batch_rows):
            yield pa.record_batch({"": pa.nulls(min(batch_rows, rows - start))}).select([])
        return

    options: dict[str, Any] = {}
    repetitive = frozenset.intersection(*(cost.repetitive for cost in costs))
    if len(groups) > 1:
        repetitive -= layout.key_leaves  # Arrow cannot nest the dictionaries of several groups
    if repetitive:
        options["read_dictionary"] = sorted(repetitive)
    if size > max(batch_bytes, _STREAM_BYTES):
        options["buffer_size"] = max(_STREAM_BYTES // len(layout.leaves), 1 << 16)
        source.preload([])
    else:
        source.preload(span for i in groups for span in layout.byte_ranges(footer.row_group(i)))
    if options:
        parquet = _open(source, metadata=footer, **options)
    if size <= batch_bytes:
        yield from parquet.read_row_groups(groups, layout.leaves, use_threads=False).to_batches()
    else:
        yield from parquet.iter_batches(batch_rows, groups, layout.leaves, use_threads=False)


def _fitted(batch: pa.RecordBatch, batch_bytes: int, dictionary: bool) -> Iterator[pa.RecordBatch]:
    """Decode dictionaries unless they are wanted, in slices: long values may repeat many times."""
    encoded = [] if dictionary else [i for i, t in enumerate(batch.schema.types) if t == DICTIONARY]
    if not encoded:
        yield batch
        return
    schema, size = batch.schema, batch.get_total_buffer_size()
    for column in encoded:
        values = batch.column(column)
        size += pc.sum(pc.binary_length(values.dictionary).take(values.indices)).as_py() or 0
        schema = schema.set(column, schema.field(column).with_type(pa.string()))
    rows = _even_share(batch.num_rows, size, batch_bytes)
    for start in range(0, batch.num_rows, rows):
        columns = batch.slice(start, rows).columns
        for column in encoded:
            columns[column] = columns[column].dictionary_decode()
        yield pa.RecordBatch.from_arrays(columns, schema=schema)


def _even_share(rows: int, size: int, limit: int) -> int:
    """The rows in each of the fewest equal batches that stay within the limit."""
    batches = max(-(-size // limit), 1)
    return max(-(-rows // batches), 1)


def _runs(sizes: Sequence[int], limit: int) -> Iterator[range]:
    """Consecutive positions whose sizes add up to at most the limit, or that stand alone."""
    ends, start = [0, *accumulate(sizes)], 0
    for stop in range(1, len(sizes) + 1):
        if stop == len(sizes) or ends[stop + 1] - ends[start] > limit:
            yield range(start, stop)
            start = stop
