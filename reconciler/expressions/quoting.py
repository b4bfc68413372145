"""Names and values as DuckDB text. Whatever a user wrote stays a name or a value."""

from collections.abc import Sequence
from datetime import UTC, date, datetime
from decimal import Decimal

Value = bool | int | float | Decimal | str | bytes | date | None


def name(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def path(names: Sequence[str]) -> str:
    """A column, or a field nested in one."""
    sql = name(names[0])
    for field in names[1:]:
        sql = f"struct_extract({sql}, {literal(field)})"
    return sql


def literal(value: Value) -> str:
    match value:
        case None:
            return "NULL"
        case bool():
            return "TRUE" if value else "FALSE"
        case int():
            return f"({value})" if value < 0 else str(value)
        case float():
            return f"CAST('{float(value)!r}' AS DOUBLE)"
        case Decimal():
            whole, _, fraction = f"{value.copy_abs():f}".partition(".")
            precision = max(len(whole.lstrip("0")) + len(fraction), 1)
            return f"CAST('{value:f}' AS DECIMAL({precision}, {len(fraction)}))"
        case str() if "\0" in value:
            return f"decode({literal(value.encode())})"
        case str():
            return "'" + value.replace("'", "''") + "'"
        case bytes():
            return f"unhex('{value.hex()}')"
        case datetime() if value.tzinfo is None:
            return f"TIMESTAMP '{value.isoformat(' ')}'"
        case datetime():
            return f"TIMESTAMPTZ '{value.astimezone(UTC).isoformat(' ')}'"
        case date():
            return f"DATE '{value.isoformat()}'"
