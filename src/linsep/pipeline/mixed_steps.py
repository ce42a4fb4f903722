"""A regression with random intercepts on a summarised table."""

from collections.abc import Iterator
from dataclasses import replace
from typing import cast

import numpy as np

from linsep.base.arrays import Array
from linsep.base.blas import serial_blas
from linsep.base.errors import InputError
from linsep.base.notices import Notice
from linsep.base.progress import report_progress
from linsep.classifiers.fit import Fit
from linsep.classifiers.glm.fit import convergence_notice
from linsep.classifiers.mixed.fit import TOL, MixedFit, fit_mixed
from linsep.classifiers.mixed.groups import with_pairs
from linsep.classifiers.mixed.laplace import LaplaceLikelihood
from linsep.classifiers.specs.glm import Glm
from linsep.classifiers.specs.penalty import NO_PENALTY
from linsep.designs import Dense, parts_of, side_by_side
from linsep.features.builder import RecipeBuilder
from linsep.inference.average_row import log_likelihood
from linsep.inference.statistics import fit_statistics, greatest_log_lik
from linsep.model.covariance import Covariance
from linsep.model.estimates import Estimates, GroupVariances
from linsep.model.recipe.terms import Term
from linsep.model.record import PenaltyChoice
from linsep.model.rules import LinearRule
from linsep.model.settings import Settings
from linsep.moments.weights import count_cases
from linsep.objective.information import free_rows, information
from linsep.pipeline.glm_steps import grouped_terms
from linsep.pipeline.rows.memory import TableRows
from linsep.pipeline.settings import spec_of
from linsep.pipeline.training import Prepared, Result, Validation
from linsep.solvers.constants import MAX_ITER
from linsep.solvers.solution import Status
from linsep.sources.source import Block, Source

# The standard errors take one evaluation of the likelihood for each fixed effect,
MOST_FIXED_EFFECTS = 1000
# and the model keeps the covariance of each with each group's effect.
MOST_COVARIANCES = 10**8
# With a larger standard deviation, most groups have next to no chance of one of the outcomes.
_LARGEST_TRUSTED = 5.0


def fit_mixed_table(
    rows: TableRows, builder: RecipeBuilder, settings: Settings, validation: Validation | None
) -> Result:
    spec = _checked_spec(builder, settings, validation)
    choice = PenaltyChoice("none", "you gave random intercepts")
    if settings.purpose == "prediction":
        choice = replace(choice, purpose="prediction")
    prepared = Prepared(rows, builder, settings, choice.purpose)
    source, recipe = prepared.source, prepared.recipe
    terms = [term for term in recipe.terms if term.is_random]
    n_fixed = recipe.n_columns - sum(term.n_products for term in terms)
    _check_groups(source, terms, n_fixed)
    names, sizes = [term.label for term in terms], [term.n_products for term in terms]
    paired, groupings, order = with_pairs(source, names, sizes)

    report_progress("Fitting")
    fixed = source.map(_fixed_columns, len(terms), names=source.names[:n_fixed])
    start = replace(spec, penalty=NO_PENALTY, standardize=False, max_iter=None)
    plain = replace(start, fit_intercept=recipe.intercept).fit(fixed)
    if plain.separation:
        remedy = "With random intercepts that has no remedy here: merge levels, or drop the term."
        raise InputError(plain.separation.notice_with(fixed, remedy).message)
    family, parameters = spec.family.for_classes(2), plain.rule.parameters
    free = free_rows(n_fixed, recipe.intercept, plain.aliased)
    basis = information(fixed, family, parameters, free).covariance.root("Random intercepts")
    laplace = LaplaceLikelihood(paired, groupings, family)
    found = fit_mixed(laplace, parameters[:, 0], basis[:, 0], spec.max_iter or MAX_ITER)

    # The groupings were fitted from the finest to the coarsest, and go back to the formula's order.
    back = np.argsort(order)
    groups = np.concatenate([np.arange(len(found.effects))[groupings.spans[k]] for k in back])
    beta, std_dev = np.split(found.solution.parameters, [n_fixed + 1])
    rule = LinearRule.from_parameters(np.vstack([beta, found.effects[groups, None]]), family.link)
    with serial_blas():
        signature = fixed.sum_over(log_likelihood, LinearRule.from_parameters(beta, family.link))
        weights = count_cases(fixed)
        null = greatest_log_lik(fixed, family, weights, free[:1])
    statistics = fit_statistics(
        found.log_lik,
        null,
        int(free.sum()) + len(terms),
        int(recipe.intercept),
        weights,
        grouped_terms(prepared),
        is_likelihood=True,
        penalty=None,
    )
    # The null model has variances of 0, on the edge of the possible, where χ² does not hold.
    statistics = replace(statistics, lr_statistic=None, lr_df=None, lr_p_value=None)
    std_error = np.linalg.norm(found.root[n_fixed + 1 :], axis=1)
    variances = GroupVariances(std_dev[back, 0], std_error[back], signature)
    estimates = Estimates(
        "likelihood",
        "model",
        _covariance(found, n_fixed, groups),
        np.r_[free, np.ones(len(groups), bool)],
        np.zeros(rule.shape, bool),
        np.zeros(rule.shape),
        statistics,
        variances=variances,
    )
    notices = [notice for notice in plain.notices if notice.kind == "collinearity"]
    notices += _variance_notices(terms, variances.std_dev)
    if found.solution.status is not Status.CONVERGED:
        notices.append(convergence_notice(found.solution, TOL))
    return Result(prepared, Fit(rule, tuple(notices)), choice, estimates)


