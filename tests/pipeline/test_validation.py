"""Optimism, recalibration and drift, against R and against their definitions."""

import json
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from scipy import stats

import linsep
from linsep.cli import main
from linsep.pipeline import bootstrap_fits

ROOT = Path(__file__).parents[2]
R = json.loads((ROOT / "tests" / "metrics" / "validation_answers.json").read_text())
LOANS = pl.read_csv(ROOT / "examples" / "loans.csv").with_columns(
    grade=pl.col("default") + (pl.col("score") + pl.col("income") % 700 / 7 < 700)
)
OLD, NEW = LOANS.partition_by("year")
FORMULA = "default ~ score + debt_ratio + log(income) + home"
FEATURES = ["score", "debt_ratio", "home"]

pytestmark = pytest.mark.filterwarnings("ignore::linsep.LinsepWarning")


@pytest.fixture(scope="module")
def model():
    return linsep.fit(OLD, formula=FORMULA)


def corrected(table):
    return dict(table["metric", "corrected"].rows())


def indices(table):
    return dict(table["column", "psi"].rows())


def test_corrected_metrics_match_rms():
    few = OLD[:300]
    got = corrected(linsep.fit(few, formula=FORMULA).validate(few, bootstrap=400))
    for metric, tolerance in {"auc": 0.007, "brier": 0.002, "calibration_slope": 0.03}.items():
        assert_allclose(got[metric], R["corrected"][metric], atol=tolerance)


@pytest.mark.parametrize("kind", ["rows", "clusters", "counts", "grouped"])
def test_refitting_weights_is_refitting_the_sample(kind, monkeypatch):
    rows = OLD[:400].with_columns(n=1 + pl.col("score") % 3, rare=pl.int_range(400) < 2)
    options = {
        "rows": {"formula": "default ~ score + rare"},  # a sample may lose that level
        "clusters": {"formula": FORMULA, "cluster": "branch", "weights": "debt_ratio"},
        "counts": {"formula": FORMULA, "weights": "n", "weight_type": "counts"},
        "grouped": {"formula": "cbind(default, n - default) ~ score + home"},
    }[kind]
    model = linsep.fit(rows, penalty="none", **options)
    quick = model.validate(rows, 5)
    monkeypatch.setattr(bootstrap_fits, "_quick_refit", lambda *_: None)
    assert_allclose(quick["corrected"], model.validate(rows, 5)["corrected"], atol=2e-4)


def test_choices_are_made_again_in_each_sample(monkeypatch):
    chosen, fit_rows = [], bootstrap_fits.fit_rows

    def recorded(*arguments, **options):
        chosen.append(fit_rows(*arguments, **options))
        return chosen[-1]

    monkeypatch.setattr(bootstrap_fits, "fit_rows", recorded)
    linsep.fit(OLD[:200], "default", features=FEATURES, penalty="l2").validate(OLD[:200], 4)
    assert len({each.route.C for each in chosen}) > 1


def test_a_model_that_remembers_noise_is_not_flattered():
    rng = np.random.default_rng(0)
    rows = pl.DataFrame(rng.standard_normal((100, 80))).with_columns(y=rng.random(100) < 0.5)
    with pytest.warns(linsep.LinsepWarning, match="left out"):
        auc = linsep.fit(rows, "y", C=1).validate(rows, 10).filter(metric="auc")
    assert auc["apparent"].item() > 0.95
    assert abs(auc["corrected"].item() - 0.5) < 0.15


def test_validate_names_what_it_cannot_do(model):
    with pytest.raises(linsep.InputError, match="needs the training rows"):
        model.validate(NEW)
    with pytest.raises(linsep.InputError, match="bootstrap must be"):
        model.validate(OLD, 0)
    with pytest.raises(linsep.InputError, match="in memory"):
        model.validate(OLD, memory=20_000)


def test_recalibration_matches_r_and_leaves_no_stale_inference(model):
    updated = model.recalibrate(NEW)
    assert_allclose(updated.predict_proba(NEW)[:5, 1], R["recalibrated"], rtol=1e-6)
    assert updated.coefficients()["std_error"].is_null().all()
    assert "Recalibrated on 1,500 rows" in str(updated.summary())
    assert "AIC" not in str(updated.summary())
    assert updated.evaluate(NEW).notices[0].kind == "recalibration"
    assert updated.evaluate(OLD).rows == "training"
    for stale in (updated.validate, updated.tests, updated.predict_interval, updated.diagnostics):
        with pytest.raises(linsep.InputError, match="recalibrated"):
            stale(OLD)
    with pytest.raises(linsep.InputError, match="recalibrated"):
        updated.evaluate(OLD, cv=3)
    with pytest.raises(linsep.InputError, match="no row of 1"):
        model.recalibrate(NEW.filter(default=0))
    with pytest.raises(linsep.InputError, match="no better than chance"):
        model.recalibrate(NEW.with_columns(default=1 - pl.col("default")))


