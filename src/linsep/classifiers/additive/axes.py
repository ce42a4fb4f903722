"""An axis: a column's knots, bins or levels, in a basis in which their smoothing prior is a ridge.

A number's basis is a straight line, a few splines, and the waves that make up a random walk along
its ranks (Demmler and Reinsch, 1975). Smooth curves, rough ones and spikes differ only in how fast
the variances of those waves fall.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linsep.base.arrays import Array
from linsep.classifiers.additive.knots import Profile
from linsep.designs.grid_layout import FRACTION_BITS
from linsep.model.recipe.local_bases import Hats, Pooled, Steps
from linsep.model.recipe.terms import LocalBasis

# Waves are orthogonal over the rows, but for this share, which keeps empty knots from blowing up.
_EVEN_SHARE = 0.1
_N_SPLINES = 3  # of the value, beside the waves, which flatten out in the tails


@dataclass(frozen=True)
class Axis:
    """`functions` has a row for each centred function, and a column for each of the factor's.

    `shapes` gives, by kind of variance, a prior variance for each function.
    """

    factor: LocalBasis
    shares: Array  # of the rows, in each of the factor's columns
    functions: Array
    shapes: dict[str, Array]
    profile: Profile | None = None  # of a number

    @cached_property
    def nodes(self) -> Array:
        """The factor's column at each node. The ends of a cycle have two nodes each."""
        if isinstance(self.factor, Hats):
            return np.append(self.factor.grid[1], len(self.factor.knots))
        return np.arange(self.factor.n_columns)

    @cached_property
    def in_pairs(self) -> tuple[Array, Array]:
        """The functions that a pair uses, and their variances if it is smooth, rough or noisy."""
        shapes = self.shapes
        if "rough" not in shapes:
            total = sum(shapes.values(), np.zeros(len(self.functions)))
            return self.functions, np.tile(total, (3, 1))
        missing = shapes.get("missing", 0) * self.shares[-1]
        variances = np.array([shapes[kind] + missing for kind in ("smooth", "rough", "noisy")])
        is_used = variances.any(axis=0)
        return self.functions[is_used], variances[:, is_used]

    def write_places(self, x: Array, out: Array) -> None:
        """Take the factor's argument: numbers, or the codes of levels."""
        if isinstance(self.factor, Hats):
            from linsep.designs.grid_kernels import locate

            values = np.ascontiguousarray(x, np.float64).view()
            values.flags.writeable = False
            locate(self.factor.grid[0], values, len(self.nodes) - 1, out)
        else:
            out[:] = self.factor.locate(x)[0][:, 0].astype(np.uint32) << FRACTION_BITS


def level_axis(factor: Pooled, shares: Array) -> Axis:
    """`shares` ends with that of the other levels. If they have no rows, they get the average."""
    n_used = len(shares) if shares[-1] else len(shares) - 1
    functions = np.zeros((n_used, len(shares)))
    functions[:, :n_used] = np.eye(n_used) - shares[:n_used, np.newaxis]
    if n_used <= 2:
        return _normalised(factor, shares, functions[1:], {"flag": np.ones(n_used - 1)})
    return _normalised(factor, shares, functions, {"levels": np.ones(n_used)})


def number_axis(factor: Hats | Steps, profile: Profile, size: int | None = None) -> Axis:
    """A `size` keeps the curve smooth, and to so many functions with the constant, for `s()`."""
    design = factor.design(profile.values)
    shares = design.rmatvec(profile.shares)
    shares[-1] = profile.missing
    if isinstance(factor, Hats):
        points = np.array(factor.knots)
        ranks = np.interp(points, profile.values, profile.ranks)
    else:
        # A bin's rows lie between its ranks, and a straight line means little across wide bins.
        widths = shares[:-1] / shares[:-1].sum() + 1 / (len(shares) - 1)
        points = ranks = (np.cumsum(widths) - widths / 2) / 2
    known = shares[:-1] / shares[:-1].sum()
    is_cycle = isinstance(factor, Hats) and factor.period is not None
    if len(points) <= 2:
        functions, shapes = np.eye(len(points))[1:], {"flag": np.ones(len(points) - 1)}
    elif size is not None:
        functions, shapes = _line_and_splines(points, known, size - 2)
    elif is_cycle:
        functions, shapes = _waves(ranks, known, is_cycle)
    else:
        capped = profile.winsorised(points) if isinstance(factor, Hats) else None
        functions, shapes = _all_shapes(points, ranks, known, capped)
    functions = np.column_stack(
        [functions - (functions @ known)[:, None], np.zeros(len(functions))]
    )
    if profile.missing:
        is_last = np.arange(len(shares)) == len(known)
        functions = np.vstack([functions, is_last - profile.missing])
        shapes = {kind: np.append(shape, 0) for kind, shape in shapes.items()}
        shapes["missing"] = np.eye(len(functions))[-1]
    return _normalised(factor, shares, functions, shapes, profile)


