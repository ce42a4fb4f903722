"""What a scikit-learn user writes for each of linsep's jobs on a table whose label is `y`.

As a script, `pipelines.py fit|predict|evaluate MODEL DATA` stands beside the command line.
"""

import pickle
import sys
from pathlib import Path
from typing import Any

import numpy as np


def classifier(options: dict[str, Any], has_text: bool, is_binary: bool) -> Any:
    """Take the arguments of `linsep.fit`. Solvers keep their default, looser tolerances."""
    from sklearn import linear_model

    model = options.get("model", "logistic")
    if model in ("lda", "qda"):
        from sklearn import discriminant_analysis

        if model == "lda":
            return discriminant_analysis.LinearDiscriminantAnalysis("lsqr")
        return discriminant_analysis.QuadraticDiscriminantAnalysis(solver="eigen", shrinkage=0.01)
    if model == "naive-bayes":
        from sklearn.naive_bayes import BernoulliNB

        return BernoulliNB()  # no single class has a likelihood for each kind of column
    if model == "least-squares":
        return linear_model.RidgeClassifier()
    if options.get("penalty") == "l2":
        solver = options.get("solver", "newton-cg" if has_text else "newton-cholesky")
        return linear_model.LogisticRegressionCV(
            solver=solver, scoring="neg_log_loss", l1_ratios=(0,), use_legacy_attributes=False
        )
    if has_text and is_binary:
        return linear_model.LogisticRegression(solver="liblinear", dual=True)
    solver = "newton-cg" if has_text else "newton-cholesky"
    return linear_model.LogisticRegression(C=options.get("C", np.inf), solver=solver)


def fit(options: dict[str, Any], frame: Any) -> Any:
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    X = frame.drop(columns="y")
    numbers = list(X.select_dtypes("number"))
    levels = [name for name in X if name not in (*numbers, "text")]
    drop = "first" if options.get("penalty") == "none" else None
    steps = [
        (make_pipeline(SimpleImputer(), StandardScaler()), numbers),
        (OneHotEncoder(drop=drop, handle_unknown="ignore"), levels),
    ]
    if "text" in X:
        from sklearn.feature_extraction.text import TfidfVectorizer

        steps.append((TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), "text"))
    needs_dense = options.get("model") in ("lda", "qda")
    encoder = make_column_transformer(*steps, sparse_threshold=0 if needs_dense else 0.3)
    last = classifier(options, "text" in X, frame["y"].nunique() == 2)
    return make_pipeline(encoder, last).fit(X, frame["y"])


def evaluate(pipeline: Any, frame: Any) -> list[Any]:
    from sklearn import metrics
    from sklearn.calibration import calibration_curve

    y, proba = frame["y"], pipeline.predict_proba(frame)
    predicted = pipeline.classes_[proba.argmax(axis=1)]
    scores = proba[:, 1] if proba.shape[1] == 2 else proba
    return [
        metrics.log_loss(y, proba),
        metrics.roc_auc_score(y, scores, multi_class="ovr"),
        metrics.brier_score_loss(y, proba),
        metrics.precision_recall_fscore_support(y, predicted),
        metrics.confusion_matrix(y, predicted),
        calibration_curve(y == pipeline.classes_[-1], proba[:, -1], n_bins=10),
    ]


def explain(pipeline: Any, frame: Any) -> Any:
    """Return each feature's value times its coefficient, for each row and class, largest first."""
    import pandas as pd
    from scipy import sparse

    values = sparse.coo_array(pipeline[0].transform(frame))
    terms = pipeline[0].get_feature_names_out()[values.col]
    shared = {"row": values.row, "term": terms, "value": values.data}
    shares = pd.concat(
        pd.DataFrame(shared | {"class": k, "contribution": values.data * coef[values.col]})
        for k, coef in enumerate(pipeline[-1].coef_)
    )
    order = np.lexsort((-shares["contribution"].abs(), shares["class"], shares["row"]))
    return shares.take(order)


def to_onnx(pipeline: Any, frame: Any) -> bytes:
    import skl2onnx

    return skl2onnx.to_onnx(pipeline, frame.drop(columns="y")[:1]).SerializeToString()


def main(verb: str, model: str, data: str) -> None:
    import pandas as pd

    frame = pd.read_csv(data)
    if verb == "fit":
        Path(model).write_bytes(pickle.dumps(fit({"C": 1.0}, frame)))
        return
    pipeline = pickle.loads(Path(model).read_bytes())
    if verb == "predict":
        pd.DataFrame(pipeline.predict_proba(frame)).to_csv(sys.stdout, index=False)
    else:
        print(evaluate(pipeline, frame))


if __name__ == "__main__":
    main(*sys.argv[1:])
