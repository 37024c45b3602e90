from pathlib import Path
from typing import Any

import click

from studies.cli import options


@click.command()
@options.database
@click.argument("raters", nargs=-1, required=True)
@click.option(
    "--k", "-k", multiple=True, type=int, default=[1], help="Trials that must all succeed; repeatable."
)
@click.option(
    "--trials",
    multiple=True,
    type=click.Choice(["repeats", "attempts", "both"]),
    help="The same response judged again, new responses, or both. Default: what the study has.",
)
@click.option("--success", multiple=True, help="A label that counts as a success, or the lowest such score.")
@click.option("--broad", is_flag=True, help="Count partial successes too.")
@options.selection
@options.save
def command(
    db: Path,
    raters: tuple[str, ...],
    trials: tuple[str, ...],
    success: tuple[str, ...],
    save: tuple[Path, ...],
    **chosen: Any,
) -> None:
    """The share of probes that succeed on all of k trials, and on any."""
    study = options.open_study(db)
    options.show(study.attack_success(raters, trials=trials or None, success=success or None, **chosen), save)
