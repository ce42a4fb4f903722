"""The `linsep` program."""

import atexit
import gc
import os
import sys
from importlib.util import LazyLoader, find_spec, module_from_spec

from linsep.base.program import run_to_its_end


def run() -> None:
    # Imports leave little garbage, and the search for it takes a tenth of a small fit.
    gc.disable()
    # Collecting every module's garbage on the way out would take a fifth of a short command.
    atexit.register(gc.freeze)
    run_to_its_end(_main)


def _main() -> None:
    from linsep.base.machine import usable_cores

    # Polars does not read OMP_NUM_THREADS, and BLAS does not know of a container's quota.
    for variable in ("POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(variable, str(usable_cores()))
    from linsep.cli import main

    main(prog_name="linsep", obj=_after_imports)


def _after_imports() -> None:
    # SciPy names every part of NumPy. Loading those that nobody calls takes a tenth of a second.
    for name in ("f2py", "testing"):
        _load_on_use(f"numpy.{name}")
    gc.freeze()
    gc.enable()


def _load_on_use(name: str) -> None:
    package, _, own = name.rpartition(".")
    if package not in sys.modules or name in sys.modules:
        return
    if (spec := find_spec(name)) and spec.loader:
        spec.loader = LazyLoader(spec.loader)
        sys.modules[name] = module = module_from_spec(spec)
        spec.loader.exec_module(module)
        setattr(sys.modules[package], own, module)


if __name__ == "__main__":
    run()
