"""Answers computed in R, which live beside the checkout. Tests that need them skip without them."""

import json
import re
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import sparse

FOLDER = Path(__file__).resolve().parents[2] / "shared" / "reference"
_ABSENT = pytest.mark.skip(reason="R's reference answers are not beside this checkout")
needs_reference = pytest.mark.skipif(not FOLDER.is_dir(), reason=_ABSENT.kwargs["reason"])


def cases(*patterns):
    """Parametrise a test's `case` argument with the cases whose names match."""
    paths = sorted(path for pattern in patterns for path in FOLDER.glob(f"cases/{pattern}.json"))
    found = [pytest.param(Case(path), id=path.stem) for path in paths]
    return pytest.mark.parametrize("case", found or [pytest.param(None, marks=_ABSENT)])


class Case(dict):
    """One fit: its description and `expected` answers, and its data as plain arrays."""

    def __init__(self, path):
        super().__init__(json.loads(path.read_text(encoding="utf-8")))
        self.csv = FOLDER / self["data"]
        self.expected = self["expected"]

    def table(self):
        """Return every row of the CSV file, as text."""
        return pl.read_csv(self.csv, infer_schema=False)

    def training_rows(self):
        table = self.table()
        keep = np.ones(len(table), bool)
        if rule := self.get("keep_rows"):
            keep &= table[rule["column"]].is_in([str(v) for v in rule["values"]]).to_numpy()
        if split := self.get("split_column"):
            keep &= (table[split] == "train").to_numpy()
        return np.flatnonzero(keep)

    def design(self):
        """Return the features of every row, and their names."""
        table = self.table()
        if self.get("text"):
            return self._word_counts(table)
        columns = {}
        for term in self["terms"]:
            products = {"": 1.0}
            for name in term.split(":"):
                products = {
                    f"{left}:{right}".lstrip(":"): a * b
                    for right, b in self._columns_of(table, name).items()
                    for left, a in products.items()
                }
            columns |= products
        return np.column_stack(list(columns.values())), list(columns)

    def training(self):
        """Return X, class codes, and the weights and offset as keyword arguments of `fit`."""
        rows, table, target = self.training_rows(), self.table(), self["target"]
        X = self.design()[0][rows]

        def numbers(name):
            return table[name].cast(float).to_numpy()[rows]

        if "successes" in target:
            counts = np.concatenate([numbers(target["failures"]), numbers(target["successes"])])
            return np.vstack([X, X]), np.repeat([0, 1], len(X)), {"sample_weight": counts}
        classes = target["classes"]
        labels = table[target["column"]].to_numpy()[rows]
        y = np.array([classes.index(v if v in classes else "rest") for v in labels])
        roles = {"sample_weight": self.get("frequency_weights"), "offset": self.get("offset")}
        return X, y, {role: numbers(name) for role, name in roles.items() if name}

    def assert_close(self, got, want, rtol=None):
        want = np.asarray(want, dtype=float)
        assert np.shape(got) == want.shape
        gap = np.max(np.abs(got - want) / np.maximum(np.abs(want), 1e-3))
        assert gap <= (rtol or self["rtol"])

    def _columns_of(self, table, name):
        if coding := self["categorical"].get(name):
            levels = [level for level in coding["levels"] if level != coding["reference"]]
            return {f"{name}={v}": (table[name] == v).to_numpy().astype(float) for v in levels}
        return {name: table[name].cast(float).to_numpy()}

    def _word_counts(self, table):
        spec = self["text"]
        documents = [_TOKENS[spec["tokens"]](text or "") for text in table[spec["column"]]]
        seen = Counter(token for row in self.training_rows() for token in set(documents[row]))
        names = sorted(token for token, count in seen.items() if count >= spec["min_df"])
        position = {token: j for j, token in enumerate(names)}
        cells = [(i, position[t]) for i, d in enumerate(documents) for t in d if t in position]
        shape = (len(documents), len(names))
        counts = sparse.csr_array((np.ones(len(cells)), tuple(zip(*cells, strict=True))), shape)
        return counts.sign() if spec["values"] == "binary" else counts, names


_TOKENS = {
    "ascii_words": lambda text: [word.lower() for word in re.findall("[A-Za-z0-9]+", text)],
    "char_bigrams": lambda text: [text[i : i + 2] for i in range(len(text) - 1)],
}
