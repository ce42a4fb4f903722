"""Lines with several labels."""

import pytest

import linsep
from linsep.readers import open_table


def labels(path, n_bytes=None):
    batches = open_table(path).batches(["label"], n_bytes)
    return [cell for frame in batches for cell in frame["label"].to_list()]


def test_fasttext_lines(tmp_path):
    path = tmp_path / "t.txt"
    path.write_text(
        "__label__a __label__b one\ntwo __label__c\nthree\nx__label__d four __label__a\n"
    )
    assert open_table(path).frame().rows() == [
        (["a", "b"], "one"),
        (["c"], "two"),
        (None, "three"),
        (["a"], "x__label__d four"),
    ]


def test_svmlight_lines(tmp_path):
    path = tmp_path / "t.svm"
    path.write_text("1,30 1:0.5\n2 2:1\n 1:2\n+4,5.0\n")
    assert labels(path) == [[1, 30], [2], [], [4, 5]]
    path.write_text("1,2 1:1\n1, 2:1\n")
    with pytest.raises(linsep.InputError, match=r"line 2.* a comma without a label"):
        labels(path)


@pytest.mark.parametrize(
    ("name", "one", "two", "expected"),
    [
        ("t.txt", "__label__1 some text", "__label__1 __label__2 more", (["1"], ["1", "2"])),
        ("t.svm", "1 1:0.5 2:1", "1,2 1:1", ([1], [1, 2])),
    ],
)
def test_one_late_line_or_file_makes_all_labels_lists(tmp_path, name, one, two, expected):
    (path := tmp_path / name).write_text(f"{one}\n" * 20_000 + two)
    assert labels(path, 100_000) == [expected[0]] * 20_000 + [expected[1]]
    (other := tmp_path / f"other {name}").write_text(one)
    assert open_table([other, path]).frame()["label"][0].to_list() == expected[0]
    model = linsep.fit(path, C=1, costs=(1, 1))
    assert model.evaluate(other).recall == 1
