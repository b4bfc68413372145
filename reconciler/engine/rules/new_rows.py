"""The rows that one commit inserted or updated. Those that it merely copied are not new."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from reconciler.engine.rules.queries import Select
from reconciler.engine.rules.scans import Gatherer, Measured, Probe, Progress, Task, run_select
from reconciler.engine.rules.sources import Files, Source
from reconciler.engine.rules.spill import Scratch, Spool
from reconciler.engine.tasks import Executor
from reconciler.lake.files import DataFile
from reconciler.lake.log import Commit
from reconciler.lake.snapshot import Snapshot


@dataclass(frozen=True)
class _Spooled:
    spool: Spool

    def batches(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        return (batch.select(list(columns)) for batch in self.spool)


def new_rows(snapshot: Snapshot, commit: Commit, scratch: Scratch) -> Source | None:
    """None if the log alone shows that there are none."""
    added = [file for file in commit.added if file.data_change]
    removed = [file for file in commit.removed if file.data_change]
    if commit.operation in ("DELETE", "TRUNCATE") or not added:
        return None
    if commit.change_files:
        return Files(snapshot.reader(), commit.change_files, is_change_feed=True)
    if not removed or _replaces_the_table(commit):
        return Files(snapshot.reader(), added)
    spool = Spool(scratch)
    for batch in _difference(snapshot, added, removed):
        spool.add(batch)
    return _Spooled(spool)


def measure(
    probes: Iterable[Probe], source: Source, executor: Executor, progress: Progress
) -> dict[Probe, Measured]:
    unique = list(dict.fromkeys(probes))
    selects = {p: run_select(p, source) for p in unique if isinstance(p.measure, Select)}
    others = [probe for probe in unique if probe not in selects]
    scanned = list(dict.fromkeys(probe.scanned for probe in others))
    with Scratch() as scratch:
        gatherer = Gatherer(scratch)
        if isinstance(source, Files):
            gatherer.scan([Task(part, scanned) for part in source.in_tasks()], executor, progress)
        else:
            gatherer.scan_here(Task(source, scanned))
        return selects | gatherer.finish(others, executor)


def _replaces_the_table(commit: Commit) -> bool:
    """Such a write inserts all of its rows, as a change data feed would say too."""
    overwrites = str(commit.parameters.get("mode", "")).lower() == "overwrite"
    partly = commit.parameters.get("predicate") not in (None, "", "[]", [])
    return (overwrites and not partly) or "REPLACE TABLE" in (commit.operation or "")


def _difference(
    snapshot: Snapshot, added: Sequence[DataFile], removed: Sequence[DataFile]
) -> Iterator[pa.RecordBatch]:
    from reconciler.expressions import sandbox

    schema, reader = snapshot.schema, snapshot.reader()
    with sandbox.connect() as database:
        database.register("added", schema, reader.read(added, schema.names))
        database.register("removed", schema, reader.read(removed, schema.names))
        for batch in database.stream("FROM added EXCEPT ALL FROM removed"):
            yield batch.rename_columns(schema.names).cast(schema)
