"""What a table's weights mean: repeated rows, trials of a proportion, or sampling weights."""

from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from linsep.base.errors import InputError
from linsep.base.notices import Notice
from linsep.classifiers.catalogue import spec_named
from linsep.features.cells import as_names, as_numbers
from linsep.features.responses import Labels, response_of
from linsep.features.roles import Roles
from linsep.features.table_summary import Plan, TableSummary, summarise_table
from linsep.features.usable_rows import kept_rows, labelled, only
from linsep.model.recipe.expressions import call
from linsep.model.recipe.target import Target
from linsep.model.record import WeightType
from linsep.model.settings import Settings
from linsep.moments.weights import is_frequency_table, sampling_notice
from linsep.pipeline.rows.memory import TableRows
from linsep.readers import Table

# A larger table is not examined for being a frequency table.
_MOST_CELLS = 8_000_000
# Nor are the unused columns of one larger than this.
_MOST_UNUSED_CELLS = 100_000
# Up to this many values between 0 and 1 may be classes, as a rating of 0, 0.5 or 1 is.
_FEW_VALUES = 5


class Weighted(NamedTuple):
    """The roles, with the weights' meaning in their plan, and the summary made by that plan."""

    roles: Roles
    summary: TableSummary
    notices: tuple[Notice, ...] = ()


def settle_weights(rows: TableRows, roles: Roles, settings: Settings, table: Table) -> Weighted:
    """`table` is where the rows come from."""
    found, plan = summarise_table(rows.scan, roles.plan)
    stated = settings.weight_type
    is_whole, notices = not found.n_fractional_weights, []
    if plan.weight_type is not None:
        return Weighted(replace(roles, plan=plan), found)

    weight_type: WeightType = "counts"
    may_be_shares = not (plan.target.sets or spec_named(settings.model).orders_classes)
    if plan.weights is None:
        if not is_whole:  # grouped counts that are not whole
            weight_type = "sampling"
    elif stated == "counts" and not is_whole:
        raise InputError(
            f"weight_type='counts' takes whole numbers, and {found.n_fractional_weights:,} of "
            f"those in {plan.weights!r} are not; round them, or give weight_type='sampling'."
        )
    elif stated == "sampling" or not is_whole:
        weight_type = "sampling"
    elif may_be_shares and _is_proportion(rows, plan, found):
        found, plan = summarise_table(rows.scan, _as_grouped_counts(plan))
        message = (
            f"{plan.target.name!r} was taken as the share of successes in the number of trials "
            f"that {settings.weights!r} gives."
        )
        notices.append(Notice("weights", plan.target.variables, message))
    elif stated == "auto" and (settings.strata or not _are_counts(rows, plan, found, table)):
        weight_type = "sampling"
        notices.append(sampling_notice(str(plan.weights)))
    roles = replace(roles, plan=replace(plan, weight_type=weight_type))
    return Weighted(roles, found, tuple(notices))


def _is_proportion(rows: TableRows, plan: Plan, found: TableSummary) -> bool:
    if getattr(found.labels, "stored_as", None) is not float or found.is_multilabel:
        return False
    values = [float(name) for name in found.class_weights]  # none, if they are very many
    if values and ({*values} <= {0, 1} or min(values) < 0 or max(values) > 1):
        return False
    n_outside, n_inexact = rows.scan(_check_proportions, plan)
    # Classes recur, as the shares of a short table seldom do.
    may_be_classes = 0 < len(values) <= min(_FEW_VALUES, found.n_rows / 2)
    return not n_outside and not (n_inexact and may_be_classes)


def _check_proportions(frame: pl.DataFrame, plan: Plan) -> tuple[int, int]:
    """Count the shares outside 0 to 1, and those that give no whole number of successes."""
    assert plan.weights is not None
    rows = only(frame, kept_rows(frame, plan.target, plan.weights))
    share, trials = as_numbers(rows[plan.target.name]), as_numbers(rows[plan.weights])
    error = np.abs(share * trials - np.rint(share * trials))
    is_inexact = error > np.minimum(0.005 * trials, 0.25)  # as if rounded to two digits
    return int(((share < 0) | (share > 1)).sum()), int(is_inexact.sum())


def _as_grouped_counts(plan: Plan) -> Plan:
    assert plan.weights is not None
    successes = call("*", plan.target.name, plan.weights)
    counts = successes, call("-", plan.weights, successes)
    target = Target(plan.target.name, ("failure", "success"), counts)
    return replace(plan, target=target, weights=None)


def _are_counts(rows: TableRows, plan: Plan, found: TableSummary, table: Table) -> bool:
    """Whether whole numbers evidently count rows."""
    if response_of(plan.target).is_grouped:
        return False
    if found.total_weight == found.n_rows:  # every weight is 1
        return True
    if found.n_read * len(plan.columns) > _MOST_CELLS:
        return False
    if _tabulates(pl.concat(rows.scan(_hashed_cells, plan, plan.columns))):
        return True
    # A model of some of a frequency table's columns finds its rows repeated.
    unused = set(table.columns).difference(plan.columns, plan.target.variables, [plan.weights])
    if unused and found.n_read * len(table.columns) <= _MOST_UNUSED_CELLS:
        with suppress(InputError):  # a column that the model does not use need not be readable
            frame = deepcopy(table).reading_as(as_text=unused).frame()
            return _tabulates(_hashed_cells(frame, plan, [*plan.columns, *sorted(unused)])[0])
    return False


def _hashed_cells(frame: pl.DataFrame, plan: Plan, names: Sequence[str]) -> list[pl.DataFrame]:
    """The label comes first. Rows of weight 0 count: they are a table's empty cells."""
    rows = only(frame, labelled(frame, plan.target))
    columns = [Labels(plan.target).labels(rows), *(rows[name] for name in names)]
    spelt = (column if column.dtype.is_nested() else as_names(column) for column in columns)
    return [pl.DataFrame({str(place): column.hash() for place, column in enumerate(spelt)})]


def _tabulates(cells: pl.DataFrame) -> bool:
    label, *features = cells
    # Row names tell the cells of a table apart, but are none of its dimensions.
    recurring = [column for column in features if column.n_unique() < cells.height]
    if features and not recurring:
        return False
    keys = pl.DataFrame(recurring or [label * 0]).hash_rows()
    return is_frequency_table(keys.to_numpy(), label.to_numpy())
