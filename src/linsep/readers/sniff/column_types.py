"""Decide from the evidence what a column holds. No other code guesses at a type."""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

import polars as pl

from linsep.model.reading import TIME_OF_DAY, ColumnType, Reading
from linsep.model.spelling import NO_NUMBER, PADDING, missing_words
from linsep.readers import dates, numbers
from linsep.readers.cells import FEW_LEVELS, MOST_STRAY_WORDS, STRAY_SHARE
from linsep.readers.sniff.evidence import Evidence

TEXT = ColumnType("text")
# Among few numbers, words in this share of the cells are levels and not typing errors.
_LEVEL_SHARE = 0.1
_DIGIT = re.compile(r"\d")
_FIGURE = re.compile(r"[\W円]*\d")


class Sniffer:
    """One column's evidence. In a column that `is_level`, every word is a value."""

    def __init__(self, evidence: Evidence, reading: Reading, *, is_level: bool) -> None:
        self.evidence, self.reading, self.is_level = evidence, reading, is_level
        sample, missing = evidence.others, missing_words(reading.na_values)
        # The sample stands for all strings that are not plain numbers.
        scale = sample.n_cells / (sum(sample.counts.values()) or 1)
        self.cells: dict[str, float] = {}
        for (_, string), count in sample.counts.items():
            cell = string.strip(PADDING)
            if cell not in missing and (is_level or cell.lower() not in NO_NUMBER):
                self.cells[cell] = self.cells.get(cell, 0) + scale * count
        self.n_filled = evidence.n_numbers + sum(self.cells.values())
        self.has_digits = any(map(_DIGIT.search, self.cells))
        self._has_figures = self.has_digits and any(map(_FIGURE.match, self.cells))

    def column_type(self, date_format: str | None) -> ColumnType:
        """The type, but for a decimal mark that only other columns can show."""
        evidence = self.evidence
        if evidence.declared and evidence.declared[0] != TEXT:
            return evidence.declared[0]
        if not evidence.n_numbers and not self.has_digits:
            words = {cell.lower() for cell in self.cells}
            is_boolean = evidence.has_cells and words and words <= {"true", "false"}
            return ColumnType("boolean") if is_boolean else TEXT
        if self.is_level and not evidence.has_cells:
            return TEXT
        if self.has_digits and not self.is_level and (found := self._dates(date_format)):
            return found
        if self._holds_numbers():
            return ColumnType("number", unit=self._unit or self._percent)
        return TEXT

    def own_mark(self, unit: str) -> str | None:
        """The decimal mark that the column's own cells show."""
        if self.evidence.shows_point:
            return "."
        if not self._has_figures:
            return None
        return numbers.mark_shown(numbers.undecorated(self._strings, unit, self.reading.edition))

    def later_dates(self, known: ColumnType, date_format: str | None) -> ColumnType:
        """How a later file spells a column that is known to hold dates."""
        formats = dates.best_formats(self._strings, [date_format, known.format], times=True)[0]
        format, rival, *_ = *formats, "", ""
        return replace(known, format=format, rival=rival) if format else known

    @property
    def is_padded_measurement(self) -> bool:
        """Whether the column would be a measurement, but for its leading zeros."""
        evidence = self.evidence
        is_varied = len(evidence.numbers) > FEW_LEVELS and max(evidence.numbers) < 1e9
        return evidence.has_cells and evidence.has_codes and is_varied and not self.cells

    @cached_property
    def _strings(self) -> pl.Series:
        return pl.Series(self.evidence.name, list(self.cells), pl.String)

    def _dates(self, date_format: str | None) -> ColumnType | None:
        # A few times of day are the slots of a timetable, which make better levels than numbers.
        times = len(self.cells) > FEW_LEVELS
        formats, n_read = dates.best_formats(self._strings, [date_format], times=times)
        n_unread = len(self.cells) + len(self.evidence.numbers) - n_read
        if not n_read or n_unread > max(1, STRAY_SHARE * n_read):
            return None
        format, rival, *_ = *formats, ""
        last_year = None if format == TIME_OF_DAY else dates.last_year(self._strings, format)
        return ColumnType("date", format, last_year=last_year, rival=rival)

    @cached_property
    def _unit(self) -> str:
        if self.is_level or self.evidence.n_numbers or not self.evidence.has_cells:
            return ""
        return numbers.shared_unit(self._strings)

    @property
    def _percent(self) -> str:
        n_cells = sum(count for cell, count in self.cells.items() if cell.endswith(("%", "％")))
        return "%" if 2 * n_cells > self.n_filled else ""

    def _holds_numbers(self) -> bool:
        """Whether the cells are numbers, perhaps with a few stray words.

        Strings that a frame declares as such are numbers only if they are too many for levels.
        """
        evidence = self.evidence
        found: list[str] = []
        words = list(self.cells.values())
        has_codes = evidence.has_codes
        if self._has_figures:
            plain = numbers.undecorated(self._strings, self._unit, self.reading.edition)
            is_number = numbers.is_number(plain)
            found = plain.filter(is_number).to_list()
            words = [n for n, fits in zip(words, is_number.to_list(), strict=True) if not fits]
            has_codes |= numbers.has_padding(plain)
        has_fractions = evidence.has_fractions or any("." in n or "," in n for n in found)
        n_different = len(evidence.numbers) + len(found)
        if not n_different or (has_codes and not has_fractions):
            return False
        is_varied = n_different > FEW_LEVELS
        is_measured = is_varied or (has_fractions and n_different > 2)
        if not words:
            return evidence.has_cells or is_measured
        if self.is_level:
            return False
        # Past a few levels, the different numbers are not counted, so their cells stand in.
        if len(evidence.numbers) > FEW_LEVELS:
            n_different = evidence.n_numbers + len(found)
        is_common = not is_varied and sum(words) > max(1, _LEVEL_SHARE * self.n_filled)
        are_few = len(words) <= max(1, min(n_different // 4, MOST_STRAY_WORDS))
        if is_measured and are_few and not is_common:
            return True
        is_rare = sum(words) <= max(1, STRAY_SHARE * self.n_filled)
        return is_rare and n_different >= 2 * len(words) and (evidence.has_cells or is_measured)


def shared_mark(own_marks: Iterable[str | None], evidence: Iterable[Evidence]) -> str | None:
    """The decimal mark on which all columns of numbers agree."""
    marks = set(filter(None, own_marks))
    if not marks and any(column.has_floats for column in evidence):
        return "."
    return marks.pop() if len(marks) == 1 else None
