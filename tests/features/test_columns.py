"""The kinds of column, and prediction by name."""

import datetime
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from polars.testing import assert_frame_equal

import linsep
from linsep.classifiers.catalogue import MODELS
from linsep.designs import Categorical
from linsep.features.builder import RecipeBuilder
from linsep.features.frames import design_of
from linsep.features.roles import roles_of
from linsep.features.table_summary import summarise_batch
from linsep.model.recipe.products import Averaged
from linsep.model.settings import Settings
from linsep.sources.source import add_up


def kinds(model):
    return {c.name: c.kind for c in (*model.recipe.columns, *model.training.left_out)}


def log_odds(model, frame):
    proba = model.predict_proba(frame)
    return np.log(proba[:, 1] / proba[:, 0])


def test_kinds_are_inferred_and_can_be_overridden(loans):
    rng = np.random.default_rng(0)
    frame = loans.with_columns(
        row=rng.permutation(400) + 1,
        week=np.arange(400),
        loan_id=rng.permutation(400) * 7 + 1000,
        code=pl.Series([f"L{i:04}" for i in range(400)]),
        branch_id=rng.integers(3, size=400),
        children=rng.integers(4, size=400),
        opened=pl.Series(rng.integers(18000, 19000, 400)).cast(pl.Date),
        country=pl.lit("NZ"),
        blank=None,
        vector=pl.Series(rng.standard_normal((400, 2))),
    )
    model = linsep.fit(frame, "status")
    assert kinds(model) == {
        **dict.fromkeys(["age", "income", "children", "week"], "numeric"),
        **dict.fromkeys(["region", "branch_id"], "categorical"),
        **dict.fromkeys(["row", "loan_id", "code"], "identifier"),
        "owner": "boolean",
        "opened": "date",
        "country": "constant",
        "blank": "empty",
        "vector": "vector",
    }
    assert all(name in model.summary() for name in frame.columns)
    chosen = linsep.fit(frame, "status", features=["row", "children"], categorical="children")
    assert kinds(chosen) == {"row": "numeric", "children": "categorical"}


def test_dates_count_days_and_vectors_count_as_their_numbers(numbers):
    numbers = numbers.with_columns(a=(pl.col("a") * 100).round() + 19000)
    day = pl.col("a").cast(pl.Int32).cast(pl.Date)
    frame = numbers.select("y", a=day, v=pl.concat_list("b", "c"))
    model, plain = linsep.fit(frame, "y", purpose="effects"), linsep.fit(numbers, "y")
    assert model.coefficients()["term"].to_list() == ["(Intercept)", "a", "v[0]", "v[1]"]
    assert_allclose(model.rule.parameters, plain.rule.parameters, rtol=1e-9)
    at_noon = frame.with_columns(pl.col("a").cast(pl.Datetime) + datetime.timedelta(hours=12))
    assert_allclose(
        log_odds(model, at_noon), log_odds(plain, numbers.with_columns(pl.col("a") + 0.5))
    )


def test_one_stray_word_leaves_a_column_numeric(loans, tmp_path):
    loans.with_columns(loans["income"].cast(str).scatter(9, "refused")).write_csv(
        tmp_path / "a.csv"
    )
    model = linsep.fit(tmp_path / "a.csv", "status", purpose="effects")
    assert (kinds(model)["income"], model.training.n_rows) == ("numeric", 399)
    assert "'refused'" in model.summary()


def test_names_that_look_alike_are_pointed_out_and_kept_apart(loans):
    frame = loans.with_columns(
        loans["region"].scatter(range(30), "North"),
        loans["status"].scatter(range(0, 400, 5), "Bad"),
    )
    model = linsep.fit(frame, "status")
    assert model.classes == ["Bad", "bad", "good"]
    messages = {notice.kind: notice.message for notice in model.notices}
    assert "'Bad' / 'bad'" in messages["similar-labels"]
    assert "'North' / 'north'" in messages["similar-levels"]


def test_the_reference_is_the_first_declared_or_sorted_level(loans):
    def terms(frame, **options):
        model = linsep.fit(frame, "status", features="region", purpose="effects", **options)
        return list(model.recipe.names)

    declared = loans.cast({"region": pl.Enum(["west", "south", "north", "east"])})
    coded = loans.with_columns(
        pl.col("region").replace_strict({"east": 10, "north": 9, "south": 11})
    )
    assert terms(loans) == ["region=north", "region=south"]
    assert terms(declared) == ["region=north", "region=east"]
    assert terms(loans, reference={"region": "north"}) == ["region=east", "region=south"]
    assert terms(coded, categorical="region") == ["region=10", "region=11"]


