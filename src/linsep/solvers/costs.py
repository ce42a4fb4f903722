"""Estimates of time, which choose solvers and preconditioners but never the accuracy.

A solver's cost is a multiple of the general solver's: L-BFGS for a smooth objective, and otherwise
proximal Newton. The coefficients of every formula here were chosen on the benchmarks.
"""

from dataclasses import dataclass

import numpy as np

from linsep.designs import Dense, Design, placed_parts
from linsep.objective.objective import Objective
from linsep.solvers import constants as const
from linsep.solvers.dual.columns import MOST_SHARED, table_parts
from linsep.solvers.options import Options

_ITERATION_WORTH_A_KERNEL = 1e6  # in nanoseconds
_USUAL_ITERATIONS = 20  # of L-BFGS
_MANY_COLUMNS = 2000  # for which it has no good preconditioner
_MANY_CLASSES = 12

# Where there is no formula, a rule of thumb says on which side of the general solver a solver is.
_FAR_FASTER, _FASTER, _SLOWER = 0.2, 0.95, 2.0


@dataclass(frozen=True)
class Costs:
    """Rough times in nanoseconds. They come from shapes, not clocks, so that fits repeat."""

    n_rows: int
    size: int  # parameters to a score
    n_scores: int
    width: float  # stored values to a row

    @staticmethod
    def of(objective: Objective) -> "Costs":
        source = objective.source
        return Costs(source.n_rows, *objective.shape, source.totals.n_values / source.n_rows)

    @property
    def is_dense(self) -> bool:
        return self.width > self.size / 2 - 1

    @property
    def iteration(self) -> float:
        k = self.n_scores
        per_value = 0.5 + 0.07 * k if self.is_dense else 1.5 + 0.5 * k
        return 5e4 + self.n_rows * (self.width * per_value + 15 * k) + 40 * self.size * k

    @property
    def wants_every_row(self) -> bool:
        """Short sparse rows make the exact Hessian cheap, and a sample misses their rare levels."""
        return not self.is_dense and self.full(self.n_rows) < 4 * self.iteration

    def gram(self, n_rows: float) -> float:
        per_pair = 0.015 if self.is_dense else 1.0
        rows = min(n_rows, self.n_rows)
        return 2e4 + rows * self.width * (2 + self.width * per_pair) + 5 * self.size**2

    def full(self, n_rows: float) -> float:
        k = self.n_scores
        if (k * self.size) ** 2 > const.MAX_HESSIAN_VALUES:
            return np.inf
        return max(k * (k - 1) / 2, 1) * self.gram(n_rows) + _factorisation(k * self.size)

    def by_class(self, n_rows: float) -> float:
        if self.n_scores * self.size**2 > const.MAX_HESSIAN_VALUES:
            return np.inf
        return self.n_scores * (self.gram(n_rows) + _factorisation(self.size))

    @property
    def split(self) -> float:
        common = Costs(self.n_rows, const.COMMON_COLUMNS + 1, self.n_scores, const.COMMON_COLUMNS)
        return 2 * self.iteration + common.by_class(const.COMMON_ROWS)

    def pooled(self, n_rows: float) -> float:
        if self.size**2 > const.MAX_HESSIAN_VALUES / 4:
            return np.inf
        return self.gram(n_rows) + 15 * _factorisation(self.size)


def _factorisation(size: int) -> float:
    return 0.01 * size**3 + 10 * size**2


def general(objective: Objective, options: Options) -> float:
    return 1.0


def only_by_name(objective: Objective, options: Options) -> float:
    return np.inf


def newton(objective: Objective, options: Options) -> float:
    if options.subsample is not None:
        return _SLOWER
    costs = Costs.of(objective)
    # It needs half the iterations of L-BFGS, which also takes a millisecond to set up.
    return costs.full(costs.n_rows) / max(2 * costs.iteration, 1e6)


def is_small(objective: Objective, options: Options) -> bool:
    """Whether the rows are so few, though more than the columns, that Newton's method must win."""
    costs = Costs.of(objective)
    is_tall = options.subsample is None and costs.size <= min(costs.n_rows, 100)
    return is_tall and costs.full(costs.n_rows) < _ITERATION_WORTH_A_KERNEL / 4


