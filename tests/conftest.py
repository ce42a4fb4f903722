import numpy as np
import polars as pl
import pytest
from samples import plain


@pytest.fixture(autouse=True, scope="session")
def page_width():
    """Tables are laid out for the terminal, which must not decide a test."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COLUMNS", "100")
        yield


@pytest.fixture
def numbers():
    """The plain sample as a frame, whose exact fit is known."""
    X, y = plain()
    return pl.DataFrame({"a": X[:, 0], "b": X[:, 1], "c": X[:, 2], "y": y})


@pytest.fixture
def loans():
    rng = np.random.default_rng(1)
    n = 400
    region = rng.choice(["east", "north", "south"], n, p=[0.5, 0.3, 0.2])
    age, owner = rng.uniform(20, 70, n).round(1), rng.random(n) < 0.5
    score = (age - 45) / 15 + (region == "north") - owner
    return pl.DataFrame(
        {
            "age": age,
            "region": region,
            "owner": owner,
            "income": rng.lognormal(10, 0.5, n).round(2),
            "status": np.where(rng.logistic(size=n) < score, "bad", "good"),
        }
    )


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture
def draw(rng):
    """Draw 0 or 1 for each score of log odds."""
    return lambda score: (rng.logistic(size=len(score)) < score).astype(int)
