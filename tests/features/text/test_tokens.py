import hashlib
import re
import sys
import unicodedata
from collections import Counter
from itertools import pairwise
from unicodedata import category, normalize

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from linsep import InputError, TextVectorizer
from linsep.model.text import tokens
from linsep.model.text.alphabets import TABLE, UNKNOWN, alphabet
from linsep.model.text.ngrams import NGrams

INVISIBLE = "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\ufe00-\ufe0f\U000e0100-\U000e01ef]"
PLAINER = str.maketrans("\u2019\u02bc\u2010\u200b", "''- ")
IDEOGRAPH = re.compile("[\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003fffd]")
HANGUL_ENDING = re.compile("[\u1160-\u11ff\ud7b0-\ud7ff]")
UNSPACED = re.compile(
    "[\u0e00-\u109f\u1780-\u17ff\u1950-\u19df\u1a20-\u1aaf\u1b00-\u1b7f\u3005-\u3007\u3021-\u303c"
    "\u3040-\u312f\u31a0-\u31ff\ua000-\ua48f\ua980-\ua9ff\uaa60-\uaadf\U0001aff0-\U0001b16f]"
)


def plain_kind(c):
    if IDEOGRAPH.match(c) or (UNSPACED.match(c) and re.match("L.|Nl", category(c))):
        return "U"
    return "M" if HANGUL_ENDING.match(c) else c if c in "'-_" else category(c).replace("Cc", "Z")[0]


def plain_tokens(text):
    text = "".join(c if c == "\u0345" else c.casefold() for c in normalize("NFKD", text))
    text = re.sub(INVISIBLE, "", normalize("NFKD", text).translate(PLAINER))
    text = normalize("NFKD", "".join(c for c in text if category(c) != "Cf"))
    kinds = "".join(map(plain_kind, text))
    found = re.finditer("[LN_]([LN_M]|['-][LN_])*|[^Z]M*", kinds)
    return [text[match.start() : match.end()] for match in found]


def plain_ngrams(text, shortest, longest):
    words = plain_tokens(text)
    is_half = [plain_kind(word[0]) == "U" for word in words]
    gaps = ["", *("" if a and b else " " for a, b in pairwise(is_half))]
    return Counter(
        normalize("NFC", words[i] + "".join(gaps[k] + words[k] for k in range(i + 1, j)))
        for i in range(len(words))
        for j in range(i + shortest, len(words) + 1)
        if j - i - sum(is_half[i:j]) / 2 <= longest
    )


def in_unicode_14(c):
    """Where this Python has a later Unicode, the characters added since are left out."""
    return category(c) == "Cn" or alphabet("word", True).kinds[ord(c)] != UNKNOWN


WORDS = NGrams("word", 1, 1)
AWKWARD = "aAbß İ'’-\n!.é\u0301\u0323\u0345\u200d\u200b\ufe0f👍🏽映画がｶﾞ한ㅠकि्น้ำﬁﷺ½1"
characters = st.sampled_from(AWKWARD) | st.characters(codec="utf-8").filter(in_unicode_14)
texts = st.text(characters, max_size=14)
quickly = settings(
    max_examples=150,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)


@quickly
@given(st.lists(texts, max_size=4))
def test_tokens_follow_the_plain_definition(either_way, documents):
    assert WORDS.split(documents) == [plain_tokens(text) for text in documents]


def test_every_assigned_character_follows_the_plain_definition():
    everything = (chr(point) for point in range(sys.maxunicode + 1))
    assigned = [c for c in everything if category(c) not in ("Cn", "Cs", "Co") and in_unicode_14(c)]
    text = " ".join(f"a{c}b" for c in assigned if not "\U00020010" < c < "\U00030000")
    assert WORDS.split([text]) == [plain_tokens(text)]


