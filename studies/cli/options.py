"""Arguments and options that mean the same in every command."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from studies.cli import printing

if TYPE_CHECKING:
    from studies.results.result import Result
    from studies.study import Study

Command = TypeVar("Command", bound=Callable[..., Any])

FILE = click.Path(dir_okay=False, path_type=Path)
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

database = click.argument("db", type=FILE)


def together(*decorators: Callable[[Any], Any]) -> Callable[[Command], Command]:
    """Several arguments and options as one decorator. The help lists them in this order."""

    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def open_study(db: Path, *, create: bool = False) -> "Study":
    from studies.study import Study

    return Study(db, create=create)


def split_pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not name or not equals:
        raise click.BadParameter(f'"{text}" should read NAME=VALUE.')
    return name, value


def pairs_option(*names: str, metavar: str, help: str) -> Callable[[Command], Command]:
    """A repeatable NAME=VALUE option, as a dict or None."""

    def parse(_ctx: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> dict[str, str] | None:
        return dict(map(split_pair, given)) or None

    return click.option(*names, multiple=True, metavar=metavar, callback=parse, help=help)


def or_none(_ctx: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> tuple[str, ...] | None:
    """The callback of a repeatable option whose argument in Python is None by default."""
    return given or None


def parse_filter(
    _ctx: click.Context, _option: click.Parameter, given: tuple[str, ...]
) -> dict[str, list[str]] | None:
    """The callback of a repeatable COLUMN=VALUE filter, where a column named twice keeps both values."""
    wanted: dict[str, list[str]] = {}
    for column, value in map(split_pair, given):
        wanted.setdefault(column, []).append(value)
    return wanted or None


def filter_option(flag: str, help: str) -> Callable[[Command], Command]:
    return click.option(flag, multiple=True, metavar="COLUMN=VALUE", callback=parse_filter, help=help)


where = filter_option("--where", "Keep only these traces.")
by = click.option("--by", multiple=True, metavar="COLUMN", help="Break the estimates down by a column.")
sample = click.option("--sample", help='The name of a sample, or "all". Default: what the raters cover.')
selection = together(sample, where, by)
save = together(
    click.option(
        "--save",
        multiple=True,
        type=FILE,
        help="Also write the table (.csv .jsonl .parquet .md .tex) or the chart (.svg .png .pdf).",
    ),
    *printing.OPTIONS,
)


def show(result: "Result", paths: tuple[Path, ...] = ()) -> None:
    printing.echo(result)
    for path in paths:
        result.save(path)
