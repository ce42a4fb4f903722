"""Colours, fonts and labels. Matplotlib's global settings are never changed."""

import os
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from matplotlib import font_manager, rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from linsep.base.atomic import replacing
from linsep.base.errors import InputError
from linsep.present.text import printable, shorten

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
# Markers and dashes tell classes apart too, in grey print and beyond the eighth.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#B8A900")
MARKERS = ("o", "^", "s", "D", "v", "P", "X", "*", "<")
DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)))
GREY = "#777777"
_LONGEST_LABEL = 32
# Used where installed, for the Chinese and Korean that the Japanese font lacks.
_OTHER_FONTS = ("Noto Sans CJK JP", "PingFang SC", "Microsoft YaHei", "Malgun Gothic")


def colour(position: int) -> str:
    return COLOURS[position % len(COLOURS)]


def dashes(position: int) -> Any:
    return DASHES[position % len(DASHES)]


def line(position: int) -> dict[str, Any]:
    return {"color": colour(position), "linestyle": dashes(position)}


def point(position: int) -> dict[str, Any]:
    return {"color": colour(position), "marker": MARKERS[position % len(MARKERS)]}


@cache
def _fallback_fonts() -> list[str]:
    font = metadata.distribution("matplotlib-fontja").locate_file(
        "matplotlib_fontja/fonts/ipaexg.ttf"
    )
    font_manager.fontManager.addfont(str(font))
    installed = set(font_manager.get_font_names())
    return ["IPAexGothic", *(name for name in _OTHER_FONTS if name in installed)]


def literal() -> dict[str, Any]:
    """Text properties under which users' words are drawn as they are, `$` and Japanese included."""
    families = [*rcParams["font.family"], *_fallback_fonts()]
    return {"parse_math": False, "usetex": False, "fontfamily": families}


def label(name: object) -> str:
    return shorten(printable(name), _LONGEST_LABEL)


def axes(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(5.6, 4.2), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def figure_format(path: str | os.PathLike[str]) -> str:
    if (ending := Path(path).suffix[1:].lower()) not in ("png", "svg", "pdf"):
        raise InputError(f"The figure's name must end in .png, .svg or .pdf, unlike {path}.")
    return ending


def save_figure(figure: Figure, path: str | os.PathLike[str], dpi: int = 130) -> None:
    ending = figure_format(path)
    with replacing(path) as file:
        figure.savefig(file, format=ending, dpi=dpi)


def name_axes(ax: Axes, x: str, y: str) -> None:
    ax.set_xlabel(x, **literal())
    ax.set_ylabel(y, **literal())