@pytest.mark.parametrize(
    ("target", "kind"),
    [
        *(("default", kind) for kind in ("probit", "qda", "naive-bayes", "least-squares")),
        *(("grade", kind) for kind in ("logistic", "ordinal", "naive-bayes")),
    ],
)
def test_every_kind_of_rule_is_recalibrated_to_the_least_loss(target, kind, tmp_path):
    model = linsep.fit(OLD, target, features=FEATURES, model=kind)
    model.recalibrate(NEW).save(tmp_path / "model")
    updated = linsep.load(tmp_path / "model")
    loss = updated.evaluate(NEW).log_loss
    assert loss < model.evaluate(NEW).log_loss
    assert_allclose(loss, -updated.recalibration.log_likelihood / len(NEW))
    shares = np.bincount(NEW[target]) / len(NEW)
    assert_allclose(updated.predict_proba(NEW).mean(axis=0), shares, atol=0.01)
    assert_allclose(
        updated.recalibrate(NEW).predict_proba(NEW), updated.predict_proba(NEW), atol=1e-6
    )
    assert_allclose(updated.drift(NEW)["psi"], model.drift(NEW)["psi"])


def psi(old, new):
    return float((new - old) @ np.log(new / old))


def test_drift_follows_its_definition(model):
    got = indices(model.drift(NEW.drop("default")))
    assert list(got)[:2] == ["(score)", "debt_ratio"]
    shares = [
        rows["home"].value_counts(normalize=True).sort("home")["proportion"] for rows in (OLD, NEW)
    ]
    assert_allclose(got["home"], psi(*map(np.array, shares)))
    old, new = (model.predict_proba(rows)[:, 1] for rows in (OLD, NEW))
    edges = np.r_[0, np.quantile(old, np.arange(1, 10) / 10), 1]
    want = psi(*(np.histogram(risk, edges)[0] / len(risk) for risk in (old, new)))
    assert_allclose(got["(score)"], want, rtol=0.05)
    assert_allclose(model.drift(OLD)["psi"], 0, atol=1e-12)


def test_drift_sees_missing_values_unseen_levels_and_a_thin_tail():
    old = OLD.with_columns(paid=(pl.col("debt_ratio") * 10).clip(upper_bound=1))
    model = linsep.fit(old, formula="default ~ score + home + paid")
    new = old.with_columns(
        pl.when(pl.col("quarter") != "Q1").then("score"),
        pl.col("home").replace("own", "boat"),
        paid=pl.when(pl.col("quarter") == "Q2").then(0.5).otherwise(1),
    )
    got = indices(model.drift(new))
    assert all(0.25 < got[name] < np.inf for name in ("score", "home", "paid"))


def test_the_bins_of_a_sorted_file_in_batches_are_those_of_all_its_rows(tmp_path):
    rng = np.random.default_rng(0)
    x = np.sort(rng.standard_normal(40_000))
    rows = pl.DataFrame({"x": x, "w": 1 + 3.3 * (x > 0), "y": x + rng.logistic(size=len(x)) > 0})
    rows.write_csv(tmp_path / "rows.csv")
    model = linsep.fit(tmp_path / "rows.csv", "y", weights="w", memory="2MB")
    assert model.drift(tmp_path / "rows.csv", memory="2MB")["psi"].max() < 0.02
    assert model.drift(rows.drop("w"))["psi"].min() > 0.25


def test_a_model_without_bins_takes_a_reference(model):
    older = replace(model, training=replace(model.training, bins=None))
    with pytest.raises(linsep.InputError, match="reference="):
        older.drift(NEW)
    assert_allclose(older.drift(NEW, reference=OLD)["psi"], model.drift(NEW)["psi"])


