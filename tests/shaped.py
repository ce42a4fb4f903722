"""Models with every kind of local basis and random coefficients, made without an additive fit."""

from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache

import numpy as np
import polars as pl

import linsep
from linsep.features.frames import design_of
from linsep.inference.average_row import measure_training_rows
from linsep.model.recipe.expressions import call
from linsep.model.recipe.local_bases import Hats, Pooled, Steps
from linsep.model.recipe.terms import Indicators, Term
from linsep.moments.scaling import column_scaling
from linsep.sources.source import Block, MemorySource

AGE_KNOTS, AGE_CUTS = (20.0, 30.0, 45.0, 70.0), (30.0, 50.0)


def rows(n=300, seed=0, n_classes=2):
    rng = np.random.default_rng(seed)
    hours = rng.integers(-20_000, 20_000, n).tolist()
    age = np.where(rng.random(n) < 0.1, np.nan, rng.integers(15, 80, n))
    return pl.DataFrame(
        {
            "age": pl.Series(age, nan_to_null=True),
            "pay": rng.lognormal(3, 1, n),
            "city": rng.choice(["a", "b", "c's", "d"], n, p=[0.4, 0.3, 0.2, 0.1]),
            "when": [datetime(1970, 1, 1) + timedelta(hours=each) for each in hours],
            "y": rng.integers(n_classes, size=n),
        }
    )


def new_rows():
    """With values that training never saw: a new level, and a missing one in each column."""
    frame = rows(80, seed=1).drop("y")
    row = pl.int_range(pl.len())
    blanks = (pl.when(row != i).then(name).alias(name) for i, name in enumerate(frame.columns))
    return frame.with_columns(blanks).with_columns(
        city=pl.when(row == 9).then(pl.lit("z")).otherwise("city")
    )


@cache
def shaped(binned=False, n_classes=2):
    frame = rows(n_classes=n_classes)
    plain = linsep.fit(frame, "y", C=1.0)
    city = plain.recipe.column("city")
    pooled, levels = Pooled.of(city, [2, 0]), Indicators("city", city.levels, 0)
    day = Steps("weekday(when)", call("weekday", "when"), (1.0, 5.0))
    if binned:
        age, pay = Steps("age", "age", AGE_CUTS), Steps("pay", "pay", (20.0,))
        factors = [[age], [pay], [levels], [day], [age, pooled], [Steps("when", "when", ())]]
    else:
        age, pay = (
            Hats("age", "age", AGE_KNOTS),
            Hats("log(pay)", call("log", "pay"), (1.0, 3.0, 4.0)),
        )
        hour = Hats("hour(when)", call("hour", "when"), (3.0, 9.0, 17.5))
        season = Hats("yearday(when)", call("yearday", "when"), (100.0, 200.0))
        trend = Hats("when", "when", (-500.0, 0.0, 700.0))
        factors = [[age], [pay], [pooled], [hour], [season], [trend], [day]]
        factors += [[age, pay], [levels, age], [hour, day], [pooled, day]]
    terms = tuple(
        Term(":".join(getattr(f, "name", "city") for f in each), tuple(each)) for each in factors
    )
    recipe = replace(plain.recipe, terms=terms)
    coef = np.random.default_rng(2).normal(0, 0.5, (len(plain.rule.coef), recipe.n_columns))
    rule = replace(plain.rule, coef=coef)
    source = MemorySource(Block(design_of(recipe, frame), frame["y"].to_numpy()), plain.classes)
    likelihood, average = measure_training_rows(
        source, recipe, rule, lambda: column_scaling(source)
    )
    training = replace(plain.training, log_likelihood=likelihood, average_row=average)
    return replace(plain, recipe=recipe, rule=rule, training=training, posterior=None)
