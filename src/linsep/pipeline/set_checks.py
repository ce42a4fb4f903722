"""What a conditional fit asks of its options and of its matched sets."""

import numpy as np
import polars as pl

from linsep.base.errors import InputError
from linsep.base.notices import Notice
from linsep.base.row_errors import among
from linsep.classifiers.catalogue import spec_named
from linsep.features.blocks import training_rows
from linsep.features.builder import RecipeBuilder
from linsep.features.matched_sets import checked_sets, require_same_in_sets, set_numbers
from linsep.features.usable_rows import only
from linsep.model.recipe.recipe import Recipe
from linsep.model.settings import Settings
from linsep.pipeline.rows.memory import FrameRows, TableRows
from linsep.pipeline.rows.streaming import StreamedRows
from linsep.present.text import counted
from linsep.sources.source import Block, Source

# Only Newton's method fits sets, and its time grows with the square of this.
MOST_COLUMNS = 2000


def check_options(rows: TableRows, builder: RecipeBuilder, settings: Settings) -> None:
    formula, n_classes = builder.formula, len(builder.all.class_weights)
    for is_given, what in [
        (not spec_named(settings.model).takes_sets, f"model={settings.model!r}"),
        (builder.plan.target.counts is not None, "grouped counts: give each trial a row"),
        (n_classes != 2, f"{n_classes} classes: a row is a case or a control"),
        (settings.class_weight is not None, "class_weight: a weight is a whole set's"),
        (settings.penalty == "firth", "Firth's method: use penalty='l2'"),
        (bool(formula.random), "random intercepts"),
        (bool(formula.smooths), "s(): use ns()"),
        (not builder.terms, "no other term: each set's intercept is conditioned out"),
        (not isinstance(rows, FrameRows | StreamedRows), "Dask: files are streamed without it"),
    ]:
        if is_given:
            raise InputError(f"Matched sets, as in strata(), cannot be fitted with {what}.")


def check_columns(rows: TableRows, recipe: Recipe, design: list[str]) -> None:
    """`design` names the columns that tie rows together."""
    if not recipe.n_columns:
        raise InputError("No term varies, so the rows of a matched set cannot be compared.")
    if recipe.n_columns > MOST_COLUMNS:
        raise InputError(
            f"Matched sets take up to {MOST_COLUMNS:,} coefficients, and these terms have "
            f"{recipe.n_columns:,}. Leave out text, or merge rare levels."
        )
    if design:
        rows.scan(_require_nested, recipe, design)


def _require_nested(frame: pl.DataFrame, recipe: Recipe, names: list[str]) -> int:
    rows = only(frame, kept := training_rows(recipe, frame))
    with among(kept):
        sets = checked_sets(rows, recipe.target.sets)
        for name in names:
            reason = "a set lies whole in one cluster, group, stratum or time"
            require_same_in_sets(set_numbers(rows, [name]), sets, name, reason)
    return 0


def count_sets(source: Source, columns: tuple[str, ...]) -> tuple[int, list[Notice]]:
    """Return the number of sets that have a case and a control, and what to say of the others."""
    n_sets, n_without_case, n_without_control = source.sum_over(_count)
    if not (n_informative := n_sets - n_without_case - n_without_control):
        raise InputError(
            f"None of the {counted(n_sets, 'matched set')} has both a case and a control, so there "
            "is nothing to compare. Check the column in strata()."
        )
    lacks = {"case": n_without_case, "control": n_without_control}
    found = " and ".join(f"{counted(n, 'set')} without a {what}" for what, n in lacks.items() if n)
    message = f"Of {n_sets:,} matched sets, {found} cannot tell anything about the coefficients."
    return n_informative, [Notice("sets", columns, message)] if found else []


def _count(block: Block) -> tuple[int, int, int]:
    assert block.sets is not None
    sizes = np.bincount(block.sets)
    n_cases, sizes = np.bincount(block.sets, block.label)[sizes > 0], sizes[sizes > 0]
    return len(sizes), int((n_cases == 0).sum()), int((n_cases == sizes).sum())
