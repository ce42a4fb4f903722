"""Plots draw the right numbers, and draw users' words as they are."""

import io
from pathlib import Path

import matplotlib
import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from samples import plain, random_problem
from sklearn import metrics

import linsep
from linsep import plot
from linsep.plot import style

PENGUINS = Path(__file__).parents[2] / "examples" / "penguins.csv"

pytestmark = pytest.mark.filterwarnings("ignore::linsep.LinsepWarning")


@pytest.fixture
def ax():
    return Figure(layout="constrained").add_subplot()


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def is_filled(ax, point, position):
    """Whether the region of the class at this position covers a point."""
    wanted = matplotlib.colors.to_rgb(style.colour(position))
    return any(
        area.get_paths()[0].contains_point(point)
        for area in ax.collections
        if getattr(area, "filled", False) and np.allclose(area.get_facecolor()[0, :3], wanted)
    )


def test_regions_are_where_the_estimator_predicts(ax):
    X, y = random_problem(0, 300, 3, n_classes=3)
    model = linsep.LogisticRegression().fit(X, y)
    plot.regions(model, X, y, features=(2, 0), ax=ax)
    for across, up in [(-2, -2), (2, -2), (-2, 2), (2, 2)]:
        (predicted,) = model.predict([[up, np.median(X[:, 1]), across]])
        assert [is_filled(ax, (across, up), k) for k in range(3)] == list(np.arange(3) == predicted)
    assert (ax.get_xlabel(), ax.get_ylabel(), legend_of(ax)) == ("x2", "x0", ["0", "1", "2"])


def test_regions_of_a_model_hold_other_columns_fixed(ax):
    model = linsep.fit(PENGUINS, target="species", ignore=["island"], C=1.0)
    plot.regions(model, PENGUINS, features=["bill_length_mm", "flipper_length_mm"], ax=ax)
    assert is_filled(ax, (34, 185), model.classes.index("Adelie"))
    assert is_filled(ax, (57, 185), model.classes.index("Chinstrap"))


def test_ambiguous_regions_are_marked(ax):
    X, y = random_problem(0, 200, 2, n_classes=3)
    plot.regions(linsep.OneVsRestClassifier(linsep.LogisticRegression()).fit(X, y), X, y, ax=ax)
    assert legend_of(ax)[-1] == "ambiguous"


def test_projection_counts_every_row_along_the_direction(ax):
    X, y = plain()
    plot.projection(linsep.LogisticRegression().fit(X, y), X, y, direction=[0, 2, 0], ax=ax)
    heights, edges, _ = ax.patches[-1].get_data()
    assert_allclose(heights, np.histogram(2 * X[y == 1, 1], edges)[0])
    assert heights.sum() == y.sum()


def test_curves_agree_with_scikit_learn():
    X, y = random_problem(0, 20_000, 3)
    model = linsep.LogisticRegression().fit(X[:200], y[:200])
    score = model.decision_function(X)
    roc, precision, calibration, confusion = Figure().subplots(4)

    curve = plot.roc(model, X, y, ax=roc).lines[-1]
    assert len(curve.get_xdata()) <= 1000
    assert_allclose(metrics.auc(*curve.get_data()), metrics.roc_auc_score(y, score), atol=1e-4)

    recall, share = plot.precision_recall(model, X, y, ax=precision).lines[-1].get_data()
    area = np.diff(recall) @ share[1:]
    assert_allclose(area, metrics.average_precision_score(y, score), atol=1e-3)

    observed = plot.calibration(model, X, y, ax=calibration).lines[-1].get_ydata()
    assert_allclose(observed, y[np.argsort(score)].reshape(10, -1).mean(axis=1))

    counts = [text.get_text() for text in plot.confusion(model, X, y, ax=confusion).texts]
    assert counts == [f"{n:,}" for n in metrics.confusion_matrix(y, model.predict(X)).ravel()]


def test_intervals_are_the_models_own_and_can_be_rescaled():
    model = linsep.fit(PENGUINS, formula="sex ~ body_mass_g + bill_depth_mm")
    row = model.coefficients().row(by_predicate=pl.col("term") == "body_mass_g", named=True)
    mass = pl.read_csv(PENGUINS, null_values="NA")["body_mass_g"]
    for data, unit in [(None, 1), (PENGUINS, mass.std())]:
        ax = plot.coefficients(model, data, ax=Figure().add_subplot())
        height = [label.get_text() for label in ax.get_yticklabels()].index("body_mass_g")
        (bar,) = (bar for bar in ax.collections[0].get_segments() if bar[0, 1] == height)
        assert_allclose(bar[:, 0] / unit, [row["ci_low"], row["ci_high"]], rtol=0.01)


def test_path_and_convergence():
    X, y = plain()
    first, second, third = Figure().subplots(3)
    path = linsep.logistic_path(X, y, Cs=8)
    assert legend_of(plot.path(path, names="abc", ax=first)) == ["b", "a", "c"]
    assert_allclose(first.lines[1].get_data(), [path.Cs, path.coefs[:, 0, 1]])

    searched = linsep.LogisticRegressionCV(cv=3).fit(X, y)
    assert plot.path(searched, ax=second).lines[-1].get_xdata()[0] == searched.C_

    newton = linsep.LogisticRegression(solver="irls").fit(X, y)
    gaps = plot.convergence(newton, ax=third).lines[0].get_ydata()
    assert_allclose(gaps, [step.gap for step in newton.history_], atol=1e-15)


