from pathlib import Path

import click

from studies.cli import options


@click.command()
@options.database
@click.argument("raters", nargs=-1, required=True)
@click.option("--name", default="majority", show_default=True, help="The new rater's name.")
def command(db: Path, raters: tuple[str, ...], name: str) -> None:
    """Add the majority vote of some raters as a rater of its own.

    Example: gstudy add-majority pilot.duckdb flip@0 flip@0.5 flip@1
    """
    options.open_study(db).add_majority(raters, name=name)
    click.echo(f'"{name}" is the majority of {", ".join(raters)}. Use it wherever a rater is named.')
