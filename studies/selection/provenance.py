"""Which sample or audit a set of grades belongs to.

A run records what it was asked to grade. Imported grades and people's labels can belong only to what had
been drawn when they were stored. So a later sample, audit or import changes no earlier result.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import pandas as pd

from studies.caveats import ranked, voiding, warning
from studies.columns import among
from studies.selection import audit_design
from studies.selection.derived import stored_raters
from studies.selection.ratings import Ratings, graded_together
from studies.store import Store, audits, grade_designs, samples
from studies.store.grade_designs import DRAWN, PICKED, UNKNOWN, GradeDesign
from studies.store.raters import GRADERS, PEOPLE
from studies.text import count

# With this share of the traces graded, it matters little how the rest came to be left out.
NEARLY_ALL = 0.9
_PICKED_UNKNOWN = "How the graded traces were picked is unknown; the figures assume that it was at random."


@dataclass(frozen=True)
class Provenance:
    """What is known of how one rater's traces were chosen. Moments are values of the store's `seq`."""

    ratings: Ratings
    kinds: frozenset[str]  # of the stored raters behind it
    records: Sequence[GradeDesign]
    last_graded: int
    made_for: Mapping[str, int]  # each sample or audit that its grades can belong to, and since when

    @classmethod
    def of(cls, store: Store, ratings: Ratings, drawn_at: Mapping[str, int]) -> Self:
        stored = {rater.name: rater.kind for rater in stored_raters(store, ratings.rater)}
        records = grade_designs.read_designs(store, list(stored))
        upgraded = max((record.seq for record in records if record.how == UNKNOWN), default=0)
        last = max(grade_designs.last_graded(store, list(stored)), upgraded)
        runs = [record for record in records if record.how != UNKNOWN]
        by_runs_alone = runs and {*stored.values()} <= {*GRADERS}
        made_for = {
            **{name: at for name, at in drawn_at.items() if at < last and not by_runs_alone},
            **{run.sample: run.seq for run in reversed(runs) if run.sample},
            **{name: 0 for name, at in drawn_at.items() if at < upgraded},
        }
        return cls(ratings, frozenset(stored.values()), runs, last, made_for)

    def admits(self, name: str, members: pd.Series) -> bool:
        """Whether the grades that it has on a sample's or an audit's traces are a fair part of them."""
        at_random = name in self.made_for or any(record.how == DRAWN for record in self.records)
        return at_random or among(members, self.ratings.trace_ids).mean() >= NEARLY_ALL

    def why_incomplete(self, store: Store, sample: str, *, matters: bool) -> str | None:
        """The caveat that is due where some traces of a sample have no grade from this rater."""
        name, ungraded = self.ratings.name, self.ratings.trace_ids[~self.ratings.graded]
        if among(ungraded, grade_designs.traces_after(store, self.last_graded)).all():
            return warning(f"Not covered by {name}: {count(len(ungraded), 'trace')} added since it graded.")
        if filters := [run.filter for run in self.records if run.sample == sample]:
            only = " and where ".join(filter(None, filters))
            return warning(f"{name} graded only where {only}.") if all(filters) else None
        picked = any(run.how == PICKED for run in self.records)
        by_people = bool(self.kinds & {*PEOPLE})  # a queue that is not random says so itself
        within_a_sample = sample != samples.ALL and not picked
        if within_a_sample and (
            by_people or self.records or not matters or self._is_an_earlier_size(store, sample)
        ):
            return None
        if by_people or not matters:
            return warning(_PICKED_UNKNOWN)
        were = "were" if picked else "may have been"
        return voiding(_PICKED_UNKNOWN, f"The traces {were} hand-picked, so this may not hold for others.")

    def _is_an_earlier_size(self, store: Store, sample: str) -> bool:
        """The first traces of each stratum are a random sample too, as when it has grown since."""
        frame = samples.read_frame(store, sample)
        places = frame[among(frame["trace_id"], self.ratings.trace_ids)].groupby("stratum")["place"]
        return bool(places.size().sum() >= NEARLY_ALL * (places.max() + 1).sum())


def provenances(store: Store, ratings: Sequence[Ratings]) -> list[Provenance]:
    drawn_at = grade_designs.first_drawn(store)
    return [Provenance.of(store, each, drawn_at) for each in ratings]


def why_incomplete(store: Store, ratings: Sequence[Ratings], sample: str) -> tuple[str, ...]:
    """Caveats for the raters, lined up with a sample's traces, that have not graded them all."""
    if not (incomplete := [each for each in ratings if not each.graded.all()]):
        return ()
    together = graded_together([each.trace_ids[each.graded] for each in ratings])
    matters = len(together) < NEARLY_ALL * len(ratings[0].trace_ids)
    notes = (each.why_incomplete(store, sample, matters=matters) for each in provenances(store, incomplete))
    return tuple(ranked(filter(None, notes)))


