"""A paper's figures: odds ratios side by side, and one variable's effect as a curve."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from linsep.base.errors import InputError
from linsep.base.forks import require_polars_threads
from linsep.inference.scenarios import spell_value
from linsep.inference.table import INTERCEPT
from linsep.model.fitted import Fitted
from linsep.model.recipe.columns import Date
from linsep.pipeline.results.effect_curves import effect_curves
from linsep.pipeline.results.error_options import ErrorOptions
from linsep.pipeline.results.odds_ratios import odds_ratios
from linsep.plot import style
from linsep.plot.legend import Legend
from linsep.present.odds_ratios import OddsRatios, named_rows, spell_ratio
from linsep.present.tables import indentation
from linsep.present.text import printable, shorten

_MOST_LINES = 100
_LONGEST_NAME = 48
_INCHES_A_LINE = 0.26
_LEAST_REACH = 1.2  # of the axis, on each side of 1
_ENDS = ("odds_ratio", "odds_ratio_low", "odds_ratio_high")


def forest(
    subject: Any, data: Any = None, *, crude: bool = False, ax: Axes | None = None, **options: Any
) -> Axes:
    """Draw odds ratios and their intervals on a log axis, with the numbers beside them.

    `subject` is a model, the result of its `odds_ratios`, or a table from `pool` or `coefficients`.
    A model takes `data`, `crude` and the other options of `Model.odds_ratios`.
    """
    require_polars_threads()
    if isinstance(subject, Fitted):
        subject = odds_ratios(subject, data, crude=crude, **options)
    elif data is not None or options:
        raise InputError("A table is drawn as it is; give data and options with a model.")
    frame = subject.frame if isinstance(subject, OddsRatios) else _as_comparisons(subject)
    lines = list(named_rows(frame))
    if len(lines) > _MOST_LINES:
        raise InputError(f"A forest plot holds {_MOST_LINES} lines; name fewer in `variables`.")
    series = (
        {"adjusted": "", "crude": "crude_"} if "crude_odds_ratio" in frame.columns else {"": ""}
    )
    if ax is None:
        ax = style.axes(None)
        ax.figure.set_size_inches(8, 1.2 + _INCHES_A_LINE * len(lines) * len(series) ** 0.5)  # type: ignore[union-attr]
    ax.axvline(1, color=style.GREY, linewidth=0.8)
    legend = Legend(ax)
    rows = {place: row for place, (_, row) in enumerate(lines) if row is not None}
    for k, (name, prefix) in enumerate(series.items()):
        ends = np.array([[row[prefix + end] for end in _ENDS] for row in rows.values()], float)
        ends[~np.isfinite(ends) | (ends == 0)] = np.nan
        is_reference = np.array([row["reference"] for row in rows.values()])
        heights = np.array(list(rows)) + 0.34 * (k - (len(series) - 1) / 2) * ~is_reference
        ax.hlines(heights, ends[:, 1], ends[:, 2], color=style.colour(k), linewidth=1.3)
        ratios = np.where(is_reference, np.nan, ends[:, 0])
        dots = ax.scatter(ratios, heights, s=24, zorder=3, **style.point(k))
        legend.add(dots, name, only_to_compare=not name)
    references = [place for place, row in rows.items() if row["reference"]]
    ax.scatter([1] * len(references), references, s=24, c="white", edgecolors=style.GREY, zorder=3)

    ax.set_xscale("log")
    low, high = ax.get_xlim()
    ax.set_xlim(min(low, 1 / _LEAST_REACH), max(high, _LEAST_REACH))
    ax.set_ylim(len(lines) - 0.4, -0.6)
    _name_lines(ax, lines)
    if len(series) > 1:
        ax.annotate("adjusted", (1, 1), (8, 4), "axes fraction", "offset points", style="italic")
    _ratio_ticks(ax.xaxis)
    ax.spines[["left", "top", "right"]].set_visible(False)
    legend.draw(loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False)
    if box := ax.get_legend():
        box.set_in_layout(True)  # since it lies above the axes
    interval = f" ({100 * subject.level:g}% CI)" if isinstance(subject, OddsRatios) else ""
    style.name_axes(ax, f"Odds ratio{interval}", "")
    return ax


def _as_comparisons(table: Any) -> pl.DataFrame:
    if not isinstance(table, pl.DataFrame) or not {"class", "term", *_ENDS} <= {*table.columns}:
        raise InputError("forest draws a model, its odds_ratios, or the table of pool.")
    table = table.filter(pl.col("term") != INTERCEPT, pl.col("odds_ratio").is_not_null())
    if table.is_empty():
        raise InputError("This table has no odds ratios.")
    absent = pl.lit(None, pl.String)
    return table.with_columns(variable="term", level=absent, given=absent, reference=False)


def _name_lines(ax: Axes, lines: list[tuple[str, dict[str, Any] | None]]) -> None:
    """Write each line's name on the left, flush left as in a table, and its numbers opposite."""
    names = [indentation(name) for name, _ in lines]
    texts = ["    " * depth + shorten(printable(name), _LONGEST_NAME) for depth, name in names]
    ax.set_yticks(range(len(lines)), texts, ha="left", **style.literal())
    widest = max(text.get_window_extent().width for text in ax.get_yticklabels())
    ax.tick_params(axis="y", length=0, pad=widest * 72 / ax.figure.dpi + 6)
    for place, (_, row) in enumerate(lines):
        if row is not None:
            edge = ax.get_yaxis_transform()
            ax.annotate(spell_ratio(row), (1, place), (8, 0), edge, "offset points", va="center")


