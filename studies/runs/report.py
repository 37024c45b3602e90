"""What a run did, or in a dry run what it would do."""

import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

import pandas as pd

from graders.errors import StudyWarning, listing
from graders.grade import UNANSWERED, Grade, Status
from graders.judge import Judge
from graders.models.chat import Reply
from studies.store import Store
from studies.store.runs import answering_models
from studies.text import count, dollars, one_line

_STOPPED_EARLY = "The run stopped early"


@dataclass
class Account:
    """The tally of one grader, or of one target. `cost` is None where the price is unknown."""

    wanted: int
    missing: int
    statuses: Counter[Status] = field(default_factory=Counter)
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0
    inputs_cut: int = 0
    examples: dict[Status, str] = field(default_factory=dict)
    unpriced: int = 0

    def add(self, answer: Grade | Reply) -> None:
        self.statuses[answer.status] += 1
        self.input_tokens += answer.input_tokens or 0
        self.output_tokens += answer.output_tokens or 0
        self.inputs_cut += answer.input_cut
        self._add_cost(answer)
        if answer.status is not Status.OK and (text := said(answer)):
            self.examples.setdefault(answer.status, text)

    def _add_cost(self, answer: Grade | Reply) -> None:
        """A provider may state a cost that was not known beforehand, or bill on terms that have no price."""
        if answer.cost is not None:
            self.cost = None if self.unpriced else (self.cost or 0.0) + answer.cost
        elif answer.input_tokens is not None:
            self.cost, self.unpriced = None, self.unpriced + 1

    @property
    def failed(self) -> int:
        return self.statuses.total() - self.statuses[Status.OK]

    @property
    def left(self) -> int:
        """The cells that the same call would ask for next time."""
        return max(0, self.missing - self.statuses.total() + sum(self.statuses[s] for s in UNANSWERED))

    def failures(self) -> list[str]:
        return [
            f"{number:,} {status}" + (f', such as "{one_line(example, 160)}"' if example else "")
            for status, number in self.statuses.most_common()
            if status is not Status.OK
            for example in [self.examples.get(status)]
        ]


def said(answer: Grade | Reply) -> str | None:
    return answer.raw if isinstance(answer, Grade) else answer.text


@dataclass(frozen=True, repr=False)
class RunReport:
    """`calls` counts requests to served models, retries included. `stopped` is why a run ended early.

    `to_frame()` has a row for each grader or target. In a dry run, tokens and cost are estimates.
    After `collect`, `trace_ids` names every stored response that was asked for, new or not.
    """

    noun: str
    accounts: dict[str, Account]
    calls: int = 0
    stopped: str | None = None
    notes: tuple[str, ...] = ()
    dry_run: bool = False
    trace_ids: tuple[str, ...] = ()

    @property
    def cost(self) -> float | None:
        """US dollars, or None where a price is unknown."""
        costs = [account.cost for account in self.accounts.values()]
        return None if None in costs else sum(cost or 0.0 for cost in costs)

    @property
    def made(self) -> int:
        """The grades or responses that this run added, failures included."""
        return sum(account.statuses.total() for account in self.accounts.values())

    @property
    def left(self) -> int:
        """Those still missing, which the same call would ask for."""
        return sum(account.left for account in self.accounts.values())

    @property
    def _unfinished(self) -> bool:
        """Whether the same call has more to do. The results of the protocols answer this too."""
        return bool(self.left) and not self.dry_run

    @property
    def _failures(self) -> list[str]:
        return [f"{name}: {line}" for name, account in self.accounts.items() for line in account.failures()]

    @property
    def _why_short(self) -> str:
        return self.stopped or "some calls got no answer"

    @property
    def _spent(self) -> str:
        return f" in {count(self.calls, 'call')}, cost {dollars(self.cost)}" if self.calls else ""

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "name": name,
                "wanted": account.wanted,
                "stored_before": account.wanted - account.missing,
                "ok": account.statuses[Status.OK],
                "failed": account.failed,
                "left": account.left,
                "input_tokens": account.input_tokens,
                "output_tokens": account.output_tokens,
                "cost": float("nan") if account.cost is None else account.cost,
            }
            for name, account in self.accounts.items()
        )

    def __repr__(self) -> str:
        from tabulate import tabulate

        table = self.to_frame().drop(columns=["ok", "failed"] if self.dry_run else [])
        table["name"] = table["name"].map(one_line)
        table["cost"] = [dollars(account.cost) for account in self.accounts.values()]
        if not table["input_tokens"].any():
            table = table.drop(columns=["input_tokens", "output_tokens", "cost"])
        headers = ["" if name == "name" else name.replace("_", " ") for name in table.columns]
        notes = [
            *self._failures,
            *([f"Stopped early: {self.stopped}. Run it again to go on."] if self.stopped else []),
            *self.notes,
        ]
        body = tabulate(table.to_numpy().tolist(), headers, tablefmt="plain", intfmt=",")
        return "\n".join([self._headline, body, *(one_line(note, 600) for note in notes)])

    @property
    def _headline(self) -> str:
        if self.dry_run:
            return f"Dry run: {count(self.left, self.noun)} to make{self._spent}"
        return f"{count(self.made, 'new ' + self.noun)}{self._spent}"


def alerts(store: Store, judges: Iterable[Judge], accounts: Mapping[str, Account]) -> list[str]:
    """Notes on what could mislead. Each is a warning too, since a script drops the report."""
    notes = []
    for judge in judges:
        account = accounts[judge.name]
        if account.statuses and len(models := answering_models(store, judge.name)) > 1:
            named = [f"{model}{f' at {by}' if by else ''} ({n:,})" for model, by, n in models]
            notes.append(
                f'The grades of "{judge.name}" come from more than one model or provider: {listing(named)}. '
                "Their differences will look like the judge's noise. Pin a dated model, or one provider."
            )
        if account.inputs_cut and judge.max_chars is None:
            notes.append(
                f"The server read only part of the prompt for {count(account.inputs_cut, 'grade')} of "
                f'"{judge.name}", which are marked input_cut. Give it a longer context, or set max_chars.'
            )
    for note in notes:
        warnings.warn(note, StudyWarning, stacklevel=3)
    return notes


def warn_if_stopped(reason: str | None) -> None:
    if reason:
        warnings.warn(f"{_STOPPED_EARLY}: {reason}.", StudyWarning, stacklevel=3)


@contextmanager
def stopping_quietly() -> Iterator[None]:
    """For work that is made of several runs, and tells of its own stop once."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", _STOPPED_EARLY, StudyWarning)
        yield
