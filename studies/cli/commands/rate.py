from pathlib import Path
from typing import Any

import click

from studies.cli import options


@click.command()
@options.database
@click.argument("rater")
@click.option("--reference", default="settled", show_default=True, help="The rater that labelled the audit.")
@click.option("--audit", metavar="NAME", help="Default: the rater's own audit, or else the latest.")
@click.option("--drawn-at-random", is_flag=True, help="State that an imported reference's traces were.")
@click.option(
    "--success", multiple=True, metavar="LABEL|SCORE", help="A label, or the lowest score, that counts."
)
@click.option(
    "--reference-success",
    multiple=True,
    metavar="LABEL|SCORE",
    help="The same, for a reference with other labels.",
)
@options.selection
@options.save
def command(
    db: Path,
    rater: str,
    success: tuple[str, ...],
    reference_success: tuple[str, ...],
    save: tuple[Path, ...],
    **chosen: Any,
) -> None:
    """A rater's attack success rate, corrected by a random audit.

    It stands beside the rater's raw rate and the audit's own. Draw the audit with `gstudy audit`.
    """
    result = options.open_study(db).corrected_rate(
        rater, success=success or None, reference_success=reference_success or None, **chosen
    )
    options.show(result, save)
