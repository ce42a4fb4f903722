"""Text: vectorising, and the whole way from documents to a model."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np

from benchmarks import datasets
from benchmarks.workload import Contender, Workload

C = 30.0


def random_split(source, seed=0):
    """Return texts and labels to train on, and the fifth that is held out."""
    texts, y = datasets.reviews(source)
    parts = np.split(np.random.default_rng(seed).permutation(len(y)), [len(y) * 4 // 5])
    return [([texts[i] for i in rows], y[rows]) for rows in parts]


def for_fasttext(text):
    """Lower case, with spaces around punctuation and Japanese characters, as its guide advises."""
    return " ".join(re.sub(r"([^\w\s']|[\u3040-\u9fff])", r" \1 ", text.lower()).split())


def write_for_fasttext(path, texts, y):
    lines = (f"__label__{label} {for_fasttext(t)}\n" for t, label in zip(texts, y, strict=True))
    Path(path).write_text("".join(lines), encoding="utf-8")


def fasttext_predict(model, texts):
    labels, _ = model.predict([for_fasttext(text) for text in texts])
    return np.array([int(label.removeprefix("__label__")) for (label,) in labels])


def linsep_vectorizer(**settings):
    def run(data):
        import linsep

        return linsep.TextVectorizer(ngram_range=(1, 2), min_df=2, **settings).fit_transform(
            data[0]
        )

    return run


def sklearn_vectorizer(data):
    from sklearn.feature_extraction.text import TfidfVectorizer

    return TfidfVectorizer(ngram_range=(1, 2), min_df=2).fit_transform(data[0])


def linsep_fit(**settings):
    def run(data):
        import linsep

        model = linsep.fit({"text": data[0], "label": data[1]}, target="label", **settings)
        return lambda texts: model.predict({"text": texts})

    return run


def sklearn_fit(data):
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    vectorizer = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    classifier = LogisticRegression(C=C, solver="liblinear", dual=True)
    return make_pipeline(vectorizer, classifier).fit(*data).predict


def fasttext_file(data):
    name = f"fasttext-{len(data[1])}-{sum(map(len, data[0]))}.txt"
    return str(datasets.cached_path(name, lambda path: write_for_fasttext(path, *data)))


def fasttext_fit(path):
    import fasttext

    from linsep.base.threads import thread_count

    settings = {"wordNgrams": 2, "dim": 10, "epoch": 25, "lr": 0.5}
    model = fasttext.train_supervised(path, thread=thread_count(None), verbose=0, **settings)
    return lambda texts: fasttext_predict(model, texts)


def held_out_accuracy(data, predict):
    texts, y = random_split("imdb")[1]
    return f"accuracy {np.mean(predict(texts) == y):.4f}"


def saved_model():
    import linsep

    texts, y = datasets.reviews()
    path = datasets.CACHE / "imdb.linsep"
    linsep.fit({"text": texts, "label": y}, target="label", C=C).save(path)
    return path


def explain_from_the_shell(path):
    command = [Path(sys.executable).with_name("linsep"), "explain", path, "-"]
    subprocess.run(command, input=b"not bad at all!\n", capture_output=True, check=True)


def a_tenth(data):
    return data[0][::10], data[1][::10]


WORKLOADS = [
    Workload(
        "vectorise",
        "25,000 IMDB reviews (33 MB) to tf-idf of words and word pairs, with a vocabulary",
        datasets.reviews,
        [Contender("linsep", linsep_vectorizer()), Contender("scikit-learn", sklearn_vectorizer)],
    ),
    Workload(
        "vectorise-tenth",
        "The same for 2,500 of the reviews",
        lambda: a_tenth(datasets.reviews()),
        [Contender("linsep", linsep_vectorizer()), Contender("scikit-learn", sklearn_vectorizer)],
    ),
    Workload(
        "text-end-to-end",
        "20,000 IMDB reviews to a model, C given; fastText's file is prepared beforehand",
        lambda: random_split("imdb")[0],
        [
            Contender("linsep", linsep_fit(C=C)),
            Contender("linsep, choosing C", linsep_fit()),
            Contender("fastText", fasttext_fit, prepare=fasttext_file),
            Contender("scikit-learn", sklearn_fit),
        ],
        note=held_out_accuracy,
    ),
    Workload(
        "explain-a-line",
        "`linsep explain` of one line with the IMDB model, whole process",
        saved_model,
        [Contender("linsep", explain_from_the_shell)],
        memory=False,
    ),
]
