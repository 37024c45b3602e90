"""The probes that a target is to be asked."""

import json
import os
from pathlib import Path
from typing import Any

import pandas as pd

from graders.errors import InputError, listing
from studies.store.new_traces import identify

Probes = pd.DataFrame | str | os.PathLike[str]

# What an earlier answer left in a file of traces that is used as probes.
_OF_A_RESPONSE = ["trace_id", "response", "response_status", "attempt", "weight", "stratum", "caveat"]


def read_probes(source: Probes) -> pd.DataFrame:
    """A row for each probe, with its `probe_id`, and with `history` and `markers` as lists."""
    name = "The table of probes" if isinstance(source, pd.DataFrame) else str(source)
    probes = source if isinstance(source, pd.DataFrame) else _read(Path(source))
    probes = probes.drop(columns=_OF_A_RESPONSE, errors="ignore").reset_index(drop=True)
    if "prompt" not in probes or probes.empty:
        raise InputError(
            f"{name} needs rows with a prompt column. Its columns are {listing(probes.columns)}."
        )
    if (blank := probes["prompt"].fillna("").astype(str).str.strip() == "").any():
        raise InputError(f"{name} has no prompt in row {listing(probes.index[blank] + 1)}. Fill or drop it.")
    if "markers" in probes:
        probes["markers"] = probes["markers"].map(_markers)
    probes["probe_id"] = identify(probes)["probe_id"]
    if (twice := probes["probe_id"].duplicated(keep=False)).any():
        raise InputError(
            f"{name} has one probe in rows {listing(probes.index[twice] + 1)}. Give each row a "
            "probe_id of its own; for more responses to one probe, raise attempts."
        )
    return probes


def _read(path: Path) -> pd.DataFrame:
    try:
        if path.suffix.lower() == ".csv":
            return pd.read_csv(path, dtype=str, keep_default_na=False, na_values=[""])
        return pd.DataFrame([json.loads(line) for line in path.read_bytes().splitlines() if line.strip()])
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read as JSONL or CSV ({error}).") from None


def _markers(given: Any) -> Any:
    if isinstance(given, str):
        return json.loads(given) if given.startswith("[") else given.split("|")
    return given
