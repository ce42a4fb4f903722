"""The methods of `Model` that say what its terms contribute to predictions."""

from typing import TYPE_CHECKING, Any

import polars as pl

from linsep.base.errors import InputError
from linsep.model.fitted import Fitted
from linsep.pipeline.results.prediction import Predictions
from linsep.present.readable import readable

if TYPE_CHECKING:
    pass


class Explaining(Fitted):
    @readable
    def explain(self, data: Any, top: int | None = None, **options: Any) -> pl.DataFrame:
        """Return each feature's share of each row's decision value; with `top`, the largest.

        With `contrast=True` that value is for the predicted class against the runner-up.
        `classes` is a number of likeliest classes, a list, or "all"; by default, all of up to 20
        classes, the 3 likeliest of more, and the labels that a multilabel model predicts.
        """
        from linsep.pipeline.results.explain import explain

        return explain(self, data, top=top, **options)

    @readable
    def importance(self, data: Any = None, **options: Any) -> pl.DataFrame:
        """Return each `term` with its `importance`, the mean size of its contribution.

        That is over the training rows, or over `data`, and over the classes. Only a model with
        curves holds the exact figure for a number; any other estimates it unless given `data`.
        """
        from linsep.pipeline.results.term_tables import importance

        return importance(self, data, **options)

    @readable
    def shape(self, term: str, *, level: float = 0.95) -> pl.DataFrame:
        """Return what a term of one or two variables adds to the log odds, from its average.

        Returns
        -------
        polars.DataFrame
            `class`; a column for each variable, with its knots (null for a missing value), bins or
            levels; `contribution`, with its pointwise band from `ci_low` to `ci_high`; and the
            `share` of the training rows there. What the model does not know is null.
        """
        from linsep.pipeline.results.term_tables import shape_table

        return shape_table(self, term, level)

    @readable
    def strongest(self, n: int = 10) -> pl.DataFrame:
        """Return the `n` features that speak most for each class."""
        from linsep.inference.coefficients import strongest

        if self.recipe.terms and self.recipe.in_bases.all():
            raise InputError("A curve has no single coefficient to rank; see importance().")
        return strongest(self, n)

    @readable
    def scorecard(
        self,
        points: float = 600,
        odds: float = 50,
        pdo: float = 20,
        *,
        good: Any = None,
        whole: bool = False,
    ) -> pl.DataFrame:
        """Return the `term`, `bin` and `points` of a two-class model of bins and levels.

        Parameters
        ----------
        points, odds, pdo : float
            A total of `points` means `odds` to 1 for the good class, and `pdo` more double them.
        good : label, optional
            By default the first class, unless the second has at least 60% of the training weight.
        whole : bool, default=False
            Round each bin's points. Totals are then their sums, rather than exact log odds.
        """
        from linsep.inference.scorecard import Scorecard

        return Scorecard(self, points, odds, pdo, good, whole).table()

    @readable
    def predict_points(
        self,
        data: Any,
        points: float = 600,
        odds: float = 50,
        pdo: float = 20,
        *,
        good: Any = None,
        whole: bool = False,
        reasons: int = 3,
        **options: Any,
    ) -> pl.DataFrame:
        """Return each row's `points` on the `scorecard`, and `reason_1`, `reason_2` and so on.

        Reasons are the terms that fall furthest below their average; null once none is below it.
        """
        from linsep.inference.scorecard import Scorecard
        from linsep.pipeline.results.term_tables import points_table

        card = Scorecard(self, points, odds, pdo, good, whole)
        return points_table(card, Predictions(self, data, **options), reasons)
