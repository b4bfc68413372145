"""A call with compiled arguments, and the ways in which functions check and convert them."""

from collections.abc import Callable
from dataclasses import dataclass
from string import Formatter

import pyarrow as pa

from reconciler.expressions import types
from reconciler.expressions.casts import cast
from reconciler.expressions.clock import Clock
from reconciler.expressions.ranks import Ranks
from reconciler.expressions.terms import Term, mismatch, reusing, typed
from reconciler.model.errors import BindError

ANY = None


@dataclass(frozen=True)
class Call:
    name: str
    arguments: list[Term]
    clock: Clock
    distinct: bool = False
    ranks: Ranks | None = None
    growth: int = 0
    """How many bytes it may add to a string."""

    def take(self, *kinds: pa.DataType | None, defaults: tuple[Term, ...] = ()) -> list[Term]:
        """The arguments in the given types. `defaults` stand in for the last ones."""
        missing = len(kinds) - len(self.arguments)
        if not 0 <= missing <= len(defaults):
            least = len(kinds) - len(defaults)
            count = f"{least} to {len(kinds)}" if defaults else str(least)
            raise BindError(f"{self.name}() takes {count} argument{'' if count == '1' else 's'}.")
        given = [*self.arguments, *defaults[len(defaults) - missing :]]
        return [self.convert(term, kind) for term, kind in zip(given, kinds, strict=True)]

    def at_least(self, count: int) -> list[Term]:
        if len(self.arguments) < count:
            raise BindError(f"{self.name}() takes {count} or more arguments.")
        return self.arguments

    def convert(self, term: Term, kind: pa.DataType | None) -> Term:
        if kind is ANY:
            return term
        if not (
            term.type in (kind, types.NULL, types.STRING)
            or (kind == types.STRING and not types.is_nested(term.type))
            or (types.is_number(kind) and types.is_number(term.type))
            or (kind in types.TIMES and term.type in types.TIMES)
        ):
            raise self.mismatch(term)
        return cast(term, kind, self.clock)

    def number(self, term: Term) -> Term:
        """A number in its own type. A string is read as a double."""
        return term if types.is_number(term.type) else self.convert(term, types.DOUBLE)

    def text_literal(self, term: Term, role: str) -> str:
        if not isinstance(term.value, str):
            raise BindError(f"The {role} of {self.name}() must be a string in quotes.")
        return term.value

    def integer_literal(self, term: Term, role: str) -> int:
        if not isinstance(term.value, int) or term.type not in types.INTEGERS:
            raise BindError(f"The {role} of {self.name}() must be written as a whole number.")
        return term.value

    def mismatch(self, *terms: Term) -> BindError:
        return mismatch(f"{self.name}()", *terms)


Function = Callable[[Call], Term]


def formula(
    template: str, result: pa.DataType, *kinds: pa.DataType | None, defaults: tuple[Term, ...] = ()
) -> Function:
    """A function that is one DuckDB template over its arguments, `{0}` and on."""

    def build(call: Call) -> Term:
        return fill(template, result, *call.take(*kinds, defaults=defaults))

    return build


def fill(template: str, result: pa.DataType, *arguments: Term) -> Term:
    operands = [term.sql for term in arguments]
    uses = [field for _, field, _, _ in Formatter().parse(template) if field]
    repeats = len(uses) > len(set(uses))
    return typed(
        reusing(template.format, *operands) if repeats else template.format(*operands), result
    )
