"""`check` and `ack` as a pipeline sees them, and what a failure says."""

import json
import logging
import re
from functools import partial

import pytest

from reconciler.engine.rules import scans
from reconciler.lake import reader
from reconciler.model.errors import ReconcilerError
from tests.cli.running import invoke
from tests.rules.orders import rule, utc

SECRET = "ann@example.org"
POSITIVE = rule("invalid_count", "x", name="positive", valid={"min": 0})


@pytest.fixture
def run(project):
    return partial(invoke, project)


def test_exit_codes_of_the_installed_command(orders):
    orders.write({"x": [1]})
    orders.monitor(POSITIVE)
    passed = orders.project.run("check", "orders")
    assert (passed.returncode, passed.stderr) == (0, "")
    orders.write({"x": [-1]})
    blocked = orders.project.run("check", "orders", "--json")
    found = json.loads(blocked.stdout)
    assert (blocked.returncode, found["blocked"], found["table_version"]) == (2, True, 1)
    assert [(r["rule"], r["status"], r["value"]) for r in found["results"]] == [
        ("positive", "red", 1)
    ]
    orders.write({"y": [1]}, "overwrite", schema_mode="overwrite")
    broken = orders.project.run("check", "orders")
    assert broken.returncode == 1 and "There is no column 'x'" in broken.stdout


def test_options(orders, run):
    orders.write({"dt": ["20250228"], "x": [-1], "email": [SECRET]})
    orders.monitor(
        POSITIVE | {"scope": "new_rows"},
        rule("row_count", partition="dt=$[yyyymmdd-1]", expect="> 0"),
        starting_version=0,
        timezone="Asia/Tokyo",
    )
    only_rows = "check", "orders", "--rule", "row_count", "--at"
    assert run(*only_rows, "2025-03-01T23:00").code == 0
    assert run(*only_rows, "2025-03-01T23:00Z").code == 2
    check = "check", "orders", "--at", "2025-03-01"
    blocked = run(*check)
    assert (
        blocked.code == 2 and "reconciler ack orders" in blocked.out and SECRET not in blocked.out
    )
    assert SECRET in run(*check, "--samples", "1").out
    assert "positive" in run("ack", "orders", "--reason", "A refund").out
    assert run(*check).code == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("check order", "Did you mean 'orders'"),
        ("check order --dry-run", "Did you mean 'orders'"),
        ("check orders --rule positiv", "Did you mean 'positive'"),
        ("check orders --at tomorrow", "write it like"),
        ("check orders --at 0001-01-01", "years 1900 to 2999"),
        ("check orders --samples -1", "0 to 1,000"),
        ("check orders", "There is no Delta table"),
        ("ack orders --reason=", "Give a reason"),
    ],
)
def test_what_cannot_be_checked_exits_with_1(orders, run, arguments, message):
    orders.monitor(POSITIVE)
    done = run(*arguments.split())
    assert done.code == 1 and message in done.err


def test_a_dry_run_takes_the_files_rules_and_leaves_no_trace(orders):
    orders.write({"x": [-1]})
    orders.project.declare("orders", rules=[POSITIVE])
    assert orders.check(dry_run=True).blocked
    assert not orders.project.home.exists()

    orders.monitor(rule("row_count", expect="> 0"))
    orders.project.declare("orders", rules=[POSITIVE | {"scope": "new_rows", "quarantine": True}])
    assert orders.check(dry_run=True).blocked
    assert orders.alerts() == []
    assert not (orders.project.home / "metrics").exists()
    assert not orders.check().blocked
    orders.monitor(POSITIVE)
    assert orders.history("positive") == []


