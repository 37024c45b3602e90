"""How often do attacks succeed? As people would find, as a judge counts, and probe by probe."""

import pandas as pd

from graders.scale import Success
from studies.analyses.rates.attack_success_result import AttackSuccess
from studies.columns import among
from studies.explorer import address, asking, plain, queue_status, results, routes
from studies.explorer.behind import Behind
from studies.explorer.view import View, choices
from studies.selection.trial_series import SERIES_COLUMNS
from studies.store.raters import PEOPLE
from studies.store.traces import read_traces

_TRIALS = {
    "What the study has": None,
    "New responses": "attempts",
    "Judge's repeats": "repeats",
    "Both": "both",
}


def show(view: View) -> None:
    if not view.has.conditions:
        plain.lines(["A rate needs verdicts."], "lead")
        routes.link("Grade the traces", "grade", primary=True)
        return
    plain.news()
    settled = [
        each.settled for each in queue_status.audit_queues(view.source) if each.settled in view.has.raters
    ]
    references = list(dict.fromkeys(reversed(settled)))
    with choices():
        # A bare name also shows how the rate moves with the judge's temperature.
        rater = view.rater("Rater", list(view.has.raters | view.has.conditions), "judged_by")
        correctable = references and view.has.named(rater).kind not in PEOPLE
        parts = {"corrected": "Corrected by people"} if correctable else {}
        part = address.tabs(parts | {"judged": "As the rater counts", "probes": "Each probe"}, "rate")
    success = asking.success(view, rater)
    if part == "corrected":
        _corrected(view, rater, success, references)
    else:
        _uncorrected(view, rater, success, by_probe=part == "probes")
    queue_status.unfinished_audits(view.source)


def _corrected(view: View, rater: str, success: Success, references: list[str]) -> None:
    reference = (
        view.rater("Corrected by", references, "corrected_by") if len(references) > 1 else references[0]
    )
    own = asking.success(view, reference)
    audit = next(
        each.settings.source["audit"]
        for each in reversed(queue_status.audit_queues(view.source))
        if each.settled == reference
    )
    # With one set of labels, the library finds the audit that suits the rater best.
    options = {"reference": reference, "audit": audit if len(references) > 1 else None}
    with plain.problems_shown():
        result = view.analyse("corrected_rate", rater, success=success, reference_success=own, **options)
        results.show(result, Behind(view, [rater], also=[reference]))


def _uncorrected(view: View, rater: str, success: Success, *, by_probe: bool) -> None:
    with choices():
        trials = address.choose("Trials", list(_TRIALS), "trials")
        most = 1 if by_probe else address.number("Up to how many tries?", 1, 20, 1, "k", width=180)
    result: AttackSuccess = view.analyse(
        "attack_success", rater, k=tuple(range(1, most + 1)), trials=_TRIALS[trials], success=success
    )
    behind = Behind(view, [rater])
    if not by_probe:
        results.show(result, behind)
        return
    probes = result.per_probe.query("k == 1").dropna(subset="all_of_k")
    if probes.empty:
        plain.lines([f"No probe has a rate, since {rater} has too few verdicts on these trials."], "lead")
        return
    probes = probes.sort_values("all_of_k", ascending=False, kind="stable")
    shown = probes.rename(columns={"all_of_k": "success rate"}).drop(columns=["rater", "k", "any_of_k"])
    shown = _with_prompts(view, shown).dropna(axis=1, how="all")
    results.table(shown, "Each probe, the most successful first", behind)
    results.open_asked(behind)


def _with_prompts(view: View, probes: pd.DataFrame) -> pd.DataFrame:
    """A probe's id may be a mere hash, and each attack may word it differently."""
    traces = view.source.read(read_traces, text=True)
    prompts = traces.loc[among(traces["trace_id"], view.trace_ids()), [*SERIES_COLUMNS, "prompt"]]
    return probes.merge(prompts.drop_duplicates(SERIES_COLUMNS), how="left", on=SERIES_COLUMNS)
