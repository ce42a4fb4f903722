"""Coefficients: where they ended, how they depend on the penalty, and how a solver got there."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.ticker import MaxNLocator

from linsep.base.errors import InputError
from linsep.base.forks import require_polars_threads
from linsep.features.frames import design_of
from linsep.inference.table import INTERCEPT
from linsep.model.fitted import Fitted
from linsep.pipeline.results.coefficients import coefficients as fitted_coefficients
from linsep.pipeline.results.error_options import ErrorOptions
from linsep.pipeline.results.prediction import new_rows
from linsep.plot import style
from linsep.plot.legend import Legend
from linsep.plot.subjects import classes_of, feature_names

_NAMED_PATHS = 8
_MOST_PATHS = 200
_MOST_ROWS = 5000
_DOTTED = style.DASHES.index(":")


def coefficients(
    subject: Any,
    data: Any = None,
    *,
    top: int = 20,
    names: Sequence[str] | None = None,
    standardise: bool | None = None,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the `top` largest coefficients, with their intervals where the fit has them.

    `subject` is a model, a linear estimator (whose features may be given `names`), or a table
    from `coefficients()`. A model's numeric terms are ranked per standard deviation, in `data` or
    else in training. They are also drawn so if `standardise`, which is the default with `data`.
    """
    require_polars_threads()
    table = _table(subject, names).filter(pl.col("term") != INTERCEPT)
    for end in {"ci_low", "ci_high"} - set(table.columns):
        table = table.with_columns(pl.lit(None, pl.Float64).alias(end))
    if data is not None and not isinstance(subject, Fitted):
        raise InputError("`data` rescales a model's terms; leave it out for an estimator.")
    unit = ""
    deviations = _standard_deviations(subject, data) if isinstance(subject, Fitted) else {}
    std = pl.col("term").replace_strict(deviations, default=1.0) if deviations else pl.lit(1.0)
    table = table.with_columns(size=pl.col("estimate").abs() * std)
    if deviations and (data is not None if standardise is None else standardise):
        table = table.with_columns(pl.col("estimate", "ci_low", "ci_high") * std)
        unit = "\n(numeric terms: per standard deviation)"
    table = table.filter(pl.col("estimate").is_finite())
    sizes = table.group_by("term", maintain_order=True).agg(
        pl.col("size").max(), mean=pl.col("estimate").mean()
    )
    largest = sizes.sort("size", descending=True, maintain_order=True).head(top)
    terms = largest.sort("mean", maintain_order=True)["term"].to_list()
    groups = table.filter(pl.col("term").is_in(terms)).partition_by("class")

    ax = style.axes(ax)
    ax.axvline(0, color=style.GREY, linewidth=0.8)
    legend = Legend(ax, label)
    series = [entry.details for entry in legend.earlier if isinstance(entry.details, _Dots)]
    classes = [style.label(group["class"][0]) for group in groups]
    for name, group in zip(classes, groups, strict=True):
        bars = ax.hlines([], [], [], color=style.colour(legend.next_style), linewidth=1.3)
        dots = ax.scatter([], [], s=22, zorder=3, **style.point(legend.next_style))
        series.append(_Dots(terms, group, dots, bars))
        legend.add(dots, name, only_to_compare=len(classes) == 1, details=series[-1])
    _arrange(ax, series)
    ax.grid(axis="y", color="#EEEEEE")
    ax.set_axisbelow(True)
    legend.draw()
    scope = f" for {classes[0]}" if len({*classes, *(e.text for e in legend.earlier)}) == 1 else ""
    style.name_axes(ax, f"Coefficient{scope}{unit}", "")
    return ax


class _Dots(NamedTuple):
    """One class of one fit, with the order in which that fit has its terms."""

    terms: list[str]
    table: pl.DataFrame
    dots: PathCollection
    bars: LineCollection


def _arrange(ax: Axes, series: Sequence[_Dots]) -> None:
    """Give each term of any fit a row, and each series a height of its own within the rows."""
    terms = dict.fromkeys(term for each in series for term in each.terms)
    places = {term: place for place, term in enumerate(terms)}
    for k, (_, table, dots, bars) in enumerate(series):
        heights = np.array([places[term] for term in table["term"]])
        heights = heights - 0.6 * (k - (len(series) - 1) / 2) / len(series)
        columns = table.select("estimate", "ci_low", "ci_high").to_numpy().T
        estimate, low, high = points = np.dstack([columns, np.broadcast_to(heights, columns.shape)])
        dots.set_offsets(estimate)
        bars.set_segments(list(np.stack([low, high], axis=1)))
        ax.update_datalim(points.reshape(-1, 2))
    ax.autoscale_view()
    ax.set_yticks(range(len(terms)), map(style.label, terms), **style.literal())
    ax.set_ylim(-0.6, len(terms) - 0.4)


