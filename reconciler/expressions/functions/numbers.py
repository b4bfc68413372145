"""Mathematical functions."""

import math

import pyarrow as pa

from reconciler.expressions import types
from reconciler.expressions.arithmetic import calculate
from reconciler.expressions.functions.calls import ANY, Call, Function, fill, formula
from reconciler.expressions.quoting import literal
from reconciler.expressions.terms import Term, constant
from reconciler.expressions.types import BIGINT, BOOLEAN, DOUBLE, INT
from reconciler.model.errors import BindError

_MAX_PLACES = 20
_LOGARITHM = "CASE WHEN {{0}} > 0 THEN {0}({{0}}) END"


def _abs(call: Call) -> Term:
    value = call.number(*call.take(ANY))
    return fill("abs({0})", value.type, value)


def _log(call: Call) -> Term:
    if len(call.arguments) == 1:
        return FUNCTIONS["ln"](call)
    template = "CASE WHEN {0} > 0 AND {1} > 0 THEN ln({1}) / ln({0}) END"
    return fill(template, DOUBLE, *call.take(DOUBLE, DOUBLE))


def _to_whole(direction: str) -> Function:
    def build(call: Call) -> Term:
        value = call.number(*call.take(ANY))
        if types.is_decimal(value.type):
            whole = value.type.precision - value.type.scale + bool(value.type.scale)
            return fill(f"{direction}({{0}})", types.bounded_decimal(whole, 0), value)
        if value.type in types.INTEGERS:
            return call.convert(value, BIGINT)
        template = f"CASE WHEN isnan({{0}}) THEN 0 ELSE {direction}({{0}}) END"
        return fill(template, BIGINT, value)

    return build


def _round(call: Call) -> Term:
    value, digits = call.take(ANY, ANY, defaults=(constant(0, INT),))
    value, places = call.number(value), call.integer_literal(digits, "scale")
    if abs(places) > _MAX_PLACES:
        raise BindError(f"round() takes a scale from -{_MAX_PLACES} to {_MAX_PLACES}.")
    kind = value.type
    if kind in types.FLOATS and places:
        # Spark rounds the digits that it would print: 2.675 becomes 2.68, though it is below that.
        printed = "CAST(CAST({0} AS DOUBLE) AS VARCHAR)"
        exact = f"TRY_CAST({printed} AS DECIMAL(38, {places if places > 0 else 17}))"
        rounded = f"CAST(CAST(round({exact}, {places}) AS VARCHAR) AS DOUBLE)"
        return fill(f"coalesce({rounded}, {{0}})", kind, value)
    if types.is_decimal(kind):
        whole = max(kind.precision - kind.scale + 1, 1 - places)
        scale = max(min(kind.scale, places), 0)
        kind = pa.decimal128(min(whole + scale, types.MAX_PRECISION), scale)
    # Adding zero turns -0.0 into 0.0, as Spark's detour through a decimal does.
    return fill(f"round({{0}}, {places}) + 0", kind, value)


def _operator(symbol: str, lenient: bool = False) -> Function:
    def build(call: Call) -> Term:
        left, right = call.take(ANY, ANY)
        return calculate(symbol, left, right, call.clock, lenient)

    return build


def _nanvl(call: Call) -> Term:
    given = {term.type for term in call.arguments} - {types.NULL}
    kind = types.FLOAT if given == {types.FLOAT} else DOUBLE
    return fill("CASE WHEN isnan({0}) THEN {1} ELSE {0} END", kind, *call.take(kind, kind))


def _pmod(call: Call) -> Term:
    left, right = call.take(ANY, ANY)
    rest = calculate("%", left, right, call.clock)
    divisor = call.convert(right, rest.type)
    return fill("CASE WHEN {0} < 0 THEN ({0} + {1}) % {1} ELSE {0} END", rest.type, rest, divisor)


FUNCTIONS: dict[str, Function] = {
    **{
        name: formula(f"{name}({{0}})", DOUBLE, DOUBLE)
        for name in ("sqrt", "cbrt", "exp", "sin", "cos", "tan", "asin", "acos", "atan", "tanh")
    },
    **{name: formula(_LOGARITHM.format(name), DOUBLE, DOUBLE) for name in ("ln", "log10", "log2")},
    "abs": _abs,
    "atan2": formula("atan2({0} + 0, {1} + 0)", DOUBLE, DOUBLE, DOUBLE),
    "ceil": _to_whole("ceil"),
    "degrees": formula("degrees({0})", DOUBLE, DOUBLE),
    "floor": _to_whole("floor"),
    "isnan": formula("coalesce(isnan({0}), FALSE)", BOOLEAN, DOUBLE),
    "log": _log,
    # The quotient undoes the rounding of 1 + x, which would swamp a small x.
    "log1p": formula(
        "CASE WHEN 1 + {0} = 1 OR {0} >= 'Infinity' THEN {0} "
        "WHEN {0} > -1 THEN ln(1 + {0}) * ({0} / (1 + {0} - 1)) END",
        DOUBLE,
        DOUBLE,
    ),
    "mod": _operator("%"),
    "nanvl": _nanvl,
    "pi": formula(literal(math.pi), DOUBLE),
    "pmod": _pmod,
    "positive": lambda call: call.number(*call.take(ANY)),
    # Unlike C, Java makes no exception for a base of 1.
    "pow": formula(
        "CASE WHEN abs({0}) = 1 AND NOT isfinite({1}) THEN 'NaN' ELSE pow({0}, {1}) END",
        DOUBLE,
        DOUBLE,
        DOUBLE,
    ),
    "radians": formula("radians({0})", DOUBLE, DOUBLE),
    "round": _round,
    "sign": formula("CASE WHEN isnan({0}) THEN {0} ELSE sign({0}) END", DOUBLE, DOUBLE),
    "try_divide": _operator("/", lenient=True),
    "try_mod": _operator("%", lenient=True),
}
