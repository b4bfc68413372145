"""Writes what delta-rs does not: hand-made commits, deletion vectors and expired logs."""

import base64
import json
import struct
import time
import uuid
import zlib
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable
from pyroaring import BitMap64

Z85 = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"


def commit(table, *actions):
    log = Path(table, "_delta_log")
    log.mkdir(parents=True, exist_ok=True)
    version = max((int(file.name[:20]) for file in log.glob("0*")), default=-1) + 1
    (log / f"{version:020}.json").write_text("\n".join(map(json.dumps, actions)))


def column(name, kind, physical_name=None, number=None):
    mapping = {"delta.columnMapping.physicalName": physical_name, "delta.columnMapping.id": number}
    return {"name": name, "type": kind, "nullable": True, "metadata": mapping if number else {}}


def struct_of(*fields):
    return {"type": "struct", "fields": list(fields)}


def metadata(*fields, partition_by=(), mapping=None):
    properties = {"delta.columnMapping.mode": mapping, "delta.columnMapping.maxColumnId": "99"}
    return {
        "metaData": {
            "id": "5ca1ab1e-0000-4000-8000-000000000000",
            "format": {"provider": "parquet", "options": {}},
            "schemaString": json.dumps(struct_of(*fields)),
            "partitionColumns": list(partition_by),
            "configuration": properties if mapping else {},
        }
    }


def protocol(*features):
    return {
        "protocol": {
            "minReaderVersion": 3,
            "minWriterVersion": 7,
            "readerFeatures": list(features),
            "writerFeatures": list(features),
        }
    }


def add(table, rows, partition=None, stats=None, **writer_options):
    """Write a data file, and return the action that adds it."""
    file = Path(table, f"{uuid.uuid4()}.parquet")
    file.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(rows), file, **writer_options)
    action = _file(file.name, file.stat().st_size, partition)
    return {"add": {**action, "stats": stats and json.dumps(stats)}}


def delete_in_place(table, doomed):
    """Delete by deletion vectors, as Spark does. `doomed` maps a file's rows to their positions."""
    delta = DeltaTable(table)
    actions = []
    for file in pa.table(delta.get_add_actions()).to_pylist():
        rows = pq.ParquetFile(Path(table, unquote(file["path"]))).read()
        old = file.get("deletion_vector")
        before = _read_vector(table, old) if old else BitMap64()
        after = before | BitMap64(doomed(rows))
        if after != before:
            values = (file.get("partition") or {}).items()
            partition = {key: None if value is None else str(value) for key, value in values}
            action = _file(file["path"], file["size_bytes"], partition)
            stats = json.dumps({"numRecords": rows.num_rows})
            vector = _write_vector(table, after)
            actions.append(
                {"remove": {**action, "deletionVector": old, "deletionTimestamp": _now()}}
            )
            actions.append({"add": {**action, "stats": stats, "deletionVector": vector}})
    features = delta.protocol().reader_features or []
    upgrade = [] if "deletionVectors" in features else [protocol(*features, "deletionVectors")]
    commit(table, {"commitInfo": {"operation": "DELETE", "timestamp": _now()}}, *upgrade, *actions)


def expire_log(table):
    """Leave only a checkpoint of the newest version, and that version's commit."""
    delta = DeltaTable(table)
    delta.create_checkpoint()
    for file in Path(table, "_delta_log").glob("0*"):
        if int(file.name[:20]) < delta.version():
            file.unlink()


def framed(bitmap):
    """A file that holds one deletion vector."""
    return struct.pack(f">BI{len(bitmap)}sI", 1, len(bitmap), bitmap, zlib.crc32(bitmap))


def z85(data):
    digits = base64.a85encode(data, pad=True).replace(b"z", b"!!!!!")
    return "".join(Z85[digit - ord("!")] for digit in digits)


def _now():
    return time.time_ns() // 1_000_000


def _file(path, size, partition):
    return {
        "path": path,
        "size": size,
        "partitionValues": partition or {},
        "modificationTime": _now(),
        "dataChange": True,
    }


def _write_vector(table, positions):
    name, bitmap = uuid.uuid4(), struct.pack("<I", 1681511377) + positions.serialize()
    Path(table, f"deletion_vector_{name}.bin").write_bytes(framed(bitmap))
    return {
        "storageType": "u",
        "pathOrInlineDv": z85(name.bytes),
        "offset": 1,
        "sizeInBytes": len(bitmap),
        "cardinality": len(positions),
    }


def _read_vector(table, vector):
    digits = bytes(Z85.index(letter) + ord("!") for letter in vector["pathOrInlineDv"][-20:])
    name = f"deletion_vector_{uuid.UUID(bytes=base64.a85decode(digits))}.bin"
    start = vector["offset"] + 8
    stored = Path(table, vector["pathOrInlineDv"][:-20], name).read_bytes()
    return BitMap64.deserialize(stored[start : start + vector["sizeInBytes"] - 4])
