"""Custom aggregates over a stream of rows, for several groupings at once."""

from collections.abc import Iterable, Sequence
from itertools import chain

import pyarrow as pa

from reconciler.expressions import quoting, sandbox
from reconciler.expressions.custom_metrics import Aggregate


def aggregate(
    aggregates: Sequence[Aggregate],
    fields: Sequence[pa.Field],
    batches: Iterable[pa.RecordBatch],
    groupings: Sequence[Sequence[str]],
) -> list[pa.Table]:
    batches = iter(batches)
    if (first := next(batches, None)) is None:
        return [_stack(pa.table({key: [] for key in keys}), {}, fields) for keys in groupings]
    present = [item for item in aggregates if set(item.inputs.names) <= set(first.schema.names)]
    keys = {name: _plain(first.schema.field(name)) for name in chain(*groupings)}
    inputs = {field.name: field for item in present for field in item.inputs}
    with sandbox.connect() as box:
        box.register("source", pa.schema((inputs | keys).values()), chain([first], batches))
        if len(groupings) > 1:
            box.execute("CREATE TEMP TABLE staged AS FROM source")
        table = "staged" if len(groupings) > 1 else "source"
        return [
            _grouped(box, table, [keys[name] for name in names], present, fields)
            for names in groupings
        ]


def _plain(field: pa.Field) -> pa.Field:
    return field.with_type(field.type.value_type) if pa.types.is_dictionary(field.type) else field


def _grouped(
    box: sandbox.Sandbox,
    table: str,
    keys: Sequence[pa.Field],
    aggregates: Sequence[Aggregate],
    fields: Sequence[pa.Field],
) -> pa.Table:
    names = [quoting.name(key.name) for key in keys]
    values = [sandbox.blaming(f"'{item.field.name}'", item.sql) for item in aggregates]
    result = box.query(
        f"SELECT {', '.join([*names, *values, 'count(*)'])} FROM {table} GROUP BY ({', '.join(names)})"
    )
    by_column: dict[str, dict[str, pa.ChunkedArray]] = {}
    for item, column in zip(aggregates, result.columns[len(keys) : -1], strict=True):
        by_column.setdefault(item.column_name, {})[item.field.name] = column.cast(item.field.type)
    return _stack(
        result.select(range(len(keys))).cast(pa.schema(keys)), by_column, fields, len(result)
    )


def _stack(
    keys: pa.Table,
    by_column: dict[str, dict[str, pa.ChunkedArray]],
    fields: Sequence[pa.Field],
    groups: int = 0,
) -> pa.Table:
    """From a column for each metric and input column, to a row for each input column."""
    schema = pa.schema([*keys.schema, pa.field("column_name", pa.string()), *fields])
    parts = [
        pa.table(
            [
                *keys.columns,
                pa.repeat(column_name, groups),
                *(values.get(field.name, pa.nulls(groups, field.type)) for field in fields),
            ],
            schema=schema,
        )
        for column_name, values in by_column.items()
    ]
    return pa.concat_tables([schema.empty_table(), *parts])
