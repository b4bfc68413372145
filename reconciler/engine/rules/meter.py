"""Takes measures of one table version, and reads as little as it can for them.

Counts and sizes come from the log. A measure whose files have not changed is not taken again, and
one that adds up reads only the files that were appended. What is left shares one scan.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reconciler.engine.rules import statistics
from reconciler.engine.rules.commit_log import CommitLog
from reconciler.engine.rules.frames import Column, Frame
from reconciler.engine.rules.groups import UNGROUPED
from reconciler.engine.rules.measures import Bytes, Measure, Mergeable, Total
from reconciler.engine.rules.queries import Select
from reconciler.engine.rules.scans import (
    Gatherer,
    Measured,
    Probe,
    Progress,
    Task,
    failing,
    run_select,
)
from reconciler.engine.rules.selections import Selection
from reconciler.engine.rules.sources import Files
from reconciler.engine.rules.spill import Scratch
from reconciler.engine.rules.tallies import Distinct
from reconciler.engine.tasks import Executor
from reconciler.lake.snapshot import Snapshot
from reconciler.metrics import buffers, hashing
from reconciler.metrics.segments import Array
from reconciler.model.rule_memory import Remembered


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
        for probe in dict.fromkeys(probes):
            results[probe] = Measured()
            with failing(results[probe]):
                results[probe], files = self._known(probe)
                # A query has a value of no rows too, such as a count of 0.
                if isinstance(probe.measure, Select) and not results[probe].groups:
                    results[probe] = run_select(probe, self.source(probe.selection))
                elif files.any():
                    unread[probe] = files
        scans: dict[Probe, Array] = {}
        for probe, files in unread.items():
            scans[probe.scanned] = scans.get(probe.scanned, files) | files
        with Scratch() as scratch:
            gatherer = Gatherer(scratch)
            gatherer.scan(self._tasks(scans), self._executor, self._progress)
            for probe, found in gatherer.finish(list(unread), self._executor).items():
                # A collector that served another measure too may have read all of the scope.
                is_the_rest = np.array_equal(unread[probe], scans[probe.scanned])
                results[probe] = (
                    results[probe].merged(found, probe.measure) if is_the_rest else found
                )
        for probe, measured in results.items():
            if not measured.error and not isinstance(probe.measure, Bytes):
                self._remember(probe, measured)
        return results

    def source(self, selection: Selection) -> Files:
        files = self._snapshot.files(np.flatnonzero(self._files_of(selection)))
        return Files(self._snapshot.reader(), files)

    def _known(self, probe: Probe) -> tuple[Measured, Array]:
        """What is known without reading, and the files that remain to be read."""
        measure, files = probe.measure, self._files_of(probe.selection)
        if isinstance(measure, Bytes):
            return self._sizes(probe.selection, files), np.zeros_like(files)
        known = Measured()
        fingerprint = self._fingerprint(probe)
        if earlier := self.to_remember.get(fingerprint) or self._remembered.get(fingerprint):
            appended = self._appended_since(earlier, files)
            if appended is not None and self._adds_up(measure, files & ~appended, appended):
                states = earlier.groups.items()
                known = Measured({group: tuple(map(Fraction, state)) for group, state in states})
                files = appended
        if isinstance(measure, Mergeable) and probe.selection.takes_whole_files(self._snapshot):
            state, files = statistics.counted(self._snapshot, measure, files)
            known = known.merged(Measured({UNGROUPED: state} if state else {}), measure)
        return known, files

    def _adds_up(self, measure: Measure, old: Array, new: Array) -> bool:
        if isinstance(measure, Mergeable) or not new.any():
            return True
        return isinstance(measure, Distinct) and statistics.keys_are_new(
            self._snapshot, measure.collector.key, old, new
        )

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
        return Measured(dict(zip(groups.names, Total(size).take(groups), strict=True)))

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
