import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import log_softmax
from sklearn import metrics

from linsep import InputError
from linsep.metrics import sums as linsep_metrics
from linsep.metrics.cases import Cases
from linsep.metrics.sums import MetricSums


def scored_rows(n_classes, n_rows=400, decimals=0):
    rng = np.random.default_rng(n_classes)
    scores = (2 * rng.standard_normal((n_rows, n_classes))).round(decimals)
    scores += rng.random(n_classes)
    label = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    return label, log_softmax(scores, axis=1), rng.integers(0, 4, n_rows).astype(float)


def tally(label, log_proba, weight=None):
    n_classes = log_proba.shape[1]
    cases = Cases.of(label, log_proba.argmax(1), n_classes, log_proba=log_proba, weight=weight)
    return MetricSums.of(cases, n_classes)


@pytest.mark.parametrize("positive", [0, 1])
def test_two_class_metrics_match_scikit_learn_with_ties_and_weights(positive):
    label, _, weight = scored_rows(2)
    score = np.random.default_rng(0).integers(-3, 3, len(label)) + 2 * label + 0.5
    log_proba = log_softmax(np.column_stack([0 * score, score]), axis=1)
    got = tally(label, log_proba, weight).evaluation([0, 1], positive)
    actual, proba = label == positive, np.exp(log_proba[:, positive])
    for value, metric, output in [
        (got.log_loss, metrics.log_loss, proba),
        (got.brier, metrics.brier_score_loss, proba),
        (got.auc, metrics.roc_auc_score, proba),
        (got.average_precision, metrics.average_precision_score, proba),
        (got.accuracy, metrics.accuracy_score, proba > 0.5),
        (got.precision, metrics.precision_score, proba > 0.5),
        (got.recall, metrics.recall_score, proba > 0.5),
        (got.f1, metrics.f1_score, proba > 0.5),
    ]:
        assert_allclose(value, metric(actual, output, sample_weight=weight))
    false, true, at = metrics.roc_curve(
        actual, proba, sample_weight=weight, drop_intermediate=False
    )
    assert_allclose(got.roc().to_numpy(), np.column_stack([at, false, true]))


def test_many_class_metrics_match_scikit_learn():
    label, log_proba, weight = scored_rows(4, decimals=9)
    got = tally(label, log_proba, weight).evaluation(list("abcd"))
    proba, predicted, weighted = np.exp(log_proba), log_proba.argmax(1), {"sample_weight": weight}
    assert_allclose(got.log_loss, metrics.log_loss(label, proba, **weighted))
    each = [metrics.brier_score_loss(label == k, proba[:, k], **weighted) for k in range(4)]
    assert_allclose(got.brier, sum(each))
    assert_allclose(got.auc, metrics.roc_auc_score(label, proba, multi_class="ovr", **weighted))
    assert_allclose(got.f1, metrics.f1_score(label, predicted, average="macro", **weighted))
    assert_allclose(got.confusion, metrics.confusion_matrix(label, predicted, **weighted))
    recall = metrics.recall_score(label, predicted, average=None, **weighted)
    assert_allclose(got.per_class()["recall"], recall)
    with pytest.raises(InputError, match="one of the classes"):
        got.roc()


def test_calibration_bins_hold_equal_numbers_of_rows():
    label, log_proba, _ = scored_rows(2, decimals=9)
    table = tally(label, log_proba).evaluation([0, 1]).calibration(bins=8)
    order = np.argsort(log_proba[:, 1]).reshape(8, -1)
    assert_allclose(table["observed"], label[order].mean(axis=1))
    assert_allclose(table["predicted"], np.exp(log_proba[order, 1]).mean(axis=1))


@pytest.mark.parametrize(("most_scores", "tolerance"), [(2**20, 0), (4096, 1 / 4096)])
def test_batches_add_up_in_bounded_memory(monkeypatch, most_scores, tolerance):
    monkeypatch.setattr(linsep_metrics, "MOST_SCORES", most_scores)
    label, log_proba, weight = scored_rows(2, n_rows=30_000, decimals=9)
    batches = [[], *np.array_split(np.argsort(label), 17)]
    first, *rest = (tally(label[rows], log_proba[rows], weight[rows]) for rows in batches)
    total, whole = sum(rest, first), tally(label, log_proba, weight)
    assert len(total.rankings[0].score) <= most_scores
    # Pooling can move each of the ten calibration bins' edges.
    for name, scale in {"auc": 1, "log_loss": 0, "accuracy": 0, "calibration_error": 10}.items():
        got, want = (getattr(each.evaluation([0, 1]), name) for each in (total, whole))
        assert abs(got - want) < scale * tolerance + 1e-12


def test_confident_rows_are_ranked_although_their_probabilities_round_to_one():
    log_proba = log_softmax(np.array([[0, 50.0], [0, 60], [0, 70], [0, 80]]), axis=1)
    assert tally(np.array([0, 0, 1, 1]), log_proba).evaluation([0, 1]).auc == 1


def test_undefined_metrics_are_none():
    label = np.zeros(3, dtype=int)
    got = MetricSums.of(Cases.of(label, label, 2, scores=-np.ones(3)), 2).evaluation(["no", "yes"])
    assert got.accuracy == 1
    assert {got.auc, got.log_loss, got.precision, got.recall, got.calibration_error} == {None}
