import contextlib

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.interpolate import BSpline, CubicSpline

import linsep
from linsep import InputError
from linsep.features import frames
from linsep.features.formula import parse_formula
from linsep.model.recipe.expressions import evaluate, variables_in


def design_of(frame, terms, **options):
    recipe = linsep.fit(frame, formula=f"status ~ {terms}", C=1, **options).recipe
    return frames.design_of(recipe, frame).to_dense()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("y ~ a * b", "a b a:b"),
        ("y ~ b:a + a + a:b", "a b:a"),
        ("y ~ (a + b + c)^2 - a:c", "a b c a:b b:c"),
        ("y ~ a / b", "a a:b"),
        ("y ~ a:(b + c)", "a:b a:c"),
        ("y ~ . - b", "a c"),
        ("a+log( b )+I(a**2)+poly(c,3)", "a log(b) I(a^2) poly(c,3)"),
        (
            "y ~ lambda + 年齢 + उम्र + Sepal.Length + 2nd + `x+``y`",
            "lambda 年齢 उम्र Sepal.Length 2nd x+`y",
        ),
    ],
)
def test_terms_expand_as_in_r(text, expected):
    terms = parse_formula(text, ["a", "b", "c", "y"]).terms
    assert [":".join(a.label for a in term).replace(" ", "") for term in terms] == expected.split()


def test_arithmetic_has_the_usual_precedence():
    (atom,) = parse_formula("I(-a^2 + 2^-b^2 * 3 - a / b / 2 - max(a, np.log(b)))").atoms
    a, b = np.array([1.5, -2]), np.array([0.5, 3])
    expected = -(a**2) + 2 ** -(b**2) * 3 - a / b / 2 - np.maximum(a, np.log(b))
    assert_allclose(evaluate(atom.expression, {"a": a, "b": b}), expected)


@pytest.mark.parametrize(
    ("terms", "names"),
    [
        ("owner:age", "owner=false:age owner=true:age"),
        ("age + owner:age", "age age:owner=true"),
        ("0 + owner + region", "owner=false owner=true region=north region=south"),
        (
            "owner * region - 1 - region",
            "owner=false owner=true owner=false:region=north owner=true:region=north "
            "owner=false:region=south owner=true:region=south",
        ),
        ("1", ""),
    ],
)
def test_levels_are_coded_as_in_r(loans, terms, names):
    assert list(linsep.fit(loans, formula=f"status ~ {terms}").recipe.names) == names.split()


def test_polynomials_are_orthonormal_as_in_r():
    frame = pl.DataFrame({"x": [1, 2, 3, 4, 5], "status": [0, 1, 0, 1, 1]})
    expected = np.array([[-2, -1, 0, 1, 2], [2, -1, -2, -1, 2], [-1, 2, 0, -2, 1]]).T
    assert_allclose(design_of(frame, "poly(x, 3)"), expected / np.sqrt([10, 14, 10]), atol=1e-14)
    assert_allclose(design_of(frame, "poly(x, 2, raw=TRUE)")[:, 1], [1, 4, 9, 16, 25])


def test_splines_span_what_their_definitions_do(loans):
    x = loans["age"].to_numpy()
    knots = np.quantile(x, [0, 0.25, 0.5, 0.75, 1])
    natural = CubicSpline(knots, np.eye(5), bc_type="natural")(x)
    cubic = BSpline.design_matrix(x, np.r_[[knots[0]] * 3, knots, [knots[-1]] * 3], 3).toarray()
    for terms, basis in ("ns(age, 4)", natural), ("bs(age, df=6)", cubic):
        ours = np.column_stack([np.ones(400), design_of(loans, terms)])
        assert ours.shape == basis.shape
        assert_allclose(ours @ np.linalg.lstsq(ours, basis)[0], basis, atol=1e-10)


def test_gaussian_bumps_cover_the_range(loans):
    x = loans["age"].to_numpy()
    centres, gap = np.linspace(x.min(), x.max(), 3, retstep=True)
    expected = np.exp(-((x[:, None] - centres) ** 2) / (2 * gap**2))
    assert_allclose(design_of(loans, "gaussian(age, 3)"), expected)


def test_knots_count_weights_as_repeated_rows(loans):
    counts = np.arange(400) % 3 + 1
    rows = np.arange(400).repeat(counts)
    options = {"weights": "n", "weight_type": "counts"}
    weighted = design_of(loans.with_columns(n=counts), "spline(age) + poly(income)", **options)
    assert_allclose(
        weighted[rows], design_of(loans[rows], "spline(age) + poly(income)"), atol=1e-12
    )


def test_grouped_counts_equal_one_row_for_each_trial(loans):
    groups = loans.group_by("region", "owner").agg(
        good=(pl.col("status") == "good").sum(), n=pl.len()
    )
    grouped = linsep.fit(groups, formula="cbind(good, n - good) ~ region + owner").coefficients()
    single = linsep.fit(loans, formula="status ~ region + owner").coefficients()
    assert_allclose(grouped["estimate", "std_error"], single["estimate", "std_error"], rtol=1e-8)


def test_an_offset_may_be_computed(loans):
    computed = linsep.fit(loans, formula="status ~ age + offset(log(income))")
    frame = loans.with_columns(logged=pl.col("income").log())
    stored = linsep.fit(frame, "status", features="age", offset="logged")
    assert_allclose(computed.predict_proba(loans), stored.predict_proba(frame), rtol=1e-10)


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("age +", "at its end"),
        ("age income", "backticks"),
        ("age^2", r"I\(x\^2\)"),
        ("agee", "Did you mean 'age'"),
        ("log(region)", "needs numbers"),
        ("log(age - 60)", r"row \d+: log.* undefined"),
        ("poly(log(age - 60))", r"row \d+: .* undefined"),
        ("poly(age, 99)", "from 1 to 10"),
        ("rcs(x, 4)", "restricted cubic spline"),
        ("__import__('os').system('true')", "functions known"),
        ("(" * 5000 + "age" + ")" * 5000, "nests"),
        ("I(" + "+".join(["age"] * 5000) + ")", "nests"),
        ("*".join(f"x{i}" for i in range(60)), "expands"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_formula_is_refused_with_its_cause(loans, terms, message):
    with pytest.raises(InputError, match=message):
        linsep.fit(loans, formula=f"status ~ {terms}")


_PIECES = "a b y . 0 1 2 1e999 + - * / : ^ ** ( ( ) ) , ~ = ` `a` "
_PIECES += "I( log( max( poly( C( offset( cbind( df raw "
_PIECES += "> <= == ! & | %in% c( 'p' \" TRUE ns( knots Treatment( relevel( Q( splines::"


@settings(max_examples=500, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(_PIECES.split()) | st.text(max_size=2), max_size=12))
def test_any_text_is_parsed_or_refused(pieces):
    with contextlib.suppress(InputError):
        for atom in parse_formula(" ".join(pieces), ["a", "b", "y"]).atoms:
            assert variables_in(atom.expression)
