"""What the report says of a multilabel model's performance."""

from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from linsep.features.frames import design_and_offsets
from linsep.features.label_sets import label_bits
from linsep.metrics.multilabel import MultilabelEvaluation
from linsep.model.fitted import Fitted
from linsep.plot import style
from linsep.present.multilabel import SCOPE, label_metrics, label_tables
from linsep.report.figures import Picture, svg_image
from linsep.report.highlights import (
    MOST_RIGHT,
    MOST_WRONG,
    Claim,
    Example,
    highlighted,
    reading_order,
)
from linsep.sources.label_sets import unpacked


def label_section(evaluation: MultilabelEvaluation) -> dict[str, Any]:
    caption = "Each label’s F1, by the number of its rows. The dotted line is the macro F1."
    return {
        "heading": f"{evaluation.heading}. {SCOPE}",
        "metrics": label_metrics(evaluation),
        "notices": [notice.message for notice in evaluation.notices],
        "picture": Picture(caption, svg_image((6.0, 3.4), _draw_labels, evaluation)),
        "tables": label_tables(evaluation),
    }


def _draw_labels(evaluation: MultilabelEvaluation, ax: Axes) -> None:
    labels = evaluation.per_class().filter(pl.col("rows") > 0)
    ax = style.axes(ax)
    dots = style.point(0)
    dots |= {"linestyle": "none", "alpha": 0.6}
    ax.plot(labels["rows"], labels["f1"], **dots)
    ax.axhline(evaluation.macro_f1 or 0, color=style.GREY, linewidth=0.8, linestyle=":")
    ax.set(xscale="log" if labels.height else "linear", ylim=(-0.03, 1.03))
    style.name_axes(ax, "Rows with the label", "F1")


def label_examples(model: Fitted, sample: pl.DataFrame) -> list[Example]:
    """Choose the surest right answers for the commonest labels, and the surest wrong ones."""
    recipe, names = model.recipe, model.recipe.target.class_names
    rows = sample.filter(sample[recipe.target.name].is_not_null())
    if not (rows.height and recipe.texts):
        return []
    proba = model.rule.proba(*design_and_offsets(recipe, rows))
    has = unpacked(label_bits(recipe.target, rows[recipe.target.name]), len(names))
    places, codes = np.nonzero(model.decide(proba))
    order = reading_order(model, rows, places, proba[places, codes])
    places, codes = places[order], codes[order]
    is_right = has[places, codes]
    firsts = np.flatnonzero(is_right)[np.unique(codes[is_right], return_index=True)[1]]
    firsts = firsts[np.argsort(-has.sum(axis=0)[codes[firsts]], kind="stable")]
    claims = []
    for each in (*firsts[:MOST_RIGHT], *np.flatnonzero(~is_right)[:MOST_WRONG]):
        row, code = int(places[each]), int(codes[each])
        labels = ", ".join(names[k] for k in np.flatnonzero(has[row])) or "no label"
        actual = names[code] if is_right[each] else labels
        claims.append(Claim(row, code, None, actual, float(proba[row, code])))
    return highlighted(model, rows, claims)
