"""Which rows train a model and which score it, for every kind of held-out estimate."""

from linsep.folds.fold import Fold
from linsep.folds.folds import N_FOLDS, Dependence, Folds

__all__ = ["N_FOLDS", "Dependence", "Fold", "Folds"]
