"""Windows on a local clock, and timestamps as people store them."""

from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reconciler.metrics.instants import to_micros
from reconciler.metrics.windows import HOUR, Windows, micros, moment
from reconciler.model.granularity import Granularity

BERLIN = ZoneInfo("Europe/Berlin")
SIZES = ["5 minutes", "30 minutes", "1 hour", "1 day", "1 week", "3 weeks", "1 month", "1 year"]
CHANGES = {
    "Europe/Berlin": "2025-10-26T01:00Z",
    "America/New_York": "2026-03-08T07:00Z",
    "America/Sao_Paulo": "2018-11-04T03:00Z",  # This day has no midnight.
    "America/Havana": "2025-11-02T05:00Z",  # This one has two.
    "America/St_Johns": "2010-11-07T02:31Z",  # Back across midnight.
    "Australia/Lord_Howe": "2026-04-04T15:00Z",  # By half an hour.
    "Pacific/Apia": "2011-12-30T10:00Z",  # A whole day is skipped.
    "Asia/Kathmandu": "2026-01-01T00:00Z",
}


def at(text):
    return micros(datetime.fromisoformat(text))


def windows(size, zone=BERLIN):
    return Windows(Granularity.parse(size), zone)


@pytest.mark.parametrize(
    ("noon", "start", "hours"),
    [
        ("2025-03-30T12:00Z", "2025-03-29T23:00Z", 23),
        ("2025-10-26T12:00Z", "2025-10-25T22:00Z", 25),
    ],
)
def test_days_on_which_the_clocks_change(noon, start, hours):
    days = windows("1 day")
    assert days.start_of(at(noon)) == at(start)
    assert days.end_of(at(start)) == at(start) + hours * HOUR
    assert len(windows("1 hour").starts(at(start), days.end_of(at(start)) - 1)) == hours


@pytest.mark.parametrize("zone", CHANGES)
@given(
    size=st.sampled_from(SIZES), offsets=st.lists(st.integers(-30 * HOUR, 30 * HOUR), min_size=1)
)
def test_windows_tile_time_around_a_change(zone, size, offsets):
    cut, instants = windows(size, ZoneInfo(zone)), np.array(offsets) + at(CHANGES[zone])
    starts, positions = cut.assign(instants)
    own = starts[np.zeros(len(instants), int) if positions is None else positions]
    for instant, start in zip(instants.tolist(), own.tolist(), strict=True):
        end = cut.end_of(start)
        assert cut.start_of(instant) == start <= instant < end
        assert (cut.start_of(end), cut.before(end)) == (end, start)


def test_weeks_start_on_monday_and_hours_on_the_local_hour():
    instant = at("2026-01-01T10:20Z")
    assert moment(windows("1 week", UTC).start_of(instant)).date() == date(2025, 12, 29)
    assert (
        moment(windows("4 weeks", UTC).start_of(instant)).date() - date(1970, 1, 5)
    ).days % 28 == 0
    assert windows("1 hour", ZoneInfo("Asia/Kathmandu")).start_of(instant) == at(
        "2026-01-01T10:15Z"
    )


NOON = datetime(2026, 7, 1, 10, tzinfo=UTC)
MIDNIGHT = NOON - timedelta(hours=12)
SECONDS = int(NOON.timestamp())


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (datetime(2026, 7, 1, 12), NOON),
        (datetime(2025, 10, 26, 2, 30), datetime(2025, 10, 26, 0, 30, tzinfo=UTC)),
        (date(2026, 7, 1), MIDNIGHT),
        *((SECONDS * 1000**power, NOON) for power in range(4)),
        (SECONDS + 0.25, NOON + timedelta(seconds=0.25)),
        (20260701, MIDNIGHT),
        ("20260701", MIDNIGHT),
        (20260701120000, NOON),
        ("20260701120000", NOON),
        (20260701126000, None),
        *((253_402_300_799 * 1000**power, None) for power in range(3)),
        (str(SECONDS), NOON),
        ("2026-07-01", MIDNIGHT),
        ("2026-07-01T10:00:00Z", NOON),
        ("2026-07-01 12:00:00", NOON),
        (" 2026/7/1 12:00 ", NOON),
        ("2026-07-01T05:30:00.123456789-04:30", NOON + timedelta(microseconds=123456)),
        ("2026-07-01 10:00:00 UTC", NOON),
        *((unusable, None) for unusable in ["2026-02-30", "01/02/2026", "soon", "", 20261399]),
        *((unusable, None) for unusable in [float("nan"), date.max, datetime.min]),
    ],
)
def test_timestamps_of_every_type(value, expected):
    assert to_micros(pa.array([value, None]), BERLIN).to_pylist() == [expected, None]
    if isinstance(value, str):
        mixed = pa.array([value, "n/a"]).dictionary_encode()
        assert to_micros(mixed, BERLIN).to_pylist() == [expected, None]
