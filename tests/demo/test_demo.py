"""The demo finds what was planted, and touches nothing that is not its own."""

from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from deltalake import DeltaTable

from reconciler.demo import folder
from reconciler.demo.shop import Shop
from tests.cli.running import invoke

PLANTED = {
    ("customers", "one_row_per_customer"),
    ("delivery_estimates", "on_time"),
    ("fraud_scores", "catches_fraud"),
    ("orders", "amount_drift"),
    ("orders", "sane_amount"),
    ("orders", "usual_daily_volume"),
}


def test_it_finds_the_planted_incidents_whatever_the_users_settings(project):
    shop, users_state = project.root / "the shop", project.root / "users.db"
    settings = {
        "RECONCILER_STATE": f"sqlite:///{users_state}",
        "RECONCILER_TARGET": "absent",
        "RECONCILER_VAR_lake": str(project.lake),
    }
    outcome = invoke(project, "demo", "--dir", shop, "--json", **settings)

    assert outcome.code == 0, outcome.err
    found = {(each["monitor"], each["first"]["rule"]) for each in outcome.json["incidents"]}
    assert found == PLANTED
    assert outcome.json["check"]["blocked"]
    assert "sane_amount" in (shop / folder.REPORT).read_text()
    assert not any(path.exists() for path in (users_state, project.home, project.lake))


def test_a_second_run_starts_afresh_and_keeps_other_files(project):
    shop = project.root / "shop"
    folder.prepare(shop)
    (shop / "specs/orders.yaml").write_text("broken: [")
    (shop / "lake/sales/orders/_delta_log").mkdir(parents=True)
    (shop / "lake/sales/orders/_delta_log/00000000000000000000.json").write_text("broken")
    (shop / "notes.txt").write_text("mine")

    outcome = invoke(project, "demo", "--dir", shop)

    assert outcome.code == 0, outcome.err
    assert all(f"{monitor}: {rule} is red" in outcome.out for monitor, rule in PLANTED)
    assert "reconciler daemon" in outcome.out
    assert (shop / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("name", [".", "specs", "specs/mine.yaml"])
def test_it_refuses_what_is_not_its_own(project, name):
    (project.specs / "mine.yaml").write_text("mine")
    outcome = invoke(project, "demo", "--dir", project.root / name)
    assert outcome.code == 1 and "not the demo's" in outcome.err
    assert [path.name for path in project.root.rglob("*")] == ["specs", "mine.yaml"]


@pytest.mark.parametrize("clock", ["00:00:00", "23:59:59"])
def test_the_orders_run_up_to_now_at_any_time_of_day(tmp_path, clock):
    now = datetime.fromisoformat(f"2026-03-01T{clock}").replace(tzinfo=UTC)
    Shop(tmp_path, now).write_history()
    newest = pc.max(pa.table(DeltaTable(tmp_path / "sales/orders").scan())["ordered_at"]).as_py()
    assert now - timedelta(minutes=30) < newest <= now
