"""An option means the same in an estimator and in `linsep.fit`, and messages keep to their door."""

import inspect
import re
import warnings

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from scipy.special import expit

import linsep
from linsep.cli import main
from linsep.cli.fit import command

rng = np.random.default_rng(0)
X = rng.normal([0, 5, -1], [1, 10, 0.1], (120, 3))
y = (rng.random(120) < expit(X @ [1, 0.1, 2] + 1)).astype(int)
NAMES = ["a", "b", "c"]


def table(X, y):
    return pl.DataFrame(X, schema=[*NAMES, "d"][: X.shape[1]]).with_columns(y=y)


TABLE = table(X, y)


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {"penalty": "none"},
        {"penalty": "firth"},
        {"penalty": "firth", "fit_intercept": False},
        {"penalty": "firth", "class_weight": {0: 3}},
        {"penalty": "firth", "class_weight": "balanced"},
        {"penalty": "l1", "C": 0.2},
        {"penalty": "elasticnet", "C": 0.2},
        {"C": np.inf, "solver": "irls"},
        {"C": 0.1, "l1_ratio": 0.3},
        {"alpha": 20.0},
        {"alpha": 0},
        {"prior_scale": 0.3},
        {"prior_scale": 0.3, "penalty": "l1"},
        {"C": 0.1, "fit_intercept": False},
        {"C": 0.1, "class_weight": "balanced"},
        {"C": 0.1, "class_weight": {0: 3.0}},
        {"C": 0.1, "solver": "gd", "max_iter": 3},
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore::linsep.ConvergenceWarning")
def test_logistic_options(options, standardize):
    options = options | {"standardize": standardize, "tol": 1e-12}
    estimator = linsep.LogisticRegression(**options).fit(X, y)
    model = linsep.fit(TABLE, "y", **options)
    assert_allclose(model.predict_proba(TABLE), estimator.predict_proba(X), atol=1e-6)


def test_penalty_factors_go_by_term_and_are_saved(tmp_path):
    estimator = linsep.LogisticRegression(C=0.05, standardize=True, penalty_factor=[0, 1, 4])
    options = {"C": 0.05, "unpenalised": "a", "penalty_factor": {"c": 4}}
    linsep.fit(TABLE, "y", **options).save(tmp_path / "m")
    refitted = linsep.load(tmp_path / "m").refit(TABLE)
    assert_allclose(refitted.rule.coef, estimator.fit(X, y).coef_, rtol=1e-5)


def test_bounds_go_by_term():
    estimator = linsep.LogisticRegression(C=1, standardize=True, bounds=(None, [0.2, 9, 9]))
    model = linsep.fit(TABLE, "y", C=1, bounds={"a": (None, 0.2)})
    assert_allclose(model.rule.coef, estimator.fit(X, y).coef_, rtol=1e-5)
    assert model.rule.coef[0, 0] == pytest.approx(0.2)


def test_firths_table_is_the_same_under_separation():
    apart = (X[:, 0] > 0).astype(int)
    with pytest.warns(linsep.SeparationWarning, match="keeps the estimates finite"):
        estimator = linsep.LogisticRegression("firth").fit(X, apart)
    expected = linsep.fit(table(X, apart), "y", penalty="firth").coefficients()
    columns = ["estimate", "std_error"]
    assert_allclose(estimator.coefficients(X, apart)[columns], expected[columns], rtol=1e-6)
    with pytest.raises(linsep.InputError, match="training rows"):
        estimator.coefficients(X, y)


@pytest.mark.parametrize(
    ("name", "kind", "options"),
    [
        ("lda", linsep.LinearDiscriminantAnalysis, {"shrinkage": 0.3, "priors": [0.2, 0.8]}),
        ("lda", linsep.LinearDiscriminantAnalysis, {"shrinkage": "auto"}),
        ("qda", linsep.QuadraticDiscriminantAnalysis, {"shrinkage": "diagonal", "priors": [1, 3]}),
        ("naive-bayes", linsep.GaussianNB, {"priors": [0.2, 0.8]}),
        ("lda", linsep.LinearDiscriminantAnalysis, {"class_weight": "balanced"}),
        ("qda", linsep.QuadraticDiscriminantAnalysis, {"class_weight": {0: 3}}),
        ("naive-bayes", linsep.GaussianNB, {"class_weight": {0: 3}}),
    ],
)
def test_generative_options(name, kind, options):
    model = linsep.fit(TABLE, "y", model=name, **options)
    expected = kind(**options).fit(X, y).predict_proba(X)
    assert_allclose(model.predict_proba(TABLE), expected, atol=1e-7)


@pytest.mark.parametrize(
    ("name", "kind", "options", "extra"),
    [
        ("fisher", linsep.FisherDiscriminant, {"shrinkage": 0.4}, {}),
        ("fisher", linsep.FisherDiscriminant, {"class_weight": {1: 5}}, {}),
        ("svm", linsep.LinearSVC, {"loss": "hinge", "C": 0.5, "tol": 1e-9}, {"standardize": False}),
        ("least-squares", linsep.LeastSquaresClassifier, {"class_weight": "balanced"}, {}),
        ("least-squares", linsep.LeastSquaresClassifier, {"alpha": 30}, {"standardize": False}),
    ],
)
def test_options_of_models_without_probabilities(name, kind, options, extra):
    model = linsep.fit(TABLE, "y", model=name, **options, **extra)
    assert_allclose(model.rule.coef, kind(**options).fit(X, y).coef_)


