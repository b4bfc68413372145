"""CAST and TRY_CAST, and the conversions that Spark makes without being asked."""

from collections.abc import Sequence
from decimal import Decimal

import pyarrow as pa

from reconciler.expressions import reading, sandbox, types
from reconciler.expressions.clock import Clock
from reconciler.expressions.quoting import literal
from reconciler.expressions.terms import Term, constant, mismatch, or_fail, reusing, typed
from reconciler.expressions.types import BOOLEAN, DATE, DOUBLE, STRING, TIMESTAMP, TIMESTAMP_NTZ
from reconciler.model.errors import BindError

# Spark reads these in a literal, though not in a column.
_RELATIVE_TIMES = ("epoch", "now", "today", "tomorrow", "yesterday")
# The least double that rounds to a float's infinity.
_FLOAT_OVERFLOW = literal(3.4028235677973366e38)


def cast(term: Term, target: pa.DataType, clock: Clock, lenient: bool = False) -> Term:
    """`lenient` gives NULL for a value that cannot be converted, where the query would fail."""
    source = term.type
    if source == target:
        return term
    if source == types.NULL:
        return typed("NULL", target)
    if source == STRING and (types.is_number(target) or target in (BOOLEAN, *types.TIMES)):
        return _from_string(term, target, clock, lenient)
    if target == DOUBLE and isinstance(term.value, int | float | Decimal):
        return constant(float(term.value), DOUBLE)
    if types.is_number(target) and (source in (BOOLEAN, TIMESTAMP) or types.is_number(source)):
        return _to_number(term, target, lenient)
    if types.is_number(source) and target == TIMESTAMP:
        return _from_seconds(term, lenient)
    if sql := _convert(term, target, clock) or (not lenient and _by_parts(term, target, clock)):
        return Term(sql, target)
    hint = " Cast it to a DECIMAL or BIGINT first." if source in types.FLOATS else ""
    names = f"{types.spark_name(source)} to {types.spark_name(target)}"
    raise BindError(f"A cast from {names} is not supported.{hint if target == STRING else ''}")


def unify(operation: str, terms: Sequence[Term], clock: Clock) -> list[Term]:
    """The terms, all in the one type that holds each of them."""
    kind = types.NULL
    # Strings go first, so that a later number decides how they are read.
    for term in sorted(terms, key=lambda term: term.type != STRING):
        kind = types.common_type(kind, term.type)
        if kind is None:
            raise mismatch(operation, *terms)
    return [cast(term, kind, clock) for term in terms]


def beside_decimal(term: Term, other: Term) -> Term:
    """Next to a decimal, an integer literal counts only the digits that it has."""
    if isinstance(term.value, int) and term.type in types.INTEGERS and types.is_decimal(other.type):
        return constant(Decimal(term.value), pa.decimal128(len(str(abs(term.value))), 0))
    return term


def _from_string(term: Term, target: pa.DataType, clock: Clock, lenient: bool) -> Term:
    def attempt(text: str) -> str:
        return reading.read(text, target, clock)

    name = types.spark_name(target)
    if target in types.TIMES and str(term.value).strip().lower() in _RELATIVE_TIMES:
        raise BindError(f"'{term.value}' is not supported as a {name}. Write it out.")
    if lenient:
        return Term(attempt(term.sql), target)
    if term.value is None:
        message = f"A string is not a valid {name}. try_cast gives NULL for such values."
        return Term(or_fail(attempt, term.sql, message), target)
    # A literal is read once, now, so that a slip in it is found by the plan.
    result = sandbox.for_this_thread().query(f"SELECT CAST({attempt(term.sql)} AS VARCHAR)")
    if (text := result[0][0].as_py()) is None:
        raise BindError(f"'{term.value}' is not a valid {name}.")
    return typed(literal(text), target)


def _to_number(term: Term, target: pa.DataType, lenient: bool) -> Term:
    sql = term.sql
    if term.type == BOOLEAN:
        sql = typed(sql, types.INT).sql
    elif term.type == TIMESTAMP:
        sql = f"(CAST(epoch_us({sql}) AS DECIMAL(19, 0)) * 0.000001)"
        sql = f"floor({sql})" if target in types.INTEGERS else sql
    elif target in types.INTEGERS and term.type not in types.INTEGERS:
        sql = f"trunc({sql})"
    elif types.is_decimal(target) and term.type in types.FLOATS:
        # Spark rounds the digits that it would print, not the binary fraction.
        sql = reusing(
            lambda x: f"CASE WHEN isfinite({x}) THEN CAST(CAST({x} AS DOUBLE) AS VARCHAR) END", sql
        )
    elif target == types.FLOAT and term.type == DOUBLE:
        sql = reusing(
            lambda x: f"CASE WHEN abs({x}) >= {_FLOAT_OVERFLOW} THEN {x} * 1e308 ELSE {x} END", sql
        )
    return Term(f"{'TRY_' if lenient else ''}CAST({sql} AS {types.duckdb_name(target)})", target)


def _from_seconds(term: Term, lenient: bool) -> Term:
    seconds = typed(term.sql, DOUBLE if term.type in types.FLOATS else pa.decimal128(38, 12))
    micros = _to_number(Term(f"({seconds.sql} * 1000000)", seconds.type), types.BIGINT, lenient)
    return Term(f"make_timestamptz({micros.sql})", TIMESTAMP)


def _convert(term: Term, target: pa.DataType, clock: Clock) -> str | None:
    sql, source = term.sql, term.type
    if source == TIMESTAMP and target in (DATE, TIMESTAMP_NTZ, STRING):
        return cast(Term(clock.local(sql), TIMESTAMP_NTZ), target, clock).sql
    if source in types.TIMES and target == TIMESTAMP:
        return clock.instant(typed(sql, TIMESTAMP_NTZ).sql)
    if source in types.TIMES and target in (DATE, TIMESTAMP_NTZ, STRING):
        return typed(sql, target).sql
    if source in (BOOLEAN, *types.INTEGERS) and target == STRING:
        return typed(sql, target).sql
    if types.is_decimal(source) and target == STRING:
        # DuckDB drops the zero of 0.5 when the type has no whole digits.
        return typed(typed(sql, pa.decimal128(types.MAX_PRECISION, source.scale)).sql, target).sql
    if types.is_number(source) and target == BOOLEAN:
        return f"({sql} <> 0)"
    if (source, target) == (STRING, types.BINARY):
        return f"encode({sql})"
    if (source, target) == (types.DAYS, types.ELAPSED):
        return sql
    return None


def _by_parts(term: Term, target: pa.DataType, clock: Clock) -> str | None:
    source = term.type
    if pa.types.is_list(source) and pa.types.is_list(target):
        element = cast(Term("__element", source.value_type), target.value_type, clock)
        return f"list_transform({term.sql}, lambda __element: {element.sql})"
    if not (pa.types.is_struct(source) and pa.types.is_struct(target)):
        return None
    if source.num_fields != target.num_fields:
        return None

    def rebuilt(struct: str) -> str:
        parts = (Term(f"struct_extract({struct}, {literal(old.name)})", old.type) for old in source)
        fields = (
            f"{literal(new.name)}: {cast(part, new.type, clock).sql}"
            for part, new in zip(parts, target, strict=True)
        )
        return f"CASE WHEN {struct} IS NOT NULL THEN {{{', '.join(fields)}}} END"

    return reusing(rebuilt, term.sql)
