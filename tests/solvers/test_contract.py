"""Every solver reaches SciPy's minimum of every objective that it accepts, and refuses the rest.

Solvers come from their table and families from their package, so new ones join by themselves.
"""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pytest
from optimality import Streamed
from samples import random_problem
from scipy import optimize, sparse, special

from linsep import InputError
from linsep.classifiers.glm.problem import with_extra_columns
from linsep.designs import Categorical, Dense, SideBySide, as_design
from linsep.objective import families
from linsep.objective.families import LOGISTIC, Family, LossTerms
from linsep.objective.families.conditional import Conditional
from linsep.objective.families.ordinal import Ordinal
from linsep.objective.objective import Objective
from linsep.objective.penalties import Penalty
from linsep.objective.penalties.bounds import Bounds
from linsep.solvers.options import Options
from linsep.solvers.solution import Status
from linsep.solvers.table import SOLVERS, choose, minimise
from linsep.sources.source import Block, MemorySource

N_ROWS, N_NUMBERS, N_LEVELS = 80, 3, 2
N_COLUMNS = N_NUMBERS + N_LEVELS
OPTIONS = Options(tol=1e-7)

FAMILIES = {f.name: f for f in vars(families).values() if isinstance(f, Family)}
FAMILIES["softmax"] = LOGISTIC.for_classes(3)

NONE, UNEVEN = np.zeros(N_COLUMNS), np.array([1.0, 0.5, 2.0, 1.0, 3.0])
OPEN = np.array([[-np.inf], [np.inf]]) + NONE
# One box excludes 0, and one is a single point.
BOX = np.array([[0, -0.1, 0.3, -np.inf, -0.2], [np.inf, 0.1, 2, 0, -0.2]])
# Each penalty's L1 weights, L2 weights and bounds.
PENALTIES = {
    "none": (NONE, NONE, OPEN),
    "ridge": (NONE, UNEVEN, OPEN),
    "partial ridge": (NONE, UNEVEN * [0, 1, 1, 1, 1], OPEN),
    "lasso": (2 * UNEVEN, NONE, OPEN),
    "elastic net": (UNEVEN, UNEVEN, OPEN),
    "bounds": (NONE, NONE, BOX),
    "bounded ridge": (NONE, UNEVEN, BOX),
    "bounded lasso": (UNEVEN, NONE, BOX),
}


