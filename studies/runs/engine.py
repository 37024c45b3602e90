"""Do jobs on many threads, and store their answers as they come.

The caller's thread only waits and shows progress. Ctrl-C therefore never lands in a call or in a
write, and no event loop is needed, so a notebook's own is no obstacle.
"""

import sys
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from tqdm import tqdm

from graders.errors import InputError, ModelError, StoreError
from graders.grade import Grade, Status
from graders.models.chat import Reply
from graders.models.pacing import Pace, Stopped
from graders.models.served import ServedModel
from studies.runs.report import Account, said
from studies.runs.watch import CURRENT
from studies.store.disk import DiskFull
from studies.text import count, dollars, one_line

SAVE_EVERY = 1.0  # seconds
MOST_UNSAVED = 1.8  # seconds of answers that a killed process can lose; beyond it, no call starts
PATIENCE = 600.0  # seconds that answers wait for a study that another program has open
PATIENCE_FOR_ROOM = 20.0  # and for room on a full disk
_TICK = 0.1

Row = dict[str, Any]


class Job(NamedTuple):
    """Work for one account on one trace or probe. It yields each answer with the row to store, if any."""

    account: str
    subject: str
    work: Callable[[Pace], Iterable[tuple[Grade | Reply, Row | None]]]


class Stage(NamedTuple):
    """Jobs that may run side by side. After Ctrl-C, those under way get `grace` seconds to finish."""

    jobs: Iterator[Job]
    workers: int = 1
    grace: float = 5.0


def tell(message: str) -> None:
    tqdm.write(one_line(message, 400), file=sys.stderr)


def new_pace(
    models: Iterable[ServedModel], concurrency: int, max_calls: int | None, max_cost: float | None
) -> Pace:
    if concurrency < 1 or not (max_calls or 0) >= 0 or not (max_cost or 0) >= 0:
        raise InputError("concurrency must be at least 1, and max_calls and max_cost at least 0.")
    for model in models:
        if max_cost is not None and not model.has_known_costs:
            raise InputError(
                f"The price of {model.label} is unknown, so its cost cannot be capped. Give it "
                "price=(input, output), in dollars for a million tokens, or use max_calls."
            )
    pace = Pace(concurrency, max_calls=max_calls, max_cost=max_cost, notify=tell)
    if watch := CURRENT.get():
        watch.follow(pace)
    return pace


class _Breaker:
    """Notices that nearly every reply fails. One bad trace with many repeats must not look like that."""

    WINDOW, FEWEST_SUBJECTS, FEWEST_REPLIES, SHARE = 30, 10, 20, 0.95

    def __init__(self) -> None:
        self._recent: OrderedDict[str, list[bool]] = OrderedDict()

    def trips(self, subject: str, failed: bool) -> bool:
        self._recent.setdefault(subject, []).append(failed)
        if len(self._recent) > self.WINDOW:
            self._recent.popitem(last=False)
        if not failed or len(self._recent) < self.FEWEST_SUBJECTS:
            return False
        replies = [reply for replies in self._recent.values() for reply in replies]
        return len(replies) >= self.FEWEST_REPLIES and sum(replies) >= self.SHARE * len(replies)


