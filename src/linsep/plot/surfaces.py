"""A pair's heat map, and the ticks of any axis that is drawn cell by cell."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from linsep.base.arrays import Array
from linsep.inference.shapes import Axis, Shape
from linsep.plot import style

_SAMPLES_A_CELL, _DOT_SIZES = 6, 6
_MOST_TICKS, _CHARACTERS_ACROSS = 10, 40
_PALEST = 0.1  # the least range of colours, so that a pair that does nothing looks pale


def axis_title(axis: Axis) -> str:
    return style.label(axis.name) + (
        f" ({axis.unit})" if axis.kind == "levels" and axis.unit else ""
    )


def cell_ticks(axis: Axis, n_cells: int) -> tuple[Array, list[str]]:
    """Ticks for so many cells of width 1: at the cuts between bins, or else at the middles."""
    cells, labels = np.arange(n_cells), list(map(style.label, axis.labels))
    if axis.kind == "levels" or (axis.kind == "bins" and axis.unit == "weekday"):
        return cells + 0.5, labels[:n_cells]
    is_number = np.isfinite(axis.points[:n_cells])
    is_missing = np.isnan(axis.points[:n_cells])
    longest = max((len(axis.spell(x)) for x in axis.points[:n_cells][is_number]), default=1)
    stride = (
        -(-int(is_number.sum()) // max(3, min(_MOST_TICKS, _CHARACTERS_ACROSS // (longest + 2))))
        or 1
    )
    shown = cells[is_number][::stride]
    if is_missing.any():  # whose label needs room
        shown = shown[shown <= n_cells - 1 - stride]
    places = np.r_[shown + 0.5 * (axis.kind == "curve"), cells[is_missing] + 0.5]
    return places, [*map(axis.spell, axis.points[shown]), *["missing"] * int(is_missing.sum())]


def heat_map(ax: Axes, found: Shape, score: int, effect: str) -> None:
    """Knots are drawn evenly spaced, which gives room where the rows are."""
    table, share, axes = found.contribution[score], found.share, found.axes
    if axes[0].kind == "levels" and (axes[1].kind != "levels" or len(table) > table.shape[1]):
        table, share, axes = table.T, None if share is None else share.T, axes[::-1]
    across, up = map(_blending, axes)
    limit = float(np.abs(table if share is None else table[share > 0]).max(initial=_PALEST))
    extent = 0, len(table), 0, table.shape[1]
    image = ax.imshow(
        (across @ table @ up.T).T,
        cmap="RdBu_r",
        vmin=-limit,
        vmax=limit,
        origin="lower",
        extent=extent,
        aspect="auto",
        interpolation="none",
    )
    if share is not None:
        widest = min(6, 55 / max(table.shape))
        sizes = np.round(_DOT_SIZES * np.sqrt(share / share.max()))
        for size in range(1, _DOT_SIZES + 1):  # a few sizes keep an SVG small
            x, y = np.nonzero(sizes == size)
            ax.plot(
                x + 0.5,
                y + 0.5,
                "ko",
                markersize=widest * size / _DOT_SIZES,
                alpha=0.45,
                markeredgewidth=0,
            )
    is_long = axes[0].kind == "levels" and sum(map(len, axes[0].labels)) > 30
    slant: dict[str, Any] = (
        {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if is_long else {}
    )
    ticks, labels = cell_ticks(axes[0], len(table))
    ax.set_xticks(ticks, labels, size="small", **slant, **style.literal())
    font = "small" if table.shape[1] <= _MOST_TICKS or axes[1].kind != "levels" else "x-small"
    ax.set_yticks(*cell_ticks(axes[1], table.shape[1]), size=font, **style.literal())
    ax.figure.colorbar(image, ax=ax).set_label(effect, **style.literal())
    style.name_axes(ax, *map(axis_title, axes))


def _blending(axis: Axis) -> Array:
    """A row for each pixel, with the weight of each cell in it. Only a curve's cells blend."""
    n_cells = len(axis.labels)
    weights = np.eye(n_cells).repeat(_SAMPLES_A_CELL, axis=0)
    n_knots = int((~np.isnan(axis.points)).sum())
    if axis.kind == "curve" and n_knots > 2:  # two knots are a column's only two values
        at = np.clip(
            (np.arange(n_knots * _SAMPLES_A_CELL) + 0.5) / _SAMPLES_A_CELL - 0.5, 0, n_knots - 1
        )
        weights[: len(at), :n_knots] = np.maximum(1 - np.abs(at[:, None] - np.arange(n_knots)), 0)
    return weights
