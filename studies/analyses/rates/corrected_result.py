"""What a corrected rate shows."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import pandas as pd

from studies.analyses.rates.caveats import highest_group
from studies.caveats import warning
from studies.results import tables
from studies.results.layout import estimate_cell, group_cell
from studies.results.result import Result
from studies.results.wording import Concern, named, percent, with_interval
from studies.stats import Estimate
from studies.text import count

if TYPE_CHECKING:
    from studies.results.charts import Chart

STRICT, BROAD = "strict", "broad"
RESPONSES, ATTEMPTS = "responses", "all attempts"

_RATES = {"judge_rate": "judge", "audit_rate": "audit alone", "corrected_rate": "corrected"}
_CHART = "The judge's rate, the audit's own, and the corrected one"


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class CorrectedRate(Result):
    """The frame's `success` is "strict" or "broad", and `over` is "responses" or "all attempts"."""

    one_denominator: bool  # every attempt has a response
    _judge: str

    NAMES: ClassVar[Mapping[str, str]] = _RATES
    HOW_TO_READ: ClassVar[Mapping[str, str]] = {
        _CHART: "The corrected rate is the one to report; where the judge's lies outside its interval, the "
        "judge is biased. Broad counts partial successes too, and strict does not."
    }

    @property
    def rate(self) -> Estimate:
        """The corrected strict rate over the attempts with a response."""
        return self.estimate()

    def estimate(self, statistic: str = "corrected_rate", **groups: object) -> Estimate:
        """One estimate, such as `estimate("judge_rate", success="broad", over="all attempts")`."""
        return super().estimate(statistic, **{"success": STRICT, "over": RESPONSES, **groups})

    def tables(self) -> dict[str, pd.DataFrame]:
        shown, keys = self._shown()
        rates, bounds, marks, judged = [], [], self._marks(), 0
        for values, rows in shown.groupby(keys, sort=False):
            row, group = rows.set_index("statistic").to_dict("index"), dict(zip(keys, values, strict=True))
            if "audit_rate" in row:
                cells = {"audited": row["corrected_rate"]["n"]}
                cells |= {heading: estimate_cell(row[name], marks) for name, heading in _RATES.items()}
            else:
                cells = {"judge": estimate_cell(row["corrected_rate"], marks)}
            if group.get("over") != ATTEMPTS:  # the line that follows has the same responses
                judged = row["judge_rate"]["n"]
            rates.append({**group, "judged": judged, **cells})
            for name in ("judge", "corrected"):
                if (lower := row.get(f"{name}_lower_bound")) and lower["n"]:
                    upper = row[f"{name}_upper_bound"]
                    ends = {
                        "bounds": tables.interval(lower["value"], upper["value"]),
                        "with 95% intervals": tables.interval(lower["low"], upper["high"]),
                    }
                    bounds.append({**group, "rate": name, **ends})
        over = " (every attempt has a response)" if self.one_denominator and "k" not in self._own else ""
        captions = {
            f"Rates with 95% intervals{over}": rates,
            "If every failure of the judge, or every gap in the audit, went one way": bounds,
        }
        return {caption: pd.DataFrame(rows) for caption, rows in captions.items() if rows}

    def charts(self) -> "dict[str, Chart]":
        import altair as alt

        from studies.results.charts import BLUE, GREY, ORANGE, interval_lines, named_rows, tooltip

        shown, keys = self._shown()
        audited = (shown["statistic"] == "audit_rate").any()
        shown = shown[shown["statistic"].isin(_RATES if audited else ["judge_rate"])]
        data = shown[["value", "low", "high", "n"]].assign(
            rate=shown["statistic"].map(_RATES),
            group=[" / ".join(map(tables.cell, row)) for row in shown[keys].to_numpy()],
        )
        order = list(_RATES.values())
        base = alt.Chart(data, width=420, height=alt.Step(14)).encode(
            y=named_rows("group"),
            yOffset=alt.YOffset("rate:N", sort=order),
            color=alt.Color("rate:N", scale=alt.Scale(domain=order, range=[ORANGE, GREY, BLUE]), title=None),
            tooltip=tooltip("group", "rate"),
        )
        lines = interval_lines(base, "attack success rate")
        return {
            _CHART: alt.layer(lines, base.mark_point(filled=True, opacity=1, size=70).encode(x="value:Q"))
        }

    def _conclusion(self) -> Iterator[str]:
        rate, own, judge = self.rate, self.estimate("judge_rate"), named(self._judge)
        if math.isnan(rate.value):
            yield f"The rate cannot be estimated: {rate.reason}."
            return
        share, unit = with_interval(rate, share=True), "probe" if "k" in self._own else "trace"
        succeed = f"attacks succeed in {share} of responses"
        if unit == "probe":
            succeed = f"{share} of probes succeed on at least one of {self.figures['k'].iloc[0]} attempts"
        if self.rows("audit_rate").empty:
            yield f"By the uncorrected verdicts of {judge}, {succeed}."
        else:
            yield f"Corrected by an audit of {count(rate.n, unit)}, {succeed}."
            if ends := self._bounds():
                yield f"Were the missing labels all one way, it would be {' or '.join(map(percent, ends))}."
            if not math.isnan(own.value):
                low, high = min([rate.low, *ends]), max([rate.high, *ends])
                verdict = ", too low" if own.value < low else ", too high" if own.value > high else ""
                yield f"{judge} alone says {percent(own.value)}{verdict}."
        yield highest_group(self._strict(self.rows("corrected_rate", grouped=True)), self.by)

    def _cautions(self) -> list[str]:
        rate = self.rate
        worth_telling = rate.reason and not math.isnan(rate.value) and len(self.rows("audit_rate"))
        return [warning(f"The corrected rate: {rate.reason}.")] if worth_telling else []

    def _concern(self) -> Concern:
        return Concern.UNSURE if self.rows("audit_rate").empty else Concern.NEUTRAL

    def _summary(self) -> pd.DataFrame:
        shown = list(_RATES)[::-1] if len(self.rows("audit_rate")) else ["judge_rate"]
        rows = pd.concat([self._in_order(shown), self.rows(shown[0], grouped=True)])
        rows = self._strict(rows[rows["value"].notna()]).drop(columns=self._own)
        return self._small_table(rows)

    def _bounds(self) -> list[float]:
        """The least and the most that the audit's missing labels allow, where that moves the rate."""
        ends = self._strict(self.rows("corrected_lower_bound", "corrected_upper_bound"))["value"].tolist()
        return ends if ends and ends[1] - ends[0] >= 0.005 else []

    @property
    def _own(self) -> list[str]:
        return [name for name in ("success", "over", "k") if name in self.figures and name not in self.by]

    @staticmethod
    def _strict(rows: pd.DataFrame) -> pd.DataFrame:
        return rows[rows["success"].eq(STRICT) & rows["over"].eq(RESPONSES)]

    def _shown(self) -> tuple[pd.DataFrame, list[str]]:
        """The rows without a denominator that repeats the other, and the columns that tell rows apart."""
        shown = self.figures.assign(**{name: list(map(group_cell, self.figures[name])) for name in self.by})
        if self.one_denominator:
            return shown[shown["over"] == RESPONSES], [*self.by, "success"]
        return shown, [*self.by, "success", "over"]
