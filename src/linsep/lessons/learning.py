"""Lessons on the algorithms that learn step by step."""

import warnings
from typing import Any

import numpy as np

from linsep.base.arrays import Array
from linsep.base.notices import ConvergenceWarning
from linsep.estimators.logistic import LogisticRegression
from linsep.estimators.perceptron import Perceptron
from linsep.estimators.sgd import SGDClassifier
from linsep.lessons.lesson import Lesson, spell
from linsep.lessons.samples import gaussian_classes
from linsep.plot import style
from linsep.solvers.stochastic.learner import interpreted

_CORNERS = np.array([[0, 0], [0, 1], [1, 0], [1, 1]], float)
_N_PASSES = 20


def _stopped_early(estimator: Any, *data: Any) -> Any:
    with warnings.catch_warnings(), interpreted():  # compiling would take longer than the lesson
        warnings.simplefilter("ignore", ConvergenceWarning)
        return estimator.fit(*data)


def perceptron(lesson: Lesson) -> None:
    def learn(targets: list[int]) -> Perceptron:
        model = Perceptron(eta0=0.5, shuffle=False, trace=True, max_iter=12)
        return _stopped_early(model, _CORNERS, targets, [[1.0, 1.0]], [0.0])

    def weights(fit: Any) -> Array:
        return np.append(fit.intercept, fit.coef)

    targets = [-1, -1, -1, 1]
    conjunction, exclusive = learn(targets), learn([-1, 1, 1, -1])
    lesson.say("""The perceptron answers +1 if w₀ + w₁x₁ + w₂x₂ ≥ 0, and otherwise −1. When it is
        wrong about a point with target t, it adds λ t (1, x₁, x₂) to its weights (PRML 4.1.7). Here
        it learns AND, from w = (0, 1, 1) with λ = 0.5, visiting the four corners in turn:""")
    updates = {update.visit: weights(update) for update in conjunction.trace_}
    w, rows = np.array([0.0, 1.0, 1.0]), []
    for visit in range(1, max(updates) + len(_CORNERS) + 1):
        x, target = _CORNERS[(visit - 1) % 4], targets[(visit - 1) % 4]
        rows.append([visit, x, w[0] + w[1:] @ x, target, updates.get(visit, "right: no change")])
        w = updates.get(visit, w)
    lesson.show(["visit", "x", "score", "target", "w afterwards"], rows)
    lesson.say(f"""After {conjunction.n_updates_} updates, all four corners are right in a row, and
        it stops. The last boundary runs exactly through (1, 1), so the rule for a score of 0
        matters.""")
    mistakes = 4 * np.array(exclusive.loss_curve_)
    lesson.say(f"""No line separates XOR, so there it never stops. In epoch {len(mistakes)} it still
        makes {spell(mistakes[-1])} updates, which lead back to where the epoch began, w =
        {spell(weights(exclusive.trace_[-1]))}. Unchanged weights do not prove convergence.""")

    steps, epochs = lesson.panels("AND: the boundary after each update", "Only AND settles")
    xs = np.array([-0.3, 2.3])
    for k, (visit, (bias, across, up)) in enumerate(updates.items()):
        steps.plot(xs, -(bias + across * xs) / up, label=f"visit {visit}", **style.line(k))
    steps.scatter(*_CORNERS.T, c=["white"] * 3 + ["black"], edgecolors="black", zorder=3)
    steps.set(xlim=xs, ylim=xs, xlabel="x₁", ylabel="x₂")
    steps.legend(fontsize="small", frameon=False)
    for k, (name, fit) in enumerate([("AND", conjunction), ("XOR", exclusive)]):
        counts = 4 * np.array(fit.loss_curve_)
        epochs.plot(np.arange(len(counts)) + 1, counts, label=name, **style.point(k))
    epochs.set(xlabel="epoch", ylabel="mistakes in the epoch", yticks=range(5))
    epochs.legend(fontsize="small", frameon=False, loc="lower right")


def descent(lesson: Lesson) -> None:
    X, y = gaussian_classes([[-0.7, -0.1], [0.7, 0.1]], [[1, 0.7], [0.7, 1]], 50)

    def loss(w: Array) -> Array:
        return np.logaddexp(0, (w @ X.T) * (1 - 2 * y)).mean(axis=-1)

    def newton(n_steps: int) -> Array:
        model = LogisticRegression(C=np.inf, fit_intercept=False, solver="irls", max_iter=n_steps)
        return _stopped_early(model, X, y).coef_[0]

    def gradient_steps(batch_size: int | None) -> list[Array]:
        model = SGDClassifier(
            penalty=None, fit_intercept=False, learning_rate="constant", eta0=0.3, max_iter=1
        )
        path = [np.zeros(2)]
        for epoch in range(_N_PASSES):
            model.set_params(batch_size=batch_size, random_state=epoch)
            path.append(_stopped_early(model, X, y, path[-1][None]).coef_[0])
        return path

    best = newton(100)
    paths = {
        "IRLS": np.array([np.zeros(2), *map(newton, range(1, 5))]),
        "batch": np.array(gradient_steps(None)),
        "mini-batch of 10": np.array(gradient_steps(10)),
        "stochastic": np.array(gradient_steps(1)),
    }
    excess = {name: loss(path) - loss(best) for name, path in paths.items()}

    lesson.say(f"""The cross-entropy of logistic regression is convex, so there is one minimum to
        find. Gradient descent steps against the mean gradient of all {len(y)} rows, of a
        mini-batch, or of one row (SLP, chapter 5); here always at the rate 0.3. Newton's method,
        also called iteratively reweighted least squares, divides the gradient by the curvature
        (PRML 4.3.3). This is how far the mean loss is above its minimum,
        {spell(loss(best).item())}:""")
    rows = (
        [n, *(f"{gap[n]:.1e}" if n < len(gap) else "done" for gap in excess.values())]
        for n in (1, 2, 3, 4, 5, 10, _N_PASSES)
    )
    lesson.show(["passes over the data", *excess], rows)
    lesson.say("""Smaller batches make more steps in a pass, and start faster. But at a constant
        rate their noise never dies down. Near the minimum, IRLS doubles its correct digits at every
        step, and it has no rate to choose.""")

    plane, curves = lesson.panels("The weights after each pass", "Loss above the minimum")
    every = np.vstack(list(paths.values()))
    grid = np.dstack(np.meshgrid(*np.linspace(every.min(0) - 0.3, every.max(0) + 0.3, 60).T))
    levels = loss(best) + np.geomspace(0.003, 0.8, 8)
    plane.contour(*np.moveaxis(grid, 2, 0), loss(grid), levels, colors="#CCCCCC", linewidths=0.7)
    for k, (name, path) in enumerate(paths.items()):
        look = style.point(k) | {"markersize": 3.5, "linewidth": 0.9, "zorder": 9 - k}
        plane.plot(*path.T, **look)
        curves.semilogy(excess[name], label=name, **look)
    plane.plot(*best, "k*", markersize=10, zorder=10)
    plane.set(xlabel="w₁", ylabel="w₂")
    curves.set(xlabel="passes over the data", xticks=range(0, _N_PASSES + 1, 5))
    curves.legend(fontsize="small", frameon=False, loc="lower right")
