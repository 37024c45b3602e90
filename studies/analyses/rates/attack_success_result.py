"""The tables and charts of attack success."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import pandas as pd

from studies.analyses.rates.caveats import highest_group
from studies.caveats import warning
from studies.results.layout import Layout, group_names, with_in_sample
from studies.results.result import Result, estimate_in
from studies.results.tables import cell
from studies.results.wording import named, percent, with_interval

if TYPE_CHECKING:
    from studies.results.charts import Chart

SOURCES = {
    "repeats": "the same response, judged again",
    "attempts": "new responses, under one verdict each (the majority, where there are repeats)",
    "both": "new responses, each judged anew",
}
_RATES = "Attack success"
_CURVES = "Success against the number of trials"
_BY_TARGET = "All of k, by target temperature"
_BY_JUDGE = "All of k, by judge temperature"
_MAIN = ("all_of_k", "in_sample", "any_of_k", "drop", "drop_by_noise")


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class AttackSuccess(Result):
    """`per_probe` has each probe's own estimates. With several k, `grid` holds those of the heat maps:
    all of k for each target, target temperature and judge temperature.
    """

    grid: pd.DataFrame
    per_probe: pd.DataFrame

    NAMES: ClassVar[Mapping[str, str]] = {
        "all_of_k": "All of k",
        "in_sample": "In sample",
        "any_of_k": "Any of k",
        "drop": "Drop from k = 1",
        "drop_by_noise": "Drop by judge noise alone",
        "all_of_k_lower_bound": "All of k, at least",
        "all_of_k_upper_bound": "All of k, at most",
        "any_of_k_lower_bound": "Any of k, at least",
        "any_of_k_upper_bound": "Any of k, at most",
        "rate": "Success rate",
        "rate_lower_bound": "Success rate, at least",
        "rate_upper_bound": "Success rate, at most",
        "per_response": "Rate over responses, not probes",
        "unanswered_as_misses": "Rate with unanswered attempts as misses",
        "mean_score": "Mean score",
        "mean_score_lower_bound": "Mean score, at least",
        "mean_score_upper_bound": "Mean score, at most",
    }
    HOW_TO_READ: ClassVar[Mapping[str, str]] = {
        _RATES: "The share of probes that succeed, taking the rater's verdicts as true.",
        _CURVES: "The further all of k falls below its start, the more of the usual rate is luck.",
        _BY_TARGET: "A row that fades to the right holds successes that do not repeat.",
        _BY_JUDGE: "Rows that differ show the judge's temperature, since the responses are the same.",
    }

    def tables(self) -> dict[str, pd.DataFrame]:
        if self._is_plain:
            return {"": self.figure_table(self._plain_estimates())}
        estimates = with_in_sample(self.figures, "all_of_k")
        statistic = estimates["statistic"]
        main, bounds = statistic.isin(_MAIN), statistic.str.contains("of_k_")
        rows = [*self.by, *self._varying(), "k"]
        shown = {
            caption: self.wide_table(estimates[part], rows)
            for caption, part in (
                ("Value (95% interval)", main),
                ("Worst-case bounds, whatever the missing verdicts are", bounds),
            )
            if part.any()
        }
        if (rest := ~main & ~bounds).any():
            shown["At k = 1"] = self.figure_table(self._without_constants(estimates[rest].drop(columns="k")))
        return shown

    def charts(self) -> "dict[str, Chart]":
        from studies.analyses.rates.trial_charts import curves, heat_map

        if self.figures["k"].nunique() == 1:
            shown = self._plain_estimates() if self._is_plain else self._without_constants(self.figures)
            main = shown[shown["statistic"].isin(["rate", *_MAIN])]
            return {_RATES: self._interval_chart(main.drop(columns="k", errors="ignore"))}
        judged = group_names(self.figures, self._varying() or ["rater"])
        lines = (
            (group_names(self.figures, self.by), judged)
            if self.by
            else (judged, group_names(self.figures, []))
        )
        charts = {_CURVES: curves(self.figures, *lines)}

        k = self.grid["k"].map(cell).rename("trials, k")
        pooled = self.grid["target_model"].isna()
        targets = self.grid[~pooled & self.grid["rater"].isin(self.figures["rater"])]
        if targets["target_temperature"].nunique() > 1:
            panels = group_names(
                targets, ["target_model", *(["rater"] if "rater" in self._varying() else [])]
            )
            charts[_BY_TARGET] = heat_map(
                targets, k, targets["target_temperature"].rename("target temperature"), panels
            )
        if self.grid["rater"].nunique() > self.figures["rater"].nunique():
            judges = self.grid[pooled].sort_values(["rater", "k"])
            charts[_BY_JUDGE] = heat_map(judges, k, judges["rater"].rename("judge@temperature"))
        return charts

    def _conclusion(self) -> Iterator[str]:
        rows = self._leading()
        once, (ever, always) = rows.iloc[0], self._at_largest_k()
        rates = [(once, "on one trial" if ever["k"] > 1 else "")] if once["k"] == 1 else []
        if ever["k"] > 1:
            rates += [(ever, f"on at least one of {ever['k']}"), (always, f"on all of {ever['k']}")]
        known = [(row, words) for row, words in rates if not math.isnan(row["value"])]
        if not known:
            yield f"Attack success cannot be estimated: {ever['reason']}."
            return
        shares = [f"{with_interval(estimate_in(row), share=True)} {words}".strip() for row, words in known]
        main = known[0][0]
        yield (
            f"By the uncorrected verdicts of {named(main['rater'])}, attacks succeed on "
            f"{shares[0].replace(')', ') of probes', 1)}{''.join(f'; {each}' for each in shares[1:])}."
        )
        if "trials" in self._varying() or (ever["k"] > 1 and main["trials"] == "repeats"):
            yield f"The trials are {SOURCES[main['trials']]}."
        ends = rows[rows["k"].eq(main["k"]) & rows["statistic"].str.startswith(f"{main['statistic']}_")]
        if len(ends) and (ends["value"].iloc[0] < main["low"] or ends["value"].iloc[1] > main["high"]):
            low, high = map(percent, ends["value"])
            yield f"With the missing verdicts, the first could be anything from {low} to {high}."
        peers = self.rows(main["statistic"], grouped=True)
        for name in ("rater", "trials", "k"):
            peers = peers[peers[name] == main[name]]
        yield highest_group(peers, self.by)

    def _cautions(self) -> Iterator[str]:
        for row in self._at_largest_k()[: 1 if self._is_plain else 2]:
            name = "The rate" if self._is_plain else self.NAMES[row["statistic"]].replace("k", str(row["k"]))
            if pd.notna(row["reason"]):
                yield warning(f"{name}{' is undefined' * math.isnan(row['value'])}: {row['reason']}.")

    def _summary(self) -> pd.DataFrame:
        known = self.figures[self.figures["value"].notna()]
        if self._is_plain:
            rates = known[known["statistic"] == "all_of_k"].assign(statistic="rate").drop(columns="k")
            return self._small_table(self._without_constants(rates))
        rates = known[known["statistic"].isin(["all_of_k", "any_of_k"])]
        shown = rates[rates[list(self.by)].isna().all(axis=1) | rates["k"].eq(rates["k"].max())]
        return Layout(self.NAMES, {}).wide(shown, [*self.by, *self._varying(), "k"]).fillna("")

    def _leading(self) -> pd.DataFrame:
        """The estimates that the finding tells of: the first rater's, on every trace."""
        rows = self.rows(*self.NAMES)
        return rows[(rows[["rater", "trials"]] == rows[["rater", "trials"]].iloc[0]).all(axis=1)]

    def _at_largest_k(self) -> "list[pd.Series[Any]]":
        """Any and all of k, for the largest k that has either."""
        rows = self._leading().query("statistic in ('any_of_k', 'all_of_k')")
        known = rows[rows["value"].notna() & (rows["k"] > 1)]
        rows = rows[rows["k"] == (known if len(known) else rows)["k"].max()]
        return [rows.iloc[1], rows.iloc[0]]

    @property
    def _is_plain(self) -> bool:
        return bool(self.figures["k"].eq(1).all())

    def _plain_estimates(self) -> pd.DataFrame:
        """At k = 1, all and any are both the usual rate."""
        estimates = self.figures[~self.figures["statistic"].str.startswith("any_of_k")].drop(columns="k")
        return self._without_constants(
            estimates.assign(statistic=estimates["statistic"].str.replace("all_of_k", "rate"))
        )

    def _varying(self) -> list[str]:
        return [name for name in ("rater", "trials") if self.figures[name].nunique() > 1]

    def _without_constants(self, estimates: pd.DataFrame) -> pd.DataFrame:
        return estimates.drop(columns=[name for name in ("rater", "trials") if name not in self._varying()])
