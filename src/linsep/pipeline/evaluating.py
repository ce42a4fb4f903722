"""The evaluation that suits a model: of one class a row or of labels, on new rows or on folds."""

from contextlib import suppress
from typing import Any

from linsep.base.errors import InputError
from linsep.model.fitted import Fitted
from linsep.model.recipe.columns import Vector
from linsep.pipeline.results.evaluation import Sampling, evaluate
from linsep.readers import Table
from linsep.sources.budget import Memory

# Beyond these sizes, five more fits would keep the reader waiting.
_MOST_REFITTED_ROWS, _MOST_REFITTED_CELLS = 100_000, 2_000_000


def any_evaluation(
    model: Fitted,
    table: Table,
    memory: Memory,
    sampling: Sampling,
    cv: int | None = None,
    groups: str | None = None,
) -> Any:
    if model.is_multilabel:
        from linsep.pipeline.multilabel_evaluation import cross_validate_labels, evaluate_labels

        if cv is None:
            return evaluate_labels(model, table, memory, sampling)
        return cross_validate_labels(model, table, cv, groups, memory, sampling)
    if cv is None:
        return evaluate(model, table, memory, sampling)
    from linsep.pipeline.cross_validation import cross_validate

    return cross_validate(model, table, cv, groups, memory, sampling)


def held_out_evaluation(model: Fitted, table: Table, memory: Memory, sampling: Sampling) -> Any:
    """Evaluate on these rows. The training rows are cross-validated instead, unless very many."""
    from linsep.folds import N_FOLDS

    evaluation = any_evaluation(model, table, memory, sampling)
    if evaluation.rows == "training" and _is_quick_to_refit(model):
        with suppress(InputError):  # too few rows to fold; the evaluation says which it used
            return any_evaluation(model, table, memory, sampling, N_FOLDS)
    return evaluation


def _is_quick_to_refit(model: Fitted) -> bool:
    n_rows = model.training.n_read
    width = sum(c.n_columns if isinstance(c, Vector) else 1 for c in model.recipe.columns)
    return n_rows <= _MOST_REFITTED_ROWS and n_rows * width <= _MOST_REFITTED_CELLS