def test_columns_and_levels_are_matched_by_name(loans):
    model = linsep.fit(loans, "status")
    other = loans.select(reversed(loans.columns), extra=1).drop("status")
    other = other.cast({"region": pl.Enum(["south", "north", "east"]), "owner": pl.Int8})
    assert_array_equal(model.predict_proba(other), model.predict_proba(loans))
    assert model.predict_proba(loans.clear()).shape == (0, 2)
    with pytest.raises(linsep.InputError, match="'age'"):
        model.predict(loans.drop("age"))
    with pytest.raises(linsep.InputError, match="row 8: column 'age' is infinite"):
        model.predict(loans.with_columns(loans["age"].scatter(7, np.inf)))


def test_codes_are_read_as_they_were_in_training(loans, tmp_path):
    codes = loans.with_columns(pl.col("region").replace({"east": "07", "north": "7", "south": "X"}))
    model, digits = linsep.fit(codes, "status"), codes.filter(region="7")
    digits.write_csv(tmp_path / "new.csv")
    assert_array_equal(model.predict_proba(tmp_path / "new.csv"), model.predict_proba(digits))


@pytest.mark.parametrize(
    "terms", ["age + region", "region * age + owner:region", "region * spline(age, 14)"]
)
@pytest.mark.parametrize("level", ["west", None])
def test_an_unknown_level_gets_the_average_effect(loans, terms, level):
    model, rows = linsep.fit(loans, formula=f"status ~ {terms}", C=1), loans.head(5)
    shares = loans["region"].value_counts(normalize=True).iter_rows()
    average = sum(s * log_odds(model, rows.with_columns(region=pl.lit(k))) for k, s in shares)
    unknown = rows.with_columns(region=pl.lit(level, pl.String))
    with pytest.warns(linsep.LinsepWarning, match=f"'region'.*{level or 'no value'}.* 5 rows"):
        scores = log_odds(model, pl.concat([unknown, rows]))
    assert_allclose(scores, [*average, *log_odds(model, rows)], atol=1e-10)


def test_averaged_indicators_match_their_matrix():
    shares, weight = np.array([0.2, 0.3]), np.array([1.0, 2, 3, 4])
    design = Averaged(Categorical(np.array([1, -1, -1, 0]), 2), np.arange(4) == 2, shares)
    X = np.array([[0, 1], [0, 0], shares, [1, 0]])
    assert_allclose(design.to_dense(), X)
    assert_allclose(design.to_sparse().toarray(), X)
    assert_allclose(design.rmatvec(X), X.T @ X)
    assert_allclose(design.gram(weight), X.T * weight @ X)
    assert_allclose(design.squares(weight), X.T**2 @ weight)
    assert_allclose(design.take_rows(slice(2, 4)).take_columns([1]).to_dense(), X[2:, 1:])


def test_many_levels_stay_one_code_a_row():
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({"shop": rng.integers(3000, size=30_000), "y": rng.random(30_000) < 0.5})
    model = linsep.fit(frame, "y", categorical="shop", C=1)
    assert design_of(model.recipe, frame).n_values == 30_000
    assert design_of(model.recipe, frame.with_columns(-pl.col("shop"))).n_values == 30_000


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("missing", ["drop", "impute"])
def test_a_recipe_learned_in_batches_equals_that_of_the_whole(loans, seed, missing):
    rng = np.random.default_rng(seed)
    frame = loans.with_columns(
        *(loans[name].scatter(rng.choice(400, 30), None) for name in ("age", "region", "status")),
        n=rng.integers(3, size=400),
    ).sort(rng.choice(["age", "region", "status"]))
    cuts = [0, 0, 10, *sorted(rng.integers(10, 400, 4)), 400]
    batches = [frame[start:stop] for start, stop in pairwise(cuts)]
    roles = roles_of(
        Settings(formula="status ~ spline(age) + region * owner", weights="n"), frame.columns
    )

    def design(parts):
        def scan(function, *arguments):
            return add_up(function(part, *arguments) for part in parts)

        builder = RecipeBuilder(scan, roles, scan(summarise_batch, roles.plan))
        return design_of(builder.recipe(missing), frame).to_dense()

    assert_allclose(design(batches), design([frame]), atol=1e-12)


