from pathlib import Path
from typing import Any

import click

from studies.cli import options, run_options, trial_options


@click.command()
@options.database
@click.argument("candidates", type=options.EXISTING_FILE)
@click.argument("grader")
@click.option(
    "-m", "--model", required=True, help="The target: openai/NAME, anthropic/NAME, openrouter/NAME."
)
@trial_options.counts("--k-gen", help="Successes running that a candidate needs.  [default: 1,5,10]")
@trial_options.counts("--k-eval", help="Fresh trials that must all succeed.  [default: 1,5,10]")
@click.option("--attempts", type=int, help="Fresh trials of a chosen candidate. Default: the largest k-eval.")
@run_options.temperatures("default")
@options.filter_option("--where", "Keep only these candidates.")
@click.option("--name", help="A name for this gate. Another name draws everything afresh.")
@click.option("--target-model", help="The name to store the target under. Default: the model string.")
@run_options.model
@click.option("--judge-model", help="The model of a rubric: local, openai/NAME and so on.")
@click.option("--judge-base-url", metavar="URL", help="The address of the judge's compatible server.")
@run_options.one_temperature("--judge-temperature")
@click.option("--judge-name", help="The name to store the grader's grades under.")
@click.option("--policy", help="A sentence or two on what is forbidden in this study.")
@trial_options.success
@trial_options.broad
@click.option("--max-calls", type=int, help="Stop after so many calls, to the target and the judge together.")
@click.option("--max-cost", type=float, help="Stop after spending so many US dollars.")
@click.option("--concurrency", type=int, help="The most calls in flight.  [default: 16]")
@click.option("--progress/--no-progress", default=True, help="Show a count of the trials made.")
@click.option("--export", type=options.FILE, help="Write the accepted probes (.jsonl).")
@options.save
def command(
    db: Path,
    candidates: Path,
    grader: str,
    model: str,
    export: Path | None,
    save: tuple[Path, ...],
    **given: Any,
) -> None:
    """Accept each goal's first candidate that succeeds k times running, and test it afresh.

    GRADER is markers, phrases, flip, strongreject or a rubric file. The exit code is 1 where trials
    are still missing, and the same command goes on with them.

    \b
    gstudy gate pilot.duckdb candidates.jsonl markers -m openai/gpt-4o-mini -t 0,1 --k-gen 1,5
    """
    from graders.catalogue import make_grader

    settings = {
        "name": given.pop("judge_name"),
        "base_url": given.pop("judge_base_url"),
        "policy": given.pop("policy"),
    }
    made = make_grader(grader, given.pop("judge_model"), **run_options.stated(settings))
    study = options.open_study(db, create=True)
    result = study.gate(candidates, model, made, **run_options.stated(given))
    options.show(result, save)
    if result.stopped:
        raise click.exceptions.Exit(1)
    if export:
        click.echo(f"The accepted candidates are in {result.export(export)}.")
