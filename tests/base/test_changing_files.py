"""A file that changes between two reads is never half old and half new."""

import os
from pathlib import Path

import pytest

import linsep
from linsep.base.progress import listening

WRITERS = {
    "csv": lambda rows, path: rows.write_csv(path),
    "jsonl": lambda rows, path: rows.write_ndjson(path),
    "parquet": lambda rows, path: rows.write_parquet(path),
    "xlsx": lambda rows, path: rows.write_excel(path),
    "svm": lambda rows, path: path.write_text(
        "".join(f"{y} 1:{a} 2:{b}\n" for a, b, y in rows.iter_rows())
    ),
}


def rewritten(path, rows):
    """In place, with other labels and the old time; a text file also keeps its size."""
    status = path.stat()
    while path.stat().st_ctime_ns == status.st_ctime_ns:  # the clock may be coarse
        WRITERS[path.suffix[1:]](rows.with_columns(y=1 - rows["y"]), path)
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def replaced(path, rows):
    WRITERS[path.suffix[1:]](rows[:100], Path("new"))
    Path("new").replace(path)


def removed(path, rows):
    path.unlink()


def saved(table, format):
    rows, path = table[:1000], Path(f"rows.{format}")
    WRITERS[format](rows, path)
    return rows, path, {} if format == "svm" else {"target": "y"}


@pytest.mark.parametrize("format", WRITERS)
@pytest.mark.parametrize("memory", [None, "50KB"])
def test_a_change_during_a_fit(table, format, memory):
    rows, path, options = saved(table, format)

    def change(message):
        if message == "Building the design":
            rewritten(path, rows)

    with listening(change), pytest.raises(linsep.InputError, match=f"{path} changed"):
        linsep.fit(path, **options, C=1, memory=memory)


@pytest.mark.parametrize("format", ["csv", "jsonl", "parquet", "svm"])
@pytest.mark.parametrize("change", [rewritten, replaced, removed])
def test_a_change_during_a_prediction(table, format, change, capfd):
    rows, path, options = saved(table, format)
    batches = iter(linsep.fit(path, **options, C=1).predictions(path, memory="50KB"))
    next(batches)
    change(path, rows)
    with pytest.raises(linsep.InputError, match=f"{path} changed"):
        list(batches)
    assert not capfd.readouterr().err
