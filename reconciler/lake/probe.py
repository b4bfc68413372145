"""Has a table changed? Answered by looking at two files, without opening the table."""

from dataclasses import dataclass
from functools import cached_property

from reconciler.lake.location import Location
from reconciler.lake.log import commit_name, commit_stamp, log_storage, version_of
from reconciler.lake.storage import Storage

# Sizes cost an object store least, but cannot tell a table from a like one made in its place.
_POLLS_BY_SIZE = 30


@dataclass(frozen=True)
class Head:
    """The newest commit. Its stamp is the same in every process, and differs in a new table."""

    version: int
    stamp: str


class Probe:
    def __init__(self, location: Location) -> None:
        self._location = location
        self._head: Head | None = None
        self._polls = 0

    def poll(self) -> Head | None:
        """None if there is no table. The log is listed only when the last head is gone."""
        head, self._polls = self._head, self._polls + 1
        by_size = not self._location.is_local and self._polls % _POLLS_BY_SIZE
        if head and by_size and self._seems_newest(head):
            return head
        # Logs are cleaned from their old end. So while our commit is there, so is any next one.
        if head is None or self._look(head.version) != head:
            head = self._find_head()
        while head is not None and (following := self._look(head.version + 1)):
            head = following
        self._head = head
        return head

    @cached_property
    def _log(self) -> Storage:
        return log_storage(self._location)

    def _seems_newest(self, head: Head) -> bool:
        size = self._log.size(commit_name(head.version))
        is_there = head.stamp.startswith(f"{size}:")
        return is_there and self._log.size(commit_name(head.version + 1)) is None

    def _look(self, version: int) -> Head | None:
        stamp = commit_stamp(self._log, version)
        return Head(version, stamp) if stamp else None

    def _find_head(self) -> Head | None:
        versions = {version_of(entry.name) for entry in self._log.list()}
        newest = max((version for version in versions if version is not None), default=None)
        # A log may consist of a checkpoint alone.
        return None if newest is None else self._look(newest) or Head(newest, "checkpoint")
