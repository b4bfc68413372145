"""Expressions with a value for each row, such as slices and predicates.

Most are a bare column name, which needs neither sqlglot nor DuckDB, so both load late.
"""

from dataclasses import dataclass
from datetime import datetime, tzinfo

import pyarrow as pa

from reconciler.expressions import columns, quoting, types
from reconciler.model.errors import BindError


@dataclass(frozen=True)
class Expression:
    """Can be pickled, and evaluated from many threads at once."""

    text: str
    """What the user wrote."""
    sql: str
    """DuckDB text."""
    type: pa.DataType
    inputs: pa.Schema
    path: tuple[str, ...] | None = None
    """Set if the expression is a bare column."""

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self.inputs.names)

    def evaluate(self, batch: pa.RecordBatch) -> pa.Array:
        """A value for each row. A bare column that is dictionary-encoded stays so."""
        if self.path:
            return columns.take(batch, self.path)
        if self.type == types.NULL:
            return pa.nulls(len(batch))
        from reconciler.expressions import sandbox

        box = sandbox.for_this_thread()
        box.register("batch", self.inputs, [batch])
        try:
            values = box.query(f"SELECT {self.sql} FROM batch").column(0)
        except sandbox.EvaluationError as error:
            raise sandbox.EvaluationError(f"'{self.text}' failed. {error}") from None
        finally:
            box.unregister("batch")
        return values.combine_chunks().cast(self.type)


def bind(
    sql: str, schema: pa.Schema, timezone: tzinfo | str, now: datetime | None = None
) -> Expression:
    """`now` is what current_timestamp() gives. Without it, that function is refused."""
    if path := columns.find(schema, sql):
        inputs = pa.schema([schema.field(path[0])])
        return Expression(
            sql, quoting.path(path), columns.field_at(schema, path).type, inputs, path
        )
    from reconciler.expressions import queries

    query = queries.bind_row(sql, schema, timezone, now)
    return Expression(sql, query.sql, query.type, pa.schema(map(schema.field, query.columns)))


def bind_predicate(
    sql: str, schema: pa.Schema, timezone: tzinfo | str, now: datetime | None = None
) -> Expression:
    expression = bind(sql, schema, timezone, now)
    if expression.type != types.BOOLEAN:
        raise BindError(
            f"'{sql}' must be true or false, but is {types.spark_name(expression.type)}."
        )
    return expression
