"""The logistic objective, and each library's way to minimise it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import logsumexp

from benchmarks.workload import Contender, decades

CORES = len(os.sched_getaffinity(0))
PATIENCE = 100_000  # iterations: only the tolerance may stop a solver

Parameters = tuple[Any, Any]


def by_rows(data: Any) -> Any:
    """LIBLINEAR's own storage. It converts any other row by row, in Python."""
    return sparse.csr_matrix(data[0]), *data[1:]


def by_columns(data: Any) -> Any:
    """The storage of libraries that descend by coordinates."""
    X = data[0]
    return sparse.csc_matrix(X) if sparse.issparse(X) else np.asfortranarray(X), *data[1:]


@dataclass(frozen=True)
class Problem:
    """C * sum(loss) + l1_ratio * |w|_1 + (1 - l1_ratio) / 2 * |w|^2, with a free intercept.

    Each method but `objective` returns a contender that takes `(X, y)`, with labels from 0,
    and gives `(coef, intercept)`.
    """

    C: float = 1.0
    l1_ratio: float = 0.0
    fit_intercept: bool = True

    def objective(self, data: Any, parameters: Parameters) -> float:
        X, y = data
        coef = np.asarray(parameters[0], np.float64).reshape(-1, X.shape[1])
        scores = X @ coef.T + np.asarray(parameters[1], np.float64).ravel()
        if len(coef) == 1:
            loss = np.logaddexp(0, (1 - 2 * y) * scores[:, 0])
        else:
            loss = logsumexp(scores, axis=1) - scores[np.arange(len(y)), y]
        penalty = self.l1_ratio * np.abs(coef).sum() + (1 - self.l1_ratio) / 2 * (coef**2).sum()
        return loss.sum() + penalty / self.C

    def _fit(self, estimator: type, data: Any, **options: Any) -> Parameters:
        model = estimator(
            C=self.C, l1_ratio=self.l1_ratio, fit_intercept=self.fit_intercept, **options
        ).fit(*data)
        return model.coef_, model.intercept_

    def linsep(self) -> Contender:
        def run(data: Any) -> Parameters:
            from linsep import LogisticRegression

            return self._fit(LogisticRegression, data)

        return Contender("linsep", run)

    def sklearn(
        self, solver: str, ladder: Sequence[float] = decades(3, 10), **options: Any
    ) -> Contender:
        def run(data: Any, tol: float) -> Parameters:
            from sklearn.linear_model import LogisticRegression

            settings = {"solver": solver, "tol": tol, "max_iter": PATIENCE, "random_state": 0}
            return self._fit(LogisticRegression, data, **settings, **options)

        return Contender(f"scikit-learn {solver}{' dual' * options.get('dual', 0)}", run, ladder)

    def intelex(self, solver: str = "lbfgs", ladder: Sequence[float] = decades(2, 10)) -> Contender:
        def run(data: Any, tol: float) -> Parameters:
            from sklearnex.linear_model import LogisticRegression

            return self._fit(LogisticRegression, data, solver=solver, tol=tol, max_iter=PATIENCE)

        return Contender(f"intelex {solver}", run, ladder)

    def liblinear(
        self, dual: bool = False, threads: int = CORES, ladder: Sequence[float] = ()
    ) -> Contender:
        """Two classes only. Its dual solver has one thread, and penalises the intercept."""
        if dual:
            flags = "-s 7" + " -B 1" * self.fit_intercept
        else:
            flags = f"-s {6 if self.l1_ratio else 0} -m {threads}" + " -B 1 -R" * self.fit_intercept

        def run(data: Any, tol: float) -> Parameters:
            from liblinear.liblinearutil import train

            X, y = data
            model = train(y, X, f"{flags} -c {self.C} -e {tol} -q")
            weights = np.ctypeslib.as_array(model.w, (X.shape[1] + self.fit_intercept,))
            weights = weights * (1 if model.label[0] == 1 else -1)
            return weights[: X.shape[1]], weights[-1] * self.fit_intercept

        name = "LIBLINEAR" + (" dual" if dual else ", one thread" if threads == 1 else "")
        return Contender(name, run, ladder or decades(0 if dual else 2, 9), by_rows)

    def glum(self, ladder: Sequence[float] = decades(1, 9)) -> Contender:
        def run(data: Any, tol: float) -> Parameters:
            from glum import GeneralizedLinearRegressor

            model = GeneralizedLinearRegressor(
                family="binomial",
                alpha=1 / (self.C * len(data[1])),
                l1_ratio=self.l1_ratio,
                fit_intercept=self.fit_intercept,
                gradient_tol=tol,
                max_iter=1000,
            ).fit(*data)
            return model.coef_, model.intercept_

        return Contender("glum", run, ladder, by_columns)

    def skglm(self, ladder: Sequence[float] = decades(3, 10)) -> Contender:
        def run(data: Any, tol: float) -> Parameters:
            from skglm import SparseLogisticRegression

            model = SparseLogisticRegression(
                alpha=1 / (self.C * len(data[1])),
                l1_ratio=self.l1_ratio,
                fit_intercept=self.fit_intercept,
                tol=tol,
                max_iter=1000,
            ).fit(*data)
            return model.coef_, model.intercept_

        return Contender("skglm", run, ladder, by_columns)

    def snapml(self, dual: bool = True, ladder: Sequence[float] = decades(2, 9)) -> Contender:
        def run(data: Any, tol: float) -> Parameters:
            from snapml import LogisticRegression

            model = LogisticRegression(
                regularizer=1 / self.C,
                penalty="l1" if self.l1_ratio else "l2",
                dual=dual and not self.l1_ratio,
                fit_intercept=self.fit_intercept,
                tol=tol,
                max_iter=PATIENCE,
                n_jobs=CORES,
            )
            model.fit(*data)
            return model.coef_, model.intercept_ if self.fit_intercept else 0.0

        return Contender("snapml", run, ladder)

    def cyanure(self, ladder: Sequence[float] = decades(2, 8)) -> Contender:
        def run(data: Any, tol: float) -> Parameters:
            from cyanure.estimators import Classifier

            X, y = data
            model = Classifier(
                loss="logistic" if y.max() == 1 else "multiclass-logistic",
                penalty="l1" if self.l1_ratio else "l2",
                lambda_1=1 / (self.C * len(y)),
                fit_intercept=self.fit_intercept,
                tol=tol,
                max_iter=5000,
                verbose=False,
            ).fit(X, y)
            return model.coef_.T, model.intercept_ if self.fit_intercept else 0.0

        return Contender("cyanure", run, ladder)
