"""Honest scores from one table: each row is scored by a model that was fitted without it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from numbers import Integral
from time import perf_counter

import numpy as np
import polars as pl

from linsep.api.evaluation import score, unscored_notice
from linsep.api.fit_steps import fit_rows
from linsep.api.model import Model
from linsep.api.rows import FrameRows
from linsep.api.settings import Settings
from linsep.base.errors import InputError
from linsep.base.notices import Notice, listed
from linsep.base.progress import listening, report_progress
from linsep.data.budget import memory_budget
from linsep.data.designs import Array
from linsep.data.readers import Table
from linsep.data.sources import add_up
from linsep.features.cells import factorise
from linsep.features.errors import located
from linsep.features.roles import Roles
from linsep.features.target import kept_rows, read_weights
from linsep.selection.folds import dealt_shares, fold_numbers
from linsep.selection.metrics import Tally


@dataclass(frozen=True)
class HeldOut:
    """A model's scores on held-out rows, which come in the same order for every model."""

    tally: Tally
    weight: Array
    loss: Array
    is_right: Array
    group: Array | None
    seconds: float  # of one fit, on average
    model: Model  # the last fold's


class Folds:
    """A table in memory, with the share of each row that each fold holds out."""

    table: Table
    roles: Roles
    frame: pl.DataFrame
    weight: Array | None  # of every row in the frame
    rows: Array  # those with a label and some weight
    groups: Array | None  # of those rows
    shares: Array  # of those rows, with a column for each fold
    notices: list[Notice]

    def __init__(
        self, table: Table, roles: Roles, settings: Settings, n_folds: int, groups: str | None
    ) -> None:
        if not isinstance(n_folds, Integral) or n_folds < 2:
            raise InputError(f"cv is the number of folds, 2 or more, not {n_folds!r}.")
        if table.memory_needed() > memory_budget(settings.memory):
            raise InputError(
                f"Cross-validation needs all of {table.name} in memory. Raise the memory budget, "
                "or evaluate on a separate file, which is read in batches."
            )
        self.table, self.roles = table, roles
        self.frame = table.frame(list(dict.fromkeys([*roles.wanted, *filter(None, [groups])])))
        target = roles.plan.target
        with located(table.where):
            self.rows = np.flatnonzero(kept_rows(self.frame, target, roles.plan.weights))
            self.weight = read_weights(self.frame, roles.plan.weights)
        self.notices = unscored_notice(
            self.frame.height - len(self.rows), target, roles.plan.weights
        )
        names: list[str | None] = []
        label = np.zeros(self.frame.height, np.intp)
        if not target.counts:
            names, label = factorise(self.frame[target.name])
        self.groups = None if groups is None else factorise(self.frame[groups])[1][self.rows]
        self.shares = self._deal(label[self.rows], n_folds, settings.random_state)

        # A class that one fold would hold out whole could not be learned, so it stays in.
        label = label[self.rows]
        left = np.array([np.bincount(label, 1 - share) for share in self.shares.T])
        stays = (left == 0).any(axis=0)[label]
        if stays.all():
            raise InputError(f"{table.name} has too few labelled rows to cross-validate.")
        if stays.any():
            self.shares[stays] = 0
            rare = listed([names[code] for code in np.unique(label[stays])])
            message = f"The rows of {rare} are too few to hold out, so they were not scored."
            self.notices.append(Notice("folds", (), message))

    def _deal(self, label: Array, n_folds: int, seed: int) -> Array:
        weight = np.ones(len(label)) if self.weight is None else self.weight[self.rows]
        are_counts = bool((weight == np.round(weight)).all())
        if (weight.sum() if are_counts else len(label)) < n_folds:
            raise InputError(f"{self.table.name} has too few labelled rows for {n_folds} folds.")
        if are_counts and self.groups is None and weight.max() > 1:
            # A count stands for so many rows, which fall into different folds.
            return dealt_shares(
                label, weight.astype(np.int64), n_folds, np.random.default_rng(seed)
            )
        return fold_numbers(label, n_folds, seed, self.groups)[:, np.newaxis] == np.arange(n_folds)

    def held_out(self, settings: Settings) -> HeldOut:
        tallies, per_row, seconds = [], [], []
        for training, test in self._splits(settings):
            began = perf_counter()
            with listening(lambda message: None):
                model = fit_rows(training, self.roles, settings, self.table.name, infer=False)
            seconds.append(perf_counter() - began)
            block = test.scan(model.recipe.labelled_block)
            tally, loss, is_right = score(model, block)
            tallies.append(tally)
            per_row.append((block.weights, loss, is_right))
        weight, loss, is_right = (np.concatenate(part) for part in zip(*per_row, strict=True))
        tally = add_up(tallies)
        if not model.recipe.target.counts:
            tally = replace(tally, n_rows=int(self.shares.any(axis=1).sum()))
        scored, group = weight > 0, None
        if self.groups is not None:
            in_order = self.groups[np.nonzero(self.shares.T)[1]]
            group = in_order.repeat(len(weight) // len(in_order))[scored]
        mean_seconds = float(np.mean(seconds))
        return HeldOut(
            tally, weight[scored], loss[scored], is_right[scored], group, mean_seconds, model
        )

    def _splits(self, settings: Settings) -> Iterator[tuple[FrameRows, FrameRows]]:
        for number, share in enumerate(self.shares.T, 1):
            report_progress(f"{settings.model}: fold {number} of {self.shares.shape[1]}")
            if share.any():
                yield self._part(1.0 - share, settings), self._part(1.0 * share, settings)

    def _part(self, share: Array, settings: Settings) -> FrameRows:
        rows, share = self.rows[share > 0], share[share > 0]
        frame = self.frame[rows]
        if self.weight is not None and (share < 1).any():
            counts = np.round(self.weight[rows] * share)
            frame = frame.with_columns(pl.Series(self.roles.plan.weights, counts))
        return FrameRows(frame, settings.n_jobs, lambda row: self.table.where(int(rows[row])))


def cross_validate(
    model: Model, table: Table, n_folds: int, groups: str | None
) -> tuple[Tally, list[Notice]]:
    """Refit with a model's settings, from the columns that it uses and no others."""
    settings, used = model.settings, model.recipe.training_inputs
    groups = groups or settings.groups
    if groups not in used:  # then it may keep rows together in the folds that choose C, too
        settings = replace(settings, groups=groups)
    columns = [*used, *filter(None, [settings.groups])]
    settings = settings.within(columns)
    roles = settings.roles(columns)
    folds = Folds(table, roles, settings, n_folds, groups)
    result = folds.held_out(settings)
    if result.model.classes != model.classes:
        raise InputError(
            f"{table.name} has the classes {listed(result.model.classes)}, where the model has "
            f"{listed(model.classes)}."
        )
    return result.tally, folds.notices
