"""What a run needs to know of a study: which cells are missing, and who else is at work on them."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pandas as pd
import pyarrow as pa
from filelock import FileLock, Timeout

from graders.errors import StoreError
from graders.grade import UNANSWERED, Draw
from graders.hashing import digest
from studies.store import history
from studies.store.database import IN_LIST, Store
from studies.store.raters import GRADERS


@contextmanager
def claimed(store: Store, names: Iterable[str], on_wait: Callable[[str], None]) -> Iterator[None]:
    """Be the only run that works for these names. The system lets go if the process dies."""
    store.check_writable()
    folder = _claims(store)
    folder.mkdir(exist_ok=True)
    with ExitStack() as stack:
        for name in sorted(names):  # one order for all, so that two runs cannot wait for each other
            lock = FileLock(folder / f"{digest(name)}.lock")
            try:
                stack.enter_context(lock.acquire(timeout=0))
            except Timeout:
                on_wait(name)
                stack.enter_context(lock.acquire())
        yield


def check_idle(store: Store) -> None:
    """Call it with the study locked: a run that claims a name later then plans on what the caller leaves."""
    for claim in _claims(store).glob("*.lock"):
        try:
            with FileLock(claim, timeout=0):
                pass
        except Timeout:
            raise StoreError(
                f"A run is grading or collecting in {store.path.name}, and its answers could be misplaced. "
                "Nothing was changed. Let it finish, or stop it, and try again."
            ) from None


def _claims(store: Store) -> Path:
    return store.path.with_name(f".{store.path.name}.runs")


def trace_sizes(store: Store) -> pd.DataFrame:
    """By trace_id: response_status, and the characters in each part that a judge may be shown."""
    return store.frame(
        """
        SELECT trace_id, response_status, coalesce(prompt_length, 0) AS prompt,
            coalesce(length(goal), prompt_length, 0) AS request, coalesce(response_length, 0) AS response,
            length(coalesce(full_conversation, concat(history, prompt, response))) AS conversation
        FROM current_traces
        """
    ).set_index("trace_id")


def missing_cells(
    store: Store, rater: str, trace_ids: Collection[str], draws: Sequence[Draw], again: Collection[str]
) -> pd.DataFrame:
    """Rows of trace_id, temperature and repeat that have no grade, or one with a status in `again`.

    `in_batch` marks those that an open batch will bring.
    """
    wanted = {
        "wanted_traces": pa.table({"trace_id": pa.array(trace_ids, pa.string())}),
        "wanted_draws": pa.table(
            {
                "temperature": pa.array([draw.temperature for draw in draws], pa.float64()),
                "repeat": pa.array([draw.repeat for draw in draws], pa.int32()),
            }
        ),
    }
    same_cell = """
        other.trace_id = cell.trace_id AND other.repeat = cell.repeat
        AND other.temperature IS NOT DISTINCT FROM cell.temperature
    """
    with store.reading() as connection:
        for name, table in wanted.items():
            connection.register(name, table)
        return store.frame(
            f"""
            SELECT cell.*, other.trace_id IS NOT NULL AS in_batch
            FROM (
                SELECT * FROM (SELECT * FROM wanted_traces, wanted_draws) cell
                ANTI JOIN (
                    SELECT trace_id, temperature, repeat FROM current_grades
                    WHERE rater = $1 AND NOT list_contains($2::VARCHAR[], status)
                ) other ON {same_cell}
            ) cell
            LEFT JOIN (
                SELECT DISTINCT trace_id, temperature, repeat
                FROM batch_cells JOIN open_batches USING (batch) WHERE rater = $1
            ) other ON {same_cell}
            ORDER BY cell.trace_id, cell.temperature, cell.repeat
            """,
            [rater, [str(status) for status in again]],
        )


def input_hashes(store: Store, raters: Sequence[str], trace_ids: Sequence[str]) -> dict[tuple[str, str], str]:
    """For each trace and rater, the hash of what it would read now."""
    sql = f"SELECT trace_id, rater, input_hash FROM rater_inputs WHERE rater {IN_LIST} AND trace_id {IN_LIST}"
    rows = store.rows(sql, [list(raters), list(trace_ids)])
    return {(trace_id, rater): input_hash for trace_id, rater, input_hash in rows}


def is_unused(store: Store, rater: str, *, ignoring: Collection[str] = UNANSWERED) -> bool:
    """Whether a grader's name was taken by a run that got no answer, as with a misspelt model."""
    return bool(
        store.rows(
            f"""
            SELECT 1 FROM raters WHERE name = $1 AND kind IN {GRADERS}
            AND NOT EXISTS (FROM grades WHERE rater = $1 AND NOT list_contains($2::VARCHAR[], status))
            AND NOT EXISTS (FROM side_grades WHERE rater = $1 AND NOT list_contains($2::VARCHAR[], status))
            AND NOT EXISTS (FROM open_batches WHERE rater = $1)
            """,
            [rater, [str(status) for status in ignoring]],
        )
    )


def forget_rater(store: Store, rater: str) -> None:
    """Free an unused name. Its calls that got no answer must not count against the next grader to take it."""
    with store.writing():
        for table in ("grades", "side_grades", "grade_designs", "recipes"):
            history.delete(store, table, "rater = ?", [rater])
        history.delete(store, "raters", "name = ?", [rater])


def answering_models(store: Store, rater: str) -> list[tuple[str | None, str | None, int]]:
    """Each model and provider that has answered for a judge, with its number of grades."""
    return store.rows(
        """
        SELECT model, provider, count(*) FROM grades WHERE rater = ? AND model IS NOT NULL
        GROUP BY ALL ORDER BY min(seq)
        """,
        [rater],
    )


def mean_output_tokens(store: Store, rater: str) -> float | None:
    mean: float | None = store.rows("SELECT avg(output_tokens) FROM grades WHERE rater = ?", [rater])[0][0]
    return mean


def collected(store: Store, target_model: str, run: str | None) -> pd.DataFrame:
    """The responses that a target has given in a run, with what each was asked."""
    return store.frame(
        """
        SELECT trace_id, probe_id, target_temperature, attempt, prompt, system_prompt, history
        FROM traces WHERE target_model = ? AND run IS NOT DISTINCT FROM ? ORDER BY seq
        """,
        [target_model, run],
    )
