from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from samples import random_problem

import linsep
from linsep.model.recipe.expressions import FUNCTIONS, OPERATORS, Call, arity, derivative, evaluate
from linsep.model.rules import LinearRule


@pytest.mark.parametrize("function", [*OPERATORS, *FUNCTIONS])
def test_every_function_has_its_derivative(function):
    expression = Call(function, ("x", Call("*", ("x", "x")))[: arity(function)])
    x = np.array([0.3, 1.7])
    above, below = (evaluate(expression, {"x": x + step}) for step in (1e-6, -1e-6))
    assert_allclose(derivative(expression, "x", {"x": x}), (above - below) / 2e-6, rtol=1e-7)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_effects_follow_a_variable_through_transforms_and_interactions(n_classes):
    X, y = random_problem(0, 400, 2, n_classes)
    rng = np.random.default_rng(1)
    columns = {"a": np.exp(X[:, 0]), "b": X[:, 1], "g": rng.choice(list("pqr"), 400)}
    frame = pl.DataFrame({**columns, "n": rng.integers(1, 4, 400), "y": y})
    model = linsep.fit(frame, formula="y ~ log(a) * g + poly(b, 2) + a:b", weights="n")

    def by_prediction(model):
        def mean(change):
            proba = model.predict_proba(frame.with_columns(change))
            return np.average(proba, axis=0, weights=frame["n"])

        slopes = [(mean(pl.col(name) + 1e-5) - mean(pl.col(name) - 1e-5)) / 2e-5 for name in "ab"]
        p, q, r = (mean(pl.lit(level).alias("g")) for level in "pqr")
        return np.array([slopes[0], q - p, r - p, slopes[1]]).T[n_classes == 2 :].ravel()

    got = model.effects(frame)
    assert got["term"].to_list()[:4] == ["a", "g=q", "g=r", "b"]
    assert_allclose(got["estimate"], by_prediction(model), rtol=1e-6)

    def moved(step):
        parameters = model.rule.parameters
        parameters[:, 1 - n_classes :] += step.reshape(n_classes - 1, -1).T
        return by_prediction(replace(model, rule=LinearRule.from_parameters(parameters)))

    steps = 1e-3 * np.linalg.cholesky(model.covariance()).T
    changes = np.array([moved(step) - moved(-step) for step in steps]) / 2e-3
    assert_allclose(got["std_error"], np.linalg.norm(changes, axis=0), rtol=1e-4)


def test_grouped_counts_give_the_results_of_their_groups():
    counts = {"dose": [0.0, 1, 2, 3], "dead": [0, 3, 4, 9], "alive": [10, 7, 6, 1]}
    model = linsep.fit(frame := pl.DataFrame(counts), formula="cbind(dead, alive) ~ dose")
    p = model.predict_proba(frame)[:, 1]
    slope = model.coefficients()["estimate"][1]
    assert_allclose(model.effects(frame)["estimate"], slope * np.mean(p * (1 - p)))

    rows = np.sqrt(10 * p * (1 - p))[:, None] * np.column_stack([np.ones(4), counts["dose"]])
    leverage = np.diag(rows @ np.linalg.pinv(rows))
    pearson = (counts["dead"] - 10 * p) ** 2 / (10 * p * (1 - p))
    got = model.diagnostics(frame)
    assert_allclose(got["leverage"], leverage)
    assert_allclose(got["cooks_distance"], pearson * leverage / (1 - leverage) ** 2 / 2)
    assert_allclose((got["deviance_residual"] ** 2).sum(), model.estimates.statistics.deviance)


@pytest.mark.parametrize("values", [(0, 1), (1, 2), (2.5, 40)])
def test_a_number_with_two_values_is_a_contrast_like_a_level(values):
    X, y = random_problem(0, 300, 2, 2)
    dose = pl.Series(np.where(X[:, 0] > 0, values[1], values[0])).scatter(7, None)
    frame = pl.DataFrame({"dose": dose, "arm": dose.cast(pl.String), "x": X[:, 1], "y": y})
    number, level = (
        linsep.fit(frame, formula=f"y ~ {name} * x").effects(frame) for name in ("dose", "arm")
    )
    assert number["term"].to_list() == ["dose", "x"]
    assert_allclose(number["estimate", "std_error"], level["estimate", "std_error"], rtol=1e-6)


def test_a_contrast_of_two_values_moves_the_offset_too():
    X, y = random_problem(1, 300, 2, 2)
    frame = pl.DataFrame({"dose": np.where(X[:, 0] > 0, 4.0, 1.0), "x": X[:, 1], "y": y})
    model = linsep.fit(frame, formula="y ~ dose + x + offset(log(dose))")
    low, high = (model.predict_proba(frame.with_columns(dose=d))[:, 1].mean() for d in (1.0, 4.0))
    assert model.effects(frame, "dose")["estimate"][0] == pytest.approx(high - low)
