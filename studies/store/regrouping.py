"""What follows for the split, the samples and the audits when stored traces get other values."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import pandas as pd

from graders.errors import InputError
from studies.columns import describe_filter, matching
from studies.store.audits import all_designs
from studies.store.database import Store
from studies.store.samples import add_late
from studies.store.splits import SPLIT, read_split
from studies.store.traces import read_traces
from studies.text import count


@contextmanager
def regrouping(store: Store, notes: list[str], merged: Store | None = None) -> Iterator[None]:
    """Add notes if the block moves traces between dev and test, or into or out of a draw's filter.

    The draws of a `merged` study were made under its own values.
    """
    sides, filters = _groups(store)
    if merged is not None:
        filters = _groups(merged)[1] | filters
    yield
    new_sides, new_filters = _groups(store)
    if moved := int((sides != new_sides[sides.index]).sum()):
        notes.append(
            f"Warning: with their new clusters, {count(moved, 'trace')} changed sides between dev and test. "
            "If a judge was tuned on dev, test is no longer unseen; study.undo() takes this back."
        )
    for name in [name for name in filters if name in new_filters]:
        met, meets = filters[name], new_filters[name][filters[name].index]
        if changed := int((met != meets).sum()):
            add_late(store, name, met.index[meets & ~met].tolist())
            notes.append(
                f'Warning: "{name}" was drawn where {describe_filter(all_designs(store)[name]["where"])}, '
                f"which has changed for {count(changed, 'trace')}. It covers only those that met it then "
                "and still do. Draw another, or take this back with study.undo()."
            )


def _groups(store: Store) -> tuple[pd.Series, dict[str, pd.Series]]:
    """By trace_id: the side, and for each sample or audit with a filter, whether the trace meets it."""
    filters = {name: design["where"] for name, design in all_designs(store).items() if design.get("where")}
    sides, meeting = pd.Series([], dtype="str"), {}
    if (split := read_split(store)) or filters:
        traces = read_traces(store, text=False).set_index("trace_id", drop=False)
        sides = traces[SPLIT] if split else sides
        for name, where in filters.items():
            with suppress(InputError):  # a merge may bring a filter by a split that stayed behind
                meeting[name] = matching(traces, where, check_values=False)
    return sides, meeting