def _all_shapes(
    points: Array, ranks: Array, shares: Array, capped: Array | None
) -> tuple[Array, dict[str, Array]]:
    if capped is None:
        smooth, shapes = _line_and_splines(points, shares, 0)
    else:
        smooth, shapes = _line_and_splines(capped, shares, _N_SPLINES)
        smooth[0] = _line(points, shares)
    waves, of_waves = _waves(ranks, shares, is_cycle=False)
    shapes = {kind: np.append(shape, np.zeros(len(waves))) for kind, shape in shapes.items()}
    shapes |= {kind: np.append(np.zeros(len(smooth)), shape) for kind, shape in of_waves.items()}
    return np.vstack([smooth, waves]), shapes


def _line(points: Array, shares: Array) -> Array:
    line = (points / 2 - points[0] / 2) / (points[-1] / 2 - points[0] / 2)  # halves cannot overflow
    line -= line @ shares
    return np.asarray(line / np.sqrt(np.square(line) @ shares))


def _line_and_splines(points: Array, shares: Array, count: int) -> tuple[Array, dict[str, Array]]:
    """The line, and the first few principal components of a cubic smoothing spline's prior."""
    line = _line(points, shares)
    if not count:
        return line[np.newaxis], {"line": np.ones(1)}
    residual = np.eye(len(line)) - shares - np.outer(line, line * shares)
    covariance = residual @ np.abs(line - line[:, np.newaxis]) ** 3 @ residual.T
    root = _roots(shares)
    variances, vectors = np.linalg.eigh(covariance * root * root[:, np.newaxis])
    kept = np.flatnonzero(variances > 1e-9 * max(variances[-1], 1e-3))[::-1][
        : min(count, len(line) - 2)
    ]
    shapes = {"line": np.eye(len(kept) + 1)[0], "spline": np.append(0, variances[kept])}
    return np.vstack([line, _signed(vectors[:, kept].T / root)]), shapes


def _roots(shares: Array) -> Array:
    return np.asarray(np.sqrt((1 - _EVEN_SHARE) * shares + _EVEN_SHARE / len(shares)))


def _signed(functions: Array) -> Array:
    """Rounding decides an eigenvector's sign, which would change the rows that a fit draws."""
    leaning = functions @ np.cos(np.arange(functions.shape[1]) ** 2.0)
    return functions * np.where(leaning < 0, -1, 1)[:, np.newaxis]


def _waves(ranks: Array, shares: Array, is_cycle: bool) -> tuple[Array, dict[str, Array]]:
    n_points = len(ranks)
    steps = np.diff(np.eye(n_points), axis=0) / np.sqrt(np.diff(ranks))[:, np.newaxis]
    precision = steps.T @ steps  # of a random walk
    if is_cycle:
        around = np.array([[1, -1], [-1, 1]]) / (1 + ranks[0] - ranks[-1])
        precision[:: n_points - 1, :: n_points - 1] += around
    root = _roots(shares)
    roughness, vectors = np.linalg.eigh(precision / root / root[:, np.newaxis])
    waves, walk = _signed(vectors[:, 1:].T / root), roughness[1] / roughness[1:]
    noise = 1 / np.square(waves).sum(axis=1)
    return waves, {"smooth": np.square(walk), "rough": walk, "noisy": noise}


def _normalised(
    factor: LocalBasis,
    shares: Array,
    functions: Array,
    shapes: dict[str, Array],
    profile: Profile | None = None,
) -> Axis:
    """Give each shape the variance 1 over the rows."""
    spreads = np.square(functions) @ shares
    totals = {kind: float(shape @ spreads) for kind, shape in shapes.items()}
    scaled = {kind: shapes[kind] / total for kind, total in totals.items() if total > 0}
    return Axis(factor, shares, functions, scaled, profile)
