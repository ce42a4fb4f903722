"""Whatever a formula, a text or a file holds, it gives a model or an InputError."""

import random
from contextlib import suppress
from functools import cache

import numpy as np
import polars as pl
import pytest

import linsep
from linsep import InputError

pytestmark = pytest.mark.filterwarnings("ignore")

COLUMNS = ["a", "b", "g", "h", "`day`", "n"]
OPERATORS = ["+", "+", "+", "-", "*", ":", "/", "^"]
COMPARISONS = [">", "<=", "==", "==", "!=", "%in%"]
VALUES = ["1", "0.5", "'p'", '"q"', "TRUE", "'2023-01-01'", "c(1, 'r')", "''", "a", "g"]
ARGUMENTS = ["knots=c(0, 1)", "Boundary.knots=c(-1, 2)", "degree=1", "Treatment('q')", "raw=T"]
NUMBERS = ["0", "1", "2", "3", "0.5", "1e308", "1e-320", "10", "99"]
FUNCTIONS = ["I", "C", "log", "exp", "sqrt", "scale", "poly", "offset", "ns", "bs", "gaussian", ""]
BREAKS = ["0", "-Inf", "Inf", "1", "1", "2.5", "-1e308", "1e-320", "'2023-01-01'", "a"]
CUT_OPTIONS = ["", "", ", right=F", ", include.lowest=T", ", c('p', 'q')", ", labels='(missing)'"]
GROUPS = ["(1 | {})", "(1 | {}/{})", "(1 | {}:{})", "({} | {})", "strata({})", "strata({}, {})"]
KNOTS = ["-1", "0", "0.5", "1", "1", "1.0000001", "9", "1e308", "1e-320", "'2023-01-01'"]
# Terms that are well formed, so that they reach the fit in each other's company.
TERMS = [
    "s({x})",
    "s({x}, k={n})",
    "ns({x}, knots=c({k}))",
    "bs({x}, knots=c({k}), degree={n})",
    "ns({x}, {n}, Boundary.knots=c(-1, 9))",
    "cut({x}, c({k}))",
    "cut({x}, c({k})):{g}",
    "I({x} > 0.5)",
    "{g} / I({x} > 1)",
    "{g} * {x}",
    "{g}",
    "{x}",
    "offset(a)",
    "(1 | {g})",
    "(1 | {g} / n)",
    "strata({g})",
]
MODELS = ["logistic"] * 4 + ["probit", "cloglog", "ordinal", "additive", "lda", "naive-bayes"]
CHARACTERS = [
    *"aZ9 '-’.\n\t\0\x1b[]",
    *"\u0301\u0323\u200d\ufe0f\ufeff\u00ad\u3099\u1100\u1161\ufdfa\U0001f44d\U0001f1ef\U0010ffff",
    *"映がｶﾞİßﬃ각กि\ud800",
]
FILES = {
    "rows.svm": b"1 1:0.5 3:2 # note\n-1 qid:1 2:1e-3\n1 1:1 2:-4\n-1 3:0.25\n" * 2,
    "rows.csv": b'y,x,g,d\n1,1.5,"a,b",2024-01-31\n0,-2,c,2024-02-01\n1,NA,c,2023-12-13\n0,4,c,\n',
    "rows.tsv": b'y\tx\tg\n1\t1,5\t"a"\n0\t2,25\tb "c\n1\t3\t"a"\n0\t4\tb\n',
    "rows.jsonl": b'{"y":1,"x":1.5,"v":[1,2],"g":"a"}\n{"y":0,"x":null,"v":[0,3],"g":"b"}\n' * 2,
    "rows.txt": b"__label__a good film\n__label__b bad film\n" * 2,
}
FRAGMENTS = [
    *(bytes([byte]) for byte in b':,;\t\n\r "#-.e09{}[]\0\xff\xe3'),
    *(
        b"nan",
        b"inf",
        b"1e999",
        b"1e308",
        b"9" * 25,
        b"67108864",
        b"null",
        b"true",
        b"\xef\xbb\xbf",
    ),
]


def escapes(attempt, seeds):
    """The first seed for each other error that `attempt` raises. Some attempts must succeed."""
    escaped, n_done = {}, 0
    for seed in seeds:
        try:
            with suppress(InputError):
                attempt(random.Random(seed))
                n_done += 1
        except (Exception, pl.exceptions.PanicException) as error:
            escaped.setdefault(repr(error)[:80], seed)
    assert n_done > len(seeds) / 20
    return escaped


