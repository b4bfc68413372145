"""`metrics`, `list` and `show` on a monitor that has been refreshed."""

import re
from datetime import UTC, datetime

import pytest
from deltalake import DeltaTable

from tests.cli.running import invoke
from tests.project import Project

ESCAPES = "\x1b]0;title\x07\r\n\u202e"
SPELT_OUT = r"\x1b]0;title\x07\r\n\u202e"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("shop"))
    orders = {
        "at": [datetime(2026, 3, day, 12, tzinfo=UTC) for day in (1, 1, 2, 2, 2)],
        "region": ["EU", "US", "EU", "EU", "US"],
        "amount": [10.0, 30.0, 1000.0, 3000.0, None],
        f"note{ESCAPES}": [ESCAPES] * 5,
    }
    project.write("orders", orders)
    project.declare("later", snapshot={})
    project.declare("gate", rules=[{"metric": "null_count", "column": "a"}])
    project.monitor(
        "orders",
        time_series={"timestamp_col": "at", "granularities": ["1d", "1 month"], "lookback": "all"},
        timezone="Asia/Tokyo",
        slicing_exprs=["region", "amount >= 30"],
        owner=f"me{ESCAPES}too",
    )
    project.refresh("orders")
    return project


def table(shop, *arguments):
    """The printed rows, each cut at the columns' gaps and keyed by the headings."""
    outcome = invoke(shop, *arguments)
    assert outcome.code == 0, outcome.err
    headings, *rows = (re.split(" {2,}", line) for line in outcome.out.splitlines())
    return [dict(zip(headings, row, strict=True)) for row in rows]


def test_it_shows_the_newest_window_in_the_monitors_zone(shop):
    rows = {row["COLUMN"]: row for row in table(shop, "metrics", "orders")}
    assert {row["WINDOW"] for row in rows.values()} == {"2026-03-02 00:00"}
    assert rows[":table"]["COUNT"] == "3"
    assert rows["at"]["MAX"] == "2026-03-02 21:00:00"
    assert (rows["amount"]["AVG"], rows["amount"]["NULL %"]) == ("2,000", "33.3333")
    assert rows["region"]["MOST FREQUENT"] == "EU"


@pytest.mark.parametrize(
    ("options", "averages"),
    [
        ([], ["20", "2,000"]),
        (["--last", 1], ["2,000"]),
        (["--since", "2026-03-01T15:00Z"], ["2,000"]),
        (["--granularity", "monthly"], ["1,010"]),
        (["--slice", "region"], ["10", "30", "2,000", "-"]),
        (["--slice", "REGION=EU"], ["10", "2,000"]),
        (["--slice", "amount >= 30=true"], ["30", "2,000"]),
    ],
)
def test_options_narrow_one_columns_history(shop, options, averages):
    rows = table(shop, "metrics", "orders", "--column", "AMOUNT", *options)
    assert [row["AVG"] for row in rows] == averages


def test_drift(shop):
    (row,) = table(shop, "metrics", "orders", "--drift", "--column", "amount")
    assert (row["AGAINST"], row["AVG +/-"]) == ("CONSECUTIVE", "1,980")


def test_the_json_has_every_stored_row_and_column(shop):
    printed, stored = invoke(shop, "metrics", "orders", "--json").json, shop.profile("orders")
    assert len(printed) == len(stored) and printed[0].keys() == stored[0].keys()
    assert f"note{ESCAPES}" in {row["column_name"] for row in printed}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["orders", "--column", "amout"], "Did you mean 'amount'?"),
        (["orders", "--slice", "regoin=EU"], "Did you mean 'region'?"),
        (["orders", "--granularity", "1 year"], "no granularity '1 year'"),
        (["later"], "Run `reconciler refresh later`"),
        (["gate"], "only rules"),
    ],
)
def test_what_is_not_there_is_named(shop, arguments, message):
    outcome = invoke(shop, "metrics", *arguments)
    assert (outcome.code, outcome.out) == (1, "") and message in outcome.err


def test_list_and_show_tell_the_status_and_where_the_metrics_are(shop):
    statuses = [(row["NAME"], row["STATUS"], row["PROFILE"]) for row in table(shop, "list")]
    assert statuses == [
        ("gate", "PENDING", "-"),
        ("later", "PENDING", "snapshot"),
        ("orders", "ACTIVE", "time_series"),
    ]
    location = invoke(shop, "show", "orders", "--json").json["drift_metrics_table_name"]
    assert DeltaTable.is_deltatable(location) and location in invoke(shop, "show", "orders").out


def test_control_characters_stay_text(shop):
    metrics = invoke(shop, "metrics", "orders").out
    assert metrics.count(SPELT_OUT) == 2
    others = [
        invoke(shop, "metrics", "orders", "--json").out,
        invoke(shop, "metrics", "orders", "--column", f"x{ESCAPES}" * 5).err,
        invoke(shop, "show", "orders").out,
    ]
    for printed in (metrics, *others):
        assert "title" in printed and printed.replace("\n", "").isprintable()
