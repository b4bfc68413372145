import json
import subprocess
import sys
from datetime import UTC, date, datetime

import jsonschema
import pytest
import yaml

from reconciler.demo.folder import examples
from reconciler.loader.directory import load
from tests.cli.running import invoke
from tests.loader.specs import ORDERS, write

NOW = datetime.now(UTC)


@pytest.mark.parametrize("target", [[], ["--target", "production"]])
def test_the_examples_are_valid(project, target):
    result = invoke(project, "validate", "--specs", examples(), "--json", *target)
    assert (result.code, result.json["problems"]) == (0, [])
    assert result.json["monitors"] == [
        "customers",
        "delivery_estimates",
        "fraud_scores",
        "orders",
        "products",
    ]


def test_validate_lists_errors_as_text_and_as_json(project):
    write(project.specs, {"a.yaml": ORDERS.replace("snapshot", "snapsot"), "b.yaml": "["})
    text, data = invoke(project, "validate"), invoke(project, "validate", "--json")
    assert (text.code, data.code) == (1, 1)
    assert "a.yaml:2: monitors.orders.snapsot: Unknown field. Did you mean 'snapshot'?" in text.err
    assert [(each["file"], each["line"]) for each in data.json["problems"]] == [
        ("b.yaml", 1),
        ("a.yaml", 2),
    ]
    assert not project.home.exists()


def test_validate_loads_no_heavy_library():
    script = (
        "import sys; from reconciler.cli.main import run; code = run(sys.argv[1:]);"
        "heavy = {'pyarrow', 'numpy', 'sqlalchemy', 'apprise', 'duckdb', 'sqlglot', 'deltalake'};"
        "sys.exit(code or ' '.join(heavy & sys.modules.keys()) or 0)"
    )
    command = [sys.executable, "-c", script, "validate", "--specs", examples()]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr


def test_the_schema_accepts_the_examples_and_catches_a_misspelling(project):
    schema = invoke(project, "schema").json
    jsonschema.Draft202012Validator.check_schema(schema)
    validator = jsonschema.Draft202012Validator(schema)
    for example in examples().glob("*.yaml"):
        validator.validate(yaml.safe_load(example.read_text()))
    validator.validate({"x-a": 1, "bundle": {}, "defaults": {"paused": "${var.paused}"}})
    assert not validator.is_valid({"monitors": {"a": {"time_series": {"granularity": "1 day"}}}})
    fields = schema["$defs"]["Monitor"]["properties"]
    assert all("description" in field for field in fields.values())
    assert fields["timeout"]["default"] == "1 hour"


def initialised(project, rows, **options):
    project.write("t", rows, **options)
    result = invoke(project, "init", project.lake / "t")
    assert result.code == 0, result.err
    assert [change.action for change in project.api.plan().changes] == ["create"]
    return load(project.specs).monitors["t"]


def test_init_finds_the_event_time_the_slices_and_personal_columns(project):
    rows = {
        "birth_date": [date(1990, 1, 1)] * 2,
        "updated_at": [NOW] * 2,
        "Ordered At": [NOW] * 2,
        "customerEmail": ["a@example.com"] * 2,
        "sales region": ["EU", "US"],
        "year": [2025, 2026],
    }
    spec = initialised(project, rows, partition_by=["sales region", "year"])
    assert (spec.time_series.timestamp_col, spec.time_series.lookback.days) == ("Ordered At", 30)
    assert spec.columns.exclude == ("customerEmail",)
    assert spec.slicing_exprs == ("`sales region`",)


def test_init_excludes_personal_fields_at_any_depth(project):
    rows = {
        "buyer": [{"city": "Oslo", "contact": {"eMail": "a@example.com"}, "home.phone": "1"}],
        "guests": [[{"ssn": "2"}]],
        "tags": [["gift"]],
    }
    excluded = initialised(project, rows).columns.exclude
    assert set(excluded) == {"buyer.contact.eMail", "`buyer`.`home.phone`", "guests"}


def test_init_looks_back_over_all_of_a_table_whose_rows_are_old(project):
    spec = initialised(project, {"dt": ["20130101"], "time": [517]}, partition_by=["dt"])
    assert (spec.time_series.timestamp_col, spec.time_series.lookback) == ("dt", None)


def test_init_falls_back_on_a_snapshot(project):
    assert initialised(project, {"id": [1], "time": [12.5], "date": ["soon"]}).snapshot


def test_init_recognises_an_inference_log(project):
    rows = {"ts": [NOW], "model_id": ["a"], "prediction": [0.5], "label": [0.4]}
    log = initialised(project, rows).inference_log
    assert (log.problem_type, log.label_col) == ("regression", "label")


def test_init_rewrites_a_relative_path_and_overwrites_nothing(project, monkeypatch):
    monkeypatch.chdir(project.root)
    project.write("my orders", {"id": [1]})
    project.write("other", {"id": [1]})
    assert invoke(project, "init", "lake/my orders/", "--dry-run").code == 0
    assert not list(project.specs.iterdir())
    assert invoke(project, "init", "lake/my orders/").code == 0
    assert load(project.specs).monitors["my_orders"].table_name == "../lake/my orders"

    (project.specs / "other.yaml").write_text("# mine")
    for arguments, reason in [
        ([project.lake / "my orders", "--name", "again"], "already has the monitor 'my_orders'"),
        (["lake/other"], "other.yaml exists"),
        (["lake/other", "--name", "../x"], "cannot be a name"),
        (["lake/missing"], "lake/missing"),
    ]:
        refused = invoke(project, "init", *arguments)
        assert refused.code == 1
        assert reason in refused.err
    assert (project.specs / "other.yaml").read_text() == "# mine"


def test_init_takes_a_catalog_name(project):
    project.write("sales/orders", {"id": [1]})
    write(project.specs, {"c.json": json.dumps({"catalogs": {"main": {"location": "../lake"}}})})
    assert invoke(project, "init", "main.sales.orders", "--json").json["name"] == "orders"
    assert load(project.specs).monitors["orders"].table_name == "main.sales.orders"