def _ratio_ticks(axis: Axis) -> None:
    """Mark a log axis with plain, round numbers, however narrow or wide it is."""
    low, high = sorted(axis.get_view_interval())
    if high / low < 6:
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    elif high / low < 12:
        axis.set_major_locator(LogLocator(subs=(1, 1.5, 2, 3, 5, 7), numticks=9))
    else:
        subs = (1, 2, 5) if high / low < 200 else (1, 3) if high / low < 3000 else (1,)
        axis.set_major_locator(LogLocator(subs=subs, numticks=9))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())


def effect(
    model: Fitted,
    variable: str,
    data: Any = None,
    *,
    scale: str = "risk",
    reference: Any = None,
    by: str | None = None,
    at: Mapping[str, Any] | None = None,
    cov: str | None = None,
    cluster: str | None = None,
    level: float = 0.95,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the risk, or with scale="odds_ratio" the odds ratio, along one variable, with its band.

    Other variables are held at their values in `at`, or else at their averages. `by` gives a curve
    for each level of another variable, or each quartile. The odds ratio is 1 at `reference`: by
    default the first level, or the median. With the training rows as `data`, the curve runs from
    the first to the last percentile, and ticks mark the percentiles.
    """
    require_polars_threads()
    if not isinstance(model, Fitted) or not isinstance(variable, str):
        raise InputError("effect takes a model from linsep.fit, and the name of a variable.")
    errors = ErrorOptions(data, cov, cluster, level=level)
    found = effect_curves(model, variable, scale, reference, by, at, errors)
    recipe, ax = model.recipe, style.axes(ax)
    legend = Legend(ax, label)
    for k, (name, estimate, low, high) in enumerate(found.curves):
        place, colour = legend.next_style, style.colour(legend.next_style)
        if found.is_discrete:
            x = np.arange(len(estimate)) + 0.5 * (k - (len(found.curves) - 1) / 2) / len(
                found.curves
            )
            ax.vlines(x, low, high, linewidth=1.3, color=colour)
            (line,) = ax.plot(x, estimate, linestyle="none", **style.point(place))
        else:
            ax.fill_between(found.values, low, high, alpha=0.18, linewidth=0, color=colour)
            (line,) = ax.plot(found.values, estimate, **style.line(place))
        legend.add(line, style.label(name), only_to_compare=not name)

    if found.is_discrete:
        names = [style.label(spell_value(recipe, variable, value)) for value in found.values]
        slant: dict[str, Any] = (
            {"rotation": 40, "ha": "right"} if sum(map(len, names)) > _LONGEST_NAME else {}
        )
        ax.set_xticks(range(len(names)), names, **(style.literal() | slant))
        ax.set_xlim(-0.6, len(names) - 0.4)
    elif isinstance(recipe.column(variable), Date):  # Matplotlib too counts days from 1970
        ax.xaxis.set_major_locator(locator := AutoDateLocator())
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    ax.vlines(
        found.percentiles, 0, 0.025, style.GREY, linewidth=0.6, transform=ax.get_xaxis_transform()
    )
    held = found.held
    if found.reference is None:
        classes = recipe.target.class_names
        outcome = f" = {classes[1]}" if len(classes) == 2 else ""
        title = f"Probability of {style.label(recipe.target.name + outcome)}"
        ax.set_ylim(0, None if len(classes) > 2 else min(1.1 * ax.dataLim.y1, 1))
        if len(recipe.inputs) > 1 + len(held) + (by is not None):
            held = [*held, "other variables at their averages"]
    else:
        title = f"Odds ratio against {style.label(spell_value(recipe, variable, found.reference))}"
        ax.axhline(1, color=style.GREY, linewidth=0.8)
        ax.set_yscale("log")
        _ratio_ticks(ax.yaxis)
    legend.draw()
    note = held and f"\n({shorten(printable('; '.join(held)), 70)})"
    style.name_axes(ax, f"{style.label(variable)}{note or ''}", title)
    return ax
