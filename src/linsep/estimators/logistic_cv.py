"""Logistic regression that chooses its own penalty, as a scikit-learn estimator."""

from collections.abc import Callable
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
from linsep.classifiers.glm.fit import check_solver, fit_glm
from linsep.designs import Dense
from linsep.estimators.logistic import UNSET_MIX, LogisticRegression, is_unset
from linsep.estimators.weight_types import weight_type_of
from linsep.folds import N_FOLDS, Dependence, Fold, Folds
from linsep.model.priors import prior_of
from linsep.model.rules import LinearRule
from linsep.moments.weights import CaseCounts
from linsep.selection.cross_fit import Split, split_by
from linsep.selection.cross_validation import CrossValidation
from linsep.selection.path import PathPoint, checked_cs, unconverged_notices
from linsep.selection.search import LEVEL, strongest_good_enough, widen
from linsep.selection.tuning import search_tol
from linsep.sources.labels import checked_weights
from linsep.sources.source import MemorySource, Source

# Takes a fold's number and its fit, and returns a score for which higher is better.
Scorer = Callable[[int, PathPoint], float]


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

    def __init__(
        self,
        *,
        Cs: Any = None,
        alphas: Any = None,
        l1_ratios: Any = (UNSET_MIX,),
        cv: Any = None,
        scoring: Any = None,
        one_se: bool = False,
        refit: bool = True,
        penalty: str = "auto",
        penalty_factor: Any = None,
        standardize: bool = False,
        fit_intercept: bool = True,
        class_weight: Any = None,
        solver: str = "auto",
        tol: float = 1e-8,
        max_iter: int = 1000,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        dual: bool = False,
        intercept_scaling: float = 1,
        use_legacy_attributes: bool = False,
    ) -> None:
        self.Cs = Cs
        self.alphas = alphas
        self.l1_ratios = l1_ratios
        self.cv = cv
        self.scoring = scoring
        self.one_se = one_se
        self.refit = refit
        self.penalty = penalty
        self.penalty_factor = penalty_factor
        self.standardize = standardize
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.dual = dual
        self.intercept_scaling = intercept_scaling
        self.use_legacy_attributes = use_legacy_attributes

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, groups: Any = None
    ) -> Self:
        """Choose the penalty and fit. Rows with the same `groups` value are held out together."""
        self._check_settings()
        settings: dict[str, Any] = {
            "penalty_factor": self.penalty_factor,
            "standardize": self.standardize,
            "fit_intercept": self.fit_intercept,
            "seed": self._seed(),
        }
        with self._training(X, y, sample_weight, offset) as source:
            with serial_blas(), np.errstate(invalid="ignore", over="ignore"):
                folds, notices = self._folds(source, groups, settings["seed"])
                scorer = self._scorer(source, folds, sample_weight)
                self._tabulate(
                    [self._try(source, folds, r, scorer, settings) for r in self._mixes()]
                )
            notices += unconverged_notices([point for point in self._fits.flat if point], self.tol)
            fit = self._refit(source, settings) if self.refit else self._average()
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

    def _check_settings(self) -> None:
        check_solver(self.solver, self.tol, self.max_iter)
        if self.use_legacy_attributes:
            raise InputError(
                "The attributes have scikit-learn 1.10's shapes: drop use_legacy_attributes."
            )
        if isinstance(self.cv, Integral) and self.cv < 2:
            raise InputError(f"Cross-validation needs at least 2 folds, not cv={self.cv}.")

    def _mixes(self) -> Array:
        given = np.ravel(self.l1_ratios).tolist()
        if not given or self.penalty in (None, "none"):
            raise InputError("There is no penalty to try: give l1_ratios, and a penalty.")
        mixes = [self._resolved(ratio, "l1_ratios").l1_ratio for ratio in given]
        return np.array(mixes[:1] if self.penalty in ("l1", "l2") else mixes)

    def _folds(self, source: Source, groups: Any, seed: int) -> tuple[list[Fold], list[Notice]]:
        groups = None if groups is None else np.asarray(groups)
        if groups is not None and groups.shape != (source.n_rows,):
            raise InputError(f"groups needs one value for each of the {source.n_rows:,} rows.")
        if self.cv is None or isinstance(self.cv, Integral):
            n_folds = int(self.cv or N_FOLDS)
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
            X = (
                test.design.to_dense()
                if isinstance(test.design, Dense)
                else test.design.to_sparse()
            )
            weights = {} if given is None else {"sample_weight": share[share > 0]}
            return float(scorer(model, X, classes[test.label], **weights))

        if rows.offset is not None:
            raise InputError("A scorer cannot see the offset: leave `scoring` at its default.")
        return score

    def _try(
        self, source: Source, folds: list[Fold], mix: float, scorer: Scorer | None, settings: Any
    ) -> dict[float, tuple[Array, list[PathPoint]]]:
        """Return the folds' scores and fits for each C that was tried with this mix."""
        # A search needs only to tell values of C apart; a grid's scores are exact.
        tol = max(self.tol, search_tol(source) / 10) if self._grid is None else self.tol
        splits: list[Split[Source]] = [partial(split_by, fold, source) for fold in folds]
        validation = CrossValidation(
            source, splits, mix, tol=tol, max_iter=self.max_iter, **settings
        )
        tried: dict[float, tuple[Array, list[PathPoint]]] = {}

        def visit(C: float) -> float:
            losses = validation.losses[C] if C in validation.losses else validation.measure(C)
            fits = [fitter.points[C] for fitter in validation.fitters]
            scores = np.array(list(map(scorer, range(len(fits)), fits))) if scorer else -losses
            if np.isnan(scores).any():
                raise InputError(f"A fold's score is NaN at C={C:g}. Use other folds or scoring.")
            tried[C] = (scores, fits)
            return float(scores.mean())

        if self._grid is None:
            validation.search(self.one_se)
            Cs = sorted(validation.losses)
        else:
            Cs = sorted(set(checked_cs(self._grid, partial(np.logspace, -4, 4)).tolist()))
        means = {C: visit(C) for C in Cs}
        if isinstance(self._grid, Integral) or (self._grid is None and scorer):
            widen(means, visit, LEVEL / validation.n_held_out)
        return tried

    def _tabulate(self, trials: list[dict[float, tuple[Array, list[PathPoint]]]]) -> None:
        self.l1_ratios_ = self._mixes()
        is_listed = np.ndim(self._grid) == 1
        self.Cs_ = np.array(self._grid if is_listed else sorted(set().union(*trials)), float)
        n_folds = len(next(iter(trials[0].values()))[0])
        shape = (n_folds, len(trials), len(self.Cs_))
        self.scores_, self.n_iter_ = np.full(shape, np.nan), np.zeros(shape, int)
        self._fits: Array = np.full(shape, None)
        for mix, tried in enumerate(trials):
            for place, C in enumerate(self.Cs_):
                if C in tried:
                    self.scores_[:, mix, place], self._fits[:, mix, place] = tried[C]
                    self.n_iter_[:, mix, place] = [max(fit.n_iter, 1) for fit in tried[C][1]]

    def _best(self, scores: Array, one_se: bool) -> tuple[int, int]:
        """Return the places of the best mix and C, given some folds' scores."""
        mix = int(np.nanmax(scores.mean(axis=0), axis=1).argmax())
        places = np.argsort(self.Cs_)
        places = places[~np.isnan(scores[0, mix, places])]
        return mix, int(places[strongest_good_enough(-scores[:, mix, places], one_se)])

    def _refit(self, source: Source, settings: Any) -> Fit:
        mix, place = self._best(self.scores_, self.one_se)
        self.C_, self.l1_ratio_ = float(self.Cs_[place]), float(self.l1_ratios_[mix])
        return fit_glm(
            source,
            C=self.C_,
            l1_ratio=self.l1_ratio_,
            solver=self.solver,
            tol=self.tol,
            max_iter=self.max_iter,
            start=self._fits[0, mix, place].rule,
            **settings,
        )

    def _average(self) -> Fit:
        if self.one_se:
            raise InputError("one_se compares the folds' mean scores, so it needs refit=True.")
        best = np.array([self._best(scores[np.newaxis], False) for scores in self.scores_])
        self.C_ = float(self.Cs_[best[:, 1]].mean())
        self.l1_ratio_ = float(self.l1_ratios_[best[:, 0]].mean())
        fits = self._fits[np.arange(len(best)), best[:, 0], best[:, 1]]
        return Fit(LinearRule.from_parameters(np.mean([f.rule.parameters for f in fits], axis=0)))


def _too_many_folds(source: Source, count: CaseCounts, n_folds: int) -> InputError:
    rarest = int(count.cases.argmin())
    name, size = listed([np.asarray(source.classes).tolist()[rarest]]), int(count.cases[rarest])
    cause = f"the class {name} has only {size} sample{'s' * (size != 1)}"
    if size >= n_folds:
        cause = "there are fewer groups, or fewer different rows in a class"
    return InputError(
        f"Cannot make {n_folds} folds: {cause}. "
        "Use fewer folds, or LogisticRegression with a C of your own."
    )
