"""How well a classifier does. Each plot takes `(estimator, X, y)`, `(model, data)` or an
`Evaluation`. With more than two classes, each class is drawn against the rest."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from linsep.base.arrays import Array, ratio
from linsep.metrics.evaluation import Evaluation
from linsep.plot import style
from linsep.plot.legend import Legend
from linsep.plot.subjects import evaluation_of

_MOST_POINTS = 1000
_MOST_NAMED_CLASSES = 30
_MOST_COUNTED_CLASSES = 12
_MATRIX = "_confusion"


def roc(
    subject: Any, X: Any = None, y: Any = None, *, label: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw the share of a class that is found against the share of false alarms."""
    evaluation = evaluation_of(subject, X, y)
    ax = _unit_square(ax, "False positive rate", "True positive rate", diagonal=True)
    legend = Legend(ax, label)
    for code, cls in _drawn_classes(evaluation):
        curve = evaluation.roc(cls)
        points = _thinned(curve.select("false_positive_rate", "true_positive_rate").to_numpy())
        (line,) = ax.plot(*points.T, **style.line(legend.next_style))
        legend.add(line, f"{style.label(cls)} (AUC {evaluation.rankings[code].auc():.3f})")
    legend.draw(loc="lower right")
    return ax


def precision_recall(
    subject: Any, X: Any = None, y: Any = None, *, label: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw precision against recall. The legend gives the average precision."""
    evaluation = evaluation_of(subject, X, y)
    ax = _unit_square(ax, "Recall", "Precision", diagonal=False)
    legend = Legend(ax, label)
    for code, cls in _drawn_classes(evaluation):
        points = evaluation.precision_recall(cls).select("recall", "precision").to_numpy()
        points = _thinned(np.vstack([[0, points[0, 1]], points]))
        (line,) = ax.plot(*points.T, drawstyle="steps-pre", **style.line(legend.next_style))
        average = evaluation.rankings[code].average_precision()
        legend.add(line, f"{style.label(cls)} (average {average:.3f})")
    legend.draw(loc="lower left")
    return ax


def calibration(
    subject: Any,
    X: Any = None,
    y: Any = None,
    *,
    bins: int = 10,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw observed against predicted rates, in `bins` groups of about equal size."""
    evaluation = evaluation_of(subject, X, y)
    ax = _unit_square(ax, "Predicted probability", "Observed rate", diagonal=True)
    legend = Legend(ax, label)
    for _, cls in _drawn_classes(evaluation):
        points = evaluation.calibration(cls, bins).select("predicted", "observed").to_numpy()
        (line,) = ax.plot(*points.T, markersize=5, linewidth=1, **style.point(legend.next_style))
        legend.add(line, style.label(cls))
    legend.draw(loc="upper left")
    return ax


def confusion(subject: Any, X: Any = None, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw the confusion matrix, each cell shaded by its share of the actual class.

    It takes the place of any matrix that is on the axes.
    """
    evaluation = evaluation_of(subject, X, y)
    counts, ax = evaluation.confusion, style.axes(ax)
    shares = ratio(counts, counts.sum(axis=1, keepdims=True))
    for earlier in ax.findobj(lambda artist: artist.get_label() == _MATRIX):
        earlier.remove()
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="nearest", label=_MATRIX)
    style.name_axes(ax, "Predicted", "Actual")
    names = [style.label(cls) for cls in evaluation.classes]
    if len(names) <= _MOST_NAMED_CLASSES:
        text: dict[str, Any] = style.literal() | {
            "fontsize": "medium" if len(names) < 7 else "x-small"
        }
        slanted: dict[str, Any] = (
            {"rotation": 45, "ha": "right"} if len("".join(names)) > 24 else {}
        )
        ax.set_xticks(range(len(names)), names, **(text | slanted))
        ax.set_yticks(range(len(names)), names, **text)
    if len(names) <= _MOST_COUNTED_CLASSES:
        for (row, column), count in np.ndenumerate(counts):
            ax.text(
                column,
                row,
                f"{count:,.0f}" if count.is_integer() or count > 100 else f"{count:.3g}",
                color="white" if shares[row, column] > 0.6 else "black",
                fontsize="medium" if len(names) < 7 else "xx-small",
                ha="center",
                va="center",
                label=_MATRIX,
            )
    return ax


def _drawn_classes(evaluation: Evaluation) -> list[tuple[int, Any]]:
    if evaluation.positive is not None:
        return [(evaluation.classes.index(evaluation.positive), evaluation.positive)]
    return [each for each in enumerate(evaluation.classes) if evaluation.confusion[each[0]].any()]


def _unit_square(ax: Axes | None, x: str, y: str, *, diagonal: bool) -> Axes:
    ax = style.axes(ax)
    if diagonal:
        ax.plot([0, 1], [0, 1], color=style.GREY, linewidth=0.8, linestyle=":")
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect="equal")
    style.name_axes(ax, x, y)
    return ax


def _thinned(points: Array) -> Array:
    """Keep points at even steps along a long curve, so that steep parts keep their shape."""
    if len(points) <= _MOST_POINTS:
        return points
    travelled = np.append(0, np.abs(np.diff(points, axis=0)).sum(axis=1).cumsum())
    after = np.searchsorted(travelled, np.linspace(0, travelled[-1], _MOST_POINTS // 2))
    return points[np.union1d(after, np.maximum(after - 1, 0))]
