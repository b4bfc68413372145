"""What is read, where it runs, and what happens when it does not fit in memory."""

import pickle
import tempfile
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest

from reconciler import Reconciler
from reconciler.engine.rules import rewrites, scans, sources, spill, tallies
from reconciler.engine.tasks import Executor
from reconciler.metrics import hashing
from reconciler.store import rule_results
from tests import delta_log
from tests.rules.orders import exact, rule, utc


def any_value(metric, column=None, **fields):
    return rule(metric, column, expect="> -1e9", **fields)


def load(orders, ids, day="20250301", **options):
    rows = {"id": ids, "x": [n % 7 or None for n in ids], "note": ["n"] * len(ids)}
    orders.write(rows | {"dt": [day] * len(ids)}, partition_by=["dt"], **options)


def test_rules_share_one_scan_of_the_columns_that_they_need(orders, files_read):
    load(orders, range(10))
    load(orders, range(10, 20))
    orders.values(
        rule("avg", "x"),
        rule("distinct_count", "id"),
        rule("max", "x", where="id > 3"),
        rule("failed_rows", must="x > 0"),
    )
    assert [columns for _, columns in files_read] == [{"id", "x"}] * 2


def test_counts_of_rows_and_nulls_come_from_the_log(orders, files_read):
    load(orders, range(10))
    load(orders, range(3), "20250302")
    rules = (
        any_value("null_count", "x"),
        rule("null_count", "dt"),
        rule("row_count", where="dt > '20250301'"),
    )
    assert orders.values(*rules) == [3, 0, 3]
    assert files_read == []


def test_files_without_statistics_are_read(orders):
    orders.write({"x": [1, None]})
    delta_log.commit(orders.path, delta_log.add(orders.path, {"x": [None, None, 1]}))
    assert orders.values(
        rule("row_count"), rule("null_count", "x"), rule("distinct_count", "x")
    ) == [5, 3, 1]
    delta_log.delete_in_place(orders.path, lambda rows: [1])
    assert orders.values(rule("row_count"), rule("null_count", "x")) == [3, 1]


def test_only_what_changed_is_read(orders, files_read):
    def read_by_a_check():
        files_read.clear()
        values = [result.value for result in orders.check(at=utc(2025, 3, 1)).results]
        return len(files_read), values

    load(orders, range(10))
    load(orders, range(10, 20))
    orders.monitor(
        any_value("sum", "id"),
        any_value("duplicate_count", "id"),
        any_value("quantile", "id", quantile=1, partition="dt=$[yyyymmdd]"),
    )
    assert read_by_a_check() == (2, [190, 0, 19])
    assert read_by_a_check() == (0, [190, 0, 19])
    orders.delta.optimize.compact()
    assert read_by_a_check() == (0, [190, 0, 19])
    load(orders, [20, 20], "20250302")
    assert read_by_a_check() == (1, [230, 1, 19])
    load(orders, [5], "20250302")
    assert read_by_a_check() == (3, [235, 2, 19])


def test_remembered_measures_equal_fresh_ones_after_any_history(orders):
    rng = np.random.default_rng(3)
    rules = [
        *(any_value(metric, "id") for metric in ["sum", "min", "duplicate_count", "entropy"]),
        any_value("quantile", "id", quantile=0.5, where="x > 1"),
        any_value("distinct_count", "id", where="x > 1"),
        any_value("duplicate_count", ["dt", "x"]),
        any_value("null_percent", "x", partition="ALL"),
        any_value("max", "id", partition="dt=1"),
        any_value("row_count", partition="x=3"),
    ]
    load(orders, range(9), "0")
    orders.monitor(*rules)
    stateless = Reconciler(specs=orders.project.specs, home=orders.project.root / "nowhere")
    for step in range(1, 19):
        ids = rng.integers(0, 9, 6).tolist()
        match step % 6:
            case 0:
                orders.delta.delete(f"x = {ids[0]}")
            case 1:
                load(orders, ids, "1")
            case 2:
                load(orders, [step * 10], "1")
            case 4:
                orders.delta.optimize.compact()
            case _:
                load(orders, [step * 10 + n for n in ids], f"2{step:02}")
        if rng.random() < 0.75:
            remembered = orders.check().results
            fresh = stateless.check("orders", dry_run=True).results
            assert [(r.group, exact(r)) for r in remembered] == [(r.group, exact(r)) for r in fresh]


