"""Things that the user should know about a fit. Estimators turn them into warnings."""

import sys
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

# A column's name, or its position if the data has no names.
Column = str | int
_OWN_FRAMES = ("linsep", "contextlib")


@dataclass(frozen=True)
class Notice:
    """One thing to know: its `kind`, the `columns` that it concerns, and a `message`."""

    kind: str
    columns: tuple[Column, ...]
    message: str

    def __str__(self) -> str:
        return self.message


class LinsepWarning(UserWarning):
    """A notice from an estimator. `columns` lists the features that it concerns."""

    def __init__(self, message: str, columns: Iterable[Column] = ()) -> None:
        super().__init__(message)
        self.columns = list(columns)


class SeparationWarning(LinsepWarning):
    """Some columns separate the classes, so no finite unpenalised estimate exists."""


class CollinearityWarning(LinsepWarning):
    """Some columns are constant, or exact combinations of others."""


class ConvergenceWarning(LinsepWarning):
    """A fit ended before it reached its tolerance."""


class MaskingWarning(LinsepWarning):
    """Least squares never predicts one of the classes."""


class SingularScatterWarning(LinsepWarning):
    """Some direction has no spread within the classes."""


_WARNINGS = {
    "separation": SeparationWarning,
    "collinearity": CollinearityWarning,
    "convergence": ConvergenceWarning,
    "masking": MaskingWarning,
    "singular-scatter": SingularScatterWarning,
}


def warn(notices: Iterable[Notice], **categories: type[LinsepWarning]) -> None:
    """Issue each notice as a warning, attributed to the code that called linsep."""
    for notice in notices:
        category = (_WARNINGS | categories).get(notice.kind, LinsepWarning)
        warnings.warn(category(notice.message, notice.columns), stacklevel=_callers_level())


def _callers_level() -> int:
    """This is the `skip_file_prefixes` of Python 3.12. Some decorators are contextlib's."""
    frame, level = sys._getframe(1), 1
    while frame.f_back and frame.f_globals.get("__name__", "").split(".")[0] in _OWN_FRAMES:
        frame, level = frame.f_back, level + 1
    return level


def listed(items: Sequence[object], most: int = 8) -> str:
    """Spell a list for a message: "'a', 'b' and 3 more"."""
    words = [repr(str(item)) if isinstance(item, str) else str(item) for item in items[:most]]
    if len(items) > most:
        words.append(f"{len(items) - most:,} more")
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def did_you_mean(wrong: str, known: Sequence[str], noun: str) -> str:
    """A sentence that helps to correct a name."""
    from difflib import get_close_matches

    folded = {name.casefold(): name for name in known}
    if close := get_close_matches(wrong.casefold()[:200], folded, 1, 0.7):
        return f"Did you mean {folded[close[0]]!r}?"
    return f"The {noun} are {listed(known, 20)}."
