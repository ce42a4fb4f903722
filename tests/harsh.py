"""Logistic problems that are hard on a solver, and a slow, independent way to improve on a fit."""

from dataclasses import dataclass

import numpy as np
from optimality import Streamed
from scipy import sparse

from linsep.designs import Categorical, Dense, SideBySide, as_design
from linsep.sources.source import Block, MemorySource

SHAPES = {
    "small": ((20, 300), (1, 8)),
    "wide": ((12, 30), (65, 90)),
    "tall": ((11e3, 14e3), (2, 5)),
}


@dataclass
class Problem:
    X: np.ndarray
    y: np.ndarray
    weight: np.ndarray
    offset: np.ndarray
    storage: str
    n_levels: int  # the last columns are their indicators
    C: float
    l1_ratio: float
    fit_intercept: bool
    traits: list[str]

    def source(self):
        n_numbers = self.X.shape[1] - self.n_levels
        design = as_design(sparse.csr_array(self.X) if self.storage == "sparse" else self.X)
        if self.n_levels:
            codes = self.X[:, n_numbers:] @ np.arange(1, self.n_levels + 1) - 1
            levels = Categorical(codes.astype(np.int32), self.n_levels)
            design = SideBySide([Dense(self.X[:, :n_numbers].copy()), levels])
        block = Block(design, self.y, self.weight, self.offset if self.offset.any() else None)
        classes = range(self.y.max() + 1)
        if self.storage == "streamed":
            return Streamed(MemorySource(block.split_into(3), classes, n_jobs=1))
        return MemorySource(block, classes, n_jobs=1)


