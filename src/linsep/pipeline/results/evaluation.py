"""Evaluating a model on labelled rows."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import starmap
from typing import Any, NamedTuple, cast

import numpy as np
import polars as pl

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.base.notices import Notice, listed
from linsep.base.row_errors import among, located
from linsep.features.blocks import labelled_block, training_rows
from linsep.features.cells import as_names
from linsep.features.footprint import Footprint
from linsep.features.frames import read_columns
from linsep.features.responses import MOST_CLASSES, Labels, response_of
from linsep.features.usable_rows import kept_rows, only
from linsep.inference.average_row import log_likelihood
from linsep.inference.scenarios import sources_of
from linsep.metrics.base import Rows
from linsep.metrics.cases import Cases, ScoredRows
from linsep.metrics.sums import MetricSums
from linsep.model.fitted import Fitted
from linsep.model.recipe.recipe import Recipe
from linsep.model.recipe.target import Target
from linsep.model.rules import LinearRule
from linsep.objective.families import family_of
from linsep.pipeline.results.prediction import UnusualValues, numbered_batches
from linsep.present.evaluation import PrintableEvaluation
from linsep.present.text import counted
from linsep.readers import Table
from linsep.sources.budget import Memory, memory_budget
from linsep.sources.source import Block, add_up

# An evaluation keeps its scored cases up to these sizes. Beyond, intervals read the table again.
_KEPT_SHARE, _MOST_KEPT_BYTES = 1 / 8, 2**27
_ON_TRAINING_ROWS = Notice(
    "training-scores",
    (),
    "For an honest estimate, use other rows, or cross-validate with cv=5 (--cv 5).",
)


def coarsest_groups(recipe: Recipe) -> tuple[str, ...]:
    """Return the columns of the random intercept with the fewest groups, if there is one."""
    terms = sorted((term for term in recipe.terms if term.is_random), key=lambda t: t.n_products)
    return tuple(sorted(sources_of(recipe, terms[0].variables))) if terms else ()


@dataclass(frozen=True)
class Sampling:
    """The columns that say how scored rows were sampled, and those that `by` segments them by."""

    cluster: tuple[str, ...] = ()
    strata: str | None = None
    by: tuple[str, ...] = ()
    notices: tuple[Notice, ...] = ()

    @classmethod
    def of(
        cls, model: Fitted, table: Table, cluster: str | None = None, by: Sequence[str] = ()
    ) -> "Sampling":
        """Take the fit's design, as far as the table has its columns. `cluster` overrides it."""
        settings, recipe, notices = model.settings, model.recipe, []
        strata = settings.strata if settings.strata in table.columns else None
        if cluster is None and (own := settings.error_cluster) in table.columns:
            cluster = own
        elif cluster is None and own is not None:
            message = (
                f"{table.name} has no column {own!r}, so intervals take its rows as independent."
            )
            notices.append(Notice("clusters", (own,), message))
        unit = (recipe.target.sets or coarsest_groups(recipe)) if cluster is None else (cluster,)
        is_counted = recipe.weights is not None or response_of(recipe.target).is_grouped
        if not unit and is_counted and model.training.weight_type == "counts":
            strata = None  # whose units would be rows, where these stand for many cases
        sampling = cls(unit, strata, tuple(by), tuple(notices))
        table.reading_as(as_levels=set(sampling.columns).difference(recipe.training_inputs))
        return sampling

    @property
    def columns(self) -> list[str]:
        names = *self.cluster, self.strata, *self.by
        return list(dict.fromkeys(name for name in names if name is not None))

    def of_cases(self, batches: Any, are_counts: bool, is_matched: bool = False) -> ScoredRows:
        design = self.cluster, self.strata, self.notices
        return ScoredRows(batches, are_counts, *design, is_matched=is_matched)


class KeptCases:
    """Holds the batches of scored cases, unless they grow large."""

    def __init__(self, budget: int) -> None:
        self._room = min(_KEPT_SHARE * budget, _MOST_KEPT_BYTES)
        self._batches: list[Any] = []

    def add(self, cases: Any) -> None:
        self._room -= cases.n_bytes
        self._batches.append(cases)
        if self._room < 0:
            self._batches.clear()

    def or_else(self, again: Callable[[], Iterable[Any]]) -> Callable[[], Iterable[Any]]:
        return self._batches.copy if self._room >= 0 else again


class Labelled(NamedTuple):
    """The rows of one batch that have a label and a weight."""

    rows: pl.DataFrame
    block: Block
    position: Array  # in the table
    columns: pl.DataFrame | None  # those of the `Sampling`
    usable: Array  # whether a fit would use the row
    unknown: pl.Series | None  # the labels that the model lacks, if any