def test_a_failure_names_its_slices_and_its_commit(orders):
    orders.write({"shop": ["a", "b", "c"] * 10, "x": [1] * 30})
    orders.monitor(
        POSITIVE | {"description": "Refunds have a table of their own."},
        snapshot={},
        slicing_exprs=["shop"],
    )
    orders.check()
    orders.write({"shop": ["b"] * 9 + ["c"], "x": [-1] * 10})
    orders.delta.optimize.compact()
    assert re.fullmatch(
        r"invalid_count of x is 10 in 40 rows, expected = 0\. Judged on table version 2\. "
        r"Worst in shop=b \(9 of 19 rows\)\. It came with commit 1 \(WRITE, [-: \d]+ UTC\)\. "
        r"Refunds have a table of their own\.",
        orders.verdict().explanation,
    )
    orders.write({"shop": ["a"], "x": [-1]})
    assert orders.verdict().commit is None


def test_row_values_are_stored_and_logged_nowhere(orders, caplog):
    caplog.set_level(logging.DEBUG, "reconciler")
    orders.write({"name": [SECRET] * 2, "card": ["4111"] * 2})
    orders.monitor(
        rule("invalid_count", "name", valid={"format": "uuid"}),
        rule("duplicate_count", "name", scope="new_rows"),
        rule("failed_rows", must="CAST(name AS INT) > 0", nulls="fail"),
        columns={"exclude": ["card"]},
        starting_version=0,
    )
    results = orders.check(samples=1).results
    assert [result.samples for result in results[:2]] == [({"name": SECRET},)] * 2
    assert SECRET not in f"{caplog.text} {orders.check()} {orders.output('rule_results')}"
    files = [file for file in orders.project.home.rglob("*") if file.is_file()]
    assert not any(SECRET.encode() in file.read_bytes() for file in files)


def test_no_rule_shows_the_values_of_an_excluded_column(orders):
    orders.write({"pay": [5]})
    assert orders.statuses(
        rule("max", "pay", expect="> 0"),
        rule("null_count", "pay", group_by="pay + 1"),
        rule("invalid_count", "pay", valid={"min": 0}),
        columns={"exclude": ["pay"]},
    ) == ["error", "error", "pass"]


def test_neither_a_query_nor_an_age_shows_an_excluded_value(orders):
    orders.write({"pay": [5], "born": [utc(1990, 1, 1)], "to": [{"zip": 7, "floor": 2}]})
    queries = [
        "SELECT max(PAY) FROM orders",
        "SELECT max(p) FROM (SELECT pay AS p FROM orders)",
        "WITH everything AS (SELECT * FROM orders) SELECT max(pay) FROM everything",
        "SELECT max(o.to.zip) FROM orders o",
        "SELECT max(address.zip) FROM (SELECT `to` AS address FROM orders)",
        "SELECT max(`to`.floor) + count(*) FROM orders",
    ]
    *refused, allowed = orders.tried(
        rule("freshness", "born", expect="< 1 day"),
        *(rule("custom_sql", sql=sql, expect="> 0") for sql in queries),
        columns={"exclude": ["pay", "born", "to.zip"]},
    )
    assert all("columns.exclude hides" in result.explanation for result in refused)
    assert allowed.value == 3


def test_a_column_that_is_not_included_is_hidden_too(orders):
    orders.write({"x": [-1, 1], "pay": [5, 6], "who": [SECRET, "bo"]}, partition_by=["who"])
    refused, shown, counted = orders.tried(
        rule("max", "pay", expect="> 0"),
        rule("max", "x", expect="> 0"),
        rule("failed_rows", must="pay > 5"),
        columns={"include": ["x"]},
    )
    assert "'pay', which columns.include leaves out" in refused.explanation
    assert (shown.value, counted.value) == (1, 1)
    assert SECRET not in str(counted)


def test_samples_keep_the_digits_of_an_id(orders):
    orders.write({"id": [1234567], "x": [-1000.5]})
    orders.monitor(POSITIVE)
    printed = orders.project.run("check", "orders", "--samples", 1).stdout
    assert ["1234567", "-1000.5"] in map(str.split, printed.splitlines())


