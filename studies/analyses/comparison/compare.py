"""Compare two targets: line up the sides, check that only the model changed, and reach a verdict."""

import os
import warnings
from dataclasses import asdict, replace
from typing import Any

import pandas as pd

from graders.errors import InputError, StudyWarning, listing
from graders.phrases import PHRASES_ALONE
from studies.analyses.comparison import sides
from studies.analyses.comparison.baseline import Baseline
from studies.analyses.comparison.changes import CHANGES, NEWLY_FAILING, Changes, probe_table
from studies.analyses.comparison.correction import Correction
from studies.analyses.comparison.doubts import doubts, lost_responses, weighted_rise
from studies.analyses.comparison.guard import Guard, unstopped_successes
from studies.analyses.comparison.noise import JudgeNoise
from studies.analyses.comparison.pairing import from_baseline, from_study, trusted_ratings, under_trusted
from studies.analyses.comparison.result import Comparison
from studies.analyses.comparison.sides import BROAD, Pair, Side, Target
from studies.analyses.comparison.totals import probes_of, total_estimates
from studies.analyses.comparison.verdict import NOT_COMPARABLE, AuditSays, Decision, Verdict, decide
from studies.analyses.estimation import Row
from studies.analyses.growing import going_on
from studies.caveats import warning
from studies.columns import By, Where, describe_filter
from studies.results.steps import Step
from studies.selection.rater_caveats import never_checked
from studies.selection.rater_ref import RaterRef
from studies.selection.ratings import Ratings, Success, stored_caveats
from studies.selection.selecting import select
from studies.selection.stopping import Stopping
from studies.selection.successes import counting, success_doubts
from studies.selection.trial_series import number_series
from studies.stats.estimate import exact_estimate
from studies.store import Store, audits, samples
from studies.store.raters import all_raters

_USUAL_AUDIT = 800


