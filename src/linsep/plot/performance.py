"""How well a classifier does. Each plot takes `(estimator, X, y)`, `(model, data)` or an
`Evaluation`. With more than two classes, each class is drawn against the rest; with more than 12,
only the 6 of the lowest F1."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from linsep.base.arrays import Array, ratio
from linsep.base.checks import check_number
from linsep.base.errors import InputError
from linsep.base.notices import Notice, warn
from linsep.metrics.calibration import binned_rates
from linsep.metrics.evaluation import Evaluation
from linsep.plot import style
from linsep.plot.legend import Legend
from linsep.plot.subjects import evaluation_of

_MOST_POINTS = 1000
MOST_NAMED_CLASSES = 30
_MOST_COUNTED_CLASSES = 12
_MOST_BANDS = 6
MOST_CURVES, N_WORST, N_CONFUSED = 12, 6, 16
_MATRIX = "_confusion"
# An axis ends at these multiples of its range, and of the highest value that is drawn.
_MARGIN, _ROOM = 1.02, 1.1
_NEARLY_ALL = 0.7  # of a probability's range, from which all of it is shown
_BELOW_ZERO = 0.2  # how far a decision curve is followed, as a share of its highest benefit
_HIGHEST_RISK, _FEW_ROWS = 0.95, 0.005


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
    level: float | None = 0.95,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw observed against predicted rates: dots for `bins` groups of about equal size, and a
    smooth curve with a confidence band. With `level=None`, or over 6 classes, lines join the dots.

    The axes end soon after the highest rate, so that rare outcomes can be seen. Over 12 classes
    share one line: the accuracy against the probability of the predicted class.
    """
    evaluation = evaluation_of(subject, X, y)
    level = check_number(level, "level", 0, 1, strict=True, or_else=(None,))
    reach = ax.get_xlim()[1] / _MARGIN if ax and ax.has_data() else 0.0
    ax = _unit_square(ax, "Predicted probability", "Observed rate", diagonal=True)
    legend, classes = Legend(ax, label), _drawn_classes(evaluation)
    if len(_present(evaluation)) > MOST_CURVES and evaluation.confidence:
        rates = binned_rates(evaluation.confidence, check_number(bins, "bins", 1, whole=True))[:2]
        (dots,) = ax.plot(*rates, markersize=4, linewidth=1, **style.point(legend.next_style))
        legend.add(dots, "the predicted class")
        classes, reach = [], 1.0
    for _, cls in classes:
        look = style.point(legend.next_style)
        points = evaluation.calibration(cls, bins).select("predicted", "observed").to_numpy()
        reach = max(reach, points.max())
        has_band = level is not None and len(classes) <= _MOST_BANDS
        if has_band and (curve := _curve(evaluation, cls, level)) is not None:
            x, centre, low, high = curve
            ax.plot(x, centre, color=look["color"], linewidth=1.4)
            ax.fill_between(x, low, high, color=look["color"], alpha=0.15, linewidth=0)
            reach, look["linestyle"] = max(reach, x[-1], high.max()), "none"
        (dots,) = ax.plot(*points.T, markersize=4, linewidth=1, **look)
        legend.add(dots, style.label(cls))
    top = 1.0 if reach > _NEARLY_ALL else _ROOM * reach or 1.0
    ax.set(xlim=((1 - _MARGIN) * top, _MARGIN * top), ylim=((1 - _MARGIN) * top, _MARGIN * top))
    legend.draw(loc="upper left")
    return ax


def _curve(evaluation: Evaluation, cls: Any, level: Any) -> Array | None:
    try:
        return evaluation.calibration_curve(cls, level=level).to_numpy().T
    except InputError as error:
        warn([Notice("calibration", (), f"{cls!r} has no calibration band. {error}")])
        return None


