"""The record of which sample or audit a rater's grades were made for."""

from collections.abc import Sequence
from typing import NamedTuple

from studies.store.database import Store

DRAWN, PICKED, UNKNOWN = "drawn", "picked", "unknown"
# A query on the database that is filled in.
FIRST_DRAWN = """
    SELECT name, min(seq) AS drawn
    FROM (SELECT name, seq FROM {0}.samples UNION ALL SELECT name, seq FROM {0}.audits) GROUP BY name
"""


class GradeDesign(NamedTuple):
    seq: int
    how: str
    sample: str | None
    filter: str | None


def record(store: Store, raters: Sequence[str], sample: str | None, filter: str | None = None) -> None:
    """Say that these raters grade a sample, an audit or "all"; or with None, traces picked by their ids."""
    store.execute(
        """
        INSERT INTO grade_designs (rater, how, sample, filter)
        SELECT unnest($1::VARCHAR[]), $2, $3::VARCHAR, $4::VARCHAR
        EXCEPT SELECT rater, how, sample, filter FROM grade_designs
        """,
        [list(raters), PICKED if sample is None else DRAWN, sample, filter],
    )


def read_designs(store: Store, raters: Sequence[str]) -> list[GradeDesign]:
    """What is recorded of these raters, oldest first."""
    rows = store.rows(
        "SELECT seq, how, sample, filter FROM grade_designs WHERE list_contains(?, rater) ORDER BY seq",
        [list(raters)],
    )
    return [GradeDesign(*row) for row in rows]


def last_graded(store: Store, raters: Sequence[str]) -> int:
    """The `seq` of these raters' latest grade."""
    sql = "SELECT coalesce(max(seq), 0) FROM grades WHERE list_contains(?, rater)"
    return int(store.rows(sql, [list(raters)])[0][0])


def first_drawn(store: Store) -> dict[str, int]:
    """The `seq` at which each sample and audit was first drawn."""
    return dict(store.rows(FIRST_DRAWN.format("study")))


def traces_after(store: Store, seq: int) -> list[str]:
    """The ids of the traces that were added after this moment, or got their response back since."""
    sql = "SELECT trace_id FROM traces WHERE gradable_since(seq, restored, restored_seq) > ?"
    return store.column(sql, [seq])
