"""Standard errors, and scoring a model."""

from functools import partial

import numpy as np

from benchmarks import datasets
from benchmarks.r import in_r
from benchmarks.workload import Contender, Workload


def as_frame(data):
    import polars as pl

    X, y = data
    return pl.from_numpy(X).with_columns(y=y)


def fit_frame(frame):
    import linsep

    return linsep.fit(frame, "y").coefficients()["std_error"].to_numpy()


def fit_arrays(data):
    import linsep

    table = linsep.LogisticRegression(C=np.inf).fit(*data).coefficients(*data)
    return table["std_error"].to_numpy()


def statsmodels(data, kind):
    import statsmodels.api as sm

    X, y = data
    rows = np.column_stack([np.ones(len(y)), X])
    if kind == "GLM":
        return sm.GLM(y, rows, sm.families.Binomial()).fit().bse
    return getattr(sm, kind)(y, rows).fit(disp=False).bse.T.ravel()


def first_error(data, std_errors):
    return f"first slope's standard error {std_errors[1]:.7g}"


def with_model(data):
    import linsep

    frame = as_frame(data)
    return linsep.fit(frame[::2], "y"), frame


def evaluate(prepared):
    model, frame = prepared
    return model.evaluate(frame).to_dict()["auc"]


def with_sklearn_model(data):
    from sklearn.linear_model import LogisticRegression

    X, y = data
    return LogisticRegression(C=np.inf).fit(X[::2], y[::2]), X, y


def sklearn_metrics(prepared):
    from sklearn import calibration, metrics

    model, X, y = prepared
    proba = model.predict_proba(X)[:, 1]
    metrics.log_loss(y, proba), metrics.brier_score_loss(y, proba)
    metrics.average_precision_score(y, proba), metrics.confusion_matrix(y, proba > 0.5)
    calibration.calibration_curve(y, proba, n_bins=10, strategy="quantile")
    return metrics.roc_auc_score(y, proba)


OURS = [
    Contender("linsep, from a frame", fit_frame, prepare=as_frame),
    Contender("linsep, from arrays", fit_arrays),
]


def patients():
    """5,000 rows of 15 standard normal columns, whose effects alternate in sign."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((5000, 15))
    score = X @ np.resize([1, -1], 15) / np.sqrt(15)
    return as_frame((X, (score + rng.logistic(size=len(X)) > 0).astype(int)))


def validate(frame):
    import linsep

    table = linsep.fit(frame, formula="y ~ .").validate(frame, bootstrap=200)
    return table.filter(metric="auc")["corrected"].to_numpy()


RMS = "v <- validate(lrm(y ~ ., d, x = TRUE, y = TRUE), B = 200); v['Dxy', 5] / 2 + 0.5"

WORKLOADS = [
    Workload(
        "inference",
        "Fit with standard errors, 200,000 x 100",
        partial(datasets.synthetic, 200_000, 100),
        [
            *OURS,
            Contender("statsmodels Logit", partial(statsmodels, kind="Logit")),
            Contender("statsmodels GLM", partial(statsmodels, kind="GLM")),
        ],
        note=first_error,
    ),
    Workload(
        "inference-softmax",
        "Fit with standard errors, 50,000 x 30, correlated, 5 classes",
        partial(datasets.synthetic, 50_000, 30, correlation=0.9, raw=True, n_classes=5),
        [*OURS, Contender("statsmodels MNLogit", partial(statsmodels, kind="MNLogit"))],
        note=first_error,
    ),
    Workload(
        "evaluate",
        "Predict and score 1,000,000 x 10: log loss, AUC, calibration and more",
        partial(datasets.synthetic, 1_000_000, 10),
        [
            Contender("linsep", evaluate, prepare=with_model),
            Contender("scikit-learn", sklearn_metrics, prepare=with_sklearn_model),
        ],
        note=lambda data, auc: f"AUC {auc:.5f}",
    ),
    Workload(
        "validate",
        "Fit 5,000 x 15, and correct its metrics for optimism with 200 bootstrap samples",
        patients,
        [Contender("linsep", validate), in_r("R rms::validate", RMS, setup="library(rms)")],
        note=lambda data, auc: f"corrected AUC {auc[0]:.3f}",
    ),
]
