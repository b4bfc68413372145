"""SELECT over the monitored table: filters, groups, subqueries and WITH, but no other table."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import pyarrow as pa
from sqlglot import exp

from reconciler.expressions import columns, logic, quoting, syntax, types
from reconciler.expressions.clock import Clock
from reconciler.expressions.compiler import MAX_COMPILED_LENGTH, Compiler
from reconciler.expressions.scopes import Aliases, Table
from reconciler.expressions.terms import Term
from reconciler.model.errors import BindError

ROWS = "__rows"
_CLAUSES = (
    "with_",
    "distinct",
    "expressions",
    "from_",
    "where",
    "group",
    "having",
    "order",
    "limit",
)


@dataclass(frozen=True)
class Relation:
    sql: str
    """A parenthesised query, whose columns are known by their position."""
    schema: pa.Schema


@dataclass(frozen=True)
class Selects:
    source: Table
    names: frozenset[str]
    """What the user may call the source, in lower case."""
    clock: Clock
    growth: int
    named: Mapping[str, Relation]

    def single_column(self, node: exp.Expr) -> Term:
        relation = self.relation(node)
        if len(relation.schema) != 1:
            raise BindError(f"The SELECT must give one column, not {len(relation.schema)}.")
        return Term(relation.sql, relation.schema[0].type)

    def relation(self, node: exp.Expr) -> Relation:
        if isinstance(node, exp.Subquery):
            syntax.allow_only(node, "this", "alias")
            return self.relation(node.this)
        if not isinstance(node, exp.Select):
            raise BindError(f"Expected one SELECT, not {syntax.written(node)}")
        if node.args.get("joins"):
            raise BindError("Joins are not supported. A SELECT reads the monitored table alone.")
        syntax.allow_only(node, *_CLAUSES)
        inner = self
        if clause := node.args.get("with_"):
            syntax.allow_only(clause, "expressions")
            for part in clause.expressions:
                named = {**inner.named, _alias(part).lower(): inner.relation(part.this)}
                inner = replace(inner, named=named)
        return inner._select(node)

    def _select(self, node: exp.Select) -> Relation:
        table, origin = self._from(node.args.get("from_"))
        per_row = Compiler(table, self.clock, self.growth, subquery=self.single_column)
        per_group = replace(per_row, rows=table)
        results = [pair for item in node.expressions for pair in _results(item, table, per_group)]
        if not results:
            raise BindError("The SELECT names no result.")
        aliases = {name.lower(): term for name, term in results}
        clauses = ["SELECT", ", ".join(term.sql for _, term in results), origin]
        if distinct := node.args.get("distinct"):
            syntax.allow_only(distinct)
            clauses[0] += " DISTINCT"
        if where := node.args.get("where"):
            clauses.append(f"WHERE {logic.condition(per_row.compile(where.this), self.clock).sql}")
        keys = []
        if group := node.args.get("group"):
            syntax.allow_only(group, "expressions")
            new = {name: aliases[name] for name in aliases if not columns.child(table.schema, name)}
            compiler = replace(per_row, scope=Aliases(new, table))
            keys = [_key(part, results, compiler) for part in group.expressions]
            clauses.append(f"GROUP BY {', '.join(keys)}")
        if having := node.args.get("having"):
            # A column that is grouped by comes before an alias of the same name.
            grouped = {
                field.name.lower() for field in table.schema if quoting.name(field.name) in keys
            }
            scope = Aliases({name: aliases[name] for name in aliases.keys() - grouped}, table)
            test = replace(per_group, scope=scope).compile(having.this)
            clauses.append(f"HAVING {logic.condition(test, self.clock).sql}")
        clauses += _order_and_limit(
            node, results, replace(per_group, scope=Aliases(aliases, table))
        )
        if sum(map(len, clauses)) > MAX_COMPILED_LENGTH:
            raise BindError("The SQL is too complex. Use fewer subqueries.")
        schema = pa.schema([(name, term.type) for name, term in results])
        return Relation(f"({' '.join(clauses)})", schema)

    def _from(self, clause: exp.From | None) -> tuple[Table, str]:
        if clause is None:
            return Table(pa.schema([])), ""
        node = clause.this
        qualifiers = [(_alias(node) or node.name).lower()]
        if isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier):
            syntax.allow_only(node, "this", "db", "catalog", "alias")
            name = ".".join(part.name for part in node.parts)
            if name.lower() not in self.named:
                if name.lower() not in self.names:
                    raise BindError(
                        f"The SELECT can read the monitored table only, not '{name}'. "
                        "Call it {{table}}."
                    )
                return replace(self.source, qualifiers=qualifiers), f"FROM {ROWS}"
            relation = self.named[name.lower()]
        else:
            relation = self.relation(node)
        names = relation.schema.names
        if len({name.lower() for name in names}) < len(names):
            raise BindError("The columns of a subquery need names that differ.")
        origin = f"FROM {relation.sql} AS __subquery({', '.join(map(quoting.name, names))})"
        return Table(relation.schema, qualifiers), origin


def _alias(node: exp.Expr) -> str:
    if node.alias_column_names:
        raise syntax.unsupported(node.args["alias"])
    return node.alias


def _results(item: exp.Expr, table: Table, compiler: Compiler) -> list[tuple[str, Term]]:
    if item == exp.Star():
        return [(name, table.use((name,))) for name in table.schema.names]
    name = item.alias_or_name if isinstance(item, exp.Alias | exp.Column) else item.sql("spark")
    return [(name, compiler.compile(item.unalias()))]


def _key(node: exp.Expr, results: list[tuple[str, Term]], compiler: Compiler) -> str:
    """A key of GROUP BY or ORDER BY, where a number means a position."""
    term = compiler.compile(node)
    if isinstance(node, exp.Literal) and isinstance(term.value, int):
        if not 1 <= term.value <= len(results):
            raise BindError(f"The SELECT has no result number {term.value}.")
        return str(term.value)
    if types.is_nested(term.type):
        raise BindError(f"Rows cannot be grouped or ordered by {types.spark_name(term.type)}.")
    return term.sql


def _order_and_limit(
    node: exp.Select, results: list[tuple[str, Term]], compiler: Compiler
) -> list[str]:
    clauses = []
    if order := node.args.get("order"):
        keys = (
            f"{_key(part.this, results, compiler)} {'DESC' if part.args.get('desc') else 'ASC'} "
            f"NULLS {'FIRST' if part.args['nulls_first'] else 'LAST'}"
            for part in order.expressions
        )
        clauses.append(f"ORDER BY {', '.join(keys)}")
    if limit := node.args.get("limit"):
        syntax.allow_only(limit, "expression")
        if not order or not limit.expression.is_int:
            raise BindError("LIMIT takes a whole number, and needs an ORDER BY to be repeatable.")
        clauses.append(f"LIMIT {limit.expression.to_py()}")
    return clauses
