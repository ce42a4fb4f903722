"""The `linsep` program."""

import atexit
import gc
import os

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
    gc.freeze()
    gc.enable()


if __name__ == "__main__":
    run()
