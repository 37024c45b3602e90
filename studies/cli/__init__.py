"""The gstudy command. Each module in commands/ is one subcommand."""

import pkgutil
import warnings
from importlib import import_module
from typing import Any

import click

from graders.errors import GraderStudiesError
from studies.cli import commands
from studies.text import printable


class _Refusal(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name.replace("_", "-") for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = import_module(f"{commands.__name__}.{cmd_name.replace('-', '_')}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Wrap each command's first sentence, which click would cut short."""
        found = {name: self.get_command(ctx, name) for name in self.list_commands(ctx)}
        with formatter.section("Commands"):
            formatter.write_dl([(name, each.get_short_help_str(200)) for name, each in found.items() if each])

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
                raise _Refusal(printable(f"{error}. Check the path and its permissions.")) from None
            except KeyboardInterrupt:
                click.echo(
                    "\nStopped. What was finished is stored; the same command goes on from there.", err=True
                )
                raise click.exceptions.Exit(130) from None


def _show_warning(message: Warning | str, *_details: Any, **_more: Any) -> None:
    click.echo(f"Warning: {printable(message)}", err=True)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="grader-studies")
def main() -> None:
    """Measure how far an LLM judge can be trusted. Start with `gstudy demo`."""
