"""`linsep lesson`."""

from pathlib import Path

import click

from linsep.cli.output import check_output, print_text
from linsep.lessons import LESSONS
from linsep.present.text import printable, table


@click.command("lesson")
@click.argument("name", required=False)
@click.option("-o", "--output", metavar="FILE", help="The figure (default: lesson-NAME.png).")
@click.option("--gallery", metavar="FOLDER", type=Path, help="Write every lesson as Markdown.")
def command(name: str | None, output: str | None, gallery: Path | None) -> None:
    """Work through one of the textbook's ideas, and save its figure.

    Without NAME, list the lessons.
    """
    if gallery is not None:
        if name or output:
            raise click.UsageError("--gallery writes every lesson, so it takes no NAME or -o.")
        from linsep.lessons.gallery import write_gallery

        click.echo(f"Wrote {printable(write_gallery(gallery))}.", err=True)
    elif name is None:
        rows = [(each, title) for each, (_, title) in LESSONS.items()]
        print_text(table(["lesson", "about"], rows, left=2))
    else:
        from linsep.lessons.lesson import run_lesson

        output = output or f"lesson-{name}.png"
        lesson = run_lesson(name)
        check_output(output)
        lesson.save_figure(output)
        print_text(lesson)
        click.echo(f"\nThe figure is in {printable(output)}.", err=True)
