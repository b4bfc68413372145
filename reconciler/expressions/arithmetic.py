"""Arithmetic with Spark's result types: on numbers, and on dates, timestamps and intervals."""

from collections.abc import Callable
from decimal import Decimal

import pyarrow as pa

from reconciler.expressions import types
from reconciler.expressions.casts import beside_decimal, cast, unify
from reconciler.expressions.clock import Clock
from reconciler.expressions.quoting import literal
from reconciler.expressions.sandbox import failure
from reconciler.expressions.terms import Term, constant, mismatch, reusing, typed
from reconciler.expressions.types import BIGINT, DATE, DOUBLE, TIMESTAMP, TIMESTAMP_NTZ
from reconciler.model.errors import BindError

DAY_MICROS = 86_400_000_000
# DuckDB works within 38 digits throughout. Past this many places, too few whole digits are left.
_MAX_WORKING_SCALE = 28
_BY_ZERO = failure("Division by zero. Use try_divide(a, b) or a / nullif(b, 0) to get NULL.")


def calculate(operator: str, left: Term, right: Term, clock: Clock, lenient: bool = False) -> Term:
    """Apply one of + - * / % div. `lenient` gives NULL for a divisor of zero, or a bad string."""
    temporal = (*types.TIMES, *types.INTERVALS)
    if operator in "+-" and (left.type in temporal or right.type in temporal):
        return _shift(operator, left, right, clock)
    left, right = _operands(operator, left, right, clock, lenient)
    if types.is_decimal(left.type):
        kind, formula = _decimal_operation(operator, left.type, right.type)
    else:
        kind, symbol = left.type, "//" if operator == "div" else operator

        def formula(a: str, b: str) -> str:
            return f"{a} {symbol} {b}"

    if operator in "+-*" or right.value:
        return Term(f"({formula(left.sql, right.sql)})", kind)
    if lenient:
        return Term(f"({formula(left.sql, f'nullif({right.sql}, 0)')})", kind)
    guarded = reusing(
        lambda a, b: (
            f"CASE WHEN {b} = 0 AND {a} IS NOT NULL THEN {_BY_ZERO} ELSE {formula(a, b)} END"
        ),
        left.sql,
        right.sql,
    )
    return Term(guarded, kind)


def negate(term: Term, clock: Clock) -> Term:
    if term.type in (types.STRING, types.NULL):
        term = cast(term, DOUBLE, clock)
    if not types.is_number(term.type) and term.type not in types.INTERVALS:
        raise mismatch("-", term)
    if isinstance(term.value, int | float):
        return constant(-term.value, term.type)
    if isinstance(term.value, Decimal):
        return constant(term.value.copy_negate(), term.type)
    return Term(f"(- {term.sql})", term.type)


def decimal_quotient(dividend: str, divisor: str, shift: int, result: pa.DataType) -> str:
    """The quotient of two unscaled decimals, rounded half up. DuckDB's own would be a double.

    `shift` is the scale of the divisor less that of the dividend.
    """
    places = _working_scale(result.scale + 1)
    up, down = max(places + shift, 0), max(-places - shift, 0)
    digits = f"({dividend} * {10**up}) // ({divisor} * {10**down})"
    unit = literal(Decimal(1).scaleb(-places))
    return typed(f"CAST({digits} AS DECIMAL(38, 0)) * {unit}", result).sql


def unscaled(sql: str, kind: pa.DataType) -> str:
    """The digits of a decimal as an integer."""
    if kind.precision + kind.scale < types.MAX_PRECISION:
        return f"CAST({_widest(sql, kind.scale)} * {10**kind.scale} AS HUGEINT)"
    return f"CAST(replace(CAST({sql} AS VARCHAR), '.', '') AS HUGEINT)"


def _operands(operator: str, left: Term, right: Term, clock: Clock, lenient: bool) -> list[Term]:
    kind = types.common_type(left.type, right.type)
    if kind == types.NULL or (kind == types.STRING and operator == "/" and not lenient):
        kind = DOUBLE
    if kind is None or not types.is_number(kind):
        raise mismatch(operator, left, right)
    left, right = (
        cast(term, kind, clock, lenient) if term.type == types.STRING else term
        for term in (left, right)
    )
    if operator == "div":
        if kind not in types.INTEGERS:
            raise mismatch(operator, left, right)
        kind = BIGINT
    elif types.is_decimal(kind) and types.NULL not in (left.type, right.type):
        operands = beside_decimal(left, right), beside_decimal(right, left)
        return [cast(term, types.as_decimal(term.type), clock) for term in operands]
    elif operator == "/" and not types.is_decimal(kind):
        return [cast(term, DOUBLE, clock) for term in unify(operator, [left, right], clock)]
    return [cast(left, kind, clock), cast(right, kind, clock)]


