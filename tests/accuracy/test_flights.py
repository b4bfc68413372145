"""A year of real flights, by day and by month, against NumPy and SciPy."""

from zoneinfo import ZoneInfo

import numpy as np

from tests.accuracy.cells import Cells, check_tables
from tests.accuracy.specs import series
from tests.flights import flights

NEW_YORK = ZoneInfo("America/New_York")
# The first and last days, a blizzard, and the days on which the clocks changed.
DAYS = {(1, 1), (2, 9), (3, 10), (11, 3), (12, 31)}


def slices_of(rows):
    delays = rows["dep_delay"].to_pylist()
    late = [None if delay is None else str(delay > 15).lower() for delay in delays]
    return {"origin": rows["origin"].to_pylist(), "dep_delay > 15": late}


def is_checked_in_full(key):
    """SciPy would take minutes over all 2,600 cells. The others are checked by their counts."""
    day = key.start.astimezone(NEW_YORK)
    if key.granularity == "1 month":
        return key.slice_key is None or day.month == 3
    return (day.month, day.day) in DAYS


def test_profile_and_drift(project):
    rows = flights()
    assert len(rows) == 336_776
    reference = rows.take(np.arange(0, len(rows), 7)).drop_columns("time_hour")
    for first in range(0, len(rows), 120_000):
        project.write("flights", rows.slice(first, 120_000))
    project.write("reference", reference)
    granularities = ["1 day", "1 month"]
    project.monitor(
        "flights",
        time_series=series("time_hour", granularities),
        timezone="America/New_York",
        slicing_exprs=["origin", "dep_delay > 15"],
        baseline_table_name=str(project.lake / "reference"),
    )
    project.refresh("flights")
    times = rows["time_hour"].to_pylist()
    cells = Cells(rows, times, granularities, slices_of(rows), zone=NEW_YORK)
    baseline = Cells(reference, slices=slices_of(reference))
    check_tables(project, "flights", cells, baseline, chosen=is_checked_in_full)
