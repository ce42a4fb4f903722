"""What a lesson is made of, and how it is laid out."""

import io
import os
from base64 import b64encode
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from html import escape
from importlib import import_module
from numbers import Real
from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from linsep.base.errors import InputError
from linsep.lessons import LESSONS
from linsep.plot import style
from linsep.present.frames import ResultFrame
from linsep.present.html import as_html
from linsep.present.tables import Part, TextTable, as_text


def spell(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, Real):
        return f"{round(float(value), 6) + 0.0:.6f}".rstrip("0").rstrip(".")
    return f"({', '.join(map(spell, np.ravel(value)))})"


@dataclass(repr=False)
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
        style.save_figure(self.figure, path)

    def __repr__(self) -> str:
        return as_text([self.title, *self.parts])

    def _repr_html_(self) -> str:
        png = io.BytesIO()
        self.figure.savefig(png, format="png", dpi=100)
        picture = f'src="data:image/png;base64,{b64encode(png.getvalue()).decode()}"'
        described = f'alt="{escape(self.title)}" style="max-width:100%"'
        return f"{as_html(self.parts, self.title)}<img {picture} {described}>"


def lesson(name: str | None = None) -> Lesson | pl.DataFrame:
    """Work through one of the textbook's ideas. Without a name, list the lessons.

    The result prints as text, and a notebook shows it with its figure. It has the Matplotlib
    `figure`, and `save_figure(path)`.
    """
    if name is None:
        return ResultFrame({"lesson": list(LESSONS), "about": [t for _, t in LESSONS.values()]})
    return run_lesson(name)


def run_lesson(name: str) -> Lesson:
    if name not in LESSONS:
        raise InputError(f"There is no lesson {name!r}. There are: {', '.join(LESSONS)}.")
    module, title = LESSONS[name]
    found = Lesson(title)
    getattr(import_module(f"linsep.lessons.{module}"), name.replace("-", "_"))(found)
    return found
