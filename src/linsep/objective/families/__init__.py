"""Losses, a file each."""

from linsep.objective.families.family import Family, LossTerms
from linsep.objective.families.logistic import LOGISTIC

# Inference finds a fitted rule's likelihood here, by the link that the rule names.
LIKELIHOODS: dict[str | None, Family] = {family.link: family for family in (LOGISTIC,)}

__all__ = ["LIKELIHOODS", "LOGISTIC", "Family", "LossTerms"]
