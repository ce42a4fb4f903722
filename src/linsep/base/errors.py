"""The errors that linsep raises on purpose."""

from importlib import import_module
from types import ModuleType


class InputError(ValueError):
    """The data or a setting cannot be used. The message names the cause and the remedy."""


class NoFileError(InputError):
    """A name that was given as data matches no file."""


class NotFiniteError(InputError):
    """A sum over the rows came out as NaN or infinity."""

    def __init__(self, message: str = "") -> None:
        super().__init__(
            message or "The data holds values too large to compute with: rescale those columns."
        )


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This needs the {extra!r} extra: run `pip install 'linsep[{extra}]'`."
        ) from error
