"""A paper's results where R has no answer to give: awkward terms, designs and refusals."""

from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from scipy.special import expit, logit, ndtr

import linsep
from linsep.features.frames import design_of

FILE = Path(__file__).parents[2] / "examples" / "surgery.csv"
ALL = pl.read_csv(FILE)
DATA = ALL.drop_nulls()
RATIO = ["odds_ratio", "odds_ratio_low", "odds_ratio_high"]
ORDINAL = {"model": "ordinal", "order": ("home", "rehab", "ward")}


@cache
def fit(terms, outcome="infection", **options):
    return linsep.fit(DATA, formula=f"{outcome} ~ {terms}", **options)


def log_odds(model, **values):
    row = DATA.head(1).with_columns(**{name: pl.lit(value) for name, value in values.items()})
    return logit(model.predict_proba(row)[0, 1])


@pytest.mark.parametrize(
    "terms",
    [
        "age + I(age^2) + smoking + bmi",
        "cut(age, c(50, 70)) + log(age) * smoking + bmi",
        "I(bmi / age) + smoking - 1",
        "poly(age, 3):smoking + bmi + offset(log(age))",
    ],
)
def test_a_contrast_is_the_difference_of_two_predictions(terms):
    first, second = (
        {"age": a, "bmi": 30, "smoking": s} for a, s in [(75, "never"), (40, "former")]
    )
    expected = log_odds(fit(terms), **first) - log_odds(fit(terms), **second)
    assert_allclose(fit(terms).contrast(first, second)["estimate"], expected)


def test_dates_and_truths_are_given_as_users_write_them(rng, draw):
    days, flag = rng.integers(19000, 19700, 400), rng.random(400) < 0.5
    data = {"day": pl.Series(days).cast(pl.Date), "flag": flag, "y": draw((days - 19350) / 200)}
    model = linsep.fit(data, formula="y ~ day + flag")
    found = model.contrast({"day": "2023-01-11", "flag": True}, {"day": "2023-01-01", "flag": 0})
    assert_allclose(found["estimate"], model.rule.coef @ [10, 1])
    assert model.odds_ratios(data, per={"day": 30}).frame["level"][0] == "per 30 days"


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ({"age": 60}, {"age": 50}, "depends on 'smoking'"),
        ({"age": 60, "smoking": "never"}, {"age": 50}, "both sides"),
        ({"bmi": 20}, {"bmi": 20}, "must differ"),
        ({"bmi": -1}, {"bmi": 20}, "log.bmi. is infinite or undefined"),
        ({"bmi": None}, {"bmi": 20}, "finite number"),
        ({"bmis": 1}, {"bmis": 2}, "Did you mean 'bmi'"),
        ({"smoking": "nevr"}, {"smoking": "never"}, "Did you mean 'never'"),
        ({"diabetes": 0.5}, {"diabetes": 0}, "does not hold"),
    ],
)
def test_a_contrast_that_has_no_one_answer_is_refused(first, second, message):
    with pytest.raises(linsep.InputError, match=message):
        fit("age * smoking + log(bmi) + factor(diabetes)").contrast(first, second)


def test_crude_ratios_and_counts_are_of_the_rows_that_the_model_used():
    table = linsep.fit(FILE, formula="infection ~ bmi + admission").odds_ratios(FILE).frame
    (a, b), (c, d) = (
        [DATA.filter(admission=kind, infection=outcome).height for outcome in ("yes", "no")]
        for kind in ("emergency", "elective")
    )
    reach = 1.959963985 * np.sqrt(1 / a + 1 / b + 1 / c + 1 / d)  # Woolf's interval
    row = table.filter(term="admission=emergency")
    assert row.select("events", "n").row(0) == (a, a + b)
    expected = a * d / (b * c) * np.exp([0, -reach, reach])
    assert_allclose(row.select(f"crude_{name}" for name in RATIO).row(0), expected, rtol=1e-6)


