"""A swap as people would find it: each side's verdicts, corrected with its own audited traces."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from typing import Self

import numpy as np
import pandas as pd

from graders.scale import Success, success_in_words, tells_partial
from studies.analyses.comparison.sides import BROAD, Pair, weights_of
from studies.caveats import warning
from studies.columns import among
from studies.selection import audit_design
from studies.selection.audit_labels import read_labels
from studies.selection.ratings import Ratings, load_ratings
from studies.selection.selecting import select
from studies.selection.selection import Selection
from studies.selection.stopping import Stopping
from studies.selection.successes import counting_like_judge
from studies.stats import Estimate, Significance
from studies.stats.corrected import (
    Audited,
    Draws,
    corrected_draws,
    difference_in,
    interval_of,
    with_resamples,
)
from studies.stats.design import Design
from studies.stats.inputs import Floats, Mask
from studies.store import Store, audits, samples
from studies.store.grades import traces_graded
from studies.store.raters import all_raters

_CHANGE = "difference of prediction-powered rates"
_FIRST_ATTEMPTS = warning(
    "The corrected rates are for one attempt. Where verdicts decided the later ones, they rest on the first."
)


@dataclass(frozen=True, eq=False)
class Correction:
    """For each way of counting a success, `AuditLabels.outcomes` on the traces that an audit stands for.

    The tables also have each trace's `probe_id`, whether it is `new`, and its `share` of its probe's side.
    """

    people: Ratings
    audit: str  # the new side's
    tables: Mapping[str, pd.DataFrame]
    notes: tuple[str, ...]
    trusted: bool = False  # the user named these people, so their labels decide the verdict

    @classmethod
    def find(
        cls,
        store: Store,
        selection: Selection,
        stopping: Stopping,
        pair: Pair,
        trusted: Ratings | None,
        success: Success,
    ) -> Self | None:
        """From the labels of the `trusted` rater, or else anyone's, if they are an audit of the new side."""
        orders = {name: pd.Index(audits.audit_order(store, name)) for name in audits.audit_names(store)}
        if not orders:
            return None
        ids = [pd.Index(side.answered["trace_id"]) for side in pair]
        # The judge decided which later attempts exist, so a rate over them would move with its errors.
        random = stopping.random_trials(selection)
        notes = [_FIRST_ATTEMPTS] if among(ids[0].append(ids[1]), stopping.later).any() else []
        others = _reference_raters(store, selection.ratings[0], orders)
        for people in chain([trusted] if trusted else [], others):
            labelled = audit_design.answered_at_random(people)
            if among(ids[0].append(ids[1]), labelled).all():
                continue
            behind = [_audit_of(labelled[among(labelled, own)], orders) for own in ids]
            counted = counting_like_judge(people, success)
            if behind[1] is not None and (found := cls._read(store, random, pair, counted, behind)):
                return replace(found, notes=(*found.notes, *notes), trusted=people is trusted)
        return None

    @classmethod
    def _read(
        cls, store: Store, selection: Selection, pair: Pair, people: Ratings, behind: list[str | None]
    ) -> Self | None:
        sides = [side.answered.assign(new=new, audit=behind[new]) for new, side in enumerate(pair)]
        traces = pd.concat(sides).drop_duplicates("trace_id", keep="last").set_index("trace_id")
        endings = ["", *[BROAD] * all(tells_partial(each.scale) for each in (selection.ratings[0], people))]
        parts: dict[str, list[pd.DataFrame]] = {ending: [] for ending in endings}
        notes: list[str] = []
        for name, own in traces.groupby("audit"):
            part = selection.within(own.index[among(own.index, _covered(store, str(name)))]).applicable()
            labels = read_labels(store, part, people, str(name))
            notes += labels.notes
            for ending in endings:
                parts[ending].append(labels.outcomes(part.ratings[0], broad=ending == BROAD))
        tables = {ending: pd.concat(each) for ending, each in parts.items()}
        kept = traces.loc[tables[""].index, ["probe_id", "new"]].assign(share=weights_of(traces))
        kept["share"] /= kept.groupby(["probe_id", "new"])["share"].transform("sum")
        if not tables[""]["human"][kept["new"] == 1].notna().any():
            return None
        tables = {ending: table.join(kept.fillna({"share": 0})) for ending, table in tables.items()}
        return cls(people, str(behind[1]), tables, tuple(dict.fromkeys(notes)))

    @property
    def has_both_sides(self) -> bool:
        table = self.tables[""]
        return bool(table["new"][table["human"].notna()].nunique() == 2)

    def errors(self) -> tuple[Mask, Floats]:
        """Whether the judge was wrong on each audited trace, and that trace's weight."""
        table = self.tables[""]
        known = (table["judge"].notna() & table["least"].eq(table["most"])).to_numpy()
        wrong = np.any([each["judge"] != each["human"] for each in self.tables.values()], axis=0)
        return wrong[known], (table["share"] * table["factor"]).to_numpy()[known]

    def estimates(self, probes: pd.DataFrame) -> Iterator[tuple[str, Estimate]]:
        """On some probes, which have a weight and a cluster. One bootstrap of clusters serves both sides."""
        for ending, table in self.tables.items():
            rows = table[among(table["probe_id"], probes.index)]
            if self.has_both_sides:
                rows = rows[rows.groupby("probe_id")["new"].transform("nunique") == 2]
            of = probes.loc[rows["probe_id"]]
            weights = rows["share"].to_numpy() * of["weight"].to_numpy()
            design, kept = Design.of(len(rows), weights, None, of["cluster"].to_numpy()).observed(weights > 0)
            for name, estimate in self._estimates(with_resamples(design), rows[kept]):
                yield name + ending, estimate

    def _estimates(self, design: Design, rows: pd.DataFrame) -> Iterator[tuple[str, Estimate]]:
        items, is_new = Audited.of(rows), rows["new"].to_numpy() == 1
        old, new = _sides(design, items, is_new)
        judged = [_judge_draws(design, items.judge, is_new == side) for side in (False, True)]
        if not self.has_both_sides:
            yield "corrected_new_rate", interval_of(design, new)
            yield "missed_on_new", difference_in(design, judged[1], new, "corrected less uncorrected rate")
            return
        yield "corrected_old_rate", interval_of(design, old)
        yield "corrected_new_rate", interval_of(design, new)
        change = difference_in(design, old, new, _CHANGE)
        if not np.isnan(change.value):
            apparent = difference_in(design, judged[0], judged[1], "paired difference")
            judges_part = difference_in(
                design, new - old, judged[1] - judged[0], "apparent less corrected change"
            )
        else:
            apparent = judges_part = change
        yield "apparent_change", apparent
        yield "model_part", change
        yield "instrument_part", replace(judges_part, n=change.n)
        if items.unlabelled.any():
            old, new = _sides(design, items.at_worst(1), is_new)
            yield "model_part_if_unlabelled_succeed", difference_in(design, old, new, _CHANGE)


