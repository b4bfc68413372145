"""Each commit's rows are judged once, and a red commit holds the gate."""

import shutil
from datetime import UTC, datetime

import pyarrow as pa
import pytest

from tests import delta_log
from tests.rules.orders import rule

FEED = {"configuration": {"delta.enableChangeDataFeed": "true"}}
COUNT = rule("row_count", scope="new_rows", expect="> 0")
POSITIVE = rule("invalid_count", "x", name="positive", valid={"min": 0}, scope="new_rows")


def verdicts(orders, name="row_count"):
    return sorted(
        (row["commit_version"], row["value"]) for row in orders.output("rule_results", rule=name)
    )


def rows(ids, x=1):
    return {"id": list(ids), "x": [x] * len(ids), "shop": ["ab"[n % 2] for n in ids]}


@pytest.mark.parametrize("partition_by", [None, ["shop"]])
@pytest.mark.parametrize("options", [{}, FEED], ids=["without a feed", "with a feed"])
def test_rows_that_a_rewrite_copies_are_not_new(orders, options, partition_by):
    orders.write(rows(range(10), x=-1), partition_by=partition_by, **options)
    orders.monitor(COUNT, POSITIVE)
    orders.write(rows(range(10, 13)))
    orders.delta.update({"x": "-5"}, predicate="id IN (1, 11)")
    orders.delta.delete("id = 2")
    orders.write(rows([30, 31]))
    orders.delta.optimize.compact()
    merge = orders.delta.merge(pa.table(rows([3, 20, 21])), "s.id = t.id", "s", "t")
    merge.when_matched_update_all().when_not_matched_insert_all().execute()
    orders.write(rows([4, 5], x=7), "overwrite", predicate="id IN (4, 5)")
    orders.write(rows([4, 5], x=7), "overwrite")
    for _ in range(2):
        orders.refresh()
        assert verdicts(orders) == [(1, 3), (2, 2), (4, 2), (6, 3), (7, 2), (8, 2)]
        assert verdicts(orders, "positive") == [(1, 0), (2, 2), (4, 0), (6, 0), (7, 0), (8, 0)]


def test_a_rewrite_of_nested_and_repeated_rows(orders):
    pairs = pa.array([[("k", 1)]] * 4, pa.map_(pa.string(), pa.int64()))
    nested = {"list": [[1, None]] * 4, "struct": [{"a": float("nan")}] * 4, "map": pairs}
    orders.write({"id": [1, 1, 2, 2], "x": [-1, -1, None, None], **nested})
    orders.monitor(COUNT, POSITIVE | {"quarantine": True})
    orders.delta.update({"id": "1", "x": "-1"}, predicate="id = 2")
    orders.refresh()
    assert verdicts(orders) == [(1, 2)]
    assert [(row["list"], row["map"]) for row in orders.output("quarantine")] == [
        ([1, None], [("k", 1)])
    ] * 2


def test_a_deletion_vector_adds_no_rows(orders):
    orders.write(rows(range(4), x=-1))
    orders.monitor(POSITIVE)
    delta_log.delete_in_place(orders.path, lambda rows: [0])
    assert orders.check().results == ()


def test_where_to_start(orders):
    for size in (1, 2, 3):
        orders.write(rows(range(size)))
    second = datetime.fromtimestamp(list(orders.delta.history())[1]["timestamp"] / 1000, UTC)
    orders.monitor(COUNT, starting_timestamp=second.isoformat())
    assert [result.value for result in orders.check(dry_run=True).results] == [2, 3]
    orders.monitor(COUNT, starting_version=2)
    orders.refresh()
    orders.monitor(COUNT, starting_version=0)
    orders.refresh()
    assert verdicts(orders) == [(2, 3)]


def test_a_red_commit_blocks_until_it_is_acknowledged(orders):
    orders.write(rows([0]))
    orders.monitor(POSITIVE)
    orders.write(rows([1], x=-1))
    orders.write(rows([2], x=-2))
    orders.refresh()
    orders.delta.delete("x < 0")
    orders.write(rows([3]))

    def holding(**options):
        results = orders.check(samples=1, **options).results
        return [(r.table_version, r.samples[0]["x"]) for r in results if r.blocks]

    assert holding() == holding() == holding(dry_run=True) == [(1, -1), (2, -2)]
    assert [result.table_version for result in orders.ack(version=1)] == [1]
    assert holding() == [(2, -2)]
    orders.ack()
    assert orders.check().exit_code == 0
    assert orders.ack() == []
    assert [e.summary for e in orders.project.api.audit() if e.action == "ack"] == [
        "Looked into it"
    ] * 2


