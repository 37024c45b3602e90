"""People's labels on a random audit, lined up with a judge's verdicts so that they can correct its rate."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from graders.errors import listing
from studies.caveats import warning
from studies.columns import among
from studies.selection import audit_design
from studies.selection.rater_ref import RaterRef
from studies.selection.ratings import NOT_GRADED, Ratings
from studies.selection.selection import Selection
from studies.selection.successes import outcomes_of, successes
from studies.stats.inputs import Codes
from studies.store import Store, audits, queues
from studies.text import count, tallied

_NO_VERDICT = 3  # after miss, partial and success; for a probe, after 0, 1 and more flagged attempts
UNREACHED = _NO_VERDICT + 1  # added to a verdict, where the audit has yet to reach a stratum
PROBE_STRATA = ("none flagged", "one flagged", "several flagged", "none flagged, some with no verdict")


@dataclass(frozen=True, eq=False)
class AuditLabels:
    """What an audit holds so far for the traces of a selection.

    `factors` multiplies each trace's weight: 0 outside the audit, and missing in a stratum that the audit
    has yet to reach. `unread` are the attempts that nobody labelled, since their probe had a success.
    `blocked_by` is a trace that imported labels leave out, and that keeps later ones from counting.
    """

    factors: pd.Series
    human: Ratings | None = None
    unread: pd.Index = field(default_factory=lambda: pd.Index([], dtype="str"))
    notes: tuple[str, ...] = ()
    blocked_by: str | None = None

    def outcomes(self, judge: Ratings, *, broad: bool = False) -> pd.DataFrame:
        """The columns of `stats.corrected.Audited`, by trace_id. An unread attempt gets the judge's word."""
        verdicts = outcomes_of(judge).fillna(_NO_VERDICT)
        flagged = successes(judge, broad=broad).reindex(self.factors.index)
        human = successes(self.human, broad=broad) if self.human else pd.Series(dtype=float)
        human, unread = human.reindex(self.factors.index), among(self.factors.index, self.unread)
        return pd.DataFrame(
            {
                "judge": flagged,
                "human": human.mask(unread, flagged.fillna(0)),
                "least": human.mask(unread, 0),
                "most": human.mask(unread, 1),
                "factor": self.factors.fillna(0),
                "verdict": verdicts + UNREACHED * self.factors.isna(),
                **({"score": judge.first["score"].astype(float)} if judge.rater.kind == "fitted" else {}),
            },
            index=self.factors.index,
        )


def probe_strata(flagged: pd.Series, probes: pd.Series | Codes) -> pd.Series:
    """For each probe, its index in PROBE_STRATA, from the judge's 0/1 outcomes on its attempts."""
    flags, failed = flagged.groupby(probes).sum(), flagged.isna().groupby(probes).any()
    return flags.clip(upper=2).mask(flags.eq(0) & failed, _NO_VERDICT).astype(int)


def audit_for(store: Store, rater: str, unit: str = "trace") -> str | None:
    """The latest audit, preferring first those of this unit and then those drawn for this rater.

    An audit of probes can stand for one of traces, but not the other way round.
    """
    stored = [each for each in audits.all_audits(store).values() if unit in ("trace", each.unit)]
    best = max(
        reversed(stored), key=lambda audit: (audit.unit == unit, drawn_for(audit, rater)), default=None
    )
    return best.name if best else None


def drawn_for(audit: audits.StoredAudit | None, rater: str) -> bool:
    """Whether the audit is stratified by this rater's verdicts."""
    return audit is not None and RaterRef.parse(audit.design["rater"]).name == RaterRef.parse(rater).name


