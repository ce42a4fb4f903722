import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from reviews import reviews
from scipy.special import logit, softmax

import linsep
from linsep.features.frames import design_of
from linsep.pipeline.results import shares as sharing


def table(n_classes, n_rows=120):
    rng = np.random.default_rng(0)
    y = np.arange(n_rows) % n_classes
    return reviews(n_rows).select(
        "review",
        x=(y + 2 * rng.normal(size=n_rows)).round(),
        shop=rng.choice(["a", "b", "c"], n_rows),
        y=y,
    )


def totals(shares):
    sums = shares.group_by("row", "class", maintain_order=True).agg(pl.col("contribution").sum())
    return sums["contribution"].to_numpy().reshape(shares["row"].n_unique(), -1)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "settings",
    [
        {"C": 3.0},
        {"model": "naive-bayes"},
        {"ignore": ["review"]},
        {"ignore": ["review"], "model": "lda"},
        {"ignore": ["review"], "model": "least-squares"},
    ],
    ids=str,
)
def test_shares_add_up_to_the_scores(settings, n_classes, monkeypatch):
    frame = table(n_classes)
    model = linsep.fit(frame, target="y", **settings)
    scores = model.rule.scores(design_of(model.recipe, frame))
    if settings.get("model") == "naive-bayes" and n_classes > 2:
        scores -= scores.mean(axis=1, keepdims=True)
    assert_allclose(totals(model.explain(frame)), scores, atol=1e-11)
    monkeypatch.setattr(sharing, "_FEW_CELLS", 0)
    assert_allclose(totals(model.explain(frame, top=2)), scores, atol=1e-11)
    assert_allclose(totals(model.explain(frame, centre=False)), scores, atol=1e-11)


def test_from_zero_a_share_is_a_value_times_its_coefficient_and_the_largest_come_first():
    frame = table(2).drop("review").with_columns(base=0.25)
    model = linsep.fit(frame, target="y", offset="base")
    coef = dict(model.coefficients().select("term", "estimate").iter_rows())
    new = {"x": [5.0], "shop": ["b"], "base": [0.5]}
    assert model.explain(new, centre=False).rows() == [
        (0, "1", "(Intercept)", None, coef["(Intercept)"]),
        (0, "1", "(offset)", None, 0.5),
        (0, "1", "x", 5, 5 * coef["x"]),
        (0, "1", "shop=b", 1, coef["shop=b"]),
    ]
    last = model.explain(new, top=1, centre=False).row(-1)
    assert last == (0, "1", "(1 more)", None, coef["shop=b"])


def test_centred_shares_do_not_depend_on_a_columns_origin():
    frame = table(2).select("shop", "y", x=pl.col("x") + 2000)
    model = linsep.fit(frame, target="y")
    shares = model.explain({"x": [2003.0], "shop": ["a"]})
    share = (2003 - frame["x"].mean()) * model.rule.coef[0, model.recipe.names.index("x")]
    assert shares["term"].to_list() == ["(Intercept at the means)", "x", "shop=a"]
    assert shares.row(1)[3:] == pytest.approx((2003, share))


def test_gaps_are_explained_as_they_are_predicted():
    new = {"x": [None, 1.0], "shop": ["z", None], "review": [None, ""]}
    for name in ("logistic", "naive-bayes"):
        model = linsep.fit(table(3), target="y", model=name)
        with pytest.warns(linsep.LinsepWarning):
            assert_allclose(softmax(totals(model.explain(new)), axis=1), model.predict_proba(new))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_contrast_adds_up_to_the_log_odds_against_the_runner_up(n_classes):
    frame = table(n_classes).drop("review")
    model = linsep.fit(frame, target="y")
    proba = np.sort(model.predict_proba(frame))
    shares = model.explain(frame, contrast=True)
    assert_allclose(totals(shares)[:, 0], np.log(proba[:, -1] / proba[:, -2]))


def test_hashed_columns_are_named_by_the_documents_own_words():
    model = linsep.fit(reviews(100), target="label", C=10.0, text_options={"n_features": 2**16})
    new = {"review": ["it was not bad"]}
    shares = model.explain(new, top=1)
    assert shares["term"][1] in ("review[not bad]", "review[bad]")
    assert_allclose(totals(shares)[0], logit(model.predict_proba(new)[:, 1]))


def test_no_rows_give_an_empty_frame():
    model = linsep.fit(reviews(30), target="label", C=1.0)
    assert model.explain(reviews(30)[:0], top=3).shape == (0, 5)


def test_the_summary_lists_each_class_with_its_strongest_words():
    model = linsep.fit(reviews(200), target="label", C=10.0)
    found = model.strongest(5)
    assert "review[awful]" in found.filter(pl.col("class") == "bad")["term"]
    assert "review[superb]" in found.filter(pl.col("class") == "good")["term"]
    assert found["estimate"].min() == model.rule.coef.min()
    assert "review[superb]" in str(model.summary())


def test_qda_is_refused_by_name():
    frame = table(2).select("x", "y")
    with pytest.raises(linsep.InputError, match="QDA"):
        linsep.fit(frame, target="y", model="qda").explain(frame)


def test_from_a_fasttext_file_to_plain_lines_on_the_command_line(tmp_path):
    def run(*arguments, given=""):
        code = "from linsep.cli import main; main()"
        command = [sys.executable, "-X", "importtime", "-c", code, *arguments]
        done = subprocess.run(command, input=given, capture_output=True, text=True, cwd=tmp_path)
        assert done.returncode == 0, done.stderr[-500:]
        return done.stdout, done.stderr

    lines = [f"__label__{label} {text}\n" for text, label in reviews(60).iter_rows()]
    (tmp_path / "reviews.txt").write_text("".join(lines))
    run("fit", "reviews.txt", "-o", "m.linsep", "--char-ngram-range", "none", "--word", "!")

    shown, imports = run("explain", "m.linsep", "-", given="not bad at all!\x1b[2J\n")
    assert shown.startswith("Row 1: good")
    assert "text[not bad]" in shown
    assert "\x1b" not in shown
    assert "numba" not in imports
    assert "sklearn" not in imports

    output, _ = run("explain", "m.linsep", "-", "--json", given="awful, dull\n\nsuperb\n")
    records = [json.loads(line) for line in output.splitlines()]
    assert [record["prediction"] for record in records[::2]] == ["bad", "good"]
    for record in records:
        score = sum(share["contribution"] for share in record["shares"])
        assert score == pytest.approx(logit(record["probabilities"]["good"]))


def test_centred_shares_of_svmlight_rows_add_up(tmp_path):
    path = tmp_path / "rows.svm"
    path.write_text("1 1:2 3:1\n0 2:1\n1 1:1 2:1\n0 2:3 3:1\n")
    model = linsep.fit(path, C=1.0)
    shares = model.explain(path, centre=True).group_by("row", maintain_order=True)
    scores = shares.agg(pl.col("contribution").sum())["contribution"]
    assert_allclose(scores, logit(model.predict_proba(path)[:, 1]))
