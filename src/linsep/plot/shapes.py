"""What a term adds to the log odds: a curve with its band, steps, levels, or a heat map."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import FuncFormatter

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.base.forks import require_polars_threads
from linsep.base.notices import listed
from linsep.features.frames import read_column
from linsep.inference.shapes import Axis, Shape, Shapes, score_names
from linsep.model.fitted import Fitted
from linsep.model.recipe.expressions import CYCLES
from linsep.pipeline.results.prediction import new_rows
from linsep.pipeline.results.term_tables import band
from linsep.plot import style
from linsep.plot.legend import Legend
from linsep.plot.surfaces import axis_title, cell_ticks, heat_map

_MOST_LEVELS, _MOST_CLASSES, _MOST_TICKS = 20, 8, 7
_DENSITY_BARS, _DENSITY_HEIGHT, _DENSITY_COLOUR = 40, 0.16, "#D5D9DE"
# An axis is logarithmic if this part of the rows lies within that part of its length.
_MOST_ROWS, _SKEWED_SPAN = 0.9, 0.12
_CYCLE_TICKS = {"hour": [0, 6, 12, 18, 24], "weekday": range(7), "yearday": [0, 90, 181, 273]}


def shape(
    model: Fitted,
    term: str,
    data: Any = None,
    *,
    of: Any = None,
    level: float = 0.95,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw what a term adds to the log odds, with its band, above the training rows' density.

    Levels are dots, of which the 20 commonest are drawn. A pair is a heat map, with dots where the
    rows are. Of more than two classes, `of` chooses one; by default a pair shows the class that it
    moves most, and other terms up to eight. A line or a spline takes its density from `data`.
    """
    require_polars_threads()
    if not isinstance(model, Fitted):
        raise InputError(f"A shape needs a model from linsep.fit, not {type(model).__name__}.")
    found = Shapes(model).named(term)
    if data is not None:
        found = with_density(found, model, data)
    return draw(found, model, of=of, level=level, label=label, ax=ax)


def with_density(found: Shape, model: Fitted, data: Any) -> Shape:
    """Count rows at the points of a curve whose density the model does not hold."""
    axis, *others = found.axes
    if found.share is not None or others or axis.kind != "curve":
        return found
    cells = new_rows(model, data).frame([axis.name])[axis.name]
    x = read_column(model.recipe.column(axis.name), cells)
    return replace(
        found, share=np.histogram(x[~np.isnan(x)], _edges(axis.points))[0] / (len(x) or 1)
    )


