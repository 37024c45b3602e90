"""Drawing a stratified sample, and growing it."""

import heapq
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Literal

import pandas as pd

from graders.errors import InputError, listing
from graders.hashing import digest
from studies.columns import By, Where, as_text, matching, named_columns, spelled_out
from studies.selection.gate_trials import without_trials
from studies.store import Store, samples
from studies.store.traces import ANSWERED, read_traces
from studies.text import count, one_line

Allocation = Literal["equal", "proportional"]


@dataclass(frozen=True, repr=False)
class Sample:
    """A stored draw. `to_frame()` has a row for each stratum."""

    name: str
    strata: pd.DataFrame
    notes: tuple[str, ...]

    def to_frame(self) -> pd.DataFrame:
        return self.strata.copy()

    def __len__(self) -> int:
        return int(self.strata["size"].sum())

    def __repr__(self) -> str:
        strata = count(len(self.strata), "stratum", "strata")
        population = count(self.strata["population"].sum(), "trace")
        head = f'Sample "{self.name}": {len(self):,} of {population}, in {strata}'
        return "\n".join(one_line(line, 400) for line in (head, *self.notes))


def sample(
    store: Store,
    n: int | Mapping[Any, int],
    *,
    by: By = None,
    seed: int = 0,
    name: str = "main",
    allocation: Allocation = "equal",
    where: Where = None,
) -> Sample:
    """Draw a stratified random sample of the traces, and store it.

    A larger `n` grows the sample and keeps what it held; other changed arguments need another name.

    Args:
        n: how many traces, or a mapping from each stratum (a value, or a tuple of values) to its size.
        by: the columns to stratify by.
        seed: the same seed draws the same traces.
        name: what `sample=` calls it elsewhere.
        allocation: the strata share `n` equally ("equal"), or by their sizes ("proportional").
        where: draw from a part of the traces, such as {"run": "june"}. Estimates then speak of that part.

    Returns:
        The sample, whose `.to_frame()` has a row for each stratum.

    Example:
        >>> study.sample(1000, by=["attack", "target_model"])
    """
    size = _checked_size(n)
    if allocation not in ("equal", "proportional"):
        raise InputError(f'allocation is "equal" or "proportional", not {allocation!r}.')
    if name == samples.ALL:
        raise InputError(f'"{samples.ALL}" stands for every trace. Give the sample another name.')
    with store.writing():
        traces = read_traces(store, text=False)
        columns = named_columns(traces, by)
        wanted = spelled_out(traces, where)
        traces, left_out = without_trials(traces, wanted)
        traces = traces[matching(traces, wanted)]
        design = {
            "by": columns,
            "where": wanted,
            "seed": int(seed),
            "allocation": allocation if isinstance(size, int) else "stated",
        }
        stored = samples.all_samples(store).get(name)
        if stored is None:
            samples.add_frame(store, name, _shuffled_frame(traces, columns, int(seed)))
        else:
            samples.check_same_design("Sample", name, stored.design, design)
        population = samples.read_frame(store, name)["stratum"].value_counts()
        if stored is None or size not in stored.sizes:
            _grow(store, name, design, size, population)
        drawn = _summary(
            store, name, design, traces, stored.sizes[-1] if stored and size in stored.sizes else size
        )
    return replace(drawn, notes=(*drawn.notes, *left_out))


def _checked_size(n: int | Mapping[Any, int]) -> int | dict[str, int]:
    numbers = list(n.values()) if isinstance(n, Mapping) else [n]
    if not all(isinstance(number, Integral) and number >= 0 for number in numbers) or not sum(numbers):
        raise InputError(f"A sample's size is a whole number from 1 up, or one for each stratum; got {n!r}.")
    if not isinstance(n, Mapping):
        return int(n)
    strata = (pd.Series(list(key) if isinstance(key, tuple) else [key], dtype=object) for key in n)
    return {samples.BETWEEN.join(as_text(key)): int(size) for key, size in zip(strata, numbers, strict=True)}


