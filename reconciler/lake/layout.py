"""Where the wanted columns lie in a Parquet file, and what its footer says of their cost.

Files that were written alike share one layout, so this work is done once and not for each file.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from reconciler.lake.conform import conversion, match_fields
from reconciler.lake.files import DataFile

DICTIONARY = pa.dictionary(pa.int32(), pa.string())

# A plainly stored string takes four bytes for its length alone. A column chunk that takes fewer
# for each value must be dictionary-encoded nearly throughout, with few distinct values.
_PLAIN_STRING_BYTES = 4
_NESTED_VALUE_BYTES = 16


class GroupCost(NamedTuple):
    rows: int
    decoded_bytes: int
    repetitive: frozenset[int]  # the leaves that are best read as dictionaries


class FileLayout:
    """A leaf is a Parquet column. A nested Arrow column has one for each primitive in it."""

    def __init__(
        self,
        parquet: pq.ParquetReader,
        wanted: Sequence[pa.Field],
        partition_columns: Collection[str],
        encoded_keys: Collection[str],
    ) -> None:
        stored = list(parquet.schema_arrow)
        positions = [
            None if field.name in partition_columns else position
            for field, position in zip(wanted, match_fields(wanted, stored), strict=True)
        ]
        leaves_by_name: dict[str, list[int]] = {}
        for leaf, path in enumerate(parquet.column_paths):
            leaves_by_name.setdefault(path[0], []).append(leaf)

        self.leaves: list[int] = []
        self.key_leaves: set[int] = set()
        self.row_bytes = 0
        self._string_leaves: list[int] = []
        self._other_unsized_leaves: list[int] = []
        self._wanted, self._plain_schema = wanted, pa.schema(wanted)
        self._is_stored = [position is not None for position in positions]
        self._conversions = []
        self._schemas: dict[tuple[int, ...], pa.Schema] = {}
        self._map_columns: list[int] = []
        self._string_columns = [i for i, field in enumerate(wanted) if field.type == pa.string()]
        for column, (field, position) in enumerate(zip(wanted, positions, strict=True)):
            if position is not None:
                leaves = leaves_by_name[stored[position].name]
                self._add_leaves(stored[position].type, leaves)
                if convert := conversion(stored[position].type, field.type):
                    self._conversions.append((column, convert))
                elif field.name in encoded_keys and _has_string_keys(field.type):
                    self.key_leaves.add(leaves[0])
                    self._map_columns.append(column)
            self.row_bytes += max(field.type.bit_width // 8, 1) if _is_sized(field.type) else 4

    def cost(self, group: pq.RowGroupMetaData) -> GroupCost:
        rows = group.num_rows
        size, repetitive = rows * self.row_bytes, []
        for leaf in self._string_leaves:
            chunk = group.column(leaf)
            size += chunk.total_uncompressed_size
            if _is_repetitive(chunk):
                repetitive.append(leaf)
        for leaf in self._other_unsized_leaves:
            chunk = group.column(leaf)
            size += max(chunk.total_uncompressed_size, chunk.num_values * _NESTED_VALUE_BYTES)
            if leaf in self.key_leaves and _is_repetitive(chunk):
                repetitive.append(leaf)
        return GroupCost(rows, size, frozenset(repetitive))

    def byte_ranges(self, group: pq.RowGroupMetaData) -> Iterator[tuple[int, int]]:
        for leaf in self.leaves:
            chunk = group.column(leaf)
            start = min(
                chunk.dictionary_page_offset or chunk.data_page_offset, chunk.data_page_offset
            )
            yield start, start + chunk.total_compressed_size

    def conform(self, stored: pa.RecordBatch, file: DataFile) -> pa.RecordBatch:
        """The wanted columns in the table's types, except that dictionaries of strings stay."""
        if not self._wanted or (not self._conversions and stored.schema.equals(self._plain_schema)):
            return stored
        rows, columns = stored.num_rows, stored.columns
        if len(columns) < len(self._wanted):
            read = iter(columns)
            columns = [
                next(read) if is_stored else _constant(field, file, rows)
                for field, is_stored in zip(self._wanted, self._is_stored, strict=True)
            ]
        for column, convert in self._conversions:
            if columns[column].type != DICTIONARY or column not in self._string_columns:
                columns[column] = convert(columns[column])
        encoded = (
            *(i for i in self._string_columns if columns[i].type == DICTIONARY),
            *(i for i in self._map_columns if columns[i].type.key_type == DICTIONARY),
        )
        return pa.RecordBatch.from_arrays(columns, schema=self._schema(encoded, columns))

    def _add_leaves(self, stored: pa.DataType, leaves: list[int]) -> None:
        self.leaves += leaves
        if stored in (pa.string(), pa.large_string(), pa.string_view()):
            self._string_leaves += leaves
        elif not _is_sized(stored):
            self._other_unsized_leaves += leaves

    def _schema(self, encoded: tuple[int, ...], columns: Sequence[pa.Array]) -> pa.Schema:
        if encoded not in self._schemas:
            fields = list(self._wanted)
            for column in encoded:
                fields[column] = fields[column].with_type(columns[column].type)
            self._schemas[encoded] = pa.schema(fields)
        return self._schemas[encoded]


def _constant(field: pa.Field, file: DataFile, rows: int) -> pa.Array:
    """A column that is not in the file: a partition value, or null."""
    value = file.partition.get(field.name)
    return pa.nulls(rows, field.type) if value is None else pa.repeat(value, rows)


def _has_string_keys(kind: pa.DataType) -> bool:
    return bool(pa.types.is_map(kind) and kind.key_type == pa.string())


def _is_sized(kind: pa.DataType) -> bool:
    return bool(pa.types.is_decimal(kind) or (pa.types.is_primitive(kind) and kind != pa.null()))


def _is_repetitive(chunk: pq.ColumnChunkMetaData) -> bool:
    size, values = chunk.total_uncompressed_size, chunk.num_values
    if size >= values * _PLAIN_STRING_BYTES:
        return False
    encodings = set(chunk.encodings)
    if any(encoding.startswith("DELTA") for encoding in encodings):
        return False
    statistics = chunk.statistics
    nulls = statistics.null_count if statistics is not None and statistics.has_null_count else 0
    return bool(size < (values - nulls) * _PLAIN_STRING_BYTES)
