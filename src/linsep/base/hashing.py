"""A hash of whole numbers that NumPy and compiled kernels share."""

from typing import Any

import numpy as np


def splitmix64(bits: Any) -> Any:
    """Scramble uint64 values, so that each bit of the result depends on all (Steele and others)."""
    bits = bits * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
