"""The additive model's fit, against known truths and the definitions of its steps."""

from itertools import combinations

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit, logit, softmax

import linsep
from linsep.base.errors import InputError
from linsep.classifiers.additive.evidence import Group, learn_variances
from linsep.classifiers.additive.knots import best_cuts
from linsep.designs import Categorical, Dense
from linsep.features.frames import design_of
from linsep.objective.families import LOGISTIC
from linsep.sources.source import Block, MemorySource

pytestmark = pytest.mark.filterwarnings("ignore:.* has no value in")

CURVES = [lambda x: np.sin(2 * x), lambda x: 0.5 * x**2, lambda x: 0.7 * x, lambda x: 0 * x]


def curves(X):
    return sum(curve(x) for curve, x in zip(CURVES, X.T, strict=False)) - 0.7


def with_a_pair(X):
    return curves(X) + X[:, 0] * X[:, 2]


def simulate(n_rows, truth=curves, seed=0, n_columns=4):
    """Return a table of x0, x1, ... and y, with the true log odds."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (n_rows, n_columns))
    scores = truth(X)
    frame = pl.DataFrame(X, schema=[f"x{j}" for j in range(n_columns)])
    return frame.with_columns(y=(rng.logistic(size=n_rows) < scores).astype(int)), scores


def fit(data, **options):
    return linsep.fit(data, "y", model="additive", **options)


def log_odds(model, data):
    return logit(model.predict_proba(data)[:, 1])


def error(model, data, scores):
    return np.sqrt(np.mean(np.square(log_odds(model, data) - scores)))


def expected_loss(model, data, scores):
    return -np.mean((expit(np.c_[-scores, scores]) * np.log(model.predict_proba(data))).sum(axis=1))


def pairs(model):
    return [term.label for term in model.recipe.terms if len(term.factors) == 2]


# Known truths


def test_curves_and_a_pair_are_recovered():
    model = fit(simulate(8000, with_a_pair)[0])
    assert pairs(model) == ["x0:x2"]
    assert error(model, *simulate(2000, with_a_pair, seed=1)) < 0.22


def test_a_pair_that_varies_from_cell_to_cell_keeps_all_its_levels():
    rng = np.random.default_rng(0)
    (a, b), effects = rng.integers(0, 45, (2, 10_000)), rng.normal(0, 2, (45, 45))
    data = pl.DataFrame({"a": a, "b": b, "y": rng.logistic(size=10_000) < effects[a, b]})
    model = fit(data, categorical=["b"])
    assert np.corrcoef(log_odds(model, data), effects[a, b])[0, 1] > 0.75


def test_bands_and_intervals_cover_about_95_percent():
    new, scores = simulate(300, seed=100)
    in_band, in_interval = [], []
    for seed in range(12):
        data = simulate(1500, seed=seed)[0]
        model = fit(data, interactions=0)
        for name, curve in zip(data.columns[:3], CURVES, strict=False):
            x, low, high = (
                model.shape(name).select(name, "ci_low", "ci_high").drop_nulls().to_numpy().T
            )
            truth = curve(x) - curve(data[name].to_numpy()).mean()
            in_band.append(np.mean((low <= truth) & (truth <= high)))
        low, high = model.predict_interval(new).select("p_1_low", "p_1_high").to_numpy().T
        in_interval.append(np.mean((low <= expit(scores)) & (expit(scores) <= high)))
    assert 0.9 < np.mean(in_band) < 0.99
    assert 0.9 < np.mean(in_interval) < 0.99


@pytest.mark.parametrize("seed", range(3))
def test_noise_gives_flat_curves_and_no_pairs(seed):
    model = fit(simulate(4000, lambda X: 0 * X[:, 0], seed, n_columns=8)[0])
    assert not pairs(model)
    assert model.importance()["importance"].max() < 0.07


def test_a_linear_truth_costs_under_one_percent():
    def truth(X):
        return X @ np.linspace(-1, 1, 8)

    data, new = simulate(2000, truth, n_columns=8)[0], simulate(3000, truth, 1, 8)
    assert expected_loss(fit(data), *new) < 1.01 * expected_loss(linsep.fit(data, "y"), *new)


def test_three_classes_are_recovered():
    rng, data = np.random.default_rng(0), simulate(5000)[0]
    X = data.to_numpy()
    scores = np.c_[np.sin(2 * X[:, 0]), X[:, 1] * X[:, 2], np.abs(X[:, 3]) - 1]
    model = fit(data.with_columns(y=np.argmax(scores + rng.gumbel(size=scores.shape), axis=1)))
    assert pairs(model) == ["x1:x2"]
    truth = softmax(scores, axis=1)[:500]
    assert np.abs(model.predict_proba(data[:500]) - truth).mean() < 0.03
    intervals = model.predict_interval(data[:500]).to_numpy()
    assert np.mean((intervals[:, 1::3] <= truth) & (truth <= intervals[:, 2::3])) > 0.88


def test_a_date_gives_a_trend_and_cycles():
    rng = np.random.default_rng(0)
    seconds = rng.integers(0, 1000 * 86_400, 8000)
    days, when = seconds / 86_400, pl.Series(1000 * seconds).cast(pl.Datetime("ms"))
    scores = np.sin(2 * np.pi * days) + np.cos(2 * np.pi * days / 365.25) + days / 1000 - 1
    scores += when.dt.weekday().to_numpy() >= 6
    data = pl.DataFrame({"when": when, "y": rng.logistic(size=8000) < scores})
    assert error(fit(data), data, scores) < 0.17


def test_missing_values_and_many_levels_get_effects_of_their_own():
    rng, (data, scores) = np.random.default_rng(1), simulate(20_000)
    level, effects, is_gone = (
        rng.integers(0, 1000, 20_000),
        rng.normal(0, 0.7, 1000),
        rng.random(20_000) < 0.2,
    )
    scores = scores + effects[level] + 1.5 * is_gone
    data = data.with_columns(
        x3=pl.when(~pl.Series(is_gone)).then("x3"),
        shop=pl.Series([f"shop {k}" for k in level]),
        y=rng.logistic(size=20_000) < scores,
    )
    # Twenty rows leave a level's effect an error of about 0.43 at best.
    assert error(fit(data, categorical=["shop"]), data, scores) < 0.48


def test_text_and_vectors_join_the_curves():
    rng, (data, scores) = np.random.default_rng(2), simulate(3000)
    words = rng.choice(["fine", "awful", "the", "a", "box", "came", "late", "blue"], (3000, 6))
    vectors = rng.normal(5, 1, (3000, 20))
    scores = scores + (words == "fine").any(axis=1) - (words == "awful").any(axis=1)
    scores += 0.2 * (vectors - 5).sum(axis=1)
    data = data.with_columns(
        note=pl.Series([" ".join(row) for row in words]),
        embedding=pl.Series(vectors),
        y=rng.logistic(size=3000) < scores,
    )
    model = fit(data, text=["note"])
    assert error(model, data, scores) < 0.5
    low, high = model.predict_interval(data[:200]).to_numpy().T[-2:]
    assert np.median(logit(high) - logit(low)) < 2.5


# Definitions


def test_the_evidence_finds_the_variance_of_many_effects():
    rng = np.random.default_rng(0)
    codes, effects = rng.integers(0, 300, 15_000), rng.normal(0, np.exp(-0.5), 300)
    y = (rng.logistic(size=15_000) < effects[codes]).astype(np.intp)
    source = MemorySource(Block(Categorical(codes, 300), y), [0, 1])
    group = Group(np.ones((1, 300)), ("levels",), np.array([0.02]))
    (learnt,) = learn_variances(source, LOGISTIC, [group], None, 10).groups
    assert learnt.variances[0] == pytest.approx(effects.var(), rel=0.2)


def test_a_thorough_fit_has_laplaces_posterior():
    data = simulate(500)[0]
    X, y = np.c_[np.ones(500), data.to_numpy()[:, :4]], data["y"].to_numpy()
    source = MemorySource(Block(Dense(X[:, 1:]), y), [0, 1])
    group = Group(np.empty((0, 4)), (), np.empty(0), 0.1)
    mode = learn_variances(source, LOGISTIC, [group], None, 3, is_thorough=True)
    coef = mode.laplace.descend(mode.here, 1e-14, 50)[0].parameters[:, 0]
    p, precision = expit(X @ coef), np.r_[0, [10] * 4]
    assert_allclose(X.T @ (y - p), precision * coef, atol=1e-5)
    covariance = np.linalg.inv(X.T * (p * (1 - p)) @ X + np.diag(precision))
    assert_allclose(mode.laplace.variances()[:, 0], covariance.diagonal(), rtol=1e-2)


@pytest.mark.parametrize("seed", range(3))
def test_cuts_are_the_best_of_their_number(seed):
    rng = np.random.default_rng(seed)
    shape, weight = np.cumsum(rng.standard_normal(9)), rng.uniform(5, 30, 9)

    def misfit(cuts):
        bins = np.searchsorted(cuts, np.arange(9))
        means = np.bincount(bins, weight * shape) / np.bincount(bins, weight)
        return weight @ np.square(shape - means[bins])

    cuts = best_cuts(shape[:, np.newaxis], weight)
    assert len(cuts)
    assert misfit(cuts) == pytest.approx(min(map(misfit, combinations(range(8), len(cuts)))))


# What must not matter


def test_order_units_and_batches_do_not_change_the_model(tmp_path):
    data = simulate(6000, with_a_pair)[0]
    data = data.with_columns(pl.col("x1").round(0), pl.col("x3").round(0).cast(str))
    expected = fit(data).predict_proba(data)
    assert_allclose(fit(data.sort("y", "x0")).predict_proba(data), expected, atol=1e-9)
    rescaled = data.with_columns(pl.col("x0") * 1e6 + 3e7, pl.col("x2") / 7e5)
    assert_allclose(fit(rescaled).predict_proba(rescaled), expected, atol=1e-6)
    data.write_parquet(tmp_path / "rows.parquet")
    streamed = fit(tmp_path / "rows.parquet", memory="400KB")
    assert_allclose(streamed.predict_proba(data), expected, atol=1e-9)


def test_knots_of_many_distinct_values_do_not_depend_on_units():
    data = simulate(70_000, n_columns=1)[0]
    knots = [
        fit(data.with_columns(pl.col("x0") * unit)).recipe.terms[0].factors[0].knots
        for unit in (1, 3)
    ]
    assert_allclose(3 * np.array(knots[0]), knots[1], rtol=1e-15)
    assert_allclose(knots[0], np.linspace(-2, 2, len(knots[0])), atol=0.04)


def test_counts_are_repeated_rows_and_sampling_weights_have_no_unit():
    counts = np.random.default_rng(0).integers(1, 4, 1000)
    data = simulate(1000)[0]
    counted = fit(data.with_columns(w=counts), weights="w", weight_type="counts")
    repeated = fit(data[np.repeat(np.arange(1000), counts)])
    assert_allclose(counted.predict_proba(data), repeated.predict_proba(data), atol=1e-8)
    small, large = (fit(data.with_columns(w=counts * unit), weights="w") for unit in (0.01, 77.7))
    assert_allclose(small.predict_proba(data), large.predict_proba(data), atol=1e-8)


def test_copies_of_rows_are_no_further_evidence():
    data = simulate(600)[0]
    copied = fit(pl.concat([data] * 4))
    assert_allclose(copied.predict_proba(data), fit(data).predict_proba(data), atol=0.02)


def test_groups_are_not_learnt_by_heart():
    def panel(n_groups, size, seed):
        rng, (data, scores) = np.random.default_rng(seed + 9), simulate(n_groups, seed=seed)
        group = np.repeat(np.arange(n_groups), size)
        scores = (scores + rng.normal(0, 2, n_groups))[group]
        noise, y = rng.random(len(group)), rng.logistic(size=len(group)) < scores
        return data[group].with_columns(g=group, noise=noise, y=y), scores

    data, new = panel(80, 20, 0)[0], panel(1000, 1, 1)
    assert expected_loss(fit(data, groups="g"), *new) < 0.72
    assert expected_loss(fit(data, ignore=["g"]), *new) > 0.8


# Awkward tables


def test_constant_spiked_and_huge_columns_are_harmless():
    rng, (data, scores) = np.random.default_rng(5), simulate(2000)
    data = data.with_columns(
        same=pl.lit(1.0),
        spike=(rng.random(2000) < 0.01) * rng.random(2000),
        huge=np.r_[1e308, -1e308, rng.random(1998)],
        tiny=10.0 ** rng.uniform(-323, 0, 2000),
        absent=pl.Series([None, 3.0] * 1000),
    )
    assert error(fit(data, features=data.drop("y").columns), data, scores) < 0.3


def test_thirty_rows_and_a_rare_class_give_sound_models():
    new = simulate(2000, seed=1)
    assert expected_loss(fit(simulate(30)[0]), *new) < 0.8

    def rare(X):
        return X[:, 0] - 7.5

    data, new = simulate(10_000, rare)[0], simulate(2000, rare, 1)
    assert 3 < data["y"].sum() < 20
    assert fit(data).predict_proba(new[0])[:, 1].max() < 0.02


def test_a_column_that_gives_the_label_away_is_named():
    model = fit(simulate(500, lambda X: 1e9 * X[:, 1])[0])
    assert [(notice.kind, notice.columns) for notice in model.notices] == [("leak", ("x1",))]


# Options


def least_rise(model, name, rows):
    grid = np.linspace(-2.5, 2.5, 101)
    moved = pl.concat([rows.with_columns(pl.lit(value).alias(name)) for value in grid])
    return np.diff(log_odds(model, moved).reshape(101, -1), axis=0)


@pytest.mark.parametrize("options", [{}, {"bins": True, "interactions": 2}, {"interactions": 0}])
def test_monotone_holds_everywhere_through_pairs(options):
    data = simulate(3000, with_a_pair)[0].with_columns(x2=pl.when(pl.col("x3") < 1.5).then("x2"))
    model = fit(data, monotone={"x0": 1, "x1": -1}, **options)
    assert ("x0:x2" in pairs(model)) == (options != {"interactions": 0})
    assert least_rise(model, "x0", data[:200]).min() > -1e-12
    assert least_rise(model, "x1", data[:200]).max() < 1e-12
    assert least_rise(model, "x0", data[:200]).sum(axis=0).mean() > 0.3
    assert not [notice for notice in model.notices if notice.kind == "convergence"]


def test_a_monotone_curve_is_near_the_isotonic_maximum_of_the_likelihood():
    data = simulate(20_000, lambda X: np.sin(2 * X[:, 0]), n_columns=1)[0]
    data = data.with_columns((pl.col("x0") * 2).round(0))
    model = fit(data, monotone={"x0": 1})
    X, sign = design_of(model.recipe, data).to_dense()[:, :-1], 1 - 2 * data["y"].to_numpy()

    def loss(steps):
        return np.logaddexp(0, sign * (X @ np.cumsum(steps))).sum()

    best = minimize(loss, np.zeros(9), bounds=[(None, None)] + [(0, None)] * 8)
    assert_allclose(log_odds(model, data), X @ np.cumsum(best.x), atol=0.05)


def test_monotone_bounds_a_straight_line():
    data = simulate(500)[0]
    bounded = linsep.fit(data, "y", bounds={"x2": (None, 0)})
    assert_allclose(linsep.fit(data, "y", monotone={"x2": -1}).rule.coef, bounded.rule.coef)
    smooth = linsep.fit(data, formula="y ~ s(x0) + x2", monotone={"x0": 1, "x2": -1})
    assert smooth.rule.coef[0, -1] == pytest.approx(0, abs=1e-9)
    assert least_rise(smooth, "x0", data[:1]).min() > -1e-12


def test_bins_are_few_round_and_where_the_truth_steps():
    data = simulate(6000, lambda X: 2.0 * (X[:, 0] >= 0.5) - 1 + X[:, 1])[0]
    model = fit(data.with_columns(pl.col("x0", "x1") * 100), bins=True)
    cuts = {term.label: term.factors[0].cuts for term in model.recipe.terms}
    jumps = np.diff(model.shape("x0")["contribution"][: len(cuts["x0"]) + 1])
    assert (cuts["x0"][jumps.argmax()], jumps.max()) == (50, pytest.approx(2, abs=0.3))
    assert 3 <= len(cuts["x1"]) <= 7
    assert all(cut % 5 == 0 for cut in cuts["x1"])


def test_pairs_are_counted_listed_or_named_in_a_formula():
    data = simulate(1500, with_a_pair)[0]
    counted = pairs(fit(data, interactions=3))
    assert (len(counted), counted[0]) == (3, "x0:x2")
    assert pairs(fit(data, interactions=[("x3", "x1"), "x0:x1", "x1:x3"])) == ["x1:x3", "x0:x1"]
    assert pairs(fit(data, formula="y ~ x0 + x2 + x1 * abs(x3)")) == ["x1:abs(x3)"]


def test_a_listed_pair_gets_bins_and_a_name_of_its_own():
    data, scores = simulate(3000, lambda X: np.sign(X[:, 0] * X[:, 1]))
    data = data.rename({"x3": "x0:x1"})
    model = fit(data, bins=True, interactions=[("x0", "x1")])
    assert pairs(model) == ["x0:x1'"]
    assert error(model, data, scores) < 0.7


def test_a_smooth_term_leaves_the_others_unshrunk():
    data, scores = simulate(4000)
    data = data.with_columns(x3=pl.when(pl.col("x3") < 1.8).then("x3"))
    model = linsep.fit(data, formula="y ~ s(x0) + s(x1) + x2 + x3")
    assert error(model, data, scores) < 0.2
    assert model.training.n_rows == data["x3"].count()
    splines = linsep.fit(data, formula="y ~ ns(x0, 6) + ns(x1, 3) + x2 + x3")
    found, expected = (
        each.coefficients(terms=["x2"]).select("estimate", "std_error").row(0)
        for each in (model, splines)
    )
    assert_allclose(found, expected, rtol=0.02)


@pytest.mark.parametrize("n_values", [2, 3, 30])
def test_a_smooth_term_takes_tied_values(n_values):
    rng = np.random.default_rng(0)
    x = rng.integers(1, n_values, 4000) * (rng.random(4000) < 0.4)
    scores = np.sin(3 * x / n_values)
    data = pl.DataFrame({"x": x, "y": rng.logistic(size=4000) < scores})
    assert error(linsep.fit(data, formula="y ~ s(x)"), data, scores) < 0.1


def test_the_options_are_flags_and_are_saved(tmp_path):
    from linsep.cli import main

    data = simulate(800, with_a_pair)[0]
    data.write_parquet(tmp_path / "rows.parquet")
    flags = [
        "-t",
        "y",
        "--model",
        "additive",
        "--bins",
        "--interactions",
        "x0:x2",
        "--monotone",
        "x2=1",
    ]
    paths = [str(tmp_path / "rows.parquet"), "-o", str(tmp_path / "m.linsep")]
    assert CliRunner().invoke(main, ["fit", *paths, *flags]).exit_code == 0
    loaded = linsep.load(tmp_path / "m.linsep")
    model = fit(data, bins=True, interactions=[("x0", "x2")], monotone={"x2": 1})
    assert loaded.settings.interactions == (("x0", "x2"),)
    assert_allclose(loaded.predict_interval(data), model.predict_interval(data), atol=1e-9)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"interactions": -1}, "interactions takes"),
        ({"interactions": 201}, "from 0 to 200"),
        ({"interactions": [("x0", "x0")]}, "two different columns"),
        ({"interactions": [("x0", "x9")]}, "names 'x9'"),
        ({"monotone": {"x0": 2}}, "monotone must map"),
        ({"monotone": {"x9": 1}}, "names 'x9'"),
        ({"monotone": {"x1": 1}, "categorical": ["x1"]}, "numbers and dates"),
        ({"monotone": {"x0": 1}, "target": "x1"}, "two classes"),
        ({"monotone": {"x0": 1}, "formula": "y ~ x0 + I(x0^2)"}, "enter the formula once"),
        ({"monotone": {"x0": 1}, "formula": "y ~ x0 * x1", "model": "logistic"}, "interaction"),
        ({"C": 1.0}, "learns its own penalties"),
        ({"bins": True, "model": "logistic"}, "bins is for 'additive'"),
        ({"formula": "y ~ s(x0)", "model": "lda"}, "model='lda'"),
        ({"formula": "y ~ s(x0)", "model": "logistic", "cluster": "x1"}, "clusters"),
    ],
)
def test_bad_options_are_refused_by_name(options, message):
    data = simulate(200)[0].with_columns(pl.col("x1").round(0).cast(int))
    with pytest.raises(InputError, match=message):
        linsep.fit(data, **{"target": "y", "model": "additive", **options})
