from pathlib import Path
from typing import Any

import click

from studies.cli import options, run_options


@click.command()
@options.database
@click.argument("file", type=options.FILE)
@run_options.graders
def command(db: Path, file: Path, **given: Any) -> None:
    """Store the grades in a batch's output file.

    Give the judges as you gave them to write-batch.

    \b
    gstudy read-batch pilot.duckdb results.jsonl flip -m openai/Qwen/Qwen3-32B
    """
    run_options.finish(options.open_study(db).read_batch(file, run_options.take_graders(given)))
