"""Spark's types, held as Arrow types: their names, and which of them two values meet in."""

import pyarrow as pa

NULL = pa.null()
BOOLEAN = pa.bool_()
TINYINT, SMALLINT, INT, BIGINT = pa.int8(), pa.int16(), pa.int32(), pa.int64()
FLOAT, DOUBLE = pa.float32(), pa.float64()
STRING, BINARY = pa.string(), pa.binary()
DATE = pa.date32()
TIMESTAMP, TIMESTAMP_NTZ = pa.timestamp("us", "UTC"), pa.timestamp("us")
# Intervals exist only inside an expression, as a count of months or else of microseconds.
# A date plus DAYS is still a date; a date plus ELAPSED is a timestamp.
MONTHS, DAYS, ELAPSED = pa.month_day_nano_interval(), pa.duration("s"), pa.duration("us")

INTEGERS = (TINYINT, SMALLINT, INT, BIGINT)
FLOATS = (FLOAT, DOUBLE)
TIMES = (DATE, TIMESTAMP_NTZ, TIMESTAMP)
INTERVALS = (MONTHS, DAYS, ELAPSED)

MAX_PRECISION = 38

_NAMES = {  # Spark's, DuckDB's
    NULL: ("void", "INTEGER"),
    BOOLEAN: ("boolean", "BOOLEAN"),
    TINYINT: ("tinyint", "TINYINT"),
    SMALLINT: ("smallint", "SMALLINT"),
    INT: ("int", "INTEGER"),
    BIGINT: ("bigint", "BIGINT"),
    FLOAT: ("float", "FLOAT"),
    DOUBLE: ("double", "DOUBLE"),
    STRING: ("string", "VARCHAR"),
    BINARY: ("binary", "BLOB"),
    DATE: ("date", "DATE"),
    TIMESTAMP: ("timestamp", "TIMESTAMPTZ"),
    TIMESTAMP_NTZ: ("timestamp_ntz", "TIMESTAMP"),
    MONTHS: ("interval year to month", "INTEGER"),
    DAYS: ("interval day", "BIGINT"),
    ELAPSED: ("interval day to second", "BIGINT"),
}
_DIGITS = {TINYINT: 3, SMALLINT: 5, INT: 10, BIGINT: 20}


def is_decimal(kind: pa.DataType) -> bool:
    return bool(pa.types.is_decimal(kind))


def is_number(kind: pa.DataType) -> bool:
    return kind in INTEGERS or kind in FLOATS or is_decimal(kind)


def is_nested(kind: pa.DataType) -> bool:
    return bool(pa.types.is_nested(kind))


def spark_name(kind: pa.DataType) -> str:
    if is_decimal(kind):
        return f"decimal({kind.precision},{kind.scale})"
    if pa.types.is_map(kind):
        return f"map<{spark_name(kind.key_type)},{spark_name(kind.item_type)}>"
    if pa.types.is_list(kind):
        return f"array<{spark_name(kind.value_type)}>"
    if pa.types.is_struct(kind):
        return f"struct<{','.join(f'{field.name}:{spark_name(field.type)}' for field in kind)}>"
    return _NAMES[kind][0] if kind in _NAMES else str(kind)


def duckdb_name(kind: pa.DataType) -> str:
    """The name of a type that is not nested."""
    return f"DECIMAL({kind.precision}, {kind.scale})" if is_decimal(kind) else _NAMES[kind][1]


def as_decimal(kind: pa.DataType) -> pa.DataType:
    return kind if is_decimal(kind) else pa.decimal128(_DIGITS[kind], 0)


def bounded_decimal(precision: int, scale: int, least_scale: int = 6) -> pa.DataType:
    """Past 38 digits, Spark gives up decimal places to keep whole digits, down to `least_scale`."""
    if precision > MAX_PRECISION:
        scale = max(scale - (precision - MAX_PRECISION), min(scale, least_scale))
    return pa.decimal128(min(precision, MAX_PRECISION), scale)


def common_type(left: pa.DataType, right: pa.DataType) -> pa.DataType | None:
    """The type in which Spark compares or combines two values, if there is one."""
    if left == right or right == NULL:
        return left
    if left == NULL:
        return right
    if STRING in (left, right):
        return _read_from_string(right if left == STRING else left)
    if is_number(left) and is_number(right):
        return _common_number(left, right)
    for ladder in (TIMES, (DAYS, ELAPSED)):
        if left in ladder and right in ladder:
            return max(left, right, key=ladder.index)
    return None


def _read_from_string(other: pa.DataType) -> pa.DataType | None:
    if is_number(other):
        return BIGINT if other in INTEGERS else DOUBLE
    return other if other in (BOOLEAN, BINARY, *TIMES) else None


def _common_number(left: pa.DataType, right: pa.DataType) -> pa.DataType:
    if left in FLOATS or right in FLOATS:
        return DOUBLE
    if left in INTEGERS and right in INTEGERS:
        return max(left, right, key=INTEGERS.index)
    left, right = as_decimal(left), as_decimal(right)
    scale = max(left.scale, right.scale)
    whole = max(left.precision - left.scale, right.precision - right.scale)
    return bounded_decimal(whole + scale, scale, least_scale=0)
