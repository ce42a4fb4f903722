"""A target of lists, against one regression for each label and scikit-learn's metrics."""

import json
import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from scipy.special import logit
from sklearn import metrics
from sklearn.model_selection import cross_val_score
from tagged import TAGS, as_lists, tagged_table, tagged_texts

import linsep
from linsep.cli import main

TABLE, HAS = tagged_table()
NEW, NEW_HAS = tagged_table(200, seed=1)


@pytest.fixture(scope="module")
def model():
    return linsep.fit(TABLE, "tags")


@pytest.mark.parametrize(
    "options",
    [
        {"C": 0.3},
        {"C": 0.3, "fit_intercept": False},
        {"C": 0.3, "penalty": "l1"},
        {"C": 0.3, "unpenalised": ["a"]},
        {"C": 0.3, "bounds": {"a": (0, 1)}},
        {"C": 0.3, "weights": "w"},
        {"penalty": "none", "purpose": "prediction"},
    ],
    ids=str,
)
def test_each_label_gets_its_own_logistic_regression(options):
    table = TABLE.with_columns(w=np.random.default_rng(0).uniform(0.5, 2, len(TABLE)))
    options = {"features": ["a", "b", "plan"], **options}
    proba = linsep.fit(table, "tags", **options).predict_proba(NEW)
    for k in range(len(TAGS)):
        alone = linsep.fit(table.with_columns(y=HAS[:, k]), "y", **options)
        assert_allclose(proba[:, k], alone.predict_proba(NEW)[:, 1], atol=2e-4)


def test_labels_are_those_above_their_thresholds(model):
    assert model.classes == TAGS
    above = model.predict_proba(NEW) > model.label_thresholds
    assert model.predict(NEW) == as_lists(above, TAGS)
    assert model.predict(NEW.drop("tags").row(0, named=True)) == as_lists(above[:1], TAGS)
    assert linsep.Scorer(model.save()).predict(NEW.to_dicts()) == as_lists(above, TAGS)
    costly = model.with_costs(3, 1)
    assert costly.predict(NEW) == as_lists(model.predict_proba(NEW) > 0.75, TAGS)
    assert_allclose(linsep.fit(TABLE, "tags", costs=(3, 1)).label_thresholds, 0.75)


@pytest.mark.parametrize("weighted", [False, True])
def test_metrics_are_scikit_learns(weighted):
    weight = np.random.default_rng(2).uniform(0.1, 3, len(NEW)) if weighted else np.ones(len(NEW))
    model = linsep.fit(TABLE.with_columns(w=1.5), "tags", weights="w", C=1)
    found = model.evaluate(NEW.with_columns(w=weight), memory="1MB")
    proba = model.predict_proba(NEW)
    given, how = proba > model.label_thresholds, {"sample_weight": weight}
    expected = {
        "micro_f1": metrics.f1_score(NEW_HAS, given, average="micro", **how),
        "macro_f1": metrics.f1_score(NEW_HAS, given, average="macro", **how),
        "precision": metrics.precision_score(NEW_HAS, given, average="micro", **how),
        "recall": metrics.recall_score(NEW_HAS, given, average="micro", **how),
        "accuracy": metrics.accuracy_score(NEW_HAS, given, **how),
        "log_loss": sum(
            metrics.log_loss(*pair, **how) for pair in zip(NEW_HAS.T, proba.T, strict=True)
        ),
    }
    assert {name: getattr(found, name) for name in expected} == pytest.approx(expected)
    assert_allclose(found.per_class()["f1"], metrics.f1_score(NEW_HAS, given, average=None, **how))
    ranked = np.take_along_axis(NEW_HAS, np.argsort(-proba, axis=1), axis=1)
    for k in 1, 2, 6:
        hits = ranked[:, :k].sum(axis=1)
        assert found.precision_at(k) == pytest.approx(np.average(hits / k, weights=weight))
        assert found.top_k_accuracy(k) == pytest.approx(np.average(hits > 0, weights=weight))
    wrong = {(row, TAGS[k]) for row, k in np.argwhere(given != NEW_HAS).tolist()}
    assert set(found.mistakes().select("row", "class").rows()) == wrong
    pairs = (weight[:, np.newaxis] * (NEW_HAS & ~given)).T @ (given & ~NEW_HAS)
    actual, predicted, rows, _ = found.confused_pairs().row(0)
    assert rows == pytest.approx(pairs.max()) == pairs[TAGS.index(actual), TAGS.index(predicted)]


