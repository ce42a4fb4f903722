from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import linsep
from linsep import InputError, TextVectorizer
from linsep.features.text.options import text_options
from linsep.model.rules import LinearRule
from linsep.model.text.templates import Templates

# The review of Jurafsky and Martin, Speech and Language Processing, figure 5.2.
REVIEW = (
    "It's hokey. There are virtually no surprises, and the writing is second-rate. So why was it "
    "so enjoyable? For one thing, the cast is great. Another nice touch is the music. I was "
    "overcome with the urge to get off the couch and start dancing. It sucked me in, and it'll do "
    "the same to you."
)


def designed(documents, **features):
    return TextVectorizer(ngram_range=None, designed=features).fit_transform(documents).toarray()


def test_the_textbooks_sentiment_example_survives_without_its_lexicon_files(tmp_path):
    lexicons = {"positive": tmp_path / "positive.txt", "negative": tmp_path / "negative.txt"}
    lexicons["positive"].write_text("; a comment\nEnjoyable\ngreat\n\nnice\n", "utf-8-sig")
    lexicons["negative"].write_text("hokey\nsecond-rate\n")
    data = {"review": [REVIEW, "No! Hokey.", "nice", "you know, no"], "y": [1, 0, 1, 0]}
    options = {"preset": "sentiment", "lexicons": lexicons}
    model = linsep.fit(data, target="y", text=["review"], C=1.0, text_options=options)
    rule = LinearRule(np.array([[2.5, -5.0, -1.2, 0.5, 2.0, 0.7]]), np.array([0.1]))
    replace(model, rule=rule).save(tmp_path / "m.linsep")
    for path in lexicons.values():
        path.unlink()

    model, new = linsep.load(tmp_path / "m.linsep"), {"review": [REVIEW]}
    shares = model.explain(new, centre=False)
    assert dict(shares.select("term", "value").iter_rows()) == {
        "(Intercept)": None,
        "review.count(positive)": 3,
        "review.count(negative)": 2,
        "review.has(no)": 1,
        "review.count(pronouns)": 3,
        "review.log(length)": pytest.approx(np.log(66)),
    }
    assert shares["contribution"].sum() == pytest.approx(0.8327583194184977, abs=1e-12)
    assert model.predict_proba(new)[0, 1] == pytest.approx(0.6969378458778216, abs=1e-12)


def test_lexicons_count_whole_words_and_phrases_within_a_document(either_way):
    lexicons = {"x": ["fun", "well made", "面白い"]}
    documents = ["Fun, fun, funny and WELL  made", "well", "made", "面白い面と面白い話", ""]
    assert designed(documents, lexicons=lexicons).ravel().tolist() == [3, 0, 0, 2, 0]


def test_words_patterns_pronouns_and_length():
    features = {"words": ["!"], "patterns": {"price": r"\$\d+"}, "pronouns": True}
    got = designed(["I'm sure you paid $5!!", "they did", ""], log_length=True, **features)
    assert_allclose(got, [[1, 1, 2, np.log(8)], [0, 0, 0, np.log(2)], [0, 0, 0, 0]])


def test_templates_describe_the_neighbours_of_the_marked_token():
    templates = ["word[-2] word[-1]", "shape[-2] shape[0] shape[1]", "short[-1]", "word[2]"]
    (filled,) = Templates(templates, {"short": ["St."]}).fill(["on Main St[[.]] NASA"])
    assert filled.split("\0") == [
        "word[-2]=main word[-1]=st",
        "shape[-2]=Capitalised shape[0]=symbol shape[1]=UPPER",
        "short[-1]=yes",
        "word[2]=(none)",
    ]


def test_templates_learn_whether_a_full_stop_ends_a_sentence(tmp_path):
    ends = ["it rained[[.]] We left", "on Main St[[.]] Then", "in Oak St[[.]] It", "so good[[.]] I"]
    others = ["ask Prof[[.]] Sato", "see Dr[[.]] Kim", "to St[[.]] Louis", "at St[[.]] Paul"]
    options = {
        "templates": ["short[-1]", "shape[-2] word[-1]"],
        "lexicons": {"short": ["Prof.", "Dr.", "Mrs.", "St."]},
    }
    data = {"context": ends + others, "end": [True] * 4 + [False] * 4}
    model = linsep.fit(data, target="end", text=["context"], C=100.0, text_options=options)
    model.save(tmp_path / "m.linsep")
    model = linsep.load(tmp_path / "m.linsep")
    new = ["with Mrs[[.]] Ito", "she sang[[.]] He", "on Elm St[[.]] We", "near St[[.]] Ives"]
    assert_array_equal(model.predict({"context": new}), [False, True, True, False])
    with pytest.raises(InputError, match="one token to be marked"):
        model.predict({"context": ["no mark."]})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ngrams": (1, 2)}, "not a text option"),
        ({"ngram_range": None}, "no features"),
        ({"weighting": "bm25"}, "weighting is 'bm25'; choose from"),
        ({"preset": "sentiment"}, "needs lexicons"),
        ({"lexicons": {"a": "absent.txt"}}, "Cannot read the lexicon absent.txt"),
        ({"lexicons": {"a": []}}, "is empty"),
        ({"patterns": {"a": "(?<=x)y"}}, "pattern 'a'"),
        ({"templates": ["colour[1]"]}, "must look like"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        text_options(options)


def test_a_lexicon_in_another_encoding_is_refused_by_line(tmp_path):
    (tmp_path / "words.txt").write_bytes(b"good\nna\xefve\n")
    with pytest.raises(InputError, match=r"words\.txt, line 2"):
        text_options({"lexicons": {"a": tmp_path / "words.txt"}})
