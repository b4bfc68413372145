"""Metric rows, assembled from arrays without a Python object for each row."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from reconciler.metrics import segments
from reconciler.metrics.cells import Cells
from reconciler.metrics.columns import Column
from reconciler.metrics.schema import TABLE_ROW
from reconciler.metrics.segments import Array

Metrics = dict[str, Any]
"""A value for each cell under each metric's name: Arrow, or NumPy with NaN for null.

A struct of numbers is a tuple of arrays.
"""


def assemble(
    schema: pa.Schema,
    cells: int,
    columns: Sequence[Column],
    blocks: Sequence[Metrics],
    keys: Mapping[str, pa.Array],
) -> pa.Table:
    """A block of rows for `:table`, then one for each column. `keys` repeat in every block."""
    cell_of_row = np.tile(np.arange(cells), len(blocks))
    block_of_row = np.repeat(np.arange(len(blocks)), cells)
    per_block = {
        "column_name": [TABLE_ROW, *(column.name for column in columns)],
        "data_type": [None, *(column.spark_type for column in columns)],
    }

    def build(field: pa.Field) -> pa.Array | pa.ChunkedArray:
        if field.name in keys:
            return keys[field.name].take(cell_of_row)
        if field.name in per_block:
            return pa.array(per_block[field.name], field.type).take(block_of_row)
        return _stack([block.get(field.name) for block in blocks], cells, field.type)

    return pa.Table.from_arrays([build(field) for field in schema], schema=schema)


def segment_keys(cells: Cells, model_id: str | None) -> dict[str, pa.Array]:
    keys = {name: cells.texts(name) for name in ("slice_key", "slice_value")}
    return keys | ({model_id: cells.texts("model")} if model_id else {})


def lists(sizes: Array, elements: pa.Array, type_: pa.DataType, null: Array | None) -> pa.Array:
    offsets = pa.array(segments.from_sizes(sizes), pa.int32())
    mask = None if null is None else pa.array(null)
    return pa.ListArray.from_arrays(offsets, elements, type=type_, mask=mask)


def _stack(blocks: list[Any], cells: int, type_: pa.DataType) -> pa.Array | pa.ChunkedArray:
    sample = next((block for block in blocks if block is not None), None)
    if sample is None:
        return pa.nulls(cells * len(blocks), type_)
    if isinstance(sample, pa.Array):
        nulls = pa.nulls(cells, type_)
        return pa.chunked_array([nulls if block is None else block for block in blocks], type_)
    if isinstance(sample, tuple):
        children = [
            _stack([block and block[position] for block in blocks], cells, field.type)
            for position, field in enumerate(type_)
        ]
        return pa.StructArray.from_arrays(children, fields=list(type_), mask=children[0].is_null())
    absent = np.full(cells, np.nan)
    numbers = np.concatenate([absent if block is None else block for block in blocks], dtype=float)
    return pa.array(numbers, mask=np.isnan(numbers)).cast(type_)
