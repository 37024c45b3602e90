"""What the commands that take something out of a study have in common."""

from collections.abc import Callable

import click

from studies.cli import options

asking = options.together(
    click.option("--yes", "-y", is_flag=True, help="Do not ask."),
    click.option("--dry-run", is_flag=True, help="Say what would change, and change nothing."),
)


def ask_then_do(edit: Callable[[bool], object], *, yes: bool, dry_run: bool) -> None:
    """`edit` is told whether it is a dry run. The study is free for others while the user thinks."""
    if dry_run or not yes:
        click.echo(edit(True))
    if not dry_run and (yes or click.confirm("Go ahead?", abort=True)):
        click.echo(edit(False))
