"""Reading a selection from a study: the raters, their sample or audit, and the filter."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from graders.errors import InputError
from studies.columns import (
    By,
    Where,
    among,
    describe_filter,
    matching,
    named_columns,
    positions,
    refuse_reserved,
    spelled_out,
)
from studies.selection import audit_design
from studies.selection.gate_trials import unnamed_trials, without_trials
from studies.selection.provenance import sample_behind, why_incomplete
from studies.selection.ratings import Ratings, graded_together, load_ratings
from studies.selection.selection import Selection
from studies.selection.unread import Unread
from studies.store import Store, audits, samples
from studies.store.traces import ANSWERED, clusters_of, read_traces


def select(
    store: Store,
    raters: Sequence[str | Ratings],
    *,
    sample: str | None = None,
    where: Where = None,
    by: By = None,
    repeats: bool = False,
    later_filters: Sequence[Where] = (),
) -> Selection:
    """Load raters' first repeats, or with `repeats` all of them, on a sample or on every trace.

    A gate's trials are left out unless their run is named: by `where`, by the filter of the sample or the
    audit, or by one of the `later_filters` that the caller is going to apply.
    """
    with store.reading():
        ratings = tuple(
            load_ratings(store, rater, repeats=repeats) if isinstance(rater, str) else rater
            for rater in raters
        )
        everything = read_traces(store, text=False).set_index("trace_id").sort_index()
        wanted = spelled_out(everything, where)
        matching(everything, wanted)  # a value that no trace has is the filter's fault, not the sample's
        fair = ~unnamed_trials(everything, [wanted, *later_filters])
        gradable = everything.index[fair & everything["response_status"].isin(ANSWERED)]
        covered = graded_together(
            [gradable[among(gradable, each.trace_ids)] for each in ratings] or [gradable]
        )
        name = sample_behind(store, ratings, covered, gradable) if sample is None else sample
        audit = audits.named_as_sample(store, name)
        sample = str(audit.design["sample"]) if audit else name
        drawn_from = (
            {} if sample == samples.ALL else samples.get_sample(store, sample).design.get("where") or {}
        )
        audited_from = audit.design["where"] if audit else None
        everything, left_out = without_trials(everything, wanted, [*later_filters, drawn_from, audited_from])
        columns = named_columns(everything, by)
        refuse_reserved(columns)
        corpus = everything.fillna({"weight": 1.0, "stratum": "", "cluster": clusters_of(everything)})
        traces, late = None, []
        if sample != samples.ALL:
            corpus = corpus[matching(everything, drawn_from)]
            late = corpus.index.intersection(pd.Index(samples.added_since(store, sample))).tolist()
            corpus, traces = _drawn(store, sample, corpus.drop(index=late))
        answered = among(corpus["response_status"], ANSWERED)
        corpus, unanswered = corpus[answered], corpus[~answered]
        # Restoring may show that a trace which a sample drew never had a response.
        traces = corpus if traces is None else traces[among(traces["response_status"], ANSWERED)]
        selection = Selection(
            traces,
            tuple(each.on(traces.index) for each in ratings),
            corpus,
            unanswered,
            sample,
            tuple(columns),
            {**drawn_from, **(where or {})},
            len(late),
            # With weights of the user's own, a sample does not fix the total weight of its strata.
            whole_strata=sample == samples.ALL or bool(everything["weight"].isna().all()),
            left_out=left_out,
            unread=Unread.of(store, ratings, late),
        )
        if audit:
            selection = audit_design.as_sample(store, selection, audit.name, ratings)
        elif not among(traces.index, covered).all():
            selection = audit_design.without_audit_weights(store, selection, ratings, covered)
        selection = selection.filtered(where)
        if not len(selection):
            within = f" with {describe_filter(where)}" if where else ""
            raise InputError(
                f'Sample "{name}" has no answered trace{within}. Widen the filter, or use another sample.'
            )
        if audit:  # it counts only as far as it is labelled
            return selection
        return replace(selection, incomplete=why_incomplete(store, selection.ratings, sample))


def _drawn(store: Store, sample: str, corpus: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    strata = samples.read_frame(store, sample).set_index("trace_id")["stratum"]
    codes, stored = pd.factorize(strata)
    names = pd.array([samples.stratum_name(stratum) for stratum in stored], "str").take(codes)
    corpus = corpus.assign(stratum=names.take(positions(corpus.index, strata.index), allow_fill=True))
    members = samples.read_members(store, sample)
    rows = positions(corpus.index, members["trace_id"])
    traces, inclusion = corpus[rows >= 0], members["chance"].to_numpy()[rows[rows >= 0]]
    return corpus, traces.assign(weight=traces["weight"] / inclusion)