def test_counts_grouped_counts_and_batches_give_the_table_of_the_rows(monkeypatch):
    terms = "ns(age, 2) + smoking * diabetes"
    expected = fit(terms).odds_ratios(DATA).frame.drop("class")
    is_case = pl.col("infection") == "yes"
    counted = DATA.group_by("infection", "age", "smoking", "diabetes").len()
    grouped = DATA.group_by("age", "smoking", "diabetes").agg(a=is_case.sum(), b=(~is_case).sum())
    for rows, options in [
        (counted, {"formula": f"infection ~ {terms}", "weights": "len", "weight_type": "counts"}),
        (grouped, {"formula": f"cbind(a, b) ~ {terms}"}),
    ]:
        found = linsep.fit(rows, **options).odds_ratios(rows).frame
        assert_frame_equal(found.drop("class"), expected, rel_tol=1e-5)
    effects = fit(terms).effects(DATA, by=["region", "admission"], scale="odds_ratio")
    monkeypatch.setattr("linsep.pipeline.results.prediction.batch_bytes", lambda *_: 10_000)
    assert_frame_equal(fit(terms).odds_ratios(DATA).frame.drop("class"), expected)
    batched = fit(terms).effects(DATA, by=["region", "admission"], scale="odds_ratio")
    assert_frame_equal(batched, effects)


def test_the_table_has_the_intervals_of_the_coefficients_whatever_the_method():
    rows = DATA.head(150).with_columns(
        smoking=pl.when(pl.int_range(150) < 12, infection="no")
        .then(pl.lit("pipe"))
        .otherwise("smoking")
    )
    firth = linsep.fit(rows, formula="infection ~ age + smoking")
    assert firth.route.penalty == "firth"
    for model, data, options in [
        (firth, rows, {}),
        (fit("age + smoking"), DATA, {"interval": "profile", "level": 0.9}),
        (fit("age + smoking"), DATA, {"cluster": "hospital"}),
        (fit("age + smoking", "discharge", **ORDINAL), DATA, {}),
        (fit("age + smoking + strata(hospital)"), DATA, {}),
        (fit("age + smoking + (1 | hospital)"), DATA, {}),
    ]:
        table = model.odds_ratios(data, **options).frame.filter(reference=False)
        expected = model.coefficients(data, terms=table["term"].to_list(), **options)
        assert_allclose(table[[*RATIO, "p_value"]], expected[[*RATIO, "p_value"]], rtol=1e-6)
        alone = linsep.fit(
            data,
            formula=model.settings.formula.replace("age + ", ""),
            **{"penalty": model.route.penalty, **(ORDINAL if model.settings.order else {})},
        )
        crude = alone.coefficients(data, terms=table["term"][1:].to_list(), **options)[RATIO]
        assert_allclose(table[1:].select("^crude_odds.*$"), crude, rtol=1e-5)


def test_what_collinear_columns_leave_open_is_not_estimable():
    table = fit("region + hospital").odds_ratios(DATA).frame.filter(reference=False)
    in_first_region = [f"hospital=H{k:02}" for k in range(5, 25, 4)]
    assert table.drop_nulls("odds_ratio")["term"].to_list() == in_first_region
    sides = {"age": 70}, {"age": 40}
    expected = fit("ns(age, 3)").contrast(*sides)
    assert_frame_equal(fit("age + ns(age, 3)").contrast(*sides, DATA), expected)
    with pytest.warns(linsep.LinsepWarning, match="training rows may give one"):
        assert fit("age + ns(age, 3)").contrast(*sides)["estimate"].item() is None


def test_an_empty_cell_is_not_estimable():
    rows = DATA.filter(~((pl.col("smoking") == "never") & (pl.col("admission") == "emergency")))
    table = linsep.fit(rows, formula="infection ~ smoking * admission").odds_ratios(rows)
    row = table.frame.filter(term="smoking=never | admission=emergency").row(0, named=True)
    assert (row["n"], row["odds_ratio"], row["crude_odds_ratio"]) == (0, None, None)
    assert "not estimable" in str(table)


@pytest.mark.parametrize(
    ("options", "asked", "message"),
    [
        ({"model": "probit"}, {}, "Probit regression has no odds ratios"),
        ({"penalty": "l2"}, {}, "purpose='effects'"),
        ({"model": "lda"}, {}, "need a regression"),
        ({}, {"per": {"bmi": 5}}, "no one odds ratio per unit"),
        ({}, {"per": {"age": 0}}, "other than 0"),
        ({}, {"labels": {"agee": "Age"}}, "Did you mean 'age'"),
        ({}, {"at": {"age": range(2000)}}, "over 1,000 rows"),
    ],
)
def test_a_table_without_a_meaning_is_refused(options, asked, message):
    with pytest.raises(linsep.InputError, match=message):
        fit("age + ns(bmi, 2)", **options).odds_ratios(DATA, **asked)


