"""What can go wrong between us and a table."""

from reconciler.model.errors import NotFoundError, ReconcilerError


class StorageError(ReconcilerError):
    """The disk or the object store refused a request, or could not be reached."""


class MissingFileError(StorageError):
    """A file is gone. For a data file, the usual cause is a vacuum."""


class TableNotFoundError(NotFoundError):
    """There is no Delta log at the location."""


class UnreadableTableError(ReconcilerError):
    """The table is damaged, or uses something that we cannot read correctly."""


class LogExpiredError(ReconcilerError):
    """The commit that was asked for has been cleaned out of the log."""


class ForeignTableError(ReconcilerError):
    """The place for one of our output tables holds a table that is not ours to write to."""
