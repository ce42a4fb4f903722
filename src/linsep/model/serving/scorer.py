"""`linsep.Scorer`: a saved model that answers requests."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

import numpy as np

from linsep.base.arrays import Array
from linsep.base.checks import check_number
from linsep.base.errors import InputError
from linsep.base.notices import did_you_mean, listed, warn
from linsep.base.row_errors import RowError
from linsep.model.file.archive import Saved, read_model
from linsep.model.file.packing import narrowest
from linsep.model.fitted import Fitted
from linsep.model.recipe.columns import SparseVector
from linsep.model.rules import LinearRule
from linsep.model.serving.cells import Row, Unusual
from linsep.model.serving.rows import RowScorer
from linsep.model.spelling import folded_name, native
from linsep.model.text.column import TextColumn

Rows = Row | str | Iterable[Row | str]


class Scorer:
    """Scores rows as a `Model` does, in microseconds, and needs only NumPy.

    A row is a dict from column to value. A string is a document, never a path. Each method takes
    one row, or a list of rows. A scorer may be shared among threads, and survives a fork.

    Parameters
    ----------
    model : path, bytes, binary file or Model
    compiled : bool, optional
        Whether Numba scores text; by default it does if it is installed. It compiles here, or
        loads its cache, and never while scoring.

    Attributes
    ----------
    classes : list
        The labels, in the order of the probabilities.
    columns : list of str
        The columns that a row needs.
    """

    def __init__(self, model: Saved | Fitted, *, compiled: bool | None = None) -> None:
        fitted = model if isinstance(model, Fitted) else read_model(model)
        self._fitted, self._compiled = _with_rows_of_features(fitted), compiled
        self._rows = RowScorer(self._fitted, _has_numba() if compiled is None else compiled)
        self._rows.warm_up()
        self.classes = fitted.classes
        self.columns = fitted.recipe.prediction_inputs
        rules = fitted.threshold, fitted.label_thresholds, fitted.abstain_below
        self._takes_likeliest = all(rule is None for rule in rules)
        kinds = TextColumn | SparseVector
        self._documents = [each.name for each in fitted.recipe.columns if isinstance(each, kinds)]

    def predict_proba(self, rows: Rows) -> Array:
        """Return a probability for each of `classes`; for a list, a row of them for each row.

        Missing values, unseen levels and far-out numbers are scored as by `Model.predict_proba`,
        with a `LinsepWarning` that names the column but not the value.
        """
        return self._proba(rows)

    def predict(self, rows: Rows) -> Any:
        """Return what `Model.predict` gives for a row, as a plain value; for a list, a list."""
        proba = self._proba(rows)
        if proba.ndim == 1 and self._takes_likeliest:
            return self.classes[proba.argmax()]
        labels = self._fitted.labels_of(np.atleast_2d(proba))
        labels = labels if isinstance(labels, list) else labels.tolist()
        return labels[0] if proba.ndim == 1 else labels

    def predict_top(self, rows: Rows, k: int = 3) -> Any:
        """Return a row's `k` likeliest labels, each with its probability; for a list, a list."""
        proba = self._proba(rows)
        table = np.atleast_2d(proba)
        places = self._fitted.top_classes(table, check_number(k, "k", 1, whole=True))
        top = [
            [(self.classes[place], float(row[place])) for place in own]
            for row, own in zip(table, places.tolist(), strict=True)
        ]
        return top[0] if proba.ndim == 1 else top

    def _proba(self, rows: Rows) -> Array:
        unusual: Unusual = []
        if isinstance(rows, (str, dict, Mapping)):
            proba = self._of_row(rows, unusual)
        elif (record := _as_mapping(rows)) is not None:
            proba = self._of_row(record, unusual)
        else:
            proba = self._of_list(rows, unusual)
        if unusual:
            warn(self._rows.notices(unusual))
        return proba

    def _of_row(self, row: Row | str, unusual: Unusual) -> Array:
        if type(row) is not dict:  # a mapping of another kind may make up values for absent keys
            row = self._as_row(row) if isinstance(row, str) else dict(row)
        try:
            try:
                return self._rows.proba(row, unusual)
            except KeyError:
                unusual.clear()
            return self._rows.proba(self._complete([row])[0], unusual)
        except RowError as error:
            raise InputError(f"The row cannot be scored: {error.problem}") from None

    def _of_list(self, rows: Iterable[Row | str], unusual: Unusual) -> Array:
        if isinstance(rows, bytes) or hasattr(rows, "columns") or not isinstance(rows, Iterable):
            raise _not_a_row(rows)
        try:
            return self._rows.proba_of_each(self._complete(list(map(self._as_row, rows))), unusual)
        except RowError as error:
            raise InputError(f"Row {error.row + 1:,} cannot be scored: {error.problem}") from None

    def _as_row(self, row: Any) -> Row:
        """A string is the only text of a row whose other columns are missing."""
        if not isinstance(row, str):
            if (record := _as_mapping(row)) is not None:
                return record
            if len(self._documents) != 1 or not _is_missing(row):
                raise _not_a_row(row)
            row = None
        if len(self.columns) == len(self._documents) == 1:
            return {self.columns[0]: row}
        if len(self._documents) == 1:
            return {**dict.fromkeys(self.columns), self._documents[0]: row}
        raise InputError(
            f"A string is a document, but this model has {len(self._documents) or 'no'} text "
            f"columns. Give a dict with {listed(self.columns)}."
        )

    def _complete(self, rows: list[Row]) -> list[Row]:
        """A key that only some rows have is missing in the others. Case and spacing may differ."""
        keys = dict.fromkeys(key for row in rows for key in row)
        own = {name: name for name in self.columns}
        absent = [name for name in self.columns if name not in keys]
        spare = [key for key in keys if key not in own]
        for name in absent if rows else ():
            matches = [key for key in spare if folded_name(str(key)) == folded_name(name)]
            if len(matches) != 1:
                hint = did_you_mean(name, list(map(str, keys)), "keys") if keys else ""
                raise InputError(
                    f"The row has no column {name!r}; give None if its value is missing. {hint}"
                )
            own[name] = matches[0]
        return [{name: row.get(key) for name, key in own.items()} for row in rows]

    def __getstate__(self) -> dict[str, Any]:
        return {"model": self._fitted, "compiled": self._compiled}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Scorer.__init__(self, **state)

    def __repr__(self) -> str:
        target = self._fitted.recipe.target.name
        return f"<linsep.Scorer for {target!r}, {len(self.classes)} classes>"


