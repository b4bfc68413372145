"""The accuracy that is promised for cells too large to keep every value."""

from collections import Counter
from functools import reduce

import numpy as np
import pyarrow as pa
import pytest

from reconciler.metrics.hashing import hash_values
from reconciler.metrics.summary import Summary
from tests.metrics.summaries import layout_of, profile_of, profile_rows, summarise

ROWS = 600_000
NUMBERS = {
    "near 1e9": lambda rng: rng.normal(1e9, 1, ROWS),
    "rising": lambda rng: np.arange(ROWS) * 7,
    "falling": lambda rng: np.sort(rng.exponential(1, ROWS))[::-1].copy(),
    "mostly one value": lambda rng: np.where(rng.random(ROWS) < 0.6, 5, rng.lognormal(2, 1, ROWS)),
}


def appended(values, appends):
    size = len(values) // appends
    parts = (summarise(values.slice(start, size)) for start in range(0, len(values), size))
    whole = reduce(lambda stored, new: Summary.merge([stored, new]), parts)
    return profile_rows(whole, layout_of(values))[0]


@pytest.mark.parametrize("appends", [1, 100, 1000])
@pytest.mark.parametrize("name", NUMBERS)
def test_numbers(name, appends):
    values = NUMBERS[name](np.random.default_rng(appends))
    row, ordered = appended(pa.array(values), appends), np.sort(values)

    steps = np.arange(1001) / 1000
    below, up_to = (
        ordered.searchsorted(row["quantiles"], side) / ROWS for side in ("left", "right")
    )
    assert np.maximum(below - steps, steps - up_to).max() <= 0.002
    assert row["distinct_count"] == pytest.approx(len(np.unique(values)), rel=0.03)
    assert (row["min"], row["max"]) == (ordered[0], ordered[-1])
    assert row["avg"] == pytest.approx(values.mean(), rel=1e-9)
    assert row["stddev"] == pytest.approx((values - ordered[0]).std(ddof=1), rel=1e-9)


@pytest.mark.parametrize(
    ("appends", "dictionary"), [(1, False), (1, True), (20, False), (1000, False)]
)
def test_strings(appends, dictionary):
    numbers = np.random.default_rng(appends).zipf(1.2, 200_000)
    values = pa.array(numbers).cast(pa.string())
    row = appended(values.dictionary_encode() if dictionary else values, appends)

    truth = Counter(values.to_pylist())
    listed = {item["item"]: item["count"] for item in row["frequent_items"]}
    assert {text for text, count in truth.items() if count > 200} <= set(listed)
    assert all(0 <= truth[text] - count <= 200 for text, count in listed.items())
    assert list(listed.values()) == sorted(listed.values(), reverse=True)
    assert row["distinct_count"] == pytest.approx(len(truth), rel=0.03)


def test_a_large_cell_lists_no_item_that_does_not_repeat():
    values = pa.array([f"id-{number}" for number in range(5000)] + ["id-7"] * 9)
    assert profile_of(values)["frequent_items"] == [{"item": "id-7", "count": 10}]
    assert [each["item"] for each in appended(values, 4)["frequent_items"]] == ["id-7"]


@pytest.mark.parametrize("count", [2049, 9_000, 80_000, 400_000])
@pytest.mark.parametrize(
    "pattern",
    [lambda n: n, lambda n: n << 32, lambda n: n * 1_000_000, lambda n: n / 100, lambda n: n * 1.0],
)
def test_distinct_counts_of_regular_values(pattern, count):
    values = pa.array(np.repeat(pattern(np.arange(count)), 2))
    assert profile_of(values)["distinct_count"] == pytest.approx(count, rel=0.03)


def test_strings_that_differ_anywhere_hash_apart():
    texts = ["\0" * length for length in range(150)]
    texts += ["a" * at + letter + "a" * (140 - at) for at in range(141) for letter in "bc\x7f"]
    texts += [f"{a:08}{b:08}" for a in range(300) for b in range(300)]
    together = hash_values(pa.array(texts))
    assert len(set(together.tolist())) == len(texts)
    assert [hash_values(pa.array([text]))[0] for text in texts[:600]] == together[:600].tolist()
