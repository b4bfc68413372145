"""Summaries of a single column, made the way a scan makes them."""

import numpy as np
import pyarrow as pa

from reconciler.engine import pack_format
from reconciler.metrics.cells import Cells, Segment
from reconciler.metrics.columns import Column
from reconciler.metrics.drift import Comparison
from reconciler.metrics.grouping import Grouping
from reconciler.metrics.layout import Layout
from reconciler.metrics.profile import Profile
from reconciler.metrics.schema import drift_schema, profile_schema
from reconciler.metrics.summary import Summary


def layout_of(values):
    type_ = values.type.value_type if pa.types.is_dictionary(values.type) else values.type
    return Layout((Column("x", ("x",), type_, str(type_)),))


def summarise(values, windows=None):
    windows = np.zeros(len(values), int) if windows is None else np.asarray(windows)
    distinct, grouping = Grouping.by(windows)
    cells = Cells(distinct, np.zeros(len(distinct), int), (Segment(),))
    return Summary.of(
        pa.record_batch({"x": values}), layout_of(values), [(cells, grouping)], windows
    )


def stored(summary):
    return pack_format.decode(pack_format.encode(summary))


def profile_rows(summary, layout):
    """The column's row in each window."""
    profile = Profile(summary, layout)
    rows = profile.rows(profile_schema(layout), np.arange(len(profile.cells)), {}).to_pylist()
    return [row for row in rows if row["column_name"] == "x"]


def profile_of(values):
    return profile_rows(summarise(values), layout_of(values))[0]


def drift_between(current, base):
    layout = layout_of(current)
    sides = (Profile(summarise(values), layout_of(values)) for values in (current, base))
    first = np.zeros(1, int)
    return (
        Comparison(next(sides), first, next(sides), first)
        .rows(drift_schema(layout), {})
        .to_pylist()[1]
    )
