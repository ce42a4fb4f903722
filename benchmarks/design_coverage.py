"""How often 95% intervals cover the truth under clusters and surveys.

python -m benchmarks.design_coverage [REPEATS]
"""

import sys

import numpy as np
import polars as pl
from scipy.special import expit, ndtr

import linsep

SLOPES = {"x": 0.5, "treated": 0.7}
INTERCEPT, CORRELATION, ROWS_OF_A_CLUSTER = -1.0, 0.2, 40
DESIGNS = {
    "10 clusters": (10, {"cluster": "unit"}),
    "30 clusters": (30, {"cluster": "unit"}),
    "100 clusters": (100, {"cluster": "unit"}),
    "survey, 15 strata of 2": (30, {"cluster": "unit", "strata": "stratum", "weights": "weight"}),
    "survey, 50 strata of 2": (100, {"cluster": "unit", "strata": "stratum", "weights": "weight"}),
    "30 clusters, ignored": (30, {}),
}


def risk(x, treated):
    return expit(INTERCEPT + SLOPES["x"] * x + SLOPES["treated"] * treated)


def draw(rng, n_clusters, is_survey):
    """A Gaussian copula ties a cluster's outcomes together and leaves each row's risk logistic.

    Half the clusters are treated. A survey keeps every case and 40% of the others.
    """
    unit = np.arange(n_clusters).repeat(ROWS_OF_A_CLUSTER)
    x, treated = rng.standard_normal(len(unit)), rng.permutation(n_clusters)[unit] % 2
    shared, own = rng.standard_normal(n_clusters)[unit], rng.standard_normal(len(unit))
    y = ndtr(CORRELATION**0.5 * shared + (1 - CORRELATION) ** 0.5 * own) < risk(x, treated)
    chance = np.where(y | (not is_survey), 1, 0.4)
    columns = {"y": y, "x": x, "treated": treated, "unit": unit, "stratum": unit // 2}
    return pl.DataFrame(columns | {"weight": 1 / chance}).filter(rng.random(len(y)) < chance)


def covered(rows, design):
    model = linsep.fit(rows, formula="y ~ x + treated", **design)
    x, weight = rows["x"].to_numpy(), rows["weight"].to_numpy()
    tables = {
        "a row's slope": (model.coefficients(terms="x"), SLOPES["x"]),
        "a cluster's slope": (model.coefficients(terms="treated"), SLOPES["treated"]),
        "contrast": (
            model.contrast({"x": 1, "treated": 1}, {"x": 0, "treated": 0}),
            sum(SLOPES.values()),
        ),
        "risk ratio": (
            model.effects(rows, "treated", scale="risk_ratio"),
            weight @ risk(x, 1) / (weight @ risk(x, 0)),
        ),
    }
    found = {k: t["ci_low"][0] < truth < t["ci_high"][0] for k, (t, truth) in tables.items()}
    curved = linsep.fit(rows, formula="y ~ ns(x, 3) + treated", **design)
    return found | {"true line kept": linsep.anova(model, curved)["p_value"][0] > 0.05}


def main(repeats=1000):
    rng, lines = np.random.default_rng(0), []
    for name, (n_clusters, design) in DESIGNS.items():
        runs = [covered(draw(rng, n_clusters, "weights" in design), design) for _ in range(repeats)]
        lines.append(pl.DataFrame(runs).mean().select(pl.lit(name).alias("design"), pl.all()))
    print(pl.concat(lines).write_csv(float_precision=3))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
