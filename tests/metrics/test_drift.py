"""Drift statistics, against SciPy."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import jensenshannon

from reconciler.metrics.significance import ks_pvalue
from tests.metrics.summaries import drift_between

SAMPLES = st.lists(st.integers(-5, 5) | st.integers(-(10**6), 10**6), min_size=1, max_size=60)
WORDS = st.lists(st.sampled_from("abcde"), min_size=1, max_size=40)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@given(SAMPLES, SAMPLES, st.sampled_from([pa.int64(), pa.float64()]))
def test_numbers_in_small_cells_are_exact(current, base, base_type):
    row = drift_between(pa.array(current), pa.array(base, base_type))
    statistic = stats.ks_2samp(current, base, method="asymp").statistic
    assert row["ks_test"]["statistic"] == pytest.approx(statistic)
    assert row["wasserstein_distance"] == pytest.approx(stats.wasserstein_distance(current, base))
    assert row["avg_delta"] == pytest.approx(np.mean(current) - np.mean(base), abs=1e-6)


@given(WORDS, WORDS)
def test_categories_in_small_cells_are_exact(current, base):
    row = drift_between(pa.array(current), pa.array(base))
    names = sorted({*current, *base})
    counts = np.array([[Counter(side)[name] for name in names] for side in (current, base)])
    p, q = counts / counts.sum(axis=1, keepdims=True)
    test = stats.chi2_contingency(counts, correction=False)
    assert list(row["chi_squared_test"].values()) == pytest.approx([test.statistic, test.pvalue])
    assert row["js_distance"] == pytest.approx(np.nan_to_num(jensenshannon(p, q)), abs=1e-7)
    assert row["tv_distance"] == pytest.approx(np.abs(p - q).sum() / 2)
    assert row["l_infinity_distance"] == pytest.approx(np.abs(p - q).max())


@pytest.mark.parametrize("size", [1, 2, 3, 7, 20, 49, 50, 51, 400, 20_000])
def test_ks_pvalues(size):
    statistics = np.minimum(np.linspace(0, 3.5, 30) / np.sqrt(size), 1)
    rows = np.full(len(statistics), 2 * size)
    expected = stats.kstwo.sf(statistics, size)
    assert ks_pvalue(statistics, rows, rows) == pytest.approx(expected, abs=0.001)


def test_large_samples():
    rng = np.random.default_rng(5)
    current, base = rng.normal(0.2, 1.1, 300_000), rng.normal(0, 1, 200_000)
    row = drift_between(pa.array(current), pa.array(base))
    edges = [-np.inf, *np.quantile(base, np.arange(1, 10) / 10), np.inf]
    p, q = (np.histogram(side, edges)[0] / len(side) for side in (current, base))
    assert row["ks_test"]["statistic"] == pytest.approx(stats.ks_2samp(current, base)[0], abs=0.004)
    assert row["population_stability_index"] == pytest.approx(
        ((p - q) * np.log(p / q)).sum(), rel=0.02
    )


@pytest.mark.parametrize("moved_to", [3, 7])
def test_a_constant_that_moves_either_way_is_unstable(moved_to):
    constant = pa.array([5] * 40)
    assert drift_between(constant, constant)["population_stability_index"] == 0
    assert drift_between(pa.array([moved_to] * 25), constant)["population_stability_index"] > 1


def test_unique_strings_do_not_drift_by_being_unique():
    current, base = (pa.array([f"{day}-{n}" for n in range(9000)]) for day in "ab")
    row = drift_between(current, base)
    assert (row["js_distance"], row["chi_squared_test"]["pvalue"]) == (0, 1)


@pytest.mark.parametrize("values", [[1.5, 2.5], ["a", "b"]])
def test_nothing_compares_with_a_column_of_nulls(values):
    values = pa.array(values)
    row = drift_between(values, pa.nulls(2, values.type))
    assert row["percent_null_delta"] == -100
    assert row["ks_test"] is row["chi_squared_test"] is row["population_stability_index"] is None


def test_the_widest_gap_between_integers_does_not_wrap():
    row = drift_between(pa.array([2**63 - 1]), pa.array([-(2**63)]))
    assert row["wasserstein_distance"] == 2.0**64


def words(rng, count, skew):
    shares = 1 / np.arange(1, 5001) ** skew
    return pa.array(rng.choice(5000, count, p=shares / shares.sum())).cast(pa.string())


@pytest.mark.parametrize("skew", [0, 0.5, 1])
@pytest.mark.parametrize(("rows", "base_rows"), [(800, 50_000), (4000, 4000), (20_000, 60_000)])
def test_large_cells_of_one_population_do_not_drift(rows, base_rows, skew):
    rng = np.random.default_rng(0)
    row = drift_between(words(rng, rows, skew), words(rng, base_rows, skew))
    assert row["chi_squared_test"]["pvalue"] > 0.001


def test_a_new_common_value_in_a_small_window_shows_against_a_large_baseline():
    rng = np.random.default_rng(0)
    current = pa.concat_arrays([words(rng, 180, 0), pa.repeat("unknown", 20)])
    row = drift_between(current, words(rng, 100_000, 0))
    assert row["l_infinity_distance"] == pytest.approx(0.1)
    assert row["chi_squared_test"]["pvalue"] < 1e-9
