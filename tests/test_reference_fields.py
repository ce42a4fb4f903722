"""Every field of R's answers for the estimators, and every count of errors, at default settings.

The tables of unpenalised and Firth fits are in inference/test_against_r.py.
"""

import json

import numpy as np
import polars as pl
import pytest
from reference import FOLDER, cases, needs_reference
from scipy.special import softmax
from scipy.stats import multivariate_normal

import linsep

pytestmark = pytest.mark.filterwarnings("ignore::linsep.LinsepWarning")


def penalised(case, X, y, rows):
    params = case["params"]
    strength, mix = params["lambda"], params["l1_ratio"]
    model = linsep.LogisticRegression(
        C=1 / (len(y) * strength), l1_ratio=mix, standardize=params["standardise"]
    ).fit(X, y)
    slopes = model.coef_ * (X.std(axis=0) if params["standardise"] else 1)
    penalty = mix * np.abs(slopes).sum() + (1 - mix) / 2 * np.square(slopes).sum()
    return {
        "coef": np.column_stack([model.intercept_, model.coef_]).squeeze(),
        "n_nonzero": np.count_nonzero(model.coef_),
        "objective": strength * penalty - model.predict_log_proba(X)[range(len(y)), y].mean(),
        "predictions": model.predict_proba(rows),
    }


def gaussians(model, rows, priors, means, covariances):
    """R divides scatter by its degrees of freedom, so its probabilities need `covariances`."""
    scores = [
        np.log(prior) + multivariate_normal.logpdf(rows, mean, covariance)
        for prior, mean, covariance in zip(priors, means, covariances, strict=True)
    ]
    return {
        "priors": priors,
        "means": means,
        "predictions": softmax(np.transpose(scores), axis=1),
        "predictions_ml": model.predict_proba(rows),
    }


def lda(case, X, y, rows):
    model = linsep.LinearDiscriminantAnalysis(store_covariance=True).fit(X, y)
    n_classes = len(model.classes_)
    share = 1 - n_classes / len(y)
    covariances = [model.covariance_ / share] * n_classes
    return gaussians(model, rows, model.priors_, model.means_, covariances) | {
        "scaling": model.scalings_ * np.sqrt(share),
        "proportion_of_trace": model.explained_variance_ratio_,
    }


def qda(case, X, y, rows):
    model = linsep.QuadraticDiscriminantAnalysis(store_covariance=True).fit(X, y)
    covariances = [c * n / (n - 1) for c, n in zip(model.covariance_, np.bincount(y), strict=True)]
    found = gaussians(model, rows, model.priors_, model.means_, covariances)
    return found | {"log_det": np.linalg.slogdet(covariances)[1]}


def gaussian_nb(case, X, y, rows):
    model = linsep.GaussianNB(var_smoothing=0).fit(X, y)  # the case adds nothing to variances
    count = model.class_count_[:, np.newaxis]
    variances = model.var_ * count / (count - 1)
    found = gaussians(model, rows, model.class_prior_, model.theta_, variances)
    return found | {"sd": np.sqrt(variances)}


def least_squares(case, X, y, rows):
    model = linsep.LeastSquaresClassifier().fit(X, y)
    coef = np.column_stack([model.intercept_, model.coef_])
    return {"coef": coef, "predictions": model.outputs(rows)}


def words(case, X, y, rows):
    kind = linsep.BernoulliNB if case["kind"] == "bernoulli_nb" else linsep.MultinomialNB
    model = kind(alpha=case["params"]["alpha"]).fit(X, y)
    return {
        "priors": np.exp(model.class_log_prior_),
        "log_theta": model.feature_log_prob_,
        "predictions": model.predict_proba(rows),
    }


KINDS = {kind.__name__: kind for kind in (penalised, lda, qda, gaussian_nb, least_squares)}
KINDS |= {"multinomial_nb": words, "bernoulli_nb": words}


def assert_predictions(case, scores, want, rtol=None):
    """`scores` has a row for each row of the file."""
    case.assert_close(scores[want["rows"]], want.get("proba") or want["scores"], rtol)
    table, rows = case.table(), case.training_rows()
    if split := case.get("split_column"):
        rows = np.flatnonzero(table[split] == "test")
    if "n_evaluated" in want:
        assert len(rows) == want["n_evaluated"]
    if "n_errors" in want:
        predicted = np.array(case["target"]["classes"])[scores[rows].argmax(axis=1)]
        labels = table[case["target"]["column"]].to_numpy()[rows]
        assert np.count_nonzero(predicted != labels) == want["n_errors"]


@cases("lasso_*", "enet_*", "ridge_*", "?da_*", "least_*", "[gm]*_nb_*", "bernoulli_*")
def test_every_field(case):
    (X, y, _), (rows, names) = case.training(), case.design()
    found = KINDS[case["kind"]](case, X, y, rows)
    assert found.keys() == case.expected.keys() - {"names"}
    assert [name for name in case.expected["names"] if name != "(Intercept)"] == names
    for field, value in found.items():
        rtol = case["rtol_by_field"].get(field)
        if field.startswith("predictions"):
            assert_predictions(case, value, case.expected[field], rtol)
        else:
            case.assert_close(value, case.expected[field], rtol)


@cases("categorical_nb_*")
def test_tables_of_levels(case):
    model = linsep.fit(case.csv, case["target"]["column"], model="naive-bayes")
    want, rule = case.expected, model.rule
    assert model.classes == case["target"]["classes"]
    assert_predictions(case, model.predict_proba(case.csv), want["predictions"])
    case.assert_close(rule.intercept, np.diff(np.log(want["priors"])))
    for name, span in model.recipe.term_slices.items():
        case.assert_close(rule.coef[:, span], np.diff(np.log(want["tables"][name]), axis=0))


@cases("logistic_*", "multinomial_[hiv]*", "firth_*")
def test_counts_of_errors(case):
    X, y, extra = case.training()
    rows = case.design()[0]
    if case["kind"] == "firth":
        names = case.design()[1]
        model = linsep.fit(pl.DataFrame(X, names).with_columns(y=y), "y", penalty="firth")
        proba = model.predict_proba(pl.DataFrame(rows, names))
    else:
        model = linsep.LogisticRegression(C=np.inf).fit(X, y, **extra)
        proba = model.predict_proba(rows, extra.get("offset"))
    assert_predictions(case, proba, case.expected["predictions"])


@cases("separation_*")
def test_a_table_is_told_whether_its_estimates_exist(case):
    X, y, _ = case.training()
    model = linsep.fit(pl.DataFrame(X, case.design()[1]).with_columns(y=y), "y", penalty="none")
    messages = [notice.message for notice in model.notices if notice.kind == "separation"]
    assert (not messages) == case.expected["mle_exists"]
    assert any("quasi" in m for m in messages) == (case.expected["verdict"] == "quasi-complete")


@needs_reference
def test_no_kind_of_case_is_left_out():
    kinds = {json.loads(path.read_bytes())["kind"] for path in FOLDER.glob("cases/*.json")}
    assert kinds == {*KINDS, "categorical_nb", "logistic", "multinomial", "firth", "separation"}
