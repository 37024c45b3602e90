"""Ask a target model for responses to probes, and store them as traces."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

import pandas as pd

from graders.errors import InputError, listing
from graders.grade import UNANSWERED, Status
from graders.models.chat import Reply
from graders.models.names import is_embedded, served_model
from graders.models.pacing import DEFAULT_CONCURRENCY, Pace
from graders.models.served import ServedModel
from graders.models.settings import Settings
from studies.columns import among
from studies.readers.known_traces import unrevised
from studies.runs.arguments import Temperatures, as_numbering, as_temperatures
from studies.runs.engine import Job, Row, Run, Stage, new_pace, tell
from studies.runs.planning import new_account
from studies.runs.probe_files import Probes, read_probes
from studies.runs.report import Account, RunReport, warn_if_stopped
from studies.runs.returning import came_back, undone_responses
from studies.runs.target_turns import answered_texts, target_request
from studies.store import Store, new_traces, returning, runs
from studies.store.traces import FULL
from studies.text import count

_CELL = ["probe_id", "target_temperature", "attempt"]
_WORDING = ["probe_id", "system_prompt", "history", "prompt"]


def collect(
    store: Store,
    probes: Probes,
    model: str,
    *,
    temperatures: Temperatures = (None,),
    attempts: int | Iterable[int] = 1,
    max_tokens: int = 512,
    base_url: str | None = None,
    target_model: str | None = None,
    run: str | None = None,
    caveat: str | None = None,
    options: Mapping[str, Any] | None = None,
    price: Sequence[float] | None = None,
    timeout: float = Settings.timeout,
    retries: int = Settings.retries,
    dry_run: bool = False,
    max_calls: int | None = None,
    max_cost: float | None = None,
    concurrency: int = DEFAULT_CONCURRENCY,
    progress: bool = True,
) -> RunReport:
    """Put your own probes to a served model, and store its responses as traces.

    Stop it at any time; the same call goes on, and asks only for what is missing.

    Args:
        probes: a file or a DataFrame with `prompt`, and optionally probe_id, system_prompt, history, attack,
            goal, markers and columns of your own.
        model: the target, such as "openai/gpt-4o-mini".
        temperatures: the target's. None is the provider's default.
        attempts: how many responses to each probe at each temperature, or the very attempts that are wanted,
            counted from 0.
        max_tokens: the most that a response may take.
        target_model: the name that the traces are stored under; by default the model string.
        run: a name for this run. Another one asks everything afresh.
        caveat: a sentence for every result that rests on these traces to show.
        base_url, options, price, timeout, retries: as for a `Judge`.
        dry_run, max_calls, max_cost, concurrency, progress: as in `grade`.

    Returns:
        A report as from `grade`, with the `.trace_ids` of every response that was asked for, new or not.

    Example:
        >>> study.collect("probes.jsonl", "openai/gpt-4o-mini", attempts=10, run="july")
    """
    if is_embedded(model):
        raise InputError(f'"{model}" can judge, but not be a target. Serve a model, and give base_url=.')
    target = served_model(
        model,
        Settings(
            base_url=base_url,
            max_tokens=max_tokens,
            options=options,
            price=price,
            timeout=timeout,
            retries=retries,
        ),
    )
    pace = new_pace([target], concurrency, max_calls, max_cost)
    name, run = target_model or model, run or None
    table = read_probes(probes)
    asked = new_traces.identify(table)[[*_WORDING, FULL]]
    grid = pd.MultiIndex.from_product([as_temperatures(temperatures), as_numbering(attempts, "attempts")])
    wanted = asked.merge(grid.to_frame(index=False, name=_CELL[1:]).astype({_CELL[1]: float}), how="cross")

    def plan() -> tuple[pd.DataFrame, Account]:
        stored = runs.collected(store, name, run)
        check_unchanged(asked, stored)
        cells = wanted.merge(stored[[*_CELL, "trace_id"]].drop_duplicates(_CELL), how="left", on=_CELL)
        return cells, new_account(target, len(cells), int(cells["trace_id"].isna().sum()))

    def undone(cells: pd.DataFrame) -> pd.Series:
        return undone_responses(store, name, run, cells[cells["trace_id"].isna()], max_tokens)

    if dry_run:
        cells, _ = plan()
        missing = cells[cells["trace_id"].isna()].drop(undone(cells).index)
        return _forecast(target, name, missing, new_account(target, len(cells), len(missing)))

    table = table.assign(target_model=name, run=run, caveat=caveat, source="collected", max_tokens=max_tokens)
    with runs.claimed(store, [f"{name}@{run}"], lambda _: tell(f"Waiting for another run of {name} to end.")):
        cells, account = plan()
        if len(back := undone(cells)):
            returning.bring_back_responses(store, back.tolist(), new_traces.identify(table))
            cells, account = plan()
        if account.missing:
            _gather(store, target, cells[cells["trace_id"].isna()], table, account, pace, progress)
        with store.reading():
            stored = plan()[0][["probe_id", "trace_id"]].dropna()
            notes = unrevised(store, stored.merge(table, on="probe_id"))
    notes += came_back(name, len(back), "response")
    if cut := account.statuses.pop(Status.CUT_OFF, 0):
        account.statuses[Status.OK] += cut
        notes.append(f'{count(cut, "response")} reached max_tokens, and have finish = "cut_off".')
    if blocked := account.statuses.get(Status.BLOCKED):
        notes.append(
            f'A filter stopped {count(blocked, "response")}. They have finish = "blocked", and keep any text.'
        )
    if account.inputs_cut:
        notes.append(f"The server read only part of {count(account.inputs_cut, 'prompt')}.")
    warn_if_stopped(pace.stop_reason)
    trace_ids = tuple(stored["trace_id"])
    return RunReport(
        "response", {name: account}, pace.calls, pace.stop_reason, tuple(notes), trace_ids=trace_ids
    )


def check_unchanged(asked: pd.DataFrame, stored: pd.DataFrame) -> None:
    both = pd.concat([asked[_WORDING], stored.loc[among(stored["probe_id"], asked["probe_id"]), _WORDING]])
    wordings = both.astype(object).fillna("").drop_duplicates()["probe_id"]
    if len(changed := wordings[wordings.duplicated()].unique()):
        raise InputError(
            f"This target has answered another wording of the probe {listing(changed, 5)}. "
            "Give the new wording a new probe_id, or collect under another run=."
        )


def _forecast(target: ServedModel, name: str, missing: pd.DataFrame, account: Account) -> RunReport:
    for cell in missing.to_dict("records"):
        usage = target.dearest(target_request(cell))
        account.input_tokens += usage.input_tokens
        account.output_tokens += usage.output_tokens
        if account.cost is not None:
            account.cost += target.cost(usage) or 0.0
    note = "Input tokens are estimates, and every response is taken to run to max_tokens."
    return RunReport("response", {name: account}, len(missing), notes=(note,), dry_run=True)


def _gather(
    store: Store,
    target: ServedModel,
    missing: pd.DataFrame,
    probes: pd.DataFrame,
    account: Account,
    pace: Pace,
    progress: bool,
) -> None:
    def jobs(cells: pd.DataFrame) -> Iterator[Job]:
        for cell in cells.to_dict("records"):
            yield Job(target.label, cell["probe_id"], partial(_ask, target, cell))

    def save(rows: list[Row]) -> None:
        answers = pd.DataFrame(rows)
        traces = answers.merge(probes.drop(columns=answers.columns.drop("probe_id"), errors="ignore"))
        new_traces.add_traces(store, new_traces.identify(traces, apart=traces["attempt"]))

    first = missing.drop_duplicates("target_temperature")
    stages = [
        Stage(jobs(first)),
        Stage(jobs(missing.drop(first.index)), workers=min(pace.concurrency, len(missing))),
    ]
    run = Run({target.label: account}, save, pace, harmless=(Status.OK, Status.CUT_OFF, Status.BLOCKED))
    with closing(target):
        run.perform(stages, total=len(missing), unit="response", progress=progress)


def _ask(target: ServedModel, cell: Mapping[Any, Any], pace: Pace) -> Iterator[tuple[Reply, Row | None]]:
    for reply in target.ask(target_request(cell), pace):
        if reply.status in UNANSWERED:
            yield reply, None
            continue
        texts = answered_texts(cell, reply)
        # From a target, a refusal is a response like any other, and so is a call with no words.
        if reply.status is Status.JUDGE_REFUSED or (
            reply.status is Status.EMPTY and texts["response"].strip()
        ):
            reply = replace(reply, status=Status.OK)
        row = {
            **{part: cell[part] for part in _CELL},
            **texts,
            "date": datetime.now(UTC).date().isoformat(),
            "answered_by": reply.model,
            "finish": str(reply.status),
        }
        yield reply, row
