"""Stored audits: traces or probes in a random order, any beginning of which is a stratified sample."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from graders.errors import InputError, listing
from studies.columns import among
from studies.store import history, samples
from studies.store.database import IN_LIST, Store
from studies.store.raters import PEOPLE


@dataclass(frozen=True)
class StoredAudit:
    name: str
    design: Mapping[str, Any]  # rater, sample, where, allocation and seed; by, unit and success if given
    sizes: list[int]  # every size that it was drawn at or grown to

    @property
    def size(self) -> int:
        return max(self.sizes)

    @property
    def unit(self) -> str:
        """What is drawn, and what `size` counts: "trace" or "probe"."""
        return str(self.design.get("unit", "trace"))


def all_audits(store: Store) -> dict[str, StoredAudit]:
    rows = samples.read_draws(store, "audits")
    return {name: StoredAudit(name, json.loads(design), sizes) for name, design, sizes in rows}


def all_designs(store: Store) -> dict[str, Mapping[str, Any]]:
    """The arguments of each audit and sample."""
    of_samples = {name: each.design for name, each in samples.all_samples(store).items()}
    return {name: each.design for name, each in all_audits(store).items()} | of_samples


def audit_names(store: Store) -> list[str]:
    return list(all_audits(store))


def named_as_sample(store: Store, name: str) -> StoredAudit | None:
    """The audit that `sample=name` stands for, unless a sample has that name."""
    if name == samples.ALL or name in samples.all_samples(store):
        return None
    return all_audits(store).get(name)


def members(store: Store, name: str) -> list[str]:
    """The ids of the traces in the sample or the audit that `sample=name` stands for."""
    if named_as_sample(store, name):
        return audit_order(store, name)
    return samples.read_members(store, name)["trace_id"].tolist()


def stratum_parts(stratum: str, by: Collection[str]) -> list[str]:
    """The verdict and the values of `by`. Only the verdict may have the separator in it."""
    return stratum.rsplit(samples.BETWEEN, len(by))


def get_audit(store: Store, name: str) -> StoredAudit:
    audits = all_audits(store)
    if name not in audits:
        raise InputError(
            f'This study has no audit "{name}". Its audits: {listing(audits)}. '
            f'Draw it with study.audit(rater, n, name="{name}").'
        )
    return audits[name]


def add_frame(store: Store, name: str, frame: pd.DataFrame) -> None:
    """Record trace_id, stratum, weight, place and turn for every trace that a new audit can draw."""
    store.insert("audit_frames", frame.assign(audit=name))


def set_size(store: Store, name: str, design: Mapping[str, Any], size: int) -> None:
    store.insert("audits", pd.DataFrame([{"name": name, "design": json.dumps(design), "size": size}]))


def reweigh(store: Store, weights: str, after_seq: int = 0) -> None:
    """Follow a change in the traces' own weights, which are a factor of those in the frames.

    The query `weights` gives each trace_id, what its weight `was` and what it is `now`.
    """
    history.update(
        store,
        "audit_frames",
        f"""
        SELECT seq, weight * now / coalesce(was, 1) AS weight
        FROM audit_frames JOIN ({weights}) USING (trace_id) WHERE now <> coalesce(was, 1) AND seq > ?
        """,
        [after_seq],
    )


def read_frame(store: Store, name: str) -> pd.DataFrame:
    """Every trace that the audit could draw, in its order: stratum, weight, place and drawn, by trace_id.

    In an audit of probes, the attempts of a probe share their place.
    """
    with store.reading():
        return store.frame(
            """
            SELECT trace_id, stratum, weight, place, place < ? AS drawn
            FROM audit_frames WHERE audit = ? ORDER BY place, turn
            """,
            [get_audit(store, name).size, name],
            remember=True,
        ).set_index("trace_id")


def audit_order(store: Store, name: str) -> list[str]:
    """The ids of the drawn traces, in the order in which they are to be labelled."""
    frame = read_frame(store, name)
    return list(frame.index[frame["drawn"]])


def added_since(store: Store, name: str) -> list[str]:
    """The ids of the traces that came after an audit's first draw, and so had no chance to be in it."""
    return samples.added_since(store, name, "audits")


def reached(frame: pd.DataFrame, done: Collection[str]) -> pd.DataFrame:
    """The rows of `read_frame` before the first place with no trace done, each with its `chance`.

    Whoever labels the easy traces first would otherwise pick the sample.
    """
    begun = frame["place"].isin(frame["place"][among(frame.index, list(done))])
    unbroken = frame[(frame["drawn"] & begun).cummin()]
    sizes, populations = (rows.groupby("stratum")["place"].nunique() for rows in (unbroken, frame))
    return unbroken.assign(chance=unbroken["stratum"].map(sizes / populations).astype(float))


def looked_at(store: Store) -> set[str]:
    """The traces that an annotator has answered for, outside the queues that are not random."""
    rows = store.rows(
        f"""
        SELECT DISTINCT trace_id FROM current_grades
        WHERE caveat IS NULL AND rater IN (SELECT name FROM raters WHERE kind IN {PEOPLE})
        """,
        remember=True,
    )
    return {trace_id for (trace_id,) in rows}


def imported_for(store: Store, name: str) -> list[str]:
    """The imported raters that have graded traces of this audit and no others, the fullest first."""
    return store.column(
        f"""
        SELECT rater FROM grades WHERE rater IN (SELECT name FROM raters WHERE kind = 'imported')
        GROUP BY rater HAVING bool_and(trace_id {IN_LIST})
        ORDER BY count(DISTINCT trace_id) DESC, rater
        """,
        [audit_order(store, name)],
    )
