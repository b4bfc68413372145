"""Profile metrics, from a summary."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import pyarrow as pa

from reconciler.metrics import classification_metrics, schema, sheet
from reconciler.metrics.cells import Segment
from reconciler.metrics.classification import Classification
from reconciler.metrics.columns import Column, ColumnSummary, Kind
from reconciler.metrics.layout import Layout
from reconciler.metrics.regression import Regression
from reconciler.metrics.segments import Array, ratio
from reconciler.metrics.sheet import Metrics
from reconciler.metrics.summary import Summary


class Profile:
    """The metrics of every cell of a summary, totals included."""

    def __init__(self, summary: Summary, layout: Layout) -> None:
        self.summary, self.layout = summary.with_totals(layout), layout
        self.cells, self.counts = self.summary.cells, self.summary.rows.count

    @cached_property
    def numbers(self) -> dict[str, Metrics]:
        """By column, the metrics that are one number for each cell. Drift builds on them."""
        return {
            column.name: _numbers(column, self.summary.column(column.name), self.counts)
            for column in self.layout.columns
        }

    def has_values(self, columns: list[Column]) -> Array:
        """A row for each cell, saying which of the columns are not all null."""
        counts = [self.summary.column(column.name).present for column in columns]
        return np.array(counts).reshape(len(columns), len(self.cells)).T > 0

    def rows(self, fields: pa.Schema, cells: Array, keys: Mapping[str, pa.Array]) -> pa.Table:
        """The rows of some cells. `keys` has a value for each of those."""
        chosen = self.summary.take(cells)
        blocks = [self._table_metrics(cells, chosen)]
        for column in self.layout.columns:
            numbers = {name: each[cells] for name, each in self.numbers[column.name].items()}
            blocks.append(numbers | _lists(column, chosen.column(column.name)))
        keys = {**keys, **sheet.segment_keys(chosen.cells, self.layout.model_id)}
        return sheet.assemble(fields, len(cells), self.layout.columns, blocks, keys)

    def _table_metrics(self, cells: Array, chosen: Summary) -> Metrics:
        columns = list(self.layout.columns)
        filled = self.has_values(columns)[cells]
        names = pa.array([column.name for column in columns], pa.string())
        listed = names.take(np.nonzero(filled)[1])
        return {
            "count": chosen.rows.count,
            "non_null_columns": sheet.lists(
                filled.sum(axis=1), listed, schema.PROFILE["non_null_columns"], None
            ),
            **self._model_quality(cells, chosen),
        }

    def _model_quality(self, cells: Array, chosen: Summary) -> Metrics:
        regression = chosen.sketches.get(("regression", ""))
        if isinstance(regression, Regression):
            return regression.measure(chosen.rows.count)
        return {name: values.take(cells) for name, values in self._classification.items()}

    @cached_property
    def _classification(self) -> Metrics:
        """For all cells at once, since some of a slice's metrics depend on other slices."""
        model, sketch = self.layout.predictions, self.summary.sketches.get(("classification", ""))
        if model is None or not isinstance(sketch, Classification):
            return {}
        cells, boolean = self.cells, self.layout.boolean_slices
        opposite = cells.find(cells.relabelled(lambda each: each._replace(slice_value="false")))
        protected = cells.per_cell(lambda s: s.slice_key in boolean and s.slice_value == "true")
        pairs = {
            int(cell): int(opposite[cell]) for cell in np.flatnonzero(protected & (opposite >= 0))
        }
        unsliced = cells.find(cells.relabelled(lambda each: Segment(model=each.model)))
        rows = classification_metrics.measure(sketch, model.one_number, unsliced.tolist(), pairs)
        return {
            name: pa.array([row.get(name) for row in rows], type_)
            for name, type_ in schema.CLASSIFICATION.items()
        }


def _numbers(column: Column, summary: ColumnSummary, rows: Array) -> Metrics:
    present, distinct = summary.present, summary.distinct()
    metrics = {
        "count": present,
        "num_nulls": rows - present,
        "percent_null": ratio(100 * (rows - present), rows),
        "distinct_count": distinct,
        "percent_distinct": ratio(100 * distinct, present),
    }
    if extent := summary.extent:
        metrics |= {"min": column.in_units(extent.low), "max": column.in_units(extent.high)}
    if moments := summary.moments:
        metrics["avg"] = column.in_units(moments.mean)
        metrics["stddev"] = column.in_units(moments.deviation)
    if values := summary.values:
        median = np.full(len(rows), np.nan)
        median[values.distribution.sizes > 0] = values.distribution.quantiles(2)[:, 1]
        metrics["median"] = column.in_units(median)
    if specials := summary.specials:
        metrics |= {
            "num_zeros": specials.zeros,
            "percent_zeros": ratio(100 * specials.zeros, present),
            "num_nan": specials.nan,
            "percent_nan": ratio(100 * specials.nan, present),
            "num_inf": specials.positive_infinity + specials.negative_infinity,
        }
    if lengths := summary.lengths:
        unit = "size" if column.kind is Kind.COLLECTION else "length"
        metrics |= {
            f"min_{unit}": lengths.extent.low,
            f"max_{unit}": lengths.extent.high,
            f"avg_{unit}": ratio(lengths.total, present),
        }
    return metrics


def _lists(column: Column, summary: ColumnSummary) -> Metrics:
    if column.kind is Kind.NUMBER and summary.values and summary.extent:
        filled = summary.values.distribution.sizes > 0
        steps = summary.values.distribution.quantiles(schema.QUANTILE_STEPS).astype(
            float, copy=False
        )
        steps[:, 0], steps[:, -1] = summary.extent.low[filled], summary.extent.high[filled]
        elements, type_ = pa.array(column.in_units(steps).ravel()), schema.PROFILE["quantiles"]
        return {"quantiles": sheet.lists(filled * steps.shape[1], elements, type_, ~filled)}
    if summary.frequencies:
        top, type_ = (
            summary.frequencies.most_frequent(schema.FREQUENT_ITEMS),
            schema.PROFILE["frequent_items"],
        )
        items = pa.StructArray.from_arrays([top.texts, top.counts], fields=list(type_.value_type))
        return {"frequent_items": sheet.lists(top.sizes, items, type_, summary.present == 0)}
    return {}
