"""The outcome's order, keys, and columns that would mislead."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import linsep


def named(model, kind):
    return [name for notice in model.notices if notice.kind == kind for name in notice.columns]


@pytest.mark.parametrize("declare", [pd.Categorical, lambda v, o: pl.Series(v, dtype=pl.Enum(o))])
def test_a_declared_order_of_two_classes_holds(rng, draw, declare):
    x = rng.standard_normal(200)
    status = declare(np.where(draw(2 * x), "ill", "well"), ["well", "unknown", "ill"])
    frame = (pl if isinstance(status, pl.Series) else pd).DataFrame({"x": x, "status": status})
    model = linsep.fit(frame, "status")
    assert model.classes == ["well", "ill"]
    assert model.rule.coef[0, 0] > 0
    assert "declared order" in " ".join(model.summary().split())
    assert linsep.fit(frame, "status", positive="well").classes == ["ill", "well"]


@pytest.mark.parametrize("options", [{}, {"C": 1}, {"model": "naive-bayes"}, {"model": "lda"}])
@pytest.mark.parametrize("kind", ["number", "level", "amount", "gap"])
@pytest.mark.parametrize("n_rows", [60, 3000])
def test_a_column_that_gives_the_label_away_is_named(rng, options, kind, n_rows):
    y, noise = np.sort(rng.integers(0, 2, n_rows)), rng.random(n_rows)
    leak = {
        "number": 1 - y,
        "level": np.array(["open", "paid", "lost", "sold"])[2 * y + (noise > 0.5)],
        "amount": y * (5 + noise),
        "gap": np.where(y, noise, np.nan),
    }[kind]
    missing = {"missing": "impute"} if "model" in options else {}
    data = {"x": rng.standard_normal(n_rows) + y, "after": leak, "y": y}
    assert named(linsep.fit(data, "y", **options, **missing), "leak") == ["after"]


def test_a_strong_column_gives_nothing_away(rng):
    x = np.sort(rng.standard_normal(5000))
    y = x > 0
    y[[10, 4001]] ^= True
    assert not named(linsep.fit({"x": x, "y": y}, "y"), "leak")


def test_a_key_is_of_one_kind_however_it_is_chosen(rng):
    data = {"shop_id": rng.integers(0, 5, 300), "x": rng.random(300), "y": rng.integers(0, 2, 300)}
    for options in {}, {"features": ["shop_id"]}, {"formula": "y ~ shop_id * x"}:
        assert linsep.fit(data, "y", **options).recipe.column("shop_id").kind == "categorical"
    assert linsep.fit(data, formula="y ~ I(shop_id * 2)").recipe.column("shop_id").kind == "numeric"


def test_codes_that_get_a_slope_are_named_and_amounts_are_not(rng):
    data = {
        "postcode": rng.choice(rng.integers(10_000, 99_999, 30), 2000),
        "salary": rng.integers(20, 70, 2000) * 1000,
        "price": rng.integers(1000, 90_000, 2000),
        "gain": rng.choice([0] * 200 + [2174, 3103, 7688, 15024, 27828, 99999], 2000),
        "y": rng.integers(0, 2, 2000),
    }
    assert named(linsep.fit(data, "y"), "codes") == ["postcode"]


@pytest.mark.parametrize("n_codes", [8, 40, 300])
def test_codes_that_lie_side_by_side_are_named_and_curves_are_not(rng, n_codes):
    store, hour, age = rng.integers(0, [n_codes, 24, 60], (6000, 3)).T
    effect = rng.normal(0, 0.7, n_codes) + np.resize([0.5, -0.5], n_codes)
    score = effect[store] + np.sin(hour / 4) + np.square(age / 20 - 1.5) - 1
    data = {"store": store + 1, "hour": hour, "age": age, "y": rng.logistic(size=6000) < score}
    assert named(linsep.fit(data, "y"), "codes") == ["store"]


@pytest.mark.parametrize(("size", "expected"), [(2, ["pair"]), (50, [])])
def test_matched_sets_as_levels_are_named(rng, size, expected):
    y = np.arange(600) % 2
    data = {"pair": np.arange(600) // size, "x": rng.standard_normal(600) + y, "y": y}
    assert named(linsep.fit(data, formula="y ~ x + C(pair)"), "small-levels") == expected


def test_a_persons_age_is_no_code_in_repeated_measures(rng):
    person = np.arange(60).repeat(20)
    age, frailty = rng.integers(20, 50, 60)[person], 2 * rng.normal(size=60)[person]
    rows = pl.DataFrame({"person": person, "age": age, "y": rng.logistic(frailty) > 0})
    for options, is_named in [
        ({"formula": "y ~ age"}, True),
        ({"formula": "y ~ age", "cluster": "person"}, False),
        ({"formula": "y ~ age + (1 | person)"}, False),
    ]:
        assert any(n.kind == "codes" for n in linsep.fit(rows, **options).notices) == is_named
