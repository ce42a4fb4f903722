"""The recorded results: a file for each workload, and one for all the cells of the grids."""

import json
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).parent / "results"
GRIDS = FOLDER / "grids.jsonl"

Result = dict[str, Any]


def listed() -> dict[str, Result]:
    results = (json.loads(path.read_text("utf-8")) for path in FOLDER.glob("*.json"))
    return {result["name"]: result for result in sorted(results, key=lambda r: r["name"])}


def cells() -> list[Result]:
    return [json.loads(line) for line in GRIDS.read_text("utf-8").splitlines()]


def record(result: Result) -> None:
    if "cell" not in result:
        (FOLDER / f"{result['name']}.json").write_text(json.dumps(result, indent=1) + "\n")
        return
    by_name = {cell["name"]: cell for cell in [*cells(), result]}
    GRIDS.write_text("".join(json.dumps(cell) + "\n" for cell in by_name.values()))


def fastest_peer(result: Result) -> dict[str, Any] | None:
    """Return the peer with the lowest time, or the lowest bound on its time."""
    peers = [peer for peer in result["contenders"] if not peer["ours"] and peer_seconds(peer)]
    return min(peers, key=peer_seconds, default=None)


def peer_seconds(peer: dict[str, Any]) -> float:
    return peer.get("seconds") or peer.get("over", 0.0)


def speed_up(ours: dict[str, Any], peer: dict[str, Any] | None) -> float | None:
    return peer_seconds(peer) / ours["seconds"] if peer and "seconds" in ours else None


def ratio(ours: dict[str, Any], peer: dict[str, Any] | None) -> str:
    times = speed_up(ours, peer)
    if peer is None or times is None:
        return "–"
    digits = 2 if times < 2 else 1 if times < 10 else 0
    return f"{'' if 'seconds' in peer else 'over '}{times:,.{digits}f}x"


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
    if entry.get("extra_bytes") is not None:
        details.append(f"{entry['extra_bytes'] / 1e6:,.0f} MB")
    if entry.get("note"):
        details.append(entry["note"])
    return outcome(entry) + (f" ({'; '.join(details)})" if details else "")
