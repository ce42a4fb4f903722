"""The walk over values of C, on curves of held-out loss whose minimum is known."""

import numpy as np
import pytest

from linsep.selection.search import Search


def losses_tried(curve, first, last):
    tried = {}

    def measure(C):
        tried[C] = 1000 + curve(np.log10(C))
        return np.array([tried[C]])

    Search(measure, 1, is_sparse=False).run(first, last, one_se=False)
    return tried


def test_a_better_loss_below_spares_the_weak_penalties():
    tried = losses_tried(lambda x: 12 * (1 - np.exp(-((x + 2) ** 2) / 2)), first=0.32, last=10)
    assert min(tried, key=tried.get) == pytest.approx(0.01)
    assert max(tried) == pytest.approx(1)


def test_a_slow_rise_ends_once_no_column_is_held_back():
    tried = losses_tried(lambda x: max(-10 * x, 0.5 * x), first=0.1, last=2)
    assert min(tried, key=tried.get) == pytest.approx(1)
    assert max(tried) < 100


def test_a_second_valley_is_found_while_a_column_is_held_back():
    def curve(x):
        return min((x + 1.5) ** 2, 3) - 20 * np.exp(-((x - 3) ** 2))

    tried = losses_tried(curve, first=0.1, last=1000)
    assert min(tried, key=tried.get) == pytest.approx(1000)
