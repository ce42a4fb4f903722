"""The scorer gives what `Model` gives for files and frames, which it scores by other code."""

import gc
import io
import json
import pickle
import subprocess
import sys
import tracemalloc
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import shaped
from numpy.testing import assert_allclose, assert_array_equal

import linsep
from linsep import InputError, LinsepWarning, Scorer

SAVED = Path(__file__).parents[2] / "saved_models" / "format_1"
WITH_PATTERNS = SAVED / "text-designed.linsep"
PATHS = sorted(set(SAVED.glob("*.linsep")) - {WITH_PATTERNS})

pytestmark = pytest.mark.filterwarnings("ignore::linsep.LinsepWarning")


def saved_with(path):
    return json.loads(path.with_suffix(".json").read_text())


def rows_in(file):
    lines = file.read_text("utf-8").splitlines()
    if file.suffix == ".svm":
        return [line.partition(" ")[2] for line in lines]
    return list(map(json.loads, lines))


def in_bulk(model, data):
    """`Model` would give a few documents to a scorer."""
    batches = model.predictions(data).read_batches()
    return np.vstack([model.rule.proba(design, offset) for *_, design, offset in batches])


def printed_by(program, *arguments):
    command = [sys.executable, "-W", "ignore", "-c", program, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, check=False, timeout=300)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.fixture(scope="module")
def tickets():
    texts = [f"{start} {end}" for start in ("refund my money", "card stolen") for end in "abcdef"]
    rows = {"text": texts, "plan": ["pro", "free"] * 6, "team": ["refund"] * 6 + ["card"] * 6}
    return linsep.fit(rows, "team", text=["text"], C=10)


@pytest.mark.parametrize("path", PATHS, ids=lambda path: path.stem)
def test_it_equals_the_model_on_every_saved_model(path):
    saved, model, scorer = saved_with(path), linsep.load(path), Scorer(path, compiled=False)
    rows = rows_in(SAVED / saved["rows"])
    proba = scorer.predict_proba(rows)
    assert scorer.classes == model.classes
    assert_allclose(proba, model.predict_proba(SAVED / saved["rows"]), rtol=1e-9, atol=1e-12)
    assert_allclose(proba, saved["probabilities"], rtol=1e-9, atol=1e-12)
    assert scorer.predict(rows) == saved["labels"]
    if not model.recipe.target.sets:
        assert list(map(scorer.predict, rows)) == saved["labels"]


ON_NUMPY_ALONE = """
import importlib.metadata, json, pathlib, sys
others = importlib.metadata.packages_distributions().keys() - sys.stdlib_module_names
sys.modules.update(dict.fromkeys(others - {"numpy", "linsep"} - sys.modules.keys()))  # they fail
import linsep

scorers = {path: linsep.Scorer(path) for path in sys.argv[2:]}
loaded = set(sys.modules)
rows = json.loads(pathlib.Path(sys.argv[1]).read_text())
proba = {path: scorer.predict_proba(rows[path]).tolist() for path, scorer in scorers.items()}
assert loaded == set(sys.modules), set(sys.modules) - loaded
print(json.dumps(proba))
"""


def test_it_needs_only_numpy_and_imports_nothing_while_scoring(tmp_path):
    rows = {str(path): rows_in(SAVED / saved_with(path)["rows"]) for path in PATHS}
    (tmp_path / "rows").write_text(json.dumps(rows))
    for path, proba in printed_by(ON_NUMPY_ALONE, tmp_path / "rows", *PATHS).items():
        assert_allclose(proba, saved_with(Path(path))["probabilities"], rtol=1e-9, atol=1e-12)


def test_a_regular_expression_is_refused_by_name_and_the_model_still_scores_it():
    with pytest.raises(InputError, match=r"'matches\(sum\)' is a regular expression"):
        Scorer(WITH_PATTERNS)
    model = linsep.load(WITH_PATTERNS)
    for row in {"note": "I paid 12, on time!"}, {"note": "no, I paid late"}:
        assert_allclose(model.predict_proba(row), in_bulk(model, [row]))


