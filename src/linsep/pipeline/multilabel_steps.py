"""A table whose target is a list of labels. Held-out rows choose C and the thresholds."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.base.notices import Notice, listed
from linsep.base.progress import report_progress
from linsep.classifiers.multilabel import Multilabel, first_label_likelihood, label_shares, varies
from linsep.classifiers.specs.glm import Glm
from linsep.designs import Sparse, parts_of
from linsep.features.builder import RecipeBuilder
from linsep.model.fitted import Fitted
from linsep.model.record import PenaltyChoice
from linsep.model.rules import LinearRule
from linsep.model.settings import Settings
from linsep.objective.families import LOGISTIC
from linsep.pipeline.bins import with_bins
from linsep.pipeline.column_checks import code_notices, leak_notices
from linsep.pipeline.penalised import spec_for, with_gap
from linsep.pipeline.rows.memory import TableRows
from linsep.pipeline.settings import spec_of
from linsep.pipeline.training import Prepared, Validation
from linsep.selection.cross_fit import Split, cross_fit
from linsep.selection.path import nearest
from linsep.selection.thresholds import N_BINS, best_thresholds, count_scores
from linsep.selection.tuning import tune
from linsep.solvers.constants import LABELS_AT_ONCE
from linsep.solvers.table import DENSE_LABELS, DUAL_LABELS
from linsep.sources.label_sets import one_label, with_labels
from linsep.sources.source import Block, MemorySource, Source

# So many held-out rows settle the three numbers that they choose: C, and the thresholds' line.
_ENOUGH_ROWS = 1200
# Held-out scores settle long before the objective does, and soonest in dual ascent.
_ROUGH_TOL, _ROUGH_TOL_OF_DUAL = 3e-3, 0.1
# So many labels choose C where each takes a fit of its own.
_SAMPLED_ALONE = 8
_FEW_ROWS = 5
# So many of the commonest labels are searched for a column that gives them away.
_CHECKED_LABELS = 32


def fit_multilabel_table(
    rows: TableRows,
    builder: RecipeBuilder,
    settings: Settings,
    validation: Validation | None,
    origin: str,
    notices: tuple[Notice, ...],
) -> Fitted:
    choice = _penalty_choice(settings, builder)
    prepared = Prepared(rows, builder, settings, "prediction", is_penalised=choice.is_penalised)
    if choice.C is None:
        prepared.cap_strays()
    recipe = prepared.unweighted_recipe
    if not recipe.n_columns:
        raise InputError("A target of lists needs at least one feature.")
    names = recipe.target.class_names
    spec = Multilabel.like(spec_for(settings, recipe, choice), names)
    splits: list[Split[Source]] = []
    if choice.C is None or settings.costs is None:
        enough = np.inf if settings.one_se else _ENOUGH_ROWS
        found = prepared.holdout(validation).splits(prepared.raw, "choose thresholds", enough)[0]
        splits = [cache(partial(_ready, split)) for split in found]
    solver = spec.batch_solver(splits[0]()[0]) if splits else None
    rough_tol = _ROUGH_TOL_OF_DUAL if solver == DUAL_LABELS else _ROUGH_TOL
    rough = replace(spec, tol=max(spec.tol, rough_tol))
    frequency = np.array([prepared.summary.class_weights[name] for name in names])
    # Each stage starts from the one before, where models are small enough to keep two.
    start = None
    if solver == DENSE_LABELS:
        start = _neutral_rule(frequency / prepared.summary.total_weight, recipe.n_columns)
    if choice.C is None:
        choice = replace(choice, C=_choose_c(rough, splits, settings.one_se, start))
        if validation is None:
            choice = replace(choice, n_folds=len(splits))
        else:
            choice = replace(choice, validation=validation.name)
    assert choice.C is not None

    if settings.threshold is None:
        count = partial(_held_out_counts, rough.at(choice.C), start)
        counts = sum(cross_fit(splits, count, title="Choosing thresholds"), _no_counts(spec))
        thresholds = best_thresholds(counts, frequency)
    else:
        thresholds = np.full(len(names), settings.threshold)
    report_progress("Fitting")
    fit = spec.at(choice.C).fit(_joined(prepared.source), start=start)
    lacks_folds = not splits and settings.costs is None
    signature = prepared.source.sum_over(first_label_likelihood, fit.rule)
    model = Fitted(
        prepared.recipe,
        fit.rule,
        replace(settings, scheduler=None, memory=None),
        with_gap(choice, fit, spec),
        prepared.training(origin, fit.rule, signature),
        notices=(
            *notices,
            *prepared.notices,
            *fit.notices,
            *_notices(prepared, frequency, lacks_folds),
        ),
        label_thresholds=thresholds,
    )
    return with_bins(model, builder.all, prepared.source)


def _penalty_choice(settings: Settings, builder: RecipeBuilder) -> PenaltyChoice:
    spec = spec_of(settings)
    is_logistic = type(spec) is Glm and spec.family is LOGISTIC
    for is_given, what, remedy in [
        (not is_logistic, f"model={settings.model!r}", "Use model='logistic'."),
        (settings.purpose == "effects", "purpose='effects'", _ONE_AT_A_TIME),
        (spec.penalty.kind == "firth", "penalty='firth'", _ONE_AT_A_TIME),
        (bool(builder.plan.target.sets), "strata() in a formula", _ONE_AT_A_TIME),
        (bool(builder.formula.smooths), "s() in a formula", "Use ns()."),
        (bool(builder.formula.random), "random intercepts", _ONE_AT_A_TIME),
        (bool(settings.monotone), "monotone", "Use bounds."),
        (builder.formula.offset is not None, "offset", _ONE_AT_A_TIME),
        (settings.class_weight is not None, "class_weight", "Its thresholds favour rare labels."),
    ]:
        if is_given:
            raise InputError(f"A target of lists (multilabel) takes no {what}. {remedy}")
    penalty = spec.penalty
    if penalty.kind == "auto":
        return PenaltyChoice("l2", "each row has a list of labels")
    return PenaltyChoice(
        penalty.kind, "you asked for it", penalty.C, penalty.l1_ratio, 0, "prediction"
    )


_ONE_AT_A_TIME = "Fit one label at a time, as a column of true and false."


def _neutral_rule(shares: Array, n_columns: int) -> LinearRule:
    shares = np.where(varies(shares), shares, 0.5)
    return LinearRule(np.zeros((len(shares), n_columns)), np.log(shares) - np.log1p(-shares))


def _update(start: LinearRule | None, labels: Array, rule: LinearRule) -> None:
    if start is not None:
        start.coef[labels], start.intercept[labels] = rule.coef, rule.intercept


def _choose_c(
    spec: Multilabel, splits: Sequence[Split[Source]], one_se: bool, start: LinearRule | None
) -> float:
    """All labels share the C that suits some of them, from the rarest to the commonest.

    Their fits are written to `start`.
    """
    if not splits:
        return 1.0
    shares = np.array([label_shares(split()[0]) for split in splits])
    labels = np.flatnonzero(varies(shares).all(axis=0))
    if not len(labels):
        return 1.0
    typical = shares.mean(axis=0)
    labels = labels[np.argsort(-typical[labels], kind="stable")]
    count = min(len(labels), LABELS_AT_ONCE if spec.shares_passes else _SAMPLED_ALONE)
    labels = labels[((np.arange(count) + 0.5) * len(labels) / count).astype(np.intp)]

    def narrowed(split: Split[Source]) -> tuple[Source, Source]:
        training, held_out = split()
        return with_labels(training, labels), with_labels(held_out, labels)

    source = splits[0]()[0]
    tuned: Glm = replace(spec, names=tuple(spec.names[k] for k in labels))
    if spec.shares_passes:
        tuned = spec.for_batch(source, labels, typical)[0]
    trials = tune(source, [partial(narrowed, split) for split in splits], tuned, one_se=one_se)
    C = float(trials.Cs[trials.best(one_se)])
    if start is not None:
        _update(start, labels, nearest(trials.fitters[0].points, C).rule)
    return C


def _held_out_counts(
    spec: Multilabel, start: LinearRule | None, training: Source, held_out: Source
) -> Array:
    counts = _no_counts(spec)
    for labels, fit in spec.fit_batches(training, start):
        _update(start, labels, fit.rule)
        counts[labels] = held_out.sum_over(count_scores, labels, fit.rule)
    return counts


def _no_counts(spec: Multilabel) -> Array:
    return np.zeros((len(spec.names), 2, N_BINS))


def _ready(split: Split[Source]) -> tuple[Source, Source]:
    training, held_out = split()
    return _joined(training), held_out.derive(_weighted)


def _joined(source: Source) -> Source:
    """Join a text's words and parts of words once, and not for every batch of labels."""
    return source.map(_join_sparse_parts) if isinstance(source, MemorySource) else source


