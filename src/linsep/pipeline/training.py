"""From a summarised table to the source of a fit, and what a model remembers of those rows."""

from collections import UserString
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.base.notices import Notice, listed
from linsep.base.progress import report_progress
from linsep.base.row_errors import among
from linsep.classifiers.catalogue import spec_named
from linsep.classifiers.fit import Fit
from linsep.features.builder import Missing, RecipeBuilder
from linsep.features.kinds import find_level
from linsep.features.responses import response_of
from linsep.features.table_summary import Plan
from linsep.features.term_checks import check_size
from linsep.features.text.learning import learn_text_column, summarise_text
from linsep.features.text.weighting import learn_weighting
from linsep.features.usable_rows import kept_rows, only, read_weights
from linsep.folds import Dependence
from linsep.inference.average_row import measure_training_rows
from linsep.model.covariance import Covariance
from linsep.model.estimates import Estimates
from linsep.model.recipe.recipe import Recipe
from linsep.model.recipe.target import Label
from linsep.model.record import PenaltyChoice, Purpose, Training
from linsep.model.rules import Rule
from linsep.model.settings import Settings
from linsep.model.text.column import TextColumn
from linsep.moments.scaling import Scaling, column_scaling
from linsep.moments.weights import ClassWeighting, class_weighting, divide_weights, per_observation
from linsep.pipeline.purpose import missing_policy
from linsep.pipeline.rows.memory import FrameRows, TableRows
from linsep.pipeline.strays import Cap, capped, find_strays, stray_notice
from linsep.pipeline.study_design import dependence_in
from linsep.present.text import counted
from linsep.selection.cross_fit import Holdout
from linsep.sources.budget import memory_budget
from linsep.sources.sampling import PREVIEW_ROWS, preview
from linsep.sources.source import Block, Source


class Validation(NamedTuple):
    """Held-out data to tune on: its name, and a function that builds its source by a recipe."""

    name: str
    source: Callable[[Recipe], Source]


