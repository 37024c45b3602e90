from pathlib import Path
from typing import Any

import click

from studies.cli import options, trial_options


@click.command()
@options.database
@click.argument("raters", nargs=-1, required=True)
@trial_options.success
@options.selection
@options.save
def command(db: Path, raters: tuple[str, ...], save: tuple[Path, ...], **chosen: Any) -> None:
    """Split the variance among probes, the target and the judge."""
    options.show(options.open_study(db).variance(raters, **chosen), save)
