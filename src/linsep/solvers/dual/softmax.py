"""Dual coordinate ascent for a softmax with a ridge (Shalev-Shwartz and Zhang, 2013).

Each row n holds shares q_n of the classes, and W = Σ_n c_n x_n (t_n - q_n)ᵀ, where c_n is its
weight over the penalty. A visit solves for the row's q_n exactly, so it costs in proportion to the
number of classes. Rows that contradict each other settle slowly, and are visited far more often.

For any parameters, and any shares with Σ_n c_n (t_n - q_n) = 0 and their own weights V,

    Σ_n c_n KL(q_n ‖ prediction) + |W - V|² / 2

is the duality gap. Errors enter it squared, so float32 certifies a gap of 1e-9.
"""

import numpy as np

from linsep.base.arrays import Array
from linsep.base.progress import listening
from linsep.base.slices import narrow_slices
from linsep.base.threads import parallel_map
from linsep.objective.objective import Objective
from linsep.solvers import constants as const
from linsep.solvers.dual.lanes import aligned_zeros, padded
from linsep.solvers.dual.packed import PackedRows, Packing
from linsep.solvers.dual.softmax_kernels import LEAST_SHARE, Duals, add_rows, add_scores, visit_rows
from linsep.solvers.options import Options
from linsep.solvers.smooth.conjugate_gradients import conjugate_gradients
from linsep.solvers.solution import Solution, Status, Step, record
from linsep.sources.source import Block


def dual_softmax(objective: Objective, options: Options) -> Solution:
    """A solution that has converged has a certified gap. Any other's gap may be an estimate."""
    goal = max(options.goal, const.LEAST_SINGLE_GAP)
    solver, history = SoftmaxDual(objective, options.seed), list[Step]()
    status, correction, estimates = Status.OUT_OF_ITERATIONS, 1.0, []
    for _ in range(options.max_iter):
        value, estimate = solver.epoch()
        if not np.isfinite(value + estimate):  # beyond float32, if the data is finite at all
            return Solution(objective.neutral(), Status.STALLED, [Step(1, np.inf, np.inf)])
        estimates.append(estimate := max(estimate, const.TINY))
        gap = estimate * correction
        is_last = _is_stuck(estimates, correction, goal) or len(estimates) == options.max_iter
        if gap <= goal or is_last:
            value, gap = solver.certify()
            correction = min(gap, 1.0) / estimate
        record(history, value, max(gap, const.TINY))
        if gap <= goal or is_last:
            status = Status.CONVERGED if gap <= goal else Status.STALLED
            break
    return Solution(solver.parameters(), status, history)


def _is_stuck(estimates: list[float], correction: float, goal: float) -> bool:
    """Whether too many epochs are left at the recent rate, or only rounding errors to remove."""
    if estimates[-1] < const.LEAST_GAP:
        return True
    if len(estimates) <= 2 * (span := const.SOFTMAX_SPAN):
        return False
    recent, earlier = min(estimates[-span:]), min(estimates[:-span])
    rate = min(recent / earlier, 1) ** (1 / span)
    return recent * correction * rate**const.SOFTMAX_MOST_EPOCHS > goal


