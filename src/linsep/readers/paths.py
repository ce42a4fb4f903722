"""The files that a path, a folder or a glob stands for, and the columns that folders give them."""

import errno
import glob
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from linsep.base.errors import InputError, NoFileError

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
# These folders also hold rows that were deleted or replaced, which only their logs tell apart.
_LOGS = {"_delta_log": "Delta", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}


def files_named(pattern: str) -> list[str]:
    """A path that exists is no glob. A folder stands for all files below it."""
    path = Path(pattern).expanduser()
    if pattern == "-" or (path.exists() and not path.is_dir()):
        return [pattern]
    if path.is_dir():
        return sorted(_files_below(path, set()))
    matches = map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207 (it has no base)
    files: set[str] = set()
    for match in sorted(matches):
        if match.is_file() and match.name != "_SUCCESS":
            files.add(str(match))
        elif match.is_dir() and _is_partition(match):
            files.update(_files_below(match, set()))
    return sorted(files)


def some_files(pattern: str) -> list[str]:
    """Like `files_named`, but refuse what gives no file, or would give wrong rows."""
    path = Path(pattern).expanduser()
    try:
        files = files_named(pattern)
        if files != [pattern]:
            _refuse_logged_tables(files)
    except OSError as error:
        kind = NoFileError if error.errno == errno.ENAMETOOLONG else InputError
        raise kind(f"{error.filename or pattern} cannot be read: {error.strerror}.") from None
    if files:
        return files
    if path.is_dir():
        raise InputError(f"The folder {pattern} holds no files.")
    raise NoFileError(f"No file {'matches' if '*' in pattern else 'is called'} {pattern}.")


def _is_partition(folder: Path) -> bool:
    return "=" in folder.name[1:]


def _files_below(folder: Path, seen: set[Path]) -> Iterator[str]:
    if (real := folder.resolve()) in seen:  # a link may lead back
        return
    seen.add(real)
    for entry in sorted(folder.iterdir()):
        # Programs keep their own records under such names; Excel's lock files start with ~$.
        is_hidden = entry.name.startswith((".", "_", "~$"))
        if entry.is_dir() and (not is_hidden or _is_partition(entry)):
            yield from _files_below(entry, seen)
        elif entry.is_file() and not is_hidden:
            yield str(entry)


def _refuse_logged_tables(files: Sequence[str]) -> None:
    folders = {Path(name).absolute().parent for name in files}
    for folder in list(folders):
        while _is_partition(folder) or folder.name == "data":
            folders.add(folder := folder.parent)
    for folder in sorted(folders):
        for log, format in _LOGS.items():
            if any(folder.glob(log)):
                raise InputError(
                    f"{folder} is a table in {format} format, whose files include deleted rows. "
                    "Give a frame of its current rows, such as Polars' scan_delta or scan_iceberg "
                    "returns, or export it as Parquet."
                )


def folder_values(files: Sequence[str], *, all_folders: bool) -> list[dict[str, str | None]]:
    """For each file, the columns that Hive-style folders such as year=2024 give it.

    Folders that all files share count only with `all_folders`.
    """
    folders = [Path(name).expanduser().absolute().parent for name in files]
    paths = zip(*(folder.parts for folder in folders), strict=False)
    n_shared = 0 if all_folders else len([*takewhile(lambda names: len({*names}) == 1, paths)])
    found = []
    for folder in folders:
        pairs = (
            name.split("=", 1) for name in folder.parts[n_shared:] if _is_partition(Path(name))
        )
        found.append({unquote(k): None if v == _HIVE_NULL else unquote(v) for k, v in pairs})
    return found