def decision_curve(
    subject: Any,
    X: Any = None,
    y: Any = None,
    *,
    thresholds: Sequence[float] | None = None,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the net benefit of acting where the risk reaches a threshold, beside that of acting on
    all rows and on none. By default the thresholds end where next to no risk reaches them."""
    evaluation, ax = evaluation_of(subject, X, y), style.axes(ax)
    legend, highest = Legend(ax, label), ax.get_ylim()[1] / _ROOM if ax.has_data() else 0.0
    earlier = {entry.details for entry in legend.earlier}
    for _, cls in _drawn_classes(evaluation):
        at = _useful(evaluation, cls) if thresholds is None else thresholds
        table = evaluation.decision_curve(cls, thresholds=at)
        table = table.sort("threshold")
        (line,) = ax.plot(table["threshold"], table["net_benefit"], **style.line(legend.next_style))
        share = float(evaluation.confusion[evaluation.classes.index(cls)].sum())
        share /= evaluation.confusion.sum()
        legend.add(line, style.label(cls), details=share)
        highest = max(highest, share)
        if share not in earlier:  # rows with another rate of the class have another line
            look: dict[str, Any] = {"color": line.get_color(), "linewidth": 0.8, "linestyle": ":"}
            ax.plot(table["threshold"], table["treat_all"], **look)
    if not legend.fit:
        ax.axhline(0, color=style.GREY, linewidth=0.8)
        note = "dotted: act on all\ngrey: act on none"
        ax.text(
            0.98, 0.02, note, color=style.GREY, size="small", ha="right", transform=ax.transAxes
        )
    ax.set_ylim(-_BELOW_ZERO * highest, _ROOM * highest or 1)
    style.name_axes(ax, "Risk threshold", "Net benefit")
    legend.draw(loc="upper right")
    return ax


def _useful(evaluation: Evaluation, cls: Any) -> list[float]:
    """Return thresholds up to the risk that few rows reach, however low that is."""
    table = evaluation.decision_curve(
        cls, thresholds=np.geomspace(1e-6, _HIGHEST_RISK, 400).tolist()
    )
    reached = table.filter(table["treated"] >= _FEW_ROWS)["threshold"]
    top = min(_ROOM * (reached[-1] if len(reached) else 1), _HIGHEST_RISK)
    return np.linspace(0, top, 101)[1:].tolist()


def confusion(subject: Any, X: Any = None, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw the confusion matrix, each cell shaded by its share of the actual class.

    Of over 30 classes, it has the 16 that are confused most. It takes the place of any matrix that
    is on the axes.
    """
    evaluation = evaluation_of(subject, X, y)
    counts, ax = evaluation.confusion, style.axes(ax)
    shares = ratio(counts, counts.sum(axis=1, keepdims=True))
    names = [style.label(cls) for cls in evaluation.classes]
    if len(names) > MOST_NAMED_CLASSES:
        shown = _most_confused(counts)
        counts, shares = counts[np.ix_(shown, shown)], shares[np.ix_(shown, shown)]
        names = [names[k] for k in shown]
    for earlier in ax.findobj(lambda artist: artist.get_label() == _MATRIX):
        earlier.remove()
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="nearest", label=_MATRIX)
    style.name_axes(ax, "Predicted", "Actual")
    text: dict[str, Any] = style.literal() | {"fontsize": "medium" if len(names) < 7 else "x-small"}
    slanted: dict[str, Any] = {"rotation": 45, "ha": "right"} if len("".join(names)) > 24 else {}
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
    codes = _present(evaluation)
    if len(codes) > MOST_CURVES:
        codes = sorted(codes, key=lambda code: evaluation.measures.of_class("f1", code))[:N_WORST]
    return [(code, evaluation.classes[code]) for code in codes]


def _present(evaluation: Evaluation) -> list[int]:
    return np.flatnonzero(evaluation.confusion.any(axis=1)).tolist()


def _most_confused(counts: Array) -> list[int]:
    """Return the classes of the commonest confusions, each beside its partner if that is new."""
    errors = np.triu(counts + counts.T, 1)
    pairs = np.argsort(-errors, axis=None, kind="stable")[: N_CONFUSED**2]
    codes = np.column_stack(np.unravel_index(pairs, errors.shape)).ravel().tolist()
    return list(dict.fromkeys(codes))[:N_CONFUSED]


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
