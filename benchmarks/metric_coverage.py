"""How often the 95% intervals of an evaluation cover a model's true metrics.

python -m benchmarks.metric_coverage [REPEATS]
"""

import sys

import numpy as np
import polars as pl

import linsep

ROWS_OF_A_CLUSTER = 20
# Rows, what the outcome is cut at, whether the rows depend on their cluster, and the fit's design.
DESIGNS = {
    "500 rows": (500, [0.5], False, {}),
    "1,000 rows, a rare outcome": (1000, [3.2], False, {}),
    "500 rows, sampling weights": (500, [0.5], False, {"weights": "weight"}),
    "30 clusters": (600, [0.5], True, {"cluster": "unit"}),
    "10 clusters": (200, [0.5], True, {"cluster": "unit"}),
    "three classes, 30 clusters": (600, [-0.5, 1], True, {"cluster": "unit"}),
    "30 clusters, ignored": (600, [0.5], True, {}),
}


def draw(rng, n_rows, cuts, is_clustered):
    unit = np.arange(n_rows) // ROWS_OF_A_CLUSTER
    shared = 0.7 * rng.standard_normal((2, n_rows))
    seen, hidden = shared[:, unit] if is_clustered else shared
    x = seen + 0.7 * rng.standard_normal(n_rows)
    y = np.digitize(x + hidden + rng.logistic(size=n_rows), cuts)
    return pl.DataFrame({"x": x, "y": y, "unit": unit, "weight": rng.uniform(0.3, 3, n_rows)})


def coverage(rng, repeats, n_rows, cuts, is_clustered, design):
    """One model is fitted, and its metrics on a million new rows are taken as the truth."""
    model = linsep.fit(draw(rng, 1000, cuts, is_clustered), formula="y ~ x", **design)
    truth, runs = model.evaluate(draw(rng, 10**6, cuts, is_clustered)).to_dict(), []
    for _ in range(repeats):
        table = model.evaluate(draw(rng, n_rows, cuts, is_clustered)).intervals(bootstrap=200)
        runs.append(
            {name: low <= truth[name] <= high for name, _, low, high in table.drop_nulls().rows()}
        )
    return pl.DataFrame(runs, infer_schema_length=None).mean() * 100


def main(repeats=1000):
    rng, lines = np.random.default_rng(0), []
    for name, design in DESIGNS.items():
        lines.append(coverage(rng, repeats, *design).select(pl.lit(name).alias("design"), pl.all()))
    print(pl.concat(lines, how="diagonal").write_csv(float_precision=1))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
