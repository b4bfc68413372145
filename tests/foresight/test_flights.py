"""Suggestions and anomalies on a year of real flights."""

import shutil
from datetime import date

import pyarrow as pa
import pyarrow.compute as pc
import pytest

from tests.flights import flights
from tests.project import Project

NEW_YORK = "America/New_York"
HOLIDAYS = {
    "Memorial Day": date(2013, 5, 27),
    "Independence Day": date(2013, 7, 4),
    "Labor Day": date(2013, 9, 2),
    "Thanksgiving": date(2013, 11, 28),
    "Christmas": date(2013, 12, 25),
    "New Year": date(2014, 1, 1),
}
THE_17TH = pc.field("day") == 17


def red_days(project, rule):
    results = project.api.rule_results("flights", rule)
    return {each.window_start.date() for each in results if each.status == "red"}


def test_the_snowstorm_and_the_holidays_stand_out(project):
    project.write("flights", flights().select(["time_hour", "dep_time"]))
    seasonal = {"scope": "window", "anomaly": {"strategy": "seasonal"}}
    project.monitor(
        "flights",
        timezone=NEW_YORK,
        time_series={"timestamp_col": "time_hour", "granularities": "1 day", "lookback": "all"},
        rules=[
            {"name": "cancelled", "metric": "percent_null", "column": "dep_time", **seasonal},
            {"name": "volume", "metric": "row_count", **seasonal},
        ],
    )
    project.refresh("flights")

    cancelled, volume = red_days(project, "cancelled"), red_days(project, "volume")
    assert cancelled >= {date(2013, 2, 8), date(2013, 2, 9)}
    assert date(2013, 2, 12) not in cancelled
    assert volume >= {HOLIDAYS[day] for day in ("Independence Day", "Thanksgiving", "Christmas")}
    for day in volume:
        assert min(abs(day - holiday).days for holiday in HOLIDAYS.values()) <= 4, day


@pytest.fixture(scope="module")
def half_a_year(tmp_path_factory):
    """January to June, watched by the rules that were suggested from them."""
    project = Project(tmp_path_factory.mktemp("flights"))
    project.write("flights", flights().filter(pc.field("month") <= 6))
    spec = project.api.suggest(str(project.lake / "flights"), timezone=NEW_YORK).spec
    (project.specs / "flights.yaml").write_text(spec.replace(str(project.lake), "../lake"))
    project.api.apply()
    project.refresh("flights")
    project.api.close()
    return project


@pytest.fixture
def load_july(half_a_year, project):
    def load(spoil=lambda july: july):
        """The strong rules that are then red, and whether the gate is closed."""
        shutil.copytree(half_a_year.root, project.root, dirs_exist_ok=True)
        project.write("flights", spoil(flights().filter(pc.field("month") == 7)))
        project.refresh("flights")
        latest = project.api.rule_results("flights")
        judged = [
            result
            for rule in {each.rule for each in latest if each.strength == "strong"}
            for result in project.api.rule_results("flights", rule)
            if not result.window_start or result.window_start.month == 7
        ]
        assert sum(result.rule == "daily_volume" for result in judged) == 31
        return {r.rule for r in judged if r.status != "pass"}, project.api.check("flights").blocked

    return load


def on_the_17th(column, spoil):
    def spoiled(july):
        values = pc.if_else(pc.equal(july["day"], 17), spoil(july[column]), july[column])
        return july.set_column(july.schema.get_field_index(column), column, values)

    return spoiled


def in_kilometres(miles):
    return pc.round(pc.multiply(miles, 1.609344)).cast(pa.int64())


def test_no_strong_rule_is_red_on_an_ordinary_month(load_july):
    assert load_july() == (set(), False)


@pytest.mark.parametrize(
    ("fault", "rules", "blocks"),
    [
        (on_the_17th("carrier", lambda _: None), {"null_count_carrier"}, True),
        (
            lambda july: pa.concat_tables([july, july.filter(THE_17TH)]),
            {"duplicate_count_carrier_flight_time_hour", "daily_volume"},
            True,
        ),
        (on_the_17th("distance", in_kilometres), {"distance_range", "avg_distance"}, True),
        (lambda july: july.filter(~THE_17TH), {"daily_volume", "no_missing_day"}, True),
    ],
    ids=["nulls", "loaded twice", "kilometres", "a missing day"],
)
def test_a_planted_fault_is_caught(load_july, fault, rules, blocks):
    red, blocked = load_july(fault)
    assert (red >= rules, blocked) == (True, blocks), red
