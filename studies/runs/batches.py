"""Grade through a provider's batch service. The study records each batch, so any process can collect it."""

import contextlib
import re
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from statistics import fmean

import pandas as pd

from graders.errors import ModelError
from graders.grade import UNANSWERED
from graders.judge import Judge
from graders.models.batch_services import MAY_HAVE_ARRIVED, BatchService, Line, Results, batch_service
from graders.models.faults import Cause, Fault
from graders.models.pacing import Pace, Stopped
from graders.models.served import ServedModel
from studies.runs import batch_cells
from studies.runs.engine import tell
from studies.runs.planning import Plan, draws_owed, read_pages
from studies.store import Store, batches
from studies.store.batches import Batch
from studies.store.grades import add_grades
from studies.text import count

FIRST_POLL, LONGEST_POLL = 0.5, 60.0  # seconds
LISTING_LAG = 20.0  # seconds that a service gets to list a batch whose confirmation was lost

_TRANSIENT = (*MAY_HAVE_ARRIVED, Cause.UNREACHABLE, Cause.RATE_LIMIT)
_TOKEN_LIMIT = re.compile(r"Limit: (\d[\d,]*)")
_MEASURED = 200  # requests whose length stands for a batch's

Tally = Callable[[batch_cells.Answer], None]


def pending(store: Store, judges: Iterable[Judge]) -> list[str]:
    """A note for each judge with batches at work."""
    with store.reading():
        sizes = {judge.name: sum(b.size for b in batches.open_batches(store, judge.name)) for judge in judges}
    return [
        f"{name}: a batch holds {count(size, 'grade')}. Run with batch=True (--batch) to collect them."
        for name, size in sizes.items()
        if size
    ]


def _tally(plan: Plan, rater: str) -> Tally:
    """Counts answers in a rater's account. An earlier call's batch may bring some that the plan lacks."""
    account, cells = plan.accounts[rater], pd.concat([plan.cells, plan.awaited])
    owed = draws_owed(cells[cells["rater"] == rater])
    planned = {(trace_id, draw) for trace_id, _, draws in owed for draw in draws}

    def add(answer: batch_cells.Answer) -> None:
        account.add(answer.grade)
        if (answer.cell.trace_id, answer.cell.draw) not in planned and answer.grade.status not in UNANSWERED:
            account.wanted += 1
            account.missing += 1

    return add


