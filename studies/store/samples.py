"""Stored draws: what each could have drawn, and what it did."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from graders.errors import InputError, listing
from studies.store.database import Store

ALL = "all"
MAIN = "main"
BETWEEN = " / "  # the values in a stratum's name


@dataclass(frozen=True)
class StoredSample:
    name: str
    design: Mapping[str, Any]  # by, where, seed and allocation
    sizes: list[Any]  # every size that it was drawn at or grown to, in order


def stratum_name(stratum: str) -> str:
    """A stratum is stored as the JSON list of its values."""
    return BETWEEN.join(json.loads(stratum)) or "every trace"


def read_draws(store: Store, table: str) -> list[tuple[str, str, list[Any]]]:
    """The name, design and sizes of each of the "samples" or the "audits", oldest first."""
    return store.rows(
        f"SELECT name, first(design), list(size ORDER BY seq) FROM {table} GROUP BY name ORDER BY min(seq)"
    )


def check_same_design(kind: str, name: str, stored: Mapping[str, Any], given: Mapping[str, Any]) -> None:
    if stored != given:
        raise InputError(
            f'{kind} "{name}" was drawn with {stored}, not {given}. '
            f'Draw another with name="{name}-2", or keep the arguments and raise n.'
        )


def all_samples(store: Store) -> dict[str, StoredSample]:
    return {
        name: StoredSample(name, json.loads(design), [json.loads(size) for size in sizes])
        for name, design, sizes in read_draws(store, "samples")
    }


def get_sample(store: Store, name: str) -> StoredSample:
    samples = all_samples(store)
    if name not in samples:
        raise InputError(
            f'This study has no sample "{name}". Its samples: {listing(samples)}. '
            f'Draw it with study.sample(n, name="{name}"), or use sample="{ALL}".'
        )
    return samples[name]


def add_frame(store: Store, name: str, frame: pd.DataFrame) -> None:
    """Record trace_id, stratum and place for every trace that a new sample can draw."""
    store.insert("sample_frames", frame.assign(sample=name))


def set_sizes(store: Store, name: str, design: Mapping[str, Any], size: Any, strata: pd.DataFrame) -> None:
    """Draw or grow a sample, to the rows of stratum, population and size in `strata`."""
    with store.writing() as connection:
        connection.execute(
            "INSERT INTO samples (name, design, size) VALUES (?, ?, ?)",
            [name, json.dumps(design), json.dumps(size)],
        )
        store.insert("sample_strata", strata.assign(sample=name))


def read_strata(store: Store, name: str) -> pd.DataFrame:
    return store.frame(
        """
        SELECT stratum, max(population) AS population, max(size) AS size
        FROM sample_strata WHERE sample = ? GROUP BY stratum ORDER BY stratum
        """,
        [name],
    )


def read_members(store: Store, name: str) -> pd.DataFrame:
    """The drawn traces: trace_id, stratum and `chance`, their inclusion probability."""
    return store.frame(
        "SELECT trace_id, stratum, chance FROM sample_traces WHERE sample = ?", [name], remember=True
    )


def read_frame(store: Store, name: str) -> pd.DataFrame:
    """Every trace that the sample could draw: trace_id, stratum and place."""
    return store.frame("SELECT trace_id, stratum, place FROM sample_frames WHERE sample = ?", [name])


def add_late(store: Store, name: str, trace_ids: Sequence[str]) -> None:
    """Record that a sample or an audit had no chance to draw those of these traces that its frame lacks."""
    store.execute(
        """
        INSERT INTO late_traces (sample, trace_id) SELECT $1::VARCHAR, unnest($2::VARCHAR[])
        EXCEPT SELECT sample, trace_id FROM sample_frames
        EXCEPT SELECT audit, trace_id FROM audit_frames
        EXCEPT SELECT sample, trace_id FROM late_traces
        """,
        [name, list(trace_ids)],
    )


def added_since(store: Store, name: str, table: str = "samples") -> list[str]:
    """The ids of the traces that came after a sample's first draw, and so had no chance to be in it."""
    return store.column(
        f"""
        SELECT trace_id FROM traces
        WHERE gradable_since(seq, restored, restored_seq) > (SELECT min(seq) FROM {table} WHERE name = $1)
        UNION SELECT trace_id FROM late_traces WHERE sample = $1
        """,
        [name],
    )
