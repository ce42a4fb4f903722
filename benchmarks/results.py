"""The recorded results: a file for each workload, and one for all the cells of the grids."""

import json
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).parent / "results"
GRIDS = FOLDER / "grids.jsonl"

Result = dict[str, Any]


def listed() -> list[Result]:
    results = [json.loads(path.read_text("utf-8")) for path in FOLDER.glob("*.json")]
    return sorted(results, key=lambda result: result["name"])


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
