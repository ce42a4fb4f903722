"""Whether an unpenalised likelihood has a finite maximum, and which columns prevent one.

That depends on the rows and not on the link, so the proofs here use the logistic loss for all.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from linsep.base.arrays import Array
from linsep.base.notices import Notice, listed
from linsep.classifiers.glm.separating_cone import Cone, pair_margins, separating_cone
from linsep.designs import Categorical, placed_parts
from linsep.model.covariance import MOST_ENTRIES, TooManyParameters
from linsep.model.rules import LinearRule, linear_scores
from linsep.objective.families import LIKELIHOODS, LOGISTIC, Family
from linsep.objective.information import as_contrasts, block_likelihood, free_rows, information
from linsep.sources.sampling import sample_by_chance, sample_by_class
from linsep.sources.source import Block, Source, narrow_chunks

# The exact search costs the cube of the number of parameters. Above the first count, cheaper
# checks come before it; above the second, they are all there is.
_QUICK_SEARCH = 200
_LARGEST_SEARCH = 1000
# With variances inflated beyond this, rounding errors could pass for a proof of overlap.
_MOST_INFLATION = 1e9


@dataclass(frozen=True)
class Separation:
    """How the classes are separated.

    `verdict` is "complete" if some direction classifies every row, and "quasi-complete" if it
    classifies some and leaves the rest tied. `columns` are the positions of the columns to blame;
    with two classes, `signs` says towards which infinity each one's coefficient runs. `classes`
    are the codes of those that overlap with no other. `undetermined` marks the parameters without
    a finite estimate: the intercept in row 0, and a column for each class against the first.
    """

    verdict: str
    columns: tuple[int, ...]
    signs: tuple[int, ...]
    classes: tuple[int, ...]
    undetermined: Array

    def notice(self, source: Source, family: Family) -> Notice:
        remedy = "Use a penalty."
        if source.n_classes == 2 and family.is_cross_entropy:
            remedy = "Use a penalty, or Firth's method: penalty='firth'."
        return self.notice_with(source, f"No finite unpenalised estimate exists. {remedy}")

    def notice_with(self, source: Source, consequence: str) -> Notice:
        """Describe the separation, followed by what came of it."""
        names = tuple(source.names[column] for column in self.columns)
        subject = f"column{'s' * (len(names) != 1)} {listed(names)}"
        if self.verdict == "complete":
            finding = f"The classes are completely separated by {subject}."
        elif self.classes:
            apart = listed([source.classes[code] for code in self.classes])
            finding = (
                f"The rows of class {apart} are separated from all others by {subject} "
                "(quasi-complete separation)."
            )
        else:
            finding = (
                f"On some rows, {subject} rule{'s' * (len(names) == 1)} a class out without "
                "exception (quasi-complete separation)."
            )
        return Notice("separation", names, f"{finding} {consequence}")


def find_separation(
    source: Source, rule: LinearRule, *, fit_intercept: bool = True, aliased: Sequence[int] = ()
) -> Separation | None:
    """Examine the data behind an unpenalised fit, which need not have converged."""
    if rule.link not in LIKELIHOODS:
        return _among_comparisons(source, rule, fit_intercept, tuple(aliased))
    contrasts = as_contrasts(rule.parameters)
    free = free_rows(source.n_columns, fit_intercept, tuple(aliased))
    n_parameters = int(free.sum()) * contrasts.shape[1]
    n_drawn = _rows_that_overlap(n_parameters)

    # This proof takes a pass over all rows, which may cost less than the Hessians of those drawn.
    is_pass_cheap = 4 < source.n_rows / n_drawn < n_parameters / 8
    if (n_parameters > _QUICK_SEARCH or is_pass_cheap) and _few_rows_balance(
        source, contrasts, free
    ):
        return None
    # Overlap among some rows is overlap among all.
    if source.n_rows > 4 * n_drawn:
        sample = sample_by_class(source, source.totals.by_class, n_drawn, seed=0)
        if _overlaps(sample, contrasts, free):
            return None

    if n_parameters > _QUICK_SEARCH:
        cone = _cone_of_many_parameters(source, contrasts, free, n_parameters)
    elif _overlaps(source, contrasts, free):
        return None
    else:
        cone = separating_cone(source, contrasts, free)
    return None if cone is None else _describe(source, cone, fit_intercept)


def _rows_that_overlap(n_parameters: int) -> int:
    """So many usually do, if all do."""
    return 30 * n_parameters + 1000


def _among_comparisons(
    source: Source, rule: LinearRule, fit_intercept: bool, aliased: tuple[int, ...]
) -> Separation | None:
    """Examine ordered classes or matched sets."""
    from linsep.classifiers.glm.comparisons import as_comparisons

    n_drawn = _rows_that_overlap(source.n_columns + source.n_classes)
    if source.n_rows > 4 * n_drawn:
        sample = sample_by_class(source, source.totals.by_class, n_drawn, seed=0)
        rows, binary = as_comparisons(sample, rule)
        if _overlaps(rows, binary.parameters, free_rows(rows.n_columns, fit_intercept, aliased)):
            return None
    rows, binary = as_comparisons(source, rule)
    if not (found := find_separation(rows, binary, fit_intercept=fit_intercept, aliased=aliased)):
        return None
    undetermined, of_thresholds = np.split(found.undetermined.copy(), [source.n_columns + 1])
    undetermined[0] |= of_thresholds.any()
    columns = [column for column in found.columns if column < source.n_columns]
    if not columns:  # with no overlap at all, a threshold's column may seem to suffice alone
        return Separation(found.verdict, (*range(source.n_columns),), (), (), undetermined)
    return Separation(found.verdict, tuple(columns), found.signs[: len(columns)], (), undetermined)


def _overlaps(source: Source, contrasts: Array, free: Array) -> bool:
    """Try to prove that a finite optimum exists.

    The gradient is a sum of the pairs' vectors, weighted by the other classes' probabilities.
    A Newton step changes those weights, to first order, into ones whose sum is 0. If it moves
    no row's scores apart by as much as 1 they stay positive, so no direction can raise one
    margin without lowering another.
    """
    last_move = 30.0
    for _ in range(6):
        try:
            local = information(source, LOGISTIC, contrasts, free, refine=False)
        except TooManyParameters:
            return False
        if not local.inflation < _MOST_INFLATION:
            return False
        step = local.covariance.times(local.gradient)
        move = np.max(source.sum_over(_largest_move, step))
        if move < 0.5:
            return True
        if not move < 0.8 * last_move:  # under separation, the steps never shrink
            return False
        contrasts, last_move = contrasts + step, move
    return False


def _few_rows_balance(source: Source, contrasts: Array, free: Array) -> bool:
    """Try the same proof, with a few rows alone changing their weights to cancel the gradient.

    That spares the Hessian of all rows, and succeeds if the fit has converged.
    """
    chance = (2 + contrasts.shape[1]) * (int(free.sum()) + 50) / source.n_rows
    if chance > 0.5 or contrasts.size**2 > MOST_ENTRIES:
        return False
    sample = sample_by_chance(source, 0, _same_chance, chance)
    local = information(sample, LOGISTIC, contrasts, free, refine=False)
    if not local.inflation < _MOST_INFLATION:
        return False
    # The sample's weights were divided by the chance, so its rows must move that much further.
    step = (
        local.covariance.times(source.sum_over(block_likelihood, LOGISTIC, contrasts)[1]) / chance
    )
    return bool(np.max(sample.sum_over(_largest_move, step)) < 0.5)


def _same_chance(block: Block, chance: float) -> Array:
    return np.full(block.n_rows, chance)


def _largest_move(block: Block, step: Array) -> list[float]:
    moves = linear_scores(block.design, step)
    ranges = moves.max(axis=1, initial=0) - moves.min(axis=1, initial=0)
    return [ranges.max(initial=0, where=block.weights > 0)]


def _cone_of_many_parameters(
    source: Source, contrasts: Array, free: Array, n_parameters: int
) -> Cone | None:
    """Look for the usual kinds of separation first: by the fit itself, and by single columns."""
    n_classes = source.n_classes
    n_failing, squares = source.sum_over(_failures_and_squares, contrasts)
    if not n_failing:
        everything = np.repeat(free[:, np.newaxis], n_classes - 1, axis=1)
        return Cone(contrasts, everything, np.zeros((n_classes, n_classes)))

    # A column of one sign that is 0 throughout a class rules that class out, as a rare level may.
    columns = np.flatnonzero(free[1:] & (squares == 0).any(axis=1) & squares.any(axis=1))
    single = np.zeros((len(free), n_classes))
    if columns.size:
        positive, negative = source.sum_over(_sign_counts, columns)
        sign = np.sign(positive) - np.sign(negative)
        single[columns + 1] = -sign[:, np.newaxis] * (squares[columns] == 0)
    # So may a reference level, whose column is the intercept less all the other levels'.
    joint = np.zeros_like(single)
    for span, counts in _reference_counts(source):
        if counts.any() and free[0] and free[span].all():
            joint[0] -= counts == 0
            joint[span] += counts == 0
    single, joint = as_contrasts(single), as_contrasts(joint)
    direction, undetermined = 2 * single + joint, (single != 0) | (joint != 0)
    by_columns = Cone(direction, undetermined, np.ones((n_classes, n_classes)))

    if not undetermined.any():
        if _overlaps(source, contrasts, free):
            return None
    elif n_classes == 2:
        rest = source.map(_without_decided_rows, direction)
        kept = free & (single[:, 0] == 0)
        kept[0] &= not joint.any()
        if _overlaps(rest, contrasts, kept):
            return by_columns
    if n_parameters <= _LARGEST_SEARCH:
        return separating_cone(source, contrasts, free)
    return by_columns if undetermined.any() else None


def _failures_and_squares(block: Block, contrasts: Array) -> tuple[int, Array]:
    counted = (block.weights > 0)[:, np.newaxis]
    margins = pair_margins(linear_scores(block.design, contrasts), block.label)
    members = counted & (block.label[:, np.newaxis] == np.arange(contrasts.shape[1] + 1))
    return int((counted & ~(margins > 1e-6)).sum()), block.design.squares(members.astype(float))


def _reference_counts(source: Source) -> list[tuple[slice, Array]]:
    """Return each categorical part's rows of parameters, and its reference level's classes."""
    spans, counts = source.sum_over(_block_reference_counts, source.n_classes)
    return list(zip(spans[0], counts, strict=True))


def _block_reference_counts(block: Block, n_classes: int) -> tuple[list[list[slice]], Array]:
    spans, counts = [], []
    for part, span in placed_parts(block.design):
        if isinstance(part, Categorical):
            spans.append(slice(span.start + 1, span.stop + 1))
            counts.append(np.bincount(block.label, block.weights * (part.codes < 0), n_classes))
    return [spans], np.array(counts)


def _sign_counts(block: Block, columns: Array) -> tuple[Array, Array]:
    entries = block.design.take_columns(columns).to_sparse().tocoo()
    signs = np.sign(entries.data) * (block.weights[entries.row] > 0)
    positive, negative = (np.bincount(entries.col, signs == s, len(columns)) for s in (1, -1))
    return positive, negative


def _without_decided_rows(block: Block, direction: Array) -> Block:
    is_undecided = linear_scores(block.design, direction)[:, 0] == 0
    return replace(block, weight=block.weights * is_undecided)


def _describe(source: Source, cone: Cone, fit_intercept: bool) -> Separation:
    columns = np.flatnonzero(cone.undetermined[1:].any(axis=1))
    signs = np.sign(cone.direction[columns + 1, 0])
    complete = not cone.tied.any()
    if complete and fit_intercept and source.n_columns <= _LARGEST_SEARCH:
        # Every coefficient diverges, but a column that suffices alone is the one to know about.
        ranges = np.array(source.sum_over(_class_ranges, source.n_classes))
        lowest, highest = ranges[:, 0].min(axis=0), ranges[:, 1].max(axis=0)
        alone = (np.sort(lowest, axis=0)[1:] > np.sort(highest, axis=0)[:-1]).all(axis=0)
        if alone.any():
            columns, signs = np.flatnonzero(alone), np.sign(lowest[1] - lowest[0])[alone]
    return Separation(
        "complete" if complete else "quasi-complete",
        tuple(columns.tolist()),
        tuple(signs.astype(int).tolist()) if source.n_classes == 2 else (),
        tuple(np.flatnonzero((cone.tied + cone.tied.T).sum(axis=1) == 0).tolist()),
        cone.undetermined,
    )


def _class_ranges(block: Block, n_classes: int) -> list[Array]:
    n_columns = block.design.shape[1]
    lowest, highest = (np.full((n_classes, n_columns), end) for end in (np.inf, -np.inf))
    for chunk in narrow_chunks(block, n_columns):
        values = chunk.design.to_dense()
        for code in range(n_classes):
            members = values[(chunk.label == code) & (chunk.weights > 0)]
            lowest[code] = np.minimum(lowest[code], members.min(axis=0, initial=np.inf))
            highest[code] = np.maximum(highest[code], members.max(axis=0, initial=-np.inf))
    return [np.array([lowest, highest])]
