"""The commit files of a Delta log, for what delta-rs does not tell: what each commit did."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice
from typing import Any

import pyarrow as pa

from reconciler.lake.errors import LogExpiredError, MissingFileError, UnreadableTableError
from reconciler.lake.files import DataFile, DeletionVector, live_rows
from reconciler.lake.location import Location
from reconciler.lake.schema import physical_name
from reconciler.lake.storage import PARALLEL_REQUESTS, Entry, Storage

_VERSIONED_NAME = re.compile(r"\d{20}(?=\.)")
_ZONE = re.compile(r"(Z|[+-]\d\d:?\d\d)$")


@dataclass(frozen=True)
class Commit:
    version: int
    timestamp: datetime
    operation: str | None
    parameters: Mapping[str, Any]
    added: tuple[DataFile, ...]
    removed: tuple[DataFile, ...]
    change_files: tuple[DataFile, ...]

    @property
    def changes_data(self) -> bool:
        """False for a compaction, whatever the operation is called."""
        return any(file.data_change for file in (*self.added, *self.removed))


def log_storage(table: Location) -> Storage:
    return Storage(table.child("_delta_log"))


def commit_name(version: int) -> str:
    return f"{version:020}.json"


def version_of(name: str) -> int | None:
    """The version that a commit, checkpoint or checksum file belongs to."""
    match = _VERSIONED_NAME.match(name)
    return int(match.group()) if match else None


def commit_stamp(log: Storage, version: int) -> str | None:
    """Tells a commit from another of its number, as in a table that was put back from a backup."""
    entry = log.stat(commit_name(version))
    return entry and f"{entry.size}:{entry.modified:.6f}"


def commit_times(log: Iterable[Entry]) -> dict[int, float]:
    """When each commit in a listing of the log was written, by version."""
    return {
        version: entry.modified
        for entry in log
        if (version := version_of(entry.name)) is not None and entry.name == commit_name(version)
    }


def read_commits(table: Location, schema: pa.Schema, versions: Iterable[int]) -> Iterator[Commit]:
    storage, remaining = log_storage(table), iter(versions)
    fields = {physical_name(field).casefold(): field for field in schema}
    while some := list(islice(remaining, PARALLEL_REQUESTS)):
        texts = storage.read_each(map(commit_name, some))
        for version in some:
            try:
                yield _parse(version, next(texts).to_pybytes(), fields, storage)
            except MissingFileError:
                raise LogExpiredError(
                    f"Commit {version} is no longer in the log of {table}."
                ) from None
            except (ValueError, KeyError) as error:
                raise UnreadableTableError(
                    f"Commit {version} of {table} is damaged: {error}"
                ) from None


def _parse(version: int, text: bytes, fields: Mapping[str, pa.Field], storage: Storage) -> Commit:
    info: dict[str, Any] = {}
    files: dict[str, list[DataFile]] = {"add": [], "remove": [], "cdc": []}
    for line in filter(bytes.strip, text.splitlines()):
        for kind, action in json.loads(line).items():
            if action and kind in files:
                files[kind].append(_data_file(action, fields))
            elif action and kind == "commitInfo":
                info = action
    milliseconds = info.get("inCommitTimestamp") or info.get("timestamp")
    return Commit(
        version,
        datetime.fromtimestamp(
            milliseconds / 1000 if milliseconds else _written_at(storage, version), UTC
        ),
        info.get("operation"),
        info.get("operationParameters") or {},
        tuple(files["add"]),
        tuple(files["remove"]),
        tuple(files["cdc"]),
    )


def _written_at(storage: Storage, version: int) -> float:
    entry = storage.stat(commit_name(version))
    if entry is None:
        raise MissingFileError(commit_name(version))
    return entry.modified


def _data_file(action: dict[str, Any], fields: Mapping[str, pa.Field]) -> DataFile:
    vector = DeletionVector.from_log(action.get("deletionVector"))
    partition = {
        field.name: _partition_value(text, field.type)
        for name, text in (action.get("partitionValues") or {}).items()
        if (field := fields.get(name.casefold())) is not None
    }
    return DataFile(
        action["path"],
        action.get("size") or 0,
        live_rows(_row_count(action.get("stats")), vector),
        partition,
        vector,
        action.get("dataChange", True),
    )


def _row_count(statistics: str | None) -> int | None:
    """Statistics are optional, so those that make no sense are as good as none."""
    with suppress(ValueError, TypeError, KeyError):
        return int(json.loads(statistics or "{}")["numRecords"])
    return None


def _partition_value(text: str | None, kind: pa.DataType) -> pa.Scalar:
    if not text:
        return pa.scalar(None, kind)
    try:
        if pa.types.is_timestamp(kind):
            written = pa.timestamp("us", "UTC" if _ZONE.search(text) else None)
            return pa.scalar(text).cast(written).cast(kind)
        return pa.scalar(text).cast(kind)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        # An overwrite has given the column another type. Only reading this file will fail.
        return pa.scalar(text)
