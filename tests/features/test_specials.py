"""Bands, smooth terms, random intercepts and matched sets, as a formula spells them."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import linsep
from linsep import InputError
from linsep.features.formula import parse_formula

pytestmark = pytest.mark.filterwarnings("ignore::linsep.LinsepWarning")


@pytest.mark.parametrize(
    ("text", "random", "sets"),
    [
        ("y ~ x + (1 | a) + (1 | b)", [("a",), ("b",)], ()),
        ("y ~ (1 | a/b/c) + x", [("a",), ("a", "b"), ("a", "b", "c")], ()),
        ("y ~ x + (1 | a:b) + (1 | factor(b):a)", [("a", "b")], ()),
        ("y ~ x + strata(a, b)", [], ("a", "b")),
        ("y ~ . + (1 | a) + strata(b) + strata(c)", [("a",)], ("b", "c")),
    ],
)
def test_groups_are_no_terms(text, random, sets):
    formula = parse_formula(text, ["y", "x", "a", "b", "c"])
    assert [atom.label for atom in formula.atoms] == ["x"]
    assert (list(formula.random), formula.sets, formula.intercept) == (random, sets, True)


def test_a_smooth_has_one_column_fewer_than_k():
    smooths = parse_formula("y ~ s(x) + s(log(z), k=5) + s + cut + strata").smooths
    assert [(a.label, a.basis.size) for a in smooths] == [("s(x)", 9), ("s(log(z), k=5)", 4)]


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("(1 + x | a)", "random slopes"),
        ("(0 + x || a)", "random slopes"),
        ("x * (1 | a)", "only be added"),
        ("x + strata(a):x", "only be added"),
        ("x - strata(a)", "only be added"),
        ("(1 | a + b)", "the groups are a column"),
        ("s(x):a", "interaction"),
        ("s(x, k=2)", "from 3 to 100"),
        ("s(x, by=a)", "takes a column and k"),
        ("cut(x, 3)", "breaks in c"),
        ("cut(x, c(1, 1))", "all different"),
        ("cut(x, c(1, 2), labels=c('a', 'b'))", "a label for each band"),
        ("log(cut(x, c(1)))", "inside another function"),
    ],
)
def test_a_form_that_is_not_known_is_named(terms, message):
    with pytest.raises(InputError, match=message):
        parse_formula(f"y ~ {terms}")


@pytest.fixture
def ages():
    rng = np.random.default_rng(0)
    age = pl.Series(rng.integers(10, 41, 600)).scatter([3, 4, 5], None)
    return pl.DataFrame({"age": age, "y": rng.random(600) < 0.4})


@pytest.mark.parametrize(
    ("arguments", "lowest_ages"),
    [
        ("c(30, 20)", {"(-Inf,20]": 10, "(20,30]": 21, "(30,Inf)": 31}),
        ("c(20), right=FALSE", {"(-Inf,20)": 10, "[20,Inf)": 20}),
        ("c(0, 12.5, 100)", {"(0,12.5]": 10, "(12.5,100]": 13}),
        ("c(10, 20, 40), include.lowest=TRUE", {"[10,20]": 10, "(20,40]": 21}),
        ("c(10, 20, 40), right=F, include.lowest=T", {"[10,20)": 10, "[20,40]": 20}),
        ("breaks=c(-Inf, 20, Inf), labels=c('young', 'old')", {"young": 10, "old": 21}),
        ("c(0, 20, 99), c('young', 'old')", {"young": 10, "old": 21}),
    ],
)
def test_each_band_has_its_own_share(ages, arguments, lowest_ages, tmp_path):
    linsep.fit(ages, formula=f"y ~ cut(age, {arguments})").save(tmp_path / "m")
    model, known = linsep.load(tmp_path / "m"), ages.drop_nulls()
    names = [term.split(")=")[1] for term in model.coefficients()["term"][1:]]
    assert names == list(lowest_ages)[1:]
    band = pl.Series(np.searchsorted([*lowest_ages.values()], known["age"], side="right"))
    shares = known.with_columns(band=band).select(pl.col("y").mean().over("band"))["y"]
    assert_allclose(model.predict_proba(known)[:, 1], shares, rtol=1e-8)


def test_the_reference_band_can_be_chosen(ages):
    model = linsep.fit(ages, formula="y ~ cut(age, c(20, 30))", reference={"age": "(20,30]"})
    assert [t.split("=")[1] for t in model.coefficients()["term"][1:]] == ["(-Inf,20]", "(30,Inf)"]
