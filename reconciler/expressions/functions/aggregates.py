"""Aggregate functions. Every one ignores NULL, so a FILTER turns the other rows into NULL."""

from decimal import Decimal

import pyarrow as pa

from reconciler.expressions import arithmetic, types
from reconciler.expressions.functions.calls import ANY, Call, Function
from reconciler.expressions.quoting import literal
from reconciler.expressions.terms import Term, constant, typed
from reconciler.expressions.types import BIGINT, BOOLEAN, DOUBLE, INT
from reconciler.model.errors import BindError

TAKE_DISTINCT = ("count", "sum", "avg", "min", "max")


def _apply(function: str, call: Call, term: Term) -> str:
    return f"{function}({'DISTINCT ' if call.distinct else ''}{term.sql})"


def _count(call: Call) -> Term:
    terms = call.at_least(1)
    if len(terms) == 1:
        return Term(_apply("count", call, terms[0]), BIGINT)
    complete = " AND ".join(f"{term.sql} IS NOT NULL" for term in terms)
    row = f"CASE WHEN {complete} THEN row({', '.join(term.sql for term in terms)}) END"
    return Term(_apply("count", call, Term(row, types.NULL)), BIGINT)


def _approx_count_distinct(call: Call) -> Term:
    value, _ = call.take(ANY, DOUBLE, defaults=(constant(0.05, DOUBLE),))
    return Term(f"count(DISTINCT {value.sql})", BIGINT)


def _sum(call: Call) -> Term:
    value = call.number(*call.take(ANY))
    if types.is_decimal(kind := value.type):
        kind = pa.decimal128(min(kind.precision + 10, types.MAX_PRECISION), kind.scale)
    else:
        kind = BIGINT if kind in types.INTEGERS else DOUBLE
    return typed(_apply("sum", call, value), kind)


def _avg(call: Call) -> Term:
    value = call.number(*call.take(ANY))
    if not types.is_decimal(value.type):
        return typed(_apply("avg", call, value), DOUBLE)
    total, scale = _sum(call), value.type.scale
    kind = pa.decimal128(*(min(n + 4, types.MAX_PRECISION) for n in (value.type.precision, scale)))
    digits, count = arithmetic.unscaled(total.sql, total.type), _apply("count", call, value)
    return Term(
        arithmetic.decimal_quotient(digits, f"CAST({count} AS HUGEINT)", -scale, kind), kind
    )


def _ordered(call: Call, term: Term) -> Term:
    if types.is_nested(term.type):
        raise call.mismatch(term)
    return term


def _extreme(call: Call) -> Term:
    value = _ordered(call, *call.take(ANY))
    return Term(f"{call.name}({value.sql})", value.type)


def _extreme_by(call: Call) -> Term:
    value, order = call.take(ANY, ANY)
    function = f"arg_{call.name.removesuffix('_by')}_null"
    return Term(f"{function}({value.sql}, {_ordered(call, order).sql})", value.type)


def _plain(template: str, result: pa.DataType, *kinds: pa.DataType) -> Function:
    return lambda call: typed(template.format(*(term.sql for term in call.take(*kinds))), result)


def _fraction(call: Call, term: Term) -> str:
    if not isinstance(term.value, int | float | Decimal) or not 0 <= term.value <= 1:
        raise BindError(f"The percentage of {call.name}() must be a number from 0 to 1.")
    return literal(float(term.value))


def _quantile(call: Call, value: Term, fraction: Term, interpolate: bool) -> Term:
    """`fraction` is one number, or an array of them."""
    many = fraction.value if isinstance(fraction.value, tuple) else ()
    fractions = [_fraction(call, term) for term in many or [fraction]]
    if call.ranks is None:
        function = "quantile_cont" if interpolate else "quantile_disc"
        results = f"{function}({value.sql}, [{', '.join(fractions)}])"
    else:
        results = call.ranks.quantiles(value.sql, fractions, interpolate)
    return Term(results, pa.list_(value.type)) if many else Term(f"({results})[1]", value.type)


def _percentile(call: Call) -> Term:
    value, fraction = call.take(DOUBLE, ANY)
    return _quantile(call, value, fraction, interpolate=True)


def _median(call: Call) -> Term:
    (value,) = call.take(DOUBLE)
    return _quantile(call, value, constant(0.5, DOUBLE), interpolate=True)


def _percentile_approx(call: Call) -> Term:
    value, fraction, _ = call.take(ANY, ANY, INT, defaults=(constant(10_000, INT),))
    value = value if value.type in types.TIMES else call.number(value)
    return _quantile(call, value, fraction, interpolate=False)


# DuckDB corrects for the size of the sample, and Spark does not.
_SKEWNESS = (
    "CASE WHEN var_pop({0}) = 0 THEN NULL WHEN count({0}) = 2 THEN 0 * var_pop({0}) "
    "ELSE skewness({0}) * (count({0}) - 2) / sqrt(count({0}) * (count({0}) - 1.0)) END"
)
# DuckDB's fails on NaN and infinity.
_KURTOSIS = (
    "CASE WHEN bool_or(NOT isfinite({0})) THEN 'NaN' "
    "ELSE kurtosis_pop(CASE WHEN isfinite({0}) THEN {0} END) END"
)

FUNCTIONS: dict[str, Function] = {
    **{
        name: _plain(f"{name}({{0}})", DOUBLE, DOUBLE)
        for name in ("stddev_samp", "stddev_pop", "var_samp", "var_pop")
    },
    **{
        name: _plain(f"{name}({{0}}, {{1}})", DOUBLE, DOUBLE, DOUBLE)
        for name in ("covar_samp", "covar_pop")
    },
    "approx_count_distinct": _approx_count_distinct,
    "avg": _avg,
    "bool_and": _plain("bool_and({0})", BOOLEAN, BOOLEAN),
    "bool_or": _plain("bool_or({0})", BOOLEAN, BOOLEAN),
    "corr": _plain(
        "CASE WHEN regr_sxx({0}, {1}) * regr_syy({0}, {1}) <> 0 THEN corr({0}, {1}) END",
        DOUBLE,
        DOUBLE,
        DOUBLE,
    ),
    "count": _count,
    "count_if": _plain("count(CASE WHEN {0} THEN 1 END)", BIGINT, BOOLEAN),
    "kurtosis": _plain(_KURTOSIS, DOUBLE, DOUBLE),
    "max": _extreme,
    "max_by": _extreme_by,
    "median": _median,
    "min": _extreme,
    "min_by": _extreme_by,
    "percentile": _percentile,
    "percentile_approx": _percentile_approx,
    "skewness": _plain(_SKEWNESS, DOUBLE, DOUBLE),
    "sum": _sum,
}
