"""Every metric against plain Python, NumPy or SciPy."""

import math
import re
import statistics
from collections import Counter
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from scipy import stats

from benchmarks import rules as benchmark
from benchmarks import tables
from tests import delta_log
from tests.rules.orders import exact, rule, utc

ROWS = 6000
NUMBERS = ["tiny", "huge", "single", "double", "money", "wide"]
SCALARS = [*NUMBERS, "word", "token", "blob", "flag", "day", "moment"]


def mixed_rows(seed):
    rng = np.random.default_rng(seed)

    def column(values, kind=None):
        return pa.array([None if rng.random() < 0.1 else value for value in values], kind)

    def picks(low, high):
        return rng.integers(low, high, ROWS).tolist()

    return pa.table(
        {
            "tiny": column(picks(-128, 128), pa.int8()),
            "huge": column([2**62 + n for n in picks(0, 5000)]),
            "single": column([n / 8 for n in picks(-500, 500)], pa.float32()),
            "double": column(rng.normal(1e9, 1, ROWS).tolist()),
            "money": column([Decimal(n) / 100 for n in picks(-900, 9000)], pa.decimal128(10, 2)),
            "wide": column([Decimal(9 * 10**36 + n) for n in picks(0, 99)], pa.decimal128(38, 0)),
            "word": column([["", "é", "tea", "Tea", "日本語です"][n] for n in picks(0, 5)]),
            "token": column([f"t{n}" for n in picks(0, 50_000)]),
            "blob": column([bytes(n) for n in picks(1, 9)]),
            "flag": column([n > 0 for n in picks(0, 3)]),
            "day": column([date(1969, 12, 1) + timedelta(n) for n in picks(0, 90)]),
            "moment": column([utc(2025, 1, 1) + timedelta(seconds=n) for n in picks(0, 9000)]),
            "shop": [["north", "south"][n] for n in picks(0, 2)],
        }
    )


@pytest.fixture(scope="module")
def mixed():
    return mixed_rows(1)


@pytest.fixture
def rows(orders, mixed):
    """In files that are large enough for dictionaries, and in small ones."""
    for start, stop in [(0, 5000), (5000, 5990), (5990, ROWS)]:
        orders.write(mixed[start:stop])
    return mixed.to_pydict()


def present(values):
    return [value for value in values if value is not None]


def test_counts_of_nulls_and_distinct_values(orders, rows):
    expected = []
    for name in SCALARS:
        nulls, distinct = rows[name].count(None), len(set(present(rows[name])))
        repeats = ROWS - nulls - distinct
        expected += [
            (rule("null_count", name), nulls),
            (rule("null_percent", name), Fraction(100 * nulls, ROWS)),
            (rule("distinct_count", name), distinct),
            (rule("distinct_percent", name), Fraction(100 * distinct, ROWS)),
            (rule("duplicate_count", name), repeats),
            (rule("duplicate_percent", name), Fraction(100 * repeats, ROWS)),
            (rule("primary_key", name), nulls + repeats),
        ]
    rules, values = zip(*expected, strict=True)
    assert orders.values(*rules) == list(values)


@pytest.mark.parametrize("key", [["word", "flag"], ["word", "shop"], ["token", "money", "day"]])
def test_composite_keys(orders, rows, key):
    keys = list(zip(*(rows[name] for name in key), strict=True))
    some, whole = [k for k in keys if present(k)], [k for k in keys if None not in k]
    found = orders.values(
        *(rule(m, key) for m in ["distinct_count", "duplicate_count", "primary_key"])
    )
    assert found == [len(set(some)), len(some) - len(set(some)), ROWS - len(set(whole))]


