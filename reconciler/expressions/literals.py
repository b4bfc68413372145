"""Numbers and intervals as they are written, with the types that Spark gives them."""

import math
from decimal import Decimal

import pyarrow as pa
from sqlglot import exp

from reconciler.expressions import syntax, types
from reconciler.expressions.functions.times import MICROS, MONTHS
from reconciler.expressions.terms import Term, constant
from reconciler.model.errors import BindError


def number(text: str) -> Term:
    """`1` is an int, `1.0` a decimal and `1e0` a double."""
    if "e" in text.lower():
        return _double(text)
    value = Decimal(text)
    if "." not in text:
        for kind in (types.INT, types.BIGINT):
            if -(limit := 2 ** (kind.bit_width - 1)) <= value < limit:
                return constant(int(value), kind)
    scale = len(text.partition(".")[2])
    precision = max(len(value.as_tuple().digits), scale)
    if precision > types.MAX_PRECISION:
        raise BindError(f"A number may have at most {types.MAX_PRECISION} digits.")
    return constant(value, pa.decimal128(precision, scale))


def interval(node: exp.Interval) -> Term:
    unit = node.text("unit").lower().removesuffix("s")
    count = node.this.name if isinstance(node.this, exp.Literal) else ""
    if count.removeprefix("-").isdecimal() and len(count) < 10:
        if unit in MONTHS:
            return constant(int(count) * MONTHS[unit], types.MONTHS)
        if unit in MICROS:
            kind = types.DAYS if unit in ("day", "week") else types.ELAPSED
            return constant(int(count) * MICROS[unit], kind)
    raise BindError(
        f"{syntax.written(node)} is not supported. Write a whole number and a unit: "
        "INTERVAL 2 HOURS."
    )


def _double(text: str) -> Term:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise BindError(f"{text} is not a valid number.")
    return constant(value, types.DOUBLE)
