from pathlib import Path
from typing import Any

import click

from studies.cli import editing, options


@click.command()
@options.database
@options.filter_option("--traces", "The traces that match, with their grades and labels.")
@click.option("--rater", help="A grader, an imported rater or an annotator.")
@click.option("--sample", help="A sample or an audit, with the audits and queues drawn from it.")
@click.option("--queue", help="A queue, with its labels.")
@editing.asking
def command(db: Path, yes: bool, dry_run: bool, **given: Any) -> None:
    """Remove traces, a rater, a sample or a queue.

    It says what would go with them, and asks first. `gstudy undo` brings it all back.
    """
    study = options.open_study(db)
    editing.ask_then_do(lambda dry: study.remove(**given, dry_run=dry), yes=yes, dry_run=dry_run)
