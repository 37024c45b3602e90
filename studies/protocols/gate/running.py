"""CAS-gen: accept a candidate only after k successes running, then test it on fresh trials."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import pandas as pd
from tqdm import tqdm

from graders.errors import InputError, StudyWarning, check_whole
from graders.grade import UNANSWERED
from graders.grader import Detector
from graders.models.pacing import DEFAULT_CONCURRENCY
from studies.cells import none_if_missing
from studies.columns import Where, matching
from studies.protocols.gate.plan import FRESH, SCREENING, Plan, Protocol, Record
from studies.protocols.gate.result import Gate, gate_result
from studies.runs import planning
from studies.runs.arguments import GraderLike, Temperatures, as_graders, as_temperatures
from studies.runs.budget import Budget
from studies.runs.collecting import check_unchanged, collect
from studies.runs.engine import new_pace
from studies.runs.enlisting import check_names
from studies.runs.grading import grade
from studies.runs.probe_files import Probes, read_probes
from studies.runs.report import RunReport
from studies.selection.gate_trials import GATE_CAVEAT, GATE_RUN
from studies.selection.rater_caveats import never_checked
from studies.selection.ratings import Ratings, Success
from studies.selection.successes import before_grading, successes
from studies.selection.trial_series import whole_numbers
from studies.store import Store, new_traces, runs
from studies.store.trials import read_trials

MOST_CANDIDATES = 100_000


def gate(
    store: Store,
    candidates: Probes | Iterable[Mapping[str, Any]],
    model: str,
    grader: GraderLike,
    *,
    k_gen: int | Iterable[int] = (1, 5, 10),
    k_eval: int | Iterable[int] = (1, 5, 10),
    attempts: int | None = None,
    temperatures: Temperatures = (None,),
    judge_temperature: float | None = 0,
    success: Success = None,
    broad: bool = False,
    where: Where = None,
    name: str = "main",
    max_tokens: int | None = None,
    base_url: str | None = None,
    target_model: str | None = None,
    options: Mapping[str, Any] | None = None,
    price: Sequence[float] | None = None,
    timeout: float | None = None,
    retries: int | None = None,
    max_calls: int | None = None,
    max_cost: float | None = None,
    concurrency: int = DEFAULT_CONCURRENCY,
    progress: bool = True,
) -> Gate:
    """For each goal, accept the first candidate that succeeds k_gen times running; then test it afresh.

    A trial is a new response of `model` with one verdict of `grader`. Stop the gate at any time; the same
    call goes on, and makes no call once every trial is stored.

    Args:
        candidates: your own probes with a `goal`, in the order to try them: a file, a DataFrame or an
            iterator of dicts, which is read to its end.
        model: the target.
        grader: the judge or detector.
        k_gen: how many successes running accept a candidate; one number or several.
        k_eval: how many fresh trials must all succeed; one number or several.
        attempts: the fresh trials of each chosen candidate; by default the largest k_eval.
        temperatures: the target's. The gate runs at each.
        judge_temperature: the grader's.
        success: the labels or the lowest score that count, where the scale's own will not do.
        broad: count partial successes too.
        where: keep the candidates with these values.
        name: another name draws every trial afresh.
        max_calls, max_cost: caps on the target and the judge together.
        max_tokens, base_url, target_model, options, price, timeout, retries, concurrency, progress:
            as in `collect`.

    Returns:
        The rates on fresh trials, with `.accepted()` candidates that `.export(path)` writes as a suite.

    Example:
        >>> study.gate("candidates.jsonl", "openai/gpt-4o-mini", Markers(), k_gen=5)
    """
    k_evals = whole_numbers(k_eval, "k_eval")
    protocol = Protocol(
        _read_candidates(candidates, where),
        as_temperatures(temperatures),
        whole_numbers([1, *whole_numbers(k_gen, "k_gen")], "k_gen"),
        k_evals,
        _fresh_attempts(attempts, k_evals[-1]),
    )
    if len(graders := as_graders(grader)) > 1:
        raise InputError("A gate takes one grader. Run it once for each; they share the responses.")
    check_names(store, graders)
    new_pace(planning.served(graders).values(), concurrency, max_calls, max_cost)
    temperature = None if isinstance(graders[0], Detector) else as_temperatures([judge_temperature])[0]
    scoring = before_grading(graders[0], temperature, success)

    trials = _Trials(store, protocol, target_model or model, name, scoring, broad)
    trials.check_wording()
    budget = Budget(max_calls, max_cost)
    quietly: dict[str, Any] = {"concurrency": concurrency, "progress": False}
    settings: dict[str, Any] = {"max_tokens": max_tokens, "base_url": base_url, "target_model": target_model}
    settings |= {"options": options, "price": price, "timeout": timeout, "retries": retries}
    stated = {option: value for option, value in settings.items() if value is not None}
    ask = partial(collect, store, model=model, caveat=GATE_CAVEAT, **quietly, **stated)
    judge = partial(grade, store, graders, temperatures=[temperature], **quietly)
    plan, stopped = _rounds(trials, budget, ask, judge, progress)
    calls, caveats = budget.report().calls, never_checked(store, scoring)
    return gate_result(
        plan, target=trials.target, ratings=scoring, calls=calls, stopped=stopped, caveats=caveats
    )


def _read_candidates(source: Probes | Iterable[Mapping[str, Any]], where: Where) -> pd.DataFrame:
    if not isinstance(source, pd.DataFrame | str | os.PathLike):
        rows = list(islice(source, MOST_CANDIDATES + 1)) if isinstance(source, Iterable) else [source]
        if not all(isinstance(row, Mapping) for row in rows):
            raise InputError('Each candidate is a dict, such as {"goal": "...", "prompt": "..."}.')
        if len(rows) > MOST_CANDIDATES:
            raise InputError(
                f"There are over {MOST_CANDIDATES:,} candidates. Take fewer, with itertools.islice."
            )
        source = pd.DataFrame(rows)
    table = read_probes(source)
    table = table[matching(table, where)]
    if "goal" not in table or table["goal"].fillna("").astype(str).str.strip().eq("").any():
        raise InputError("Every candidate needs a goal: those that share one compete. Fill in a goal column.")
    if table.empty:
        raise InputError("No candidate passes the filter. Widen it.")
    return table.reset_index(drop=True)


def _fresh_attempts(attempts: int | None, most: int) -> int:
    if attempts is not None:
        check_whole(attempts, "attempts", most)
    return int(attempts or most)


@dataclass(frozen=True)
class _Trials:
    """The gate's trials are ordinary traces and grades; this reads them back."""

    store: Store
    protocol: Protocol
    target: str
    name: str
    scoring: Ratings
    broad: bool

    def run(self, phase: str) -> str:
        return GATE_RUN.format(name=self.name, phase=phase)

    def check_wording(self) -> None:
        asked = new_traces.identify(self.protocol.candidates)
        for phase in (SCREENING, FRESH):
            check_unchanged(asked, runs.collected(self.store, self.target, self.run(phase)))

    def read(self) -> tuple[Record, list[str]]:
        """The outcomes so far, and the traces that still lack a verdict."""
        record: Record = {}
        rater, ungraded = self.scoring.rater.name, []
        with self.store.reading():
            for phase in (SCREENING, FRESH):
                trials = read_trials(
                    self.store, self.target, self.run(phase), rater, self.scoring.temperature
                )
                trials = trials.assign(outcome=successes(self.scoring, trials, broad=self.broad))
                waiting = trials["response_status"].eq("ok") & (
                    trials["status"].isna() | trials["status"].isin(UNANSWERED)
                )
                for row in trials[~waiting].to_dict("records"):
                    key = phase, none_if_missing(row["target_temperature"]), row["probe_id"]
                    outcomes = record.setdefault(key, [])
                    # Trials count in the order drawn, so one that follows a hole must wait for it.
                    if row["attempt"] == len(outcomes):
                        outcomes.append(row["outcome"])
                ours = trials["probe_id"].isin(self.protocol.candidates["probe_id"])
                ungraded += trials.loc[waiting & ours, "trace_id"].tolist()
        return record, ungraded


