"""The confidence below which a model is to abstain, from rows that it has not learnt from."""

from linsep.base.checks import check_number
from linsep.base.errors import InputError
from linsep.base.notices import Notice, warn
from linsep.folds import N_FOLDS
from linsep.metrics.abstaining import answered, lowest_threshold
from linsep.model.fitted import Fitted
from linsep.pipeline.cross_validation import cross_validate
from linsep.pipeline.results.evaluation import evaluate
from linsep.readers import Table
from linsep.sources.budget import Memory

# A precision cannot be told from answers too few to be expected to hold this many errors.
_FEWEST_ERRORS = 3


def abstaining_threshold(model: Fitted, table: Table, precision: float, memory: Memory) -> float:
    model.require_single_label("with_abstain")
    if model.recipe.target.sets:
        raise InputError("A model of matched sets ranks a set's rows, and cannot abstain.")
    precision = check_number(precision, "precision", 0, 1)
    evaluation = evaluate(model, table, memory)
    if evaluation.rows == "training":
        evaluation = cross_validate(model, table, N_FOLDS, memory=memory)
    assert evaluation.scored is not None
    threshold = lowest_threshold(evaluation.scored.batches(), precision)
    n_answers = round(answered(evaluation.scored.batches(), threshold)[0] * evaluation.n_rows)
    if n_answers * (1 - precision) < _FEWEST_ERRORS:
        message = (
            f"Only {n_answers:,} of these rows get an answer, too few to be sure of a precision of "
            f"{precision:g} on others."
        )
        warn([Notice("abstaining", (), message)])
    return threshold
