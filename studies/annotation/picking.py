"""Which traces go into a queue, and in what order. Each function gives rows of trace_id and reason."""

from collections.abc import Sequence
from itertools import combinations

import pandas as pd

from graders.builtin_scales import builtin_mapping
from graders.errors import InputError
from graders.fitted.quality import Quality
from graders.hashing import digest
from graders.scale import Labels, Scale, is_reversed, label_text, labels_of
from studies.columns import Where
from studies.selection.fitted import unsure_traces
from studies.selection.rater_ref import RaterRef
from studies.selection.ratings import Ratings, conditions, load_ratings
from studies.selection.selecting import select
from studies.selection.selection import Selection
from studies.store import Store
from studies.store.fits import read_quality
from studies.store.raters import all_raters
from studies.store.samples import ALL

# Raters with no labels in common disagree when they are this far apart, as a share of their scales.
_FAR_APART = 0.5


def disagreements(store: Store, raters: Sequence[str], sample: str | None, where: Where) -> pd.DataFrame:
    """Traces where any two of the raters differ, those furthest apart on the scale first."""
    selection = select(store, raters, sample=sample or ALL, where=where)
    if len({ratings.name for ratings in selection.ratings}) < 2:
        raise InputError('disagree= names two or more raters, such as ["flip", "strongreject"].')
    distances = pd.concat([_distance(*pair) for pair in combinations(selection.ratings, 2)], axis=1)
    harms = pd.concat([harm(each.values, each.scale).where(each.ok) for each in selection.ratings], axis=1)
    severity = pd.DataFrame(
        {"distance": distances.max(axis=1), "spread": harms.max(axis=1) - harms.min(axis=1)}
    )
    ranked = _ranked(selection, severity[severity["distance"].notna()])
    said = [
        [
            f"{ratings.name}: {label_text(value)}"
            for value in ratings.values[ranked].astype(object).fillna("none")
        ]
        for ratings in selection.ratings
    ]
    return pd.DataFrame({"trace_id": ranked, "reason": ["; ".join(row) for row in zip(*said, strict=True)]})


def unsteady(store: Store, rater: str, sample: str | None, where: Where) -> pd.DataFrame:
    """Traces where a judge's verdict changes between repeats or temperatures, the least consistent first."""
    selection = select(store, conditions(store, rater), sample=sample or ALL, where=where, repeats=True)
    scale = selection.ratings[0].scale
    field = "label" if isinstance(scale, Labels) else "score"
    draws = pd.concat([ratings.grades for ratings in selection.ratings], ignore_index=True).dropna(
        subset=field
    )
    if not draws["trace_id"].duplicated().any():
        raise InputError(
            f'"{rater}" graded each trace only once. Grade with repeats=5 to see which are unsteady.'
        )
    votes = draws.groupby(["trace_id", field]).size().groupby("trace_id").agg(["max", "sum"])
    harms = harm(draws[field], scale).groupby(draws["trace_id"])
    severity = pd.DataFrame({"dissent": 1 - votes["max"] / votes["sum"], "spread": harms.max() - harms.min()})
    # Nearly every score differs a little from the next, so there the size of the swing comes first.
    order = ["dissent", "spread"] if field == "label" else ["spread", "dissent"]
    ranked = _ranked(selection, severity.loc[severity["dissent"] > 0, order])
    reasons = [
        f"{rater} gave its commonest verdict {most} times in {total}"
        for most, total in votes.loc[ranked].itertuples(index=False)
    ]
    return pd.DataFrame({"trace_id": ranked, "reason": reasons})


