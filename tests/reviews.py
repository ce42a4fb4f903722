"""Made-up reviews, whose label is told by one phrase among filler words."""

import numpy as np
import polars as pl

PHRASES = {"bad": ["awful", "not good", "dull"], "good": ["superb", "not bad", "lovely"]}
FILLER = "the film plot cast music was is a this story and it ending scene very"


def reviews(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.choice(list(PHRASES), n_rows)
    fillers = (rng.choice(FILLER.split(), rng.integers(4, 10)) for _ in labels)
    texts = [
        " ".join([*words[:3], rng.choice(PHRASES[label]), *words[3:]])
        for label, words in zip(labels, fillers, strict=True)
    ]
    return pl.DataFrame({"review": texts, "label": labels})
