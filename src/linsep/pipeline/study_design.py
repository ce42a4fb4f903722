"""The columns that tie rows together: clusters, strata, groups and time."""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.base.row_errors import RowError, refuse_rows
from linsep.features.blocks import training_block, training_rows
from linsep.features.cells import as_days, as_names, as_numbers, factorise, is_missing
from linsep.features.responses import response_of
from linsep.features.usable_rows import only
from linsep.folds import Dependence
from linsep.folds.copies import ranks
from linsep.inference.clusters import Clusters, ClusterScores
from linsep.model.covariance import Covariance
from linsep.model.recipe.recipe import Recipe
from linsep.model.rules import LinearRule
from linsep.model.settings import Settings
from linsep.pipeline.rows.memory import FrameRows, TableRows
from linsep.sources.budget import memory_budget

# Folds by these columns keep about this much for each row.
_BYTES_A_ROW = 128


def clusters_in(
    rows: TableRows, recipe: Recipe, cluster: str | None, strata: str | None
) -> Clusters | None:
    if cluster is None and strata is None:
        return None
    return partial(rows.scan, _cluster_scores, recipe, cluster, strata)


def _cluster_scores(
    frame: pl.DataFrame,
    recipe: Recipe,
    cluster: str | None,
    strata: str | None,
    rule: LinearRule,
    bread: Covariance,
) -> ClusterScores:
    kept, is_placed = training_rows(recipe, frame), np.ones(frame.height, bool)
    for name, role in (cluster, "a cluster"), (strata, "a stratum"):
        if name is not None and (missing := _missing_cells(frame, name, role, kept)) is not None:
            is_placed &= ~missing
    placed = only(frame, is_placed)
    # Without clusters, each row of a stratum was drawn on its own.
    number = np.arange(placed.height) if cluster is None else factorise(placed[cluster])[1]
    if cluster is None and recipe.target.sets:  # or each set
        from linsep.features.matched_sets import set_numbers

        number = set_numbers(placed, recipe.target.sets)
    if strata is not None:
        names, stratum = factorise(placed[strata])
        number = number.astype(np.int64) * len(names) + stratum
    first, place = _renumbered(number)
    absent = pl.repeat(None, len(first), dtype=pl.String, eager=True)
    keys = pl.DataFrame(
        {
            role: absent if name is None else as_names(placed[name].gather(first))
            for role, name in (("stratum", strata), ("cluster", cluster))
        }
    )
    place = response_of(recipe.target).for_each_case(place[kept[is_placed]])
    return ClusterScores.of(training_block(recipe, frame), keys, place, rule, bread)


def _renumbered(number: Array) -> tuple[Array, Array]:
    """Return a row for each distinct number, and each row's place among those."""
    if number.max(initial=0) > len(number):
        return np.unique(number, return_index=True, return_inverse=True)[1:]
    row = np.full(len(number) + 1, -1)  # small numbers need no sorting
    row[number] = np.arange(len(number))
    return row[row >= 0], (np.cumsum(row >= 0) - 1)[number]


def dependence_in(rows: TableRows, recipe: Recipe, settings: Settings, n_rows: int) -> Dependence:
    """Return what folds must respect, for each row of the recipe's source."""
    if not (names := [*settings.design_columns, *recipe.target.sets]):
        return Dependence()
    if not isinstance(rows, FrameRows) and _BYTES_A_ROW * n_rows > memory_budget(settings.memory):
        raise InputError(
            f"Folds by {names[0]!r} need {_BYTES_A_ROW * n_rows // 10**6 + 1}MB for these rows; "
            "raise the memory budget, or give C."
        )
    # A Dask client cannot be sent to its own workers.
    ties = pl.concat(rows.scan(_ties, recipe, replace(settings, scheduler=None)))
    found = {
        series.name: series.to_numpy() if series.name == "time" else factorise(series)[1]
        for series in ties
    }
    if "strata" in found and settings.groups is None and "groups" in found:
        found["groups"] = ranks(found["strata"], found["groups"])  # clusters nest within strata
    response = response_of(recipe.target)
    return Dependence(**{role: response.for_each_case(codes) for role, codes in found.items()})


def _ties(frame: pl.DataFrame, recipe: Recipe, settings: Settings) -> list[pl.DataFrame]:
    kept, ties = training_rows(recipe, frame), {}
    for role, name, noun in [
        ("groups", settings.groups or settings.cluster, "a group"),
        ("strata", settings.strata, "a stratum"),
        ("time", settings.time, "a time"),
    ]:
        if name is None:
            continue
        _missing_cells(frame, name, noun, kept)
        values = frame[name].filter(kept)
        ties[role] = _as_time(values) if role == "time" else as_names(values)
    if recipe.target.sets and "groups" not in ties:  # any groups hold whole sets
        names = [as_names(frame[name].filter(kept)) for name in recipe.target.sets]
        ties["groups"] = pl.select(pl.concat_str(names, separator="\0")).to_series()
    return [pl.DataFrame(ties)]


def _as_time(values: pl.Series) -> pl.Series:
    if values.dtype in (pl.Date, pl.Datetime):
        return pl.Series(as_days(values))
    try:
        return pl.Series(as_numbers(values))
    except RowError as error:
        raise InputError(
            f"time takes a column of dates or finite numbers, and {values.name!r} holds other "
            "values. Number its periods, or give date_format."
        ) from error


def _missing_cells(frame: pl.DataFrame, name: str, role: str, kept: Array) -> Array | None:
    """Mark the column's missing values, and refuse any in the rows that are kept."""
    if (missing := is_missing(frame[name])) is not None:
        refuse_rows(kept & missing, f"column {name!r} has no value, and every row needs {role}.")
    return missing
