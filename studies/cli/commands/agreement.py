from pathlib import Path
from typing import Any

import click

from studies.cli import label_options, options


@click.command()
@options.database
@click.argument("a")
@click.argument("b")
@label_options.mapping
@label_options.thresholds
@options.selection
@click.option("--width", type=float, help="Also say how many traces give kappa an interval this wide.")
@options.save
def command(db: Path, a: str, b: str, width: float | None, save: tuple[Path, ...], **choices: Any) -> None:
    """How far two raters agree.

    Example: gstudy agreement pilot.duckdb flip strongreject@0.5 --by attack
    """
    result = options.open_study(db).agreement(a, b, **choices)
    options.show(result, save)
    if width is not None:
        click.echo(f"\nAbout {result.traces_needed(width):,} traces give kappa an interval {width:g} wide.")
