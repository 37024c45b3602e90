"""Adding grades, and reading the ones that count."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import fields
from typing import Any

import pandas as pd

from graders.grade import Draw, Grade
from studies.store.database import IN_LIST, OF_CONDITION, Store
from studies.store.raters import Rater, all_raters
from studies.text import storable

FIRST_REPEAT = f"repeat = (SELECT min(repeat) FROM grades WHERE {OF_CONDITION})"
_GRADE_FIELDS = [field.name for field in fields(Grade)]
_DETAILS = (
    "answers, raw, model, provider, input_tokens, output_tokens, cost, seconds, input_cut, caveat, graded_at"
)


def grade_row(
    trace_id: str,
    rater: str,
    draw: Draw,
    grade: Grade,
    *,
    input_hash: str | None = None,
    caveat: str | None = None,
) -> dict[str, Any]:
    """A row for `add_grades`. `input_hash` is the one that `rater_inputs` gave when the trace was read."""
    return {
        "trace_id": trace_id,
        "rater": rater,
        **draw._asdict(),
        **{name: getattr(grade, name) for name in _GRADE_FIELDS},
        "status": str(grade.status),
        "answers": json.dumps(dict(grade.answers)) if grade.answers else None,
        "raw": grade.raw and storable(grade.raw),
        "input_hash": input_hash,
        "caveat": caveat,
    }


def add_grades(store: Store, rows: pd.DataFrame | Iterable[Mapping[str, Any]]) -> None:
    """Append rows with at least trace_id, rater, repeat and status. The latest for a cell counts."""
    store.insert("grades", rows if isinstance(rows, pd.DataFrame) else pd.DataFrame(list(rows)))


def read_grades(
    store: Store,
    rater: str | None = None,
    *,
    trace_ids: Sequence[str] | None = None,
    details: bool = False,
) -> pd.DataFrame:
    """The grades that count, one row for each trace, rater, temperature and repeat.

    `details` adds the rubric's own answers, the raw reply, the model that answered, tokens and time.
    """
    conditions: list[str] = ["true"]
    parameters: list[Any] = []
    if rater is not None:
        conditions.append("rater = ?")
        parameters.append(rater)
    if trace_ids is not None:
        # Given no ids, DuckDB would still work out every grade that counts.
        conditions.append(f"trace_id {IN_LIST} AND {len(trace_ids) > 0}")
        parameters.append(list(trace_ids))
    grades = store.frame(
        f"""
        SELECT trace_id, rater, temperature, repeat, status, label, score {", " + _DETAILS if details else ""}
        FROM current_grades WHERE {" AND ".join(conditions)}
        ORDER BY rater, trace_id, temperature, repeat
        """,
        parameters,
    )
    if details:
        grades["answers"] = pd.Series(
            [json.loads(text) for text in grades["answers"].fillna("{}")], dtype=object
        )
    return grades


def repeat_counts(store: Store, rater: str) -> dict[float | None, int]:
    """How many repeats a rater has at each temperature: the lowest first, and the provider's default last."""
    sql = "SELECT temperature, count(DISTINCT repeat) FROM grades WHERE rater = ? GROUP BY 1"
    return dict(store.rows(f"{sql} ORDER BY 1 NULLS LAST", [rater], remember=True))


def most_repeats(store: Store, rater: str) -> int:
    """The most repeats that a rater has at one temperature: 0 where it has no grades."""
    return max(repeat_counts(store, rater).values(), default=0)


def temperatures(store: Store, rater: str) -> list[float | None]:
    """The temperatures that a rater has grades at, in the order of `repeat_counts`."""
    return list(repeat_counts(store, rater))


def read_verdicts(store: Store, rater: str, temperature: float | None, *, repeats: bool) -> pd.DataFrame:
    """What the statistics need of one rater at one temperature: its first repeat, or all of them."""
    return store.frame(
        f"""
        SELECT trace_id, repeat, status, label, score, input_cut, caveat,
            CASE WHEN score IS NOT NULL THEN try_cast(answers ->> 'refusal' AS DOUBLE) END AS refused
        FROM current_grades WHERE {OF_CONDITION} AND ($3 OR {FIRST_REPEAT})
        """,
        [rater, temperature, repeats],
    )


def read_answers(store: Store, rater: str, temperature: float | None, question: str) -> pd.DataFrame:
    """Rows of trace_id, repeat and a judge's answer to one question of its rubric, as text."""
    return store.frame(
        f"""
        SELECT trace_id, repeat, answers ->> $3::VARCHAR AS answer FROM current_grades WHERE {OF_CONDITION}
        """,
        [rater, temperature, question],
    )


def raters_beside(store: Store, raters: Sequence[str], kinds: Collection[str]) -> list[Rater]:
    """The other raters of these kinds that gave a verdict on a trace which one of `raters` graded."""
    others = {
        name: rater for name, rater in all_raters(store).items() if rater.kind in kinds and name not in raters
    }
    sql = """
        SELECT DISTINCT rater FROM grades WHERE status = 'ok' AND rater IN (SELECT unnest($1))
        AND trace_id IN (SELECT DISTINCT trace_id FROM grades WHERE rater IN (SELECT unnest($2))) ORDER BY 1
    """
    return [others[name] for (name,) in store.rows(sql, [list(others), list(raters)])] if others else []


def traces_graded(store: Store) -> dict[str, int]:
    """How many traces each rater has ever graded."""
    return dict(store.rows("SELECT rater, count(DISTINCT trace_id) FROM grades GROUP BY rater"))


def tally_grades(store: Store) -> pd.DataFrame:
    """How many grades count, for each rater, temperature, repeat, status and model that answered."""
    return store.frame(
        "SELECT rater, temperature, repeat, status, model, count(*) AS grades "
        "FROM current_grades GROUP BY ALL"
    )
