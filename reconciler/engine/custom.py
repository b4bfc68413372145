"""Custom metrics. Their aggregates cannot merge, so the windows that changed are read for them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import tzinfo
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reconciler.engine import index as indexes
from reconciler.engine.scan import Batch, Scanned
from reconciler.engine.scanner import Scanner
from reconciler.engine.slicing import Slicer
from reconciler.expressions.columns import find
from reconciler.expressions.custom_metrics import CustomMetrics
from reconciler.lake.files import DataFile
from reconciler.metrics import buffers, segments
from reconciler.metrics import schema as tables
from reconciler.metrics.categories import Categories
from reconciler.metrics.cells import ALL_MODELS, Cells, Segment
from reconciler.metrics.layout import Layout
from reconciler.metrics.segments import Array
from reconciler.metrics.summary import Aggregates, Rows, Summary
from reconciler.metrics.windows import Windows
from reconciler.model.custom_metrics import WHOLE_TABLE, CustomMetric, MetricType
from reconciler.model.errors import BindError
from reconciler.model.monitor import MonitorSpec

# Delta allows no such character in the name of a column that users' SQL could reach unquoted.
_WINDOW, _SLICE, _MODEL = "\twindow ", "\tslice ", "\tmodel"


def bind_custom_metrics(
    spec: MonitorSpec, schema: pa.Schema, layout: Layout, zone: tzinfo, lenient: bool
) -> CustomMetrics:
    """`lenient` is for a baseline: it binds the aggregates that can be, and nothing else."""
    log = spec.inference_log
    named = {"prediction_col": log.prediction_col, "label_col": log.label_col} if log else {}
    variables = {name: column for name, column in named.items() if column}
    outputs = tables.profile_schema(layout), tables.drift_schema(layout)

    def bind(metrics: Sequence[CustomMetric]) -> CustomMetrics:
        return CustomMetrics.bind(metrics, schema, *outputs, variables, zone)

    if not lenient:
        bound = bind(spec.custom_metrics)
        _require_profiled(spec.custom_metrics, schema, layout)
        _refuse_excluded(spec, schema, bound)
        return bound
    usable = []
    for metric in spec.custom_metrics:
        inputs = [
            name for name in metric.input_columns if name == WHOLE_TABLE or find(schema, name)
        ]
        if metric.type is MetricType.AGGREGATE and inputs:
            with suppress(BindError):
                bind([narrowed := metric.model_copy(update={"input_columns": tuple(inputs)})])
                usable.append(narrowed)
    return bind(usable)


def _require_profiled(metrics: Sequence[CustomMetric], schema: pa.Schema, layout: Layout) -> None:
    profiled = {column.path for column in layout.columns}
    for position, metric in enumerate(metrics):
        for name in metric.input_columns:
            if name != WHOLE_TABLE and find(schema, name) not in profiled:
                raise BindError(
                    f"'{name}' is not profiled, so it has no row to hold this metric. Add it to "
                    f"columns.include, or use '{WHOLE_TABLE}'.",
                    ("custom_metrics", position, "input_columns"),
                )


def _refuse_excluded(spec: MonitorSpec, schema: pa.Schema, bound: CustomMetrics) -> None:
    """An aggregate such as max() would publish the values that columns.exclude hides."""
    hidden = [path for name in spec.columns.exclude if (path := find(schema, name))]
    names = [metric.name for metric in spec.custom_metrics]
    for item in bound.aggregates:
        for read, path in product(item.paths, hidden):
            if read[: len(path)] == path[: len(read)]:
                raise BindError(
                    f"This reads '{'.'.join(path)}', but columns.exclude hides its values.",
                    ("custom_metrics", names.index(item.field.name), "definition"),
                )


def aggregate(
    scanner: Scanner,
    files: Sequence[DataFile],
    levels: Mapping[str, Windows | None],
    wanted: Mapping[str, Array],
    only: Array | None = None,
) -> dict[str, Array]:
    """For each level, an index of the aggregates of its `wanted` windows. One pass serves all."""
    binding, scan = scanner.binding, scanner.scan(only)
    custom = binding.custom
    if not (custom and custom.aggregate_fields and files):
        return dict.fromkeys(levels, indexes.EMPTY)

    def batches() -> Iterator[pa.RecordBatch]:
        for task in scanner.tasks(files):
            for batch in scan.batches(
                task, {*custom.source_columns, *binding.key_columns}, Scanned()
            ):
                scanner.tally.heartbeat()
                yield _with_keys(batch, scan.slicer, levels)

    slices = [None, *binding.slices]
    by_model = [False, True] if binding.model_id else [False]
    groupings = list(product(levels, slices, by_model))
    keys = [
        [_WINDOW + level, *([_SLICE + str(slices.index(key))] if key else []), *[_MODEL] * modelled]
        for level, key, modelled in groupings
    ]
    parts: dict[str, list[Summary]] = {level: [] for level in levels}
    for (level, key, _), rows in zip(groupings, custom.aggregate(batches(), keys), strict=True):
        rows = rows.filter(pc.is_in(rows[_WINDOW + level], pa.array(wanted[level])))
        if rows.num_rows:
            parts[level].append(_summary(rows, key, custom, binding.layout))
    held = {level: scanner.packs.hold(Summary.merge(each)) for level, each in parts.items() if each}
    return {level: scanner.packs.settle(held.get(level, indexes.EMPTY), None) for level in levels}


def _with_keys(
    batch: Batch, slicer: Slicer, levels: Mapping[str, Windows | None]
) -> pa.RecordBatch:
    rows = batch.rows
    window_of_row = np.zeros(len(rows), int) if batch.window_of_row is None else batch.window_of_row
    keys = {
        _WINDOW + name: (windows.starts_of(batch.windows) if windows else batch.windows)[
            window_of_row
        ]
        for name, windows in levels.items()
    }
    for position, expression in enumerate(slicer.binding.slices, 1):
        slices = slicer.slices(expression, rows)
        keys[_SLICE + str(position)] = slices.names.take(slices.codes)
    if models := slicer.models(rows):
        keys[_MODEL] = models.names.take(models.codes)
    sources = dict(zip(rows.schema.names, map(buffers.decoded, rows.columns), strict=True))
    return pa.record_batch(sources | keys)


def _summary(
    rows: pa.Table, slice_key: str | None, custom: CustomMetrics, layout: Layout
) -> Summary:
    """A cell for each row. Merging then gathers those of one cell."""

    def key(prefix: str, otherwise: str | None = None) -> pa.Array:
        name = next((name for name in rows.column_names if name.startswith(prefix)), None)
        absent = pa.repeat(pa.scalar(otherwise, pa.string()), len(rows))
        return absent if name is None else rows[name].combine_chunks()

    values = Categories.of(key(_SLICE))
    models = Categories.of(key(_MODEL, ALL_MODELS if layout.model_id else None))
    pairs, codes = np.unique(values.codes * len(models.names) + models.codes, return_inverse=True)
    value, model = np.divmod(pairs, len(models.names))
    names = zip(
        values.names.take(value).to_pylist(), models.names.take(model).to_pylist(), strict=True
    )
    cells = Cells(
        buffers.values_of(key(_WINDOW)), codes, tuple(Segment(slice_key, *n) for n in names)
    )
    fields = rows.select([field.name for field in custom.aggregate_fields])
    aggregates = Aggregates(
        np.arange(len(rows) + 1),
        rows["column_name"].combine_chunks(),
        fields.to_struct_array().combine_chunks(),
    )
    nothing = np.zeros(len(rows), np.int64)
    return Summary(cells, {("rows", ""): Rows(nothing, nothing), ("aggregates", ""): aggregates})


def complete(
    rows: pa.Table, cells: Cells, stored: Summary | None, custom: CustomMetrics
) -> pa.Table:
    """Fill in the custom columns of profile rows, which repeat `cells` for each column name."""
    sketch = stored.sketches["aggregates", ""] if stored else None
    if stored and isinstance(sketch, Aggregates):
        names = pc.utf8_lower(rows["column_name"].take(np.arange(0, len(rows), len(cells))))
        blocks = pc.index_in(pc.utf8_lower(sketch.names), names.combine_chunks()).fill_null(-1)
        # The spare last row and column stand for a name or a cell that was not found.
        items = np.full((len(names) + 1, len(stored.cells) + 1), -1)
        items[buffers.values_of(blocks), segments.owners(sketch.offsets)] = np.arange(len(blocks))
        found = items[:-1, stored.cells.find(cells)].ravel()
        values = sketch.values.take(pa.array(found, mask=found < 0))
        rows = overlaid(rows, pa.Table.from_arrays(values.flatten(), values.type.names))
    return overlaid(rows, custom.derive(rows)) if custom.derived_fields else rows


def overlaid(rows: pa.Table, columns: pa.Table) -> pa.Table:
    for name in columns.column_names:
        position = rows.schema.get_field_index(name)
        rows = rows.set_column(position, rows.field(position), columns[name])
    return rows
