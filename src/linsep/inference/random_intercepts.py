"""The tables of a model's random intercepts, and what its training rows cannot add to them."""

import math
from typing import NoReturn, cast

import numpy as np
import polars as pl

from linsep.base.errors import InputError
from linsep.inference.analysis import Analysis
from linsep.inference.distributions import interval_quantile
from linsep.model.estimates import Estimates, GroupVariances
from linsep.model.fitted import Fitted
from linsep.model.recipe.terms import Indicators, Term
from linsep.model.rules import LinearRule

# The variance of the noise that each link adds to a latent score.
_LATENT_VARIANCE = {"logit": math.pi**2 / 3, "probit": 1.0, "cloglog": math.pi**2 / 6}


def variance_table(model: Fitted, level: float = 0.95) -> pl.DataFrame:
    """Intervals are Wald's for the logarithm of the standard deviation."""
    variances, terms = _variances(model), [term for term in model.recipe.terms if term.is_random]
    std_dev, link = variances.std_dev, str(cast(LinearRule, model.rule).link)
    with np.errstate(over="ignore"):
        factor = np.exp(
            interval_quantile(level) * variances.std_error / np.where(std_dev, std_dev, np.nan)
        )
    total = np.square(std_dev).sum() + _LATENT_VARIANCE.get(link, np.nan)
    return pl.DataFrame(
        {
            "term": [_name(term) for term in terms],
            "groups": [term.n_products for term in terms],
            "variance": np.square(std_dev),
            "std_dev": std_dev,
            "ci_low": std_dev / factor,
            "ci_high": std_dev * factor,
            "icc": np.square(std_dev) / total,
        },
        nan_to_null=True,
    )


def group_table(model: Fitted) -> pl.DataFrame:
    _variances(model)
    effects = cast(LinearRule, model.rule).coef[0]
    deviations = np.sqrt(cast(Estimates, model.estimates).require_covariance().diagonal[1:])
    return pl.concat(
        pl.DataFrame(
            {
                "term": _name(term),
                "group": _groups(term),
                "estimate": effects[span],
                "std_error": deviations[span],
            }
        )
        for term, span in model.recipe.placed_terms
        if term.is_random
    )


class MixedAnalysis(Analysis):
    """The rows tell which fixed effects repeat others. All else would need Laplace's likelihood."""

    def revised(self, *arguments: object, **options: object) -> NoReturn:
        raise InputError(
            "A model with random intercepts has Wald's intervals from its own covariance, "
            "and neither robust errors nor profile intervals."
        )

    def _require_likelihood(self, purpose: str) -> NoReturn:
        raise InputError(
            f"{purpose} with random intercepts compare two fits: pass both to linsep.anova."
        )


def _variances(model: Fitted) -> GroupVariances:
    model.require_own_fit("The variances and the groups' effects")
    if not model.recipe.has_random_terms or not model.estimates or not model.estimates.variances:
        raise InputError("This model has no random intercepts. Add one to a formula: (1 | site).")
    return model.estimates.variances


def _name(term: Term) -> str:
    return term.label.removeprefix("(1 | ").removesuffix(")")


def _groups(term: Term) -> list[str]:
    pairs = zip(cast(tuple[Indicators, ...], term.factors), term.cell_places(), strict=True)
    levels = (map(factor.levels.__getitem__, places.tolist()) for factor, places in pairs)
    return list(map(":".join, zip(*levels, strict=True)))
