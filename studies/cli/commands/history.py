from pathlib import Path
from typing import Any

import click

from studies.cli import options
from studies.text import TO_THE_MINUTE, dollars, one_line

_SIZES = ("traces", "grades", "labels", "drawn")


@click.command()
@options.database
def command(db: Path) -> None:
    """List every import, run, draw and edit, with its time and size."""
    from tabulate import tabulate

    rows = [
        (
            row["step"],
            row["time"].strftime(TO_THE_MINUTE),
            row["action"],
            one_line(row["subject"], 44),
            *_told(row),
        )
        for row in options.open_study(db).history().to_dict("records")
    ]
    headers = ("step", "time (UTC)", "action", "on", "size", "")
    click.echo(tabulate(rows, headers, disable_numparse=True) if rows else "Nothing has been done yet.")


def _told(row: dict[Any, Any]) -> tuple[str, str]:
    sizes = [f"{row[size]:+,} {size}" for size in _SIZES if row[size]]
    if row["changed"]:
        sizes.append(f"{row['changed']:,} changed")
    if row["cost"] > 0:
        sizes.append(dollars(row["cost"]))
    return ", ".join(sizes), "" if row["state"] == "done" else row["state"]
