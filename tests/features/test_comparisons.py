"""A comparison, or a number in factor(), behaves as the column that one could have made of it."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import linsep
from linsep import InputError

pytestmark = pytest.mark.filterwarnings("ignore::linsep.LinsepWarning")

AGE, REGION = pl.col("age"), pl.col("region")
CONDITIONS = {
    "age > 50": AGE > 50,
    "region != 'north'": REGION != "north",
    "region%in%c('east','north')": REGION.is_in(["east", "north"]),
    "age <= 40 | !owner & region == 'east'": (AGE <= 40) | (~pl.col("owner") & (REGION == "east")),
}


@pytest.fixture
def gappy(loans):
    rng = np.random.default_rng(0)
    blanked = (
        pl.when(pl.Series(rng.random(400) > 0.1)).then(n) for n in ("age", "region", "owner")
    )
    return loans.with_columns(blanked)


@pytest.mark.parametrize("options", [{}, {"C": 1}, {"model": "naive-bayes"}])
@pytest.mark.parametrize("text", CONDITIONS)
def test_a_gap_stays_a_gap(gappy, text, options, tmp_path):
    linsep.fit(gappy, formula=f"status ~ income + I({text})", **options).save(tmp_path / "m")
    model = linsep.load(tmp_path / "m")
    stored = linsep.fit(
        gappy.with_columns(made=CONDITIONS[text]), formula="status ~ income + made", **options
    )
    new = gappy.with_columns(REGION.replace("south", "west"))
    expected = stored.predict_proba(new.with_columns(made=CONDITIONS[text]))
    assert model.training.n_rows == stored.training.n_rows
    assert_allclose(model.predict_proba(new), expected, rtol=1e-9)


@pytest.mark.parametrize("text", CONDITIONS)
def test_a_comparison_may_be_the_outcome(gappy, text, tmp_path):
    gappy.write_csv(path := tmp_path / "loans.csv")
    made = gappy.with_columns(made=CONDITIONS[text])
    model = linsep.fit(path, formula=f"I({text}) ~ income + status", memory="20KB")
    stored = linsep.fit(made, formula="made ~ income + status")
    assert model.classes == [False, True]
    assert_allclose(model.rule.coef, stored.rule.coef, rtol=1e-6)
    assert model.evaluate(path).log_loss == pytest.approx(stored.evaluate(made).log_loss)
    assert model.evaluate(path, cv=3).n_rows == stored.training.n_rows


def test_prediction_names_the_gaps_and_new_levels_of_terms(loans):
    frame = loans.with_columns(k=np.arange(400) % 3)
    model = linsep.fit(frame, formula="status ~ I(age > 50) + factor(k) + k:owner")
    with pytest.warns(linsep.LinsepWarning) as caught:
        model.predict({"age": [None, 30], "k": [1, 3], "owner": [True, True]})
    gap, level = (str(each.message) for each in caught)
    assert gap.startswith("'I(age > 50)' has no value in 1 row")
    assert level.startswith("'factor(k)' has a level that training did not see ('3')")


def test_a_truth_that_training_did_not_see_is_no_gap(loans):
    model = linsep.fit(loans.with_columns(owner=False), formula="status ~ I(owner | age > 50)")
    proba = model.predict_proba({"owner": [True, False], "age": [30, 60]})
    assert_allclose(proba[0], proba[1])


def test_the_effect_of_a_level_passes_through_its_comparisons(loans):
    model = linsep.fit(loans, formula="status ~ region + age + I(region == 'north'):age")
    east, north = (
        model.predict_proba(loans.with_columns(region=pl.lit(level)))[:, 1].mean()
        for level in ("east", "north")
    )
    effects = dict(model.effects(loans).select("term", "estimate").rows())
    assert effects["region=north"] == pytest.approx(north - east)


def test_a_step_has_an_effect_and_no_slope(loans):
    model = linsep.fit(loans, formula="status ~ I(age > 50)")
    young, old = model.predict_proba({"age": [50, 51]})[:, 1]
    ((term, effect),) = model.effects(loans).select("term", "estimate").rows()
    assert (term, effect) == ("I(age > 50)=true", pytest.approx(old - young))


@pytest.mark.parametrize(
    ("terms", "options", "names"),
    [
        ("C(k)", {}, "k=1 k=2"),
        (". + C(k) - region - owner - income", {}, "age k=1 k=2"),
        ("factor(k) + k:age", {}, "factor(k)=1 factor(k)=2 k:age"),
        ("factor(k) + k:age", {"reference": {"k": 2}}, "factor(k)=0 factor(k)=1 k:age"),
        ("C(k, Treatment(reference=1))", {}, "k=0 k=2"),
        ("C(region, Treatment('south')) + region", {}, "region=east region=north"),
        ("Q('age')", {}, "age"),
    ],
)
def test_factor_makes_levels_in_its_own_terms(loans, terms, options, names):
    frame = loans.with_columns(k=np.arange(400) % 3)
    model = linsep.fit(frame, formula=f"C(status) ~ {terms}", **options)
    assert list(model.recipe.names) == names.split()


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("status ~ age > 50", r"inside I\(\)"),
        ("status ~ I(age = 50)", "with =="),
        ("status ~ I(20 < age < 50)", "joined with &"),
        ("status ~ I(region == 'nort')", "Did you mean 'north'"),
        ("status ~ I(region > 'east')", "no date"),
        ("status ~ I(region > 1)", "must hold numbers"),
        ("status ~ I(age %% 2)", "only operator with %"),
        ("status ~ (age | region)", "random slopes"),
        ("status ~ C(region, Sum)", "no other coding"),
        ("status ~ bs(age, 5, intercept=TRUE)", "takes a column and df"),
        ("status ~ log(age, 2)", "no further argument"),
        ("status ~ log(scale(age))", "inside another function"),
        ("log(age) ~ income", "the outcome is a column"),
        ("I(age > 50) ~ age", "cannot also be a feature"),
    ],
)
def test_a_form_that_is_not_known_is_named(loans, formula, message):
    with pytest.raises(InputError, match=message) as caught:
        linsep.fit(loans, formula=formula)
    assert "backticks" not in str(caught.value)
