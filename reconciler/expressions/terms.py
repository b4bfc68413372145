"""A compiled piece of an expression, and the means to build larger ones from it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal

import pyarrow as pa

from reconciler.expressions import types
from reconciler.expressions.quoting import literal
from reconciler.expressions.sandbox import failure
from reconciler.model.errors import BindError

_LONGEST_REPEATED_TEXT = 400
# Our own errors, arithmetic, and casts of anything but a constant. A false match costs only time.
_FALLIBLE = re.compile(r"error\(|abs\(|[-+*/] |(?<!TRY_)CAST\((?!\d+ AS|\(-\d+\) AS|(CAST\()?')")


@dataclass(frozen=True)
class Term:
    """DuckDB text that can stand anywhere, and whose DuckDB type is the twin of `type`."""

    sql: str
    type: pa.DataType
    value: "bool | int | float | Decimal | str | tuple[Term, ...] | None" = None
    """What a literal other than NULL holds, or the elements that an array was made of."""

    @property
    def can_fail(self) -> bool:
        return bool(_FALLIBLE.search(self.sql))


NULL = Term("NULL", types.NULL)


def constant(value: bool | int | float | Decimal | str, kind: pa.DataType) -> Term:
    sql = literal(value)
    return Term(sql if kind in (types.STRING, types.BOOLEAN) else typed(sql, kind).sql, kind, value)


def typed(sql: str, kind: pa.DataType) -> Term:
    """Pin down a type that DuckDB might choose differently."""
    if types.is_nested(kind):
        return Term(sql, kind)
    return Term(f"CAST({sql} AS {types.duckdb_name(kind)})", kind)


def reusing(body: Callable[..., str], *operands: str) -> str:
    """SQL that mentions its operands more than once. `body` may use nothing but them.

    Long operands are bound to a name, or nested calls would grow exponentially.
    """
    if sum(map(len, operands)) <= _LONGEST_REPEATED_TEXT:
        return f"({body(*operands)})"
    fields = ", ".join(f"'v{index}': {sql}" for index, sql in enumerate(operands))
    names = (f"struct_extract(__bound, 'v{index}')" for index in range(len(operands)))
    return f"list_extract(list_transform([{{{fields}}}], lambda __bound: {body(*names)}), 1)"


def or_fail(attempt: Callable[[str], str], operand: str, message: str) -> str:
    """The strict form of a conversion that gives NULL for what it cannot convert."""
    return reusing(
        lambda x: f"CASE WHEN {x} IS NOT NULL THEN coalesce({attempt(x)}, {failure(message)}) END",
        operand,
    )


def mismatch(operation: str, *operands: Term) -> BindError:
    kinds = " and ".join(dict.fromkeys(types.spark_name(term.type) for term in operands))
    return BindError(f"{operation} cannot be applied to {kinds}.")
