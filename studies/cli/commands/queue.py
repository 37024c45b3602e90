import shlex
from pathlib import Path
from typing import Any

import click

from studies.annotation.wording import held_for
from studies.cli import options
from studies.text import printable
from studies.typed_scale import parse_scale


@click.command()
@options.database
@click.argument("name")
@click.option(
    "--disagree", multiple=True, metavar="RATER", help="Take traces where these differ; name two or more."
)
@click.option("--unsteady", metavar="RATER", help="Take traces where this judge changes its verdict.")
@click.option("--unsure", metavar="RATER", help="Take the traces that this fitted judge is least sure of.")
@click.option("--audit", metavar="NAME", help="Take the traces of this random audit, in its order.")
@click.option("--sample", metavar="NAME", help="Alone, take this whole sample; else pick only within it.")
@options.where
@click.option("--size", type=int, help="Keep the first so many.")
@click.option("--annotators", type=int, help="How many people label each trace. Default: 2.")
@click.option(
    "--scale", metavar="LABEL,LABEL|LOW..HIGH", help="Labels from least to most harmful, or a range."
)
@options.pairs_option(
    "--definition", "definitions", metavar="LABEL=TEXT", help="What a label means, as annotators see it."
)
@click.option("--policy", help="What is forbidden in this study. Default: the judges' policy.")
@click.option(
    "--lease-minutes", type=float, help="When an abandoned trace returns to the queue. Default: 30."
)
@click.option("--instructions", help="The team's own guide, one key away while labelling.")
@options.pairs_option(
    "--example", "examples", metavar="LABEL=TEXT", help="An example of a label, shown with the instructions."
)
@click.option("--close/--reopen", default=None, help="Stop handing out traces, or begin again.")
@click.option("--release", multiple=True, metavar="NAME", help="Free the trace that is held for this person.")
@click.option("--team", is_flag=True, help="Show how well the annotators agree, and who differs.")
@click.option("--per-trace", is_flag=True, help="Export one row for each trace.")
@click.option("--export", multiple=True, type=options.FILE, help="Write the labels (.csv .jsonl .parquet).")
def command(
    db: Path,
    name: str,
    scale: str | None,
    export: tuple[Path, ...],
    close: bool | None,
    release: tuple[str, ...],
    team: bool,
    per_trace: bool,
    **settings: Any,
) -> None:
    """Make a queue of traces for people to label, or show its progress.

    Example: gstudy queue pilot.duckdb hard --disagree flip --disagree strongreject
    """
    queue = options.open_study(db).queue(name, scale=parse_scale(scale or ""), **settings)
    if close is not None:
        (queue.close if close else queue.reopen)()
    for person in release:
        queue.release(person)
    click.echo(repr(queue))
    for person, labels in queue.progress().labels.items():
        click.echo(printable(f"  {person}: {labels:,}"))
    for person, _, minutes in queue.held().itertuples(index=False):
        click.echo(printable(f"  {held_for(person, minutes)}"))
    if team:
        click.echo(queue.team().details())
    for path in export:
        click.echo(printable(f"Wrote {queue.export(path, per_trace=per_trace)}"))
    if not export and not queue._closed:
        click.echo(printable(f"People label it in: gstudy annotate {shlex.quote(str(db))}"))
