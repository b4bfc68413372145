from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reconciler.model.quartz import parse_cron
from reconciler.model.schedule import Schedule
from reconciler.model.timezones import JAVA_IDS, iana_name, zone

LINES = Path(__file__).with_name("quartz_firings.txt").read_text().splitlines()[1:]
VECTORS = [line.split(" | ") for line in LINES]
NEW_YEAR = datetime(2026, 1, 1, tzinfo=UTC)


def firings(expression, zone_id="UTC", after=NEW_YEAR, count=4):
    schedule = Schedule(quartz_cron_expression=expression, timezone_id=zone_id)
    found = []
    while len(found) < count and (after := schedule.next_after(after)):
        found.append(after)
    return found


@pytest.mark.parametrize(("expression", "zone_id", "after", "expected"), VECTORS, ids=str)
def test_fires_when_quartz_does(expression, zone_id, after, expected):
    if expected in ("invalid", "never"):
        with pytest.raises(ValueError, match="never fire" if expected == "never" else None):
            parse_cron(expression)
    else:
        found = firings(expression, zone_id, datetime.fromisoformat(after))
        assert found == [datetime.fromisoformat(text) for text in expected.split()]


@pytest.mark.parametrize(
    ("unix", "quartz"),
    [
        ("0 8 * * *", "0 0 8 * * ?"),
        ("*/15 * 1 * *", "0 */15 * 1 * ?"),
        ("30 6 * * 1-5", "0 30 6 ? * MON-FRI"),
        ("0 0 * * 0,7", "0 0 0 ? * SUN,SUN"),
        ("0 0 * * 0-7", "0 0 0 ? * SUN-SAT"),
        ("0 0 * * 1-5/2", "0 0 0 ? * 2-6/2"),
        ("0 0 * * 1#2", "0 0 0 ? * MON#2"),
        ("0 0 1 * mon", "0 0 0 ? * MON"),
    ],
)
def test_unix_cron_is_refused_with_its_quartz_form(unix, quartz):
    with pytest.raises(ValueError, match="five fields") as refusal:
        parse_cron(unix)
    assert f"'{quartz}'" in str(refusal.value)
    assert firings(quartz)


def test_java_ids_follow_daylight_saving_as_java_does():
    july = datetime(2026, 7, 1, tzinfo=UTC)
    hours = {
        name: firings("0 0 12 * * ?", name, july)[0].strftime("%H:%M")
        for name in ("PST", "EST", "BST", "GMT+5:30", "GMT-8")
    }
    assert hours == {
        "PST": "19:00",
        "EST": "17:00",
        "BST": "06:00",
        "GMT+5:30": "06:30",
        "GMT-8": "20:00",
    }
    assert all(str(zone(short)) == full for short, full in JAVA_IDS.items())


@pytest.mark.parametrize("name", ["PDT", "UTC+2", "../etc/passwd", "Europe", "GMT+25", "\0"])
def test_zones_that_java_would_take_for_gmt_are_refused(name):
    with pytest.raises(ValueError, match="time zone"):
        zone(name)


def test_zone_names_ignore_case_and_a_city_gets_a_suggestion():
    assert iana_name("america/new york") == "America/New_York"
    with pytest.raises(ValueError, match="Did you mean 'Europe/Oslo'"):
        zone("Oslo")


def test_a_paused_schedule_never_fires():
    paused = Schedule(quartz_cron_expression="0 0 12 * * ?", pause_status="paused")
    assert paused.next_after(NEW_YEAR) is None


PIECES = st.sampled_from([*"*?,-/#LW0123579 ", "12", "31", "60", "MON", "jul", "2027", "²", "C"])
FIELDS = st.one_of(st.sampled_from(["*", "0", "1", "2"]), st.lists(PIECES, max_size=4).map("".join))


@settings(max_examples=300)
@given(st.lists(FIELDS, min_size=4, max_size=6), st.sampled_from([3, 5]))
def test_any_text_is_refused_or_fires_in_order(fields, unspecified):
    fields.insert(unspecified, "?")
    try:
        cron = parse_cron(" ".join(fields))
    except ValueError as error:
        assert str(error).endswith(".")
        return
    lord_howe = zone("Australia/Lord_Howe")
    first = cron.next_after(NEW_YEAR, lord_howe)
    assert first > NEW_YEAR
    assert cron.next_after(first - timedelta(microseconds=1), lord_howe) == first
