"""Column names as users write them, matched against a schema and looked up in batches."""

import re
from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from reconciler.model.errors import BindError, did_you_mean

_PART = r"`(?:[^`]|``)+`|[^.`]+"
_DOTTED = re.compile(rf"(?:{_PART})(?:\.(?:{_PART}))*")


def resolve(schema: pa.Schema, name: str) -> tuple[str, ...]:
    """The path to a column or nested field, spelled as in the schema."""
    path = find(schema, name)
    if path is None:
        raise unknown_column(schema, name)
    return path


def find(schema: pa.Schema, name: str) -> tuple[str, ...] | None:
    """As `resolve`, but None if there is no such column.

    `a.b` is the column of that name if there is one, else the field `b` of the struct `a`.
    """
    return follow(schema, [name]) or follow(schema, _split(name.strip()))


def unknown_column(schema: pa.Schema, name: str) -> BindError:
    hint = did_you_mean(name.replace("`", ""), _dotted_names(schema))
    return BindError(f"There is no column '{name}'.{hint}")


def child(fields: pa.Schema | pa.StructType, name: str) -> pa.Field | None:
    """The field of that name, without regard to case unless two differ in nothing else."""
    if (position := fields.get_field_index(name)) >= 0:
        return fields.field(position)
    return next((field for field in fields if field.name.lower() == name.lower()), None)


def field_at(schema: pa.Schema, path: Sequence[str]) -> pa.Field:
    field = schema.field(path[0])
    for name in path[1:]:
        field = field.type.field(name)
    return field


def take(batch: pa.RecordBatch, path: Sequence[str]) -> pa.Array:
    """The values at a resolved path. A field of a null struct is null."""
    values = batch.column(path[0])
    for name in path[1:]:
        values = pc.struct_field(values, [values.type.get_field_index(name)])
    return values


def in_backticks(name: str) -> str:
    return f"`{name.replace('`', '``')}`"


def _split(name: str) -> list[str]:
    if not _DOTTED.fullmatch(name):
        return []
    parts = re.findall(_PART, name)
    return [part[1:-1].replace("``", "`") if part[0] == "`" else part for part in parts]


def follow(schema: pa.Schema, names: Sequence[str]) -> tuple[str, ...] | None:
    path = []
    fields = schema
    for name in names:
        field = child(fields, name)
        if field is None:
            return None
        path.append(field.name)
        fields = field.type if pa.types.is_struct(field.type) else pa.struct([])
    return tuple(path) or None


def _dotted_names(fields: pa.Schema | pa.StructType, prefix: str = "") -> Iterator[str]:
    for field in fields:
        yield prefix + field.name
        if pa.types.is_struct(field.type):
            yield from _dotted_names(field.type, f"{prefix}{field.name}.")
