import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import plain
from scipy import optimize, stats

from linsep import InputError, LogisticRegression


@pytest.mark.parametrize(("l1_ratio", "law"), [(0, stats.norm), (1, stats.laplace)])
def test_the_fit_is_the_posterior_mode(l1_ratio, law):
    X, y = plain()

    def minus_log_posterior(w):
        likelihood = stats.logistic.logcdf((2 * y - 1) * (w[0] + X @ w[1:])).sum()
        return -likelihood - law(scale=0.6).logpdf(w[1:]).sum()

    mode = optimize.minimize(minus_log_posterior, [0, 1, -1, 1]).x
    model = LogisticRegression(prior_scale=0.6, l1_ratio=l1_ratio).fit(X, y)
    assert_allclose(np.append(model.intercept_, model.coef_), mode, atol=1e-5)
    assert model.prior_.family == ["gaussian", "laplace"][l1_ratio]
    assert model.prior_.scale == pytest.approx(0.6)


@pytest.mark.parametrize(
    ("l1_ratio", "scale", "expected"),
    [
        (0, np.sqrt(0.5), [-6.831684, 0.818375, 0.143710, 0.820673]),
        (1, 1.0, [-8.305254, 1.452984, 0.108617, 1.291221]),
    ],
)
def test_spector_data_with_an_alpha_of_one(l1_ratio, scale, expected):
    data = pytest.importorskip("statsmodels.datasets.spector").load_pandas()
    model = LogisticRegression(prior_scale=scale, l1_ratio=l1_ratio).fit(data.exog, data.endog)
    assert_allclose(np.append(model.intercept_, model.coef_), expected, atol=1e-6)


@pytest.mark.parametrize("options", [{"C": np.inf}, {"l1_ratio": 0.5}])
def test_other_penalties_name_no_prior(options):
    assert LogisticRegression(**options).fit(*plain()).prior_ is None


@pytest.mark.parametrize("options", [{"prior_scale": -1}, {"prior_scale": 1, "l1_ratio": 0.5}])
def test_impossible_priors_are_refused(options):
    with pytest.raises(InputError, match="prior_scale"):
        LogisticRegression(**options).fit(*plain())
