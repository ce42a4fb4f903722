"""A fitted model: a recipe, a rule, and the record of their fit."""

from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.base.notices import Notice
from linsep.model.covariance import Covariance
from linsep.model.estimates import Estimates
from linsep.model.priors import Prior, prior_of
from linsep.model.reading import Reading
from linsep.model.recipe.recipe import Recipe
from linsep.model.recipe.target import Label
from linsep.model.recipe.terms import IsMissing, Term
from linsep.model.record import PenaltyChoice, Purpose, Recalibration, Training
from linsep.model.rules import CalibratedRule, LinearRule, Rule, highest
from linsep.model.settings import Settings


@dataclass(frozen=True, eq=False, repr=False)
class Fitted:
    """All that a model file holds. The fields after `recipe` and `rule` are the record."""

    recipe: Recipe
    rule: Rule
    settings: Settings
    route: PenaltyChoice | None
    training: Training
    estimates: Estimates | None = None
    notices: tuple[Notice, ...] = ()
    threshold: float | None = None
    reading: Reading = field(default_factory=Reading)
    posterior: Covariance | None = None  # Laplace's, of a ridge fit's `rule.parameters`
    label_thresholds: Array | None = None  # of a multilabel model: a probability for each label
    abstain_below: float | None = None
    recalibration: Recalibration | None = None

    @property
    def classes(self) -> list[Label]:
        """The labels, in the order of `predict_proba`'s columns."""
        return list(self.recipe.target.classes)

    @property
    def is_multilabel(self) -> bool:
        """Whether a row may have any number of the `classes`."""
        return self.recipe.target.multilabel

    @property
    def purpose(self) -> Purpose:
        """Whether the fit was made to estimate "effects", or for "prediction"."""
        return (self.route and self.route.purpose) or "prediction"

    @property
    def prior(self) -> Prior | None:
        """The Gaussian or Laplace prior that the penalty stands for, if there is one."""
        choice = None if isinstance(self.rule, CalibratedRule) or self.recalibration else self.route
        return prior_of(choice.C, choice.l1_ratio) if choice and choice.C else None

    @property
    def has_curves(self) -> bool:
        """Whether the model is read by its terms' shapes, rather than by its coefficients."""
        average = self.training.average_row
        is_measured = average is not None and average.importance is not None
        return is_measured or self.recipe.has_local_bases

    def decide(self, proba: Array) -> Array:
        """Return the place in `classes` of the class to predict for each row of probabilities.

        It never abstains. A multilabel model marks the labels of each row instead.
        """
        if self.label_thresholds is not None:
            return proba > self.label_thresholds
        if self.threshold is None:
            return highest(proba)
        return (proba[:, 1] > self.threshold).astype(np.intp)

    def abstains(self, proba: Array) -> Array:
        """Mark the rows whose predicted class is too improbable to be given."""
        confidence = proba[np.arange(len(proba)), self.decide(proba)]
        return confidence < (self.abstain_below or 0.0)

    def labels_of(self, proba: Array) -> Any:
        """Return what `predict` gives: an array of labels, or a list of them for each row."""
        classes, decided = self.recipe.target.classes, self.decide(proba)
        if self.is_multilabel:
            lists: list[list[Label]] = [[] for _ in range(len(proba))]
            for row, code in np.argwhere(decided).tolist():
                lists[row].append(classes[code])
            return lists
        if self.abstain_below is None:
            return np.array(classes)[decided]
        return np.array([*classes, None], object)[np.where(self.abstains(proba), -1, decided)]

    def top_classes(self, proba: Array, k: int) -> Array:
        """Return the places in `classes` of each row's `k` likeliest. Ties go to the first."""
        return np.argsort(-proba, axis=1, kind="stable")[:, :k]

    def require_single_label(self, use: str) -> None:
        """Refuse a `use` that a multilabel model does not have."""
        if self.is_multilabel:
            raise InputError(f"{use} is for models of one class a row, and this one is multilabel.")

    def require_own_fit(self, use: str) -> None:
        """Refuse a `use` that rests on the fit alone, if the model was recalibrated since."""
        if self.recalibration is not None:
            raise InputError(
                f"{use} cannot be had from a recalibrated model, whose coefficients are not those "
                "of its fit. Use the model as it was fitted."
            )

    def without_missing_shifts(self) -> "Fitted":
        """Return the model of the complete rows, which its table and its tests are about."""
        recipe = self.recipe
        terms = tuple(term for term in recipe.terms if not isinstance(term.factors[0], IsMissing))
        if recipe.missing != "drop" or len(terms) == len(recipe.terms):
            return self
        return self._with_leading(terms)

    def _with_leading(self, terms: tuple[Term, ...]) -> "Fitted":
        recipe, rule = replace(self.recipe, terms=terms), cast(LinearRule, self.rule)
        rule = replace(rule, coef=rule.coef[:, : recipe.n_columns])
        return replace(self, recipe=recipe, rule=rule)

    def fixed_effects(self) -> "Fitted":
        """Return the model of the complete rows without its random intercepts, if it has any."""
        model = self.without_missing_shifts()
        if not model.recipe.has_random_terms:
            return model
        fixed = model._with_leading(tuple(t for t in model.recipe.terms if not t.is_random))
        if not ((own := model.estimates) and own.variances):  # as after recalibration
            return fixed
        rows, whole = slice(fixed.recipe.n_columns + 1), own.require_covariance()
        estimates = replace(
            own,
            covariance=Covariance(whole.factor[rows], whole.diagonal[rows]),
            free=own.free[rows],
            separated=own.separated[rows],
            limits=own.limits[rows],
        )
        return replace(
            fixed,
            training=replace(model.training, log_likelihood=own.variances.fixed_log_likelihood),
            estimates=estimates,
        )
