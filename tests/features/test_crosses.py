"""A cross of many levels has a column for each combination that occurs."""

import sqlite3
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import linsep
from linsep.features import crosses

pytestmark = pytest.mark.filterwarnings("ignore::linsep.LinsepWarning")

FORMULA = "y ~ ad * site + x"


def clicks(n_rows, n_levels, seed=0):
    rng = np.random.default_rng(seed)
    ad, side = rng.integers(0, n_levels, n_rows), rng.integers(0, 2, n_rows)
    site, x = (7 * ad + side) % n_levels, rng.standard_normal(n_rows)
    y = rng.logistic(size=n_rows) < x + 4 * ((ad + side) % 2) - 2
    return pl.DataFrame(
        {"ad": [f"a{k}" for k in ad], "site": [f"s{k}" for k in site], "x": x, "y": y}
    )


def test_millions_of_combinations_cost_those_that_occur():
    rows = clicks(6000, 3000)
    model = linsep.fit(rows, formula="y ~ ad:site", C=1)
    assert set(model.recipe.names) == {f"ad={a}:site={s}" for a, s, *_ in rows.iter_rows()}


@pytest.mark.parametrize("memory", [None, "100KB"])
def test_the_fit_is_that_with_every_column(monkeypatch, tmp_path, memory):
    rows = clicks(3000, 40)
    rows.write_csv(tmp_path / "clicks.csv")
    model = linsep.fit(tmp_path / "clicks.csv", formula=FORMULA, C=1, memory=memory)
    monkeypatch.setattr(crosses, "_FEW_CELLS", np.inf)
    full = linsep.fit(rows, formula=FORMULA, C=1)
    assert model.recipe.n_columns < full.recipe.n_columns / 8
    shuffled = rows.with_columns(pl.col("site").shuffle(seed=1))  # mostly unseen pairs
    assert_allclose(model.predict_proba(shuffled), full.predict_proba(shuffled), atol=1e-5)


def test_it_is_saved_explained_and_exported(tmp_path):
    model = linsep.fit(clicks(1000, 40), formula=FORMULA, C=1)
    new = pl.concat([clicks(30, 45, seed=1), clicks(30, 40, seed=2)])
    new = new.with_columns(ad=pl.when(pl.int_range(60) > 1).then("ad"))
    expected = model.predict_proba(new)[:, 1]
    model.save(tmp_path / "m.linsep")
    assert_allclose(linsep.load(tmp_path / "m.linsep").predict_proba(new)[:, 1], expected)
    shares = model.explain(new).group_by("row").agg(pl.sum("contribution")).sort("row")
    assert_allclose(shares["contribution"], np.log(expected / (1 - expected)), atol=1e-9)
    database = sqlite3.connect(":memory:")
    database.execute("create table data (ad text, site text, x real)")
    database.executemany("insert into data values (?, ?, ?)", new.drop("y").rows())
    answers = database.execute(model.export("sql", dialect="sqlite", table="data")).fetchall()
    assert_allclose([answer[-1] for answer in answers], expected)


@pytest.mark.parametrize("cells", [[3, 2], [0, 10**6], [-1, 4], [0.5, 1.5]])
def test_cells_that_are_no_places_of_the_cross_are_refused_on_loading(cells):
    model = linsep.fit(clicks(1000, 40), formula="y ~ ad:site", C=1)
    (term,) = model.recipe.terms
    terms = (replace(term, cells=np.r_[cells, term.cells[2:]]),)
    with pytest.raises(linsep.InputError):
        linsep.load(replace(model, recipe=replace(model.recipe, terms=terms)).save())