def test_a_broken_rule_errs_alone(orders):
    orders.project.write("damaged", {"id": [1]})
    next((orders.project.lake / "damaged").glob("*.parquet")).write_text("not parquet")
    orders.write({"id": range(10_001), "text": ["secret"] * 10_001, "big": [1e308] * 10_001})
    results = orders.tried(
        rule("null_count", "nope"),
        rule("failed_rows", must="id * 9223372036854775807 > id"),
        rule("null_count", "id", where="id * 9223372036854775807 > id"),
        rule("null_count", "id", group_by="id"),
        rule("missing_references", "id", references=str(orders.project.lake / "absent")),
        rule("missing_references", "id", references=str(orders.project.lake / "damaged")),
        rule("invalid_count", "text", valid={"regex": "(?=a)"}),
        any_value("row_count", partition="id=$[yyyy-mm]"),
        any_value("custom_sql", sql="SELECT id FROM orders"),
        any_value("sum", "big"),
        any_value("max", "big"),
    )
    assert [result.status for result in results] == ["error"] * 10 + ["pass"]
    assert not any("secret" in result.explanation for result in results)


@pytest.fixture
def little_memory(monkeypatch):
    """Every limit is so low that a small table passes it. Gives the files that were spilt to."""
    spilt, create = [], tempfile.TemporaryFile
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda: spilt.append(create()) or spilt[-1])
    for module, name, value in [
        (spill, "MEMORY_BYTES", 5000),
        (spill, "MERGE_VALUES", 2048),
        (tallies, "SMALL_SPOOL_BYTES", 0),
        (sources, "TASK_BYTES", 1),
        (rewrites, "ROWS_AT_A_TIME", 3000),
    ]:
        monkeypatch.setattr(module, name, value)
    return spilt


@pytest.fixture
def tasks_sent(monkeypatch):
    """Tasks and their results travel as they would to a cluster."""
    sent = []

    def by_pickle(_, task, items):
        for item in items:
            sent.append(item)
            function, argument = pickle.loads(pickle.dumps((task, item)))
            yield pickle.loads(pickle.dumps(function(argument)))

    monkeypatch.setattr(Executor, "map", by_pickle)
    return sent


def test_exact_values_beyond_memory(orders, little_memory, tasks_sent):
    numbers = np.random.default_rng(5).zipf(1.1, 20_000) % 1_000_003
    for some in np.split(numbers, 4):
        orders.write({"n": some, "text": pa.array(some).cast(pa.string()), "odd": some % 2})
    distinct, odd = len(set(numbers)), numbers[numbers % 2 == 1]
    assert orders.values(
        rule("distinct_count", "n"),
        rule("distinct_count", "text"),
        rule("distinct_count", ["text", "n"]),
        rule("quantile", "n", quantile=0.9),
        rule("distinct_count", "text", where="odd = 1"),
        rule("invalid_count", "n", valid={"values": [1, 2]}, partition="odd=1"),
    ) == [
        *[distinct] * 3,
        np.quantile(numbers, 0.9, method="inverted_cdf"),
        len(set(odd)),
        sum(odd != 1),
    ]
    assert len(tasks_sent) == 4
    assert little_memory and all(file.closed for file in little_memory)


@pytest.fixture
def keys_kept(monkeypatch, little_memory):
    """A few hundred keys are many. Gives the size of each batch of keys that was kept."""
    kept, add = [], spill.Spool.add
    monkeypatch.setattr(spill.Spool, "add", lambda to, it: kept.append(len(it)) or add(to, it))
    monkeypatch.setattr(tallies, "FEW_KEYS_BYTES", 5000)
    return kept


def load_codes(orders, numbers):
    for some in np.array_split(numbers, 4):
        orders.write({"code": [f"code-{n}" for n in some], "shop": some % 3, "other": some})


@pytest.mark.parametrize(
    ("numbers", "readings", "kept"),
    [
        (np.arange(4000), 1, 1000),
        (np.append(np.arange(3998), [7, 3000]), 2, 1000 + 4),
        (np.arange(4000) % 2000, 2, 1000 + 4000),
        (np.arange(4000) % 300, 1, 4000),
    ],
    ids=["unique", "two repeats", "loaded twice", "mostly repeats"],
)
def test_the_keys_kept_follow_the_repeats(orders, files_read, keys_kept, numbers, readings, kept):
    load_codes(orders, numbers)
    rules = rule("distinct_count", ["code", "shop"]), rule("max", "other")
    assert orders.values(*rules) == [len(set(numbers)), numbers.max()]
    expected = [{"code", "shop", "other"}] * 4 + [{"code", "shop"}] * 4 * (readings - 1)
    assert [columns for _, columns in files_read] == expected
    assert sum(keys_kept) == kept


