from pathlib import Path
from typing import Any

import click

from studies.cli import options


@click.command()
@options.database
@click.argument("raters", nargs=-1, required=True)
@click.option("--success", multiple=True, help="A label that counts as a success, or the lowest such score.")
@options.selection
@options.save
def command(
    db: Path, raters: tuple[str, ...], success: tuple[str, ...], save: tuple[Path, ...], **chosen: Any
) -> None:
    """Split the variance among probes, the target and the judge."""
    options.show(options.open_study(db).variance(raters, success=success or None, **chosen), save)
