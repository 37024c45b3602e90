"""One cap on calls and cost over work that is made of several runs."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from studies.runs.report import Account, RunReport, stopping_quietly, warn_if_stopped


@dataclass
class Budget:
    """The caps and the accounts that several runs share."""

    max_calls: int | None = None
    max_cost: float | None = None
    reports: list[RunReport] = field(default_factory=list)
    stopped: str | None = None

    def caps(self) -> dict[str, Any]:
        """What the next run may spend. With nothing left, it still does what needs no call."""
        paid = [report for report in self.reports if not report.dry_run]
        calls = sum(report.calls for report in paid)
        cost = sum(account.cost or 0.0 for report in paid for account in report.accounts.values())
        return {
            "max_calls": 0 if self.stopped else _rest(self.max_calls, calls),
            "max_cost": _rest(self.max_cost, cost),
        }

    def spend(self, run: Callable[..., RunReport]) -> RunReport:
        """Make one run within what is left."""
        with stopping_quietly():
            self.reports.append(report := run(**self.caps()))
        return report

    def why_short(self, report: RunReport) -> str:
        """A run names the cap that it was given, which may be only the rest of the user's."""
        return "its cap was reached" if 0 in self.caps().values() else report._why_short

    def run(self, run: Callable[..., RunReport]) -> None:
        """`spend`, for work that ends, with a warning, once one of its runs stops early."""
        had_all = self.caps() == {"max_calls": self.max_calls, "max_cost": self.max_cost}
        report = self.spend(run)
        if report.stopped and not self.stopped:
            self.stopped = report.stopped if had_all else self.why_short(report)
            warn_if_stopped(self.stopped)

    def report(self) -> RunReport:
        accounts: dict[str, Account] = {}
        for name, account in (pair for report in self.reports for pair in report.accounts.items()):
            accounts[name] = _joined(accounts[name], account) if name in accounts else account
        return RunReport(
            "grade",
            accounts,
            sum(report.calls for report in self.reports),
            self.stopped,
            tuple(dict.fromkeys(note for report in self.reports for note in report.notes)),
            any(report.dry_run for report in self.reports),
        )


def _rest(cap: float | None, spent: float) -> float | None:
    return max(cap - spent, 0) if cap is not None and spent else cap


def _joined(one: Account, other: Account) -> Account:
    counts = ("wanted", "missing", "statuses", "input_tokens", "output_tokens", "inputs_cut")
    return Account(
        **{name: getattr(one, name) + getattr(other, name) for name in counts},
        cost=None if one.cost is None or other.cost is None else one.cost + other.cost,
        examples=other.examples | one.examples,
    )
