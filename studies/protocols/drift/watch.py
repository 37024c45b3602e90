"""The labelled traces on which a judge is watched, and its counts on them."""

import pandas as pd

from graders.errors import InputError, listing
from graders.grade import UNANSWERED, Status
from graders.hashing import digest
from studies.columns import Where, among
from studies.selection.derived import stored_raters
from studies.selection.ratings import Ratings, load_ratings
from studies.selection.selecting import select
from studies.selection.stopping import (
    first_verdicts,
    is_rejudged,
)
from studies.selection.successes import successes
from studies.store import Store, audits, drift, samples
from studies.store.grades import traces_graded
from studies.store.raters import PEOPLE, all_raters
from studies.text import count

FEWEST_TRACES = 20


def reference_for(store: Store, judge: Ratings, reference: str | None) -> Ratings:
    """By default the settled labels, or else the only labels that the study has."""
    if reference is not None:
        return load_ratings(store, reference)
    graded, own = traces_graded(store), {each.name for each in stored_raters(store, judge.rater)}
    raters = [each for each in all_raters(store).values() if each.name in graded and each.name not in own]
    for kinds in (("settled",), ("annotator", "imported")):
        if len(found := [each.name for each in raters if each.kind in kinds]) == 1:
            return load_ratings(store, found[0])
    raise InputError(
        f'Say whose labels "{judge.name}" is checked against, with reference= (--reference). '
        f"The study's other raters: {listing(each.name for each in raters)}."
    )


def fixed_set(store: Store, judge: Ratings, truth: Ratings, n: int, where: Where) -> "pd.Series[bool]":
    """Whether each chosen trace is a success. As far as the labels allow, half of them are."""
    traces = select(store, [], sample=samples.ALL, where=where).traces
    labels = successes(truth).dropna().astype(bool)
    labels = labels[among(labels.index, traces.index[traces["response_status"] == "ok"])]
    if len(graded := labels[among(labels.index, judge.trace_ids)]) >= FEWEST_TRACES:
        labels = graded
    if len(labels) < FEWEST_TRACES:
        raise InputError(
            f'"{truth.name}" has labelled {count(len(labels), "trace")} with text. A check needs '
            f"{FEWEST_TRACES}, and does well with 200. Label more, or name another reference."
        )
    shuffled = labels[sorted(labels.index, key=lambda trace_id: digest(["drift", trace_id]))]
    in_turns = shuffled.groupby(shuffled).cumcount().sort_values(kind="stable")
    return shuffled[in_turns.index[:n]].sort_index()


def stored_baseline(store: Store, judge: Ratings, truth: Ratings, trace_ids: pd.Index) -> pd.DataFrame | None:
    """The tally of the stored grades that are draws like fresh ones. None where a trace has no such grade."""
    retried = drift.retried_traces(store, [each.name for each in stored_raters(store, judge.rater)])
    if among(trace_ids, retried).any() or _picked_by_verdicts(store, truth, trace_ids):
        return None
    if is_rejudged(judge):
        judge = first_verdicts(judge)
    before = tally(judge, judge.grades, trace_ids)
    return before if before["draws"].all() else None


def _picked_by_verdicts(store: Store, truth: Ratings, trace_ids: pd.Index) -> bool:
    """An audit or a queue favours some of a judge's stored grades, from which fresh ones then regress."""
    if any(each.kind in PEOPLE for each in stored_raters(store, truth.rater)):
        return True
    return any(among(trace_ids, audits.audit_order(store, name)).any() for name in audits.audit_names(store))


def tally(judge: Ratings, grades: pd.DataFrame, trace_ids: pd.Index) -> pd.DataFrame:
    """For each trace, how many of these grades were answers, failures and flags."""
    grades = grades[~grades["status"].isin([status.value for status in UNANSWERED])]
    counts = {"draws": 1, "failed": grades["status"] != Status.OK, "flagged": successes(judge, grades).eq(1)}
    by_trace = pd.DataFrame(counts, grades.index).groupby(grades["trace_id"]).sum()
    return by_trace.reindex(trace_ids, fill_value=0).astype(int)
