"""R as a peer. It starts, loads its packages and reads the table before the clock does."""

import shutil
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks.workload import Contender, unchanged

# Runs each line of its input, and answers with a line of numbers. An error ends it.
_SERVER = """
requests <- file("stdin", "r")
while (length(line <- readLines(requests, 1))) {
  capture.output(value <- suppressMessages(suppressWarnings(eval(parse(text = line)))))
  writeLines(paste(sprintf("%.17g", as.numeric(value)), collapse = " "))
  flush(stdout())
}
"""


class R:
    """An R process in which a Polars frame is the data frame `d`, with its strings as factors."""

    def __init__(self, frame: Any, setup: str = "") -> None:
        if shutil.which("Rscript") is None:
            raise RuntimeError("R is not installed")
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(
            ["Rscript", "--vanilla", "-e", _SERVER], stdin=pipe, stdout=pipe, text=True
        )
        with tempfile.NamedTemporaryFile(suffix=".csv") as file:
            frame.write_csv(file.name, null_value="NA")
            read = f"read.csv({file.name!r}, stringsAsFactors = TRUE, check.names = FALSE)"
            self.numbers(f"d <- {read}; 0")
        self.numbers(f"{setup or 0}; 0")

    def numbers(self, code: str) -> np.ndarray:
        """Run statements with `;` between them, and return the last one's value as a vector."""
        assert self._process.stdin
        assert self._process.stdout
        print(code.replace("\n", " "), file=self._process.stdin, flush=True)
        if not (answer := self._process.stdout.readline()):
            raise RuntimeError("R has failed")
        return np.array(answer.replace("NA", "nan").split(), float)


def in_r(
    name: str, code: str, setup: str = "", as_frame: Callable[[Any], Any] = unchanged
) -> Contender:
    """Time `code` alone. `as_frame` makes a Polars frame of the workload's data."""
    return Contender(name, partial(R.numbers, code=code), prepare=lambda d: R(as_frame(d), setup))