def _table(subject: Any, names: Sequence[str] | None) -> pl.DataFrame:
    if isinstance(subject, pl.DataFrame):
        return subject
    if isinstance(subject, Fitted):
        table = fitted_coefficients(subject, ErrorOptions())
        is_ordinal = getattr(subject.rule, "spacings", None) is not None
        # The last rows of an ordinal model are its thresholds, which are intercepts.
        return table.head(1 - len(subject.classes)) if is_ordinal else table
    classes = classes_of(subject)
    if not hasattr(subject, "coef_"):
        raise InputError(f"{type(subject).__name__} is not linear, so it has no coefficients.")
    coef = np.atleast_2d(subject.coef_)
    terms = _names(feature_names(subject) if names is None else names, coef.shape[1])
    return pl.concat(
        pl.DataFrame({"class": str(cls), "term": terms, "estimate": row})
        for cls, row in zip(classes[-len(coef) :], coef, strict=True)
    )


def _names(names: Sequence[str], n_columns: int) -> list[str]:
    if len(names) != n_columns:
        raise InputError(f"There are {n_columns:,} features, but {len(names):,} names.")
    return [str(name) for name in names]


def _standard_deviations(model: Fitted, data: Any) -> dict[str, float]:
    """The standard deviation of each design column that has units, in data or in training."""
    recipe = model.recipe
    columns = np.flatnonzero(recipe.standardised)
    if not columns.size:
        return {}
    if data is not None:
        frame = new_rows(model, data).frame(recipe.inputs)
        frame = frame.gather_every(frame.height // _MOST_ROWS + 1)
        deviations = design_of(recipe, frame).take_columns(columns).to_dense().std(axis=0)
    elif (average := model.training.average_row) is not None:
        deviations = average.by_column(recipe)[1, columns]
    else:
        return {}
    return {
        recipe.names[int(j)]: float(s) for j, s in zip(columns, deviations, strict=True) if s > 0
    }


def path(
    subject: Any,
    *,
    names: Sequence[str] | None = None,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw coefficients against C, for a `logistic_path` or a `LogisticRegressionCV`.

    The latter is drawn as the mean over folds, with its chosen C marked. The eight largest
    coefficients are named, and at most 200 are drawn.
    """
    if hasattr(subject, "coefs_paths_"):
        ratio = np.abs(np.asarray(subject.l1_ratios_) - subject.l1_ratio_).argmin()
        Cs, coefs = subject.Cs_, subject.coefs_paths_[:, ratio].mean(axis=0)
        coefs, classes = coefs[..., : subject.n_features_in_], subject.classes_
        names = feature_names(subject) if names is None else names
    elif hasattr(subject, "coefs"):
        Cs, coefs, classes = subject.Cs, subject.coefs, subject.classes
    else:
        raise InputError("`path` draws the result of logistic_path, or a LogisticRegressionCV.")
    n_scores, n_columns = coefs.shape[1:]
    names = _names([f"x{j}" for j in range(n_columns)] if names is None else names, n_columns)
    order = np.argsort(Cs)
    Cs, curves = Cs[order], coefs[order].reshape(len(Cs), -1)
    sizes = np.nanmax(np.abs(curves), axis=0)
    largest = np.argsort(-sizes, kind="stable")[: min(_MOST_PATHS, np.count_nonzero(sizes))]

    ax = style.axes(ax)
    ax.axhline(0, color=style.GREY, linewidth=0.8)
    if len(largest) > _NAMED_PATHS:
        ax.plot(Cs, curves[:, largest[_NAMED_PATHS:]], color="#CCCCCC", linewidth=0.7)
    legend = Legend(ax, label)
    for curve in largest[:_NAMED_PATHS]:
        score, j = divmod(curve, n_columns)
        (line,) = ax.plot(Cs, curves[:, curve], **style.line(legend.next_style))
        legend.add(line, style.label(names[j] + (f" ({classes[score]})" if n_scores > 1 else "")))
    if hasattr(subject, "C_"):
        dashes = style.dashes(_DOTTED + legend.fit)
        legend.add(ax.axvline(subject.C_, color=style.GREY, linestyle=dashes), "chosen C")
    ax.set_xscale("log")
    legend.draw(loc="upper left")
    style.name_axes(ax, "C (the penalty weakens to the right)", "Coefficient")
    return ax


def convergence(subject: Any, *, label: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw the relative distance from the minimum at each iteration, as the solver estimated it.

    `subject` is a fitted `LogisticRegression`, or a dict of them by name. An estimator that has
    only a `loss_curve_` is drawn by its loss.
    """
    fits = subject if isinstance(subject, Mapping) else {"": subject}
    ax = style.axes(ax)
    has_gaps = all(getattr(fit, "history_", None) for fit in fits.values())
    if not has_gaps and not all(hasattr(fit, "loss_curve_") for fit in fits.values()):
        raise InputError(
            "`convergence` draws estimators that all have a `history_`, or all a `loss_curve_`."
        )
    legend = Legend(ax, label)
    for name, fit in fits.items():
        values = np.array([step.gap for step in fit.history_] if has_gaps else fit.loss_curve_)
        dots = style.point(legend.next_style) if len(values) <= 30 else {}
        values = np.maximum(values, np.finfo(float).eps)
        look = style.line(legend.next_style) | dots
        (line,) = ax.plot(np.arange(len(values)) + 1, values, markersize=4, **look)
        legend.add(line, style.label(name), only_to_compare=not isinstance(subject, Mapping))
    ax.set_yscale("log" if has_gaps else "linear")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    legend.draw()
    style.name_axes(ax, "Iteration", "Relative distance from the minimum" if has_gaps else "Loss")
    return ax