def _decimal_operation(
    operator: str, left: pa.DataType, right: pa.DataType
) -> tuple[pa.DataType, Callable[[str, str], str]]:
    wholes = left.precision - left.scale, right.precision - right.scale
    scale = max(left.scale, right.scale)
    if operator == "/":
        scale = max(6, left.scale + right.precision + 1)
        quotient = types.bounded_decimal(wholes[0] + right.scale + scale, scale)
        return quotient, lambda a, b: decimal_quotient(
            unscaled(a, left), unscaled(b, right), right.scale - left.scale, quotient
        )
    if operator == "*":
        scale = _working_scale(left.scale + right.scale)
        kind = types.bounded_decimal(left.precision + right.precision + 1, scale)
    else:
        kind = types.bounded_decimal(
            (min(wholes) if operator == "%" else max(wholes) + 1) + scale, scale
        )
    scales = (left.scale, right.scale) if operator == "*" else (scale, scale)
    return (
        kind,
        lambda a, b: typed(f"{_widest(a, scales[0])} {operator} {_widest(b, scales[1])}", kind).sql,
    )


def _working_scale(scale: int) -> int:
    if scale > _MAX_WORKING_SCALE:
        raise BindError(
            f"This decimal arithmetic needs more than {_MAX_WORKING_SCALE} decimal places. "
            "Cast an operand to DOUBLE."
        )
    return scale


def _widest(sql: str, scale: int) -> str:
    return typed(sql, pa.decimal128(types.MAX_PRECISION, scale)).sql


def _shift(operator: str, left: Term, right: Term, clock: Clock) -> Term:
    if operator == "+" and left.type not in types.TIMES and right.type not in types.INTERVALS:
        left, right = right, left
    if left.type == types.STRING and right.type in (types.DAYS, types.ELAPSED):
        moved = _shift(operator, cast(left, TIMESTAMP, clock), right, clock)
        return cast(moved, types.STRING, clock)
    if left.type in types.TIMES and right.type in types.INTERVALS:
        return add_interval(left, right if operator == "+" else negate(right, clock), clock)
    if left.type == DATE and right.type in types.INTEGERS[:-1]:
        return Term(f"({left.sql} {operator} {cast(right, types.INT, clock).sql})", DATE)
    if left.type in types.INTERVALS and right.type in types.INTERVALS:
        left, right = unify(operator, [left, right], clock)
        return Term(f"({left.sql} {operator} {right.sql})", left.type)
    if operator == "-" and left.type in types.TIMES and right.type in types.TIMES:
        kind = types.DAYS if left.type == right.type == DATE else types.ELAPSED
        end, start = (cast(term, TIMESTAMP_NTZ, clock).sql for term in (left, right))
        return Term(f"(epoch_us({end}) - epoch_us({start}))", kind)
    raise mismatch(operator, left, right)


def add_interval(time: Term, interval: Term, clock: Clock) -> Term:
    """Months and whole days move the wall clock; what is left of a day is elapsed time."""
    step = "to_months" if interval.type == types.MONTHS else "to_microseconds"
    if time.type == DATE and interval.type != types.ELAPSED:
        return typed(f"{time.sql} + {step}({interval.sql})", DATE)
    if time.type == TIMESTAMP_NTZ:
        return Term(f"({time.sql} + {step}({interval.sql}))", TIMESTAMP_NTZ)

    def moved(instant: str, amount: str) -> str:
        rest = "0" if interval.type == types.MONTHS else f"{amount} % {DAY_MICROS}"
        wall = f"({clock.local(instant)} + {step}({amount} - {rest}))"
        return f"make_timestamptz(epoch_us({clock.instant_like(wall, instant)}) + {rest})"

    return Term(reusing(moved, cast(time, TIMESTAMP, clock).sql, interval.sql), TIMESTAMP)
