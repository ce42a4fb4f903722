import os

import pytest


@pytest.fixture
def seeds():
    """`seeds(n)` gives n seeds; `FUZZ=100 pytest tests/fuzz` tries a hundred times as many."""
    return lambda n: range(n * int(os.environ.get("FUZZ", "1")))
