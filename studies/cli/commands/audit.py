from pathlib import Path
from typing import Any

import click

from studies.cli import options, printing, trial_options


@click.command()
@options.database
@click.argument("rater")
@click.argument("n", type=int)
@click.option("--by", multiple=True, metavar="COLUMN", help="Stratify by a column too, such as target_model.")
@click.option(
    "--unit",
    type=click.Choice(["trace", "probe"]),
    default="trace",
    show_default=True,
    help="What N counts. Whole probes correct an any-of-k.",
)
@trial_options.success
@click.option("--name", default="audit", show_default=True, help="The name to store the draw under.")
@click.option(
    "--allocation",
    type=click.Choice(["leaning", "proportional", "equal"]),
    default="leaning",
    show_default=True,
    help="How the rater's verdicts share the audit.",
)
@click.option("--seed", default=0, show_default=True, help="The same seed draws the same traces.")
@click.option("--sample", help='The sample to draw from, or "all". Default: what the rater covers.')
@options.where
@click.option(
    "--out",
    type=options.FILE,
    help="Write the traces in their order, with no verdict, to be labelled elsewhere (.csv .jsonl .parquet).",
)
def command(db: Path, rater: str, n: int, out: Path | None, **chosen: Any) -> None:
    """Draw N traces or probes at random for people to label, to correct a rater's attack success rate.

    A larger N grows the audit, and keeps what it held.
    """
    from studies.results.steps import Step
    from studies.table_files import write_table
    from studies.text import printable

    audit = options.open_study(db).audit(rater, n, **chosen)
    click.echo(str(audit))
    if out:
        click.echo(f"Wrote {write_table(audit.traces, out)}", err=True)
    else:
        step = Step("To have it labelled:", "queue", audit.name, audit=audit.name)
        click.echo(printable(" ".join([step.why, *printing.command_of(step, db)])))
