"""One version of a Delta table: its schema, its live files and what is known of their rows."""

import json
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property
from typing import TypeVar

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc
from deltalake import DeltaTable, exceptions

from reconciler.lake.bounds import safe_bounds
from reconciler.lake.errors import (
    LogExpiredError,
    MissingFileError,
    StorageError,
    TableNotFoundError,
    UnreadableTableError,
)
from reconciler.lake.files import DataFile, DeletionVector, live_rows
from reconciler.lake.location import Location
from reconciler.lake.log import Commit, commit_stamp, commit_times, log_storage, read_commits
from reconciler.lake.reader import TableReader
from reconciler.lake.schema import arrow_schema, fields_along, physical_name

# We read data files ourselves, so what delta-rs accepts says nothing of what we get right.
_READER_FEATURES = {
    "columnMapping",
    "deletionVectors",
    "timestampNtz",
    "typeWidening",
    "typeWidening-preview",
    "v2Checkpoint",
    "vacuumProtocolCheck",
    "variantShredding",
    "variantShredding-preview",
    "variantType",
    "variantType-preview",
}
_READER_VERSION = 3
_RESTARTS = 3

Result = TypeVar("Result")


def open_snapshot(location: Location, version: int | None = None) -> "Snapshot":
    """Always a fresh look: a handle that is kept does not notice a table that is made anew."""
    try:
        with explained(location, "open"):
            table = DeltaTable(location.address, version, dict(location.options) or None)
            return Snapshot(location, table)
    except TableNotFoundError:
        if version is not None and log_storage(location).list():
            raise LogExpiredError(f"Version {version} of {location} is not in its log.") from None
        raise


def on_latest(location: Location, work: Callable[["Snapshot"], Result]) -> Result:
    """Work on one version of a table, and start over on a newer one if a vacuum takes a file."""
    snapshot = open_snapshot(location)
    for _ in range(_RESTARTS):
        try:
            return work(snapshot)
        except MissingFileError:
            read, snapshot = snapshot, open_snapshot(location)
            if (read.table_id, read.version) == (snapshot.table_id, snapshot.version):
                raise
    return work(snapshot)


@contextmanager
def explained(location: Location, verb: str) -> Iterator[None]:
    """Turn the errors of delta-rs into ours."""
    try:
        yield
    except exceptions.TableNotFoundError:
        raise TableNotFoundError(f"There is no Delta table at {location}.") from None
    except (exceptions.DeltaError, exceptions.DeltaProtocolError, OSError, ValueError) as error:
        kind = StorageError if isinstance(error, OSError) else UnreadableTableError
        cause = location.explain(error)
        if "File not found" in cause and cause.endswith("_delta_log/"):
            raise TableNotFoundError(f"The bucket or container of {location} is missing.") from None
        if "catalog-managed" in cause:
            cause = "its commits are managed by a catalog, so its log alone may be incomplete."
        raise kind(f"Cannot {verb} the table {location}: {cause}") from None