@pytest.mark.parametrize("name", NUMBERS)
def test_aggregates(orders, rows, name):
    numbers = sorted(map(Fraction, present(rows[name])))
    shares = [0, 0.1, 0.5, 0.999, 1]
    ranks = np.quantile(np.arange(len(numbers)), shares, method="inverted_cdf")
    *found, deviation = orders.values(
        *(rule(metric, name) for metric in ["min", "max", "sum", "avg"]),
        *(rule("quantile", name, quantile=share) for share in shares),
        rule("stddev", name),
    )
    expected = [numbers[0], numbers[-1], sum(numbers), statistics.mean(numbers)]
    expected += [numbers[rank] for rank in ranks]
    if name in ("single", "double"):
        assert list(map(float, found)) == pytest.approx(list(map(float, expected)), rel=1e-15)
    else:
        assert found == expected
    assert float(deviation) == pytest.approx(statistics.stdev(numbers), rel=1e-12)


def test_lengths_entropy_and_correlation(orders, rows):
    lengths = [rule(m, name) for name in ["word", "blob"] for m in ["min_length", "max_length"]]
    assert orders.values(*lengths) == [0, 5, 1, 8]

    entropies = [stats.entropy(list(Counter(present(rows[n])).values())) for n in SCALARS]
    found = orders.values(*(rule("entropy", name) for name in SCALARS))
    assert list(map(float, found)) == pytest.approx(entropies, rel=1e-12)

    both = zip(rows["double"], rows["money"], strict=True)
    pairs = np.array([(x - 1e9, float(y)) for x, y in both if None not in (x, y)])
    (found,) = orders.values(rule("correlation", ["double", "money"]))
    assert float(found) == pytest.approx(stats.pearsonr(*pairs.T).statistic, abs=1e-12)


def test_valid_values_and_predicates(orders, rows):
    noon = utc(2025, 1, 1, 1)
    cases = [
        ("tiny", {"min": -3.5, "max": 1000}, lambda v: v >= -3.5),
        ("tiny", {"min": -1000, "max": 1000}, lambda v: True),
        ("tiny", {"values": [1, 2, 2.5, 300]}, lambda v: v in (1, 2)),
        ("huge", {"max": 2**62 + 1}, lambda v: v <= 2**62 + 1),
        ("money", {"min": 0.005, "max": 10.1}, lambda v: Decimal("0.005") <= v <= Decimal("10.1")),
        ("single", {"min": 0.125}, lambda v: v >= 0.125),
        ("word", {"values": ["tea", ""]}, lambda v: v in ("tea", "")),
        ("token", {"regex": r"t\d{3}|t1"}, lambda v: re.fullmatch(r"t\d{3}|t1", v)),
        ("flag", {"values": [True]}, lambda v: v),
        (
            "day",
            {"min": "1969-12-31", "max": "1970-01"},
            lambda v: -1 <= (v - date(1970, 1, 1)).days <= 30,
        ),
        ("moment", {"min": noon.isoformat()}, lambda v: v >= noon),
    ]
    bad = [sum(not is_valid(v) for v in present(rows[name])) for name, _, is_valid in cases]
    assert orders.values(*(rule("invalid_count", n, valid=valid) for n, valid, _ in cases)) == bad

    both = [pair for pair in zip(rows["tiny"], rows["money"], strict=True) if None not in pair]
    unmet = sum(tiny >= money for tiny, money in both)
    assert orders.values(
        rule("invalid_percent", "tiny", valid=cases[0][1]),
        rule("failed_rows", must="tiny < money"),
        rule("failed_rows", must="tiny < money", nulls="fail"),
        rule("custom_sql", sql="SELECT count(*) FROM orders WHERE tiny >= money"),
    ) == [Fraction(100 * bad[0], ROWS), unmet, unmet + ROWS - len(both), unmet]


