"""Arithmetic in float32 on many classes at once, for kernels.

A column's weights for all classes lie side by side, padded to whole SIMD registers. Numba's own
loops over so few values spend longer starting than adding, so `add_lanes` is written in LLVM's
vector types, which it fits to any processor.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable

from linsep.base.arrays import Array
from linsep.base.compiled import IS_DISABLED, OPTIONS

NARROW, WIDE = 4, 16  # classes to a register
_CACHE_LINE = 64

_f = np.float32
_LOG_2, _LARGEST_EXPONENT = _f(np.log(2)), _f(80)
_ROOT_HALF_BITS, _FRACTION_BITS, _EXPONENT_BIAS = 0x3F3504F3, 23, 127


def padded(n_classes: int) -> int:
    width = NARROW if n_classes <= WIDE - NARROW else WIDE
    return -(-n_classes // width) * width


def aligned_zeros(n_rows: int, width: int) -> Array:
    """A register that straddles two cache lines takes twice as long to load."""
    spare = np.zeros(n_rows * width + WIDE, np.float32)
    start = -spare.ctypes.data % _CACHE_LINE // spare.itemsize
    return spare[start : start + n_rows * width].reshape(n_rows, width)


def adder(width: int) -> Any:
    def add(out: Array, at: int, source: Array, places: Any, scales: Any) -> None:
        for place, scale in zip(places, scales, strict=True):
            out.ravel()[at : at + width] += scale * source.ravel()[place : place + width]

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes, word = ir.VectorType(ir.FloatType(), width), ir.IntType(32)

        def address(number: int, index: Any, kind: Any) -> Any:
            data = context.make_array(signature.args[number])(context, builder, arguments[number])
            first = builder.gep(data.data, [context.cast(builder, index, kind, types.intp)])
            return builder.bitcast(first, lanes.as_pointer())

        total = None
        places, scales = (cgutils.unpack_tuple(builder, each) for each in arguments[3:])
        for place, scale in zip(places, scales, strict=True):
            alone = builder.insert_element(lanes(None), scale, word(0))
            spread = builder.shuffle_vector(alone, alone, ir.VectorType(word, width)(None))
            values = builder.load(address(2, place, signature.args[3].dtype), align=4)
            term = builder.fmul(spread, values, flags=["contract"])
            total = term if total is None else builder.fadd(total, term, flags=["contract"])
        out = address(0, arguments[1], signature.args[1])
        total = builder.fadd(builder.load(out, align=4), total, flags=["contract"])
        builder.store(total, out, align=4)
        return context.get_dummy_value()

    def typed(_context: Any, out: Any, at: Any, source: Any, places: Any, scales: Any) -> Any:
        return types.void(out, at, source, places, scales), generate

    return add if IS_DISABLED else intrinsic(typed)


add_narrow, add_wide = adder(NARROW), adder(WIDE)
"""add(out, at, source, places, scales) adds Σ scale * source.flat[place:] to out.flat[at:], in one
register's lanes. The arrays are float32 in C order, and the last two arguments are tuples."""


@register_jitable(forceinline=True, **OPTIONS)
def exp(x: Any) -> Any:
    """To six digits. A loop that calls the C library cannot use SIMD."""
    x = min(max(x, -_LARGEST_EXPONENT), _LARGEST_EXPONENT)
    twos = np.rint(x * (_f(1) / _LOG_2))
    r = x - twos * _LOG_2
    series = _f(1 / 6) + r * (_f(1 / 24) + r * (_f(1 / 120) + r * _f(1 / 720)))
    series = _f(1) + r * (_f(1) + r * (_f(1 / 2) + r * series))
    return series * np.int32((np.int32(twos) + _EXPONENT_BIAS) << _FRACTION_BITS).view(np.float32)


@register_jitable(forceinline=True, **OPTIONS)
def log(x: Any) -> Any:
    """To seven digits, of a normal number above 0."""
    bits = _f(x).view(np.int32)
    twos = np.int32(np.int32(bits - _ROOT_HALF_BITS) >> _FRACTION_BITS)
    near_one = np.int32(bits - (twos << _FRACTION_BITS)).view(np.float32)
    t = (near_one - _f(1)) / (near_one + _f(1))  # the logarithm is 2 artanh(t)
    u = t * t
    return _f(twos) * _LOG_2 + t * (_f(2) + u * (_f(2 / 3) + u * (_f(2 / 5) + u * _f(2 / 7))))
