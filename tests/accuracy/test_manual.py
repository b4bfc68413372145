"""The manual's pages on metrics and expressions are complete, and their examples run."""

import re
from datetime import UTC, datetime

import yaml

from reconciler.expressions.functions import catalog
from reconciler.metrics import schema
from tests.docs.pages import DOCS, blocks, prose

NOW = datetime.now(UTC)


def run_example(project, page, rows):
    ((_, text),) = blocks(DOCS / page)
    ((name, spec),) = yaml.safe_load(text)["monitors"].items()
    del spec["table_name"]
    project.write(name, rows)
    project.monitor(name, **spec)
    project.refresh(name)
    return project.profile(name, column_name=":table")


def test_every_column_is_described():
    columns = {*schema.PROFILE, *schema.DRIFT, *schema.CLASSIFICATION, *schema.REGRESSION}
    assert columns <= set(re.findall(r"`(\w+)`", prose(DOCS / "metrics.md")))


def test_the_listed_functions_are_those_that_are_accepted():
    table = prose(DOCS / "expressions.md").partition("## Functions")[2].partition("\n## ")[0]
    listed = set(re.findall(r"`(\w+)`", table))
    assert listed == {*catalog.SCALARS, *catalog.AGGREGATES, *catalog.SYNONYMS}


def test_the_custom_metrics_run(project):
    numbers = dict.fromkeys(("parcel_id", "weight_kg", "freight_cost", "delivered_at"), (1, 3))
    rows = {"sent_at": [NOW] * 2, "promised_at": [2, 2], **numbers}
    (row,) = run_example(project, "metrics.md", rows)
    assert row["late_rate"] == 0.5


def test_the_slices_run(project):
    rows = {"address": [{"country": "fr"}], "amount": [5.0], "items": [0]}
    profile = run_example(project, "expressions.md", rows | {"ordered_at": [datetime(2026, 1, 3)]})
    assert {row["slice_value"] for row in profile} == {None, "FR", "true"}
