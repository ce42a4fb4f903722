import numpy as np
from samples import random_problem, source_of

from linsep.classifiers.glm.nested import nested_columns
from linsep.designs import Categorical, Dense, SideBySide


def test_columns_that_many_levels_determine_are_found():
    X, y = random_problem(0, 3000, 2)
    shop = (np.arange(3000) % 601 - 1).astype(np.int32)
    region = np.where(shop < 598, -1, 0).astype(np.int32)
    numbers = np.column_stack([X, 0.1 * X[:, 0] + (shop == 4)])
    design = SideBySide([Categorical(region, 1), Categorical(shop, 601), Dense(numbers)])
    found = nested_columns(source_of(design, y, n_blocks=3), fit_intercept=True)
    assert found == {0: (599, 600), 601: (), 604: (5, 602)}


def test_levels_without_a_reference_repeat_the_intercept():
    _, y = random_problem(0, 3000, 2)
    source = source_of(Categorical((np.arange(3000) % 600).astype(np.int32), 600), y)
    assert nested_columns(source, fit_intercept=True) == {599: tuple(range(599))}
    assert nested_columns(source, fit_intercept=False) == {}
