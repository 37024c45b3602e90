"""The split into dev and test, and the record of what was scored on test."""

import json
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import pandas as pd

from studies.store.database import Store

SPLIT, DEV, TEST = "split", "dev", "test"
SOURCE_SPLIT = "source_split"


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


def apart_from_split(store: Store, extras: pd.Series) -> pd.Series:
    """The `extra` of new traces. Where the study has a split, their own is stored under another name."""

    def renamed(extra: str) -> str:
        values = json.loads(extra)
        if SPLIT in values:
            values.setdefault(SOURCE_SPLIT, values.pop(SPLIT))
        return json.dumps(values)

    return extras.map(renamed, na_action="ignore") if read_split(store) else extras


def sides_for_a_copy(store: Store) -> dict[str, str]:
    """The query that fills `split_sides`, where the study has a split."""
    if (split := read_split(store)) is None:
        return {}
    sides = f"SELECT seq, trace_id, {split.seq:d} AS split, {split.column} AS side FROM current_traces"
    return {"split_sides": sides}


def reference_of(raters: Iterable[str]) -> str:
    """Raters as one `reference` of the test scores, in whichever order they were named."""
    return ", ".join(sorted(raters))


def raters_in(reference: str) -> list[str]:
    return reference.split(", ")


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