def row_space(objective: Objective, options: Options) -> float:
    costs = Costs.of(objective)
    if not costs.is_dense or costs.size <= 2 * costs.n_rows:
        return np.inf
    products = 0.015 * costs.n_rows**2 * costs.size + _factorisation(costs.n_rows)
    return products / (_USUAL_ITERATIONS * costs.iteration)


def dual(objective: Objective, options: Options) -> float:
    costs = Costs.of(objective)
    if costs.iteration < _ITERATION_WORTH_A_KERNEL or options.subsample is not None:
        return _SLOWER
    if costs.is_dense:
        return _FASTER if costs.size > costs.n_rows else _SLOWER
    block = next(objective.source.blocks())
    table = table_parts(block.design)
    table_width = sum(part.n_values for part, _ in table) / max(block.n_rows, 1)
    if costs.size < _MANY_COLUMNS or table_width > min(costs.width / 2, MOST_SHARED):
        return _SLOWER
    conditioning = _conditioning(objective, table)
    # Dual ascent slows as more rows share each column.
    n_epochs = 6 + conditioning * min(4 * costs.n_rows / costs.size, 2)
    epoch = costs.n_rows * (120 + 2.5 * costs.width)
    return n_epochs * epoch / ((8 + 4 * conditioning**0.5) * costs.iteration)


def dual_labels(objective: Objective, options: Options) -> float:
    """An epoch costs a fifth of an iteration, but the columns of a table make the rows alike."""
    costs, block = Costs.of(objective), next(objective.source.blocks())
    table_width = sum(part.n_values for part, _ in table_parts(block.design)) / max(block.n_rows, 1)
    is_wide = costs.size > const.LABEL_FEW_COLUMNS and not costs.is_dense
    is_text = is_wide and table_width <= min(costs.width / 2, MOST_SHARED)
    return _FASTER if is_text and costs.iteration > _ITERATION_WORTH_A_KERNEL else _SLOWER


def dense_labels(objective: Objective, options: Options) -> float:
    """It makes a dense copy of the rows. Small fits keep to double precision, for their digits."""
    costs = Costs.of(objective)
    is_dense = costs.is_dense or costs.size <= const.LABEL_FEW_DENSE_COLUMNS
    is_held = costs.n_rows * costs.size <= const.LABEL_MOST_COPIED
    is_large = costs.iteration > _ITERATION_WORTH_A_KERNEL
    return _FAR_FASTER if is_dense and is_held and is_large else np.inf


def dual_softmax(objective: Objective, options: Options) -> float:
    costs, block = Costs.of(objective), next(objective.source.blocks())
    is_wide = not costs.is_dense and costs.size >= _MANY_COLUMNS
    # Text has had Numba loaded already, and a table has L-BFGS's good preconditioners.
    # Those work class by class, though, and miss more as the classes multiply.
    is_favoured = is_wide or costs.n_scores >= _MANY_CLASSES
    least = _ITERATION_WORTH_A_KERNEL * (1 if is_favoured else 5)
    if costs.iteration < least or options.subsample is not None:
        return _SLOWER
    table = table_parts(block.design) if is_wide else []
    is_shortened = sum(part.n_values for part, _ in table) <= MOST_SHARED * block.n_rows
    conditioning = _conditioning(objective, table if is_shortened else [], objective.fit_intercept)
    # With far more parameters than rows, most rows end where their loss is nearly flat.
    rows_per_parameter = min(costs.n_rows / (costs.size * costs.n_scores), 1)
    slowdown = conditioning**0.5 if rows_per_parameter < 0.5 else 0.8 * conditioning
    n_epochs = 15 + rows_per_parameter * slowdown
    tol = np.clip(max(options.tol, options.certified_tol), const.LEAST_SINGLE_GAP, 0.1)
    share_of_digits = np.log(tol) / np.log(const.DEFAULT_TOL)
    # Where many rows share each sparse column, L-BFGS needs few passes, and reads rows in order.
    if is_wide and 4 * rows_per_parameter * share_of_digits > 1:
        return _SLOWER
    n_epochs *= share_of_digits
    k = costs.n_scores
    epoch = costs.n_rows * (100 + 4 * k + costs.width * (1 + 0.15 * k))
    n_iterations = 8 + 4 * conditioning**0.5
    # Without a preconditioner it takes more, and each spends long on its long vectors.
    n_iterations = 2 * n_iterations if is_wide else min(n_iterations, 2 * _USUAL_ITERATIONS)
    return n_epochs * epoch / (n_iterations * costs.iteration)