def expression(rng, depth):
    if depth == 0 or rng.random() < 0.25:
        return rng.choice(COLUMNS if rng.random() < 0.85 else [*NUMBERS, "."])
    inner = expression(rng, depth - 1)
    if rng.random() < 0.2:
        return f"{rng.choice(['I', 'I', 'C', ''])}({condition(rng, depth - 1)})"
    if rng.random() < 0.15:
        breaks = ", ".join(rng.choices(BREAKS, k=rng.randint(1, 3)))
        return f"cut({inner}, c({breaks}){rng.choice(CUT_OPTIONS)})"
    if rng.random() < 0.05:
        return f"s({inner}{rng.choice(['', ', k=4', ', 0', ', by=g'])})"
    if rng.random() < 0.5:
        return f"{inner} {rng.choice(OPERATORS)} {expression(rng, depth - 1)}"
    size = f", {rng.choice([*NUMBERS, *ARGUMENTS])}" if rng.random() < 0.25 else ""
    return f"{rng.choice(FUNCTIONS)}({inner}{size})"


def condition(rng, depth):
    if depth and rng.random() < 0.4:
        left, right = condition(rng, depth - 1), condition(rng, depth - 1)
        return f"{left} {rng.choice(['&', '|', '& !'])} {right}"
    return f"{expression(rng, depth)} {rng.choice(COMPARISONS)} {rng.choice(VALUES)}"


@cache
def table():
    numbers = np.random.default_rng(0)
    return pl.DataFrame(
        {
            "y": numbers.integers(2, size=40),
            "a": numbers.normal(size=40),
            "b": pl.Series(numbers.lognormal(size=40)).scatter(0, None),
            "g": numbers.choice(["p", "q", "r"], 40),
            "h": numbers.random(40) < 0.5,
            "day": pl.Series(numbers.integers(19_000, 20_000, 40)).cast(pl.Date),
            "n": numbers.integers(1, 4, 40),
        }
    )


def fit_a_formula(rng):
    outcome = rng.choice(["y", "y", "y", "C(y)", "cbind(y, n - y)", condition(rng, 0)])
    formula = f"{outcome} ~ {expression(rng, 3)}"
    if rng.random() < 0.25:
        groups = rng.choice(GROUPS).format(*rng.choices(COLUMNS, k=2))
        formula += f" {rng.choice(OPERATORS)} {groups}"
    if rng.random() < 0.2:
        place = rng.randrange(len(formula))
        formula = formula[:place] + rng.choice([*"()`~,=!&\"'", *CHARACTERS]) + formula[place + 1 :]
    check_fit(formula, **rng.choice([{}, {"C": 1}]))


def fit_special_terms(rng):
    terms = [
        template.format(
            x=rng.choice(["a", "a", "b", "b", "n", "day", "log(b)", "a * 1e300", "h", "I(h * a)"]),
            g=rng.choice(["g", "g", "h", "n", "b", "day"]),
            n=rng.choice([1, 3, 3, 5, 30]),
            k=", ".join(rng.sample(KNOTS, rng.choice([1, 1, 2]))),
        )
        for template in rng.choices(TERMS, k=rng.randint(1, 3))
    ]
    outcome = rng.choice(["y", "y", "y", "n", "I(n > 1)", "cbind(y, n - y)"])
    options = {"model": rng.choice(MODELS), "missing": rng.choice(["auto", "drop", "impute"])}
    check_fit(f"{outcome} ~ {' + '.join(terms)}", **options)


def check_fit(formula, **options):
    """A model that was fitted can be saved, and its file scores single rows alike."""
    model = linsep.fit(table(), formula=formula, **options)
    assert model.summary()
    assert np.isfinite(model.predict_proba(table())).all()
    try:
        scorer = linsep.Scorer(model.save())
    except InputError as error:
        raise AssertionError(f"{formula}: {error}") from error
    new = table().head(8)
    new = new.with_columns(new[name].scatter(row, None) for row, name in enumerate(new.columns))
    new = new.with_columns(new["g"].scatter(7, "unseen"))
    proba = model.predict_proba(new)
    assert np.allclose(scorer.predict_proba(new.to_dicts()), proba, atol=1e-6), formula


