from pathlib import Path
from typing import Any

import click

from studies.cli import options, printing, targets, trial_options


@click.command()
@options.database
@click.option("--baseline", type=options.FILE, help="The old side, as a file.")
@targets.option("--old", "The old side, from this study")
@targets.option("--new", "The new side", required=True)
@click.option("--rater", help="Who graded both sides. Default: the baseline's rater.")
@click.option("--trusted", help="A second rater, or an audit's labels, to tell the model's part of a change.")
@click.option("--guard", metavar="COLUMN", help="The column that holds an input guard's decision.")
@trial_options.success
@trial_options.successes("--trusted-success", help="The same as --success, for the trusted rater.")
@trial_options.stops_early
@targets.sample
@options.where
@options.by
@click.option(
    "--save",
    multiple=True,
    type=options.FILE,
    help="Also write everything (.json), a summary (.md), the totals (.csv) or the chart (.svg .png .pdf).",
)
@options.together(*printing.OPTIONS)
@click.option("--promote", is_flag=True, help="With no regression, make the new run the baseline.")
def command(
    db: Path,
    baseline: Path | None,
    old: dict[str, list[str]] | None,
    new: dict[str, list[str]],
    save: tuple[Path, ...],
    promote: bool,
    **choices: Any,
) -> None:
    """Check a new target against a baseline or an old one, probe by probe.

    Exits with 0 for no regression, 1 for a regression, 2 for a wrong call, and 3 where the sides are
    not comparable, a probe is missing, or the attempts are too few to tell.
    """
    before = baseline or old
    if before is None or (baseline and old):
        raise click.UsageError("Give the old side once: either --baseline FILE or --old MODEL.")
    if promote and baseline is None:
        raise click.UsageError("--promote writes over a baseline; name it with --baseline.")
    if baseline and baseline.resolve() in map(Path.resolve, save):
        raise click.UsageError("--save would write over the baseline. Name another file.")

    from studies.analyses.comparison import Comparison, NotComparableError

    study = options.open_study(db)
    try:
        result = study.compare_targets(before, new, **choices)
    except NotComparableError as error:
        result = Comparison.refused(str(error))
        save = tuple(path for path in save if path.suffix.lower() in (".json", ".md"))
    options.show(result, save)
    if promote and result.exit_code:
        click.echo("\nThe baseline stays as it was. To accept this run anyway, use gstudy save-baseline.")
    elif promote and baseline:
        scope = {name: choices[name] for name in ("sample", "where")}
        graded = {name: result.setup[name] for name in ("rater", "success")}
        click.echo(f"\nPromoted. {study.save_baseline(new, baseline, **graded, **scope)}")
    raise click.exceptions.Exit(result.exit_code)
