"""What keeps an output table small however often it is written: merging, checkpoints, vacuum."""

import time
from bisect import bisect_right
from collections.abc import Iterator, Sequence

from reconciler.lake.files import DataFile
from reconciler.lake.log import commit_times, log_storage, read_commits, version_of
from reconciler.lake.snapshot import Snapshot
from reconciler.lake.sources import resolve
from reconciler.lake.staging import StagedFile, staged_at
from reconciler.lake.storage import Entry, Storage

# Files are merged with others of their tier, so a row is rewritten only a few times in all.
_TIER_LIMITS = (128 << 10, 1 << 20, 8 << 20)
_FILES_TO_MERGE = 8
_CHECKPOINT_COMMITS = 10
# A query that has just begun may still need a replaced file. Its grace ends with either limit.
_GRACE_COMMITS = 10
_GRACE_SECONDS = 3600


def worth_merging(files: Sequence[DataFile]) -> Iterator[list[DataFile]]:
    """Groups of small files of like size, oldest first, so that windows stay together."""
    tiers: list[list[DataFile]] = [[] for _ in _TIER_LIMITS]
    for file in sorted(files, key=lambda file: file.path):
        tier = bisect_right(_TIER_LIMITS, file.size)
        if tier < len(tiers) and file.deletion_vector is None:
            tiers[tier].append(file)
    return (tier for tier in tiers if len(tier) >= _FILES_TO_MERGE)


def is_tidying_due(log: Sequence[Entry]) -> bool:
    checkpoints = _checkpoints(log)
    since = checkpoints[-1] if checkpoints else 0
    recent = [entry for entry in log if (version_of(entry.name) or 0) >= since]
    is_overdue = min(entry.modified for entry in recent) < time.time() - _GRACE_SECONDS
    return max(commit_times(log)) - since >= _CHECKPOINT_COMMITS or is_overdue


def tidy(table: Snapshot, log: Sequence[Entry], just_published: Sequence[StagedFile]) -> None:
    """Safe to interrupt anywhere: dead files go before the commits that name them do."""
    _vacuum(table, log, just_published)
    table.delta.create_checkpoint()
    settled = [
        version for version in _checkpoints(log) if version <= table.version - _GRACE_COMMITS
    ]
    if settled:
        versions = {entry.name: version_of(entry.name) for entry in log}
        log_storage(table.location).delete(
            name
            for name, version in versions.items()
            if version is not None and version < settled[-1]
        )


def _vacuum(table: Snapshot, log: Sequence[Entry], just_published: Sequence[StagedFile]) -> None:
    """Delete only what the log has removed or what we wrote: the folder may hold other files."""
    written_at = commit_times(log)

    def names(files: Sequence[DataFile]) -> set[str]:
        return {resolve(table.location, file.path)[1] for file in files}

    needed, removed = names(table.files()), set[str]()
    for commit in read_commits(table.location, table.schema, sorted(written_at)):
        is_recent = (
            commit.version > table.version - _GRACE_COMMITS
            and written_at[commit.version] > time.time() - _GRACE_SECONDS
        )
        (needed if is_recent else removed).update(names(commit.removed))

    # A file that was staged after those just published may belong to the next publication.
    horizon = min((staged_at(file.name) or 0 for file in just_published), default=0)
    storage = Storage(table.location)
    storage.delete(
        name
        for name, _, _ in storage.list()
        if name not in needed and (name in removed or (staged_at(name) or horizon) < horizon)
    )


def _checkpoints(log: Sequence[Entry]) -> list[int]:
    """Only those in one piece: one in several parts may be incomplete."""
    return [version_of(name) or 0 for name, _, _ in log if name.endswith(".checkpoint.parquet")]
