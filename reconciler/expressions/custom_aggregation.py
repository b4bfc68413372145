"""Custom aggregates over a stream of rows, for several groupings, in bounded memory."""

from collections.abc import Iterable, Sequence
from itertools import chain

import pyarrow as pa

from reconciler.expressions import quoting, sandbox
from reconciler.expressions.custom_metrics import CustomMetrics


def aggregate(
    metrics: CustomMetrics, batches: Iterable[pa.RecordBatch], groupings: Sequence[Sequence[str]]
) -> list[pa.Table]:
    batches = iter(batches)
    if (first := next(batches, None)) is None:
        unknown = ([pa.field(name, pa.null()) for name in names] for names in groupings)
        return [_result_schema(metrics, keys).empty_table() for keys in unknown]
    keys = {name: _plain(first.schema.field(name)) for name in chain(*groupings)}
    inputs = {field.name: field for item in metrics.aggregates for field in item.inputs}
    with sandbox.connect(sandbox.MEMORY_LIMIT) as box:
        box.register("source", pa.schema((inputs | keys).values()), chain([first], batches))
        table = "source"
        if len(groupings) > 1 or metrics.ranks.values:
            # A stream cannot be read again. This copy spills to disk.
            box.execute("CREATE TEMP TABLE staged AS FROM source")
            table = "staged"
        return [_grouped(box, table, [keys[n] for n in names], metrics) for names in groupings]


def _plain(field: pa.Field) -> pa.Field:
    return field.with_type(field.type.value_type) if pa.types.is_dictionary(field.type) else field


def _result_schema(metrics: CustomMetrics, keys: Sequence[pa.Field]) -> pa.Schema:
    return pa.schema([*keys, pa.field("column_name", pa.string()), *metrics.aggregate_fields])


def _grouped(
    box: sandbox.Sandbox, table: str, keys: Sequence[pa.Field], metrics: CustomMetrics
) -> pa.Table:
    names = [quoting.name(key.name) for key in keys]

    def select(rows: str, ranked: bool) -> pa.Table:
        values = (
            sandbox.blaming(f"'{item.field.name}'", item.ranked_sql if ranked else item.sql)
            for item in metrics.aggregates
        )
        results = ", ".join([*names, *values])
        return box.query(f"SELECT {results} FROM {rows} GROUP BY ({', '.join(names)})")

    try:
        wide = select(table, ranked=False)
    except sandbox.OutOfMemoryError:
        if not metrics.ranks.values:
            raise
        wide = select(metrics.ranks.rows(table, names), ranked=True)
    return _row_for_each_input_column(wide, keys, metrics)


def _row_for_each_input_column(
    wide: pa.Table, keys: Sequence[pa.Field], metrics: CustomMetrics
) -> pa.Table:
    """`wide` has the keys, then a column for each metric and each of its input columns."""
    by_column: dict[str, dict[str, pa.ChunkedArray]] = {}
    for item, values in zip(metrics.aggregates, wide.columns[len(keys) :], strict=True):
        by_column.setdefault(item.column_name, {})[item.field.name] = values
    fields, schema = metrics.aggregate_fields, _result_schema(metrics, keys)
    parts = (
        [
            *wide.columns[: len(keys)],
            pa.repeat(column_name, len(wide)),
            *(values.get(field.name, pa.nulls(len(wide), field.type)) for field in fields),
        ]
        for column_name, values in by_column.items()
    )
    return pa.concat_tables(pa.table(columns, schema=schema) for columns in parts)
