import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from linsep.inference.distributions import chi_squared_p, interval_quantile, two_sided_p


@pytest.mark.parametrize("df", [1, 2, 3, 10, 57, 10_000])
def test_chi_squared_tail_keeps_its_digits_far_out(df):
    statistics = np.array([0, 1e-6, 0.5, df, 1.1 * df + 3, df + 900, np.inf, np.nan])
    got = [chi_squared_p(statistic, df) for statistic in statistics]
    assert_allclose(got, stats.chi2.sf(statistics, df), rtol=1e-9)


def test_normal_tails():
    z = np.array([0, -1.5, 30, np.nan])
    assert_allclose(two_sided_p(z), 2 * stats.norm.sf(np.abs(z)), rtol=1e-12)
    assert_allclose(interval_quantile(0.9), stats.norm.ppf(0.95), rtol=1e-14)
