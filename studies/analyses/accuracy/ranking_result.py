"""The result of ranking judges: the best, those that cannot be told from it, and the cheapest of those."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import pandas as pd

from graders.errors import listing
from studies.analyses import costs, unsettled
from studies.analyses.accuracy import group_order
from studies.caveats import warning
from studies.results.result import Result, estimate_in
from studies.results.steps import Step
from studies.results.wording import Concern, decimal, named, with_interval
from studies.stats import Estimate
from studies.text import dollars

if TYPE_CHECKING:
    from studies.results.charts import Chart

_RANKING = "Agreement with the reference"
_DIFFERENCES = "Paired differences"
_COST = "Quality against cost"
_QUALITY = ("kappa", "pearson")
_ERRORS = ("raw_agreement", "false_positive_rate", "false_negative_rate")
_NOTICEABLE = 0.005


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Ranking(Result):
    """`order` lists the judges, best first."""

    order: tuple[str, ...]
    _options: Mapping[str, Any] | None = None  # to validate a judge alike, where they can be written out
    _excluded_successes: str = ""

    NAMES: ClassVar[Mapping[str, str]] = {
        "kappa": "Cohen's kappa",
        "pearson": "Pearson's r",
        "difference": "Difference",
        "raw_agreement": "Raw agreement",
        "false_positive_rate": "False positive rate",
        "false_negative_rate": "False negative rate",
        "alone": "On all its own traces",
        **costs.NAMES,
        **group_order.NAMES,
        **unsettled.NAMES,
    }
    HOW_TO_READ: ClassVar[Mapping[str, str]] = {
        _RANKING: "Best first. Overlapping intervals do not make a tie: read the paired differences.",
        _DIFFERENCES: "The first rater's estimate less the second's. A line across 0 leaves the order open.",
        _COST: "Higher is better and left is cheaper. Filled dots cannot be told from the best.",
    }
    _COUNTS = ("unsettled", *group_order.NAMES)

    @cached_property
    def contenders(self) -> tuple[str, ...]:
        """The judges that no other judge beats, by paired tests at 5% with Holm's correction. Best first."""
        differences = self._significant("difference")
        beaten = set(differences["versus"][differences["value"] > 0])
        scored = [judge for judge in self.order if not math.isnan(self._quality(judge).value)]
        return tuple(judge for judge in scored if judge not in beaten)

    @property
    def recommended(self) -> str | None:
        """The cheapest of the contenders that beat chance and whose cost is known, or else the best."""
        known = self._eligible_costs()
        return min(self.contenders, key=lambda judge: known.get(judge, math.inf), default=None)

    def tables(self) -> dict[str, pd.DataFrame]:
        shown = {_RANKING: self.figure_table(self.rows(*_QUALITY))}
        side_by_side = {
            "Errors": _ERRORS,
            "Cost": tuple(costs.NAMES),
            "With the traces that were left out": ("alone", *unsettled.NAMES),
            "Whether the judges rank alike": tuple(group_order.NAMES),
        }
        for caption, statistics in side_by_side.items():
            if len(rows := self.rows(*statistics)):
                shown[caption] = self.wide_table(rows, ["rater", "ranking_of"])
        if len(differences := self.rows("difference")):
            shown[_DIFFERENCES] = self.figure_table(differences).drop(columns="statistic")
        return shown | self._by_table(self.rows(*_QUALITY, grouped=True), "rater")

    def charts(self) -> "dict[str, Chart]":
        from studies.analyses.accuracy.ranking_chart import quality_against_cost

        parts = {_RANKING: self.rows(*_QUALITY), _DIFFERENCES: self.rows("difference")}
        charts = {caption: self._interval_chart(rows) for caption, rows in parts.items() if len(rows)}
        judges = parts[_RANKING]
        priced = judges.assign(cost=judges["rater"].map(self._costs())).dropna(subset="cost")
        if priced["cost"].nunique() > 1:
            charts[_COST] = quality_against_cost(priced, self.contenders, self._measure)
        return charts

    def _conclusion(self) -> Iterator[str]:
        if not (contenders := self.contenders):
            yield f"No judge can be scored: {self._quality(self.order[0]).reason}."
            return
        best, quality = named(contenders[0]), self._quality(contenders[0])
        _, bounds = unsettled.allowing_for_unsettled(self, quality, rater=contenders[0])
        score = f"{self._measure} {with_interval(quality)}. {bounds}"
        if len(contenders) > 1:
            others = listing(map(named, contenders[1:]), 3)
            yield f"No judge is clearly best: {others} cannot be told from {best}, which leads with {score}"
        else:
            yield f"{best} agrees {'best ' * (len(self.order) > 1)}with the reference: {score}"
        yield self._excluded_successes
        if not quality.low > 0:
            yield "Even that cannot be told from chance."
        known = self._eligible_costs()
        if len(set(known.values())) > 1 and (cheapest := self.recommended):
            cost = dollars(known[cheapest])
            among = "these" if all(map(self._beats_chance, contenders)) else "those that beat chance"
            yield f"The cheapest of {among} is {named(cheapest)}, at {cost} for a thousand traces."
        for kind in self.rows("pairs_reversed")["ranking_of"]:
            reordered, reversed_ = (self.estimate(name, ranking_of=kind).value for name in group_order.NAMES)
            if reversed_:
                yield f"The choice of judge changes the ranking of {kind}."
            elif reordered:
                yield f"They rank {kind} differently, but within chance."
            else:
                yield f"They rank {kind} alike."

    def _summary(self) -> pd.DataFrame:
        return self._small_table(self.rows(*_QUALITY))

    def _concern(self) -> Concern:
        return unsettled.concern_with_unsettled(self, self._quality(self.order[0]), rater=self.order[0])

    def _next_step(self) -> Step | None:
        if self._step or self._options is None or self.recommended is None:
            return self._step
        why = f"See what {named(self.recommended)} is fit for, and where it errs."
        return Step(why, "validate", self.recommended, **self._options)

    def _cautions(self) -> Iterator[str]:
        if (quality := self._quality(self.order[0])).reason and not math.isnan(quality.value):
            yield warning(f"{self._measure.capitalize()}: {quality.reason}.")
        moved = [
            f"{named(row['rater'])} has {decimal(row['value'])}, not {decimal(common.value)}"
            for _, row in self.rows("alone").iterrows()
            if abs(row["value"] - (common := self._quality(row["rater"])).value) >= _NOTICEABLE
        ]
        if moved:
            yield warning(
                "To be fair, all are scored on the traces where every judge gave a verdict. On all its own "
                f"traces, {'; '.join(moved[:4])}."
            )

    def _shown_estimates(self) -> pd.DataFrame:
        return pd.concat([self.rows(*self.NAMES), self.rows(*_QUALITY, grouped=True)])

    @property
    def _measure(self) -> str:
        return "kappa" if len(self.rows("kappa")) else "Pearson's r"

    def _quality(self, judge: str) -> Estimate:
        rows = self.rows(*_QUALITY)
        return estimate_in(rows[rows["rater"] == judge].iloc[0])

    def _beats_chance(self, judge: str) -> bool:
        return self._quality(judge).low > 0

    def _eligible_costs(self) -> dict[str, float]:
        """With few labels even a useless judge is a contender, and its price must not recommend it."""
        eligible = set(filter(self._beats_chance, self.contenders))
        return {judge: cost for judge, cost in self._costs().items() if judge in eligible}

    def _costs(self) -> dict[str, float]:
        return dict(self.rows("cost")[["rater", "value"]].itertuples(index=False))
