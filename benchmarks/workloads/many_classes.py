"""Many classes: `linsep.fit` with no options, choosing C, against one fit of a peer with C given.

Real texts are Parquet files with `text`, `label` and `split`, named by environment variables:
`BANKING77` (Casanueva and others, 2020), `JAPANESE_TOPICS` (the KNB corpus of Kyoto University and
NTT) and `NEWSGROUPS` (Lang's 20 Newsgroups). A workload whose variable is not set is left out.
"""

import os
from functools import partial

import numpy as np
import polars as pl

from benchmarks import datasets
from benchmarks.workload import Contender, Workload

WARM_UP_CLASSES = 20


def from_file(variable):
    rows = pl.read_parquet(os.environ[variable])
    return [rows.filter(split=part).select("text", "label") for part in ("train", "test")]


def intents(n_classes, n_rows=15_000):
    """Simulated queries of nine words. Each intent has its own mix of its domain's key words."""
    rng = np.random.default_rng(0)
    syllables = np.array([c + v for c in "bcdfghklmnprstvw" for v in "aeiou"])
    words = np.array(["".join(rng.choice(syllables, rng.integers(1, 4))) for _ in range(6000)])
    zipf = 1 / np.arange(1, len(words) + 1) ** 1.1
    by_domain = rng.integers(100, len(words), (n_classes // 15 + 1, 60))
    keys = np.array([rng.choice(by_domain[k // 15], 10) for k in range(n_classes)])
    label = np.arange(n_rows * 5 // 4) % n_classes
    shape = len(label), 9
    own = keys[label[:, None], np.minimum(rng.geometric(0.3, shape), 10) - 1]
    common = rng.choice(len(words), shape, p=zipf / zipf.sum())
    texts = map(" ".join, words[np.where(rng.random(shape) < 0.45, own, common)])
    rows = pl.DataFrame({"text": list(texts), "label": label})
    return [rows[:n_rows], rows[n_rows:]]


def embeddings():
    X, y = datasets.embeddings(12_500, 384, 77)
    rows = pl.DataFrame({"vector": X, "label": y})
    return [rows[:10_000], rows[10_000:]]


def linsep_fit(data):
    import linsep

    return linsep.fit(data[0], "label").predict


def sklearn_text(data, characters=True):
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline, make_union
    from sklearn.svm import LinearSVC

    views = [TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)]
    if characters:
        views.append(TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True))
    pipeline = make_pipeline(make_union(*views), LinearSVC())
    pipeline.fit(data[0]["text"].to_list(), data[0]["label"].to_numpy())
    return lambda rows: pipeline.predict(rows["text"].to_list())


def sklearn_vectors(data):
    from sklearn.svm import LinearSVC

    model = LinearSVC().fit(data[0]["vector"].to_numpy(), data[0]["label"].to_numpy())
    return lambda rows: model.predict(rows["vector"].to_numpy())


def accuracy(data, predict):
    return f"accuracy {np.mean(np.asarray(predict(data[1])) == data[1]['label'].to_numpy()):.4f}"


def few_classes(data):
    """Whole classes, since a few rows of each would make the label look like an identifier."""
    kept = data[0]["label"].unique().sort()[:WARM_UP_CLASSES].to_list()
    return [rows.filter(pl.col("label").is_in(kept)) for rows in data]


def race(name, title, load, peer=sklearn_text):
    contenders = [Contender("linsep", linsep_fit), Contender("scikit-learn, LinearSVC", peer)]
    return Workload(name, title, load, contenders, note=accuracy, warm_up=few_classes, cap=120)


REAL = {
    "BANKING77": ("banking77", "Banking77: 10,003 queries of 77 intents", sklearn_text),
    "JAPANESE_TOPICS": ("japanese-topics", "3,139 Japanese sentences of 4 topics", sklearn_text),
    "NEWSGROUPS": (
        "newsgroups",
        "11,293 posts to 20 newsgroups; neither side uses character n-grams",
        partial(sklearn_text, characters=False),
    ),
}

WORKLOADS = [
    *(
        race(name, title, partial(from_file, variable), peer)
        for variable, (name, title, peer) in REAL.items()
        if variable in os.environ
    ),
    race("intents-150", "15,000 simulated queries of 150 intents", partial(intents, 150)),
    race("intents-1000", "15,000 simulated queries of 1,000 intents", partial(intents, 1000)),
    race("embeddings-77", "10,000 simulated embeddings of 77 classes", embeddings, sklearn_vectors),
]
