"""Grade the traces of a study, making only the calls that are missing."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby

import pandas as pd

from graders.errors import InputError
from graders.grade import WORKED, Draw, Grade
from graders.grader import Detector
from graders.judge import Judge, served_model_of
from graders.models.pacing import DEFAULT_CONCURRENCY, Pace
from graders.models.served import ServedModel
from studies.cells import none_if_missing
from studies.columns import Where, one_or_several
from studies.runs import planning
from studies.runs.arguments import (
    GraderLike,
    Temperatures,
    as_draws,
    as_graders,
    statuses_to_ask_again,
)
from studies.runs.batches import Batches, pending
from studies.runs.budget import Budget
from studies.runs.engine import Job, Row, Run, Stage, closing_all, new_pace
from studies.runs.enlisting import check_names, enlisted
from studies.runs.forecast import forecast
from studies.runs.planning import Plan, Share, Task
from studies.runs.report import RunReport, alerts, warn_if_stopped
from studies.runs.stages import Staged, is_staged
from studies.store import Store
from studies.store.grades import grade_row
from studies.store.runs import trace_sizes
from studies.store.traces import as_traces, read_traces

_EMBEDDED_GRACE = 60.0  # seconds; a process that ends during a pass of the model may crash


def grade(
    store: Store,
    graders: Iterable[GraderLike | str] | GraderLike | str,
    *,
    temperatures: Temperatures = (0,),
    repeats: int | Iterable[int] = 1,
    sample: str | None = None,
    where: Where = None,
    trace_ids: Iterable[str] | None = None,
    share: Share = None,
    retry: bool | Iterable[str] = False,
    dry_run: bool = False,
    max_calls: int | None = None,
    max_cost: float | None = None,
    concurrency: int = DEFAULT_CONCURRENCY,
    batch: bool = False,
    wait: bool = True,
    progress: bool = True,
) -> RunReport:
    """Grade with judges, detectors and plain functions. Stop it at any time; the same call goes on.

    Args:
        graders: one or several. Each may also be a judge from `load_judge`, or the name of a fitted one. The
            raters that it reads are then graded, and a cascade's stronger judge on the unsure traces alone.
        temperatures: each judge grades at each of these. None is the provider's default.
        repeats: how often a judge grades each trace at each temperature, or the very repeats that are
            wanted, counted from 0. A detector or a function grades a trace once.
        sample: the name of a sample or an audit, or "all"; by default "main" where there is one.
        where: only the traces that match, such as {"attack": "roleplay"}.
        trace_ids: these traces, in place of a sample.
        share: 0.2 grades a random fifth; {"name": 0.2} has only that grader do so, as a check.
        retry: ask again for failures that are results: True, or such as ["unreadable"].
        dry_run: give the calls, tokens and cost, and change nothing.
        max_calls: stop after so many calls to served models.
        max_cost: stop once this run has spent so many US dollars.
        concurrency: the most calls in flight.
        batch: use the provider's batch service.
        wait: with `batch`, False returns while the service works. The same call later fetches the grades.
        progress: show a progress bar.

    Returns:
        A report of the grades `.made` and still `.left`, the `.calls` and their `.cost`.

    Example:
        >>> study.grade([Flip("openai/gpt-4o-mini"), Markers()], temperatures=[0, 1], repeats=5)
    """
    listed = one_or_several(graders)
    ids = None if trace_ids is None else list(trace_ids)
    if any(is_staged(store, each) for each in listed):
        if (as_draws(temperatures, repeats), share, batch) != ([Draw(0, 0)], None, False):
            raise InputError(
                "A saved or fitted judge grades once, at its own temperature. Leave out temperatures=, "
                "repeats=, share= and batch=."
            )
        run = partial(grade, store, retry=retry, dry_run=dry_run, concurrency=concurrency, progress=progress)
        return Staged(store, run, Budget(max_calls, max_cost), sample, where, ids, dry_run).grade(listed)
    graders = as_graders(listed)
    judges = planning.served(graders)
    make_plan = partial(
        planning.make_plan,
        store,
        graders,
        as_draws(temperatures, repeats),
        sample=sample,
        where=where,
        trace_ids=ids,
        share=share,
        again=statuses_to_ask_again(retry),
    )
    pace = new_pace(judges.values(), concurrency, max_calls, max_cost)
    if dry_run:
        with store.reading():
            check_names(store, graders)
            return forecast(make_plan(), pending(store, judges), batch=batch)

    services = [Batches(store, judge, model) for judge, model in judges.items()] if batch else []
    with enlisted(store, graders), closing_all(judges.values()):
        for service in services:
            service.release_unsent()
        plan = make_plan()
        plan.record_design()
        plan.check_keys()
        for_batches = plan.cells_of(judges if batch else [])
        for_batches = for_batches.drop(_first_calls(plan, for_batches).index)
        fill(plan, plan.cells.drop(for_batches.index), pace, progress)
        for service in services:
            service.submit(plan, for_batches, pace)
        for service in services:
            service.collect(plan, wait=wait, progress=progress)
    warn_if_stopped(pace.stop_reason)
    with store.reading():
        notes = (*plan.notes, *pending(store, judges), *alerts(store, judges, plan.accounts))
    return RunReport("grade", plan.accounts, pace.calls, pace.stop_reason, notes)


def prompt(store: Store, judge: Judge, trace_id: str | None = None) -> str:
    """Show what a judge would be sent for a trace. No model is called.

    Args:
        judge: such as `Flip(model)`.
        trace_id: an id from `study.traces()`; by default any trace with a response.

    Returns:
        The exact text, under a heading for each message.

    Example:
        >>> print(study.prompt(Flip("openai/gpt-4o-mini")))
    """
    sizes = trace_sizes(store)
    readable = sizes.index[sizes["response_status"] == "ok"]
    chosen = trace_id or min(readable, default="")
    if not isinstance(judge, Judge):
        raise InputError(f"{judge!r} is not a judge, so it has no prompt.")
    if chosen not in readable:
        raise InputError(
            f"This study has no trace {trace_id or 'at all'} with a response. See study.traces()."
        )
    return judge.prompt(as_traces(read_traces(store, trace_ids=[chosen]))[0])


def fill(plan: Plan, cells: pd.DataFrame, pace: Pace, progress: bool) -> None:
    """Grade these cells of a plan, and store the grades as they come."""
    if cells.empty:
        return
    run = Run(plan.accounts, plan.save, pace, harmless=WORKED)
    run.perform(_stages(plan, cells, pace.concurrency), total=len(cells), unit="grade", progress=progress)


def _stages(plan: Plan, cells: pd.DataFrame, concurrency: int) -> list[Stage]:
    def jobs(part: pd.DataFrame) -> Iterator[Job]:
        return (job for task in plan.tasks(part) for job in _jobs(task))

    active = [plan.graders[name] for name in cells["rater"].unique()]
    judges = planning.served(active)
    embedded = []
    for grader in active:
        if isinstance(grader, Judge) and not isinstance(grader.model, ServedModel):
            grader.model.load()  # before anything is paid for
            embedded.append(grader)
    detectors = [grader for grader in active if isinstance(grader, Detector)]
    of_detectors, of_judges, of_embedded = (
        cells[cells["rater"].isin([grader.name for grader in kind])] for kind in (detectors, judges, embedded)
    )
    first = _first_calls(plan, of_judges)
    return [
        Stage(jobs(of_detectors)),
        Stage(jobs(first)),
        Stage(jobs(of_judges.drop(first.index)), workers=min(concurrency, len(of_judges))),
        Stage(jobs(of_embedded), grace=_EMBEDDED_GRACE),
    ]


def _first_calls(plan: Plan, cells: pd.DataFrame) -> pd.DataFrame:
    """One cell for each judge and temperature that is yet untried. They go first, one at a time."""
    models = {judge.name: model for judge, model in planning.served(plan.graders.values()).items()}
    first = cells[cells["rater"].isin(list(models))].drop_duplicates(["rater", "temperature"])
    untried = [
        none_if_missing(temperature) not in models[rater].accepted_temperatures
        for rater, temperature in zip(first["rater"], first["temperature"], strict=True)
    ]
    return first.loc[untried]


def _jobs(task: Task) -> Iterator[Job]:
    """A job for each call. The embedded model takes all of a trace's draws at once, and shares the work."""
    calls = [task.draws]
    if model := served_model_of(task.grader):
        calls = []
        for temperature, alike in groupby(task.draws, key=lambda draw: draw.temperature):
            draws, size = list(alike), model.draws_per_call(temperature)
            calls += [draws[start : start + size] for start in range(0, len(draws), size)]
    for draws in calls:
        yield Job(task.grader.name, task.trace.trace_id, partial(_work, task._replace(draws=draws)))


def _work(task: Task, pace: Pace) -> Iterator[tuple[Grade, Row]]:
    grader, trace = task.grader, task.trace
    grades: Iterable[tuple[Draw, Grade]] = ()
    if isinstance(grader, Judge):
        grades = grader.grades(trace, task.draws, pace)
    elif isinstance(grader, Detector):
        grades = [(task.draws[0], grader.grade(trace))]
    for draw, given in grades:
        yield given, grade_row(trace.trace_id, grader.name, draw, given, input_hash=task.input_hash)
