"""Draw the README's chart from the recorded results."""

from pathlib import Path

from benchmarks import results
from benchmarks.results import duration

CHART = Path(__file__).parents[1] / "docs" / "speed.png"
HEADLINES = {
    "tall-raw": "Logistic, 1,000,000 x 100, unscaled",
    "tall-easy": "Logistic, 1,000,000 x 100, standardised",
    "small": "Logistic, 1,000 x 10",
    "flights": "Logistic, 327,346 flights",
    "softmax": "Softmax, Fashion-MNIST",
    "text-l2": "Ridge on 438,654 n-grams",
    "text-l1": "Lasso on 438,654 n-grams",
    "path": "Lasso path, 2,000 x 20,000",
    "lda": "LDA, Fashion-MNIST",
    "inference": "Standard errors, 200,000 x 100",
    "text-end-to-end": "20,000 reviews to a model",
    "command-fit": "A small CSV from the shell",
}


def draw_chart() -> None:
    from matplotlib.figure import Figure

    bars = []
    for result in results.listed().values():
        if result["name"] in HEADLINES and (peer := results.fastest_peer(result)):
            ours, theirs = result["contenders"][0]["seconds"], results.peer_seconds(peer)
            library = peer["name"].split(",")[0].removeprefix("pandas and ").split()[0]
            note = f"{theirs / ours:.1f}x  ({duration(ours)}; {library} {duration(theirs)})"
            bars.append((theirs / ours, HEADLINES[result["name"]], note))
    ratios, names, notes = zip(*sorted(bars), strict=True)
    figure = Figure(figsize=(9, 4.2), layout="constrained")
    ax = figure.add_subplot()
    ax.bar_label(ax.barh(names, ratios, height=0.65, color="#0072B2"), notes, padding=5)
    ax.axvline(1, color="white", linewidth=1)
    ax.set(xlim=(0, 1.75 * max(ratios)), xticks=[], ymargin=0.02)
    ax.set_title("Times faster than the fastest other library", loc="left")
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    figure.savefig(CHART, dpi=110)
