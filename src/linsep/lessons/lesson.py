"""What a lesson is made of, and how it is laid out."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from linsep.base.atomic import replacing
from linsep.base.errors import InputError
from linsep.present.text import table, wrap


class LessonTable(NamedTuple):
    header: Sequence[str]
    rows: list[Sequence[Any]]

    def cells(self) -> list[list[str]]:
        return [[spell(value) for value in row] for row in self.rows]


def spell(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, Real):
        return f"{round(float(value), 6) + 0.0:.6f}".rstrip("0").rstrip(".")
    return f"({', '.join(map(spell, np.ravel(value)))})"


@dataclass
class Lesson:
    """Paragraphs and tables, in the order of reading, and one figure."""

    title: str
    parts: list[str | LessonTable] = field(default_factory=list)
    figure: Figure = field(default_factory=lambda: Figure(layout="constrained"))

    def say(self, paragraph: str) -> None:
        self.parts.append(" ".join(paragraph.split()))

    def show(self, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        self.parts.append(LessonTable(header, list(rows)))

    def panels(self, *titles: str) -> Any:
        """Return axes side by side, one for each title."""
        self.figure.set_size_inches(max(5.6, 3.8 * len(titles)), 3.7)
        panels = self.figure.subplots(ncols=len(titles), squeeze=False)[0]
        for ax, title in zip(panels, titles, strict=True):
            ax.set_title(title, fontsize="medium")
            ax.spines[["top", "right"]].set_visible(False)
        return panels

    def save_figure(self, path: str | os.PathLike[str]) -> None:
        ending = Path(path).suffix[1:].lower()
        if ending not in ("png", "svg", "pdf"):
            raise InputError(f"The figure's name must end in .png, .svg or .pdf, unlike {path}.")
        with replacing(path) as file:
            self.figure.savefig(file, format=ending, dpi=130)

    def __str__(self) -> str:
        parts = (wrap(p) if isinstance(p, str) else table(p.header, p.cells()) for p in self.parts)
        return "\n\n".join([self.title, *parts])
