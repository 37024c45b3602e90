"""Annotation queues, what people did in them, and who holds which trace."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import pandas as pd

from graders.scale import Scale, scale_from_dict, scale_to_dict
from studies.store.database import Store
from studies.store.removing import names_of

Step = Literal["label", "skip", "adjudicate"]


@dataclass(frozen=True)
class StoredQueue:
    name: str
    source: Mapping[str, Any]
    caveat: str | None
    scale: Scale
    suffix: str
    definitions: Mapping[str, str]
    policy: str
    annotators: int
    lease_minutes: float

    @property
    def random(self) -> bool:
        return self.caveat is None


class Revision(NamedTuple):
    """What an owner can change in a queue. `examples` is by label or score."""

    instructions: str
    examples: Mapping[str, str]
    closed: bool


class Annotation(NamedTuple):
    queue: str
    trace_id: str
    person: str
    step: Step
    label: str | None = None
    score: float | None = None
    note: str = ""
    saw_judges: bool = False

    @property
    def verdict(self) -> str | float | None:
        return self.score if self.label is None else self.label


class Lease(NamedTuple):
    trace_id: str
    expires: float


def all_queues(store: Store) -> dict[str, StoredQueue]:
    rows = store.rows("SELECT * EXCLUDE (seq) FROM queues ORDER BY seq")
    return {
        name: StoredQueue(
            name,
            json.loads(source),
            caveat,
            scale_from_dict(json.loads(scale)),
            suffix,
            json.loads(words),
            *rest,
        )
        for name, source, caveat, scale, suffix, words, *rest in rows
    }


def add_queue(store: Store, queue: StoredQueue) -> None:
    as_json = {"source": queue.source, "scale": scale_to_dict(queue.scale), "definitions": queue.definitions}
    row = vars(queue) | {field: json.dumps(value) for field, value in as_json.items()}
    store.insert("queues", pd.DataFrame([row]))


def revise_queue(
    store: Store,
    queue: str,
    *,
    instructions: str | None = None,
    examples: Mapping[str, str] | None = None,
    closed: bool | None = None,
) -> None:
    """None leaves a value as it was."""
    store.execute(
        "INSERT INTO queue_revisions (queue, instructions, examples, closed) VALUES (?, ?, ?, ?)",
        [queue, instructions, None if examples is None else json.dumps(examples), closed],
    )


def read_revision(store: Store, queue: str) -> Revision:
    """The latest of each value by its time, which holds across a merge too."""
    ((instructions, examples, closed),) = store.rows(
        """
        SELECT arg_max(instructions, place), arg_max(examples, place), arg_max(closed, place)
        FROM (SELECT *, row_number() OVER (ORDER BY revised_at, seq) AS place FROM queue_revisions)
        WHERE queue = ?
        """,
        [queue],
    )
    return Revision(instructions or "", json.loads(examples or "{}"), bool(closed))


def add_queue_traces(store: Store, queue: str, rows: pd.DataFrame) -> None:
    """Record rows of place, trace_id and reason."""
    store.insert("queue_traces", rows.assign(queue=queue))


def read_queue_traces(store: Store) -> dict[str, list[str]]:
    """Each queue's trace ids, in the order in which they are handed out."""
    return dict(store.rows("SELECT queue, list(trace_id ORDER BY place) FROM queue_traces GROUP BY queue"))


def read_reasons(store: Store, queue: str) -> pd.DataFrame:
    return store.frame("SELECT trace_id, reason FROM queue_traces WHERE queue = ? ORDER BY place", [queue])


def add_annotation(store: Store, annotation: Annotation) -> None:
    store.execute("INSERT INTO annotations VALUES (DEFAULT, ?, ?, ?, ?, ?, ?, ?, ?, DEFAULT)", annotation)


def read_annotations(store: Store) -> list[Annotation]:
    """In the order of their times, which holds across a merge too."""
    rows = store.rows(f"SELECT {', '.join(Annotation._fields)} FROM annotations ORDER BY given_at, seq")
    return [Annotation(*row) for row in rows]


def read_history(store: Store, queue: str) -> pd.DataFrame:
    """Every step on a queue's traces, also those taken in another queue on its scale."""
    return store.frame(
        """
        SELECT trace_id, person, step, label, score, note, queue, given_at FROM annotations
        WHERE trace_id IN (SELECT trace_id FROM queue_traces WHERE queue = $1)
            AND queue IN (SELECT name FROM queues WHERE suffix = (SELECT suffix FROM queues WHERE name = $1))
        ORDER BY given_at, seq
        """,
        [queue],
    )


def median_seconds(store: Store, queue: StoredQueue) -> dict[str, float]:
    """Each person's median time from being handed a trace to their first answer for it."""
    rows = store.rows(
        """
        WITH answers AS (
            SELECT person, trace_id, min(seq) AS seq, epoch(min(given_at)) AS given FROM annotations
            WHERE queue = $1 AND step = 'label' GROUP BY ALL
        ), handed AS (
            SELECT person, trace_id, seq, expires - 60 * $2 AS shown FROM leases
            WHERE queue = $1 AND expires > 0
        )
        SELECT person, median(greatest(given - shown, 0))
        FROM answers ASOF JOIN handed USING (person, trace_id, seq) GROUP BY person
        """,
        [queue.name, queue.lease_minutes],
    )
    return dict(rows)


def skipped_traces(store: Store) -> set[str]:
    """The traces that someone has skipped, whether or not they were labelled later."""
    return set(store.column("SELECT trace_id FROM annotations WHERE step = 'skip'"))


def add_lease(store: Store, queue: str, person: str, lease: Lease) -> None:
    store.execute("INSERT INTO leases VALUES (DEFAULT, ?, ?, ?, ?)", [queue, person, *lease])


def read_leases(store: Store, queue: str) -> dict[str, Lease]:
    """Each person's latest lease, which may have expired or been fulfilled."""
    rows = store.rows(
        """
        SELECT person, arg_max(trace_id, seq), arg_max(expires, seq)
        FROM leases WHERE queue = ? GROUP BY person
        """,
        [queue],
    )
    return {person: Lease(*lease) for person, *lease in rows}


def read_people(store: Store) -> list[str]:
    """Everyone who was invited, or has begun to annotate."""
    return sorted(names_of(store, "person"))
