"""What a summary says about each column: its kind, the classes, and names that look alike."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from linsep.base.errors import InputError
from linsep.base.notices import Notice, did_you_mean, listed
from linsep.features.responses import MOST_CLASSES
from linsep.features.summaries import ColumnSummary, Dates, Indices, Levels, Numbers, Vectors
from linsep.features.table_summary import MOST_LEVELS, Plan, TableSummary, names_a_key
from linsep.model.recipe.target import Label, Target
from linsep.model.record import LeftOut

# Fewer rows or levels than this prove nothing about a column.
_MANY = 20


def kind_of(summary: ColumnSummary) -> str:
    if summary.n_missing == summary.n_rows:
        return "empty"
    if isinstance(summary, Levels):
        if summary.is_text:
            return "text"
        return "identifier" if summary.weights is None else "categorical"
    kinds = {Numbers: "numeric", Dates: "date", Vectors: "vector", Indices: "sparse vector"}
    return kinds.get(type(summary), "unsupported")


def sort_columns(table: TableSummary, plan: Plan) -> tuple[dict[str, str], list[LeftOut]]:
    """The kind of each column to use, and the columns to leave out."""
    kinds, left_out = {}, []
    for name, summary in table.summaries.items():
        kind = kind_of(summary)
        if name in plan.infer and _is_constant(summary, kind):
            kind = "constant"
        elif name in plan.infer and _is_identifier(summary, kind, table, plan):
            kind = "identifier"
        if kind not in _REASONS:
            kinds[name] = kind
        elif name in plan.infer:
            left_out.append(LeftOut(name, kind))
        else:
            raise InputError(f"Column {name!r} cannot be used: {_REASONS[kind]}")
    return kinds, left_out


_TO_USE_ONE = " To use one, name it in features, categorical or text."
_REASONS = {
    "empty": "it has no values in the rows that have a label.",
    "constant": "it has the same value in every row.",
    "unsupported": "it holds neither numbers, dates, text nor vectors.",
    "identifier": f"it differs in most rows or has over {MOST_LEVELS:,} values, as an identifier "
    "does. To use it, name it in features=, categorical= or text=.",
}


def left_out_notices(left_out: Sequence[LeftOut]) -> list[Notice]:
    plural = {
        "empty": "Left out for having no values",
        "constant": "Left out as constant",
        "unsupported": "Left out for holding neither numbers, dates, text nor vectors",
        "identifier": "Left out as identifiers",
    }
    notices = []
    for kind, opening in plural.items():
        if names := tuple(column.name for column in left_out if column.kind == kind):
            remedy = _TO_USE_ONE if kind == "identifier" else ""
            notice_kind = "collinearity" if kind == "constant" else kind
            notices.append(Notice(notice_kind, names, f"{opening}: {listed(names)}.{remedy}"))
    return notices


def _is_constant(summary: ColumnSummary, kind: str) -> bool:
    if summary.n_missing:
        return False
    if isinstance(summary, Levels):
        return kind == "categorical" and len(summary.weights or ()) == 1
    return isinstance(summary, Numbers) and summary.low == summary.high


def _is_identifier(summary: ColumnSummary, kind: str, table: TableSummary, plan: Plan) -> bool:
    if kind == "numeric":
        run = table.runs[summary.name]
        may_measure = summary.name.lower() in _MEASURES or len(table.summaries) == 1
        return run.counts_rows and run.n_rows >= 50 and not may_measure
    if kind == "text":  # row names of several words, as those of colleges are
        return names_a_key(summary.name)
    if kind != "categorical" or not isinstance(summary, Levels) or summary.weights is None:
        return False
    n_levels, n_rows = len(summary.weights), float(summary.n_rows - summary.n_missing)
    is_key = names_a_key(summary.name)
    if n_levels == n_rows:
        return is_key or n_levels >= _MANY / 2
    if plan.weight_type == "counts":
        n_rows = sum(summary.weights.values())
    # The key of a shop recurs often enough to learn from; that of a patient does not.
    return n_levels > max(_MANY, n_rows / (_MANY if is_key else 2))


# Columns that may well count 1, 2, 3 and still mean something.
_MEASURES = {"t", "time", "day", "week", "month", "year", "age", "dose", "rank", "trial"}


def look_alikes(name: str, levels: Sequence[str], noun: str) -> list[Notice]:
    """Point out names that differ only in case, spacing, width or a stop at the end."""
    groups = defaultdict(list)
    for level in levels:
        folded = "".join(unicodedata.normalize("NFKC", level).casefold().split())
        groups[folded.rstrip(".,;。") or folded].append(level)
    alike = [" / ".join(map(repr, group[:4])) for group in groups.values() if len(group) > 1]
    if not alike:
        return []
    shown = "; ".join(alike[:5]) + (f"; and {len(alike) - 5:,} more" if len(alike) > 5 else "")
    message = (
        f"Some {noun} of {name!r} differ only in case, spacing or a final stop, and were kept "
        f"apart: {shown}. If they mean the same, spell them alike."
    )
    return [Notice("similar-labels" if noun == "classes" else "similar-levels", (name,), message)]


def find_level(wanted: Label, levels: Sequence[str], column: str, role: str) -> str:
    """The level that the user means, who may type 1 for "1" or "True" for "true"."""
    spellings = [str(wanted), str(wanted).removesuffix(".0")]
    if set(levels) <= {"false", "true"}:
        spellings.append({"0": "false", "1": "true"}.get(spellings[1], spellings[0].lower()))
    for spelling in spellings:
        if spelling in levels:
            return spelling
    raise InputError(
        f"{role} is {wanted!r}, which column {column!r} does not hold in the rows used. "
        + did_you_mean(str(wanted), levels, "values")
    )


def with_classes(
    target: Target,
    table: TableSummary,
    positive: Label | None,
    baseline: Label | None,
    order: Sequence[str] = (),
) -> Target:
    """Fix the classes: the baseline first and, of two, the positive one last."""
    if table.is_multilabel and table.n_rows:
        from linsep.features.label_sets import LabelCounts, with_labels

        if positive is not None or baseline is not None:
            raise InputError("A target of lists has no positive class, and no reference.")
        return with_labels(target, cast(LabelCounts, table.labels))
    labels = _checked_labels(target, table)
    if target.counts is not None:
        if positive is not None and str(positive) != target.classes[1]:
            raise InputError("With grouped counts, the first of the two is the positive class.")
        return target
    names = [name for name in order if name in table.class_weights] or labels.ordered()
    if len(names) > 2 and positive is not None:
        raise InputError(
            f"positive is for two classes, and {target.name!r} has {len(names)}: {listed(names)}. "
            "To choose the class that the others are compared with, give it as reference."
        )
    first = names[0]
    if baseline is not None:
        first = find_level(baseline, names, target.name, "reference")
    if positive is not None:
        last = find_level(positive, names, target.name, "positive")
        if baseline is not None and first == last:
            raise InputError(f"{last!r} cannot be both the positive class and the reference.")
        first = names[1 - names.index(last)]
    names.sort(key=lambda name: name != first)
    if labels.stored_as is bool:
        return replace(target, classes=tuple(name == "true" for name in names))
    if labels.stored_as is int and any(abs(int(name)) >> 63 for name in names):
        return replace(target, classes=tuple(names))  # no array of integers holds them
    return replace(target, classes=tuple(map(labels.stored_as, names)))


def _checked_labels(target: Target, table: TableSummary) -> Levels:
    labels, name = table.labels, target.name
    if not table.n_rows or not isinstance(labels, Levels):
        if not table.n_read:
            raise InputError("The data has column names but no rows: nothing to fit.")
        raise InputError(f"No row has a value in {name!r} and a weight above 0: nothing to fit.")
    names = list(labels.weights or ())
    is_measured = labels.stored_as is float and any("." in name for name in names)
    is_sparse = 2 * len(names) > max(table.n_rows, sum(table.class_weights.values()))
    if labels.weights is None or (len(names) > _MANY and (is_measured or is_sparse)):
        count = f"{len(names):,}" if names else f"over {MOST_CLASSES:,}"
        raise InputError(
            f"The target {name!r} has {count} different values in {table.n_rows:,} rows, like a "
            "measurement or an identifier; group it into classes, or choose another column."
        )
    if len(names) < 2:
        raise InputError(
            f"Every row used has the class {names[0]!r} in {name!r}; a classifier needs two."
        )
    return labels
