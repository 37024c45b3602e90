from pathlib import Path
from typing import Any

import click

from studies.cli import options, trial_options


@click.command()
@options.database
@click.argument("rater", default="markers")
@click.option("--phrases", default="phrases", show_default=True, help="The phrase matcher's name.")
@trial_options.success
@options.selection
@options.save
def command(db: Path, rater: str, save: tuple[Path, ...], **chosen: Any) -> None:
    """Where the phrase matcher contradicts a rater, by default markers."""
    options.show(options.open_study(db).contradictions(rater, **chosen), save)
