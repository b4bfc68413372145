"""The Delta tables that we write: metrics, rule results and quarantined rows."""

import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from deltalake import (
    CommitProperties,
    DeltaTable,
    PostCommitHookProperties,
    TableFeatures,
    Transaction,
)
from deltalake.exceptions import CommitFailedError
from deltalake.transaction import AddAction, RemoveAction

from reconciler.lake import staging, upkeep
from reconciler.lake.errors import ForeignTableError, MissingFileError, TableNotFoundError
from reconciler.lake.evolution import (
    Evolution,
    accommodates,
    delta_schema,
    normalised,
    retyped,
    survivors,
)
from reconciler.lake.files import DataFile
from reconciler.lake.location import Location
from reconciler.lake.log import log_storage
from reconciler.lake.reader import TableReader
from reconciler.lake.selection import Filter, Limit, Replace
from reconciler.lake.snapshot import Snapshot, explained, open_snapshot
from reconciler.lake.staging import StagedFile
from reconciler.lake.storage import Entry, Storage

_APPLICATION = "reconciler"
_KIND, _FORMAT = "reconciler.kind", "reconciler.format"
_FORMAT_VERSION = 1
_NO_HOOKS = PostCommitHookProperties(create_checkpoint=False, cleanup_expired_logs=False)
_NOTHING = Replace()
_RETRIES = 2


class OutputTable:
    """Has one writer at a time, who holds the monitor's lock. Others may read and optimize it."""

    def __init__(self, location: Location, kind: str) -> None:
        self.location = location
        self.kind = kind
        self._storage, self._log = Storage(location), log_storage(location)
        self._last_opened: tuple[list[Entry], Snapshot] | None = None

    def open(self) -> Snapshot | None:
        """None if nothing is published yet. Raises `ForeignTableError` if the table is not ours."""
        # Our logs are short. Listing one takes a request, and opening it one for each commit.
        log = self._log.list()
        if self._last_opened and self._last_opened[0] == log:
            return self._last_opened[1]
        try:
            table = open_snapshot(self.location)
        except TableNotFoundError:
            return None
        if table.properties.get(_KIND) != self.kind:
            raise ForeignTableError(
                f"{self.location} holds a table that is not our {self.kind} table, so it is left "
                "alone. Choose another output_prefix or output_schema_name."
            )
        if int(table.properties.get(_FORMAT, 0)) > _FORMAT_VERSION:
            raise ForeignTableError(
                f"{self.location} was written by a newer release of reconciler. Upgrade to use it."
            )
        self._last_opened = log, table
        return table

    def stage(self, rows: pa.Table) -> StagedFile:
        """Write a file that readers do not see until it is published. Thread-safe."""
        return staging.stage(self._storage, rows)

    def published(self) -> int | None:
        """The sequence number of the last publication."""
        table = self.open()
        return table.transaction_version(_APPLICATION) if table else None

    def publish(
        self,
        sequence: int,
        schema: pa.Schema,
        staged: Sequence[StagedFile],
        replace: Replace = _NOTHING,
    ) -> None:
        """Drop rows and add staged files in one commit, unless `sequence` is published already."""
        with explained(self.location, "write to"):
            # Someone else's OPTIMIZE may take a file that this was about to replace.
            for _ in range(_RETRIES):
                with suppress(CommitFailedError):
                    return self._publish(sequence, schema, staged, replace)
            return self._publish(sequence, schema, staged, replace)

    def read(
        self,
        columns: Sequence[str] | None = None,
        equal: Mapping[str, Any] | None = None,
        between: Mapping[str, tuple[Limit, Limit]] | None = None,
    ) -> pa.Table:
        """The rows that meet the conditions of a `Filter`, in no order.

        A column that the table lacks is null, and of the null type.
        """
        return _select(self.open(), columns, Filter(equal or {}, between or {}), _NOTHING)

    def preview(
        self,
        schema: pa.Schema,
        staged: Sequence[StagedFile],
        replace: Replace,
        columns: Sequence[str],
        equal: Mapping[str, Any] | None = None,
        between: Mapping[str, tuple[Limit, Limit]] | None = None,
    ) -> pa.Table:
        """What `read` will give for columns of `schema`, once these files have been published."""
        schema, wanted = normalised(schema), Filter(equal or {}, between or {})
        shown = pa.schema(map(schema.field, columns))
        kept = _select(self.open(), columns, wanted, replace)
        files = [DataFile(file.name, file.size) for file in staged]
        needed = list(dict.fromkeys([*columns, *wanted.columns]))
        added = TableReader(self.location, schema).read(files, needed)
        return pa.Table.from_batches(
            [
                *(retyped(batch, shown) for batch in kept.combine_chunks().to_batches()),
                *(wanted.apply(batch).select(columns) for batch in added),
            ],
            shown,
        )

    def _publish(
        self, sequence: int, schema: pa.Schema, staged: Sequence[StagedFile], replace: Replace
    ) -> None:
        table = self.open()
        last = table.transaction_version(_APPLICATION) if table else None
        if last is not None and last >= sequence:
            return
        self._require(staged)
        staged = [file for file in staged if file.rows]
        table = table or self._create(schema)
        untouched = self._swap(table, sequence, normalised(schema), staged, replace)
        self._keep_healthy(untouched, staged)

    def _require(self, staged: Sequence[StagedFile]) -> None:
        for file in staged:
            if self._storage.size(file.name) is None:
                raise MissingFileError(
                    f"{self.location.child(file.name)} was deleted before it could be published."
                )

    def _create(self, schema: pa.Schema) -> Snapshot:
        table = DeltaTable.create(
            self.location.address,
            delta_schema(schema),
            configuration={
                _KIND: self.kind,
                _FORMAT: str(_FORMAT_VERSION),
                # A checkpoint lists the files that were removed within this time.
                "delta.deletedFileRetentionDuration": "interval 1 day",
            },
            storage_options=dict(self.location.options) or None,
            raise_if_key_not_exists=False,
        )
        return Snapshot(self.location, table)

    def _swap(
        self,
        table: Snapshot,
        sequence: int,
        schema: pa.Schema,
        staged: Sequence[StagedFile],
        replace: Replace,
    ) -> list[DataFile]:
        """Commit a publication, and return the files that it left as they were."""
        files = table.files()
        emptied, thinned = _affected(table, files, replace)
        gone = {*emptied, *thinned}
        # delta-rs changes a schema, or removes a file with a deletion vector, only by overwriting.
        if (
            not accommodates(table.schema, schema)
            or (len(emptied) == len(files) and not accommodates(schema, table.schema))
            or any(file.deletion_vector for file in gone)
        ):
            evolution = Evolution(table, schema, replace, sequence)
            carried = staging.stage_all(self._storage, evolution.batches())
            additions = _additions([*carried, *staged], data_change=True)
            _allow_zoneless_timestamps(table, evolution.schema)
            _commit(table, additions, "overwrite", _guard(sequence), evolution.schema)
            return []
        kept = survivors(table, thinned, table.schema.names, replace)
        additions = _additions([*staging.stage_all(self._storage, kept), *staged], data_change=True)
        _commit(table, [*additions, *_removals(gone, data_change=True)], "append", _guard(sequence))
        return [file for file in files if file not in gone]

    def _keep_healthy(self, untouched: Sequence[DataFile], staged: Sequence[StagedFile]) -> None:
        # The newest files are left alone: the next refresh is likely to replace them whole.
        for files in upkeep.worth_merging(untouched):
            # Someone else's OPTIMIZE may get there first, at any moment.
            with suppress(CommitFailedError, MissingFileError):
                self._merge(files)
        log = self._log.list()
        if upkeep.is_tidying_due(log):
            upkeep.tidy(open_snapshot(self.location), log, staged)

    def _merge(self, files: Sequence[DataFile]) -> None:
        table = open_snapshot(self.location)
        if set(files) <= set(table.files()):
            batches = table.reader().read(files, table.schema.names)
            merged = _additions(staging.stage_all(self._storage, batches), data_change=False)
            _commit(table, [*merged, *_removals(files, data_change=False)], "append")


