"""What an earlier release stored opens whole, and the next refresh builds on it."""

import tarfile

import pyarrow as pa
import pytest

from tests.project import Project, read_delta
from tests.refresh.orders import assert_same_metrics, counts, latest, orders
from tests.upgrades.installation import FOLDER, customers, scores

RELEASES = ["0.1.0"]


@pytest.fixture(params=RELEASES)
def released(request, tmp_path):
    with tarfile.open(FOLDER / f"{request.param}.tar.xz") as archive:
        archive.extractall(tmp_path / "released", filter="data")
    return Project(tmp_path / "released")


@pytest.fixture
def afresh(released, tmp_path):
    """Makes a monitor of the same spec, in a new state, that reads all the given rows at once."""

    def compute(name, *parts):
        project = Project(tmp_path / "afresh")
        (project.specs / "monitors.yaml").write_text((released.specs / "monitors.yaml").read_text())
        project.write(f"shop/{name}", pa.concat_tables(map(pa.table, parts)))
        project.api.apply()
        project.refresh(name)
        return project

    return compute


def test_the_state_is_whole_and_nothing_is_planned(released):
    api = released.api
    assert not api.plan().has_changes
    assert [run.rows_read for run in api.refreshes("orders")] == [12, 18]
    assert {entry.name for entry in api.audit(actor="ci")} >= {"orders", "scores", "customers"}
    assert [(alert.monitor, alert.rule, alert.state) for alert in api.alerts()] == [
        ("customers", "has_country", "firing")
    ]
    assert [(each.status, each.value) for each in api.rule_results("customers")] == [("red", 550)]


def test_a_time_series_goes_on_and_keeps_the_day_that_left_the_table(released, afresh):
    appended = orders([2, 3], first_id=100)
    released.write("shop/orders", appended)

    assert released.refresh("orders").rows_read == 12
    assert counts(released.profile("orders")) == {-4: 6, 1: 6, 2: 12, 3: 6}
    expected = afresh("orders", orders([-4, 1, 2]), appended)
    assert_same_metrics(released.profile("orders"), expected.profile("orders"))
    assert_same_metrics(released.drift("orders"), expected.drift("orders"))


def test_an_inference_log_goes_on(released, afresh):
    appended = scores([1, 2], first_id=100)
    released.write("shop/scores", appended)

    assert released.refresh("scores").rows_read == 16
    assert all(row["log_loss"] for row in released.profile("scores", column_name=":table"))
    expected = afresh("scores", scores(range(2)), appended)
    for table in (Project.profile, Project.drift):
        actual, wanted = table(released, "scores"), table(expected, "scores")
        assert {row["model"] for row in actual} == {"v0", "v1", "*"}
        for model in ("v0", "v1", "*"):
            assert_same_metrics(of_model(actual, model), of_model(wanted, model))


def test_a_snapshot_goes_on_and_its_incident_stays_the_same_one(released, afresh):
    before, (incident,) = released.profile("customers"), released.api.alerts()
    # Half of them are there already, which only the same hashes can tell.
    appended = customers(range(1700, 2700))
    released.write("shop/customers", appended)

    assert released.refresh("customers").rows_read == 1000
    profile = released.profile("customers")
    assert [row for row in before if row not in profile] == []
    expected = afresh("customers", customers(range(2200)), appended).profile("customers")
    assert_same_metrics(without_ranks(latest(profile)), without_ranks(latest(expected)))
    (ids,) = [row for row in latest(profile) if row["column_name"] == "id"]
    (exact,) = [row for row in expected if row["column_name"] == "id"]
    # No id occurs more than twice in 3,200 rows, so this is the promised error in rank, for each.
    assert ids["quantiles"] == pytest.approx(exact["quantiles"], abs=2 * 0.002 * 3200)

    assert [alert.alert_id for alert in released.api.alerts()] == [incident.alert_id]
    verdicts = read_delta(released.home / "metrics/customers/customers_rule_results")
    assert sorted(row["value"] for row in verdicts) == [550, 800]


def test_an_unsent_alert_is_sent_once_and_its_recovery_joins_it(released, webhook, monkeypatch):
    monkeypatch.setenv("ONCALL_URL", webhook.url)
    released.refresh("customers")
    released.table("shop/customers").delete("country IS NULL")
    released.refresh("customers")

    assert webhook.titles == ["[RED] customers: has_country", "[RESOLVED] customers: has_country"]
    assert len({message["thread"] for message in webhook.messages}) == 1


def of_model(rows, model):
    return [row for row in rows if row["model"] == model]


def without_ranks(rows):
    """What a large cell only estimates, and in a way that depends on how its rows were split."""
    return [{**row, "quantiles": None, "median": None, "frequent_items": None} for row in rows]
