"""Summaries in immutable files, or in memory on their way there. An index says which is where."""

import secrets
import threading
import zlib
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pyarrow as pa

from reconciler.engine import index as indexes
from reconciler.engine import pack_format
from reconciler.engine.tasks import Executor
from reconciler.lake.errors import MissingFileError
from reconciler.lake.storage import Storage
from reconciler.metrics.layout import Layout
from reconciler.metrics.segments import Array
from reconciler.metrics.summary import Summary
from reconciler.model.errors import ReconcilerError

_PACK_BYTES = 8 << 20
_MERGE_BYTES = 48 << 20
_CACHE_BYTES = 64 << 20
_SMALL_PACKS = 16


class DamagedSummaryError(ReconcilerError):
    """A stored summary is missing, or is not what was written."""


def pack_name(pack: int) -> str:
    """The last eight digits are the file's CRC-32."""
    return f"{pack:016x}.arrow"


class Packs:
    """Thread-safe. It lives for one refresh."""

    def __init__(self, storage: Storage, executor: Executor, heartbeat: Callable[[], None]) -> None:
        self._storage, self._executor, self._heartbeat = storage, executor, heartbeat
        self._held: dict[int, Summary] = {}
        self._cache: dict[int, tuple[Summary | pa.Buffer, int]] = {}
        self._lock = threading.Lock()

    def hold(self, summary: Summary) -> Array:
        """Keep in memory until settled. Such a pack has a negative number."""
        pack = -1 - secrets.randbits(62)
        self._held[pack] = summary
        return indexes.of_pack(pack, summary)

    def save(self, summary: Summary) -> Array:
        content = pack_format.encode(summary)
        pack = secrets.randbits(31) << 32 | zlib.crc32(content)
        self._storage.write(pack_name(pack), content)
        # Not the summary itself: it may be a view, and would keep a far larger one alive.
        self._remember(pack, content, content.size)
        return indexes.of_pack(pack, summary)

    def load(self, index: Array, layout: Layout | None, into: Array | None = None) -> Summary:
        """The entries as one summary, each in the window that `into` gives for it."""
        _, firsts = np.unique(index["pack"], return_index=True)
        parts, size = [], 0
        for pack in index["pack"][np.sort(firsts)].tolist():
            own = np.flatnonzero(index["pack"] == pack)
            own = own[np.argsort(index["window"][own])]
            part = self._pack(pack).in_windows(index["window"][own])
            if into is not None:
                part = part.moved(into[own][index["window"][own].searchsorted(part.cells.windows)])
            parts.append(part.fitted_to(layout) if layout else part)
            size += int(index["bytes"][own].sum())
            if size > _MERGE_BYTES:
                parts, size = [Summary.merge(parts)], 0
        return Summary.merge(parts)

    def settle(self, index: Array, layout: Layout | None, *, in_memory: bool = False) -> Array:
        """One entry for each window, in a file unless `in_memory`."""
        windows, counts = np.unique(index["window"], return_counts=True)
        settled = np.isin(index["window"], windows[counts == 1]) & (
            in_memory | (index["pack"] >= 0)
        )
        rest = index[~settled]
        merged = self.merge(rest, layout, rest["window"], in_memory=in_memory)
        for pack in set(rest["pack"].tolist()) - set(index["pack"][settled].tolist()):
            self._held.pop(pack, None)
        return np.concatenate([index[settled], merged])

    def merge(
        self, index: Array, layout: Layout | None, into: Array, *, in_memory: bool = False
    ) -> Array:
        """New entries for the windows `into`, each made of the entries that point to it."""
        keep = self.hold if in_memory else self.save

        def merge_page(page: Array) -> Array:
            self._heartbeat()
            return keep(self.load(index[page], layout, into[page]))

        # Where many entries merge into one, the pack is far smaller than what goes into it.
        entries_a_window = len(into) / max(len(np.unique(into)), 1)
        limit = _PACK_BYTES * min(max(entries_a_window, 1), 3)
        merged = self._executor.map_here(merge_page, indexes.pages(into, index["bytes"], limit))
        return np.concatenate([indexes.EMPTY, *merged])

    def tidied(self, index: Array, layout: Layout | None) -> Array:
        """Repack small and mostly outdated files, so that neither kind piles up."""
        numbers, firsts, owner = np.unique(index["pack"], return_index=True, return_inverse=True)
        live = np.bincount(owner, index["bytes"], len(numbers))
        wasteful = live < np.maximum(_PACK_BYTES / 8, index["pack_bytes"][firsts] / 2)
        if wasteful.sum() < _SMALL_PACKS:
            return index
        wasteful &= np.cumsum(live * wasteful) <= _MERGE_BYTES
        moving = indexes.in_windows(index, index["window"][wasteful[owner]])
        repacked = self.merge(moving, layout, moving["window"])
        return indexes.replaced(index, moving["window"], repacked)

    def _pack(self, pack: int) -> Summary:
        if pack < 0:
            return self._held[pack]
        cached, _ = self._cache.get(pack, (None, 0))
        if isinstance(cached, Summary):
            return cached
        summary = pack_format.decode(self._read(pack) if cached is None else cached)
        self._remember(pack, summary, sum(array.nbytes for _, array in summary.arrays()))
        return summary

    def _read(self, pack: int) -> pa.Buffer:
        with suppress(MissingFileError):
            content = self._storage.read(pack_name(pack))
            if zlib.crc32(content) == pack & 0xFFFFFFFF:
                return content
        raise DamagedSummaryError(f"{self._storage.location.child(pack_name(pack))} is damaged.")

    def _remember(self, pack: int, content: Summary | pa.Buffer, size: int) -> None:
        with self._lock:
            self._cache[pack] = content, size
            while sum(size for _, size in self._cache.values()) > _CACHE_BYTES:
                del self._cache[next(iter(self._cache))]
