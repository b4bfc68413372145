"""Set RECONCILER_TEST_APPENDS=1000 for the full length."""

import os

import numpy as np
import pyarrow as pa
import pytest
from scipy import stats

from tests.refresh.orders import DAILY, day, latest

APPENDS = int(os.environ.get("RECONCILER_TEST_APPENDS", 50))
ROWS = 500
GRANULARITIES = ["1 hour", "1 day"]


def test_metrics_stay_accurate_and_files_stay_few(project):
    rng = np.random.default_rng(0)
    yesterday = rng.normal(1e9, 1, 20_000)
    amounts = rng.normal(1e9 + np.linspace(-1, 2, APPENDS * ROWS), 1)
    products = rng.zipf(1.2, APPENDS * ROWS).astype(str)
    project.write(
        "orders", {"at": [day(0)] * 20_000, "amount": yesterday, "product": ["1"] * 20_000}
    )
    project.monitor("orders", time_series=DAILY["time_series"] | {"granularities": GRANULARITIES})
    files = []

    for some_amounts, some_products in zip(
        np.split(amounts, APPENDS), np.split(products, APPENDS), strict=True
    ):
        rows = {"at": pa.repeat(day(1), ROWS), "amount": some_amounts, "product": some_products}
        project.write("orders", rows)
        project.refresh("orders")
        files.append(sum(len(names) for _, _, names in os.walk(project.home / "metrics")))

    assert max(files[32:]) <= max(files[:32]) + 4
    for granularity in GRANULARITIES:
        newest = latest(project.profile("orders", granularity=granularity))
        by_column = {row["column_name"]: row for row in newest}
        assert_accurate(by_column["amount"], amounts, by_column["product"], products)
    (drift,) = project.drift("orders", column_name="amount")
    expected = stats.ks_2samp(amounts, yesterday, method="asymp").statistic
    assert drift["ks_test"]["statistic"] == pytest.approx(expected, abs=0.004)


def assert_accurate(amount, amounts, product, products):
    assert (amount["count"], amount["min"], amount["max"]) == (
        len(amounts),
        amounts.min(),
        amounts.max(),
    )
    assert amount["avg"] == pytest.approx(amounts.mean(), rel=1e-9)
    assert amount["stddev"] == pytest.approx((amounts - 1e9).std(ddof=1), rel=1e-9)
    assert amount["distinct_count"] == pytest.approx(len(set(amounts)), rel=0.03)
    ranks = np.searchsorted(np.sort(amounts), amount["quantiles"]) / len(amounts)
    assert np.abs(ranks - np.linspace(0, 1, 1001)).max() <= 0.002

    truth = dict(zip(*np.unique(products, return_counts=True), strict=True))
    listed = {each["item"]: each["count"] for each in product["frequent_items"]}
    assert product["distinct_count"] == pytest.approx(len(truth), rel=0.03)
    assert {item for item, count in truth.items() if count > 0.001 * len(products)} <= set(listed)
    assert all(abs(count - truth[item]) <= 0.001 * len(products) for item, count in listed.items())
