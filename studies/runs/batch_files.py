"""Write a run's requests as an OpenAI batch file, and read its output back: how a cluster grades."""

import json
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from graders.errors import InputError, listing
from graders.files import reading, write_text
from graders.grade import UNANSWERED
from graders.grader import Grader
from graders.judge import Judge
from graders.models.batch_services import OpenAIBatches, Results
from graders.models.faults import Fault
from graders.models.openai_chat import OpenAIChat
from graders.models.served import ServedModel
from studies.cells import none_if_missing
from studies.columns import Where
from studies.runs import batch_cells, planning
from studies.runs.arguments import Temperatures, as_draws, as_graders
from studies.runs.enlisting import enlisted
from studies.runs.planning import Share
from studies.runs.report import Account, RunReport, alerts
from studies.store import Store
from studies.store.batches import record_file
from studies.store.grades import add_grades, read_grades
from studies.text import count

PathLike = str | os.PathLike[str]


def write_batch(
    store: Store,
    path: PathLike,
    judges: Iterable[Judge] | Judge,
    *,
    temperatures: Temperatures = (0,),
    repeats: int | Iterable[int] = 1,
    sample: str | None = None,
    where: Where = None,
    share: Share = None,
) -> list[Path]:
    """Write the requests that `grade` would make, for `vllm run-batch` or OpenAI's batch service.

    Args:
        path: the .jsonl file. Beyond OpenAI's limits for a file, the rest goes to NAME-2.jsonl and so on.
        judges: one or several that share a model. No key is needed.
        temperatures, repeats, sample, where, share: as in `grade`.

    Returns:
        The files written: none, where no grade is missing.

    Example:
        >>> study.write_batch("requests.jsonl", Flip("openai/Qwen/Qwen3-32B"))
    """
    graders = as_graders(judges)
    models = _models(graders)
    if len(names := {model.name for model in models.values()}) > 1:
        raise InputError(
            f"A batch file is for one model, not for {listing(sorted(names))}. Write one for each."
        )
    draws = as_draws(temperatures, repeats)
    first, written = Path(path).expanduser(), []
    if first.resolve() == store.path:
        raise InputError(f"{path} is the study itself. Name another file, such as requests.jsonl.")
    with enlisted(store, graders):
        plan = planning.make_plan(store, graders, draws, sample=sample, where=where, share=share)
        plan.record_design()
        lines = (
            OpenAIBatches.line(cell.custom_id, model.body(request))
            for judge, model in models.items()
            for cell, request in batch_cells.requests(plan, judge, plan.cells_of([judge]))
        )
        for number, part in enumerate(OpenAIBatches.split(lines), 1):
            written.append(first if number == 1 else first.with_stem(f"{first.stem}-{number}"))
            write_text(OpenAIBatches.file_text(part), written[-1])
        with store.writing():
            for name in plan.cells["rater"].unique():
                record_file(store, first.name, name)
    return written


def read_batch(store: Store, path: PathLike, judges: Iterable[Judge] | Judge) -> RunReport:
    """Store the grades in a batch's output file or error file.

    A grade that the study already has is kept. What failed is in the next file that `write_batch` writes.

    Args:
        path: the file that the service gave back.
        judges: exactly as they were given to `write_batch`.

    Returns:
        A report as from `grade`.

    Example:
        >>> study.read_batch("results.jsonl", Flip("openai/Qwen/Qwen3-32B"))
    """
    graders = as_graders(judges)
    models = _models(graders)
    results = _read_results(Path(path).expanduser())
    accounts = {judge.name: Account(wanted=0, missing=0, cost=None) for judge in models}
    with enlisted(store, graders):
        received = list(batch_cells.answers(store, models, results))
        if not received:
            raise InputError(
                f"No line of {path} answers a request of {listing(accounts)} in this study. Give the judges "
                "exactly as they were when the batch was written: name, model, policy and options."
            )
        stored = {judge: _statuses(store, judge) for judge in models}
        rows = []
        for judge, cell, grade, row, _ in received:
            account, before = accounts[judge.name], stored[judge].get((cell.trace_id, *cell.draw))
            account.wanted += 1
            account.missing += before is None or before in UNANSWERED
            if before is None or (before in UNANSWERED and grade.status not in UNANSWERED):
                # What it cost to run the file is not known.
                account.add(replace(grade, cost=None))
                rows.append(row | {"cost": None})
        add_grades(store, rows)
    batch_cells.raise_if_fatal(models, received)
    notes = alerts(store, models, accounts)
    if strays := len(results) - len(received):
        notes.append(f"Not read: {count(strays, 'line')} of another judge or study, or for a revised goal.")
    return RunReport("grade", accounts, notes=tuple(notes))


def _models(graders: list[Grader]) -> dict[Judge, ServedModel]:
    models = planning.served(graders)
    speakers = [judge for judge, model in models.items() if isinstance(model, OpenAIChat)]
    if others := [grader.name for grader in graders if grader not in speakers]:
        raise InputError(
            f"A batch file cannot hold {listing(others)}: it is for judges that speak OpenAI's protocol. "
            'Name the model "openai/NAME", or use study.grade().'
        )
    return models


def _statuses(store: Store, judge: Judge) -> dict[tuple[str, float | None, int], str]:
    grades = read_grades(store, judge.name)[["trace_id", "temperature", "repeat", "status"]]
    return {
        (trace_id, none_if_missing(temperature), repeat): status
        for trace_id, temperature, repeat, status in grades.itertuples(index=False)
    }


def _read_results(path: Path) -> Results:
    with reading(path, "a batch's output", "Check the path."):
        lines = path.read_bytes().splitlines()
    results: Results = {}
    for number, text in enumerate(lines, 1):
        if not text.strip():
            continue
        try:
            line = json.loads(text)
            custom_id, result = str(line["custom_id"]), OpenAIBatches.result(line)
            if "response" not in line and "error" not in line:
                raise KeyError("response")
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise InputError(
                f"Line {number:,} of {path} is not a batch's result, so nothing was read. Give the output "
                "file, not the requests; if a job was killed as it wrote, remove that line."
            ) from None
        if custom_id not in results or isinstance(results[custom_id], Fault):
            results[custom_id] = result
    return results
