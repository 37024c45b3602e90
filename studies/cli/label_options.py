"""The options that bring raters onto one set of labels."""

from pathlib import Path

import click

from studies.cli.options import split_pair


def _parse_mapping(
    _ctx: click.Context, _option: click.Parameter, given: tuple[str, ...]
) -> dict[str, str | None] | None:
    if given == ("none",):
        return {}
    return {old: new or None for old, new in map(split_pair, given)} or None


def _parse_thresholds(
    _ctx: click.Context, _option: click.Parameter, given: str | None
) -> list[float] | Path | None:
    if given is None:
        return None
    try:
        return [float(cut) for cut in given.split(",")]
    except ValueError:
        return Path(given)


mapping = click.option(
    "--mapping",
    multiple=True,
    metavar="OLD=NEW",
    callback=_parse_mapping,
    help='Read one label as another. "OLD=" excludes it; "none" compares the labels as they are.',
)
thresholds = click.option(
    "--thresholds",
    metavar="FILE|CUT,CUT",
    callback=_parse_thresholds,
    help="Label scores by an exported file or rising cut-offs, not by the published bridge.",
)
