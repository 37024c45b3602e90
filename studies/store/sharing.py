"""The SQL by which a shared copy keeps what analyses need of the text that it leaves out."""

from collections.abc import Collection, Mapping

from studies.store.database import Store
from studies.store.engines import literal
from studies.store.rewriting import Rewrite

# A comparison of targets asks whether these differ within a probe.
_WORDINGS = {"prompt": "{}", "system_prompt": "{}", "goal": "{}", "markers": "[{}]"}
_HISTORY = "to_json([['user', {}]])::VARCHAR"


def blank(store: Store, table: str, column: str) -> str:
    """What stands in a column of text: NULL, or nothing where that is not allowed."""
    required = {name for name, _, null, *_ in store.rows(f"DESCRIBE {table}") if null == "NO"}
    return "''" if column in required else "NULL"


def drop_definitions(rewrite: Rewrite) -> None:
    rewrite.set("definitions", "'{}'")


def stand_in_for_text(rewrite: Rewrite, kept: Collection[str]) -> None:
    _number_wordings(rewrite, kept)
    if "response" not in kept:
        rewrite.set("response_status", "replace(response_status, 'ok', 'no_text')")


def _number_wordings(rewrite: Rewrite, kept: Collection[str]) -> None:
    """Where the traces of a probe differ in a text, number its versions. Elsewhere leave no text."""
    shapes = {name: shape for name, shape in {**_WORDINGS, "history": _HISTORY}.items() if name not in kept}
    if not shapes:
        return
    hashes = ", ".join(f"if({name} ISNULL, NULL, hash({name})) AS {name}" for name in shapes)
    versions = ", ".join(
        f"if(min(coalesce({name}, 0)) OVER probe < max({name}) OVER probe AND {name} NOTNULL, "
        f"dense_rank() OVER (ORDER BY {name}), NULL) AS _{name}"
        for name in shapes
    )
    rewrite.join(
        f"(SELECT seq AS _seq, {versions} FROM (SELECT seq, probe_id, {hashes} FROM current_traces) "
        "WINDOW probe AS (PARTITION BY probe_id)) ON _seq = seq"
    )
    for name, shape in shapes.items():
        version = shape.format(f"'(version ' || _{name} || ')'")
        rewrite.set(name, f"CASE WHEN _{name} NOTNULL THEN {version} END")


def settle_hashes(rewrite: Rewrite) -> None:
    """With goals and markers gone, a grade counts or not as it did. Their hash could give them away."""
    rewrite.join(
        """
        (SELECT trace_id AS _trace, rater AS _rater, input_hash AS _now FROM rater_inputs
        WHERE rater IN (SELECT name FROM raters WHERE reads_goal OR reads_markers)
        OR trace_id IN (SELECT trace_id FROM traces WHERE restored NOTNULL))
        ON _trace = trace_id AND _rater = rater
        """
    )
    rewrite.set(
        "input_hash", "CASE WHEN _now ISNULL THEN input_hash WHEN input_hash <> _now THEN 'revised' END"
    )


def keep_closed_answers(rewrite: Rewrite, options: Mapping[str, Collection[str]]) -> None:
    """Of a rubric's answers, keep numbers, true and false, and those among each rater's `options`."""
    lists = " ".join(
        f"WHEN {literal(rater)} THEN [{', '.join(map(literal, own))}]"
        for rater, own in options.items()
        if own
    )
    allowed = f"CASE rater {lists} END" if lists else "NULL::VARCHAR[]"
    closed = (
        "json_type(answer.value) IN ('BOOLEAN', 'BIGINT', 'UBIGINT', 'DOUBLE') "
        f"OR list_contains({allowed}, answer.value ->> '$')"
    )
    answers = """map_entries(from_json(answers, '"MAP(VARCHAR, JSON)"'))"""
    kept = f"map_from_entries(list_filter({answers}, lambda answer: {closed}))"
    rewrite.set("answers", f"CASE WHEN answers NOTNULL THEN nullif(to_json({kept})::VARCHAR, '{{}}') END")
