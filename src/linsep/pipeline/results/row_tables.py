"""Results of inference that read a table's own columns: intervals and diagnostics."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from linsep.base.arrays import Array
from linsep.base.notices import warn
from linsep.base.row_errors import located
from linsep.features.blocks import training_block, training_rows
from linsep.features.footprint import Footprint
from linsep.features.responses import response_of
from linsep.features.usable_rows import only
from linsep.inference.distributions import interval_quantile
from linsep.inference.influence import row_influence
from linsep.inference.posterior import of_contrasts
from linsep.inference.probabilities import probability_intervals
from linsep.model.covariance import Covariance
from linsep.model.fitted import Fitted
from linsep.moments.weights import divide_weights
from linsep.pipeline.results.error_options import ErrorOptions
from linsep.pipeline.results.prediction import Predictions, new_rows, numbered_batches
from linsep.pipeline.results.uncertainty import (
    analysis_of,
    linear_rule,
    required_posterior,
    revised_estimates,
)
from linsep.sources.source import Block


def interval_table(model: Fitted, new: Any, errors: ErrorOptions) -> pl.DataFrame:
    if model.estimates is None and not errors.names_covariance:
        covariance, df = of_contrasts(required_posterior(model, errors.data)), None
    else:
        estimates = revised_estimates(model.without_missing_shifts(), errors)
        covariance, df = estimates.require_covariance(), estimates.df
    recipe, rule, quantile = model.recipe, linear_rule(model), interval_quantile(errors.level, df)
    # The shifts for missing values count as known.
    shifts = (0, recipe.n_columns + 1 - len(covariance.diagonal))
    covariance = Covariance(
        np.pad(covariance.factor, [shifts, (0, 0), (0, 0)]),
        np.pad(covariance.diagonal, [shifts, (0, 0)][: covariance.diagonal.ndim]),
        covariance.extra,
    )
    predictions, parts = Predictions(model, new), [np.empty((0, 3 * len(model.classes)))]
    for _, _, design, offset in predictions.read_batches():
        parts.append(
            probability_intervals(design, offset, rule, covariance, quantile, predictions.sets)
        )
    warn(predictions.notices)
    ends = ("", "_low", "_high")
    columns = [f"p_{name}{end}" for name in recipe.target.class_names for end in ends]
    return pl.DataFrame(np.vstack(parts), schema=columns, orient="row")


def diagnostics_table(model: Fitted, data: Any) -> pl.DataFrame:
    model = model.without_missing_shifts()
    analysis = analysis_of(model, data, "Diagnostics")
    n_parameters = int(analysis.estimates.free.sum()) * analysis.contrasts.shape[1]
    analysis.estimates.require_covariance()
    covariance, response, parts = analysis.inverse_information, response_of(model.recipe.target), []
    for rows, _, block in training_batches(model, data):
        block = divide_weights(block, analysis.weights.unit)
        influence = row_influence(block, analysis.rule, covariance, n_parameters, response)
        parts.append(pl.DataFrame({"row": rows, **influence}, nan_to_null=True))
    return pl.concat(parts)


def training_batches(
    model: Fitted, data: Any, extra: Sequence[str] = ()
) -> Iterator[tuple[Array, pl.DataFrame, Block]]:
    """Yield the rows that training would use: their places in the data, their cells and cases."""
    recipe, table, n_cases = model.recipe, new_rows(model, data), 0
    columns = [*recipe.training_inputs, *extra]
    for start, frame in numbered_batches(table, columns, None, Footprint(recipe)):
        with located(table.where, start):
            kept, block = training_rows(recipe, frame), training_block(recipe, frame, n_cases)
        n_cases += block.n_rows
        yield start + np.flatnonzero(kept), only(frame, kept), block
