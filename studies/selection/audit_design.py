"""An audit as the design behind people's labels: how far it has come, and its inclusion probabilities."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from graders.errors import InputError, listing
from graders.grade import Status
from studies.caveats import warning
from studies.columns import among
from studies.selection.derived import grades_of, stored_raters
from studies.selection.ratings import Ratings, graded_together
from studies.selection.selection import Selection, strata_missed
from studies.store import Store, audits
from studies.store.queues import skipped_traces
from studies.store.raters import PEOPLE
from studies.text import count

ENDED_EARLY = (
    "Not representative: an audit of probes shows flagged attempts first and ends a probe at its first "
    "success, so its labels are no random sample of traces. Draw one with study.audit(rater, n)."
)


def answered_at_random(ratings: Ratings) -> pd.Index:
    """The traces that a rater has answered for, less those that a queue picked for their verdicts."""
    answered: pd.Index = pd.Index(ratings.grades["trace_id"][ratings.grades["caveat"].isna()])
    return answered.unique()


def audit_behind(
    store: Store, names: Sequence[str], ratings: Sequence[Ratings], covered: pd.Index, more_than: int
) -> str | None:
    """Of these audits, the one that explains most of what was graded at random, and `more_than` traces."""
    if not names:
        return None
    random = _graded_at_random(ratings)
    random = random[among(random, covered)]
    held = {name: int(_reached(store, name, ratings)[1].index.isin(random).sum()) for name in names}
    name = max(names, key=held.__getitem__)
    inside = random.isin(audits.audit_order(store, name))
    if held[name] > more_than and (inside.mean() >= 0.5 if _by_people(store, ratings) else inside.all()):
        return name
    return None


def could_be_drawn(store: Store, selection: Selection, name: str) -> Selection:
    """The part of a selection that an audit stands for: its filter, and the traces present at its draw."""
    where = audits.get_audit(store, name).design["where"] or {}
    selection = replace(selection.filtered(where), where={**where, **(selection.where or {})})
    added = audits.added_since(store, name)
    late = sum(int(among(rows.index, added).sum()) for rows in (selection.corpus, selection.unanswered))
    return replace(selection.without(added), late=selection.late + late) if late else selection


def as_sample(store: Store, selection: Selection, name: str, ratings: Sequence[Ratings]) -> Selection:
    """The audit's traces, as far as its order is unbroken, weighted by inverse inclusion probability.

    `selection` is the sample that it was drawn from, and `ratings` hold every grade of the raters.
    """
    frame, reached = _reached(store, name, ratings)
    if reached.empty:
        raise InputError(
            f'Audit "{name}" has no labels yet. Start with study.queue("{name}", audit="{name}").'
        )
    selection = could_be_drawn(store, selection, name)
    traces = selection.traces[among(selection.traces.index, reached.index)]
    traces = traces.assign(weight=reached["weight"] / reached["chance"], stratum=reached["stratum"])
    if reached["place"].duplicated().any() and not reached.index.isin(list(_done(store, ratings))).all():
        traces = traces.assign(caveat=traces["caveat"].astype("str").fillna(ENDED_EARLY))
    labelled = reached[reached.index.isin(_graded_at_random(ratings))]
    so_far = progress(name, frame, reached)
    remarks = [
        so_far if len(reached) >= frame["drawn"].sum() else warning(so_far),
        _uncovered(frame, labelled),
    ]
    by_people = [each for each in ratings if _is_of_people(store, each)]
    if outside := len({trace for each in by_people for trace in each.trace_ids.difference(reached.index)}):
        remarks.append(
            warning(
                f"Left out: {count(outside, 'labelled trace')} outside that part of the audit. "
                f'To take them in, without its weights, use sample="{selection.sample}".'
            )
        )
    skipped = traces.index.intersection(pd.Index(sorted(skipped_traces(store)), dtype="str"))
    with_skips = tuple(
        (_unsettled_where_skipped(each, skipped) if _is_of_people(store, each) else each).on(traces.index)
        for each in selection.ratings
    )
    # The verdicts' shares are themselves estimates, so resampling must not fix the sizes of these strata.
    return replace(
        selection,
        traces=traces,
        ratings=with_skips,
        sample=name,
        whole_strata=False,
        remarks=tuple(filter(None, remarks)),
    )


def _unsettled_where_skipped(ratings: Ratings, skipped: pd.Index) -> Ratings:
    """People skip the hard traces, so those get bounds, as their open disagreements do."""
    open_ids = skipped.difference(pd.Index(ratings.grades["trace_id"]))
    if open_ids.empty:
        return ratings
    added = grades_of(pd.Series(None, open_ids, dtype="str"), Status.UNSETTLED)
    grades = pd.concat([ratings.grades, added.astype({"caveat": "str"})], ignore_index=True)
    return replace(ratings, grades=grades)


def weights_if_drawn(store: Store, selection: Selection) -> pd.DataFrame | None:
    """Where the sample is an audit: the stratum of each trace that it could draw, and what it would weigh.

    The weight is missing in a stratum of which the selection has no trace.
    """
    if audits.named_as_sample(store, selection.sample) is None:
        return None
    frame = audits.read_frame(store, selection.sample)
    frame = frame[among(frame.index, selection.corpus.index)]
    factors = (selection.traces["weight"] / frame["weight"]).groupby(frame["stratum"]).max()
    return frame[["stratum"]].assign(weight=frame["weight"] * frame["stratum"].map(factors))


def without_audit_weights(
    store: Store, selection: Selection, ratings: Sequence[Ratings], covered: pd.Index
) -> Selection:
    """Put a caveat on the traces that an audit oversampled, where its weights are not in use."""
    caveats = selection.traces["caveat"].astype("str")
    for name, audit in audits.all_audits(store).items():
        picked = covered.intersection(pd.Index(audits.audit_order(store, name)))
        if audit.design["allocation"] != "proportional" and (
            _by_people(store, ratings) or len(picked) == len(covered)
        ):
            caveats[caveats.index.isin(picked) & caveats.isna()] = (
                f'Some of these traces were picked by audit "{name}", which leans toward rare verdicts, but '
                f'the figures are not weighted by its chances. For that, use sample="{name}".'
            )
    return replace(selection, traces=selection.traces.assign(caveat=caveats))


def progress(name: str, frame: pd.DataFrame, reached: pd.DataFrame) -> str:
    drawn, so_far = frame["place"][frame["drawn"]].nunique(), reached["place"].nunique()
    done = f"all {drawn:,}" if so_far == drawn else f"the first {so_far:,} of {drawn:,}"
    done += " probes" if frame["place"].duplicated().any() else ""
    return f'Audit "{name}" counts as far as its random order is unbroken: {done}, weighted by their chances.'


def _uncovered(frame: pd.DataFrame, labelled: pd.DataFrame) -> str | None:
    missed, share = strata_missed(frame, labelled)
    return f"Verdicts not audited yet, {share:.1%} of the corpus: {listing(missed)}." if missed else None


def _reached(store: Store, name: str, ratings: Sequence[Ratings]) -> tuple[pd.DataFrame, pd.DataFrame]:
    frame = audits.read_frame(store, name)
    return frame, audits.reached(frame, _done(store, ratings))


def _done(store: Store, ratings: Sequence[Ratings]) -> set[str]:
    # Annotators share an audit's traces, so a trace that another one took does not break the order.
    return audits.looked_at(store) | skipped_traces(store) | set(_graded_at_random(ratings))


def _by_people(store: Store, ratings: Sequence[Ratings]) -> bool:
    return any(_is_of_people(store, each) for each in ratings)


def _is_of_people(store: Store, ratings: Ratings) -> bool:
    """An annotator, the settled labels, or a majority of annotators."""
    rater = ratings.rater
    voters = stored_raters(store, rater) if rater.kind == "majority" else [rater]
    return all(each.kind in PEOPLE for each in voters)


def _graded_at_random(ratings: Sequence[Ratings]) -> pd.Index:
    return graded_together([answered_at_random(each) for each in ratings] or [pd.Index([], dtype="str")])