def test_a_weak_rule_holds_nothing(orders):
    orders.write(rows([0], x=-1))
    orders.monitor(POSITIVE | {"strength": "weak"}, starting_version=0)
    assert [
        (check.exit_code, check.results[0].status) for check in (orders.check(), orders.check())
    ] == [(0, "red")] * 2


def test_a_rule_that_was_left_out_catches_up(orders):
    orders.write(rows([0]))
    orders.monitor(COUNT, POSITIVE)
    orders.write(rows([1], x=-1))
    assert not orders.check(rules="row_count").blocked
    assert orders.check().blocked
    assert (verdicts(orders), verdicts(orders, "positive")) == ([(1, 1)], [(1, 1)])


def test_a_rule_whose_column_is_missing_errs_until_it_is_mended(orders):
    orders.monitor(POSITIVE | {"strength": "weak"})
    orders.write({"y": [-1]})
    assert orders.verdict().status == "error"
    orders.monitor(POSITIVE | {"strength": "weak", "column": "y"})
    assert [orders.verdict().status for _ in range(2)] == ["red", "red"]


def test_a_commit_against_the_one_before(orders):
    for size in (10, 11, 30, 10):
        orders.write(rows(range(size)))
    orders.monitor(rule("row_count", scope="new_rows", change={"red": "50%"}), starting_version=0)
    assert [r.status for r in orders.check().results] == [
        "no_baseline",
        "pass",
        "red",
        "no_baseline",
    ]


def test_a_table_made_anew_is_judged_from_its_first_commit(orders):
    orders.write(rows([0]))
    orders.monitor(POSITIVE)
    orders.write(rows([1]))
    orders.refresh()
    shutil.rmtree(orders.path)
    orders.write(rows([1], x=-1))
    assert orders.check().blocked


def test_the_past_of_another_table_is_not_judged(orders):
    orders.project.write("other", rows([0], x=-1))
    orders.write(rows([0]))
    orders.monitor(POSITIVE)
    orders.refresh()
    orders.monitor(POSITIVE, table_name=str(orders.project.lake / "other"))
    orders.project.write("other", rows([1]))
    assert [(r.table_version, r.status) for r in orders.check().results] == [(1, "pass")]


@pytest.mark.parametrize("lost", ["expired from the log", "vacuumed"])
def test_a_commit_that_can_no_longer_be_read_is_not_passed_over(orders, lost):
    orders.write(rows([0]))
    orders.monitor(POSITIVE)
    orders.refresh()
    orders.write(rows([1], x=-1))
    orders.write(rows([2]), "overwrite")
    if lost == "vacuumed":
        orders.delta.vacuum(0, dry_run=False, enforce_retention_duration=False)
    else:
        delta_log.expire_log(orders.path)
    first, again = orders.check(), orders.check()
    assert (first.exit_code, again.exit_code) == (1, 1)
    assert lost in first.results[0].explanation and first.results[1].status == "pass"
    orders.ack()
    assert orders.check().exit_code == 0


def test_a_schema_change_blocks_until_it_is_acknowledged(orders):
    orders.write({"id": [1]})
    orders.monitor(rule("schema"))
    orders.refresh()
    orders.write({"id": [1], "note": ["x"]}, schema_mode="merge")
    orders.refresh()
    orders.write({"id": [1], "note": ["x"]})
    assert orders.check().blocked and "note was added" in orders.verdict().explanation
    orders.ack()
    assert orders.verdict().status == "pass"
    orders.write({"id": [1]}, "overwrite", schema_mode="overwrite")
    assert "note was removed" in orders.verdict().explanation
    orders.write({"id": [1], "note": ["x"]}, schema_mode="merge")
    assert (orders.verdict().status, orders.ack()) == ("pass", [])


def test_a_start_in_the_year_1_means_from_the_first_commit(orders):
    orders.write({"x": [1]})
    orders.monitor(rule("null_count", "x", scope="new_rows"), starting_timestamp="0001-01-01")
    assert orders.verdict().commit.version == 0
