"""Penalties, a file each."""

from linsep.objective.penalties.penalty import Penalty
from linsep.objective.penalties.separable import Separable

__all__ = ["Penalty", "Separable"]
