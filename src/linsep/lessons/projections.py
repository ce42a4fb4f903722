"""Lessons on least squares and Fisher's discriminant."""

import warnings

import numpy as np

from linsep import plot
from linsep.base.notices import MaskingWarning
from linsep.estimators.fisher import FisherDiscriminant
from linsep.estimators.least_squares import LeastSquaresClassifier
from linsep.estimators.logistic import LogisticRegression
from linsep.lessons.lesson import Lesson
from linsep.lessons.samples import column
from linsep.plot import style


def least_squares(lesson: Lesson) -> None:
    outlying, masked = lesson.panels(
        "Far-off points move the boundary", "The middle class is masked"
    )
    lesson.say("""Least squares fits each class's 0-or-1 target with a linear function, and chooses
        the largest output (PRML 4.1.3). It punishes an output for being too right. Put class 0 at x
        = −4 … −1 and class 1 at 1 … 4, and then add points of class 1 at 40, 50 and 60:""")
    X, y = column([-4, -3, -2, -1, 1, 2, 3, 4, 40, 50, 60]), np.repeat([0, 1], [4, 7])
    rows = []
    for name, model in [
        ("least squares", LeastSquaresClassifier()),
        ("logistic", LogisticRegression()),
    ]:
        before, after = (model.fit(X[:n], y[:n]).project([[0.0]]).item() for n in (8, 11))
        rows.append([name, before, after, np.sum(model.predict(X) != y)])
    lesson.show(["method", "boundary before", "boundary after", "errors after"], rows)

    xs = column(np.linspace(-5, 6, 200))
    curves = {
        "least squares, before": LeastSquaresClassifier().fit(X[:8], y[:8]).outputs(xs),
        "least squares, after": LeastSquaresClassifier().fit(X, y).outputs(xs),
        "logistic, after": LogisticRegression().fit(X, y).predict_proba(xs),
    }
    for k, (name, outputs) in enumerate(curves.items()):
        outlying.plot(xs, outputs[:, 1], label=name, **style.line(k))
    outlying.axhline(0.5, color=style.GREY, linewidth=0.6)
    outlying.plot(X[:8], y[:8], "ko", markersize=4)
    outlying.set(xlabel="x (three more points lie at 40, 50, 60)", ylabel="output for class 1")
    outlying.legend(fontsize="small", frameon=False, loc="lower right")

    lesson.say("""With three classes in a row, at {−5, −4, −3}, {−1, 1} and {3, 4, 5}, the middle
        one's best line is flat, and it is never the largest. The outputs always sum to 1, but they
        leave the range from 0 to 1, so they are not probabilities.""")
    X, y = column([-5, -4, -3, -1, 1, 3, 4, 5]), np.repeat([0, 1, 2], [3, 2, 3])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", MaskingWarning)
        lines = LeastSquaresClassifier().fit(X, y)
    softmax = LogisticRegression().fit(X, y)
    columns = X[:, 0], y, lines.outputs(X).round(3), lines.predict(X), softmax.predict(X)
    lesson.show(["x", "class", "outputs", "least squares", "softmax"], zip(*columns, strict=True))
    xs = column(np.linspace(-6, 6, 2))
    for k, outputs in enumerate(lines.outputs(xs).T):
        masked.plot(xs, outputs, label=f"class {k}", **style.line(k))
        masked.scatter(X[y == k], np.full(np.sum(y == k), -0.45), **style.point(k))
    masked.set(xlabel="x", ylabel="output")
    masked.legend(fontsize="small", frameon=False, loc="upper center")


def fisher(lesson: Lesson) -> None:
    first = np.array([[0, 0], [1, 2], [2, 1], [3, 3], [4, 4], [-1, -1]], float)
    X, y = np.vstack([first, first + np.array([3, 0])]), np.repeat([1, 2], 6)
    model = FisherDiscriminant().fit(X, y)
    directions = {"mean difference": model.mean_difference_, "Fisher": model.direction_}

    lesson.say("""Project two classes onto a line. The line through their means parts the means
        most, yet the classes may still overlap on it. Fisher's criterion J divides the squared gap
        between the projected means by the scatter within the classes. It is largest for w ∝ S⁻¹(m₂
        − m₁), where S is the within-class scatter matrix (PRML 4.1.4).""")
    rows = []
    for name, w in directions.items():
        means = model.means_ @ w
        errors = np.sum((X @ w > means.mean()) != (y == 2))
        rows.append([name, w, means[1] - means[0], model.criterion(w), errors])
    lesson.show(["direction", "w", "gap between means", "J", f"errors of {len(y)}"], rows)
    lesson.say("""Fisher's direction gives up some of the gap to lose most of the scatter. It is
        only a direction: the errors are counted with a threshold midway between the projected
        means.""")

    plane, *lines = lesson.panels("The two directions", *(f"Projected: {n}" for n in directions))
    plot.regions(model, X, y, ax=plane)
    centre = X.mean(axis=0)
    for ax, (name, w) in zip(lines, directions.items(), strict=True):
        plane.arrow(*centre, *2 * w, width=0.04, color="black")
        plane.text(*centre + 2.7 * w, name.replace(" ", "\n"), fontsize="small", va="center")
        plot.projection(model, X, y, direction=w, bins=9, ax=ax)
        ax.set(ylim=(0, 4), yticks=range(5))
    plane.set(aspect="equal", xlabel="x₁", ylabel="x₂")
