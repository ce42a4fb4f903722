"""A bag whose n-grams the user has named."""

from collections.abc import Iterable, Mapping

import numpy as np

from linsep.base.errors import InputError
from linsep.features.text.bags import Limits, learn_bag
from linsep.model.text.alphabets import SEPARATOR
from linsep.model.text.bag import Bag
from linsep.model.text.ngrams import NGrams
from linsep.model.text.vocabulary import Vocabulary


def fixed_bag(given: Iterable[str], ngrams: NGrams, frequency: str, is_whole: bool) -> Bag:
    """Read each name as a document, to find its key. If `is_whole`, a name is a single token."""
    names = _in_column_order(given)
    is_parted = ngrams.unit == "given" and not is_whole
    texts = [name.replace(" ", SEPARATOR) for name in names] if is_parted else names
    found = learn_bag(texts, ngrams, frequency, Limits())[0]
    assert found.vocabulary is not None
    key_of = dict(zip(found.names(), found.vocabulary.keys.tolist(), strict=True))
    # Real keys are odd, so a name that no text can yield gets an even one, and stays empty.
    unused = (np.arange(1, len(names) + 1, dtype=np.uint64) * (2**63 // (len(names) + 1))) << 1
    keys = np.array(list(map(key_of.get, names, unused.tolist())), np.uint64)
    spelling = np.frombuffer(SEPARATOR.join([*names, ""]).encode(), np.uint8)
    return Bag(ngrams, frequency, Vocabulary(keys, spelling))


def _in_column_order(given: Iterable[str]) -> list[str]:
    if isinstance(given, Mapping):
        if set(given.values()) != set(range(len(given))):
            raise InputError("The columns of vocabulary must be 0, 1, 2 and so on, each once.")
        given = sorted(given, key=given.__getitem__)
    names = sorted(given) if isinstance(given, set | frozenset) else list(given)
    if isinstance(given, str) or not names or not all(isinstance(name, str) for name in names):
        raise InputError("vocabulary must be a list of strings, with at least one.")
    if len(set(names)) < len(names):
        raise InputError("vocabulary lists an n-gram twice.")
    return names
