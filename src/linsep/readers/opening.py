"""Choose the reader for a path, a glob, standard input or a frame."""

import os
import re
import shutil
import sys
import tempfile
import weakref
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import polars as pl

from linsep.base.errors import InputError
from linsep.base.forks import require_polars_threads
from linsep.model.reading import Reading
from linsep.readers.columns import Columns
from linsep.readers.formats.delimited import Delimited
from linsep.readers.formats.frames import InMemory, Lazy, Partition, as_polars
from linsep.readers.formats.lines import LABEL_PREFIX, JsonLines, LabelledLines, PlainLines
from linsep.readers.formats.parquet import open_arrow, open_parquet
from linsep.readers.formats.svmlight import Svmlight
from linsep.readers.formats.text_file import TextFile
from linsep.readers.options import Options, checked_options
from linsep.readers.part import Part, brief
from linsep.readers.paths import folder_values, some_files
from linsep.readers.table import Table, prepare
from linsep.sources.stamps import Stamp, unchanged

_SUFFIXES = {
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "jsonl"),
    **dict.fromkeys([".svm", ".svmlight", ".libsvm"], "svmlight"),
    **dict.fromkeys([".tsv", ".tab"], "tsv"),
    **dict.fromkeys([".sav", ".zsav", ".por"], "spss"),
    **dict.fromkeys([".sas7bdat", ".xpt"], "sas"),
    ".dta": "stata",
    ".xlsx": "xlsx",
    ".csv": "csv",
}
_SIGNATURES = {
    **dict.fromkeys([b"PK\x03\x04", b"\xd0\xcf\x11\xe0"], "xlsx"),
    **dict.fromkeys([b"$FL2@(#)", b"$FL3@(#)"], "spss"),
    **dict.fromkeys([b"HEADER RECORD*******LIB", bytes(12) + b"\xc2\xea\x81\x60"], "sas"),
    b"<stata_dta>": "stata",
    b"PAR1": "parquet",
    b"ARROW1\0": "arrow",
}
# Formats that linsep does not read, by their first bytes or their suffix.
_REFUSED: dict[bytes | str, str] = {
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard",
    b"7z\xbc\xaf": "compressed with 7-Zip",
    b"SQLite format 3\0": "an SQLite database",
    b"\x89HDF": "an HDF5 file",
    b"\x93NUMPY": "a NumPy array",
    b"Obj\x01": "an Avro file",
    b"%PDF-": "a PDF document",
    **dict.fromkeys([".rds", ".rda", ".rdata"], "an R data file"),
    **dict.fromkeys([".pkl", ".pickle"], "a pickle"),
    **dict.fromkeys([".tar", ".tgz"], "a tar archive"),
    ".orc": "an ORC file",
    ".arff": "an ARFF file",
}
_COMPRESSED = re.compile(r"\.(gz|bz2|xz)$")
_SVMLIGHT_START = re.compile(r"[-+]?[\d.]+$|([-+]?[\d.,]+\s+)?(qid|\d+):[-+.\deE]+(\s|$)")


def open_table(
    data: Any,
    *,
    like: Reading | None = None,
    as_written: Iterable[str] = (),
    as_levels: Iterable[str] = (),
    lines: str | None = None,
    **options: Any,
) -> Table:
    """Open files or a frame. Only the first lines of a file are read until rows are asked for.

    Parameters
    ----------
    data : path, glob, list of paths, "-" for standard input, frame, or dict of columns
    like : Reading, optional
        How the training data was read. Its columns are then read in the same way.
    as_written : names
        Columns to pass on unparsed, in which even "NA" stays what it is.
    as_levels : names
        Columns in which a word among numbers is a value, and not a typing error.
    lines : str, optional
        The column to fill if the input turns out to be plain lines of text.
    **options
        See `READ_OPTIONS`.
    """
    require_polars_threads()
    if isinstance(data, Table):
        return data
    settings = checked_options(options)
    if like is not None:
        na_values = like.na_values if settings.na_values is None else settings.na_values
        settings = replace(settings, na_values=na_values, remembered=like.layout)
    types = Columns(settings, like, as_written, as_levels)
    if isinstance(data, str | os.PathLike):
        data = [data]
    if not isinstance(data, list | tuple) or not data or isinstance(data[0], Mapping):
        return Table("the data", _frame_parts(data), types)
    if not all(isinstance(item, str | os.PathLike) for item in data):
        raise _not_a_table(data)
    names = [name for item in data for name in some_files(os.fspath(item))]
    parts = [_file_part(name, types, lines) for name in names]
    for part, values in zip(parts, folder_values(names, all_folders=bool(like)), strict=True):
        part.folder_values = values
    given = ", ".join(map(str, data[:3])) + (f" and {len(data) - 3:,} more" if data[3:] else "")
    return Table(parts[0].name if len(parts) == 1 else given, parts, types)


def _frame_parts(data: Any) -> list[Part]:
    if isinstance(data, pl.LazyFrame):
        return [Lazy(data)]
    is_pandas = type(data).__module__.partition(".")[0] == "pandas" and data.ndim == 2
    if isinstance(data, pl.DataFrame) or is_pandas:
        return [InMemory(data)]
    if hasattr(data, "to_delayed") and hasattr(data, "columns"):
        return [
            Partition(partition, data.columns, f"partition {index} of the data")
            for index, partition in enumerate(data.to_delayed())
        ]
    if isinstance(data, Mapping | list | tuple) or hasattr(data, "__arrow_c_stream__"):
        try:
            return [InMemory(as_polars(data))]
        except (pl.exceptions.PolarsError, TypeError, ValueError, AttributeError) as error:
            raise InputError(f"The data is not a table ({brief(error)}).") from None
    if hasattr(data, "columns") and hasattr(data, "iloc"):
        return [InMemory(data)]
    raise _not_a_table(data)


