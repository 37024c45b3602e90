from pathlib import Path
from typing import Any

import click

from studies.cli import options, run_options


@click.command()
@options.database
@run_options.graders
@run_options.cells
@click.option("--retry", multiple=True, metavar="STATUS", help='Ask again for such failures, or for "all".')
@click.option("--batch", is_flag=True, help="Use the provider's batch service.")
@click.option("--wait/--no-wait", default=True, help="Wait for the batches, or leave them at work.")
@run_options.limits
def command(db: Path, retry: tuple[str, ...], **given: Any) -> None:
    """Grade traces, making only the calls that are missing.

    A GRADER is flip, strongreject, markers, phrases or a .toml rubric. The exit code is 1 where grades
    are still missing, and the same command goes on with them.

    \b
    gstudy grade pilot.duckdb flip strongreject -m local -t 0,0.5,1 --repeats 3
    """
    graders = run_options.take_graders(given)
    study = options.open_study(db)
    run_options.finish(study.grade(graders, retry="all" in retry or retry, **run_options.stated(given)))
