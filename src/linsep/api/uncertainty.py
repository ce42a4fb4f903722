"""A model's standard errors: as they were saved, or computed anew from its training rows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from linsep.base.errors import InputError
from linsep.classifiers.rules import LinearRule
from linsep.data.designs import Array
from linsep.data.sources import Block
from linsep.features.cells import factorise
from linsep.inference.analysis import Analysis
from linsep.inference.estimates import Estimates

if TYPE_CHECKING:
    from linsep.api.model import Model


def linear_rule(model: Model) -> LinearRule:
    return cast(LinearRule, model.rule)


def saved_estimates(model: Model, purpose: str) -> Estimates:
    """`purpose` names, in the plural, what a model without them cannot give."""
    if model.estimates is None:
        raise InputError(
            f"{purpose} need a logistic model without shrinkage. "
            "Fit one with penalty='none' or penalty='firth'."
        )
    return model.estimates


def analysis_of(model: Model, data: Any, purpose: str) -> Analysis:
    estimates = saved_estimates(model, purpose)
    if data is None:
        raise InputError(f"{purpose} need the training rows, which a model never keeps: pass them.")
    return Analysis(model.training_source(data), linear_rule(model), estimates)


def revised_estimates(
    model: Model,
    data: Any,
    cov: str | None,
    cluster: str | None,
    interval: str | None = None,
    level: float = 0.95,
    chosen: Array | None = None,
) -> Estimates:
    estimates = saved_estimates(model, "Standard errors and intervals")
    if interval != "profile" and cluster is None and cov in (None, estimates.cov):
        return replace(estimates, profile=None)
    purpose = "Profile intervals" if interval == "profile" else "These standard errors"
    clusters = None if cluster is None else _clusters(model, data, cluster)
    return analysis_of(model, data, purpose).revised(cov, clusters, interval, level, chosen)


def _clusters(model: Model, data: Any, name: str) -> Iterator[tuple[Block, Array]]:
    """Number the clusters in order of appearance, across all batches."""
    numbers: dict[str | None, int] = {}
    extra = [] if name in model.recipe.training_inputs else [name]
    for frame, block in model.training_blocks(data, extra):
        names, places = factorise(frame[name])
        if any(names[place] is None for place in np.unique(places)):
            raise InputError(f"Column {name!r} has gaps, and every row needs a cluster.")
        codes = np.array([-1 if n is None else numbers.setdefault(n, len(numbers)) for n in names])
        yield block, codes[places].repeat(block.n_rows // max(frame.height, 1))