def test_alpha_smooths_the_counts_of_naive_bayes():
    options = {"alpha": 7, "class_weight": {0: 2}}
    codes = (X.mean(axis=0) < X).astype(int) + (X.mean(axis=0) + X.std(axis=0) < X)
    model = linsep.fit(table(codes, y), "y", model="naive-bayes", categorical=NAMES, **options)
    expected = linsep.CategoricalNB(**options).fit(codes, y).predict_proba(codes)
    assert_allclose(model.predict_proba(table(codes, y)), expected)


def test_the_command_line_has_a_flag_for_each_option(tmp_path):
    options = inspect.signature(linsep.fit).parameters.keys() - {"text_options", "read_options"}
    assert options <= {parameter.name for parameter in command.params}
    data, saved = str(tmp_path / "in.csv"), str(tmp_path / "m")
    TABLE.write_csv(data)
    flags = ["--alpha", "9", "--penalty-factor", "b=50", "--no-standardize", "--no-fit-intercept"]
    assert CliRunner().invoke(main, ["fit", data, "-t", "y", "-o", saved, *flags]).exit_code == 0
    estimator = linsep.LogisticRegression(alpha=9, penalty_factor=[1, 50, 1], fit_intercept=False)
    assert_allclose(linsep.load(saved).rule.coef, estimator.fit(X, y).coef_, rtol=1e-5)


@pytest.mark.parametrize(("model", "own"), [("logistic", {}), ("svm", {"loss": "hinge"})])
def test_compare_gives_each_model_its_options(model, own):
    options = {"C": 0.1, "fit_intercept": False, "standardize": False, **own}
    compared = linsep.compare(TABLE, "y", models=[model], **options)
    expected = linsep.fit(TABLE, "y", model=model, **options).evaluate(TABLE, cv=5).log_loss
    assert compared["log_loss"][0] == pytest.approx(expected)
    with pytest.raises(linsep.InputError, match="unpenalised is for"):
        linsep.compare(TABLE, "y", models=["lda"], unpenalised=["a"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"unpenalised": ["aa"]}, "no term"),
        ({"penalty_factor": {"aa": 2}}, "no term"),
        ({"penalty_factor": {"a": -1}}, "penalty_factor must be"),
        ({"penalty_factor": [1, 1, 1]}, "map terms"),
        ({"unpenalised": ["a"], "penalty": "none"}, "has none"),
        ({"unpenalised": ["aa"], "purpose": "effects"}, "has none"),
        ({"unpenalised": ["a"], "formula": "y ~ a + b"}, "has none"),
        ({"alpha": 2, "C": 2}, "only one"),
        ({"alpha": 2, "model": "lda"}, "no penalty"),
        ({"fit_intercept": False, "model": "qda"}, "fit_intercept is for"),
        ({"loss": "hinge"}, "loss is for 'svm'"),
        ({"loss": "huber", "model": "svm"}, "choose from"),
        ({"solver": "sgd", "model": "lda"}, "solver is for"),
        ({"standardize": "no"}, "True or False"),
    ],
    ids=str,
)
def test_no_option_is_silently_ignored(options, message):
    with pytest.raises(linsep.InputError, match=message):
        linsep.fit(TABLE, "y", **options)


AWKWARD = [
    (X, y),
    (X, (X[:, 0] > 0).astype(int)),  # separated
    (X, np.digitize(X[:, 0], [-0.5, 0.5])),  # and masked
    (np.c_[X, 2 * X[:, 0]], y),  # collinear
    (np.c_[X, y], y),  # no variance within the classes
    (X[:4], np.array([0, 0, 0, 1])),
]
TROUBLE = [
    {},
    {"max_iter": 1},
    {"penalty": "none"},
    {"penalty": "firth"},
    {"penalty": "l1", "l1_ratio": 0.5, "solver": "irls", "C": 1.0},
    {"penalty": "l1", "solver": "irls", "C": 1.0},
    {"solver": "gd", "max_iter": 2, "C": 1.0},
    {"C": 2.0, "prior_scale": 1.0},
    {"shrinkage": 2},
    {"alpha": -1},
]


def options_named(fit):
    """Return each `name=` in the notices and errors of fits to awkward data."""
    messages = []
    for data in AWKWARD:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                messages += map(str, fit(*data))
        except linsep.InputError as error:
            messages.append(str(error))
    return set(re.findall(r"\b([A-Za-z]\w*)=", " ".join(messages)))


def test_messages_of_fit_name_only_its_options():
    named = set()
    for model in "logistic", "probit", "lda", "qda", "fisher", "least-squares", "naive-bayes":
        for options in TROUBLE[1:] if model == "probit" else TROUBLE:
            given = {"model": model, **options}
            named |= options_named(lambda *d, o=given: linsep.fit(table(*d), "y", **o).notices)
    assert {"penalty", "shrinkage", "solver"} <= named
    assert named <= inspect.signature(linsep.fit).parameters.keys()


@pytest.mark.parametrize(
    "name",
    [
        "LogisticRegression",
        "LogisticRegressionCV",
        "LinearDiscriminantAnalysis",
        "QuadraticDiscriminantAnalysis",
        "FisherDiscriminant",
        "LeastSquaresClassifier",
        "GaussianNB",
        "MultinomialNB",
    ],
)
def test_messages_of_an_estimator_name_only_its_options(name):
    kind = getattr(linsep, name)
    own = kind().get_params().keys()
    for options in TROUBLE:
        if options.keys() <= own:
            named = options_named(lambda *d, o=options: kind(**o).fit(*d).notices_)
            assert named <= own | ({"C"} if "Cs" in own else set())  # one of the `Cs`
