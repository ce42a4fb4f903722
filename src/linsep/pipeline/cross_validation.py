"""Honest metrics from one table: each row is predicted by a model that was fitted without it."""

from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from time import perf_counter
from typing import NamedTuple

import numpy as np
import polars as pl

from linsep.base.arrays import Array, concatenate_each
from linsep.base.errors import InputError
from linsep.base.notices import Notice, listed
from linsep.classifiers.catalogue import DEFAULT_MODEL
from linsep.designs import Dense
from linsep.features.blocks import labelled_block, training_rows
from linsep.features.responses import response_of
from linsep.features.roles import Roles
from linsep.features.usable_rows import read_weights
from linsep.folds import Folds
from linsep.metrics.cases import Cases
from linsep.metrics.sums import MetricSums
from linsep.model.fitted import Fitted
from linsep.model.recipe.recipe import Recipe
from linsep.model.settings import Settings
from linsep.pipeline.fit_steps import fit_rows, recipe_builder, settings_to_refit
from linsep.pipeline.results.evaluation import (
    Sampling,
    Totals,
    evaluation_of,
    score,
    unscored_notice,
)
from linsep.pipeline.rows.memory import FrameRows, holds_its_text
from linsep.pipeline.training import Prepared
from linsep.present.evaluation import PrintableEvaluation
from linsep.readers import Table
from linsep.selection.cross_fit import Split, cross_fit
from linsep.sources.budget import Memory, memory_budget
from linsep.sources.source import Block, Source, add_up


@dataclass(frozen=True)
class HeldOut:
    """A model's predictions for held-out rows, which come in the same order for every model."""

    sums: MetricSums
    cases: list[Cases]
    weight: Array
    loss: Array
    is_right: Array
    group: Array | None
    are_counts: bool
    seconds: float  # of one fit, on average
    model: Fitted  # the last fold's


class FoldFit(NamedTuple):
    model: Fitted
    seconds: float
    cases: list[Cases]


class FoldedTable:
    """A table in memory, with the share of each usable row that each fold trains on and scores."""

    table: Table
    roles: Roles
    frame: pl.DataFrame
    rows: Array  # those with a label and some weight
    groups: Array | None  # of those rows
    shares: list[list[Array]]  # of those rows: for each fold, in training and held out
    is_scored: Array
    notices: list[Notice]

    def __init__(self, table: Table, roles: Roles, settings: Settings, n_folds: int) -> None:
        if not isinstance(n_folds, Integral) or n_folds < 2:
            raise InputError(f"cv is the number of folds, 2 or more, not {n_folds!r}.")
        too_large = InputError(
            f"Cross-validation needs all of {table.name} in memory. Raise the memory budget, "
            "or evaluate on a separate file, which is read in batches."
        )
        if table.memory_needed() > memory_budget(settings.memory):
            raise too_large
        self.table, self.frame = table, table.frame(roles.wanted)
        # Folds are drawn from the rows' features, which are the same whichever model is fitted.
        rows = FrameRows(self.frame, settings.n_jobs, table.where, settings.memory)
        if not holds_its_text(rows, settings):
            raise too_large
        # But only an ordinal model takes an offset for more than two classes.
        model = DEFAULT_MODEL if roles.formula.offset is None else settings.model
        neutral = replace(settings, model=model, missing="impute", class_weight=None)
        builder, weight_notices = recipe_builder(rows, roles, neutral, table)
        # Levels are coded once for all folds. The outcome's would pass for a declared order.
        self.frame = rows.frame.with_columns(self.frame[list(roles.plan.target.variables)])
        prepared = Prepared(rows, builder, neutral, "prediction")
        recipe, dependence = prepared.unweighted_recipe, prepared.holdout().dependence
        self.roles = replace(roles, plan=builder.plan)  # so that each fold reads the weights alike
        self.rows = np.flatnonzero(training_rows(recipe, self.frame))
        response = response_of(recipe.target)
        source, seed = prepared.raw, settings.random_state
        folds = Folds(source, int(n_folds), seed, dependence, whole_rows=response.is_grouped)
        if not folds.folds or folds.count.cases.sum() < n_folds:
            raise InputError(
                f"{table.name} has too few labelled rows or groups for {n_folds} folds."
            )

        # A row goes where its first case of any weight goes.
        whole = _labels_and_weights(source)
        stands_for = response.leading_cases(whole.weights)
        listings = (fold.listing(source) for fold in folds.folds)
        self.shares = [[share[stands_for] for share in fold.shares(whole)] for fold in listings]
        self.groups = None if dependence.groups is None else dependence.groups[stands_for]
        self.is_scored = np.any([scores for _, scores in self.shares], axis=0)
        unscored = self.frame.height - len(self.rows)
        self.notices = [
            *unscored_notice(unscored, recipe.target, recipe.weights),
            *weight_notices,
            *self._notices(np.asarray(source.classes)[whole.class_codes[stands_for]], settings),
            *([] if len(self.shares) == n_folds else folds.notices("cross-validate")),
        ]

    def _notices(self, labels: Array, settings: Settings) -> list[Notice]:
        if settings.time is not None:
            n_scored = int(self.is_scored.sum())
            message = f"{n_scored:,} rows were predicted, each by a model of earlier rows alone."
        elif not self.is_scored.all():
            rare = listed(np.unique(labels[~self.is_scored]).tolist())
            message = f"The rows of {rare} are too few to hold out, so they were not evaluated."
        else:
            return []
        return [Notice("folds", (), message)]

    def held_out(self, settings: Settings, columns: pl.DataFrame | None = None) -> HeldOut:
        """The cases carry `columns`, which are of all the table's rows."""
        fit = partial(self.fit_fold, settings, columns=columns)
        return self.gathered(cross_fit(self.splits(settings), fit, title=settings.model))

    def fit_fold(
        self,
        settings: Settings,
        training: FrameRows,
        test: FrameRows,
        columns: pl.DataFrame | None = None,
    ) -> FoldFit:
        began = perf_counter()
        # A fit recodes the columns of its rows, which other models may share.
        model = fit_rows(copy(training), self.roles, settings, self.table, infer=False)
        model.require_single_label("Comparing models")
        seconds = perf_counter() - began
        cases = test.scan(_scored, model.recipe, model, self.position, columns)
        return FoldFit(model, seconds, cases)

    def gathered(self, fits: list[FoldFit]) -> HeldOut:
        model, cases = fits[-1].model, add_up(fit.cases for fit in fits)
        sums = add_up(MetricSums.of(each, len(model.classes)) for each in cases)
        weight, loss, is_right, row = concatenate_each(map(_by_row, cases))
        if not model.recipe.target.sets:  # of which only those with both outcomes are scored
            sums = replace(sums, n_rows=int(self.is_scored.sum()))
        return HeldOut(
            sums,
            cases,
            weight,
            loss,
            is_right,
            None if self.groups is None else self.groups[np.searchsorted(self.rows, row)],
            self.roles.plan.weight_type == "counts",
            float(np.mean([fit.seconds for fit in fits])),
            model,
        )

    def splits(self, settings: Settings) -> list[Split[FrameRows]]:
        """The held-out rows have one more column: their `position`."""
        return [partial(self._split, settings, *shares) for shares in self.shares]

    def _split(
        self, settings: Settings, trains: Array, scores: Array
    ) -> tuple[FrameRows, FrameRows]:
        training, test = self._part(trains, settings), self._part(scores, settings)
        test.frame = test.frame.with_columns(pl.Series(self.position, self.rows[scores > 0]))
        return training, test

    @property
    def position(self) -> str:
        """A name for the held-out rows' positions that is longer than any column's."""
        return max(self.frame.columns, key=len) + " position"

    def _part(self, share: Array, settings: Settings) -> FrameRows:
        rows, share = self.rows[share > 0], share[share > 0]
        frame, name = self.frame[rows], self.roles.plan.weights
        if (share < 1).any() and (counts := read_weights(frame, name)) is not None:
            frame = frame.with_columns(pl.Series(name, np.round(counts * share)))
        return FrameRows(
            frame, settings.n_jobs, lambda row: self.table.where(int(rows[row])), settings.memory
        )


