"""The table of a model with curves: its terms by importance, and where each is low and high."""

import numpy as np

from linsep.base.arrays import Array
from linsep.inference.importance import ranked_terms, recorded_importance
from linsep.inference.shapes import Shape, Shapes, score_names
from linsep.model.fitted import Fitted
from linsep.present.tables import TextTable
from linsep.present.text import counted, shorten

_MOST_TERMS = 40
_MOST_CLASSES = 6
_LONGEST_PLACE = 15
# A term whose mean absolute contribution is below this changes the odds by under 0.5%.
_FLAT = 0.005
# A turn counts if it takes back this much of a curve's whole range.
_LEAST_TURN = 0.15


def term_table(model: Fitted) -> TextTable:
    importance, shapes, names = recorded_importance(model)[0], Shapes(model), score_names(model)
    recipe, rows = model.recipe, []
    by_class = list(names) if 1 < len(names) <= _MOST_CLASSES else []
    for place in _listed_terms(model)[:_MOST_TERMS]:
        term, overall = recipe.terms[place], importance[place].mean()
        if len(names) > 1:
            details = [f"{value:.3f}" for value in importance[place, : len(by_class)]]
        elif not shapes.has_shape(term):
            details = [""] * 3
        elif overall < _FLAT and (np.abs(shapes.coef[:, recipe.spans[place]]) < 10 * _FLAT).all():
            details = ["flat", "", ""]
        else:
            details = _description(shapes.seen(term, recipe.spans[place]))
        rows.append([term.label, f"{overall:.3f}", *details])
    if len(names) > 1:
        return TextTable("", ["term", "importance", *by_class], rows)
    header = ["term", "importance", "shape", "lowest", "highest"]
    return TextTable("", header, rows, left=len(header))


def _listed_terms(model: Fitted) -> list[int]:
    """The shifts for missing values come last, and are no terms of the fit."""
    n_terms = len(model.without_missing_shifts().recipe.terms)
    return [place for place in ranked_terms(model) if place < n_terms]


def method(model: Fitted) -> str:
    """What was learnt, and within which constraints."""
    n_pairs = sum(term.is_local and len(term.factors) == 2 for term in model.recipe.terms)
    terms = counted(len(_listed_terms(model)) - n_pairs, "term")
    pairs = f" and {counted(n_pairs, 'pair')}" if n_pairs else ""
    ways = (model.settings.monotone or {}).items()
    held = [
        f" The log odds never {'fall' if way > 0 else 'rise'} with {name!r}." for name, way in ways
    ]
    return f"{terms}{pairs}. The evidence chose how smooth each curve is.{''.join(held)}"


def term_aid(model: Fitted) -> str:
    n_more = len(_listed_terms(model)) - _MOST_TERMS
    names = score_names(model)
    odds = "a class's log odds" if len(names) > 1 else f"the log odds of {names[0]!r}"
    more = f" importance() lists {counted(n_more, 'more term')}." if n_more > 0 else ""
    return (
        f"Each term adds to {odds}, and adds 0 on average. Its importance is the mean size of "
        f"what it adds.{more} shape(term), or linsep shape, gives all of it."
    )


def _description(shape: Shape) -> list[str]:
    heights = shape.contribution[0]
    is_seen = True if shape.share is None else shape.share > 0
    ends = np.where(is_seen, heights, np.inf).argmin(), np.where(is_seen, heights, -np.inf).argmax()
    extremes = [f"{heights.flat[at]:+z.2f}" for at in ends]
    first, *others = shape.axes
    if others:
        return ["pair", *extremes]
    places = (shorten(first.labels[at], _LONGEST_PLACE) for at in ends)
    extremes = [f"{height} at {place}" for height, place in zip(extremes, places, strict=True)]
    if first.kind == "levels":
        return [counted(len(first.labels), "level"), *extremes]
    if first.unit not in ("", "date", "time"):
        return ["cycle", *extremes]
    return [_trend(heights[~np.isnan(first.points)]), *extremes]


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