def _checked_spec(builder: RecipeBuilder, settings: Settings, validation: Validation | None) -> Glm:
    spec, n_classes = spec_of(settings), len(builder.all.class_weights)
    is_regression = isinstance(spec, Glm) and not (spec.orders_classes or spec.learns_curves)
    is_sampled = settings.weights is not None and not builder.weights_are_counts
    for is_given, what in [
        (not is_regression, f"model={settings.model!r}: use 'logistic', 'probit' or 'cloglog'"),
        (builder.all.is_multilabel, "several labels in a row"),
        (n_classes != 2, f"{n_classes} classes: compare two, as in I(y > 0) ~ x + (1 | site)"),
        (spec.penalty.kind not in ("auto", "none") or settings.term_factors, "a penalty"),
        (settings.bounds or settings.monotone, "bounds or monotone"),
        (is_sampled, "sampling weights: use cluster, or weight_type='counts' if they count rows"),
        (settings.cluster or settings.strata, "cluster or strata: choose one of the two methods"),
        (settings.class_weight is not None, "class_weight"),
        (settings.solver != "auto", "a choice of solver"),
        (validation is not None, "validation data: there is nothing to tune"),
        (builder.formula.smooths, "s(): use ns()"),
        (builder.text_columns, "text"),
    ]:
        if is_given:
            raise InputError(f"Random intercepts, as in (1 | site), cannot be fitted with {what}.")
    return cast(Glm, spec)


def _check_groups(source: Source, terms: list[Term], n_fixed: int) -> None:
    if n_fixed > MOST_FIXED_EFFECTS or n_fixed * source.n_columns > MOST_COVARIANCES:
        raise InputError(
            f"Random intercepts take up to {MOST_FIXED_EFFECTS:,} fixed effects, and "
            f"{MOST_COVARIANCES:,} for fixed effects times groups. These are {n_fixed:,} and "
            f"{source.n_columns - n_fixed:,}. Give a column of many levels a random intercept too."
        )
    for term, totals in zip(terms, source.sum_over(_outcomes_by_group, len(terms)), strict=True):
        if len(totals) < 2:
            raise InputError(f"{term.label} has one group, and a variance needs at least two.")
        if totals.sum(axis=1).max() <= 1:
            raise InputError(
                f"Each group of {term.label} has one row, so its variance cannot be told from "
                "chance. Leave that term out."
            )
        if not totals.all(axis=1).any():
            raise InputError(
                f"The outcome never varies within a group of {term.label}, so its variance has no "
                "finite estimate. Fit one row for each group, or use cluster in place of that term."
            )


def _outcomes_by_group(block: Block, n_groupings: int) -> tuple[Array, ...]:
    by_class = block.weights[:, np.newaxis] * np.eye(2)[block.label]
    return tuple(part.rmatvec(by_class) for part in parts_of(block.design)[-n_groupings:])


def _fixed_columns(block: Block, n_groupings: int) -> Block:
    parts = parts_of(block.design)[:-n_groupings] or [Dense(np.empty((block.n_rows, 0)))]
    return replace(block, design=side_by_side(parts))


def _covariance(found: MixedFit, n_fixed: int, groups: Array) -> Covariance:
    """Given the parameters, the groups' effects are taken as independent of each other."""
    factor = np.vstack([found.root[: n_fixed + 1], found.effects_root[groups]])
    diagonal = np.r_[np.zeros(n_fixed + 1), found.effects_variance[groups]]
    return Covariance(factor[:, np.newaxis], diagonal)


def _variance_notices(terms: list[Term], std_devs: Array) -> Iterator[Notice]:
    for term, std_dev in zip(terms, std_devs, strict=True):
        if std_dev == 0:
            message = (
                f"The groups of {term.label} differ no more than chance explains, so their "
                "variance is 0, and the estimates are those of a fit without that term."
            )
            yield Notice("zero-variance", term.variables, message)
        elif std_dev > _LARGEST_TRUSTED:
            message = (
                f"Most groups of {term.label} have only one outcome. Laplace's approximation is "
                "poor there, so trust neither the estimates nor their errors. Use cluster instead."
            )
            yield Notice("inference", term.variables, message)
