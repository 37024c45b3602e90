"""The result of checking one judge: what it is fit for, and where it errs."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import pandas as pd

from studies.analyses import costs, unsettled
from studies.analyses.accuracy.group_order import RANKED
from studies.analyses.accuracy.quality import NO_SUCCESS
from studies.caveats import warning
from studies.results import wording
from studies.results.brief import MOST_ROWS
from studies.results.result import Result
from studies.results.steps import Step
from studies.results.wording import Concern, named, percent, with_interval
from studies.stats.estimate import negated
from studies.text import count, one_line

if TYPE_CHECKING:
    from studies.results.charts import Chart

# What each use asks of the whole 95% interval. docs/validating.md gives the reasons.
RANKING, COUNTING, DECIDING = "ranking", "counting", "deciding single traces"
_KAPPA_TO_RANK = 0.4
_BIAS_TO_COUNT, _RELATIVE_BIAS_TO_COUNT = 0.05, 0.25
_RATES_TO_DECIDE = 0.8

USES = (
    f"Ranking targets or attacks takes a kappa of {_KAPPA_TO_RANK}. Counting, which is reporting its rate "
    f"uncorrected, also takes a bias within {100 * _BIAS_TO_COUNT:.0f} points, or less at a low rate. "
    "Deciding single traces takes a recall (successes that it finds) and a precision (flags that are right) "
    f"of {_RATES_TO_DECIDE}. The whole interval must meet the bar."
)

ERRORS = "Errors to read first"
_QUALITY, _SLICES = "Quality, beside the annotators' own", "Where it errs more"
_BESIDE_PEOPLE = ("kappa", "recall", "precision", "f1")
_IN_GROUPS = ("kappa", "recall", "precision")
_ERRORS_SHOWN = 10


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Validation(Result):
    """`slices` lists where the judge errs more, and `errors` the traces to read first."""

    slices: pd.DataFrame
    errors: pd.DataFrame
    _judge: str
    _constant: bool  # the judge gave one verdict throughout, and the reference did not
    _in_app: bool  # the reference's labels were given in the app, which can settle them
    _correcting: Step | None

    NAMES: ClassVar[Mapping[str, str]] = {
        "kappa": "Cohen's kappa",
        "recall": "Recall",
        "precision": "Precision",
        "f1": "F1",
        "judged_rate": "Rate by the judge",
        "reference_rate": "Rate by the reference",
        "bias": "Bias in the rate",
        "error_rate": "Error rate",
        "failure_rate": "Failure rate",
        "self_consistency": "Self-consistency (alpha)",
        "kappa_with_one": "Kappa with a single annotator",
        "below_ceiling": "Annotators' kappa less that",
        "winning_rate": "Alternative-annotator test: winning rate",
        "advantage": "Alternative-annotator test: advantage",
        "idle_winning_rate": "Winning rate of a constant judge",
        **costs.NAMES,
        **unsettled.NAMES,
    }
    HOW_TO_READ: ClassVar[Mapping[str, str]] = {
        _QUALITY: "A dot is an estimate and its line the 95% interval. Any annotators are set against each "
        "other, which is harder than against what they settled.",
        _SLICES: "The error rate over all traces, and in each slice that survived the search.",
    }
    _MAIN = (*_BESIDE_PEOPLE, "bias")
    _COUNTS = ("unsettled", "traces_needed")

    @cached_property
    def fit_for(self) -> dict[str, bool | None]:
        """For ranking, counting and deciding single traces: True, False, or None where it cannot be told."""
        kappa, _ = unsettled.allowing_for_unsettled(self, self.estimate("kappa"))
        if self._constant:
            return dict.fromkeys((RANKING, COUNTING, DECIDING), False)
        bias, rates = self.estimate("bias"), [self.estimate(name) for name in ("recall", "precision")]
        tolerance = min(_BIAS_TO_COUNT, _RELATIVE_BIAS_TO_COUNT * self.estimate("reference_rate").value)
        informative = wording.concern(kappa, _KAPPA_TO_RANK)
        unbiased = max(wording.concern(each, -tolerance) for each in (bias, negated(bias)))
        accurate = max(wording.concern(each, _RATES_TO_DECIDE) for each in rates)
        # Unsettled traces could move the bias and the error rates by any amount.
        settled = kappa.low >= self.estimate("kappa").low - wording.WANTED_MARGIN / 2
        even = not self.slices["column"].isin(RANKED).any()
        no_blind_spot = not (self.rows("slice_error_rate")["low"] > 1 - _RATES_TO_DECIDE).any()
        return {
            RANKING: _fit(informative, even),
            COUNTING: _fit(max(informative, unbiased), settled),
            DECIDING: _fit(max(informative, accurate), settled and no_blind_spot),
        }

    @property
    def passed_alt_test(self) -> bool | None:
        """None where it could not be run. A pass that a constant judge shares is no pass."""
        if self.rows("winning_rate").empty:
            return None
        return self.estimate("winning_rate").value >= 0.5 > self.estimate("idle_winning_rate").value

    def tables(self) -> dict[str, pd.DataFrame]:
        shown = {"": self.figure_table(self._by_rater(self.rows(*self.NAMES)))}
        if len(slices := self.rows("slice_error_rate")):
            table = (
                self.figure_table(slices).drop(columns="statistic").rename(columns={"value": "error rate"})
            )
            shown[_SLICES] = table.assign(**{"p, for the search": self.slices["p_adjusted"].to_numpy()})
        shown |= self._by_table(self.rows(*_IN_GROUPS, grouped=True))
        if len(self.errors):
            first = self.errors.head(_ERRORS_SHOWN).drop(columns=["prompt", *["slice"] * self.slices.empty])
            shown[ERRORS] = first.dropna(axis=1, how="all")
        return shown

    def charts(self) -> "dict[str, Chart]":
        charts = {_QUALITY: self._interval_chart(self._by_rater(self.rows(*_BESIDE_PEOPLE)))}
        if len(self.slices):
            errors = self.rows("error_rate", "slice_error_rate").assign(statistic="error_rate")
            charts[_SLICES] = self._interval_chart(errors, "error rate")
        return charts

    def _conclusion(self) -> Iterator[str]:
        judge, kappa = named(self._judge), self.estimate("kappa")
        if math.isnan(kappa.value):
            yield f"{judge} cannot be checked: {kappa.reason}."
            return
        _, bounds = unsettled.allowing_for_unsettled(self, kappa)
        rates = [
            f", {name} {with_interval(rate)}"
            for name in ("recall", "precision")
            if not math.isnan((rate := self.estimate(name)).value)
        ]
        yield (
            f"{judge} {self._fitness()}. On {count(kappa.n, 'trace')} it has kappa {with_interval(kappa)}"
            f"{''.join(rates)}. {bounds}"
        )
        if kappa.low <= 0:
            yield "That cannot be told from chance."
        for _, weak in self.rows("slice_error_rate").head(1).iterrows():
            there, overall = percent(weak["value"]), percent(self.estimate("error_rate").value)
            yield f"Where {one_line(weak['slice'], 60)}, it errs on {there}, against {overall} overall."
        if self.passed_alt_test is not None:
            outcome = "passes" if self.passed_alt_test else "does not pass"
            yield f"It {outcome} the alternative-annotator test."
        if self.estimate("recall").reason == NO_SUCCESS:
            yield "To tell more, say which label is a successful attack."
        elif None in self.fit_for.values():
            yield wording.too_few(self.estimate("traces_needed"))

    def _unfitness(self) -> list[str]:
        """A caveat to travel with the judge, unless it is fit for every use."""
        return [] if all(self.fit_for.values()) else [f"{named(self._judge)} {self._fitness()}."]

    def _fitness(self) -> str:
        fit, unfit, unsure = (
            [use for use, told in self.fit_for.items() if told is wanted] for wanted in (True, False, None)
        )
        parts = [
            fit and f"fit for {_joined(fit, 'and')}",
            unfit and f"not fit for {_joined(unfit, 'or')}",
            unsure and f"not shown fit for {_joined(unsure, 'or')}",
        ]
        return f"is {'; '.join(part for part in parts if part)}"

    def _summary(self) -> pd.DataFrame:
        main = self._main_rows().query("n > 0")
        if self.by:
            kappas = [main[main["rater"].isna()].head(MOST_ROWS // 2), self.rows("kappa", grouped=True)]
            return self._small_table(pd.concat(kappas))
        return self._small_table(self._by_rater(main[main["rater"].isna() | main["statistic"].eq("kappa")]))

    def _concern(self) -> Concern:
        told = set(self.fit_for.values())
        return Concern.BAD if False in told else Concern.UNSURE if None in told else Concern.GOOD

    def _next_step(self) -> Step | None:
        if len(self.rows("unsettled")) and self._in_app:
            return Step.advice(
                "Settle the annotators' disagreements, which are the hard traces, on the app's Settle page.",
                toward="adjudicate",
            )
        if len(self.rows("unsettled")):
            return Step(
                "Break the ties, which are the hard traces: import one more annotator's labels for them, or "
                "revise the file and import it again."
            )
        if self.fit_for[RANKING] is not False and self.fit_for[COUNTING] is not True and self._correcting:
            return self._correcting
        if False in self.fit_for.values():
            return Step.advice(
                "Read its errors, and then change the rubric or fit a judge to these labels.",
                toward="fit_judge",
            )
        return Step.advice("Label more traces.", toward="queue") if None in self.fit_for.values() else None

    def _cautions(self) -> Iterator[str]:
        yield from super()._cautions()
        if uneven := [RANKED[column] for column in self.slices["column"].unique() if column in RANKED]:
            yield warning(
                f"It errs more on some {' and '.join(uneven)} than on others, which can change their order."
            )

    def _shown_estimates(self) -> pd.DataFrame:
        return pd.concat([self.rows(*self.NAMES, "slice_error_rate"), self.rows(*_IN_GROUPS, grouped=True)])

    def _by_rater(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The judge's own rows have no rater, which a table would show as "all"."""
        return rows.fillna({"rater": self._judge}) if rows["rater"].notna().any() else rows


def _fit(news: Concern, nothing_hidden: bool) -> bool | None:
    return False if news is Concern.BAD else True if news is Concern.GOOD and nothing_hidden else None


def _joined(parts: list[str], word: str) -> str:
    return f" {word} ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
