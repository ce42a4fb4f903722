"""Logistic regression that chooses its own penalty, as a scikit-learn estimator."""

from dataclasses import KW_ONLY, replace
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.metrics import get_scorer
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import get_routing_for_object

from linsep.base.arrays import Array
from linsep.base.blas import serial_blas
from linsep.base.errors import InputError
from linsep.base.notices import Notice, listed
from linsep.classifiers.fit import Fit
from linsep.classifiers.specs.glm import Glm
from linsep.classifiers.specs.penalty import NO_PENALTY
from linsep.designs import Dense
from linsep.estimators.logistic import UNSET_MIX, LogisticRegression, is_unset
from linsep.estimators.parameters import parameters
from linsep.estimators.weight_types import weight_type_of
from linsep.folds import N_FOLDS, Dependence, Fold, Folds
from linsep.model.priors import prior_of
from linsep.model.rules import LinearRule
from linsep.moments.weights import CaseCounts
from linsep.selection.cross_fit import Split, split_by
from linsep.selection.path import PathPoint, unconverged_notices
from linsep.selection.tuning import Scorer, Trials, tune
from linsep.sources.labels import checked_weights
from linsep.sources.source import MemorySource, Source


@parameters
class LogisticRegressionCV(LogisticRegression):
    """Logistic or softmax regression, with its penalty chosen by cross-validation.

    The objective, and the parameters that are not listed here, are `LogisticRegression`'s.

    Parameters
    ----------
    Cs : int or list of float, optional
        By default a search starts from a value that suits the data, and goes on until the
        held-out loss has clearly turned or levelled off. An int asks for a grid of that size from
        1e-4 to 1e4, which grows while the best value lies at its edge. A list is tried as it is.
    alphas : int or list of float, optional
        In place of `Cs`: their inverses, as in scikit-learn 1.10.
    l1_ratios : list of float, default=(0.0,)
        The mixes to try: 0 is ridge and 1 is lasso.
    cv : int, splitter or list of (train, test) positions, optional
        Five stratified folds by default, or fewer if the classes are too small. Copies of a row
        stay in one fold, and so does each of the `groups` given to `fit`.
    scoring : str or callable, optional
        A scikit-learn scorer. The default is minus the log loss, weighted as in training.
    one_se : bool, default=False
        Take the strongest penalty whose score is within one standard error of the best.
    refit : bool, default=True
        Fit all rows at the chosen penalty. Otherwise, average each fold's best fit.
    use_legacy_attributes : False
        The attributes always have the shapes of scikit-learn 1.10.

    Attributes
    ----------
    C_, alpha_, l1_ratio_ : float
    Cs_, alphas_ : ndarray of shape (n_cs,)
        The values tried, in increasing order of C unless they were given as a list.
    l1_ratios_ : ndarray of shape (n_l1_ratios,)
    scores_ : ndarray of shape (n_folds, n_l1_ratios, n_cs)
        NaN where a value of C was tried for another mix only.
    coefs_paths_ : ndarray of shape (n_folds, n_l1_ratios, n_cs, n_scores, n_features + 1)
        Each fold's coefficients, followed by the intercept if there is one.
    n_iter_ : ndarray of shape (n_folds, n_l1_ratios, n_cs)
    classes_, coef_, intercept_, converged_, prior_, notices_
        As in `LogisticRegression`.
    """

    _: KW_ONLY
    Cs: Any = None
    alphas: Any = None
    l1_ratios: Any = (UNSET_MIX,)
    cv: Any = None
    scoring: Any = None
    one_se: bool = False
    refit: bool = True
    penalty: str = "auto"
    use_legacy_attributes: bool = False

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, groups: Any = None
    ) -> Self:
        """Choose the penalty and fit. Rows with the same `groups` value are held out together."""
        if self.use_legacy_attributes:
            raise InputError(
                "The attributes have scikit-learn 1.10's shapes: drop use_legacy_attributes."
            )
        specs = self._specs()
        with self._training(X, y, sample_weight, offset) as source:
            with serial_blas(), np.errstate(invalid="ignore", over="ignore"):
                folds, notices = self._folds(source, groups, specs[0].random_state)
            splits: list[Split[Source]] = [partial(split_by, fold, source) for fold in folds]
            scorer = self._scorer(source, folds, sample_weight)
            how = {"one_se": self.one_se, "grid": self._grid, "scorer": scorer, "keep_fits": True}
            trials = [tune(source, splits, spec, **how) for spec in specs]
            self.l1_ratios_ = np.array([spec.penalty.l1_ratio for spec in specs])
            self._tabulate(trials)
            notices += unconverged_notices([point for point in self._fits.flat if point], self.tol)
            fit = self._refit(source, specs, trials) if self.refit else self._average(trials)
        self.converged_ = getattr(fit, "converged", True) and not any(
            notice.kind == "convergence" for notice in notices
        )
        self.prior_ = prior_of(self.C_, self.l1_ratio_)
        self._adopt(Fit(fit.rule, (*notices, *fit.notices)))
        return self

    @property
    def alpha_(self) -> float:
        return 1 / self.C_

    @property
    def alphas_(self) -> Array:
        return 1 / self.Cs_

    @property
    def _grid(self) -> Any:
        """`Cs`, however it was given."""
        if self.alphas is None:
            return None if is_unset(self.Cs) else self.Cs
        if not is_unset(self.Cs):
            raise InputError("Cs and alphas both list the penalties to try: give only one.")
        with np.errstate(divide="ignore"):
            return self.alphas if np.ndim(self.alphas) == 0 else 1 / np.asarray(self.alphas, float)

    @property
    def coefs_paths_(self) -> Array:
        width = self.n_features_in_ + bool(self.fit_intercept)
        paths = np.full((*self._fits.shape, len(self.intercept_), width), np.nan)
        for place, point in np.ndenumerate(self._fits):
            if point:
                paths[place] = np.column_stack([point.rule.coef, point.intercept])[:, :width]
        return paths

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the `scoring` that was asked for, or else the accuracy."""
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        return float(get_scorer(self.scoring or "accuracy")(self, X, y, **weights))

    def get_metadata_routing(self) -> Any:
        """Say which metadata the methods take. `fit` asks for `groups` if `cv` does."""
        request = super().get_metadata_routing()
        splitter = get_routing_for_object(self.cv)
        if request.fit.requests["groups"] is None and splitter.consumes("split", ["groups"]):
            request.fit.add_request(param="groups", alias=True)
        return request

    def _specs(self) -> list[Glm]:
        """Return one for each mix."""
        ratios = np.ravel(self.l1_ratios).tolist()
        if not ratios or self.penalty in (None, "none", "firth"):
            raise InputError("There is no penalty to tune: give l1_ratios, and leave penalty out.")
        ratios = ratios[:1] if self.penalty in ("l1", "l2") else ratios
        spec = self._spec(NO_PENALTY)
        return [replace(spec, penalty=self._resolved(ratio, "l1_ratios")) for ratio in ratios]

    def _folds(self, source: Source, groups: Any, seed: int) -> tuple[list[Fold], list[Notice]]:
        groups = None if groups is None else np.asarray(groups)
        if groups is not None and groups.shape != (source.n_rows,):
            raise InputError(f"groups needs one value for each of the {source.n_rows:,} rows.")
        if self.cv is None or isinstance(self.cv, Integral):
            n_folds = N_FOLDS if self.cv is None else int(self.cv)
            if n_folds < 2:
                raise InputError(f"Cross-validation needs at least 2 folds, not cv={self.cv}.")
            source.weight_type, _ = weight_type_of(source)
            ours = Folds(source, n_folds, seed, Dependence(groups))
            count = ours.count
            # Where nothing ties rows together, scikit-learn's own folds give its very scores.
            is_plain = isinstance(source, MemorySource) and groups is None
            is_plain &= ours.multiplicity == 1 and np.array_equal(count.cases, count.rows)
            if not (is_plain and count.rows.min() >= n_folds and count.rows.sum() == source.n_rows):
                notices = ours.notices("choose C")
                if not ours.folds or (notices and self.cv):
                    raise _too_many_folds(source, count, n_folds)
                return ours.folds, notices
        rows = source.whole("A splitter of your own")
        splitter = check_cv(self.cv, rows.label, classifier=True)
        splits = splitter.split(np.empty((rows.n_rows, 0)), rows.label, groups)
        return [Fold.from_split(rows.n_rows, *split) for split in splits], []

    def _scorer(self, source: Source, folds: list[Fold], sample_weight: Any) -> Scorer | None:
        if self.scoring is None or (self.scoring == "neg_log_loss" and self.class_weight is None):
            return None
        rows, scorer = source.whole("Scoring by anything but log loss"), get_scorer(self.scoring)
        given = None if sample_weight is None else checked_weights(sample_weight, rows.n_rows)
        classes = np.asarray(source.classes)

        def score(number: int, point: PathPoint) -> float:
            share = folds[number].shares(rows)[1] * (1.0 if given is None else given)
            test = rows.take(np.flatnonzero(share))
            model = LogisticRegression()
            model._rule, model.classes_, model.n_features_in_ = point.rule, classes, point.n_columns
            design = test.design
            X = design.to_dense() if isinstance(design, Dense) else design.to_sparse()
            weights = {} if given is None else {"sample_weight": share[share > 0]}
            return float(scorer(model, X, classes[test.label], **weights))

        if rows.offset is not None:
            raise InputError("A scorer cannot see the offset: leave `scoring` at its default.")
        return score

    def _tabulate(self, trials: list[Trials]) -> None:
        tried = np.unique(np.concatenate([trial.Cs for trial in trials]))
        self.Cs_ = np.array(self._grid, float) if np.ndim(self._grid) == 1 else tried
        shape = (len(trials[0].fitters), len(trials), len(self.Cs_))
        self.scores_, self.n_iter_ = np.full(shape, np.nan), np.zeros(shape, int)
        self._fits: Array = np.full(shape, None)
        for fold, mix, place in np.ndindex(shape):
            trial, C = trials[mix], self.Cs_[place]
            if point := trial.fitters[fold].points.get(C):
                self.scores_[fold, mix, place] = -trial.losses[fold, trial.Cs.searchsorted(C)]
                self._fits[fold, mix, place] = point
                self.n_iter_[fold, mix, place] = max(point.n_iter, 1)

    def _refit(self, source: Source, specs: list[Glm], trials: list[Trials]) -> Fit:
        mix = int(np.argmin([trial.losses.mean(axis=0).min() for trial in trials]))
        self.C_ = float(trials[mix].Cs[trials[mix].best(self.one_se)])
        self.l1_ratio_ = float(self.l1_ratios_[mix])
        start = trials[mix].fitters[0].points[self.C_].rule
        return specs[mix].at(self.C_).fit(source, start=start)

    def _average(self, trials: list[Trials]) -> Fit:
        if self.one_se:
            raise InputError("one_se compares the folds' mean scores, so it needs refit=True.")
        mixes = np.argmin([trial.losses.min(axis=1) for trial in trials], axis=0)
        fits = [
            trial.fitters[fold].points[trial.Cs[trial.losses[fold].argmin()]]
            for fold, trial in enumerate(trials[mix] for mix in mixes)
        ]
        self.C_ = float(np.mean([fit.C for fit in fits]))
        self.l1_ratio_ = float(self.l1_ratios_[mixes].mean())
        return Fit(LinearRule.from_parameters(np.mean([f.rule.parameters for f in fits], axis=0)))


def _too_many_folds(source: Source, count: CaseCounts, n_folds: int) -> InputError:
    rarest = int(count.cases.argmin())
    name, size = listed([np.asarray(source.classes).tolist()[rarest]]), int(count.cases[rarest])
    cause = f"the class {name} has only {size} {'sample' if size == 1 else 'samples'}"
    if size >= n_folds:
        cause = "there are fewer groups, or fewer different rows in a class"
    return InputError(
        f"Cannot make {n_folds} folds: {cause}. "
        "Use fewer folds, or LogisticRegression with a C of your own."
    )
