"""Firth's likelihood can have several peaks, when near copies of a column separate the classes."""

import numpy as np
import pytest
from samples import source_of
from scipy.optimize import minimize
from scipy.special import expit, log_expit

import linsep
from linsep.classifiers.glm import firth
from linsep.solvers.smooth.fisher_scoring import maximise


def spending(seed):
    """Only those who have a card spend with it."""
    rng = np.random.default_rng(seed)
    income, z = rng.lognormal(1, 0.5, 100), rng.normal(size=100)
    y = rng.random(100) < expit(1 + z)
    spent = y * (rng.random(100) < 0.95) * rng.lognormal(4, 1.5, 100)
    return {"y": y, "z": z, "spent": spent, "share": (spent + 1) / income / 1000}


@pytest.mark.parametrize("seed", [0, 1, 19, 51])
def test_no_other_start_climbs_higher(seed):
    data = spending(seed)
    X = np.column_stack([np.ones(100), data["z"], data["spent"], data["share"]])

    def penalised(coef):
        score = X @ coef
        information = X.T @ (X * (expit(score) * expit(-score))[:, np.newaxis])
        log_lik = log_expit(np.where(data["y"], score, -score)).sum()
        return log_lik + np.linalg.slogdet(information)[1] / 2

    unit = 1 / X.std(axis=0).clip(1e-3) * [1e-3, 1, 1, 1]
    starts = [np.zeros(4), [0, 1, 30, 0], [0, 1, 0, 30], [-2, 1, 300, 0]]
    peaks = [minimize(lambda b: -penalised(b * unit), s, method="Nelder-Mead") for s in starts]
    table = linsep.fit(data, "y", penalty="firth").coefficients()
    assert penalised(table["estimate"].to_numpy()) >= -min(peak.fun for peak in peaks) - 1e-6
    assert (table["p_value"] < 1).all()


def test_a_rare_level_of_a_large_table_takes_one_climb(monkeypatch):
    level = np.repeat(["a", "b", "rare"], [60_000, 60_000, 3])
    y = (np.arange(len(level)) % 3 == 0) & (level != "rare")
    climbs = []
    monkeypatch.setattr(firth, "maximise", lambda *a, **k: climbs.append(1) or maximise(*a, **k))
    model = linsep.fit({"level": level, "y": y}, "y", purpose="effects")
    assert len(climbs) == 1
    # With a parameter for each level, Firth's method adds a half to each count.
    np.testing.assert_allclose(model.predict_proba({"level": ["rare"]})[0, 1], 0.5 / 4, 1e-6)


@pytest.mark.parametrize("most_count", [1, 10_000])
def test_rare_levels_that_nearly_determine_a_number_do_not_stall_the_climb(most_count):
    """At the top, the score equations hold with half of each row's leverage in each class."""
    rng = np.random.default_rng(0)
    level = np.minimum(rng.zipf(1.7, 3000), 40)
    is_remote, detour = np.isin(level, [21, 22]), rng.random(3000)
    miles, count = 300 * is_remote + detour, rng.integers(most_count, size=3000) + 1.0
    y = ~is_remote & (rng.random(3000) < expit(-1 - detour))
    X = np.column_stack([miles, level[:, np.newaxis] == np.unique(level)[1:]])
    fit = firth.fit_firth(source_of(X, y.astype(int), weight=count))
    assert fit.converged and fit.separation

    phi, proba = (
        np.column_stack([np.ones(3000), X]),
        expit(X @ fit.rule.coef[0] + fit.rule.intercept),
    )
    basis, triangle = np.linalg.qr(phi * np.sqrt(count * proba * (1 - proba))[:, np.newaxis])
    gradient = phi.T @ (count * (y - proba) + np.square(basis).sum(axis=1) * (0.5 - proba))
    assert np.abs(np.linalg.solve(triangle.T, gradient)).max() < 1e-5
