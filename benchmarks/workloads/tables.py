"""From a frame or a file to a model: `linsep.fit` and the command line."""

import atexit
import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import datasets
from benchmarks.workload import Contender, Workload, decades

PENGUINS = Path(__file__).resolve().parents[2] / "examples" / "penguins.csv"


def standardised(frame: Any) -> Any:
    """With unit variances, a penalty on standardised columns is the peers' penalty too."""
    numbers = frame.select_dtypes(float)
    return frame.assign(**((numbers - numbers.mean()) / numbers.std(ddof=0)))


def flights_frame() -> Any:
    frame = datasets.flights().to_pandas().rename(columns={"late": "y"})
    return standardised(frame.astype(dict.fromkeys(datasets.FLIGHT_CATEGORIES, "category")))


def shops_frame(n_rows: int = 1_000_000, n_levels: int = 10_000) -> Any:
    import pandas as pd

    rng = np.random.default_rng(0)
    shop, numbers = rng.integers(n_levels, size=n_rows), rng.standard_normal((n_rows, 3))
    score = 0.5 * rng.standard_normal(n_levels)[shop] + numbers @ [0.5, -0.5, 0.2]
    frame = pd.DataFrame(numbers, columns=["a", "b", "c"])
    frame["shop"] = pd.Categorical.from_codes(shop, [f"shop {i}" for i in range(n_levels)])
    return standardised(frame.assign(y=(rng.logistic(size=n_rows) < score).astype(int)))


def as_strings(frame: Any) -> Any:
    import polars as pl

    return pl.from_pandas(frame).cast({pl.Categorical: pl.String})


def fit_linsep(frame: Any) -> Any:
    import linsep

    model = linsep.fit(frame, "y", C=1)
    return model.rule.coef, lambda rows: model.predict_proba(rows)[:, 1]


def fit_glum(frame: Any, tol: float) -> Any:
    from glum import GeneralizedLinearRegressor

    model = GeneralizedLinearRegressor(
        family="binomial", alpha=1 / len(frame), l1_ratio=0, gradient_tol=tol, max_iter=1000
    ).fit(frame.drop(columns="y"), frame["y"])
    return model.coef_, lambda rows: model.predict(rows.drop(columns="y"))


def fit_sklearn(solver: str, frame: Any, tol: float) -> Any:
    from sklearn.compose import make_column_selector, make_column_transformer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder

    encoder = make_column_transformer(
        (OneHotEncoder(), make_column_selector(dtype_include="category")),
        ("passthrough", make_column_selector(dtype_include=float)),
        sparse_threshold=1,
    )
    classifier = LogisticRegression(solver=solver, tol=tol, max_iter=100_000)
    model = make_pipeline(encoder, classifier).fit(frame, frame["y"])
    return classifier.coef_, lambda rows: model.predict_proba(rows)[:, 1]


def ridge_objective(frame: Any, result: Any) -> float:
    coef, predict = result
    proba = predict(frame)
    return -np.log(np.where(frame["y"], proba, 1 - proba)).sum() + np.square(coef).sum() / 2


def process(*arguments: Any) -> int:
    """Run Python to its end, and return its peak memory in bytes."""
    child = subprocess.Popen(
        [sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise subprocess.CalledProcessError(status, child.args)
    return usage.ru_maxrss * 1024


def peak(_: Any, n_bytes: int) -> str:
    return f"peak {n_bytes / 1e6:,.0f} MB"


SKLEARN_FIT = """
import pickle, sys, pandas
from sklearn.linear_model import LogisticRegression
table = pandas.read_csv(sys.argv[1]).dropna()
X = pandas.get_dummies(table.drop(columns="sex"), drop_first=True)
model = LogisticRegression(solver="newton-cholesky").fit(X, table["sex"])
with open(sys.argv[2], "wb") as file:
    pickle.dump(model, file)
"""
SKLEARN_PREDICT = """
import pickle, sys, pandas
with open(sys.argv[1], "rb") as file:
    model = pickle.load(file)
X = pandas.get_dummies(pandas.read_csv(sys.argv[2]))[model.feature_names_in_]
pandas.DataFrame(model.predict_proba(X.fillna(X.mean()))).to_csv(sys.stdout)
"""
STATSMODELS_SUMMARY = """
import sys, pandas, statsmodels.formula.api as smf
formula = "late ~ carrier + origin + dest + C(month) + C(hour) + distance + day"
print(smf.logit(formula, pandas.read_csv(sys.argv[1])).fit().summary())
"""


def linsep_fit(path: Path) -> int:
    return process("-m", "linsep", "fit", PENGUINS, "--target", "sex", "-o", path)


def sklearn_fit(path: Path) -> int:
    return process("-c", SKLEARN_FIT, PENGUINS, path)


def model_files() -> dict[str, Path]:
    folder = Path(tempfile.mkdtemp(prefix="linsep-benchmark-"))
    atexit.register(shutil.rmtree, folder)
    return {"linsep": folder / "penguins.linsep", "sklearn": folder / "penguins.pickle"}


def saved_by(fit: Any, name: str, files: dict[str, Path]) -> Path:
    fit(files[name])
    return files[name]


def flights_summary(path: Path) -> int:
    flags = "--target", "late", "--categorical", "month,hour", "--purpose", "effects"
    return process("-m", "linsep", "fit", path, *flags)


OURS = [
    Contender("linsep", fit_linsep),
    Contender("linsep, from Polars strings", fit_linsep, prepare=as_strings),
]

WORKLOADS = [
    Workload(
        "flights-frame",
        "327,346 flights in a pandas frame with 5 categorical columns, C=1",
        flights_frame,
        [*OURS, Contender("glum", fit_glum, decades(3, 9))],
        ridge_objective,
    ),
    Workload(
        "many-levels",
        "1,000,000 rows in a pandas frame, one column of 10,000 levels, C=1",
        shops_frame,
        [
            *OURS,
            Contender("scikit-learn newton-cg", partial(fit_sklearn, "newton-cg"), decades(5, 9)),
        ],
        ridge_objective,
    ),
    Workload(
        "flights-summary",
        "From the flights CSV to a table with standard errors, whole process",
        datasets.flights_csv,
        [
            Contender("linsep", flights_summary),
            Contender("pandas and statsmodels", partial(process, "-c", STATSMODELS_SUMMARY)),
        ],
        note=peak,
        warm_up=None,
        cap=90,
        memory=False,
    ),
    Workload(
        "command-fit",
        "Fit and save the penguins CSV, whole process",
        model_files,
        [
            Contender("linsep", lambda files: linsep_fit(files["linsep"])),
            Contender("pandas and scikit-learn", lambda files: sklearn_fit(files["sklearn"])),
        ],
        memory=False,
    ),
    Workload(
        "command-predict",
        "Load a model and score the penguins CSV, whole process",
        model_files,
        [
            Contender(
                "linsep",
                lambda path: process("-m", "linsep", "predict", path, PENGUINS),
                prepare=partial(saved_by, linsep_fit, "linsep"),
            ),
            Contender(
                "pandas and scikit-learn",
                lambda path: process("-c", SKLEARN_PREDICT, path, PENGUINS),
                prepare=partial(saved_by, sklearn_fit, "sklearn"),
            ),
        ],
        memory=False,
    ),
]