def test_a_label_that_training_lacked_counts_as_missed(model):
    known = model.evaluate(NEW)
    found = model.evaluate(NEW.with_columns(pl.col("tags").list.concat(pl.lit(["fraud"]))))
    assert found.recall == pytest.approx(known.recall * NEW_HAS.sum() / (NEW_HAS.sum() + len(NEW)))
    assert found.precision == pytest.approx(known.precision)
    assert found.macro_f1 == pytest.approx(known.macro_f1 * 4 / 5)
    assert found.accuracy == 0 and "'fraud'" in found.notices[-1].message


def test_cross_validation_finds_a_wrong_label_and_copes_with_rare_ones():
    texts, has = tagged_texts(400, 4)
    row = next(i for i, text in enumerate(texts["text"]) if text.count("key0x") == 3)
    has[row, 0] = False
    lists = as_lists(has, TAGS)
    lists[row + 1].append("once")
    texts = texts.with_columns(tags=pl.Series(lists))
    model = linsep.fit(texts, "tags", C=100, text_options={"ngram_range": (1, 1)})
    assert model.evaluate(texts).rows == "training"
    found = model.evaluate(texts, cv=3)
    assert (found.rows, found.n_rows) == ("cross-validated", 400)
    assert found.mistakes(2).select("row", "class", "mistake").rows() == [
        (row + 1, "once", "missed"),
        (row, "billing", "added"),
    ]


def test_thresholds_beat_one_half_on_rare_labels():
    (texts, _), (new, _) = tagged_texts(1000, 40, n_words=45), tagged_texts(1000, 40, 1, 45)
    model = linsep.fit(texts, "tags")
    assert model.recipe.columns[0].views[0].bag.ngrams.longest == 1  # as the documents are long
    chosen, plain = model.evaluate(new), model.with_costs(1, 1).evaluate(new)
    assert chosen.macro_f1 > plain.macro_f1 + 0.1 and chosen.micro_f1 > plain.micro_f1


