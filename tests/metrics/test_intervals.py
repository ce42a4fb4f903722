"""Intervals, calibration and decision curves, against R and against their definitions."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from scipy import stats
from scipy.special import expit, log_softmax

import linsep
from linsep.metrics.cases import Cases, ScoredRows
from linsep.metrics.measures import METRICS
from linsep.metrics.sums import MetricSums

R = json.loads((Path(__file__).parent / "validation_answers.json").read_text())
LOANS = pl.read_csv(Path(__file__).parents[2] / "examples" / "loans.csv")
OLD, NEW = LOANS.partition_by("year")
FORMULA = "default ~ score + debt_ratio + log(income) + home"


@pytest.fixture(scope="module")
def model():
    return linsep.fit(OLD, formula=FORMULA)


def limits(evaluation, metric, **options):
    return evaluation.intervals(**options).filter(metric=metric).row(0)[1:]


def widths(evaluation):
    table = evaluation.intervals().filter(pl.col("metric") != "calibration_error")
    return (table["ci_high"] - table["ci_low"]).to_numpy()


def test_metrics_and_intervals_match_r(model):
    evaluation = model.evaluate(NEW)
    assert evaluation.intervals()["metric"].to_list() == list(METRICS)
    estimate, low, high = limits(evaluation, "auc")
    assert_allclose([low, estimate, high], R["auc"], rtol=1e-8)
    assert_allclose(evaluation.ks, R["ks"])
    for metric in ("calibration_slope", "calibration_intercept"):
        assert_allclose(getattr(evaluation, metric), R[metric][0], rtol=1e-6)
        assert_allclose(limits(evaluation, metric), R[metric], atol=0.02)  # R's are Wald's


def test_the_other_class_mirrors_the_positive_one(model):
    evaluation = model.evaluate(NEW, cluster="branch")
    for metric in ("auc", "calibration_slope", "ks"):
        assert_allclose(limits(evaluation, metric, cls=0), limits(evaluation, metric, cls=1))
    estimate, low, high = limits(evaluation, "calibration_intercept", cls=0)
    assert_allclose([-estimate, -high, -low], limits(evaluation, "calibration_intercept"))
    error = (limits(evaluation, "calibration_error", cls=each) for each in (0, 1))
    assert_allclose(*error, atol=0.002)


def test_segments_are_scored_as_their_own_rows_are(model):
    table = model.evaluate(NEW, by="quarter")
    assert table["quarter"].to_list() == list(R["auc_by_quarter"])
    assert_allclose(table["auc_low", "auc", "auc_high"], list(R["auc_by_quarter"].values()))
    rows = NEW.filter(quarter="Q3")
    own, segment = model.evaluate(rows).to_dict(), table.row(2, named=True)
    assert_allclose([segment[name] for name in METRICS], [own[name] for name in METRICS])
    rates = rows["default"].mean(), model.predict_proba(rows)[:, 1].mean()
    assert_allclose([segment["observed"], segment["predicted"]], rates)


def test_odd_segments(model):
    rows = NEW.with_columns(part=pl.when(pl.col("default") == 1).then(1), id=pl.int_range(pl.len()))
    table = model.evaluate(rows, by="part")
    assert table["part", "auc", "auc_low"].rows() == [(1, None, None), (None, None, None)]
    assert model.evaluate(NEW, by="branch", cluster="branch")["auc_low"].is_null().all()
    with pytest.raises(linsep.InputError, match="over 1,000 segments"):
        model.evaluate(rows, by="id")


def test_a_file_read_again_in_batches_gives_what_memory_gives(model, tmp_path):
    rows = pl.concat([NEW] * 8)
    rows.write_csv(tmp_path / "rows.csv")
    whole = model.evaluate(rows, cluster="branch")
    streamed = model.evaluate(tmp_path / "rows.csv", cluster="branch", memory="2MB")
    assert len(list(streamed.scored.batches())) > 1
    assert_frame_equal(streamed.intervals(), whole.intervals(), rel_tol=1e-3)
    # Copies of a row within its cluster say nothing new.
    assert_allclose(widths(whole), widths(model.evaluate(NEW, cluster="branch")), rtol=0.03)


def test_counts_are_as_sure_as_their_rows_and_sampling_weights_have_no_unit():
    rows = LOANS.with_columns(band=pl.col("score") // 40)
    counts = rows.group_by("band", "home", "default").len("n").sort(pl.all())
    options = {"formula": "default ~ band + home"}
    counted = linsep.fit(counts, weights="n", weight_type="counts", **options).evaluate(counts)
    expanded = linsep.fit(rows, **options).evaluate(rows)
    assert_allclose(limits(counted, "auc"), limits(expanded, "auc"))
    assert_allclose(widths(counted), widths(expanded), rtol=0.15)
    sampled = linsep.fit(counts, weights="n", weight_type="sampling", **options)
    scaled = counts.with_columns(pl.col("n") * 1000)
    assert_allclose(widths(sampled.evaluate(scaled)), widths(sampled.evaluate(counts)))


def test_a_stratified_mean_has_the_variance_of_its_formula():
    rows = LOANS.with_columns(w=1 + pl.col("debt_ratio"))
    model = linsep.fit(rows, formula=FORMULA, weights="w", cluster="branch", strata="year")
    loss = -np.log(model.predict_proba(rows)[np.arange(len(rows)), rows["default"]])
    weight = rows["w"].to_numpy()
    mean = np.average(loss, weights=weight)
    sums = rows.with_columns(z=weight * (loss - mean) / weight.sum()).group_by("year", "branch")
    variance = 40 * sums.agg(pl.sum("z")).group_by("year").agg(pl.var("z"))["z"].sum()
    _, low, high = limits(model.evaluate(rows), "log_loss", bootstrap=4000)
    assert_allclose(
        mean * np.log(high / low) / 2, stats.t.ppf(0.975, 78) * variance**0.5, rtol=0.04
    )


def test_a_design_that_gives_no_variance_is_named():
    model = linsep.fit(OLD, formula=FORMULA, cluster="branch", strata="quarter")
    with pytest.raises(linsep.InputError, match=r"'Q1'.*single cluster"):
        model.evaluate(
            NEW.filter((pl.col("quarter") != "Q1") | (pl.col("branch") == "B01"))
        ).intervals()
    with pytest.raises(linsep.InputError, match="one cluster of 'branch'"):
        model.evaluate(NEW.filter(branch="B01").drop("quarter")).intervals()
    with pytest.warns(linsep.LinsepWarning, match="no column 'branch'"):
        model.evaluate(NEW.drop("branch", "quarter")).intervals(bootstrap=20)


def simulated(rng, n_rows, n_classes, size):
    """An overconfident model's scores. Rows of a cluster share part of the score and the noise."""
    cluster = np.arange(n_rows) // size
    shared, noise = 0.7 * rng.standard_normal((2, cluster[-1] + 1, n_classes))[:, cluster]
    scores = 0.8 * (rng.standard_normal((n_rows, n_classes)) + shared)
    label = (0.8 * scores + noise + rng.gumbel(size=scores.shape)).argmax(axis=1)
    cases = Cases.of(
        label,
        scores.argmax(axis=1),
        n_classes,
        log_proba=log_softmax(scores, axis=1),
        row=np.arange(n_rows),
        columns=pl.DataFrame({"cluster": cluster}),
    )
    scored = ScoredRows([cases].copy, cluster=("cluster",) if size > 1 else ())
    return MetricSums.of(cases, n_classes).evaluation(range(n_classes), scored=scored)