def _as_mapping(row: Any) -> Row | None:
    """A named tuple, or a row of pandas or a database, must not pass for a list of documents."""
    if isinstance(row, Mapping):
        return row
    if isinstance(row, tuple) and hasattr(row, "_fields"):
        return dict(zip(row._fields, row, strict=True))
    if hasattr(row, "keys") and not hasattr(row, "columns"):
        keys = list(row.keys())
        if keys and all(isinstance(key, str) for key in keys):
            return {key: row[key] for key in keys}
    return None


def _is_missing(value: Any) -> bool:
    return (value := native(value)) is None or (isinstance(value, float) and value != value)


def _has_numba() -> bool:
    return find_spec("numba") is not None


def _with_rows_of_features(fitted: Fitted) -> Fitted:
    """Put each feature's weights side by side in memory, in single precision if that is exact."""
    rule = fitted.rule
    if isinstance(rule, LinearRule):
        coef = rule.coef
        if fitted.recipe.texts:
            coef = narrowest(coef, np.float32)
        rule = replace(rule, coef=np.asfortranarray(coef))
    return replace(fitted, rule=rule)


def _not_a_row(value: Any) -> InputError:
    return InputError(
        f"A Scorer takes a dict, a string, or a list of those; not a {type(value).__name__}. "
        "For frames and files, use linsep.load."
    )
