"""The anomaly strategies on seeded series, where we know which values are odd."""

import math
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from reconciler.model.rules import RuleSpec
from reconciler.rules.series import Series
from reconciler.rules.verdicts import Point

BERLIN = ZoneInfo("Europe/Berlin")
MONDAY = datetime(2025, 1, 6, tzinfo=BERLIN)
DAY, HOUR = timedelta(days=1), timedelta(hours=1)
WEEK = [1, 1.05, 1.05, 1, 0.95, 0.5, 0.4]

each_strategy = pytest.mark.parametrize("strategy", ["seasonal", "zscore", "rate_of_change"])


def verdicts(values, anomaly, times=None, step=DAY):
    rule = RuleSpec.model_validate({"metric": "row_count", "scope": "window", "anomaly": anomaly})
    series, found = Series(rule, BERLIN, step=step), []
    times = times or [MONDAY + position * DAY for position in range(len(values))]
    for at, value in zip(times, map(Fraction, values), strict=True):
        found.append(series.judge(at, value))
        series.add(Point(at, value, found[-1].status != "red"))
    return found


def reds(*arguments, **options):
    return [i for i, each in enumerate(verdicts(*arguments, **options)) if each.status == "red"]


def weekly(days, seed=0, level=lambda day: 1000, noise=0.04):
    random = np.random.default_rng(seed)
    return [level(day) * WEEK[day % 7] * random.normal(1, noise) for day in range(days)]


@each_strategy
@pytest.mark.parametrize("history", [[100, 102, 98, 101, 99, 100, 100], [5] * 7])
def test_a_value_is_no_part_of_its_own_baseline(strategy, history):
    *early, last = verdicts([*history, 10 * history[0]], strategy)
    assert ({each.status for each in early}, last.status) == ({"no_baseline"}, "red")
    assert verdicts([*history, history[0]], strategy)[-1].status == "pass"


def test_the_first_band_of_a_z_score_is_the_mean_and_its_deviations():
    history = [100, 120, 80, 110, 90, 105, 95]
    last = verdicts([*history, 100], {"strategy": "zscore", "deviations": 3})[-1]
    mean, deviation = np.mean(history), np.std(history, ddof=1)
    assert (last.lower, last.upper) == pytest.approx((mean - 3 * deviation, mean + 3 * deviation))


# A step holds the noise of two days, which can hide a drop on a quiet Sunday.
@pytest.mark.parametrize(
    ("strategy", "may_miss"), [("seasonal", set()), ("zscore", set()), ("rate_of_change", {90})]
)
def test_false_alarms_are_rare_and_spikes_are_found(strategy, may_miss):
    false_alarms, spikes = 0, {60: 2, 61: 2, 90: 0.3, 125: 2, 150: 0}
    for seed in range(10):
        values = [v * spikes.get(day, 1) for day, v in enumerate(weekly(200, seed))]
        found = set(reds(values, strategy))
        assert found >= spikes.keys() - may_miss
        false_alarms += len(found - spikes.keys())
    assert false_alarms <= 0.005 * 10 * 200


@each_strategy
def test_a_mondays_volume_is_odd_on_a_sunday_and_the_next_day_is_fine(strategy):
    values = weekly(70)
    values[55] = 1000
    assert reds(values, strategy) == [55]


@pytest.mark.parametrize(
    "level", [lambda d: 1000 + 15 * d, lambda d: 1000 * 1.015**d, lambda d: 4000 - 15 * d]
)
def test_a_trend_is_followed(level):
    for seed in range(3):
        values = weekly(200, seed, level)
        values[170] *= 0.5
        assert reds(values, "seasonal") == [170]


@pytest.mark.parametrize("strategy", ["seasonal", "zscore"])
@pytest.mark.parametrize("factor", [2, 0.35])
def test_a_lasting_shift_is_red_for_a_week_and_then_normal(strategy, factor):
    values = weekly(150, level=lambda day: 1000 * (factor if day >= 70 else 1))
    assert reds(values, strategy) == list(range(70, 77))


@pytest.mark.parametrize("strategy", ["seasonal", "zscore"])
def test_the_end_of_a_long_incident_is_no_new_one(strategy):
    values = weekly(120, level=lambda day: 2000 if 70 <= day < 80 else 1000)
    assert reds(values, strategy) == list(range(70, 77))


@each_strategy
def test_an_outage_never_becomes_normal(strategy):
    values = weekly(130, level=lambda day: 0 if 70 <= day < 100 else 1000, noise=0.02)
    assert reds(values, strategy) == list(range(70, 100))


def test_empty_weekends_are_normal_and_an_empty_tuesday_is_not():
    values = [value * (day % 7 < 5 and day != 50) for day, value in enumerate(weekly(70))]
    assert reds(values, "seasonal") == [50]


def test_a_total_that_stalls_or_jumps_is_red_on_that_day_alone():
    loads = weekly(100)
    loads[60], loads[80] = 0, 2 * loads[80]
    assert reds((10**7 + np.cumsum(loads)).tolist(), "rate_of_change") == [60, 80]


def test_gaps_do_not_shift_the_season():
    days = [day for day in range(100) if day % 11 != 10]
    values = weekly(100)
    assert reds([values[d] for d in days], "seasonal", [MONDAY + d * DAY for d in days]) == []


@pytest.mark.parametrize("strategy", ["seasonal", "zscore"])
@pytest.mark.parametrize("first", [datetime(2025, 3, 3), datetime(2025, 9, 29)])
def test_hours_follow_the_wall_clock_across_daylight_saving(strategy, first):
    def usual(at):
        local = at.astimezone(BERLIN)
        daytime = max(0, math.sin((local.hour - 6) / 16 * math.pi))
        return (60 + 900 * daytime) * WEEK[local.weekday()]

    start = first.replace(tzinfo=BERLIN).astimezone(UTC)
    times = [start + hours * HOUR for hours in range(6 * 7 * 24)]
    values = np.random.default_rng(0).poisson([usual(at) for at in times]).tolist()
    quiet_night, busy_noon = 36 * 24 + 3, 37 * 24 + 12
    values[quiet_night], values[busy_noon] = 0, values[busy_noon] * 3 // 2

    found = set(reds(values, strategy, times, HOUR))
    assert found >= {quiet_night, busy_noon}
    assert len(found) <= 2 + 0.003 * len(times)


def test_direction_orange_and_the_least_deviation():
    def status(value, **settings):
        history = [100, 104, 96, 102, 98, 103, 97]  # The deviation is 3.1.
        return verdicts([*history, value], settings)[-1].status

    assert (status(200, direction="down"), status(50, direction="down")) == ("pass", "red")
    assert (status(200, direction="up"), status(50, direction="up")) == ("red", "pass")
    assert (status(111), status(111, orange_deviations=3)) == ("pass", "orange")
    assert status(109, deviations=1) == "pass"
    assert status(109, deviations=1, min_deviation=5) == "red"


@each_strategy
@pytest.mark.parametrize("scale", [1e-300, -1, 1e300])
def test_the_scale_of_a_series_does_not_matter(strategy, scale):
    values = weekly(70)
    values[50] *= 3
    assert reds([value * scale for value in values], strategy) == [50]
