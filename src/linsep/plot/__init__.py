"""Pictures of classifiers.

Each function takes an estimator or a `Model`, draws on `ax` (by default, a new figure's), and
returns the axes. A second call on the same axes adds its fit in other colours, and `label` names a
fit in the legend.
"""

from linsep.plot.coefficient_plots import coefficients, convergence, path
from linsep.plot.effect_plots import effect, forest
from linsep.plot.geometry import projection, regions
from linsep.plot.performance import calibration, confusion, decision_curve, precision_recall, roc
from linsep.plot.shapes import shape

__all__ = [
    "calibration",
    "coefficients",
    "confusion",
    "convergence",
    "decision_curve",
    "effect",
    "forest",
    "path",
    "precision_recall",
    "projection",
    "regions",
    "roc",
    "shape",
]
