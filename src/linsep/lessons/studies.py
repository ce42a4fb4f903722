"""Lessons on what a study's table and figures mean."""

from dataclasses import replace

import numpy as np
import polars as pl

from linsep import plot
from linsep.api.fitting import fit
from linsep.lessons.lesson import Lesson, spell
from linsep.model.gaussian_rules import linear_part
from linsep.model.links import sigmoid
from linsep.plot import style
from linsep.present.odds_ratios import spell_ratio


def confounding(lesson: Lesson) -> None:
    cells = pl.DataFrame(
        {
            "smoker": ["no", "no", "yes", "yes"],
            "coffee": ["no", "yes", "no", "yes"],
            "ill": [40, 10, 40, 160],
            "well": [360, 90, 60, 240],
        }
    )
    model = fit(cells, formula="cbind(ill, well) ~ coffee + smoker")
    table = model.odds_ratios(cells)
    coffee, smoker = (
        table.frame.row(by_predicate=pl.col("term") == f"{name}=yes", named=True)
        for name in ("coffee", "smoker")
    )
    ratio = model.effects(cells, "smoker", scale="risk_ratio")["estimate"].item()

    lesson.say("""The odds of an illness are the ill divided by the well. An odds ratio compares two
        groups' odds, and it is the exponential of a logistic regression's coefficient. Here are
        1,000 made-up people:""")
    rows = ([*names, ill, well, round(ill / well, 3)] for *names, ill, well in cells.rows())
    lesson.show(["smoker", "coffee", "ill", "well", "odds"], rows)
    lesson.say("""Coffee changes nothing, among smokers or among the others. But most of those who
        drink it smoke, and smoking does harm. Taken alone, coffee gets the blame:""")
    rows = (
        [row["variable"], spell_ratio(row, "crude_"), spell_ratio(row)] for row in (coffee, smoker)
    )
    lesson.show(["variable", "crude odds ratio", "adjusted odds ratio"], rows)
    lesson.say(f"""Smoking confounds the crude ratio. The adjusted one compares people who are alike
        in the model's other columns, and it can do nothing about those that were not measured. Nor
        is an odds ratio a risk ratio, unless the outcome is rare: smoking multiplies the odds by
        {spell(smoker["odds_ratio"])}, and the risk by {spell(ratio)}.""")

    risks, ratios = lesson.panels("Share who are ill", "Odds ratios")
    lesson.figure.set_figwidth(10)
    ill, people = (
        counts.to_numpy().reshape(2, 2) for counts in (cells["ill"], cells["ill"] + cells["well"])
    )
    shares = np.vstack([ill.sum(axis=0) / people.sum(axis=0), ill / people])
    for k, name in enumerate(["no coffee", "coffee"]):
        look = {"color": style.colour(k + 2), "hatch": "//" * k, "edgecolor": "white"}
        risks.bar(np.arange(3) + 0.36 * k - 0.18, shares[:, k], 0.36, label=name, **look)
    risks.set_xticks(range(3), ["everyone", "non-smokers", "smokers"])
    risks.set_ylim(0, 0.52)
    risks.legend(fontsize="small", frameon=False, loc="upper left")
    ratios.set_title("")  # the legend stands there
    plot.forest(table, ax=ratios)


