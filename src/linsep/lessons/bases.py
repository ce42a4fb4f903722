"""A lesson on basis functions."""

from collections.abc import Callable

import numpy as np

from linsep.api.fitting import fit
from linsep.base.arrays import Array
from linsep.estimators.logistic import LogisticRegression
from linsep.lessons.lesson import Lesson
from linsep.lessons.samples import column
from linsep.model.links import sigmoid
from linsep.model.recipe.local_bases import Hats
from linsep.plot import style

_N_ROWS, _COLDEST, _HOTTEST = 1000, -10.0, 40.0
_FEW, _MANY = 6, 60

Curve = Callable[[Array], Array]


def _true_risk(temperature: Array) -> Array:
    cold, heat = np.maximum(10 - temperature, 0), np.maximum(temperature - 22, 0)
    return sigmoid(0.17 * cold + 0.012 * heat**2 - 2)


def _hats(n_knots: int, x: Array) -> Array:
    knots = tuple(np.linspace(_COLDEST, _HOTTEST, n_knots))
    return Hats("temperature", "temperature", knots).design(x).to_dense()[:, :-1]


def _fitted(features: Curve, x: Array, y: Array) -> Curve:
    model = LogisticRegression(C=100).fit(features(x), y)
    return lambda new: model.predict_proba(features(new))[:, 1]


def basis_functions(lesson: Lesson) -> None:
    rng = np.random.default_rng(0)
    x = rng.uniform(_COLDEST, _HOTTEST, _N_ROWS)
    y = (rng.random(_N_ROWS) < _true_risk(x)).astype(int)
    additive = fit({"temperature": x, "fails": y}, "fails", model="additive")
    curves: dict[str, Curve] = {
        "a line": _fitted(column, x, y),
        f"{_FEW} hats": _fitted(lambda x: _hats(_FEW, x), x, y),
        f"{_MANY} hats": _fitted(lambda x: _hats(_MANY, x), x, y),
        "the additive model": lambda x: additive.predict_proba({"temperature": x})[:, 1],
    }
    grid = np.linspace(_COLDEST, _HOTTEST, 501)
    truth = _true_risk(grid)

    def log_loss(p: Array) -> str:
        return f"{-np.mean(truth * np.log(p) + (1 - truth) * np.log1p(-p)):.3f}"

    lesson.say(f"""A machine fails in the cold, and in the heat. A score that is linear in the
        temperature can only rise or fall, so on {_N_ROWS:,} days it finds next to nothing. But a
        linear classifier need only be linear in its weights: it may take any fixed functions φ(x)
        of the input as its features (PRML 4.3.1).""")
    lesson.say("""A hat function is 1 at its own knot, and falls to 0 at the knots beside it. A
        weighted sum of hats is a broken line, whose height at each knot is that hat's weight. The
        same logistic regression, with the same convex loss, then fits a curve:""")
    rows = [(name, log_loss(curve(grid))) for name, curve in curves.items()]
    constant = ("no features", log_loss(np.full(len(grid), y.mean())))
    lesson.show(
        ["features", "log loss on new days"], [constant, *rows, ("the truth", log_loss(truth))]
    )
    lesson.say("""A few hats happen to suit this truth, but could not follow a sharper one, and many
        follow the noise. The additive model need not be told which: it takes plenty, with a prior
        under which neighbouring weights are alike. How alike, it learns from the training rows
        alone, by the evidence (PRML 3.5).""")

    panels = lesson.panels("A line fails", "Hat functions bend it", "A learnt prior smooths them")
    for ax, shown in zip(panels, ([0], [1], [2, 3]), strict=True):
        ax.plot(grid, truth, "k:", label="the truth")
        for place in shown:
            name, curve = list(curves.items())[place]
            width = 0.8 if place == 2 else 2
            ax.plot(grid, curve(grid), color=style.colour(place), linewidth=width, label=name)
        ax.set(xlabel="temperature", ylim=(0, 1))
        ax.legend(loc="upper center", bbox_to_anchor=(0.5, 0.93), fontsize="small", frameon=False)
    panels[0].set_ylabel("probability of failure")
    panels[0].plot(x[::3], 0.02 + 0.96 * y[::3], "|", color=style.GREY, alpha=0.4)
    panels[1].plot(grid, 0.1 * _hats(_FEW, grid), color=style.GREY, linewidth=0.8)