def test_a_long_frame_gives_the_fit_of_its_weighted_rows(loans):
    frame = loans.with_columns(loans["region"].scatter([1, 2, 3, 5, 8], None))
    options = {"target": "status", "purpose": "effects", "missing": "impute"}
    long = linsep.fit(pl.concat([frame] * 60), **options).coefficients()
    short = linsep.fit(frame.with_columns(n=60), weights="n", weight_type="counts", **options)
    assert_frame_equal(long, short.coefficients(), rel_tol=1e-6)


def test_a_key_is_kept_only_if_it_recurs_often(loans):
    frame = loans.with_columns(patient_id=np.arange(400) // 4, clinic_id=np.arange(400) % 8)
    found = kinds(linsep.fit(frame, "status"))
    assert (found["patient_id"], found["clinic_id"]) == ("identifier", "categorical")


@pytest.mark.filterwarnings("ignore:.*has no value")
def test_many_times_of_day_are_numbers_and_a_few_are_levels(loans, tmp_path):
    minutes = np.random.default_rng(0).integers(0, 1440, 400)
    times = [f"{minute // 60}:{minute % 60:02}" for minute in minutes]
    frame = loans.select("status", slot=pl.Series(["09:00", "13:30"] * 200))
    frame.with_columns(at=pl.Series(["9.12", *times[1:]])).write_csv(tmp_path / "times.csv")
    model = linsep.fit(tmp_path / "times.csv", "status", purpose="effects")
    assert kinds(model) == {"slot": "categorical", "at": "numeric"}
    assert "row 1, column 'at': '9.12'" in model.notices[0].message
    in_days = frame.with_columns(at=minutes / 1440)[1:]
    expected = linsep.fit(in_days, "status", purpose="effects").coefficients()
    assert_allclose(model.coefficients()["estimate"], expected["estimate"])
    new = {"slot": ["09:00"] * 3, "at": ["18:00", "18:00:00", "6:00 PM"]}
    assert_allclose(model.predict_proba(new), model.predict_proba(new | {"at": [0.75] * 3}))


def test_a_key_is_known_by_its_name_but_not_by_its_last_letters(loans):
    codes = pl.Series([f"k{i % 100}" for i in range(400)])
    model = linsep.fit(loans.with_columns(caseid=codes, lipid=codes), "status", C=1)
    assert [column.name for column in model.training.left_out] == ["caseid"]


def test_a_label_with_a_stop_after_it_is_pointed_out(loans):
    model = linsep.fit(loans.with_columns(loans["status"].scatter(0, "bad.")), "status", C=1)
    assert any(
        "'bad' / 'bad.'" in n.message or "'bad.' / 'bad'" in n.message for n in model.notices
    )


def test_interactions_of_float32_columns_are_computed_in_float64(numbers):
    single = numbers.with_columns((pl.col("a", "b") + 100).cast(pl.Float32))
    fits = [
        linsep.fit(frame, formula="y ~ a * b + I(a^2)").rule.parameters
        for frame in (single, single.cast({pl.Float32: pl.Float64}))
    ]
    assert_allclose(*fits, rtol=1e-7)


def test_compare_skips_large_covariances_unless_they_are_named(loans, monkeypatch):
    monkeypatch.setattr("linsep.api.compare._QUICK_ORDER", 3)
    monkeypatch.setattr("linsep.api.compare.MODELS", {n: MODELS[n] for n in ("logistic", "lda")})
    skipped = linsep.compare(loans, "status").row(1, named=True)
    assert (skipped["model"], skipped["log_loss"]) == ("lda", None)
    assert "name it in models" in skipped["note"]
    assert linsep.compare(loans, "status", models=["logistic", "lda"])["log_loss"].count() == 2


@pytest.mark.parametrize(
    "dtype", [pl.Float32, pl.Duration("ms"), pl.Time, pl.Decimal(5, 2), pl.Int8], ids=str
)
def test_naive_bayes_uses_two_values_of_any_type(dtype):
    values = pl.Series([0.1, 2.5] if dtype.is_float() else [1, 2]).cast(dtype)
    codes = np.arange(200) % 2
    frame = pl.DataFrame({"v": values.gather(codes), "y": codes ^ (np.arange(200) % 9 == 0)})
    proba = linsep.fit(frame, "y", model="naive-bayes").predict_proba(frame[:2])
    assert proba[0, 1] < 0.2 < 0.8 < proba[1, 1]
