"""Conditions, changes, statuses and strengths."""

from datetime import timedelta
from fractions import Fraction

import pyarrow as pa
import pytest

from tests.rules.orders import rule, utc

MARCH_1 = utc(2025, 3, 1, 0, 5)
LEVELS = {"orange": "10%", "red": "50%"}


def load(orders, **days_before):
    """`d3=20` is a partition of 20 rows for the day three days before 1 March."""
    labels = {f"{MARCH_1 - timedelta(int(key[1:])):%Y%m%d}": n for key, n in days_before.items()}
    column = [label for label, rows in labels.items() for _ in range(rows)]
    orders.write({"dt": column, "x": range(len(column))}, partition_by=["dt"])


def volume(**change):
    return rule("row_count", partition="dt=$[yyyymmdd]", change={**LEVELS, **change})


def test_the_threshold_vector(orders):
    vector = {220: "pass", 221: "orange", 300: "orange", 301: "red", 180: "pass", 99: "red"}
    orders.write(
        {
            "dt": ["20250228", "20250301"] * 6,
            "x": [n for v in vector for n in (200, v)],
            "case": [v for v in vector for _ in "ab"],
        }
    )

    def statuses(direction):
        change = {"against": "1 day", "direction": direction, **LEVELS}
        each = rule("sum", "x", partition="dt=$[yyyymmdd]", group_by="case", change=change)
        return {result.value: result.status for result in orders.tried(each, at=MARCH_1)}

    assert statuses("both") == vector
    assert statuses("up") == vector | {99: "pass"}
    assert statuses("down") == dict.fromkeys(vector, "pass") | {99: "red"}


@pytest.mark.parametrize(
    ("before", "after", "direction", "status"),
    [
        (100, 110, "both", "pass"),
        (0, 0, "both", "pass"),
        (0, 1, "both", "red"),
        (-100, -50, "down", "pass"),
        (-100, -50, "up", "orange"),
    ],
)
def test_changes_from_zero_and_from_below_it(orders, before, after, direction, status):
    orders.write({"dt": ["20250228", "20250301"], "x": [before, after]})
    change = {"against": "1 day", "direction": direction, **LEVELS}
    each = rule("sum", "x", partition="dt=$[yyyymmdd]", change=change)
    assert orders.statuses(each, at=MARCH_1) == [status]


def test_earlier_partitions_are_measured_if_they_were_never_judged(orders):
    load(orders, d0=20, d1=20, d2=22, d3=18, d7=16, d30=8)
    against = ["1 day", "7 days", "30 days", "7 day average", "previous run", "5 days"]
    results = orders.tried(*(volume(against=each) for each in [*against, against[:3]]), at=MARCH_1)
    assert [(result.status, result.baseline) for result in results] == [
        ("pass", 20),
        ("orange", 16),
        ("red", 8),
        ("pass", 19),
        ("pass", 20),
        ("no_baseline", None),
        ("red", 8),
    ]
    assert "is 20, up 150% from 8 (30 days ago); red beyond 50%" in results[2].explanation


def test_a_red_day_is_no_baseline(orders):
    load(orders, d0=20, d1=2, d2=20)
    orders.monitor(volume(against=["1 day"]))
    assert orders.verdict(at=MARCH_1 - timedelta(1)).status == "red"
    check = orders.check(at=MARCH_1)
    assert (check.results[0].status, check.exit_code) == ("no_baseline", 0)


def test_an_anomaly_learns_from_earlier_partitions(orders):
    usual = {f"d{n}": 5 if (MARCH_1 - timedelta(n)).weekday() == 6 else 50 for n in range(1, 43)}
    load(orders, d0=5, **usual)
    each = rule("row_count", partition="dt=$[yyyymmdd]", anomaly="seasonal")
    saturday, sunday = MARCH_1, MARCH_1 - timedelta(6)
    assert [orders.statuses(each, at=at) for at in (saturday, sunday)] == [["red"], ["pass"]]


def test_a_retry_is_not_compared_with_itself(orders):
    orders.write({"x": range(100)})
    orders.monitor(rule("row_count", change=LEVELS))
    assert [orders.verdict().status for _ in range(2)] == ["no_baseline"] * 2
    orders.write({"x": range(100)})
    orders.refresh()
    orders.delta.optimize.compact()
    assert [(r.status, r.baseline) for r in (orders.verdict(), orders.verdict())] == [
        ("red", 100)
    ] * 2


def test_the_whole_table_against_stored_days_survives_an_edited_threshold(orders):
    orders.write({"x": range(100)})
    orders.monitor(rule("row_count", change={"against": "1 day", **LEVELS}))
    orders.check(at=MARCH_1)
    orders.write({"x": range(20)})
    assert orders.verdict(at=MARCH_1 + timedelta(1)).status == "orange"
    orders.monitor(rule("row_count", change={"against": "1 day", "red": 19}))
    assert orders.verdict(at=MARCH_1 + timedelta(1)).status == "red"
    orders.monitor(rule("row_count", where="x > 0", change={"against": "1 day", "red": 19}))
    assert orders.verdict(at=MARCH_1 + timedelta(1)).status == "no_baseline"


