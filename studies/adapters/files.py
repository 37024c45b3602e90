"""A saved judge on a file of traces."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from graders.errors import InputError
from graders.grade import UNANSWERED, Grade
from graders.saved.loaded import SavedJudge
from studies.cells import with_none
from studies.readers.importing import add_traces
from studies.store import Store
from studies.store.traces import as_traces, list_traces, read_traces
from studies.table_files import write_table
from studies.text import count, one_line


@dataclass(frozen=True)
class Graded:
    path: Path
    grades: list[Grade]
    import_report: str

    @property
    def unanswered(self) -> int:
        return sum(grade.status in UNANSWERED for grade in self.grades)

    def __str__(self) -> str:
        told = Counter(
            grade.label or ("scored" if grade.score is not None else grade.status) for grade in self.grades
        )
        tally = ", ".join(f"{number:,} {one_line(verdict, 40)}" for verdict, number in told.most_common())
        return f"{self.import_report}\nGraded {count(len(self.grades), 'trace')}: {tally}. Wrote {self.path}"


def grade_file(judge: SavedJudge, source: Path, out: Path, columns: Mapping[str, str] | None) -> Graded:
    """Write the traces of `source` with their grades. The file's own columns keep their names."""
    if out.resolve() == source.resolve():
        raise InputError(f"{out} is the file to grade, and is left as it is. Name a new file to write.")
    with TemporaryDirectory() as folder:
        store = Store(Path(folder, "traces.duckdb"))
        report = add_traces(store, source, columns=columns)
        read, traces = as_traces(read_traces(store)), list_traces(store)
        write_table(traces.head(0), Path(folder, out.name))  # a wrong ending is told before any call is paid
    values = with_none(traces).to_dict("records")
    grades = judge.grade_all(read, ({str(key): row[key] for key in row} for row in values))
    verdicts = pd.DataFrame(
        [(str(grade.status), grade.label, grade.score) for grade in grades],
        columns=["status", "label", "score"],
    )
    while verdicts.columns.isin(traces.columns).any():
        verdicts = verdicts.add_prefix("judge_")
    filled = traces.loc[:, traces.map(lambda cell: cell != [], na_action="ignore").fillna(False).any()]
    return Graded(write_table(pd.concat([filled, verdicts], axis=1), out), grades, str(report))
