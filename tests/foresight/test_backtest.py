"""`plan --backtest`, on histories whose verdicts can be counted by hand."""

import json
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from reconciler.cli import plan_view
from reconciler.model.errors import ReconcilerError

VOLUME = {"name": "volume", "metric": "row_count"}
DAILY = {"timestamp_col": "day", "granularities": ["1 day"], "judge_after": "0"}


def day(ago):
    return datetime.now(UTC).date() - timedelta(ago)


def write_days(project, unusual, **options):
    """100 rows on each of the last 40 days, but for those that are named."""
    days = [day(ago) for ago in range(40, 0, -1) for _ in range(unusual.get(ago, 100))]
    project.write("t", {"day": days, "id": range(len(days))}, **options)


def backdate(project, days_ago):
    """Make each commit that many days old."""
    commits = sorted((project.lake / "t" / "_delta_log").glob("*.json"))
    for file, ago in zip(commits, days_ago, strict=True):
        actions = [json.loads(line) for line in file.read_text().splitlines()]
        instant = datetime.now(UTC) - timedelta(ago)
        for action in actions:
            if "commitInfo" in action:
                action["commitInfo"]["timestamp"] = int(instant.timestamp() * 1000)
        file.write_text("\n".join(map(json.dumps, actions)))


def backtests(project, period="30 days", **fields):
    project.declare("t", **fields)
    (change,) = project.api.plan(backtest=period).changes
    return {each.rule: each for each in change.backtests}


def counts(tally):
    return tally.judged, tally.orange, tally.red


def test_windows_before_and_after_agree_with_a_real_refresh(project):
    write_days(project, {35: 0, 20: 0, 10: 60, 5: 85})
    window = VOLUME | {"scope": "window"}
    untouched = {"metric": "null_count", "column": "day"}
    project.monitor("t", time_series=DAILY, rules=[window | {"expect": "> 0"}, untouched])
    edited = window | {"change": {"against": "7 day average", "orange": "10%", "red": "30%"}}
    found = backtests(project, time_series=DAILY, rules=[edited, untouched])

    assert list(found) == ["volume"]
    assert counts(found["volume"].before) == (30, 0, 1)
    assert counts(found["volume"].after) == (30, 1, 2)
    assert found["volume"].after.latest == tuple(str(day(ago)) for ago in (20, 10, 5))

    project.api.apply()
    project.refresh("t")
    real = Counter(each.status for each in project.api.rule_results("t", "volume"))
    assert (real["orange"], real["red"]) == (1, 2)


def test_a_sliced_window_rule_beside_an_old_form_that_no_longer_binds(project):
    days = [day(ago) for ago in (3, 3, 2, 2, 1, 1)]
    rows = {"day": days, "shop": list("ababab"), "price": [1, 1, 1, 9, 1, 1]}
    project.write("t", rows | {"cost": [1] * 6})
    rule = {"name": "dear", "metric": "max", "scope": "window", "expect": "< 5"}
    monitor = {"time_series": DAILY, "slicing_exprs": ["shop"]}
    project.monitor("t", **monitor, rules=[rule | {"column": "cost"}])
    project.write("t", rows, "overwrite", schema_mode="overwrite")

    rules = [
        rule | {"column": "price", "slice": "shop=b"},
        rule | {"name": "other", "column": "PRICE", "slice": "shop=a"},
    ]
    found = backtests(project, **monitor, rules=rules)
    assert (counts(found["dear"].after), counts(found["other"].after)) == ((3, 0, 1), (3, 0, 0))
    assert found["dear"].before.errors == 1


def test_partitions_of_a_table_that_was_loaded_at_once(project):
    write_days(project, {20: 0, 10: 300}, partition_by=["day"])
    change = {"against": "1 day", "red": "50%"}
    rule = VOLUME | {"partition": "day=$[yyyy-mm-dd-1]", "change": change}
    found = backtests(project, rules=[rule])["volume"]

    assert (found.before, found.after.unit, counts(found.after)) == (None, "partition", (30, 0, 2))
    # The day after a bad one has no baseline, and is not red.
    assert (found.after.latest, found.after.undecided) == ((f"day={day(20)}", f"day={day(10)}"), 2)


