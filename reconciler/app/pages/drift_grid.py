"""One distance for each column and window, on a scale that numbers and categories share."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reconciler.app.pages.metric_names import numbers
from reconciler.app.pages.metric_tables import starts_of
from reconciler.metrics.segments import Array
from reconciler.report.measurements import DriftGrid

DISTANCE_COLUMNS = ("ks_test", "tv_distance")

_WHOLLY_DIFFERENT = 0.9
_ENOUGH_WINDOWS = 3


def distances(rows: pa.Table) -> Array:
    """Both are the largest gap between two shares: of the rows below a number, or in a set."""
    found: Array = np.fmax(numbers(rows, ("ks_test", "statistic")), numbers(rows, ("tv_distance",)))
    return found


def drift_grid(rows: pa.Table, starts: Array) -> DriftGrid:
    """The drift rows of one slice and model, over the windows with the sorted `starts`."""
    values = distances(rows)
    known = ~np.isnan(values) & np.isin(starts_of(rows), starts)
    if not known.any():
        return DriftGrid([], starts, np.empty((0, len(starts))), [])
    names = pc.dictionary_encode(rows["column_name"].combine_chunks().filter(known))
    grid = np.full((len(names.dictionary), len(starts)), np.nan)
    grid[np.asarray(names.indices), starts.searchsorted(starts_of(rows)[known])] = values[known]

    compared = (~np.isnan(grid)).sum(axis=1)
    is_noise = (compared >= _ENOUGH_WINDOWS) & (np.nanmedian(grid, axis=1) >= _WHOLLY_DIFFERENT)
    columns = np.array(names.dictionary.to_pylist(), object)
    return DriftGrid(list(columns[~is_noise]), starts, grid[~is_noise], list(columns[is_noise]))