def count_ngrams(rng):
    documents = ["".join(rng.choices(CHARACTERS[:-1], k=rng.randrange(30))) for _ in range(3)]
    documents[0] += rng.choice(CHARACTERS) * rng.choice([1, 40])
    if rng.random() < 0.1:
        documents[1] = rng.randbytes(4)
    vectorizer = linsep.TextVectorizer(
        analyzer=rng.choice(["word", "char", "char_wb"]),
        ngram_range=(1, rng.randint(1, 4)),
        lowercase=rng.random() < 0.5,
    )
    fitted = vectorizer.fit_transform(documents)
    assert len(vectorizer.get_feature_names_out()) == fitted.shape[1]
    assert np.allclose(vectorizer.transform(documents).toarray(), fitted.toarray())


def fit_a_file(path, rng):
    content = FILES[path.name]
    for _ in range(rng.randint(1, 3)):
        place = rng.randrange(len(content) + 1)
        content = content[:place] + rng.choice(FRAGMENTS) + content[place + rng.randrange(3) :]
    path.write_bytes(content)
    model = linsep.fit(path, None if path.suffix in (".svm", ".txt") else "y", C=1)
    assert model.summary()
    assert np.isfinite(model.predict_proba(path)).all()


def test_formulas(seeds):
    assert not escapes(fit_a_formula, seeds(200))


def test_special_terms(seeds):
    assert not escapes(fit_special_terms, seeds(60))


def test_texts(seeds):
    assert not escapes(count_ngrams, seeds(150))


@pytest.mark.parametrize("name", FILES)
def test_files(name, seeds, tmp_path):
    assert not escapes(lambda rng: fit_a_file(tmp_path / name, rng), seeds(40))


@pytest.mark.parametrize("formula", ["y ~ I(g)", "y ~ I(g):x"])
def test_levels_are_no_arithmetic(formula):
    with pytest.raises(InputError, match="needs numbers"):
        linsep.fit({"y": [0, 1], "x": [1, 2], "g": ["a", "b"]}, formula=formula)


@pytest.mark.parametrize("term", ["s(h)", "s(h * a)", "s(a * (g == 'p'))"])
def test_a_smooth_term_takes_no_levels(term):
    with pytest.raises(InputError, match="needs numbers"):
        linsep.fit(table(), formula=f"y ~ {term}")


def test_an_additive_model_keeps_arithmetic_on_levels_straight():
    check_fit("y ~ a + I(h * b)", model="additive")


@pytest.mark.parametrize("missing", ["auto", "drop", "impute"])
def test_naive_bayes_scores_an_unseen_level_alike_in_bulk_and_singly(missing):
    check_fit("y ~ a + g", model="naive-bayes", missing=missing)


@pytest.mark.parametrize("by", [None, "h"])
def test_matched_sets_of_one_class_cannot_be_evaluated(by):
    model = linsep.fit(table(), formula="y ~ a + strata(g)")
    with pytest.raises(InputError, match="both a case and a control"):
        model.evaluate(table().filter(y=1), by=by)


@pytest.mark.parametrize("others", ["g", "s(a) + g"])
def test_a_term_of_one_level_adds_nothing_for_a_missing_value(others):
    rows = table().with_columns(pl.col("b").fill_null(1))
    model = linsep.fit(rows, formula=f"y ~ cut(b, c(0)) + {others}")
    known, missing = linsep.Scorer(model).predict_proba(
        [{"a": 0, "g": "q", "b": b} for b in (1, None)]
    )
    assert np.allclose(known, missing)
    assert "cut(b, c(0))" in model.summary()


@pytest.mark.parametrize(("ending", "cause"), [(b'"', "does not end"), (b"\r1", "has 1 cell")])
def test_a_file_cut_off_at_an_odd_place(tmp_path, ending, cause):
    (tmp_path / "cut.csv").write_bytes(b"y,x\n0,1\n1,2\n" + ending)
    with pytest.raises(InputError, match=f"line 4.* {cause}"):
        linsep.fit(tmp_path / "cut.csv", "y")


def test_a_column_without_a_name_and_labels_beyond_64_bits(tmp_path):
    (tmp_path / "odd.jsonl").write_text(f'{{"y":0,"":1}}\n{{"y":{10**25},"":2}}\n')
    model = linsep.fit(tmp_path / "odd.jsonl", "y", C=1)
    assert model.predict({"": [0, 3]}).tolist() == ["0", str(10**25)]