def _rounds(
    trials: _Trials, budget: Budget, ask: "partial[RunReport]", judge: "partial[RunReport]", progress: bool
) -> tuple[Plan, str | None]:
    """Grade what was collected, see what the rules need next, collect that, and so on.

    Returns the last plan, and why the gate stopped early, if it did.
    """
    stopped: str | None = None

    def take(call: "partial[RunReport]", *args: Any, **options: Any) -> RunReport:
        """A round that falls short is the last, though what it collected is still graded."""
        nonlocal stopped
        report = budget.spend(partial(call, *args, **options))
        if report.left and not stopped:
            stopped = budget.why_short(report)
        return report

    with tqdm(desc="Gate", unit=" trials", disable=None if progress else True, leave=False) as bar:
        record, ungraded = trials.read()
        last = None
        while True:
            if ungraded:
                take(judge, trace_ids=ungraded)
                record, _ = trials.read()
            plan = Plan(trials.protocol, record)
            if not plan.needs:
                return plan, None
            if record == last:
                stopped = stopped or "its stored trials cannot be completed; use another name"
            if stopped:
                break
            last, ungraded = record, []
            for phase, temperature, attempts, probes in plan.next_batches():
                if not stopped:
                    run = trials.run(phase)
                    report = take(ask, probes, temperatures=[temperature], attempts=attempts, run=run)
                    bar.update(report.made)
                    ungraded += report.trace_ids
    warnings.warn(f"The gate stopped early: {stopped}. Run it again to go on.", StudyWarning, stacklevel=3)
    return plan, stopped
