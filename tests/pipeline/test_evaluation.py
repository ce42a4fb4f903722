import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from reviews import reviews
from samples import plain, random_problem, source_of
from sklearn import metrics

import linsep
from linsep import InputError
from linsep.cli import main
from linsep.folds import Folds


def table(X, y):
    return pl.DataFrame({**{f"x{j}": x for j, x in enumerate(X.T)}, "y": np.array(list("abc"))[y]})


def test_new_rows_are_scored_alike_whole_and_in_batches(tmp_path):
    frame = table(*random_problem(0, 3000, 2, 3))
    model, new = linsep.fit(frame[:500], "y"), frame[500:].sort("y")
    new.write_csv(tmp_path / "new.csv")
    proba = model.predict_proba(new)
    for got in (model.evaluate(new), model.evaluate(tmp_path / "new.csv", memory="200kB")):
        assert (got.rows, got.n_rows) == ("new", 2500)
        assert_allclose(got.log_loss, metrics.log_loss(new["y"], proba))
        assert_allclose(got.auc, metrics.roc_auc_score(new["y"], proba, multi_class="ovr"))
        assert_allclose(got.confusion, metrics.confusion_matrix(new["y"], model.predict(new)))


@pytest.mark.parametrize("name", ["logistic", "lda", "naive-bayes"])
def test_training_scores_say_what_they_are(name):
    frame = table(*plain())
    frame[3, "x0"], frame[5, "y"] = None, None
    got = linsep.fit(frame, "y", model=name).evaluate(frame.reverse())
    assert (got.rows, got.n_rows) == ("training", 199)
    assert "training rows" in str(got)
    assert [notice.kind for notice in got.notices] == ["training-scores", "missing", "unlabelled"]


def test_the_threshold_from_costs_decides():
    frame = table(*plain())
    model = linsep.fit(frame, "y", costs=(1, 9))
    predicted = model.predict_proba(frame)[:, 1] > 0.1
    want = metrics.confusion_matrix(frame["y"] == "b", predicted)
    assert_allclose(model.evaluate(frame).confusion, want)
    assert model.evaluate(frame, cv=3).recall > 0.95


def test_cross_validation_and_comparison_match_refits_by_hand():
    X, y = plain()
    frame, folds = table(X, y), Folds(source_of(X, y), 4).folds
    losses = {name: np.empty(200) for name in ("logistic", "qda")}
    for name, loss in losses.items():
        for held in (fold.scores > 0 for fold in folds):
            proba = linsep.fit(frame.filter(~held), "y", model=name).predict_proba(frame)
            loss[held] = -np.log(proba[held, y[held]])

    leaky = frame.with_columns(answer=y)  # a column that the model never had must stay out
    got = linsep.fit(frame, "y").evaluate(leaky, cv=4)
    assert got.rows == "cross-validated"
    assert_allclose(got.log_loss, losses["logistic"].mean())

    best, other = linsep.compare(frame, "y", models=list(losses), cv=4).rows(named=True)
    behind = losses[other["model"]] - losses[best["model"]]
    assert_allclose(best["log_loss_se"], losses[best["model"]].std(ddof=1) / np.sqrt(200))
    assert_allclose(other["behind"], behind.mean())
    assert_allclose(other["behind_se"], behind.std(ddof=1) / np.sqrt(200))


def test_models_that_share_their_ngrams_compare_as_they_do_alone():
    frame = reviews(60).rename({"label": "y"})
    options = {"text": ["review"], "C": 1, "cv": 2}
    models = ["svm", "naive-bayes", "logistic"]
    together = dict(
        linsep.compare(frame, "y", models=models, **options)["model", "log_loss"].rows()
    )
    for name in models[1:]:
        alone = linsep.compare(frame, "y", models=[name], **options)
        assert_allclose(together[name], alone["log_loss"][0])
    notes = dict(linsep.compare(frame, "y", **options)["model", "note"].rows())
    assert notes["additive"].startswith("Skipped, as text has no curves")


def test_counted_rows_are_split_between_folds():
    frame = pl.DataFrame({"x": [0, 0, 1, 1], "y": [0, 1, 0, 1], "n": [300, 100, 100, 300]})
    got = linsep.fit(frame, "y", weights="n").evaluate(frame, cv=5)
    assert got.confusion.tolist() == [[300, 100], [100, 300]]


def test_groups_keep_repeated_rows_from_leaking():
    people = np.arange(200) // 10
    frame = pl.DataFrame({"who": [f"p{i}" for i in people], "y": people % 2})
    model = linsep.fit(frame, "y", C=10)
    assert model.evaluate(frame, cv=5).accuracy == 1  # one column's levels repeat by chance
    assert model.evaluate(frame, cv=5, groups="who").accuracy == 0.5


def test_a_class_of_one_row_stays_in_training():
    X, y = plain()
    y[0] = 2
    got = linsep.fit(table(X, y), "y", C=1).evaluate(table(X, y), cv=3)
    assert got.n_rows == 199
    assert "'c'" in got.notices[0].message


def test_a_model_that_cannot_fit_gives_its_reason():
    got = linsep.compare(table(*plain()), formula="y ~ x0 * x1", models=["naive-bayes", "lda"])
    assert got["model"].to_list() == ["lda", "naive-bayes"]
    assert got["log_loss"][1] is None
    assert "interaction" in got["note"][1]


def test_bad_rows_and_options_are_named():
    model = linsep.fit(frame := table(*plain()), "y")
    with pytest.raises(InputError, match="2 or more"):
        model.evaluate(frame, cv=1)
    with pytest.raises(InputError, match="none can be evaluated"):
        model.evaluate(frame[:0])
    frame[0, "y"], frame[150, "x1"] = None, np.inf
    for cv in (None, 5):
        with pytest.raises(InputError, match="row 151"):
            model.evaluate(frame, cv=cv)


def test_commands(tmp_path):
    table(*plain()).write_csv(data := str(tmp_path / "rows.csv"))
    linsep.fit(data, "y").save(model := str(tmp_path / "model.linsep"))

    def run(*arguments):
        return CliRunner().invoke(main, arguments, catch_exceptions=False).stdout

    assert "Cross-validated metrics on 200 rows" in run("evaluate", model, data, "--cv", "3")
    assert_allclose(json.loads(run("evaluate", model, data, "--json"))["log_loss"], 85.350899 / 200)
    compared = ("compare", data, "--target", "y", "--models", "lda,logistic")
    assert "±" in run(*compared)
    assert {row["model"] for row in json.loads(run(*compared, "--json"))} == {"lda", "logistic"}


def test_small_inference_imports_no_heavy_library():
    script = """
import sys, polars as pl, linsep
rows = pl.DataFrame({"x": [1.0, 2, 3, 4, 5, 6], "y": [0, 0, 0, 1, 1, 1]})
model = linsep.fit(rows, formula="y ~ x")
str(model.summary()), str(model.evaluate(rows)), model.tests(rows), model.effects(rows)
assert model.route.penalty == "firth" and not {"scipy", "numba", "sklearn"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("cv", [None, 3])
@pytest.mark.parametrize(("weights", "lacking"), [(None, "a label"), ("w", "a label or a weight")])
def test_unscored_rows_are_told_what_they_lack(cv, weights, lacking):
    frame = table(*random_problem(0, 200, 2))
    frame = frame.with_columns(frame["y"].scatter([0, 1], None), w=pl.lit(2))
    model = linsep.fit(frame, "y", features=["x0", "x1"], weights=weights)
    assert f"Left out 2 rows without {lacking}." in map(str, model.evaluate(frame, cv=cv).notices)
