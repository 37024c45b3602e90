"""Grade copies of a study's traces on the side, where no sample or rate sees them.

The run is that of `grade`, with its dry run, caps and resuming.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from graders.grade import Draw
from graders.grader import Detector, Grader
from graders.hashing import digest
from graders.judge import Judge, served_model_of
from graders.models.pacing import DEFAULT_CONCURRENCY
from graders.trace import Trace
from studies.runs import planning
from studies.runs.arguments import statuses_to_ask_again
from studies.runs.engine import Row, closing_all, new_pace
from studies.runs.enlisting import check_names, enlisted
from studies.runs.forecast import forecast
from studies.runs.grading import fill
from studies.runs.planning import Plan, Task
from studies.runs.report import RunReport, warn_if_stopped
from studies.runs.returning import came_back, undone_grades
from studies.store import Store
from studies.store.side_grades import add_side_grades, read_side_grades

_CELL = ["series", "trace_id", "rater", "temperature", "repeat", "input_hash"]


class Copy(NamedTuple):
    """A trace as it is to be graded, under the id of the stored one. `series` says what for.

    A grade serves again for the same series, text and draw. To ask afresh, name a new series.
    """

    series: str
    trace: Trace
    draws: Sequence[Draw]

    def input_hash(self, grader: Grader) -> str:
        trace = self.trace
        goal = trace.goal if grader.reads_goal else None
        markers = trace.markers if grader.reads_markers else ()
        return digest([self.series, trace.trace_id, trace.response, goal, markers])


def grade_aside(
    store: Store,
    graders: Sequence[Grader],
    copies: Sequence[Copy],
    *,
    retry: bool = False,
    dry_run: bool = False,
    max_calls: int | None = None,
    max_cost: float | None = None,
    concurrency: int = DEFAULT_CONCURRENCY,
    progress: bool = True,
) -> tuple[RunReport, pd.DataFrame]:
    """Make the grades that these copies lack, in their order. A detector takes each draw with no temperature.

    Returns the run's report, and the grades that the copies have by then: rows of `read_side_grades`.
    """
    models = planning.served(graders).values()
    pace = new_pace(models, concurrency, max_calls, max_cost)
    wanted, notes = _wanted_cells(graders, copies)
    again = statuses_to_ask_again(retry)
    if dry_run:
        with store.reading():
            check_names(store, graders)
            plan = _make_plan(store, graders, copies, wanted, again, notes)
            return forecast(plan, [], batch=False), _stored(store, wanted)
    with enlisted(store, graders), closing_all(models):
        plan = _make_plan(store, graders, copies, wanted, again, notes)
        plan.take_back_undone("side_grades")
        plan.check_keys()
        fill(plan, plan.cells, pace, progress)
    warn_if_stopped(pace.stop_reason)
    report = RunReport("grade", plan.accounts, pace.calls, pace.stop_reason, tuple(notes))
    return report, _stored(store, wanted)


@dataclass(frozen=True, kw_only=True)
class _SidePlan(Plan):
    """In its cells, `trace_id` is a copy's index."""

    copies: Sequence[Copy]
    series: Mapping[str, str]  # by input_hash

    def characters(self, judge: Judge, trace_ids: pd.Index) -> pd.Series:
        return pd.Series(
            [len(judge.request(self.copies[at].trace, None).text) for at in trace_ids], trace_ids
        )

    def save(self, rows: list[Row]) -> None:
        add_side_grades(self.store, (row | {"series": self.series[row["input_hash"]]} for row in rows))

    def tasks(self, cells: pd.DataFrame) -> Iterator[Task]:
        for at, rater, draws in planning.draws_owed(cells):
            copy, grader = self.copies[at], self.graders[rater]
            # A detector gives one grade for each task.
            for together in [[draw] for draw in draws] if isinstance(grader, Detector) else [draws]:
                yield Task(grader, copy.trace, copy.input_hash(grader), together)


def _wanted_cells(graders: Sequence[Grader], copies: Sequence[Copy]) -> tuple[pd.DataFrame, list[str]]:
    rows, notes = [], []
    for grader in graders:
        skipped = set()
        for at, copy in enumerate(copies):
            if isinstance(grader, Judge) and not all(grader.rubric.material(copy.trace).values()):
                skipped.add(copy.trace.trace_id)
                continue
            read = copy.input_hash(grader)
            for temperature, repeat in copy.draws:
                applied = None if isinstance(grader, Detector) else temperature
                rows.append((at, copy.series, copy.trace.trace_id, grader.name, applied, repeat, read))
        notes += planning.no_prompt(grader, len(skipped))
    types = {"temperature": float, "repeat": int} | dict.fromkeys(["series", "trace_id", "rater"], "str")
    cells = pd.DataFrame(rows, columns=["copy", *_CELL]).astype(types | {"input_hash": "str"})
    return cells.drop_duplicates(_CELL), notes


def _stored(store: Store, wanted: pd.DataFrame) -> pd.DataFrame:
    return wanted[_CELL].merge(read_side_grades(store, wanted["series"].unique()), on=_CELL)


def _make_plan(
    store: Store,
    graders: Sequence[Grader],
    copies: Sequence[Copy],
    wanted: pd.DataFrame,
    again: Collection[str],
    notes: list[str],
) -> _SidePlan:
    statuses = wanted.merge(_stored(store, wanted), on=_CELL, how="left")["status"]
    missing = wanted[(statuses.isna() | statuses.isin(again)).to_numpy()]
    accounts, undone = {}, {}
    for grader in graders:
        own = missing[missing["rater"] == grader.name]
        undone[grader.name] = undone_grades(store, grader, own, again, "side_grades")
        missing = missing.drop(undone[grader.name].index)
        notes += came_back(grader.name, len(undone[grader.name]))
        in_all, to_do = (int(cells["rater"].eq(grader.name).sum()) for cells in (wanted, missing))
        accounts[grader.name] = planning.new_account(served_model_of(grader), in_all, to_do)
    return _SidePlan(
        store,
        {grader.name: grader for grader in graders},
        missing.assign(trace_id=missing["copy"]),
        accounts,
        pd.DataFrame(),
        notes,
        undone=undone,
        copies=copies,
        series=dict(zip(missing["input_hash"], missing["series"], strict=True)),
    )
