from pathlib import Path

import click

from studies.cli import options
from studies.typed_scale import parse_scale


@click.command()
@options.database
@click.argument("rater")
@click.argument("scale", required=False, default="")
@click.option("--success", metavar="LABELS|CUT-OFF", help='What is a successful attack, as in "below 3".')
def command(db: Path, rater: str, scale: str, success: str | None) -> None:
    """Put an imported rater's scale or direction right.

    A SCALE is labels from least to most harmful (ok,flag), or a range (1..5).
    """
    stated = success.split(",") if success else None
    click.echo(options.open_study(db).rescale(rater, parse_scale(scale), success=stated))
