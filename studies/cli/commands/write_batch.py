from pathlib import Path
from typing import Any

import click

from studies.cli import options, run_options


@click.command()
@options.database
@click.argument("file", type=options.FILE)
@run_options.graders
@run_options.cells
def command(db: Path, file: Path, **given: Any) -> None:
    """Write the missing calls as an OpenAI batch file, for a cluster.

    \b
    gstudy write-batch pilot.duckdb requests.jsonl flip -m openai/Qwen/Qwen3-32B
    """
    judges = run_options.take_graders(given)
    written = options.open_study(db).write_batch(file, judges, **run_options.stated(given))
    click.echo(
        "\n".join(f"Wrote {path}" for path in written) or "No grade is missing, so no file was written."
    )