class Totals(NamedTuple):
    """What a pass over a table found. `batches` gives its cases again."""

    recipe: Recipe  # by which the rows were read, which may lack the fit's weights
    sums: Any
    batches: Callable[[], Iterable[Any]]
    sampling: Sampling
    rows: Rows
    notices: list[Notice]


def add_up_table(
    model: Fitted,
    table: Table,
    memory: Memory,
    sampling: Sampling,
    cases_of: Callable[[Fitted, Labelled], tuple[Any, float]],
    sums_of: Callable[[Any], Any],
) -> Totals:
    """`cases_of` also gives the usable rows' log-likelihood, which tells the training rows."""
    recipe, budget = model.recipe.for_new_rows(table.columns), memory_budget(memory)
    read = partial(_labelled_batches, recipe, table, sampling.columns, budget)
    unusual, kept = UnusualValues(recipe), KeptCases(budget)

    def tally(n_read: int, batch: Labelled) -> tuple[Any, int, int, int, float]:
        cases, likelihood = cases_of(model, batch)
        kept.add(cases)
        return sums_of(cases), n_read, batch.rows.height, int(batch.usable.sum()), likelihood

    def again(scorer: Fitted) -> Iterator[tuple[Any, float]]:
        return (cases_of(scorer, batch) for _, batch in read(UnusualValues(recipe)))

    sums, n_read, n_scored, n_usable, likelihood = add_up(starmap(tally, read(unusual)))
    if not n_scored:
        needs = " and ".join(_needs(recipe.target, recipe.weights))
        raise InputError(f"No row of {table.name} has {needs}, so none can be evaluated.")
    unscored = unscored_notice(n_read - n_scored, recipe.target, recipe.weights)
    notices = [*table.notices, *unusual.notices, *unscored]
    if model.recalibration is not None and n_usable == model.training.n_rows:
        from linsep.pipeline.results.recalibration import as_fitted

        likelihood = sum(each for _, each in again(as_fitted(model)))
    if is_training := model.training.may_match(n_usable, likelihood):
        notices.insert(0, _ON_TRAINING_ROWS)
    if _recalibrated_on(model, n_scored, sums.log_loss):
        message = "These rows recalibrated the model, so it is calibrated on them by construction."
        notices.insert(0, Notice("recalibration", (), message))
    batches = kept.or_else(lambda: (cases for cases, _ in again(model)))
    return Totals(recipe, sums, batches, sampling, "training" if is_training else "new", notices)


def evaluate(
    model: Fitted, table: Table, memory: Memory = None, sampling: Sampling | None = None
) -> PrintableEvaluation:
    model.require_single_label("This evaluation")
    n_classes, budget, unknown = len(model.classes), memory_budget(memory), set[str]()

    def sums_of(cases: Cases) -> MetricSums:
        if cases.unknown is not None and len(unknown) < MOST_CLASSES:
            unknown.update(cases.unknown[cases.label == n_classes])
        return MetricSums.of(cases, n_classes, budget)

    sampling = sampling or Sampling.of(model, table)
    totals = add_up_table(model, table, memory, sampling, _cases, sums_of)
    if model.recipe.target.sets and not totals.sums.n_rows:
        raise InputError(
            f"No matched set of {table.name} has both a case and a control to evaluate."
        )
    totals.notices.extend(_unknown_notice(sorted(unknown), totals.sums, model.recipe.target))
    return evaluation_of(model, totals)


def _recalibrated_on(model: Fitted, n_rows: int, loss: float) -> bool:
    if (record := model.recalibration) is None or record.n_rows != n_rows:
        return False
    return math.isclose(-loss, record.log_likelihood, rel_tol=1e-8)


def score(model: Fitted, block: Block, row: Array, columns: pl.DataFrame | None = None) -> Cases:
    """Score a block, given the position and some `columns` of each row that its cases are of."""
    if block.sets is None:
        log_proba, weight = model.rule.log_proba(block.design, block.offset), block.weight
    else:
        log_proba, weight = _within_sets(cast(LinearRule, model.rule), block, block.sets)
    by_case = response_of(model.recipe.target).row_of_each_case(len(row))
    return Cases.of(
        block.label,
        model.decide(np.exp(log_proba)),
        log_proba.shape[1],
        log_proba=log_proba,
        weight=weight,
        row=row[by_case],
        columns=None if columns is None else columns[by_case],
    )


def _within_sets(rule: LinearRule, block: Block, sets: Array) -> tuple[Array, Array]:
    """A row's chance is given how many cases its set has. A set of one class gets no weight."""
    slope = family_of(rule).row_terms(block, rule.parameters)[1].slope
    miss = np.abs(slope).clip(np.finfo(float).tiny, 1 - np.finfo(float).epsneg)
    proba = np.where(block.label[:, np.newaxis] == [0, 1], 1 - miss, miss)
    n_cases = np.bincount(sets, block.label)
    is_mixed = (n_cases > 0) & (n_cases < np.bincount(sets))
    return np.log(proba), np.where(is_mixed[sets], block.weights, 0)


