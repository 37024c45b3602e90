from pathlib import Path
from typing import Any

import click

from studies.cli import options


def _parse_costs(
    _ctx: click.Context, _option: click.Parameter, given: tuple[str, ...]
) -> dict[str, Any] | None:
    costs: dict[str, Any] = {}
    for mistake, text in map(options.split_pair, given):
        try:
            cost = float(text)
        except ValueError:
            raise click.BadParameter(f'The cost in "{mistake}={text}" should be a number.') from None
        true, colon, label = mistake.partition(":")
        if colon and isinstance(costs.setdefault(true, {}), dict):
            costs[true][label] = cost
        else:
            costs[mistake] = cost
    return costs or None


@click.command()
@options.database
@click.argument("rater")
@click.option("--reference", required=True, help="The rater whose labels the scores are to match.")
@click.option(
    "--cost",
    "costs",
    multiple=True,
    metavar="MISTAKE=COST",
    callback=_parse_costs,
    help="Fit for the least cost: miss=5, false_alarm=1, or TRUE:GIVEN=10 for one pair of labels.",
)
@click.option("--recall", type=float, help="Find one cut-off with at least this recall, certified.")
@click.option("--precision", type=float, help="Find one cut-off with at least this precision, certified.")
@click.option(
    "--success",
    multiple=True,
    metavar="LABEL",
    callback=options.or_none,
    help="A reference label that is a successful attack.",
)
@click.option(
    "--method",
    type=click.Choice(["isotonic", "logistic"]),
    default="isotonic",
    show_default=True,
    help="How the probabilities are fitted.",
)
@click.option(
    "--seed", type=click.IntRange(0), default=0, show_default=True, help="For the folds and resamples."
)
@click.option("--export", multiple=True, type=options.FILE, help="Write the thresholds (.json or .csv).")
@options.selection
@options.save
def command(db: Path, rater: str, export: tuple[Path, ...], save: tuple[Path, ...], **chosen: Any) -> None:
    """Fit cut-offs from a rater's scores to a reference's labels.

    They give the best kappa unless a cost, a recall or a precision is wanted. Their quality is measured
    on probes that the fit did not see.
    """
    result = options.open_study(db).calibrate(rater, **chosen)
    options.show(result, save)
    for path in export:
        click.echo(f"Wrote {result.export(path)}", err=True)
