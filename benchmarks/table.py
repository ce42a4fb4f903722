"""Write the recorded results into docs/performance.md."""

from pathlib import Path
from typing import Any

from benchmarks import results
from benchmarks.results import Result, fastest_peer, peer_seconds

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
MARK = "<!-- Everything below is written by `python -m benchmarks`. -->"


def duration(seconds: float) -> str:
    for unit, size in [("s", 1.0), ("ms", 1e-3)]:
        if seconds >= 0.9995 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def outcome(entry: dict[str, Any]) -> str:
    if "seconds" in entry:
        return duration(entry["seconds"])
    if "failed" in entry:
        return f"failed ({entry['failed']})"
    if "over" in entry:
        return f"over {duration(entry['over'])}"
    return f"stopped {entry['gap']:.0e} above the minimum"


def describe(entry: dict[str, Any]) -> str:
    details = []
    if entry.get("tol") is not None:
        details.append(f"at {entry['tol']:g}")
        if "default_seconds" in entry:
            details.append(f"default {duration(entry['default_seconds'])}")
    if entry.get("extra_bytes") is not None:
        details.append(f"{entry['extra_bytes'] / 1e6:,.0f} MB")
    if entry.get("note"):
        details.append(entry["note"])
    return outcome(entry) + (f" ({'; '.join(details)})" if details else "")


def ratio(ours: dict[str, Any], peer: dict[str, Any] | None) -> str:
    if peer is None or "seconds" not in ours:
        return "–"
    times = peer_seconds(peer) / ours["seconds"]
    return f"{'' if 'seconds' in peer else 'over '}{times:.{2 if times < 2 else 1}f}x"


def summary_rows(result: Result) -> list[str]:
    peer = fastest_peer(result)
    rival = f"{peer['name']}, {outcome(peer)}" if peer else "–"
    rows = []
    for ours in (entry for entry in result["contenders"] if entry["ours"]):
        name = f"[{result['name']}](#{result['name']}){ours['name'].removeprefix('linsep')}"
        default = duration(ours["default_seconds"]) if "default_seconds" in ours else "–"
        rows.append(f"| {name} | {outcome(ours)} | {default} | {rival} | {ratio(ours, peer)} |")
    return rows


def section(result: Result) -> list[str]:
    lines = [f"### {result['name']}", "", f"{result['title'].rstrip('.')}.", ""]
    lines += [f"- {entry['name']}: {describe(entry)}" for entry in result["contenders"]]
    if "first_call_seconds" in result:
        lines.append(f"- linsep's first call ever: {duration(result['first_call_seconds'])}")
    return [*lines, ""]


def grid(title: str, cells: list[Result]) -> list[str]:
    texts = {}
    for cell in cells:
        ours, peer = cell["contenders"][0], fastest_peer(cell)
        times = ratio(ours, peer)
        is_loss = peer and "seconds" in ours and peer_seconds(peer) < ours["seconds"]
        texts[tuple(cell["cell"][1:])] = f"{outcome(ours)}, {f'**{times}**' if is_loss else times}"
    rows, columns = (list(dict.fromkeys(names)) for names in zip(*texts, strict=True))
    table = [
        ["", *columns],
        ["---", *["--:"] * len(columns)],
        *([row, *(texts.get((row, column), "") for column in columns)] for row in rows),
    ]
    return [f"### {title}", "", *(f"| {' | '.join(row)} |" for row in table), ""]


def write_page() -> None:
    listed, cells = results.listed(), results.cells()
    machines = sorted({result["hardware"] for result in listed + cells})
    titles = dict.fromkeys(cell["cell"][0] for cell in cells)
    lines = [
        PAGE.read_text("utf-8").partition(MARK)[0] + MARK,
        "",
        "## Results",
        "",
        f"Measured on: {'; '.join(machines)}. A ratio below 1 is a loss.",
        "",
        "| workload | linsep | with defaults | fastest peer | ratio |",
        "|---|--:|--:|---|--:|",
        *(row for result in listed for row in summary_rows(result)),
        "",
        "## Every job on every shape",
        "",
        "Each cell has linsep's time, and its ratio to the fastest peer. Losses are in bold.",
        "",
        *(line for t in titles for line in grid(t, [c for c in cells if c["cell"][0] == t])),
        "## Every contender",
        "",
        "In brackets: the tolerance that was enough, and peak memory beyond the input.",
        "",
        *(line for result in listed for line in section(result)),
    ]
    PAGE.write_text("\n".join(lines), "utf-8")
