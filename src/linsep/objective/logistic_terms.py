"""The logistic loss as one expression, which NumPy evaluates and kernels compile."""

from typing import Any

import numpy as np


def logistic_terms(margin: Any) -> tuple[Any, Any, Any]:
    """Return the loss, the other class's probability and the curvature.

    A row's margin is its score if it belongs to class 1, and minus its score otherwise. The
    loss is -log σ(margin), its slope is -σ(-margin), and its curvature is σ(margin) σ(-margin).
    """
    odds = np.exp(-np.abs(margin))  # of the less likely class: at most 1, so no overflow
    likelier = 1 / (1 + odds)
    loss = np.log1p(odds) - np.minimum(margin, 0)
    miss = np.maximum(odds, margin < 0) * likelier
    return loss, miss, odds * likelier * likelier
