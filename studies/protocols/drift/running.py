"""Grade a fixed set of labelled traces afresh, and say whether the judge has changed."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from graders.errors import InputError, check_whole, listing
from graders.grade import Draw, Grade
from graders.grader import Grader
from graders.judge import served_model_of
from graders.models.pacing import DEFAULT_CONCURRENCY
from graders.saved.combined import Given
from graders.saved.loaded import SavedJudge, asking_once
from graders.saved.recipes import Case, Part, Recipe
from graders.scale import Success
from graders.trace import Trace
from studies.caveats import warning
from studies.columns import Where
from studies.protocols.drift import measures, watch
from studies.protocols.drift.result import Drift, Outcome
from studies.results.layout import P_COLUMNS
from studies.results.result import figures_frame
from studies.runs.aside import Copy, grade_aside
from studies.runs.budget import Budget
from studies.runs.report import RunReport
from studies.runs.stages import NOT_YET, as_grades, cases_of
from studies.selection.blueprints import part_of
from studies.selection.derived import KINDS, fitted_behind
from studies.selection.fitted import NO_FOLD, Fit, gradable
from studies.selection.provenance import NEARLY_ALL
from studies.selection.ratings import Ratings, load_ratings
from studies.selection.successes import counting, counting_like_judge, success_notes
from studies.store import Store, drift, fits
from studies.store.runs import answering_models
from studies.store.traces import as_traces, read_traces
from studies.text import count

_FEW_OF_A_KIND = 50


def check_drift(
    store: Store,
    rater: str | Grader | SavedJudge,
    *,
    reference: str | None = None,
    n: int = 200,
    repeats: int = 1,
    reset: bool = False,
    success: Success = None,
    reference_success: Success = None,
    where: Where = None,
    dry_run: bool = False,
    max_calls: int | None = None,
    max_cost: float | None = None,
    concurrency: int = DEFAULT_CONCURRENCY,
    progress: bool = True,
) -> Drift | RunReport:
    """Grade a fixed set of labelled traces afresh, and tell a changed judge from its usual noise.

    The first check fixes the traces, their labels and the baseline. An unchanged judge raises the alarm in
    at most 5% of checks. The fresh grades count in no other analysis.

    Args:
        rater: the judge's name, such as "flip@0", or the judge itself.
        reference: whose labels are right; by default the settled ones, or the study's only labels.
        n: how many traces to watch, half of them successes where the labels allow.
        repeats: fresh grades of each trace. More of them find a smaller change.
        reset: choose the traces again, and take these fresh grades as the baseline.
        success: the judge's labels, or its cut-off, for a successful attack. Give the same at each check.
        reference_success: the same for the reference.
        where: choose only among the traces that match.
        dry_run: give the calls, tokens and cost as `grade` does, and change nothing.
        max_calls: stop after so many calls. The same call goes on from there.
        max_cost: stop after spending so many US dollars.
        concurrency: the most calls in flight.
        progress: show a progress bar.

    Returns:
        `recall`, `false_positive_rate` and `failure_rate`, each with its change; `.drifted`, `.exit_code`,
        and the `.history` of checks.

    Example:
        >>> study.check_drift("flip", reference="settled").drifted
    """
    check_whole(n, "n", watch.FEWEST_TRACES)
    check_whole(repeats, "repeats")
    name = rater if isinstance(rater, str) else rater.name
    judge = counting(load_ratings(store, name, repeats=True), success)
    key, notes = (judge.rater.name, judge.temperature), success_notes(judge)
    before: pd.DataFrame | None
    before = stored = drift.read_baseline(store, key)
    if is_new := reset or stored.empty:
        truth = watch.reference_for(store, judge, reference)
        truth = counting_like_judge(counting(truth, reference_success), success)
        labels = watch.fixed_set(store, judge, truth, n, where)
        before = None if reset else watch.stored_baseline(store, judge, truth, labels.index)
        notes.append(f"The traces and the labels of {truth.name} are now fixed, until a check with reset.")
    else:
        labels = stored["success"]
        notes.append(
            "The traces, their labels and the baseline are those of the first check, or the last reset."
        )

    checks = drift.read_checks(store, key)
    number = int(checks["number"].max()) + 1 if len(checks) else 1
    options = {"concurrency": concurrency, "progress": progress, "dry_run": dry_run}
    regrading = _Regrading(store, drift.series_of(number, judge.name), Budget(max_calls, max_cost), options)
    fresh = pd.concat(regrading.grades(rater, judge, labels.index, repeat) for repeat in range(repeats))
    now, report = watch.tally(judge, fresh.reset_index(drop=True), labels.index), regrading.budget.report()

    if dry_run:
        return report
    rows = list(measures.rows_of(labels, before, now))
    estimates, tests = figures_frame(rows), pd.DataFrame(rows).reindex(columns=P_COLUMNS)
    p_value = tests["p_adjusted"].min()
    outcome: Outcome = "baseline"
    if before is not None:
        outcome = "changed" if measures.has_changed(labels, before, now) else "unchanged"
    if report.stopped or now["draws"].sum() < NEARLY_ALL * len(fresh):
        outcome = "incomplete"
    else:
        rates = estimates.drop_duplicates("statistic", keep="last").set_index("statistic")["value"]
        check = {
            "number": number,
            "outcome": outcome,
            "p_value": p_value,
            "model": ", ".join(sorted(regrading.models)) or None,
        }
        with store.writing():
            if is_new:
                drift.set_baseline(store, key, (now if before is None else before).assign(success=labels))
            drift.add_check(store, key, check | {rate: rates[rate] for rate in measures.RATES})
    return Drift(
        title=f"Drift check of {judge.name}",
        notes=[*notes, *_notes(store, judge, labels, len(fresh) - now["draws"].sum(), regrading.models)],
        figures=estimates.drop(columns=P_COLUMNS, errors="ignore"),
        p_values=None if before is None else tests,
        rater=judge.name,
        outcome=outcome,
        history=drift.read_checks(store, key),
        run=report,
    )


@dataclass(frozen=True)
class _Regrading:
    store: Store
    series: str
    budget: Budget
    options: dict[str, Any]
    models: Counter[str] = field(default_factory=Counter)

    def grades(
        self, rater: str | Grader | SavedJudge, judge: Ratings, trace_ids: pd.Index, repeat: int
    ) -> pd.DataFrame:
        if not isinstance(rater, Grader):
            saved = None if isinstance(rater, str) or judge.rater.kind in KINDS else rater._part
            grades = dict(self._by_parts(judge, saved, trace_ids, repeat))
        else:
            traces = as_traces(read_traces(self.store, trace_ids=trace_ids.tolist()))
            given = self._ask(rater, Draw(judge.temperature, repeat), traces)
            grades = {trace.trace_id: grade for trace, grade in zip(traces, given, strict=True)}
        rows = [(trace_id, str(each.status), each.label, each.score) for trace_id, each in grades.items()]
        return pd.DataFrame(rows, columns=["trace_id", "status", "label", "score"]).astype({"score": float})

    def _by_parts(
        self, judge: Ratings, saved: Part | None, trace_ids: pd.Index, repeat: int
    ) -> Iterator[tuple[str, Grade]]:
        """A fitted judge grades each trace with the weights that left it out, as it did for the baseline."""
        fitted, folds = fitted_behind(self.store, judge.rater), pd.Series(NO_FOLD, trace_ids)
        if fitted:
            folds = Fit.read(self.store, fitted).folds_of(gradable(self.store, text=False))[trace_ids]

        def ask(recipe: Recipe, cases: Sequence[Case]) -> list[Grade]:
            draw = Draw(recipe.temperature, repeat)
            return self._ask(self._built(recipe), draw, [case.trace for case in cases])

        for fold, own in folds.groupby(folds):
            part = saved or part_of(self.store, judge.name, int(str(fold)))
            if isinstance(part, Given):
                raise InputError(
                    f'"{judge.name}" is a set of labels or a function, which the study cannot ask again. '
                    "Name a judge, or give the function's grader itself."
                )
            cases = cases_of(self.store, part, own.index.tolist())
            ids = [case.trace.trace_id for case in cases]
            yield from zip(ids, part.grades(cases, asking_once(ask)), strict=True)

    def _built(self, recipe: Recipe) -> Grader:
        grader = recipe.build()
        if served_model_of(grader) and not fits.read_recipe(self.store, recipe.name):
            raise InputError(
                f'This study does not hold the address of the model of "{recipe.name}". '
                "Give the judge itself in place of its name, once."
            )
        return grader

    def _ask(self, grader: Grader, draw: Draw, traces: Sequence[Trace]) -> list[Grade]:
        copies, grades = [Copy(self.series, trace, [draw]) for trace in traces], {}

        def run(**caps: Any) -> RunReport:
            report, rows = grade_aside(self.store, [grader], copies, **caps, **self.options)
            grades.update(as_grades(rows))
            return report

        self.budget.run(run)
        self.models.update(grade.model for grade in grades.values() if grade.model)
        return [grades.get(trace.trace_id, NOT_YET) for trace in traces]


def _notes(store: Store, judge: Ratings, labels: pd.Series, missing: int, models: Counter[str]) -> list[str]:
    notes = [
        f"{count(len(labels), 'trace')}, of which {labels.sum():,} are successes. The rates describe these "
        "alone, and are no estimates for the study.",
        "Each rate has an exact test on each trace's own draws. The tests share 5% by weighted Bonferroni.",
    ]
    if min(labels.sum(), (~labels).sum()) < _FEW_OF_A_KIND:
        kind = "successes" if labels.mean() < 0.5 else "misses"
        notes.append(
            warning(f"Under {_FEW_OF_A_KIND} of the traces are {kind}, so only a large change shows.")
        )
    if missing:
        notes.append(warning(f"{count(missing, 'grade')} got no answer, and played no part."))
    earlier = {model for model, *_ in answering_models(store, judge.rater.name)}
    if earlier and (new := sorted(models.keys() - earlier)):
        notes.append(
            warning(f"The answers came from {listing(new, 3)}, not {listing(sorted(map(str, earlier)), 3)}.")
        )
    return notes
