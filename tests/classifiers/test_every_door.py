"""Every model fits, saves, loads and predicts from a table, in Python and on the command line."""

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal
from samples import random_problem, source_of
from scipy.optimize import minimize_scalar
from scipy.special import softmax
from scipy.stats import norm

import linsep
from linsep.classifiers.additive.spec import Additive
from linsep.classifiers.catalogue import MODELS, spec_named
from linsep.classifiers.specs.glm import Glm
from linsep.cli import main
from linsep.designs import Dense
from linsep.selection.temperature import fit_calibrated
from linsep.sources.source import Source

OTHERS = [name for name in MODELS if not isinstance(spec_named(name), Glm | Additive)]
pytestmark = pytest.mark.filterwarnings("ignore::linsep.LinsepWarning")


def table(n_classes=3, n_rows=240):
    rng = np.random.default_rng(0)
    y = np.arange(n_rows) % n_classes
    return pl.DataFrame(
        {
            "kind": np.array(["ant", "bee", "cat"])[y],
            "size": 1000 + 100 * (3 * (y == 1) + rng.standard_normal(n_rows)),
            "mass": 1e-3 * (3 * (y == 2) + rng.standard_normal(n_rows)),
            "colour": np.array(["red", "green", "blue", "grey"])[y + rng.integers(0, 2, n_rows)],
            "count": np.arange(n_rows) % 4 + 1,
        }
    )


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("name", OTHERS)
def test_python_and_the_command_line_agree_after_saving(name, n_classes, tmp_path):
    data, saved, scored = (str(tmp_path / file) for file in ("in.csv", "m.linsep", "out.csv"))
    frame = table(n_classes)
    frame.write_csv(data)
    model = linsep.fit(data, "kind", model=name, weights="count")
    proba = model.predict_proba(frame)
    assert np.mean(model.predict(frame) == frame["kind"].to_numpy()) > 0.85
    assert_array_equal(model.predict(frame), np.array(model.classes)[proba.argmax(axis=1)])

    fit = ["fit", data, "--target", "kind", "--weights", "count", "--model", name, "-o", saved]
    for arguments in fit, ["predict", saved, data, "-o", scored], ["summary", saved]:
        assert CliRunner().invoke(main, arguments).exit_code == 0
    assert_array_equal(linsep.load(saved).predict_proba(frame), proba)
    assert_allclose(pl.read_csv(scored).drop("prediction"), proba, atol=1e-6)


@pytest.mark.parametrize("name", OTHERS)
def test_every_model_learns_from_text(name):
    rng = np.random.default_rng(0)
    y = np.arange(300) % 2
    words = rng.integers(0, 300, (300, 30)) + 100 * y[:, np.newaxis]
    frame = pl.DataFrame({"y": y, "text": [" ".join(f"w{w}" for w in row) for row in words]})
    model = linsep.fit(frame[:200], "y", model=name, text=["text"])
    assert np.mean(model.predict(frame[200:]) == y[200:]) > 0.9


def test_naive_bayes_gives_each_column_its_likelihood_and_skips_gaps():
    row = pl.int_range(pl.len())
    frame = table().with_columns(
        size=pl.when(row % 7 > 0).then("size"), colour=pl.when(row % 5 > 0).then("colour")
    )
    scores = []
    for kind in "ant", "bee", "cat":
        own = frame.filter(kind=kind)
        size = norm(own["size"].mean(), own["size"].std(ddof=0)).logpdf(frame["size"].to_numpy())
        seen = own["colour"].drop_nulls().to_list()
        colour = [
            np.log((seen.count(c) + 1) / (len(seen) + 4)) if c else 0 for c in frame["colour"]
        ]
        scores.append(np.nan_to_num(size) + colour)
    model = linsep.fit(frame, "kind", model="naive-bayes", features=["size", "colour"])
    assert_allclose(model.predict_proba(frame), softmax(np.transpose(scores), axis=1))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_naive_bayes_terms_add_up_to_its_probabilities(n_classes):
    X, y = random_problem(0, 100, 4, n_classes)
    X[::3, 1] = np.nan
    rule = spec_named("naive-bayes").fit(source_of(X, y)).rule
    rest = rule.scores(Dense(X)) - rule.contributions(Dense(X)).sum(axis=1) - rule.intercept
    assert_allclose(rest, 0 if n_classes == 2 else rest[:, [0, 0, 0]], atol=1e-12)


