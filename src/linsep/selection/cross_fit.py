"""Fitting on some rows and scoring others: the one loop behind every held-out estimate."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeAlias, TypeVar

from linsep.base.notices import Notice
from linsep.base.progress import listening, report_progress
from linsep.base.threads import parallel_map
from linsep.folds import N_FOLDS, Dependence, Fold, Folds
from linsep.sources.source import Block, MemorySource, Source

Rows = TypeVar("Rows")
Result = TypeVar("Result")

# Makes the training rows and the held-out rows, when their turn comes.
Split: TypeAlias = Callable[[], tuple[Rows, Rows]]
# Given the training rows, it returns a transform of blocks that applies what it learned from them.
Relearn: TypeAlias = Callable[[Source], Callable[[Block], Block]]


def cross_fit(
    splits: Sequence[Split[Rows]],
    fit: Callable[[Rows, Rows], Result],
    *,
    n_threads: int = 1,
    title: str | None = None,
) -> list[Result]:
    """Return `fit(training, held_out)` for each split. With a `title`, progress names the fold."""
    results: list[Result] = []
    for first in range(0, len(splits), step := len(splits) if n_threads > 1 else 1):
        if title is not None:
            report_progress(f"{title}: fold {first + 1} of {len(splits)}")
        results += quietly(lambda split: fit(*split()), splits[first : first + step], n_threads)
    return results


def quietly(
    function: Callable[[Any], Result], items: Sequence[Any], n_threads: int
) -> list[Result]:
    """Map without reports of progress, since a fold's iterations would drown the caller's own."""
    with listening(lambda _: None):
        return parallel_map(function, items, n_threads)


def split_by(fold: Fold, source: Source, relearn: Relearn | None = None) -> tuple[Source, Source]:
    """Return a fold's two parts, after what is learned from its training rows alone."""
    if isinstance(source, MemorySource):
        fold = fold.listing(source)
    if relearn is None or fold.lottery is not None:  # which knows rows by their raw features
        return _relearnt(source.map(fold.training), source.map(fold.held_out), relearn)
    rows = source.map(relearn(source.map(fold.training)))
    return rows.map(fold.training), rows.map(fold.held_out)


def _relearnt(training: Source, held_out: Source, relearn: Relearn | None) -> tuple[Source, Source]:
    if relearn is None:
        return training, held_out
    transform = relearn(training)
    return training.map(transform), held_out.map(transform)


@dataclass(frozen=True)
class Holdout:
    """Where tuning gets its held-out rows: from folds, unless there are `validation` rows."""

    dependence: Dependence = field(default_factory=Dependence)
    validation: Source | None = None
    relearn: Relearn | None = None
    seed: int = 0
    filled: Source | None = None  # the same rows without NaN, since folds go by rows' content

    def splits(
        self, source: Source, use: str, enough: float = math.inf, enough_minority: float = 0
    ) -> tuple[list[Split[Source]], list[Notice]]:
        """Return as many folds as hold out `enough` independent cases, `enough_minority` of them
        outside the largest class. `use` completes a notice, as "choose C" does."""
        if self.validation is not None:
            return [partial(_relearnt, source, self.validation, self.relearn)], []
        folds = Folds(self.filled or source, N_FOLDS, self.seed, self.dependence)
        cases, chosen = folds.count.cases / folds.multiplicity, folds.folds
        share = max(enough / cases.sum(), enough_minority / (cases.sum() - cases.max() or 1))
        if share < 1 and self.dependence.groups is None and self.dependence.time is None:
            chosen = chosen[: math.ceil(len(chosen) * share - 1e-9)]
        if self.filled is not None:
            chosen = [fold.listing(self.filled) for fold in chosen]
        splits: list[Split[Source]] = [partial(split_by, f, source, self.relearn) for f in chosen]
        return splits, folds.notices(use)
