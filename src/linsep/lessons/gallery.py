"""Every lesson on one Markdown page."""

import io
from pathlib import Path

from PIL import Image

from linsep.lessons import LESSONS
from linsep.lessons.lesson import Lesson, run_lesson
from linsep.present.documents import markdown_table
from linsep.present.tables import Part

_OPENING = """\
# Gallery

The textbook's ideas, computed by linsep's own estimators. `linsep lesson NAME` prints one and saves
its figure; `linsep lesson --gallery docs` writes this page. PRML is Bishop's *Pattern Recognition
and Machine Learning*, and SLP is Jurafsky and Martin's *Speech and Language Processing* (third
edition draft).
"""


def write_gallery(folder: Path) -> Path:
    (folder / "gallery").mkdir(parents=True, exist_ok=True)
    contents = [f"- [{title}](#{name})" for name, (_, title) in LESSONS.items()]
    blocks = [_OPENING.rstrip(), "\n".join(contents)]
    for name in LESSONS:
        lesson = run_lesson(name)
        _save_small(lesson, folder / "gallery" / f"{name}.png")
        blocks += [f"## {name}", f"**{lesson.title}**", f"![{lesson.title}](gallery/{name}.png)"]
        blocks += map(_markdown, lesson.parts)
    page = folder / "gallery.md"
    page.write_text("\n\n".join(blocks) + "\n", "utf-8")
    return page


def _save_small(lesson: Lesson, path: Path) -> None:
    png = io.BytesIO()
    lesson.figure.savefig(png, format="png", dpi=90)
    Image.open(png).convert("RGB").quantize(128, Image.Quantize.FASTOCTREE).save(
        path, optimize=True
    )


def _markdown(part: Part) -> str:
    if isinstance(part, str):
        return part
    return markdown_table(part, lambda cell: cell.replace("|", r"\|"))
