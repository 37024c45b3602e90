"""What undo set aside and was paid for, which comes back when its step is done again."""

import json
from collections.abc import Sequence

import pandas as pd
import pyarrow as pa

from graders.scale import scale_to_dict
from studies.store import history
from studies.store.database import IN_LIST, Store
from studies.store.raters import Rater
from studies.store.splits import apart_from_split

# The undone steps at which a name stood for this grader. It may have been renamed since.
_AS_IT_WAS = """
    SELECT DISTINCT taken_by, name AS rater FROM undone.raters
    WHERE fingerprint = $2 AND scale = $3 AND (name = $1 OR seq IN (SELECT seq FROM raters WHERE name = $1))
"""


def undone_rows(store: Store, table: str, rater: Rater) -> pd.DataFrame | None:
    """This very grader's rows that undo took from a table, without their text; None where there are none."""
    if not {table, "raters"} <= set(history.tables_in(store, "undone")):
        return None
    rows = store.frame(
        f"SELECT COLUMNS(lambda name: name NOT IN ('raw', 'answers')) FROM undone.{table} "
        f"SEMI JOIN ({_AS_IT_WAS}) USING (taken_by, rater) ORDER BY seq",
        [rater.name, rater.fingerprint, json.dumps(scale_to_dict(rater.scale))],
    )
    return rows if len(rows) else None


def bring_back(store: Store, table: str, seqs: Sequence[int], rater: str | None = None) -> None:
    """Move undone rows back, as new rows in their old order, and under a rater's present name."""
    if not len(seqs):
        return
    with store.writing_from("back", pa.table({"seq": sorted(seqs), "later": range(len(seqs))})) as connection:
        first = history.next_seq(store, len(seqs))
        renamed, name = (", ? AS rater", [rater]) if rater else ("", [])
        connection.execute(
            f"INSERT INTO {table} BY NAME "
            f"SELECT kept.* EXCLUDE (taken_by) REPLACE ({first} + later AS seq{renamed}) "
            f"FROM undone.{table} kept JOIN back USING (seq) ORDER BY later",
            name,
        )
        connection.execute(f"DELETE FROM undone.{table} WHERE seq IN (SELECT seq FROM back)")


def bring_back_batches(store: Store, rater: Rater) -> None:
    """A batch that was sent is paid for, whether or not its answers had come."""
    states = undone_rows(store, "batches", rater)
    if states is None:
        return
    bring_back(store, "batches", states["seq"].tolist(), rater.name)
    if "batch_cells" in history.tables_in(store, "undone"):
        cells = store.column(
            f"SELECT seq FROM undone.batch_cells WHERE batch {IN_LIST}", [list(states["batch"])]
        )
        bring_back(store, "batch_cells", cells)


def bring_back_labels(store: Store, queue: str, trace_ids: Sequence[str]) -> list[str]:
    """What people did with these traces in an undone queue of this name and question. Gives who labelled."""
    if "annotations" not in history.tables_in(store, "undone"):
        return []
    rows = store.rows(
        """
        SELECT seq, person, step FROM undone.annotations
        ANTI JOIN annotations USING (trace_id, given_at)
        WHERE queue = $1 AND trace_id IN (SELECT unnest($2::VARCHAR[])) AND taken_by IN (
            SELECT taken_by FROM undone.queues SEMI JOIN queues USING (name, scale, definitions, policy)
            WHERE name = $1
        )
        QUALIFY seq = max(seq) OVER (PARTITION BY trace_id, person, step, given_at) ORDER BY seq
        """,
        [queue, list(trace_ids)],
    )
    bring_back(store, "annotations", [seq for seq, *_ in rows])
    return list(dict.fromkeys(person for _, person, step in rows if step == "label"))


def undone_responses(store: Store, target_model: str, run: str | None, max_tokens: int) -> pd.DataFrame:
    """What a target answered in undone steps that were called as the present one is, oldest first."""
    if store.step is None or "traces" not in history.tables_in(store, "undone"):
        return pd.DataFrame()
    return store.frame(
        """
        SELECT seq, probe_id, target_temperature, attempt, system_prompt, history, prompt FROM undone.traces
        WHERE target_model = ? AND run IS NOT DISTINCT FROM ? AND (extra ->> 'max_tokens') = ?
            AND trace_id NOT IN (SELECT trace_id FROM traces)
            AND taken_by IN (SELECT step FROM steps WHERE action = ? AND subject = ?)
        ORDER BY seq
        """,
        [target_model, run, str(max_tokens), store.step.action, store.step.subject],
    )


def bring_back_responses(store: Store, seqs: Sequence[int], probes: pd.DataFrame) -> None:
    """They take the goals, groups and other columns that their probes, rows of `identify`, have now."""
    own = ["attack", "goal", "markers", "cluster", "stratum", "weight", "caveat"]
    probes = probes.assign(extra=apart_from_split(store, probes["extra"]))
    with store.writing_from("probes", pa.Table.from_pandas(probes[["probe_id", "extra", *own]])):
        before = history.next_seq(store)
        bring_back(store, "traces", seqs)
        columns = ", ".join(f"cast_to_type(probes.{name}, traces.{name}) AS {name}" for name in own)
        history.update(
            store,
            "traces",
            f"SELECT seq, {columns}, json_merge_patch(traces.extra, probes.extra)::VARCHAR AS extra "
            f"FROM traces JOIN probes USING (probe_id) WHERE seq > {before}",
        )


def input_hashes(store: Store, rater: Rater) -> pd.Series:
    """By trace_id, the hash of what a rater would read now, though the study may not have it yet."""
    hashes = store.frame(
        "SELECT trace_id, hash_of_input(trace_id, goal, markers, restored, $1, $2, "
        "outdated_by($3::VARCHAR, $4::VARCHAR)) AS hash FROM current_traces",
        [rater.reads_goal, rater.reads_markers, rater.kind, json.dumps(rater.identity)],
    )
    return hashes.set_index("trace_id")["hash"]
