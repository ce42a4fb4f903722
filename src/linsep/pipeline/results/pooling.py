"""Rubin's rules: one table from the models of several imputed copies of the data."""

from collections.abc import Iterable
from itertools import islice

import numpy as np
import polars as pl

from linsep.base.errors import InputError
from linsep.base.notices import listed
from linsep.inference.table import odds_ratio_columns, wald
from linsep.model.fitted import Fitted
from linsep.pipeline.results.anova import require_alike
from linsep.pipeline.results.coefficients import coefficients
from linsep.pipeline.results.error_options import ErrorOptions
from linsep.pipeline.results.uncertainty import saved_estimates

_MOST_COPIES = 1000


def pool(models: Iterable[Fitted], level: float = 0.95) -> pl.DataFrame:
    copies = [] if isinstance(models, Fitted) else list(islice(models, _MOST_COPIES + 1))
    if len(copies) > _MOST_COPIES:
        raise InputError(f"pool takes up to {_MOST_COPIES:,} models; 20 to 100 copies are usual.")
    if (m := len(copies)) < 2:
        raise InputError(
            "pool needs a list of models, one for each of at least two imputed copies."
        )
    require_alike(copies, "pool")
    copies = [model.fixed_effects() for model in copies]
    first, *_ = (saved_estimates(model, "Pooled estimates") for model in copies)
    _require_same_terms(copies)
    tables = [coefficients(model, ErrorOptions()) for model in copies]
    estimates, errors, limits = (
        np.array([table[name].to_numpy() for table in tables])
        for name in ("estimate", "std_error", "ci_low")
    )
    with np.errstate(invalid="ignore", divide="ignore"):
        estimate, within = estimates.mean(axis=0), np.square(errors).mean(axis=0)
        between = (1 + 1 / m) * estimates.var(axis=0, ddof=1)
        std_error = np.sqrt(within + between)
        lost = between / (within + between)
        # Barnard and Rubin (1999): never more degrees of freedom than complete data would have.
        complete = max(first.df or first.statistics.df_residual, 1)
        observed = (complete + 1) / (complete + 3) * complete * (1 - lost)
        df = 1 / (np.square(lost) / (m - 1) + 1 / observed)
        trusted = np.where(np.isnan(limits).any(axis=0), np.nan, estimate)
        found = {"estimate": estimate, **wald(trusted, std_error, level, df)}
    found |= odds_ratio_columns(found, tables[0]["odds_ratio"].is_not_null().to_numpy())
    found |= {"df": df, "missing_information": lost + (1 - lost) * 2 / (df + 3)}
    return tables[0].select("class", "term").hstack(pl.DataFrame(found, nan_to_null=True))


def _require_same_terms(copies: list[Fitted]) -> None:
    first, *others = copies
    for model in others:
        if model.training.n_rows != first.training.n_rows:
            raise InputError(
                f"Imputed copies have the same rows, but these have {first.training.n_rows:,} "
                f"and {model.training.n_rows:,}. Impute every column that the formula uses."
            )
        if odd := sorted(set(model.recipe.names) ^ set(first.recipe.names)):
            raise InputError(f"pool needs the same terms in each model; some lack {listed(odd)}.")
        if list(model.recipe.names) != list(first.recipe.names):
            raise InputError("pool needs the terms in the same order in each model.")
        if moved := [term.label for term in model.recipe.terms if term not in first.recipe.terms]:
            raise InputError(
                f"The columns of {listed(moved)} were learnt from each copy, so their coefficients "
                "mean different things. Give a spline its knots and Boundary.knots, and write "
                "powers and scales in I()."
            )