def test_conditions(orders):
    orders.write({"x": [0.1, 0.1, 0.1, None], "single": pa.array([0.1] * 4, pa.float32())})
    cases = [
        (rule("max", "x", expect="<= 0.1"), "pass"),
        (rule("max", "single", expect="= 0.1"), "pass"),
        (rule("stddev", "x", expect=0), "pass"),
        (rule("row_count", expect="between 4 and 9"), "pass"),
        (rule("row_count", expect="not between 1 and 4"), "red"),
        (rule("row_count", expect="!= 4"), "red"),
        (rule("null_count", "x", expect="<= 25%"), "pass"),
        (rule("null_count", "x", expect="< 25%"), "red"),
        (rule("null_percent", "x", expect="< 25"), "red"),
        (rule("table_size", expect="< 1 MB"), "pass"),
        (rule("row_count", thresholds={"orange": "> 3", "red": "> 4"}), "orange"),
        (rule("row_count", thresholds={"orange": "> 2", "red": "> 3"}), "red"),
        (rule("row_count", thresholds={"orange": "> 4"}), "pass"),
    ]
    rules, statuses = zip(*cases, strict=True)
    assert orders.statuses(*rules) == list(statuses)


def test_what_alerts_and_what_blocks(orders):
    orders.write({"x": [1], "none": pa.nulls(1, pa.int64()), "big": [2**62]})
    kinds = {
        "pass": rule("row_count", expect=1),
        "orange": rule("row_count", thresholds={"orange": "> 0"}),
        "red": rule("row_count", expect=0),
        "no_data": rule("avg", "none", expect=0),
        "no_data tolerated": rule("avg", "none", expect=0, on_empty="pass"),
        "no_baseline": rule("row_count", change=LEVELS),
        "error": rule("failed_rows", must="big * big > 0"),
    }
    rules = [
        {**each, "name": f"{strength} {kind}", "strength": strength}
        for kind, each in kinds.items()
        for strength in ("strong", "weak")
    ]
    orders.monitor(*rules)
    results = orders.check().results
    assert [result.status for result in results] == [each["name"].split()[1] for each in rules]
    assert [result.rule for result in results if result.blocks] == ["strong red", "strong no_data"]
    assert {name for name, _ in orders.alerts()} == {
        "strong orange",
        *(f"{s} {kind}" for s in ("strong", "weak") for kind in ("red", "no_data", "error")),
    }
    codes = {
        each["name"]: orders.check(rules=each["name"], dry_run=True).exit_code for each in rules
    }
    assert {name: code for name, code in codes.items() if code} == {
        "strong red": 2,
        "strong no_data": 2,
        "strong error": 1,
    }


def test_an_absent_partition_is_judged_by_a_check_but_not_by_a_refresh(orders):
    load(orders, d1=1)
    orders.monitor(rule("row_count", partition="dt=$[yyyymmdd]", expect="> 0"))
    orders.refresh()
    assert ([result.status for result in orders.history("row_count")], orders.alerts()) == (
        ["pending"],
        [],
    )
    assert (orders.verdict().status, len(orders.alerts())) == ("red", 1)
    orders.refresh()
    assert (orders.history("row_count")[-1].status, len(orders.alerts())) == ("red", 1)


def test_a_backfill_leaves_tonights_incidents_alone(orders):
    orders.write({"dt": ["20250228"], "at": [MARCH_1 - timedelta(1)]})
    orders.monitor(
        rule("row_count", partition="dt=$[yyyymmdd]", expect="> 0"),
        rule("freshness", "at", expect="< 2 hours"),
    )
    assert orders.check(at=MARCH_1).blocked
    assert not orders.check(at=MARCH_1 - timedelta(1)).blocked
    assert orders.alerts() == [("freshness_at", ""), ("row_count", "dt=20250301")]
    orders.write({"dt": ["20250301"], "at": [MARCH_1]})
    assert not orders.check(at=MARCH_1).blocked
    assert orders.alerts() == []


def test_the_incident_of_a_group_ends_with_the_group(orders):
    orders.write({"shop": ["a", "b", "c"], "x": [None, None, 1]})
    orders.monitor(rule("null_count", "x", group_by="shop"))
    orders.check()
    assert orders.alerts() == [("null_count_x", "shop=a"), ("null_count_x", "shop=b")]
    orders.delta.delete("shop = 'a'")
    orders.check()
    assert orders.alerts() == [("null_count_x", "shop=b")]


def test_partitions_of_any_type_and_depth(orders):
    times = [utc(2025, 2, 28, 23, 30), utc(2025, 2, 28, 5), utc(2025, 2, 1), utc(2025, 3, 1)]
    rows = {"at": times, "day": [t.date() for t in times], "hh": [t.hour for t in times]}
    orders.write(rows, partition_by=["day", "hh"])
    expected = {
        "day=$[yyyymmdd-1]": 2,
        "day=$[yyyy-mm-dd-1/24]/hh=$[hh24-1/24]": 1,
        "day='${yyyymmdd}' AND hh='05'": 1,
        "day=$[add_months(yyyymm,-1)]": 3,
        "at=$[yyyymmddhh24-1/24]": 1,
        "NOTAPARTITIONTABLE": 4,
    }
    found = orders.values(*(rule("row_count", partition=text) for text in expected), at=MARCH_1)
    assert found == list(map(Fraction, expected.values()))
