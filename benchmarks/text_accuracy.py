"""Held-out accuracy of linsep's defaults, beside peers that are tuned for each data set.

    python -m benchmarks.text_accuracy [--only linsep] [--data imdb] [FILE.csv ...]

IMDB has one random split, and the smaller Rotten Tomatoes five. A file adds a data set, with the
columns text, label and split ("train" or "test"). Peers are tuned within the training rows, and
then fitted to all of them.
"""

import argparse
import json
import tempfile
import warnings
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.workloads.text import fasttext_predict, random_split, write_for_fasttext

RECORD = Path(__file__).with_name("text_accuracy.json")
MANY_ROWS = 10_000


def file_split(path):
    frame = pl.read_csv(path).with_columns(pl.col("label").rank("dense") - 1)
    parts = (frame.filter(split=part) for part in ("train", "test"))
    return [(part["text"].to_list(), part["label"].to_numpy()) for part in parts]


def folds(y):
    """Five folds, or the first of them if that has thousands of rows."""
    from sklearn.model_selection import StratifiedKFold

    splits = list(StratifiedKFold(5, shuffle=True, random_state=0).split(y, y))
    return splits[:1] if len(y) > MANY_ROWS else splits


def linsep_defaults(texts, y, new, model="logistic"):
    import linsep

    fitted = linsep.fit({"text": texts, "label": y}, target="label", model=model)
    return fitted.predict({"text": new}), "defaults"


def tuned_sklearn(texts, y, new):
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_score
    from sklearn.naive_bayes import MultinomialNB
    from sklearn.svm import LinearSVC

    ngrams = [("word", (1, 1)), ("word", (1, 2))]
    ngrams += [("word", (1, 3))] if len(y) > MANY_ROWS else [("char_wb", (2, 5)), ("char", (1, 3))]
    classifiers = [LogisticRegression(C=C, solver="liblinear", dual=True) for C in (1, 10, 100)]
    classifiers += [LinearSVC(C=C) for C in (0.3, 1, 3)]
    classifiers += [MultinomialNB(alpha=alpha) for alpha in (0.1, 0.3, 1)]
    best = (0.0,)
    for analyzer, lengths in ngrams:
        min_df = 2 if len(y) > MANY_ROWS else 1
        vectorizer = TfidfVectorizer(
            analyzer=analyzer, ngram_range=lengths, min_df=min_df, sublinear_tf=True
        )
        X = vectorizer.fit_transform(texts)
        for classifier in classifiers:
            classifier.random_state = 0
            score = cross_val_score(classifier, X, y, cv=folds(y)).mean()
            if score > best[0]:
                best = score, vectorizer, classifier, X
    _, vectorizer, classifier, X = best
    choice = f"{vectorizer.analyzer} {vectorizer.ngram_range}, {classifier}"
    return classifier.fit(X, y).predict(vectorizer.transform(new)), " ".join(choice.split())


def tuned_fasttext(texts, y, new):
    import fasttext

    def predictions(path, settings, documents):
        model = fasttext.train_supervised(str(path), dim=10, thread=1, verbose=0, **settings)
        return fasttext_predict(model, documents)

    grid = [(1, 2, 3), (10, 25, 50), (0.2, 1.0), (0, 5)]
    if len(y) > MANY_ROWS:
        grid = [(2, 3), (10, 25), (0.5,), (0,)]
    candidates = [
        {"wordNgrams": n, "epoch": epoch, "lr": lr, "minn": min(maxn, 2), "maxn": maxn}
        for n, epoch, lr, maxn in product(*grid)
    ]
    training, held_out = folds(y)[0]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "training.txt"
        order = np.random.default_rng(0).permutation
        training, everything = order(training), order(len(y))
        write_for_fasttext(path, [texts[i] for i in training], y[training])
        check = [texts[i] for i in held_out]
        best = max(candidates, key=lambda c: np.mean(predictions(path, c, check) == y[held_out]))
        write_for_fasttext(path, [texts[i] for i in everything], y[everything])
        return predictions(path, best, new), str(best)


def learning_curve(training, test):
    """Logistic regression and naive Bayes, each with its defaults, on more and more reviews."""
    (texts, y), (new, truth) = training, test
    return {
        size: {
            model: np.mean(linsep_defaults(texts[:size], y[:size], new, model)[0] == truth)
            for model in ("logistic", "naive-bayes")
        }
        for size in (30, 100, 300, 1000, 3000, len(y))
    }


CONTENDERS = {"linsep": linsep_defaults, "scikit-learn": tuned_sklearn, "fastText": tuned_fasttext}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--only", action="append", choices=CONTENDERS)
    parser.add_argument("--data", default="", help="only data sets whose name has this")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    splits = {source: random_split(source) for source in ("imdb", "rotten_tomatoes")}
    splits |= {f"rotten_tomatoes-{i}": random_split("rotten_tomatoes", i) for i in range(1, 5)}
    splits |= {path.stem: file_split(path) for path in arguments.files}
    splits = {data: split for data, split in splits.items() if arguments.data in data}
    record = json.loads(RECORD.read_text()) if RECORD.exists() else {}
    for (data, (training, test)), name in product(splits.items(), arguments.only or CONTENDERS):
        predicted, choice = CONTENDERS[name](*training, test[0])
        result = {"accuracy": np.mean(predicted == test[1]), "choice": choice}
        if name == "linsep" and data in ("imdb", "rotten_tomatoes"):
            result["by_training_size"] = learning_curve(training, test)
        print(data, name, result, flush=True)
        record.setdefault(data, {"n_test": len(test[1])})[name] = result
        RECORD.write_text(json.dumps(record, indent=1) + "\n")
