"""Taking things out of a study, and keeping the designs true of what remains."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from studies.store import history
from studies.store.catalogue import HOMES, TABLES, Thing, naming
from studies.store.database import IN_LIST, OF_CONDITION, Store
from studies.store.raters import PEOPLE
from studies.store.rewriting import distinct

_NOT_QUEUED = "(queue, trace_id) NOT IN (SELECT (queue, trace_id) FROM queue_traces)"


class Holdings(NamedTuple):
    """What a study holds. `grades` is by rater, with what they cost, and `labels` by person."""

    traces: int
    grades: dict[str, tuple[int, float]]
    labels: dict[str, int]

    def minus(self, other: "Holdings") -> "Holdings":
        """The difference, without the raters and people who have as many in both."""
        grades = {}
        for rater in self.grades | other.grades:
            now, was = self.grades.get(rater, (0, 0.0)), other.grades.get(rater, (0, 0.0))
            if now[0] != was[0]:
                grades[rater] = (now[0] - was[0], now[1] - was[1])
        labels = {
            person: grown
            for person in self.labels | other.labels
            if (grown := self.labels.get(person, 0) - other.labels.get(person, 0))
        }
        return Holdings(self.traces - other.traces, grades, labels)


def holdings(store: Store, rows_of: Callable[[str], str] = str) -> Holdings:
    """`rows_of` gives the SQL to count in place of each table."""
    raters = f"(FROM raters UNION ALL BY NAME FROM {rows_of('raters')})"
    grades = store.rows(
        f"""
        SELECT rater, count(*), coalesce(sum(cost), 0)
        FROM (FROM {rows_of("grades")} UNION ALL BY NAME FROM {rows_of("side_grades")})
        WHERE rater NOT IN (SELECT name FROM {raters} WHERE kind IN {PEOPLE}) GROUP BY rater
        """
    )
    labels = store.rows(
        f"SELECT person, count(*) FROM {rows_of('annotations')} WHERE step <> 'skip' GROUP BY 1"
    )
    (traces,) = store.column(f"SELECT count(*) FROM {rows_of('traces')}")
    return Holdings(traces, {rater: (number, cost) for rater, number, cost in grades}, dict(labels))


def names_of(store: Store, thing: Thing) -> set[str]:
    columns = HOMES.get(thing) or naming(thing)
    return {name for table, column in columns for name in distinct(store, table, column)}


def delete_among(store: Store, table: str, column: str, values: Collection[str]) -> int:
    return history.delete(store, table, f'"{column}" {IN_LIST}', [list(values)]) if values else 0


def delete_named(store: Store, thing: Thing, names: Collection[str]) -> None:
    """Take out every row that names one of these."""
    for table, column in naming(thing):
        delete_among(store, table, column, names)


def delete_temperature(store: Store, rater: str, temperature: float | None) -> None:
    for table, declared in TABLES.items():
        if {"rater", "temperature"} <= set(declared.columns):
            history.delete(store, table, OF_CONDITION, [rater, temperature])


def delete_answers(store: Store, person: str, suffix: str) -> None:
    """Take out what a person did in the queues that ask one question."""
    own = "person = ? AND queue IN (SELECT name FROM queues WHERE suffix = ?)"
    for table in ("annotations", "leases"):
        history.delete(store, table, own, [person, suffix])


def hand_over_labels(store: Store, leaving: Collection[str]) -> None:
    """A label stays where a remaining queue asks the same question of the same trace."""
    history.update(
        store,
        "annotations",
        """
        SELECT annotations.seq, arg_min(heir.name, heir.seq) AS queue
        FROM annotations
        JOIN queues own ON own.name = annotations.queue
        JOIN queues heir ON heir.suffix = own.suffix
        JOIN queue_traces held ON held.queue = heir.name AND held.trace_id = annotations.trace_id
        WHERE list_contains($1, own.name) AND NOT list_contains($1, heir.name) GROUP BY ALL
        """,
        [list(leaving)],
    )


def delete_unqueued(store: Store) -> None:
    """Take out the answers for traces that their queue no longer holds."""
    for table in ("annotations", "leases"):
        history.delete(store, table, _NOT_QUEUED)


def shrink_designs(store: Store) -> None:
    """After traces left, count each stratum anew.

    Its drawn traces are still a simple random sample of what remains of it, with a new weight. An audit
    gets its inclusion probabilities from its frame, so only the weights from its sample change: those
    for the size that the sample had at the audit's draw, which they tell.
    """
    with store.writing() as connection:
        connection.execute(
            """
            CREATE OR REPLACE TEMP TABLE recounted AS
            SELECT strata.seq, sample, stratum, strata.population AS was_population, strata.size AS was_size,
                count(place) AS population, count(place) FILTER (place < strata.size) AS size
            FROM sample_strata strata LEFT JOIN sample_frames USING (sample, stratum) GROUP BY ALL
            """
        )
        history.update(
            store,
            "audit_frames",
            """
            SELECT audited.seq, arg_min(
                audited.weight * (population * was_size / (size * was_population)),
                abs(audited.weight - coalesce(traces.weight, 1) * was_population / was_size)
            ) AS weight
            FROM audit_frames audited JOIN traces USING (trace_id)
            JOIN (SELECT DISTINCT name AS audit, design ->> 'sample' AS sample FROM audits) USING (audit)
            JOIN sample_frames frames USING (sample, trace_id)
            JOIN recounted ON recounted.sample = frames.sample AND recounted.stratum = frames.stratum
            WHERE size > 0 GROUP BY audited.seq
            """,
        )
        history.update(store, "sample_strata", "SELECT seq, population, size FROM recounted")
        history.delete(store, "sample_strata", "population = 0")
        connection.execute("DROP TABLE recounted")
        for table, within in (("sample_frames", "sample, stratum"), ("queue_traces", "queue")):
            places = f"row_number() OVER (PARTITION BY {within} ORDER BY place) - 1 AS place"
            history.update(store, table, f"SELECT seq, {places} FROM {table}")


def emptied(store: Store) -> dict[Thing, set[str]]:
    """The samples, audits and queues that hold no trace."""
    samples = store.column(
        "(SELECT name FROM samples EXCEPT SELECT sample FROM sample_frames) "
        "UNION (SELECT name FROM audits EXCEPT SELECT audit FROM audit_frames)"
    )
    queues = store.column("SELECT name FROM queues EXCEPT SELECT queue FROM queue_traces")
    return {"sample": set(samples), "queue": set(queues)}


def delete_superseded(store: Store, raters: Collection[str]) -> None:
    """Take out these raters' grades that later ones have replaced."""
    counting = "SELECT seq FROM current_grades WHERE list_contains($1::VARCHAR[], rater)"
    where = f"list_contains($1::VARCHAR[], rater) AND seq NOT IN ({counting})"
    history.delete(store, "grades", where, [list(raters)])
