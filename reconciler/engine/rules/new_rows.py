"""The rows that one commit inserted or updated. Those that it merely copied are not new."""

from collections.abc import Iterable

from reconciler.engine.rules import rewrites
from reconciler.engine.rules.queries import Select
from reconciler.engine.rules.scans import Gatherer, Measured, Probe, Progress, Task, run_select
from reconciler.engine.rules.sources import Files, Source
from reconciler.engine.rules.spill import Scratch
from reconciler.engine.tasks import Executor
from reconciler.lake.log import Commit
from reconciler.lake.snapshot import Snapshot


def new_rows(
    snapshot: Snapshot, commit: Commit, executor: Executor, progress: Progress
) -> Source | None:
    """None if the log alone shows that there are none."""
    reader = snapshot.reader()
    added = Files(reader, [file for file in commit.added if file.data_change])
    removed = Files(reader, [file for file in commit.removed if file.data_change])
    if commit.operation in ("DELETE", "TRUNCATE") or not added.parts:
        return None
    if commit.change_files:
        return Files(reader, commit.change_files, is_change_feed=True)
    if not removed.parts or _replaces_the_table(commit):
        return added
    return rewrites.difference(added, removed, executor, progress)


def measure(
    probes: Iterable[Probe], source: Source, executor: Executor, progress: Progress
) -> dict[Probe, Measured]:
    unique = list(dict.fromkeys(probes))
    selects = {p: run_select(p, source) for p in unique if isinstance(p.measure, Select)}
    others = [probe for probe in unique if probe not in selects]
    scanned = list(dict.fromkeys(probe.scanned for probe in others))
    with Scratch() as scratch:
        gatherer = Gatherer(scratch)
        gatherer.scan([Task(part, scanned) for part in source.in_tasks()], executor, progress)
        return selects | gatherer.finish(others, executor)


def _replaces_the_table(commit: Commit) -> bool:
    """Such a write inserts all of its rows, as a change data feed would say too."""
    overwrites = str(commit.parameters.get("mode", "")).lower() == "overwrite"
    partly = commit.parameters.get("predicate") not in (None, "", "[]", [])
    return (overwrites and not partly) or "REPLACE TABLE" in (commit.operation or "")
