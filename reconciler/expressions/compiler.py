"""From Spark's syntax tree to typed DuckDB text. What is not handled here is refused."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from sqlglot import exp

from reconciler.expressions import arithmetic, literals, logic, syntax, types
from reconciler.expressions.casts import cast, unify
from reconciler.expressions.clock import Clock
from reconciler.expressions.functions import aggregates, catalog, containers
from reconciler.expressions.functions.calls import Call
from reconciler.expressions.ranks import Ranks
from reconciler.expressions.scopes import Scope
from reconciler.expressions.terms import NULL, Term, constant, mismatch, typed
from reconciler.expressions.types import BOOLEAN, STRING
from reconciler.model.errors import BindError

MAX_COMPILED_LENGTH = 500_000

_ARITHMETIC = {
    exp.Add: "+",
    exp.Sub: "-",
    exp.Mul: "*",
    exp.Div: "/",
    exp.Mod: "%",
    exp.IntDiv: "div",
}
_COMPARISONS: dict[type[exp.Expr], str] = {
    exp.EQ: "=",
    exp.NEQ: "<>",
    exp.LT: "<",
    exp.LTE: "<=",
    exp.GT: ">",
    exp.GTE: ">=",
    exp.NullSafeEQ: "IS NOT DISTINCT FROM",
    exp.NullSafeNEQ: "IS DISTINCT FROM",
}
_BITWISE = {exp.BitwiseAnd: "&", exp.BitwiseOr: "|"}
# Functions with a grammar of their own: the name, and the parts in the order of its arguments.
_SPECIAL_CALLS: dict[type[exp.Expr], tuple[str, tuple[str, ...]]] = {
    exp.CurrentDate: ("current_date", ()),
    exp.CurrentTimestamp: ("current_timestamp", ()),
    exp.Extract: ("date_part", ("this", "expression")),
    exp.RegexpLike: ("rlike", ("this", "expression")),
    exp.StrPosition: ("locate", ("substr", "this", "position")),
    exp.Substring: ("substring", ("this", "start", "length")),
}
_UNIT_FIRST = ("timestampadd", "timestampdiff", "date_add", "datediff")


@dataclass(frozen=True)
class Compiler:
    scope: Scope
    clock: Clock
    growth: int
    """How many bytes each call may add to a string."""
    rows: Scope | None = None
    """What the arguments of an aggregate see. None where aggregates are not allowed."""
    subquery: Callable[[exp.Expr], Term] | None = None
    ranks: Ranks | None = None

    def compile(self, node: exp.Expr) -> Term:
        term = self._operation(node) or self._predicate(node) or self._value(node)
        if len(term.sql) > MAX_COMPILED_LENGTH:
            raise BindError("The SQL is too complex. Split it up, or nest fewer functions.")
        return term

    def _value(self, node: exp.Expr) -> Term:
        match node:
            case exp.Paren():
                return self.compile(node.this)
            case exp.Null():
                return NULL
            case exp.Boolean():
                return constant(node.this, BOOLEAN)
            case exp.Literal(is_string=True) | exp.RawString() | exp.Var():
                return constant(node.name, STRING)
            case exp.Literal():
                return literals.number(node.name)
            case exp.Interval():
                return literals.interval(node)
            case exp.Column() if not node.is_star:
                start, rest = self.scope.find([part.name for part in node.parts])
                return self._subscript(start, *(constant(name, STRING) for name in rest))
            case exp.Dot(expression=exp.Identifier() as field):
                return self._subscript(self.compile(node.this), constant(field.name, STRING))
            case exp.Bracket(expressions=[key]):
                syntax.allow_only(node, "this", "expressions")
                return self._subscript(self.compile(node.this), self.compile(key))
            case exp.Cast():
                syntax.allow_only(node, "this", "to", "safe")
                lenient = isinstance(node, exp.TryCast)
                return cast(self.compile(node.this), syntax.data_type(node.to), self.clock, lenient)
            case exp.Case():
                return self._case(node)
            case exp.Subquery() | exp.Select():
                return self._nested_select(node)
        return self._function(node)

    def _operation(self, node: exp.Expr) -> Term | None:
        kind = type(node)
        if kind in _ARITHMETIC:
            left, right = self._sides(node)
            return arithmetic.calculate(_ARITHMETIC[kind], left, right, self.clock)
        if kind is exp.Neg:
            if node.this.is_number and isinstance(node.this, exp.Literal):
                return literals.number(f"-{node.this.name}")
            return arithmetic.negate(self.compile(node.this), self.clock)
        if kind in _BITWISE or kind is exp.DPipe:
            _require_parentheses(node)
        if kind is exp.DPipe:
            return self._call("concat", [self.compile(part) for part in _chain(node)])
        if kind in _BITWISE:
            left, right = unify(_BITWISE[kind], self._sides(node), self.clock)
            if left.type not in types.INTEGERS:
                raise mismatch(_BITWISE[kind], left)
            return Term(f"({left.sql} {_BITWISE[kind]} {right.sql})", left.type)
        return None

    def _predicate(self, node: exp.Expr) -> Term | None:
        match node:
            case exp.And() | exp.Or():
                terms = [self.compile(part) for part in _chain(node)]
                return logic.connect(node.key.upper(), terms, self.clock)
            case exp.Not():
                return logic.negation(self.compile(node.this), self.clock)
            case exp.Is(expression=exp.Null() | exp.Boolean()):
                syntax.allow_only(node, "this", "expression")
                value, state = self._sides(node)
                value = value if state is NULL else logic.condition(value, self.clock)
                return Term(f"({value.sql} IS {state.sql})", BOOLEAN)
            case exp.Between():
                syntax.allow_only(node, "this", "low", "high")
                value, low, high = (self.compile(node.args[key]) for key in ("this", "low", "high"))
                above = logic.compare(">=", value, low, self.clock)
                below = logic.compare("<=", value, high, self.clock)
                return logic.connect("AND", [above, below], self.clock)
            case exp.In():
                return self._in(node)
            case exp.Like() | exp.ILike():
                return self._like(node, [])
            case exp.Escape(this=exp.Like() | exp.ILike()):
                return self._like(node.this, [self.compile(node.expression)])
        if type(node) in _COMPARISONS:
            left, right = self._sides(node)
            return logic.compare(_COMPARISONS[type(node)], left, right, self.clock)
        return None

    def _sides(self, node: exp.Expr) -> list[Term]:
        return [self.compile(node.this), self.compile(node.expression)]

    def _subscript(self, container: Term, *keys: Term) -> Term:
        for key in keys:
            container = containers.subscript(Call("element_at", [container, key], self.clock))
        return container

    def _case(self, node: exp.Case) -> Term:
        subject = self.compile(node.this) if node.this else None
        branches = []
        for branch in node.args["ifs"]:
            test = self.compile(branch.this)
            test = logic.compare("=", subject, test, self.clock) if subject else test
            branches.append((test, self.compile(branch.args["true"])))
        default = node.args.get("default")
        return logic.choose(branches, self.compile(default) if default else None, self.clock)

    def _in(self, node: exp.In) -> Term:
        syntax.allow_only(node, "this", "expressions", "query")
        needle = self.compile(node.this)
        if query := node.args.get("query"):
            rows = self._nested_select(query)
            sides = [needle, Term("__candidate", rows.type)]
            needle, candidate = logic.comparable("IN", sides, self.clock)
            candidates = f"SELECT {candidate.sql} FROM {rows.sql} AS __in(__candidate)"
            return Term(f"({needle.sql} IN ({candidates}))", BOOLEAN)
        if not node.expressions:
            raise BindError("IN needs at least one value.")
        return logic.is_in(needle, [self.compile(part) for part in node.expressions], self.clock)

    def _like(self, node: exp.Like | exp.ILike, escape: list[Term]) -> Term:
        matches = self._call(node.key, [*self._sides(node), *escape])
        return logic.negation(matches, self.clock) if node.args.get("negate") else matches

    def _nested_select(self, node: exp.Expr) -> Term:
        if self.subquery is None:
            raise BindError("A SELECT is not allowed here. Write one expression.")
        return self.subquery(node)

    def _function(self, node: exp.Expr) -> Term:
        if type(node) in _SPECIAL_CALLS:
            name, parts = _SPECIAL_CALLS[type(node)]
            syntax.allow_only(node, *parts, "zero_start")
            given = [node.args[part] for part in parts if node.args.get(part)]
            return self._call(name, [self.compile(argument) for argument in given])
        if isinstance(node, exp.Trim):
            syntax.allow_only(node, "this", "expression", "position")
            name = {"LEADING": "ltrim", "TRAILING": "rtrim"}.get(node.args["position"], "trim")
            given = [part for part in (node.expression, node.this) if part]
            return self._call(name, [self.compile(argument) for argument in given])
        call, keep = (node.this, node.expression.this) if type(node) is exp.Filter else (node, None)
        if not isinstance(call, exp.Anonymous):
            raise syntax.unsupported(node)
        name, arguments = catalog.canonical(call.name), call.expressions
        if name in catalog.AGGREGATES:
            return self._aggregate(name, arguments, keep)
        if keep:
            raise syntax.unsupported(node)
        if name in _UNIT_FIRST and len(arguments) == 3:
            arguments = [exp.var(arguments[0].name or "?"), *arguments[1:]]
        return self._call(name, [self.compile(argument) for argument in arguments])

    def _call(self, name: str, arguments: list[Term]) -> Term:
        return catalog.SCALARS[name](Call(name, arguments, self.clock, growth=self.growth))

    def _aggregate(self, name: str, arguments: list[exp.Expr], keep: exp.Expr | None) -> Term:
        if self.rows is None:
            raise BindError(f"The aggregate {name}() is not allowed here.")
        distinct = bool(arguments) and isinstance(arguments[0], exp.Distinct)
        if distinct and name not in aggregates.TAKE_DISTINCT:
            raise BindError(f"{name}() does not take DISTINCT.")
        arguments = [*arguments[0].expressions, *arguments[1:]] if distinct else arguments
        if name == "count" and arguments == [exp.Star()] and not distinct:
            arguments = [exp.Literal.number(1)]
        per_row = replace(self, scope=self.rows, rows=None)
        terms = [per_row.compile(argument) for argument in arguments]
        if keep and terms:
            test = logic.condition(per_row.compile(keep), self.clock)
            # A later literal is a setting, such as a percentage, and has to stay one.
            terms = [
                term
                if position and term.value is not None and not name.endswith("_by")
                else typed(f"(CASE WHEN {test.sql} THEN {term.sql} END)", term.type)
                for position, term in enumerate(terms)
            ]
        return catalog.AGGREGATES[name](Call(name, terms, self.clock, distinct, self.ranks))


def has_aggregate(node: exp.Expr) -> bool:
    calls = node.find_all(exp.Anonymous)
    return any(catalog.canonical(call.name) in catalog.AGGREGATES for call in calls)


def _chain(node: exp.Expr) -> Iterator[exp.Expr]:
    """The operands of `a OR b OR c`, without recursion, since generated chains are long."""
    later, kind = [], type(node)
    while type(node) is kind:
        later.append(node.expression)
        node = node.this
    return iter([node, *reversed(later)])


def _require_parentheses(node: exp.Expr) -> None:
    """sqlglot ranks these operators differently from Spark."""
    rivals = {exp.DPipe, *_BITWISE} - {type(node)}
    if type(node.this) in rivals or (
        isinstance(node, exp.DPipe) and isinstance(node.expression, exp.Add | exp.Sub)
    ):
        raise BindError(f"Add parentheses to show what is meant by {syntax.written(node)}.")
