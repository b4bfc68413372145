"""All that one refresh hands to the next. It is stored as JSON beside the summaries."""

import base64
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, GetPydanticSchema
from pydantic_core import core_schema

from reconciler.engine import index as indexes
from reconciler.engine import ledger as ledgers
from reconciler.metrics.segments import Array

FORMAT = 1
"""Covers the manifest, the packs and the hashes in them. Raise it only with a migration."""

NO_WINDOWS = np.empty(0, "<i8")


def _packed(dtype: np.dtype[Any]) -> GetPydanticSchema:
    """An array as the Base64 of its little-endian bytes: a manifest may list 100,000 files."""
    return GetPydanticSchema(
        lambda *_: core_schema.no_info_plain_validator_function(
            lambda v: np.frombuffer(base64.b64decode(v), dtype) if isinstance(v, str) else v,
            serialization=core_schema.plain_serializer_function_ser_schema(
                lambda array: base64.b64encode(array.astype(dtype).tobytes()).decode()
            ),
        )
    )


Ledger = Annotated[Array, _packed(ledgers.SPAN)]
Index = Annotated[Array, _packed(indexes.ENTRY)]
Starts = Annotated[Array, _packed(NO_WINDOWS.dtype)]


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    def but(self, **changes: object) -> Self:
        return self.model_copy(update=changes)


class Shape(_Record):
    """What the summaries of a table assume of its schema.

    Each profiled column has its encoding and its identity under column mapping. `keys` are the
    columns that place a row in a cell or judge a model, with their exact types.
    """

    columns: dict[str, tuple[str, str]]
    types: dict[str, str]
    keys: dict[str, tuple[str, str]]
    dropped: dict[str, tuple[str, str]] = {}  # older summaries still have these columns

    def after(self, old: Self) -> Self:
        known = old.dropped | old.columns
        return self.but(dropped={name: known[name] for name in known if name not in self.columns})

    def is_comparable_to(self, old: Self) -> bool:
        """Whether their summaries can be merged, whichever files and identities they came from."""
        return all(
            mine[name][0] == theirs[name][0]
            for mine, theirs in ((self.columns, old.dropped | old.columns), (self.keys, old.keys))
            for name in mine.keys() & theirs.keys()
        )


class Coverage(_Record):
    """The summaries of one table: by finest window, or by group of files and in `total`."""

    table_id: str
    version: int
    stamp: str | None = None  # of that version's commit, if the ledger has all of its files
    shape: Shape
    ledger: Ledger = ledgers.EMPTY
    index: Index = indexes.EMPTY
    unsettled: Starts = NO_WINDOWS  # saved by a refresh that did not finish
    trimmed: Starts = NO_WINDOWS  # their oldest rows have left the table
    inherited: Starts = NO_WINDOWS  # from a table that stood in this one's place
    total: Index = indexes.EMPTY
    aggregates: Index = indexes.EMPTY  # the custom aggregates of `total`

    def plus(self, index: Array, ledger: Array, version: int) -> Self:
        """With the summaries of more files, which the next refresh that finishes will settle."""
        return self.but(
            version=version,
            stamp=None,
            ledger=ledger,
            index=np.concatenate([self.index, index]),
            unsettled=np.union1d(self.unsettled, index["window"]),
        )

    def giving_way_to(self, windows: Array) -> Self:
        """Without what was inherited for windows in which the table now has rows of its own."""
        gone = np.intersect1d(self.inherited, windows)
        return self.but(
            index=indexes.replaced(self.index, gone, indexes.EMPTY),
            trimmed=np.setdiff1d(self.trimmed, gone),
            inherited=np.setdiff1d(self.inherited, gone),
        )


class Predecessor(_Record):
    """Whose rows are in the metric tables while a monitor is being computed anew."""

    table_id: str | None  # None if only the metric tables are left of it
    timezone: str
    timestamp_path: tuple[str, ...] | None
    granularities: list[str]
    index: Index = indexes.EMPTY
    trimmed: Starts = NO_WINDOWS
    floors: dict[str, int] = {}


class Publication(_Record):
    """One commit to a metric table, in the JSON forms of `lake`."""

    fields: str
    staged: list[Any]
    replace: Any


class Manifest(_Record):
    """`sequence` counts the manifests that changed the metric tables."""

    format: int = FORMAT
    sequence: int = 0
    publications: dict[str, Publication] = {}

    settings: str
    monitor_version: int | None = None  # of the published rows; None until there are any
    timezone: str
    timestamp_path: tuple[str, ...] | None
    granularities: list[str]
    horizon: int
    slices: dict[str, tuple[str | None, ...]] = {}

    source: Coverage
    baseline: Coverage | None = None
    levels: dict[str, Index] = {}  # coarser windows, and past snapshots
    aggregates: dict[str, Index] = {}
    floors: dict[str, int] = {}  # before these, a predecessor's rows stay as they are
    predecessor: Predecessor | None = None
    discards_history: bool = False
    revisable_snapshot: int | None = None  # one that a commit made

    def packs(self) -> set[int]:
        listed = [*self.levels.values(), *self.aggregates.values()]
        for coverage in filter(None, (self.source, self.baseline)):
            listed += [coverage.index, coverage.total, coverage.aggregates]
        return {pack for index in listed for pack in np.unique(index["pack"]).tolist()}
