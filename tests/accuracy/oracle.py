"""What NumPy and SciPy make of a column, and how close the accuracy table says we must come."""

import math
from collections import Counter
from datetime import date
from functools import cache, cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import stats
from scipy.spatial.distance import jensenshannon

EXACT_LIMIT = 2048
PROFILE_STATISTICS = (
    *("count", "num_nulls", "avg", "quantiles", "min", "max", "stddev", "num_zeros", "num_nan"),
    *("min_length", "max_length", "avg_length", "non_null_columns", "frequent_items", "median"),
    *("distinct_count", "percent_nan", "percent_null", "percent_zeros", "percent_distinct"),
    *("min_size", "max_size", "avg_size", "num_inf"),
)
DELTAS = ("count", "avg", "percent_null", "percent_zeros", "percent_distinct")
DRIFT_STATISTICS = (
    *(f"{name}_delta" for name in (*DELTAS, "non_null_columns")),
    *("js_distance", "ks_test", "wasserstein_distance", "population_stability_index"),
    *("chi_squared_test", "tv_distance", "l_infinity_distance"),
)


class Close:
    """Equal to the numbers that are near enough. Quicker than `pytest.approx`."""

    def __init__(self, value, relative=1e-9, absolute=1e-12):
        self.value, self.margin = float(value), max(relative * abs(value), absolute)

    def __eq__(self, other):
        return other is not None and abs(other - self.value) <= self.margin

    def __repr__(self):
        return f"{self.value!r} ± {self.margin:.1e}"


