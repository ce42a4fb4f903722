import numpy as np
import pytest
from reference import cases
from samples import plain, random_problem, source_of
from scipy import sparse
from scipy.optimize import linprog

from linsep.classifiers.glm import separation
from linsep.classifiers.glm.fit import fit_glm
from linsep.classifiers.glm.separation import find_separation
from linsep.designs import Categorical, Dense, SideBySide
from linsep.model.rules import LinearRule


def separation_of(X, y, weight=None, n_blocks=1, **options):
    return fit_glm(source_of(X, y, weight, None, n_blocks), C=np.inf, **options).separation


def verdict_by_linear_programming(X, y, fit_intercept=True):
    """Count the pairs of a row and another class that one direction can give a margin."""
    rows = np.column_stack([np.ones(len(y)), X]) if fit_intercept else X
    codes = np.eye(y.max() + 1)
    pairs = np.array(
        [
            np.outer(row, codes[own] - codes[other]).ravel()
            for row, own in zip(rows, y, strict=True)
            for other in range(len(codes))
            if other != own
        ]
    )
    n_pairs, width = pairs.shape
    n_separated = -linprog(
        np.append(np.zeros(width), -np.ones(n_pairs)),
        A_ub=sparse.hstack([-pairs, sparse.eye(n_pairs)]),
        b_ub=np.zeros(n_pairs),
        bounds=[(None, None)] * width + [(0, 1)] * n_pairs,
    ).fun
    return {0: "none", n_pairs: "complete"}.get(round(n_separated), "quasi-complete")


def small_awkward_problem(seed):
    rng = np.random.default_rng(seed)
    n_rows, n_columns, n_classes = rng.integers(12, 60), rng.integers(1, 6), rng.integers(2, 5)
    X = rng.standard_normal((n_rows, n_columns))
    X = [X, X.round(), (X > 0.8) * 1.0, np.where(rng.random(n_columns) < 0.5, X, X > 1)][seed % 4]
    scores = X @ rng.standard_normal((n_columns, n_classes)) * rng.choice([1, 3, 10])
    y = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    y[:2] = y[:2] if len(set(y)) > 1 else [0, 1]
    return X, np.unique(y, return_inverse=True)[1]


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_verdicts_agree_with_linear_programming(fit_intercept):
    seen = set()
    for seed in range(60):
        X, y = small_awkward_problem(seed)
        units = 10.0 ** np.random.default_rng(seed).integers(-6, 7, X.shape[1])
        found = separation_of(X * units, y, n_blocks=1 + seed % 2, fit_intercept=fit_intercept)
        want = verdict_by_linear_programming(X, y, fit_intercept)
        assert (found.verdict if found else "none") == want, seed
        seen.add(want)
    assert len(seen) == 3


@cases("separation_*")
def test_verdicts_agree_with_r_from_any_start(case):
    X, y, _ = case.training()
    n_scores = y.max() + 1 if y.max() > 1 else 1
    zero = LinearRule.from_parameters(np.zeros((X.shape[1] + 1, n_scores)))
    for found in (separation_of(X, y), find_separation(source_of(X, y, n_blocks=3), zero)):
        assert (found.verdict if found else "none") == case.expected["verdict"]
        if "diverging" in case.expected:
            names = [case.design()[1][column] for column in found.columns]
            limits = [{1: "+inf", -1: "-inf"}[sign] for sign in found.signs]
            assert dict(zip(names, limits, strict=True)) == case.expected["diverging"]


def test_a_column_that_separates_alone_is_the_one_named():
    X, y = plain()
    found = separation_of(np.column_stack([X, X[:, 0] / 10 - y]), y)
    assert (found.verdict, found.columns, found.signs) == ("complete", (3,), (-1,))
    assert found.undetermined.all()


@pytest.mark.parametrize("origin", [0, 1.7e9])
def test_a_rare_indicator_is_named_and_the_rest_stay_determined(origin):
    X, y = plain()
    rare = np.isin(np.arange(200), np.flatnonzero(y)[:5])
    found = separation_of(np.column_stack([X[:, 0] + origin, X[:, 1:], rare]), y)
    assert (found.verdict, found.columns, found.signs) == ("quasi-complete", (3,), (1,))
    assert found.undetermined.ravel().tolist() == [False, False, False, False, True]


def test_a_separated_class_is_named():
    x = np.concatenate([centre + np.linspace(-1, 1, 50) for centre in (0, -4, 1)])
    found = separation_of(x[:, None], np.repeat([0, 1, 2], 50))
    assert (found.verdict, found.classes, found.columns) == ("quasi-complete", (1,), (0,))
    assert found.undetermined.tolist() == [[True, False], [True, False]]


@pytest.mark.parametrize("gap", [1e-2, 1e-6])
def test_the_slightest_overlap_raises_no_alarm(gap):
    x = np.concatenate([np.arange(-50, 0), np.arange(1, 51), [gap, -gap]])[:, None]
    y = np.repeat([0, 1, 0, 1], [50, 50, 1, 1])
    assert separation_of(x, y) is None
    assert separation_of(x, y, np.append(np.ones(100), [0, 0])).verdict == "complete"


def test_more_columns_than_rows():
    X = np.random.default_rng(1).standard_normal((20, 200))
    assert separation_of(X, np.arange(20) % 2).verdict == "complete"


def test_a_single_row_decides_among_many():
    X, y = random_problem(0, 30_000, 3)
    X, y = X[np.argsort(y)], np.sort(y)
    rare = np.arange(len(y)) >= len(y) - 3
    assert separation_of(np.column_stack([X, rare]), y, n_blocks=4).columns == (3,)
    rare[7] = True
    assert separation_of(np.column_stack([X, rare]), y, n_blocks=4) is None


def test_ordinary_tall_data_needs_no_search(monkeypatch):
    monkeypatch.delattr(separation, "separating_cone")
    assert separation_of(*random_problem(0, 20_000, 5, n_classes=3)) is None


@pytest.mark.parametrize("n_classes", [2, 4])
def test_many_parameters(monkeypatch, n_classes):
    X, y = random_problem(2, 3000, 210 // (n_classes - 1), n_classes)
    # The difference of two columns rules class 0 out, on so many rows that any sample has some.
    hidden = X[:, 0] + (y > 0) * (np.arange(len(y)) % 5 == 0)
    found = separation_of(np.column_stack([X, hidden]), y)
    assert (found.verdict, found.columns) == ("quasi-complete", (0, X.shape[1]))
    monkeypatch.delattr(separation, "_overlaps")
    assert separation_of(X, y) is None


@pytest.mark.parametrize("pure_levels", [(), (5, 1100), (-1, 7)])
def test_pure_levels_among_very_many(pure_levels):
    X, y = random_problem(1, 24_000, 2)
    codes = (np.arange(len(y)) % 1201 - 1).astype(np.int32)
    y[:2402] = np.repeat([0, 1], 1201)
    y[np.isin(codes, pure_levels)] = 0
    found = separation_of(SideBySide([Dense(X), Categorical(codes, 1200)]), y)
    # Every level is measured against the reference, so its separation leaves none determined.
    levels = range(1200) if -1 in pure_levels else pure_levels
    assert (found.columns if found else ()) == tuple(level + 2 for level in levels)
