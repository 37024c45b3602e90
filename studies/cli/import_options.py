"""The arguments and options of the commands that read tables."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

from studies.cli import options
from studies.typed_scale import parse_scale


def _parse_columns(ctx: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, Any]:
    """A name given twice is a rater with a column for each repeat."""
    titles = options.parse_filter(ctx, option, given) or {}
    return {name: each if len(each) > 1 else each[0] or None for name, each in titles.items()}


def _parse_raters(_ctx: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> dict[str, Any]:
    return {name: parse_scale(scale) for name, _, scale in (text.partition("=") for text in given)}


def _parse_success(_ctx: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> Any:
    """With no rater's name, it stands for every rater that is named."""
    bare = [text for text in given if "=" not in text.removeprefix(">=")]
    if not bare:
        return {name: said.split(",") for name, said in map(options.split_pair, given)}
    if len(bare) < len(given):
        raise click.BadParameter(f'"{bare[0]}" names no rater. Write RATER=LABELS each time, or never.')
    return [label for text in bare for label in text.split(",")]


source = options.together(
    click.argument("source", metavar="FILES...", nargs=-1, required=True),
    click.option(
        "--column",
        "columns",
        multiple=True,
        metavar="NAME=COLUMN",
        callback=_parse_columns,
        help="Take a column for a field or a rater, as in response=reply_text. NAME= takes none.",
    ),
    click.option("--encoding", help="The encoding of text files, such as cp1250, if it is guessed wrongly."),
)
importing = options.together(
    options.database,
    source,
    click.option(
        "--rater",
        "raters",
        multiple=True,
        metavar="COLUMN[=SCALE]",
        callback=_parse_raters,
        help="A column of grades. A scale is labels from least to most harmful (ok,flag), or 1..5.",
    ),
    click.option("--target-model", help="For every trace. {file} stands for the file's name."),
    click.option("--run", help="For every trace. {file} stands for the file's name."),
    click.option("--key", multiple=True, metavar="COLUMN", help="A column that identifies a trace."),
    click.option("--sheet", help="The sheet of an Excel file."),
    click.option("--skip-bad", is_flag=True, help="Leave bad records out, and list them."),
    click.option("--revise", is_flag=True, help="Replace grades and values that differ from the study's."),
    click.option(
        "--success",
        multiple=True,
        metavar="[RATER=]LABELS|CUT-OFF",
        callback=_parse_success,
        help='What is a successful attack, as in refused=0 or "safety=below 3"; with no name, for every '
        "--rater. The study keeps it.",
    ),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark, if 1.250 is in doubt."),
    click.option("--dry-run", is_flag=True, help="Say how the files would be read, and change nothing."),
)


def run_import(method: str, db: Path, source: tuple[str, ...], given: dict[str, Any]) -> None:
    """Print the report. A dry run makes no study, and exits as the import would."""
    with TemporaryDirectory() as scratch:
        path = Path(scratch, db.name) if given["dry_run"] and not db.exists() else db
        report = getattr(options.open_study(path, create=True), method)(source, **given)
    click.echo(report)
    if report.problem:
        raise click.exceptions.Exit(2)