def test_commits_and_versions_of_the_period(project):
    for ids in ([None, 1], [2], [None, 3], [4]):
        project.write("t", {"id": ids})
    project.table("t").delete("id is null")
    project.table("t").optimize.compact()
    backdate(project, [50, 9, 8, 7, 6, 5])
    nulls = {"metric": "null_count", "column": "id"}
    found = backtests(project, rules=[nulls, nulls | {"name": "new", "scope": "new_rows"}])

    assert (counts(found["new"].after), found["new"].after.latest) == ((3, 0, 1), ("commit 2",))
    assert counts(found["null_count_id"].after) == (4, 0, 3)


def test_freshness_is_judged_between_commits_too(project):
    for _ in range(3):
        project.write("t", {"id": [1]})
    backdate(project, [20.5, 5.5, 0.5])
    (found,) = backtests(
        project, "10 days", rules=[{"metric": "freshness", "expect": "< 2 days"}]
    ).values()
    # Ten daily looks and two commits. It was stale 9 to 6, and 3 to 1, days ago.
    assert counts(found.after) == (12, 0, 7)


def test_a_schedule_sets_the_runs_and_groups_count_once(project):
    project.write("t", {"shop": ["a", "b"]})
    backdate(project, [5])
    rule = VOLUME | {"group_by": ["shop"], "expect": "> 1"}
    schedule = {"quartz_cron_expression": "0 0 0/6 * * ?"}
    assert counts(backtests(project, rules=[rule], schedule=schedule)["volume"].after) == (
        20,
        0,
        20,
    )


def test_what_cannot_be_replayed_is_said(project):
    for value in (1, 2):
        project.write("t", {"id": [value]}, "overwrite")
    project.table("t").vacuum(0, dry_run=False, enforce_retention_duration=False)
    rules = [
        {"metric": "max", "column": "id", "expect": "< 9"},
        VOLUME | {"scope": "window", "expect": "> 0"},
    ]
    found = backtests(project, snapshot={}, rules=rules)
    assert (found["max_id"].after.judged, found["volume"].after.judged) == (1, 0)
    assert "vacuumed" in found["max_id"].notes[0] and "snapshot" in found["volume"].notes[0]


def test_every_form_shows_it_and_nothing_is_written(project):
    write_days(project, {3: 0})
    window = VOLUME | {"scope": "window"}
    project.monitor("t", time_series=DAILY, rules=[window | {"expect": ">= 0"}])
    quarantined = {"metric": "null_count", "column": "day", "scope": "new_rows", "quarantine": True}
    project.declare("t", time_series=DAILY, rules=[window | {"expect": "> 0"}, quarantined])
    project.api.close()

    def files():
        found = (file for folder in (project.home, project.lake) for file in folder.rglob("*"))
        return {file: file.read_bytes() for file in found if file.is_file()}

    before = files()
    made = project.api.plan(backtest="7 days", out=project.root / "plan.json")
    project.api.close()
    assert files() == before

    for view in (plan_view.as_text, plan_view.as_markdown):
        assert "before: 0 red, 0 orange of 7 windows" in view(made)
        assert f"after:  1 red, 0 orange of 7 windows (latest: {day(3)})" in view(made)
    printed = json.loads(project.run("plan", "--backtest", "7d", "--json").stdout)
    assert [each["after"]["red"] for each in printed["changes"][0]["backtests"]] == [1, 0]
    assert project.api.apply(project.root / "plan.json").changes == made.changes


@pytest.mark.parametrize("period", ["soon", "0", "1 month"])
def test_a_period_that_is_none_is_refused(project, period):
    with pytest.raises(ReconcilerError, match="backtest: "):
        project.api.plan(backtest=period)
