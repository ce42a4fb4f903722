"""The report's pictures of a model with curves: one for each term, the most important first."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from linsep.inference.importance import ranked_terms, recorded_importance
from linsep.inference.shapes import Shape, Shapes
from linsep.model.fitted import Fitted
from linsep.plot.shapes import draw, with_density
from linsep.report.figures import Picture, svg_image

MOST_PICTURES = 100
_SIZE = (4.2, 3.1)


def shape_pictures(model: Fitted, sample: pl.DataFrame | None) -> list[Picture]:
    recipe, shapes = model.recipe, Shapes(model)
    importance = recorded_importance(model)[0].mean(axis=1)
    places = [place for place in ranked_terms(model) if shapes.has_shape(recipe.terms[place])]
    pictures, places = [], [p for p in places if shapes.coef[:, recipe.spans[p]].any()]
    found = {p: shapes.seen(recipe.terms[p], recipe.spans[p]) for p in places[:MOST_PICTURES]}
    # Each scale is at least this long, so that a term that does little looks flat.
    reach = 2 * np.nanmax(importance[list(found)], initial=0.05)
    for place, shape in found.items():
        shape = shape if sample is None else with_density(shape, model, sample)
        caption = f"{shape.term} (importance {importance[place]:.3f})"
        pictures.append(Picture(caption, svg_image(_SIZE, partial(_draw, reach), shape, model)))
    return pictures


def _draw(reach: float, shape: Shape, model: Fitted, *, ax: Axes) -> None:
    draw(shape, model, ax=ax)
    if len(shape.axes) == 1:
        limits: Any = ax.set_xlim if shape.axes[0].kind == "levels" else ax.set_ylim
        low, high = limits()
        limits(min(low, -reach / 2), max(high, reach / 2))
