"""Bootstrap samples of a model's training rows, and the model that each would have given."""

from collections.abc import Callable
from dataclasses import replace
from typing import cast

import numpy as np
import polars as pl

from linsep.base.arrays import Array, ratio
from linsep.base.errors import InputError
from linsep.base.notices import listed
from linsep.base.progress import listening
from linsep.base.row_errors import located
from linsep.classifiers.glm.problem import GlmProblem
from linsep.classifiers.specs.glm import Glm
from linsep.features.blocks import labelled_block, training_block, training_rows
from linsep.features.cells import as_names
from linsep.features.footprint import Footprint
from linsep.features.matched_sets import set_numbers
from linsep.features.responses import response_of
from linsep.features.roles import Roles
from linsep.folds import Dependence
from linsep.folds.copies import ranks
from linsep.inference.average_row import log_likelihood
from linsep.inference.scenarios import sources_of
from linsep.model.fitted import Fitted
from linsep.model.rules import LinearRule
from linsep.pipeline.fit_steps import fit_rows, settings_to_refit
from linsep.pipeline.penalised import spec_for
from linsep.pipeline.results.evaluation import coarsest_groups
from linsep.pipeline.rows.memory import FrameRows, holds_its_text
from linsep.pipeline.study_design import dependence_in
from linsep.readers import Table
from linsep.solvers.options import Options
from linsep.solvers.solution import Status
from linsep.solvers.table import minimise
from linsep.sources.budget import Memory, memory_budget
from linsep.sources.source import Block, MemorySource

# A quick refit ends so near its minimum that no metric moves in its fourth digit. One that takes
# more steps is heading for infinity, or far from the model's own coefficients.
_QUICK = Options(tol=1e-7, max_iter=5)
# Among many rows, the Newton step that ends a fit does as much from further away.
_QUICK_IF_MANY, _MANY_ROWS = Options(tol=1e-4, max_iter=2), 2000
# A column of which the others leave less than this share is aliased.
_LEAST_PIVOT = 1e-8


