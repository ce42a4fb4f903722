"""The logistic loss as one expression, which NumPy evaluates and kernels compile."""

from typing import Any

import numpy as np


def logistic_terms(margin: Any) -> tuple[Any, Any, Any]:
    """Return the loss, the other class's probability and the curvature.

    A row's margin is its score if it belongs to class 1, and minus its score otherwise. The
    loss is -log σ(margin), its slope is -σ(-margin), and its curvature is σ(margin) σ(-margin).
    """
    odds = exp_of_negative(-np.abs(margin))  # of the less likely class, so no overflow
    likelier = 1 / (1 + odds)
    loss = log1p_of_fraction(odds) - np.minimum(margin, 0)
    miss = np.maximum(odds, margin < 0) * likelier
    return loss, miss, odds * likelier * likelier


# Kernels replace these two with the versions in `simd_math`.


def exp_of_negative(x: Any) -> Any:
    return np.exp(x)


def log1p_of_fraction(x: Any) -> Any:
    return np.log1p(x)
