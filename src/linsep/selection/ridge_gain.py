"""How much a ridge penalty would improve an unpenalised fit, estimated without refitting."""

import numpy as np

from linsep.base.arrays import Array
from linsep.model.covariance import Covariance

# Beyond this many coefficients the decomposition is slow, and the upper bound serves.
_MOST_DECOMPOSED = 500
_PRIORS_TRIED = 60


def ridge_gain(contrasts: Array, covariance: Covariance, scale: Array) -> float:
    """Return by how much the best ridge would lower the deviance on as many new rows.

    Estimation adds one to that deviance for each slope. Along each principal axis of the
    covariance, a ridge keeps a share s of the estimate, and Stein's unbiased estimate of the cost
    is then (1 - s)² z² + 2 s - 1. The penalty acts on `scale * slope`.
    """
    n_slopes = contrasts[1:].size
    if n_slopes > _MOST_DECOMPOSED:
        return float(n_slopes)
    root = covariance.root("The choice of a purpose")[1:] * scale[:, np.newaxis, np.newaxis]
    axes, deviations, _ = np.linalg.svd(root.reshape(n_slopes, -1), full_matrices=False)
    is_estimated = deviations > 1e-12 * deviations.max(initial=0)
    if not is_estimated.any():
        return 0.0
    variance = np.square(deviations[is_estimated])
    z_squared = np.square((contrasts[1:] * scale[:, np.newaxis]).ravel() @ axes)[is_estimated]
    z_squared /= variance
    prior = np.geomspace(variance.min() / 100, variance.max() * 100, _PRIORS_TRIED)[:, np.newaxis]
    kept = prior / (prior + variance)
    cost = (np.square(1 - kept) * z_squared + 2 * kept - 1).sum(axis=1)
    return max(len(variance) - float(cost.min()), 0.0)
