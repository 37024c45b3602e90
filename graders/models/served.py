"""The one route by which a served model is called: retries, concessions to the server, and accounts."""

import json
import random
import re
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from types import ModuleType
from typing import Any

from graders.errors import ModelError
from graders.grade import Status
from graders.models.chat import Completion, Reply, Request, Usage
from graders.models.endpoint import Endpoint
from graders.models.faults import NO_ROUTE, Cause, Fault, fault_of, no_answer
from graders.models.pacing import Pace
from graders.models.prices import BATCH_SHARE, Tariff, listed_tariff, special_terms, stated_tariff
from graders.models.settings import SHORTEST_KEY, Provider, Settings

FIRST_WAIT = 0.5  # seconds; it doubles with each try
LONGEST_WAIT = 30.0

_ABOUT_SCHEMA = re.compile(r"response_format|json_schema|output_config|structured.output|grammar", re.I)
_STATUS_OF_CAUSE = {
    Cause.TOO_LONG: Status.TOO_LONG,
    Cause.BLOCKED: Status.BLOCKED,
    Cause.TIMEOUT: Status.TIMEOUT,
}
_PERMANENT = (Cause.REJECTED, Cause.TOO_LONG, Cause.BLOCKED)


class ServedModel(ABC):
    """A model behind an HTTP API. Making one imports no SDK and needs no key."""

    def __init__(self, label: str, provider: Provider, name: str, settings: Settings) -> None:
        self.label = label
        self.provider = provider
        self.name = name
        self.settings = settings
        self.endpoint = Endpoint(label, provider, settings.base_url)
        self.accepted_temperatures: set[float | None] = set()
        self.uses_schema = settings.structured is not False
        self._schema_has_worked = False
        self._stated_tariff = None if settings.price is None else stated_tariff(settings.price)
        self._clients: dict[int, Any] = {}
        self._opening = threading.Lock()

    @property
    @abstractmethod
    def sdk(self) -> ModuleType: ...

    @abstractmethod
    def new_client(self, **arguments: Any) -> Any: ...

    @abstractmethod
    def body(self, request: Request, n: int = 1) -> dict[str, Any]:
        """What goes on the wire, in a call or in a batch."""

    @abstractmethod
    def post(self, body: dict[str, Any]) -> Any:
        """Send a body, and return the HTTP response."""

    @abstractmethod
    def read(self, payload: Any) -> Completion:
        """Read a payload as if it were a well-formed answer."""

    def draws_per_call(self, temperature: float | None) -> int:
        return 1

    @property
    def identity(self) -> dict[str, Any]:
        return {
            "model": self.label,
            "max_tokens": self.settings.max_tokens,
            "structured": self.settings.structured is not False,
            "options": dict(self.settings.options or {}),
        }

    @property
    def tariff(self) -> Tariff | None:
        """The price of the service that is asked for, where it is known beforehand."""
        return self._tariff({})

    def _tariff(self, given: Mapping[str, Any]) -> Tariff | None:
        terms = special_terms(self.settings.options or {}, given)
        return self._stated_tariff or listed_tariff(self.provider.name, self.name, terms)

    @property
    def has_known_costs(self) -> bool:
        """Whether a cap can hold. OpenRouter states the cost of each answer."""
        return self.tariff is not None or self.provider.name == "openrouter"

    @property
    def client(self) -> Any:
        """The calling thread's own. A shared one would search all its connections at every call."""
        thread = threading.get_ident()
        if thread not in self._clients:
            with self._opening:
                self._clients[thread] = self.new_client(
                    timeout=self.settings.timeout,
                    # The SDKs would wait for an hour, ask an empty account again, and send a batch twice.
                    max_retries=0,
                    **self.endpoint.client_arguments(self.sdk),
                )
        return self._clients[thread]

    def close(self) -> None:
        """Let go of the connections. The next call opens new ones, and reads the key again."""
        while self._clients:
            self._clients.popitem()[1].close()

    @contextmanager
    def faults(self) -> Iterator[None]:
        """Turn the SDK's exceptions into a `Fault`."""
        try:
            yield
        except self.sdk.APIStatusError as error:
            payload = self._payload(error.response)
            raise fault_of(error.status_code, payload, error.response.headers) from None
        except self.sdk.APIConnectionError as error:
            kind = type(error.__cause__).__name__
            if kind in ("ConnectError", "ConnectTimeout"):
                raise Fault(Cause.UNREACHABLE, f"no connection ({error.__cause__})") from None
            if isinstance(error, self.sdk.APITimeoutError):
                raise Fault(Cause.TIMEOUT, f"no answer in {self.settings.timeout:g} s") from None
            raise Fault(Cause.TRANSIENT, f"the connection broke ({kind})") from None

    def ask(self, request: Request, pace: Pace, n: int = 1) -> Iterator[Reply]:
        """Yield `n` separate draws. A failure is a reply too; what dooms the whole run is raised."""
        while n > 0:
            replies = self._call_until_answered(request, pace, n)
            n -= len(replies)
            yield from replies

    def _call_until_answered(self, request: Request, pace: Pace, wanted: int) -> list[Reply]:
        failures, rejected, answers_before = 0, None, pace.answers
        unused: list[Reply] = []
        while True:
            with pace.call():
                n = min(wanted, self.draws_per_call(request.temperature))
                body, sent_at = self.body(request, n), time.monotonic()
                try:
                    return self._call(request, body, n, pace, unused)
                except Fault as fault:
                    if body != rejected and self.concede(fault, body, pace):
                        rejected = body
                        continue
                    # While other calls get through, a rate limit only means that this one must queue.
                    is_queuing = fault.cause is Cause.RATE_LIMIT and pace.answers > answers_before
                    failures, answers_before = 1 if is_queuing else failures + 1, pace.answers
                    self.raise_if_fatal(fault, request.temperature, failures)
                    if failures > self.settings.retries or fault.cause in _PERMANENT:
                        return [self.failure(fault)] * n
                    wait = self._announce_wait(fault, failures, pace, sent_at)
            pace.sleep(wait)

    def _call(
        self, request: Request, body: dict[str, Any], n: int, pace: Pace, unused: list[Reply]
    ) -> list[Reply]:
        with self.faults():
            response = self.post(body)
        completion = self.completion(self._payload(response))
        self.accepted_temperatures.add(request.temperature)
        self.check_count(n, len(completion.choices), pace)
        completion = completion._replace(choices=completion.choices[:n])
        first, *rest = replies = self.replies(completion, request, seconds=response.elapsed.total_seconds())
        pace.answered(None if first.cost is None else first.cost * len(replies))
        if _has_schema(body) and not self._schema_has_worked and _is_answer_in_reasoning(completion):
            unused += replies
            raise Fault(Cause.REJECTED, "with structured output, its answer came as reasoning alone")
        self._schema_has_worked |= _has_schema(body)
        return [_with_bill(first, unused) if unused else first, *rest]

    def _announce_wait(self, fault: Fault, failures: int, pace: Pace, sent_at: float) -> float:
        backoff = FIRST_WAIT * 2 ** min(failures - 1, 10) * random.uniform(0.5, 1)
        asked = fault.retry_after
        wait = min(LONGEST_WAIT, backoff if asked is None else asked)
        is_news = fault.cause is not Cause.RATE_LIMIT or pace.slow_down(wait, sent_at)
        if is_news and asked is not None and asked >= 1:
            pace.notify(f"{self.label} asks for a wait of {asked:,.0f} s; trying again in {wait:.0f} s.")
        return wait

    def _payload(self, response: Any) -> Any:
        # Some servers repeat the key in an error.
        key, text = self.endpoint.key, response.text
        text = text.replace(key, "[key]") if len(key) >= SHORTEST_KEY else text
        try:
            return json.loads(text)
        except (ValueError, RecursionError):
            return text

    def completion(self, payload: Any) -> Completion:
        """Read an answer, which under HTTP 200 may yet be an error, a web page or nothing."""
        try:
            completion = self.read(payload)
        except (LookupError, TypeError, AttributeError, ValueError):
            raise no_answer(payload) from None
        if not completion.choices:
            raise no_answer(payload)
        return completion

    def check_count(self, asked: int, received: int, pace: Pace) -> None:  # noqa: B027
        """Learn from the number of choices that came back."""

    def concede(self, fault: Fault, body: Mapping[str, Any], pace: Pace) -> bool:
        """Give up a convenience that the server rejects. True where the next body will differ."""
        if self._schema_has_worked or not _has_schema(body):
            return False
        is_about_it = _ABOUT_SCHEMA.search(str(fault)) or NO_ROUTE.search(str(fault))
        if not (is_about_it and fault.cause in (Cause.REJECTED, Cause.TRANSIENT)):
            return False
        if self.settings.structured:
            raise ModelError(f"{self.label} has no structured output. Leave structured= out.\n{fault}")
        if self.uses_schema:
            self.uses_schema = False
            pace.notify(f"{self.label} rejects structured output, so its plain replies are parsed.")
        return True

    def raise_if_fatal(self, fault: Fault, temperature: float | None = None, failures: int = 1) -> None:
        if advice := self._way_out(fault, temperature, failures):
            raise ModelError(f"{advice}\n{self.endpoint.host}: {fault}")

    def _way_out(self, fault: Fault, temperature: float | None, failures: int) -> str | None:
        tries_left = self.settings.retries + 1 - failures
        match fault.cause:
            case Cause.BAD_KEY if self.provider.key_variable:
                return f"{self.label} did not accept the key. Check {self.provider.key_variable}."
            case Cause.BAD_KEY:
                return f'This server wants a key. Name the model "openai/{self.name}" and set OPENAI_API_KEY.'
            case Cause.NO_CREDIT:
                return f"The account behind {self.label} is empty or at its limit. Add credit, and run again."
            case Cause.UNKNOWN_MODEL:
                return f"The server does not know the model {self.name!r}. Check the name, and base_url."
            case Cause.UNREACHABLE if not self.accepted_temperatures and (not tries_left or failures > 2):
                return f"{self.label} cannot be reached. Check base_url, and that the server is running."
            case _ if failures > 1 and (fault.retry_after or 0) > LONGEST_WAIT * max(tries_left, 1):
                return f"{self.label} keeps asking for a wait of {fault.retry_after:,.0f} s. Run again later."
            case Cause.REJECTED if temperature not in {None, *self.accepted_temperatures} and (
                "temperature" in str(fault).lower() or NO_ROUTE.search(str(fault))
            ):
                return (
                    f"{self.label} does not take the temperature {temperature:g}. Use the provider's "
                    "default, which is stored as no temperature: temperatures=[None] "
                    "(or --temperature default)."
                )
        return None

    def failure(self, fault: Fault) -> Reply:
        return Reply(_STATUS_OF_CAUSE.get(fault.cause, Status.TRANSPORT), str(fault))

    def cost(
        self, usage: Usage, *, batch: bool = False, terms: Mapping[str, Any] | None = None
    ) -> float | None:
        tariff = self._tariff(terms or {})
        return None if tariff is None else tariff(usage) * (BATCH_SHARE if batch else 1)

    def dearest(self, request: Request) -> Usage:
        """The tokens of a request whose reply runs to max_tokens."""
        return Usage(request.estimated_tokens, self.settings.max_tokens)

    def replies(
        self, completion: Completion, request: Request, *, seconds: float | None = None, batch: bool = False
    ) -> list[Reply]:
        cost = completion.cost
        if cost is None:
            usage = completion.usage or completion.estimated_usage(request)
            cost = self.cost(usage, batch=batch, terms=completion.terms)
        return completion.replies(request, cost, seconds)


def _is_answer_in_reasoning(completion: Completion) -> bool:
    """A server may hold a thinking model to the schema from its first token, and call all of it thought."""
    silent = all(choice.status is Status.OK and not choice.text.strip() for choice in completion.choices)
    return silent and "{" in completion.reasoning


def _with_bill(reply: Reply, unused: list[Reply]) -> Reply:
    """A reply that also bears the tokens and cost of answers that were paid for and not used."""
    every = [reply, *unused]
    given = {
        name: [part for each in every if (part := getattr(each, name)) is not None]
        for name in ("input_tokens", "output_tokens", "cost")
    }
    sums: dict[str, Any] = {name: sum(parts) for name, parts in given.items() if parts}
    return replace(reply, **sums)


def _has_schema(body: Mapping[str, Any]) -> bool:
    return "response_format" in body or "format" in body.get("output_config", {})
