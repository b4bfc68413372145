"""The schema rule: required columns and types, or any change."""

import re
from collections.abc import Mapping

import pyarrow as pa

from reconciler.expressions import columns as names

_SYNONYMS = {
    "long": "bigint",
    "integer": "int",
    "short": "smallint",
    "byte": "tinyint",
    "bool": "boolean",
    "real": "float",
    "numeric": "decimal",
}


def columns_of(schema: pa.Schema) -> dict[str, str]:
    return {field.name: _spark_type(field) for field in schema}


def unmet(schema: pa.Schema, required: Mapping[str, str | None]) -> list[str]:
    faults = []
    for name, wanted in required.items():
        if (path := names.find(schema, name)) is None:
            faults.append(f"{name} is missing")
        elif wanted and not _is_of_type(
            actual := _spark_type(names.field_at(schema, path)), wanted
        ):
            faults.append(f"{name} is {actual}, not {wanted}")
    return faults


def changes(schema: pa.Schema, accepted: Mapping[str, str]) -> list[str]:
    present = columns_of(schema)
    return [
        *(f"{name} was added" for name in present if name not in accepted),
        *(f"{name} was removed" for name in accepted if name not in present),
        *(
            f"{name} changed from {accepted[name]} to {kind}"
            for name, kind in present.items()
            if accepted.get(name, kind) != kind
        ),
    ]


def _spark_type(field: pa.Field) -> str:
    return str(field.metadata[b"spark_type"].decode())


def _is_of_type(actual: str, wanted: str) -> bool:
    """`decimal`, `array`, `map` or `struct` alone stands for any of its kind."""
    actual, wanted = _spelled(actual), _spelled(wanted)
    return wanted in (actual, re.split(r"[(<]", actual)[0])


def _spelled(kind: str) -> str:
    compact = "".join(kind.lower().split())
    return re.sub(r"\w+", lambda word: _SYNONYMS.get(word[0], word[0]), compact)
