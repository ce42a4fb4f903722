"""Choose the reader for a path, a glob, standard input or a frame."""

import glob
import os
import re
import shutil
import sys
import tempfile
import weakref
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import IO, Any

import polars as pl

from linsep.base.errors import InputError
from linsep.data.readers.columns import ColumnParser
from linsep.data.readers.delimited import Delimited
from linsep.data.readers.frames import InMemory, Lazy, Parquet, Partition
from linsep.data.readers.lines import LABEL_PREFIX, JsonLines, LabelledLines, PlainLines
from linsep.data.readers.options import Options, checked_options
from linsep.data.readers.part import Part, brief
from linsep.data.readers.reading import Reading
from linsep.data.readers.svmlight import Svmlight
from linsep.data.readers.table import Table
from linsep.data.readers.text_file import TextFile

_SUFFIXES = {
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "jsonl"),
    **dict.fromkeys([".svm", ".svmlight", ".libsvm"], "svmlight"),
    **dict.fromkeys([".tsv", ".tab"], "tsv"),
    ".csv": "csv",
}
_SIGNATURES = {b"PAR1": "parquet", b"PK\x03\x04": "xlsx", b"\xd0\xcf\x11\xe0": "xlsx"}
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
        Columns in which a word among numbers is a value, and not a slip.
    lines : str, optional
        The column to fill if the input turns out to be plain lines of text.
    **options
        See `READ_OPTIONS`.
    """
    if isinstance(data, Table):
        return data
    settings = checked_options(options)
    parser = ColumnParser(settings, like, as_written, as_levels)
    if isinstance(data, str | os.PathLike):
        data = [data]
    if not isinstance(data, list | tuple) or not data or isinstance(data[0], Mapping):
        return Table("the data", _frame_parts(data), parser)
    if not all(isinstance(item, str | os.PathLike) for item in data):
        raise _not_a_table(data)
    names = [name for item in data for name in _some_files(os.fspath(item))]
    parts = [_file_part(name, settings, lines) for name in names]
    given = ", ".join(map(str, data[:3])) + (f" and {len(data) - 3:,} more" if data[3:] else "")
    return Table(parts[0].name if len(parts) == 1 else given, parts, parser)


def _frame_parts(data: Any) -> list[Part]:
    library = type(data).__module__.partition(".")[0]
    if isinstance(data, pl.LazyFrame):
        return [Lazy(data)]
    if isinstance(data, pl.DataFrame) or (library == "pandas" and data.ndim == 2):
        return [InMemory(data)]
    if hasattr(data, "to_delayed") and hasattr(data, "columns"):
        return [
            Partition(partition, data.columns, f"partition {index} of the data")
            for index, partition in enumerate(data.to_delayed())
        ]
    if isinstance(data, Mapping | list | tuple) or hasattr(data, "__arrow_c_stream__"):
        try:
            return [InMemory(pl.DataFrame(data, infer_schema_length=None, strict=False))]
        except (pl.exceptions.PolarsError, TypeError, ValueError) as error:
            raise InputError(f"The data is not a table ({brief(error)}).") from None
    if hasattr(data, "columns") and hasattr(data, "iloc"):
        return [InMemory(data)]
    raise _not_a_table(data)


def _not_a_table(data: Any) -> InputError:
    return InputError(
        f"The data must be a path or a frame with named columns, not a {type(data).__name__}. "
        "For arrays, use an estimator such as linsep.LogisticRegression."
    )


def files_named(pattern: str) -> list[str]:
    """The files that a path, a folder or a glob stands for. A path that exists is no glob."""
    path = Path(pattern).expanduser()
    if pattern == "-" or (path.exists() and not path.is_dir()):
        return [pattern]
    if path.is_dir():
        found = [str(file) for file in path.iterdir() if not file.name.startswith((".", "_"))]
    else:
        found = glob.glob(str(path), recursive=True)  # noqa: PTH207 (Path.glob needs a base)
    return sorted(name for name in found if Path(name).is_file())


def _some_files(pattern: str) -> list[str]:
    if files := files_named(pattern):
        return files
    if Path(pattern).expanduser().is_dir():
        raise InputError(f"The folder {pattern} holds no files.")
    raise InputError(f"No file {'matches' if '*' in pattern else 'is called'} {pattern}.")


def _file_part(name: str, options: Options, lines: str | None) -> Part:
    path = Path(name).expanduser().absolute()
    try:
        if name != "-" and path.is_file():
            return _reader_for(path, name, options, lines)
        if name == "-":
            return _spooled(sys.stdin.buffer, "standard input", options, lines)
        with path.open("rb") as pipe:
            return _spooled(pipe, name, options, lines)
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror or error}.") from None


def _spooled(pipe: IO[bytes], name: str, options: Options, lines: str | None) -> Part:
    """A pipe can be read only once, so keep its bytes in a file for as long as the part lives."""
    descriptor, copy = tempfile.mkstemp(prefix="linsep-")
    try:
        _copy(pipe, descriptor, name)
        part = _reader_for(Path(copy), name, options, lines)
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


def _reader_for(path: Path, name: str, options: Options, lines: str | None) -> Part:
    with path.open("rb") as stream:
        signature = stream.read(4)
    suffix = Path(name.lower().removesuffix(".gz")).suffix
    format = options.format or _SIGNATURES.get(signature) or _SUFFIXES.get(suffix)
    if format == "parquet":
        return Parquet(pl.scan_parquet(path, glob=False), name)
    if format == "xlsx" or (not format and suffix == ".xlsx"):
        from linsep.data.readers.excel import Workbook

        return Workbook(path, name, options)

    file = TextFile(path, name, options.encoding)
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