class Problem:
    """Weighted rows with an offset, and the objective written out on a dense matrix."""

    def __init__(self, family, penalty):
        self.family, (self.l1, self.l2, self.box) = family, PENALTIES[penalty]
        rng, self.n_classes = np.random.default_rng(0), max(family.n_scores, 2)
        numbers, self.y = random_problem(1, N_ROWS, N_NUMBERS, self.n_classes, density=0.7)
        self.codes = rng.integers(-1, N_LEVELS, N_ROWS, dtype=np.int32)
        self.X = np.hstack([numbers, self.codes[:, None] == np.arange(N_LEVELS)])
        self.phi = np.column_stack([np.ones(N_ROWS), self.X])
        self.weight = rng.uniform(0.5, 2, N_ROWS)
        self.offset = rng.normal(0, 0.3, (N_ROWS, family.n_scores))

    def objectives(self):
        """Yield the objective in each storage, from each kind of source."""
        penalty = Penalty.of(self.l1, self.l2)
        if self.box is not OPEN:
            penalty = replace(penalty, separable=Bounds(self.l1, self.box))
        numbers = Dense(self.X[:, :N_NUMBERS].copy())
        designs = {
            "dense": Dense(self.X),
            "sparse": as_design(sparse.csr_array(self.X)),
            "table": SideBySide([numbers, Categorical(self.codes, N_LEVELS)]),
        }
        for storage, design in designs.items():
            block, classes = Block(design, self.y, self.weight, self.offset), range(self.n_classes)
            memory = MemorySource(block, classes, n_jobs=1)
            streamed = Streamed(MemorySource(block.split_into(2), classes, n_jobs=1))
            yield f"{storage} in memory", Objective(memory, self.family, penalty)
            yield f"{storage} streamed", Objective(streamed, self.family, penalty)

    def smooth(self, w):
        loss, slope, _ = self.family.terms(self.phi @ w + self.offset, self.y)
        ridge = np.append(0, self.l2)[:, None] * w
        gradient = self.phi.T @ (self.weight[:, None] * slope) + ridge
        return self.weight @ loss + np.vdot(w, ridge) / 2, gradient

    def value(self, w):
        return self.smooth(w)[0] + (self.l1 @ np.abs(w[1:])).sum()

    def minimum(self):
        return self.value(self._by_lbfgsb() if self.family.is_smooth else self._hinge_by_slsqp())

    def _by_lbfgsb(self):
        """Each coefficient is a positive part less a negative part, which makes a lasso smooth."""
        shape = (2, N_COLUMNS + 1, self.family.n_scores)
        l1 = np.append(0, self.l1)[:, None]
        low, high = np.column_stack([[-np.inf, np.inf], self.box])[:, :, None]
        ends = [
            np.broadcast_to(np.maximum(end, 0), shape).ravel()
            for end in ([low, -high], [high, -low])
        ]

        def at(flat):
            up, down = flat.reshape(shape)
            value, gradient = self.smooth(up - down)
            return value + (l1 * (up + down)).sum(), np.ravel([l1 + gradient, l1 - gradient])

        options = {"ftol": 1e-15, "gtol": 1e-9}
        found = optimize.minimize(at, ends[0], jac=True, bounds=np.transpose(ends), options=options)
        return np.subtract(*found.x.reshape(shape))

    def _hinge_by_slsqp(self):
        """The unknowns are the parameters, and a slack for each row."""
        size, sign = N_COLUMNS + 1, 2.0 * self.y - 1
        l2 = np.concatenate([[0], self.l2, np.zeros(N_ROWS)])
        linear = np.append(np.zeros(size), self.weight)
        margins = np.hstack([sign[:, None] * self.phi, np.eye(N_ROWS)])
        found = optimize.minimize(
            lambda v: (linear @ v + l2 @ v**2 / 2, linear + l2 * v),
            np.append(np.zeros(size), np.full(N_ROWS, 3.0)),
            jac=True,
            method="SLSQP",
            bounds=[(None, None)] * size + [(0, None)] * N_ROWS,
            constraints=optimize.LinearConstraint(margins, 1 - sign * self.offset[:, 0]),
            options={"ftol": 1e-13, "maxiter": 300},
        )
        return found.x[:size, None]


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("family", FAMILIES)
def test_a_solver_reaches_the_minimum_or_refuses(family, penalty):
    problem, minimum = Problem(FAMILIES[family], penalty), None
    for (where, objective), solver in product(problem.objectives(), SOLVERS):
        if not solver.accepts(objective):
            with pytest.raises(InputError, match=f"{solver.name}' cannot fit"):
                minimise(objective, None, OPTIONS, solver.name)
            continue
        minimum = minimum or problem.minimum()
        solution, case = minimise(objective, None, OPTIONS, solver.name), (solver.name, where)
        assert solution.status is Status.CONVERGED and solution.solvers[0] == solver.name, case
        # The distance is an estimate, which may be out by a small factor.
        excess = problem.value(solution.parameters) / minimum - 1
        assert -1e-8 < excess < 3 * OPTIONS.tol, case
        coef = solution.parameters[1:].T
        assert (problem.box[0] <= coef).all() and (coef <= problem.box[1]).all(), case


