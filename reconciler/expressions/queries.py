"""Users' Spark SQL, checked against a schema and turned into text for the sandbox."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime, tzinfo

import pyarrow as pa
from sqlglot import exp

from reconciler.expressions import growth, sandbox, syntax, types
from reconciler.expressions.casts import cast
from reconciler.expressions.clock import Clock
from reconciler.expressions.compiler import Compiler, has_aggregate
from reconciler.expressions.ranks import Ranks
from reconciler.expressions.scopes import OutsideAggregate, Table
from reconciler.expressions.selects import ROWS, Selects
from reconciler.expressions.terms import Term
from reconciler.model.errors import BindError

SOURCE = "source"
_TABLE_VARIABLE = re.compile(r"\{\{\s*table\s*\}\}|\$\{table(?:Name)?\}")
_THIS_TABLE = "__table"


@dataclass(frozen=True)
class Query:
    sql: str
    """DuckDB text."""
    type: pa.DataType
    paths: tuple[tuple[str, ...], ...]
    """The columns and nested fields that it reads."""

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(path[0] for path in self.paths))

    def stored_as(self, kind: pa.DataType, timezone: tzinfo | str) -> "Query":
        """The query with its result cast to a declared type."""
        if self.type == types.STRING != kind:
            raise BindError(f"The result is a string, not {types.spark_name(kind)}. Add a CAST.")
        return Query(
            cast(Term(self.sql, self.type), kind, Clock.of(timezone)).sql, kind, self.paths
        )


def bind_row(
    sql: str, schema: pa.Schema, timezone: tzinfo | str, now: datetime | None = None
) -> Query:
    """An expression with a value for each row."""
    table, tree = Table(schema), syntax.parse(sql)
    compiler = Compiler(table, Clock.of(timezone, now), growth.share_of_each_call(tree))
    return _checked(_compiled(compiler.compile, tree), table, rows=SOURCE)


def bind_aggregate(
    sql: str,
    schema: pa.Schema,
    timezone: tzinfo | str,
    now: datetime | None = None,
    ranks: Ranks | None = None,
) -> Query:
    """An expression with a value for each group of rows. With `ranks`, the rows of `ranks.rows`."""
    table, tree = Table(schema), syntax.parse(sql)
    clock, share = Clock.of(timezone, now), growth.share_of_each_call(tree)
    compiler = Compiler(OutsideAggregate(table), clock, share, rows=table, ranks=ranks)
    term = _compiled(compiler.compile, tree)
    if not has_aggregate(tree):
        raise BindError("The expression needs an aggregate, such as sum() or count().")
    return _checked(term, table, rows=ranks.rows(SOURCE, []) if ranks else SOURCE)


def bind_select(
    sql: str,
    schema: pa.Schema,
    timezone: tzinfo | str,
    tables: Iterable[str] = (),
    now: datetime | None = None,
) -> Query:
    """A SELECT of one column, which the user may address to any of `tables` or to `{{table}}`.

    The result scans the table `SOURCE` once.
    """
    table, tree = Table(schema), syntax.parse(_TABLE_VARIABLE.sub(_THIS_TABLE, sql))
    names = frozenset(name.lower() for name in (*tables, _THIS_TABLE))
    selects = Selects(table, names, Clock.of(timezone, now), growth.share_of_each_call(tree), {})
    term = _compiled(selects.single_column, tree)
    kept = "MATERIALIZED" if term.sql.count(f"FROM {ROWS}") > 1 else "NOT MATERIALIZED"
    statement = f"WITH {ROWS} AS {kept} (FROM {SOURCE}) FROM {term.sql}"
    return _checked(Term(statement, term.type), table)


def _compiled(compile_tree: Callable[[exp.Expr], Term], tree: exp.Expr) -> Term:
    try:
        return compile_tree(tree)
    except RecursionError:
        raise BindError("The SQL chains too many operators. Split it up.") from None


def _checked(term: Term, table: Table, rows: str | None = None) -> Query:
    """Have DuckDB check an expression over `rows`, or else a statement, so that it will run."""
    if term.type in types.INTERVALS:
        raise BindError("The result is an interval. Use datediff or timestampdiff to get a number.")
    query = Query(term.sql, term.type, tuple(table.used))
    box = sandbox.for_this_thread()
    box.register(SOURCE, pa.schema(map(table.schema.field, query.columns)), [])
    try:
        box.query(f"DESCRIBE SELECT {term.sql} FROM {rows}" if rows else f"DESCRIBE {term.sql}")
    except sandbox.EvaluationError as error:
        raise BindError(f"The SQL cannot be run. {error}") from None
    finally:
        box.unregister(SOURCE)
    return query