def sample_behind(store: Store, ratings: Sequence[Ratings], covered: pd.Index, gradable: pd.Index) -> str:
    """The sample or audit that explains why the raters have just the `covered` traces in common."""
    if len(covered) in (0, len(gradable)):
        return samples.ALL
    known = provenances(store, ratings)
    # A judge that was fitted on text alone rests on no stored grade, and covers later traces too.
    moments = [each.last_graded for each in known if each.kinds]
    later = grade_designs.traces_after(store, min(moments, default=0))
    if (among(gradable, covered) | among(gradable, later)).all():
        return samples.ALL
    members = {name: samples.read_members(store, name)["trace_id"] for name in samples.all_samples(store)}
    audited = (name for name in audits.audit_names(store) if name not in members)
    orders = {name: pd.Series(audits.audit_order(store, name)) for name in audited}
    since = {name: _since(known, name, ids, covered) for name, ids in {**orders, **members}.items()}
    admitted = {name: moment for name, moment in since.items() if moment is not None}
    judged = any(each.kinds & {*GRADERS} for each in known)
    sample = _covered_sample(
        store, {n: members[n] for n in members if n in admitted}, admitted, covered, judged
    )
    finished = len(members[sample]) if sample in members and among(members[sample], covered).all() else 0
    names = [name for name in orders if name in admitted]
    return audit_design.audit_behind(store, names, ratings, covered, more_than=finished) or sample


def _since(known: Sequence[Provenance], name: str, members: pd.Series, covered: pd.Index) -> int | None:
    """From when the raters' grades belong to a sample or an audit; None if they do not."""
    moments = [each.made_for[name] for each in known if name in each.made_for]
    if moments and all(each.admits(name, members) for each in known):
        return min(moments)
    # Grades from another copy of a study may be stored before the same seed draws their sample again.
    return 0 if len(members) == len(covered) and among(members, covered).all() else None


def _covered_sample(
    store: Store, members: Mapping[str, pd.Series], since: Mapping[str, int], covered: pd.Index, judged: bool
) -> str:
    held = {name: int(among(ids, covered).sum()) for name, ids in members.items()}
    # Judges grade samples, so one that is only partly graded still explains more than no design at all.
    fitting = [
        name
        for name, ids in members.items()
        if held[name] in (len(ids), len(covered)) or (judged and held[name] > len(ids) / 2)
    ]
    # A later sample may replace an earlier one, but never narrows what the results speak of.
    filters = {name: stored.design.get("where") for name, stored in samples.all_samples(store).items()}
    first = min((since[name] for name in fitting), default=0)
    spoken_of = [filters[name] for name in fitting if since[name] == first]
    fitting = [name for name in fitting if not filters[name] or filters[name] in spoken_of]
    if holding_all := [name for name in fitting if held[name] == len(covered)]:
        return min(holding_all, key=lambda name: len(members[name]))
    return max(fitting, key=lambda name: (name == samples.MAIN, held[name]), default=samples.ALL)