class Sample:
    """The values of one column in one cell."""

    def __init__(self, array):
        self.rows, self.array, kind = len(array), array.drop_null(), array.type
        self.count = len(self.array)
        self.is_number = any(
            test(kind) for test in (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
        )
        self.is_time = pa.types.is_temporal(kind)
        self.is_category = kind in (pa.string(), pa.bool_())

    @cached_property
    def numbers(self):
        """Times are in seconds since the epoch."""
        if pa.types.is_decimal(self.array.type):
            return np.array([float(value) for value in self.array.to_pylist()])
        if pa.types.is_date(self.array.type):
            days = [(day - date(1970, 1, 1)).days for day in self.array.to_pylist()]
            return np.array(days) * 86_400.0
        if self.is_time:
            return self.array.cast(pa.int64()).to_numpy() / 1e6
        return self.array.to_numpy().astype(float)

    @cached_property
    def finite(self):
        return np.sort(self.numbers[np.isfinite(self.numbers)])

    @cached_property
    def weighted(self):
        """The finite values, once each, and how often they occur."""
        return np.unique(self.finite, return_counts=True)

    @cached_property
    def items(self):
        texts, counts = self.array.cast(pa.string()).value_counts().flatten()
        return Counter(dict(zip(texts.to_pylist(), counts.to_pylist(), strict=True)))

    @cached_property
    def distinct(self):
        if pa.types.is_floating(self.array.type):
            return len(np.unique(self.numbers))
        if pa.types.is_nested(self.array.type):
            return len(set(map(repr, self.array.to_pylist())))
        return len(self.array.unique())

    @property
    def is_small(self):
        return self.distinct <= EXACT_LIMIT

    def quantiles(self, steps):
        """The least values that reach each share of the rows, free of rounding in the shares."""
        ranks = -(-len(self.finite) * np.arange(steps + 1) // steps)
        return self.finite[np.maximum(ranks, 1) - 1]


def check_profile(row, sample):
    expected = dict.fromkeys(PROFILE_STATISTICS) | _counts(row, sample)
    if sample.is_number:
        expected |= _specials(sample)
    if (sample.is_number or sample.is_time) and len(sample.finite):
        expected |= _order(row, sample) | (_moments(sample.finite) if sample.is_number else {})
    if sample.count:
        expected |= _lengths(sample.array)
    if sample.count and sample.is_category:
        _check_frequent_items(row["frequent_items"], sample)
        del expected["frequent_items"]
    assert {name: row[name] for name in expected} == expected


def _percent(part, whole):
    return Close(100 * part / whole) if whole else None


def _counts(row, sample):
    nulls = sample.rows - sample.count
    return {
        "count": sample.count,
        "num_nulls": nulls,
        "percent_null": _percent(nulls, sample.rows),
        "distinct_count": Close(sample.distinct, 0 if sample.is_small else 0.03),
        "percent_distinct": _percent(row["distinct_count"], sample.count),
    }


def _specials(sample):
    zeros, nan = int((sample.numbers == 0).sum()), int(np.isnan(sample.numbers).sum())
    return {
        "num_zeros": zeros,
        "percent_zeros": _percent(zeros, sample.count),
        "num_nan": nan,
        "percent_nan": _percent(nan, sample.count),
        "num_inf": int(np.isinf(sample.numbers).sum()),
    }


def _moments(values):
    deviation = np.std(values - values[0], ddof=1) if len(values) > 1 else None
    return {
        "avg": Close(values.mean(), absolute=1e-9 * (deviation or 0)),
        "stddev": deviation and Close(deviation),
    }


def _order(row, sample):
    ordered = sample.finite
    expected = {"min": ordered[0], "max": ordered[-1]}
    quantiles = sample.quantiles(1000).tolist()
    if not sample.is_small:
        found = row["quantiles"] if sample.is_number else [ordered[0], row["median"], ordered[-1]]
        shares = np.linspace(0, 1, len(found))
        assert (ordered.searchsorted(found, "left") / len(ordered) <= shares + 0.002).all()
        assert (ordered.searchsorted(found, "right") / len(ordered) >= shares - 0.002).all()
        assert (found[0], found[-1]) == (ordered[0], ordered[-1])
        assert found == sorted(found)
        quantiles = found
    expected["median"] = quantiles[len(quantiles) // 2]
    return expected | ({"quantiles": quantiles} if sample.is_number else {})


def _lengths(array):
    if array.type == pa.string():
        unit, lengths = "length", pc.utf8_length(array).to_numpy()
    elif array.type == pa.binary() or pa.types.is_list(array.type) or pa.types.is_map(array.type):
        unit = "length" if array.type == pa.binary() else "size"
        lengths = np.array([len(value) for value in array.to_pylist()])
    else:
        return {}
    return {
        f"min_{unit}": lengths.min(),
        f"max_{unit}": lengths.max(),
        f"avg_{unit}": Close(lengths.mean()),
    }


def _check_frequent_items(listed, sample):
    found = {each["item"]: each["count"] for each in listed}
    counts = list(found.values())
    assert len(found) == len(listed) <= 100
    assert counts == sorted(counts, reverse=True)
    if sample.is_small:
        assert found == {item: sample.items[item] for item in found}
        assert counts == [count for _, count in sample.items.most_common(100)]
        return
    margin = sample.count / 1000
    assert all(2 <= n <= sample.items[item] <= n + margin for item, n in found.items())
    unlisted = max(count for item, count in sample.items.items() if item not in found)
    assert unlisted <= margin + (counts[-1] if len(found) == 100 else 0)


def check_drift(row, current, base, current_row, base_row):
    """Deltas are checked against the two profile rows, which `check_profile` vouches for."""
    expected = dict.fromkeys(DRIFT_STATISTICS)
    for name in DELTAS:
        if None not in (now := current_row[name], before := base_row[name]):
            expected[f"{name}_delta"] = Close(now - before)
    if current.is_number and base.is_number and len(current.finite) and len(base.finite):
        expected |= _between_numbers(row, current, base)
    if current.is_category and base.is_category and current.count and base.count:
        expected |= _between_categories(current, base)
    assert {name: row[name] for name in expected} == expected


def _between_numbers(row, current, base):
    a, b, exact = current.finite, base.finite, current.is_small and base.is_small
    (u, u_weights), (v, v_weights) = current.weighted, base.weighted
    pooled = np.concatenate([u, v])
    gaps = a.searchsorted(pooled, "right") / len(a) - b.searchsorted(pooled, "right") / len(b)
    size = max(round(len(a) * len(b) / (len(a) + len(b))), 1)
    return {
        "ks_test": {
            "statistic": Close(np.abs(gaps).max(), absolute=1e-12 if exact else 0.004),
            "pvalue": Close(_ks_pvalue(row["ks_test"]["statistic"], size), absolute=0.001),
        },
        "wasserstein_distance": Close(
            stats.wasserstein_distance(u, v, u_weights, v_weights),
            absolute=1e-12 if exact else 0.002 * np.ptp(pooled),
        ),
        "population_stability_index": Close(
            _stability(current, base), *(() if exact else (0.1, 0.002))
        ),
    }


@cache
def _ks_pvalue(statistic, size):
    # The tail is at most 2 exp(-2 n D²) (Massart, 1990), and SciPy takes long to say as much.
    return stats.kstwo.sf(statistic, size) if size * statistic**2 < 7 else 0


def _stability(current, base):
    edges = np.unique(base.quantiles(10)[1:-1])
    if len(edges) == 1:
        edges = np.array([np.nextafter(edges[0], -math.inf), edges[0]])
    p, q = (
        np.bincount(np.digitize(values, edges, right=True), counts, len(edges) + 1) / counts.sum()
        for values, counts in (current.weighted, base.weighted)
    )
    p, q = np.maximum(p, 1e-4), np.maximum(q, 1e-4)
    return ((p - q) * np.log(p / q)).sum()


def _between_categories(current, base):
    sides, names = (current, base), list(current.items | base.items)
    counts = np.array([[side.items[name] for name in names] for side in sides])
    if not (current.is_small and base.is_small):
        return _between_large_categories(counts)
    p, q = counts / counts.sum(axis=1, keepdims=True)
    test = stats.chi2_contingency(counts, correction=False)
    return {
        "js_distance": Close(np.nan_to_num(jensenshannon(p, q)), absolute=1e-7),
        "tv_distance": Close(np.abs(p - q).sum() / 2),
        "l_infinity_distance": Close(np.abs(p - q).max()),
        "chi_squared_test": {"statistic": Close(test.statistic), "pvalue": Close(test.pvalue)},
    }


def _between_large_categories(counts):
    """Rare items are pooled, and the counts of the others are estimates."""
    totals = counts.sum(axis=1, keepdims=True)
    known = (counts >= np.maximum(totals / 100, 10)).any(axis=0)
    known |= counts.sum(axis=0) >= max(totals.sum() / 1000, 10)
    pooled = np.hstack([counts[:, known], counts[:, ~known].sum(axis=1, keepdims=True)])
    p, q = pooled / totals
    test = stats.chi2_contingency(pooled, correction=False)
    return {
        "js_distance": Close(np.nan_to_num(jensenshannon(p, q)), 0.1, 0.005),
        "tv_distance": Close(np.abs(p - q).sum() / 2, 0.1, 0.005),
        "l_infinity_distance": Close(np.abs(p - q).max(), 0.1, 0.005),
        "chi_squared_test": {
            "statistic": Close(test.statistic, 0.2),
            "pvalue": Close(test.pvalue, absolute=0.05),
        },
    }
