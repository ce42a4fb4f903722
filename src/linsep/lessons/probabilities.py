"""Lessons on what Bayes' theorem says about classes and about weights."""

import numpy as np

from linsep import plot
from linsep.base.arrays import Array
from linsep.estimators.gaussian import LinearDiscriminantAnalysis
from linsep.estimators.logistic import LogisticRegression
from linsep.estimators.logistic_path import logistic_path
from linsep.lessons.lesson import Lesson, spell
from linsep.lessons.samples import column, gaussian_classes
from linsep.plot import style


def _unit_gaussians(means: list[float]) -> LinearDiscriminantAnalysis:
    """Fit two points a class, which have exactly that mean and a variance of 1."""
    X = column([mean + side for mean in means for side in (-1, 1)])
    return LinearDiscriminantAnalysis(solver="lsqr").fit(X, np.arange(len(means)).repeat(2))


def _densities(x: Array, means: list[float]) -> Array:
    return np.exp(-0.5 * (x - means) ** 2) / np.sqrt(2 * np.pi)


def bayes(lesson: Lesson) -> None:
    means, xs = [-1.0, 2.0, 5.0], column(np.linspace(-4, 8, 300))
    two, three = _unit_gaussians(means[:2]), _unit_gaussians(means)
    lesson.say("""Bayes' theorem gives p(C₁|x) = σ(a) = 1 / (1 + exp(−a)), where a is the logarithm
        of p(x|C₁) p(C₁) over p(x|C₀) p(C₀). If both classes are Gaussians with one variance, the
        squares of x cancel, and a is linear (PRML 4.2.1).""")
    lesson.say(f"""For equally likely classes with means −1 and 2 and variance 1, discriminant
        analysis finds the slope {spell(two.coef_.item())} and the intercept
        {spell(two.intercept_.item())}:""")
    x = column([-1, 0, 0.5, 1, 2])
    densities = _densities(x, means[:2])
    by_bayes, score = densities[:, 1] / densities.sum(axis=1), two.decision_function(x)
    rows = zip(x[:, 0], *densities.T, by_bayes, score, two.predict_proba(x)[:, 1], strict=True)
    lesson.show(["x", "p(x|C₀)", "p(x|C₁)", "p(C₁|x) by Bayes", "a", "σ(a)"], rows)

    lesson.say("""With more classes, the same theorem gives the softmax: each class's exp(a),
        divided by their sum. Add a third class with mean 5:""")
    x = column([0, 2, 4])
    densities = _densities(x, means)
    by_bayes = densities / densities.sum(axis=1, keepdims=True)
    rows = zip(x[:, 0], by_bayes, three.predict_proba(x), strict=True)
    lesson.show(["x", "by Bayes", "softmax of the linear scores"], rows)

    panels = lesson.panels("Class densities", "Two classes: sigmoid", "Three classes: softmax")
    curves = _densities(xs, means), two.predict_proba(xs), three.predict_proba(xs)
    for ax, values, name in zip(panels, curves, ["p(x|C)", "p(C|x)", "p(C|x)"], strict=True):
        for k, curve in enumerate(values.T):
            ax.plot(xs, curve, label=f"class {k}", **style.line(k))
        ax.set(xlabel="x", ylabel=name)
    panels[1].legend(*panels[2].get_legend_handles_labels(), frameon=False, loc="center right")


def priors(lesson: Lesson) -> None:
    X, y = gaussian_classes([[0.0] * 5, [1.3, -0.7, 0.4, 0, 0]], np.eye(5), 100)
    names, alpha = ["strong", "medium", "weak", "noise 1", "noise 2"], 5.0
    scales = {"l2": np.sqrt(1 / (2 * alpha)), "l1": 1 / alpha}
    fits = [LogisticRegression(C=np.inf).fit(X, y)]
    fits += [LogisticRegression(name, prior_scale=s).fit(X, y) for name, s in scales.items()]

    lesson.say("""A penalised fit maximises the log likelihood minus α R(w). Take the exponential,
        and it maximises the likelihood times exp(−α R(w)): the penalty is a prior, and the fit is
        the mode of the posterior (SLP, chapter 5). The sum of squares (L2) is a Gaussian prior with
        variance 1/(2α), which is linsep's C. The sum of absolute values (L1) is a Laplace prior
        with scale 1/α, which again is C.""")
    lesson.say(f"With α = {spell(alpha)}, those are a {fits[1].prior_} and a {fits[2].prior_}:")
    rows = zip(names, *(fit.coef_[0] for fit in fits), strict=True)
    lesson.show(["feature", "no prior", "Gaussian (L2)", "Laplace (L1)"], rows)
    lesson.say("""The Gaussian is flat at 0, so it shrinks every weight and removes none. The
        Laplace density has a peak there, which holds a weight at exactly 0 until the data pull
        harder than α.""")

    densities, *paths = lesson.panels("The two priors", "L2 path", "L1 path")
    w = np.linspace(-1.5, 1.5, 301)
    gaussian = np.sqrt(alpha / np.pi) * np.exp(-alpha * w**2)
    densities.plot(w, gaussian, label="Gaussian", **style.line(0))
    densities.plot(w, alpha / 2 * np.exp(-alpha * np.abs(w)), label="Laplace", **style.line(1))
    densities.set(xlabel="weight", ylabel="density")
    densities.legend(fontsize="small", frameon=False)
    for ax, l1_ratio in zip(paths, (0.0, 1.0), strict=True):
        path = logistic_path(X, y, Cs=np.geomspace(0.01, 30, 40), l1_ratio=l1_ratio)
        plot.path(path, names=names, ax=ax)
