"""What recent commits did to a table. Each is read from the log at most once."""

from reconciler.lake.errors import LogExpiredError
from reconciler.lake.log import Commit
from reconciler.lake.snapshot import Snapshot
from reconciler.model.rule_results import CommitInfo

# Further back than this, reading the log saves little over reading the table.
MAX_COMMITS = 1000


def info(commit: Commit) -> CommitInfo:
    operation = commit.operation or "unknown operation"
    return CommitInfo(version=commit.version, operation=operation, timestamp=commit.timestamp)


class CommitLog:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._after = snapshot.version
        self._changes: list[Commit] = []

    def changes_since(self, version: int) -> list[Commit] | None:
        """The later commits that changed data. None if that cannot be told."""
        if not 0 <= self._snapshot.version - version <= MAX_COMMITS:
            return None
        if version < self._after:
            try:
                older = self._snapshot.commits(version, self._after)
                self._changes[:0] = [commit for commit in older if commit.changes_data]
            except LogExpiredError:
                return None
            self._after = version
        return [commit for commit in self._changes if commit.version > version]

    def last_change(self, seen: int | None, known: CommitInfo | None) -> CommitInfo | None:
        """The newest commit that changed data, given that it was `known` at version `seen`."""
        floor = -1 if seen is None else seen
        for version in range(self._snapshot.version, floor, -1):
            try:
                commit = next(self._snapshot.commits(version - 1, version))
            except LogExpiredError:
                return known
            if commit.changes_data:
                return info(commit)
        return known
