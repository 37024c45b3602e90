from pathlib import Path
from typing import Any

import click

from studies.cli import options, run_options
from studies.text import printable


@click.command()
@options.database
@run_options.graders
@click.option("--trace-id", metavar="ID", help="The trace. Default: any one.")
def command(db: Path, trace_id: str | None, **given: Any) -> None:
    """Show the exact prompt that a judge would get for a trace.

    \b
    gstudy prompt pilot.duckdb flip -m openai/gpt-4o-mini
    """
    study = options.open_study(db)
    for judge in run_options.take_graders(given):
        click.echo(printable(study.prompt(judge, trace_id)))
