"""Computing users' own metrics. A monitor that has none loads neither sqlglot nor DuckDB."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import tzinfo

import pyarrow as pa
import pyarrow.compute as pc

from reconciler.expressions.ranks import Ranks
from reconciler.expressions.scalar import Expression
from reconciler.model.custom_metrics import CustomMetric

SIDES = ("current_df", "base_df")


@dataclass(frozen=True)
class Aggregate:
    """An aggregate metric for one of its input columns."""

    field: pa.Field
    column_name: str
    inputs: pa.Schema
    paths: tuple[tuple[str, ...], ...]
    """The columns and nested fields of `inputs` that it reads."""
    sql: str
    ranked_sql: str
    """The same, over the rows of `ranks`."""
    ranks: Ranks


@dataclass(frozen=True)
class Formula:
    """A derived or a drift metric."""

    field: pa.Field
    column_names: tuple[str, ...]
    needs: tuple[str, ...]
    """The columns of the profile table that it reads."""
    expression: Expression

    def evaluate(self, rows: pa.Table, column_names: pa.ChunkedArray) -> pa.ChunkedArray:
        """Other columns' rows get null. They are not evaluated, so they cannot fail."""
        applies = pc.is_in(column_names.cast(pa.string()), pa.array(self.column_names))
        batches = rows.select(self.expression.columns or [0]).filter(applies).combine_chunks()
        values = pa.chunked_array(
            map(self.expression.evaluate, batches.to_batches()), self.field.type
        )
        ranks = pc.subtract(pc.cumulative_sum(applies.cast(pa.int64())), 1)
        return values.take(pc.if_else(applies, ranks, None))


@dataclass(frozen=True)
class CustomMetrics:
    aggregates: tuple[Aggregate, ...] = ()
    derived: tuple[Formula, ...] = ()
    """Each comes after those that it uses."""
    drifts: tuple[Formula, ...] = ()

    @staticmethod
    def bind(
        specs: Sequence[CustomMetric],
        source_schema: pa.Schema,
        profile_schema: pa.Schema,
        drift_schema: pa.Schema,
        variables: Mapping[str, str | None],
        timezone: tzinfo | str,
    ) -> "CustomMetrics":
        """The two metric schemas hold the built-in columns. `variables` name source columns."""
        if not specs:
            return CustomMetrics()
        from reconciler.expressions.custom_binding import bind

        return bind(specs, source_schema, profile_schema, drift_schema, variables, timezone)

    @property
    def source_columns(self) -> list[str]:
        return list(dict.fromkeys(name for item in self.aggregates for name in item.inputs.names))

    @property
    def aggregate_fields(self) -> list[pa.Field]:
        return list(dict.fromkeys(aggregate.field for aggregate in self.aggregates))

    @property
    def derived_fields(self) -> list[pa.Field]:
        return [formula.field for formula in self.derived]

    @property
    def drift_fields(self) -> list[pa.Field]:
        return [formula.field for formula in self.drifts]

    @property
    def ranks(self) -> Ranks:
        return Ranks({n: sql for item in self.aggregates for n, sql in item.ranks.values.items()})

    def aggregate(
        self, batches: Iterable[pa.RecordBatch], groupings: Sequence[Sequence[str]]
    ) -> list[pa.Table]:
        """For each grouping, a table of its keys, `column_name` and the aggregate fields.

        The batches, which hold the source columns and the keys, are read once.
        """
        from reconciler.expressions.custom_aggregation import aggregate

        return aggregate(self, batches, groupings)

    def derive(self, profile_rows: pa.Table) -> pa.Table:
        """The derived fields, row for row."""
        names = [field.name for field in self.derived_fields]
        rows = profile_rows.select(
            [name for name in profile_rows.column_names if name not in names]
        )
        for formula in self.derived:
            rows = rows.append_column(formula.field, formula.evaluate(rows, rows["column_name"]))
        return rows.select(names)

    def drift(self, current_rows: pa.Table, base_rows: pa.Table) -> pa.Table:
        """The drift fields, for profile rows that are paired by position."""
        results = []
        for formula in self.drifts:
            sides = [
                rows.select(formula.needs).to_struct_array() for rows in (current_rows, base_rows)
            ]
            results.append(formula.evaluate(pa.table(sides, SIDES), current_rows["column_name"]))
        return pa.table(results, pa.schema(self.drift_fields))
