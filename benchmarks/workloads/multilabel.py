"""Tagging: from documents, tables or embeddings with lists of labels to a model, with no options.

REUTERS names a Parquet file of Reuters-21578 in its ApteMod split (Reuters and Carnegie Group;
D. Lewis), with the columns `text`, `labels` (a list) and `split` ("train" or "test").
"""

import os

import numpy as np

from benchmarks.workload import Contender, Workload


def stories(split):
    import polars as pl

    frame = pl.read_parquet(os.environ["REUTERS"]).filter(split=split)
    return frame["text"].to_list(), frame["labels"].to_list()


def made_up(split):
    """Each of 1,000 labels has three words of its own, among 60 that follow Zipf's law."""
    rng = np.random.default_rng(list(split.encode()))
    texts, lists = [], []
    for _ in range(20_000 if split == "train" else 5000):
        labels = np.flatnonzero(rng.random(1000) < 0.4 / np.arange(1, 1001)).tolist()
        words = [f"k{k}x{j}" for k in labels for j in range(3) if rng.random() < 0.6]
        texts.append(" ".join(words + [f"w{j}" for j in rng.zipf(1.2, 60) % 30_000]))
        lists.append([f"t{k}" for k in labels])
    return texts, lists


def as_frame(data):
    import polars as pl

    return pl.DataFrame({"text": data[0], "labels": pl.Series(data[1], dtype=pl.List(pl.String))})


def linsep_fit(frame):
    import linsep

    model = linsep.fit(frame, "labels")
    return lambda texts: model.predict({"text": texts})


def sklearn_fit(n_jobs):
    def run(data):
        from sklearn.feature_extraction.text import TfidfVectorizer
        from sklearn.multiclass import OneVsRestClassifier
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import MultiLabelBinarizer
        from sklearn.svm import LinearSVC

        labels = MultiLabelBinarizer(sparse_output=True)
        each = OneVsRestClassifier(LinearSVC(), n_jobs=n_jobs)
        model = make_pipeline(TfidfVectorizer(sublinear_tf=True), each)
        model.fit(data[0], labels.fit_transform(data[1]))
        return lambda texts: labels.inverse_transform(model.predict(texts))

    return run


def table(split):
    """Ten labels, from common to rare, follow logistic models of 20 numbers."""
    slopes = np.random.default_rng(0).normal(0, 0.6, (20, 10))
    rng = np.random.default_rng(list(split.encode()))
    X = rng.normal(size=(160_000 if split == "train" else 40_000, 20))
    has = X @ slopes - np.linspace(1, 6, 10) + rng.logistic(size=(len(X), 10)) > 0
    return X, [np.flatnonzero(row).tolist() for row in has]


def embeddings(split):
    """Each of 64 labels shifts a vector of length 1, whose variances follow a power law."""
    fixed, spread = np.random.default_rng(0), np.arange(1, 385) ** -0.5
    shifts, axes = fixed.normal(0, 0.2, (64, 384)), np.linalg.qr(fixed.normal(size=(384, 384)))[0]
    rng = np.random.default_rng(list(split.encode()))
    has = rng.random((6400 if split == "train" else 3200, 64)) < 0.35 * np.arange(1, 65) ** -0.8
    X = (rng.normal(size=(len(has), 384)) + has @ shifts + 0.3) * spread @ axes
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    return X.astype(np.float32), [np.flatnonzero(row).tolist() for row in has]


def numbers_frame(X):
    import polars as pl

    return pl.DataFrame({"embedding": X} if X.dtype == np.float32 else X)


def with_lists(data):
    import polars as pl

    return numbers_frame(data[0]).with_columns(labels=pl.Series(data[1], dtype=pl.List(pl.Int64)))


def linsep_fit_numbers(frame):
    import linsep

    model = linsep.fit(frame, "labels")
    return lambda X: model.predict(numbers_frame(X))


def with_matrix(data):
    from sklearn.preprocessing import MultiLabelBinarizer

    return data[0], MultiLabelBinarizer().fit_transform(data[1])


def sklearn_fit_numbers(n_jobs):
    def run(data):
        from sklearn.linear_model import LogisticRegression
        from sklearn.multiclass import OneVsRestClassifier

        model = OneVsRestClassifier(LogisticRegression(), n_jobs=n_jobs).fit(*data)
        return lambda X: [np.flatnonzero(row).tolist() for row in model.predict(X)]

    return run


def held_out_f1(load):
    def note(data, predict):
        from sklearn.metrics import f1_score
        from sklearn.preprocessing import MultiLabelBinarizer

        texts, actual = load("test")
        both = MultiLabelBinarizer(sparse_output=True).fit_transform([*actual, *predict(texts)])
        pair = both[: len(texts)], both[len(texts) :]
        scores = (f"{kind} F1 {f1_score(*pair, average=kind):.3f}" for kind in ("micro", "macro"))
        return ", ".join(scores)

    return note


def tagging(name, title, load, cap):
    contenders = [
        Contender("linsep", linsep_fit, prepare=as_frame),
        Contender("scikit-learn, LinearSVC", sklearn_fit(None)),
        Contender("scikit-learn, LinearSVC on all cores", sklearn_fit(-1)),
    ]
    return Workload(name, title, lambda: load("train"), contenders, note=held_out_f1(load), cap=cap)


def tagging_numbers(name, title, load):
    contenders = [
        Contender("linsep", linsep_fit_numbers, prepare=with_lists),
        Contender("scikit-learn, one-vs-rest", sklearn_fit_numbers(None), prepare=with_matrix),
        Contender("scikit-learn on all cores", sklearn_fit_numbers(-1), prepare=with_matrix),
    ]
    return Workload(
        name, title, lambda: load("train"), contenders, note=held_out_f1(load), cap=15.0
    )


WORKLOADS = [
    tagging(
        "tags-reuters",
        "7,769 Reuters stories to a model of 90 topics; linsep also chooses C and thresholds",
        stories,
        cap=30.0,
    ),
    tagging(
        "tags-thousand", "Multilabel, 20,000 made-up documents and 1,000 labels", made_up, 120.0
    ),
    tagging_numbers("tags-table", "Multilabel, 160,000 x 20 numbers and 10 labels", table),
    tagging_numbers("tags-embeddings", "Multilabel, 6,400 x 384 and 64 labels", embeddings),
]