def draw(
    found: Shape,
    model: Fitted,
    *,
    of: Any = None,
    level: float = 0.95,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    names, scores = score_names(model), _scores(found, model, of)
    for dimension in range(len(found.axes)):
        found = _commonest_levels(found, dimension, scores[0])
    ax = style.axes(ax)
    is_pair = len(found.axes) == 2
    effect = (
        "contribution"
        if len(scores) > 1 and not is_pair
        else f"contribution to “{style.label(names[scores[0]])}”"
    )
    if is_pair:
        heat_map(ax, found, scores[0], effect)
        return ax

    (axis,), legend = found.axes, Legend(ax, label)
    ends = band(model, found.contribution, found.std_error, level)
    painter = {"curve": _curve, "bins": _steps, "levels": _levels}[axis.kind]
    for turn, k in enumerate(sorted(scores)):
        lines = np.array([found.contribution[k], ends[0][k], ends[1][k]])
        shift = 0.6 * ((turn + 0.5) / len(scores) - 0.5)
        artist = painter(ax, axis, lines, legend.next_style, shift)
        if axis.kind != "levels" and np.isnan(axis.points[-1]):
            _missing_value(ax, lines[:, -1], artist.get_color(), shift)
        is_alone = len(scores) == 1
        legend.add(artist, "" if is_alone else style.label(names[k]), only_to_compare=is_alone)
    if not legend.fit:
        {"curve": _under_curve, "bins": _under_steps, "levels": _under_levels}[axis.kind](
            ax, found, effect
        )
    legend.draw()
    return ax


def _scores(found: Shape, model: Fitted, of: Any) -> list[int]:
    """The scores to draw, the one that the term moves most first."""
    names = score_names(model)
    if of is None:
        sizes = np.abs(found.contribution) * (1 if found.share is None else found.share)
        return np.argsort(-sizes.reshape(len(names), -1).sum(axis=1))[:_MOST_CLASSES].tolist()
    name = model.recipe.target.class_names[model.classes.index(of)] if of in model.classes else of
    if name not in names:
        raise InputError(f"of is {of!r}, but this model has curves for {listed(names)}.")
    return [names.index(name)]


def _commonest_levels(found: Shape, dimension: int, score: int) -> Shape:
    """Keep the levels that can be read. Alone, they are ordered by what they add."""
    axis, shares = found.axes[dimension], found.shares_along(dimension)
    if axis.kind != "levels":
        return found
    order = np.arange(len(axis.labels)) if shares is None else np.argsort(-shares, kind="stable")
    kept = np.sort(order[:_MOST_LEVELS])
    if len(found.axes) == 1:
        kept = kept[np.argsort(found.contribution[score, kept], kind="stable")]
    found = found.only(dimension, kept)
    if len(kept) == len(order):
        return found
    axes = list(found.axes)
    axes[dimension] = replace(axes[dimension], unit=f"{len(kept)} of {len(order):,} levels")
    return replace(found, axes=tuple(axes))


def _curve(ax: Axes, axis: Axis, lines: Array, position: int, shift: float) -> Any:
    known = ~np.isnan(axis.points)
    x, lines = axis.points[known], lines[:, known]
    if cycle := CYCLES.get(axis.unit):
        around = np.r_[0, x, cycle.length]
        x, lines = around, np.array([np.interp(around, x, y, period=cycle.length) for y in lines])
    ax.fill_between(x, *lines[1:], color=style.colour(position), alpha=0.18, linewidth=0)
    return ax.plot(x, lines[0], marker="o" if len(x) <= 3 else "", **style.line(position))[0]


def _steps(ax: Axes, axis: Axis, lines: Array, position: int, shift: float) -> Any:
    """Bins are drawn equally wide, so that each can be read."""
    lines = lines[:, ~np.isnan(axis.points)].repeat(2, axis=1)
    x = (np.arange(lines.shape[1]) + 1) // 2
    ax.fill_between(x, *lines[1:], color=style.colour(position), alpha=0.18, linewidth=0)
    return ax.plot(x, lines[0], **style.line(position))[0]


def _levels(ax: Axes, axis: Axis, lines: Array, position: int, shift: float) -> Any:
    y = np.arange(len(axis.labels)) - shift
    ax.hlines(y, *lines[1:], color=style.colour(position), alpha=0.5)
    return ax.plot(lines[0], y, linestyle="", markersize=5, **style.point(position))[0]


def _missing_value(ax: Axes, line: Array, colour: Any, shift: float) -> None:
    """It stands just outside the axes, on the right."""
    x, place = 1.055 + shift / 10, ax.get_yaxis_transform()
    ax.plot([x, x], line[1:], color=colour, alpha=0.5, transform=place, clip_on=False)
    ax.plot(x, line[0], "o", color=colour, markersize=5, transform=place, clip_on=False)
    ax.update_datalim(np.c_[np.zeros(3), line], updatex=False)
    if not ax.texts:
        ax.text(1.11, line[0], "missing", transform=place, rotation=90, va="center", size="small")


def _under_curve(ax: Axes, found: Shape, effect: str) -> None:
    (axis,) = found.axes
    known, title = ~np.isnan(axis.points), axis_title(axis)
    edges = _edges(axis.points[known])
    if cycle := CYCLES.get(axis.unit):
        edges[[0, -1]] = 0, cycle.length
        ax.set_xticks(_CYCLE_TICKS[axis.unit], list(map(axis.spell, _CYCLE_TICKS[axis.unit])))
    elif axis.unit == "time":
        ax.set_xticks(quarters := np.linspace(0, 1, 5), list(map(axis.spell, quarters)))
    elif axis.unit == "date":  # Matplotlib counts days from 1970 too
        ax.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=_MOST_TICKS))
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    else:
        if found.share is not None and (
            unit := _log_scale_unit(axis.points[known], found.share[known])
        ):
            ax.set_xscale("symlog", linthresh=unit, linscale=0.5)
            n_decades = np.log10(edges[-1] / unit)
            ax.set_xticks([0, *unit * 10.0 ** np.arange(0, n_decades + 1, n_decades // 5 + 1)])
            ax.set_xlim(edges[0], edges[-1])
            title += " (log scale)"
        else:
            ax.locator_params("x", nbins=_MOST_TICKS - 1, integer=_are_whole(axis.points[known]))
        ax.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{x:z,.10g}".replace("-", "−")))
    if (
        found.share is not None
        and known.sum() <= _DENSITY_BARS // 4
        and _are_whole(axis.points[known])
    ):
        width = 0.3 * np.diff(axis.points[known]).min(initial=np.ptp(edges) / 4 or 1)
        sides = (axis.points[known, np.newaxis] + [-width, width]).ravel()
        _density(ax, sides, np.c_[found.share[known], np.zeros(known.sum())].ravel()[:-1])
    elif found.share is not None and len(edges) > 2:
        scale = ax.xaxis.get_transform()
        first, last = scale.transform(edges[[0, -1]])
        even = scale.inverted().transform(np.linspace(first, last, _DENSITY_BARS + 1))
        below = np.interp(even, edges, np.r_[0, found.share[known].cumsum()])
        _density(ax, even, np.diff(below))
    ax.axhline(0, color=style.GREY, linewidth=0.7, zorder=1)
    style.name_axes(ax, title, effect)


def _log_scale_unit(points: Array, share: Array) -> float:
    """If a few large values would squeeze the rest, return the size from which to take logs."""
    most = points[min(np.searchsorted(share.cumsum(), _MOST_ROWS * share.sum()), len(points) - 1)]
    if len(points) <= 3 or points[0] < 0 or most - points[0] > _SKEWED_SPAN * np.ptp(points):
        return 0.0
    above = share[1:].cumsum()  # without the rows at the least value, which is often 0
    unit = points[1 + np.searchsorted(above, (1 - _MOST_ROWS) * above[-1])]
    return float(10 ** np.floor(np.log10(unit))) if points[-1] > 30 * unit else 0.0


def _are_whole(points: Array) -> bool:
    return bool((points % 1 == 0).all())


def _edges(points: Array) -> Array:
    return np.r_[points[0], (points[1:] + points[:-1]) / 2, points[-1]]


def _make_room(ax: Axes, dimension: int) -> None:
    """Lower one limit, so that the bars of the density stay clear of what is drawn."""
    low, high = ax.dataLim.get_points()[:, dimension]
    corner = np.full((1, 2), low - _DENSITY_HEIGHT * (high - low))
    ax.update_datalim(corner, updatex=dimension == 0, updatey=dimension == 1)


def _density(ax: Axes, edges: Array, heights: Array) -> None:
    _make_room(ax, 1)
    heights = _DENSITY_HEIGHT * np.r_[heights, 0] / (heights.max() or 1)
    place = ax.get_xaxis_transform()
    ax.fill_between(
        edges, heights, step="post", color=_DENSITY_COLOUR, linewidth=0, transform=place, zorder=0
    )


def _under_steps(ax: Axes, found: Shape, effect: str) -> None:
    (axis,) = found.axes
    n_bins = int((~np.isnan(axis.points)).sum())
    if found.share is not None:
        _density(ax, np.arange(n_bins + 1), found.share[:n_bins])
    ax.set_xticks(*cell_ticks(axis, n_bins), **style.literal())
    ax.set_xlim(0, n_bins)
    ax.axhline(0, color=style.GREY, linewidth=0.7, zorder=1)
    style.name_axes(ax, axis_title(axis), effect)


def _under_levels(ax: Axes, found: Shape, effect: str) -> None:
    (axis,) = found.axes
    y = np.arange(len(axis.labels))
    if found.share is not None:
        _make_room(ax, 0)
        widths = _DENSITY_HEIGHT * found.share / (found.share.max() or 1)
        ax.barh(y, widths, color=_DENSITY_COLOUR, transform=ax.get_yaxis_transform(), zorder=0)
    size = "small" if len(y) <= _MOST_LEVELS // 2 else "x-small"
    ax.set_yticks(y, list(map(style.label, axis.labels)), size=size, **style.literal())
    ax.set_ylim(-0.7, len(y) - 0.3)
    ax.axvline(0, color=style.GREY, linewidth=0.7, zorder=1)
    style.name_axes(ax, effect, axis_title(axis))