def test_a_thousand_labels_need_no_array_of_rows_by_labels():
    texts = tagged_texts(10_000, 1000, n_words=3)[0]
    options = {"C": 10, "tol": 0.1, "costs": (1, 1), "n_jobs": 1}
    options["text_options"] = {"n_features": 1000, "ngram_range": (1, 1)}
    linsep.fit(texts[:3000].with_columns(pl.col("tags").list.head(1)), "tags", **options)
    tracemalloc.start()
    model = linsep.fit(texts, "tags", **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(model.classes) > 990 and peak < 4 * 10_000 * 1000
    assert len(model.summary().splitlines()) < 50


def test_streamed_rows_give_the_same_model(tmp_path):
    table = tagged_table(12_000)[0]
    table.write_parquet(tmp_path / "t.parquet", row_group_size=2000)
    whole, streamed = (linsep.fit(tmp_path / "t.parquet", "tags", memory=m) for m in (None, "1MB"))
    assert_allclose(streamed.predict_proba(NEW), whole.predict_proba(NEW), atol=1e-4)
    assert_allclose(streamed.label_thresholds, whole.label_thresholds)


@pytest.mark.parametrize("design", [{"groups": "g"}, {"time": "g"}, {"validation": NEW}], ids=list)
def test_held_out_rows_follow_the_design(design):
    table = TABLE.with_columns(g=np.arange(len(TABLE)) // 10)
    model = linsep.fit(table, "tags", features=["a", "b", "plan"], **design)
    assert (model.route.n_folds or model.route.validation) and model.evaluate(NEW).micro_f1 > 0.65


@pytest.mark.parametrize("cell", [set, tuple, np.array, lambda tags: tags + tags])
def test_any_collection_is_a_list(cell, model):
    frame = pd.DataFrame(TABLE.drop("tags").to_dict(as_series=False))
    frame["tags"] = [cell(tags) for tags in TABLE["tags"].to_list()]
    assert_allclose(linsep.fit(frame, "tags").rule.coef, model.rule.coef)


@pytest.mark.parametrize("spell", [str, json.dumps, lambda tags: str(np.array(tags))])
def test_a_csv_file_may_spell_its_lists(spell, model, tmp_path):
    names = ["a, b", "it's", 'l"o', "é\\"]
    cells = [spell(tags) for tags in as_lists(HAS, names)]
    TABLE.with_columns(tags=pl.Series(cells)).write_csv(path := tmp_path / "t.csv")
    spelt = linsep.fit(path, "tags")
    assert spelt.classes == names and spelt.evaluate(path).rows == "training"
    assert_allclose(spelt.rule.coef, model.rule.coef)


def test_a_single_label_may_stand_for_its_list(model, tmp_path):
    rows = TABLE.to_dicts()
    rows = [row | {"tags": row["tags"][0]} if len(row["tags"]) == 1 else row for row in rows]
    (path := tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, rows)))
    for data in rows, path:
        assert_allclose(linsep.fit(data, "tags").rule.coef, model.rule.coef)


def test_a_column_that_gives_a_label_away_is_named(model):
    leaky = linsep.fit(TABLE.with_columns(copy=HAS[:, 1]), "tags", C=1)
    assert [(n.kind, n.columns) for n in leaky.notices] == [("leak", ("copy",))]
    assert "'card'" in leaky.notices[0].message and not model.notices


def test_null_is_unlabelled_and_an_empty_list_is_not():
    tags = [None] * 10 + TABLE["tags"].to_list()[10:]
    assert [] in tags
    assert linsep.fit(TABLE.with_columns(tags=pl.Series(tags)), "tags").training.n_rows == 290


@pytest.mark.parametrize(
    ("tags", "options", "message"),
    [
        (HAS.astype(int).tolist(), {}, "a 0 or 1 for each label"),
        ([[0.5, 1.0]] * 300, {}, "measurements"),
        ([["a", None]] * 300, {}, "has a null"),
        ([["a", "b"]] * 300, {}, "must differ"),
        ([["a"], []] * 150, {}, "two labels or more"),
        (TABLE["tags"], {"model": "lda"}, "takes no model='lda'"),
        (TABLE["tags"], {"purpose": "effects"}, "one label at a time"),
        (TABLE["tags"], {"class_weight": "balanced"}, "takes no class_weight"),
        (TABLE["tags"], {"offset": "a"}, "takes no offset"),
        (TABLE["tags"], {"positive": "card"}, "no positive class"),
    ],
)
def test_refusals(tags, options, message):
    with pytest.raises(linsep.InputError, match=message):
        linsep.fit(TABLE.with_columns(tags=pl.Series(tags)), "tags", **options)


@pytest.mark.parametrize("method", ["effects", "tests", "predict_interval", "odds_ratios"])
def test_inference_is_refused_by_name(model, method):
    with pytest.raises(linsep.InputError, match=f"{method} is for .* multilabel"):
        getattr(model, method)(TABLE)


