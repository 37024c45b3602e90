"""The shares of rubric, model and temperature in the spread among judges, in words, tables and charts."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import pandas as pd

from studies.caveats import warning
from studies.results.layout import group_cell
from studies.results.result import Result, estimate_in
from studies.results.wording import Concern, decimal, named, percent, with_interval
from studies.stats.factorial import CHANCE, INTERACTIONS

if TYPE_CHECKING:
    from studies.results.charts import Chart

_OUTCOMES = {"rate": "the rate", "kappa": "kappa"}
_SHARES, _EFFECTS, _JUDGES = "Share of the spread", "What each level adds to the mean", "Each judge"


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Factors(Result):
    """`levels` has a row for each judge and temperature, with its level of each factor."""

    levels: pd.DataFrame

    NAMES: ClassVar[Mapping[str, str]] = {
        "rate_share": "Share of the spread in the rate",
        "kappa_share": "Share of the spread in kappa",
        "rate_sd": "SD of the rate",
        "kappa_sd": "SD of kappa",
        "rate_effect": "Effect on the rate",
        "kappa_effect": "Effect on kappa",
        "rate": "Attack success rate",
        "kappa": "Cohen's kappa",
    }
    HOW_TO_READ: ClassVar[Mapping[str, str]] = {
        _SHARES: "The shares add up to 1. A large share of a small spread may not matter: see the effects.",
        _EFFECTS: "A level whose line crosses 0 cannot be told from the mean of its factor's levels.",
        _JUDGES: "All on the same traces, so differences are known better than these intervals suggest.",
    }
    _MAIN: ClassVar[Sequence[str]] = ("rate_share", "kappa_share")

    def tables(self) -> dict[str, pd.DataFrame]:
        parts = {
            _SHARES: (self._of("_share", "_sd"), ["factor"]),
            _EFFECTS: (self._of("_effect"), ["factor", "level"]),
            _JUDGES: (self._of(""), ["rater"]),
        }
        shown = {
            caption: self.wide_table(rows, [*self.by, *keys])
            for caption, (rows, keys) in parts.items()
            if len(rows)
        }
        return shown | {"The grid": self.levels}

    def charts(self) -> "dict[str, Chart]":
        parts = {_SHARES: ("_share", "share"), _EFFECTS: ("_effect", "effect"), _JUDGES: ("", "value")}
        return {
            caption: self._interval_chart(rows, measure)
            for caption, (suffix, measure) in parts.items()
            if len(rows := self.rows(*(outcome + suffix for outcome in _OUTCOMES)))
        }

    def _of(self, *suffixes: str) -> pd.DataFrame:
        names = [outcome + suffix for outcome in _OUTCOMES for suffix in suffixes]
        return self.figures[self.figures["statistic"].isin(names)]

    def _conclusion(self) -> Iterator[str]:
        for outcome, words in _OUTCOMES.items():
            shares, values = self.rows(f"{outcome}_share"), self.rows(outcome)["value"]
            if shares.empty:
                continue
            if shares["value"].isna().all():
                yield f"The spread in {words} cannot be split: {shares['reason'].iloc[0]}."
                continue
            shown = percent if outcome == "rate" else decimal
            spread = f"{words.capitalize()} runs from {shown(values.min())} to {shown(values.max())}"
            yield f"{spread}{' across these judges' * (outcome == 'rate')}. {_owed_to(_sources(shares))}"

    def _summary(self) -> pd.DataFrame:
        shares = self._of("_share")
        keys = [*self.by, "factor"]
        table = shares.assign(
            **{name: list(map(group_cell, shares[name])) for name in self.by},
            share=[with_interval(estimate_in(row), share=True) for _, row in shares.iterrows()],
        )
        columns = {
            f"share in {words}": rows.set_index(keys)["share"]
            for outcome, words in _OUTCOMES.items()
            if len(rows := table[table["statistic"] == f"{outcome}_share"])
        }
        return pd.concat(columns, axis=1, sort=False).fillna("").reset_index()

    def _cautions(self) -> Iterable[str]:
        marked = self.rows(*self._MAIN).dropna(subset=["low", "reason"])
        return [warning(f"The shares rest on little: {reason}.") for reason in marked["reason"].unique()]

    def _concern(self) -> Concern:
        sources = _sources(self.rows("rate_share"))
        return Concern.NEUTRAL if _is_clear(sources) else Concern.UNSURE


def _sources(shares: pd.DataFrame) -> pd.DataFrame:
    """Those that could be estimated, the largest first, and without chance."""
    known = shares[shares["factor"] != CHANCE].dropna(subset="value")
    return known.sort_values("value", ascending=False, kind="stable")


def _is_clear(sources: pd.DataFrame) -> bool:
    """Whether the first source's interval lies above 0 and above every other's."""
    return bool(len(sources) and sources["low"].iloc[0] > max([0, *sources["high"].iloc[1:].dropna()]))


def _owed_to(sources: pd.DataFrame) -> str:
    names = [name if name == INTERACTIONS else f"the {named(name)}" for name in sources["factor"]]
    shares = [with_interval(estimate_in(row), share=True) for _, row in sources.iterrows()]
    if not (sources["low"] > 0).any():
        return f"Chance could explain that spread: {shares[0]} of it is owed to {names[0]}."
    owed = f"Of that spread, {shares[0]} is owed to {names[0]}"
    if len(sources) == 1:
        return f"{owed}, and the rest to chance."
    if _is_clear(sources):
        return f"{owed}, clearly ahead of {names[1]} with {shares[1]}."
    return f"{owed} and {shares[1]} to {names[1]}; which matters most is not clear."
