"""Numbers and intervals as they are written, with the types that Spark gives them."""

import re
import sys
from decimal import Decimal

import pyarrow as pa
from sqlglot import exp

from reconciler.expressions import syntax, types
from reconciler.expressions.functions.times import MICROS, MONTHS
from reconciler.expressions.terms import Term, constant
from reconciler.model.errors import BindError

_NUMBER = re.compile(r"(-?\d+(\.\d*)?(E[+-]?\d+)?)(Y|S|L|F|D|BD|)", re.ASCII)
_INTEGERS = {
    "": (types.INT, types.BIGINT),
    "Y": (types.TINYINT,),
    "S": (types.SMALLINT,),
    "L": (types.BIGINT,),
}
_LARGEST = {types.FLOAT: 3.4028234663852886e38, types.DOUBLE: sys.float_info.max}


def number(text: str) -> Term:
    """`1` is an int, `1.0` a decimal and `1e0` a double, unless a suffix names the type."""
    invalid = BindError(f"{text} is not a valid number.")
    if not (match := _NUMBER.fullmatch(text.upper())):
        raise invalid
    digits, fraction, exponent, suffix = match.groups()
    if suffix in ("F", "D") or (exponent and not suffix):
        kind = types.FLOAT if suffix == "F" else types.DOUBLE
        if abs(float(digits)) > _LARGEST[kind]:
            raise invalid
        return constant(pa.scalar(float(digits), kind).as_py(), kind)
    if exponent:
        raise invalid
    value = Decimal(digits)
    for kind in () if fraction else _INTEGERS.get(suffix, ()):
        if -(limit := 2 ** (kind.bit_width - 1)) <= value < limit:
            return constant(int(value), kind)
    if suffix not in ("", "BD"):
        raise invalid
    scale = len(digits.partition(".")[2])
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
