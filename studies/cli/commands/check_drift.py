from pathlib import Path
from typing import Any

import click

from studies.cli import options, run_options, trial_options


@click.command()
@options.database
@click.argument("rater")
@click.option("--reference", help="Whose labels are right. Default: the settled ones, or the only ones.")
@click.option("-n", "--n", type=int, help="How many traces to watch.  [default: 200]")
@click.option("--repeats", type=int, help="Fresh grades of each trace.  [default: 1]")
@click.option("--reset", is_flag=True, help="Choose the traces again, and take these grades as the baseline.")
@trial_options.success
@click.option(
    "--reference-success", multiple=True, callback=options.or_none, help="The same, for the reference."
)
@options.where
@run_options.limits
@options.save
def command(db: Path, rater: str, save: tuple[Path, ...], **given: Any) -> None:
    """Grade labelled traces afresh, and tell a changed judge from its usual noise.

    The exit code is 0 where no change is found, 1 for a changed judge, 2 for an error, and 3 where too few
    answers came to tell.

    \b
    gstudy check-drift pilot.duckdb flip --reference settled
    """
    run_options.finish(options.open_study(db).check_drift(rater, **run_options.stated(given)), save)