class Resampler:
    """Draws units with replacement within their strata: clusters, matched sets, rows or trials.

    Attributes
    ----------
    model : Fitted
        The model of the rows that the fit used.
    frame, block
        Those rows, and their cases.
    n_cases : float
        How many independent cases there are, at most.
    """

    def __init__(self, model: Fitted, table: Table, memory: Memory) -> None:
        if model.is_multilabel:
            raise InputError("validate is not for a multilabel model; use evaluate with cv.")
        model.require_own_fit("The optimism")
        if np.isnan(model.training.log_likelihood):
            raise InputError("validate repeats the fit, so use the model as it was before pruning.")
        self.model, self._table = model.without_missing_shifts(), table
        settings = replace(model.settings, memory=memory)
        self._settings, self._roles = settings_to_refit(model, settings)
        recipe, rows = self.model.recipe, self._read()
        with located(table.where, 0):
            self._rows = np.flatnonzero(training_rows(recipe, rows.frame))
            self.block = block = training_block(recipe, rows.frame)
        self.frame = rows.frame[self._rows]
        if not model.training.matches(len(self._rows), log_likelihood(block, self.model.rule)):
            raise InputError(
                f"validate needs the training rows ({model.training.origin}), and {table.name} has "
                "others. For metrics on new rows, use evaluate."
            )
        ties = dependence_in(rows, recipe, replace(settings, time=None), block.n_rows)
        if ties.groups is None and (names := coarsest_groups(recipe)):
            groups = response_of(recipe.target).for_each_case(set_numbers(self.frame, names))
            ties = replace(ties, groups=groups)
        are_counts = model.training.weight_type != "sampling" and not (block.weights % 1).any()
        self.n_cases = block.weights.sum() if are_counts else len(self._rows)
        # Trials are drawn one by one where a row counts several that are independent.
        self._draws_trials = are_counts and block.weight is not None and ties.groups is None
        self._find_units(ties)
        self._renamed = self._groupings_within_units()
        self._quick = _quick_refit(self.model, block)

    def draw(self, rng: np.random.Generator) -> Array:
        """Return what a new sample multiplies each case's weight by."""
        if self._draws_trials:
            weight = self.block.weights
            return ratio(rng.multinomial(round(weight.sum()), weight / weight.sum()), weight)
        places = self._start + (rng.random(len(self._size)) * self._size).astype(np.intp)
        return np.bincount(self._order[places], minlength=len(places))[self._unit]

    def refit(self, factors: Array) -> tuple[Fitted, Block, Block | None]:
        """Return the model of a sample, and all the rows as that model reads them.

        Return the sample's own rows too, if they are more than those rows with other weights.
        """
        model, block = self.model, self.block
        weight = block.weights * factors
        totals = np.bincount(block.label, weight, len(model.classes))
        if absent := [name for name, total in zip(model.classes, totals, strict=True) if not total]:
            raise InputError(f"There was no row of {listed(absent)}.")
        if self._quick and (fitted := self._quick(weight)):
            return fitted, block, None
        rows, frame, roles = self._trials(weight) if self._draws_trials else self._copies(factors)

        def where(row: int) -> str:
            return self._table.where(int(self._rows[rows[row]]))

        sample = FrameRows(frame, self._settings.n_jobs, where, self._settings.memory)
        with listening(lambda _: None):
            fitted = fit_rows(sample, roles, self._settings, self._table, infer=False)
        recipe = replace(fitted.recipe, target=model.recipe.target, weights=model.recipe.weights)
        fitted = replace(fitted, recipe=recipe, threshold=model.threshold)
        own = labelled_block(recipe, frame) if self._renamed else None
        return fitted, labelled_block(recipe, self.frame), own

    def _read(self) -> FrameRows:
        table, settings = self._table, self._settings
        if table.memory_needed() <= (budget := memory_budget(settings.memory)):
            frame = table.frame(self._roles.wanted)
            rows = FrameRows(frame, settings.n_jobs, table.where, settings.memory)
            if holds_its_text(rows, settings) and Footprint(self.model.recipe).fits(frame, budget):
                return rows
        raise InputError(
            f"The bootstrap needs all of {table.name} in memory. Raise the memory budget, or "
            "evaluate on a separate file, which is read in batches."
        )

    def _find_units(self, ties: Dependence) -> None:
        """Put the units in the order of their strata, and note each place's stratum by its span."""
        stratum = np.zeros(self.block.n_rows, np.intp) if ties.strata is None else ties.strata
        unit = response_of(self.model.recipe.target).for_each_case(np.arange(len(self._rows)))
        unit = unit if ties.groups is None else ranks(stratum, ties.groups)
        _, first, self._unit = np.unique(unit, return_index=True, return_inverse=True)
        self._order = np.argsort(stratum[first], kind="stable")
        size = np.unique(stratum[first], return_counts=True)[1]
        self._start, self._size = np.repeat(np.cumsum(size) - size, size), np.repeat(size, size)
        if not self._draws_trials and size.max() == 1:
            raise InputError("The bootstrap needs several clusters to draw from, and there is one.")

    def _groupings_within_units(self) -> list[str]:
        """Return the columns that name random intercepts whose groups are drawn whole."""
        recipe, found = self.model.recipe, set()
        unit = response_of(recipe.target).by_row(self._unit)[:, 0]
        for term in (term for term in recipe.terms if term.is_random):
            names = sorted(sources_of(recipe, term.variables))
            group = set_numbers(self.frame, names)
            if ranks(group, unit).max() == group.max():
                found.update(names)
        for name in found:
            if not all(term.is_random for term, _ in recipe.terms_using(name)):
                raise InputError(
                    f"validate draws the groups of {name!r} anew, so it cannot also be a fixed "
                    "effect. Use evaluate with cv."
                )
        return sorted(found)

    def _copies(self, factors: Array) -> tuple[Array, pl.DataFrame, Roles]:
        """Repeat each row as often as it was drawn."""
        target = self.model.recipe.target
        rows = np.repeat(np.arange(self.frame.height), response_of(target).by_row(factors)[:, 0])
        frame = self.frame[rows]
        # Each copy of a group or of a matched set is a new one, which the original rows are not in.
        copy = np.arange(len(rows)) - np.searchsorted(rows, rows)
        for name in self._renamed:
            names = as_names(frame[name]) + "\t" + pl.Series(copy).cast(pl.String)
            frame = frame.with_columns(names.alias(name))
        if self.block.sets is not None:
            frame = frame.with_columns(
                pl.Series(target.sets[0], ranks(self.block.sets[rows], copy))
            )
        return rows, frame, self._roles

    def _trials(self, weight: Array) -> tuple[Array, pl.DataFrame, Roles]:
        """Put the drawn counts in new columns, and read those in place of the table's own."""
        target = self.model.recipe.target
        counts = response_of(target).by_row(np.round(weight))
        rows, longest = np.flatnonzero(counts.any(axis=1)), max(self.frame.columns, key=len)
        names = [f"{longest} {side}" for side in range(counts.shape[1])]
        frame = self.frame[rows].hstack(pl.DataFrame(counts[rows], names, orient="row"))
        plan = replace(self._roles.plan, weights=names[0], weight_type="counts")
        if target.counts:
            plan = replace(plan, weights=None, target=replace(target, counts=(names[1], names[0])))
        return rows, frame, replace(self._roles, plan=plan)


def _quick_refit(model: Fitted, block: Block) -> Callable[[Array], Fitted | None] | None:
    """A regression without a penalty chose nothing, so its samples differ only in their weights.

    Return what fits such weights, if the model is one. That gives None for a sample which calls for
    a choice: one that has lost a level, or whose classes are separated.
    """
    settings = model.settings
    if model.route is None or model.route.penalty != "none" or len(model.classes) > 2:
        return None
    spec = spec_for(settings, model.recipe)
    is_plain = type(spec) is Glm and spec.bounds is None and block.sets is None
    is_exact = not settings.max_iter and spec.solver not in ("gd", "sgd")
    if not (is_plain and is_exact) or settings.class_weight:
        return None
    if model.recipe.texts or model.recipe.has_random_terms:
        return None
    problem = GlmProblem(MemorySource(block, model.classes, n_jobs=settings.n_jobs), **spec.problem)
    problem.remove_collinearity()
    whole, start = problem.objective(np.inf), problem.parameters(cast(LinearRule, model.rule))

    options = _QUICK_IF_MANY if block.n_rows >= _MANY_ROWS else _QUICK

    def fit(weight: Array) -> Fitted | None:
        objective = replace(whole, source=whole.source.map(_weighted, weight))
        here = objective.evaluate(start, with_hessian=True)
        hessian = cast(Array, here.hessian)
        try:
            pivots = np.linalg.cholesky(hessian).diagonal() ** 2
        except np.linalg.LinAlgError:
            return None
        if (pivots < _LEAST_PIVOT * hessian.diagonal()).any():
            return None
        solution = minimise(objective, start - np.linalg.solve(hessian, here.gradient), options)
        if solution.status is not Status.CONVERGED:
            return None
        return replace(model, rule=problem.rule(solution.parameters))

    return fit


def _weighted(block: Block, weight: Array) -> Block:
    return replace(block, weight=weight[block.start : block.start + block.n_rows])
