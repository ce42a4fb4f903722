"""Stata, SPSS and SAS files, with their value labels."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from linsep.base.errors import InputError
from linsep.base.notices import listed
from linsep.readers.formats.objects import from_objects, spelt, whole_as_integers
from linsep.readers.options import Options, option
from linsep.readers.part import Part, brief

_PROGRAMS = {"stata": "Stata", "spss": "SPSS", "sas": "SAS"}


class Labelled(Part):
    """A column whose values all have labels holds those as levels, in the order of their codes."""

    is_slow = False

    def __init__(self, path: Path, name: str, format: str, options: Options) -> None:
        super().__init__(name)
        self.path, self.format, self.options = path, format, options
        self._loaded: dict[str, pl.Series] = {}

    @property
    def columns(self) -> list[str]:
        return self._metadata.column_names

    def frames(self, columns: Sequence[str], n_bytes: int | None) -> Iterator[pl.DataFrame]:
        if wanted := [name for name in columns if name not in self._loaded]:
            values = self._read(usecols=wanted)[0]
            self._loaded |= {name: _stored(name, values[name]) for name in wanted}
        yield pl.DataFrame([self._shown(self._loaded[name]) for name in columns])

    @cached_property
    def _metadata(self) -> Any:
        return self._read(metadataonly=True)[1]

    @cached_property
    def _labels(self) -> dict[str, dict[Any, str]]:
        about = self._metadata
        if self.format != "sas":
            return about.variable_value_labels
        # SAS keeps labels in a catalogue beside the table.
        for path in (self.path.with_suffix(".sas7bcat"), self.path.with_name("formats.sas7bcat")):
            if path.is_file():
                formats = self._call("read_sas7bcat", path)[1].value_labels
                return {c: formats[f] for c, f in about.variable_to_label.items() if f in formats}
        return {}

    def _shown(self, codes: pl.Series) -> pl.Series:
        name, code_type = codes.name, str if codes.dtype == pl.String else int | float
        labels = {k: v for k, v in self._labels.get(name, {}).items() if isinstance(k, code_type)}
        if not labels or name in self.number_columns:
            return codes
        used = codes.drop_nulls().unique().sort()
        shown = dict(zip(used.to_list(), spelt(used).to_list(), strict=True))
        missing = self.options.na_values or ()
        kept = [c for c in shown if shown[c] not in missing and labels.get(c) not in missing]
        codes = codes.set(
            ~codes.is_in(pl.Series(kept, dtype=codes.dtype).implode(), nulls_equal=True), None
        )
        named = [code for code in kept if code in labels]
        is_levels = name in self.text_columns or name in self.label_columns or code_type is str
        if len(named) < len(kept) and not is_levels:
            if examples := [f"{shown[code]} ({labels[code]})" for code in named]:
                self.note(
                    f"{name!r} was read as numbers, as only some have labels: "
                    f"{listed(examples, 4)}. If one stands for no answer, pass it as in "
                    f"{option('na_values', [shown[named[-1]]])}.",
                    name,
                )
            return codes
        names = shown | labels
        levels = [names[code] for code in kept]
        order = pl.Enum(list(dict.fromkeys(names[code] for code in sorted(names))))
        return codes.replace_strict(kept, levels, default=None, return_dtype=pl.String).cast(order)

    def _read(self, **settings: Any) -> tuple[dict[str, Any], Any]:
        with self.path.open("rb") as stream:
            start = stream.read(16)
        reader = {
            "stata": "read_dta",
            "spss": "read_sav" if start.startswith(b"$FL") else "read_por",
            "sas": "read_xport" if start.startswith(b"HEADER RECORD") else "read_sas7bdat",
        }[self.format]
        if self.options.encoding and reader != "read_por":
            settings["encoding"] = self.options.encoding
        return self._call(reader, self.path, **settings)

    def _call(self, reader: str, path: Path, **settings: Any) -> tuple[dict[str, Any], Any]:
        program = _PROGRAMS[self.format]
        try:
            import pyreadstat
        except ImportError:
            raise InputError(
                f"{self.name} is a {program} file, which needs pyreadstat: "
                "pip install 'linsep[readstat]'."
            ) from None
        try:
            return getattr(pyreadstat, reader)(str(path), output_format="dict", **settings)
        except MemoryError:
            raise
        except Exception as e:  # its errors have no common base
            raise InputError(
                f"{self.name} is damaged, or not a {program} file ({brief(e)}). If its text is in "
                f"an old encoding, name that, as in {option('encoding', 'cp1252')}."
            ) from None


def _stored(name: str, values: Any) -> pl.Series:
    """These programs store integers as floats, and a missing string as an empty one."""
    column = from_objects(name, list(values))
    if column.dtype == pl.String:
        return column.replace("", None)
    return whole_as_integers(column.fill_nan(None)) if column.dtype.is_float() else column
