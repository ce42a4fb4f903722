"""The table of a model with curves: its terms by importance, and where each is low and high."""

import numpy as np

from linsep.base.arrays import Array
from linsep.inference.importance import ranked_terms, recorded_importance
from linsep.inference.shapes import Shape, Shapes, score_names
from linsep.model.fitted import Fitted
from linsep.present.text import counted, shorten

_MOST_TERMS = 40
_MOST_CLASSES = 6
_LONGEST_PLACE = 22
# A term whose mean absolute contribution is below this changes the odds by under 0.5%.
FLAT = 0.005
# A turn counts if it takes back this much of a curve's whole range.
_LEAST_TURN = 0.15
# Extremes are sought among the points that have this part of an even share of the rows.
_LEAST_SHARE = 0.05


def term_table(model: Fitted) -> tuple[list[str], list[list[str]]]:
    """Return the header and the rows."""
    importance, shapes, names = recorded_importance(model)[0], Shapes(model), score_names(model)
    recipe, rows = model.recipe, []
    by_class = list(names) if 1 < len(names) <= _MOST_CLASSES else []
    for place in ranked_terms(model)[:_MOST_TERMS]:
        term, overall = recipe.terms[place], importance[place].mean()
        if len(names) > 1:
            details = [f"{value:.3f}" for value in importance[place, : len(by_class)]]
        elif not shapes.has_shape(term):
            details = [""] * 3
        elif overall < FLAT and np.abs(shapes.coef[:, recipe.spans[place]]).max() < 10 * FLAT:
            details = ["flat", "", ""]
        else:
            details = _description(shapes.seen(term, recipe.spans[place]))
        rows.append([term.label, f"{overall:.3f}", *details])
    details = by_class if len(names) > 1 else ["shape", "lowest", "highest"]
    return ["term", "importance", *details], rows


def term_aid(model: Fitted) -> str:
    n_more = len(model.recipe.terms) - _MOST_TERMS
    names = score_names(model)
    score = "a class's score" if len(names) > 1 else f"the score of {names[0]!r}"
    more = f" importance() lists {counted(n_more, 'more term')}." if n_more > 0 else ""
    return (
        f"Each term adds to {score}, which is in log odds, and adds 0 on average. Its importance "
        f"is the mean size of what it adds.{more} shape(term), or linsep shape, gives all of it."
    )


def _description(shape: Shape) -> list[str]:
    heights = shape.contribution[0]
    is_common = np.ones(heights.shape, bool)
    if shape.share is not None:
        is_common = shape.share >= _LEAST_SHARE / heights.size
    common = np.where(is_common, heights, np.nan)
    ends = (np.unravel_index(find(common), heights.shape) for find in (np.nanargmin, np.nanargmax))
    extremes = [f"{heights[at]:+z.2f} at {_place(shape, at)}" for at in ends]
    first, *others = shape.axes
    if others or first.kind == "levels":
        return ["pair" if others else counted(len(first.labels), "level"), *extremes]
    if first.unit not in ("", "date"):
        return ["cycle", *extremes]
    return [_trend(heights[is_common & ~np.isnan(first.points)]), *extremes]


def _place(shape: Shape, at: tuple[np.intp, ...]) -> str:
    most = _LONGEST_PLACE // len(at) + len(at)
    return ", ".join(shorten(a.labels[i], most) for a, i in zip(shape.axes, at, strict=True))


def _trend(heights: Array) -> str:
    if len(heights) < 2 or not np.ptp(heights):
        return "flat"
    least_turn = _LEAST_TURN * np.ptp(heights)

    def rises(part: Array) -> bool:
        return bool((np.maximum.accumulate(part) - part).max() <= least_turn)

    def peaks(part: Array) -> bool:
        return rises(part[: part.argmax() + 1]) and rises(-part[part.argmax() :])

    tests = {"rises": rises(heights), "falls": rises(-heights)}
    tests |= {"peaks": peaks(heights), "dips": peaks(-heights)}
    return next((word for word, holds in tests.items() if holds), "varies")