class ComparedRows(Problem):
    """The same rows in four ordered classes, or in sets of four, with the loss spelt out."""

    def __init__(self, name, penalty):
        super().__init__(LOGISTIC, penalty)
        self.is_ordinal, self.sets = name == "ordinal", np.arange(N_ROWS) // 4
        if self.is_ordinal:
            self.y = self.y + np.arange(N_ROWS) % 3
        else:
            self.weight = self.weight[::4].repeat(4)

    def objectives(self):
        self.n_classes = self.y.max() + 1
        for where, plain in super().objectives():
            if self.is_ordinal:
                source = with_extra_columns(plain.source, 2)
                penalty = plain.penalty.take(np.r_[:N_COLUMNS, -1, -1])
                yield where, Objective(source, Ordinal(4), penalty)
            else:
                source = plain.source.map(self._matched)
                yield where, Objective(source, Conditional(), plain.penalty, fit_intercept=False)

    def _matched(self, block):
        return replace(block, sets=self.sets[block.start :][: block.n_rows])

    def loss(self, w):
        """`w` has the intercept, the coefficients and any spacings."""
        scores = self.phi @ w[: N_COLUMNS + 1] + self.offset[:, 0]
        if self.is_ordinal:
            below = special.expit(np.cumsum(np.r_[0, w[-2:]]) - scores[:, None])
            chances = np.diff(below, prepend=0, append=1)[np.arange(N_ROWS), self.y]
            return -self.weight @ np.log(chances)
        picks = np.array(list(product([0, 1], repeat=4)))
        scores, y = scores.reshape(-1, 4), self.y.reshape(-1, 4)
        totals = special.logsumexp(scores @ picks.T, 1, y.sum(1, keepdims=True) == picks.sum(1))
        return self.weight[::4] @ (totals - (scores * y).sum(axis=1))

    def value(self, w):
        coef = w[1 : N_COLUMNS + 1, 0]
        return self.loss(w[:, 0]) + self.l2 @ coef**2 / 2 + self.l1 @ np.abs(coef)

    def minimum(self):
        def at(v):
            up, down, others = np.split(v, [N_COLUMNS, 2 * N_COLUMNS])
            loss = self.loss(np.r_[others[0], up - down, others[1:]])
            return loss + self.l2 @ (up - down) ** 2 / 2 + self.l1 @ (up + down)

        low, high = self.box
        ends = np.c_[
            np.maximum([np.r_[low, -high], np.r_[high, -low]], 0), [[-9, 0.1, 0.1], [9] * 3]
        ]
        start, options = np.r_[ends[0, :-3], 0, 1, 1], {"ftol": 1e-13}
        return optimize.minimize(at, start, method="SLSQP", bounds=ends.T, options=options).fun


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("family", ["ordinal", "conditional"])
def test_thresholds_and_sets_keep_the_contract(family, penalty):
    problem = ComparedRows(family, penalty)
    minimum = problem.minimum()
    for where, objective in problem.objectives():
        assert choose(objective, OPTIONS)
        for solver in (solver for solver in SOLVERS if solver.accepts(objective)):
            solution, case = minimise(objective, None, OPTIONS, solver.name), (solver.name, where)
            assert solution.status is Status.CONVERGED, case
            assert abs(problem.value(solution.parameters) / minimum - 1) < 3 * OPTIONS.tol, case


def accepting(family, penalty):
    objective = next(Problem(family, penalty).objectives())[1]
    return {solver.name for solver in SOLVERS if solver.accepts(objective)}


@pytest.mark.parametrize("family", [name for name, f in FAMILIES.items() if f.is_smooth])
def test_a_smooth_family_has_a_solver_for_every_penalty_and_source(family):
    for penalty in PENALTIES:
        for _, objective in Problem(FAMILIES[family], penalty).objectives():
            if family != "softmax" or not objective.penalty.separable.is_bounded:
                assert np.isfinite(choose(objective, OPTIONS).cost(objective, OPTIONS))


@dataclass(frozen=True)
class Squares(Family):
    """A loss of which no solver has heard: each score should be 1 for its class, or else 0."""

    n_scores: int
    name = "squares"

    def terms(self, scores, label):
        error = scores - np.eye(max(self.n_scores, 2))[label][:, -self.n_scores :]
        return LossTerms((error**2).sum(axis=1) / 2, error, np.ones_like(error))


def test_an_unknown_loss_stays_out_of_the_kernels_that_spell_out_another():
    assert not accepting(Squares(1), "ridge") & {"dual", "sgd"}
    assert {"dual", "sgd"} <= accepting(LOGISTIC, "ridge")


@pytest.mark.parametrize(
    ("family", "penalty"), [(Squares(3), "ridge"), (FAMILIES["softmax"], "bounds")]
)
def test_no_solver_takes_scores_that_it_would_wrongly_shift_alike(family, penalty):
    with pytest.raises(InputError, match="No solver can fit"):
        minimise(next(Problem(family, penalty).objectives())[1], None, OPTIONS)
