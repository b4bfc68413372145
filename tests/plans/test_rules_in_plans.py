"""A plan binds rules to their table, and costs next to nothing when there is no change."""

import subprocess
import sys
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from sqlalchemy import event
from sqlalchemy.engine import Engine

from reconciler.model.problems import SpecError
from tests.plans.specs import RULE, actions, applied, fields, messages, snapshot, stored, write
from tests.project import COMMAND

SPEC = """rule_sets:
  shared:
    - {metric: null_count, column: regoin}
monitors:
  a:
    table_name: ../lake/a
    time_series: {timestamp_col: at, granularities: 1 day}
    rule_sets: [shared]
    rules:
      - {metric: avg, column: region, expect: "> 0"}
      - metric: failed_rows
        must: amont > 0
      - {metric: percent_nul, column: amount, scope: window, expect: "< 5"}
      - {metric: row_count, scope: window, granularity: 1 hour, expect: "> 0"}
      - {metric: null_count, column: amount, partition: "day=$[yyyymmdd]"}
      - {metric: max, column: amount, expect: "< 9"}
"""


def test_every_rule_that_does_not_bind_is_an_error_with_its_place(project):
    project.write("a", {"at": [datetime(2025, 1, 1)], "region": ["eu"], "amount": [1]})
    (project.specs / "m.yaml").write_text(SPEC)
    with pytest.raises(SpecError) as raised:
        project.api.plan()
    expected = {
        3: "Did you mean 'region'?",
        10: "'region' is string",
        12: "Did you mean 'amount'?",
        13: "Did you mean 'percent_null'?",
        14: "one of the monitor's: 1 day",
        15: "no column 'day'",
    }
    found = {problem.line: problem.message for problem in raised.value.problems}
    assert found.keys() == expected.keys()
    assert all(words in found[line] for line, words in expected.items()), found


def test_a_required_column_of_any_type_can_be_added_and_removed(project):
    def requiring(*columns):
        return {"a": snapshot("a", rules=[{"metric": "schema", "required": columns}])}

    one, two = {"id": None}, {"id": None, "amount": None}
    applied(project, monitors=requiring(*one))
    for old, new in ((one, two), (two, one)):
        (change,) = applied(project, monitors=requiring(*new)).changes
        assert fields(change) == {"rules[schema].required": (old, new)}
        assert stored(project)["a"].spec.rules[0].required == new


def test_taking_away_the_granularity_of_a_rule_is_an_error(project):
    project.write("a", {"at": [datetime(2025, 1, 1)]})

    def monitor(*granularities):
        rule = {"metric": "row_count", "scope": "window", "granularity": "1 hour", "expect": "> 0"}
        series = {"timestamp_col": "at", "granularities": granularities}
        return {"a": {"table_name": "../lake/a", "time_series": series, "rules": [rule]}}

    applied(project, monitors=monitor("1 hour", "1 day"))
    with pytest.raises(SpecError, match=r"rules\[0\].granularity"):
        applied(project, monitors=monitor("1 day"))


def test_a_rule_that_its_table_broke_does_not_stand_in_the_way_of_another(project):
    project.write("a", {"id": [1], "key": [1]})
    applied(project, monitors={"a": snapshot("a", rules=[RULE])})
    project.write("a", {"key": [1]}, "overwrite", schema_mode="overwrite")
    plan = applied(project, monitors={"a": snapshot("a", rules=[RULE, RULE | {"column": "key"}])})
    assert actions(plan) == {"a": "update"}
    assert "rules[0].column: There is no column 'id'" in messages(plan, "warning")


def test_a_referenced_table_that_is_not_there_yet_is_a_warning(project):
    project.write("a", {"id": [1]})
    rule = {"metric": "missing_references", "column": "id", "references": "../lake/b"}
    plan = applied(project, monitors={"a": snapshot("a", rules=[rule])})
    assert "rules[0]: There is no Delta table" in messages(plan, "warning")


def test_a_partition_is_resolved_in_the_monitors_zone_even_offline(project):
    def note():
        yesterday = datetime.now(ZoneInfo("Pacific/Kiritimati")) - timedelta(1)
        return (f"Rule null_count_id would now judge dt={yesterday:%Y%m%d}.",)

    rules = [RULE | {"partition": "dt=$[yyyymmdd-1]"}]
    write(project, monitors={"a": snapshot("a", rules=rules, timezone="Pacific/Kiritimati")})
    earlier = note()
    assert project.api.plan(offline=True).changes[0].notes in (earlier, note())


def test_a_plan_without_changes_stays_light(project):
    def queries(count):
        monitors = {f"m{i}": snapshot(f"t{i}", rules=[RULE]) for i in range(count)}
        applied(project, monitors=monitors)
        made = []

        def note(connection, cursor, statement, *more):
            made.append(statement)

        event.listen(Engine, "before_cursor_execute", note)
        try:
            assert not project.api.plan().has_changes
        finally:
            event.remove(Engine, "before_cursor_execute", note)
        return len(made)

    assert 0 < queries(1) == queries(50)
    done = subprocess.run(
        [sys.executable, "-X", "importtime", COMMAND, "plan", "--backtest", "7d"],
        env=project.environment(),
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "sqlalchemy" in imported
    assert not imported & {"pyarrow", "numpy", "duckdb", "alembic", "deltalake", "apprise"}
