"""Losses, a file each."""

from linsep.objective.families.cloglog import Cloglog
from linsep.objective.families.family import Family, LossTerms
from linsep.objective.families.hinge import HINGE, SQUARED_HINGE
from linsep.objective.families.logistic import LOGISTIC
from linsep.objective.families.probit import Probit

PROBIT, CLOGLOG = Probit(), Cloglog()
# Inference finds a fitted rule's likelihood here, by the link that the rule names.
LIKELIHOODS: dict[str | None, Family] = {
    family.link: family for family in (LOGISTIC, PROBIT, CLOGLOG)
}

__all__ = [
    "CLOGLOG",
    "HINGE",
    "LIKELIHOODS",
    "LOGISTIC",
    "PROBIT",
    "SQUARED_HINGE",
    "Family",
    "LossTerms",
]
