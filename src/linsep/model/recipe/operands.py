"""The numbers that a formula's expressions start from, by operand, each found when first used."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np

from linsep.model.recipe.columns import MISSING_LEVEL, UNSEEN, Categories
from linsep.model.recipe.expressions import Among, Operand, column_of
from linsep.model.recipe.products import filled

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_TRUTHS = {"false": 0.0, "true": 1.0}


def days_in(text: str) -> float | None:
    """An ISO 8601 date as days since 1970-01-01. Without a zone it is in UTC."""
    with suppress(ValueError):
        if _ISO_DATE.match(text):
            moment = datetime.fromisoformat(text)
            return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) / timedelta(days=1)
    return None


def number_in(value: str | float) -> float | None:
    """The number that a value or a level's name stands for, if any."""
    if not isinstance(value, str):
        return value
    with suppress(ValueError):
        return number if math.isfinite(number := float(value)) else None
    return _TRUTHS.get(value.lower(), days_in(value))


def matches(among: Among, levels: Sequence[str | None], *, boolean: bool = False) -> np.ndarray:
    """1 for each level that is among the values, 0 for the others, and NaN if it is missing."""
    numbers = {number_in(v) for v in among.values if boolean or not isinstance(v, str)} - {None}
    words = set(among.values)
    return np.array(
        [
            math.nan
            if level is None or level == MISSING_LEVEL
            else level in words or (bool(numbers) and number_in(level) in numbers)
            for level in levels
        ],
        float,
    )


def by_level(operand: Operand, column: Categories, *, fills: bool) -> np.ndarray:
    """An operand's number for each level, then for UNSEEN and MISSING, so that codes index it."""
    among = operand if isinstance(operand, Among) else Among(operand, (1.0,))  # a boolean
    known, unseen = matches(among, column.levels, boolean=column.boolean), 0.0
    if column.boolean:  # training may have seen only one of the two
        other = next((name for name in _TRUTHS if name not in column.levels), None)
        (unseen,) = matches(among, [other], boolean=True)
    table = np.r_[known, unseen, math.nan]
    if not fills:
        return table
    shares = column.shares * ~np.isnan(known)
    return filled(table, shares @ np.nan_to_num(known) / (shares.sum() or 1))


def numbers_among(among: Among) -> list[float]:
    return [number for number in map(number_in, among.values) if number is not None]


def is_among(among: Among, numbers: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(numbers), np.nan, np.isin(numbers, numbers_among(among)))


class ReadOperands(dict[Operand, np.ndarray]):
    """From a recipe's `values`. With `fills`, the training mean replaces a missing value."""

    def __init__(
        self, column: Callable[[str], Any], values: Mapping[str, Any], *, fills: bool
    ) -> None:
        self.column, self.read, self.fills = column, values, fills

    def __missing__(self, operand: Operand) -> np.ndarray:
        column = self.column(column_of(operand))
        values = self.read[column.name]
        if isinstance(column, Categories):
            numbers = by_level(operand, column, fills=self.fills)[values]
        elif isinstance(operand, Among):
            numbers = is_among(operand, self[column.name])
        else:
            numbers = filled(values, column.fill) if self.fills else values
        return self.setdefault(operand, numbers)


def derived_codes(column: Categories, numbers: np.ndarray, bands: Sequence[str] = ()) -> np.ndarray:
    """Code computed numbers by the levels that spell them, or that they count among `bands`."""
    if names := tuple(_TRUTHS) if column.boolean else bands:
        table = np.array([column.code(name) for name in (*names, None)], np.int32)
        places = np.fmin(numbers, len(names)).astype(np.intp)  # NaN takes the last
        return table.take(places, mode="clip")
    spelt = ((number_in(level), code) for code, level in enumerate(column.levels))
    known = sorted((number, code) for number, code in spelt if number is not None)
    values, codes = map(np.array, zip(*known, (math.inf, UNSEEN), strict=True))
    places = values[:-1].searchsorted(numbers)
    found = np.where(values[places] == numbers, codes[places], UNSEEN)
    return np.where(np.isnan(numbers), column.code(None), found).astype(np.int32)
