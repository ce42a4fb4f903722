"""Made-up data that is the same every time."""

import numpy as np
from numpy.typing import ArrayLike

from linsep.base.arrays import Array


def gaussian_classes(means: ArrayLike, covariance: ArrayLike, n_each: int) -> tuple[Array, Array]:
    """Draw classes 0, 1, ... around their means, with one covariance."""
    centres = np.asarray(means, float)
    y = np.arange(len(centres)).repeat(n_each)
    noise = np.random.default_rng(0).standard_normal((len(y), centres.shape[1]))
    return centres[y] + noise @ np.linalg.cholesky(np.asarray(covariance, float)).T, y


def column(values: ArrayLike) -> Array:
    return np.asarray(values, float).reshape(-1, 1)
