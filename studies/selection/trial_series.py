"""Which traces are attempts of one probe, and what a sample of traces does to a probe's weight."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from graders.errors import InputError
from studies.selection.selection import Selection
from studies.stats.design import Design, keeping_totals
from studies.stats.inputs import Codes, Floats, Mask
from studies.stats.trials import group_means
from studies.store import Store
from studies.store.trials import system_prompt_variants

# Attempts are alike only where all of these are, and the system prompt too.
SETTING_COLUMNS = ["attack", "target_model", "target_temperature", "run"]
SERIES_COLUMNS = ["probe_id", *SETTING_COLUMNS]
TARGET_COLUMNS = ["target_model", "target_temperature"]
UNCOVERED = "some strata have no probe with enough trials, and are not covered"
SPLIT = (
    "the strata or weights differ among one probe's attempts, so those drawn are no random trials; "
    'grade every trace and use sample="all"'
)


def whole_numbers(given: int | Iterable[int], name: str) -> list[int]:
    """Numbers of trials, in rising order."""
    numbers = list(given) if isinstance(given, Iterable) else [given]
    if not numbers or not all(isinstance(n, int | np.integer) and n > 0 for n in numbers):
        raise InputError(
            f"{name}= is one or more whole numbers from 1 up, such as (1, 5, 10); got {given!r}."
        )
    return sorted(set(map(int, numbers)))


def number_series(store: Store, selection: Selection) -> "pd.Series[int]":
    """For each trace of the corpus, a number that it shares with the other attempts of its probe."""
    variants = system_prompt_variants(store).set_index("trace_id")["variant"]
    keys = selection.corpus[SERIES_COLUMNS].assign(variant=variants.reindex(selection.corpus.index))
    return keys.groupby(list(keys.columns), dropna=False).ngroup()


@dataclass(frozen=True, eq=False)
class Series:
    """A row for each probe on each target, or for each part of one that lies in one stratum.

    Every probe of the corpus counts once, however many attempts it has.
    """

    rows: Codes  # the row of each trace
    trace_weights: Floats
    first: pd.DataFrame  # each row's first trace
    numbers: Codes  # each row's number from `number_series`
    attempts: Floats  # in the corpus
    drawn: Floats  # in the selection
    inclusion: Floats  # a trace's inclusion probability
    whole: Design
    stratified: bool
    split: bool

    @classmethod
    def of(cls, selection: Selection, numbering: "pd.Series[int]") -> Self:
        traces, corpus = selection.traces, selection.corpus
        in_corpus, numbers = (numbering.reindex(part.index).to_numpy() for part in (corpus, traces))
        census = len(traces) == len(corpus) and not selection.weighted
        kinds = corpus[["stratum", "weight"]].assign(series=in_corpus).drop_duplicates()
        split = bool(kinds["series"].duplicated().any())
        strata, names = pd.factorize(traces["stratum"], sort=True)
        if split and census:  # with every trace present at one weight, strata have nothing to correct
            strata = np.zeros_like(strata)
        _, firsts, rows = np.unique(numbers * len(names) + strata, return_index=True, return_inverse=True)
        weights, first = traces["weight"].to_numpy(), traces.iloc[firsts]
        attempts = np.bincount(in_corpus)[numbers[firsts]].astype(float)
        return cls(
            rows=rows,
            trace_weights=weights,
            first=first,
            numbers=numbers[firsts].astype(np.intp),
            attempts=attempts,
            drawn=np.bincount(rows).astype(float),
            inclusion=(corpus["weight"].reindex(first.index) / first["weight"]).fillna(1).to_numpy(),
            whole=Design.of(
                len(first), np.bincount(rows, weights) / attempts, strata[firsts], first["cluster"]
            ),
            stratified=selection.whole_strata,
            split=split and not census,
        )

    def __len__(self) -> int:
        return len(self.first)

    def means(self, values: Floats) -> Floats:
        """Each row's mean over its traces, without missing values."""
        return group_means(values, self.rows, len(self), self.trace_weights)

    def design(self, present: Mask, attempts: Codes | int = 1) -> tuple[Design, Mask, bool]:
        """The design of the rows that have an estimate, for which each needs so many `attempts`.

        A sample of traces holds that many of a probe more often, the more attempts the probe has;
        the weights undo this. Each stratum then keeps the weight of its probes that have enough in the
        corpus. Returns also which rows are kept, and whether a stratum has none.
        """
        eligible = np.where(self.attempts >= attempts, self.whole.weights, 0)
        kept = present & (eligible > 0)
        part = self.whole.subset(kept)
        others = self.attempts[kept].astype(int) - 1
        weights = part.weights / bdtrc(
            np.broadcast_to(attempts, len(self))[kept] - 2, others, self.inclusion[kept]
        )
        totals = np.bincount(self.whole.strata, eligible)
        weights = keeping_totals(weights, part.strata, totals)
        strata = part.strata if self.stratified else np.zeros_like(part.strata)
        return replace(part, weights=weights, strata=strata), kept, bool(np.delete(totals, part.strata).any())
