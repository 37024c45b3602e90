from pathlib import Path

import click

from studies.cli.running import run_file
from studies.study_file import demo_folder


@click.command()
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="gstudy-demo",
    show_default=True,
    help="The folder for the database, the report and the thresholds.",
)
def command(out: Path) -> None:
    """Run a whole study on harmless traces, with no API key.

    The judge is a language model on your CPU. The first run downloads it (3 GB).
    """
    run_file(demo_folder() / "demo.toml", out)
