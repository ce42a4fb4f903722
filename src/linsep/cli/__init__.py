"""The command line: arguments in, text out. Each command is a file that defines `command`."""

import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import click

from linsep import __version__
from linsep.base.errors import InputError
from linsep.base.notices import LinsepWarning
from linsep.base.program import is_stopping, let_ctrl_c_end_waits
from linsep.cli.output import print_notices
from linsep.present.text import printable

# These share cli/inference.py.
_INFERENCE = (
    *("coefficients", "tests", "effects", "contrast", "odds-ratios", "anova", "pool"),
    *("predict-interval", "diagnostics", "covariance", "vif", "variances", "group-effects"),
)
_TERMS = ("importance", "shape", "strongest", "scorecard")  # which share cli/terms.py
# These share cli/validation.py.
_VALIDATION = ("validate", "recalibrate", "drift")
_COMMANDS = (
    "fit",
    "predict",
    "summary",
    "evaluate",
    *_VALIDATION,
    "explain",
    *_TERMS,
    *_INFERENCE,
    "plot",
    "compare",
    "report",
    "export",
    "abstain",
    "prune",
    "lesson",
)


class _Commands(click.Group):
    """Loads only the command that runs, and turns its errors into one sentence."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        if cmd_name in _INFERENCE:
            command = getattr(import_module("linsep.cli.inference"), cmd_name.replace("-", "_"))
        elif cmd_name in _TERMS:
            command = getattr(import_module("linsep.cli.terms"), cmd_name)
        elif cmd_name in _VALIDATION:
            command = getattr(import_module("linsep.cli.validation"), cmd_name)
        else:
            command = import_module(f"linsep.cli.{cmd_name}").command
        let_ctrl_c_end_waits()
        if ctx and ctx.obj:  # what the program does once its imports are over
            ctx.obj()
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with _warnings_as_notices():
                return super().invoke(ctx)
        except KeyboardInterrupt:
            if not is_stopping():
                click.echo("Interrupted.", err=True)
            sys.exit(128 + signal.SIGINT)
        except BrokenPipeError:
            raise  # The reader has seen enough; Click ends quietly.
        except (InputError, ImportError) as error:
            message = str(error)
        except OSError as error:
            cause = f"{error.strerror}." if error.strerror else str(error)
            message = f"{error.filename}: {cause}" if error.filename else cause
        except MemoryError:
            message = "There is not enough memory; stream the data with --memory, or use less."
        if is_stopping():
            sys.exit(1)
        raise click.ClickException(printable(message))


@contextmanager
def _warnings_as_notices() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.simplefilter("always", LinsepWarning)
        warnings.showwarning = lambda message, *_, **__: print_notices([message])
        yield


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="linsep")
def main() -> None:
    """Linear classifiers that are exact by default, fast, and able to explain themselves."""