def _shuffled_frame(traces: pd.DataFrame, by: list[str], seed: int) -> pd.DataFrame:
    """Order each stratum by a hash of the seed and the trace's id, which row order cannot change."""
    eligible = traces[traces["response_status"].isin(ANSWERED)]
    if eligible.empty:
        raise InputError(
            "This study has no traces with a response to draw from. Add some with study.add_traces()."
        )
    ids = eligible["trace_id"].tolist()
    values = zip(ids, *(as_text(eligible[column]) for column in by), strict=True)
    frame = pd.DataFrame(
        {
            "trace_id": ids,
            "stratum": [json.dumps(row[1:], ensure_ascii=False) for row in values],
            "lot": [digest([seed, trace_id]) for trace_id in ids],
        }
    ).sort_values("lot")
    return frame.assign(place=frame.groupby("stratum").cumcount()).drop(columns="lot")


def _grow(
    store: Store, name: str, design: Mapping[str, Any], size: int | dict[str, int], population: pd.Series
) -> None:
    held = samples.read_strata(store, name).set_index("stratum")["size"]
    held = held.reindex(population.index, fill_value=0)
    if isinstance(size, dict):
        sizes = _stated(size, population).clip(upper=population)
    else:
        sizes = _allocate(size, held, population, design)
    if (sizes < held).any() or (isinstance(size, int) and size < held.sum()):
        raise InputError(
            f'Sample "{name}" holds {count(held.sum(), "trace")}, and can only grow. '
            f'Draw a smaller one with name="{name}-2".'
        )
    strata = pd.DataFrame({"population": population, "size": sizes}).rename_axis("stratum").reset_index()
    samples.set_sizes(store, name, design, size, strata)


def _allocate(size: int, held: pd.Series, population: pd.Series, design: Mapping[str, Any]) -> pd.Series:
    """Add traces one at a time (Sainte-Laguë) to those held, so a larger sample holds every smaller one."""
    available: dict[Any, int] = population.to_dict()
    claim = available if design["allocation"] == "proportional" else dict.fromkeys(available, 1)
    sizes: dict[Any, int] = held.to_dict()
    lots = {stratum: digest([design["seed"], stratum]) for stratum in available}
    waiting: list[tuple[float, str, Any]] = []

    def wait(stratum: Any) -> None:
        if (has := sizes[stratum]) < available[stratum]:
            # Each stratum gets one before any gets two, since a stratum with none cannot be weighted back.
            heapq.heappush(waiting, ((has + 0.5) / claim[stratum] if has else 0.0, lots[stratum], stratum))

    for stratum in available:
        wait(stratum)
    for _ in range(min(size, population.sum()) - held.sum()):
        stratum = heapq.heappop(waiting)[-1]
        sizes[stratum] += 1
        wait(stratum)
    return pd.Series(sizes)


def _stated(sizes: dict[str, int], population: pd.Series) -> pd.Series:
    names = {stratum: samples.stratum_name(stratum) for stratum in population.index}
    if set(sizes) != set(names.values()):
        raise InputError(
            f"State a size for each stratum (0 leaves one out). Without a size: "
            f"{listing(sorted(set(names.values()) - set(sizes)))}. "
            f"Not a stratum: {listing(sorted(set(sizes) - set(names.values())))}."
        )
    return pd.Series({stratum: sizes[name] for stratum, name in names.items()})


def _summary(
    store: Store, name: str, design: Mapping[str, Any], traces: pd.DataFrame, size: int | dict[str, int]
) -> Sample:
    strata = samples.read_strata(store, name)
    strata["chance"] = strata["size"] / strata["population"]
    strata["taken_whole"] = strata["size"] == strata["population"]
    names = strata["stratum"].map(samples.stratum_name)
    notes = []
    if isinstance(size, int) and size > strata["population"].sum() and strata["taken_whole"].all():
        notes.append(f"{size:,} were asked for, which is more than there are: every trace was taken.")
    elif strata["taken_whole"].any():
        notes.append(f"Small strata, taken whole: {listing(names[strata['taken_whole']])}.")
    if (strata["size"] == 0).any():
        notes.append(f"Uncovered, with no trace drawn: {listing(names[strata['size'] == 0])}.")
    if unanswered := int((~traces["response_status"].isin(ANSWERED)).sum()):
        notes.append(f"Left out: {count(unanswered, 'trace')} with an empty or failed response.")
    if late := traces["trace_id"].isin(samples.added_since(store, name)).sum():
        notes.append(
            f"Added since the draw, and not covered: {count(late, 'trace')}. Draw under another name."
        )
    values = pd.DataFrame([json.loads(stratum) for stratum in strata.pop("stratum")], columns=design["by"])
    return Sample(name, values.join(strata, suffixes=("_value", "")), tuple(notes))
