"""Simulated rows with lists of labels."""

import numpy as np
import polars as pl

TAGS = ["billing", "card", "login", "urgent"]


def as_lists(has, names):
    return [[names[k] for k in np.flatnonzero(row)] for row in has]


def tagged_table(n_rows=300, seed=0):
    """Return a frame with a column of `tags`, and a boolean for each row and each of `TAGS`."""
    rng = np.random.default_rng(seed)
    a, b = rng.normal([0, 50], [1, 10], (n_rows, 2)).T
    plan = rng.choice(["free", "pro", "team"], n_rows)
    scores = np.c_[2 * a, (b - 55) / 4, 2 * (plan == "pro") - a - 1, a + (b - 50) / 10 - 3]
    has = rng.logistic(size=scores.shape) < scores
    tags = pl.Series(as_lists(has, TAGS), dtype=pl.List(pl.String))
    return pl.DataFrame({"a": a, "b": b, "plan": plan, "tags": tags}), has


def tagged_texts(n_rows, n_labels, seed=0, n_words=12):
    """Each label has three words of its own, and the labels' frequencies fall as 1 / rank."""
    rng = np.random.default_rng(seed)
    has = rng.random((n_rows, n_labels)) < 0.4 / np.arange(1, n_labels + 1)
    texts = [
        " ".join(
            [f"key{k}x{j}" for k in np.flatnonzero(row) for j in range(3) if rng.random() < 0.6]
            + [f"w{j}" for j in rng.integers(0, 500, n_words)]
        )
        for row in has
    ]
    names = [f"t{k:04}" for k in range(n_labels)]
    tags = pl.Series(as_lists(has, names), dtype=pl.List(pl.String))
    return pl.DataFrame({"text": texts, "tags": tags}), has
