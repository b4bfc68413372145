"""Which action an edit leads to."""

import shutil
from dataclasses import replace

import pytest

from reconciler import Reconciler
from reconciler.app.drafting import draft, read_stored, request_for
from reconciler.app.plans import load_desired
from reconciler.model.problems import SpecError
from tests.plans.specs import RULE, actions, applied, fields, messages, snapshot, stored, write

SERIES = {"timestamp_col": "at", "granularities": ["1 day"]}
ORDERS = {
    "table_name": "main.sales.orders",
    "time_series": SERIES,
    "slicing_exprs": ["region", "amount > 100"],
    "rules": [RULE, {"name": "has_rows", "metric": "row_count", "expect": "> 0"}],
}
CATALOGS = {"main": {"location": "../lake"}}
CUSTOM = {
    "name": "total",
    "type": "aggregate",
    "definition": "sum(amount)",
    "input_columns": [":table"],
    "output_data_type": "double",
}


@pytest.mark.parametrize(
    ("edit", "action", "field"),
    [
        ({"owner": "sales"}, "update", "owner"),
        ({"paused": True}, "update", "paused"),
        ({"schedule": {"quartz_cron_expression": "0 0 12 * * ?"}}, "update", "schedule"),
        ({"rules": [RULE]}, "update", "rules[has_rows]"),
        ({"time_series": SERIES | {"judge_after": "1 hour"}}, "update", "time_series.judge_after"),
        ({"slicing_exprs": ["amount > 100", "region"]}, "update", "slicing_exprs"),
        ({"table_name": "../lake/sales/orders"}, "update", "table_name"),
        ({"output_prefix": "sales"}, "update", "output_prefix"),
        ({"slicing_exprs": ["region"]}, "replace", "slicing_exprs"),
        ({"timezone": "Europe/Oslo"}, "replace", "timezone"),
        ({"time_series": SERIES | {"lookback": "all"}}, "replace", "time_series.lookback"),
        ({"time_series": None, "snapshot": {}}, "replace", "snapshot"),
        ({"columns": {"exclude": ["email"]}}, "replace", "columns.exclude"),
        ({"custom_metrics": [CUSTOM]}, "replace", "custom_metrics[total]"),
        ({"baseline_table_name": "main.sales.reference"}, "replace", "baseline_table_name"),
        ({"table_name": "main.sales.refunds"}, "replace", "table_name"),
    ],
)
def test_only_what_metrics_depend_on_replaces(project, edit, action, field):
    applied(project, catalogs=CATALOGS, monitors={"orders": ORDERS})
    edited = {key: value for key, value in (ORDERS | edit).items() if value is not None}
    (change,) = applied(project, catalogs=CATALOGS, monitors={"orders": edited}).changes

    assert change.action == action
    assert {each.field: each.forces_replace for each in change.fields}[field] == (
        action == "replace"
    )
    assert project.api.show("orders").monitor_version == (action == "replace")
    assert not project.api.plan().has_changes


def test_a_threshold_shows_as_one_field_of_its_rule(project):
    def with_rules(*rules):
        return applied(project, monitors={"orders": snapshot("orders", rules=rules)})

    has_rows = {"name": "has_rows", "metric": "row_count", "expect": "> 0"}
    with_rules(has_rows)
    (change,) = with_rules(RULE, has_rows | {"expect": "> 10"}).changes
    assert fields(change).keys() == {"rules[has_rows].expect", "rules[null_count_id]"}
    assert fields(change)["rules[has_rows].expect"] == ("> 0", "> 10")


def test_reformatting_moving_and_spelling_out_defaults_change_nothing(project):
    applied(project, catalogs=CATALOGS, monitors={"orders": ORDERS})
    (project.specs / "all.json").unlink()
    (project.specs / "sales").mkdir()
    (project.specs / "sales" / "orders.yaml").write_text(
        """
monitors:
  orders:  # the same as before
    rules:
      - {expect: ">0", metric: row_count, name: has_rows, strength: STRONG}
      - {column: id, metric: null_count}
    timeout: 60 minutes
    slicing_exprs: [region, amount > 100]
    time_series: {granularities: 1 day, timestamp_col: at, lookback: 30 days}
    table_name: main.sales.orders
catalogs: {main: {location: ../lake/}}
"""
    )
    assert not project.api.apply().has_changes
    assert project.api.show("orders").source_file == "sales/orders.yaml"
    assert len(project.api.audit()) == 2


def test_another_checkout_of_the_same_specs_changes_nothing(project):
    applied(project, catalogs=CATALOGS, monitors={"orders": ORDERS, "b": snapshot("b")})
    elsewhere = shutil.copytree(project.specs, project.root / "checkout" / "specs")
    assert not Reconciler(specs=elsewhere, home=project.home).plan().has_changes


def test_a_plan_parses_only_the_stored_specs_that_differ(project):
    monitors = {name: ORDERS | {"table_name": f"../lake/{name}"} for name in "abc"}
    applied(project, monitors=monitors)
    write(project, monitors=monitors | {"b": monitors["b"] | {"owner": "me"}, "d": snapshot("d")})
    state = read_stored(project.api)
    made = draft(request_for(project.api, load_desired(project.api), state, frozenset()))
    assert actions(made.plan()) == {"b": "update", "d": "create"}
    assert [name for name, monitor in state.monitors.items() if "spec" in vars(monitor)] == ["b"]


