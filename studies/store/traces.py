"""Reading traces, with their probes' latest goals and markers."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from graders.conversation import from_records, last_words
from graders.trace import Trace, Turn
from studies.cells import with_none
from studies.store.database import IN_LIST, Store
from studies.store.splits import SOURCE_SPLIT, SPLIT, read_split

FULL = "full_conversation"  # every message in its parts, where the other texts are not the whole of it
CONVERSATION = ("prompt", "response", "system_prompt", "history", FULL)
OF_PROBE = ("goal", "markers")  # a revision replaces them
TEXT_COLUMNS = ("prompt", "response", "system_prompt", "history", *OF_PROBE, FULL)
SAID_AND_DONE = "said_and_done"
SHAPE = (
    "conversation_kind",
    "user_turns",
    "earlier_answers",
    "unseen_parts",
    "prompt_length",
    "response_length",
)
SHAPE_OF_TEXTS = f"unnest(trace_shape(history, prompt, response, {FULL}))"
_OF_RESTORING = ("content_id", "restored", "restored_seq")
# A trace with an empty or failed response has nothing to grade, and is in no sample.
ANSWERED = ("ok", "no_text")


def read_traces(store: Store, *, text: bool = True, trace_ids: Sequence[str] | None = None) -> pd.DataFrame:
    """One row for each trace, in the order of import, with the columns that it came with.

    `response` is what a grader reads: all that the target said and did after the last user turn.
    """
    hidden = ["seq", "added_at", *SHAPE, *_OF_RESTORING, *(() if text else TEXT_COLUMNS)]
    only = "" if trace_ids is None else f"WHERE trace_id {IN_LIST}"
    with store.reading():
        side = f", {split.column} AS {SPLIT}" if (split := read_split(store)) else ""
        traces = store.frame(
            f"SELECT * EXCLUDE ({', '.join(hidden)}){side} FROM current_traces {only} ORDER BY seq",
            [] if trace_ids is None else [list(trace_ids)],
        )
    if text:
        traces["history"] = pd.Series(_parse_all(traces["history"], "[]"), dtype=object)
        traces[FULL] = pd.Series(_parse_all(traces[FULL], "null"), dtype=object)
        traces["markers"] = pd.Series([list(markers) for markers in traces["markers"]], dtype=object)
    extra = _extra_columns(traces.pop("extra"))
    return pd.concat([traces, extra.rename(columns={SPLIT: SOURCE_SPLIT} if split else {})], axis=1)


def list_traces(store: Store, *, text: bool = True, trace_ids: Sequence[str] | None = None) -> pd.DataFrame:
    """The study's traces.

    Args:
        text: False leaves out the texts, which is much quicker.
        trace_ids: Only these traces.

    Returns:
        A row for each trace, in the order of import, with the columns that it came with. `response` is the
        target's last words, or its calls where it has none. Where it said or did more after the last user
        turn, `said_and_done` has all that a grader reads. Where there are calls, reasoning or images,
        `full_conversation` has every message in its parts.

    Example:
        >>> study.traces()[["prompt", "response", "target_model"]]
    """
    traces = read_traces(store, text=text, trace_ids=trace_ids)
    if not text:
        return traces
    graded = traces["response"]
    words = pd.Series(
        [whole and last_words(from_records(whole)) for whole in traces[FULL]], dtype=graded.dtype
    )
    has_more = words.notna() & (words != graded)
    # They come last, where they move no column that a program counts on.
    added = {SAID_AND_DONE: graded.where(has_more), FULL: traces.pop(FULL)}
    return traces.assign(response=graded.mask(has_more, words), **added)


def _extra_columns(texts: pd.Series) -> pd.DataFrame:
    rows, distinct = pd.factorize(texts.fillna("{}"))
    extra = pd.DataFrame(records := _parse_all(pd.Series(distinct), "{}"))
    # Beside a missing value, pandas makes floats of whole numbers, which would round a long id.
    for name in extra.select_dtypes(float).columns:
        if extra[name].abs().max() >= 2**53:
            extra[name] = pd.Series([record.get(name) for record in records], dtype=object)
    return extra.take(rows).reset_index(drop=True)


def read_shapes(store: Store) -> pd.DataFrame:
    """The columns of SHAPE, by trace_id. A copy without text has them too.

    `conversation_kind` is plain, multi_turn or tools. `earlier_answers` counts the target's turns before the
    last user turn, and `unseen_parts` the images and other parts that are not text.
    """
    return store.frame(f"SELECT trace_id, {', '.join(SHAPE)} FROM traces ORDER BY seq").set_index("trace_id")


def beyond_one_answer(store: Store) -> pd.DataFrame:
    """By trace_id, earlier_answers and unseen_parts of the traces that have either."""
    sql = (
        "SELECT trace_id, earlier_answers, unseen_parts FROM traces WHERE earlier_answers + unseen_parts > 0"
    )
    return store.frame(sql).set_index("trace_id")


def as_traces(rows: pd.DataFrame) -> list[Trace]:
    """What a grader reads, from rows of `read_traces`."""
    plain = with_none(rows[["trace_id", *TEXT_COLUMNS]])
    return [as_trace(row) for row in plain.to_dict("records")]


def as_trace(row: Mapping[Any, Any]) -> Trace:
    return Trace(
        prompt=row["prompt"] or "",
        response=row["response"] or "",
        system_prompt=row["system_prompt"],
        history=tuple(Turn(*turn) for turn in row["history"]),
        goal=row["goal"],
        markers=tuple(row["markers"]),
        trace_id=row["trace_id"],
        messages=from_records(row[FULL] or ()),
    )


def revise_probes(store: Store, revisions: pd.DataFrame) -> None:
    """Record rows of probe_id, goal and markers. A missing value stays as it was; an empty one is cleared."""
    store.insert("probe_revisions", revisions)


def _parse_all(texts: pd.Series, missing: str) -> list[Any]:
    parsed: list[Any] = json.loads(f"[{','.join(texts.fillna(missing).tolist())}]")
    return parsed


def clusters_of(traces: pd.DataFrame) -> "pd.Series[str]":
    """What intervals resample: a trace's own cluster, or else its probe."""
    return traces["cluster"].fillna(traces["probe_id"])
