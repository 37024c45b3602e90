from pathlib import Path
from typing import Any

import click

from studies.cli import serving


@click.command()
@serving.server_options
def command(db: Path, **server: Any) -> None:
    """Serve the explorer: every analysis, and the traces behind it.

    It also has the pages for labelling and settling. Stop it with Ctrl-C.
    """
    serving.serve(db, "everything", **server)
