"""Data that trips linear classifiers, as CSV files through the command line.

The expected numbers come from Newton's method in 60-digit arithmetic, or from closed forms.
"""

import io
import json

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from samples import PLAIN_COEF, PLAIN_STD_ERROR, plain

from linsep.cli import main

Z, Y = plain()
ROWS = np.arange(200)
# The first row's probability of class 1, on the plain sample.
FIRST_ROW = {"logistic": 0.762976778, "lda": 0.7455203263, "qda": 0.7685286229}
FIRST_ROW["naive-bayes"] = 0.7405636886


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(X, y, **more):
    X = np.reshape(X, (len(y), -1))
    columns = {f"x{j}": X[:, j] for j in range(X.shape[1])}
    pl.DataFrame({**columns, **more, "y": y}).write_csv("rows.csv")


def run(*arguments, status=0):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result.stderr if status else result.stdout


class Fit:
    def __init__(self, X, y, *flags, **more):
        write(X, y, **more)
        self.json = json.loads(run("fit", "rows.csv", "-t", "y", "-o", "m", "--json", *flags))

    def __getitem__(self, column):
        return np.array([row[column] for row in self.json["coefficients"]], float)

    def named(self, kind):
        """The columns of each notice of this kind."""
        return [notice["columns"] for notice in self.json["notices"] if notice["kind"] == kind]

    def scored(self):
        return pl.read_csv(io.StringIO(run("predict", "m", "rows.csv")))

    def assert_is(self, estimates, std_errors=None, rows=slice(None)):
        assert_allclose(self["estimate"][rows], estimates, rtol=1e-6, atol=1e-14)
        if std_errors is not None:
            assert_allclose(self["std_error"][rows], std_errors, rtol=1e-6)


UNITS = [
    ([1, 1, 1], 0),
    ([1e-8, 1, 1e9], 0),
    ([2.6e6, 1, 1], 1.7e9),
    ([1e-2, 1, 1], 1e6),
    ([1e-6] * 3, 0),
]


@pytest.mark.parametrize(("scale", "origin"), UNITS)
def test_units_and_origins(scale, origin):
    X = Z * scale + [origin, 0, 0]
    fit = Fit(X, Y)
    fit.assert_is(PLAIN_COEF[1:] / scale, PLAIN_STD_ERROR[1:] / scale, slice(1, None))
    assert fit.json["statistics"]["df_residual"] == 196
    assert fit.json["statistics"]["log_lik"] == pytest.approx(-85.35089911)
    for model, probability in FIRST_ROW.items():
        assert Fit(X, Y, "--model", model).scored()["p_1"][0] == pytest.approx(probability)


def test_a_newton_step_that_would_overshoot():
    flags = "--weights", "n", "--weight-type", "counts", "--penalty", "none"
    fit = Fit([-1, 0, 1, 50], [1, 0, 1, 1], *flags, n=[1, 1, 50, 10])
    fit.assert_is([2.422157107, 2.258797512], [1.180571113, 1.24180445])


def test_complete_separation():
    x = np.arange(1, 9)
    fit = Fit(x, x > 4, "--penalty", "none")
    assert fit.named("separation") == [["x0"]]
    assert np.isnan(fit["p_value"]).all()
    Fit(x, x > 4, "--formula", "y ~ x0").assert_is([-4.64734977, 1.03274439])


def test_a_rare_indicator_that_separates():
    rare = np.isin(ROWS, np.flatnonzero(Y)[:5]) * 1
    fit = Fit(Z, Y, "--penalty", "none", rare=rare)
    fit.assert_is([0.5122903123, 0.8555849094, -2.1593946097, 0.3213767769, np.inf])
    assert fit.named("separation") == [["rare"]]
    assert Fit(Z, Y, "--purpose", "effects", rare=rare).json["route"]["penalty"] == "firth"
    assert Fit(Z, Y, rare=rare).json["purpose"] == "prediction"


def test_one_class_of_three_is_separated():
    x, y = np.add.outer([-4, 0, 1], np.linspace(-1, 1, 50)), np.repeat([0, 1, 2], 50)
    fit = Fit(x, y, "--penalty", "none", "--reference", "y=1")
    fit.assert_is([-1.384800121, 2.769600242], rows=slice(2, None))
    assert fit.named("separation")
    assert Fit(x, y).json["route"]["penalty"] == "l2"


def test_nearly_separated_classes():
    x = np.r_[-50:0, 1:51, -0.01, 0.01]
    fit = Fit(x, np.r_[x[:100] > 0, True, False])
    fit.assert_is([5.277474281], [9.820908882], slice(1, None))
    assert not fit.json["notices"]


def test_more_columns_than_rows():
    X, y = np.random.default_rng(1).standard_normal((20, 200)), np.arange(20) % 2
    assert Fit(X, y, "--penalty", "none").named("separation")
    assert Fit(X, y).json["route"]["penalty"] == "l2"


def test_a_strong_effect():
    table = [0, 0, 1, 1], [0, 1, 0, 1], "--weights", "n"
    Fit(*table, n=[25, 25, 1, 49]).assert_is([np.log(49)], [1.049003], slice(1, None))
    firth = Fit(*table, "--penalty", "firth", n=[25, 25, 1, 49])
    firth.assert_is([np.log(33)], rows=slice(1, None))


