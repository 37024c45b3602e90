"""Traces that two studies both have."""

import json

from studies.store import audits, history
from studies.store.columns import AMENDABLE
from studies.store.database import IN_LIST, Store
from studies.store.traces import CONVERSATION, SHAPE

_BOTH = "traces ours JOIN other.traces theirs USING (trace_id)"
_TEXTS = (*CONVERSATION, "response_status", *SHAPE)


def aliases(store: Store, other: Store) -> dict[str, str]:
    """Our id for each of their traces that we know by another, as one restored from format 1 is."""
    sql = "SELECT content_id, trace_id FROM traces WHERE content_id NOTNULL"
    ours, held = dict(store.rows(sql)), set(other.column("SELECT trace_id FROM traces"))
    return {
        theirs: ours[content] for content, theirs in other.rows(sql) if ours.get(content, theirs) not in held
    }


def counting_grades(store: Store, trace_ids: list[str]) -> list[int]:
    """The `seq` of the grades of these traces that read what is there now."""
    sql = f"SELECT seq FROM current_grades WHERE input_hash NOTNULL AND trace_id {IN_LIST}"
    return store.column(sql, [trace_ids])


def hash_as_ours(store: Store, other: Store, trace_ids: list[str], counting: list[int]) -> None:
    """A grade's hash covers its trace's id and restoring. Let those that counted count under ours."""
    restored = store.rows(f"SELECT trace_id, restored FROM traces WHERE trace_id {IN_LIST}", [trace_ids])
    history.update(
        other,
        "traces",
        "SELECT seq, ours AS restored FROM traces "
        "JOIN (SELECT unnest(?) AS trace_id, unnest(?::VARCHAR[]) AS ours) USING (trace_id)",
        list(map(list, zip(*restored, strict=True))),
    )
    history.update(
        other,
        "grades",
        "SELECT seq, rater_inputs.input_hash FROM grades JOIN rater_inputs USING (trace_id, rater) "
        "WHERE seq IN (SELECT unnest(?::BIGINT[]))",
        [counting],
    )


def fill_traces(store: Store) -> tuple[int, list[str]]:
    """Give them the values that only the attached study has. Say in how many, and which columns differ."""
    clashes = ", ".join(f"bool_or(ours.{name} <> theirs.{name})" for name in AMENDABLE)
    (differ,) = store.rows(f"SELECT {clashes} FROM {_BOTH}")
    differing = {name for name, differs in zip(AMENDABLE, differ, strict=True) if differs}
    unweighted = f"{_BOTH} WHERE ours.weight ISNULL"
    audits.reweigh(store, f"SELECT trace_id, ours.weight AS was, theirs.weight AS now FROM {unweighted}")
    groups = ", ".join(f"coalesce(ours.{name}, theirs.{name}) AS {name}" for name in AMENDABLE)
    filled = history.update(store, "traces", f"SELECT ours.seq, {groups} FROM {_BOTH}")
    texts = ", ".join(f"theirs.{name}" for name in _TEXTS)
    textless = "ours.response_status = 'no_text' AND theirs.response_status = 'ok'"
    worded = history.update(store, "traces", f"SELECT ours.seq, {texts} FROM {_BOTH} WHERE {textless}")
    extras = {}
    for seq, *documents in store.rows(
        f"SELECT ours.seq, coalesce(ours.extra, '{{}}'), theirs.extra FROM {_BOTH} "
        "WHERE theirs.extra <> coalesce(ours.extra, '')"
    ):
        ours, theirs = map(json.loads, documents)
        given = {name: value for name, value in theirs.items() if value is not None}
        differing |= {name for name, value in given.items() if ours.get(name) not in (None, value)}
        if new := {name: value for name, value in given.items() if ours.get(name) is None}:
            extras[seq] = json.dumps(ours | new)
    if extras:
        query = "SELECT unnest(?::BIGINT[]) AS seq, unnest(?::VARCHAR[]) AS extra"
        history.update(store, "traces", query, [list(extras), list(extras.values())])
    return max(filled, worded, len(extras)), sorted(differing)


def reweigh_their_audits(store: Store, after_seq: int) -> None:
    """The audits that came were drawn under the attached study's weights, and ours have stayed."""
    audits.reweigh(
        store, f"SELECT trace_id, theirs.weight AS was, ours.weight AS now FROM {_BOTH}", after_seq
    )
