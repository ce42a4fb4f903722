"""Ranked classes, abstaining, mistakes and unknown labels, against their definitions."""

import json

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn import metrics

import linsep
from linsep.cli import main


def queues(n_rows, n_classes, seed):
    """Classes lie around a circle, so that each is confused with its neighbours."""
    rng = np.random.default_rng(seed)
    y = np.arange(n_rows) % n_classes
    angle = 2 * np.pi * (y + rng.normal(0, 0.4, n_rows)) / n_classes
    return pl.DataFrame({"a": np.cos(angle), "b": np.sin(angle), "y": y})


TRAINING, NEW = queues(600, 24, 0), queues(480, 24, 1)
WITH_OTHERS = NEW.with_columns(y=pl.when(pl.int_range(480) % 10 == 9).then(99).otherwise("y"))


@pytest.fixture(scope="module")
def model():
    return linsep.fit(TRAINING, "y", C=30)


def test_the_likeliest_classes(model):
    proba, top = model.predict_proba(NEW), model.predict_top(NEW, k=2, memory="1MB")
    assert top.columns == ["row", "rank", "class", "probability"]
    assert top.select("row", "rank").rows() == [(i, k) for i in range(480) for k in (1, 2)]
    assert top["class"].to_list() == np.argsort(-proba)[:, :2].ravel().tolist()
    assert_allclose(top["probability"], proba[top["row"], top["class"]])
    assert model.predict_top(NEW.head(1), k=100).height == 24
    for k in 1, 3:
        expected = metrics.top_k_accuracy_score(NEW["y"], proba, k=k)
        assert model.evaluate(NEW).top_k_accuracy(k) == pytest.approx(expected)


@pytest.mark.parametrize("rows", [NEW, WITH_OTHERS], ids=["known", "unknown"])
def test_mistakes_and_confused_pairs(model, rows):
    proba, y, found = model.predict_proba(rows), rows["y"].to_numpy(), model.evaluate(rows)
    predicted, mistakes = proba.argmax(axis=1), found.mistakes()
    wrong = np.flatnonzero(predicted != y)
    assert sorted(mistakes.select("row", "actual", "predicted").rows()) == list(
        zip(wrong, y[wrong], predicted[wrong], strict=True)
    )
    own = np.c_[proba, np.zeros((480, 76))][mistakes["row"], mistakes["actual"]]
    assert_allclose(mistakes["actual_probability"], own)
    assert_allclose(mistakes["probability"], proba.max(axis=1)[mistakes["row"]])
    assert mistakes["actual_probability"].is_sorted() and found.mistakes(3).equals(mistakes[:3])
    pairs = found.confused_pairs()
    assert pairs["rows"].sum() == len(wrong) and pairs["rows"].is_sorted(descending=True)
    for actual, other, n_rows, share in pairs.rows():
        assert n_rows == np.sum((y == actual) & (predicted == other))
        assert share == pytest.approx(n_rows / np.sum(y == actual))


def test_cross_validation_lists_a_wrong_label_first():
    rows = queues(200, 4, 0).with_columns(y=pl.format("c{}", "y"))
    rows[8, "y"] = "c2"
    first = linsep.fit(rows, "y", C=1).evaluate(rows, cv=3).mistakes(1)
    assert first.select("row", "actual", "predicted").rows() == [(8, "c2", "c0")]


def test_an_unknown_label_is_a_wrong_prediction(model):
    found, known = model.evaluate(WITH_OTHERS), model.evaluate(WITH_OTHERS.filter(pl.col("y") < 99))
    y, predicted = WITH_OTHERS["y"], model.predict(NEW)
    assert (found.n_rows, found.unknown.sum()) == (480, 48)
    assert found.accuracy == pytest.approx(metrics.accuracy_score(y, predicted))
    assert found.top_k_accuracy(24) == pytest.approx(0.9)
    labels = sorted(set(y) - {99})
    assert found.f1 == pytest.approx(metrics.f1_score(y, predicted, labels=labels, average="macro"))
    assert (found.log_loss, found.auc) == pytest.approx((known.log_loss, known.auc))
    assert "'99'" in found.notices[-1].message
    _, estimate, low, high = found.intervals().row(by_predicate=pl.col("metric") == "accuracy")
    assert estimate == found.accuracy
    assert high - low == pytest.approx(2 * 1.96 * np.sqrt(estimate * (1 - estimate) / 480), rel=0.1)
    with pytest.warns(linsep.LinsepWarning, match="no class '99'"):
        segments = model.evaluate(WITH_OTHERS.with_columns(other=pl.col("y") == 99), by="other")
    assert segments["accuracy"].to_list() == pytest.approx([known.accuracy, 0])
    with pytest.raises(linsep.InputError, match="none of the model's classes"):
        model.evaluate(NEW.with_columns(y=99))


