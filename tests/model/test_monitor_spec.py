import pytest

from reconciler.model.monitor import MonitorSpec

SERIES = {"timestamp_col": "at", "granularities": ["1 hour", "1 day"]}
BASE = {"table_name": "t", "time_series": SERIES, "slicing_exprs": ["a", "b"]}
NOON = {"quartz_cron_expression": "0 0 12 * * ?"}


def spec(**fields):
    return MonitorSpec.model_validate(BASE | fields)


@pytest.mark.parametrize(
    "fields",
    [
        {"owner": "sales"},
        {"schedule": NOON},
        {"rules": {"metric": "row_count", "expect": "> 5"}},
        {"notifications": {"on_alert": {"channels": "oncall"}}},
        {"time_series": SERIES | {"judge_after": "1h"}},
        {"time_series": SERIES | {"granularities": ["1d", "60 minutes", "daily"]}},
        {"slicing_exprs": ["b", "a"]},
        {"timezone": "utc"},
    ],
)
def test_these_keep_the_metrics(fields):
    assert spec(**fields).metrics_hash() == spec().metrics_hash()


@pytest.mark.parametrize(
    "fields",
    [
        {"timezone": "PST"},
        {"slicing_exprs": "a"},
        {"columns": {"exclude": "email"}},
        {"time_series": SERIES | {"lookback": "all"}},
        {"time_series": None, "snapshot": {}},
    ],
)
def test_these_invalidate_the_metrics(fields):
    assert spec(**fields).metrics_hash() != spec().metrics_hash()


def test_a_schedule_switches_commit_triggers_off_unless_they_are_asked_for():
    assert spec().on_commit
    assert not spec(schedule=NOON).on_commit
    assert spec(schedule=NOON, on_commit="yes").on_commit


@pytest.mark.parametrize("text", ["2026-01-31", "20260131", "2026-01-31T00:00:00+01:00"])
def test_a_starting_time_without_a_zone_is_in_the_monitors(text):
    start = spec(timezone="Europe/Berlin", starting_timestamp=text).starting_timestamp
    assert start.isoformat() == "2026-01-31T00:00:00+01:00"


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"snapshot": {}}, "one kind of profile"),
        ({"time_series": None}, "nothing to measure"),
        ({"starting_version": 0, "starting_timestamp": "2026-01-01"}, "not both"),
        ({"rules": [{"metric": "null_count", "column": "a"}] * 2}, "named 'null_count_a'"),
        ({"assets_dir": "/a/../../b"}, "cannot contain"),
        ({"output_prefix": "../x"}, "cannot be a name"),
        ({"slicing_exprs": [f"a > {n}" for n in range(51)]}, "at most 50"),
    ],
)
def test_incoherent_specs_are_refused(fields, reason):
    with pytest.raises(ValueError, match=reason):
        spec(**fields)
