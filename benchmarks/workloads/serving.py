"""Serving: 2,000 different requests, one at a time, from a dict or a string to probabilities."""

import os
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import datasets, pipelines
from benchmarks.workload import Contender, Workload
from benchmarks.workloads.text import for_fasttext

N_REQUESTS = 2000


def serve(prepared):
    answer, requests = prepared
    for request in requests:
        answer(request)


def contender(name, prepare):
    return Contender(name, serve, prepare=prepare)


def table_requests(frame):
    """Return the rows to train on, and the requests."""
    frame = frame.sample(10 * N_REQUESTS, shuffle=True, seed=0)
    return frame[N_REQUESTS:], frame[:N_REQUESTS].drop("y").to_dicts()


def flights():
    return table_requests(datasets.flights().rename({"late": "y"}))


def numbers():
    import polars as pl

    X, y = datasets.synthetic(10 * N_REQUESTS, 30)
    return table_requests(pl.DataFrame(X).with_columns(y=y))


def table_scorer(data):
    import linsep

    return linsep.Scorer(linsep.fit(data[0], "y", C=1).save()).predict_proba, data[1]


def onnx_session(graph):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # quicker for one row
    return onnxruntime.InferenceSession(graph, options)


def onnx_of(estimator, classifier, example):
    import skl2onnx

    options = {id(classifier): {"zipmap": False}}  # an array is quicker than a dict of classes
    return skl2onnx.to_onnx(estimator, example, options=options).SerializeToString()


def onnx_pipeline(data):
    """Its requests are arrays already, which a service would have to make."""
    frame = data[0].to_pandas().astype(dict.fromkeys(datasets.FLIGHT_NUMBERS, "f"))
    pipeline = pipelines.fit({"C": 1.0}, frame)
    session = onnx_session(onnx_of(pipeline, pipeline[-1], frame.drop(columns="y")[:1]))
    requests = [
        {name: np.array([[x]], object if isinstance(x, str) else "f") for name, x in row.items()}
        for row in data[1]
    ]
    return partial(session.run, ["probabilities"]), requests


def onnx_classifier(data):
    """The least that onnxruntime can do: one operator, on numbers in single precision."""
    from sklearn.linear_model import LogisticRegression

    X = data[0].drop("y").to_numpy().astype(np.float32)
    classifier = LogisticRegression().fit(X, data[0]["y"])
    run = onnx_session(onnx_of(classifier, classifier, X[:1])).run
    return lambda row: run(["probabilities"], {"X": np.array([[*row.values()]], "f")}), data[1]


def queries():
    import polars as pl

    frame = pl.read_parquet(os.environ["BANKING77"]).sample(fraction=1, shuffle=True, seed=0)
    return frame.filter(split="train"), frame.filter(split="test")["text"][:N_REQUESTS].to_list()


def text_scorer(compiled, data):
    import linsep

    model = linsep.fit(data[0].select("text", "label"), "label", text=["text"])
    return linsep.Scorer(model.save(), compiled=compiled).predict_proba, data[1]


def fasttext_model(data):
    """Its requests are in lower case and cut into words already. It gives the top class only."""
    import fasttext

    with tempfile.TemporaryDirectory() as folder:
        rows = data[0].select("label", "text").rows()
        path = Path(folder, "train.txt")
        path.write_text("".join(f"__label__{y} {for_fasttext(t)}\n" for y, t in rows), "utf-8")
        model = fasttext.train_supervised(str(path), wordNgrams=2, epoch=25, lr=0.5, verbose=0)
    return model.predict, list(map(for_fasttext, data[1]))


def sklearn_pipeline(data):
    """Words and characters, as linsep has. Scores are quicker than probabilities."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline, make_union
    from sklearn.svm import LinearSVC

    features = make_union(
        TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True),
    )
    pipeline = make_pipeline(features, LinearSVC()).fit(data[0]["text"], data[0]["label"])
    return pipeline.decision_function, [[text] for text in data[1]]


def workload(name, what, load, *contenders):
    title = f"{N_REQUESTS:,} requests, one at a time: {what}"
    return Workload(name, title, load, contenders, warm_up=None, memory=False)


WORKLOADS = [
    workload(
        "serve-table",
        "flights, 5 columns of levels and 2 of numbers",
        flights,
        contender("linsep", table_scorer),
        contender("onnxruntime", onnx_pipeline),
    ),
    workload(
        "serve-numbers",
        "30 numbers",
        numbers,
        contender("linsep", table_scorer),
        contender("onnxruntime", onnx_classifier),
    ),
    workload(
        "serve-text",
        "Banking77, 77 classes, with Numba",
        queries,
        contender("linsep", partial(text_scorer, True)),
        contender("fastText", fasttext_model),
    ),
    workload(
        "serve-text-numpy",
        "Banking77, on NumPy alone",
        queries,
        contender("linsep", partial(text_scorer, False)),
        contender("scikit-learn", sklearn_pipeline),
    ),
]
