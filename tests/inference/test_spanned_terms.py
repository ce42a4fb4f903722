"""A term's test is of what it adds to all the others, whatever their order."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import linsep
from linsep.objective import information


def pupils(n_classes=2, n_rows=900):
    rng = np.random.default_rng(0)
    school, x, z = rng.integers(9, size=n_rows), *rng.normal(size=(2, n_rows))
    score = x + z / 4 + school % 3 / 2 + rng.logistic(size=n_rows)
    return pl.DataFrame(
        {
            "x": x,
            "z": z,
            "far": 1e6 + 1000 * x,
            "school": [f"s{k}" for k in school],
            "district": [f"d{k // 3}" for k in school],
            "w": rng.uniform(0.5, 2, n_rows),
            "y": np.digitize(score, [0, 1.5][: n_classes - 1]),
        }
    )


@pytest.mark.parametrize(
    ("n_classes", "options", "test"),
    [
        (2, {}, "lr"),
        (3, {}, "lr"),
        (2, {}, "wald"),
        (3, {}, "wald"),
        (2, {"penalty": "firth"}, "lr"),
        (2, {"weights": "w"}, "wald"),
    ],
)
def test_each_term_tests_as_it_would_if_it_came_last(n_classes, options, test):
    frame, terms = pupils(n_classes), ["school", "x", "z", "district", "poly(far, 2)"]

    def tests(order):
        model = linsep.fit(frame, formula=f"y ~ {' + '.join(order)}", **options)
        return model.tests(frame, test=test)

    got = tests(terms)
    expected = pl.concat(tests(sorted(terms, key=term.__eq__))[-1] for term in terms)
    assert got["df"].to_list() == [df * (n_classes - 1) for df in (6, 0, 1, 0, 1)]
    assert_allclose(got["statistic"], expected["statistic"], rtol=1e-5)


def test_the_likelihood_ratio_is_that_of_the_two_fits():
    frame = pupils()
    small, large = (
        linsep.fit(frame, formula=f"y ~ {f}") for f in ("district", "school + district")
    )
    fall = small.estimates.statistics.deviance - large.estimates.statistics.deviance
    assert large.tests(frame).row(0)[:3] == ("school", 6, pytest.approx(fall))


def test_of_two_copies_the_one_that_was_fitted_keeps_its_test():
    frame = pupils()
    alone, twice = (linsep.fit(frame, formula=f"y ~ {f}").tests(frame) for f in ("x", "x + far"))
    assert twice["df"].to_list() == [1, 0]
    assert twice["statistic"][0] == pytest.approx(alone["statistic"][0])


def test_a_column_of_very_many_levels_tests_alike(monkeypatch):
    frame, formula = pupils(), "y ~ school + x + district"
    expected = linsep.fit(frame, formula=formula).tests(frame, test="wald")
    monkeypatch.setattr(information, "MANY_LEVELS", 5)
    model = linsep.fit(frame, formula=formula)
    assert model.estimates.covariance.diagonal.any()
    assert_allclose(model.tests(frame, test="wald")["statistic"], expected["statistic"])


def test_without_the_rows_only_the_terms_in_doubt_go_untested():
    model = linsep.fit(frame := pupils(), formula="y ~ x + z + poly(x, 2)")
    with pytest.warns(linsep.LinsepWarning, match="training rows"):
        table = model.tests(test="wald")
    assert table.row(0) == ("x", None, None, None)
    assert table[1:].equals(model.tests(frame, test="wald")[1:])