@pytest.mark.parametrize("scale", ["difference", "risk_ratio"])
def test_ordinal_effects_are_the_changes_in_the_average_chances(scale):
    model = fit("age + diabetes", "discharge", **ORDINAL)
    X, estimates = DATA["age", "diabetes"].to_numpy(), model.coefficients()["estimate"].to_numpy()

    def changes(parameters):
        def chances(X):
            below = expit(parameters[2:] - (X @ parameters[:2])[:, np.newaxis])
            return np.diff(below, prepend=0, append=1).mean(axis=0)

        step = 1e-3 if scale == "difference" else 1
        low = X - [step / 2, 0] if scale == "difference" else X
        pairs = [(np.add(low, [step, 0]), low, step), (X * [1, 0] + [0, 1], X * [1, 0], 1)]
        link = np.log if scale == "risk_ratio" else np.positive
        return np.ravel([(link(chances(a)) - link(chances(b))) / h for a, b, h in pairs], "F")

    slopes = np.array([changes(estimates + h) - changes(estimates - h) for h in 1e-5 * np.eye(4)])
    errors = np.sqrt(np.diag(slopes.T @ model.covariance() @ slopes)) / 2e-5
    table = model.effects(DATA, scale=scale)
    effect = np.log(table["estimate"]) if scale == "risk_ratio" else table["estimate"]
    assert_allclose(effect, changes(estimates), rtol=1e-5)
    assert_allclose(effect / table["z"], errors, rtol=1e-3)


@pytest.mark.parametrize("outcome", ["infection", "discharge"])
def test_a_smooth_has_the_credible_intervals_of_its_posterior(outcome):
    model = fit("s(bmi) + diabetes", outcome)
    table, n_scores = model.odds_ratios(DATA).frame, len(model.classes) - 1
    rows = DATA.head(2).with_columns(bmi=pl.Series([30, 22]), diabetes=0)
    weights = np.append(0, np.subtract(*design_of(model.recipe, rows).to_dense()))
    sides = np.eye(n_scores) if n_scores == 1 else np.c_[-np.ones(n_scores), np.eye(n_scores)]
    weights = np.kron(sides, weights)
    found = model.contrast({"bmi": 30}, {"bmi": 22})
    assert_allclose(found["estimate"], weights @ model.rule.parameters.T.ravel())
    assert_allclose(found["std_error"] ** 2, np.diag(weights @ model.covariance() @ weights.T))
    crude = fit("diabetes", outcome).coefficients(terms="diabetes")["odds_ratio"]
    assert_allclose(table.filter(term="diabetes")["crude_odds_ratio"], crude)
    assert table["p_value"].is_null().all()
    assert (model.effects(DATA, scale="risk_ratio")["std_error"] > 0).all()
    with pytest.raises(linsep.InputError, match=r"ns\(x, 4\)"):
        model.tests(DATA)


def test_subgroups_may_be_missing_or_have_the_name_of_a_result():
    rows = ALL.with_columns((pl.col("bmi") > 30).alias("class"))
    model = linsep.fit(rows, formula="infection ~ age + smoking")
    table = model.effects(rows, "age", by="class")
    assert table["class"].to_list() == [False, True, None]
    sizes = rows["class"].value_counts().sort("class", nulls_last=True)["count"]
    overall = model.effects(rows, "age")["estimate"]
    assert_allclose(np.average(table["estimate"], weights=sizes), overall)


@pytest.mark.parametrize(
    ("small", "large", "df"),
    [
        ("1", "age", 1),
        ("age - 1", "age", 1),
        ("age", "poly(age, 3) + smoking", 4),
        ("log(bmi) * smoking", "ns(log(bmi), 3) * smoking", 6),
        ("I(age > 50)", "cut(age, c(50, 70))", 1),
        ("diabetes", "factor(diabetes) + age", 1),
        ("age", "age + ns(age, 3)", 2),
        ("smoking", "smoking + age - 1", 1),
        ("age + strata(hospital)", "ns(age, 3) + strata(hospital)", 2),
    ],
)
def test_nested_models_are_recognised_however_they_are_written(small, large, df):
    ratio, wald = (linsep.anova(fit(large), fit(small), test=test) for test in ("lr", "wald"))
    gain = fit(large).estimates.statistics.log_lik - fit(small).estimates.statistics.log_lik
    assert (ratio["df"].item(), wald["df"].item()) == (df, df)
    assert_allclose(ratio["statistic"], 2 * gain)
    assert_allclose(wald["statistic"], 2 * gain, rtol=0.25)


