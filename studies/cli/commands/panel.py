from pathlib import Path
from typing import Any

import click

from studies.cli import label_options, options


@click.command()
@options.database
@click.argument("raters", nargs=-1, required=True)
@label_options.common_labels
@options.selection
@options.save
def command(db: Path, raters: tuple[str, ...], save: tuple[Path, ...], **choices: Any) -> None:
    """How far several raters agree.

    Example: gstudy panel pilot.duckdb flip strongreject markers
    """
    options.show(options.open_study(db).panel(raters, **choices), save)
