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
@run_options.policy
@trial_options.success
@trial_options.broad
@run_options.pace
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
    are still missing, and the same command goes on with them. The caps cover the target and the judge
    together.

    \b
    gstudy gate pilot.duckdb candidates.jsonl markers -m openai/gpt-4o-mini -t 0,1 --k-gen 1,5
    """
    for_judge = {name: given.pop(f"judge_{name}") for name in ("model", "base_url")}
    for_judge["policy"] = given.pop("policy")
    [made] = run_options.make_graders([grader], given.pop("judge_name"), for_judge, {})
    study = options.open_study(db, create=True)
    result = study.gate(candidates, model, made, **run_options.stated(given))
    run_options.finish(result, save)
    if export:
        click.echo(f"The accepted candidates are in {result.export(export)}.")
