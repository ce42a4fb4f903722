"""`linsep.fit`: labels, routes, penalties, weights and gaps."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import cases
from samples import PLAIN_COEF, PLAIN_STD_ERROR
from scipy.optimize import minimize

import linsep
from linsep import InputError


def estimates(model):
    return model.coefficients()["estimate"].to_numpy()


def notice(model, kind):
    (found,) = [notice for notice in model.notices if notice.kind == kind]
    return found


def with_gaps(frame, name, rows):
    return frame.with_columns(frame[name].clone().scatter(list(rows), None))


@pytest.mark.parametrize(
    "labels", [(False, True), ("no", "yes"), (1, 2), (-1, 1), (9, 10), (0.5, 1.0)]
)
def test_every_coding_of_the_labels_gives_the_same_fit(numbers, labels):
    frame = numbers.with_columns(y=pl.Series(labels).gather(numbers["y"]))
    model = linsep.fit(frame, "y")
    assert model.classes == list(labels)
    assert {type(label) for label in model.predict(frame).tolist()} == {type(labels[0])}
    assert_allclose(estimates(model), PLAIN_COEF, rtol=1e-8)
    assert_allclose(model.coefficients()["std_error"], PLAIN_STD_ERROR, rtol=1e-8)
    assert "the last in sorted order" in " ".join(model.summary().split())


@pytest.mark.parametrize("choice", [{"positive": 0}, {"positive": "0"}, {"reference": {"y": 1}}])
def test_scores_are_for_the_positive_class(numbers, choice):
    model = linsep.fit(numbers, "y", **choice)
    assert model.classes == [1, 0]
    assert_allclose(estimates(model), -PLAIN_COEF, rtol=1e-8)
    assert_allclose(model.predict_proba(numbers)[0], [0.7629767780, 0.2370232220], rtol=1e-8)


def test_every_kind_of_frame_and_file_gives_the_same_model(loans, tmp_path):
    loans.write_csv(tmp_path / "loans.csv")
    loans.write_parquet(tmp_path / "loans.parquet")
    expected = linsep.fit(loans, "status").predict_proba(loans)
    frames = [loans.lazy(), loans.to_pandas(), loans.to_arrow()]
    for data in [*frames, tmp_path / "loans.csv", str(tmp_path / "*.parquet")]:
        assert_allclose(linsep.fit(data, "status").predict_proba(data), expected, rtol=1e-10)


@cases("logistic_*", "multinomial_[hiv]*", "firth_*")
def test_fits_agree_with_r(case):
    target, expected = case["target"], case.expected
    reference = {name: coding["reference"] for name, coding in case["categorical"].items()}
    response = target.get("column") or f"cbind({target['successes']}, {target['failures']})"
    if "column" in target:
        reference[response] = target["baseline"]
    model = linsep.fit(
        pl.read_csv(case.csv, infer_schema_length=None)[case.training_rows()],
        formula=f"{response} ~ {' + '.join(case['terms'])}",
        reference=reference,
        weights=case["frequency_weights"],
        offset=case["offset"],
        penalty="firth" if case["kind"] == "firth" else "none",
    )
    found = {(str(k), term): b for k, term, b in model.coefficients()[:, :3].iter_rows()}
    classes = target["classes"][1:] if "column" in target else model.classes[1:]
    got = np.squeeze([[found[k, term] for term in expected["names"]] for k in classes])
    case.assert_close(got, expected["coef"], max(case["rtol"], 1e-6))


def test_rows_without_a_label_are_left_out_and_counted(numbers):
    model = linsep.fit(pl.concat([with_gaps(numbers.head(5), "y", range(5)), numbers]), "y")
    assert_allclose(estimates(model), PLAIN_COEF, rtol=1e-8)
    assert "5 rows" in notice(model, "unlabelled").message


def test_an_effects_fit_leaves_out_rows_with_gaps_and_says_which(numbers):
    model = linsep.fit(with_gaps(numbers, "b", range(40)), "y", purpose="effects")
    assert (model.route.penalty, model.training.n_rows) == ("none", 160)
    assert_allclose(estimates(model), estimates(linsep.fit(numbers[40:], "y")), rtol=1e-10)
    n_ones = numbers["y"][:40].sum()
    assert f"'0' ({40 - n_ones}) and '1' ({n_ones})" in notice(model, "missing").message
    assert "impute" not in model.summary()


def test_two_separated_classes_get_firths_method():
    frame = pl.DataFrame({"x": range(1, 9)}).with_columns(y=pl.col("x") > 4)
    model = linsep.fit(frame, formula="y ~ x")
    assert model.route.penalty == "firth"
    assert notice(model, "separation").columns == ("x",)
    assert_allclose(estimates(model), [-4.64734977, 1.03274439], rtol=1e-7)


def test_more_separated_classes_get_a_penalty():
    x = np.concatenate([centre + np.linspace(-1, 1, 50) for centre in (-4, 0, 1)])
    model = linsep.fit({"x": x, "y": np.repeat([0, 1, 2], 50)}, "y")
    assert model.route.penalty == "l2"
    assert notice(model, "separation").columns == ("x",)


def test_a_penalty_acts_on_standardised_numbers_and_on_every_level(loans):
    values = loans.select("age", "income").to_numpy()
    X = np.column_stack(
        [(values - values.mean(0)) / values.std(0), loans["owner"], loans["region"].to_dummies()]
    )
    sign = np.where(loans["status"] == "good", 1, -1)

    def objective(w):
        return 0.1 * np.logaddexp(0, -sign * (w[0] + X @ w[1:])).sum() + w[1:] @ w[1:] / 2

    w = minimize(objective, np.zeros(7), tol=1e-10).x
    for strength in {"C": 0.1}, {"prior_scale": 0.1**0.5}:
        proba = linsep.fit(loans, "status", **strength).predict_proba(loans)
        assert_allclose(np.log(proba[:, 1] / proba[:, 0]), w[0] + X @ w[1:], atol=1e-5)


@pytest.mark.parametrize("penalty", ["none", "l2", "l1", "elasticnet"])
def test_units_and_the_order_of_rows_or_levels_do_not_matter(loans, penalty):
    model = linsep.fit(loans, "status", penalty=penalty)
    rescaled = loans.with_columns(age=1e9 + pl.col("age") * 1e4)
    reordered = loans.cast({"region": pl.Enum(["south", "north", "east"])})
    for other, C in (rescaled, None), (reordered, model.route.C):
        proba = linsep.fit(other.reverse(), "status", penalty=penalty, C=C).predict_proba(other)
        assert_allclose(proba, model.predict_proba(loans), atol=1e-4)


def test_whole_weights_are_repeated_rows(numbers):
    frame = numbers.with_columns(n=np.arange(200) % 4)
    wild = pl.DataFrame({"a": np.inf, "b": None, "c": 0, "y": 7, "n": 0}, frame.schema)
    model = linsep.fit(pl.concat([frame, wild]), "y", weights="n", weight_type="counts")
    table = model.coefficients()
    assert_allclose(
        table["estimate"], [0.5136925488, 0.8380294302, -2.094234494, 0.1200140726], 1e-8
    )
    assert_allclose(
        table["std_error"], [0.1606569045, 0.1840107228, 0.2539889764, 0.1700058369], 1e-8
    )


def test_imputing_adds_the_mean_an_indicator_and_a_level(loans):
    frame = with_gaps(with_gaps(loans, "age", range(0, 400, 9)), "region", range(0, 400, 7))
    by_hand = frame.with_columns(
        pl.col("age").fill_null(pl.col("age").mean()),
        pl.col("region").fill_null("unsaid"),
        no_age=pl.col("age").is_null(),
    )
    model = linsep.fit(frame, "status", purpose="effects", missing="impute")
    assert {"age=(missing)", "region=(missing)"} < set(model.coefficients()["term"])
    with pytest.warns(linsep.LinsepWarning) as caught:
        proba = model.predict_proba(frame)
    assert [warning.message.columns for warning in caught] == [["age"], ["region"]]
    expected = linsep.fit(by_hand, "status", purpose="effects")
    assert_allclose(proba, expected.predict_proba(by_hand), rtol=1e-8)


def test_a_level_of_dropped_rows_only_is_dropped_with_them(loans):
    lone = loans.head(1).with_columns(region=pl.lit("abroad"), age=pl.lit(None, pl.Float64))
    model = linsep.fit(pl.concat([lone, loans]), "status", purpose="effects")
    expected = linsep.fit(loans, "status", purpose="effects")
    assert_allclose(estimates(model), estimates(expected), rtol=1e-10)


def test_costs_set_the_threshold(loans):
    model = linsep.fit(loans, "status", positive="bad", costs=(1, 4))
    assert_array_equal(model.predict(loans) == "bad", model.predict_proba(loans)[:, 1] > 0.2)
    assert model.with_costs(3, 1).threshold == 0.75


def test_only_the_training_rows_are_taken_as_such(loans):
    model = linsep.fit(loans, "status")
    assert model.training_source(loans.reverse().to_pandas()).n_rows == 400
    for other in loans.head(399), loans.with_columns(loans["age"].clone().scatter(3, 33.3)):
        with pytest.raises(InputError, match="training rows"):
            model.training_source(other)


def test_the_callers_frame_is_left_alone(loans):
    frame = with_gaps(loans, "age", range(100)).to_pandas()
    before = frame.copy(deep=True)
    linsep.fit(frame, "status")
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": None}, "which column to predict"),
        ({"target": "Status"}, "Did you mean 'status'"),
        ({"target": "income"}, "like a measurement"),
        ({"target": "region", "positive": "east"}, "two classes"),
        ({"positive": "fair"}, "'bad' and 'good'"),
        ({"reference": {"region": "west"}}, "'west'"),
        ({"features": ["age", "status"]}, "is the target"),
        ({"features": []}, "no column to predict from"),
        ({"ignore": "ages"}, "Did you mean 'age'"),
        ({"offset": "region"}, "needs numbers"),
        ({"weights": "region"}, "row 1: column 'region' must hold numbers"),
        ({"penalty": "ridge"}, "choose from"),
        ({"penalty": "none", "C": 1}, "no strength"),
        ({"penalty": "l2", "l1_ratio": 0.5}, "elasticnet"),
        ({"C": -1}, "above 0"),
        ({"C": 1, "prior_scale": 1}, "only one"),
        ({"costs": (0, 1)}, "above 0"),
        ({"weight": "age"}, "Did you mean 'weights'"),
    ],
)
def test_bad_settings_are_refused_by_name(loans, options, message):
    with pytest.raises(InputError, match=message):
        linsep.fit(loans, **{"target": "status", **options})


@pytest.mark.parametrize(
    ("name", "value", "options"),
    [("b", np.inf, {}), ("b", None, {"missing": "error"}), ("n", -1, {}), ("n", None, {})],
)
def test_bad_cells_are_refused_by_file_row_and_column(numbers, tmp_path, name, value, options):
    frame = with_gaps(numbers.with_columns(n=1), "y", [2])
    frame.with_columns(frame[name].scatter(7, value)).write_parquet(tmp_path / "bad.parquet")
    with pytest.raises(InputError, match=rf"bad.parquet, row 8: .*'{name}'"):
        linsep.fit(tmp_path / "bad.parquet", "y", weights="n", **options)


def test_one_class_or_no_row_is_refused(numbers):
    with pytest.raises(InputError, match="needs two"):
        linsep.fit(numbers.filter(y=1), "y")
    with pytest.raises(InputError, match="no rows"):
        linsep.fit(numbers.clear(), "y")


@pytest.mark.parametrize("options", [{"offset": "age"}, {"l1_ratio": 0.5}, {"C": 1}])
def test_another_model_refuses_what_only_logistic_regression_takes(loans, options):
    with pytest.raises(InputError, match="logistic"):
        linsep.fit(loans, "status", model="lda", **options)


def test_refitting_keeps_nothing_of_the_other_rows(loans):
    options = {"formula": "status ~ . + spline(age)", "ignore": "income", "penalty": "l2"}
    part = loans.filter(pl.col("region") != "north")
    refitted, fresh = linsep.fit(loans, **options).refit(part), linsep.fit(part, **options)
    assert_array_equal(refitted.predict_proba(part), fresh.predict_proba(part))
