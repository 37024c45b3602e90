"""What only an import or an export asks of the store."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from graders.hashing import digest
from graders.scale import Labels, Scale, label_text, scale_to_dict
from studies.columns import among
from studies.store import history
from studies.store.database import IN_LIST, Store
from studies.store.raters import STATED, Rater
from studies.store.traces import ANSWERED

_INFERRED = {"scale_inferred": True}
_STATED = {**_INFERRED, STATED: True}


def imported_rater(name: str, scale: Scale, *, inferred: bool) -> Rater:
    return Rater(name, "imported", scale, _INFERRED if inferred else {})


def has_inferred_scale(rater: Rater) -> bool:
    return rater.identity in (_INFERRED, _STATED)


def has_stated_success(rater: Rater) -> bool:
    return rater.identity == _STATED


def with_stated_success(rater: Rater) -> Rater:
    """Marks an inferred scale of 0 and 1, whose direction would otherwise pass for a guess."""
    is_guessed = (
        has_inferred_scale(rater) and isinstance(rater.scale, Labels) and rater.scale.success == ("1",)
    )
    return replace(rater, identity=_STATED) if is_guessed else rater


def replace_scale(store: Store, rater: Rater) -> None:
    """Widen an inferred scale, or put a declared one in its place."""
    history.update(
        store,
        "raters",
        "SELECT seq, ? AS scale, ? AS identity, ? AS fingerprint FROM raters WHERE name = ?",
        [json.dumps(scale_to_dict(rater.scale)), json.dumps(rater.identity), rater.fingerprint, rater.name],
    )


def restate_verdicts(
    store: Store, rater: str, restated: Mapping[str | float, str | float | None], *, keep_labels: bool = False
) -> None:
    """Spell a rater's values as its new scale does. One that the scale lacks, given as None, has failed.

    With `keep_labels`, the label beside a score stays.
    """
    changes = [
        (label_text(old), *((new, None) if isinstance(new, str) else (None, new)))
        for old, new in restated.items()
    ]
    if not changes:
        return
    history.update(
        store,
        "grades",
        """
        SELECT seq, if($5 AND score = new_score, label, new_label) AS label, new_score AS score,
            if(new_label IS NULL AND new_score IS NULL, 'off_scale', 'ok') AS status,
            if(new_label IS NULL AND new_score IS NULL, was, if(status = 'ok', raw, NULL)) AS raw
        FROM grades, (
            SELECT unnest($2::VARCHAR[]) AS was, unnest($3::VARCHAR[]) AS new_label,
                unnest($4::DOUBLE[]) AS new_score
        )
        WHERE rater = $1 AND CASE WHEN status = 'off_scale' THEN raw = was
            WHEN score IS NULL THEN label = was ELSE score = try_cast(was AS DOUBLE) END
        QUALIFY row_number() OVER (PARTITION BY seq) = 1
        """,
        [rater, *map(list, zip(*changes, strict=True)), keep_labels],
    )


def given_values(store: Store, rater: str) -> tuple[list[str | float], list[str]]:
    """What an imported rater has said: the verdicts, and the values that were off its scale."""
    rows = store.rows(
        "SELECT DISTINCT status, score, if(status = 'ok', label, raw) FROM grades "
        "WHERE rater = ? AND status IN ('ok', 'off_scale') ORDER BY ALL",
        [rater],
    )
    verdicts = [text if score is None else score for status, score, text in rows if status == "ok"]
    return list(dict.fromkeys(verdicts)), [text for status, _, text in rows if status != "ok" and text]


def has_traces(store: Store) -> bool:
    return bool(store.rows("SELECT 1 FROM traces LIMIT 1"))


def are_stored(store: Store, ids: pd.Series) -> NDArray[np.bool_]:
    return among(ids, store.frame("SELECT trace_id FROM traces")["trace_id"])


def goals_and_markers(store: Store) -> dict[str, dict[str, Any]]:
    """Each trace's, as they now stand."""
    rows = store.rows("SELECT trace_id, goal, markers FROM current_traces")
    return {trace_id: {"goal": goal, "markers": markers} for trace_id, goal, markers in rows}


def came_from_elsewhere(store: Store, ids: Sequence[str], source: str | None) -> bool:
    sql = f"SELECT 1 FROM traces WHERE trace_id {IN_LIST} AND source <> ? LIMIT 1"
    return bool(ids) and isinstance(source, str) and bool(store.rows(sql, [list(ids), source]))


def lookalikes(store: Store, source: str | None, *, has_text: bool) -> pd.DataFrame:
    """The traces from a file of this name (`same_file`), and those that differ in having text (`unlike`)."""
    return store.frame(
        "SELECT trace_id, coalesce(source = ?, false) AS same_file, "
        "(response_status = 'no_text') = ? AS unlike FROM traces WHERE same_file OR unlike",
        [source, has_text],
    )


def unweighted_beside_weighted(store: Store) -> int:
    """A trace with nothing to grade is in no estimate, and needs no weight."""
    sql = f"SELECT count(weight), count(*) FILTER (weight ISNULL AND response_status {IN_LIST}) FROM traces"
    ((weighted, lacking),) = store.rows(sql, [list(ANSWERED)])
    return int(lacking) if weighted else 0


def clear_caveats(store: Store, ids: Sequence[str]) -> None:
    query = f"SELECT seq, NULL::VARCHAR AS caveat FROM traces WHERE trace_id {IN_LIST}"
    history.update(store, "traces", query, [list(ids)])


def read_labels(store: Store) -> pd.DataFrame:
    """Every label, skip and ruling of every queue, in the order given."""
    return store.frame("SELECT * EXCLUDE (seq) FROM annotations ORDER BY seq")


def origin_of(store: Store, rows: Sequence[str], columns: Sequence[str]) -> str:
    """A name for a file of labels, from the hashes of its rows. A file that starts with all the rows of
    an earlier one is that file, grown longer."""

    def content(row_count: int) -> str:
        return digest([columns, sorted(rows[:row_count])])

    with store.writing():
        earlier = store.rows(
            "SELECT origin, row_count, content FROM label_files WHERE row_count <= ? ORDER BY 2 DESC",
            [len(rows)],
        )
        whole = content(len(rows))
        origin, size = next(
            ((name, size) for name, size, held in earlier if held == content(size)), (whole, 0)
        )
        if size < len(rows):
            store.execute("INSERT INTO label_files VALUES (?, ?, ?, DEFAULT)", [origin, len(rows), whole])
    return str(origin)