class Batches:
    """One judge's dealings with its batch service. The caller holds the claim on the judge's name."""

    def __init__(self, store: Store, judge: Judge, model: ServedModel) -> None:
        self._store = store
        self._judge = judge
        self._model = model
        self._host = model.endpoint.host
        self._service: BatchService = batch_service(model)

    @property
    def open(self) -> list[Batch]:
        return batches.open_batches(self._store, self._judge.name)

    def release_unsent(self) -> None:
        """Free the cells of each batch that was recorded, but never reached the service."""
        for batch in self.open:
            with self._reporting():
                if batch.service_id or self._candidates(batch):
                    continue
                time.sleep(max(0.0, LISTING_LAG - (datetime.now(UTC) - batch.recorded_at).total_seconds()))
                if not self._candidates(batch):
                    batches.set_state(self._store, batch.key, batch.rater, "closed")

    def submit(self, plan: Plan, cells: pd.DataFrame, pace: Pace) -> None:
        cells = cells[cells["rater"] == self._judge.name]
        # Anthropic takes requests with and without a temperature under different headers.
        for _, alike in cells.groupby(cells["temperature"].isna()):
            for lines in self._service.split(self._lines(plan, alike, pace)):
                self._submit(lines)

    def _lines(self, plan: Plan, cells: pd.DataFrame, pace: Pace) -> Iterator[Line]:
        with contextlib.suppress(Stopped):
            for cell, request in batch_cells.requests(plan, self._judge, cells):
                # A batch cannot be stopped at a cap, so each request counts at its dearest.
                with pace.call():
                    pace.answered(self._model.cost(self._model.dearest(request), batch=True))
                yield self._service.line(cell.custom_id, self._model.body(request))

    def _submit(self, lines: list[Line]) -> None:
        key, rater = uuid.uuid4().hex, self._judge.name
        cells = filter(None, (batch_cells.cell_of(line["custom_id"]) for line in lines))
        rows = [(cell.custom_id, cell.trace_id, *cell.draw) for cell in cells]
        columns = ["custom_id", "trace_id", "temperature", "repeat"]
        batches.record_batch(self._store, key, rater, pd.DataFrame(rows, columns=columns))
        with self._reporting():
            try:
                batches.set_state(self._store, key, rater, "sent", self._service.submit(key, lines))
            except Fault as fault:
                if fault.cause not in MAY_HAVE_ARRIVED:
                    batches.set_state(self._store, key, rater, "closed")
                    raise
                if not any(self._candidates(batch) for batch in self.open if batch.key == key):
                    raise

    def collect(self, plan: Plan, *, wait: bool, progress: bool) -> None:
        tally, pause = _tally(plan, self._judge.name), FIRST_POLL
        while waiting := [batch for batch in self.open if not self._try_to_collect(batch, tally, wait)]:
            if not wait:
                return
            if progress and pause == FIRST_POLL:
                grades = count(sum(batch.size for batch in waiting), "grade")
                tell(
                    f'Waiting for {grades} of "{self._judge.name}". If you stop, the same call collects them.'
                )
            time.sleep(pause)
            pause = min(LONGEST_POLL, 2 * pause)

    def _try_to_collect(self, batch: Batch, tally: Tally, will_try_again: bool) -> bool:
        with self._reporting():
            try:
                return self._collect(batch, tally)
            except Fault as fault:
                if fault.cause not in _TRANSIENT or not will_try_again:
                    raise
                tell(f"{self._host} gave no news of the batch ({fault}); trying again.")
                return False

    def _collect(self, batch: Batch, tally: Tally) -> bool:
        wanted = batches.custom_ids(self._store, batch.key)
        undecided = False
        for service_id in [batch.service_id] if batch.service_id else self._candidates(batch):
            results = self._service.results(service_id, wanted)
            if results is None:
                undecided = True
            elif batch.service_id or results.keys() <= wanted:
                self._store_results(batch, service_id, wanted, results, tally)
                return True
        if not undecided:
            batches.set_state(self._store, batch.key, batch.rater, "closed")
        return not undecided

    def _store_results(
        self, batch: Batch, service_id: str, wanted: set[str], results: Results, tally: Tally
    ) -> None:
        for result in results.values():
            if isinstance(result, Fault) and result.cause is Cause.QUEUE_FULL:
                batches.set_state(self._store, batch.key, batch.rater, "closed", service_id)
                raise self._too_large(wanted, result)
        absent = Fault(Cause.TRANSIENT, "the batch ended without an answer to this request")
        judges = {self._judge: self._model}
        complete = {custom_id: results.get(custom_id, absent) for custom_id in wanted}
        received = list(batch_cells.answers(self._store, judges, complete))
        with self._store.writing():
            add_grades(self._store, [answer.row for answer in received])
            batches.set_state(self._store, batch.key, batch.rater, "closed", service_id)
        for answer in received:
            tally(answer)
        batch_cells.raise_if_fatal(judges, received)

    def _too_large(self, custom_ids: set[str], fault: Fault) -> ModelError:
        fitting = len(custom_ids) // 2
        if limit := _TOKEN_LIMIT.search(str(fault)):
            cells = filter(None, map(batch_cells.cell_of, sorted(custom_ids)[:_MEASURED]))
            traces = read_pages(self._store, [self._judge.name], [cell.trace_id for cell in cells])
            sizes = [self._judge.request(trace, None).estimated_tokens for trace, _ in traces]
            each = fmean(sizes or [0]) + self._model.settings.max_tokens
            fitting = min(len(custom_ids), int(int(limit[1].replace(",", "")) / each))
        fitting = max(1, fitting)
        return ModelError(
            f'A batch of {count(len(custom_ids), "grade")} of "{self._judge.name}" was turned away, unpaid: '
            "the account may not have so many tokens waiting. Once its other batches have ended, send it in "
            f"parts: run with max_calls={fitting} (--max-calls {fitting}) until none are left."
            f"\n{self._host}: {fault}"
        )

    def _candidates(self, batch: Batch) -> list[str]:
        known = batches.known_service_ids(self._store)
        listed = self._service.candidates(batch.key, batch.size, batch.recorded_at)
        return [service_id for service_id in listed if service_id not in known]

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except Fault as fault:
            if fault.cause is Cause.UNKNOWN_MODEL:
                advice = (
                    "It has no batch service, or does not know this batch. Check base_url and the key; "
                    "a server of your own takes calls without batch=True. To give up a lost batch, grade "
                    "under another name."
                )
            else:
                self._model.raise_if_fatal(fault)
                advice = "Run it again later: no batch is sent twice."
            raise ModelError(f"The batch service at {self._host} failed ({fault}).\n{advice}") from None
