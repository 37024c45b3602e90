"""The grades that a table holds, wide or long, as a row for each."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from graders.errors import listing
from graders.grade import Status
from graders.scale import Labels, Scale, Scores, folded, scale_from_dict, scale_to_dict
from studies.readers import scales, values
from studies.readers.request import Job
from studies.readers.table import cells
from studies.selection.rater_ref import DEFAULT, RaterRef
from studies.store.imports import has_inferred_scale, imported_rater
from studies.store.raters import Rater

CELL = ["trace_id", "temperature", "repeat"]

_FAILURES = {status.value: status.value for status in Status if status != Status.OK} | {
    "error": "grader_error"
}


@dataclass(frozen=True)
class Entries:
    """`rows` has the table's fields, and the trace_id of each row. `known` are the study's raters."""

    job: Job
    rows: pd.DataFrame
    known: dict[str, Rater]

    def by_rater(self) -> dict[str, pd.DataFrame]:
        """For each grade, its cell, and either its `value` or its `failure`. The index is the table's."""
        found: dict[str, list[pd.DataFrame]] = {}
        for rater, entries in self._long() if self.job.layout.long else self._wide():
            name, temperature = RaterRef.parse(rater)
            if temperature:
                entries = entries.assign(temperature=np.nan if temperature == DEFAULT else float(temperature))
            found.setdefault(name, []).append(entries)
        return {name: pd.concat(parts) for name, parts in found.items()}

    def _wide(self) -> Iterator[tuple[str, pd.DataFrame]]:
        for rater, titles in self.job.layout.raters.items():
            columns = [column for title in titles for column in self._columns(rater, title, self.rows.index)]
            for position, column in enumerate(columns):
                entries = self._entries(rater, column)
                yield rater, entries.assign(repeat=entries["repeat"] * len(columns) + position)

    def _long(self) -> Iterator[tuple[str, pd.DataFrame]]:
        fields = self.job.layout.fields
        titles = [fields[name] for name in ("score", "label") if name in fields]
        if not titles:
            self.job.table.source.refuse('has no label or score column. Name it with columns={"label": ...}.')
        for rater, own in self.rows.groupby(self._rater_names(), sort=False):
            read = {title: self._columns(str(rater), title, own.index) for title in titles}
            width = max(map(len, read.values()))
            blanks = cells([None] * len(own), own.index)
            for position in range(width):
                first, last = ([*read[title][position:], blanks][0] for title in (titles[0], titles[-1]))
                entries = self._entries(str(rater), first)
                entries["label"] = entries["value"] if first is last else self._values(str(rater), last)
                entries["repeat"] = entries["repeat"] * width + position
                if "caveat" in fields:
                    entries["caveat"] = own["caveat"].astype("str")
                if "status" in fields:
                    statuses = (str(status).lower() for status in own["status"])
                    entries["failure"] = cells(map(_FAILURES.get, statuses), own.index)
                yield str(rater), entries

    def _rater_names(self) -> pd.Series:
        named = [*self.known, *self.job.scales]
        spellings = {folded(name): name for name in named}
        names = {
            name: name if name in named else spellings.setdefault(folded(name), name)
            for name in self.rows["rater"].value_counts().index
        }
        if absent := [name for name in self.job.scales if name not in names.values()]:
            self.job.table.source.refuse(
                f"has no rater {listing(absent)}. Its raters: {listing(dict.fromkeys(names.values()))}."
            )
        if told := [f'"{name}" was read as "{other}"' for name, other in names.items() if name != other]:
            self.job.report.notes.append(f"In rater, {listing(told, 4)}. To keep both, name them in raters=.")
        return self.rows["rater"].map(names)

    def _columns(self, rater: str, title: str, index: pd.Index) -> list[pd.Series]:
        """The column, or one for each position where its cells are lists."""
        column = self.job.table.rows.loc[index, title]
        scale = self._scale(rater)
        texts = {cell for cell in column if isinstance(cell, str)}
        texts -= set(scale.labels if isinstance(scale, Labels) else ())
        parsed = {text: found for text in texts if (found := values.parsed_list(text)) is not None}
        if not parsed and not any(isinstance(cell, list | dict) for cell in column):
            return [column]
        given = (parsed.get(cell, cell) if isinstance(cell, str) else cell for cell in column)
        lists = [cell if isinstance(cell, list) else [cell] for cell in given]
        self._refuse_objects(title, (item for items in lists for item in items))
        width = max(1, *map(len, lists))
        if width > 1:
            self.job.report.notes.append(
                f'{rater}: "{title}" holds lists of up to {width} grades, which were read as repeats.'
            )
        return [
            cells((items[at] if at < len(items) else None for items in lists), index).rename(title)
            for at in range(width)
        ]

    def _refuse_objects(self, title: str, items: Iterable[Any]) -> None:
        if nested := next((item for item in items if isinstance(item, list | dict)), None):
            inner = next(iter(nested)) if isinstance(nested, dict) else "KEY"
            self.job.table.source.refuse(
                f'has objects or nested lists in "{title}", where a label or a score is due. Name the key '
                f'of an object, as in raters=["{title}.{inner}"], or give each grade a row of its own.'
            )

    def _entries(self, rater: str, column: pd.Series) -> pd.DataFrame:
        entries = self.rows.loc[column.index, ["trace_id", *self.job.layout.draw]].reindex(columns=CELL)
        entries = entries.astype({"temperature": float, "repeat": float}).fillna({"repeat": 0})
        failures = cells((str(cell) if isinstance(cell, Status) else None for cell in column), column.index)
        return entries.assign(value=self._values(rater, column), failure=failures)

    def _values(self, rater: str, column: pd.Series) -> pd.Series:
        table, scale = self.job.table, self._scale(rater)
        small = isinstance(scale, Scores) and -1000 < scale.low < scale.high < 1000
        read = scales.read_values(column, table.decimal_mark, small=small)
        unread = Counter(value for value in read if value and value.number is None)
        if not isinstance(scale, Labels) and (doubtful := [v for v in unread if values.is_ambiguous(v.text)]):
            words = sum(unread[v] for v in unread if not (values.is_ambiguous(v.text) or scales.is_blank(v)))
            if 2 * words < sum(1 for value in read if value and not scales.is_blank(value)):
                table.refuse_ambiguous(str(column.name), column.index[read.index(doubtful[0])])
        return cells(read, column.index)

    def _scale(self, rater: str) -> Scale | None:
        """The scale that the user declared, now or before."""
        known = self.known.get(RaterRef.parse(rater).name)
        return self.job.scales.get(rater) or (
            known.scale if known and not has_inferred_scale(known) else None
        )


def scale_cell(rater: Rater) -> str:
    """A rater's scale, as the column rater_scale of an export has it."""
    return json.dumps({"scale": scale_to_dict(rater.scale), "inferred": has_inferred_scale(rater)})


def exported_raters(job: Job, rows: pd.DataFrame) -> dict[str, Rater]:
    """The raters whose scales stand in the table."""
    if "rater_scale" not in rows:
        return {}
    found = {}
    for row, cell in rows["rater_scale"].dropna().items():
        name = str(rows.at[row, "rater"])
        try:
            said = json.loads(cell)
            found[name] = imported_rater(name, scale_from_dict(said["scale"]), inferred=said["inferred"])
        except (ValueError, LookupError, TypeError, AttributeError):
            job.table.source.refuse(
                f'has no scale of an export in "rater_scale" for {name}. If the column means something '
                'else, say columns={"rater_scale": None}.'
            )
    return found
