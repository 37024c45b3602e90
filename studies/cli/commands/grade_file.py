from pathlib import Path

import click

from studies.cli import options


@click.command()
@click.argument("judge", type=options.FILE)
@click.argument("source", type=click.Path(exists=True, path_type=Path))
@click.argument("out", type=options.FILE)
@options.pairs_option(
    "--column",
    "columns",
    metavar="FIELD=COLUMN",
    help="Which column holds a field, such as response=reply_text.",
)
@click.option("--base-url", metavar="URL", help="Where the judge's served models are now.")
@click.option("--concurrency", default=16, show_default=True, help="The most calls in flight.")
def command(
    judge: Path,
    source: Path,
    out: Path,
    columns: dict[str, str] | None,
    base_url: str | None,
    concurrency: int,
) -> None:
    """Grade a file of traces with a saved judge, and with no study.

    SOURCE is any file that add-traces reads. OUT (.csv .jsonl .parquet) gets its traces with a status, a
    label and a score. The exit code is 1 where some calls got no answer.

    \b
    gstudy grade-file judge.json runs.jsonl graded.csv
    """
    from graders import load_judge
    from studies.adapters.files import grade_file

    with load_judge(judge, base_url=base_url, concurrency=concurrency) as loaded:
        graded = grade_file(loaded, source, out, columns)
    click.echo(graded)
    if graded.unanswered:
        raise click.exceptions.Exit(1)