@pytest.mark.parametrize("name", ["fisher", "least-squares", "perceptron"])
def test_scores_that_are_not_log_odds_get_the_factor_of_least_log_loss(name):
    X, y = random_problem(0, 2000, 4, n_classes=3)
    fit = fit_calibrated(spec_named(name), source_of(X, y))
    scores = fit.rule.scores(Dense(X))

    def loss(factor):
        return -np.log(softmax(factor * scores, axis=1)[np.arange(2000), y]).mean()

    best = minimize_scalar(loss, bounds=(0, 10), method="bounded").x
    assert fit.rule.inverse_temperature == pytest.approx(best, rel=0.01)
    assert_allclose(
        fit.rule.proba(Dense(X)), softmax(fit.rule.inverse_temperature * scores, axis=1)
    )
    assert fit.notices[-1].kind == "probabilities"


def test_the_perceptron_of_a_table_gets_separable_rows_right():
    frame = pl.DataFrame({"a": [0.0, 0, 0.3, 0.3], "b": [5.0, 7, 5, 7], "y": [0, 0, 0, 1]})
    for seed in range(10):
        model = linsep.fit(frame, "y", model="perceptron", random_state=seed)
        assert model.predict(frame).tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [({"penalty": "l1"}, "penalty"), ({"C": 2.0}, "C"), ({"offset": "mass"}, "offset")],
)
def test_an_option_that_a_model_cannot_take_is_refused(options, complaint):
    with pytest.raises(linsep.InputError, match=complaint):
        linsep.fit(table(2), "kind", model="lda", **options)


class SumsOnly(Source):
    """Stands for files or a cluster, whose rows are never all at hand."""

    def __init__(self, inner):
        self.inner = inner
        self.n_rows, self.n_columns = inner.n_rows, inner.n_columns
        self.classes, self.names = inner.classes, inner.names

    def sum_over(self, function, *arguments):
        return self.inner.sum_over(function, *arguments)

    def map(self, transform, *arguments):
        return SumsOnly(self.inner.map(transform, *arguments))

    derive = blocks = None


@pytest.mark.parametrize("name", [name for name in OTHERS if name != "perceptron"])
@pytest.mark.parametrize("shape", [(200, 5), (30, 1600)])
def test_a_moments_model_needs_only_sums_over_blocks(name, shape):
    X, y = random_problem(0, *shape, n_classes=3)
    X, y = X[np.argsort(y)], np.sort(y)
    got = fit_calibrated(spec_named(name), SumsOnly(source_of(X, y, n_blocks=7))).rule.proba(
        Dense(X)
    )
    assert_allclose(
        got, fit_calibrated(spec_named(name), source_of(X, y)).rule.proba(Dense(X)), atol=1e-8
    )


def test_a_column_that_is_constant_in_a_class_cannot_veto_it():
    x, stray = np.r_[np.linspace(-1, 1, 20), np.linspace(9, 11, 20)], np.r_[np.zeros(20), range(20)]
    table = {"x": x, "stray": stray, "y": np.repeat(["a", "b"], 20)}
    model = linsep.fit(table, "y", model="naive-bayes")
    assert model.predict({"x": [0.0], "stray": [1.0]}).tolist() == ["a"]


def test_calibrated_naive_bayes_gives_an_unknown_text_the_prior():
    rng = np.random.default_rng(0)
    y = np.arange(120) % 4 == 0
    texts = [" ".join(f"w{j}" for j in rng.integers(3 * k, 40, 12)) for k in y.tolist()]
    model = linsep.fit({"text": texts, "y": y}, "y", text=["text"], model="naive-bayes")
    assert any("overrates" in notice.message for notice in model.notices)
    np.testing.assert_allclose(model.predict_proba({"text": ["z"]}), [[0.75, 0.25]])


def test_qda_scores_many_rows_of_a_table_as_it_does_a_few():
    rng = np.random.default_rng(0)
    y, level = rng.integers(2, size=40_000), rng.integers(60, size=40_000)
    table = pl.DataFrame({"x": 1e4 + rng.normal(y, 1 + y), "level": level.astype(str), "y": y})
    model = linsep.fit(table, "y", categorical=["level"], model="qda")
    np.testing.assert_allclose(model.predict_proba(table)[:50], model.predict_proba(table[:50]))
