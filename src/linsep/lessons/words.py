"""Lessons on classifying text, and on reading the weights."""

import numpy as np

from linsep import plot
from linsep.estimators.counting_bayes import BernoulliNB
from linsep.estimators.logistic import LogisticRegression
from linsep.estimators.text import TextVectorizer
from linsep.lessons.lesson import Lesson, spell
from linsep.lessons.samples import column
from linsep.model.links import sigmoid
from linsep.plot import style

_REVIEW = (
    "The plot is dull, the ending is clumsy, and there are no surprises on the way. Still, I had a "
    "lovely evening. The two leads are superb together, the songs stayed with me all through the "
    "following week, and the old harbour town looks wonderful in the rain. Take a friend, and you "
    "will leave humming."
)
_LEXICONS = {"positive": ["lovely", "superb", "wonderful"], "negative": ["clumsy", "dull", "awful"]}


def naive_bayes(lesson: Lesson) -> None:
    has_word, y = column([1, 0, 1, 0]), np.array([1, 1, 0, 0])
    n_texts, copies = np.array([80, 20, 20, 80]), range(1, 6)

    def probability(model: BernoulliNB | LogisticRegression, n_copies: int) -> float:
        X = np.tile(has_word, n_copies)
        return model.fit(X, y, sample_weight=n_texts).predict_proba(X[:1])[0, 1]

    results = {
        "naive Bayes": [probability(BernoulliNB(alpha=0), n) for n in copies],
        "logistic regression": [probability(LogisticRegression(C=1e7), n) for n in copies],
    }
    lesson.say("""A word occurs in 80% of positive texts and 20% of negative ones, and the classes
        are equally common. A text with the word is therefore positive with probability 0.8. Now
        copy that feature into several columns, which adds no information, and ask again:""")
    lesson.show(["copies", *results], zip(copies, *results.values(), strict=True))
    lesson.say("""Naive Bayes takes the copies for independent witnesses, and multiplies the odds by
        4 for each. Logistic regression fits all weights together, so the copies share one weight
        between them (SLP, chapter 5). Both choose the same class, but only one probability can be
        trusted.""")

    (ax,) = lesson.panels("Probability of positive, given the word")
    for k, (name, values) in enumerate(results.items()):
        ax.plot(copies, values, label=name, **style.point(k))
    ax.set(xlabel="copies of the feature", xticks=copies, ylim=(0.5, 1.02))
    ax.legend(frameon=False, loc="lower right")


def sentiment(lesson: Lesson) -> None:
    vectorizer = TextVectorizer(
        ngram_range=None, designed={"preset": "sentiment", "lexicons": _LEXICONS}
    )
    X, names = vectorizer.fit_transform([_REVIEW]).toarray(), vectorizer.get_feature_names_out()
    model = LogisticRegression()
    model.coef_, model.intercept_ = np.array([[2.5, -5.0, -1.2, 0.5, 2.0, 0.7]]), np.array([0.1])
    model.classes_, model.n_features_in_ = np.array(["negative", "positive"]), len(names)
    shares = X[0] * model.coef_[0]
    score, (negative, positive) = model.decision_function(X)[0], model.predict_proba(X)[0]

    lesson.say("""Logistic regression sees a text only through its features. These six, and their
        weights, are the worked example of SLP 5.1.1: words from a positive and a negative lexicon,
        "no", first- and second-person pronouns, "!", and the logarithm of the number of tokens.""")
    lesson.say(f"“{_REVIEW}”")
    rows = [*zip(names, X[0], model.coef_[0], shares, strict=True)]
    rows += [("bias", "", "", model.intercept_[0]), ("score z", "", "", score)]
    lesson.show(["feature", "x", "w", "w x"], rows)
    lesson.say(f"""The review is positive with probability σ(z) = {spell(positive)}. The
        cross-entropy loss is {spell(-np.log(positive))} if that is right, and
        {spell(-np.log(negative))} if it is wrong.""")

    bars, curve = lesson.panels("Each feature's share of the score", "From score to probability")
    bars.barh(names[::-1], shares[::-1], color=[style.colour(int(s < 0)) for s in shares[::-1]])
    bars.axvline(0, color=style.GREY, linewidth=0.8)
    z = np.linspace(-8, 8, 200)
    curve.plot(z, sigmoid(z), color=style.colour(0))
    curve.plot([score, score, -8], [0, positive, positive], "k:", linewidth=1)
    curve.plot(score, positive, "ko")
    curve.text(score + 0.6, positive - 0.04, f"σ({score:.2f}) = {positive:.2f}")
    curve.set(xlabel="z", ylabel="σ(z)", xlim=(-8, 8), ylim=(0, 1.02))


def weights(lesson: Lesson) -> None:
    groups = np.array([[1, 1], [0, 1], [1, 0], [0, 0]], float)
    positive, total = np.array([32, 9, 1, 8]), np.array([40, 10, 10, 40])
    counts = np.append(positive, total - positive)
    model = LogisticRegression(C=np.inf)
    y = np.repeat(["positive", "negative"], 4)
    model.fit(np.vstack([groups, groups]), y, sample_weight=counts)
    with_a, without_a = (positive[rows].sum() / total[rows].sum() for rows in ([0, 2], [1, 3]))

    lesson.say("Here are 100 texts, by whether they have the words a and b:")
    labels = ["a and b", "b only", "a only", "neither"]
    rows = zip(labels, positive, total, positive / total, strict=True)
    lesson.show(["words", "positive", "texts", "share"], rows)
    lesson.say(f"""Texts with a are {with_a:.0%} positive and texts without it {without_a:.0%}, so a
        looks like a positive word. Logistic regression disagrees:""")
    terms = [("a", model.coef_[0, 0]), ("b", model.coef_[0, 1]), ("bias", model.intercept_[0])]
    lesson.show(["term", "weight"], terms)
    lesson.say("""A weight is a feature's effect with the others held fixed. With b or without it,
        adding a lowers the share of positive texts. The word a only looked good because it keeps
        company with b (SLP, chapter 5).""")

    shares, coefficients = lesson.panels("Share of positive texts", "Weights")
    share = positive / total
    for k, heights in enumerate([[without_a, *share[[1, 3]]], [with_a, *share[[0, 2]]]]):
        look = {"color": style.colour(k), "hatch": "//" * k, "edgecolor": "white"}
        shares.bar(np.arange(3) + 0.36 * k - 0.18, heights, 0.36, label=["no a", "a"][k], **look)
    shares.set_xticks(range(3), ["all texts", "with b", "without b"])
    shares.legend(frameon=False)
    plot.coefficients(model, names=["a", "b"], ax=coefficients)
