"""Comparisons, connectives and choices. NULL and NaN already behave in DuckDB as in Spark."""

from collections.abc import Sequence

from reconciler.expressions import types
from reconciler.expressions.casts import beside_decimal, cast, unify
from reconciler.expressions.clock import Clock
from reconciler.expressions.terms import NULL, Term, mismatch, typed
from reconciler.expressions.types import BOOLEAN
from reconciler.model.errors import BindError


def condition(term: Term, clock: Clock) -> Term:
    if term.type not in (BOOLEAN, types.NULL):
        raise BindError(f"A condition must be a boolean, not {types.spark_name(term.type)}.")
    return cast(term, BOOLEAN, clock)


def comparable(operation: str, terms: Sequence[Term], clock: Clock) -> list[Term]:
    if any(types.is_nested(term.type) for term in terms):
        raise mismatch(operation, *terms)
    return unify(operation, terms, clock)


def compare(operator: str, left: Term, right: Term, clock: Clock) -> Term:
    operands = [beside_decimal(left, right), beside_decimal(right, left)]
    left, right = comparable(operator, operands, clock)
    return Term(f"({left.sql} {operator} {right.sql})", BOOLEAN)


def is_in(needle: Term, candidates: Sequence[Term], clock: Clock) -> Term:
    needle, *candidates = comparable("IN", [needle, *candidates], clock)
    return Term(f"({needle.sql} IN ({', '.join(term.sql for term in candidates)}))", BOOLEAN)


def negation(term: Term, clock: Clock) -> Term:
    return Term(f"(NOT {condition(term, clock).sql})", BOOLEAN)


def connect(word: str, terms: Sequence[Term], clock: Clock) -> Term:
    """AND or OR. As in Spark, `b <> 0 AND a / b > 1` never divides by zero."""
    conditions = [condition(term, clock) for term in terms]
    if not any(term.can_fail for term in conditions[1:]):
        return Term(f"({f' {word} '.join(term.sql for term in conditions)})", BOOLEAN)
    # DuckDB evaluates both sides of a connective, but only the chosen branch of a CASE.
    decisive, negated = ("FALSE", "NOT ") if word == "AND" else ("TRUE", "")
    exits = " ".join(f"WHEN {negated}{term.sql} THEN {decisive}" for term in conditions[:-1])
    whole = f" {word} ".join(term.sql for term in conditions)
    return Term(f"(CASE {exits} ELSE {whole} END)", BOOLEAN)


def choose(branches: Sequence[tuple[Term, Term]], otherwise: Term | None, clock: Clock) -> Term:
    tests = [condition(test, clock) for test, _ in branches]
    *results, default = unify("CASE", [*(term for _, term in branches), otherwise or NULL], clock)
    cases = " ".join(
        f"WHEN {test.sql} THEN {result.sql}" for test, result in zip(tests, results, strict=True)
    )
    return typed(f"(CASE {cases} ELSE {default.sql} END)", default.type)
