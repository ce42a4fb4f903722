"""The `linsep` program."""

import atexit
import gc

from linsep.cli import main


def run() -> None:
    # Collecting every module's garbage on the way out would take a fifth of a short command.
    atexit.register(gc.freeze)
    main(prog_name="linsep")


if __name__ == "__main__":
    run()
