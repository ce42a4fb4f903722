"""What a lesson is made of, and how it is laid out."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from linsep.base.atomic import replacing
from linsep.base.errors import InputError
from linsep.present.tables import Part, TextTable, as_text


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
    parts: list[Part] = field(default_factory=list)
    figure: Figure = field(default_factory=lambda: Figure(layout="constrained"))

    def say(self, paragraph: str) -> None:
        self.parts.append(" ".join(paragraph.split()))

    def show(self, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        self.parts.append(TextTable("", header, [[spell(value) for value in row] for row in rows]))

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
        return as_text([self.title, *self.parts])
