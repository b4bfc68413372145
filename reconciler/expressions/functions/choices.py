"""Functions that choose among values or test for NULL, and casts written as calls."""

import pyarrow as pa

from reconciler.expressions import logic, types
from reconciler.expressions.casts import cast, unify
from reconciler.expressions.functions.calls import ANY, Call, Function, formula
from reconciler.expressions.terms import NULL, Term, constant, typed


def _coalesce(call: Call) -> Term:
    return _over_all("coalesce", unify(f"{call.name}()", call.at_least(1), call.clock))


def _nvl(call: Call) -> Term:
    call.take(ANY, ANY)
    return _coalesce(call)


def _extreme(call: Call) -> Term:
    terms = call.at_least(2)
    if len({term.type == types.STRING for term in terms if term.type != types.NULL}) > 1:
        raise call.mismatch(*terms)
    return _over_all(call.name, logic.comparable(f"{call.name}()", terms, call.clock))


def _over_all(function: str, terms: list[Term]) -> Term:
    return typed(f"{function}({', '.join(term.sql for term in terms)})", terms[0].type)


def _if(call: Call) -> Term:
    test, then, otherwise = call.take(ANY, ANY, ANY)
    return logic.choose([(test, then)], otherwise, call.clock)


def _nvl2(call: Call) -> Term:
    value, then, otherwise = call.take(ANY, ANY, ANY)
    known = Term(f"({value.sql} IS NOT NULL)", types.BOOLEAN)
    return logic.choose([(known, then)], otherwise, call.clock)


def _nullif(call: Call) -> Term:
    value, unwanted = call.take(ANY, ANY)
    return logic.choose(
        [(logic.compare("=", value, unwanted, call.clock), NULL)], value, call.clock
    )


def _with_zero(function: Function) -> Function:
    return lambda call: function(
        Call(call.name, [*call.take(ANY), constant(0, types.INT)], call.clock)
    )


def _cast_to(kind: pa.DataType) -> Function:
    return lambda call: cast(call.take(ANY)[0], kind, call.clock)


_CASTS = (types.BOOLEAN, *types.INTEGERS, *types.FLOATS, types.STRING, types.DATE, types.TIMESTAMP)

FUNCTIONS: dict[str, Function] = {
    **{types.spark_name(kind): _cast_to(kind) for kind in _CASTS},
    "coalesce": _coalesce,
    "greatest": _extreme,
    "if": _if,
    "isnotnull": formula("{0} IS NOT NULL", types.BOOLEAN, ANY),
    "isnull": formula("{0} IS NULL", types.BOOLEAN, ANY),
    "least": _extreme,
    "nullif": _nullif,
    "nullifzero": _with_zero(_nullif),
    "nvl": _nvl,
    "nvl2": _nvl2,
    "zeroifnull": _with_zero(_coalesce),
}
