"""The report's plots, as images that are part of the page."""

import base64
import io
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import polars as pl
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from linsep import plot
from linsep.base.notices import LinsepWarning
from linsep.inference.coefficients import strongest
from linsep.model.fitted import Fitted
from linsep.model.rules import LinearRule
from linsep.plot.performance import MOST_CURVES, MOST_NAMED_CLASSES
from linsep.report.validation import Scored

_MOST_TERMS = 20
# More dots than this cannot be told apart.
_MOST_CLASSES = 12
_POINTS_AN_INCH = 72


class Picture(NamedTuple):
    caption: str
    source: str


def performance_pictures(scored: Sequence[Scored]) -> list[Picture]:
    """Draw the last evaluation. Curves of two classes have the one before it beside them."""
    evaluation = scored[-1].evaluation
    captions: dict[Any, str] = {plot.confusion: "Confusion matrix, shaded by share of the row."}
    n_present = evaluation.confusion.any(axis=1).sum()
    if 2 <= n_present <= MOST_CURVES:
        captions |= {
            plot.roc: "ROC curve. Guessing would follow the dotted line.",
            plot.precision_recall: "Precision against recall, over all thresholds.",
            plot.calibration: "Calibration, with 95% bands. Dotted is the ideal.",
        }
        is_matched = evaluation.scored and evaluation.scored.is_matched
        if evaluation.positive is not None and not is_matched:
            captions[plot.decision_curve] = "Decision curve. The model is of use above both lines."
    elif n_present > MOST_CURVES:
        captions[plot.calibration] = (
            "Accuracy against the probability of the predicted class. The dotted line is the ideal."
        )
    if len(evaluation.classes) > MOST_NAMED_CLASSES:
        captions[plot.confusion] = "The classes that are confused most, shaded by share of the row."
    has_both = all(each.evaluation.confusion.any(axis=1).all() for each in scored)
    is_paired = len(scored) == 2 and evaluation.positive is not None and has_both
    if len(scored) == 2:
        for draw in [plot.confusion] if is_paired else captions:
            captions[draw] = f"Validation data. {captions[draw]}"

    def drawn(draw: Any, ax: Axes) -> None:
        with warnings.catch_warnings():  # the page says itself why there are no intervals
            warnings.simplefilter("ignore", LinsepWarning)
            if draw is plot.confusion or not is_paired:
                draw(evaluation, ax=ax)
                return
            for each in scored:
                draw(each.evaluation, label=each.name, ax=ax)

    return [Picture(text, svg_image((4.2, 3.9), drawn, draw)) for draw, text in captions.items()]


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
        figure = FigureCanvasSVG(Figure(size, _POINTS_AN_INCH, layout="constrained")).figure
        draw(*arguments, ax=figure.add_subplot())
        ConstrainedLayoutEngine().execute(figure)
        figure.set_layout_engine(None)  # or saving would draw it twice
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