def read_labels(store: Store, selection: Selection, human: Ratings, name: str | None) -> AuditLabels:
    """The labels that `human` gave in an audit. With no `name`, all of theirs count as drawn at random.

    The scale of `human` must say what a success is, and the selection must lie within what the audit stands
    for (`audit_design.could_be_drawn`).
    """
    weights, labelled = selection.traces["weight"], human.trace_ids
    random = audit_design.answered_at_random(human)
    human = replace(human, grades=human.grades[human.grades["caveat"].isna()])
    blocked_by = None
    if name is None:
        factors, unread = pd.Series(among(weights.index, random), weights.index, float), random[:0]
        note = f"The {count(factors.sum(), 'trace')} of {human.name} are taken as drawn at random, as stated."
        awaited = []
    else:
        frame = audits.read_frame(store, name)
        done = among(frame.index, [*queues.skipped_traces(store), *random])
        succeeded = successes(human).reindex(frame.index).eq(1)
        begun = pd.DataFrame({"done": done, "succeeded": succeeded}).groupby(frame["place"])
        finished = begun["done"].transform("all") | begun["succeeded"].transform("any")
        reached = audits.reached(frame, frame.index[finished])
        factors = ((reached["weight"] / reached["chance"]).reindex(weights.index) / weights).fillna(0)
        unreached = frame.index[~frame["stratum"].isin(reached["stratum"].unique())]
        factors[among(weights.index, unreached)] = np.nan
        unread = reached.index.difference(frame.index[done])
        note = audit_design.progress(name, frame, reached)
        unfinished = frame.index[frame["drawn"] & ~done & ~finished]
        waiting = frame.index[frame["drawn"]].intersection(random).difference(reached.index)
        if human.rater.kind == "imported" and (labels := len(waiting.intersection(weights.index))):
            blocked_by, awaited = unfinished[0], [_blocked_note(name, frame, unfinished, labels)]
        else:
            awaited = awaited_in(store, name, frame.index[frame["drawn"] & ~finished])
    used = factors.index[factors > 0]
    human = human.on(used.difference(unread))
    unused = labelled[among(labelled, weights.index)].difference(used.intersection(random))
    notes = [note, *awaited, *_unused_note(len(unused)), *_missing_note(human)]
    return AuditLabels(factors, human, unread, tuple(notes), blocked_by)


def _blocked_note(name: str, frame: pd.DataFrame, unfinished: pd.Index, waiting: int) -> str:
    position = list(frame.index[frame["drawn"]]).index(unfinished[0]) + 1
    others = f" (the first of {len(unfinished):,})" if len(unfinished) > 1 else ""
    return warning(
        f'Not used: {count(waiting, "label")}. Audit "{name}" counts only up to a trace with no answer, and '
        f"its trace {position:,}, {unfinished[0]}, has none{others}. Give it a label, or write "
        '"cannot tell", and import the file again.'
    )


def _unused_note(unused: int) -> list[str]:
    return [f"Not used, as no part of the random audit so far: {count(unused, 'label')}."] if unused else []


def _missing_note(human: Ratings) -> list[str]:
    missing = human.first["status"][~human.ok].replace(NOT_GRADED, "skipped").value_counts()
    kinds = tallied(missing.items())
    return [warning(f"Audited traces with no label, which enter the bounds: {kinds}.")] if kinds else []


def awaited_in(store: Store, name: str, unfinished: Sequence[str] | pd.Index) -> list[str]:
    """Once people have begun on an audit's queue: what its first unfinished trace is waiting for."""
    own = [each.name for each in queues.all_queues(store).values() if each.source.get("audit") == name]
    if not own or not len(unfinished):
        return []
    answered = {each.trace_id for each in queues.read_annotations(store) if each.step == "label"}
    if not answered:
        return []
    holders = [
        person
        for queue in own
        for person, lease in queues.read_leases(store, queue).items()
        if lease.trace_id == unfinished[0] and lease.expires > time.time()
    ]
    if holders:
        state = f"is held for {listing(holders)}, who can label it or be released from it"
    else:
        state = "awaits another annotator" if unfinished[0] in answered else "awaits a label"
    return [warning(f'The next trace of audit "{name}" {state}. No later label counts until it is done.')]
