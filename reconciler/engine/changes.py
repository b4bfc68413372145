"""What happened to a table's files since they were last summarised.

The answer is the difference between the ledger and the live files, which is right after any kind of
commit and needs no log. The log, where it still exists, adds two things: which files only moved in
a compaction, and which new files hold nothing but new rows.

Listing the live files costs more as the table grows, so after a few appends the log alone answers.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from reconciler.engine import ledger as ledgers
from reconciler.engine.manifest import Coverage
from reconciler.lake.errors import LogExpiredError, UnreadableTableError
from reconciler.lake.files import DataFile
from reconciler.lake.log import Commit
from reconciler.lake.snapshot import Snapshot
from reconciler.metrics.segments import Array

Compaction = tuple[Array, Array]

_FEW_COMMITS = 16
# Only a listing has the statistics by which files from before the look-back stay unopened.
_FEW_BYTES = 256 << 20


@dataclass(frozen=True)
class Changes:
    """`kept` and `removed` split the ledger. `rewritten` files may repeat rows of removed ones.

    A file that was appended and then compacted is still read by itself, as that reads only its own
    rows. The compactions `after_reading` then bring the ledger up to the live files.

    `departed` files were appended too, but whatever is left of their rows is in rewritten ones.
    """

    kept: Array
    removed: Array
    appended: list[DataFile]
    rewritten: list[DataFile]
    after_reading: list[Compaction] = field(default_factory=list)
    departed: list[DataFile] = field(default_factory=list)
    needed_listing: bool = True

    @property
    def only_appends(self) -> bool:
        return not (len(self.removed) or self.rewritten or self.after_reading)


def recent_appends(old: Coverage, snapshot: Snapshot) -> Changes | None:
    """None unless the log shows that nothing happened but a few small appends, if any."""
    if snapshot.version - old.version > _FEW_COMMITS:
        return None
    commits = _commits(snapshot, old.version) if snapshot.follows(old.version, old.stamp) else None
    if commits is None or not all(_appends(c) or not (c.added or c.removed) for c in commits):
        return None
    files = list(dict.fromkeys(file for commit in commits for file in commit.added))
    # delta-rs reads more spellings of partition values than we do.
    values = (each for file in files for each in file.partition.items())
    unparsed = any(value.type != snapshot.schema.field(name).type for name, value in values)
    if unparsed or sum(file.size for file in files) > _FEW_BYTES:
        return None
    # A writer may add a live file again, to give it statistics.
    new = list(compress(files, ~np.isin(ledgers.ids_of(files), old.ledger["file"])))
    return Changes(old.ledger, ledgers.EMPTY, new, [], needed_listing=False)


def changes_since(old: Coverage, snapshot: Snapshot, *, follow_appends: bool) -> Changes:
    """`follow_appends` allows appended files to be read in place of what a compaction made."""
    ledger = old.ledger
    live = ledgers.ids(snapshot.keys)
    new = ~np.isin(live, ledger["file"])
    all_live = bool(np.isin(ledger["file"], live).all())
    # In a trimmed window it matters whether new files hold new rows, or restored ones.
    if all_live and not (len(old.trimmed) and new.any()):
        return Changes(ledger, ledgers.EMPTY, snapshot.files(np.flatnonzero(new)), [])
    commits = _commits(snapshot, old.version) or []
    appended = {
        file_id: file
        for commit in filter(_appends, commits)
        for file_id, file in zip(ledgers.ids_of(commit.added).tolist(), commit.added, strict=True)
    }
    rows_went = any(commit.changes_data and commit.removed for commit in commits)
    readable = set(appended) if follow_appends and not rows_went else set()
    at_once, later = _followable(commits, set(ledger["file"].tolist()), readable)

    unseen = np.setdiff1d(np.array(list(appended), np.uint64), ledger["file"])
    ledger = ledgers.compacted(ledger, at_once)
    sources, products = (np.concatenate([live[:0], *(each[i] for each in later)]) for i in (0, 1))
    new = ~np.isin(live, ledger["file"]) & ~np.isin(live, products)
    files = snapshot.files(np.flatnonzero(new))
    is_append = np.isin(live[new], unseen) | (all_live and not commits)
    dead = sources[~np.isin(sources, ledger["file"]) & ~np.isin(sources, products)]
    stays = np.isin(ledger["file"], live) | np.isin(ledger["file"], sources)
    return Changes(
        kept=ledger[stays],
        removed=ledger[~stays],
        appended=[appended[file] for file in dead.tolist()] + list(compress(files, is_append)),
        rewritten=list(compress(files, ~is_append)),
        after_reading=later,
        departed=[appended[file] for file in np.setdiff1d(unseen, np.append(live, dead)).tolist()],
    )


def _commits(snapshot: Snapshot, after: int) -> list[Commit] | None:
    try:
        return list(snapshot.commits(after))
    except (LogExpiredError, UnreadableTableError):
        return None


def _appends(commit: Commit) -> bool:
    return commit.changes_data and not commit.removed and commit.operation != "RESTORE"


def _followable(
    commits: list[Commit], covered: set[int], readable: set[int]
) -> tuple[list[Compaction], list[Compaction]]:
    """The compactions whose inputs are all summarised, and those for which they soon will be."""
    at_once: list[Compaction] = []
    later: list[Compaction] = []
    for inputs, outputs in (each for commit in commits for each in _compactions(commit)):
        moved = set(inputs.tolist())
        if moved <= covered:
            at_once.append((inputs, outputs))
            covered -= moved
            covered.update(outputs.tolist())
        elif all(file in covered or file in readable for file in moved):
            later.append((inputs, outputs))
            readable.update(outputs.tolist())
    return at_once, later


def _compactions(commit: Commit) -> Iterator[Compaction]:
    """Rows stay within their partition, unless the commit partitioned the table anew."""
    if commit.changes_data or not commit.removed:
        return
    partitions: dict[str, tuple[list[DataFile], list[DataFile]]] = defaultdict(lambda: ([], []))
    for side, files in enumerate((commit.removed, commit.added)):
        for file in files:
            partitions[str(sorted(file.partition.items()))][side].append(file)
    if not all(inputs and outputs for inputs, outputs in partitions.values()):
        partitions = {"": (list(commit.removed), list(commit.added))}
    for inputs, outputs in partitions.values():
        yield ledgers.ids_of(inputs), ledgers.ids_of(outputs)
