"""Folds that depend on what rows hold, not on their order or the unit of their weights."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from linsep.base.arrays import Array, concatenate_each
from linsep.base.errors import InputError
from linsep.base.notices import Notice, listed
from linsep.folds.copies import Fingerprint, Repeats, find_repeats, fingerprint_of, ranks
from linsep.folds.dealing import Deal, by_kind, deal_cases, deal_groups, periods
from linsep.folds.fold import Fold, Lottery
from linsep.moments.weights import count_cases
from linsep.sources.source import Block, Source

N_FOLDS = 5
MOST_FOLDS = 1000  # each holds two numbers for every row
# A class of up to this many rows is dealt out exactly. A hash splits a larger one evenly enough.
_MOST_DEALT = 20_000
# A hash of their content cannot part rows that are equal by chance, so more of those are dealt.
_MOST_DEALT_IF_EQUAL = 1_000_000
# A share of the rows is held out as so many of this number of folds.
_FINE_FOLDS = 1000


@dataclass(frozen=True)
class Dependence:
    """What ties rows together. Each array has an entry for every row of a source.

    Rows of one group stay in one fold, each stratum is spread over the folds, and with `time` a
    fold trains only on rows earlier than those that it scores.
    """

    groups: Array | None = None
    strata: Array | None = None
    time: Array | None = None


class _Rows(NamedTuple):
    """The rows that are dealt out."""

    position: Array
    label: Array
    weight: Array
    key: Array  # equal where the features are


class Folds:
    """Up to `n_folds` stratified folds: as many as the classes allow, or none if not even two.

    Copies of a row stay together, unless rows are equal by chance. Then they are dealt out, and so
    are the cases of a count; `whole_rows` forbids both.
    """

    def __init__(
        self,
        source: Source,
        n_folds: int = N_FOLDS,
        seed: int = 0,
        dependence: Dependence | None = None,
        *,
        whole_rows: bool = False,
    ) -> None:
        dependence = dependence or Dependence()
        if source.n_classes == 1:  # rows with sets of labels
            from linsep.sources.label_sets import by_rarest_label

            # A fold that looks forward needs every class before it, which rare labels are not.
            source = by_rarest_label(source, n_folds if dependence.time is None else np.inf)
        self._source, self._seed, self._wanted = source, seed, n_folds
        self.count = count = count_cases(source)
        fingerprint = fingerprint_of(source, seed)
        repeats = Repeats(are_by_chance=False)
        if dependence.groups is None and not whole_rows:
            repeats = find_repeats(source, fingerprint, count.are_counts)
        splits_equals, self.multiplicity = repeats.are_by_chance, repeats.multiplicity
        is_dealt = count.rows <= (_MOST_DEALT_IF_EQUAL if splits_equals else _MOST_DEALT)
        is_dealt |= any(ties is not None for ties in vars(dependence).values())
        self._is_dealt = is_dealt
        self._fingerprint = None if splits_equals else fingerprint
        pieces = source.sum_over(_dealt_rows, is_dealt, fingerprint)
        self._rows = rows = _Rows(*concatenate_each(pieces))
        self._cases = rows.weight if count.are_counts else np.ones(len(rows.weight))
        groups, strata, time = (
            None if ties is None else ties[rows.position] for ties in vars(dependence).values()
        )

        self._has_groups = groups is not None
        units, self._sizes = None, count.cases
        if not splits_equals:
            units = ranks(rows.key if groups is None else groups)
            sizes = self._units_by_class(units)
            # Without two different rows in two classes, only copies can be held out.
            if groups is None and not whole_rows and np.sort(sizes)[-2] < 2:
                units = None
            elif groups is None:
                self._sizes = sizes
        self.n_folds = int(min(n_folds, np.sort(self._sizes)[-2]))
        if groups is not None:
            self.n_folds = min(self.n_folds, len(np.unique(groups)))
        if self.n_folds > MOST_FOLDS:
            raise InputError(f"cv takes up to {MOST_FOLDS:,} folds, not {n_folds:,}; 10 are usual.")
        self._units, self._strata = units, strata
        self._period = None if time is None else periods(time, self._cases, self.n_folds + 1)

    @cached_property
    def folds(self) -> list[Fold]:
        """With `time`, the latest period comes first."""
        if self.n_folds < 2:
            return []
        deal, folds = self._deal(self.n_folds), []
        for number in range(self.n_folds):
            fold = self._fold(deal, np.arange(self.n_folds) == number)
            if self._period is not None:
                fold = self._looking_forward(fold, self._period, self._period.max() - number)
            if fold.scores.any() or fold.lottery is not None:
                folds.append(fold)
        return folds

    def holding_out(self, share: float) -> Fold:
        """Return a single fold that holds out this share of each class."""
        is_held_out = np.diff(np.floor(np.arange(_FINE_FOLDS + 1) * share + 0.5)) > 0
        return self._fold(self._deal(_FINE_FOLDS), is_held_out)

    def notices(self, use: str) -> list[Notice]:
        """Say how the folds differ from those asked for. `use` is a verb, such as "choose C"."""
        rare = np.asarray(self._source.classes)[self._sizes < self._wanted].tolist()
        n_folds = len(self.folds)
        if n_folds == self._wanted and (self._has_groups or not rare):
            return []
        if self._period is not None:
            cause = f"There are fewer than {self._wanted} periods with every class before them"
        elif self._has_groups:
            cause = f"There are fewer than {self._wanted} groups, or rows of a class"
        else:
            cause = f"There are fewer than {self._wanted} different rows of {listed(rare)}"
        if not n_folds:
            effect = f"too few to {use}"
        elif n_folds < self._wanted:
            effect = f"so it took {n_folds} folds instead of {self._wanted} to {use}"
        else:
            effect = f"so some of the folds that served to {use} held out none of them"
        return [Notice("folds", (), f"{cause}, {effect}.")]

    def _units_by_class(self, units: Array) -> Array:
        """Count the different rows, or the groups, in which each class occurs."""
        n_classes = self._source.n_classes
        pairs = np.sort(units * n_classes + self._rows.label)
        pairs = pairs[np.diff(pairs, prepend=-1) > 0]
        sizes = np.bincount(pairs % n_classes, minlength=n_classes)
        return np.where(self._is_dealt, sizes, self.count.rows)

    def _deal(self, n_folds: int) -> Deal:
        rows, rng = self._rows, np.random.default_rng(self._seed)
        if self._units is not None and len(self._units):
            return deal_groups(self._units, rows.label, self._cases, n_folds, rng, self._strata)
        kind = rows.label if self._strata is None else ranks(rows.label, self._strata)
        # Equal rows of one kind and weight are interchangeable, so their order is of no account.
        has_weights = len(kind) and np.ptp(rows.weight) > 0
        order = np.lexsort([rows.weight, rows.key]) if has_weights else np.argsort(rows.key)
        order = by_kind(order, kind)
        return deal_cases(order, kind, self._cases, n_folds, rng)

    def _fold(self, deal: Deal, is_held_out: Array) -> Fold:
        rows = self._rows
        share = deal.held_out(is_held_out, len(rows.label))
        # A class that would be held out whole could not be learned, so it stays in.
        share[~self._is_learnt(1 - share)[rows.label]] = 0
        lottery = Lottery(self._fingerprint, self._seed, is_held_out)
        return Fold(rows.position, 1 - share, share, None if self._is_dealt.all() else lottery)

    def _looking_forward(self, fold: Fold, period: Array, scored: int) -> Fold:
        """Score one period by those before it. Groups are held out as well as later times."""
        trains, scores = 1.0 * (period < scored), 1.0 * (period == scored)
        if self._has_groups:
            trains, scores = trains * fold.trains, scores * fold.scores
        if not self._is_learnt(trains)[self.count.rows > 0].all():
            scores[:] = 0
        return Fold(fold.rows, trains, scores)

    def _is_learnt(self, trains: Array) -> Array:
        """Mark the classes that have a training row."""
        return np.bincount(self._rows.label, trains, self._source.n_classes) > 1e-9


def _dealt_rows(block: Block, is_dealt: Array, fingerprint: Fingerprint) -> list[_Rows]:
    rows = np.flatnonzero(is_dealt[block.label] & (block.weights > 0))
    key = fingerprint(block.design)[rows].sum(axis=1) if len(rows) else np.empty(0, np.int64)
    return [_Rows(block.start + rows, block.label[rows], block.weights[rows], key)]
