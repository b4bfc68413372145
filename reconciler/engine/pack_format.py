"""The file format of stored summaries: Arrow IPC with one row.

A wide table's summary has thousands of arrays, so those of one type lie end to end in one column.
The metadata has each array's name and length.
"""

import json
from collections import defaultdict
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from reconciler.metrics import buffers
from reconciler.metrics.summary import Summary

_OPTIONS = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
# Most 64-bit integers are the counts of single values, and fit in a byte.
_SMALL_COUNTS = "int64 as uint8"
_WORTH_NARROWING = 4096
_name_of = cache(str)  # NumPy takes microseconds to name a type.


def encode(summary: Summary) -> pa.Buffer:
    by_type: dict[str, dict[str, Any]] = defaultdict(dict)
    for name, values in summary.arrays():
        by_type[_type_of(values)][name] = values
    lengths = {
        type_: {name: len(values) for name, values in arrays.items()}
        for type_, arrays in by_type.items()
    }
    columns = {type_: _joined(type_, list(arrays.values())) for type_, arrays in by_type.items()}
    metadata = {"summary": json.dumps(summary.header()), "lengths": json.dumps(lengths)}
    batch = pa.record_batch(columns, metadata=metadata)
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema, options=_OPTIONS) as writer:
        writer.write_batch(batch)
    return sink.getvalue()


def decode(content: pa.Buffer) -> Summary:
    reader = pa.ipc.open_stream(content, options=pa.ipc.IpcReadOptions(use_threads=False))
    batch, arrays = reader.read_next_batch(), {}
    for type_, lengths in json.loads(batch.schema.metadata[b"lengths"]).items():
        values, start = batch[type_].values, 0
        if pa.types.is_primitive(values.type):
            values = buffers.values_of(values).astype(type_.split()[0], copy=False)
        for name, length in lengths.items():
            arrays[name] = values[start : start + length]
            start += length
    return Summary.from_arrays(json.loads(batch.schema.metadata[b"summary"]), arrays)


def _type_of(values: Any) -> str:
    if isinstance(values, pa.Array):
        return str(values.type)
    if values.dtype == np.int64 and len(values) >= _WORTH_NARROWING:
        return _SMALL_COUNTS if values.view(np.uint64).max() < 256 else "int64"
    return _name_of(values.dtype)


def _joined(type_: str, arrays: list[Any]) -> pa.Array:
    if isinstance(arrays[0], pa.Array):
        values = pa.concat_arrays(arrays)
    else:
        values = pa.array(np.concatenate(arrays, dtype=type_.split()[-1], casting="unsafe"))
    return pa.ListArray.from_arrays(pa.array([0, len(values)], pa.int32()), values)
