"""Knots and scales, learnt from the rows.

As in R, they come from all rows in which the argument has a value, before rows are left out for
other missing values. Counts weigh as repeated rows. Sampling weights are ignored, so that their
unit does not matter.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from linsep.base.row_errors import refuse_rows
from linsep.features.bases import Basis
from linsep.features.distribution import Distribution, Histogram, Quantiles, Window
from linsep.features.formula import Atom
from linsep.features.operands import FrameOperands
from linsep.features.responses import response_of
from linsep.features.usable_rows import complete, labelled, read_weights
from linsep.model.recipe.expressions import Expression, evaluate, variables_in
from linsep.model.recipe.target import Target


class Arguments:
    """Reads the arguments of bases from each batch."""

    def __init__(self, target: Target, weights: str | None, *, are_counts: bool = False) -> None:
        self.target, self.weights, self.are_counts = target, weights, are_counts

    def distributions(self, frame: pl.DataFrame, atoms: Sequence[Atom]) -> tuple[Distribution, ...]:
        return tuple(Distribution.of(*self._read(frame, a), _basis(a).n_moments) for a in atoms)

    def histograms(
        self, frame: pl.DataFrame, windows: Mapping[Atom, Window]
    ) -> tuple[Histogram, ...]:
        return tuple(window.histogram(*self._read(frame, a)) for a, window in windows.items())

    def _read(self, frame: pl.DataFrame, atom: Atom) -> tuple[np.ndarray, np.ndarray | None]:
        """The values, and how many rows each stands for if that is not 1."""
        values, names = (
            evaluate(atom.expression, FrameOperands(frame)),
            variables_in(atom.expression),
        )
        counts = response_of(self.target).row_weights(frame, None)
        used = np.ones(frame.height, bool) if counts is None else counts > 0
        if (weight := read_weights(frame, self.weights)) is not None:
            used &= np.isfinite(weight) & (weight > 0)
            if self.are_counts:
                counts = weight if counts is None else counts * weight
        if not (is_finite := np.isfinite(values)).all():
            refuse_rows(
                used & ~is_finite & complete(frame, names) & labelled(frame, self.target),
                f"the formula's function of {names[0]!r} is infinite or undefined here; "
                "correct the row, or change the formula.",
            )
            used &= is_finite
        if boundary := _basis(atom).boundary:
            used &= (min(boundary) <= values) & (values <= max(boundary))
        if used.all():
            return values, counts
        return values[used], None if counts is None else counts[used]


def learn_bases(
    scan: Callable[..., Any], arguments: Arguments, seen: Mapping[Atom, Distribution]
) -> dict[Atom, list[Expression]]:
    """The columns of each basis. All splines share the passes that find their knots."""
    for atom, distribution in seen.items():
        _basis(atom).require_values(atom.label, distribution)
    knots = {a: Quantiles(each.histogram, _basis(a).n_quantiles) for a, each in seen.items()}
    while windows := {a: window for a, search in knots.items() if (window := search.window)}:
        for atom, closer in zip(windows, scan(arguments.histograms, windows), strict=True):
            knots[atom].narrow(closer)
    return {
        atom: _basis(atom).expand(atom.label, atom.expression, each.moments, knots[atom].values)
        for atom, each in seen.items()
    }


def _basis(atom: Atom) -> Basis:
    assert atom.basis is not None
    return atom.basis
