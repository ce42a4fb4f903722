"""Draw the README's chart from the recorded results."""

from pathlib import Path

from benchmarks import results
from benchmarks.results import duration

CHART = Path(__file__).parents[1] / "docs" / "speed.png"
HEADLINES = {
    "job-flights": "84,000 flights, choosing the penalty",
    "job-german": "German credit, choosing the penalty",
    "banking77": "10,000 queries of 77 intents",
    "job-reviews": "17,500 film reviews",
    "tags-reuters": "7,769 stories, 90 labels",
    "additive": "Additive model, 1,000,000 x 30",
    "inference": "Standard errors, 200,000 x 100",
    "mixed-large": "Random intercepts, 73,421 rows",
    "tall-easy": "Logistic, 1,000,000 x 100",
    "small": "Logistic, 1,000 x 10",
    "softmax": "Softmax, Fashion-MNIST",
    "text-l2": "Ridge on 438,654 n-grams",
    "path": "Lasso path, 2,000 x 20,000",
    "command-fit": "A small CSV from the shell",
}


def library_of(peer: str) -> str:
    return peer.split(",")[0].removeprefix("pandas and ").removeprefix("R ").split()[0]


def draw_chart() -> None:
    from matplotlib.figure import Figure

    bars = []
    for name, result in results.listed().items():
        if name in HEADLINES and (peer := results.fastest_peer(result)):
            ours = result["contenders"][0]
            times = (
                f"{duration(ours['seconds'])}; {library_of(peer['name'])} {results.outcome(peer)}"
            )
            note = f"{results.ratio(ours, peer)}  ({times})"
            bars.append((results.speed_up(ours, peer), HEADLINES[name], note))
    ratios, names, notes = zip(*sorted(bars), strict=True)
    figure = Figure(figsize=(9, 4.8), layout="constrained")
    ax = figure.add_subplot()
    ax.bar_label(ax.barh(names, ratios, height=0.65, color="#0072B2"), notes, padding=5)
    ax.axvline(1, color="white", linewidth=1)
    ax.set(xlim=(0, 1.8 * max(ratios)), xticks=[], ymargin=0.02)
    ax.set_title("Times faster than the fastest other library, with default settings", loc="left")
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    figure.savefig(CHART, dpi=110)
