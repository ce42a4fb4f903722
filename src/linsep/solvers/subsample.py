"""A subsample of a tall source. Fitting it first leaves few passes over the whole."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from linsep.base.arrays import Array
from linsep.designs import Dense
from linsep.objective.objective import Objective
from linsep.objective.penalties.ridge import Ridge
from linsep.solvers import constants as const
from linsep.solvers.costs import Costs
from linsep.solvers.options import Options
from linsep.solvers.smooth.preconditioners import Preconditioner, full_hessian
from linsep.solvers.solution import Solution
from linsep.sources.sampling import sample_by_class
from linsep.sources.source import Block, Source


def draw_subsample(source: Source, seed: int) -> Source | None:
    """Return a weighted sample with every class in it, or None if the source is not tall."""
    if source.n_classes == 1:  # rows with sets of labels, whose rare ones a sample would miss
        return None
    n_scores = 1 if source.n_classes == 2 else source.n_classes
    width = max(source.totals.n_values / source.n_rows, 1)
    n_rows = max(
        min(source.n_rows * const.SUBSAMPLE_SHARE, const.SUBSAMPLE_VALUES / width),
        const.SUBSAMPLE_LEAST_ROWS,
    )
    n_rows = max(n_rows, const.SUBSAMPLE_ROWS_PER_PARAMETER * (source.n_columns + 1) * n_scores)
    if (
        n_rows > const.SUBSAMPLE_LARGEST_SHARE * source.n_rows
        or n_rows * width > 8 * const.SUBSAMPLE_VALUES
    ):
        return None
    subsample = sample_by_class(source, source.totals.by_class, n_rows, seed)
    return subsample if subsample.totals.by_class.all() else None


def _guarded(sampled: Objective) -> Objective:
    """Hold back the coefficient of a column that only a few of the sampled rows have.

    Those rows stand for many, so they would outweigh the penalty, and be fitted perfectly. The
    added ridge is a prior of unit variance on the effect of a typical value other than 0.
    """
    n_nonzero, n_screened = sampled.source.sum_over(_nonzero_in_a_few_rows)
    is_rare = n_nonzero < n_screened / 8
    if not is_rare.any():
        return sampled
    logs, counts = sampled.source.sum_over(_log_sizes, np.flatnonzero(is_rare))
    ridge = sampled.penalty.ridge.diagonal.copy()
    # A geometric mean resists huge values. A column that these rows lack is taken for a flag.
    typical = np.exp(np.fmin(logs / np.maximum(counts, 1), 100))
    mean_weight = sampled.source.totals.by_class.sum() / sampled.source.n_rows
    ridge[is_rare] += mean_weight * np.square(typical)
    return replace(sampled, penalty=replace(sampled.penalty, ridge=Ridge(ridge)))


def _nonzero_in_a_few_rows(block: Block) -> tuple[Array, int]:
    if not isinstance(block.design, Dense):
        return np.zeros(block.design.shape[1]), 0
    screened = block.design.values[:: block.n_rows // 64 | 1]
    return np.count_nonzero(screened, axis=0), len(screened)


def _log_sizes(block: Block, columns: Array) -> tuple[Array, Array]:
    """Return each column's sum of log |x| over its values other than 0, and their count."""
    design = block.design.take_columns(columns)
    stored = design.values if isinstance(design, Dense) else design.to_dense()
    sizes = np.abs(stored, dtype=np.float64)
    logs = np.log(sizes, out=np.zeros_like(sizes), where=sizes != 0)
    return logs.sum(axis=0), np.count_nonzero(sizes, axis=0)


def fit_subsample(
    objective: Objective,
    start: Array | None,
    options: Options,
    minimise: Callable[[Objective, None, Options], Solution],
) -> tuple[Array, Preconditioner | None]:
    """Get from the sample a start, if there is none, and a Hessian, if that is cheap."""
    subsample, costs = options.subsample, Costs.of(objective)
    assert subsample is not None
    sampled = replace(objective, source=subsample)
    if costs.wants_every_row:
        # A rare level's few sampled rows stand for many, and would outweigh its penalty.
        sampled = replace(
            sampled, penalty=objective.penalty.divided(subsample.n_rows / costs.n_rows)
        )
    if start is None:
        guarded = sampled if costs.wants_every_row else _guarded(sampled)
        sampling_error = costs.size * costs.n_scores / subsample.n_rows
        smaller = draw_subsample(subsample, options.seed + 1)
        rough = Options(sampling_error, const.SUBSAMPLE_MAX_ITER, options.seed, smaller)
        start = minimise(guarded, None, rough).parameters
    is_cheap = costs.full(subsample.n_rows) < const.SUBSAMPLE_HESSIAN_BUDGET * costs.iteration
    if is_cheap and not costs.wants_every_row:
        hessian = sampled.evaluate(start, with_hessian=True).hessian
        assert hessian is not None
        if hessian.diagonal().all():  # or the sample has missed a rare column
            return start, full_hessian(hessian, objective.family)
    return start, None
