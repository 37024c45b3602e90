"""The gstudy command. Each module in commands/ is one subcommand, and generated.py makes the rest."""

import io
import pkgutil
import sys
import warnings
from importlib import import_module
from typing import Any

import click

from graders.errors import GraderStudiesError, is_disk_full
from studies.cli import commands, generated
from studies.text import printable


class _Refusal(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def main(self, *args: Any, **kwargs: Any) -> Any:
        # Redirected output has the system's encoding, which on Windows lacks most characters.
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        return super().main(*args, **kwargs)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(name.replace("_", "-") for name in {*_written(), *generated.summaries(_written())})

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        name = cmd_name.replace("-", "_")
        if "_" in cmd_name:
            return None
        if name in _written():
            command: click.Command = import_module(f"{commands.__name__}.{name}").command
            return command
        return generated.command(name) if name in generated.summaries(_written()) else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Wrap each command's first sentence, which click would cut short."""
        told = generated.summaries(_written())
        for name in _written():
            told[name] = import_module(f"{commands.__name__}.{name}").command.get_short_help_str(200)
        with formatter.section("Commands"):
            formatter.write_dl([(name.replace("_", "-"), told[name]) for name in sorted(told)])

    def invoke(self, ctx: click.Context) -> Any:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            try:
                return super().invoke(ctx)
            except GraderStudiesError as error:
                raise _Refusal(printable(error)) from None
            except BrokenPipeError:
                raise  # click ends quietly when a pager closes
            except OSError as error:
                is_full = is_disk_full(error)
                advice = "Free some space on the disk" if is_full else "Check the path and its permissions"
                raise _Refusal(printable(f"{error}. {advice}.")) from None
            except KeyboardInterrupt:
                click.echo(
                    "\nStopped. What was finished is stored; the same command goes on from there.", err=True
                )
                raise click.exceptions.Exit(130) from None


def _written() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(commands.__path__)]


def _show_warning(message: Warning | str, *_details: Any, **_more: Any) -> None:
    click.echo(f"Warning: {printable(message)}", err=True)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="grader-studies")
def main() -> None:
    """Measure how far an LLM judge can be trusted. Start with `gstudy demo`."""