def _join_sparse_parts(block: Block) -> Block:
    if not all(isinstance(part, Sparse) for part in parts_of(block.design)):
        return block
    return replace(block, design=Sparse(block.design.to_sparse()))


def _weighted(block: Block) -> Block:
    return block.take(np.flatnonzero(block.weights))


def _notices(prepared: Prepared, frequency: Array, lacks_folds: bool) -> tuple[Notice, ...]:
    target, notices = prepared.unweighted_recipe.target, []
    names = np.array(target.class_names)
    if always := names[~varies(frequency / prepared.summary.total_weight)].tolist():
        message = f"Every row has the label {listed(always)}, so the features say nothing of it."
        notices.append(Notice("rare-labels", (target.name,), message))
    if rare := names[frequency < _FEW_ROWS * prepared.mean_case_weight].tolist():
        message = (
            f"Fewer than {_FEW_ROWS} rows have {len(rare):,} of the {len(names):,} labels, which "
            f"are hard to learn from so few: {listed(rare)}."
        )
        notices.append(Notice("rare-labels", (target.name,), message))
    notices += _leak_notices(prepared, frequency)
    notices += code_notices(prepared.source, prepared.recipe, prepared.summary.summaries)
    if lacks_folds:
        message = "There are too few different rows to hold any out, so every threshold is 0.5."
        notices.append(Notice("folds", (), message))
    return tuple(notices)


def _leak_notices(prepared: Prepared, frequency: Array) -> list[Notice]:
    recipe, leaks = prepared.recipe, {}
    if all(term.whole for term in recipe.terms):
        return []
    for label in np.argsort(-frequency, kind="stable")[:_CHECKED_LABELS].tolist():
        for notice in leak_notices(one_label(prepared.source, label), recipe):
            leaks[recipe.target.class_names[label]] = notice.columns
    columns = tuple(dict.fromkeys(name for names in leaks.values() for name in names))
    message = (
        f"In training, the label {listed(list(leaks))} follows from {listed(columns)} alone. If "
        "that will not be known when you predict, leave it out with ignore."
    )
    return [Notice("leak", columns, message)] if leaks else []