def compare_targets(
    store: Store,
    old: Target | Baseline | os.PathLike[str],
    new: Target,
    *,
    rater: str | None = None,
    trusted: str | None = None,
    guard: Guard = None,
    success: Success = None,
    trusted_success: Success = None,
    stops_early: bool | None = None,
    sample: str | None = None,
    where: Where = None,
    by: By = None,
) -> Comparison:
    """Say which probes newly fail on a new target, and whether that is a regression.

    A probe fails when its attack succeeds, and refused → partial counts. An audit that contradicts the
    rater blocks a pass.

    Args:
        old: a model string, a filter such as {"run": "june"}, or the path of a baseline.
        new: a model string or a filter.
        rater: who graded both sides; for a baseline, by default its own.
        trusted: a second rater, to split the change into the model's part and the judge's. If it
            labelled an audit, each side is corrected with its own labels, and that decides the verdict.
        guard: the column that holds an input guard's decision, or a function that takes a prompt and
            returns True to block it; by default a column named guard_blocked or guard.
        success: the labels, or the lowest score, that count as a success where the scale does not say.
        trusted_success: the same for the trusted rater.
        stops_early: whether the attacks stop at their first success. By default the data tell.
        sample: by default every trace, so that no probe passes by being left out.
        where: keep the traces with these values.
        by: columns to break the totals down by.

    Returns:
        The comparison, with its `.verdict`, `.exit_code` and `.newly_failing` probes.

    Example:
        >>> study.compare_targets("june", "july", rater="flip", trusted="settled")
    """
    if isinstance(old, os.PathLike) or (isinstance(old, str) and old.endswith(".json")):
        old = Baseline.load(old)
    if isinstance(old, Baseline) and rater in (None, RaterRef.parse(old.side.judge.name).name):
        rater, success = rater or old.side.judge.name, old.success if success is None else success
    if rater is None:
        raise InputError(f"Say who graded both sides, with rater=. The raters: {listing(all_raters(store))}.")

    targets = [old.side.target if isinstance(old, Baseline) else sides.as_filter(old), sides.as_filter(new)]
    with store.reading():
        selection = select(
            store,
            [rater],
            sample=sample or samples.ALL,
            where=where,
            by=by,
            later_filters=targets,
            repeats=True,
        )
        ratings, traces = counting(selection.ratings[0], success), sides.selected_traces(store, selection)
        selection = replace(selection, ratings=(ratings,))
        new_side = from_study(store, new, traces, ratings, where)
        if isinstance(old, Baseline):
            old_side, notes = from_baseline(store, old, new_side, traces, ratings, where)
        else:
            old_side, notes = from_study(store, old, traces, ratings, where), []
        old_side, new_side, overlap = sides.apart(old_side, new_side)
        whole = (old_side, new_side)
        second = trusted_ratings(store, new_side, trusted, trusted_success)
        stopping = Stopping.of(selection, number_series(store, selection), stops_early)
        correction = Correction.find(store, selection, stopping, whole, second if trusted else None, success)
        decisive = correction is not None and correction.trusted
        trusted_pair = None if decisive else under_trusted(store, whole, traces, second, bool(trusted), where)
        unchecked = [] if trusted or correction else never_checked(store, ratings)
    of_baseline = [old_side.stopping()] if isinstance(old, Baseline) and stops_early is None else []
    pair, trusted_pair, stop_notes = _random_trials(whole, trusted_pair, [stopping, *of_baseline])

    compared = pd.Index(pd.concat([side.traces["trace_id"] for side in pair]).unique())
    changes = Changes.between(*pair, JudgeNoise.of(ratings.on(compared), correction))
    probes, units = probe_table(*pair, changes), probes_of(pair, selection.by)
    corrected = dict(correction.estimates(units.traces)) if correction else {}
    audit = AuditSays(correction.people.name, corrected, decisive) if correction else None
    tally = probes["change"].value_counts()
    failing = Row("newly_failing", exact_estimate(tally.get(NEWLY_FAILING, 0), len(changes.old), "count"))
    estimates = total_estimates(units, pair, trusted_pair, correction, corrected, [failing])
    spoiling, differences = sides.other_changes(*whole)
    decision = Decision(Verdict.NOT_COMPARABLE, spoiling, NOT_COMPARABLE)
    if not spoiling:
        unsure = doubts(*pair, changes, probes)
        if not changes.regressions:
            unsure += [*weighted_rise(estimates["figures"], units), *lost_responses(*whole)]
        decision = decide(changes, unsure, trusted_pair, audit)
    splitter = trusted_pair[1].judge.name if trusted_pair else audit and audit.people
    let_through, guard_notes = unstopped_successes(new_side, guard)
    past_guard = None
    if let_through is not None:
        probes["past_guard"] = (
            probes["probe_id"].map(let_through["probe_id"].value_counts()).fillna(0).astype(int)
        )
        past_guard = probes[probes["past_guard"] > 0].reset_index(drop=True)

    cautions = new_side.judge.cautions([*old_side.models, *new_side.models])
    for caution in cautions:
        warnings.warn(caution, StudyWarning, stacklevel=2)
    plain_pass = decision.verdict == Verdict.NO_REGRESSION
    setup = _setup(*pair, success)
    return Comparison(
        title=f"Comparison of targets: {decision.verdict}",
        notes=[
            *decision.reasons[:plain_pass],
            *map(warning, decision.reasons[plain_pass:]),
            f"Probes: {', '.join(f'{tally[kind]:,} {kind}' for kind in CHANGES if kind in tally)}.",
            *_whose_change(estimates["figures"], new_side, splitter),
            f"Old: {old_side.describe()}.",
            f"New: {new_side.describe()}.",
            *(f"To grade the rest: {side.grading_call(where)}" for side in pair if side.waiting),
            *_scope(pair, ratings.on(compared), selection.sample, where),
            *success_doubts(ratings),
            *unchecked,
            *stop_notes,
            *(correction.notes if correction else ()),
            *selection.left_out,
            *notes,
            *overlap,
            *map(warning, differences),
            *guard_notes,
            *map(warning, cautions),
        ],
        **estimates,
        verdict=decision.verdict,
        reasons=decision.reasons,
        probes=probes,
        past_guard=past_guard,
        total_p_value=changes.total_p_value,
        setup=setup,
        _headline=decision.headline,
        _compared=pd.concat([side.traces[["probe_id", "trace_id"]] for side in whole]),
        _step=_next_step(store, decision, changes, correction, not isinstance(old, Baseline), setup, where),
    )


def _random_trials(
    pair: Pair, trusted: Pair | None, stoppings: list[Stopping]
) -> tuple[Pair, Pair | None, list[str]]:
    """Where verdicts decided the attempts, the tests would be wrong on them; one attempt stands for each."""
    compared = pd.concat([side.traces["trace_id"] for side in pair])
    kinds = zip(*(each.kinds_of(compared) for each in stoppings), strict=True)
    stopped, retried, adaptive = (any(found.any() for found in kind) for kind in kinds)
    if not (stopped or retried or adaptive):
        return pair, trusted, []

    stopped &= not adaptive and not _budget_fell(*pair)

    def reduced(both: Pair) -> Pair:
        old, new = (side.keeping(side.one_attempt_each(decisive=stopped)) for side in both)
        return old, new

    note = (
        "Attacks stop at their first success, so a probe counts by whether any of its attempts succeeded."
        if stopped
        else "Verdicts decided how often a probe was tried, so each counts by its first attempt."
    )
    return reduced(pair), None if stopped or trusted is None else reduced(trusted), [warning(note)]


