from pathlib import Path
from typing import Any

import click

from studies.cli import label_options, options, run_options, trial_options


@click.command()
@options.database
@click.argument("rater")
@click.argument("path", type=options.FILE)
@click.option("--thresholds", metavar="FILE|CUT-OFF", help="Turn its scores into labels by these.")
@click.option("--reference", help="A rater to measure it against now.")
@label_options.mapping
@trial_options.success
def command(db: Path, rater: str, path: Path, thresholds: str | None, **given: Any) -> None:
    """Write a judge to one file, for a pipeline to grade with.

    \b
    gstudy save-judge pilot.duckdb fitted judge.json
    """
    is_file = thresholds is None or Path(thresholds).suffix.lower() in (".json", ".csv")
    given["thresholds"] = thresholds if is_file else click.FLOAT(thresholds)
    click.echo(f"Wrote {options.open_study(db).save_judge(rater, path, **run_options.stated(given))}")
