from pathlib import Path
from typing import Any

import click

from studies.cli import serving


@click.command()
@serving.server_options
@click.option("--settle", is_flag=True, help="Also offer owners the page where conflicts are settled.")
def command(db: Path, settle: bool, **server: Any) -> None:
    """Serve the page where people label traces, blind, and nothing else.

    Fill it with `gstudy queue`. Stop it with Ctrl-C.
    """
    serving.serve(db, "labelling and settling" if settle else "labelling", **server)
