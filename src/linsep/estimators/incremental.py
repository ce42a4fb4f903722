"""Estimators that can learn from one batch of rows after another."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np

from linsep.base.arrays import Array
from linsep.base.checks import check_number
from linsep.base.errors import InputError
from linsep.base.notices import listed
from linsep.classifiers.fit import Fit
from linsep.classifiers.gaussian.covariance import blas_for
from linsep.estimators.base import Classifier
from linsep.sources.source import Source, add


class Incremental(Classifier):
    @contextmanager
    def _batch(self, X: Any, y: Any, classes: Any, sample_weight: Any) -> Iterator[Source]:
        """Yield the rows of one call of `partial_fit`."""
        known = vars(self).get("classes_")
        if known is None and classes is None:
            raise InputError("classes must be passed on the first call to partial_fit.")
        if known is None and len(np.unique(classes)) < 2:
            raise InputError("A classifier needs at least 2 classes, but classes has only one.")
        if not (known is None or classes is None or np.array_equal(np.unique(classes), known)):
            raise InputError(
                f"classes={listed(list(classes))} is not the same as on the last call to "
                f"partial_fit, when it was {listed(known.tolist())}."
            )
        if isinstance(getattr(self, "class_weight", None), str):
            raise InputError(
                "class_weight='balanced' needs all rows at once, so partial_fit cannot use it. "
                "Give a dictionary of weights."
            )
        classes = classes if known is None else known
        with self._training(X, y, sample_weight, classes=classes, reset=known is None) as source:
            yield source


class Summarising(Incremental):
    """Fits from a summary of the rows. Summaries add up, so `partial_fit` is exact."""

    _fit_finds_non_finite = True
    _summary: Any

    def _summarise(self, source: Source) -> Any:
        raise NotImplementedError

    def _solve(self, summary: Any, source: Source) -> Fit:
        """Set the fitted attributes. Only the source's classes and names may be used."""
        raise NotImplementedError

    def _fit(self, source: Source) -> Fit:
        summary = self._summarise(source)
        fit = self._solve(summary, source)
        self._summary = summary  # only now, so that a refused fit leaves the last one's
        return fit

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. A row of weight w counts as w rows."""
        with self._training(X, y, sample_weight) as source, blas_for(source.n_columns):
            fit = self._fit(source)
        self._adopt(fit)
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add rows. The result is that of `fit` on all rows so far, however they were divided.

        The first call must list all `classes`.
        """
        is_first = "classes_" not in vars(self)
        if not is_first and self._summary is None:
            raise InputError(
                "A fit of so many columns keeps no moments to add rows to. Call fit with all rows."
            )
        with self._batch(X, y, classes, sample_weight) as source:
            summary = self._summarise(source)
            summary = summary if is_first else add(self._summary, summary)
            fit = self._solve_so_far(summary, source)
        self._summary = summary
        if fit is not None:
            self._adopt(fit)
        return self

    def _solve_so_far(self, summary: Any, source: Source) -> Fit | None:
        return self._solve(summary, source)


class Generative(Classifier):
    """Models p(x | C_k), and so can make up rows."""

    def _priors(self) -> Array:
        raise NotImplementedError

    def _draw(self, label: Array, rng: np.random.Generator) -> Array:
        raise NotImplementedError

    def sample(self, n_samples: int = 1, random_state: Any = None) -> tuple[Array, Array]:
        """Draw classes by their priors, and then rows from each class. Return X and y."""
        self._fitted_rule()
        check_number(n_samples, "n_samples", whole=True)
        rng = np.random.default_rng(random_state)
        label = rng.choice(len(self.classes_), n_samples, p=self._priors())
        return self._draw(label, rng), self.classes_[label]
