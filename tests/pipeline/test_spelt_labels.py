"""Lists of labels, as files and splitting leave them."""

import pytest

import linsep

LISTS = [["a"], ["a", "b"], [], ["b"]] * 10
X = [float(len(labels)) for labels in LISTS]


@pytest.mark.parametrize(
    "spell",
    [
        lambda labels: str(set(labels)),
        lambda labels: str(tuple(labels)),
        lambda labels: "[" + ", ".join(f"np.str_({label!r})" for label in labels) + "]",
        lambda labels: "|".join(labels).split("|"),
    ],
)
def test_every_spelling_gives_the_same_labels(spell):
    model = linsep.fit({"x": X, "y": list(map(spell, LISTS))}, "y", C=1)
    assert model.is_multilabel and model.classes == ["a", "b"]


def test_lists_of_numbers_are_labels_but_ranges_are_classes():
    numbers = [str(list(map(ord, labels))) for labels in LISTS]
    assert linsep.fit({"x": X, "y": numbers}, "y", C=1).classes == ["97", "98"]
    assert not linsep.fit({"x": X, "y": ["[0, 5]", "[6, 9]"] * 20}, "y", C=1).is_multilabel
