"""Compilation of the loops that NumPy cannot run fast. Importing this imports Numba."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from llvmlite import ir
from numba import config, njit, types
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import intrinsic

from linsep.base.kernel_cache import KernelCache

if hasattr(os, "register_at_fork"):
    # A child forked while another thread compiles would inherit a lock that nobody releases.
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )

IS_DISABLED = bool(getattr(config, "DISABLE_JIT", False))  # by NUMBA_DISABLE_JIT

# Sums may be reordered, which lets them use SIMD; NaN and infinity keep their meaning.
OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"reassoc", "contract"},
    "error_model": "numpy",
}

# Numba's cache notices a change only in a kernel's own file, but kernels inline these too.
_SHARED_SOURCES = (
    "base/compiled.py",
    "base/hashing.py",
    "designs/row_kernels.py",
    "designs/tile_kernels.py",
    "objective/logistic_terms.py",
    "objective/row_losses.py",
    "objective/simd_math.py",
    "solvers/dual/lanes.py",
)
_PACKAGE = Path(__file__).parents[1]
_SHARED_DIGEST = hashlib.sha256(
    b"".join((_PACKAGE / name).read_bytes() for name in _SHARED_SOURCES)
).hexdigest()[:8]


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile on first call, without the GIL, and keep the machine code on disk if possible."""
    function.__qualname__ += f"_{_SHARED_DIGEST}"
    compiled = njit(**(OPTIONS | options))(function)
    with suppress(RuntimeError, OSError):  # no folder is writable
        compiled._cache = KernelCache(function)
    return compiled


@intrinsic
def _prefetch(_typing_context: Any, array: Any, index: Any) -> Any:
    """In a kernel, start loading `array.flat[index]` of a C-ordered array. Any index is safe."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        offset = context.cast(builder, arguments[1], signature.args[1], types.intp)
        address = builder.bitcast(builder.gep(data, [offset]), cgutils.voidptr_t)
        word = ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        call = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(call, [address, word(0), word(3), word(1)])  # read, keep, data cache
        return context.get_dummy_value()

    return types.void(array, index), generate


# Callers leave out the typing context. Plain Python has nothing to prefetch with.
prefetch: Any = (lambda array, index: None) if IS_DISABLED else _prefetch
