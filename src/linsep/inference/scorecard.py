"""A model of bins and levels, as points that people can add up."""

import math
from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from linsep.base.arrays import Array
from linsep.base.checks import check_number
from linsep.base.errors import InputError
from linsep.base.notices import listed
from linsep.inference.shapes import Shapes, linear_rule_of
from linsep.inference.table import INTERCEPT
from linsep.model.fitted import Fitted
from linsep.model.recipe.local_bases import Pooled, Steps
from linsep.model.recipe.target import Label
from linsep.model.recipe.terms import Factor, Indicators, IsMissing

# Unless it is this common, the positive class is taken for the event that points guard against.
_CLEARLY_COMMONER = 0.6
# Points are kept to so many decimals, so that equal ones tie in every database.
_DECIMALS = 10
_SCALE = ("points", "odds", "pdo", "good", "whole")
_USUAL_REASONS, MOST_REASONS = 3, 10
_LARGEST = 1e6


class Scorecard:
    """Each term's `points`, with a dimension for each factor, and the `base` that all rows get.

    The arguments are those of `Model.scorecard`.
    """

    def __init__(
        self,
        model: Fitted,
        points: float = 600,
        odds: float = 50,
        pdo: float = 20,
        good: Label | None = None,
        whole: bool = False,
    ) -> None:
        check_number(points, "points", -_LARGEST, _LARGEST)
        for name, value in ("odds", odds), ("pdo", pdo):
            check_number(value, name, 0, _LARGEST, strict=True)
        _check_model(model)
        self.recipe, self.good = model.recipe, _good_class(model, good)
        rule, shapes = linear_rule_of(model), Shapes(model)
        per_log_odds, decimals = pdo / math.log(2), 0 if whole else _DECIMALS
        per_score = per_log_odds * rule.inverse_temperature * (1 if self.good else -1)
        average = float(rule.intercept[0] + rule.coef[0] @ shapes.mean)
        base = points - per_log_odds * math.log(odds) + per_score * average
        self.base = float(round(base, decimals))
        name = model.recipe.target.class_names[self.good]
        self.meaning = (
            f"A row gets the intercept's points, and those of its bin in each term. {points:g} "
            f"points are odds of {odds:g} to 1 for {name!r}, and {pdo:g} more double them. "
            "(other) takes any level that is not listed, and a missing value that has no bin."
        )
        self.shapes = list(map(shapes.whole, self.recipe.terms, self.recipe.spans))
        self.points = [(per_score * s.contribution[0]).round(decimals) + 0.0 for s in self.shapes]

    @property
    def labels(self) -> list[str]:
        return [term.label for term in self.recipe.terms]

    def table(self) -> pl.DataFrame:
        rows = [(INTERCEPT, "", self.base)]
        for shape, points in zip(self.shapes, self.points, strict=True):
            if not points.any():
                continue
            bins = map(" & ".join, product(*(axis.labels for axis in shape.axes)))
            rows += zip([shape.term] * points.size, bins, points.ravel().tolist(), strict=True)
        return pl.DataFrame(rows, {"term": str, "bin": str, "points": float}, orient="row")

    def of_rows(self, values: Mapping[str, Any], n_rows: int, n_reasons: int) -> pl.DataFrame:
        """Return `points`, and as `reason_1` and so on the terms that took most of them away."""
        names = reason_names(n_reasons)
        by_term = np.zeros((n_rows, max(len(self.points), n_reasons)))
        for place, (term, points) in enumerate(zip(self.recipe.terms, self.points, strict=True)):
            by_term[:, place] = points[tuple(self._bins(f, values) for f in term.factors)]
        worst = np.argsort(by_term, axis=1, kind="stable")[:, :n_reasons]
        worst[np.take_along_axis(by_term, worst, axis=1) >= 0] = len(self.points)
        labels = pl.Series([*self.labels, None], dtype=pl.String)
        reasons = dict(zip(names, map(labels.gather, worst.T), strict=True))
        return pl.DataFrame({"points": self.base + by_term.sum(axis=1), **reasons})

    def _bins(self, factor: Factor, values: Mapping[str, Any]) -> Array:
        if isinstance(factor, Steps | Pooled):
            return factor.locate(self.recipe.argument(factor, values))[0][:, 0]
        if isinstance(factor, Indicators):
            return np.where(values[factor.column] < 0, len(factor.levels), values[factor.column])
        return self.recipe.build_factor(factor, values).to_dense()[:, 0].astype(np.intp)


def scorecard_asked(
    model: Fitted, scorecard: bool | Mapping[str, Any] | None = None, reasons: int | None = None
) -> tuple[Scorecard | None, int]:
    """Read the options `scorecard`, which is True or a scale, and `reasons`, which implies it."""
    if not isinstance(scorecard, Mapping | bool | None):
        raise InputError(f"scorecard must be True, or a dict of {listed(_SCALE)}.")
    if scorecard in (None, False) and reasons is None:
        return None, 0
    options = dict(scorecard) if isinstance(scorecard, Mapping) else {}
    if strangers := [name for name in options if name not in _SCALE]:
        raise InputError(f"A scorecard has no {strangers[0]!r}; it takes {listed(_SCALE)}.")
    return Scorecard(model, **options), _USUAL_REASONS if reasons is None else reasons


def reason_names(n_reasons: int) -> list[str]:
    check_number(n_reasons, "reasons", 0, MOST_REASONS, whole=True)
    return [f"reason_{rank + 1}" for rank in range(n_reasons)]


def _check_model(model: Fitted) -> None:
    rule, recipe = linear_rule_of(model), model.recipe
    if len(model.classes) != 2 or len(rule.coef) != 1 or rule.link != "logit":
        raise InputError(
            "Points stand for the log odds of one of two classes, which this model lacks."
        )
    unbinned = [
        term.label
        for term in recipe.terms
        if not all(isinstance(f, Steps | Pooled | Indicators | IsMissing) for f in term.factors)
    ]
    if recipe.offset is not None:
        unbinned.append("the offset")
    if unbinned:
        raise InputError(
            f"A scorecard needs bins and levels alone, unlike {listed(unbinned)}. Fit "
            "model='additive' with bins=True, or cut() numbers in a formula."
        )


def _good_class(model: Fitted, good: Label | None) -> int:
    names, weights = model.recipe.target.class_names, model.training.class_weights
    if good is None:
        return int(weights[1] >= _CLEARLY_COMMONER * sum(weights))
    if good in model.classes:
        return model.classes.index(good)
    if good not in names:
        raise InputError(f"good is {good!r}, but the classes are {listed(names)}.")
    return names.index(str(good))
