from pathlib import Path

import click

from studies.cli import options


@click.command()
@options.database
@click.argument("path", type=options.FILE, default="report.html")
@click.option("--title", help="The report's heading. Default: the study's name.")
@click.option("--summary", help="A paragraph below the heading.")
def command(db: Path, path: Path, title: str | None, summary: str | None) -> None:
    """Write the study's findings as one HTML file, worst news first.

    To choose the analyses, list them in a study file and use `gstudy run`.

    Example: gstudy report pilot.duckdb pilot.html
    """
    click.echo(f"Wrote {options.open_study(db).report(path, title=title, summary=summary)}")
