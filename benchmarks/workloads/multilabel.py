"""Tagging: from documents with lists of labels to a model, with no options.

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


WORKLOADS = [
    tagging(
        "tags-reuters",
        "7,769 Reuters stories to a model of 90 topics; linsep also chooses C and thresholds",
        stories,
        cap=30.0,
    ),
    tagging(
        "tags-thousand", "The same for 20,000 made-up documents and 1,000 labels", made_up, 120.0
    ),
]