@pytest.mark.parametrize(
    "options",
    [
        {"formula": "status ~ region * age * owner", "C": 1},
        {"formula": "status ~ region:ns(age, 3) + log(income):owner + I(age > 40):region", "C": 1},
        {"formula": "status ~ C(region):C(owner) + cut(age, c(30, 50)) + log(income)", "C": 1},
        {"target": "region", "model": "ordinal", "order": ["north", "east", "south"]},
        {"formula": "status ~ age + owner + (1 | region)"},
        {"target": "status", "model": "probit"},
        {"target": "status", "model": "qda"},
        {"target": "region", "model": "naive-bayes"},
        {"target": "region", "C": 1},
    ],
)
def test_missing_values_and_unseen_levels_pass_through_every_term(loans, rng, options):
    model = linsep.fit(loans, **options)
    rows = loans.head(60).to_dicts()
    for row in rows:
        row |= dict.fromkeys(name for name in row if rng.random() < 0.2)
        row |= {name: "new" for name in ("region", "status") if rng.random() < 0.2}
    assert_allclose(Scorer(model).predict_proba(rows), in_bulk(model, rows), atol=1e-12)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_wide_table_of_numbers_takes_every_kind_of_cell(rng, n_classes):
    frame = pl.DataFrame(rng.normal(size=(200, 20)), [f"x{j}" for j in range(20)])
    frame = frame.with_columns(
        frame["x0"].scatter(range(30), None), y=rng.integers(n_classes, size=200)
    )
    formula = f"y ~ {' + '.join(frame.columns[:-1])} + x1:x2 + I(x3 > 0)"
    model = linsep.fit(frame, formula=formula, C=1, na_values=["-999"])
    scorer, row = Scorer(model), frame.row(50, named=True)
    for name in "x0", "x1", "x9":
        for cell in 0.5, 1, True, np.float32(0.1), "0.5", None, np.nan, -999, 1e6:
            rows = [row | {name: cell}]
            assert_allclose(scorer.predict_proba(rows), in_bulk(model, rows), atol=1e-12)
    with pytest.warns(LinsepWarning, match="'x9' is far outside"):
        scorer.predict(row | {"x9": 1e6})
    with pytest.raises(InputError, match="'x9' is infinite"):
        scorer.predict(row | {"x9": 10**400})


@pytest.mark.parametrize(("binned", "n_classes"), [(False, 2), (True, 2), (False, 3)])
def test_curves_steps_and_pairs_are_scored_as_in_a_frame(binned, n_classes):
    model, frame = shaped.shaped(binned, n_classes), shaped.new_rows()
    found = Scorer(model.save()).predict_proba(frame.to_dicts())
    assert_allclose(found, model.predict_proba(frame), rtol=1e-9)


def test_it_ranks_abstains_and_gives_several_labels_as_the_model_does(loans):
    rows, model = loans.to_dicts(), linsep.fit(loans, "region", C=1)
    top = Scorer(model).predict_top(rows, k=2)
    labels, proba = zip(*(pair for pairs in top for pair in pairs), strict=True)
    expected = model.predict_top(loans, k=2)
    assert list(labels) == expected["class"].to_list()
    assert_allclose(proba, expected["probability"])
    assert Scorer(model).predict_top(rows[0], k=2) == top[0]

    tags = pl.concat_list("status", pl.when("owner").then(pl.lit("home"))).list.drop_nulls()
    tagged = linsep.fit(loans.with_columns(status=tags), "status", C=1)
    wary = replace(model, abstain_below=0.5)
    assert None in wary.predict(loans)
    for each in tagged, wary:
        assert list(map(Scorer(each.save()).predict, rows)) == list(each.predict(loans))


def test_a_cross_scores_the_pairs_that_training_saw_and_no_others(rng):
    ad = rng.integers(0, 200, 1000)
    frame = pl.DataFrame({"ad": ad, "site": (ad * 7 + rng.integers(0, 2, 1000)) % 150})
    frame = frame.with_columns(y=rng.random(1000) < 0.5)
    model = linsep.fit(frame, formula="y ~ C(ad) + C(ad):C(site)", C=1)
    assert model.recipe.terms[-1].cells is not None
    rows = frame.head(40).to_dicts()
    rows += [{"ad": a, "site": b} for a in (0, 199, 500, None) for b in (0, 149, 500, None)]
    assert_allclose(Scorer(model).predict_proba(rows), in_bulk(model, rows))


def test_the_rows_of_a_list_share_their_matched_sets(rng):
    frame = pl.DataFrame({"x": rng.normal(size=90), "pair": np.arange(90) % 30})
    frame = frame.with_columns(y=np.arange(90) < 30)
    model, rows = linsep.fit(frame, formula="y ~ x + strata(pair)"), frame.to_dicts()
    scorer = Scorer(model.save())
    rows[0]["pair"], rows[30]["pair"] = "0", 0.0
    assert_allclose(scorer.predict_proba(rows), model.predict_proba(frame))
    assert scorer.predict(rows) == model.predict(frame).tolist()
    assert scorer.predict_proba([]).shape == (0, 2)
    with pytest.raises(InputError, match="no column 'pair'"):
        scorer.predict([{"x": 1}])
    with pytest.raises(InputError, match=r"Row 2 .* every row needs a set"):
        scorer.predict([rows[0], {"x": 1}])


def test_it_opens_a_path_bytes_a_file_a_model_and_a_pickle(tickets, tmp_path):
    tickets.save(path := tmp_path / "model")
    row = {"text": "card gone", "plan": "pro"}
    sources = [path, str(path), path.read_bytes(), io.BytesIO(path.read_bytes()), tickets]
    scorers = [Scorer(source, compiled=False) for source in sources]
    for scorer in [*scorers, pickle.loads(pickle.dumps(scorers[0]))]:
        assert_allclose(scorer.predict_proba(row), in_bulk(tickets, [row])[0])


