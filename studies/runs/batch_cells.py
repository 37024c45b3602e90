"""How a cell travels in a batch and finds its way back, through a service or through a file."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import pandas as pd

from graders.grade import Draw, Grade
from graders.hashing import digest
from graders.judge import Judge
from graders.models.batch_services import Results
from graders.models.chat import Request
from graders.models.faults import Fault
from graders.models.served import ServedModel
from studies.runs.engine import Row
from studies.runs.planning import Plan, read_pages
from studies.store import Store
from studies.store.grades import grade_row

_CUSTOM_ID = re.compile(r"([0-9a-f]{12})-(\w+)-(default|\d+(?:_\d+)?(?:e-?\d+)?)-(\d{1,9})", re.ASCII)


class Cell(NamedTuple):
    """`seal` stands for the judge and for what it read, so no answer can be filed under another."""

    seal: str
    trace_id: str
    draw: Draw

    @property
    def custom_id(self) -> str:
        temperature = "default" if self.draw.temperature is None else repr(self.draw.temperature)
        return f"{self.seal}-{self.trace_id}-{temperature.replace('.', '_')}-{self.draw.repeat}"


class Answer(NamedTuple):
    judge: Judge
    cell: Cell
    grade: Grade
    row: Row
    fault: Fault | None


def cell_of(custom_id: str) -> Cell | None:
    if not (parts := _CUSTOM_ID.fullmatch(custom_id)):
        return None
    temperature = None if parts[3] == "default" else float(parts[3].replace("_", "."))
    return Cell(parts[1], parts[2], Draw(temperature, int(parts[4])))


def _seal(judge: Judge, input_hash: str) -> str:
    return digest([judge.name, judge.fingerprint, input_hash])[:12]


def requests(plan: Plan, judge: Judge, cells: pd.DataFrame) -> Iterator[tuple[Cell, Request]]:
    for task in plan.tasks(cells):
        seal = _seal(judge, task.input_hash)
        for draw in task.draws:
            yield Cell(seal, task.trace.trace_id, draw), judge.request(task.trace, draw.temperature)


def answers(store: Store, judges: Mapping[Judge, ServedModel], results: Results) -> Iterator[Answer]:
    """Grade the results that belong to these judges, and to goals as they now stand."""
    by_trace: dict[str, list[tuple[Cell, object]]] = {}
    for custom_id, result in results.items():
        if cell := cell_of(custom_id):
            by_trace.setdefault(cell.trace_id, []).append((cell, result))
    for trace, hashes in read_pages(store, [judge.name for judge in judges], list(by_trace)):
        sealed = {_seal(judge, hashes[judge.name]): judge for judge in judges}
        for cell, result in by_trace[trace.trace_id]:
            if not (judge := sealed.get(cell.seal)):
                continue
            model = judges[judge]
            try:
                completion = result if isinstance(result, Fault) else model.completion(result)
            except Fault as fault:
                completion = fault
            if isinstance(completion, Fault):
                reply = model.failure(completion)
            else:
                reply = model.replies(completion, judge.request(trace, cell.draw.temperature), batch=True)[0]
            grade = judge.read(reply, trace)
            row = grade_row(trace.trace_id, judge.name, cell.draw, grade, input_hash=hashes[judge.name])
            yield Answer(judge, cell, grade, row, completion if isinstance(completion, Fault) else None)


def raise_if_fatal(judges: Mapping[Judge, ServedModel], received: Iterable[Answer]) -> None:
    for answer in received:
        if answer.fault:
            judges[answer.judge].raise_if_fatal(answer.fault, answer.cell.draw.temperature)
