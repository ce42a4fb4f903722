"""How long a report, a comparison of models and the lessons keep a user waiting."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks import datasets, pipelines
from benchmarks.workload import Contender, Workload
from benchmarks.workloads.table_grid import sentences
from benchmarks.workloads.whole_jobs import from_r


def flights_and_a_million_more():
    flights = datasets.flights()
    return flights, flights.sample(1_000_000, with_replacement=True, seed=0)


def fitted(data):
    import linsep

    options = {"categorical": datasets.FLIGHT_CATEGORIES, "purpose": "effects"}
    return linsep.fit(data[0], target="late", **options), data[1]


def report_bytes(prepared):
    model, rows = prepared
    with tempfile.TemporaryDirectory() as folder:
        model.report(path := Path(folder) / "report.html", rows)
        return path.stat().st_size


def lesson_seconds(_):
    from linsep.lessons import LESSONS

    seconds, command = {}, Path(sys.executable).with_name("linsep")
    for name in LESSONS:
        with tempfile.TemporaryDirectory() as folder:
            start, settings = time.perf_counter(), os.environ | {"NUMBA_CACHE_DIR": folder}
            subprocess.run(
                [command, "lesson", name], cwd=folder, env=settings, check=True, capture_output=True
            )
            seconds[name] = time.perf_counter() - start
    return seconds


def slowest(_, seconds):
    name = max(seconds, key=seconds.get)
    return f"the slowest is {name}, {seconds[name]:.1f} s"


def linsep_comparison(frame):
    import linsep

    return dict(linsep.compare(frame, "y").drop_nulls("log_loss")["model", "log_loss"].rows())


def sklearn_models(frame):
    """The counterparts of linsep's models, but for Fisher's discriminant, which has none.

    As in linsep, C is chosen within each fold, and decision values are calibrated.
    """
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.compose import make_column_selector, make_column_transformer
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import Perceptron
    from sklearn.model_selection import GridSearchCV
    from sklearn.pipeline import make_pipeline, make_union
    from sklearn.preprocessing import OneHotEncoder, SplineTransformer, StandardScaler
    from sklearn.svm import LinearSVC

    def on_table(numbers, last):
        levels = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
        step = make_pipeline(SimpleImputer(), numbers), make_column_selector(dtype_include="number")
        return make_pipeline(make_column_transformer(step, remainder=levels), last)

    def on_text(last):
        words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
        characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
        return make_pipeline(make_column_transformer((make_union(words, characters), "text")), last)

    has_text = "text" in frame
    usual = partial(pipelines.classifier, has_text=has_text, is_binary=frame["y"].nunique() == 2)
    calibrated = partial(CalibratedClassifierCV, cv=2, ensemble=False)
    models = {
        "logistic": usual({"penalty": "l2"}),
        "svm": calibrated(GridSearchCV(LinearSVC(), {"C": [0.01, 0.1, 1]}, cv=3)),
        "least-squares": calibrated(usual({"model": "least-squares"})),
        "perceptron": calibrated(Perceptron()),
        "naive-bayes": usual({"model": "naive-bayes"}),
    }
    if has_text:
        return {name: on_text(last) for name, last in models.items()}
    models |= {name: usual({"model": name}) for name in ("lda", "qda")}
    models = {name: on_table(StandardScaler(), last) for name, last in models.items()}
    return models | {"additive": on_table(SplineTransformer(), usual({"penalty": "l2"}))}


def sklearn_comparison(n_jobs, frame):
    from sklearn.model_selection import StratifiedKFold, cross_validate

    X, y, folds = frame.drop(columns="y"), frame["y"], StratifiedKFold(shuffle=True, random_state=0)
    options = {"cv": folds, "scoring": ["neg_log_loss", "accuracy", "roc_auc_ovr"]}
    return {
        name: -cross_validate(model, X, y, n_jobs=n_jobs, **options)["test_neg_log_loss"].mean()
        for name, model in sklearn_models(frame).items()
    }


def best(_, losses):
    name = min(losses, key=losses.get)
    return f"the best of {len(losses)} models is {name}, with a log loss of {losses[name]:.4f}"


def comparison(name, rows, load):
    peers = [
        Contender(f"scikit-learn, n_jobs={n_jobs}", partial(sklearn_comparison, n_jobs))
        for n_jobs in (2, 1)
    ]
    return Workload(
        name,
        f"Cross-validate every kind of model on {rows}",
        load,
        [Contender("linsep", linsep_comparison), *peers],
        note=best,
        warm_up=lambda frame: frame.groupby("y").head(200),
        cap=90,
    )


WORKLOADS = [
    comparison(
        "compare",
        "7,000 loans of Lending Club",
        lambda: from_r("modeldata", "lending_club", "Class", [])[0],
    ),
    comparison("compare-text", "2,844 Rotten Tomatoes sentences", lambda: sentences()[::3]),
    Workload(
        "report",
        "An HTML report on 1,000,000 flights, from a fitted model",
        flights_and_a_million_more,
        [Contender("linsep", report_bytes, prepare=fitted)],
        note=lambda _, size: f"a page of {size / 1e3:.0f} kB",
        warm_up=None,
    ),
    Workload(
        "lessons",
        "All 11 lessons, each a whole process with nothing compiled beforehand",
        lambda: None,
        [Contender("linsep", lesson_seconds)],
        note=slowest,
        warm_up=None,
        cap=90,
        memory=False,
    ),
]
