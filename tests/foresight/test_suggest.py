"""What `suggest` proposes, and what it knows better than to propose."""

import json
from datetime import UTC, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from reconciler.model.errors import ReconcilerError
from reconciler.model.rules import RuleSpec
from tests.foresight.shop import orders


def suggested(project, table="orders", **options):
    """Commits the suggestions as they are, and returns them by name."""
    found = project.api.suggest(str(project.lake / table), **options)
    (project.specs / "suggested.yaml").write_text(found.spec, encoding="utf-8")
    project.api.apply()
    rules = (RuleSpec.model_validate(each.rule) for each in found.suggestions)
    return {rule.name: rule for rule in rules}


def test_rules_fit_a_live_table_and_survive_its_next_loads(project):
    project.write("orders", orders(range(60, 0, -1)))
    rules = suggested(project)

    assert rules["duplicate_count_order_id"].is_strong
    assert rules["region_values"].valid.values == ("eu", "no", "us")
    assert (rules["rating_range"].valid.min, rules["rating_range"].valid.max) == ("0", "7.5")
    assert rules["token_format"].valid.format == "uuid"
    assert str(rules["freshness_ordered_at"].expect) == "< 5 days"
    assert [str(each) for each in rules["daily_volume"].change.against] == ["7 days ago"]
    # A long tail and a counter have no ceiling, and releases keep coming.
    assert rules["amount_range"].valid.max is rules["odometer_range"].valid.max is None
    assert not rules.keys() & {"release_values", "order_id_range"}
    assert "example.com" not in (project.specs / "suggested.yaml").read_text()

    project.write("orders", orders([3, 2, 1, 0], seed=1))
    assert not project.api.check("orders").blocked


def test_empty_weekends_raise_no_alarm(project):
    project.write("orders", orders(range(60, 0, -1)))
    rules = suggested(project)
    project.refresh("orders")
    for name in rules:
        statuses = {each.status for each in project.api.rule_results("orders", name)}
        assert "red" not in statuses and "error" not in statuses, name
        assert "no_data" not in statuses or rules[name].on_empty == "pass", name


def test_what_is_unique_by_chance_or_only_in_part_is_no_key(project):
    random = np.random.default_rng(0)
    for _ in range(2):
        numbers = {name: random.integers(0, 10**5, 2000) for name in ("a", "b")}
        project.write("t", {"id": range(2000), "lucky": random.integers(0, 2**50, 2000), **numbers})
    assert not [name for name in suggested(project, "t") if name.startswith("duplicate")]


def test_a_composite_key_is_found(project):
    shops, items = np.divmod(np.arange(3000), 100)
    project.write("t", {"shop": shops, "stock": items * shops % 7, "item": items.astype(str)})
    assert suggested(project, "t")["duplicate_count_shop_item"].columns == ("shop", "item")


def test_a_few_rows_make_only_weak_rules(project):
    project.write("t", {"id": [1, 2, 3, 4], "kind": ["a", "a", "b", "b"], "size": [1, 2, 2, 2]})
    strong = {name for name, rule in suggested(project, "t").items() if rule.is_strong}
    assert strong == {"has_rows", "schema"}


def test_awkward_names_types_and_values_give_a_spec_that_passes(project):
    values = {
        "unit price": [Decimal("0.10"), Decimal("2.50")],
        "a.b": ["${var.x}", "on: #\n\n 'x'"],
        "a": [{"b": 1}, None],
        "größe": ["010", " "],
        "tags": [[1], []],
        "ratio": [float("nan"), 1.0],
        "huge": [1.7e308, 0.0],
        "tiny": [1e-300, 0.0],
        "wide": [2**63 - 1, 0],
        "flag": [True, False],
        "blob": [b"\xff", b""],
        "line\nbreak": [1, 2],
    }
    rows = {name: each * 100 for name, each in values.items()}
    nothing = {"created_at": pa.nulls(200, pa.timestamp("us", "UTC"))}
    project.write("größen", rows | nothing)
    rules = suggested(project, "größen")

    assert set(rules["a.b_values"].valid.values) == set(values["a.b"])
    assert {"unit price_range", "größe_values", "null_count_tags"} <= rules.keys()
    assert "ratio_range" not in rules
    (monitor,) = project.api.list()
    statuses = {each.status for each in project.api.check(monitor.name).results}
    assert statuses == {"pass", "no_baseline"}


def test_a_monitor_that_exists_keeps_its_name_its_rules_and_its_secrets(project):
    project.write("orders", orders(range(30, 0, -1)))
    has_rows = {"name": "has_rows", "metric": "row_count", "expect": "> 5"}
    project.declare("orders", snapshot={}, columns={"exclude": ["region"]}, rules=[has_rows])
    found = project.api.suggest(str(project.lake / "orders"))

    names = {RuleSpec.model_validate(each.rule).name for each in found.suggestions}
    assert "rating_range" in names and not names & {"has_rows", "region_values", "daily_volume"}
    assert "Add these rules to the monitor in orders.json" in found.spec
    assert not project.home.exists()


def test_the_command_prints_json_with_evidence(project):
    project.write("t", {"id": range(150)})
    done = project.run("suggest", "lake/t", "--json")
    found = json.loads(done.stdout)
    assert (found["rows"], found["fields"]["table_name"]) == (150, "../lake/t")
    null_count = {"metric": "null_count", "column": "id"}
    assert {"rule": null_count, "evidence": "No null in 150 rows."} in found["suggestions"]


def test_errors_name_their_cause(project):
    project.write("t", {"id": pa.array([], pa.int64())})
    with pytest.raises(ReconcilerError, match="has no rows"):
        suggested(project, "t")
    with pytest.raises(ReconcilerError, match="no Delta table"):
        suggested(project, "absent")
    with pytest.raises(ReconcilerError, match=r"timezone.*Mars"):
        suggested(project, "t", timezone="Mars")


@pytest.mark.parametrize("gone", [1, 9])
def test_a_missing_day_closes_the_gate(project, gone):
    today = datetime.now(UTC).date()
    days = [today - timedelta(ago) for ago in range(20) for _ in range(30)]
    project.write("t", {"order_date": days})
    suggested(project, "t")
    at = datetime.combine(today, time())
    assert not project.api.check("t", at=at).blocked

    project.table("t").delete(f"order_date = '{today - timedelta(gone)}'")
    blocking = {each.rule for each in project.api.check("t", at=at).results if each.blocks}
    assert blocking == {"no_missing_day", *["yesterday_has_rows"] * (gone == 1)}


def test_a_personal_field_inside_a_struct_is_excluded(project):
    project.write("t", {"id": range(3), "buyer": [{"email": "ann@example.org", "tier": 1}] * 3})
    found = project.api.suggest(str(project.lake / "t"))
    assert found.fields["columns"] == {"exclude": ["buyer.email"]}
