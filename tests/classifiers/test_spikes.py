"""Rare levels, rare flags and columns that are constant in a class make no model certain."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.special import logit, softmax
from scipy.stats import multivariate_normal

import linsep

pytestmark = pytest.mark.filterwarnings("ignore::linsep.LinsepWarning")


def levels(rng, n, size=60):
    return np.minimum(rng.zipf(1.4, n), size)


# Each makes columns that add little to x, from a generator and the classes.
COLUMNS = {
    "levels": lambda rng, y: {"c": [f"L{code}" for code in levels(rng, len(y))]},
    "a rare reference": lambda rng, y: {"c": rng.choice([*"abc"], len(y), p=[0.002, 0.5, 0.498])},
    "dummies": lambda rng, y: dict(
        zip("abcdefghijkl", np.eye(12)[levels(rng, len(y), 12) - 1].T, strict=True)
    ),
    "flags": lambda rng, y: {f"f{j}": 1 + (rng.random(len(y)) < 0.003) for j in range(10)},
    "amounts": lambda rng, y: {
        f"a{j}": rng.normal(0, 50, len(y)) * (rng.random(len(y)) < 0.004) for j in range(6)
    },
    "constant in a class": lambda rng, y: {
        "z": rng.uniform(-1, 1, len(y)) * (rng.random(len(y)) < np.where(y, 0.002, 0.3))
    },
    "varying in one class": lambda rng, y: {
        "z": rng.uniform(-1, 1, len(y)) * (y | (rng.random(len(y)) < 0.002))
    },
    "all but the label": lambda rng, y: {"z": 1.0 * (y ^ (rng.random(len(y)) < 0.0005))},
}


def table(kind, n, seed, share):
    rng = np.random.default_rng(seed)
    y = rng.random(n) < share
    return pl.DataFrame({"x": rng.normal(y), "y": y, **COLUMNS[kind](rng, y)})


@pytest.mark.parametrize("name", ["lda", "qda", "naive-bayes"])
@pytest.mark.parametrize("kind", COLUMNS)
@pytest.mark.parametrize("share", [0.5, 0.06])
def test_a_spike_makes_no_model_certain(kind, name, share):
    train, test = table(kind, 1500, 0, share), table(kind, 8000, 1, share)
    model = linsep.fit(train, "y", model=name)
    without = linsep.fit(train, "y", model=name, features=["x"])
    assert model.evaluate(test).log_loss < without.evaluate(test).log_loss + 0.03
    assert model.predict_proba(test)[np.arange(8000), test["y"].cast(int)].min() > 1e-7


@pytest.mark.parametrize("name", ["lda", "qda"])
def test_a_rare_flag_has_about_the_log_odds_of_its_counts(name):
    counts = {"f": [0, 0, 1, 1], "y": [0, 1, 0, 1], "n": [9500, 400, 50, 50]}
    rows = pl.DataFrame({key: np.repeat(counts[key], counts["n"]) for key in "fy"})
    log_odds = logit(linsep.fit(rows, "y", model=name).predict_proba({"f": [0, 1]})[:, 1])
    assert np.diff(log_odds) == pytest.approx(np.log(9500 / 400), abs=1.1)


def test_qda_keeps_each_class_its_shape_beside_rare_levels():
    rng = np.random.default_rng(0)
    y = rng.random(4000) < 0.5
    data = {"x": rng.normal(0, np.where(y, 5, 1)), "y": y, **COLUMNS["levels"](rng, y)}
    assert linsep.fit(data, "y", model="qda").evaluate(data).accuracy > 0.8


def test_without_a_penalty_qda_is_the_textbooks():
    data = table("amounts", 3000, 0, 0.5)
    X, y = data.drop("y").to_numpy(), data["y"].to_numpy()
    joint = [
        multivariate_normal(X[rows].mean(0), np.cov(X[rows].T, bias=True)).logpdf(X)
        + np.log(rows.mean())
        for rows in (~y, y)
    ]
    model = linsep.fit(data, "y", model="qda", penalty="none")
    assert_allclose(model.predict_proba(data), softmax(joint, axis=0).T, atol=1e-8)
