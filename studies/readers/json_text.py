"""One JSON value, from a file's line or a table's cell."""

import json
from contextlib import suppress
from typing import Any

from studies.cells import PaddedNumber
from studies.readers import limits
from studies.text import undecoded

DECODER = json.JSONDecoder(
    strict=False,
    parse_float=lambda text: PaddedNumber(text) if text[-1] == "0" and text[-2] != "." else float(text),
)


def parse_json(text: str) -> Any:
    """One JSON value, or a ValueError that says what is wrong in words for the user."""
    try:
        value = DECODER.decode(text)
    except json.JSONDecodeError as fault:
        raise ValueError(syntax_error(fault)) from None
    except RecursionError:
        raise ValueError(limits.TOO_DEEP) from None
    check_value(value, text)
    return value


def parsed(value: Any) -> Any:
    """What a text holds if it is JSON, as in a database's column; any other value as it is."""
    if isinstance(value, str):
        with suppress(ValueError):
            return parse_json(value)
    return value


def check_value(value: Any, text: str) -> None:
    if undecoded(text):
        raise ValueError(limits.NOT_UTF8)
    if text.count("{") + text.count("[") > limits.NESTING and limits.too_deep(value):
        raise ValueError(limits.TOO_DEEP)


def syntax_error(fault: json.JSONDecodeError) -> str:
    return f"it is not valid JSON ({fault.msg.removesuffix(' at')} at character {fault.colno})"