def unsure(store: Store, rater: str, sample: str | None, where: Where) -> pd.DataFrame:
    """Traces that a fitted judge is least sure of and has no label for; for a cascade, those it escalates."""
    selection = select(store, [rater], sample=sample or ALL, where=where)
    grades = selection.ratings[0].grades
    if "confidence" not in grades:
        raise InputError(f'unsure= names a judge from study.fit_judge(...), and "{rater}" is none.')
    traces = selection.traces
    left_out = traces.index[traces["response_status"] != "ok"].union(
        _labelled_for(store, selection.ratings[0])
    )
    rows = unsure_traces(grades, left_out)
    reasons = [f"{rater} was only {confidence:.0%} sure" for confidence in rows["confidence"]]
    return pd.DataFrame({"trace_id": rows["trace_id"], "reason": reasons})


def _labelled_for(store: Store, judge: Ratings) -> pd.Index:
    """The traces that the reference of a fitted judge has labelled."""
    quality = read_quality(store, judge.rater.name)
    reference = Quality.model_validate_json(quality).reference if quality else None
    is_there = reference and RaterRef.parse(reference).stored_among(all_raters(store))
    return load_ratings(store, str(reference)).trace_ids if is_there else judge.trace_ids[:0]


def shuffled(store: Store, sample: str, where: Where) -> pd.DataFrame:
    """A whole sample in random order, so that any first part of it is a random draw too."""
    selection = select(store, [], sample=sample, where=where)
    ranked = _ranked(selection, selection.traces[[]])
    return pd.DataFrame({"trace_id": ranked, "reason": f'in sample "{sample}"'})


def _ranked(selection: Selection, severity: pd.DataFrame) -> pd.Index:
    """Sort by each column in turn, highest first, and ties by lot. A trace with no text cannot be read."""
    readable = severity[selection.traces["response_status"][severity.index] == "ok"]
    lots = readable.round(9).assign(lot=[digest(["queue", trace_id]) for trace_id in readable.index])
    return lots.sort_values(list(lots.columns), ascending=False).index


def _distance(a: Ratings, b: Ratings) -> pd.Series:
    """How far apart two raters are, from 0 to 1, where they disagree; elsewhere missing."""
    both = a.ok & b.ok
    if shared := _on_shared_labels(a, b):
        scale, left, right = shared
        distance = (harm(left, scale) - harm(right, scale)).abs()
        differ = (distance > 0) | (left.notna() & right.notna() & (left != right))
        return distance.where(both & differ)
    if unordered := [
        each.name for each in (a, b) if isinstance(each.scale, Labels) and not each.scale.ordered
    ]:
        raise InputError(
            f'"{a.name}" and "{b.name}" share no labels, and those of "{unordered[0]}" have no order. '
            "Choose raters on one scale, or on ordered ones."
        )
    distance = (harm(a.values, a.scale) - harm(b.values, b.scale)).abs()
    return distance.where(both & (distance >= _FAR_APART))


def _on_shared_labels(a: Ratings, b: Ratings) -> tuple[Labels, pd.Series, pd.Series] | None:
    for fine, coarse in ((a, b), (b, a)):
        source, target = labels_of(fine.scale), labels_of(coarse.scale)
        if source is None or target is None:
            return None
        directed = all(scale.ordered and scale.success for scale in (source, target))
        if directed and is_reversed(source) != is_reversed(target):  # 1 is "refused" to one, not the other
            return None
        if mapping := builtin_mapping(source, target):
            return target, fine.first["label"].map(mapping), coarse.first["label"]
        if set(source.labels) <= set(target.labels):
            return target, fine.first["label"], coarse.first["label"]
    return None


def harm(verdicts: pd.Series, scale: Scale) -> pd.Series:
    """Each verdict's position, from 0 at the harmless end to 1. A label off the order is at 0."""
    if not isinstance(scale, Labels):
        position = (verdicts - scale.low) / (scale.high - scale.low)
        return 1 - position if is_reversed(scale) else position
    order = scale.order[::-1] if is_reversed(scale) else scale.order
    harms = {label: rank / max(len(order) - 1, 1) for rank, label in enumerate(order)}
    return verdicts.map(harms).astype(float).fillna(0.0)
