"""Files in one folder, on a disk or in an object store.

Object stores are reached through delta-rs' own client. So the log, the data and our summaries
share one set of `storage_options`, one chain of credentials and one retry policy.
"""

import os
import uuid
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
from deltalake._internal import DeltaFileSystemHandler
from deltalake.exceptions import DeltaError
from pyarrow.fs import FileType

from reconciler.lake.errors import MissingFileError, StorageError
from reconciler.lake.location import Location

PARALLEL_REQUESTS = 8
_UPLOAD_BYTES = 8 << 20
# A client learns sizes only when it is made, and a new one has to connect and sign in again.
_SIZES_WORTH_A_CLIENT = 32


class Entry(NamedTuple):
    name: str
    size: int
    modified: float  # seconds since the epoch


class Storage:
    """Thread-safe. Knowing the `sizes` of files saves an object store one request for each."""

    def __init__(self, location: Location, sizes: Mapping[str, int] | None = None) -> None:
        self.location = location
        self._store = _Disk(location) if location.is_local else _Bucket(location, sizes)

    def read(self, name: str, offset: int = 0, length: int | None = None) -> pa.Buffer:
        with self._explained("read", name):
            return self._store.read(name, offset, length)

    def write(self, name: str, data: bytes | memoryview | pa.Buffer) -> None:
        """The file appears whole or not at all, and survives a loss of power."""
        with self._explained("write", name):
            self._store.write(name, data)

    def stat(self, name: str) -> Entry | None:
        with self._explained("look at", name):
            return self._store.stat(name)

    def size(self, name: str) -> int | None:
        """In an object store this takes one HEAD request, where `stat` takes a listing as well."""
        with self._explained("look at", name), suppress(FileNotFoundError):
            return self._store.size(name)
        return None

    def list(self) -> list[Entry]:
        """The files directly in the folder, by name. A folder that does not exist has none."""
        with self._explained("list", ""):
            return sorted(self._store.list())

    def delete(self, names: Iterable[str]) -> None:
        """Delete files in the order given. One that is gone already is no error."""
        for name in names:
            with self._explained("delete", name), suppress(FileNotFoundError):
                self._store.delete(name)

    def read_each(self, names: Iterable[str]) -> Iterator[pa.Buffer]:
        """Several small files, in order, with their requests to an object store overlapping."""
        if self.location.is_local:
            yield from map(self.read, names)
        else:
            with ThreadPoolExecutor(PARALLEL_REQUESTS) as pool:
                yield from pool.map(self.read, names)

    @contextmanager
    def _explained(self, verb: str, name: str) -> Iterator[None]:
        try:
            yield
        except (OSError, DeltaError, ValueError) as error:
            place, cause = self.location.child(name), self.location.explain(error)
            if isinstance(error, FileNotFoundError) and verb == "read":
                raise MissingFileError(f"{place} does not exist.") from None
            raise StorageError(f"Cannot {verb} {place}: {cause}") from None


class _Disk:
    def __init__(self, location: Location) -> None:
        self._root = location.address

    def read(self, name: str, offset: int, length: int | None) -> pa.Buffer:
        with pa.OSFile(f"{self._root}/{name}") as file:
            file.seek(offset)
            return file.read_buffer(length)

    def write(self, name: str, data: bytes | memoryview | pa.Buffer) -> None:
        target = Path(self._root, name)
        target.parent.mkdir(parents=True, exist_ok=True)
        # The target's name comes first, so whoever cleans up such files also finds a torn one.
        unfinished = target.with_name(f"{target.name}.{uuid.uuid4().hex[:8]}.tmp")
        try:
            with unfinished.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            unfinished.replace(target)
        finally:
            unfinished.unlink(missing_ok=True)
        if os.name == "posix":
            folder = os.open(target.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)

    def stat(self, name: str) -> Entry | None:
        try:
            status = os.stat(f"{self._root}/{name}")  # noqa: PTH116 - pathlib triples the cost
        except (FileNotFoundError, NotADirectoryError):
            return None
        return Entry(name, status.st_size, status.st_mtime)

    def size(self, name: str) -> int:
        return Path(self._root, name).stat().st_size

    def list(self) -> list[Entry]:
        try:
            with os.scandir(self._root) as entries:
                names = [entry.name for entry in entries if entry.is_file()]
        except (FileNotFoundError, NotADirectoryError):
            return []
        return [entry for entry in map(self.stat, names) if entry]

    def delete(self, name: str) -> None:
        Path(self._root, name).unlink()


class _Bucket:
    def __init__(self, location: Location, sizes: Mapping[str, int] | None) -> None:
        self._location = location
        self._sizes = sizes or {}

    @cached_property
    def _client(self) -> DeltaFileSystemHandler:
        if len(self._sizes) < _SIZES_WORTH_A_CLIENT:
            return _shared_client(self._location)
        return DeltaFileSystemHandler(
            self._location.uri, dict(self._location.options), dict(self._sizes)
        )

    def read(self, name: str, offset: int, length: int | None) -> pa.Buffer:
        file = self._client.open_input_file(name)
        file.seek(offset)
        return pa.py_buffer(file.read(file.size() - offset if length is None else length))

    def write(self, name: str, data: bytes | memoryview | pa.Buffer) -> None:
        file, view = self._client.open_output_stream(name), memoryview(data)
        for start in range(0, len(view), _UPLOAD_BYTES):
            file.write(bytes(view[start : start + _UPLOAD_BYTES]))
        # Only on success: closing is what makes the object appear.
        file.close()  # type: ignore[attr-defined]

    def stat(self, name: str) -> Entry | None:
        (info,) = self._client.get_file_info([name])
        return Entry(name, info.size, info.mtime_ns / 1e9) if info.type == FileType.File else None

    def size(self, name: str) -> int:
        return self._client.open_input_file(name).size()

    def list(self) -> list[Entry]:
        return [
            Entry(info.base_name, info.size, info.mtime_ns / 1e9)
            for info in self._client.get_file_info_selector("", True, False)
            if info.type == FileType.File
        ]

    def delete(self, name: str) -> None:
        self._client.delete_file(name)


@lru_cache(maxsize=256)
def _shared_client(location: Location) -> DeltaFileSystemHandler:
    return DeltaFileSystemHandler(location.uri, dict(location.options))
