"""The bytes of data files, fetched from an object store in few requests and ahead of need."""

import io
from bisect import bisect_right
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from typing import Protocol
from urllib.parse import unquote

import pyarrow as pa

from reconciler.lake.errors import MissingFileError, StorageError, UnreadableTableError
from reconciler.lake.files import DataFile
from reconciler.lake.location import Location, is_remote
from reconciler.lake.storage import PARALLEL_REQUESTS, Storage

# A request takes about as long as a megabyte does, so smaller gaps are read rather than skipped.
_GAP_BYTES = 1 << 20
_WHOLE_FILE_BYTES = 2 << 20
_REQUEST_BYTES = 8 << 20
_FOOTER_BYTES = 256 << 10
# Below this, copying a whole local file costs less than a system call for each column.
_ONE_CALL_BYTES = 256 << 10
_FILES_AHEAD = 2 * PARALLEL_REQUESTS


class Source(Protocol):
    @property
    def file(self) -> pa.NativeFile: ...

    def preload(self, ranges: Iterable[tuple[int, int]]) -> None:
        """Announce the next reads, as starts and ends. They replace those announced before."""


def resolve(table: Location, path: str) -> tuple[Location, str]:
    """The folder and the plain name of a file that the log names by an encoded path or URI."""
    if is_remote(path):
        scheme, _, rest = path.partition("://")
        bucket, _, name = rest.partition("/")
        return Location(f"{scheme}://{bucket}", table.options), unquote(name)
    if not path.startswith(("/", "file:")):
        return table, unquote(path)
    if not table.is_local:
        raise UnreadableTableError(f"{table} is in an object store but names a local file, {path}.")
    return Location("/"), Location("file:" + path.removeprefix("file:")).address.lstrip("/")


def open_each(table: Location, files: Sequence[DataFile]) -> Generator[Source, None, None]:
    """Open files in order. Each is closed when the next one is asked for."""
    for source in _opened(table, files):
        with source.file:
            yield source


def _opened(table: Location, files: Sequence[DataFile]) -> Iterator[Source]:
    places = [resolve(table, file.path) for file in files]
    if all(folder.is_local for folder, _ in places):
        yield from (_LocalSource(folder, name) for folder, name in places)
        return
    sizes: dict[Location, dict[str, int]] = {}
    for (folder, name), file in zip(places, files, strict=True):
        sizes.setdefault(folder, {})[name] = file.size
    stores = {folder: Storage(folder, known) for folder, known in sizes.items()}
    with ThreadPoolExecutor(PARALLEL_REQUESTS) as pool:
        ahead: deque[Future[_FetchedSource]] = deque()
        for folder, name in places:
            ahead.append(pool.submit(_FetchedSource, stores[folder], name, sizes[folder][name]))
            if len(ahead) > _FILES_AHEAD:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()


class _LocalSource:
    def __init__(self, folder: Location, name: str) -> None:
        try:
            self.file = pa.OSFile(f"{folder.address}/{name}")
        except FileNotFoundError:
            raise MissingFileError(f"{folder.child(name)} does not exist.") from None
        except OSError as error:
            raise StorageError(f"Cannot read {folder.child(name)}: {error}") from None
        if self.file.size() <= _ONE_CALL_BYTES:
            with self.file as on_disk:
                self.file = pa.BufferReader(on_disk.read_buffer())

    def preload(self, ranges: Iterable[tuple[int, int]]) -> None:
        """The operating system reads ahead by itself."""


class _FetchedSource(io.RawIOBase):
    """A file whose reads are served from the blocks fetched so far, or else by a request."""

    def __init__(self, storage: Storage, name: str, size: int) -> None:
        self._storage, self._name, self._size = storage, name, size
        self._position = 0
        self._tail_start = 0 if size <= _WHOLE_FILE_BYTES else size - _FOOTER_BYTES
        self._tail = self._fetch((self._tail_start, size))
        self._starts: list[int] = []
        self._blocks: list[pa.Buffer] = []

    @cached_property
    def file(self) -> pa.NativeFile:
        # Made on demand: until it is closed, the two keep each other alive.
        return pa.PythonFile(self, "r")

    def readable(self) -> bool:
        return True

    def preload(self, ranges: Iterable[tuple[int, int]]) -> None:
        self._starts, self._blocks = [], []
        if self._tail_start:
            requests = _as_requests(ranges)
            with ThreadPoolExecutor(PARALLEL_REQUESTS) as pool:
                self._blocks = list(pool.map(self._fetch, requests))
            self._starts = [start for start, _ in requests]

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def read(self, size: int | None = -1) -> bytes:
        end = self._size if size is None or size < 0 else min(self._position + size, self._size)
        pieces = []
        while self._position < end:
            pieces.append(self._piece(self._position, end))
            self._position += len(pieces[-1])
        return b"".join(pieces)

    def close(self) -> None:
        self._tail, self._blocks = pa.py_buffer(b""), []
        super().close()

    def _piece(self, start: int, end: int) -> pa.Buffer:
        if start >= self._tail_start:
            return self._tail[start - self._tail_start : end - self._tail_start]
        index = bisect_right(self._starts, start) - 1
        if index >= 0 and start < self._starts[index] + len(self._blocks[index]):
            return self._blocks[index][start - self._starts[index] : end - self._starts[index]]
        return self._fetch((start, end))

    def _fetch(self, span: tuple[int, int]) -> pa.Buffer:
        start, end = span
        block = self._storage.read(self._name, start, end - start)
        if len(block) != end - start:
            place = self._storage.location.child(self._name)
            raise UnreadableTableError(f"{place} is shorter than its table's log says.")
        return block


def _as_requests(ranges: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    """Join ranges that lie close together, and cut long ones so that they load in parallel."""
    joined: list[tuple[int, int]] = []
    for start, end in sorted(ranges):
        if joined and start - joined[-1][1] <= _GAP_BYTES:
            start = joined.pop()[0]
        joined.append((start, end))
    return [
        (offset, min(offset + _REQUEST_BYTES, end))
        for start, end in joined
        for offset in range(start, end, _REQUEST_BYTES)
    ]
