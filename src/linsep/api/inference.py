"""Questions about several models at once."""

from collections.abc import Iterable
from typing import Any

import polars as pl

from linsep.api.model import Model
from linsep.present.readable import readable


@readable
def anova(small: Model, large: Model, data: Any = None, *, test: str | None = None) -> pl.DataFrame:
    """Test whether a model fits better than a smaller one that it contains.

    The smaller may lack terms, or have simpler ones: a line for a spline, or a trend for levels.
    Models that are not nested, or were fitted to different rows, are refused.

    Parameters
    ----------
    small, large : Model
        Fits for effects, in either order.
    data : path or frame, optional
        The training rows. Firth's method needs them.
    test : {"lr", "wald"}, optional
        By default the likelihood ratio, or Wald's test under sampling weights or clusters.

    Returns
    -------
    polars.DataFrame
        One row: `test`, `statistic` (chi-squared), `df` and `p_value`.
    """
    from linsep.pipeline.results.anova import anova

    return anova(small, large, data, test)


@readable
def pool(models: Iterable[Model], *, level: float = 0.95) -> pl.DataFrame:
    """Pool the models of several imputed copies of the data, by Rubin's rules.

    Returns
    -------
    polars.DataFrame
        The columns of `Model.coefficients`, with intervals and p-values from t. `df` holds Barnard
        and Rubin's degrees of freedom, and `missing_information` the fraction that is lost.
    """
    from linsep.pipeline.results.pooling import pool

    return pool(models, level)
