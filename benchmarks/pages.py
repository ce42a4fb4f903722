"""Write the recorded results: the main ones into the manual, and all beside the raw runs."""

import fnmatch
import statistics
from pathlib import Path

from benchmarks import results
from benchmarks.results import Result, describe, fastest_peer, outcome, ratio, speed_up

MANUAL = Path(__file__).parents[1] / "docs" / "performance.md"
LISTING = results.FOLDER / "README.md"
START, END = "<!-- `python -m benchmarks` writes from here -->", "<!-- to here -->"

SECTIONS = {
    "Whole jobs, with no options": "job-* banking77 newsgroups japanese-* tags-reuters",
    "Estimating effects": "inference flights-summary ordinal conditional mixed-* survey validate",
    "One fit, with its penalty given": (
        "small tall-easy tall-raw sorted-rare flights softmax text-l2 text-l1 wide-l1 path "
        "svm-dense svm-text lda least-squares multinomial-nb perceptron"
    ),
    "The additive model, text and many classes": "additive text-end-to-end intents-* vectorise",
    "Predicting, and the command line": "serve-* predict command-*",
    "Large files and clusters": "stream dask-ml spark",
}
HEADER = ["| job | linsep | fastest peer | times faster |", "|---|--:|---|--:|"]


def rows(result: Result) -> list[str]:
    peer = fastest_peer(result)
    rival = f"{peer['name']}, {outcome(peer)}" if peer else "–"
    lines = []
    for ours in (entry for entry in result["contenders"] if entry["ours"]):
        variant = ours["name"].removeprefix("linsep").lstrip(", ")
        title = f"[{result['title']}](../benchmarks/results/README.md#{result['name']})"
        title += f" ({variant})" if variant else ""
        lines.append(f"| {title} | {outcome(ours)} | {rival} | {ratio(ours, peer)} |")
    return lines


def speed_ups(result: Result) -> list[float]:
    ours = (entry for entry in result["contenders"] if entry["ours"])
    return [times for entry in ours if (times := speed_up(entry, fastest_peer(result)))]


def is_loss(result: Result) -> bool:
    return min(speed_ups(result), default=1) < 1


def by_grid(cells: list[Result]) -> dict[str, list[Result]]:
    titles = dict.fromkeys(cell["cell"][0] for cell in cells)
    return {title: [cell for cell in cells if cell["cell"][0] == title] for title in titles}


def grid_summary(title: str, cells: list[Result]) -> str:
    found = [times for cell in cells for times in speed_ups(cell)]
    losses = [
        f"{', '.join(cell['cell'][1:])} ({ratio(cell['contenders'][0], fastest_peer(cell))})"
        for cell in filter(is_loss, cells)
    ]
    counts = len(found), sum(times >= 2 for times in found), f"{statistics.median(found):.1f}x"
    return f"| {title} | {' | '.join(map(str, counts))} | {'; '.join(losses) or 'none'} |"


def growth(result: Result, usual: Result) -> str:
    large, small = result["contenders"][0], usual["contenders"][0]
    memory = " and ".join(
        f"{entry['extra_bytes'] / 1e6:,.0f} MB" for entry in (small, large) if entry["extra_bytes"]
    )
    times = f"{outcome(small)} and {outcome(large)} | {large['seconds'] / small['seconds']:.1f}x"
    return f"| {result['title']} | {times} | {memory or '–'} |"


def main_results(listed: dict[str, Result], cells: list[Result]) -> list[str]:
    machines = sorted({result["hardware"] for result in [*listed.values(), *cells]})
    lines, shown = [f"Measured on {'; '.join(machines)}.", ""], []
    for heading, patterns in SECTIONS.items():
        names = [name for pattern in patterns.split() for name in fnmatch.filter(listed, pattern)]
        shown += names
        lines += [f"### {heading}", "", *HEADER, *(r for n in names for r in rows(listed[n])), ""]
    losses = [result for name, result in listed.items() if name not in shown and is_loss(result)]
    if losses:
        lines += ["### Other losses", "", *HEADER, *(r for loss in losses for r in rows(loss)), ""]
    pairs = [(result, name.partition("-tenfold")[0]) for name, result in listed.items()]
    return [
        *lines,
        "### Every model on every shape",
        "",
        "| grid | cells | at 2x or more | median | losses |",
        "|---|--:|--:|--:|---|",
        *(grid_summary(title, part) for title, part in by_grid(cells).items()),
        "",
        "### Ten times the input",
        "",
        "| job | times | growth | memory |",
        "|---|--:|--:|--:|",
        *(growth(result, listed[usual]) for result, usual in pairs if usual != result["name"]),
    ]


def section(result: Result) -> list[str]:
    lines = [f"### {result['name']}", "", f"{result['title']}.", ""]
    for entry in result["contenders"]:
        lead = ratio(entry, fastest_peer(result)) if entry["ours"] else "–"
        lines.append(
            f"- {entry['name']}: {describe(entry)}{f', **{lead}**' if lead != '–' else ''}"
        )
    if "first_call_seconds" in result:
        lines.append(
            f"- linsep's first call ever: {results.duration(result['first_call_seconds'])}"
        )
    return [*lines, ""]


def grid(title: str, cells: list[Result]) -> list[str]:
    texts = {}
    for cell in cells:
        ours = cell["contenders"][0]
        times = ratio(ours, fastest_peer(cell))
        shown = f"**{times}**" if is_loss(cell) else times
        texts[tuple(cell["cell"][1:])] = f"{outcome(ours)}, {shown}"
    names, columns = (list(dict.fromkeys(names)) for names in zip(*texts, strict=True))
    table = [
        ["", *columns],
        ["---", *["--:"] * len(columns)],
        *([name, *(texts.get((name, column), "") for column in columns)] for name in names),
    ]
    return [f"### {title}", "", *(f"| {' | '.join(row)} |" for row in table), ""]


def all_results(listed: dict[str, Result], cells: list[Result]) -> list[str]:
    return [
        "# All results",
        "",
        "`python -m benchmarks` writes this page from the runs in this folder.",
        "The manual has the [method](../../docs/performance.md#method).",
        "",
        "## Grids",
        "",
        "Each cell has linsep's time, and its ratio to the fastest peer. Losses are in bold.",
        "",
        *(line for title, part in by_grid(cells).items() for line in grid(title, part)),
        "## Workloads",
        "",
        "In brackets: the tolerance or epochs that were enough, and peak memory beyond the input.",
        "",
        *(line for result in listed.values() for line in section(result)),
    ]


def write() -> None:
    listed, cells = results.listed(), results.cells()
    before, _, rest = MANUAL.read_text("utf-8").partition(START)
    lines = [before + START, "", *main_results(listed, cells), "", END + rest.partition(END)[2]]
    MANUAL.write_text("\n".join(lines), "utf-8")
    LISTING.write_text("\n".join(all_results(listed, cells)), "utf-8")
