"""Where the summaries of windows are.

An index is an array of entries, each saying that a pack holds a summary of some of a window's rows.
Adding rows to windows is joining two indexes; `Packs.settle` then merges each window's entries.
"""

from collections.abc import Iterator

import numpy as np

from reconciler.metrics import segments
from reconciler.metrics.segments import Array
from reconciler.metrics.summary import Summary

_FIELDS = ("pack", "pack_bytes", "window", "bytes", "cells", "rows", "earliest")
ENTRY = np.dtype([(name, "<i8") for name in _FIELDS])
EMPTY = np.empty(0, ENTRY)


def of_pack(pack: int, summary: Summary) -> Array:
    cells = summary.cells
    offsets = segments.runs_of(cells.windows)
    windows = cells.windows[offsets[:-1]]
    # Each slicing expression covers all rows, so only the first one's are counted.
    counted = cells.per_cell(lambda label: label.slice_key == cells.labels[0].slice_key)
    entries = np.empty(len(windows), ENTRY)
    entries["pack"], entries["window"], entries["cells"] = pack, windows, segments.sizes(offsets)
    entries["bytes"] = segments.total(summary.cell_bytes(), offsets)
    entries["pack_bytes"] = entries["bytes"].sum()
    entries["rows"] = segments.total(summary.rows.count * counted, offsets)
    entries["earliest"] = segments.reduce(np.minimum, summary.rows.earliest, offsets)
    return entries


def in_windows(index: Array, windows: Array) -> Array:
    chosen: Array = index[np.isin(index["window"], windows)]
    return chosen


def windows_of(index: Array) -> Array:
    return np.unique(index["window"])


def rows_in(index: Array, windows: Array) -> Array:
    """How many rows the index has in each of the sorted `windows`."""
    own = in_windows(index, windows)
    return np.bincount(windows.searchsorted(own["window"]), own["rows"], len(windows))


def replaced(index: Array, windows: Array, entries: Array) -> Array:
    """With `entries` in place of whatever was there for `windows`, in order of window."""
    joined = np.concatenate([index[~np.isin(index["window"], windows)], entries])
    return joined.take(np.argsort(joined["window"], kind="stable"))


def pages(windows: Array, weights: Array, limit: float) -> Iterator[Array]:
    """Positions, in order of window, in runs of about `limit` in weight that split no window."""
    order = np.argsort(windows, kind="stable")
    runs = segments.runs_of(windows[order])
    page = segments.from_sizes(weights[order])[runs[:-1]] // limit
    return (order[span] for span in segments.spans(runs[segments.runs_of(page)]))
