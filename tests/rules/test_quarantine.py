import shutil
import time
from collections import Counter
from datetime import UTC, datetime

import pyarrow as pa

from tests.rules.orders import rule

KEPT = {"scope": "new_rows", "quarantine": True, "strength": "weak"}
POSITIVE = rule("invalid_count", "x", name="positive", valid={"min": 0}, **KEPT)


def copied(orders):
    rows = orders.output("quarantine")
    return sorted((row["_rule"], row["_source_version"], row["id"]) for row in rows)


def test_every_kind_of_bad_row_is_copied_once(orders):
    orders.project.write("known", {"x": [1, -1]})
    orders.write({"id": [1, 2, 3, 4, 5], "x": [1, -1, None, 7, 7]})
    bad = [
        (POSITIVE, [2]),
        (POSITIVE | {"nulls": "fail"}, [2, 3]),
        (POSITIVE | {"expect": "< 5"}, [2]),
        (POSITIVE | {"where": "id > 2"}, []),
        (rule("null_percent", "x"), [3]),
        (rule("failed_rows", must="x < 7"), [4, 5]),
        (rule("duplicate_count", "x"), [4, 5]),
        (rule("duplicate_count", "x", group_by="id"), []),
        (rule("primary_key", "x"), [3, 4, 5]),
        (rule("missing_references", "x", references=str(orders.project.lake / "known")), [4, 5]),
    ]
    rules = [{**each, **KEPT, "name": str(place)} for place, (each, _) in enumerate(bad)]
    orders.monitor(*rules, starting_version=0)
    orders.refresh()
    orders.check()
    assert copied(orders) == [(str(n), 0, key) for n, (_, ids) in enumerate(bad) for key in ids]


def test_excluded_columns_are_not_copied_and_new_ones_are(orders):
    orders.write({"id": [1], "x": [-1], "email": ["ann@example.org"], "to": [{"street": "Elm"}]})
    orders.monitor(POSITIVE, starting_version=0, columns={"exclude": ["EMAIL", "to.street"]})
    orders.refresh()
    orders.write(
        {"id": [2], "x": [-1], "_rule": ["theirs"], "local": [datetime(2025, 1, 1)]},
        schema_mode="merge",
    )
    orders.refresh()
    first, second = sorted(orders.output("quarantine"), key=lambda row: row["id"])
    assert not {"email", "to"} & first.keys()
    assert (first["local"], second["local"]) == (None, datetime(2025, 1, 1))
    assert (second["_rule"], second["_rule_source"]) == ("positive", "theirs")


def test_rows_expire_by_their_own_rules_retention(orders):
    orders.write({"id": [1], "x": [-1]})
    brief = POSITIVE | {"name": "brief", "quarantine_retention": "1 second"}
    orders.monitor(POSITIVE, brief, starting_version=0)
    orders.refresh()
    (expiry,) = (row["_expires_at"] for row in orders.output("quarantine", _rule="brief"))
    time.sleep(max((expiry - datetime.now(UTC)).total_seconds(), 0))
    orders.refresh()
    assert copied(orders) == [("positive", 0, 1)]


def test_a_lost_state_does_not_copy_rows_again(orders):
    orders.write({"id": [1], "x": [-1]})
    orders.monitor(POSITIVE, starting_version=0)
    orders.refresh()
    orders.project.api.close()
    del orders.project.api
    for file in orders.project.home.glob("state.db*"):
        shutil.rmtree(file) if file.is_dir() else file.unlink()
    orders.write({"id": [2], "x": [-1]})
    orders.monitor(POSITIVE, starting_version=0)
    orders.refresh()
    assert copied(orders) == [("positive", 0, 1), ("positive", 1, 2)]


def test_a_large_commit_is_copied_in_several_files(orders, monkeypatch):
    monkeypatch.setattr("reconciler.app.rules.outputs.FILE_BYTES", 1)
    shops = ["a", "b", "c"] * 2000
    orders.write(
        pa.table({"id": range(6000), "x": [-1, 1] * 3000, "shop": shops}), partition_by=["shop"]
    )
    orders.monitor(POSITIVE, starting_version=0)
    orders.refresh()
    assert Counter(row["shop"] for row in orders.output("quarantine")) == dict.fromkeys("abc", 1000)