class Snapshot:
    """The files are listed on first use. Every array here has one entry a file, in one order."""

    def __init__(self, location: Location, table: DeltaTable) -> None:
        protocol, metadata = table.protocol(), table.metadata()
        unknown = sorted(set(protocol.reader_features or ()) - _READER_FEATURES)
        if unknown or protocol.min_reader_version > _READER_VERSION:
            needs = ", ".join(unknown) or f"reader version {protocol.min_reader_version}"
            raise UnreadableTableError(f"{location} needs {needs}, which is not supported.")
        self.location = location
        self.delta = table
        self.table_id = str(metadata.id)
        self.version = table.version()
        self.properties = metadata.configuration
        mapping = self.properties.get("delta.columnMapping.mode", "none").lower()
        is_mapped = protocol.min_reader_version == 2 or "columnMapping" in (
            protocol.reader_features or ()
        )
        self.schema = arrow_schema(
            json.loads(table.schema().to_json()), mapping if is_mapped else "none"
        )
        spelling = {name.casefold(): name for name in self.schema.names}
        self.partition_columns = [spelling[name.casefold()] for name in metadata.partition_columns]
        self._transactions: dict[str, int | None] = {}

    @cached_property
    def keys(self) -> pa.StringArray:
        """Each file's `DataFile.key`."""
        paths, vectors = self._actions["path"], self._actions.get("deletion_vector")
        if vectors is None or vectors.null_count == len(vectors):
            return paths
        offsets = pc.fill_null(vectors.field("offset"), 0).cast(pa.string())
        kinds, places = vectors.field("storageType"), vectors.field("pathOrInlineDv")
        marked = pc.binary_join_element_wise(paths, " ", kinds, places, "@", offsets, "")
        return pc.if_else(vectors.is_valid(), marked, paths)

    @cached_property
    def sizes(self) -> npt.NDArray[np.int64]:
        return np.asarray(self._actions["size_bytes"])

    def files(self, positions: npt.ArrayLike | None = None) -> list[DataFile]:
        """The files at the given positions, or all of them."""
        chosen = None if positions is None else pa.array(np.asarray(positions, np.int64))

        def pick(values: pa.Array | None) -> pa.Array:
            values = pa.nulls(len(self.sizes)) if values is None else values
            return values if chosen is None else values.take(chosen)

        paths, sizes, counts, entries = (
            pick(self._actions.get(name)).to_pylist()
            for name in ("path", "size_bytes", "num_records", "deletion_vector")
        )
        partitions = {name: pick(values) for name, values in self._partition_values.items()}
        vectors = map(DeletionVector.from_log, entries)
        return [
            DataFile(
                path,
                size,
                live_rows(count, vector),
                {name: values[index] for name, values in partitions.items()},
                vector,
            )
            for index, (path, size, count, vector) in enumerate(
                zip(paths, sizes, counts, vectors, strict=True)
            )
        ]

    def bounds(self, path: Sequence[str]) -> tuple[pa.Array, pa.Array]:
        """Limits that no value of a column or nested field passes. Null where none is known."""
        if path[0] in self._partition_values:
            return self._partition_values[path[0]], self._partition_values[path[0]]
        field = fields_along(self.schema, path)[-1]
        return safe_bounds(field, self._statistic("min", path), self._statistic("max", path))

    def null_counts(self, path: Sequence[str]) -> pa.Int64Array:
        """At most this many values are null, as deleted rows count too. Null where unknown."""
        if path[0] in self._partition_values:
            is_null = self._partition_values[path[0]].is_null()
            return pc.if_else(is_null, self._actions["num_records"], 0)
        counts = self._statistic("null_count", path)
        return counts if counts.type == pa.int64() else pa.nulls(len(counts), pa.int64())

    def commits(self, after: int, until: int | None = None) -> Iterator[Commit]:
        """The commits that follow version `after`, up to this version or to `until`."""
        last = self.version if until is None else until
        return read_commits(self.location, self.schema, range(after + 1, last + 1))

    @cached_property
    def stamp(self) -> str | None:
        """The `commit_stamp` of this version. None if only a checkpoint is left of it."""
        return commit_stamp(log_storage(self.location), self.version)

    def follows(self, version: int, stamp: str | None) -> bool:
        """Whether the stamped commit is known to be this one, or one of those that led to it."""
        if stamp is None or version >= self.version:
            return stamp is not None and (version, stamp) == (self.version, self.stamp)
        return commit_stamp(log_storage(self.location), version) == stamp

    def earliest_commit(self) -> int:
        """The oldest version from which `commits` can still read on."""
        return min(commit_times(log_storage(self.location).list()), default=self.version + 1)

    def version_at(self, instant: datetime) -> int | None:
        """The last commit at or before an instant. None if the log holds none so early."""
        versions = range(self.earliest_commit(), self.version + 1)
        earlier = bisect_right(
            versions,
            instant,
            key=lambda version: next(self.commits(version - 1, version)).timestamp,
        )
        return versions[earlier - 1] if earlier else None

    def transaction_version(self, application: str) -> int | None:
        """The last version that an application has recorded with a commit."""
        if application not in self._transactions:
            with explained(self.location, "read"):
                self._transactions[application] = self.delta.transaction_version(application)
        return self._transactions[application]

    def reader(self) -> TableReader:
        return TableReader(self.location, self.schema)

    @cached_property
    def _actions(self) -> dict[str, pa.Array]:
        with explained(self.location, "list the files of"):
            actions = pa.table(self.delta.get_add_actions())
        return {name: actions[name].combine_chunks() for name in actions.column_names}

    @cached_property
    def _partition_values(self) -> dict[str, pa.Array]:
        return {
            name: _member(self._actions.get("partition"), name, len(self.sizes)).cast(
                self.schema.field(name).type
            )
            for name in self.partition_columns
        }

    def _statistic(self, kind: str, path: Sequence[str]) -> pa.Array:
        values = self._actions.get(kind)
        for field in fields_along(self.schema, path):
            values = _member(values, physical_name(field), len(self.sizes))
        return values


def _member(structs: pa.Array | None, name: str, length: int) -> pa.Array:
    if structs is not None and pa.types.is_struct(structs.type):
        for position, stored in enumerate(structs.type.names):
            if stored.casefold() == name.casefold():
                return pc.struct_field(structs, [position])
    return pa.nulls(length)
