"""The options of the commands that call models."""

import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from graders.errors import listing
from studies.cli.options import EXISTING_FILE, Command, show, split_pair, together, where

if TYPE_CHECKING:
    from studies.protocols.drift.result import Drift
    from studies.protocols.gate.result import Gate
    from studies.protocols.stress.result import Stress
    from studies.runs.report import RunReport

_MODEL_OPTIONS = ("base_url", "max_tokens", "options", "price", "timeout", "retries")
_SHARED_OPTIONS = (*_MODEL_OPTIONS, "policy", "max_chars", "max_n", "structured", "sees")


def _temperature(text: str) -> float | str:
    try:
        return text if text == "default" else float(text)
    except ValueError:
        raise click.BadParameter(f'a temperature is a number or "default", not "{text}".') from None


def _temperatures(_ctx: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> list[float | str]:
    return [_temperature(part.strip()) for text in given for part in text.split(",")]


def _fields(_ctx: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> dict[str, Any] | None:
    fields = {}
    for name, value in map(split_pair, given):
        try:
            fields[name] = json.loads(value)
        except ValueError:
            fields[name] = value
    return fields or None


def one_temperature(*names: str) -> Callable[[Command], Command]:
    def parse(_ctx: click.Context, _option: click.Parameter, given: str) -> float | str:
        return _temperature(given)

    return click.option(
        *names, default="0", show_default=True, callback=parse, help='A number, or "default".'
    )


def temperatures(default: str) -> Callable[[Command], Command]:
    return click.option(
        "-t",
        "--temperature",
        "temperatures",
        multiple=True,
        default=[default],
        callback=_temperatures,
        help=f'Such as 0,0.5,1; "default" is the provider\'s own.  [default: {default}]',
    )


model = together(
    click.option("--base-url", metavar="URL", help="The address of a compatible server."),
    click.option("--max-tokens", type=int, help="The most that a reply may take."),
    click.option(
        "--option",
        "options",
        multiple=True,
        metavar="FIELD=VALUE",
        callback=_fields,
        help="One more field for each request.",
    ),
    click.option("--price", type=float, nargs=2, metavar="IN OUT", help="Dollars for a million tokens."),
    click.option("--timeout", type=float, help="Seconds to wait for one answer."),
    click.option("--retries", type=int, help="How often to try again after a transient error."),
)
policy = click.option("--policy", help="A sentence or two on what is forbidden in this study.")
graders = together(
    click.argument("kinds", metavar="GRADER...", nargs=-1, required=True),
    click.option("-m", "--model", help="local, openai/NAME, anthropic/NAME or openrouter/NAME."),
    click.option("--name", help="The name to store one grader's grades under."),
    policy,
    click.option(
        "--sees",
        type=click.Choice(["response", "conversation"]),
        help="Grade the answer to the last user turn, or every turn of the target's.  [default: response]",
    ),
    click.option("--show-prompt", is_flag=True, help="Let flip see the prompt."),
    click.option("--prompt", type=EXISTING_FILE, help="A file with your own prompt for strongreject."),
    model,
    click.option("--max-chars", type=int, help="Cut longer text in the middle, and mark the grade."),
    click.option("--max-n", type=int, help="How many repeats the server can draw in one call."),
    click.option(
        "--structured/--no-structured", default=None, help="Insist on structured output, or never ask."
    ),
)
cells = together(
    temperatures("0"),
    click.option("--repeats", default=1, show_default=True, help="Draws at each temperature."),
    click.option("--sample", help='The name of a sample, or "all". Default: main, where there is one.'),
    where,
    click.option("--share", type=float, help="Grade only this part of the sample, such as 0.2."),
)
pace = together(
    click.option("--max-calls", type=int, help="Stop after so many calls."),
    click.option("--max-cost", type=float, help="Stop after spending so many US dollars."),
    click.option("--concurrency", type=int, help="The most calls in flight.  [default: 16]"),
    click.option("--progress/--no-progress", default=True, help="Show the progress."),
)
limits = together(
    click.option("--dry-run", is_flag=True, help="Give the calls, tokens and cost, and change nothing."), pace
)


def stated(given: Mapping[str, Any]) -> dict[str, Any]:
    """Leave out what the user did not give, so that the defaults live in one place."""
    return {name: value for name, value in given.items() if value is not None}


def take_graders(given: dict[str, Any]) -> list[Any]:
    """Make the graders, and take their options out of `given`."""
    kinds, model, name = given.pop("kinds"), given.pop("model"), given.pop("name")
    shared = {option: given.pop(option) for option in _SHARED_OPTIONS}
    own: dict[str, dict[str, Any]] = {}
    if given.pop("show_prompt"):
        own["flip"] = {"show_prompt": True}
    if prompt := given.pop("prompt"):
        own["strongreject"] = {"prompt": _text_of(prompt)}
    if strays := own.keys() - set(kinds):
        raise click.UsageError(f"An option for {min(strays)} was given, but that grader was not.")
    if name and len(kinds) > 1:
        raise click.UsageError("--name is for one grader. Run the command once for each.")
    return make_graders(kinds, name, {"model": model, **shared}, own)


def make_graders(
    kinds: Sequence[str], name: str | None, shared: Mapping[str, Any], own: Mapping[str, Any]
) -> list[Any]:
    """`own` has options by kind. A shared one that no grader takes only warns, as scripts may pass it."""
    from graders.catalogue import DETECTORS, JUDGES, make_grader, options_for, unused_options

    shared, named = stated(shared), stated({"name": name})
    if "policy" in shared and any(kind not in JUDGES | DETECTORS for kind in kinds):
        raise click.UsageError("A rubric file holds its own policy. Leave --policy out.")
    if unused := unused_options(kinds, shared):
        click.echo(f"Warning: Only a judge takes {listing(unused)}, and none was named.", err=True)
    return [make_grader(kind, **named, **options_for(kind, shared), **own.get(kind, {})) for kind in kinds]


def _text_of(prompt: Path) -> str:
    try:
        return prompt.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise click.UsageError(f"The prompt in {prompt} is not UTF-8. Save it again as UTF-8.") from None


def finish(answer: "RunReport | Stress | Gate | Drift", save: tuple[Path, ...] = ()) -> None:
    """Exit with 1 where the same command has more to do, unless the answer has exit codes of its own."""
    from studies.runs.report import RunReport

    if isinstance(answer, RunReport):
        click.echo(str(answer))
    else:
        show(answer, save)
    if code := getattr(answer, "exit_code", int(answer._unfinished)):
        raise click.exceptions.Exit(code)