@pytest.mark.parametrize(
    ("more", "options"),
    [("", {"penalty": "firth"}), (" + strata(hospital)", {}), ("", ORDINAL), (" + age", {})],
)
def test_the_test_of_non_linearity_is_that_against_the_line(more, options):
    outcome = "discharge" if options is ORDINAL else "infection"
    line, curve = (
        fit(f"smoking{more} + {age}", outcome, **options) for age in ("age", "bs(age, 4)")
    )
    found = curve.tests(DATA).filter(term="bs(age, 4) (non-linear)")
    assert_allclose(
        found["df", "statistic"], linsep.anova(line, curve, DATA)["df", "statistic"], 1e-5
    )


def test_models_that_cannot_be_compared_are_refused():
    other_rows = linsep.fit(
        DATA.with_columns(pl.col("age") + 0.01), formula="infection ~ age + bmi"
    )
    for large, message in [
        (fit("bmi + smoking"), "not nested"),
        (fit("ns(log(age), 3)"), "not nested"),
        (fit("I(2 * age)"), "the same"),
        (fit("age + bmi", model="probit"), "kind"),
        (fit("age + bmi", cluster="hospital"), "clusters"),
        (fit("age + bmi", penalty="l2"), "without shrinkage"),
        (fit("age + bmi", penalty="firth"), "training rows"),
        (other_rows, "different rows, as 'age' differs"),
    ]:
        with pytest.raises(linsep.InputError, match=message):
            linsep.anova(fit("age"), large)


def test_pooling_copies_of_complete_data_changes_nothing_but_a_learnt_basis_is_refused():
    model = fit("age + smoking", "discharge", cluster="hospital", **ORDINAL)
    table, names = linsep.pool([model] * 3), ["term", "estimate", "std_error", "odds_ratio"]
    assert_frame_equal(table[names], model.coefficients()[names])
    assert_allclose(table["df"], 23 * 24 / 26)
    copies = [ALL.fill_null(value) for value in (20, 30)]
    for terms, message in ("ns(bmi, 3)", "learnt from each copy"), ("factor(bmi > 29)", None):
        models = [linsep.fit(copy, formula=f"infection ~ {terms}") for copy in copies]
        with pytest.raises(linsep.InputError, match=message or "at least two"):
            linsep.pool(models if message else models[:1])


@pytest.mark.parametrize("design", [{}, {"strata": "stratum", "weights": "weight"}])
def test_contrasts_cover_under_clusters_and_in_surveys(rng, design):
    unit, n_covered = np.arange(600) // 20, 0
    for _ in range(200):
        # The copula ties a unit's outcomes together, and leaves each row's risk logistic.
        x = rng.standard_normal(600) + rng.standard_normal(30)[unit]
        y = ndtr(0.6 * rng.standard_normal(30)[unit] + 0.8 * rng.standard_normal(600)) < expit(
            x / 2
        )
        chance = np.where(y | (x < 0) | (not design), 1, 0.4)
        rows = pl.DataFrame(
            {"y": y, "x": x, "unit": unit, "stratum": unit // 3, "weight": 1 / chance}
        )
        model = linsep.fit(
            rows.filter(rng.random(600) < chance), formula="y ~ x", cluster="unit", **design
        )
        low, high = model.contrast({"x": 2}, {"x": 0}).select("^ci_.*$").row(0)
        n_covered += low < 1 < high
    assert 180 <= n_covered <= 198


@pytest.mark.parametrize("term", ["log(age)", "cut(age, c(50, 65))", "I(age > 60)", "I(age / bmi)"])
def test_a_column_within_a_function_is_compared_at_its_own_values(term):
    model = fit(f"{term} + bmi")
    table = model.odds_ratios(DATA, "age", at={"age": [40, 70], "bmi": 25}).frame
    assert table["level"].to_list() == ["40", "70"]
    expected = log_odds(model, age=70, bmi=25) - log_odds(model, age=40, bmi=25)
    assert_allclose(np.log(table["odds_ratio"]), [0, expected])


@pytest.mark.parametrize("term", ["log(age)", "cut(age, c(50, 65))", "cut(age, c(60)) * smoking"])
def test_a_column_names_the_one_variable_that_is_made_of_it(term):
    model = fit(f"{term} + bmi")
    assert all("age" in name for name in model.effects(DATA, "age")["term"])
    table = model.odds_ratios(DATA, ["age"], crude=False, labels={"age": "Age"})
    assert set(table.frame["variable"]) == {"Age"}


def test_a_warning_points_at_the_line_that_asked():
    model = fit("age + bmi")
    for ask in model.predict_interval, model.predict, model.explain:
        with pytest.warns(linsep.LinsepWarning, match="has no value") as caught:
            ask(ALL)
        assert {each.filename for each in caught} == {__file__}
