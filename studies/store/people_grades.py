"""The grades of annotators and of `settled`, which an edit must keep in step with the annotations."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import pyarrow as pa

from studies.store import history
from studies.store.database import Store

_VERDICT = ("status", "label", "score", "answers", "caveat")
_SHAPE = pa.schema(
    {name: pa.float64() if name == "score" else pa.string() for name in ("trace_id", "rater", *_VERDICT)}
)


def labellers(store: Store) -> list[tuple[str, str]]:
    """Each person with each queue that they have labelled in, in the order in which they began."""
    return store.rows(
        "SELECT person, queue FROM annotations WHERE step = 'label' GROUP BY ALL ORDER BY min(seq)"
    )


def delete_twin_raters(store: Store) -> None:
    """Of two raters that have come to share a name, the older stays."""
    history.delete(store, "raters", "seq NOT IN (SELECT min(seq) FROM raters GROUP BY name)")


def set_grades(store: Store, raters: Collection[str], rows: Sequence[Mapping[str, Any]]) -> None:
    """Make these the grades of these raters. One that differs is mended in place, as its `seq` dates it."""
    if not raters:
        return
    theirs, named = "list_contains($1::VARCHAR[], rater)", [list(raters)]
    with store.writing_from("due", pa.Table.from_pylist(list(rows), _SHAPE)) as connection:
        unwanted = f"{theirs} AND (trace_id, rater) NOT IN (SELECT (trace_id, rater) FROM due)"
        history.delete(store, "grades", unwanted, named)
        latest = f"(SELECT trace_id, rater, max(seq) AS seq FROM grades WHERE {theirs} GROUP BY ALL)"
        mended = f"SELECT seq, {', '.join(_VERDICT)} FROM due JOIN {latest} USING (trace_id, rater)"
        history.update(store, "grades", mended, named)
        connection.execute(
            "INSERT INTO grades BY NAME SELECT *, 0 AS repeat "
            f"FROM due ANTI JOIN {latest} USING (trace_id, rater)",
            named,
        )


def count_doubles(store: Store, person: str, other: str) -> int:
    """How often two people answered one question of one trace."""
    sql = """
        SELECT count(*) FROM (
            SELECT 1 FROM annotations JOIN queues ON name = queue WHERE step = 'label' AND person IN (?, ?)
            GROUP BY suffix, trace_id HAVING count(DISTINCT person) = 2
        )
    """
    return int(store.rows(sql, [person, other])[0][0])
