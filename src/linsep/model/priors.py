"""A penalty read as a prior: the penalised fit is the mode of the posterior (SLP, chapter 5).

Divided by C, the objective is the negative log likelihood plus |w|^2 / (2 C) or |w|_1 / C. Those
are the negative log densities of a Gaussian with variance C and of a Laplace law with scale C.
"""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Prior:
    """The zero-mean prior on each penalised coefficient.

    Attributes
    ----------
    family : {"gaussian", "laplace"}
    scale : float
        The Gaussian's standard deviation, or b in the Laplace density exp(-|w| / b) / (2 b).
    """

    family: str
    scale: float

    def __str__(self) -> str:
        measure = "standard deviation" if self.family == "gaussian" else "scale"
        return f"{self.family.title()} prior with {measure} {self.scale:.3g}"


def prior_of(C: float, l1_ratio: float) -> Prior | None:
    """Return the prior that a penalty stands for; None for no penalty or an elastic net."""
    if math.isinf(C) or l1_ratio not in (0, 1):
        return None
    return Prior("laplace", float(C)) if l1_ratio == 1 else Prior("gaussian", math.sqrt(C))
