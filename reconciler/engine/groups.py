"""Bring the summary of a whole table up to date: a snapshot's, or a baseline's.

Files are summarised in groups, so that a delete costs only the groups that it touches.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from reconciler.engine import index as indexes
from reconciler.engine import ledger as ledgers
from reconciler.engine.changes import Changes
from reconciler.engine.manifest import NO_WINDOWS, Coverage
from reconciler.engine.scan import Task
from reconciler.engine.scanner import TASK_BYTES, Scanner, Summarised
from reconciler.lake.files import DataFile
from reconciler.metrics.segments import Array

# In a large table the groups grow instead of their number, which bounds the stored summaries.
_GROUPS = 256


def update(
    scanner: Scanner,
    old: Coverage,
    changes: Changes,
    full: bool,
    save: Callable[[Coverage], None] | None = None,
) -> tuple[Coverage, bool]:
    """The new coverage, and whether its rows differ from the old one's."""
    packs, layout, version = scanner.packs, scanner.binding.layout, scanner.snapshot.version
    stored = indexes.windows_of(old.index)
    stale, again = _stale(changes.kept if full else changes.removed, changes.kept, stored)
    stale = stored if full else stale
    kept = ledgers.except_files(changes.kept, again)
    files = [*scanner.files(again), *changes.appended, *changes.rewritten]
    current = old.but(version=version, stamp=scanner.snapshot.stamp)
    if not (files or len(stale) or len(old.unsettled)):
        return current.but(ledger=kept), False

    def save_progress(summarised: Summarised) -> None:
        if save and changes.only_appends and not full:
            save(old.plus(summarised.index, ledgers.updated(kept, summarised.ledger), version))

    untouched = indexes.replaced(old.index, stale, indexes.EMPTY)
    tasks = list(_tasks(scanner, files, untouched, last=int(stored.max(initial=0))))
    summarised = scanner.summarise(tasks, save=save_progress)
    index = indexes.replaced(old.index, stale, summarised.index)

    only_grew = not (len(stale) or len(old.unsettled))
    parts = np.concatenate([old.total, summarised.index]) if only_grew else index
    total = packs.merge(parts, layout, np.zeros(len(parts), np.int64))
    ledger = ledgers.compacted(ledgers.updated(kept, summarised.ledger), changes.after_reading)
    index = packs.tidied(packs.settle(index, layout), layout)
    return current.but(ledger=ledger, index=index, total=total, unsettled=NO_WINDOWS), True


def _stale(removed: Array, kept: Array, groups: Array) -> tuple[Array, Array]:
    """The groups to make again, and their live files. A compacted file ties groups together."""
    stale = ledgers.windows_of(removed, groups)
    while True:
        files = ledgers.files_in(kept, stale)
        tied = np.union1d(stale, ledgers.windows_of(ledgers.of_files(kept, files), groups))
        if len(tied) == len(stale):
            return stale, files
        stale = tied


def _tasks(scanner: Scanner, files: Sequence[DataFile], index: Array, last: int) -> Iterator[Task]:
    """Fill up the last group, then start new ones. Files of one partition tend to go together."""
    # The sizes of the old files are guessed from their rows, which spares listing them.
    new_bytes = sum(file.size for file in files)
    row_bytes = new_bytes / max(sum(file.rows or 0 for file in files), 1)
    limit = max(TASK_BYTES, (index["rows"].sum() * row_bytes + new_bytes) / _GROUPS)
    group, size = last, index["rows"][index["window"] == last].sum() * row_bytes
    gathered: list[DataFile] = []
    for file in sorted(files, key=lambda each: (str(each.partition), each.size, each.path)):
        if size and size + file.size > limit:
            yield from scanner.tasks(gathered, group)
            group, size, gathered = group + 1, 0, []
        gathered.append(file)
        size += file.size
    yield from scanner.tasks(gathered, group)
