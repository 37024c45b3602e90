from pathlib import Path
from typing import Any

import click

from studies.cli import options, targets, trial_options


@click.command()
@options.database
@click.argument("file", type=options.FILE)
@targets.option("--target", "The run to keep", required=True)
@click.option("--rater", required=True, help="Who graded it.")
@trial_options.success
@targets.sample
@options.where
def command(db: Path, file: Path, target: dict[str, list[str]], **choices: Any) -> None:
    """Save a graded run as the baseline for gstudy compare."""
    click.echo(options.open_study(db).save_baseline(target, file, **choices))
