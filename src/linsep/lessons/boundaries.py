"""Lessons on discriminant functions."""

from typing import Any

import numpy as np

from linsep import plot
from linsep.estimators.least_squares import LeastSquaresClassifier
from linsep.estimators.logistic import LogisticRegression
from linsep.estimators.multiclass import OneVsOneClassifier, OneVsRestClassifier
from linsep.lessons.lesson import Lesson, spell
from linsep.lessons.samples import gaussian_classes
from linsep.plot import style


def geometry(lesson: Lesson) -> None:
    model = LogisticRegression()
    model.coef_, model.intercept_ = np.array([[3.0, 4.0]]), np.array([-5.0])
    model.classes_, model.n_features_in_ = np.array(["y(x) < 0", "y(x) > 0"]), 2
    points = np.array([[3.0, 4.0], [0.0, 0.0], [3.0, -1.0], [-2.0, 4.0]])
    distances, feet = model.signed_distance(points), model.project(points)

    lesson.say("""A linear classifier computes y(x) = w·x + w₀ and decides by its sign (PRML 4.1.1).
        The boundary y(x) = 0 is perpendicular to w. Divided by the length of w, the score is the
        signed distance r from the boundary, and x − r w/‖w‖ is the nearest point on it. Here w =
        (3, 4) and w₀ = −5.""")
    rows = zip(points, model.decision_function(points), distances, feet, strict=True)
    lesson.show(["x", "y(x)", "distance r", "foot on the boundary"], rows)
    lesson.say(f"""So w sets the boundary's direction, and w₀ its place: it passes the origin at a
        distance of −w₀/‖w‖ = {spell(-distances[1])}. Doubling both would double every score and
        move nothing.""")

    (ax,) = lesson.panels("3 x₁ + 4 x₂ − 5 = 0")
    plot.regions(model, np.array([[-3.5, -1.5], [7.5, 4.5]]), ax=ax)
    for point, foot, distance in zip(points, feet, distances, strict=True):
        ax.plot(*np.transpose([point, foot]), "k:", linewidth=1)
        ax.plot(*point, "ko", markersize=5)
        place = {"xytext": (-7, -11), "ha": "right"} if distance <= 0 else {"xytext": (7, 0)}
        ax.annotate(f"r = {spell(distance)}", point, textcoords="offset points", **place)
    start = model.project([[2.0, 0.0]])[0]
    ax.arrow(*start, *model.coef_[0] / 4, width=0.04, color=style.colour(1))
    ax.text(*start + model.coef_[0] / 3, "w", color=style.colour(1), fontweight="bold")
    ax.set(aspect="equal", xlabel="x₁", ylabel="x₂")


def ambiguous_regions(lesson: Lesson) -> None:
    # The blades of a pinwheel, whose three pairwise boundaries do not meet in one point.
    X, y = gaussian_classes([[2.5, 1.2]] * 3, np.diag([1.3, 0.05]), 30)
    turned = (X @ [1, 1j]) * np.exp(2j * np.pi * y / 3)
    X = np.column_stack([turned.real, turned.imag])
    models: dict[str, Any] = {
        "one against the rest": OneVsRestClassifier(LeastSquaresClassifier()).fit(X, y),
        "one against one": OneVsOneClassifier(LeastSquaresClassifier()).fit(X, y),
        "one function a class": LeastSquaresClassifier().fit(X, y),
    }
    grid = np.dstack(np.meshgrid(*np.linspace(X.min(0), X.max(0), 200).T)).reshape(-1, 2)
    scores = np.sort(models["one function a class"].decision_function(grid))
    shares = [model.ambiguous(grid).mean() for model in list(models.values())[:2]]
    shares.append(np.mean(scores[:, -1] == scores[:, -2]))

    lesson.say("""Two-class classifiers do not add up to a classifier of three (PRML 4.1.2). If each
        class is set against the rest, some points are claimed by two classes and some by none. If
        every pair votes, there is a triangle in which each class gets one vote. Every line here is
        fitted by least squares.""")
    rows = zip(models, (f"{share:.2%}" for share in shares), strict=True)
    lesson.show(["method", "share of the data's range that is ambiguous"], rows)
    lesson.say("""The cure is to give each class one linear function, fit them together, and choose
        the largest. Then only the boundaries themselves are tied, and every region is convex.""")

    for ax, model in zip(lesson.panels(*models), models.values(), strict=True):
        plot.regions(model, X, y, resolution=300, ax=ax)
        ax.set(xlabel="x₁", ylabel="x₂")
