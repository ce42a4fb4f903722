"""A `Model` gives single rows and a few documents to the code behind `Scorer`."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.base.notices import Notice
from linsep.features.text.documents import pattern_matches
from linsep.model.fitted import Fitted

if TYPE_CHECKING:
    from linsep.model.serving.rows import RowScorer

# Beyond this much text, the compiled loops are quicker.
FEW_CHARACTERS = 100_000
_CELLS = frozenset({str, int, float, bool, type(None), date, datetime})

# A scorer holds the parts of its model, but not the model, and so goes with it.
_scorers: "WeakKeyDictionary[Fitted, RowScorer]" = WeakKeyDictionary()


def is_one_row(data: Any) -> bool:
    """Whether this is a dict of single values, and not one of columns."""
    if type(data) is not dict or not _CELLS.issuperset(map(type, data.values())):
        return False
    return sum(len(cell) for cell in data.values() if type(cell) is str) <= FEW_CHARACTERS


def score_rows(
    model: Fitted, rows: Sequence[Mapping[str, Any]]
) -> tuple[Array, list[Notice]] | None:
    """Return None if the scorer refuses. The readers take more, and their errors name options."""
    with suppress(InputError, KeyError):
        if (scorer := _scorers.get(model)) is None:
            from linsep.model.serving.rows import RowScorer

            scorer = _scorers[model] = RowScorer(model, matcher=pattern_matches)
        unusual: list[tuple[str, str]] = []
        return scorer.proba_of_each(rows, unusual), scorer.notices(unusual)
    return None
