from pathlib import Path

import click

from studies.cli import options
from studies.cli.running import run_file


@click.command()
@click.argument("study_file", metavar="STUDY.toml", type=options.EXISTING_FILE)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for the database, the report and the exports.  [default: the study file's]",
)
@click.option("--dry-run", is_flag=True, help="Import and draw, then give the calls, tokens and cost.")
def command(study_file: Path, out: Path | None, dry_run: bool) -> None:
    """Run a whole study from its file, and write its report.

    A second run makes only the calls that are missing. The exit code is 1 where some still are.
    """
    run_file(study_file, out or study_file.parent, dry_run=dry_run)