def _not_a_table(data: Any) -> InputError:
    return InputError(
        f"The data must be a path or a frame with named columns, not a {type(data).__name__}. "
        "For arrays, use an estimator such as linsep.LogisticRegression."
    )


def _file_part(name: str, types: Columns, lines: str | None) -> Part:
    path = Path(name).expanduser().absolute()
    try:
        if name != "-" and path.is_file():
            with unchanged(stamp := Stamp.of(path, name)):
                part = _fitting_reader(path, name, types, lines)
            part.stamp = stamp
            return part
        if name == "-":
            return _spooled(sys.stdin.buffer, "standard input", types, lines)
        with path.open("rb") as pipe:
            return _spooled(pipe, name, types, lines)
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror or error}.") from None


def _spooled(pipe: IO[bytes], name: str, types: Columns, lines: str | None) -> Part:
    """A pipe can be read only once, so keep its bytes in a file for as long as the part lives."""
    descriptor, copy = tempfile.mkstemp(prefix="linsep-")
    try:
        _copy(pipe, descriptor, name)
        part = _fitting_reader(Path(copy), name, types, lines)
    except BaseException:
        Path(copy).unlink()
        raise
    weakref.finalize(part, Path(copy).unlink, missing_ok=True)
    return part


def _copy(pipe: IO[bytes], descriptor: int, name: str) -> None:
    try:
        with os.fdopen(descriptor, "wb") as stream:
            shutil.copyfileobj(pipe, stream)
    except OSError as error:
        raise InputError(
            f"{name} cannot be copied to {tempfile.gettempdir()}: {error.strerror or error}. "
            "Give a file, or set TMPDIR to a folder with room."
        ) from None


def _fitting_reader(path: Path, name: str, types: Columns, lines: str | None) -> Part:
    """A later file has the training file's header and delimiter, if they find more columns."""
    options = types.options
    saved = {
        key: value
        for key, value in options.remembered.items()
        if key in ("header", "delimiter") and getattr(options, key) is None
    }
    if not saved:
        return _reader_for(path, name, options, lines)

    def n_found(part: Part) -> int:
        prepare(part, types)
        try:
            return len(types.types.keys() & part.columns)
        except InputError:
            return 0

    if saved.get("header") == 0 and options.skip_rows is None:
        saved["skip_rows"] = options.remembered.get("skip_rows")
    choices = (options, replace(options, **saved))
    return max((_reader_for(path, name, choice, lines) for choice in choices), key=n_found)


def _reader_for(path: Path, name: str, options: Options, lines: str | None) -> Part:
    format = options.format or _named_format(path, name)
    if format == "parquet":
        return open_parquet(path, name)
    if format == "arrow":
        return open_arrow(path, name)
    if format == "xlsx":
        from linsep.readers.formats.excel import Workbook

        return Workbook(path, name, options)
    if format in ("stata", "spss", "sas"):
        from linsep.readers.formats.labelled import Labelled

        return Labelled(path, name, format, options)

    file = TextFile(path, name, options.encoding, options.remembered.get("encoding"))
    match format or _format_of(file.head, lines, options):
        case "jsonl":
            return JsonLines(file)
        case "svmlight":
            return Svmlight(file)
        case "fasttext":
            return LabelledLines(file, lines or "text")
        case "lines":
            return PlainLines(file, lines or "text")
        case other:
            return Delimited(file, options, "\t" if other == "tsv" else ",")


def _named_format(path: Path, name: str) -> str | None:
    """The format that a file's first bytes show, or else its name."""
    with path.open("rb") as stream:
        start = stream.read(32)
    suffix = Path(_COMPRESSED.sub("", name.lower())).suffix
    for mark, what in _REFUSED.items():
        if start.startswith(mark) if isinstance(mark, bytes) else suffix == mark:
            raise InputError(
                f"{name} is {what}, which linsep does not read. Save the table as CSV or Parquet, "
                "or give it as a frame."
            )
    shown = (format for mark, format in _SIGNATURES.items() if start.startswith(mark))
    return next(shown, _SUFFIXES.get(suffix))


def _format_of(head: str, lines: str | None, options: Options) -> str:
    """Tell the format of a file whose name does not."""
    filled = [line.strip() for line in head.split("\n", 20)[:20] if line.strip()] or [""]
    first = filled[0]
    if re.search(rf"(^|\s){LABEL_PREFIX}\S", first):
        return "fasttext"
    if re.match(r'\{\s*"', first):
        return "jsonl"
    if lines is not None:
        cells = [cell.strip('" ') for cell in re.split("[,;|\t]", first)]
        is_table = lines in cells or options.delimiter or options.header
        return "csv" if is_table else "lines"
    rows = [line for line in filled if not line.startswith("#")]
    is_svmlight = rows and all(map(_SVMLIGHT_START.match, rows[:3])) and ":" in "".join(rows)
    return "svmlight" if is_svmlight else "csv"
