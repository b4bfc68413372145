"""Which window a row lands in: timestamp types, partitions, time zones and the look-back."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import pyarrow as pa
import pytest

from tests.accuracy.cells import Cells, check_tables, window_of
from tests.accuracy.specs import series

BERLIN = ZoneInfo("Europe/Berlin")
# Around the night in which Berlin's clocks went forward.
TIMES = [datetime(2025, 3, 29, 20, 30, tzinfo=UTC) + timedelta(hours=2 * n) for n in range(16)]


def local(time):
    return time.astimezone(BERLIN)


INSTANTS = {
    "timestamp": lambda t: t,
    "timestamp_ntz": lambda t: local(t).replace(tzinfo=None),
    "iso": lambda t: local(t).isoformat(),
    "zoneless text": lambda t: f"{local(t):%Y-%m-%d %H:%M:%S}",
    "mixed text": lambda t: f"{t:%FT%TZ}" if t.hour % 4 else f" {local(t):%Y/%-m/%-d %-H:%M} ",
    "seconds": lambda t: int(t.timestamp()),
    "milliseconds": lambda t: int(t.timestamp()) * 10**3,
    "microseconds": lambda t: int(t.timestamp()) * 10**6,
    "nanoseconds": lambda t: int(t.timestamp()) * 10**9,
    "double": lambda t: t.timestamp() + 0.25,
    "decimal": lambda t: Decimal(f"{t.timestamp():.3f}"),
    "seconds as text": lambda t: str(int(t.timestamp())),
}
DAYS = {
    "date": lambda t: local(t).date(),
    "date as text": lambda t: f"{local(t):%F}",
    "compact date": lambda t: int(f"{local(t):%Y%m%d}"),
    "compact date as text": lambda t: f"{local(t):%Y%m%d}",
}
PARTITIONS = ("timestamp", "timestamp_ntz", "iso", "seconds", *DAYS)


def watch(project, granularities, timezone="UTC", column="at", **more):
    project.monitor(
        "events",
        time_series=series(column, granularities, **more),
        timezone=timezone,
        columns={"include": "n"},
    )
    return project.refresh("events")


def check(project, times, granularities, zone=UTC, first=0):
    """The column `n` numbers the rows, so its metrics tell which of them a window holds."""
    rows = pa.table({"n": range(first, first + len(times))})
    check_tables(project, "events", Cells(rows, times, granularities, zone=zone))


@pytest.mark.parametrize(
    ("form", "partitioned"),
    [*((form, False) for form in INSTANTS | DAYS), *((form, True) for form in PARTITIONS)],
)
def test_timestamps_of_every_type(project, form, partitioned):
    written = [*map((INSTANTS | DAYS)[form], TIMES), None]
    partition_by = ["at"] if partitioned else None
    project.write("events", {"at": written, "n": range(17)}, partition_by=partition_by)
    granularities = ["1 day"] if form in DAYS else ["1 hour", "1 day"]
    refresh = watch(project, granularities, "Europe/Berlin")
    check(project, TIMES, granularities, BERLIN)
    assert "1 row had no usable timestamp in 'at'" in refresh.message


def test_a_timestamp_in_a_struct(project):
    project.write("events", {"meta": [{"At": time} for time in TIMES], "n": range(16)})
    watch(project, ["1 day"], column="meta.at")
    check(project, TIMES, ["1 day"])


@pytest.mark.parametrize(
    ("zone", "day", "hours"),
    [
        ("America/New_York", date(2025, 3, 9), 23),
        ("America/New_York", date(2025, 11, 2), 25),
        ("America/Havana", date(2025, 3, 9), 23),
        ("Australia/Lord_Howe", date(2025, 4, 6), 24.5),
        ("Asia/Kathmandu", date(2024, 12, 31), 24),
    ],
)
def test_windows_follow_the_local_clock(project, zone, day, hours):
    midnight = datetime(day.year, day.month, day.day, tzinfo=ZoneInfo(zone)).astimezone(UTC)
    times = [midnight + timedelta(minutes=30 * n) for n in range(-3, 53)]
    project.write("events", {"at": times, "n": range(len(times))})
    granularities = ["1 hour", "1 day", "1 week", "1 month", "1 year"]
    watch(project, granularities, zone)
    check(project, times, granularities, ZoneInfo(zone))
    days = project.profile("events", granularity="1 day", column_name=":table")
    (row,) = (row for row in days if row["window"]["start"] == midnight)
    assert (row["count"], row["window"]["end"]) == (2 * hours, midnight + timedelta(hours=hours))


def test_short_windows_include_their_start_and_not_their_end(project):
    edge = datetime(2025, 6, 1, 10, 30, tzinfo=UTC)
    times = [edge + timedelta(microseconds=n) for n in (-1, 0, 299_999_999, 300_000_000, 10**9)]
    project.write("events", {"at": times, "n": range(5)})
    watch(project, ["5 minutes", "30 minutes"])
    check(project, times, ["5 minutes", "30 minutes"])


def test_windows_of_several_weeks_are_counted_from_the_first_monday_of_1970(project):
    monday = datetime(1970, 1, 5, tzinfo=UTC) + timedelta(weeks=2 * 1440)
    times = [monday + timedelta(days) for days in (-1, 0, 13, 14)]
    project.write("events", {"at": times, "n": range(4)})
    watch(project, ["2 weeks"])
    rows = project.profile("events", column_name=":table")
    counts = {(row["window"]["start"] - monday).days: row["count"] for row in rows}
    assert counts == {-14: 1, 0: 2, 14: 1}


def test_the_first_and_last_years_stand_for_no_time(project):
    never = [datetime(1, 1, 1, tzinfo=UTC), datetime(9999, 12, 31, tzinfo=UTC)]
    project.write("events", {"at": [*TIMES, *never], "n": range(18)})
    refresh = watch(project, ["1 day", "1 year"], "Europe/Berlin")
    check(project, TIMES, ["1 day", "1 year"], BERLIN)
    assert "2 rows had no usable timestamp" in refresh.message


@pytest.mark.parametrize("granularities", [["1 day"], ["1 day", "1 week", "1 month"]], ids=str)
def test_the_look_back_leaves_no_window_partial(project, granularities):
    noon = datetime.now(UTC).replace(hour=12, minute=0, second=0, microsecond=0)
    times = [noon - timedelta(hours=12 * n) for n in range(120)]
    project.write("events", {"at": times, "n": range(120)})
    # The look-back ends at noon, half a day from either edge of a window.
    lookback = datetime.now(UTC) - (noon - timedelta(10))
    refresh = watch(project, granularities, lookback=f"{lookback // timedelta(minutes=1)} minutes")
    horizon = min(window_of(noon - timedelta(10), each)[0] for each in granularities)
    assert f"{sum(time < horizon for time in times)} rows from before" in refresh.message
    cells = Cells(pa.table({"n": range(120)}), times, granularities)
    cells.positions = {key: rows for key, rows in cells.positions.items() if key.start >= horizon}
    check_tables(project, "events", cells)


def test_a_refresh_says_what_to_change_when_no_row_is_recent_enough(project):
    project.write("events", {"at": TIMES, "n": range(16)})
    assert "lookback: all" in watch(project, ["1 day"], lookback="30 days").message
    watch(project, ["1 day"])
    check(project, TIMES, ["1 day"])