def test_explanations_add_up_for_the_predicted_labels(model):
    proba, predicted = model.predict_proba(NEW), model.predict(NEW)
    totals = model.explain(NEW).group_by("row", "class").agg(pl.sum("contribution"))
    likeliest = [[TAGS[k]] for k in proba.argmax(axis=1)]
    wanted = [(i, tag) for i, tags in enumerate(predicted) for tag in tags or likeliest[i]]
    assert sorted(totals.select("row", "class").rows()) == wanted
    for row, tag, total in totals.rows():
        assert total == pytest.approx(logit(proba[row, TAGS.index(tag)]))
    assert set(model.explain(NEW, classes=["login"])["class"]) == {"login"}


def test_two_labels_keep_a_score_each(tmp_path):
    table = TABLE.with_columns(tags=pl.Series(as_lists(HAS[:, :2], [7, 30])))
    model = linsep.load(linsep.fit(table, "tags").save())
    assert model.classes == [7, 30] and [7, 30] in model.predict(table)
    assert model.coefficients()["class"].unique().sort().to_list() == [7, 30]
    assert model.evaluate(table).per_class()["class"].to_list() == [7, 30]
    assert "positive" not in model.summary()


@pytest.mark.parametrize(
    "change",
    [
        {"label_thresholds": None},
        {"label_thresholds": np.full(3, 0.5)},
        {"label_thresholds": np.full(4, 1.5)},
        {"abstain_below": 0.5},
    ],
)
def test_unsound_thresholds_are_refused_on_loading(model, change):
    with pytest.raises(linsep.InputError, match="amiss"):
        linsep.load(replace(model, **change).save())


def test_the_estimator_gives_labels_in_the_form_that_it_took(model):
    X, new = TABLE.drop("tags"), NEW.drop("tags")
    by_lists = linsep.TableClassifier().fit(X, TABLE["tags"].to_list())
    assert by_lists.predict(new) == model.predict(NEW)
    assert by_lists.score(new, NEW["tags"]) == pytest.approx(model.evaluate(NEW).accuracy)
    padded = np.c_[np.zeros(len(X), int), HAS]
    by_matrix = linsep.TableClassifier().fit(X, padded)
    assert_allclose(by_matrix.predict_proba(new), np.c_[np.zeros(200), model.predict_proba(NEW)])
    assert as_lists(by_matrix.predict(new)[:, 1:], TAGS) == model.predict(NEW)
    assert (
        cross_val_score(linsep.TableClassifier(C=1), X, HAS, cv=2, scoring="f1_micro").min() > 0.65
    )


def test_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    texts = tagged_texts(200, 3)[0].with_columns(pl.col("tags").list.concat(pl.lit(["<b>,"])))
    texts.write_ndjson("t.jsonl")

    def run(line):
        result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    assert "Multilabel" in run("fit t.jsonl -t tags -C 30 -o m --report r.html")
    page = (tmp_path / "r.html").read_text()
    assert "Macro F1" in page and "<mark" in page and "<b>," not in page
    model = linsep.load("m")
    cells = pl.read_csv(run("predict m t.jsonl").encode())["prediction"]
    lines = run("predict m t.jsonl --json").splitlines()
    assert list(map(json.loads, cells)) == model.predict(texts)
    assert [json.loads(line)["prediction"] for line in lines] == model.predict(texts)
    assert (
        json.loads(run("evaluate m t.jsonl --json"))["micro_f1"] == model.evaluate(texts).micro_f1
    )
    assert "Precision at 1" in run("evaluate m t.jsonl")
    assert "score of t0000\n" not in run("explain m t.jsonl --class t0001")
    assert run("explain m t.jsonl").count("score of") == sum(map(len, model.predict(texts)))


def test_a_recalibrated_model_knows_the_rows_that_it_has_seen(model):
    updated = model.recalibrate(NEW)
    assert updated.evaluate(TABLE).rows == "training"
    again = updated.evaluate(NEW)
    assert again.rows == "new" and "recalibration" in {notice.kind for notice in again.notices}


def test_the_training_rows_add_nothing_to_the_coefficients(model):
    assert model.coefficients(TABLE).equals(model.coefficients())