def test_a_catalog_replaces_only_the_monitors_that_it_sends_elsewhere(project):
    monitors = {"orders": ORDERS, "refunds": ORDERS | {"table_name": "main.sales.refunds"}}
    applied(project, catalogs=CATALOGS, monitors=monitors)
    catalog = CATALOGS["main"] | {"tables": {"sales.refunds": "../other/5f2c"}}
    plan = applied(project, catalogs={"main": catalog}, monitors=monitors)

    assert actions(plan) == {"main": "update", "refunds": "replace"}
    assert fields(plan.changes[1]) == {"table_location": ("../lake/sales/refunds", "../other/5f2c")}


def test_a_changed_variable_replaces(project):
    monitor = {"table_name": "${var.lake}/orders", "snapshot": {}}
    applied(project, variables={"lake": "../a"}, monitors={"orders": monitor})
    other = Reconciler(specs=project.specs, home=project.home, variables={"lake": "../b"})
    assert actions(other.plan()) == {"orders": "replace"}


def test_a_channel_changes_no_monitor_and_shows_no_secret(project):
    def with_secrets(secret):
        return applied(
            project,
            channels={"oncall": {"url": f"json://127.0.0.1/{secret}"}},
            catalogs={"main": {"location": "../lake", "storage_options": {"token": secret}}},
            monitors={"a": snapshot("a", notifications={"on_alert": {"channels": ["oncall"]}})},
        )

    plans = [with_secrets("first-secret"), with_secrets("second-secret")]
    assert actions(plans[1]) == {"main": "update", "oncall": "update"}
    assert fields(plans[1].changes[1]) == {"url": ("json://***", "json://***")}
    assert "-secret" not in repr([plans, project.api.audit(), project.api.list()])


def test_top_level_notifications_are_planned(project):
    sections = {"channels": {"oncall": {"url": "${env:URL}"}}, "monitors": {"a": snapshot("a")}}
    applied(project, **sections)
    plan = applied(project, notifications={"on_spec_error": {"channels": "oncall"}}, **sections)
    assert fields(plan.notifications) == {"on_spec_error.channels": (None, ["oncall"])}
    assert plan.has_changes and not project.api.plan().has_changes


def test_a_move_keeps_identity_and_is_spent_afterwards(project):
    applied(project, monitors={"old": snapshot("orders")})
    before = stored(project)["old"]
    plan = applied(project, monitors={"new": snapshot("orders", moved_from="old")})

    assert (actions(plan), plan.changes[0].moved_from) == ({"new": "move"}, "old")
    after = stored(project)["new"]
    assert replace(after, name="old", updated_at=before.updated_at) == before
    assert not project.api.plan().has_changes
    assert not applied(project, monitors={"new": snapshot("orders")}).has_changes


def test_a_move_may_replace_too(project):
    applied(project, monitors={"old": snapshot("orders")})
    moved = snapshot("orders", moved_from="old", slicing_exprs=["region"])
    (change,) = applied(project, monitors={"new": moved}).changes
    assert (change.action, change.moved_from) == ("replace", "old")
    assert [(each.name, each.monitor_version) for each in project.api.list()] == [("new", 1)]


def test_two_monitors_swap_names(project_on_each_state):
    project, defaults = project_on_each_state, {"output_schema_name": "../out"}
    applied(project, defaults=defaults, monitors={"a": snapshot("x"), "b": snapshot("y")})
    ids = {name: monitor.id for name, monitor in stored(project).items()}
    swapped = {"a": snapshot("y", moved_from="b"), "b": snapshot("x", moved_from="a")}

    assert actions(applied(project, defaults=defaults, monitors=swapped)) == {
        "a": "move",
        "b": "move",
    }
    assert [monitor.id for monitor in stored(project).values()] == [ids["b"], ids["a"]]
    assert not project.api.plan().has_changes


def test_moved_from_does_not_steal_a_monitor_that_is_still_declared(project):
    applied(project, monitors={"a": snapshot("x")})
    plan = applied(project, monitors={"a": snapshot("x"), "b": snapshot("y", moved_from="a")})
    assert actions(plan) == {"b": "create"}


def test_two_moves_from_one_monitor_are_an_error(project):
    applied(project, monitors={"a": snapshot("x")})
    write(project, monitors={name: snapshot(name, moved_from="a") for name in "bc"})
    with pytest.raises(SpecError, match=r"moved from 'a'|moved_from"):
        project.api.plan()


def test_a_rename_without_moved_from_gets_a_hint(project):
    applied(project, monitors={"old": snapshot("orders")})
    write(project, monitors={"new": snapshot("orders")})
    plan = project.api.plan(offline=True)
    assert actions(plan) == {"new": "create", "old": "delete"}
    assert "moved_from: old" in messages(plan, "warning")


@pytest.mark.parametrize(
    ("more", "warned"),
    [
        ({"rules": [RULE]}, True),
        ({"rules": [RULE | {"notify": ["oncall"]}]}, False),
        ({"rules": [RULE], "notifications": {"on_alert": {"channels": ["oncall"]}}}, False),
        ({"rules": [RULE], "notifications": {"on_failure": {"channels": ["oncall"]}}}, True),
        ({}, False),
    ],
)
def test_alerts_with_nowhere_to_go_are_warned_of(project, more, warned):
    write(project, channels={"oncall": {"url": "${env:X}"}}, monitors={"a": snapshot("a", **more)})
    assert ("nowhere to go" in messages(project.api.plan(offline=True), "warning")) == warned
