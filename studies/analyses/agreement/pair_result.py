"""The result of comparing two raters."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import pandas as pd

from graders.errors import InputError
from graders.scale import Labels, Scale, Scores, label_text
from studies.analyses import unsettled
from studies.analyses.agreement.coarsening import coarsened
from studies.caveats import warning
from studies.results import tables, wording
from studies.results.layout import p_text
from studies.results.result import Result
from studies.results.wording import Concern, named, percent, with_interval
from studies.stats import Estimate, kappa_sample_size
from studies.stats.pairs import cross_table
from studies.text import count

if TYPE_CHECKING:
    from studies.results.charts import Chart

ON_LABEL = "on_label"

CONFUSION, SPREAD, SCATTER = "Confusion matrix", "Scores in each label", "Score against score"
ESTIMATES = "Figures"
_BY_LABEL = ("label_agreement", "share_a", "share_b", "share_difference", "mean_score")
# What a breakdown shows of each group; to_frame() has the rest.
_GROUP_TABLES = {
    "labels": ("kappa", "raw_agreement", "ac1"),
    "leaning and ranks": ("lean", "spearman"),
    "scores": ("pearson", "icc_absolute", "mean_offset"),
}


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Agreement(Result):
    """`pairs` has a row for each trace that both raters graded: `a` and `b` are their own verdicts, and
    `label_a` and `label_b` those on the common `labels`."""

    raters: tuple[str, str]
    scales: tuple[Scale, Scale]
    labels: tuple[str, ...]
    pairs: pd.DataFrame
    _order: Sequence[str] = ()  # of the labels, as the bias reads them

    NAMES: ClassVar[Mapping[str, str]] = {
        "kappa": "Cohen's kappa",
        "kappa_linear": "Kappa, linear penalty",
        "kappa_quadratic": "Kappa, quadratic penalty",
        "raw_agreement": "Raw agreement",
        "ac1": "Gwet's AC1",
        "lean": "Lean of the first rater",
        "pearson": "Pearson's r",
        "spearman": "Spearman's rho",
        "kendall": "Kendall's tau-b",
        "mean_offset": "Mean offset, first less second",
        "mean_absolute_error": "Mean absolute error",
        "icc_absolute": "ICC, absolute agreement",
        "icc_consistency": "ICC, consistency",
        "label_agreement": "Agreement on the label",
        "share_a": "Share, first rater",
        "share_b": "Share, second rater",
        "share_difference": "Difference in share",
        "mean_score": "Mean score",
        **unsettled.NAMES,
    }
    _COUNTS = ("unsettled", "traces_needed")
    HOW_TO_READ: ClassVar[Mapping[str, str]] = {
        CONFUSION: "A cell counts traces, shaded by their weighted share of the row. The diagonal agrees. "
        "A label that only one rater has is shown, but is not in kappa or its n.",
        SPREAD: "A circle's area is the share of that label's traces at that score; the bar is their mean.",
        SCATTER: "A circle's area is the number of traces; raters that agree lie on the diagonal.",
        ESTIMATES: "A dot is an estimate and its line the 95% interval. 0 is chance, and 1 is perfect.",
    }

    @property
    def kappa(self) -> Estimate:
        """Cohen's kappa over the whole selection."""
        return self.estimate("kappa")

    def confusion(self, *, weighted: bool = False) -> pd.DataFrame:
        """Traces by the first rater's label (rows) and the second's: their number, or weighted share."""
        if not self.labels:
            raise InputError("Scores have no confusion matrix. Give thresholds= to turn them into labels.")
        weights = self.pairs["weight"].to_numpy() / self.pairs["weight"].sum() if weighted else None
        labels = pd.Index(self.labels)
        first, second = (labels.get_indexer(pd.Index(self.pairs[side])) for side in ("label_a", "label_b"))
        cells = cross_table(first, second, (len(labels), len(labels)), weights)
        return pd.DataFrame(cells, labels.rename(self.raters[0]), labels.rename(self.raters[1]))

    def trace_ids(self, a: str | float | None = None, b: str | float | None = None) -> list[str]:
        """The traces behind a cell or a point: those with this label or score from each rater."""
        found = self.pairs
        for side, scale, wanted in zip("ab", self.scales, (a, b), strict=True):
            if isinstance(scale, Scores) and isinstance(wanted, int | float):
                own = self.pairs[side]
                drawn = own if (own == wanted).any() else coarsened(own)
                found = found[np.isclose(drawn[found.index], wanted, rtol=1e-9, atol=0)]
            elif wanted is not None:
                label = label_text(wanted)
                found = found[found[f"label_{side}" if label in self.labels else side] == label]
        return found["trace_id"].tolist()

    def traces_needed(self, width: float) -> int:
        """About how many traces, drawn as these were, give kappa an interval of this full width."""
        kappa = self.kappa
        needed = kappa_sample_size(width, pilot=kappa)
        return int(np.ceil(needed * len(self.pairs) / kappa.n))

    def scored_labels(self) -> pd.DataFrame | None:
        """Each trace's label, score and weight, where one rater gives labels and the other scores."""
        for labelled, scored, scale, other in zip("ab", "ba", self.scales, self.scales[::-1], strict=True):
            if isinstance(scale, Labels) and isinstance(other, Scores):
                labels = pd.Categorical(self.pairs[labelled], categories=pd.Index(scale.labels))
                return pd.DataFrame(
                    {"label": labels, "score": self.pairs[scored], "weight": self.pairs["weight"]}
                )
        return None

    def tables(self) -> dict[str, pd.DataFrame]:
        shown = {"": self.figure_table(self._main())}
        if len(self.rows("label_agreement")):
            shown[f"{CONFUSION}: {self.raters[0]} in rows, {self.raters[1]} in columns"] = (
                self._confusion_table()
            )
            shown["Each label: agreement on it, each rater's share, and whether the shares differ"] = (
                self._label_table()
            )
        if (scored := self.scored_labels()) is not None and len(self.rows("mean_score")):
            shown[SPREAD] = self._spread_table(scored)
        for topic, statistics in _GROUP_TABLES.items():
            rows = self.rows(*statistics, grouped=True)
            if rows["value"].notna().any() or (len(rows) and self.labels):
                shown |= self._by_table(rows, topic=topic)
        return shown

    def charts(self) -> "dict[str, Chart]":
        from studies.analyses.agreement import charts as draw

        charts = {}
        if self.labels:
            charts[CONFUSION] = draw.confusion(self.confusion(), self.confusion(weighted=True))
        if (scored := self.scored_labels()) is not None:
            charts[SPREAD] = draw.spread(scored, self.raters, self.scales)
        elif all(isinstance(scale, Scores) for scale in self.scales):
            charts[SCATTER] = draw.scatter(self.pairs, self.raters, self.scales)
        headline = "kappa" if self.labels else "spearman"
        if self.by:
            estimates = self.figures[self.figures["statistic"] == headline]
            return {ESTIMATES: self._interval_chart(estimates), **charts}
        return {**charts, ESTIMATES: self._interval_chart(self._main())}

    def _conclusion(self) -> Iterator[str]:
        both = " and ".join(map(named, self.raters))
        return self._of_labels(both) if self.labels else self._of_scores(both)

    def _of_scores(self, both: str) -> Iterator[str]:
        rho = self.estimate("spearman")
        if math.isnan(rho.value):
            yield f"The correlation of {both} cannot be estimated: {rho.reason}."
            return
        direction = "rise together" if rho.value > 0 else "run opposite"
        how = direction if rho.low * rho.high > 0 else "show no clear correlation"
        yield f"The verdicts of {both} {how}: Spearman's rho {with_interval(rho)} on {count(rho.n, 'trace')}."
        for _, row in self.rows("mean_offset").iterrows():
            if row["low"] * row["high"] > 0 and pd.isna(row["reason"]):
                yield f"{named(self.raters[int(row['value'] < 0)])} scores higher on average."

    def _of_labels(self, both: str) -> Iterator[str]:
        if math.isnan(self.kappa.value):
            yield f"Kappa between {both} is undefined: {self.kappa.reason}."
            return
        kappa, bounds = unsettled.allowing_for_unsettled(self, self.kappa)
        same = percent(self.estimate("raw_agreement").value)
        yield (
            f"{both} show {wording.agreeing(kappa)}: kappa {with_interval(self.kappa)}, with the same label "
            f"on {same} of {count(kappa.n, 'trace')}. {bounds}"
        )
        for bias in self._significant("lean")["value"]:
            higher = named(self.raters[int(bias < 0)])
            yield f"By McNemar's test, {higher} tends more toward {named(self._order[-1])}."
        yield wording.too_few(self.estimate("traces_needed"))
        yield self._commonest_disagreement()

    def _commonest_disagreement(self) -> str:
        counted = list(self.rows("label_agreement")[ON_LABEL])
        cells = self.confusion(weighted=True).loc[counted, counted].to_numpy() * (1 - np.eye(len(counted)))
        if len(counted) < 3 or not cells.any():
            return ""
        first, second = (named(counted[code]) for code in np.unravel_index(cells.argmax(), cells.shape))
        return f"The commonest disagreement here is the first's {first} against the second's {second}."

    def _main_rows(self) -> pd.DataFrame:
        of_labels = ["kappa", "raw_agreement", "lean", "spearman"]
        return self._in_order(
            of_labels if self.labels else ["spearman", "pearson", "icc_absolute", "mean_offset"]
        )

    def _concern(self) -> Concern:
        return unsettled.concern_with_unsettled(self, self.estimate("kappa" if self.labels else "spearman"))

    def _cautions(self) -> Iterator[str]:
        yield from super()._cautions()
        for _, bias in self.rows("lean").dropna(subset="low").iterrows():
            if (bias["low"] * bias["high"] > 0) != (bias.name in self._significant("lean").index):
                yield warning(
                    "The bias is on the edge, where its interval and McNemar's test disagree. The finding "
                    "follows the test."
                )

    def _shown_estimates(self) -> pd.DataFrame:
        in_groups = self.rows(*(name for names in _GROUP_TABLES.values() for name in names), grouped=True)
        means = self.rows("mean_score")
        return pd.concat([self._main(), self.rows("label_agreement"), means[means["n"] > 0], in_groups])

    def _main(self) -> pd.DataFrame:
        return self.rows(*(name for name in self.NAMES if name not in _BY_LABEL))

    def _confusion_table(self) -> pd.DataFrame:
        counts = self.confusion()
        counts = counts.loc[counts.any(axis=1), counts.any()]
        return counts.rename_axis(index="", columns=None).reset_index(allow_duplicates=True)

    def _label_table(self) -> pd.DataFrame:
        agreeing, first, second, difference = (self.rows(name) for name in _BY_LABEL[:4])
        table = (
            self.wide_table(agreeing, [ON_LABEL]).drop(columns="n").set_axis(["label", "agreement"], axis=1)
        )
        for name, shares in zip(self.raters, (first, second), strict=True):
            table[f"share, {name}"] = [tables.number(share) for share in shares["value"]]
        return table.assign(**{"p, Holm": [p_text(p) for p in self._with_tests(difference)["p_adjusted"]]})

    def _spread_table(self, scored: pd.DataFrame) -> pd.DataFrame:
        means = self.rows("mean_score")
        table = self.wide_table(means[means["n"] > 0], [ON_LABEL]).rename(columns={ON_LABEL: "label"})
        quantiles = {"lowest": 0, "25%": 0.25, "median": 0.5, "75%": 0.75, "highest": 1}
        spread = [
            np.quantile(
                part["score"], list(quantiles.values()), weights=part["weight"], method="inverted_cdf"
            )
            for _, part in scored[scored["weight"] > 0].groupby("label", observed=True)
        ]
        return table.join(pd.DataFrame(spread, columns=list(quantiles)) + 0.0)
