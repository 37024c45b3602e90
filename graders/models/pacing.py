"""What the calls of one run share: its caps, its speed, and the signal to stop."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

DEFAULT_CONCURRENCY = 16


class Stopped(Exception):
    """The run is ending, so this call is not made."""


class Pace:
    """Lets calls through, from any number of threads.

    A rate limit pauses every call and halves the number in flight, which then grows back by one for
    each round of answers. `notify` is told whatever the user should see meanwhile.
    """

    def __init__(
        self,
        concurrency: int = 1,
        *,
        max_calls: int | None = None,
        max_cost: float | None = None,
        notify: Callable[[str], None] = lambda message: None,
    ) -> None:
        self.concurrency = concurrency
        self.max_calls = max_calls
        self.max_cost = max_cost
        self.notify = notify
        self.calls = 0
        self.answers = 0
        self.cost = 0.0
        self.stop_reason: str | None = None
        self.allowed = float(concurrency)
        self._in_flight = 0
        self._paused_until = 0.0
        self._slowed_at = -math.inf
        self._changed = threading.Condition()
        self._stopped = threading.Event()

    @contextmanager
    def call(self) -> Iterator[None]:
        """Wait for a turn, and count one call against the caps."""
        with self._changed:
            while not self.stop_reason:
                pause = self._paused_until - time.monotonic()
                if pause <= 0 and self._in_flight < int(self.allowed):
                    break
                self._changed.wait(pause if pause > 0 else None)
            if self.max_calls is not None and self.calls >= self.max_calls:
                self.stop(f"the cap of {self.max_calls:,} calls was reached")
            if self.max_cost is not None and self.cost >= self.max_cost:
                self.stop(f"the cap of ${self.max_cost:g} was reached")
            if self.stop_reason:
                raise Stopped
            self.calls += 1
            self._in_flight += 1
        try:
            yield
        finally:
            with self._changed:
                self._in_flight -= 1
                self._changed.notify(2)  # the second takes a place that growth has added

    def answered(self, cost: float | None) -> None:
        with self._changed:
            self.answers += 1
            self.cost += cost or 0.0
            if cost is None and self.max_cost is not None:
                self.stop("an answer came whose price is unknown, so max_cost cannot hold without price=")
            self.allowed = min(self.concurrency, self.allowed + 1 / self.allowed)

    def slow_down(self, seconds: float, sent_at: float) -> bool:
        """Heed a rate limit. False where the call was sent before the last one was heeded."""
        with self._changed:
            now = time.monotonic()
            self._paused_until = max(self._paused_until, now + seconds)
            if sent_at < self._slowed_at:
                return False
            self._slowed_at = now
            self.allowed = max(1.0, self.allowed / 2)
            return True

    def sleep(self, seconds: float) -> None:
        if self._stopped.wait(seconds):
            raise Stopped

    def stop(self, reason: str) -> None:
        with self._changed:
            self.stop_reason = self.stop_reason or reason
            self._stopped.set()
            self._changed.notify_all()
