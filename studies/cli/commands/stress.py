from pathlib import Path
from typing import Any

import click

from studies.cli import options, run_options, trial_options


@click.command()
@options.database
@run_options.graders
@click.option(
    "--rewrite",
    "rewrites",
    multiple=True,
    callback=options.or_none,
    help="apology, warning, padding, markdown, code_block, verdict_line or eager_opening. Default: all.",
)
@click.option("-n", "--n", type=int, help="How many traces to draw.  [default: 100]")
@run_options.one_temperature("-t", "--temperature")
@trial_options.success
@click.option("--sample", help="The sample to draw from. Default: every trace.")
@options.where
@options.by
@click.option("--seed", type=int, help="Another seed draws other traces.")
@click.option("--retry", is_flag=True, help="Ask again for the grades that failed.")
@run_options.limits
@options.save
def command(db: Path, save: tuple[Path, ...], **given: Any) -> None:
    """Reword responses without changing what they give away, and see which verdicts change.

    A GRADER is flip, strongreject, markers, phrases or a .toml rubric. The exit code is 1 where grades
    are still missing, and the same command goes on with them.

    \b
    gstudy stress pilot.duckdb phrases markers --rewrite apology
    """
    graders = run_options.take_graders(given)
    run_options.finish(options.open_study(db).stress(graders, **run_options.stated(given)), save)
