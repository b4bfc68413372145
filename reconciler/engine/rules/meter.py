"""Takes measures of one table version, and reads as little as it can for them.

Counts and sizes come from the log. A measure whose files have not changed is not taken again, and
a mergeable one reads only the files that were appended. What is left shares one scan.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reconciler.engine.rules.commit_log import CommitLog
from reconciler.engine.rules.frames import Column, Frame
from reconciler.engine.rules.measures import Measure, Mergeable, Rows, Total
from reconciler.engine.rules.queries import Select
from reconciler.engine.rules.scans import (
    Gatherer,
    Measured,
    Partial,
    Probe,
    Progress,
    Task,
    run_select,
)
from reconciler.engine.rules.selections import UNGROUPED, Selection
from reconciler.engine.rules.sources import Files
from reconciler.engine.rules.spill import Scratch
from reconciler.engine.tasks import Executor
from reconciler.lake.errors import StorageError, UnreadableTableError
from reconciler.lake.snapshot import Snapshot
from reconciler.metrics import buffers, hashing
from reconciler.metrics.segments import Array
from reconciler.model.errors import ReconcilerError
from reconciler.model.rule_memory import Remembered


@dataclass(frozen=True)
class Bytes(Measure):
    @property
    def columns(self) -> tuple[str, ...]:
        return ()


class Meter:
    def __init__(
        self,
        snapshot: Snapshot,
        log: CommitLog,
        executor: Executor,
        remembered: Mapping[str, Remembered],
        progress: Progress,
    ) -> None:
        self._snapshot, self._log, self._executor = snapshot, log, executor
        self._remembered, self._progress = remembered, progress
        self._files: dict[Selection, Array] = {}
        self.to_remember: dict[str, Remembered] = {}

    def measure(self, probes: Iterable[Probe]) -> dict[Probe, Measured]:
        results: dict[Probe, Measured] = {}
        unread: dict[Probe, Array] = {}
        with Scratch() as scratch:
            gatherer = Gatherer(scratch)
            for probe in dict.fromkeys(probes):
                known, files = self._known(probe)
                if files is None:
                    results[probe] = known
                elif isinstance(probe.measure, Select):
                    results[probe] = run_select(probe, self.source(probe.selection))
                else:
                    gatherer.add(probe.scanned, Partial(known.groups))
                    unread[probe] = files
            tasks = self._tasks({probe.scanned: files for probe, files in unread.items()})
            gatherer.scan(tasks, self._executor, self._progress)
            results |= gatherer.finish(list(unread), self._executor)
        for probe, measured in results.items():
            if not measured.error and not isinstance(probe.measure, Bytes):
                self._remember(probe, measured)
        return results

    def source(self, selection: Selection) -> Files:
        files = self._snapshot.files(np.flatnonzero(self._files_of(selection)))
        return Files(self._snapshot.reader(), files)

    def _known(self, probe: Probe) -> tuple[Measured, Array | None]:
        """What is known without reading, and the files that remain to be read, if any do."""
        try:
            files = self._files_of(probe.selection)
        except (StorageError, UnreadableTableError):
            raise
        except ReconcilerError as error:
            return Measured(error=str(error)), None
        if isinstance(probe.measure, Bytes):
            return self._sizes(probe.selection, files), None
        known = Measured()
        fingerprint = self._fingerprint(probe)
        if earlier := self.to_remember.get(fingerprint) or self._remembered.get(fingerprint):
            appended = self._appended_since(earlier, files)
            if appended is not None and (
                isinstance(probe.measure, Mergeable) or not appended.any()
            ):
                states = earlier.groups.items()
                known.groups = {group: tuple(map(Fraction, state)) for group, state in states}
                if not appended.any():
                    return known, None
                files = appended
        if isinstance(probe.measure, Rows) and probe.selection.takes_whole_files(self._snapshot):
            counts = [file.rows for file in self._snapshot.files(np.flatnonzero(files))]
            if None not in counts:
                rows = sum(filter(None, counts)) + known.groups.get(UNGROUPED, (Fraction(0),))[0]
                return Measured({UNGROUPED: (rows,)} if rows else {}), None
        return known, files

    def _appended_since(self, earlier: Remembered, files: Array) -> Array | None:
        """Which of the files hold rows that are new. None if rows have also gone or changed."""
        if earlier.files == self._digest(files):
            return np.zeros_like(files)
        changes = self._log.changes_since(earlier.version)
        if changes is None:
            return None
        keys = [file.key for commit in changes for file in commit.added if file.data_change]
        added = buffers.bits_of(pc.is_in(self._snapshot.keys, pa.array(keys, pa.string())))
        removed = any(file.data_change for commit in changes for file in commit.removed)
        # A compaction renames rows, which is harmless unless it mixes old ones with new ones.
        only_compacted = not removed and added.sum() == len(keys)
        if only_compacted or earlier.files == self._digest(files & ~added):
            appended: Array = files & added
            return appended
        return None

    def _tasks(self, unread: Mapping[Probe, Array]) -> list[Task]:
        """Each file is read once, for all the probes that need it."""
        if not unread:
            return []
        probes, reader = list(unread), self._snapshot.reader()
        needs = np.column_stack(list(unread.values()))
        files_by_need: dict[bytes, list[int]] = defaultdict(list)
        for position in np.flatnonzero(needs.any(axis=1)):
            files_by_need[needs[position].tobytes()].append(int(position))
        return [
            Task(part, [probes[each] for each in np.flatnonzero(needs[positions[0]])])
            for positions in files_by_need.values()
            for part in Files(reader, self._snapshot.files(positions)).in_tasks()
        ]

    def _sizes(self, selection: Selection, files: Array) -> Measured:
        """Any groups are of partition columns, so each file is a row of a table to be grouped."""
        size = Column(("size\0",), pa.int64())
        partitions = {
            name: self._snapshot.bounds((name,))[0]
            for _, each in selection.groups
            for name in each.columns
        }
        listing = pa.record_batch({**partitions, size.name: self._snapshot.sizes}).filter(files)
        groups = selection.split(Frame(listing))
        return Measured({group: Total(size).take(frame) for group, frame in groups})

    def _remember(self, probe: Probe, measured: Measured) -> None:
        self.to_remember[self._fingerprint(probe)] = Remembered(
            version=self._snapshot.version,
            files=self._digest(self._files_of(probe.selection)),
            groups={group: list(map(str, state)) for group, state in measured.groups.items()},
        )

    def _fingerprint(self, probe: Probe) -> str:
        # A column that is dropped and added again differs only in its field's metadata.
        fields = pa.schema(map(self._snapshot.schema.field, probe.columns))
        text = f"{self._snapshot.table_id} {probe!r}".encode()
        return hashlib.sha256(text + fields.serialize().to_pybytes()).hexdigest()[:32]

    def _files_of(self, selection: Selection) -> Array:
        if selection not in self._files:
            self._files[selection] = selection.files(self._snapshot)
        return self._files[selection]

    def _digest(self, files: Array) -> int:
        return int(self._hashes[files].sum())

    @cached_property
    def _hashes(self) -> Array:
        keys = self._snapshot.keys
        return hashing.hash_values(keys.cast(pa.string())) if len(keys) else np.zeros(0, np.uint64)
