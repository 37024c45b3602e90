from pathlib import Path
from typing import Any

import click

from studies.cli import options


@click.command()
@options.database
@click.argument("n", type=int)
@click.option("--by", multiple=True, metavar="COLUMN", help="Stratify by a column.")
@options.where
@click.option(
    "--allocation", type=click.Choice(["equal", "proportional"]), default="equal", show_default=True
)
@click.option("--seed", default=0, show_default=True)
@click.option("--name", default="main", show_default=True, help="The name to store the draw under.")
def command(db: Path, n: int, **given: Any) -> None:
    """Draw a stratified sample of N traces, or grow one."""
    click.echo(str(options.open_study(db).sample(n, **given)))
