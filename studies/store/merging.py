"""Copying the rows of another study that this one lacks. The two already agree on what each name means."""

from collections.abc import Collection
from typing import NamedTuple

import pyarrow as pa

from studies.store import history
from studies.store.catalogue import TABLES
from studies.store.database import Store
from studies.store.engines import attach
from studies.store.grade_designs import FIRST_DRAWN
from studies.store.merged_traces import fill_traces, reweigh_their_audits
from studies.store.new_traces import ATTEMPT_SERIES, number_attempts

_CELL = "trace_id temperature repeat"
_GRADES_AT_ONCE = 500_000  # comparing them takes about a kilobyte each


class Merged(NamedTuple):
    """What a merge has to tell, beside what it added."""

    traces_in_both: int
    traces_filled: int
    columns_differing: list[str]
    probes_reworded: int
    spare_grades: int
    stale_grades: int


def frames(store: Store) -> dict[str, int]:
    """For each sample and audit, a hash of the traces that it could draw, in their order."""
    rows = store.rows(
        """
        SELECT name, sum(md5_number_lower(concat_ws(' ', trace_id, place, stratum))::HUGEINT) FROM (
            SELECT sample AS name, trace_id, stratum, place FROM sample_frames
            UNION ALL SELECT audit, trace_id, stratum, place FROM audit_frames
        ) GROUP BY name
        """
    )
    return dict(rows)


def moments(store: Store) -> dict[tuple[str, object], str]:
    """Who gave each annotation, by its trace and its time to the microsecond."""
    rows = store.rows("SELECT trace_id, given_at, person FROM annotations")
    return {(trace_id, given_at): person for trace_id, given_at, person in rows}


def count_differences(store: Store, rater: str, other: str) -> int:
    """The cells in which two raters have different verdicts."""
    sql = f"""
        SELECT count(*) FROM (FROM current_grades WHERE rater = ?) ours
        JOIN (FROM current_grades WHERE rater = ?) theirs ON {_same(_CELL)}
        WHERE NOT ({_same("label score")})
    """
    return int(store.rows(sql, [rater, other])[0][0])


def bring_in(store: Store, other: Store, people: Collection[str]) -> Merged:
    """Add the other's rows in their order, after ours. `people` are the raters that follow from labels."""
    with store.writing() as connection:
        attach(connection, other.file, "other", read_only=True)
        ((in_both, reworded),) = store.rows(
            """
            SELECT (SELECT count(*) FROM traces SEMI JOIN other.traces USING (trace_id)), (
                SELECT count(*) FROM (SELECT probe_id, list(DISTINCT hash(prompt)) AS ours FROM traces
                    WHERE prompt NOTNULL GROUP BY 1)
                JOIN (SELECT probe_id, list(DISTINCT hash(prompt)) AS theirs FROM other.traces
                    WHERE prompt NOTNULL GROUP BY 1) USING (probe_id)
                WHERE NOT list_has_any(ours, theirs)
            )
            """
        )
        _record_late(store)
        filled, differing = fill_traces(store) if in_both else (0, [])
        connection.execute("CREATE TEMP TABLE coming (seq BIGINT, spare BOOLEAN)")
        for table, declared in TABLES.items():
            if declared.key and table != "grades":
                lacking = f"{table} theirs ANTI JOIN {table} ours ON {_same(declared.key)}"
                only = _SAME_PROBE if table == "probe_revisions" else "true"
                connection.execute(f"INSERT INTO coming SELECT seq, NULL FROM other.{lacking} WHERE {only}")
        for part in store.rows(_PARTS_OF_GRADES, [_GRADES_AT_ONCE]):
            _choose_grades(store, part, of_people=part[0] in people)
        ((first, last, spare),) = store.rows("SELECT min(seq), max(seq), count(*) FILTER (spare) FROM coming")
        stale = 0
        if first is not None:
            start = history.next_seq(store, last - first + 1)
            _insert(store, start - first, last)
            reweigh_their_audits(store, start - 1)
            stale = _count_stale(store)
    return Merged(in_both, filled, differing, reworded, spare, stale)


def _same(columns: str) -> str:
    return " AND ".join(f'ours."{name}" IS NOT DISTINCT FROM theirs."{name}"' for name in columns.split())


# Their revision of a probe holds here only if they had every trace and revision of it that we have.
_SAME_PROBE = f"""
    probe_id NOT IN (
        SELECT probe_id FROM traces ANTI JOIN other.traces USING (trace_id)
        UNION ALL SELECT probe_id FROM probe_revisions ours
        ANTI JOIN other.probe_revisions theirs ON {_same("probe_id goal markers")}
    )
"""
# A rater, with the first and last id of the traces whose grades are compared together.
_PARTS_OF_GRADES = """
    SELECT rater, min(trace_id), max(trace_id) FROM (
        SELECT rater, trace_id, sum(count(*)) OVER (PARTITION BY rater ORDER BY trace_id) // ? AS part
        FROM other.grades GROUP BY rater, trace_id
    ) GROUP BY rater, part
"""
# An answer that cost a call is one event, known by its time. Any other is the same whenever it was stored.
_SAME_ANSWER = f"""
    {_same(f"{_CELL} status label score")} AND coalesce(ours.input_hash = theirs.input_hash, true)
    AND (theirs.model ISNULL OR ours.graded_at = theirs.graded_at)
"""


