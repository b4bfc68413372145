"""The file format of stored summaries: Arrow IPC with one row, and a list column for each array."""

import json

import numpy as np
import pyarrow as pa

from reconciler.metrics import buffers
from reconciler.metrics.summary import Summary

_OPTIONS = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)


def encode(summary: Summary) -> pa.Buffer:
    columns = {}
    for name, values in summary.arrays():
        array = pa.array(values) if isinstance(values, np.ndarray) else values
        columns[name] = pa.ListArray.from_arrays(pa.array([0, len(array)], pa.int32()), array)
    batch = pa.record_batch(columns, metadata={"summary": json.dumps(summary.header())})
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema, options=_OPTIONS) as writer:
        writer.write_batch(batch)
    return sink.getvalue()


def decode(content: pa.Buffer) -> Summary:
    reader = pa.ipc.open_stream(content, options=pa.ipc.IpcReadOptions(use_threads=False))
    batch = reader.read_next_batch()
    arrays = {
        name: buffers.values_of(array) if pa.types.is_primitive(array.type) else array
        for name, array in zip(batch.schema.names, (c.values for c in batch.columns), strict=True)
    }
    return Summary.from_arrays(json.loads(batch.schema.metadata[b"summary"]), arrays)