@pytest.mark.parametrize(("bits", "readings"), [(64, 2), (12, 2), (0, 1)])
def test_colliding_hashes_are_no_duplicates(
    orders, keys_kept, tasks_sent, monkeypatch, bits, readings
):
    real, mask = hashing.hash_values, np.uint64(2**64 - 2 ** (64 - bits))
    weakened = SimpleNamespace(hash_values=lambda keys: real(keys) & mask, combine=hashing.combine)
    monkeypatch.setattr(tallies, "hashing", weakened)
    monkeypatch.setattr(tallies, "SMALL_SPOOL_BYTES", 20_000)
    numbers = np.random.default_rng(7).integers(0, 20_000, 4000)
    orders.write({"code": pa.nulls(2, pa.string()), "shop": [1, 1], "other": [-1, -1]})
    load_codes(orders, numbers)
    orders.project.write("known", {"code": [f"code-{n}" for n in range(9000)]})
    shares = np.unique(numbers, return_counts=True)[1] / len(numbers)
    assert orders.values(
        rule("duplicate_count", "code"),
        rule("distinct_count", ["code", "shop"], where="other > 0"),
        rule("distinct_count", "code", group_by="shop"),
        rule("missing_references", "code", references=str(orders.project.lake / "known")),
        rule("entropy", "code"),
    ) == [
        len(numbers) - len(set(numbers)),
        len(set(numbers) - {0}),
        *(len(set(numbers[numbers % 3 == shop])) for shop in range(3)),
        sum(numbers >= 9000),
        pytest.approx(-sum(shares * np.log(shares))),
    ]
    assert len(tasks_sent) == 5 * readings


@pytest.mark.parametrize("encoded_width", [1, 2], ids=["second", "first"])
def test_only_one_reading_may_come_in_dictionaries(orders, keys_kept, monkeypatch, encoded_width):
    def encoded(batch):
        batch = sources.plain(batch)
        if batch.num_columns != encoded_width:
            return batch
        return pa.record_batch(
            [
                each.dictionary_encode() if each.type == pa.string() else each
                for each in batch.columns
            ],
            batch.schema.names,
        )

    monkeypatch.setattr(scans, "coalesced", lambda batches: map(encoded, batches))
    load_codes(orders, np.array([5, 5, *range(3996), 3995, 9]))
    assert orders.values(rule("duplicate_count", "code"), rule("max", "other")) == [4, 3995]
    assert sum(keys_kept) < 1010


def test_the_new_rows_of_a_rewrite_are_read_again(orders, keys_kept):
    load_codes(orders, np.arange(4000))
    orders.delta.update(
        {"code": "'code-' || (other % 2990)", "shop": "9"}, predicate="other < 3000"
    )
    assert orders.values(rule("distinct_count", "code", scope="new_rows")) == [2990]
    assert keys_kept == [3000, 2 * 10]


def test_a_rule_that_errs_after_its_keys_are_given_up_errs_alone(orders, keys_kept):
    load_codes(orders, np.arange(4000) % 3990)
    overflows = "if(other = 1500, other, 1) * 9223372036854775807 >= other"
    rules = rule("duplicate_count", "code", where=overflows), any_value("duplicate_count", "code")
    assert orders.statuses(*rules) == ["error", "pass"]


def test_a_rewrite_beyond_memory(orders, little_memory, tasks_sent):
    numbers = np.random.default_rng(6).integers(0, 3000, 12_000)
    for some in np.split(numbers, 3):
        orders.write({"n": some, "shop": some % 2}, partition_by=["shop"])
    orders.delta.update({"n": "n + 2"}, predicate="n % 10 < 3")
    gained = Counter(np.where(numbers % 10 < 3, numbers + 2, numbers)) - Counter(numbers)
    rules = rule("row_count", scope="new_rows"), rule("sum", "n", scope="new_rows")
    assert orders.values(*rules) == [gained.total(), sum(gained.elements())]
    assert little_memory and tasks_sent


def test_the_groups_of_a_commit_share_one_look_at_history(orders, monkeypatch):
    looks, earlier = [], rule_results.earlier
    monkeypatch.setattr(rule_results, "earlier", lambda *asked: looks.append(1) or earlier(*asked))
    orders.write({"shop": list("abc")})
    steady = rule("row_count", scope="new_rows", group_by="shop", change={"red": "50%"})
    orders.monitor(steady, starting_version=0)
    orders.check()
    orders.write({"shop": list("abbc")})
    assert [result.status for result in orders.check().results] == ["pass", "red", "pass"]
    assert len(looks) == 2
