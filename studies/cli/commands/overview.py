from pathlib import Path
from typing import Any

import click

from studies.cli import options


@click.command()
@options.database
@options.selection
@options.save
def command(db: Path, save: tuple[Path, ...], **chosen: Any) -> None:
    """What a study holds: traces, samples, progress, failures and cost."""
    options.show(options.open_study(db).overview(**chosen), save)
