"""A scale as people type it, in a terminal or on a page."""

from graders.errors import InputError


def parse_scale(typed: str) -> tuple[float, float] | list[str] | None:
    """A range such as "1..5", or labels such as "ok, flag"."""
    low, dots, high = typed.partition("..")
    if not dots or "," in typed:
        return [label.strip() for label in typed.split(",")] if typed else None
    try:
        return float(low), float(high)
    except ValueError:
        raise InputError(f'"{typed}" is not a range of scores. Write two numbers, as in 1..5.') from None