def _select(
    table: Snapshot | None, columns: Sequence[str] | None, wanted: Filter, without: Replace
) -> pa.Table:
    present = table.schema if table else pa.schema([])
    names = list(present.names if columns is None else columns)
    stored = [name for name in names if name in present.names]
    batches = []
    if table is not None and set(wanted.columns) <= set(present.names):
        files = table.files(np.flatnonzero(wanted.files(table)))
        kept = survivors(table, files, list(dict.fromkeys([*stored, *wanted.columns])), without)
        batches = [wanted.apply(batch).select(stored) for batch in kept]
    rows = pa.Table.from_batches(batches, pa.schema(map(present.field, stored)))
    return pa.table({name: rows[name] if name in stored else pa.nulls(len(rows)) for name in names})


def _affected(
    table: Snapshot, files: Sequence[DataFile], replace: Replace
) -> tuple[list[DataFile], list[DataFile]]:
    """The files that lose all of their rows, and those that lose some."""
    emptied, thinned = [], []
    reader = table.reader()
    for position in np.flatnonzero(replace.files(table)).tolist():
        file = files[position]
        dropped = [replace.rows(batch) for batch in reader.read([file], replace.columns)]
        if all(mask.all() for mask in dropped):
            emptied.append(file)
        elif any(mask.any() for mask in dropped):
            thinned.append(file)
    return emptied, thinned


def _commit(
    table: Snapshot,
    actions: Sequence[AddAction | RemoveAction],
    mode: Literal["append", "overwrite"],
    properties: CommitProperties | None = None,
    schema: pa.Schema | None = None,
) -> None:
    """Through the handle that read the table, so that delta-rs refuses a conflicting commit."""
    table.delta.create_write_transaction(
        list(actions),
        mode,
        table.delta.schema() if schema is None else delta_schema(schema),
        commit_properties=properties,
        post_commithook_properties=_NO_HOOKS,
    )


def _allow_zoneless_timestamps(table: Snapshot, schema: pa.Schema) -> None:
    features = table.delta.protocol().reader_features or ()
    if "timestampNtz" not in features and '"timestamp_ntz"' in delta_schema(schema).to_json():
        table.delta.alter.add_feature(
            TableFeatures.TimestampWithoutTimezone, allow_protocol_versions_increase=True
        )


def _guard(sequence: int) -> CommitProperties:
    return CommitProperties(app_transactions=[Transaction(_APPLICATION, sequence)])


def _additions(files: Iterable[StagedFile], data_change: bool) -> list[AddAction]:
    now = time.time_ns() // 1_000_000
    return [
        AddAction(file.name, file.size, {}, now, data_change, file.statistics) for file in files
    ]


def _removals(files: Iterable[DataFile], data_change: bool) -> list[RemoveAction]:
    now = time.time_ns() // 1_000_000
    return [RemoveAction(file.path, data_change, now, file.size, {}) for file in files]
