"""The types of a table's columns: given by a model or by the user, or else sniffed once."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import polars as pl

from linsep.base.notices import Notice
from linsep.model.reading import EDITION, TIME_OF_DAY, ColumnType, Reading
from linsep.model.spelling import missing_words
from linsep.readers.cells import untidy
from linsep.readers.formats.objects import MIXED
from linsep.readers.options import Options, option
from linsep.readers.part import Part
from linsep.readers.sniff.column_types import TEXT, Sniffer, shared_mark
from linsep.readers.sniff.evidence import Evidence, evidence_of
from linsep.readers.sniff.sample import Sample

# A column without a heading that has values in fewer rows is spill-over from its neighbour.
_SPILL_SHARE = 0.05


class Columns:
    """`as_written` columns are not parsed. In those `as_levels`, every word is a value.

    Attributes
    ----------
    types : dict
        The `ColumnType` of each column that is settled.
    clean, spilled : set
        The columns of text that need no tidying in this input, and those that count as empty.
    counted : dict
        For the clean columns that hold only words, the count of every one.
    """

    def __init__(
        self,
        options: Options,
        like: Reading | None,
        as_written: Iterable[str],
        as_levels: Iterable[str],
    ) -> None:
        self.options = options
        self.is_predicting = like is not None
        like = like or Reading(layout=options.layout, edition=EDITION)
        self.rules = replace(
            like, decimal=options.decimal or like.decimal, na_values=options.na_values
        )
        self.as_written, self.as_levels = set(as_written), set(as_levels)
        self.types = like.column_types | dict.fromkeys(self.as_written, TEXT)
        if options.decimal:
            self.types = {n: replace(t, mark=options.decimal) for n, t in self.types.items()}
        self.clean: set[str] = set()
        self.counted: dict[str, Sample] = {}
        self.spilled: set[str] = set()
        self.notices: list[Notice] = []

    @property
    def reading(self) -> Reading:
        return self.rules.with_types(self.types)

    def of_kind(self, kind: str) -> set[str]:
        return {name for name, found in self.types.items() if found.kind == kind}

    def settle(self, evidence: Mapping[str, Evidence], unnamed: Iterable[str]) -> bool:
        """Decide these columns' types. Return whether the input must be read again, because
        cells were converted to numbers in a column that holds something else."""
        marks: dict[str, str | None] = {}
        spelt = {}
        for name, found in evidence.items():
            if found.declared and found.declared[0] != TEXT and not found.has_cells:
                self.types[name] = found.declared[0]
                if found.has_floats:
                    marks[name] = "." if found.shows_point else None
                continue
            sniffer = spelt[name] = Sniffer(found, self.rules, is_level=name in self.as_levels)
            self.types[name] = decided = sniffer.column_type(self.options.date_format)
            if decided.kind == "number":
                marks[name] = sniffer.own_mark(decided.unit)
            elif decided.kind == "text" and self._is_clean(found):
                self.clean.add(name)
                if not found.n_numbers and found.others.is_verbatim:
                    self.counted[name] = found.others
        shared = shared_mark(marks.values(), (evidence[name] for name in marks))
        self.rules = replace(self.rules, decimal=self.options.decimal or shared)
        for name, mark in marks.items():
            mark = self.options.decimal or mark or shared
            self.types[name] = ColumnType("number", mark=mark, unit=self.types[name].unit)
        for name in set(unnamed).intersection(spelt).difference(self.as_levels):
            is_sparse = 0 < spelt[name].n_filled < _SPILL_SHARE * evidence[name].n_rows
            if is_sparse and not self.is_predicting:
                self.spilled.add(name)
        for name, sniffer in spelt.items():
            if remark := self._remark(name, sniffer):
                self.notices.append(Notice("reading", (name,), remark))
        return any(e.is_converted and self.types[n].kind != "number" for n, e in evidence.items())

    def later_spellings(
        self, columns: Iterable[pl.Series], part: Part
    ) -> dict[str, tuple[ColumnType, bool]]:
        """A later file may write numbers and dates in its own way. For each such column, return
        its type in that file, and whether this batch has fixed it for the rest of the file."""
        spelt = [c for c in columns if self.types[c.name].kind in ("number", "date")]
        if not any(column.dtype in (pl.String, MIXED) for column in spelt):
            return {}
        sniffers = {
            column.name: Sniffer(evidence_of(column, part, self.rules), self.rules, is_level=False)
            for column in spelt
        }
        found, marks = {}, {}
        for name, sniffer in sniffers.items():
            if (known := self.types[name]).kind == "number":
                marks[name] = sniffer.own_mark(known.unit)
            elif sniffer.has_digits:
                found[name] = sniffer.later_dates(known, self.options.date_format), True
        shared = shared_mark(marks.values(), (sniffers[name].evidence for name in marks))
        for name, own in marks.items():
            known, sniffer = self.types[name], sniffers[name]
            mark = self.options.decimal or own or self.rules.marks.get(name) or shared or known.mark
            has_marks = any("." in cell or "," in cell for cell in sniffer.cells)
            found[name] = replace(known, mark=mark), has_marks or sniffer.evidence.has_fractions
        return found

    def _is_clean(self, evidence: Evidence) -> bool:
        sample, missing = evidence.others, missing_words(self.rules.na_values)
        return (
            sample.is_complete
            and not self.rules.na_values
            and not untidy(sample.values, missing, self.rules.edition)
        )

    def _remark(self, name: str, sniffer: Sniffer) -> str | None:
        found = self.types[name]
        as_levels = f"If they are codes, pass {option('categorical', [name])}."
        if name in self.spilled:
            return (
                f"{name!r} has no heading and few values, so it was read as empty. "
                "To use it, give it a heading."
            )
        if found.format == TIME_OF_DAY:
            return (
                f"{name!r} was read as times of day, which count in days: noon is 0.5. {as_levels}"
            )
        if found.last_year:
            years = f"{found.last_year - 99} to {found.last_year}"
            return f"{name!r} has years of two digits, which were read as {years}."
        if found.unit not in ("", "%"):
            unit = f"without the unit {found.unit!r} that follows each"
            return f"{name!r} was read as numbers, {unit}. {as_levels}"
        if found == TEXT and not sniffer.is_level and sniffer.is_padded_measurement:
            return (
                f"{name!r} was read as codes, because it has leading zeros. If it is a "
                "measurement, save it without them."
            )
        return None
