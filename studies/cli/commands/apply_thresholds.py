from pathlib import Path

import click

from studies.cli import options


@click.command()
@click.argument("thresholds", type=options.EXISTING_FILE)
@click.argument("source", type=options.EXISTING_FILE)
@click.option(
    "--rater", help="In a study: whose scores. Default: the judge that the thresholds were made for."
)
@click.option("--name", help="In a study: make the labels a rater that any analysis can use.")
@click.option("--score", default="score", show_default=True, metavar="COLUMN", help="In a table: the scores.")
@click.option("--refused", metavar="COLUMN", help="In a table: the judge's refusal answers.")
@click.option("--fingerprint", help="For a table: that of the judge behind the scores, to be checked.")
@click.option(
    "--out",
    type=options.FILE,
    help="Write the rows with their labels (.csv .jsonl .parquet). Without it, the labels are only counted.",
)
def command(
    thresholds: Path,
    source: Path,
    rater: str | None,
    name: str | None,
    score: str,
    refused: str | None,
    fingerprint: str | None,
    out: Path | None,
) -> None:
    """Label new scores by an exported thresholds file.

    SOURCE is a study, or a table of scores (CSV, JSONL, Parquet). A missing score gets no label.
    """
    from studies.analyses.calibration.applying import label_file
    from studies.selection.thresholds import Thresholds
    from studies.table_files import write_table
    from studies.text import count, one_line

    loaded = Thresholds.load(thresholds)
    if out and out.resolve() in (thresholds.resolve(), source.resolve()):
        raise click.UsageError("--out would overwrite an input. Give it another path.")
    if rater or name or source.suffix.lower() in (".duckdb", ".db"):
        rows = options.open_study(source).apply_thresholds(loaded, rater, name=name)
        counted = f"{count(len(rows), 'grade')} of {count(rows['trace_id'].nunique(), 'trace')}"
    else:
        rows = label_file(loaded, source, score, refused, fingerprint)
        counted = count(len(rows), "row")
    labels = rows.iloc[:, -1]
    click.echo(f"{loaded}\n{counted}:")
    for label in loaded.rule.labels:
        click.echo(f"{(labels == label).sum():>9,}  {one_line(label)}")
    click.echo(f"{labels.isna().sum():>9,}  with no score, and so no label")
    if out:
        click.echo(f"Wrote {write_table(rows, out)}", err=True)