def separation(lesson: Lesson) -> None:
    dose = np.arange(1.0, 9.0)
    rows = {"dose": dose, "cured": dose > 4}
    firth = fit(rows, formula="cured ~ dose")
    slope, low, high = firth.coefficients(terms="dose").select("estimate", "^ci_.*$").row(0)

    def chances(w: float, x: np.ndarray) -> np.ndarray:
        return sigmoid(w * (x - 4.5))

    def log_likelihoods(w: float) -> tuple[float, float]:
        """The plain one, and Firth's."""
        p, columns = chances(w, dose), np.column_stack([np.ones(8), dose])
        plain = np.log(np.where(rows["cured"], p, 1 - p)).sum()
        return plain, plain + np.linalg.slogdet(columns.T * (p * (1 - p)) @ columns)[1] / 2

    lesson.say("""Eight patients get the doses 1 to 8, and just those above 4 are cured. A boundary
        at 4.5 separates the classes, so each steeper curve fits better than the last. The
        likelihood has no maximum, and a solver that reports one has merely stopped (PRML
        4.3.2).""")
    found = ([w, *np.round(log_likelihoods(w), 4)] for w in (0.5, 1, 2, 5, 10, 20))
    lesson.show(["slope", "log-likelihood", "with Firth's penalty"], found)
    lesson.say(f"""Firth's method adds half the log determinant of the information, which falls as
        the curve gets too sure. That sum peaks at a slope of {slope:.3f}. Its profile interval,
        from {low:.2f} to {high:.2f}, is lopsided, as the evidence is: the dose helps, but eight
        patients hardly limit how much. linsep looks for separation in every unpenalised fit, and
        says when it takes this way out.""")

    curves, heights = lesson.panels("Ever steeper", "Only the penalised likelihood has a peak")
    xs, slopes = np.linspace(0.5, 8.5, 300), np.linspace(0, 6, 120)
    for w in 2, 5, 20:
        curves.plot(xs, chances(w, xs), color="#BBBBBB", linewidth=1)
    curves.plot(xs, firth.predict_proba({"dose": xs})[:, 1], label="Firth's fit", **style.line(1))
    curves.plot(dose, rows["cured"], "ko", markersize=5)
    curves.set(xlabel="dose", ylabel="chance of a cure")
    curves.legend(fontsize="small", frameon=False, loc="center right")
    values = np.transpose([log_likelihoods(w) for w in slopes])
    for k, name in enumerate(["log-likelihood", "with Firth's penalty"]):
        heights.plot(slopes, values[k], label=name, **style.line(k))
    heights.plot(slope, log_likelihoods(slope)[1], "ko", markersize=5)
    heights.set(xlabel="slope")
    heights.legend(fontsize="small", frameon=False, loc="lower right")


def calibration(lesson: Lesson) -> None:
    rng = np.random.default_rng(0)
    x = rng.standard_normal(8000)
    is_ill = rng.logistic(size=len(x)) < 1.3 * x - 1
    rows = pl.DataFrame({"x": x, "state": np.where(is_ill, "ill", "well")})
    model, new = fit(rows[:4000], formula="state ~ x", positive="ill"), rows[4000:]
    rule = linear_part(model.rule)
    rules = {
        "as fitted": rule,
        "too sure": replace(rule, coef=3 * rule.coef, intercept=3 * rule.intercept),
        "too high": replace(rule, intercept=rule.intercept + 1.5),
    }
    scores = {name: replace(model, rule=each).evaluate(new) for name, each in rules.items()}

    lesson.say("""An ROC curve follows the shares of the ill and of the well who are flagged, as the
        threshold falls. The area under it, the AUC, is the chance that an ill person scores above a
        well one. It depends on the order of the scores alone. Take one fitted model, triple its log
        odds or add 1.5 to them, and score 4,000 new rows:""")
    found = (
        [name, *(f"{value:.3f}" for value in (s.auc, s.log_loss, s.brier, s.calibration_error))]
        for name, s in scores.items()
    )
    lesson.show(["model", "AUC", "log loss", "Brier score", "calibration error"], found)
    lesson.say("""The three have one ROC curve, but only the first can be believed when it says 30%.
        A calibration plot shows that: it sets the observed rate against the predicted. A curve that
        is flatter than the diagonal is too sure, as an overfitted model is. One that lies below it
        is too high, as a model is where the illness is rarer than in training. Report both kinds of
        measure.""")

    ranks, rates = lesson.panels("One ROC curve", "Three calibrations")
    lesson.figure.set_size_inches(8.6, 4.2)
    for name, evaluation in scores.items():
        plot.roc(evaluation, label=name, ax=ranks)
        plot.calibration(evaluation, label=name, ax=rates)
