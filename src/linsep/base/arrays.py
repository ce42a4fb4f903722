"""The type of a NumPy array, whatever it holds, and safe division."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def ratio(top: Array, bottom: Array | float) -> Array:
    """Divide, with 0 where there is nothing to divide by."""
    return top / np.where(bottom > 0, bottom, np.inf)