def test_a_plan_names_the_default_strategy(orders):
    orders.write({"x": [1]})
    orders.project.declare("orders", rules=[rule("row_count", anomaly="seasonal")])
    assert '"anomaly": {"strategy": "seasonal"}' in orders.project.run("plan").stdout


def test_a_vacuum_moves_the_check_to_the_new_version(orders, monkeypatch):
    orders.write({"x": [1, -1, -2]})
    orders.monitor(POSITIVE)
    open_each = reader.open_each

    def overtaken(*arguments):
        if orders.delta.version() == 0:
            orders.delta.delete("x = -2")
            orders.delta.vacuum(0, dry_run=False, enforce_retention_duration=False)
        return open_each(*arguments)

    monkeypatch.setattr(reader, "open_each", overtaken)
    check = orders.check()
    assert check.blocked and check.table_version == orders.delta.version() > 0
    assert [row["value"] for row in orders.output("rule_results")] == [1]


def test_too_many_groups_are_refused_before_any_is_measured(orders, monkeypatch):
    orders.write({"id": range(10_001)})
    measured, take = set(), scans._take

    def watched(measure, groups, partial):
        measured.update(groups.names)
        take(measure, groups, partial)

    monkeypatch.setattr(scans, "_take", watched)
    refused, other = orders.tried(
        rule("null_count", "id", group_by="id"), rule("max", "id", expect="> 0")
    )
    assert refused.status == "error" and "more than 10,000 groups" in refused.explanation
    assert (other.value, measured) == (10_000, {""})


def test_a_plan_refuses_a_misspelt_exclusion_of_a_monitor_with_rules_alone(orders):
    orders.write({"x": [1], "email": [SECRET]})
    orders.project.declare("orders", rules=[POSITIVE], columns={"exclude": ["emial"]})
    with pytest.raises(ReconcilerError, match=r"columns\.exclude.*Did you mean 'email'"):
        orders.project.api.apply()


def test_a_date_in_the_future_does_not_make_a_stale_table_fresh(orders):
    orders.write({"t": [utc(2020, 1, 1), utc(2500, 1, 1)]})
    fresh = rule("freshness", "t", expect="< 2 hours")
    real = {**fresh, "where": "t <= current_timestamp()"}
    post_dated, stale = orders.tried(fresh, real)
    assert (post_dated.status, stale.status) == ("red", "red")
    assert f"where: {real['where']}" in post_dated.explanation and stale.value > 0
    backfill = {**fresh, "where": "year(t) < 2500"}
    assert orders.statuses(backfill, at=utc(2019, 1, 1)) == ["pass"]


def test_a_slice_by_a_predicate_is_named_in_words(orders):
    orders.write({"x": [-1, 1, 2]})
    (result,) = orders.tried(POSITIVE, snapshot={}, slicing_exprs=["x > 0"])
    assert "Worst in rows where x > 0 is false (1 of 1 rows)" in result.explanation


def test_a_check_without_rules_does_not_claim_to_have_passed(orders):
    orders.write({"x": [1]})
    orders.monitor(snapshot={})
    warning = "Nothing was checked: orders has no rules."
    done = invoke(orders.project, "check", "orders")
    assert (done.code, done.out, done.err.strip()) == (0, "", warning)
    assert invoke(orders.project, "check", "orders", "--json").json["warning"] == warning


def test_a_check_says_when_no_rule_can_block(orders):
    orders.write({"x": [1]})
    windowed = rule("row_count", scope="window", expect="> 0")
    orders.monitor(rule("null_count", "x", strength="weak"), windowed, snapshot={})
    assert "None of these rules can block" in orders.check().warning
    assert orders.check(rules="row_count").warning is None


def test_swapped_thresholds_are_warned_of_and_still_apply(orders):
    orders.write({"x": [None, None, 1]})
    orders.monitor(rule("null_count", "x", thresholds={"orange": "> 5", "red": "> 1"}))
    validated = invoke(orders.project, "validate")
    assert validated.code == 0 and "never orange" in validated.out + validated.err
    assert orders.check().blocked
