"""Where a classifier puts its boundaries."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.base.notices import listed
from linsep.features.blocks import labelled_block
from linsep.features.frames import design_and_offsets, read_column
from linsep.features.responses import Labels, response_of
from linsep.model.fitted import Fitted
from linsep.model.recipe.expressions import Call, Piecewise, variables_in
from linsep.model.recipe.terms import Values
from linsep.pipeline.results.prediction import new_rows
from linsep.plot import style
from linsep.plot.legend import Legend
from linsep.plot.subjects import class_codes, classes_of, feature_names

AMBIGUOUS = -1
_MOST_POINTS = 2000
_GRID_VALUES = 2**22
_MARGIN = 0.1


class _Plane(NamedTuple):
    """Rows seen in two features, and the class code at any points of that plane."""

    names: Sequence[str]
    points: Array
    label: Array | None
    decide: Callable[[Array], Array]
    n_columns: int
    margins: Sequence[float] = (_MARGIN, _MARGIN)  # as shares of each feature's range


def regions(
    classifier: Any,
    X: Any,
    y: Any = None,
    *,
    features: Sequence[str | int] | None = None,
    resolution: int = 400,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each class's region over two numeric `features` (by default, the first two).

    Other features are held at their medians or commonest levels. Where the classifier has an
    `ambiguous` method, the areas that no class or several classes claim are hatched. At most
    2,000 of the rows are drawn. A later classifier on the same axes adds its boundaries, unshaded.
    """
    classes = classes_of(classifier)
    if isinstance(classifier, Fitted):
        plane = _model_plane(classifier, X, features)
    else:
        plane = _estimator_plane(classifier, X, y, features)
    low, high = np.nanmin(plane.points, axis=0), np.nanmax(plane.points, axis=0)
    margin = np.where(high > low, (high - low) * plane.margins, 1.0)
    xs, ys = np.linspace(low - margin, high + margin, resolution).T
    grid = np.dstack(np.meshgrid(xs, ys)).reshape(-1, 2)
    parts = np.array_split(grid, len(grid) * plane.n_columns // _GRID_VALUES + 1)
    codes = np.concatenate([plane.decide(part) for part in parts]).reshape(resolution, -1)

    ax = style.axes(ax)
    legend = Legend(ax, label)
    edge: dict[str, Any] = {"color": "#444444", "linestyle": "-", "linewidth": 0.7}
    if legend.fit:
        edge = style.line(legend.next_style) | {
            "linestyle": style.dashes(legend.fit),
            "linewidth": 1.5,
        }
    edges: dict[str, Any] = {f"{key}s": [value] for key, value in edge.items()}
    for code in np.unique(codes):
        inside = (codes == code).astype(float)
        fill: dict[str, Any] = {"colors": [style.colour(code)], "alpha": 0.16}
        if code == AMBIGUOUS:
            fill = {"colors": ["#DDDDDD"], "hatches": ["///"], "alpha": 0.5}
        if not legend.fit:
            ax.contourf(xs, ys, inside, [0.5, 1.5], **fill)
        # Each edge is drawn from one side only, or the dashes of the two sides would fill in.
        if code < codes.max():
            beyond = np.ma.masked_where(codes < code, inside)
            ax.contour(xs, ys, beyond, [0.5], **edges)

    handles: list[Any] = []
    if plane.label is not None:
        shown = np.random.default_rng(0).permutation(len(plane.points))[:_MOST_POINTS]
        points, actual = plane.points[shown], plane.label[shown]
        size = 30 if len(shown) < 300 else 12
        dots: dict[str, Any] = {"s": size, "edgecolors": "white", "linewidths": 0.4}
        handles = [
            ax.scatter(
                points[actual == code, 0], points[actual == code, 1], **style.point(code), **dots
            )
            for code in range(len(classes))
        ]
    if not legend.fit:
        for code, cls in enumerate(classes):
            handle = handles[code] if handles else _swatch(ax, color=style.colour(code), alpha=0.3)
            legend.add(handle, style.label(cls))
        if (codes == AMBIGUOUS).any():
            legend.add(
                _swatch(ax, facecolor="#EEEEEE", edgecolor=style.GREY, hatch="///"), "ambiguous"
            )
    legend.add(ax.plot([], [], **edge)[0], "boundary", only_to_compare=True)
    legend.draw()
    style.name_axes(ax, *map(style.label, plane.names))
    if plane.n_columns > 2:
        ax.set_title("Regions with the other features at typical values", fontsize="medium")
    return ax


def _swatch(ax: Axes, **look: Any) -> Any:
    """A patch of no size, for the legend."""
    return ax.add_artist(Rectangle((0, 0), 0, 0, transform=ax.transAxes, **look))


def _pair(features: Sequence[str | int] | None, names: Sequence[str]) -> list[int]:
    wanted = [0, 1] if features is None else list(features)
    places = [names.index(f) if isinstance(f, str) and f in names else f for f in wanted]
    if len(set(places)) != 2 or len(places) != 2 or any(p not in range(len(names)) for p in places):
        raise InputError(
            f"Regions are drawn over two numeric features; this classifier has {listed(names)}."
        )
    return [int(place) for place in places]


def _estimator_plane(estimator: Any, X: Any, y: Any, features: Any) -> _Plane:
    names, classes = feature_names(estimator), classes_of(estimator)
    pair = _pair(features, names)
    if hasattr(X, "toarray"):
        raise InputError("Regions are drawn for dense X. For sparse X, try `projection`.")
    estimator.predict(X[:1])  # refuses other columns than it was fitted to
    rows = np.asarray(X, float)
    typical = np.median(rows, axis=0)

    def decide(points: Array) -> Array:
        grid: Any = np.tile(typical, (len(points), 1))
        grid[:, pair] = points
        if hasattr(estimator, "feature_names_in_"):
            grid = pl.DataFrame(grid, schema=names, orient="row")
        codes = class_codes(classes, estimator.predict(grid), len(points))
        if hasattr(estimator, "ambiguous"):
            codes[estimator.ambiguous(grid)] = AMBIGUOUS
        return codes

    label = None if y is None else class_codes(classes, y, len(rows))
    return _Plane([names[j] for j in pair], rows[:, pair], label, decide, len(names))


def _model_plane(model: Fitted, data: Any, features: Any) -> _Plane:
    recipe, table = model.recipe, new_rows(model, data)
    outcome, response = recipe.target.variables, response_of(recipe.target)
    labelled = set(outcome).issubset(table.columns) and isinstance(response, Labels)
    frame = table.frame(list(dict.fromkeys([*recipe.inputs, *(outcome if labelled else ())])))
    numeric = [column.name for column in recipe.columns if column.kind == "numeric"]
    names = [numeric[j] for j in _pair(features, numeric)]
    others = [_typical(c, frame[c.name]) for c in recipe.columns if c.name not in names]

    def decide(points: Array) -> Array:
        repeated = [cell.new_from_index(0, len(points)) for cell in others]
        grid = pl.DataFrame([*map(pl.Series, names, points.T), *repeated])
        return model.decide(model.rule.proba(*design_and_offsets(recipe, grid)))

    points = np.column_stack([read_column(recipe.column(name), frame[name]) for name in names])
    label = Labels(recipe.target).known_codes(frame) if labelled else None
    # Beyond the data, a logarithm or a root may be undefined.
    factors = [f for term in recipe.terms for f in term.factors if isinstance(f, Values)]
    expressions = [recipe.offset, *(each for factor in factors for each in factor.expressions)]
    bounded = {
        name for e in expressions if isinstance(e, Call | Piecewise) for name in variables_in(e)
    }
    margins = [0.0 if name in bounded else _MARGIN for name in names]
    return _Plane(names, points, label, decide, len(recipe.columns), margins)


def _typical(column: Any, cells: pl.Series) -> pl.Series:
    """One cell. For a text or a vector it is missing, and so filled in as in any prediction."""
    present = cells.drop_nulls()
    if present.is_empty() or column.kind not in ("numeric", "date", "categorical", "boolean"):
        return cells.clear(1)
    if column.kind == "numeric":
        return pl.Series(cells.name, [np.nanmedian(read_column(column, cells))])
    if column.kind == "date":
        return present.sort().slice(len(present) // 2, 1)
    return present.mode().sort().head(1)


def projection(
    classifier: Any,
    X: Any,
    y: Any = None,
    *,
    direction: Any = None,
    bins: int = 30,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each class's histogram along one axis.

    The axis is `direction` if given. Otherwise it is the decision value of two classes, with
    its zero marked; for more classes, the axis along which the classes' means of those differ most.
    """
    classes, weight = classes_of(classifier), None
    if isinstance(classifier, Fitted):
        table = new_rows(classifier, X)
        recipe = classifier.recipe.for_new_rows(table.columns)
        block = labelled_block(recipe, table.frame(recipe.training_inputs))
        actual, weight = block.label, block.weight
        if direction is None:
            values = classifier.rule.scores(block.design, block.offset)
        else:
            values = block.design.matvec(np.asarray(direction, float))
    else:
        if direction is not None:
            values = (X if hasattr(X, "toarray") else np.asarray(X)) @ np.asarray(direction, float)
        elif hasattr(classifier, "decision_function"):
            values = classifier.decision_function(X)
        else:
            values = classifier.predict_log_proba(X)
            values = np.diff(values) if len(classes) == 2 else values
        actual = class_codes(classes, y, len(values))
    values = values.reshape(len(actual), -1)

    ax = style.axes(ax)
    name = "Projection"
    if values.shape[1] > 1:
        values, name = values @ _widest_axis(values, actual), "Leading axis of the decision values"
    elif direction is None:
        name = f"Decision value for {style.label(classes[1])}"
        ax.axvline(0, color=style.GREY, linewidth=0.8, linestyle=":")
    edges = np.histogram_bin_edges(values, bins)
    legend = Legend(ax, label)
    for code, cls in enumerate(classes):
        rows = actual == code
        weights = None if weight is None else weight[rows]
        heights = np.histogram(values.ravel()[rows], edges, weights=weights)[0]
        ax.stairs(heights, edges, fill=True, color=style.colour(legend.next_style), alpha=0.25)
        outline = ax.stairs(heights, edges, linewidth=1.2, **style.line(legend.next_style))
        legend.add(outline, style.label(cls))
    legend.draw()
    style.name_axes(ax, name, "Rows")
    return ax


def _widest_axis(scores: Array, label: Array) -> Array:
    """Adding a number to all of a row's scores changes nothing, so that direction is left out."""
    means = np.array([scores[label == code].mean(axis=0) for code in np.unique(label)])
    means -= means.mean(axis=1, keepdims=True)
    return np.linalg.svd(means - means.mean(axis=0))[2][0]
