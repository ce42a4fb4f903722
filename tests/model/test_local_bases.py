"""Hat functions, steps and pooled levels, against their definitions."""

from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from shaped import new_rows, shaped

import linsep
from linsep.features.frames import design_of
from linsep.model.recipe.expressions import call, evaluate
from linsep.model.recipe.local_bases import Hats, Pooled, Steps
from linsep.model.recipe.terms import Term

pytestmark = pytest.mark.filterwarnings("ignore::linsep.LinsepWarning")


@pytest.mark.parametrize("n_knots", [1, 2, 7])
@pytest.mark.parametrize("period", [None, 24])
def test_hats_interpolate_their_coefficients(rng, n_knots, period):
    knots, coef = np.sort(rng.uniform(1, 23, n_knots)), rng.normal(size=n_knots + 1)
    hats = Hats("x", call("hour", "x") if period else "x", tuple(knots))
    x = np.r_[rng.uniform(0, 24, 50), knots, np.nan]
    expected = np.r_[np.interp(x[:-1], knots, coef[:-1], period=period), coef[-1]]
    design = hats.design(x)
    for found in design.matvec(coef), design.to_dense() @ coef, design.to_sparse() @ coef:
        assert_allclose(found, expected, atol=1e-12)
    ahead = hats.design(x + 1e-7).matvec(coef)
    assert_allclose(hats.slopes(x, 1.0).matvec(coef), (ahead - expected) / 1e-7, atol=1e-5)


def test_a_value_on_a_cut_is_in_the_bin_above():
    steps = Steps("x", "x", (1.0, 2.5))
    codes = steps.design(np.array([0.9, 1, 2.5, 9, np.nan])).codes
    assert [steps.names[code] for code in codes] == [
        "x=[-inf, 1)", "x=[1, 2.5)", "x=[2.5, inf)", "x=[2.5, inf)", "x=(missing)",
    ]  # fmt: skip


def test_other_unseen_and_missing_levels_are_pooled():
    pooled = Pooled("x", ("c", "a"), (2, 0))
    assert_array_equal(
        pooled.design(np.array([0, 1, 2, 3, 9, -1, -2])).codes, [1, 2, 0, 2, 2, 2, 2]
    )


def test_cycles_follow_the_calendar(rng):
    minutes = rng.integers(-(10**7), 4 * 10**7, 500) // 30 * 30
    moments = [datetime(1970, 1, 1) + timedelta(minutes=int(each)) for each in minutes]
    hour, weekday, yearday = (
        evaluate(call(name, "t"), {"t": minutes / 1440}) for name in ("hour", "weekday", "yearday")
    )
    assert_array_equal(hour, [each.hour + each.minute / 60 for each in moments])
    assert_array_equal(weekday // 1, [each.weekday() for each in moments])
    apart = yearday - hour / 24 - [each.timetuple().tm_yday - 1 for each in moments]
    assert np.abs((apart + 180) % 365.2425 - 180).max() < 2


def test_the_design_has_the_products_of_its_dense_form(rng):
    design = design_of(shaped().recipe, new_rows())
    X, weight = design.to_dense(), rng.random(design.shape[0])
    assert_allclose(design.gram(weight), X.T @ np.diag(weight) @ X, atol=1e-12)
    assert_allclose(design.squares(weight), (X**2).T @ weight)
    assert_allclose(design.rmatvec(X[:, :2]), X.T @ X[:, :2])
    assert_array_equal(design.take_columns(np.array([1, 6])).to_dense(), X[:, [1, 6]])


@pytest.mark.parametrize("binned", [False, True])
def test_a_saved_model_predicts_the_same(tmp_path, binned):
    shaped(binned).save(tmp_path / "m.linsep")
    loaded = linsep.load(tmp_path / "m.linsep")
    assert_array_equal(loaded.predict_proba(new_rows()), shaped(binned).predict_proba(new_rows()))
    assert loaded.importance().equals(shaped(binned).importance())


@pytest.mark.parametrize(
    "factor",
    [
        Hats("city", "city", (1.0, 2.0, 3.0, 4.0)),
        Steps("age", "nowhere", (1.0, 2.0, 3.0)),
        Pooled("city", ("a", "b", "d", "e"), (0, 1, 3, 10**12)),
        Pooled("age", ("a", "b", "c", "d"), (0, 1, 2, 3)),
    ],
)
def test_a_file_whose_factor_does_not_suit_its_column_is_refused(tmp_path, factor):
    model = shaped()
    terms = (Term("age", (factor,)), *model.recipe.terms[1:])
    replace(model, recipe=replace(model.recipe, terms=terms)).save(tmp_path / "m.linsep")
    with pytest.raises(linsep.InputError, match=r"m\.linsep"):
        linsep.load(tmp_path / "m.linsep")


@pytest.mark.parametrize("points", [(2.0, 1.0), (1.0, 1.0), (np.nan,), (1.0, np.inf)])
@pytest.mark.parametrize("kind", [Hats, Steps])
def test_knots_and_cuts_must_rise(kind, points):
    with pytest.raises(ValueError, match="must rise"):
        kind("x", "x", points)
