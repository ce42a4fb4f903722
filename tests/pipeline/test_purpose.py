"""Whether a fit estimates effects or predicts, and that either predicts well."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit

import linsep
from linsep import InputError

pytestmark = pytest.mark.filterwarnings("ignore::linsep.LinsepWarning")


@pytest.fixture
def strong(rng, draw):
    a, b = rng.standard_normal((2, 2000))
    return pl.DataFrame({"a": a, "b": b, "site": np.arange(2000) % 40, "y": draw(2 * a - b)})


@pytest.mark.parametrize(
    ("options", "purpose"),
    [
        ({}, "effects"),
        ({"groups": "site"}, "effects"),
        ({"purpose": "prediction"}, "prediction"),
        ({"purpose": "prediction", "penalty": "none"}, "prediction"),
        ({"penalty": "l1"}, "prediction"),
        ({"C": 1, "cluster": "site"}, "prediction"),
        ({"time": "site"}, "prediction"),
        ({"class_weight": "balanced"}, "prediction"),
        ({"model": "lda"}, "prediction"),
    ],
)
def test_the_purpose_of_ample_signal(strong, options, purpose, tmp_path):
    linsep.fit(strong, "y", **options).save(tmp_path / "model")
    model = linsep.load(tmp_path / "model")
    assert model.purpose == purpose
    assert (model.estimates is not None) == (purpose == "effects")


@pytest.mark.parametrize(
    ("options", "purpose"),
    [
        ({}, "prediction"),
        ({"groups": "site"}, "prediction"),
        ({"purpose": "effects"}, "effects"),
        ({"formula": "y ~ a + b"}, "effects"),
        ({"cluster": "site"}, "effects"),
        ({"strata": "site"}, "effects"),
        ({"penalty": "firth"}, "effects"),
    ],
)
def test_the_purpose_of_noise(strong, options, purpose):
    noise = strong.with_columns(pl.col("y").shuffle(0))
    assert linsep.fit(noise, "y", **options).purpose == purpose


def test_identifiers_have_no_say_in_the_purpose(strong):
    names = [f"Saint {i % 50} College of the {i} Hills" for i in range(2000)]
    named = strong.with_row_index("id").with_columns(rownames=pl.Series(names))
    assert linsep.fit(named, "y").purpose == "effects"


@pytest.mark.parametrize("flaw", ["gaps", "rare level", "vector", "copies", "heavy weights"])
def test_what_an_effects_fit_would_predict_badly_goes_to_prediction(strong, rng, draw, flaw):
    options = {}
    if flaw == "gaps":
        data = strong.with_columns(strong["b"].clone().scatter(range(100), None))
    elif flaw == "rare level":
        data = strong.with_columns(town=pl.Series(["Ely"] * 2 + ["York", "Bath"] * 999))
    elif flaw == "vector":
        data = strong.select("y", both=pl.concat_list("a", "b"))
    else:
        data = pl.from_numpy(rng.standard_normal((100, 10))).with_columns(y=np.arange(100) % 2)
        if flaw == "copies":
            data = pl.concat([data] * 40)
        else:
            data, options = data.with_columns(w=rng.integers(40, 60, 100)), {"weights": "w"}
    assert linsep.fit(data, "y", **options).purpose == "prediction"


@pytest.mark.parametrize(("n_rows", "n_columns"), [(60, 3), (300, 20), (1500, 5), (1500, 40)])
@pytest.mark.parametrize("correlation", [0, 0.95])
def test_the_default_predicts_as_well_as_a_ridge(rng, draw, n_rows, n_columns, correlation):
    shared, own = rng.standard_normal((20_000, 1)), rng.standard_normal((20_000, n_columns))
    X = correlation**0.5 * shared + (1 - correlation) ** 0.5 * own
    score = X.sum(axis=1)
    data = pl.from_numpy(X).with_columns(y=draw(2.5 * score / score.std()))
    default, ridge = (
        linsep.fit(data[:n_rows], "y", **options).evaluate(data[n_rows:]).log_loss
        for options in ({}, {"penalty": "l2"})
    )
    assert default < 1.01 * ridge


def test_a_shrunk_table_says_how_to_get_effects(strong):
    summary = " ".join(linsep.fit(strong, "y", C=1).summary().split())
    assert "shrunk" in summary
    assert "purpose='effects'" in summary


def test_stated_effects_are_never_shrunk_even_if_three_classes_are_separated():
    x = np.add.outer([-4, 0, 1], np.linspace(-1, 1, 50)).ravel()
    model = linsep.fit({"x": x, "y": np.repeat([0, 1, 2], 50)}, "y", purpose="effects")
    assert (model.purpose, model.route.penalty) == ("effects", "none")
    assert "separation" in [notice.kind for notice in model.notices]


@pytest.mark.parametrize("kind", ["number", "level"])
@pytest.mark.parametrize("options", [{"purpose": "effects"}, {"C": 1, "missing": "drop"}, {}])
def test_rows_with_gaps_are_predicted_without_bias(strong, rng, kind, options, tmp_path):
    y = strong["y"].to_numpy()
    gap = rng.random(2000) < np.where(y, 0.3, 0.05)
    values = strong["b"] if kind == "number" else (strong["b"] > 0).cast(pl.String)
    data = strong.select("a", "y", b=values.clone().scatter(np.flatnonzero(gap), None))
    linsep.fit(data, "y", **options).save(tmp_path / "model")
    model = linsep.load(tmp_path / "model")
    assert model.predict_proba(data)[gap, 1].mean() == pytest.approx(y[gap].mean(), abs=0.015)
    assert model.evaluate(data).rows == "training"
    if options:
        complete = linsep.fit(data.drop_nulls(), "y", **options)
        assert_allclose(model.coefficients()["estimate"], complete.coefficients()["estimate"], 1e-6)


def test_the_shift_for_gaps_maximises_its_posterior_and_leaves_inference_alone(strong, draw):
    data = strong.select("y", "a", b=pl.when(pl.col("site") > 3).then("b"))
    model, complete = (linsep.fit(rows, formula="y ~ a + b") for rows in (data, data.drop_nulls()))
    left_out = data.filter(pl.col("b").is_null())
    held, y = complete.predict_proba(left_out)[:, 1], left_out["y"].to_numpy()
    score = np.log(held / (1 - held))
    shift = minimize(lambda s: np.logaddexp(0, (1 - 2 * y) * (score + s)).sum() + s @ s / 2, [0]).x
    assert_allclose(model.predict_proba(left_out)[:, 1], expit(score + shift), atol=1e-5)
    assert_allclose(model.predict_interval(left_out)["p_1"], expit(score + shift), atol=1e-5)
    for method in "tests", "effects":
        got, expected = getattr(model, method)(data), getattr(complete, method)(data.drop_nulls())
        assert_allclose(got["p_value"], expected["p_value"], rtol=1e-5)
    assert len(model.diagnostics(data)) == 1800
    assert len(model.vif()) == 2


def test_each_of_three_classes_gets_its_shift(rng):
    x, y = rng.standard_normal(3000), rng.integers(0, 3, 3000)
    gap = rng.random(3000) < np.array([0.05, 0.1, 0.4])[y]
    data = {"x": np.where(gap, np.nan, x), "y": y}
    proba = linsep.fit(data, formula="y ~ x").predict_proba(data)
    assert_allclose(proba[gap].mean(axis=0), np.bincount(y[gap]) / gap.sum(), atol=0.01)


@pytest.mark.parametrize("column", [0, 7], ids=["useful", "useless"])
@pytest.mark.parametrize("strays", [[99999], [-999], [1e12, 9999], [9999, 999], [-99999, 99999]])
@pytest.mark.parametrize("n_columns", [8, 40])
def test_stray_values_do_not_empty_a_model(rng, draw, column, strays, n_columns):
    X = rng.standard_normal((4400, n_columns))
    y = draw(3 * X[:, 0])
    test = pl.from_numpy(X[400:]).with_columns(y=y[400:])
    X, y = X[:400].copy(), y[:400]
    X[-20:, column] = np.nan
    clean = linsep.fit(pl.from_numpy(X).with_columns(y=y), "y").evaluate(test).log_loss
    X[np.flatnonzero(y == 0)[: len(strays)], column] = strays
    model = linsep.fit(pl.from_numpy(X).with_columns(y=y), "y")
    assert model.evaluate(test).log_loss < clean + 0.02
    assert [n.columns for n in model.notices if n.kind == "stray-values"] == [(f"column_{column}",)]


@pytest.mark.parametrize(
    "name", ["lda", "qda", "fisher", "least-squares", "perceptron", "naive-bayes", "svm"]
)
def test_a_stray_value_costs_no_model_its_column(rng, draw, name):
    X = rng.standard_normal((3000, 3))
    y = draw(3 * X[:, 0])
    X[::10, 0] = np.nan
    test = pl.from_numpy(X[1000:]).with_columns(y=y[1000:]).fill_nan(None)
    X, y = X[:1000].copy(), y[:1000]
    clean = linsep.fit(pl.from_numpy(X).with_columns(y=y), "y", model=name)
    X[1, 0] = 99999
    model = linsep.fit(pl.from_numpy(X).with_columns(y=y), "y", model=name)
    assert model.evaluate(test).accuracy > clean.evaluate(test).accuracy - 0.02
    assert "stray-values" in [notice.kind for notice in model.notices]


def test_effects_are_not_chosen_where_a_few_extreme_rows_sway_them(rng, draw):
    x = rng.standard_normal((2, 2000))
    y = draw(2 * x.sum(axis=0))
    assert linsep.fit({"a": x[0], "b": x[1], "y": y}, "y").purpose == "effects"
    x[0, np.flatnonzero(y == 0)[:4]] = [20, 25, 30, 35]
    assert "sway" in linsep.fit({"a": x[0], "b": x[1], "y": y}, "y").route.reason


def test_a_long_tail_is_no_stray(rng, draw):
    x = rng.lognormal(0, 1.5, 5000)
    model = linsep.fit({"x": x, "y": draw(x - 2)}, "y", penalty="l2")
    assert not model.notices


@pytest.mark.parametrize("options", [{}, {"Cs": 10}, {"l1_ratios": [1]}])
def test_a_stray_value_does_not_empty_the_estimator(rng, draw, options):
    X = rng.standard_normal((400, 30))
    y = draw(2 * X[:, 0])
    for row in range(4):
        dirty = X.copy()
        dirty[row, 7] = 99999
        assert linsep.LogisticRegressionCV(**options).fit(dirty, y).coef_[0, 0] > 1


def test_validation_rows_choose_the_penalty(rng, draw):
    X = rng.standard_normal((2150, 30))
    data = pl.from_numpy(X).with_columns(y=draw(X[:, :10].sum(axis=1) / 2))
    training, held_out = data[:150], data[150:]
    model = linsep.fit(training, "y", validation=held_out)
    best = min(
        linsep.fit(training, "y", C=C).evaluate(held_out).log_loss
        for C in np.geomspace(0.01, 3, 12)
    )
    assert model.evaluate(held_out).log_loss < best + 1e-3
    assert "on validation rows" in " ".join(model.summary().split())
    unrelated = held_out.with_columns(pl.col("y").shuffle(0))
    assert linsep.fit(training, "y", validation=unrelated).route.C < model.route.C / 10


def test_unpenalised_terms_keep_their_estimates(strong):
    data = strong.with_columns(side=(pl.col("site") % 3).cast(pl.String))
    model = linsep.fit(data, "y", penalty="l1", C=1e-4, unpenalised=["a", "side"])
    alone = linsep.fit(data, formula="y ~ a + side")
    assert_allclose(model.predict_proba(data), alone.predict_proba(data), atol=1e-4)


@pytest.mark.parametrize("name", ["logistic", "lda", "naive-bayes"])
def test_class_weights_are_weights_of_rows(strong, name):
    options = {"model": name, "features": ["a", "b"], **({"C": 1} if name == "logistic" else {})}
    model = linsep.fit(strong, "y", class_weight={1: 3}, **options)
    weighted = strong.with_columns(n=1 + 2 * pl.col("y"))
    expected = linsep.fit(weighted, "y", weights="n", weight_type="counts", **options)
    assert_allclose(model.predict_proba(strong), expected.predict_proba(strong), atol=1e-6)
    assert model.evaluate(strong).rows == "training"


@pytest.mark.parametrize("name", ["lda", "qda", "naive-bayes"])
@pytest.mark.parametrize("priors", [[0.9, 0.1], {1: 0.1, 0: 0.9}])
def test_priors_move_the_odds_by_bayes_theorem(strong, name, priors):
    plain, given = (
        linsep.fit(strong, "y", model=name, priors=each).predict_proba(strong[:20])
        for each in (None, priors)
    )
    share = strong["y"].mean()
    expected = plain * [0.9 / (1 - share), 0.1 / share]
    assert_allclose(given, expected / expected.sum(axis=1, keepdims=True))


def test_shrinkage_and_max_iter_mean_what_they_do_in_the_estimators(strong):
    X, y = strong.select("a", "b").to_numpy(), strong["y"].to_numpy()
    model = linsep.fit(strong, "y", ignore="site", model="lda", shrinkage=0.7)
    expected = linsep.LinearDiscriminantAnalysis(shrinkage=0.7).fit(X, y)
    assert_allclose(model.predict_proba(strong), expected.predict_proba(X))
    short = linsep.fit(strong, "y", C=1, max_iter=1)
    assert "convergence" in [notice.kind for notice in short.notices]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"purpose": "inference"}, "choose from"),
        ({"purpose": "effects", "penalty": "l2"}, "shrinks"),
        ({"purpose": "effects", "model": "lda"}, "model='lda'"),
        ({"purpose": "effects", "class_weight": "balanced"}, "class_weight"),
        ({"class_weight": {2: 1}}, "class_weight is '2'"),
        ({"class_weight": "even"}, "'balanced'"),
        ({"priors": [0.5, 0.5]}, "priors is for"),
        ({"model": "lda", "priors": {0: 1}}, "lacks 1"),
        ({"model": "lda", "shrinkage": 2}, "0 to 1"),
        ({"unpenalised": "aa"}, "no term"),
        ({"max_iter": 0}, "whole number"),
        ({"C": 1, "validation": "other.csv"}, "chooses none"),
        ({"weight_type": "counts"}, "name their column"),
        ({"cluster": "site", "groups": "a"}, "no other groups"),
        ({"time": "when"}, "no column 'when'"),
    ],
)
def test_contradictions_are_refused_by_name(strong, options, message):
    with pytest.raises(InputError, match=message):
        linsep.fit(strong, "y", **options)


@pytest.mark.parametrize(
    "options", [{"class_weight": "balanced"}, {"model": "lda", "priors": [0.5, 0.5]}]
)
def test_gaps_at_random_do_not_undo_the_balance_of_the_classes(rng, draw, options):
    x, noise = rng.standard_normal((2, 4000))
    data = pl.DataFrame({"x": x, "u": noise, "y": draw(x - 2.5)})
    data = data.with_columns(u=pl.when(pl.int_range(4000) % 3 > 0).then("u"))
    model = linsep.fit(data, "y", missing="drop", **options)
    known, unknown = model.predict_proba({"x": [0.5, 0.5], "u": [0.0, None]})[:, 1]
    assert unknown == pytest.approx(known, abs=0.08)


@pytest.mark.parametrize(("code", "n_coded"), [(-999, 40), (9999, 200), (-99, 600)])
def test_a_code_among_measurements_keeps_the_slope_and_its_own_risk(
    rng, draw, tmp_path, code, n_coded
):
    x, is_coded = rng.standard_normal(2000), np.arange(2000) < n_coded
    y = draw(np.where(is_coded, -np.sign(code), 2 * x))
    data = pl.DataFrame({"x": np.where(is_coded, code, x), "y": y})
    linsep.fit(data, "y").save(tmp_path / "coded.linsep")
    model = linsep.load(tmp_path / "coded.linsep")
    found = model.predict_proba({"x": [-1.0, 1.0, float(code)]})[:, 1]
    assert_allclose(found, [expit(-2), expit(2), y[is_coded].mean()], atol=0.04)
    assert [notice.kind for notice in model.notices] == ["stray-values"]


def test_a_time_of_words_is_refused_as_a_time(strong):
    with pytest.raises(InputError, match="time takes a column of dates"):
        linsep.fit(strong.with_columns(site=pl.format("Q{}", "site")), "y", time="site")
