"""Carrying the rows that an output table keeps over to a new schema, losing no value."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
from deltalake import Schema

from reconciler.lake.conform import apply, conversion
from reconciler.lake.files import DataFile
from reconciler.lake.schema import arrow_schema
from reconciler.lake.selection import Replace
from reconciler.lake.snapshot import Snapshot


def delta_schema(schema: pa.Schema) -> Schema:
    """Every field may be null and has no metadata, so that schemas compare by names and types."""

    def plain(node: dict[str, Any]) -> dict[str, Any]:
        loosened = {"nullable": True, "containsNull": True, "valueContainsNull": True}
        resets = {**loosened, "metadata": {}}
        return {key: resets.get(key, value) for key, value in node.items()}

    text = Schema.from_arrow(schema).to_json()
    return Schema.from_json(json.dumps(json.loads(text, object_hook=plain)))


def normalised(schema: pa.Schema) -> pa.Schema:
    """The schema as it reads back from a table."""
    return arrow_schema(json.loads(delta_schema(schema).to_json()))


def accommodates(present: pa.Schema, wanted: pa.Schema) -> bool:
    types = dict(zip(present.names, present.types, strict=True))
    return all(types.get(field.name) == field.type for field in wanted)


class Evolution:
    """A column that is no longer wanted stays while surviving rows have values in it.

    So do values that a column's new type cannot hold, under the name `<column>_before_<sequence>`.
    """

    def __init__(self, table: Snapshot, wanted: pa.Schema, replace: Replace, sequence: int) -> None:
        self._table, self._replace = table, replace
        self._sources: dict[str, str] = {}  # new column: old column
        fields = list(wanted)
        namesakes = {field.name.casefold(): field for field in wanted}
        for old in table.schema:
            new = namesakes.get(old.name.casefold())
            if new is not None and (new.type == old.type or self._converts(old, new)):
                self._sources[new.name] = old.name
            elif any(values.null_count < len(values) for values in self._values(old.name)):
                name = old.name if new is None else f"{old.name}_before_{sequence}"
                fields.append(old.with_name(name))
                self._sources[name] = old.name
        self.schema = pa.schema(fields)

    def batches(self) -> Iterator[pa.RecordBatch]:
        """The surviving rows in the new schema."""
        table = self._table
        for batch in survivors(table, table.files(), table.schema.names, self._replace):
            columns = [
                _converted(batch[self._sources[field.name]], field.type)
                if field.name in self._sources
                else pa.nulls(batch.num_rows, field.type)
                for field in self.schema
            ]
            yield pa.RecordBatch.from_arrays(columns, schema=self.schema)

    def _values(self, name: str) -> Iterator[pa.Array]:
        for batch in survivors(self._table, self._table.files(), [name], self._replace):
            yield batch[name]

    def _converts(self, old: pa.Field, new: pa.Field) -> bool:
        return all(_is_lossless(values, new.type) for values in self._values(old.name))


def retyped(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """The same columns in new types. One whose values do not fit its new type is null."""
    columns = [
        _converted(values, kind) if _is_lossless(values, kind) else pa.nulls(len(values), kind)
        for values, kind in zip(batch.columns, schema.types, strict=True)
    ]
    return pa.RecordBatch.from_arrays(columns, schema=schema)


def survivors(
    table: Snapshot, files: Sequence[DataFile], columns: Sequence[str], replace: Replace
) -> Iterator[pa.RecordBatch]:
    needed = list(dict.fromkeys([*columns, *replace.columns]))
    for batch in table.reader().read(files, needed):
        dropped = replace.rows(batch)
        yield (batch.filter(pa.array(~dropped)) if dropped.any() else batch).select(columns)


def _converted(values: pa.Array, kind: pa.DataType) -> pa.Array:
    return apply(conversion(values.type, kind), values)


def _is_lossless(values: pa.Array, kind: pa.DataType) -> bool:
    try:
        return bool(
            values.type == kind or _converted(_converted(values, kind), values.type).equals(values)
        )
    except (pa.ArrowException, ValueError):
        return False
