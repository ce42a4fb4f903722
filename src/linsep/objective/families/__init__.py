"""Losses, a file each."""

from linsep.model.links import CONDITIONAL_LINK
from linsep.model.rules import LinearRule
from linsep.objective.families.cloglog import Cloglog
from linsep.objective.families.family import Family, LossTerms
from linsep.objective.families.hinge import HINGE, SQUARED_HINGE
from linsep.objective.families.logistic import LOGISTIC
from linsep.objective.families.probit import Probit

PROBIT, CLOGLOG = Probit(), Cloglog()
# The likelihoods that need nothing but a score and a label, by the link that a rule names.
LIKELIHOODS: dict[str | None, Family] = {
    family.link: family for family in (LOGISTIC, PROBIT, CLOGLOG)
}


def family_of(rule: LinearRule) -> Family:
    """Return a fitted rule's likelihood, with any thresholds held where they are."""
    if rule.spacings is not None:
        from linsep.objective.families.ordinal import FixedSpacings

        return FixedSpacings(rule.spacings)
    if rule.link == CONDITIONAL_LINK:
        from linsep.objective.families.conditional import Conditional

        return Conditional()
    return LIKELIHOODS[rule.link]


__all__ = [
    "CLOGLOG",
    "HINGE",
    "LIKELIHOODS",
    "LOGISTIC",
    "PROBIT",
    "SQUARED_HINGE",
    "Family",
    "LossTerms",
    "family_of",
]
