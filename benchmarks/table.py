"""Write the recorded results into docs/performance.md."""

import json
from pathlib import Path
from typing import Any

RESULTS = Path(__file__).parent / "results"
PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
MARK = "<!-- Everything below is written by `python -m benchmarks`. -->"


def duration(seconds: float) -> str:
    for unit, size in [("s", 1.0), ("ms", 1e-3)]:
        if seconds >= size:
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


def fastest_peer(entries: list[dict[str, Any]]) -> dict[str, Any] | None:
    """Return the peer with the lowest time, or the lowest bound on its time."""
    peers = [peer for peer in entries if not peer["ours"] and ("seconds" in peer or "over" in peer)]
    return min(peers, key=lambda peer: peer.get("seconds") or peer["over"], default=None)


def ratio(ours: dict[str, Any], peer: dict[str, Any] | None) -> str:
    if peer is None or "seconds" not in ours:
        return "–"
    times = (peer.get("seconds") or peer["over"]) / ours["seconds"]
    return f"{'' if 'seconds' in peer else 'over '}{times:.{2 if times < 2 else 1}f}x"


def summary_rows(result: dict[str, Any]) -> list[str]:
    peer = fastest_peer(result["contenders"])
    rival = f"{peer['name']}, {outcome(peer)}" if peer else "–"
    rows = []
    for ours in (entry for entry in result["contenders"] if entry["ours"]):
        name = f"[{result['name']}](#{result['name']}){ours['name'].removeprefix('linsep')}"
        default = duration(ours["default_seconds"]) if "default_seconds" in ours else "–"
        rows.append(f"| {name} | {outcome(ours)} | {default} | {rival} | {ratio(ours, peer)} |")
    return rows


def section(result: dict[str, Any]) -> list[str]:
    lines = [f"### {result['name']}", "", f"{result['title'].rstrip('.')}.", ""]
    lines += [f"- {entry['name']}: {describe(entry)}" for entry in result["contenders"]]
    if "first_call_seconds" in result:
        lines.append(f"- linsep's first call ever: {duration(result['first_call_seconds'])}")
    return [*lines, ""]


def write_page() -> None:
    results = [json.loads(path.read_text("utf-8")) for path in sorted(RESULTS.glob("*.json"))]
    machines = sorted({result["hardware"] for result in results})
    lines = [
        PAGE.read_text("utf-8").partition(MARK)[0] + MARK,
        "",
        "## Results",
        "",
        f"Measured on: {'; '.join(machines)}. A ratio below 1 is a loss.",
        "",
        "| workload | linsep | with defaults | fastest peer | ratio |",
        "|---|--:|--:|---|--:|",
        *(row for result in results for row in summary_rows(result)),
        "",
        "## Every contender",
        "",
        "In brackets: the tolerance that was enough, and peak memory beyond the input.",
        "",
        *(line for result in results for line in section(result)),
    ]
    PAGE.write_text("\n".join(lines), "utf-8")
