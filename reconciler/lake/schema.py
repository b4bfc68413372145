"""A Delta schema as Arrow: plain types, every field nullable, Delta's own facts as metadata."""

import re
from collections.abc import Iterable
from typing import Any

import pyarrow as pa

from reconciler.lake.errors import UnreadableTableError

# Delta's name for a type: Arrow's type, and Spark's name where that differs.
_PRIMITIVES = {
    "boolean": (pa.bool_(), None),
    "byte": (pa.int8(), "tinyint"),
    "short": (pa.int16(), "smallint"),
    "integer": (pa.int32(), "int"),
    "long": (pa.int64(), "bigint"),
    "float": (pa.float32(), None),
    "double": (pa.float64(), None),
    "string": (pa.string(), None),
    "binary": (pa.binary(), None),
    "date": (pa.date32(), None),
    "timestamp": (pa.timestamp("us", "UTC"), None),
    "timestamp_ntz": (pa.timestamp("us"), None),
    "void": (pa.null(), None),
    "variant": (pa.struct([("metadata", pa.binary()), ("value", pa.binary())]), None),
    "interval year to month": (pa.int32(), None),
    "interval day to second": (pa.int64(), None),
}
_DECIMAL = re.compile(r"decimal\((\d+),\s*(\d+)\)")


def arrow_schema(delta: dict[str, Any], column_mapping: str = "none") -> pa.Schema:
    """Convert the JSON form of a Delta schema. `column_mapping` is none, name or id."""
    return pa.schema([_field(field, column_mapping) for field in delta["fields"]])


def physical_name(field: pa.Field) -> str:
    """The field's name in data files, statistics and partition values."""
    return _fact(field, b"identity") or field.name


def field_id(field: pa.Field) -> str | None:
    """The Parquet field id by which files are matched, if the table maps columns by id."""
    return _fact(field, b"field_id")


def was_widened(field: pa.Field) -> bool:
    return _fact(field, b"widened") is not None


def fields_along(schema: pa.Schema, path: Iterable[str]) -> list[pa.Field]:
    """The fields from a top-level column down to a nested one."""
    fields, parent = [], schema
    for name in path:
        fields.append(parent.field(name))
        parent = fields[-1].type
    return fields


def _fact(field: pa.Field, name: bytes) -> str | None:
    value = (field.metadata or {}).get(name)
    return None if value is None else value.decode()


def _field(delta: dict[str, Any], mapping: str) -> pa.Field:
    name, recorded = delta["name"], delta.get("metadata") or {}
    arrow_type, spark_type = _type(delta["type"], mapping)
    facts = {"spark_type": spark_type, "identity": name}
    if mapping != "none":
        facts["identity"] = recorded.get("delta.columnMapping.physicalName", name)
    if mapping == "id" and "delta.columnMapping.id" in recorded:
        facts["field_id"] = str(recorded["delta.columnMapping.id"])
    if "delta.typeChanges" in recorded:
        facts["widened"] = "true"
    return pa.field(name, arrow_type, metadata=facts)


def _type(delta: Any, mapping: str) -> tuple[pa.DataType, str]:
    """The Arrow type and its name in Spark."""
    match delta:
        case str() if delta in _PRIMITIVES:
            arrow_type, spark_name = _PRIMITIVES[delta]
            return arrow_type, spark_name or delta
        case str() if decimal := _DECIMAL.fullmatch(delta):
            return pa.decimal128(*map(int, decimal.groups())), delta.replace(" ", "")
        case {"type": "array", "elementType": element_type}:
            element, element_name = _type(element_type, mapping)
            return pa.list_(element), f"array<{element_name}>"
        case {"type": "map", "keyType": key_type, "valueType": value_type}:
            key, key_name = _type(key_type, mapping)
            value, value_name = _type(value_type, mapping)
            return pa.map_(key, value), f"map<{key_name},{value_name}>"
        case {"type": "struct", "fields": members}:
            fields = [_field(member, mapping) for member in members]
            names = ",".join(f"{field.name}:{_fact(field, b'spark_type')}" for field in fields)
            return pa.struct(fields), f"struct<{names}>"
    raise UnreadableTableError(f"The column type {delta} is not supported.")
