"""The report's plots, as images that are part of the page."""

import base64
import io
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import polars as pl
from matplotlib import rc_context
from matplotlib.figure import Figure

from linsep import plot
from linsep.inference.coefficients import strongest
from linsep.metrics.evaluation import Evaluation
from linsep.model.fitted import Fitted
from linsep.model.rules import LinearRule
from linsep.plot.performance import MOST_CURVES, MOST_NAMED_CLASSES

_MOST_TERMS = 20
# More dots than this cannot be told apart.
_MOST_CLASSES = 12


class Picture(NamedTuple):
    caption: str
    source: str


def performance_pictures(evaluation: Evaluation) -> list[Picture]:
    captions: dict[Any, str] = {plot.confusion: "Confusion matrix, shaded by share of the row."}
    n_present = evaluation.confusion.any(axis=1).sum()
    if 2 <= n_present <= MOST_CURVES:
        captions |= {
            plot.roc: "ROC curve. Guessing would follow the dotted line.",
            plot.precision_recall: "Precision against recall, over all thresholds.",
            plot.calibration: "Calibration. The dotted line is the ideal.",
        }
    elif n_present > MOST_CURVES:
        captions[plot.calibration] = (
            "Accuracy against the probability of the predicted class. The dotted line is the ideal."
        )
    if len(evaluation.classes) > MOST_NAMED_CLASSES:
        captions[plot.confusion] = "The classes that are confused most, shaded by share of the row."
    return [
        Picture(caption, svg_image((4.2, 3.9), draw, evaluation))
        for draw, caption in captions.items()
    ]


def coefficient_picture(model: Fitted, sample: pl.DataFrame | None) -> Picture | None:
    n_classes = len(model.classes)
    if model.has_curves and not model.recipe.texts:
        return None
    if not isinstance(model.rule, LinearRule) or n_classes > _MOST_CLASSES:
        return None
    caption = "The largest coefficients" + (", with 95% intervals." if model.estimates else ".")
    arguments: tuple[Any, ...] = (model, sample)
    if model.recipe.texts:
        terms = strongest(model, max(2, _MOST_TERMS // n_classes))
        if terms.is_empty():
            return None
        if len(model.rule.coef) == 1:  # both lists are of the one score
            terms = terms.with_columns(pl.lit(str(model.classes[1])).alias("class"))
        caption, arguments = "The strongest features of each class.", (terms, None)
    elif not model.rule.coef.any():
        return None
    n_terms = min(model.recipe.n_columns, _MOST_TERMS)
    spacing = 0.24 if n_classes == 2 or model.recipe.texts else min(0.12 * n_classes, 0.45)
    draw = partial(plot.coefficients, standardise=True)
    return Picture(caption, svg_image((6.0, 1.2 + spacing * n_terms), draw, *arguments))


def svg_image(size: tuple[float, float], draw: Callable[..., Any], *arguments: Any) -> str:
    """Text stays text in the SVG, so the reader's own fonts draw it, in any script."""
    svg = io.BytesIO()
    with (
        rc_context({"svg.fonttype": "none", "svg.hashsalt": "linsep"}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = Figure(size, layout="constrained")
        draw(*arguments, ax=figure.add_subplot())
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
