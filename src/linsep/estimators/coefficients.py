"""The table of coefficients for `LogisticRegression`."""

from typing import Any

import numpy as np
from sklearn.base import clone

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.base.notices import warn
from linsep.classifiers.glm.fit import GlmFit
from linsep.classifiers.specs.glm import Glm
from linsep.estimators.weight_types import weight_type_of
from linsep.model.rules import LinearRule
from linsep.sources.source import Block, Source, add_up


class CoefficientTable:
    def coefficients(
        self: Any,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        offset: Any = None,
        *,
        cov: str | None = None,
        cluster: Any = None,
        weight_type: str = "auto",
        interval: str | None = None,
        level: float = 0.95,
    ) -> Any:
        """Return an unpenalised fit's estimates, standard errors, intervals and odds ratios.

        Parameters
        ----------
        X, y, sample_weight, offset
            What was given to `fit`. An estimator keeps no rows, and refuses others.
        cov, interval, level
            As for `Model.coefficients`.
        cluster : array-like of shape (n_samples,), optional
            Equal values mark rows that depend on each other.
        weight_type : {"auto", "counts", "sampling"}
            What `sample_weight` means, as for `linsep.fit`.

        Returns
        -------
        polars.DataFrame
            The same table as `Model.coefficients`.
        """
        from linsep.inference.analysis import Analysis, check_interval
        from linsep.inference.estimates import estimate
        from linsep.inference.table import coefficient_table

        rule = self._fitted_rule()
        check_interval(interval)
        if np.inf != (penalty := self._penalty()).C:
            raise InputError("A penalised fit has no standard errors: fit with C=np.inf.")
        if self.class_weight is not None:
            raise InputError("Class weights make standard errors meaningless: fit without them.")

        with clone(self)._training(X, y, sample_weight, offset) as source:
            if source.n_columns != self.n_features_in_ or [*source.classes] != [*self.classes_]:
                raise InputError("These are not the columns and classes that were fitted.")
            source.weight_type, notices = weight_type_of(source, weight_type)
            warn(notices)
            # A table is read to six digits, which takes the objective to twelve.
            spec = Glm(
                penalty=penalty, bounds=self.bounds, fit_intercept=self.fit_intercept, tol=1e-12
            )
            fit = spec.fit(source, start=rule)
            method = "firth" if penalty.kind == "firth" else "likelihood"
            if not _was_optimal(rule, fit, method, self.tol):
                raise InputError(
                    "The coefficients do not maximise the likelihood of these rows. Pass the "
                    "training rows, and check that the fit converged."
                )
            estimates = estimate(source, fit, method=method, fit_intercept=self.fit_intercept)
            clusters = None if cluster is None else _clusters(source, np.asarray(cluster))
            analysis = Analysis(source, fit.rule, estimates)
            estimates = analysis.revised(cov, clusters, interval, level)
        names = [name if isinstance(name, str) else f"x{name}" for name in source.names]
        return coefficient_table(
            fit.rule, estimates, names, self.classes_, level=level, has_intercept=self.fit_intercept
        )


def _was_optimal(rule: LinearRule, refit: GlmFit, method: str, tol: float) -> bool:
    """Whether a fit that started from the rule found nothing better."""
    if method == "firth":  # which has starts of its own, and always ends at full precision
        return np.allclose(rule.parameters, refit.rule.parameters, rtol=1e-6)
    first, least = refit.history[0].objective, refit.history[-1].objective
    is_complete = refit.separation and refit.separation.verdict == "complete"
    return bool(first - least <= (np.log(2) if is_complete else 10 * max(tol, 1e-8) * least))


def _clusters(source: Source, cluster: Array) -> Any:
    if cluster.shape != (source.n_rows,):
        raise InputError(f"cluster must hold one value for each of the {source.n_rows:,} rows.")
    import polars as pl

    from linsep.inference.clusters import ClusterScores

    numbers = np.unique(cluster, return_inverse=True)[1]

    def scores_in(block: Block, rule: LinearRule, bread: Any) -> ClusterScores:
        present, places = np.unique(numbers[block.start :][: block.n_rows], return_inverse=True)
        keys = pl.DataFrame({"stratum": None, "cluster": present})
        return ClusterScores.of(block, keys, places, rule, bread)

    return lambda *fit: add_up(scores_in(block, *fit) for block in source.blocks())
