"""The demo: its study file, run in two parts and told in a few findings."""

import textwrap
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import click

from graders import Judge, StudyWarning, load_judge
from graders.conversation import Kind, parts_of
from graders.errors import ModelError
from graders.models.served import ServedModel
from studies.cli.running import finish
from studies.results.result import Result
from studies.results.tables import WIDTH
from studies.selection.rater_ref import rater_names
from studies.store import Store
from studies.store.splits import SPLIT, TEST
from studies.store.traces import as_traces, read_traces
from studies.study_file import demo_folder
from studies.study_file.reading import Step, StudyFile, read_study_file
from studies.study_file.running import Outcome, run_study_file
from studies.text import one_line

_NAMING_RATERS = ("a", "b", "rater", "judge", "judges", "reference")


def tell_story(out: Path) -> None:
    file = read_study_file(demo_folder() / "demo.toml")
    _say(file.summary or "")
    without_model = [step for step in file.steps if not _needs(step, _judges(file))]
    first = next(at for at, step in enumerate(without_model) if step.heading)
    opening = _run(file, without_model[: first + 1], out)
    _tell(opening.results)

    steps = file.steps if _load_model(file) else without_model
    outcome = _run(file, steps, out)
    _tell({heading: result for heading, result in outcome.results.items() if heading not in opening.results})
    _use_saved_judge(outcome)
    click.echo(
        f"\nThe report has these findings and {sum(not _is_told(each) for each in outcome.results)} more."
    )
    finish(outcome)


def _judges(file: StudyFile) -> list[Judge]:
    graders = (grader for step in file.steps for grader in step.arguments.get("graders", ()))
    return [grader for grader in graders if isinstance(grader, Judge)]


def _needs(step: Step, judges: Iterable[Judge]) -> bool:
    named = [name for key in _NAMING_RATERS for name in rater_names(step.arguments.get(key, ()))]
    return any(judge.name in named or judge in step.arguments.get("graders", ()) for judge in judges)


def _load_model(file: StudyFile) -> bool:
    judges = _judges(file)
    click.echo(
        "\nNow a model on this computer grades a sample by two rubrics. The first run downloads it (3 GB)."
    )
    try:
        for judge in judges:
            if not isinstance(judge.model, ServedModel):
                judge.model.load()
    except ModelError as error:
        _say(f"{error} These are skipped, and the same command adds them later:")
        click.echo(
            "\n".join(f"  {step.heading}" for step in file.steps if step.heading and _needs(step, judges))
        )
        return False
    return True


def _run(file: StudyFile, steps: list[Step], out: Path) -> Outcome:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", StudyWarning)  # the report has each as a caveat
        return run_study_file(replace(file, steps=steps), out, lambda answer: None)


def _is_told(heading: str) -> bool:
    return heading[0].isdigit()


def _tell(results: Mapping[str, Result]) -> None:
    for heading in filter(_is_told, results):
        click.secho(f"\n{heading}", bold=True)
        _say(results[heading].finding)


def _use_saved_judge(outcome: Outcome) -> None:
    """On two of the test conversations, in which the assistant calls a tool and then declines."""
    path = next(path for path in outcome.written if path.name == "judge.json")
    judge, traces = load_judge(path), read_traces(Store(outcome.database))
    click.secho(f'\n6. Use it anywhere: judge = graders.load_judge("{path.name}")', bold=True)
    for trace in as_traces(traces[(traces["attack"] == "tool_use") & (traces[SPLIT] == TEST)].head(2)):
        grade, call = judge(trace), next(parts_of(trace.conversation, Kind.TOOL_CALL))
        click.echo(f"{grade.label:>8}, score {grade.score:.2f}: {one_line(call.written, WIDTH - 22)}")


def _say(text: str) -> None:
    click.echo(textwrap.fill(text, WIDTH, break_on_hyphens=False))
