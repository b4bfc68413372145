"""p-values. `scipy.stats` is slow to import and takes 70 ms for one KS test of a large cell."""

import math
from functools import lru_cache

import numpy as np
from scipy.special import chdtrc, kolmogorov

from reconciler.metrics.segments import Array, ratio

# From this size on, the corrected limit below is within 0.0003 of the exact distribution.
_LARGE_SAMPLE = 50


def ks_pvalue(statistic: Array, n: Array, m: Array) -> Array:
    """As Databricks has it: `scipy.stats.kstwo.sf(statistic, round(n * m / (n + m)))`."""
    size = np.maximum(np.round(ratio(n * m.astype(np.float64), n + m, 1)), 1)
    x = statistic * np.sqrt(size)
    pvalue: Array = kolmogorov(x + 1 / (6 * np.sqrt(size)) + (x - 1) / (4 * size))
    small = np.flatnonzero((size < _LARGE_SAMPLE) & (x < 3))
    pvalue[small] = list(
        map(_exact_tail, size[small].astype(int).tolist(), statistic[small].tolist())
    )
    return pvalue


@lru_cache(maxsize=1 << 14)
def _exact_tail(n: int, statistic: float) -> float:
    """Durbin's matrix formula for the one-sample statistic."""
    if n * statistic <= 0.5:
        return 1.0
    k = math.ceil(n * statistic)
    h, size = k - n * statistic, 2 * k - 1
    steps = np.subtract.outer(np.arange(size), np.arange(size)) + 1
    matrix = (steps >= 0).astype(np.float64)
    powers = h ** np.arange(1, size + 1)
    matrix[:, 0] -= powers
    matrix[-1, :] -= powers[::-1]
    matrix[-1, 0] += max(2 * h - 1, 0) ** size
    matrix /= np.cumprod(np.maximum(np.arange(size + 1.0), 1))[steps.clip(0)]
    within = np.linalg.matrix_power(matrix, n)[k - 1, k - 1] * math.factorial(n) / n**n
    return min(max(1 - float(within), 0.0), 1.0)


def chi_squared_pvalue(statistic: Array, freedom: Array) -> Array:
    """A single category cannot differ from itself, so it gets 1."""
    return np.where(
        (freedom > 0) | np.isnan(statistic), chdtrc(np.maximum(freedom, 1), statistic), 1
    )
