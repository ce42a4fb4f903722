"""The additive model on a tall table, beside mgcv. `additive_accuracy.py` has the real tables."""

from functools import partial
from typing import Any

import numpy as np

from benchmarks.r import in_r
from benchmarks.workload import Contender, Workload

N_COLUMNS, N_JUDGED = 30, 20_000
CURVES = (np.sin, np.abs, np.tanh, np.square, np.positive, np.zeros_like)
SMOOTHS = " + ".join(f"s(x{j})" for j in range(N_COLUMNS))
BAM = (
    f"m <- bam(y ~ {SMOOTHS}, binomial, d, discrete = TRUE, nthreads = parallel::detectCores());"
    f"head(m$fitted.values, {N_JUDGED})"
)


def true_scores(frame: Any) -> np.ndarray:
    curves = (CURVES[j % len(CURVES)](frame[f"x{j}"].to_numpy()) for j in range(N_COLUMNS))
    return 0.4 * sum(curves) - 3.6


def curved(n_rows: int) -> Any:
    """Normal columns, of which every sixth is noise."""
    import polars as pl

    rng = np.random.default_rng(0)
    frame = pl.DataFrame({f"x{j}": rng.standard_normal(n_rows) for j in range(N_COLUMNS)})
    return frame.with_columns(y=(rng.logistic(size=n_rows) < true_scores(frame)).astype(np.int8))


def fit_linsep(frame: Any, **options: Any) -> Any:
    import linsep

    return linsep.fit(frame, "y", model="additive", **options)


def error(frame: Any, result: Any) -> str:
    rows = frame.head(N_JUDGED)
    fitted = result if isinstance(result, np.ndarray) else result.predict_proba(rows)[:, 1]
    truth = 1 / (1 + np.exp(-true_scores(rows)))
    return f"{np.abs(fitted - truth).mean():.4f} from the true probability"


WITHOUT_PAIRS = Contender("linsep", partial(fit_linsep, interactions=0))
MGCV = in_r("mgcv bam(discrete=TRUE)", BAM, "library(mgcv)")


def workload(name: str, n_rows: int, about: str, *contenders: Contender) -> Workload:
    title = (
        f"Additive model, {n_rows:,} x {N_COLUMNS} ({8e-6 * n_rows * N_COLUMNS:.0f} MB), {about}"
    )
    return Workload(name, title, partial(curved, n_rows), contenders, note=error, cap=300)


WORKLOADS = [
    workload("additive", 1_000_000, "without pairs", WITHOUT_PAIRS, MGCV),
    workload("additive-tenth", 100_000, "without pairs", WITHOUT_PAIRS, MGCV),
    workload("additive-pairs", 1_000_000, "seeking pairs", Contender("linsep", fit_linsep)),
]
