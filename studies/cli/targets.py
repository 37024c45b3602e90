"""Naming a target on the command line."""

from collections.abc import Callable
from typing import Any

import click

from studies.cli.options import Command, parse_filter

sample = click.option("--sample", help="The name of a sample. Default: every trace.")


def option(name: str, meaning: str, *, required: bool = False) -> Callable[[Command], Command]:
    """An option that names a target."""
    return click.option(
        name,
        multiple=True,
        required=required,
        metavar="MODEL|COLUMN=VALUE",
        callback=_parse_target,
        help=f"{meaning}: a model string, or a filter. Repeat it to narrow the filter.",
    )


def _parse_target(
    ctx: click.Context, option: click.Parameter, given: tuple[str, ...]
) -> dict[str, Any] | None:
    pairs = tuple(text if "=" in text else f"target_model={text}" for text in given)
    wanted = parse_filter(ctx, option, pairs) or {}
    return {column: values[0] if len(values) == 1 else values for column, values in wanted.items()} or None
