"""What an estimator's `sample_weight` means, where that changes a result."""

import numpy as np

from linsep.base.checks import check_choice
from linsep.base.errors import InputError
from linsep.base.notices import Notice
from linsep.folds.copies import fingerprint_of, ranks, sampled_prints
from linsep.model.record import WeightType
from linsep.moments.weights import WEIGHT_TYPES, count_cases, is_frequency_table, sampling_notice
from linsep.sources.source import Source

# A larger table is not examined for being a frequency table.
_MOST_ROWS = 1_000_000


def weight_type_of(source: Source, stated: str = "auto") -> tuple[WeightType, list[Notice]]:
    """Whole numbers count rows if that is stated, or if they evidently do."""
    check_choice(stated, "weight_type", WEIGHT_TYPES)
    count = count_cases(source)
    if stated == "counts" and not count.are_counts:
        raise InputError("weight_type='counts' takes whole numbers, and sample_weight has others.")
    if stated == "sampling" or not count.are_counts:
        return "sampling", []
    if stated == "counts" or np.array_equal(count.rows, count.totals):
        return "counts", []
    if source.n_rows <= _MOST_ROWS:
        prints, label, _ = sampled_prints(source, fingerprint_of(source, 0), 1)
        if is_frequency_table(ranks(*prints.T), label):
            return "counts", []
    return "sampling", [sampling_notice("sample_weight")]
