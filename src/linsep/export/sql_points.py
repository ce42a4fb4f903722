"""A scorecard's points and reasons in SQL, from one column of points for each term."""

from collections.abc import Callable, Iterator, Sequence

from linsep.export.sql_dialects import Dialect, case, first_of


def reason_steps(
    terms: Sequence[str], n_reasons: int, least: Callable[[list[str]], str]
) -> Iterator[dict[str, str]]:
    """Yield the new columns of each step. `r<n>` is the place of the term with the nth least.

    It is -1 once no other term takes points away. Of equal terms, the first comes first.
    """
    for rank in range(n_reasons):
        earlier = ", ".join(["-1", *(f"r{each}" for each in range(rank))])
        left = [
            first_of({f"{place} IN ({earlier})": "0e0"}, term) if rank else term
            for place, term in enumerate(terms)
        ]
        yield {f"low{rank}": least(["0e0", "0e0", *left])}  # SQLite's min of one value aggregates
        places = {f"low{rank} = {each}": str(place) for place, each in enumerate(left)}
        yield {f"r{rank}": first_of({f"low{rank} = 0": "-1"} | places, "-1")}


def reason_name(place: str, labels: Sequence[str], dialect: Dialect) -> str:
    return case(place, dict(enumerate(map(dialect.string, labels))), "NULL")
