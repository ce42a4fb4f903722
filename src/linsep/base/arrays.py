"""The type of a NumPy array, whatever it holds, and safe division."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def ratio(top: Array | float, bottom: Array | float) -> Array:
    """Divide, with 0 where there is nothing to divide by."""
    return top / np.where(bottom > 0, bottom, np.inf)


def concatenate_each(parts: Iterable[Sequence[Array]]) -> list[Array]:
    """Join the parts' first arrays, then their second arrays, and so on."""
    return [np.concatenate(arrays) for arrays in zip(*parts, strict=True)]
