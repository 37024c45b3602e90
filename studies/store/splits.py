"""The split into dev and test, and the record of what was scored on test."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from studies.store.database import Store
from studies.text import count

SPLIT, DEV, TEST = "split", "dev", "test"


class Split(NamedTuple):
    test: float
    seed: int
    seq: int = 0

    @property
    def column(self) -> str:
        """As SQL. A cluster's side follows from its name alone, so no later trace can move it."""
        lot = f"('0x' || left(md5('{self.seed:d}:' || coalesce(cluster, probe_id)), 8))::BIGINT / 2 ** 32"
        told = f"SELECT any_value(side) FROM split_sides s WHERE s.split = {self.seq:d}"
        told += " AND s.trace_id = current_traces.trace_id"
        return f"coalesce(({told}), CASE WHEN {lot} < {self.test:.17f} THEN '{TEST}' ELSE '{DEV}' END)"


def read_split(store: Store) -> Split | None:
    rows = store.rows("SELECT test, seed, seq FROM splits ORDER BY seq DESC LIMIT 1")
    return Split(*rows[0]) if rows else None


def add_split(store: Store, split: Split) -> None:
    store.execute("INSERT INTO splits VALUES (DEFAULT, ?, ?)", [split.test, split.seed])


@contextmanager
def noting_moves(store: Store, notes: list[str]) -> Iterator[None]:
    """Add a note if the block gives traces other clusters, and with them other sides."""
    if (split := read_split(store)) is None:
        yield
        return
    sides = f"SELECT trace_id, {split.column} FROM current_traces"
    before = dict(store.rows(sides))
    yield
    if moved := sum(before.get(trace_id, side) != side for trace_id, side in store.rows(sides)):
        notes.append(
            f"Warning: with their new clusters, {count(moved, 'trace')} changed sides between dev and test. "
            "If a judge was tuned on dev, test is no longer unseen; study.undo() takes this back."
        )


def sides_for_a_copy(store: Store) -> dict[str, str]:
    """The query that fills `split_sides`, where the study has a split."""
    if (split := read_split(store)) is None:
        return {}
    sides = f"SELECT seq, trace_id, {split.seq:d} AS split, {split.column} AS side FROM current_traces"
    return {"split_sides": sides}


def scored_on_test(store: Store, reference: str) -> dict[str, str]:
    """The name of each version that was scored against this reference, oldest first."""
    return dict(
        store.rows("SELECT version, judge FROM test_scores WHERE reference = ? ORDER BY seq", [reference])
    )


def add_test_scores(store: Store, reference: str, judges: Mapping[str, str]) -> None:
    with store.writing() as connection:
        for version in judges.keys() - scored_on_test(store, reference).keys():
            row = [version, judges[version], reference]
            connection.execute("INSERT INTO test_scores VALUES (DEFAULT, ?, ?, ?)", row)
