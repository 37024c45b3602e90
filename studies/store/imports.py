"""What only an import asks of the store."""

import json
from collections.abc import Mapping, Sequence

from graders.hashing import digest
from graders.scale import Scale, scale_to_dict
from studies.store.database import Store
from studies.store.raters import Rater

_INFERRED = {"scale_inferred": True}


def imported_rater(name: str, scale: Scale, *, inferred: bool) -> Rater:
    return Rater(name, "imported", scale, _INFERRED if inferred else {})


def has_inferred_scale(rater: Rater) -> bool:
    return rater.identity == _INFERRED


def replace_scale(store: Store, rater: Rater) -> None:
    """Widen an inferred scale, or put a declared one in its place."""
    with store.writing() as connection:
        connection.execute(
            "UPDATE raters SET scale = ?, identity = ?, fingerprint = ? WHERE name = ?",
            [
                json.dumps(scale_to_dict(rater.scale)),
                json.dumps(rater.identity),
                rater.fingerprint,
                rater.name,
            ],
        )


def stored_verdicts(store: Store, rater: str) -> list[str | float]:
    """Every label, or else score, that a rater has given."""
    rows = store.rows("SELECT DISTINCT label, score FROM grades WHERE rater = ? AND status = 'ok'", [rater])
    return [score if label is None else label for label, score in rows]


def restate_verdicts(store: Store, rater: str, restated: Mapping[str | float, str | float | None]) -> None:
    """Spell a rater's verdicts as its new scale does. One that the scale lacks, given as None, has failed."""
    changes = [
        (str(old), *((new, None) if isinstance(new, str) else (None, new)))
        for old, new in restated.items()
        if old != new
    ]
    if not changes:
        return
    with store.writing() as connection:
        connection.execute(
            """
            UPDATE grades SET label = new_label, score = new_score,
                status = if(new_label IS NULL AND new_score IS NULL, 'off_scale', 'ok'),
                raw = if(new_label IS NULL AND new_score IS NULL, was, raw)
            FROM (SELECT unnest($2::VARCHAR[]) was, unnest($3::VARCHAR[]) new_label, unnest($4::DOUBLE[]) new_score)
            WHERE rater = $1 AND coalesce(label = was, score = try_cast(was AS DOUBLE))
            """,
            [rater, *map(list, zip(*changes, strict=True))],
        )


def has_traces(store: Store) -> bool:
    return bool(store.rows("SELECT 1 FROM traces LIMIT 1"))


def origin_of(store: Store, rows: Sequence[str], raters: Sequence[str]) -> str:
    """A name for a file of labels, from the hashes of its rows. A file that starts with all the rows of
    an earlier one is that file, grown longer."""

    def content(row_count: int) -> str:
        return digest([raters, sorted(rows[:row_count])])

    with store.writing() as connection:
        earlier = store.rows(
            "SELECT * FROM label_files WHERE row_count <= ? ORDER BY row_count DESC", [len(rows)]
        )
        whole = content(len(rows))
        origin, size = next(
            ((name, size) for name, size, held in earlier if held == content(size)), (whole, 0)
        )
        if size < len(rows):
            connection.execute("INSERT INTO label_files VALUES (?, ?, ?)", [origin, len(rows), whole])
    return str(origin)