@pytest.mark.parametrize(("n_classes", "size"), [(2, 1), (2, 15), (3, 15)])
def test_intervals_cover_about_95_percent(n_classes, size):
    rng = np.random.default_rng(size)
    truth = simulated(rng, 200_000, n_classes, size).to_dict()
    tables = [simulated(rng, 450, n_classes, size).intervals(bootstrap=60) for _ in range(150)]
    covers = [[low <= truth[name] <= high for name, _, low, high in t.rows()] for t in tables]
    coverage = np.mean(covers, axis=0)
    assert coverage.min() > 0.88
    assert 0.93 < np.median(coverage) < 0.97


def test_a_perfect_score_is_not_certain():
    label = np.repeat([0, 1], 10)
    cases = Cases.of(label, label, 2, scores=label - 0.5)
    evaluation = MetricSums.of(cases, 2).evaluation([0, 1], scored=ScoredRows([cases].copy))
    wilson = stats.binomtest(20, 20).proportion_ci(method="wilson")
    assert_allclose(limits(evaluation, "accuracy")[1:], wilson, atol=1e-4)


def test_the_calibration_curve_finds_a_bend_and_pooled_scores_keep_the_slope():
    from sklearn.linear_model import LogisticRegression

    rng = np.random.default_rng(0)
    score = 1.5 * rng.standard_normal(40_000)
    label = (rng.random(len(score)) < expit(score + 0.1 * score**2)).astype(int)
    log_proba = log_softmax(np.column_stack([0 * score, score]), axis=1)
    cases = Cases.of(label, log_proba.argmax(axis=1), 2, log_proba=log_proba)
    evaluation = MetricSums.of(cases, 2).evaluation([0, 1], scored=ScoredRows([cases].copy))
    predicted, observed, low, high = evaluation.calibration_curve().to_numpy().T
    odds = np.log(predicted / (1 - predicted))
    assert_allclose(observed, expit(odds + 0.1 * odds**2), atol=0.02)
    assert ((low < observed) & (observed < high) & (high - low < 0.04)).all()
    line = LogisticRegression(C=1e12, tol=1e-12, solver="newton-cholesky").fit(
        score[:, None], label
    )
    assert_allclose(evaluation.calibration_slope, line.coef_[0, 0], rtol=1e-5)


def test_net_benefit_follows_its_definition(model):
    risk, has = model.predict_proba(NEW)[:, 1], NEW["default"].to_numpy() == 1
    table = model.evaluate(NEW).decision_curve(thresholds=[0.05, 0.3, 0.999])
    for threshold, benefit, of_all, of_none, treated in table.rows():
        gain = np.where(has, 1, -threshold / (1 - threshold))
        acts = risk >= threshold
        want = np.mean(gain * acts), gain.mean(), 0, acts.mean()
        assert_allclose([benefit, of_all, of_none, treated], want, atol=1e-12)
    with pytest.raises(linsep.InputError, match="above 0 and below 1"):
        model.evaluate(NEW).decision_curve(thresholds=[10])
