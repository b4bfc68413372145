"""p-values.

They are two short series, and importing SciPy for them took a sixth of a small refresh. The tests
compare them with SciPy's.
"""

import math
from functools import lru_cache

import numpy as np

from reconciler.metrics import segments
from reconciler.metrics.segments import Array, ratio

# From this size on, the corrected limit below is within 0.0003 of the exact distribution.
_LARGE_SAMPLE = 50


def ks_pvalue(statistic: Array, n: Array, m: Array) -> Array:
    """As Databricks has it: `scipy.stats.kstwo.sf(statistic, round(n * m / (n + m)))`."""
    size = np.maximum(np.round(ratio(n * m.astype(np.float64), n + m, 1)), 1)
    x = statistic * np.sqrt(size)
    pvalue: Array = _kolmogorov(x + 1 / (6 * np.sqrt(size)) + (x - 1) / (4 * size))
    small = np.flatnonzero((size < _LARGE_SAMPLE) & (x < 3))
    pvalue[small] = list(
        map(_exact_tail, size[small].astype(int).tolist(), statistic[small].tolist())
    )
    return pvalue


def _kolmogorov(x: Array) -> Array:
    """The tail of the limiting distribution. Below 0.2 it is 1 to twelve places."""
    k = np.arange(1, 25)
    terms = np.exp(-2 * np.multiply.outer(np.maximum(x, 0.2), k) ** 2)
    tail: Array = np.minimum(2 * (terms[:, ::2] - terms[:, 1::2]).sum(axis=1), 1)
    return tail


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
    """A single category cannot differ from itself, so it gets 1.

    With h half the statistic, the tail is the sum of h^a e^-h / a! for a = freedom / 2 - 1 and down
    in steps of one to 0 or 1/2. Odd degrees of freedom add erfc(sqrt(h)).
    """
    half, odd = np.maximum(statistic / 2, np.finfo(float).tiny), freedom % 2 == 1
    terms = np.maximum(freedom, 0) // 2
    offsets = segments.from_sizes(terms)
    doubled_a = 2 * segments.expand(np.zeros_like(terms), terms) + segments.spread(odd, offsets)
    log_factorials = np.array([math.lgamma(n / 2 + 1) for n in range(doubled_a.max(initial=0) + 1)])
    logs = doubled_a / 2 * segments.spread(np.log(half), offsets) - segments.spread(half, offsets)
    tail = segments.total(np.exp(logs - log_factorials.take(doubled_a)), offsets)
    tail[odd] += list(map(math.erfc, np.sqrt(half[odd]).tolist()))
    return np.where(np.isnan(statistic), np.nan, np.where(freedom > 0, np.minimum(tail, 1), 1))
