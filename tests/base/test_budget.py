"""`memory=` holds when the design or the scores are far larger than the table."""

import mmap
import tracemalloc

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import linsep
from linsep.api.fitting import open_training_table
from linsep.features.footprint import Footprint
from linsep.features.frames import design_of
from linsep.metrics import sums
from linsep.pipeline.rows.memory import FrameRows, rows_of
from linsep.pipeline.settings import checked_settings
from linsep.sources.spool import Spool

BUDGET = 3_000_000
SURFACE = "y ~ spline(a, 10) * spline(b, 10)"


def with_peak(work):
    """The result, and the most bytes that NumPy and Python held meanwhile."""
    tracemalloc.start()
    try:
        return work(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("case", ["a frame with a wide design", "a file with many classes"])
def test_fit_predict_and_evaluate_keep_to_the_budget(table, case, monkeypatch):
    """The table takes 100 KB, and its design or its scores over 3 MB."""
    if case.startswith("a frame"):
        data, options = table, {"formula": SURFACE, "C": 0.01, "tol": 1e-13}
    else:
        data, options = "rows.parquet", {"target": "y", "model": "lda"}
        table.with_columns(y=((table["a"] + 2) * 24 + table["y"]).cast(int)).write_parquet(data)
    whole = linsep.fit(data, **options)
    expected, log_loss = whole.predict_proba(data), whole.evaluate(data).log_loss

    model, peak = with_peak(lambda: linsep.fit(data, **options, memory=BUDGET, n_jobs=1))
    assert peak < BUDGET
    assert_allclose(model.predict_proba(data), expected, atol=1e-6)

    batches = whole.predictions(data, memory=BUDGET)
    lasts, peak = with_peak(lambda: [proba[:, -1].copy() for _, proba in batches])
    assert peak < BUDGET
    assert_allclose(np.concatenate(lasts), expected[:, -1])

    monkeypatch.setattr(sums, "MOST_SCORES", 1000)  # which any budget may rank
    scores, peak = with_peak(lambda: whole.evaluate(data, memory=BUDGET))
    assert peak < BUDGET
    assert scores.log_loss == pytest.approx(log_loss)


def test_labels_from_the_cache_do_not_keep_their_design_in_memory():
    def owner(array):
        while isinstance(array, np.ndarray | memoryview):
            array = array.base if isinstance(array, np.ndarray) else array.obj
        return array

    spool = Spool(0, "A test")
    spool.append((np.ones((100, 50)), np.arange(100)))
    design, labels = spool[0]
    assert isinstance(owner(design), mmap.mmap)
    assert not isinstance(owner(labels), mmap.mmap)
    assert labels.tolist() == list(range(100))


def test_an_error_in_a_cut_batch_names_its_own_row(table):
    model = linsep.fit(table, formula=SURFACE, model="lda")
    bad = table.with_columns(table["a"].clone().scatter(3210, np.inf))
    with pytest.raises(linsep.InputError, match="row 3,211"):
        model.predict(bad, memory=BUDGET)
    with pytest.raises(linsep.InputError, match="row 3,211"):
        linsep.fit(bad, formula=SURFACE, model="lda", memory=BUDGET)


def test_text_beside_a_large_design_stays_with_its_rows(table):
    words = pl.Series(["so bad", "so good"]).gather(table["y"].shift(1).fill_null(0))
    rows = table.with_columns(note=words, y=table["y"].clone().scatter([5, 900], None))
    options = {"formula": f"{SURFACE} + note", "text": ["note"], "C": 0.01, "n_jobs": 1}
    options["text_options"] = {"char_ngram_range": None}
    expected = linsep.fit(rows, **options).predict_proba(rows)
    assert_allclose(linsep.fit(rows, **options, memory=BUDGET).predict_proba(rows), expected, 1e-4)


@pytest.mark.parametrize(("joint", "is_held"), [(" ", False), ("-", True)])
def test_text_whose_ngrams_exceed_the_budget_is_streamed_but_identifiers_are_not(
    table, joint, is_held
):
    rows = table.with_columns(note=pl.format(joint.join(["{}", "and", "{}"]), "a", "b"))
    opened, settings, roles = open_training_table(
        rows, checked_settings(target="y", memory=BUDGET), {}
    )
    with rows_of(opened, roles.wanted, settings) as chosen:
        assert isinstance(chosen, FrameRows) == is_held


@pytest.mark.filterwarnings("ignore::linsep.LinsepWarning")
def test_unseen_levels_in_an_interaction_count_with_all_their_entries(table):
    shops = pl.Series(np.arange(table.height) % 100).cast(pl.String)
    rows = table.with_columns(shop="shop " + shops)
    recipe = linsep.fit(rows, formula="y ~ a:shop", C=1).recipe
    new = pl.concat([rows, rows[:500].with_columns(shop=pl.lit("new"))])
    batches = list(Footprint(recipe).batches(new, 100_000))
    assert pl.concat(batches).equals(new)
    assert max(12 * design_of(recipe, batch).n_values for batch in batches) <= 100_000