FORMATS = {
    "email": (
        ["a.b+c@mail.example.org", "é@bücher.de"],
        ["a@b", "a b@c.de", "a..b@c.de", "a@c.de\n"],
    ),
    "url": (
        ["https://example.org:80/a?b#c", "s3://a_b/c"],
        ["example.org", "http://", "http://a b"],
    ),
    "uuid": (["123E4567-e89b-12d3-a456-426614174000"], ["123e4567e89b12d3a456426614174000"]),
    "date": (["2024-02-29", "2000-02-29"], ["2023-02-29", "1900-02-29", "2024-04-31", "2024-1-1"]),
    "timestamp": (["2024-01-31 23:59", "2024-01-31T00:00:01.5+01:00"], ["2024-01-31T24:00"]),
    "ipv4": (["10.0.0.255"], ["10.0.0.256", "10.0.0", "010.0.0.1"]),
    "phone": (["+49 30 1234567", "(212) 555-0100"], ["12345", "call me"]),
    "integer": (["-7", "+0"], ["1.0", "", " 1"]),
    "number": (["1e-3", ".5", "5."], ["1,5", "NaN", "."]),
}


def test_ready_made_formats(orders):
    orders.write(
        pa.Table.from_pylist(
            [
                {"format": name, "good": texts is good, "text": text}
                for name, (good, bad) in FORMATS.items()
                for texts in (good, bad)
                for text in texts
            ]
        )
    )
    rules = [
        rule(
            "invalid_percent", "text", valid={"format": name}, where=f"format = '{name}' AND {kind}"
        )
        for name in FORMATS
        for kind in ("good", "NOT good")
    ]
    assert orders.values(*rules) == [0, 100] * len(FORMATS)


def test_where_and_group_by_equal_a_table_of_just_those_rows(orders, rows, mixed):
    orders.project.write("words", {"word": ["tea", "é"]})
    rules = [
        rule("row_count"),
        rule("freshness", "moment"),
        rule("missing_references", "word", references=str(orders.project.lake / "words")),
        rule("correlation", ["tiny", "money"]),
        rule("quantile", "money", quantile=0.3),
        rule("invalid_percent", "word", valid={"values": ["tea"]}),
        rule("failed_rows", must="tiny < money"),
        rule("primary_key", ["word", "tiny"]),
        *(rule(m, "token") for m in ["null_count", "duplicate_count", "entropy", "min_length"]),
        *(rule(m, "huge") for m in ["distinct_count", "min", "max", "sum", "avg", "stddev"]),
    ]
    at = utc(2026, 1, 1)
    grouped = orders.tried(
        *(
            {**each, "where": "tiny > 0", "group_by": ["shop", "flag"], "expect": 0}
            for each in rules
        ),
        at=at,
    )
    flags = ["(null)", "false", "true"]
    assert {result.group for result in grouped} == {
        f"shop={shop}, flag={flag}" for shop in ("north", "south") for flag in flags
    }
    kept = zip(rows["tiny"], rows["shop"], rows["flag"], strict=True)
    orders.write(
        mixed.filter([(t or 0) > 0 and (s, f) == ("south", None) for t, s, f in kept]), "overwrite"
    )
    found = [float(exact(r)) for r in grouped if r.group == "shop=south, flag=(null)"]
    assert found == pytest.approx(list(map(float, orders.values(*rules, at=at))), rel=1e-12)


def test_missing_references(orders):
    orders.project.write(
        "shops", {"no": pa.array([1, 2, 2, None], pa.int32()), "land": list("abcd")}
    )
    orders.write({"shop": [1, 2, 3, 3, None], "land": list("aaaaa")})
    shops = str(orders.project.lake / "shops")
    by_number = {"table_name": shops, "columns": ["no"]}
    assert orders.values(
        rule("missing_references", "shop", references=by_number),
        rule("missing_references", "shop", references=by_number, nulls="fail"),
        rule("missing_references", "land", references=shops),
        rule(
            "missing_references",
            ["shop", "land"],
            references=by_number | {"columns": ["no", "land"]},
        ),
    ) == [2, 3, 0, 3]


def test_a_change_to_the_referenced_table_alone_is_noticed(orders):
    orders.project.write("shops", {"shop": [1]})
    orders.write({"shop": [1, 2]})
    orders.monitor(
        rule("missing_references", "shop", references=str(orders.project.lake / "shops"))
    )
    assert orders.verdict(samples=5).samples == ({"shop": 2},)
    orders.project.write("shops", {"shop": [2]})
    assert orders.verdict().status == "pass"


