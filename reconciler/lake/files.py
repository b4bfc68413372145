"""Data files, as the log describes them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa


@dataclass(frozen=True, slots=True)
class DeletionVector:
    storage_type: str
    path_or_inline: str
    offset: int | None
    size: int
    cardinality: int

    @classmethod
    def from_log(cls, entry: Mapping[str, Any] | None) -> "DeletionVector | None":
        if entry is None:
            return None
        return cls(
            entry["storageType"],
            entry["pathOrInlineDv"],
            entry.get("offset"),
            entry["sizeInBytes"],
            entry["cardinality"],
        )


@dataclass(frozen=True, slots=True)
class DataFile:
    """Two files are equal if they hold the same rows: the same path, the same deletion vector."""

    path: str  # URL-encoded, as in the log; absolute in a shallow clone
    size: int = field(compare=False)
    rows: int | None = field(default=None, compare=False)  # without those that are deleted
    partition: Mapping[str, pa.Scalar] = field(default_factory=dict, compare=False)
    deletion_vector: DeletionVector | None = None
    data_change: bool = field(default=True, compare=False)

    @property
    def key(self) -> str:
        vector = self.deletion_vector
        if vector is None:
            return self.path
        return f"{self.path} {vector.storage_type}{vector.path_or_inline}@{vector.offset or 0}"


@dataclass(frozen=True, slots=True)
class FilePart:
    """A run of a file's row groups, or all of them."""

    file: DataFile
    size: int
    row_groups: range | None = None


def live_rows(stored: int | None, vector: DeletionVector | None) -> int | None:
    return stored if stored is None or vector is None else stored - vector.cardinality