def _choose_grades(store: Store, part: tuple[str, str, str], *, of_people: bool) -> None:
    """Our answer for a cell goes on counting, unless it failed, or they had it too and replaced it."""
    columns = "seq, trace_id, temperature, repeat, status, label, score, input_hash, model, graded_at"
    chosen = "rater = $1 AND trace_id BETWEEN $2 AND $3"
    same = _same(_CELL) if of_people else _SAME_ANSWER
    with store.writing() as connection:
        connection.execute(
            f"""
            CREATE OR REPLACE TEMP TABLE lacking AS
            SELECT seq, trace_id, temperature, repeat, input_hash, spare
            FROM (SELECT {columns}, spare FROM other.grades WHERE {chosen}) theirs
            ANTI JOIN (SELECT {columns} FROM grades WHERE {chosen}) ours ON {same}
            """,
            part,
        )
        contested = f"{chosen} AND trace_id IN (SELECT trace_id FROM lacking)"
        if not store.rows(f"SELECT 1 FROM grades WHERE {contested} LIMIT 1", part):
            connection.execute("INSERT INTO coming SELECT seq, spare FROM lacking")
            return
        connection.execute(
            f"""
            INSERT INTO coming
            WITH counting AS (SELECT {columns} FROM current_grades WHERE {contested}),
            known_to_them AS (
                SELECT seq FROM counting ours SEMI JOIN (
                    SELECT {columns} FROM other.grades WHERE {chosen} AND spare IS NOT TRUE
                ) theirs ON {_SAME_ANSWER}
            ),
            staying AS (
                FROM counting ours ANTI JOIN (
                    SELECT {columns} FROM other.current_grades
                    WHERE {contested} AND seq IN (SELECT seq FROM lacking)
                ) theirs ON {_same(_CELL)}
                    AND (ours.status <> 'ok' AND theirs.status = 'ok' OR ours.seq IN (FROM known_to_them))
            )
            SELECT theirs.seq,
                if(ours.seq NOTNULL AND coalesce(ours.input_hash = theirs.input_hash, true), true, spare)
            FROM lacking theirs LEFT JOIN staying ours ON {_same(_CELL)}
            """,
            part,
        )


def _insert(store: Store, offset: int, last: int) -> None:
    moved = f"theirs.seq + {offset} AS seq"
    with store.writing() as connection:
        series = f"attempt, {', '.join(ATTEMPT_SERIES)}"
        new = store.frame(f"SELECT seq, {series} FROM other.traces SEMI JOIN coming USING (seq) ORDER BY seq")
        attempts = number_attempts(store.frame(f"SELECT {series} FROM traces"), new)
        connection.register("numbered", pa.table({"seq": new["seq"], "attempt": attempts}))
        connection.execute(
            f"INSERT INTO traces BY NAME SELECT theirs.* REPLACE ({moved}, numbered.attempt AS attempt, "
            f"if(restored_seq > {last}, {last}, restored_seq) + {offset} AS restored_seq) "
            "FROM other.current_traces theirs JOIN numbered USING (seq)"
        )
        connection.execute(
            f"INSERT INTO grades BY NAME SELECT theirs.* REPLACE ({moved}, coming.spare AS spare) "
            "FROM other.grades theirs JOIN coming USING (seq)"
        )
        for table in TABLES.keys() - {"traces", "grades"}:
            connection.execute(
                f"INSERT INTO {table} BY NAME SELECT * REPLACE ({moved}) "
                f"FROM other.{table} theirs SEMI JOIN coming USING (seq) ORDER BY seq"
            )


def _count_stale(store: Store) -> int:
    """Their grades that counted there, but read other goals or markers than the probes have here."""
    read = "SELECT trace_id, goal, markers, restored FROM"
    revised = f"{read} other.current_traces EXCEPT {read} current_traces"
    if not store.rows(f"{revised} LIMIT 1"):
        return 0
    sql = f"""
        SELECT count(*) FROM other.current_grades theirs JOIN rater_inputs USING (trace_id, rater)
        WHERE trace_id IN (SELECT trace_id FROM ({revised}))
            AND theirs.input_hash <> rater_inputs.input_hash AND seq IN (SELECT seq FROM coming)
    """
    return int(store.rows(sql)[0][0])


def _record_late(store: Store) -> None:
    """A draw of theirs never saw the traces that only we have, or that they got after it."""
    store.execute(
        f"""
        INSERT INTO late_traces (sample, trace_id)
        SELECT name, ours.trace_id
        FROM ({FIRST_DRAWN.format("other")}) CROSS JOIN traces ours
        LEFT JOIN other.traces theirs ON theirs.trace_id = ours.trace_id
        WHERE name NOT IN (SELECT name FROM ({FIRST_DRAWN.format("study")}))
            AND (theirs.seq ISNULL OR theirs.seq > drawn)
        """
    )
