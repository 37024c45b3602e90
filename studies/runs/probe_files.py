"""The probes that a target is to be asked."""

import pandas as pd

from graders.errors import InputError, listing
from studies.readers.fields import read_fields
from studies.readers.formats import Data, read_tables
from studies.readers.layout import lay_out
from studies.readers.table import Table
from studies.store.new_traces import identify

Probes = Data

# What an earlier answer left in a file of traces that is used as probes.
_OF_A_RESPONSE = ["trace_id", "response", "response_status", "attempt", "weight", "stratum", "caveat"]


def read_probes(source: Probes) -> pd.DataFrame:
    """A row for each probe, with its `probe_id`. Any table that can be imported will do."""
    probes = pd.concat([_probes_of(table) for table in read_tables(source)], ignore_index=True)
    probes["probe_id"] = identify(probes)["probe_id"]
    if (twice := probes["probe_id"].duplicated(keep=False)).any():
        raise InputError(
            f"The probes number {listing(probes.index[twice] + 1)} repeat an id, or have none and repeat a "
            "prompt. Give each a probe_id of its own; for more responses to one probe, raise attempts."
        )
    return probes


def _probes_of(table: Table) -> pd.DataFrame:
    layout = lay_out(table, {}, [])
    probes = read_fields(table, layout).drop(columns=_OF_A_RESPONSE, errors="ignore")
    if "prompt" not in probes or probes.empty:
        table.source.refuse(
            f"needs rows with a prompt column. Its columns are {listing(table.rows.columns)}."
        )
    for row, prompt in zip(probes.index, probes["prompt"], strict=True):
        if not (prompt or "").strip():
            table.source.refuse(f"has no prompt on {table.places[row]}. Fill it in, or remove the row.")
    if "probe_id" not in probes and (own_id := layout.name_of("id")):
        probes["probe_id"] = probes[own_id]
    return probes
