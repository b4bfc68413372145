"""What the log's statistics tell exactly, so that files need not be read for it."""

from fractions import Fraction

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reconciler.engine.rules.frames import Column
from reconciler.engine.rules.measures import Mergeable, Outcomes, Rows, State
from reconciler.engine.rules.row_tests import Missing
from reconciler.lake.snapshot import Snapshot
from reconciler.metrics.columns import Kind, kind_of
from reconciler.metrics.segments import Array


def counted(snapshot: Snapshot, measure: Mergeable, files: Array) -> tuple[State, Array]:
    """The measure's state for those of the files that tell it, and the files that do not."""
    positions = np.flatnonzero(files)
    if isinstance(measure, Rows):
        counts = [file.rows for file in snapshot.files(positions)]
    elif column := _whose_nulls_are_counted(measure):
        nulls = snapshot.null_counts(column.path).take(positions).to_pylist()
        # A count includes the rows that a deletion vector has since removed.
        pairs = zip(snapshot.files(positions), nulls, strict=True)
        counts = [None if count and file.deletion_vector else count for file, count in pairs]
    else:
        return (), files
    untold = np.zeros_like(files)
    untold[positions] = [count is None for count in counts]
    total = Fraction(sum(filter(None, counts)))
    if not total:
        return (), untold
    return (total,) if isinstance(measure, Rows) else (total, Fraction(0)), untold


def keys_are_new(snapshot: Snapshot, key: tuple[Column, ...], old: Array, new: Array) -> bool:
    """Whether no key of the new files can be in the old ones, as with rising ids or new dates."""

    def has_moved_on(column: Column) -> bool:
        low, high = snapshot.bounds(column.path)
        low, high = low.filter(new), high.filter(old)
        if low.null_count or high.null_count or pa.types.is_floating(column.type):
            return False
        nulls = snapshot.null_counts(column.path).filter(new).fill_null(1)
        has_nulls = len(key) > 1 and pc.sum(nulls).as_py()
        return not has_nulls and bool(pc.greater(pc.min(low), pc.max(high)).as_py())

    return any(has_moved_on(column) for column in key if _is_plain(column))


def _whose_nulls_are_counted(measure: Mergeable) -> Column | None:
    test = measure.test if isinstance(measure, Outcomes) else None
    if isinstance(test, Missing) and len(test.key) == 1 and _is_plain(test.key[0]):
        return test.key[0]
    return None


def _is_plain(column: Column) -> bool:
    """Writers disagree about the statistics of nested values."""
    return len(column.path) == 1 and kind_of(column.type) in (Kind.NUMBER, Kind.TEXT, Kind.INSTANT)