@quickly
@given(st.lists(texts, max_size=4), st.sampled_from([(1, 1), (1, 2), (2, 3)]))
def test_counts_and_names_follow_the_plain_definition(either_way, documents, lengths):
    documents = [*documents, "one two three"]
    vectorizer = TextVectorizer(ngram_range=lengths, use_idf=False, norm=None)
    matrix = vectorizer.fit_transform(documents).toarray()
    names = vectorizer.get_feature_names_out()
    for row, text in zip(matrix, documents, strict=True):
        assert dict(zip(names[row > 0], row[row > 0], strict=True)) == plain_ngrams(text, *lengths)
    assert np.array_equal(vectorizer.transform(documents).toarray(), matrix)


@quickly
@given(texts, st.sampled_from(["NFC", "NFD", "NFKC", "NFKD"]))
def test_equivalent_spellings_give_the_same_tokens(text, form):
    assert WORDS.split([normalize(form, text)]) == WORDS.split([text])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("यह किताब अच्छी है", "यह किताब अच्छी है"),
        ("cafe\u0301 re\u0301sume\u0301", "café résumé"),
        ("CAFÉ Résumé", "café résumé"),
        ("great 👍 great👎", "great 👍 great 👎"),
        ("I can't say it isn’t good", "i can't say it isn't good"),
        ("C++ C# vitamin D 5 stars", "c + + c # vitamin d 5 stars"),
        ("not good, never again, no!", "not good , never again , no !"),
        ("'second-rate' -- ＥＵ", "' second-rate ' - - eu"),
        ("这部电影", "这 这部 部 部电 电 电影 影"),
        ("ｶﾞｽが", "ガ ガス ス スが が"),
        ("新iPhone発売", "新 iphone 発 発売 売"),
        ("좋은 영화", "좋은 영화"),
        ("ไม่ดี", "ไ ไม่ ม่ ม่ดี ดี"),
    ],
)
def test_default_features(text, expected):
    assert Counter(TextVectorizer().build_analyzer()(text)) == Counter(expected.split())


def test_characters_from_later_versions_of_unicode_are_tokens_of_their_own():
    pink_heart, modifier_letter, ideograph = "\U0001fa77", "\U0001e030", "\U00031350"
    later = [pink_heart, modifier_letter, ideograph]
    assert WORDS.split(["a" + "".join(later) + "b"]) == [["a", *later, "b"]]


def test_the_table_of_characters_has_not_changed():
    """Saved models depend on it."""
    with np.load(TABLE) as table:
        digest = hashlib.sha256(b"".join(table[name].tobytes() for name in sorted(table)))
    assert digest.hexdigest()[:16] == "34df8f92e5faae34"


def test_keys_and_buckets_follow_the_documented_hash(either_way):
    """Saved models depend on them."""

    def key(words):
        code = 0
        for word in words:
            hashed = 0xCBF29CE484222325
            for character in unicodedata.normalize("NFKD", word):
                hashed = (hashed ^ ord(character)) * 0x9E3779B97F4A7C15 % 2**64
            code = (code + (hashed ^ hashed >> 32)) * 0xD6E8FEB86659FD93 % 2**64
            code ^= code >> 32
        return code | 1

    expected = [key(["café"]), key(["café", "映"]), key(["映"])]
    assert NGrams("word", 1, 2).count(["Café 映"]).keys.tolist() == expected
    hashed = TextVectorizer(ngram_range=(1, 2), n_features=1000).fit_transform(["Café 映"])
    assert sorted(hashed.indices) == sorted((each >> 1) % 1000 for each in expected)


def test_endless_marks_stay_one_token():
    (found,) = WORDS.split(["e" + "\u0301\u0323" * 200_000 + " x"])
    assert [len(token) for token in found] == [400_001, 1]


def test_a_document_over_the_limit_is_refused_by_row(monkeypatch):
    monkeypatch.setattr(tokens, "LARGEST_DOCUMENT", 2**20)
    with pytest.raises(InputError, match=r"Row 1: .* longer than 1 MiB"):
        TextVectorizer().fit(["short", "long " * 2**18])