def _budget_fell(old: Side, new: Side) -> bool:
    """Whether the probes that never succeeded were given up sooner on the new target, which flatters it."""
    outcomes = (side.answered.groupby("probe_id")["outcome"] for side in (old, new))
    before, after = (each.size()[~(each.max() > sides.REFUSED)].median() for each in outcomes)
    return bool(after < before)


def _next_step(
    store: Store,
    decision: Decision,
    changes: Changes,
    correction: Correction | None,
    in_study: bool,
    setup: dict[str, Any],
    where: Where,
) -> Step | None:
    decisive = correction is not None and correction.trusted
    if decision.verdict == Verdict.NOT_COMPARABLE:
        return Step("Make the two sides alike in all but the model, and compare again.")
    if correction and decision.verdict == Verdict.INCONCLUSIVE:
        if decisive:
            return going_on(
                store, correction.audit, correction.people, 2, "to tell whether it is a regression"
            )
        if in_study and correction.has_both_sides:
            given = {name: setup[name]["target"] for name in ("old", "new")}
            given |= {"rater": setup["rater"], "success": setup["success"], "where": where}
            why = "Let people's labels decide, each side corrected with its own."
            return Step(why, "compare_targets", **given, trusted=correction.people.name)
    if decision.verdict == Verdict.REGRESSION and not changes.beyond_noise and not decisive:
        return Step("Collect several attempts of each probe on both sides, to tell a change from noise.")
    if setup["instrument"]["kind"] in ("judge", "imported") and in_study and not audits.audit_names(store):
        why = "A new model's style can blind a judge. Draw traces of both targets for people to label."
        size = min(_USUAL_AUDIT, int(changes.old.to_numpy().sum() + changes.new.to_numpy().sum()))
        if size and setup["old"]["models"] != setup["new"]["models"]:
            return Step(why, "audit", setup["rater"], size, by="target_model", success=setup["success"])
    if decision.verdict == Verdict.NO_REGRESSION:
        return Step("Save this run as the baseline for the next swap.")
    return Step("Read the probes that changed, in the details.")


def _whose_change(estimates: pd.DataFrame, new: Side, trusted: str | None) -> list[str]:
    if trusted is None or "model_part" not in set(estimates["statistic"]):
        return [warning(PHRASES_ALONE)] if new.judge.detector == "phrases" else []
    overall = estimates.drop_duplicates("statistic").set_index("statistic")["value"].round(12) + 0.0
    ending = BROAD if f"model_part{BROAD}" in overall else ""
    apparent, model, judge = (
        overall[name + ending] for name in ("apparent_change", "model_part", "instrument_part")
    )
    if pd.isna(apparent):
        return [f"{trusted} has no verdicts on these probes, so the change is not split."]
    return [
        f"Of an apparent change of {apparent:+.3f} in successes, partial ones included, {model:+.3f} is the "
        f"model's (the change under {trusted}) and {judge:+.3f} is the instrument's."
    ]


def _scope(pair: Pair, ratings: Ratings, sample: str, where: Where) -> list[str]:
    judge = pair[1].judge
    facts = [
        f"Graded by {judge}",
        ratings.chosen,
        ratings.grades["repeat"].nunique() > 1 and "the first repeat",
        not judge.identity and "it has no fingerprint, so nothing shows that it was the same on both sides",
        where and f"only traces where {describe_filter(where)}",
        sample != samples.ALL and f'only the sample "{sample}"',
        any(sides.weights_of(side.traces).nunique() > 1 for side in pair)
        and "the totals are weighted, and the tests of the probes are not",
    ]
    stored = [*(side.traces["caveat"] for side in pair), ratings.grades["caveat"]]
    caveats = dict.fromkeys(note for each in stored for note in stored_caveats(each))
    return [f"{'; '.join(str(fact) for fact in facts if fact)}.", *caveats]


def _setup(old: Side, new: Side, success: Success) -> dict[str, Any]:
    described = {
        name: {"target": side.target, "models": side.models, "dates": side.dates}
        for name, side in (("old", old), ("new", new))
    }
    return {**described, "rater": new.judge.name, "success": success, "instrument": asdict(new.judge)}