def rise_p_value(change: Estimate) -> float:
    """One-sided, for a difference from `Correction.estimates`."""
    return change.p_value / 2 if isinstance(change, Significance) and change.value > 0 else 1.0


def _sides(design: Design, items: Audited, is_new: Mask) -> Iterator[Draws]:
    """The corrected rates of the old side and of the new."""
    return (corrected_draws(design, items, is_new == side, stream=side) for side in (False, True))


def _judge_draws(design: Design, verdicts: Floats, within: Mask) -> Draws:
    """The judge's own rate under the same resamples."""
    valid = within & ~np.isnan(verdicts)
    if not valid.any():
        return Draws.none()
    columns = np.column_stack([np.where(valid, verdicts, 0), valid])
    hits, total = np.vstack([design.means(columns), design.resample(columns)]).T
    rates = hits / total
    return Draws(float(rates[0]), rates[1:], rates[1:], int(valid.sum()), None)


def _reference_raters(store: Store, judge: Ratings, orders: Mapping[str, pd.Index]) -> Iterator[Ratings]:
    """The settled labels, and any imported rater that is small enough to be an audit's labels."""
    graded, drawn = traces_graded(store), sum(map(len, orders.values()))
    for kind in ("settled", "imported"):
        for name, rater in all_raters(store).items():
            fits = 0 < graded.get(name, 0) <= (drawn if kind == "imported" else np.inf)
            if rater.kind == kind and name != judge.rater.name and fits and success_in_words(rater.scale):
                yield load_ratings(store, name)


def _audit_of(labelled: pd.Index, orders: Mapping[str, pd.Index]) -> str | None:
    """The audit that drew most of these traces, if one drew at least half."""
    held = {name: int(among(labelled, order).sum()) for name, order in reversed(list(orders.items()))}
    name = max(held, key=held.__getitem__)
    return name if held[name] and 2 * held[name] >= len(labelled) else None


def _covered(store: Store, name: str) -> pd.Index:
    """The traces that had a chance to be in an audit."""
    design = audits.get_audit(store, name).design
    if design["sample"] == samples.ALL:
        return audits.read_frame(store, name).index
    drawn_from = select(store, [], sample=design["sample"], later_filters=[design["where"]])
    return audit_design.could_be_drawn(store, drawn_from, name).corpus.index