class Run:
    """`harmless` lists the statuses that are no sign of a broken set-up."""

    def __init__(
        self,
        accounts: Mapping[str, Account],
        save: Callable[[list[Row]], object],
        pace: Pace,
        *,
        harmless: Sequence[Status],
    ) -> None:
        self._accounts = accounts
        self._save = save
        self._pace = pace
        self._harmless = harmless
        self._breakers = {name: _Breaker() for name in accounts}
        self._unsaved: list[tuple[float, Row]] = []  # each with the time that it came
        self._errors: list[BaseException] = []
        self._counting = threading.Lock()
        self._taking = threading.Lock()
        self._over = threading.Event()

    def perform(self, stages: Iterable[Stage], *, total: int, unit: str, progress: bool) -> None:
        """Returns when all is done or a cap is reached. However it ends, every answer is stored first."""
        saving = self._start(self._keep_saving)
        pauses: dict[str, Any] = {"delay": 1, "mininterval": _redraw(), "maxinterval": 2 * _redraw() + 10}
        bar = tqdm(total=total, unit=unit, disable=not progress, leave=False, **pauses)
        if watch := CURRENT.get():
            watch.total = total
        try:
            for stage in stages:
                self._perform(stage, bar)
        finally:
            self._over.set()
            try:
                saving.wait()
            finally:
                bar.close()
                if self._unsaved:
                    tell(f"Lost: {count(len(self._unsaved), 'answer')} that could not be stored.")
        if self._errors:
            raise self._errors[0]

    def _perform(self, stage: Stage, bar: "tqdm[Any]") -> None:
        working: list[threading.Event] = []
        try:
            working.extend(self._start(lambda: self._work(stage.jobs)) for _ in range(stage.workers))
            for finished in working:
                while not finished.wait(_TICK):
                    self._show(bar)
        except KeyboardInterrupt:
            self._pace.stop("it was interrupted")
            tell("Stopping: waiting a moment for the calls under way.")
            deadline = time.monotonic() + stage.grace
            for finished in working:
                finished.wait(max(0, deadline - time.monotonic()))
            raise

    def _start(self, task: Callable[[], None]) -> threading.Event:
        # An interrupted Thread.join() takes a running thread for dead, so an event marks the end.
        finished = threading.Event()

        def guarded() -> None:
            try:
                task()
            except Stopped:
                pass
            except BaseException as error:  # noqa: BLE001 - raised again on the caller's thread
                self._fail(error)
            finally:
                finished.set()

        threading.Thread(target=guarded, daemon=True).start()
        return finished

    def _fail(self, error: BaseException) -> None:
        self._errors.append(error)
        self._pace.stop("it failed")

    def _work(self, jobs: Iterator[Job]) -> None:
        while not self._pace.stop_reason:
            with self._taking:
                job = next(jobs, None)
            if job is None:
                return
            while self._storage_lags():
                self._pace.sleep(_TICK)
            for answer, row in job.work(self._pace):
                self._take_in(job, answer, row)

    def _storage_lags(self) -> bool:
        with self._counting:
            return bool(self._unsaved) and time.monotonic() - self._unsaved[0][0] > MOST_UNSAVED

    def _take_in(self, job: Job, answer: Grade | Reply, row: Row | None) -> None:
        with self._counting:
            if row is not None:
                self._unsaved.append((time.monotonic(), row))
            self._accounts[job.account].add(answer)
            if self._breakers[job.account].trips(job.subject, answer.status not in self._harmless):
                self._fail(_nearly_all_fail(job.account, answer))

    def _keep_saving(self) -> None:
        is_last, due = False, time.monotonic() + SAVE_EVERY
        while not is_last:
            # After a slow write there is still a pause, or other processes would never get the study.
            is_last = self._over.wait(max(SAVE_EVERY / 4, due - time.monotonic()))
            due = time.monotonic() + SAVE_EVERY
            with self._counting:
                rows = [row for _, row in self._unsaved]
            if rows:
                self._save_patiently(rows)
                with self._counting:
                    del self._unsaved[: len(rows)]

    def _save_patiently(self, rows: list[Row]) -> None:
        """These were paid for, so outwait a SQL client that has the study open."""
        started, has_told = time.monotonic(), False
        while True:
            try:
                self._save(rows)
                return
            except StoreError as error:
                patience = PATIENCE_FOR_ROOM if isinstance(error, DiskFull) else PATIENCE
                if time.monotonic() - started > patience:
                    raise StoreError(
                        f"{error} Answers that had arrived could not be stored, and the next run asks again."
                    ) from error
                if not has_told:
                    tell(f"Paused, with answers waiting to be stored. {error}")
                has_told = True
                time.sleep(SAVE_EVERY)

    def _show(self, bar: "tqdm[Any]") -> None:
        with self._counting:
            done = sum(account.statuses.total() for account in self._accounts.values())
            failed = sum(account.failed for account in self._accounts.values())
        facts = [f"{failed:,} failed"] * bool(failed) + [dollars(self._pace.cost)] * bool(self._pace.cost)
        bar.set_postfix_str(", ".join(facts), refresh=False)
        bar.update(done - bar.n)
        if watch := CURRENT.get():
            watch.done, watch.failed = done, failed


_ADVICE = {
    Status.CUT_OFF: "Raise max_tokens, and give the changed judge another name=.",
    Status.TOO_LONG: "Use a longer context, or give a judge max_chars and another name=.",
    Status.TIMEOUT: "Lower concurrency, or raise timeout.",
    Status.GRADER_ERROR: "Mend the grader, and give it another name=; if it is unchanged, say retry=True.",
    Status.OFF_SCALE: "Check the scale, and give the changed grader another name=.",
}


def _nearly_all_fail(account: str, last: Grade | Reply) -> ModelError:
    advice = _ADVICE.get(last.status, "Put the cause right, or try another model.")
    return ModelError(
        f'Stopped, since nearly every reply for "{account}" fails. The last was {last.status}: '
        f'"{one_line(said(last) or "", 300)}"\n{advice} What arrived is stored.'
    )


def _redraw() -> float:
    """Seconds between drawings of the bar: a log file keeps every one."""
    return 0.2 if sys.stderr.isatty() or "ipykernel" in sys.modules else 15.0


@contextmanager
def closing_all(models: Iterable[ServedModel]) -> Iterator[None]:
    try:
        yield
    finally:
        for model in models:
            model.close()
