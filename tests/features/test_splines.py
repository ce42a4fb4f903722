"""Knots, penalties and tables of splines. Their values are checked against R elsewhere."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.interpolate import BSpline

import linsep
from linsep import InputError
from linsep.features import distribution
from linsep.features.distribution import Distribution, Histogram, Quantiles
from linsep.features.frames import design_of
from linsep.sources.source import add_up

pytestmark = pytest.mark.filterwarnings("ignore::linsep.LinsepWarning")

RNG = np.random.default_rng(0)
SAMPLES = {
    "normal": RNG.standard_normal(5000),
    "skewed": RNG.lognormal(0, 20, 5000),
    "far from 0": 1e9 + RNG.random(5000),
    "one stray": np.r_[-1e300, RNG.random(4999)],
    "mostly zeros": np.r_[np.zeros(1500), -np.zeros(1500), RNG.standard_normal(2000)],
}


def draw(score):
    return score + np.random.default_rng(1).logistic(size=len(score)) > 0


def knots_of(model):
    return model.recipe.terms[0].factors[0].expressions[0].knots


@pytest.fixture
def few_bins(monkeypatch):
    monkeypatch.setattr(distribution, "_MOST_BINS", 64)


@pytest.mark.parametrize("is_counted", [False, True])
@pytest.mark.parametrize("name", SAMPLES)
def test_quantiles_of_sorted_batches_are_exact_in_bounded_memory(few_bins, name, is_counted):
    values = np.sort(SAMPLES[name])
    counts = np.arange(5000) % 4 + 1.0 if is_counted else None

    def scan(function):
        batches = np.array_split(np.arange(5000), 37)
        return add_up(function(values[b], counts[b] if is_counted else None) for b in batches)

    search = Quantiles(scan(Histogram.of), 6)
    while window := search.window:
        assert len(search.histogram.bins) <= 64
        search.narrow(scan(window.histogram))
    rows = values.repeat(counts.astype(int)) if is_counted else values
    assert_allclose(search.values, np.quantile(rows, np.arange(1, 7) / 7), rtol=1e-11)


def test_moments_of_sorted_batches_keep_their_digits():
    values = np.sort(SAMPLES["far from 0"])
    batches = [values[:1], values[:0], *np.array_split(values[1:], 50)]
    seen = add_up(Distribution.of(batch, None, 8) for batch in batches).moments
    assert seen.std == pytest.approx(values.std(), rel=1e-7)
    powers = np.vander(values - 1e9 - 0.5, 9, increasing=True)
    triangle = seen.triangle_about(1e9 + 0.5, 1)
    assert_allclose(triangle.T @ triangle, powers.T @ powers, atol=1e-9)


def test_a_sorted_file_gives_the_same_bases_streamed_as_in_memory(few_bins, tmp_path):
    x = np.sort(SAMPLES["normal"])
    frame = pl.DataFrame({"x": x, "z": SAMPLES["far from 0"], "y": draw(np.sin(2 * x))})
    frame.write_parquet(tmp_path / "sorted.parquet", row_group_size=300)
    whole, streamed = (
        linsep.fit(tmp_path / "sorted.parquet", formula="y ~ ns(x, 5) + poly(z, 3)", memory=memory)
        for memory in (None, "100KB")
    )
    assert_array_equal(knots_of(streamed), knots_of(whole))
    assert_allclose(knots_of(whole), np.quantile(x, np.linspace(0, 1, 6)), rtol=1e-12)
    assert_allclose(streamed.rule.coef, whole.rule.coef, rtol=1e-5)


def test_b_splines_keep_their_digits_on_a_skewed_column():
    x = RNG.lognormal(0, 4, 2000)
    frame = pl.DataFrame({"x": x, "y": draw(np.sin(np.log(x)))})
    knots = np.pad(np.quantile(x, np.linspace(0, 1, 7)), 3, mode="edge")
    model = linsep.fit(frame, formula="y ~ bs(x, 8)", C=1)
    expected = BSpline.design_matrix(x, knots, 3).toarray()[:, 1:]
    assert_allclose(design_of(model.recipe, frame).to_dense(), expected, atol=1e-13)


@pytest.mark.parametrize("term", ["ns(x, 4)", "bs(x, 5)"])
def test_knots_that_coincide_are_refused_and_can_be_placed(term):
    x = np.r_[np.zeros(350), RNG.exponential(3, 150)]
    data = {"x": x, "y": draw(np.sin(x))}
    with pytest.raises(InputError, match=r"knots of .* coincide.*knots=c"):
        linsep.fit(data, formula=f"y ~ {term}")
    with pytest.raises(InputError, match="inside its boundary knots"):
        linsep.fit(data, formula="y ~ ns(x, knots=c(0, 2))")
    assert linsep.fit(data, formula="y ~ ns(x, knots=c(1, 2, 4))").recipe.n_columns == 4


@pytest.mark.parametrize("penalty", ["l2", "l1"])
@pytest.mark.parametrize("term", ["ns(x, 6)", "bs(x, 8)"])
def test_a_penalty_keeps_the_curve(term, penalty):
    x = np.random.default_rng(2).lognormal(0, 1.5, 3000)
    truth = 2 * np.sin(np.log(x))
    data = {"x": x, "y": draw(truth)}
    errors = [
        np.abs(fit.predict_proba(data)[:, 1] - 1 / (1 + np.exp(-truth))).mean()
        for fit in (linsep.fit(data, formula=f"y ~ {term}", penalty=p) for p in ("none", penalty))
    ]
    assert errors[1] < errors[0] + 0.01


@pytest.mark.parametrize("options", [{}, {"C": 1}])
def test_only_columns_outside_a_basis_have_odds_ratios(loans, options):
    model = linsep.fit(loans, formula="status ~ ns(age, 2) * owner + poly(income, 2)", **options)
    table = model.coefficients()
    assert table.drop_nulls("odds_ratio")["term"].to_list() == ["(Intercept)", "owner=true"]
    assert table["estimate"].null_count() == 0
    alone = linsep.fit(loans, formula="status ~ ns(age, 2)", **options)
    assert "odds ratio" not in alone.summary().lower()


def test_the_effect_of_a_spline_is_its_average_slope(loans):
    model = linsep.fit(loans, formula="status ~ ns(age, 4) * owner + bs(log(income), 5)")
    for name, step in ("age", 1e-4), ("income", 1e-1):
        up, down = (
            model.predict_proba(loans.with_columns(pl.col(name) + move))[:, 1].mean()
            for move in (step, -step)
        )
        effect = model.effects(loans, variables=name)["estimate"].item()
        assert effect == pytest.approx((up - down) / (2 * step), rel=1e-5)
