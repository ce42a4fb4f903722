"""Models of text and of wide tables give probabilities that hold on new rows."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize_scalar
from scipy.special import log_expit, logit

import linsep
from linsep.selection.temperature import best_inverse_temperature

pytestmark = pytest.mark.filterwarnings("ignore::linsep.LinsepWarning")

RNG = np.random.default_rng(0)
WORDS = np.array(["".join(word) for word in RNG.choice(list("abcdefghijklmnop"), (400, 7))])
LEANING = RNG.normal(0, 0.4, 400)


def notes(n_rows, seed):
    """Each class draws ten words from its own distribution, and the two overlap."""
    rng = np.random.default_rng(seed)
    y = rng.random(n_rows) < 0.4
    chances = np.exp(np.outer([-1, 1], LEANING)) / np.arange(5, 405)
    text = [" ".join(rng.choice(WORDS, 10, p=p / p.sum())) for p in chances[y.astype(int)]]
    return pl.DataFrame({"text": text, "size": 2 * y + rng.standard_normal(n_rows), "y": y})


TRAIN, TEST = notes(300, 1), notes(600, 2)


def fitted(name, features=("text",), rows=TRAIN, **settings):
    return linsep.fit(rows, "y", model=name, features=features, text=["text"], **settings)


@pytest.mark.parametrize("name", ["naive-bayes", "lda", "fisher", "least-squares", "perceptron"])
def test_no_other_factor_is_much_better_on_new_text(name):
    margin = logit(fitted(name).predict_proba(TEST)[:, 1]) * (2 * TEST["y"].to_numpy() - 1)
    best = minimize_scalar(lambda factor: -log_expit(factor * margin).mean())
    assert -log_expit(margin).mean() < min(best.fun + 0.03, 0.6)


def test_wide_lda_does_not_claim_to_know_random_labels():
    rng = np.random.default_rng(0)
    train, new = (pl.DataFrame(rng.standard_normal((120, 150))) for _ in range(2))
    model = linsep.fit(train.with_columns(y=np.arange(120) % 2), "y", model="lda")
    assert -np.log(model.predict_proba(new)).mean() < np.log(2) + 0.05


def test_naive_bayes_of_text_scales_the_textbook_evidence_and_keeps_the_prior():
    plain, prior = fitted("naive-bayes", penalty="none"), logit(TRAIN["y"].mean())
    chances = [model.predict_proba(TEST) for model in (plain, fitted("naive-bayes"))]
    whole, scaled = (np.log(p[:, 1] / p[:, 0]) - prior for p in chances)
    factor = scaled @ whole / (whole @ whole)
    assert 0 < factor < 1
    assert_allclose(scaled, factor * whole, atol=1e-9)
    assert_allclose(plain.predict_proba({"text": [""]})[0, 1], TRAIN["y"].mean())


def test_naive_bayes_discounts_the_words_and_not_the_other_columns():
    alone = linsep.fit(TRAIN, "y", model="naive-bayes", features=["size"])
    both, silent = fitted("naive-bayes", ["text", "size"]), TEST.with_columns(text=pl.lit(""))
    assert_allclose(both.predict_proba(silent), alone.predict_proba(TEST))
    assert both.evaluate(TEST).log_loss < alone.evaluate(TEST).log_loss


@pytest.mark.parametrize("name", ["naive-bayes", "lda"])
def test_weights_count_as_rows_in_any_order(name):
    counts = np.arange(TRAIN.height) % 3 + 1
    weighted = fitted(name, rows=TRAIN.with_columns(n=counts), weights="n", weight_type="counts")
    repeated = fitted(name, rows=TRAIN[np.repeat(np.arange(TRAIN.height), counts)].reverse())
    assert_allclose(weighted.predict_proba(TEST), repeated.predict_proba(TEST), atol=1e-6)


def test_lda_of_text_is_ridge_regression_in_direction():
    """Both solve (S + cI) w = m₁ - m₀, so rare n-grams get no more weight than common ones."""
    options = {"text_options": {"char_ngram_range": None}}
    lda, ridge = (fitted(name, **options).rule.coef[0] for name in ("lda", "least-squares"))
    assert np.corrcoef(lda, ridge)[0, 1] > 0.99


@pytest.mark.parametrize("rest", [0.0, 10.0, 40.0])
def test_the_best_factor_is_found_however_sure_the_other_columns_are(rest):
    rng = np.random.default_rng(0)
    y = np.arange(300) % 2
    scores, wrong = 30 * (3 * (2 * y - 1) + rng.standard_normal(300)), 1 / 302
    target = np.where(y, 1 - wrong, wrong)
    best = minimize_scalar(
        lambda factor: np.logaddexp(0, rest + factor * scores).sum() - factor * target @ scores
    )
    found = best_inverse_temperature(y, np.ones(300), scores[:, None], np.full((300, 1), rest))
    assert_allclose(found, best.x, rtol=1e-5)


def test_rows_with_missing_values_are_dealt_to_folds_as_any_others(monkeypatch):
    held_out = []

    def recording(spec, source, groups, splits):
        held_out.extend(split()[1].whole("").weights for split in splits)
        return spec.fit(source, groups)

    monkeypatch.setattr("linsep.selection.temperature.fit_calibrated", recording)
    rows = TRAIN.with_columns(size=pl.when(pl.int_range(300) % 2 == 1).then("size"))
    fitted("naive-bayes", ("text", "size"), pl.concat([rows, rows]))
    fold = np.argmax(held_out, axis=0)
    assert (fold[:300] == fold[300:]).all()
    assert np.bincount(fold[:300:2]).min() > 15
