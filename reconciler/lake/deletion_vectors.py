"""Which rows of a data file have been deleted in place."""

import base64
import struct
import uuid
import zlib
from collections.abc import Iterable, Iterator
from string import ascii_lowercase, ascii_uppercase

import numpy as np
import pyarrow as pa
from pyroaring import BitMap64

from reconciler.lake.errors import UnreadableTableError
from reconciler.lake.files import DeletionVector
from reconciler.lake.location import Location
from reconciler.lake.sources import resolve
from reconciler.lake.storage import Storage

_PORTABLE_BITMAP = struct.pack("<I", 1681511377)
_ENCODED_UUID_LENGTH = 20
_Z85_TO_BASE85 = str.maketrans(
    f"{ascii_lowercase}{ascii_uppercase}.-:+=^!/*?&<>()[]{{}}@%$#",
    f"{ascii_uppercase}{ascii_lowercase}!#$%&()*+-;<=>?@^_`{{|}}~",
)


class DeletedRows:
    def __init__(self, table: Location, vector: DeletionVector) -> None:
        try:
            self._positions = _decode(_load(table, vector), vector.cardinality)
        except (ValueError, struct.error) as error:
            raise UnreadableTableError(
                f"A deletion vector of {table} cannot be read: {error}."
            ) from None

    def without(
        self, batches: Iterable[pa.RecordBatch], first_row: int
    ) -> Iterator[pa.RecordBatch]:
        """The live rows of consecutive batches that start at the given position in their file."""
        for batch in batches:
            yield self._live_rows(batch, first_row)
            first_row += batch.num_rows

    def _live_rows(self, batch: pa.RecordBatch, first_row: int) -> pa.RecordBatch:
        deleted = self._positions & BitMap64(range(first_row, first_row + batch.num_rows))
        if not deleted:
            return batch
        if not batch.num_columns:
            return batch.slice(len(deleted))
        live = np.ones(batch.num_rows, bool)
        live[np.frombuffer(deleted.to_array(), np.int64) - first_row] = False
        return batch.filter(pa.array(live))


def _load(table: Location, vector: DeletionVector) -> bytes:
    encoded = vector.path_or_inline
    if vector.storage_type == "i":
        return _from_z85(encoded)[: vector.size]
    if vector.storage_type == "u":
        prefix, name = encoded[:-_ENCODED_UUID_LENGTH], encoded[-_ENCODED_UUID_LENGTH:]
        name = f"deletion_vector_{uuid.UUID(bytes=_from_z85(name))}.bin"
        folder, name = table, f"{prefix}/{name}" if prefix else name
    elif vector.storage_type == "p":
        folder, name = resolve(table, encoded)
    else:
        raise ValueError(f"its storage type '{vector.storage_type}' is unknown")
    # A vector lies between its length and its checksum, after the file's one-byte version.
    stored = Storage(folder).read(name, vector.offset or 1, vector.size + 8).to_pybytes()
    size, bitmap, checksum = struct.unpack(f">I{vector.size}sI", stored)
    if size != vector.size or checksum != zlib.crc32(bitmap):
        raise ValueError(f"{name} does not match its checksum")
    return bytes(bitmap)


def _decode(bitmap: bytes, cardinality: int) -> BitMap64:
    if not bitmap.startswith(_PORTABLE_BITMAP):
        raise ValueError("its format is unknown")
    positions = BitMap64.deserialize(bitmap[len(_PORTABLE_BITMAP) :])
    if len(positions) != cardinality:
        raise ValueError(f"it marks {len(positions)} rows where the log says {cardinality}")
    return positions


def _from_z85(text: str) -> bytes:
    return base64.b85decode(text.translate(_Z85_TO_BASE85))