class Prepared:
    """The recipe and the source for one purpose, which decides how missing values are coded.

    In `raw`, text and classes are still unweighted: those weights come from the labels, so each
    fold of a cross-validation learns them again. Sampling weights have a mean of 1, so that no
    penalty or smoothing depends on their unit, except in an effects fit, which has neither.
    """

    def __init__(
        self,
        rows: TableRows,
        builder: RecipeBuilder,
        settings: Settings,
        purpose: Purpose | None,
        *,
        is_penalised: bool = False,
        after: "Prepared | None" = None,
    ) -> None:
        """`after` is a purpose that was tried first. What holds for both is not found again."""
        missing = missing_policy(settings, purpose)
        self.rows, self.builder, self.settings = rows, builder, settings
        self.plan, self.summary = builder.plan_for(missing), builder.summary_for(missing)
        self.notices = _row_notices(builder, missing, spec_named(settings.model).learns_curves)
        self._designs: dict[str, Any] = {}
        texts = {name: self._learn_text(name) for name in builder.text_columns}
        free = [term for term, factor in settings.term_factors.items() if factor == 0]
        free += settings.bounds or ()  # a bound on a level is one on its contrast, for any purpose
        symmetric = set(builder.kinds).difference(free) if is_penalised else ()
        recipe = builder.recipe(missing, symmetric=symmetric, texts=texts)
        self.notices += builder.notices(recipe)
        if builder.order:
            from linsep.pipeline.ordered_classes import empty_class_notices

            self.notices += empty_class_notices(builder.order, recipe.target)
        self.mean_case_weight = 1.0
        if not builder.weights_are_counts:
            self.mean_case_weight = self.summary.total_weight / self.summary.n_rows
        self._unit = 1.0 if purpose == "effects" else self.mean_case_weight
        # Both the choice of a purpose and the average row may ask for this, and it copies rows.
        self._previewed: Scaling | None = None
        self.n_sets: int | None = None
        if recipe.target.sets:
            self._use_sets(recipe)
        elif after is None or builder.missing_counts:
            recipe = self._stored(recipe)
            self._use(recipe, self._source_of(recipe))
        else:
            self.strays = after.strays
            is_coded_alike = recipe.terms == after.unweighted_recipe.terms
            self._use(recipe, after._built if is_coded_alike else self._source_of(recipe))

    def _use_sets(self, recipe: Recipe) -> None:
        from linsep.pipeline.set_checks import check_columns, count_sets

        check_columns(self.rows, recipe, self.settings.design_columns)
        self._use(recipe, self._source_of(recipe))
        self.n_sets, notices = count_sets(self.raw, recipe.target.sets)
        self.notices += notices

    def _stored(self, recipe: Recipe) -> Recipe:
        """A model that makes its own columns from the recipe's may store the rows otherwise."""
        return recipe

    def _source_of(self, recipe: Recipe) -> Source:
        report_progress("Building the design")
        if isinstance(self.rows, FrameRows):
            source = self.rows.source(recipe, self._designs)
        else:
            source = self.rows.source(recipe)
        source.weight_type = self.plan.weight_type
        return source

    def _use(self, recipe: Recipe, source: Source) -> None:
        self.unweighted_recipe, self._built = recipe, source
        self.raw = source if self._unit == 1 else source.map(divide_weights, self._unit)

    @cached_property
    def strays(self) -> dict[str, Cap]:
        return find_strays(self.raw, self.unweighted_recipe, self.summary)

    def cap_strays(self) -> None:
        """Call this before the source is used."""
        if caps := self.strays:
            self.notices += [stray_notice(name, cap) for name, cap in caps.items()]
            recipe, self.strays = capped(self.unweighted_recipe, caps), {}
            self._use(recipe, self._source_of(recipe))

    @cached_property
    def _text_weighted(self) -> tuple[Recipe, Source]:
        recipe = self.unweighted_recipe
        if not recipe.texts:
            return recipe, self.raw
        weighting = learn_weighting(recipe.texts, self.raw)
        texts = {column.name: column for column in weighting.columns.values()}
        columns = tuple(texts.get(column.name, column) for column in recipe.columns)
        return replace(recipe, columns=columns), self.raw.map(weighting)

    @property
    def recipe(self) -> Recipe:
        return self._text_weighted[0]

    @property
    def source(self) -> Source:
        return self._text_weighted[1]

    @cached_property
    def class_weighted(self) -> Source:
        """What is fitted: `source`, with the user's `class_weight`."""
        transforms = self._class_weighting(self.source)
        return self.source.map(*transforms) if transforms else self.source

    def previewed(self) -> Scaling:
        """Return the means and deviations of some evenly spaced rows."""
        self._previewed = self._previewed or column_scaling(preview(self.source, PREVIEW_ROWS))
        return self._previewed

    @property
    def priors(self) -> Array | None:
        """The given priors, in the order of the classes."""
        priors, classes = self.settings.priors, self.recipe.target.classes
        if not isinstance(priors, Mapping):
            return None if priors is None else np.array(priors)
        given = self.by_class(priors, "priors")
        if lacking := [name for name in classes if name not in given]:
            raise InputError(f"priors needs a number for every class, and lacks {listed(lacking)}.")
        return np.array([given[name] for name in classes])

    def class_balance(self) -> list[Callable[[Block], Block]]:
        """Return what gives the classes the shares that the fit assumed, if not their own."""
        if (priors := self.priors) is None:
            return self._class_weighting(self.source)
        totals = self.source.totals.by_class
        return [ClassWeighting(priors / priors.sum() * totals.sum() / totals)]

    def by_class(self, numbers: Mapping[str, float], option: str) -> dict[Label, float]:
        """Key an option's numbers by the classes themselves, however the user spelt them."""
        target = self.unweighted_recipe.target
        classes = dict(zip(target.class_names, target.classes, strict=True))
        return {
            classes[find_level(name, target.class_names, target.name, f"A key of {option}")]: number
            for name, number in numbers.items()
        }

    def _class_weighting(self, source: Source) -> list[Callable[[Block], Block]]:
        given: Any = self.settings.class_weight
        if isinstance(given, Mapping):
            given = self.by_class(given, "class_weight")
            if not all(factor > 0 for factor in given.values()):
                raise InputError("class_weight must be above 0; filter the rows to drop a class.")
        return [] if given is None else [class_weighting(given, source)]

    def holdout(self, validation: Validation | None = None) -> Holdout:
        """Return the way to hold rows of `raw` out, as the settings have it."""
        recipe, settings = self.unweighted_recipe, self.settings
        relearn = self._relearn if recipe.texts or settings.class_weight else None
        if validation is None:
            dependence = dependence_in(self.rows, recipe, settings, self.raw.n_rows)
            filled = None
            if recipe.missing == "keep" and self.builder.missing_counts:
                filled = self._source_of(replace(recipe, missing="impute"))
            return Holdout(dependence, None, relearn, settings.random_state, filled)
        held_out = validation.source(recipe)
        held_out.weight_type = self.plan.weight_type
        return Holdout(Dependence(), per_observation(held_out)[0], relearn, settings.random_state)

    def _relearn(self, training: Source) -> Callable[[Block], Block]:
        texts = self.unweighted_recipe.texts
        transforms: list[Callable[[Block], Block]] = [
            learn_weighting(texts, training),
            *self._class_weighting(training),
        ]
        return partial(_in_turn, transforms)

    def training(self, origin: str, rule: Rule, log_likelihood: float | None) -> Training:
        found, average = measure_training_rows(
            self.source, self.recipe, rule, self.previewed, log_likelihood
        )
        return Training(
            origin,
            self.summary.n_read,
            self.summary.n_rows,
            tuple(self.summary.class_weights[name] for name in self.recipe.target.class_names),
            tuple(self.builder.left_out),
            self.builder.missing_counts,
            found * self._unit,
            average,
            self.plan.weight_type,
            self.n_sets,
        )

    def _learn_text(self, name: str) -> TextColumn:
        settings, counts = self.settings, spec_named(self.settings.model).has_independent_columns
        check_size(settings.text_options.n_features or 0, len(self.builder.all.class_weights))
        if n_empty := self.summary.summaries[name].n_missing:
            message = f"{name!r} has no text in {counted(n_empty, 'row')}, taken as empty."
            self.notices.append(Notice("missing", (name,), message))
        options = settings.text_options
        if self.summary.is_multilabel:
            from linsep.features.text.for_labels import measure_text, options_for_labels

            sizes = self.rows.scan(measure_text, name)
            options = options_for_labels(options, sizes, len(self.summary.class_weights))
        if isinstance(self.rows, FrameRows):
            learn = partial(learn_text_column, n_jobs=settings.n_jobs, counts=counts)
            column, self._designs[name] = self.rows.scan(_of_text, learn, name, self.plan, options)
            return column
        count = partial(summarise_text, budget=memory_budget(settings.memory) // 8)
        found = self.rows.scan(_of_text, count, name, self.plan, options)
        if found.outgrew_budget:
            message = f"The vocabulary of {name!r} outgrew the memory budget, so it is hashed."
            self.notices.append(Notice("hashing", (name,), message))
        return found.column(counts)


@dataclass(frozen=True)
class Result:
    """What the fit of any model gives."""

    prepared: Prepared
    fit: Fit
    choice: PenaltyChoice | None = None
    estimates: Estimates | None = None
    notices: tuple[Notice, ...] = ()
    posterior: Covariance | None = None


def _in_turn(transforms: list[Callable[[Block], Block]], block: Block) -> Block:
    for transform in transforms:
        block = transform(block)
    return block


def _of_text(frame: pl.DataFrame, function: Any, name: str, plan: Plan, options: Any) -> Any:
    kept = kept_rows(frame, plan.target, plan.weights, plan.complete_in)
    rows = only(frame, kept)
    with among(kept):
        weight = response_of(plan.target).row_weights(rows, read_weights(rows, plan.weights))
        return function(rows[name], options, weight if plan.weight_type == "counts" else None)


def _row_notices(builder: RecipeBuilder, missing: Missing, learns_curves: bool) -> list[Notice]:
    rows, target, notices = builder.all, builder.plan.target, []
    if rows.n_unlabelled:
        names = " or ".join(map(repr, [target.name, *target.sets]))
        message = f"Left out {counted(rows.n_unlabelled, 'row')} with no value in {names}."
        notices.append(Notice("unlabelled", target.variables, message))
    if n_weightless := rows.n_read - rows.n_unlabelled - rows.n_rows:
        message = f"Left out {counted(n_weightless, 'row')} with a weight or count of 0."
        notices.append(Notice("weights", (), message))
    if not builder.missing_counts:
        return notices
    names = _counts(builder.missing_counts)
    if missing == "drop":
        kept = builder.complete.class_weights
        lost = {
            name: weight - kept.get(name, 0) for name, weight in sorted(rows.class_weights.items())
        }
        n_lost = rows.n_rows - builder.complete.n_rows
        message = (
            f"Left out {counted(n_lost, 'row')} of {rows.n_rows:,} for missing values in {names}. "
            f"Their outcomes were {_counts(lost)}."
        )
    elif missing == "impute" and (learns_curves or builder.formula.smooths):
        message = f"The missing values of {names} have an effect of their own."
    elif missing == "impute":
        fillings = {
            "a level of their own"
            if builder.kinds[name] == "categorical"
            else "the mean and an indicator"
            for name in builder.missing_counts
        }
        message = f"Filled in the missing values of {names} with {', or '.join(sorted(fillings))}."
    else:
        message = f"Skipped the missing values of {names}; their rows count in the other columns."
    return [*notices, Notice("missing", tuple(builder.missing_counts), message)]


def _counts(counts: dict[str, Any]) -> str:
    """`listed` would put a plain string in quotes."""
    return listed([UserString(f"{name!r} ({counted(round(n, 9))})") for name, n in counts.items()])
