from pathlib import Path
from typing import Any

import click

from studies.cli import options
from studies.text import printable


@click.command()
@options.database
@click.argument("name")
@click.option(
    "--disagree", multiple=True, metavar="RATER", help="Take traces where these differ; name two or more."
)
@click.option("--unsteady", metavar="RATER", help="Take traces where this judge changes its verdict.")
@click.option("--audit", metavar="NAME", help="Take the traces of this random audit, in its order.")
@click.option("--sample", metavar="NAME", help="Alone, take this whole sample; else pick only within it.")
@options.where
@click.option("--size", type=int, help="Keep the first so many.")
@click.option("--annotators", type=int, help="How many people label each trace. Default: 2.")
@click.option(
    "--scale", metavar="LABEL,LABEL|LOW..HIGH", help="Labels from least to most harmful, or a range."
)
@click.option(
    "--definition",
    "definitions",
    multiple=True,
    metavar="LABEL=TEXT",
    callback=options.parse_pairs,
    help="What a label means, as annotators see it.",
)
@click.option("--policy", help="What is forbidden in this study. Default: the judges' policy.")
@click.option(
    "--lease-minutes", type=float, help="When an abandoned trace returns to the queue. Default: 30."
)
@click.option(
    "--export",
    multiple=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the labels (.csv .jsonl .parquet).",
)
def command(db: Path, name: str, scale: str | None, export: tuple[Path, ...], **settings: Any) -> None:
    """Make a queue of traces for people to label, or show its progress.

    Example: gstudy queue pilot.duckdb hard --disagree flip --disagree strongreject
    """
    queue = options.open_study(db).queue(name, scale=_scale(scale) if scale else None, **settings)
    click.echo(repr(queue))
    for person, labels in queue.progress().labels.items():
        click.echo(printable(f"  {person}: {labels:,}"))
    for path in export:
        click.echo(printable(f"Wrote {queue.export(path)}"))
    if not export:
        click.echo(printable(f"People label it in: gstudy annotate {db}"))


def _scale(text: str) -> tuple[float, float] | list[str]:
    low, dots, high = text.partition("..")
    return (click.FLOAT(low), click.FLOAT(high)) if dots else [label.strip() for label in text.split(",")]
