import json

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from tests.project import read_delta
from tests.refresh.orders import DAILY, assert_same_metrics, computed_afresh, counts, day, orders
from tests.s3 import SECRET
from tests.unity import TOKEN


def declare_catalog(project, **fields):
    (project.specs / "catalogs.json").write_text(json.dumps({"catalogs": {"main": fields}}))


def test_source_baseline_and_output_on_s3(project, s3, monkeypatch, tmp_path_factory):
    monkeypatch.setenv("LAKE_SECRET", SECRET)
    options = {**s3.options, "AWS_SECRET_ACCESS_KEY": "${env:LAKE_SECRET}"}
    declare_catalog(project, location=s3.uri, storage_options=options)

    def append(name, rows):
        write_deltalake(f"{s3.uri}/sales/{name}", rows, mode="append", storage_options=s3.options)

    def table():
        return DeltaTable(f"{s3.uri}/sales/orders", storage_options=s3.options)

    append("orders", orders([0, 1, 2]))
    append("baseline", orders([0], each=8))
    spec = {**DAILY, "slicing_exprs": ["region"]}
    names = {"table_name": "main.sales.orders", "baseline_table_name": "main.sales.baseline"}
    project.monitor("orders", **spec, **names, output_schema_name="main.monitoring")
    assert project.refresh("orders").rows_read == 18 + 8
    assert project.refresh("orders").rows_read == 0

    append("orders", orders([2, 3], first_id=100))
    assert project.refresh("orders").rows_read == 12

    table().optimize.compact()
    assert project.refresh("orders").rows_read == 0

    table().delete("id = 101")
    table().update({"amount": "0"}, predicate="id = 107")
    expected_rows = pa.table(table().scan())
    table().delete(f"\"at\" < '{day(0.5).isoformat()}'")
    table().vacuum(0, dry_run=False, enforce_retention_duration=False)
    project.refresh("orders")

    project.write("baseline", orders([0], each=8))
    spec["baseline_table_name"] = str(project.lake / "baseline")
    profile, drift = computed_afresh(tmp_path_factory.mktemp("afresh"), expected_rows, **spec)
    shown = project.api.show("orders")
    assert shown.profile_metrics_table_name == f"{s3.uri}/monitoring/orders_profile_metrics"
    assert_same_metrics(read_delta(shown.profile_metrics_table_name, s3.options), profile)
    assert_same_metrics(read_delta(shown.drift_metrics_table_name, s3.options), drift)

    s3.fail_next(1, status=403)
    (refused,) = project.api.refresh("orders")
    assert refused.state == "FAILED"
    assert "403" in refused.message
    stored = [file.read_bytes() for file in project.home.rglob("*") if file.is_file()]
    assert not any(SECRET.encode() in content for content in stored)


@pytest.fixture
def in_unity(project, unity, monkeypatch):
    monkeypatch.setenv("UNITY_TOKEN", TOKEN)
    declare_catalog(project, unity={"host": unity.host, "token": "${env:UNITY_TOKEN}"})
    project.write("5f2c", orders([0]))
    unity.register("main.sales.orders", (project.lake / "5f2c").as_uri())
    project.monitor("orders", **DAILY, table_name="main.sales.orders")
    project.refresh("orders")
    return project


def test_a_managed_table_is_followed_to_its_new_path(in_unity, unity):
    assert counts(in_unity.profile("orders")) == {0: 6}
    in_unity.write("9a1e", orders([0, 1], each=2))
    unity.register("main.sales.orders", (in_unity.lake / "9a1e").as_uri())

    in_unity.refresh("orders")

    assert counts(in_unity.profile("orders")) == {0: 2, 1: 2}


def test_a_view_is_refused(in_unity, unity):
    unity.register("main.sales.orders", table_type="VIEW")

    (refresh,) = in_unity.api.refresh("orders")

    assert refresh.state == "FAILED"
    assert "main.sales.orders is a view" in refresh.message