def _conditioning(
    objective: Objective, left_out: list[tuple[Design, slice]], is_centred: bool = False
) -> float:
    """The rows' mean of Σ_j weight x_j² / ridge_j stands for the condition number."""
    block = next(objective.source.blocks())
    some = block.take(slice(0, None, block.n_rows // 64 | 1))
    squares = some.design.squares(some.weights)
    for part, span in placed_parts(some.design):
        if is_centred and isinstance(part, Dense):
            squares[span] -= np.square(part.rmatvec(some.weights)) / (some.weights.sum() or 1)
    for _, span in left_out:
        squares[span] = 0
    return max(float(squares @ (1 / objective.penalty.ridge.diagonal)) / some.n_rows, 0.0)


def dual_squared_hinge(objective: Objective, options: Options) -> float:
    """With more columns than rows, many end near the margin, whose kink slows L-BFGS."""
    costs = Costs.of(objective)
    if costs.size > max(costs.n_rows, const.INTERIOR_FEW_COLUMNS):
        return _FASTER
    return dual(objective, options)


def interior_point(objective: Objective, options: Options) -> float:
    """As a multiple of the hinge's general solver, which is dual coordinate descent."""
    costs = Costs.of(objective)
    # That slows as more rows share each column, and has a kernel to load.
    n_epochs = 30 * (1 + costs.n_rows / costs.size) + 1e8 / costs.iteration
    return interior_point_epochs(objective) / n_epochs


def interior_point_epochs(objective: Objective) -> float:
    """The time of an interior-point fit, in passes over the rows."""
    costs = Costs.of(objective)
    size = min(costs.size, costs.n_rows)
    if size > const.INTERIOR_MOST_SIZE:
        return np.inf
    n_rows = rows_kept(costs.n_rows, costs.size)
    seen = Costs(n_rows, size, 1, size if size < costs.size else costs.width)
    iteration = seen.full(n_rows) + 4 * seen.iteration
    return const.INTERIOR_ITERATIONS * (1 + iteration / costs.iteration)


def rows_kept(n_rows: int, n_columns: int) -> int:
    """How many rows an interior-point iteration sees, at first."""
    size = max(int(const.KEPT_FACTOR * np.sqrt(n_rows * (n_columns + 1))), const.FEWEST_KEPT)
    return size if const.ROWS_TO_EACH_KEPT * size < n_rows else n_rows


def proximal_newton(objective: Objective, options: Options) -> float:
    if not objective.penalty.is_smooth:
        return 1.0
    # It carries its Hessian from one C to the next, which suits the path of a tall ridge too.
    n_parameters, source = objective.shape[0] * objective.shape[1], objective.source
    is_tall = n_parameters <= min(600, source.n_rows / 20)
    is_costly = source.totals.n_values * n_parameters > const.COSTLY_HESSIAN
    return 0.0 if options.is_path and is_tall and is_costly else _SLOWER


def coordinate_descent(objective: Objective, options: Options) -> float:
    source = objective.source
    # Dense and tall, copies of the columns in use could be as large as the data.
    is_tall = source.n_columns <= min(2000, np.sqrt(source.totals.n_values / 4))
    # A small fit in NumPy takes far less time than loading the kernels.
    is_small = source.n_columns < 200 or source.n_rows * source.n_columns < 50_000
    return _SLOWER if objective.penalty.is_smooth or is_small or is_tall else _FASTER
