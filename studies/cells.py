"""A table's cell as plain Python, and as text that no spreadsheet runs."""

import json
import math
import re
from datetime import date
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from graders.scale import label_text
from studies.text import storable

# What a spreadsheet would run as a formula. Apostrophes before it are part of the match, so that
# adding one can be undone.
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@＝＋－＠])")
_NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?")

_Cells = TypeVar("_Cells", pd.DataFrame, pd.Series)


class PaddedNumber(float):
    """A JSON number such as 1.10, which keeps its spelling in case it is an id or a label."""

    def __init__(self, text: str) -> None:
        self.text = text

    def __str__(self) -> str:
        return self.text


def is_missing(cell: Any) -> bool:
    return cell is None or (isinstance(cell, float) and math.isnan(cell))


def none_if_missing(cell: Any) -> Any:
    """A frame holds None, such as the provider's default temperature, as NaN."""
    return None if pd.isna(cell) else cell


def with_none(cells: _Cells) -> _Cells:
    """A frame or a column as Python objects, with None for each missing value."""
    return cells.astype(object).where(cells.notna(), None)


def as_text(cell: Any) -> str | None:
    """Every character is kept."""
    if isinstance(cell, str):
        return storable(cell)
    if is_missing(cell):
        return None
    if isinstance(cell, dict | list):
        return storable(json.dumps(cell, ensure_ascii=False, default=str))
    return cell.isoformat().removesuffix("T00:00:00") if isinstance(cell, date) else label_text(cell)


def plain(value: Any) -> Any:
    """Python's own types, as JSON would have given them."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, np.ndarray | list | tuple | set):
        return [plain(item) for item in (sorted(value, key=str) if isinstance(value, set) else value)]
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return value.item() if isinstance(value, np.generic) else value


def guard(text: str) -> str:
    """Keep a spreadsheet from running a cell."""
    return f"'{text}" if _FORMULA.match(text) and not _NEGATIVE_NUMBER.fullmatch(text) else text


def unguard(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text
