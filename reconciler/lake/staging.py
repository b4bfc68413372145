"""Parquet files for our own tables, written before any commit names them."""

import json
import re
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from reconciler.lake.storage import Storage

_OUR_NAME = re.compile(r"rows-(\d{19})-[0-9a-f]{16}\.parquet")
_DECODED_FILE_BYTES = 64 << 20
_DECODED_GROUP_BYTES = 16 << 20
_BOUNDED_STRINGS = ("granularity",)
_YEAR_1, _YEAR_10000 = -62_135_596_800_000_000, 253_402_300_799_999_000


@dataclass(frozen=True)
class StagedFile:
    name: str
    size: int
    rows: int
    statistics: str  # as a Delta log has them

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "StagedFile":
        return cls(**data)


def staged_at(name: str) -> int | None:
    """When we began to write a file, in epoch nanoseconds. None if the file is not ours."""
    match = _OUR_NAME.match(name)
    return int(match.group(1)) if match else None


def stage(storage: Storage, rows: pa.Table) -> StagedFile:
    name = f"rows-{time.time_ns():019}-{uuid.uuid4().hex[:16]}.parquet"
    sink = pa.BufferOutputStream()
    # Most bytes are quantiles. Dictionaries and statistics of those cost much and save little.
    texts = [field.name for field in rows.schema if pa.types.is_string(field.type)]
    keys = [".".join(path) for path, _ in _key_columns(rows)]
    groups = max(rows.get_total_buffer_size() // _DECODED_GROUP_BYTES, 1)
    pq.write_table(
        rows,
        sink,
        row_group_size=max(-(-rows.num_rows // groups), 1024),
        use_dictionary=texts,
        write_statistics=[*texts, *keys],
        compression="snappy",
        store_schema=False,
        write_page_checksum=True,
        coerce_timestamps="us",
    )
    data = sink.getvalue()
    storage.write(name, data)
    return StagedFile(name, data.size, rows.num_rows, _statistics(rows))


def stage_all(storage: Storage, batches: Iterable[pa.RecordBatch]) -> Iterator[StagedFile]:
    """As few files as bounded memory allows, and none if there are no rows."""
    held: list[pa.RecordBatch] = []
    size = 0
    for batch in batches:
        if batch.num_rows:
            held.append(batch)
            size += batch.get_total_buffer_size()
        if size >= _DECODED_FILE_BYTES:
            yield stage(storage, pa.Table.from_batches(held))
            held, size = [], 0
    if held:
        yield stage(storage, pa.Table.from_batches(held))


def _key_columns(rows: pa.Table) -> Iterator[tuple[tuple[str, ...], pa.ChunkedArray]]:
    """The columns by which rows are replaced and looked up: instants, and the granularity."""
    for field, column in zip(rows.schema, rows.columns, strict=True):
        if _is_instant(field.type) or (field.name in _BOUNDED_STRINGS and field.type == "string"):
            yield (field.name,), column
        elif pa.types.is_struct(field.type):
            for position, member in enumerate(field.type):
                if _is_instant(member.type):
                    yield (field.name, member.name), pc.struct_field(column, [position])


def _is_instant(kind: pa.DataType) -> bool:
    return bool(kind == pa.timestamp("us", "UTC"))


def _statistics(rows: pa.Table) -> str:
    statistics: dict[str, Any] = {"minValues": {}, "maxValues": {}, "nullCount": {}}
    for (*parents, name), values in _key_columns(rows):
        facts = (*_extremes(values), values.null_count)
        for place, fact in zip(statistics.values(), facts, strict=True):
            if fact is not None:
                (place.setdefault(parents[0], {}) if parents else place)[name] = fact
    return json.dumps({"numRecords": rows.num_rows, **statistics})


def _extremes(values: pa.ChunkedArray) -> tuple[str | None, str | None]:
    if not _is_instant(values.type):
        extremes = pc.min_max(values).as_py()
        return extremes["min"], extremes["max"]
    extremes = pc.min_max(values.cast(pa.int64())).as_py()
    low, high = extremes["min"], extremes["max"]
    if low is None or low < _YEAR_1 or high > _YEAR_10000:
        return None, None
    # Logs hold milliseconds. Rounding outwards keeps the bounds true for every reader.
    return f"{np.datetime64(low // 1000, 'ms')}Z", f"{np.datetime64(-(-high // 1000), 'ms')}Z"