def test_size_and_rows_leave_out_what_is_deleted(orders):
    orders.write({"id": range(100), "shop": ["a", "b"] * 50}, partition_by=["shop"])
    sizes = [next(orders.path.glob(f"shop={shop}/*.parquet")).stat().st_size for shop in "ab"]
    delta_log.delete_in_place(orders.path, lambda rows: [0, 1, 2])
    assert orders.values(
        rule("table_size"),
        rule("table_size", partition="ALL"),
        rule("row_count"),
        rule("min", "id"),
        rule("null_percent", "id"),
    ) == [sum(sizes), *sizes, 94, 6, 0]


def test_freshness_of_a_column_follows_the_monitors_zone(orders):
    orders.write(
        {
            "zoned": [utc(2025, 7, 1, 9)],
            "plain": [datetime(2025, 7, 1, 9)],
            "day": [date(2025, 7, 1)],
        }
    )
    rules = [rule("freshness", name) for name in ["zoned", "plain", "day"]]
    ages = orders.values(*rules, at=utc(2025, 7, 1, 12), timezone="Europe/Berlin")
    assert [age / 3600 for age in ages] == [3, 5, 14]


def test_compaction_does_not_make_a_table_fresh(orders):
    orders.write({"id": [1]})
    orders.write({"id": [2]})
    written = datetime.fromtimestamp(next(iter(orders.delta.history()))["timestamp"] / 1000, UTC)
    orders.delta.optimize.compact()
    assert orders.values(rule("freshness"), at=written + timedelta(hours=1)) == [3600]


def test_required_columns_and_types(orders):
    orders.write({"Id": [1], "price": pa.array([1], pa.decimal128(9, 2)), "to": [{"zip": "1"}]})
    good, bad = orders.tried(
        rule("schema", required={"id": "LONG", "price": "decimal", "to.zip": "string"}),
        rule("schema", required={"id": "int", "price": "decimal(9, 2)", "note": None}),
    )
    assert (good.status, bad.status, bad.value) == ("pass", "red", 2)
    assert "id is bigint, not int, note is missing" in bad.explanation


def test_the_benchmarks_query_gives_the_same_values(orders):
    tables.write(orders.path, tables.standard(1, 20_000, files=2))
    query = benchmark.duckdb_query(list(map(str, orders.path.glob("*.parquet"))))
    results = orders.tried(*benchmark.RULES)
    assert [result.status for result in results] == ["pass"] * 30
    for result, value in zip(results, duckdb.sql(query).fetchall()[0], strict=True):
        slack = 600 if result.metric == "freshness" else 1e-12
        assert math.isclose(result.value, value, rel_tol=1e-9, abs_tol=slack), result.explanation


def test_each_group_has_the_values_of_its_own_rows(orders):
    rng = np.random.default_rng(3)
    shop, x = rng.integers(0, 300, 900), rng.integers(-50, 50, 900).astype(float)
    x[rng.random(900) < 0.2] = np.nan
    is_null = rng.random(900) < 0.3
    orders.write({"shop": shop, "x": pa.array(x, mask=is_null)})
    oracles = {
        "null_count": lambda rows: is_null[rows].sum(),
        "failed_rows": lambda rows: (x[rows & ~is_null] < 0).sum(),
        "sum": lambda rows: sum(found) if (found := finite(rows)) else None,
        "max": lambda rows: max(finite(rows), default=None),
    }

    def finite(rows):
        return x[rows & ~is_null & ~np.isnan(x)].tolist()

    by_shop = {"group_by": "shop", "expect": 0}
    rules = [rule(name, "x", **by_shop) for name in ("null_count", "sum", "max")]
    rules.append(rule("failed_rows", must="x >= 0", **by_shop))
    assert {(r.metric, r.group): r.value for r in orders.tried(*rules)} == {
        (name, f"shop={each}"): oracle(shop == each)
        for name, oracle in oracles.items()
        for each in set(shop)
    }
