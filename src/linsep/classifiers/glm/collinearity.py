"""Telling the user which columns an unpenalised fit had to leave out."""

from collections.abc import Mapping, Sequence

from linsep.base.notices import Column, Notice, listed
from linsep.objective.families import Family

_MOST_SPELT_OUT = 5


def collinearity_notice(
    dependencies: Mapping[int, tuple[int, ...]], names: Sequence[Column], family: Family
) -> Notice:
    """`dependencies` maps each aliased column to the columns that it is a combination of."""
    findings, where = [], " within sets" if family.couples_rows else ""
    for column, partners in list(dependencies.items())[:_MOST_SPELT_OUT]:
        others = listed([names[j] for j in partners])
        relation = f"is determined by {others}" if partners else "is constant"
        findings.append(f"column {listed([names[column]])} {relation}{where}")
    if len(dependencies) > _MOST_SPELT_OUT:
        findings.append(f"{len(dependencies) - _MOST_SPELT_OUT:,} more columns are redundant too")
    involved = sorted({*dependencies, *(j for group in dependencies.values() for j in group)})
    outcome = "It is" if len(dependencies) == 1 else "They are"
    sentence = "; ".join(findings)
    return Notice(
        "collinearity",
        tuple(names[j] for j in involved),
        f"C{sentence[1:]}. {outcome} left out of the fit, which changes no prediction.",
    )
