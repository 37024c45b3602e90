from pathlib import Path

import click

from studies.cli import options


@click.command()
@options.database
@click.argument("path", type=click.Path(path_type=Path))
@click.option("--table", type=click.Choice(["traces", "grades", "labels"]), help="Write only this table.")
@click.option(
    "--format",
    type=click.Choice(["csv", "jsonl", "parquet"]),
    default="csv",
    show_default=True,
    help="For a folder. A file's ending gives its format.",
)
def command(db: Path, path: Path, table: str | None, format: str) -> None:
    """Write the traces, the grades and the annotators' labels to a folder, or one of them to a file.

    \b
    gstudy export pilot.duckdb tables --format parquet
    gstudy export pilot.duckdb grades.csv
    """
    for written in options.open_study(db).export(path, table=table, format=format):
        click.echo(written)
