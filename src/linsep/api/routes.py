"""Whether a logistic fit estimates effects or predicts, and why."""

import math
from dataclasses import dataclass

from linsep.api.settings import Settings
from linsep.features.draft import Draft, Missing
from linsep.present.text import counted

_LEAST_COMPLETE = 0.8
_LEAST_ROWS_PER_COLUMN = 5


@dataclass(frozen=True)
class Route:
    """The penalty that a fit took.

    Attributes
    ----------
    penalty : {"none", "firth", "l2", "l1", "elasticnet"}
    reason : str
        Why, as a clause.
    C : float or None
    l1_ratio : float
    n_folds : int
        The folds on which C was chosen; 0 if it was not.
    """

    penalty: str
    reason: str
    C: float | None = None
    l1_ratio: float = 0.0
    n_folds: int = 0

    @property
    def is_penalised(self) -> bool:
        return self.penalty not in ("none", "firth")


def choose_route(draft: Draft, settings: Settings) -> Route:
    C, mix = settings.given_C, settings.mix
    if settings.penalty in ("none", "firth"):
        return Route(settings.penalty, "you asked for it")
    if math.inf == C:
        return Route("none", "you asked for it")
    if not draft.terms:
        return Route("none", "there is only an intercept")
    if settings.penalty != "auto" or C is not None or settings.l1_ratio is not None:
        return Route({0.0: "l2", 1.0: "l1"}.get(mix, "elasticnet"), "you asked for it", C, mix)
    if draft.text_columns:
        return Route("l2", f"{draft.text_columns[0]!r} is text")
    if settings.formula is not None:
        return Route("none", "you gave a formula")

    missing = missing_policy(settings, is_penalised=False)
    rows = draft.survey_for(missing)
    share = rows.n_rows / draft.all.n_rows
    if settings.missing == "auto" and share < _LEAST_COMPLETE:
        worst = max(draft.gaps, key=draft.gaps.__getitem__)
        return Route(
            "l2",
            f"only {math.floor(100 * share)}% of the rows are complete, where effects need "
            f"{_LEAST_COMPLETE:.0%} ({worst!r} has the most gaps)",
        )
    classes = (rows if settings.missing == "drop" else draft.all).class_weights
    rarest = min((rows.class_weights.get(name, 0.0) for name in classes), default=0.0)
    if not rarest:
        return Route("l2", "one class has no complete row")
    if draft.all.n_fractional_weights:
        # Sampling weights have no unit, so small ones count as if they averaged 1.
        rarest *= max(1, rows.n_rows / sum(rows.class_weights.values()))
    n_columns = draft.recipe(missing).n_columns
    size = f"{counted(rarest, 'row')} for {counted(n_columns, 'column')}"
    if rarest < _LEAST_ROWS_PER_COLUMN * n_columns:
        return Route(
            "l2",
            f"the rarest class has only {size}, where effects need {_LEAST_ROWS_PER_COLUMN} "
            "rows a column",
        )
    return Route("none", f"the data suffice (the rarest class has {size})")


def missing_policy(settings: Settings, *, is_penalised: bool) -> Missing:
    if settings.missing == "drop":
        return "drop"
    if settings.missing == "impute":
        return "impute"
    if settings.model == "logistic":
        return "impute" if is_penalised else "drop"
    return "keep" if settings.model == "naive-bayes" else "impute"
