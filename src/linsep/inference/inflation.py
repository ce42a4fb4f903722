"""How much collinearity inflates the variances of a model's terms."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from linsep.base.arrays import Array
from linsep.model.covariance import qr_triangle
from linsep.model.estimates import Estimates


def inflation_table(estimates: Estimates, terms: Mapping[str, slice]) -> pl.DataFrame:
    """Return Fox and Monette's factors, det(V[t, t]) det(V⁻¹[t, t]) for the slopes' covariance V.

    For one coefficient, that is its variance over what it would be without the other terms.
    """
    slopes = estimates.finite.copy()
    slopes[0] = False
    root = estimates.require_covariance().root("Variance inflation")[slopes]
    triangle = qr_triangle(root.T / np.linalg.norm(root, axis=1))
    inverse = np.linalg.inv(triangle).T
    masks = [estimates.mask(span)[slopes] for span in terms.values()]
    df = np.array([mask.sum() for mask in masks], np.int64)
    logs = [_log_volume(triangle[:, mask]) + _log_volume(inverse[:, mask]) for mask in masks]
    log_vif = np.where(df > 0, logs, np.nan)
    return pl.DataFrame(
        {
            "term": pl.Series(list(terms), dtype=pl.String),
            "df": df,
            "vif": np.exp(log_vif),
            "std_error_factor": np.exp(log_vif / (2 * df)),
        },
        nan_to_null=True,
    )


def _log_volume(columns: Array) -> float:
    """Return log det(AᵀA)."""
    return float(2 * np.log(np.abs(qr_triangle(columns).diagonal())).sum())