class SoftmaxDual:
    """The state of the ascent. `held_out` rows can be scored at any time.

    A search for C also uses it for two classes, as a softmax whose scores are opposite halves.
    """

    def __init__(self, objective: Objective, seed: int, held_out: Block | None = None) -> None:
        block = objective.source.whole("Dual coordinate ascent")
        l2 = objective.penalty.ridge.diagonal * (2 if objective.family.n_scores == 1 else 1)
        self._packing = packing = Packing(block, l2, objective.fit_intercept, held_out)
        self._rows, self._l2, self._held_out = packing.rows, packing.columns.l2, held_out
        self._n_threads = getattr(objective.source, "n_threads", 1)
        self._n_classes = n_classes = objective.source.n_classes
        counted, width = np.flatnonzero(block.weights), padded(n_classes)
        self._is_class = (np.arange(width) < n_classes).astype(np.float32)
        self._first_slots = np.arange(self._rows.dense.shape[1], dtype=np.uint32)
        # A row's target is the share of its copies' weight that each label has.
        n_rows, weight = len(self._rows.lone), block.weights[counted]
        totals = np.bincount(packing.row_of, weight)
        pairs, pair = np.unique(packing.row_of * width + block.label[counted], return_inverse=True)
        self._labelled = row, label = np.divmod(pairs, width)
        self._target = np.bincount(pair, weight) / totals[row]
        self._duals = duals = Duals(
            aligned_zeros(n_rows, width),
            label[row.searchsorted(np.arange(n_rows))],
            (totals / self._l2).astype(np.float32),
            _offsets(block, n_classes),
            *np.zeros((2, n_rows), np.float32),
        )
        duals.shares[self._labelled] = self._target
        np.maximum(duals.shares, LEAST_SHARE, out=duals.shares)
        self._coef, self._work = aligned_zeros(packing.n_slots, width), aligned_zeros(4, width)
        self._proximal = packing.columns.proximal.astype(np.float32)
        self._anchored = self._coef[: len(self._proximal)]
        if objective.fit_intercept:
            neutral = np.log(objective.source.totals.by_class)
            neutral -= neutral.mean()
            self._coef[0, :n_classes] = neutral / np.sqrt(packing.columns.bias)
        self._anchor = self._anchored.copy()
        self._rng, self._n_epochs = np.random.default_rng(seed), 0
        self._recent_gain, self._owed = np.zeros(n_rows), self._rng.random(n_rows)

    def epoch(self) -> tuple[float, float]:
        """Make about as many visits as there are rows. Estimate the objective and relative gap."""
        duals, coef = self._duals, self._coef
        drift, self._anchor = self._anchored - self._anchor, self._anchored.copy()
        self._anchored += self._proximal * drift
        order = self._order()
        excess = np.float32(const.SOFTMAX_OVERRELAXATION - 1 if self._n_epochs else 0)
        n_values = (self._rows.values.size + self._rows.dense.size) * coef.shape[1]
        for piece in np.array_split(order, n_values // const.SOFTMAX_VALUES_PER_CALL + 1):
            state = self._first_slots, self._is_class, duals, excess, self._work, coef
            visit_rows(self._rows, piece, *state)
        self._n_epochs += 1
        row, own = self._labelled[0], duals.shares[self._labelled].astype(float)
        weight = duals.weight[row] * self._target
        lone = np.square(weight * (1 - own)) @ self._rows.lone[row]
        rest = coef[len(self._proximal) :].ravel()
        value = max(float(rest @ rest + lone) / 2 - weight @ np.log(own), const.TINY)
        drift = (self._anchored - self._anchor).astype(float)
        drift[0] = 0  # the intercept's shows in the rows' gains
        gap = duals.weight.astype(float) @ duals.gain + self._packing.columns.remaining_gap(drift)
        return self._l2 * value, float(gap) / value

    def _order(self) -> Array:
        """Visit a row as often as it is far from settled, at even intervals."""
        duals, n_rows = self._duals, len(self._owed)
        self._recent_gain = (self._recent_gain * (self._n_epochs > 2) + np.abs(duals.gain)) / 2
        if self._n_epochs < 2 or not self._recent_gain.any():
            return self._rng.permutation(n_rows)
        # A visit covers one part in this many of the way, if other rows undo it.
        stiffness = 1 + duals.weight * self._rows.square * duals.curvature
        need = np.sqrt(duals.weight * self._recent_gain) * stiffness
        rate = const.SOFTMAX_LEAST_VISITS + (1 - const.SOFTMAX_LEAST_VISITS) * need / need.mean()
        self._owed += rate
        counts = self._owed.astype(np.intp)
        self._owed -= counts
        rows = np.arange(n_rows).repeat(counts)
        turn = np.arange(len(rows)) - (counts.cumsum() - counts)[rows]
        return rows[np.argsort((turn + self._rng.random(len(rows))) / counts[rows])]

    def approach(self, tol: float, max_iter: int) -> None:
        """Run until the gap seems to be within `tol`, which is enough to compare values of C."""
        for _ in range(max_iter):
            if not self.epoch()[1] > tol:
                return

    def rescale(self, factor: float) -> None:
        """Multiply C by a factor, and keep the parameters if it rises, or else the shares."""
        shares = self._duals.shares
        self._duals.weight[:] *= factor
        self._l2 /= factor
        self._recent_gain[:] = 0
        self._duals.gain[:] = self._duals.curvature  # every row is now about as far from settled
        if factor > 1:
            shares *= np.float32(1 / factor)
            shares[self._labelled] += (1 - 1 / factor) * self._target
            np.maximum(shares, LEAST_SHARE, out=shares)
        else:
            # The anchored slots hold the rows' sum beside a part of their last value, which stays.
            kept = self._proximal * self._anchor
            self._coef *= np.float32(factor)
            self._anchored += np.float32(1 - factor) * kept

    def held_out_loss(self) -> float:
        block, rows = self._held_out, self._packing.other_rows
        assert block is not None and rows is not None
        counted, offset = np.flatnonzero(block.weights), _offsets(block, self._n_classes)
        total = 0.0
        for piece in narrow_slices(len(counted), self._n_classes):
            log_proba = _log_softmax(self._scores(rows, piece, offset))
            own = log_proba[np.arange(len(log_proba)), block.label[counted[piece]]]
            total -= block.weights[counted[piece]] @ own
        return float(total)

    def certify(self) -> tuple[float, float]:
        """Return the objective, and a bound on its relative distance from the minimum."""
        tilt, weight = self._tilt(), self._duals.weight
        pieces = narrow_slices(len(weight), self._n_classes)

        def by_rows() -> Array:
            with np.errstate(invalid="ignore"):
                return np.sum([self._value_and_gap(piece, tilt) for piece in pieces], axis=0)

        def by_columns() -> Array:
            difference = -self._coef
            difference[: len(self._proximal)] *= 1 - self._packing.columns.proximal
            for piece in pieces:
                changes = aligned_zeros(piece.stop - piece.start, self._coef.shape[1])
                changes[:, : self._n_classes] = self._residuals(piece, self._balanced(piece, tilt))
                add_rows(self._rows, piece.start, self._first_slots, changes, difference)
            # An axis has this share of the penalty. The intercept has none, and is balanced.
            penalty = np.ones(len(difference) - 1)
            penalty[: len(self._proximal) - 1] -= self._packing.columns.proximal[1:, 0]
            ridge, apart = (np.einsum("jk,jk->j", w, w)[1:] for w in (self._coef, difference))
            return np.array([ridge @ penalty, apart @ (1 / penalty)]) / 2

        sides = parallel_map(lambda side: side(), [by_rows, by_columns], self._n_threads)
        value, gap = np.sum(sides, axis=0).tolist()
        # Shares that cannot be balanced give no bound, except that no objective is below 0.
        return self._l2 * value, max(gap / value, 0.0) if np.isfinite(gap) else 1.0

    def _value_and_gap(self, piece: slice, tilt: Array) -> tuple[float, float]:
        weight, lone = self._duals.weight[piece].astype(float), self._rows.lone[piece]
        shares = self._shares(piece)
        residuals, balanced = self._residuals(piece, shares), self._balanced(piece, tilt)
        scores = self._scores(self._rows, piece, self._duals.offset)
        log_proba = _log_softmax(scores + lone[:, np.newaxis] * residuals)
        places, weighted = self._targets(piece)
        loss = -weighted @ log_proba[places]
        ridge = lone @ np.einsum("nk,nk->n", residuals, residuals) / 2
        divergence = weight @ np.einsum("nk,nk->n", balanced, np.log(balanced) - log_proba)
        shares -= balanced
        apart = (lone * weight**2) @ np.einsum("nk,nk->n", shares, shares) / 2
        return loss + ridge, divergence + apart

    def _tilt(self) -> Array:
        """Return the shift of the scores that, to first order, gives each class its own weight."""
        if not self._packing.columns.bias:
            return np.zeros(self._n_classes)
        weight, shares = self._duals.weight, self._duals.shares[:, : self._n_classes]
        totals = np.zeros(self._n_classes)
        for piece in narrow_slices(len(weight), self._n_classes):
            totals += weight[piece] @ self._shares(piece)
        (_, label), weighted = self._targets(slice(0, len(weight)))
        lacking = np.bincount(label, weighted, self._n_classes) - totals
        diagonal = np.maximum(totals - np.einsum("n,nk,nk->k", weight, shares, shares), 0)
        inverse = 1 / (diagonal + const.ROUNDING * totals.sum())[:, np.newaxis]

        def times(tilt: Array) -> Array:
            product = totals * tilt[:, 0]
            for piece in narrow_slices(len(weight), self._n_classes):
                some = self._shares(piece)
                product -= (weight[piece] * (some @ tilt[:, 0])) @ some
            return product[:, np.newaxis]

        with listening(lambda _: None):
            found = conjugate_gradients(
                times,
                (lacking - lacking.mean())[:, np.newaxis],
                inverse,
                preconditioner=inverse,
                tol=const.SOFTMAX_BALANCE_TOL,
                max_iter=2 * self._n_classes,
            )
        is_solved = found.residual <= const.SOFTMAX_BALANCE_TOL
        return found.solution[:, 0] if is_solved else np.full(self._n_classes, np.nan)

    def _shares(self, piece: slice) -> Array:
        shares = self._duals.shares[piece, : self._n_classes].astype(float)
        shares *= 1 / (shares @ np.ones((self._n_classes, 1)))
        return shares

    def _balanced(self, piece: slice, tilt: Array) -> Array:
        shares = self._shares(piece)
        shares *= (1 + tilt) - (shares @ tilt)[:, np.newaxis]
        return shares

    def _residuals(self, piece: slice, shares: Array) -> Array:
        residuals = shares * -self._duals.weight[piece, np.newaxis]
        places, weighted = self._targets(piece)
        residuals[places] += weighted
        return residuals

    def _targets(self, piece: slice) -> tuple[tuple[Array, Array], Array]:
        """Return where some rows' targets are not 0, and the weight that lies there."""
        row, label = self._labelled
        here = slice(*row.searchsorted([piece.start, piece.stop]))
        weighted = self._duals.weight[row[here]] * self._target[here]
        return (row[here] - piece.start, label[here]), weighted

    def _scores(self, rows: PackedRows, piece: slice, offset: Array) -> Array:
        scores = aligned_zeros(piece.stop - piece.start, self._coef.shape[1])
        add_scores(rows, piece.start, self._first_slots, self._coef, scores)
        return scores[:, : self._n_classes] + (offset[piece] if len(offset) else 0)

    def parameters(self) -> Array:
        residuals = np.empty((len(self._owed), self._n_classes), np.float32)
        for piece in narrow_slices(len(residuals), self._n_classes):
            residuals[piece] = self._residuals(piece, self._shares(piece))
        return self._packing.parameters(self._coef, residuals)


def _offsets(block: Block, n_classes: int) -> Array:
    if block.offset is None:
        return np.zeros((0, n_classes), np.float32)
    offset = block.offset.reshape(block.n_rows, -1)
    if offset.shape[1] < n_classes:  # one column stands against the other class of two
        offset = offset * ([0, 1] if n_classes == 2 else np.zeros(n_classes))
    return offset[block.weights > 0].astype(np.float32, order="C")


def _log_softmax(scores: Array) -> Array:
    scores = scores - scores.max(axis=1, keepdims=True).astype(float)
    scores -= np.log(np.exp(scores) @ np.ones((scores.shape[1], 1)))
    return scores