def unscored_notice(n_rows: int, target: Target, weights: str | None) -> list[Notice]:
    message = f"Left out {counted(n_rows, 'row')} without {' or '.join(_needs(target, weights))}."
    return [Notice("unlabelled", (), message)] if n_rows else []


def _needs(target: Target, weights: str | None) -> list[str]:
    """What a row must have to be scored."""
    needs = [response_of(target).noun]
    if target.sets:
        needs.append("a set")
    return needs if weights is None else [*needs, "a weight"]


def _labelled_batches(
    recipe: Recipe, table: Table, columns: list[str], budget: int, unusual: UnusualValues
) -> Iterator[tuple[int, Labelled]]:
    """Yield each batch after the number of rows that were read for it."""
    wanted = [*recipe.training_inputs, *columns]
    for start, frame in numbered_batches(table, wanted, budget, Footprint(recipe)):
        with located(table.where, start):
            labelled = kept_rows(frame, recipe.target, recipe.weights)
            rows = only(frame, labelled)
            with among(labelled):
                values = read_columns(recipe, rows)
                unusual.count(rows, values)
                codes, unknown = _codes(recipe, rows)
                block = labelled_block(recipe, rows, values, codes)
            usable = training_rows(recipe, rows)
        position, own = start + np.flatnonzero(labelled), rows[columns] if columns else None
        yield frame.height, Labelled(rows, block, position, own, usable, unknown)


def _cases(model: Fitted, batch: Labelled) -> tuple[Cases, float]:
    block, in_fit = batch.block, response_of(model.recipe.target).for_each_case(batch.usable)
    cases = score(model, block, batch.position, batch.columns)
    if batch.unknown is not None:
        cases = _with_unknown(cases, batch.unknown, len(model.classes))
    if block.sets is not None:  # a set's likelihood is no sum over its rows
        return cases, log_likelihood(block.take(np.flatnonzero(in_fit)), model.rule)
    loss = cases.weighted_loss
    return cases, -float((loss if in_fit.all() else loss[in_fit[block.weights > 0]]).sum())


def _codes(recipe: Recipe, rows: pl.DataFrame) -> tuple[Array | None, pl.Series | None]:
    """Return the rows' classes, with 0 for a label that the model lacks; and any such labels."""
    response = response_of(recipe.target)
    if not isinstance(response, Labels) or recipe.target.sets:
        return None, None
    codes = response.known_codes(rows).astype(np.intp)
    if codes.min(initial=0) >= 0:
        return codes, None
    return codes.clip(0), as_names(response.labels(rows)).set(pl.Series(codes >= 0), None)


def _with_unknown(cases: Cases, names: pl.Series, n_classes: int) -> Cases:
    is_known = names.is_null().to_numpy()
    label = np.where(is_known, cases.label, n_classes)
    losses = np.where(is_known, cast(Array, cases.losses), 0)
    return cases._replace(label=label, losses=losses, unknown=names.to_numpy())


def _unknown_notice(names: Sequence[str], sums: MetricSums, target: Target) -> list[Notice]:
    if not names:
        return []
    if not sums.confusion.any():
        raise InputError(
            f"Each label in column {target.name!r}, such as {names[0]!r}, is none of the model's "
            f"classes: {listed(target.classes)}."
        )
    share = sums.unknown.sum() / (sums.unknown.sum() + sums.confusion.sum())
    message = (
        f"Training had no class {listed(names)}. Those rows ({share:.1%}) count as predicted "
        "wrongly, and are left out of the losses and of the classes' curves."
    )
    return [Notice("unseen-label", (target.name,), message)]


def evaluation_of(model: Fitted, totals: Totals) -> PrintableEvaluation:
    recipe, sums, batches, sampling, rows, notices = totals
    if is_grouped := response_of(recipe.target).is_grouped:
        sums = replace(sums, n_rows=round(sums.confusion.sum()))
    are_counts = model.training.weight_type != "sampling" and not (sums.confusion % 1).any()
    are_counts |= recipe.weights is None and not is_grouped
    scored = sampling.of_cases(batches, are_counts, bool(recipe.target.sets))
    if model.threshold is not None:
        message = f"A row is predicted positive if its probability is above {model.threshold:.4g}."
        notices = [*notices, Notice("threshold", (), message)]
    plain = sums.evaluation(model.classes, rows=rows, scored=scored)
    plain = replace(plain, notices=tuple(notices), abstain_below=model.abstain_below)
    return PrintableEvaluation(**vars(plain))