def harsh_problem(seed, shape, is_lasso):
    rng = np.random.default_rng(seed)
    n_rows, n_columns = (int(rng.integers(*ends)) for ends in SHAPES[shape])
    n_classes = int(rng.choice([2, 2, 3]))
    storage = rng.choice(["dense", "sparse", "levels", "streamed"])
    traits = [f"{n_rows} x {n_columns}", f"{n_classes} classes", str(storage)]

    def has(trait, chance):
        if is_drawn := rng.random() < chance:
            traits.append(trait)
        return is_drawn

    X = rng.standard_normal((n_rows, n_columns))
    if has("correlation", 0.2):
        X += rng.standard_normal((n_rows, 1)) * 10 ** rng.uniform(0, 2)
    if has("heavy tails", 0.2):
        X = np.exp(2.5 * X / X.std())
    if storage == "sparse" and shape != "wide":
        X *= rng.random(X.shape) < n_rows ** rng.uniform(-0.8, 0, n_columns)
    n_levels = int(rng.integers(2, 7)) if storage == "levels" else 0
    codes = rng.geometric(0.5, n_rows) - 2
    X = np.hstack([X, codes[:, None] == np.arange(n_levels)])
    truth = rng.standard_normal((X.shape[1], n_classes)) * 10 ** rng.uniform(-1, 0.7)
    scores = X / (np.abs(X).mean(axis=0) + 0.3) @ truth
    y = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    y[:n_classes] = range(n_classes)

    numbers = X[:, :n_columns]
    if has("units", 0.3):
        numbers *= 10 ** rng.uniform(-4, 4, n_columns)
    size = np.abs(numbers).mean(axis=0)
    if has("huge cells", 0.4):
        for j in rng.integers(n_columns, size=rng.integers(1, 4)):
            numbers[rng.integers(n_rows), j] = (
                rng.choice([-1, 1]) * size[j] * 10 ** rng.uniform(3, 12)
            )
    elif has("a code for gaps in one class", 0.15):
        rows = np.flatnonzero(y == 1)
        numbers[rows[: len(rows) // 10 + 1], 0] = size[0] * 999_999_999
    elif has("a huge row", 0.15):
        numbers[rng.integers(n_rows)] *= 10 ** rng.uniform(3, 8)

    weight = np.ones(n_rows)
    if has("counts", 0.2):
        weight = rng.integers(1, 2000, n_rows).astype(float)
    elif has("extreme weights", 0.25):
        weight = 10 ** rng.uniform(-4, 4, n_rows)
    offset = np.zeros((n_rows, 1 if n_classes == 2 else n_classes))
    if has("offsets", 0.2):
        offset = rng.standard_normal(offset.shape) * 10 ** rng.uniform(-1, 1.3)
    C, l1_ratio = 10 ** rng.uniform(-2, 6), float(rng.choice([1, 1, 0.5])) if is_lasso else 0.0
    if not is_lasso and shape != "wide" and has("no penalty", 0.2):
        C = np.inf
    traits.append(f"C={C:.2g} l1_ratio={l1_ratio}")
    fit_intercept = not has("no intercept", 0.15)
    if storage != "sparse" and has("far from zero", 0.15):
        numbers += size * 10 ** rng.uniform(0, 5, n_columns)
    if n_columns > 1 and has("a near copy", 0.15):
        numbers[:, -1] = numbers[:, 0] * (
            1 + 10 ** rng.uniform(-6, -2) * rng.standard_normal(n_rows)
        )
    if has("weights of 0", 0.1):
        weight[n_classes:] *= rng.random(n_rows - n_classes) < 0.7
    return Problem(X, y, weight, offset, storage, n_levels, C, l1_ratio, fit_intercept, traits)


class Judge:
    """Searches for a lower objective, which proves that a fit is that far from the minimum."""

    def __init__(self, problem):
        self.phi = np.column_stack([np.full(len(problem.y), problem.fit_intercept), problem.X])
        self.target = np.eye(problem.y.max() + 1, dtype=bool)[problem.y]
        self.weight, self.offset = problem.weight, problem.offset
        strength = np.append(0, np.ones(problem.X.shape[1]))[:, None] / problem.C
        self.l1, self.l2 = strength * problem.l1_ratio, strength * (1 - problem.l1_ratio)

    def losses_and_proba(self, w):
        scores = self.phi @ w + self.offset
        if w.shape[1] == 1:
            scores = np.hstack([0 * scores, scores])
        scores = (scores - scores[self.target][:, None]).T.copy()
        top = scores.max(axis=0)
        odds = np.exp(scores - top)
        losses = top + np.log1p((odds * ~self.target.T).sum(axis=0) + np.expm1(-top))
        return losses, (odds / odds.sum(axis=0)).T

    def value(self, w):
        penalty = (self.l1 * np.abs(w) + self.l2 * w**2 / 2).sum()
        return self.weight @ self.losses_and_proba(w)[0] + penalty

    def steps(self, w, weight):
        """Yield Newton's step among the present signs, and its best steps on one parameter."""
        proba = self.losses_and_proba(w)[1]
        others = proba @ (1 - np.eye(proba.shape[1]))  # 1 - proba, with all its digits
        residual = weight[:, None] * np.where(self.target, -others, proba)
        slope = self.phi.T @ residual[:, -w.shape[1] :] + self.l2 * w
        sign = np.where(w != 0, np.sign(w), -np.sign(slope))
        is_free = (w != 0) | (np.abs(slope) > self.l1)
        slope = (slope + self.l1 * sign) * is_free
        rows, scores = np.nonzero(is_free)
        classes = scores + proba.shape[1] - w.shape[1]
        columns = self.phi[:, rows] * np.sqrt(weight)[:, None]
        own = (columns * (proba * others)[:, classes]).T @ columns
        between = (columns * proba[:, classes]).T @ (columns * proba[:, classes])
        hessian = np.where(classes == classes[:, None], own, -between) + np.diag(self.l2[rows, 0])
        unit = np.sqrt(hessian.diagonal()) + 1e-100
        scaled = hessian / unit / unit[:, None] + 1e-13 * np.eye(len(unit))
        step = np.zeros_like(w)
        step[is_free] = -np.linalg.solve(scaled, slope[is_free] / unit) / unit
        yield step
        for place in np.argsort(-np.abs(slope[is_free] / unit))[:2]:
            step, cell = np.zeros_like(w), (rows[place], scores[place])
            step[cell] = -slope[cell] / unit[place] ** 2
            yield step

    def along(self, w, step):
        """Return the best of ever shorter steps. Under an L1 penalty, coefficients stop at 0."""
        best, lowest = w, self.value(w)
        for length in 4.0 ** -np.arange(14):
            trial = w + length * step
            trial[(trial * w < 0) & (self.l1 > 0)] = 0
            if (value := self.value(trial)) < lowest:
                best, lowest = trial, value
            elif best is not w or abs(value - lowest) < 1e-12 * lowest:
                break
        return best

    def excess(self, w):
        """Return a lower bound on the objective's relative distance from its minimum."""
        best = w
        for _ in range(3):
            # Rows that have next to no loss left may hold Newton's steps back, so try without them.
            losses = self.weight * self.losses_and_proba(best)[0]
            is_far = (np.abs(self.phi) > 300 * self._typical()).any(axis=1)
            is_spent = is_far & (losses < 1e-6 * losses.sum())
            for weight in [self.weight, self.weight * ~is_spent][: 1 + is_spent.any()]:
                trials = [self.along(best, step) for step in self.steps(best, weight)]
                best = min(trials, key=self.value)
        given, lowest = (self.value(each.astype(np.longdouble)) for each in (w, best))
        return float(given / lowest - 1)

    def _typical(self):
        sizes = (np.abs(column[column != 0]) for column in self.phi.T)
        return np.array([np.quantile(size, 0.25) if size.size else 1 for size in sizes])
