"""Marks for the tests whose reference is missing from the oldest libraries that linsep supports."""

import pytest
import sklearn
from packaging.version import Version


def needs_scikit_learn(version, what):
    is_older = Version(sklearn.__version__) < Version(version)
    return pytest.mark.skipif(is_older, reason=f"scikit-learn {sklearn.__version__} lacks {what}")