def _labels_and_weights(source: Source) -> Block:
    """Return all rows without their features, which may not fit in memory."""
    parts = source.sum_over(lambda block: [(block.label, block.weights)])
    label, weight = concatenate_each(parts)
    return Block(Dense(np.empty((len(label), 0))), label, weight)


def _by_row(cases: Cases) -> tuple[Array, Array, Array, Array]:
    assert cases.losses is not None
    assert cases.row is not None
    return cases.weights, cases.losses[0], cases.label == cases.predicted, cases.row


def _scored(
    frame: pl.DataFrame, recipe: Recipe, model: Fitted, position: str, columns: pl.DataFrame | None
) -> list[Cases]:
    row = frame[position].to_numpy()
    return [
        score(model, labelled_block(recipe, frame), row, None if columns is None else columns[row])
    ]


def folded_like(
    model: Fitted, table: Table, n_folds: int, groups: str | None, memory: Memory
) -> tuple[Settings, FoldedTable]:
    """Prepare to refit with a model's settings, from the columns that it uses and no others."""
    model.require_own_fit("Cross-validation")
    settings = replace(model.settings, memory=memory)
    if groups is not None:
        settings = replace(settings, groups=groups, cluster=None)
    settings, roles = settings_to_refit(model, settings)
    return settings, FoldedTable(table, roles, settings, n_folds)


def cross_validate(
    model: Fitted,
    table: Table,
    n_folds: int,
    groups: str | None = None,
    memory: Memory = None,
    sampling: Sampling | None = None,
) -> PrintableEvaluation:
    settings, folded = folded_like(model, table, n_folds, groups, memory)
    sampling = sampling or Sampling.of(model, table)
    notices = [*table.notices, *folded.notices]  # before another reading starts them anew
    result = folded.held_out(settings, table.frame(sampling.columns) if sampling.columns else None)
    if result.model.classes != model.classes:
        raise InputError(
            f"{table.name} has the classes {listed(result.model.classes)}, where the model has "
            f"{listed(model.classes)}."
        )
    cases = result.cases.copy
    totals = Totals(model.recipe, result.sums, cases, sampling, "cross-validated", notices)
    return evaluation_of(model, totals)
