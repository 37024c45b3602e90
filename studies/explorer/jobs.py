"""Work that the server does on a thread of its own, so that it outlives the tab that asked for it."""

import atexit
import logging
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from graders.errors import GraderStudiesError, InputError
from studies.runs.watch import Watch, watching

_SECONDS_TO_END = 15.0  # that a server which is shutting down waits for the calls under way


@dataclass
class Job:
    """`call` can be made again, and then does what is left."""

    title: str
    call: Callable[[], Any]
    watch: Watch = field(default_factory=Watch)
    outcome: Any = None
    error: str | None = None
    ended: threading.Event = field(default_factory=threading.Event)

    def run(self) -> None:
        try:
            with watching(self.watch):
                self.outcome = self.call()
        except GraderStudiesError as error:
            self.error = str(error)
        except Exception as error:
            logging.getLogger(__name__).exception("A job failed.")
            self.error = f"It failed with {type(error).__name__}. The server's log has the details."
        finally:
            self.ended.set()


class Runner:
    """One run at a time for a study, so that no double click or second owner spends twice."""

    def __init__(self) -> None:
        self.job: Job | None = None
        self.form: dict[str, Any] = {}  # what the last run was started with, for the next visitor
        self._starting = threading.Lock()
        atexit.register(self._end)

    @property
    def busy(self) -> bool:
        return self.job is not None and not self.job.ended.is_set()

    def start(self, title: str, call: Callable[[], Any]) -> None:
        with self._starting:
            if self.busy:
                raise InputError("Another run is under way. Wait for it, or stop it.")
            self.job = Job(title, call)
            threading.Thread(target=self.job.run, daemon=True).start()

    def _end(self) -> None:
        if self.job:
            self.job.watch.stop()
            self.job.ended.wait(_SECONDS_TO_END)


class Latest:
    """The newest answers to some slow questions, with the state of the study that they were asked in."""

    def __init__(self) -> None:
        self.known: tuple[object, list[Any]] = (None, [])
        self.arrived: list[Any] = []  # those of the last job, which may be under way
        self.job: Job | None = None
        self._starting = threading.Lock()

    def renew(self, state: object, answers: Iterable[Any]) -> Job:
        """Work out `answers` one by one, unless they are known or on their way."""

        def answer() -> None:
            for each in answers:
                self.arrived.append(each)
            self.known = state, self.arrived

        with self._starting:
            if self.job is None or (self.job.ended.is_set() and self.known[0] != state):
                self.job, self.arrived = Job("", answer), []
                threading.Thread(target=self.job.run, daemon=True).start()
            return self.job
