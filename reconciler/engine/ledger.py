"""Which data files the stored summaries cover, and which windows each of them has rows in.

A ledger is an array with up to a few entries for each file, each a span of windows. A span may
cover more than the file holds, never less. For a snapshot, the windows are groups of files.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from reconciler.engine.clock import NEVER
from reconciler.lake.files import DataFile
from reconciler.metrics import hashing, segments
from reconciler.metrics.segments import Array

# `earliest` is the time of the file's first row, and only a lower bound unless `measured`.
SPAN = np.dtype(
    [("file", "<u8"), ("first", "<i8"), ("last", "<i8"), ("earliest", "<i8"), ("measured", "?")]
)
EMPTY = np.empty(0, SPAN)

# A file with a few late rows in it must not seem to touch every window in between.
_SPANS_PER_FILE = 16


def ids(keys: pa.Array) -> Array:
    return hashing.hash_values(keys)


def ids_of(files: Sequence[DataFile]) -> Array:
    return ids(pa.array([file.key for file in files], pa.string()))


def spans(files: Array, first: Array | int, last: Array | int, earliest: Array | int) -> Array:
    ledger = np.empty(len(files), SPAN)
    ledger["file"], ledger["first"], ledger["last"] = files, first, last
    ledger["earliest"], ledger["measured"] = earliest, True
    return ledger


def without_windows(files: Array, earliest: Array | int = NEVER) -> Array:
    return spans(files, NEVER, -NEVER, earliest)


def of_files(ledger: Array, files: Array) -> Array:
    chosen: Array = ledger[np.isin(ledger["file"], files)]
    return chosen


def except_files(ledger: Array, files: Array) -> Array:
    others: Array = ledger[~np.isin(ledger["file"], files)]
    return others


def updated(ledger: Array, *newer: Array) -> Array:
    """With the entries of the files in `newer` in place of their old ones."""
    added = np.concatenate(newer)
    return np.concatenate([except_files(ledger, added["file"]), added])


def files_in(ledger: Array, windows: Array) -> Array:
    """The files that may have rows in any of the sorted `windows`."""
    inside = windows.searchsorted(ledger["last"], "right") > windows.searchsorted(ledger["first"])
    return np.unique(ledger["file"][inside])


def windows_of(ledger: Array, windows: Array) -> Array:
    """Those of the sorted `windows` in which the ledger's files may have rows."""
    ledger = ledger[ledger["first"] <= ledger["last"]]
    opened = np.bincount(windows.searchsorted(ledger["first"]), minlength=len(windows) + 1)
    closed = np.bincount(windows.searchsorted(ledger["last"], "right"), minlength=len(windows) + 1)
    covered: Array = windows[np.cumsum(opened - closed)[:-1] > 0]
    return covered


def condensed(ledger: Array, step: int) -> Array:
    """Join each file's spans where at most `step` apart, and further if there are too many."""
    ledger = ledger.take(np.lexsort((ledger["first"], ledger["file"])))
    files = segments.runs_of(ledger["file"])
    earliest = segments.reduce(np.minimum, ledger["earliest"], files)
    ledger["earliest"] = segments.spread(earliest, files)
    # An entry without windows sorts last, and is needed only by a file that has no other.
    needed = ledger["first"] != NEVER
    needed[files[:-1]] = True
    ledger, files = ledger[needed], segments.after_filter(needed, files)
    starts = np.zeros(len(ledger), bool)
    starts[files[:-1]] = True
    for span in segments.spans(files, segments.sizes(files) > 1):
        gaps = ledger["first"][span][1:] - np.maximum.accumulate(ledger["last"][span])[:-1]
        widest = np.argsort(-gaps, kind="stable")[: _SPANS_PER_FILE - 1]
        starts[span][widest[gaps[widest] > step] + 1] = True
    joined = np.append(np.flatnonzero(starts), len(ledger))
    result: Array = ledger.take(joined[:-1])
    result["last"] = segments.reduce(np.maximum, ledger["last"], joined)
    return result


def compacted(ledger: Array, compactions: Sequence[tuple[Array, Array]]) -> Array:
    """After the rows of some files have moved to others, each of which may hold any of them."""
    if not compactions:
        return ledger
    involved = np.concatenate([inputs for inputs, _ in compactions])
    moving = np.sort(of_files(ledger, involved), order="file")
    runs = segments.runs_of(moving["file"])
    entries = {int(moving["file"][span.start]): moving[span] for span in segments.spans(runs)}
    for inputs, outputs in compactions:
        pooled = np.concatenate([EMPTY, *(entries.pop(file) for file in inputs.tolist())])
        pooled["file"], pooled["measured"] = 0, False
        pooled = condensed(pooled, 0)
        for file in outputs.tolist():
            entries[file] = pooled.copy()
            entries[file]["file"] = file
    return np.concatenate([except_files(ledger, involved), *entries.values()])


def narrowed(ledger: Array, files: Array, low: Array, high: Array, step: int) -> Array:
    """Tighten what was inherited in a compaction, given bounds on the times in each file."""
    ledger = ledger.copy()
    vague = np.flatnonzero(~ledger["measured"] & np.isin(ledger["file"], files))
    by_id = np.argsort(files)
    positions = by_id[files.searchsorted(ledger["file"][vague], sorter=by_id)]
    ledger["first"][vague] = np.maximum(ledger["first"][vague], low[positions] - step + 1)
    ledger["last"][vague] = np.minimum(ledger["last"][vague], high[positions])
    ledger["earliest"][vague] = np.maximum(ledger["earliest"][vague], low[positions])
    return ledger
