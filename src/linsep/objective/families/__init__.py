"""Losses, a file each."""

from linsep.objective.families.family import Family, LossTerms
from linsep.objective.families.logistic import LOGISTIC

__all__ = ["LOGISTIC", "Family", "LossTerms"]
