import numpy as np
import pytest
from scipy import special, stats

from reconciler.metrics import significance


@pytest.mark.parametrize("freedom", [1, 2, 3, 4, 7, 50, 199, 2047, 4096])
def test_chi_squared_tails_are_scipys(freedom):
    statistics = np.array([0, 1e-12, *(freedom * np.geomspace(0.01, 30, 60)), 1e12])
    found = significance.chi_squared_pvalue(statistics, np.full(len(statistics), freedom))
    assert found == pytest.approx(stats.chi2.sf(statistics, freedom), rel=1e-9, abs=1e-300)


def test_chi_squared_without_a_choice_or_without_rows():
    found = significance.chi_squared_pvalue(np.array([0, np.nan, np.nan]), np.array([0, -1, 3]))
    np.testing.assert_equal(found, [1, np.nan, np.nan])


def test_the_limit_of_the_ks_tail_is_scipys():
    x = np.array([-1, 0, *np.geomspace(0.01, 20, 300)])
    assert significance._kolmogorov(x) == pytest.approx(special.kolmogorov(x), rel=1e-9, abs=1e-300)