@pytest.mark.filterwarnings("error:Glyph")
@pytest.mark.parametrize(
    "draw",
    [plot.regions, plot.projection, plot.coefficients, plot.roc, plot.confusion],
    ids=lambda draw: draw.__name__,
)
def test_users_words_are_drawn_as_they_are(draw, ax, monkeypatch):
    """Read as mathematics, these would fail to draw. Japanese must need no system font."""
    monkeypatch.setattr(style, "_OTHER_FONTS", ())
    style._fallback_fonts.cache_clear()
    settings = dict(matplotlib.rcParams)
    X, y = random_problem(0, 90, 2, n_classes=3)
    labels = np.array(["$\\nope$", "_合格", "=<b>\x1b[2J"])[y]
    frame = pl.DataFrame({"年齢": X[:, 0], "$x^{$": X[:, 1], "y": labels})
    draw(linsep.fit(frame, target="y", C=1.0), frame, ax=ax)
    ax.figure.savefig(io.BytesIO(), format="png", dpi=30)
    texts = " ".join(text.get_text() for text in ax.figure.findobj(matplotlib.text.Text))
    assert all(words in texts for words in ["$\\nope$", "_合格", "=<b>\\x1b[2J"])
    assert dict(matplotlib.rcParams) == settings


def test_what_cannot_be_drawn_is_refused_by_name(ax):
    X, y = plain()
    model = linsep.LogisticRegression().fit(X, y)
    refusals = {
        "fitted classifier": lambda: plot.roc(linsep.LogisticRegression(), X, y, ax=ax),
        "labels y": lambda: plot.roc(model, X, ax=ax),
        "y has 5": lambda: plot.confusion(model, X, y[:5], ax=ax),
        "y holds 2": lambda: plot.confusion(model, X, y + 1, ax=ax),
        "two numeric features": lambda: plot.regions(model, X, features=["x0", "age"], ax=ax),
        "not linear": lambda: plot.coefficients(linsep.GaussianNB().fit(X, y), ax=ax),
        "logistic_path": lambda: plot.path(model, ax=ax),
    }
    for cause, draw in refusals.items():
        with pytest.raises(linsep.InputError, match=cause):
            draw()


@pytest.mark.filterwarnings("error::linsep.LinsepWarning")
def test_regions_stay_where_a_formula_is_defined(ax):
    rng = np.random.default_rng(0)
    dose, age = rng.exponential(size=300), rng.standard_normal(300)
    others = {"*": rng.choice(["a", "b"], 300), "note": ["as usual"] * 300}
    y = 3 * np.log(dose) > rng.logistic(size=300)
    frame = pl.DataFrame({"dose": dose, "age": age, **others, "y": y})
    model = linsep.fit(frame, formula="y ~ log(dose) + age + `*` + note", text=["note"], C=1)
    plot.regions(model, frame, resolution=50, ax=ax)
    assert is_filled(ax, (0.2, 0), 0)
    assert is_filled(ax, (3, 0), 1)


def two_fits():
    X, y = random_problem(0, 200, 3)
    return [linsep.LogisticRegression(C=C).fit(X, y) for C in (0.01, 100)], X, y


@pytest.mark.parametrize(
    "name", ["roc", "precision_recall", "calibration", "projection", "regions", "convergence"]
)
def test_two_fits_on_one_axes_differ_in_colour_and_in_name(name, ax):
    fits, X, y = two_fits()
    rows = () if name == "convergence" else (X, y)
    getattr(plot, name)(fits[0], *rows, ax=ax)
    getattr(plot, name)(fits[1], *rows, label="_weak", ax=ax)
    names, handles = legend_of(ax), ax.get_legend().legend_handles
    assert names[0].startswith("fit 1")
    assert names[-1].startswith("_weak")
    assert len(set(names)) == len(names)
    colours = [h.get_color() if hasattr(h, "get_color") else h.get_edgecolor() for h in handles]
    if name == "regions":
        colours = colours[-2:]
    assert len({matplotlib.colors.to_hex(colour) for colour in colours}) == len(colours)
    ax.clear()
    plot.roc(fits[0], X, y, ax=ax)
    assert len(legend_of(ax)) == 1


def test_two_fits_coefficients_share_the_rows_of_their_terms(ax):
    tables = [{"a": 1.0, "b": 2.0}, {"b": -3.0, "c": 4.0}]
    for table in tables:
        frame = pl.DataFrame({"class": "1", "term": list(table), "estimate": list(table.values())})
        plot.coefficients(frame, ax=ax)
    terms = [tick.get_text() for tick in ax.get_yticklabels()]
    dots = [each.get_offsets() for each in ax.collections[1::2]]
    assert [{terms[round(y)]: x for x, y in each} for each in dots] == tables
    assert dots[0][1, 1] != dots[1][0, 1]
    assert legend_of(ax) == ["fit 1: 1", "fit 2: 1"]


def test_a_confusion_matrix_replaces_another(ax):
    fits, X, y = two_fits()
    for fit in fits:
        plot.confusion(fit, X, y, ax=ax)
    assert (len(ax.images), len(ax.texts)) == (1, 4)