def test_one_row_gives_one_answer_and_a_list_gives_a_list(tickets):
    scorer = Scorer(tickets, compiled=False)
    assert scorer.columns == ["text", "plan"]
    assert scorer.predict("stolen card") == "card"
    assert scorer.predict(["my money", {"text": "stolen", "plan": "pro"}]) == ["refund", "card"]
    assert scorer.predict_proba("stolen").shape == (2,)
    assert scorer.predict_proba(iter(["stolen"])).shape == (1, 2)
    assert (scorer.predict_proba([]).shape, scorer.predict([])) == ((0, 2), [])
    bare = scorer.predict_proba({"text": "stolen", "plan": None, "id": 7})
    assert_array_equal(scorer.predict_proba("stolen"), bare)
    assert_array_equal(scorer.predict_proba({"Text ": "stolen", "PLAN": None}), bare)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ({"txet": "a", "plan": "pro"}, "no column 'text'.*Did you mean 'txet'"),
        ({"text": ["a", "b"], "plan": "pro"}, "list of dicts"),
        (["a", {"text": "a", "plan": ["pro"]}], "Row 2 .* column 'plan'"),
        ([3], "not a int"),
        (b"text", "not a bytes"),
        (pl.DataFrame({"text": ["a"]}), "use linsep.load"),
        ("half \ud800", "lone surrogate"),
        pytest.param("a" * 5_000_000, "more than 4,194,304 characters", id="long"),
    ],
)
def test_bad_rows_are_refused_with_their_cause(tickets, rows, message):
    with pytest.raises(InputError, match=message):
        Scorer(tickets, compiled=False).predict(rows)


def test_a_string_is_no_row_of_a_table_and_a_huge_number_is_no_probability(loans):
    scorer = Scorer(linsep.fit(loans.with_columns(pl.col("age") / 1e6), "status"))
    with pytest.raises(InputError, match=r"no text columns\. Give a dict with 'age'"):
        scorer.predict("loans.csv")
    with pytest.raises(InputError, match="too large"):
        scorer.predict(loans.row(0, named=True) | {"age": 1e308})


@pytest.mark.parametrize("data", ["card stolen", ["card stolen"], "long " * 1000])
def test_to_a_model_a_string_is_a_path_and_its_error_shows_how_to_score_text(tickets, data):
    with pytest.raises(InputError, match=r"\{'text': \[text\]\}, or call linsep.Scorer"):
        tickets.predict(data)


def test_warnings_name_the_column_and_never_the_value(loans):
    model, row = linsep.fit(loans, "status"), loans.row(0, named=True)
    for predict in Scorer(model).predict, model.predict, lambda row: model.predict([row]):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            for i in range(20):
                predict(row | {"region": f"user {i}", "age": 1000 + i, "income": None})
        assert {(each.category, each.filename) for each in caught} == {(LinsepWarning, __file__)}
        assert sorted(text.split()[0] for text in {str(each.message) for each in caught}) == [
            "'age'",
            "'income'",
            "'region'",
        ]


def test_a_row_allocates_for_its_own_features(rng):
    n = 20_000
    rows = {"user": [f"u{i // 4}" for i in range(n)], "text": [f"w{i} x{i}" for i in range(n)]}
    rows["y"] = rng.integers(0, 4, n)
    options = {"text": ["text"], "categorical": ["user"], "model": "naive-bayes"}
    model = linsep.fit(rows, "y", text_options={"char_ngram_range": None}, **options)
    for predict in Scorer(model, compiled=False).predict_proba, model.predict_proba:
        predict({"user": "new", "text": "w1"})
        tracemalloc.start()
        predict({"user": "newer", "text": "w1 x2"})
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 20_000 < model.rule.coef.nbytes / 50


def test_the_scorer_of_a_model_goes_with_it(loans):
    model = linsep.fit(loans, "status")
    model.predict(loans.row(0, named=True))
    reference = weakref.ref(model.recipe)
    del model
    gc.collect()
    assert reference() is None


@pytest.mark.parametrize("compiled", [False, True])
def test_threads_share_a_scorer(tickets, compiled):
    scorer, texts = Scorer(tickets, compiled=compiled), [f"card {i} é money" for i in range(400)]
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(scorer.predict_proba, texts))
    assert_allclose(found, in_bulk(tickets, [{"text": text, "plan": None} for text in texts]))


SERVING = """
import json, multiprocessing, sys
import linsep

model = linsep.load(sys.argv[1])
for i in range(300):
    model.predict({"text": f"my card is gone, what should I do now? {i}" * 3, "plan": "pro"})
    model.predict([{"text": f"I want my money back {i}" * 3, "plan": "pro"}])
assert "numba" not in sys.modules

scorer = linsep.Scorer(sys.argv[1])
from numba.core import event

def serve(_):
    with event.install_recorder("numba:compiler_lock") as compiling:
        labels = scorer.predict(["card stolen", "", "カード money" * 1000])
    return labels, len(compiling.buffer)

with multiprocessing.get_context("fork").Pool(1) as pool:
    print(json.dumps([serve(0), *pool.map(serve, [1])]))
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no fork")
def test_nothing_compiles_while_serving_even_after_a_fork(tickets, tmp_path):
    tickets.save(tmp_path / "model")
    parent, child = printed_by(SERVING, tmp_path / "model")
    assert parent == child
    assert (parent[0][0], parent[1]) == ("card", 0)