@pytest.mark.parametrize("flags", [(), ("--features", "x0,x1,x2,extra")])
@pytest.mark.parametrize("extra", [Z[:, 0], np.full(200, 0.1)], ids=["copy", "constant"])
def test_a_redundant_column_leaves_the_standard_errors_alone(extra, flags):
    fit = Fit(Z, Y, *flags, extra=extra)
    fit.assert_is(PLAIN_COEF, PLAIN_STD_ERROR, slice(4))
    assert "extra" in fit.named("collinearity")[0]


def test_every_indicator_of_a_category():
    fit = Fit(Z, Y, **{f"is{k}": (k == ROWS % 3) * 1 for k in (1, 2, 0)})
    fit.assert_is([-0.694836016, -0.071757742], [0.466101014, 0.475529001], slice(4, 6))
    assert fit.named("collinearity")


def test_one_event_in_100_000():
    counts = [200_000, 1, 100_000, 2]
    fit = Fit([0, 0, 1, 1], [0, 1, 0, 1], "--weights", "n", "--penalty", "none", n=counts)
    fit.assert_is([-12.206073, np.log(4)], [1.000002, 1.224751])


def test_weights():
    Fit(Z, Y, "--weights", "n", "--weight-type", "counts", n=ROWS % 4).assert_is(
        [0.5136925488, 0.8380294302, -2.094234494, 0.1200140726],
        [0.1606569045, 0.1840107228, 0.2539889764, 0.1700058369],
    )
    Fit(Z, Y, "--weights", "n", n=np.full(200, 1e-12)).assert_is(PLAIN_COEF)
    write(Z, Y, n=np.where(ROWS < 20, -1, 1))
    assert "row 1: the weight" in run("fit", "rows.csv", "-t", "y", "--weights", "n", status=1)


@pytest.mark.parametrize("model", FIRST_ROW)
def test_a_row_of_no_weight(model):
    rows = np.vstack([Z, [1e9, 0, 0]]), np.r_[Y, 0]
    fit = Fit(*rows, "--weights", "n", "--model", model, n=[1] * 200 + [0])
    assert fit.scored()["p_1"][0] == pytest.approx(FIRST_ROW[model])


def test_a_class_of_one_row():
    y = np.r_[2, Y[1:]]
    first = Fit(Z, y, "--model", "lda").scored().row(0)
    assert_allclose(first[1:], [0.255052, 0.736106, 0.008842], atol=1e-6)
    assert Fit(Z, y).scored().width == 4
    write(Z, np.ones(200, int))
    assert "needs two" in run("fit", "rows.csv", "-t", "y", status=1)


def test_rare_events_keep_their_slope_under_a_chosen_penalty():
    rng = np.random.default_rng(4)
    X = rng.standard_normal((1000, 3))
    y = rng.random(1000) < 1 / (1 + np.exp(4 - X[:, 0]))
    assert Fit(X, y, "--penalty", "l2")["estimate"][1] > 1


@pytest.mark.parametrize("labels", [(False, True), ("no", "yes"), (1, 2), (-1, 1)])
def test_codings_of_the_labels(labels):
    fit = Fit(Z, np.array(labels)[Y])
    fit.assert_is(PLAIN_COEF)
    assert fit.scored()["prediction"][0] == labels[1]


def test_a_strong_lasso():
    fit = Fit(Z, Y, "--penalty", "l1", "-C", "0.01")
    fit.assert_is([np.log(113 / 87), 0, 0, 0])


def test_a_column_without_spread_in_its_classes():
    fit = Fit(Z, Y, "--model", "lda", leak=Y)
    assert fit.named("singular-scatter") == [["leak"]]
    assert fit.scored()["prediction"].to_list() == Y.tolist()


def test_least_squares_masks_the_middle_class():
    x, y = np.add.outer([-4, 0, 4], np.linspace(-1, 1, 50)), np.repeat([0, 1, 2], 50)
    fit = Fit(x, y, "--model", "least-squares")
    assert np.bincount(fit.scored()["prediction"]).tolist() == [75, 0, 75]
    assert any("never predicts" in notice["message"] for notice in fit.json["notices"])


def test_the_perceptron_separates_or_says_that_it_did_not():
    score = Z @ [1, -2, 0.5] - 0.5
    kept = np.abs(score) > 0.05
    fit = Fit(Z[kept] / 100, score[kept] > 0, "--model", "perceptron")
    assert fit.scored()["prediction"].to_list() == (score[kept] > 0).tolist()
    xor = Fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0], "--model", "perceptron")
    assert xor.named("convergence")


@pytest.mark.parametrize("order", [ROWS, np.argsort(Y)], ids=["mixed", "sorted"])
def test_sgd_on_raw_columns(order):
    y = Y[order]
    proba = Fit(Z[order] * [100, 1, 1], y, "--solver", "sgd").scored()["p_0", "p_1"].to_numpy()
    assert -np.log(proba[ROWS, y]).mean() == pytest.approx(0.4268, abs=0.005)
