"""Any split of the rows merges to the whole, and the whole is what plain Python computes."""

import math
import statistics
from collections import Counter
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reconciler.metrics.summary import Summary
from tests.metrics.summaries import layout_of, profile_of, profile_rows, stored, summarise

AWKWARD = st.sampled_from([0.0, -0.0, math.nan, math.inf, -math.inf, 1.5, 1e9 + 1])
HUGE = st.sampled_from([2**53, 2**53 + 1, 2**63 - 1, 2**63 - 2, -(2**63), 4 * 10**18])
TEXT = st.sampled_from(["", "a", "a\0", "é", "long" * 40]) | st.text(max_size=90)
COLUMNS = {
    "double": (pa.float64(), AWKWARD | st.floats(-1e12, 1e12).map(lambda x: round(x, 6))),
    "float": (pa.float32(), st.floats(width=32)),
    "bigint": (pa.int64(), HUGE | st.integers(-3, 3)),
    "tinyint": (pa.int8(), st.integers(-128, 127)),
    "constant": (pa.float64(), st.just(0.1)),
    "all null": (pa.int32(), st.none()),
    "decimal": (pa.decimal128(10, 2), st.decimals(-1000, 1000, places=2)),
    "wide decimal": (pa.decimal128(38, 0), st.sampled_from([10**30, 10**30 + 1, 0]).map(Decimal)),
    "string": (pa.string(), TEXT),
    "dictionary": (pa.dictionary(pa.int32(), pa.string()), TEXT),
    "boolean": (pa.bool_(), st.booleans()),
    "date": (pa.date32(), st.dates()),
    "timestamp": (pa.timestamp("us"), st.datetimes()),
    "binary": (pa.binary(), st.binary(max_size=3)),
    "array": (pa.list_(pa.int32()), st.lists(st.none() | st.integers(0, 1), max_size=2)),
    "struct": (pa.struct({"a": pa.string()}), st.fixed_dictionaries({"a": st.none() | TEXT})),
    "void": (pa.null(), st.none()),
}


def expected(values, type_):
    present = [value for value in values if value is not None]
    metrics = {"count": len(present), "num_nulls": len(values) - len(present)}
    if not (
        pa.types.is_integer(type_) or pa.types.is_floating(type_) or pa.types.is_decimal(type_)
    ):
        metrics["distinct_count"] = len(set(map(repr, present)))
        if present and isinstance(present[0], str):
            metrics["max_length"] = max(map(len, present))
            metrics["avg_length"] = pytest.approx(statistics.fmean(map(len, present)))
        return metrics
    finite = sorted(Fraction(value) for value in present if math.isfinite(value))
    odd = [value for value in present if not math.isfinite(value)]
    metrics |= {
        "distinct_count": len(set(finite)) + len(set(map(str, odd))),
        "num_nan": sum(map(math.isnan, odd)),
        "num_inf": sum(map(math.isinf, odd)),
        "num_zeros": finite.count(0),
    }
    if not finite:
        return metrics | dict.fromkeys(["avg", "min", "max", "stddev", "median", "quantiles"])
    spread = math.sqrt(statistics.variance(finite)) if len(finite) > 1 else None
    ranks = [max(-(-len(finite) * step // 1000), 1) for step in range(1001)]
    rounding = 1e-15 * pa.types.is_decimal(type_)
    metrics |= {
        "min": pytest.approx(float(finite[0]), rel=rounding, abs=0),
        "max": pytest.approx(float(finite[-1]), rel=rounding, abs=0),
        "avg": pytest.approx(float(statistics.mean(finite)), rel=1e-9, abs=1e-9 * (spread or 0)),
        "quantiles": pytest.approx(
            [float(finite[rank - 1]) for rank in ranks], rel=rounding, abs=0
        ),
    }
    if type_ != pa.decimal128(38, 0):
        metrics["stddev"] = spread and pytest.approx(spread, rel=1e-9)
    return metrics


@pytest.mark.parametrize("name", COLUMNS)
@given(data=st.data())
def test_any_split_merges_to_the_whole(name, data):
    type_, element = COLUMNS[name]
    row = st.tuples(st.none() | element, st.integers(0, 2))
    parts = data.draw(st.lists(st.lists(row, min_size=1, max_size=12), min_size=1, max_size=4))
    summaries, by_window = [], {}
    for part in parts:
        values, windows = zip(*part, strict=True)
        array = pa.array([None, *values], type_)[1:]  # A slice has an offset into its buffers.
        summaries.append(stored(summarise(array, windows)))
        for value, window in zip(array.to_pylist(), windows, strict=True):
            by_window.setdefault(window, []).append(value)
    cut = data.draw(st.integers(1, len(summaries)))
    merged = Summary.merge([Summary.merge(summaries[:cut]), *summaries[cut:]])

    for row, window in zip(profile_rows(merged, layout_of(array)), sorted(by_window), strict=True):
        wanted = expected(by_window[window], type_)
        assert {metric: row[metric] for metric in wanted} == wanted
        if row["frequent_items"] and name != "boolean":
            counts = {item["item"]: item["count"] for item in row["frequent_items"]}
            assert counts == Counter(value for value in by_window[window] if value is not None)


@pytest.mark.parametrize("type_", [type_ for type_, _ in COLUMNS.values()], ids=list(COLUMNS))
def test_a_table_without_rows_has_counts_of_zero(type_):
    layout = layout_of(pa.array([], type_))
    (row,) = profile_rows(stored(Summary.of_no_rows(layout)), layout)
    assert (row["count"], row["num_nulls"], row["distinct_count"]) == (0, 0, 0)
    assert row["avg"] is row["min"] is row["percent_null"] is row["quantiles"] is None


def test_a_map_is_the_same_in_any_order():
    maps = [[("a", 1), ("b", 2)], [("b", 2), ("a", 1)], [("a", 2), ("b", 1)], [], None]
    row = profile_of(pa.array(maps, pa.map_(pa.string(), pa.int64())))
    assert (row["distinct_count"], row["max_size"], row["avg_size"]) == (3, 2, 1.5)


def test_the_limit_of_exactness_is_on_distinct_values_and_not_on_rows():
    values = np.random.default_rng(1).integers(0, 2048, 200_000)
    merged = Summary.merge(
        [summarise(pa.array(part)) for part in np.array_split(np.sort(values), 7)]
    )
    (row,) = profile_rows(merged, layout_of(pa.array(values)))
    assert row["distinct_count"] == 2048
    ranks = np.maximum(np.arange(1001) * 200, 1)
    assert row["quantiles"] == np.sort(values)[ranks - 1].tolist()