def test_the_calibration_error_is_that_of_the_predicted_class():
    timid = linsep.fit(TRAINING, "y", C=0.01)
    found, confidence = timid.evaluate(NEW), timid.predict_proba(NEW).max(axis=1)
    assert found.calibration_error == pytest.approx(found.accuracy - confidence.mean())
    _, estimate, low, high = found.intervals().row(
        by_predicate=pl.col("metric") == "calibration_error"
    )
    assert estimate - 0.25 < low < estimate < high < estimate + 0.06


@pytest.mark.parametrize("rows", [NEW, WITH_OTHERS], ids=["known", "unknown"])
def test_abstaining_answers_as_many_rows_as_the_precision_allows(model, rows):
    precision = model.evaluate(rows).accuracy + 0.03
    careful = linsep.load(model.with_abstain(rows, precision).save())
    answers, proba = careful.predict(rows), model.predict_proba(rows)
    order = np.argsort(-proba.max(axis=1))
    reached = np.cumsum((proba.argmax(axis=1) == rows["y"].to_numpy())[order]) / np.arange(1, 481)
    n_answers = np.flatnonzero(reached >= precision)[-1] + 1
    assert {i for i, answer in enumerate(answers) if answer is not None} == set(order[:n_answers])
    assert linsep.Scorer(careful).predict(rows.to_dicts()) == answers.tolist()
    found = careful.evaluate(rows)
    assert (found.coverage, found.answered_accuracy) == pytest.approx(
        (n_answers / 480, reached[n_answers - 1])
    )
    assert model.abstain_below is None and "Abstains" in careful.summary()


def test_abstaining_cross_validates_the_training_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 200))
    rows = {"x": X, "y": (softmax(X[:, :2] * 4, axis=1)[:, 0] > rng.random(300))}
    model = linsep.fit(rows, "y", C=10)
    assert model.evaluate(rows).accuracy == 1
    assert model.with_abstain(rows, 0.85).abstain_below > 0.6


def test_a_precision_out_of_reach_is_refused_or_doubted(model):
    with pytest.raises(linsep.InputError, match="No threshold gives a precision"):
        model.with_abstain(NEW.with_columns(y=(pl.col("y") + 12) % 24), 0.5)
    with pytest.warns(linsep.LinsepWarning, match="too few to be sure"):
        model.with_abstain(NEW.filter(pl.col("y") == model.predict(NEW)).head(20), 0.95)


def test_many_classes_make_short_pages(model):
    assert len(str(model.evaluate(NEW)).splitlines()) < 55
    assert len(model.summary().splitlines()) < 45
    explained = model.explain(NEW.head(1))
    assert set(explained["class"]) == set(model.predict_top(NEW.head(1))["class"].cast(str))
    assert model.explain(NEW.head(1), classes="all")["class"].n_unique() == 24


def test_plots_of_many_classes_keep_to_those_that_matter():
    rows = queues(800, 40, 0)
    found = linsep.fit(rows, "y", C=30).evaluate(rows)
    roc, calibration, confusion = Figure().subplots(3)
    linsep.plot.roc(found, ax=roc)
    worst = found.per_class().sort("f1", maintain_order=True)["class"][:6].cast(str).to_list()
    assert [text.get_text().split()[0] for text in roc.get_legend().get_texts()] == worst
    linsep.plot.calibration(found, ax=calibration)
    assert calibration.lines[-1].get_ydata().mean() == pytest.approx(found.accuracy)
    linsep.plot.confusion(found, ax=confusion)
    shown = [int(text.get_text()) for text in confusion.get_yticklabels()]
    errors = found.confusion + found.confusion.T - 2 * np.diag(found.confusion.diagonal())
    assert len(shown) == 16 and errors[shown[0], shown[1]] == errors.max()


def test_the_command_line(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("m")
    NEW.with_row_index("id", 1000).write_csv("new.csv")

    def run(line):
        result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    top = pl.read_csv(run("predict m new.csv --top 2 --keep id").encode())
    assert top["class"].equals(model.predict_top(NEW, 2)["class"])
    assert (top["id"] - top["row"] == 1000).all()
    listed = json.loads(run("evaluate m new.csv --table mistakes --top 3 --keep id --json"))
    assert [each["id"] - 1000 for each in listed] == model.evaluate(NEW).mistakes(3)[
        "row"
    ].to_list()
    assert "share" in run("evaluate m new.csv --table confused-pairs")
    assert "abstains below" in run("abstain m new.csv --precision 0.85 -o careful")
    written = pl.read_csv(run("predict careful new.csv").encode())["prediction"]
    assert written.to_list() == linsep.load("careful").predict(NEW).tolist() and written.has_nulls()
    assert "no answer" in run("explain careful new.csv")
    assert "Coverage" in run("evaluate careful new.csv")
