"""The quick search for C sees the same held-out loss as exact fits do."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from linsep.base.threads import serial_blas
from linsep.classifiers.specs.glm import Glm
from linsep.designs import Categorical, Dense, SideBySide
from linsep.selection.fold_fits import fold_fits
from linsep.sources.source import Block, MemorySource


def test_a_tall_table_of_many_classes_under_a_weak_penalty():
    """As with flights, whose destination follows from the time in the air and the carrier."""
    rng, n_rows, n_classes = np.random.default_rng(0), 3000, 30
    y = rng.integers(n_classes, size=n_rows)
    duration = (y + 0.7 * rng.standard_normal(n_rows) - y.mean()) / y.std()
    carrier = (y + rng.integers(3, size=n_rows)) % 8
    design = SideBySide([Dense(duration[:, np.newaxis]), Categorical(carrier, 8)])
    trains = np.arange(n_rows) < 2400
    training, held_out = (
        MemorySource(Block(design, y, 1.0 * rows), range(n_classes)) for rows in (trains, ~trains)
    )
    with serial_blas():
        fold = fold_fits(Glm(), training, held_out, keep_fits=False)
        for C in 1, 3, 10, 30, 100:
            fold.fit(C)
    assert fold.noise

    X = design.to_dense()
    exact = LogisticRegression(C=100, solver="newton-cholesky").fit(X[trains], y[trains])
    expected = log_loss(y[~trains], exact.predict_proba(X[~trains]), normalize=False)
    assert fold.loss(100) == pytest.approx(expected, rel=0.02)
