"""Everything that is known about a set of cells."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pyarrow as pa

from reconciler.expressions.columns import take
from reconciler.metrics import segments
from reconciler.metrics.cells import ALL_MODELS, Cells, Segment
from reconciler.metrics.classification import Classification
from reconciler.metrics.columns import Column, ColumnSummary
from reconciler.metrics.grouping import Grouping
from reconciler.metrics.layout import Layout
from reconciler.metrics.regression import Regression
from reconciler.metrics.segments import Array
from reconciler.metrics.sketch import Ragged, Sketch
from reconciler.metrics.stacks import stacks


@dataclass(frozen=True)
class Rows(Sketch):
    """How many rows a cell has, and the time of the earliest."""

    count: Array
    earliest: Array

    @classmethod
    def of(cls, times: Array, grouping: Grouping) -> Self:
        earliest = segments.reduce(np.minimum, *grouping.arrange(times))
        return cls(segments.sizes(grouping.offsets), earliest)

    def merged(self, groups: Array) -> Self:
        earliest = segments.reduce(np.minimum, self.earliest, groups)
        return type(self)(segments.total(self.count, groups), earliest)


@dataclass(frozen=True)
class Aggregates(Ragged):
    """Custom aggregates: a struct of values for each column name. They are never added up."""

    names: pa.Array
    values: pa.Array

    def merged(self, groups: Array) -> Self:
        return replace(self, offsets=self.offsets[groups])


_SKETCHES: dict[str, type[Sketch]] = {
    "rows": Rows,
    "column": ColumnSummary,
    "classification": Classification,
    "regression": Regression,
    "aggregates": Aggregates,
}


@dataclass(frozen=True)
class Summary:
    """Sketches over the same cells, each under its kind and its column's name, if it has one.

    With slices, only the sliced cells are kept, and only those of single models: `with_totals`
    merges the others from them.
    """

    cells: Cells
    sketches: Mapping[tuple[str, str], Sketch]

    @classmethod
    def of(
        cls,
        rows: pa.RecordBatch,
        layout: Layout,
        slicings: Sequence[tuple[Cells, Grouping]],
        times: Array,
    ) -> Self:
        """Each slicing puts every row in one of its cells."""
        cells, merge = _merger([cells for cells, _ in slicings])

        def sketch(make: Callable[[Grouping], Sketch]) -> Sketch:
            return merge([make(grouping) for _, grouping in slicings])

        sketches = {("rows", ""): sketch(partial(Rows.of, times))}
        arrays = {column: take(rows, column.path) for column in layout.columns}
        by_column: dict[Column, Sketch] = {}
        for stack in stacks(arrays):
            parts = zip(*(stack.summaries(grouping) for _, grouping in slicings), strict=True)
            by_column.update(zip(stack.columns, map(merge, parts), strict=True))
        sketches |= {("column", column.name): by_column[column] for column in layout.columns}
        if (model := layout.predictions) and model.classifies:
            sketches["classification", ""] = sketch(partial(model.classification, rows))
        elif model:
            sketches["regression", ""] = sketch(partial(model.regression, rows))
        return cls(cells, sketches)

    @classmethod
    def of_no_rows(cls, layout: Layout) -> Self:
        one = np.zeros(1, np.int64)
        return cls(Cells(one, one, (Segment(),)), {("rows", ""): Rows(one, one)}).fitted_to(layout)

    @property
    def rows(self) -> Rows:
        rows = self.sketches["rows", ""]
        assert isinstance(rows, Rows)
        return rows

    def column(self, name: str) -> ColumnSummary:
        column = self.sketches["column", name]
        assert isinstance(column, ColumnSummary)
        return column

    @classmethod
    def merge(cls, summaries: Sequence[Self]) -> Self:
        """One summary in order of window, in which equal cells have become one."""
        cells, merge = _merger([each.cells for each in summaries])
        names = summaries[0].sketches
        return cls(cells, {name: merge([s.sketches[name] for s in summaries]) for name in names})

    @classmethod
    def side_by_side(cls, summaries: Sequence[Self]) -> Self:
        """One summary from merged ones of the same rows and different columns."""
        sketches = {name: sketch for each in summaries for name, sketch in each.sketches.items()}
        return cls(summaries[0].cells, sketches)

    def take(self, cells: Array) -> Self:
        if len(cells) and (cells[1:] - cells[:-1] == 1).all():
            span = slice(int(cells[0]), int(cells[-1]) + 1)
            if len(cells) == len(self.cells):
                return self
            return self._map(self.cells.take(span), lambda sketch: sketch.cut(span))
        return self._map(self.cells.take(cells), lambda sketch: sketch.take(cells))

    def in_windows(self, windows: Array) -> Self:
        return self.take(np.flatnonzero(np.isin(self.cells.windows, windows)))

    def moved(self, windows: Array) -> Self:
        """With a new window for each cell. Merge it, if that makes cells equal."""
        return replace(self, cells=replace(self.cells, windows=windows))

    def with_totals(self, layout: Layout) -> Self:
        """With the cells of the whole table, and of all models together."""
        whole = self
        if (first := self.cells.labels[0].slice_key) is not None:
            # Each slicing expression covers every row once, so any one adds up to the whole.
            sliced = self.take(np.flatnonzero(self.cells.per_cell(lambda s: s.slice_key == first)))
            whole = self.merge([self, sliced._rolled_up(lambda s: Segment(model=s.model))])
        # A baseline without model ids has all its rows under ALL_MODELS already.
        if layout.model_id is None or self.cells.labels[0].model == ALL_MODELS:
            return whole
        return self.merge([whole, whole._rolled_up(lambda s: s._replace(model=ALL_MODELS))])

    def fitted_to(self, layout: Layout) -> Self:
        """For a table whose columns have changed: in old rows, an added column is null."""
        sketches = {key: each for key, each in self.sketches.items() if key[0] != "column"}
        for column in layout.columns:
            stored = self.sketches.get(("column", column.name))
            sketches["column", column.name] = stored or ColumnSummary.all_null(
                column, len(self.cells)
            )
        return replace(self, sketches=sketches)

    def cell_bytes(self) -> Array:
        sizes = np.zeros(len(self.cells), np.int64)
        for sketch in self.sketches.values():
            sizes += sketch.cell_bytes()
        return sizes

    def header(self) -> dict[str, Any]:
        return {"labels": self.cells.labels, "sketches": list(self.sketches)}

    def arrays(self) -> Iterator[tuple[str, Any]]:
        yield from [("windows", self.cells.windows), ("codes", self.cells.codes)]
        for position, sketch in enumerate(self.sketches.values()):
            yield from sketch.arrays(str(position))

    @classmethod
    def from_arrays(cls, header: Mapping[str, Any], arrays: Mapping[str, Any]) -> Self:
        labels = tuple(Segment(*label) for label in header["labels"])
        sketches = {
            (kind, name): sketch
            for position, (kind, name) in enumerate(header["sketches"])
            if (sketch := _SKETCHES[kind].from_arrays(arrays, str(position)))
        }
        return cls(Cells(arrays["windows"], arrays["codes"], labels), sketches)

    def _rolled_up(self, relabel: Callable[[Segment], Segment]) -> Self:
        return self.merge([replace(self, cells=self.cells.relabelled(relabel))])

    def _map(self, cells: Cells, change: Callable[[Sketch], Sketch]) -> Self:
        return type(self)(cells, {name: change(each) for name, each in self.sketches.items()})


def _merger(many: Sequence[Cells]) -> tuple[Cells, Callable[[Sequence[Sketch]], Sketch]]:
    """The distinct cells in order, and what merges a sketch of each of `many` into them."""
    cells = Cells.concat(many)
    order, groups = cells.grouped()
    in_order = bool((order[1:] > order[:-1]).all())

    def merge(parts: Sequence[Sketch]) -> Sketch:
        joined = type(parts[0]).concat(parts) if len(parts) > 1 else parts[0]
        joined = joined if in_order else joined.take(order)
        return joined.merged(groups) if len(groups) <= len(order) else joined

    return cells.take(order[groups[:-1]]), merge