def test_new_texts_of_the_same_kind_have_not_drifted(tmp_path):
    rng = np.random.default_rng(0)
    words = np.array([f"w{number}" for number in range(3000)])[rng.zipf(1.3, (1600, 12)) % 3000]
    rows = pl.DataFrame({"note": list(map(" ".join, words)), "y": rng.random(1600) < 0.5})
    model = linsep.fit(
        rows[:800], "y", text=["note"], C=100, text_options={"char_ngram_range": None}
    )
    assert model.drift(rows[800:])["psi"].max() < 0.1
    other = rows[800:].with_columns(pl.col("note").str.replace_all("w1", "v"))
    assert model.drift(other)["psi"].min() > 0.1
    pruned = model.prune(max_size=len(model.save()) // 2)
    assert pruned.drift(other)["psi"].is_null().all()
    assert pruned.drift(other, reference=rows[:800])["psi"].is_not_null().all()


def test_no_edge_is_a_value_of_the_training_rows(model):
    bins = model.training.bins
    for name in ("score", "income", "debt_ratio"):
        assert not np.isin(bins.edges[bins.names.index(name)], OLD[name]).any()


@pytest.mark.parametrize("field", ["names", "slope"])
def test_damaged_records_are_refused(model, field, tmp_path):
    model.recalibrate(NEW).save(tmp_path / "model")
    with zipfile.ZipFile(tmp_path / "model") as old, zipfile.ZipFile(tmp_path / "bad", "w") as new:
        document = json.loads(old.read("model.json"))
        root = document.get("model", document)
        if field == "names":
            root["training"]["bins"]["names"].pop()
        else:
            root["recalibration"]["slope"] = 0
        for name in old.namelist():
            new.writestr(name, json.dumps(document) if name == "model.json" else old.read(name))
    with pytest.raises(linsep.InputError, match="amiss"):
        linsep.load(tmp_path / "bad")


def test_the_commands_give_what_the_methods_give(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("model")
    OLD.write_csv("old.csv")
    NEW.write_csv("new.csv")

    def run(line):
        result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    evaluation = model.evaluate(NEW)
    for line, want in {
        "evaluate model new.csv --intervals --class 0 --level 0.9": evaluation.intervals(
            0, level=0.9
        ),
        "evaluate model new.csv --table decision-curve": evaluation.decision_curve(),
        "evaluate model new.csv --by quarter": model.evaluate(NEW, by="quarter"),
        "validate model old.csv --bootstrap 3": model.validate(OLD, 3),
        "drift model old.csv --reference new.csv": model.drift(OLD, reference=NEW),
    }.items():
        assert json.loads(run(f"{line} --json")) == want.to_dicts()
    run("recalibrate model new.csv -o updated")
    assert_allclose(linsep.load("updated").predict_proba(NEW)[:5, 1], R["recalibrated"], rtol=1e-6)


def test_random_intercepts_are_validated_for_new_groups_and_recalibrated(tmp_path):
    rng = np.random.default_rng(0)
    site, x = np.arange(1200) % 40, rng.standard_normal(1200)
    y = x + 1.5 * rng.standard_normal(40)[site] + rng.logistic(size=1200) > 0
    old, new = pl.DataFrame({"site": site, "x": x, "y": y}).iter_slices(600)
    model = linsep.fit(old, formula="y ~ x + (1 | site)")
    _, apparent, _, got = model.validate(old, 10).filter(metric="auc").row(0)
    in_new_sites = model.evaluate(old.with_columns(pl.col("site") + 100)).auc
    assert abs(got - in_new_sites) < 0.04 < apparent - in_new_sites
    model.recalibrate(new).save(tmp_path / "model")
    updated = linsep.load(tmp_path / "model")
    assert_allclose(updated.evaluate(new).calibration_slope, 1, atol=1e-6)
    assert updated.coefficients()["term"].to_list() == ["(Intercept)", "x"]
    assert "Recalibrated" in str(updated.summary())
    with pytest.raises(linsep.InputError, match="recalibrated"):
        updated.variances()


def test_several_labels_have_intervals_segments_and_one_line_of_calibration():
    marks = {"late": pl.col("default") == 1, "low": pl.col("grade") > 0}
    tags = pl.concat_list(pl.when(mark).then(pl.lit(name)) for name, mark in marks.items())
    old, new = LOANS.with_columns(tags=tags.list.drop_nulls()).partition_by("year")
    model = linsep.fit(old, "tags", features=FEATURES, C=0.002)
    evaluation = model.evaluate(new)
    table = evaluation.intervals()
    assert dict(table["metric", "estimate"].rows()) == evaluation.metrics
    wilson = stats.binomtest(round(evaluation.accuracy * len(new)), len(new)).proportion_ci(
        method="wilson"
    )
    assert_allclose(table.filter(metric="accuracy").row(0)[2:], wilson, atol=0.003)
    segment = model.evaluate(new, by="quarter").row(0, named=True)
    assert_allclose(segment["macro_f1"], model.evaluate(new.filter(quarter="Q1")).macro_f1)
    assert model.evaluate(old, cv=2, cluster="branch").intervals()["ci_low"].count() == len(table)
    updated = model.recalibrate(new)
    assert_allclose(updated.predict_proba(new).sum(), new["tags"].list.len().sum())
    assert updated.evaluate(new).log_loss < evaluation.log_loss
    assert updated.predict(new) == model.predict(new)
