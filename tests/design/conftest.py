import numpy as np
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture
def draw(rng):
    """Draw 0 or 1 for each score of log odds."""
    return lambda score: (rng.logistic(size=len(score)) < score).astype(int)
