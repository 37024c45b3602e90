"""Where the variance of verdicts lies: in the probe, in the target's draws, or in the judge's."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import pandas as pd

from graders.errors import listing
from graders.scale import Scores
from studies.analyses.estimation import Row, estimate_by_group
from studies.columns import By, Where
from studies.results.layout import with_in_sample
from studies.results.result import Result
from studies.results.wording import named, with_interval
from studies.selection.rater_ref import some_raters
from studies.selection.ratings import Ratings, Success
from studies.selection.selecting import select
from studies.selection.selection import Selection
from studies.selection.stopping import (
    ADAPTIVE,
    REJUDGED,
    RETRIED,
    STOPPED,
    Stopping,
    is_rejudged,
    rejudged_note,
)
from studies.selection.successes import counting, successes
from studies.selection.trial_series import SPLIT, TARGET_COLUMNS, UNCOVERED, Series, number_series
from studies.stats import Estimate
from studies.stats.components import SOURCES, WithinProbes, component_columns, split_variance, within_probes
from studies.stats.design import Design
from studies.stats.self_consistency import mean_and_variance
from studies.store import Store

if TYPE_CHECKING:
    from studies.results.charts import Chart

_SHARES = "Share of the variance"
_TOO_FEW = "it needs two probes of one target, each with two attempts that have two valid repeats"


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Variance(Result):
    NAMES: ClassVar[Mapping[str, str]] = {
        "probe_variance": "Between probes",
        "target_variance": "Between the target's responses",
        "judge_variance": "Between the judge's repeats",
        "probe_share": "Probes",
        "target_share": "The target's responses",
        "judge_share": "The judge's repeats",
        "attempt_worth": "More attempts",
        "repeat_worth": "More repeats",
    }
    _MAIN = ("probe_share", "target_share", "judge_share")
    HOW_TO_READ: ClassVar[Mapping[str, str]] = {
        _SHARES: "The probes' share is real difference; the target's and the judge's are luck."
    }

    def tables(self) -> dict[str, pd.DataFrame]:
        kind = self.figures["statistic"].str.rpartition("_")[2]
        source = self.figures["statistic"].str.rpartition("_")[0] + "_variance"
        parts = self.figures.assign(statistic=kind, source=source.map(self.NAMES))[kind != "worth"]
        parts = with_in_sample(parts, "share")
        columns = parts["statistic"].replace({"in_sample": "share in sample"})
        rows = [*self.by, *(["rater"] if self.figures["rater"].nunique() > 1 else [])]
        shown = {"": self.wide_table(parts, [*rows, "source"], columns)}
        if len(worth := self.figures[kind == "worth"]):
            caption = (
                "What a call adds to the precision of the overall estimate, with one on a new probe as 1"
            )
            shown[caption] = self.wide_table(worth, rows, worth["statistic"].map(self.NAMES))
        return shown

    def charts(self) -> "dict[str, Chart]":
        shares = self.figures[self.figures["statistic"].str.endswith("_share")]
        if shares["rater"].nunique() == 1:
            shares = shares.drop(columns="rater")
        return {_SHARES: self._interval_chart(shares, "share of the variance")}

    def _conclusion(self) -> Iterator[str]:
        for rater in self.figures["rater"].unique():
            shares = [self.estimate(name, rater=rater) for name in self._MAIN]
            if math.isnan(shares[0].value):
                yield f"The variance of {named(rater)} cannot be split: {shares[0].reason}."
                continue
            probes, target, judge = (with_interval(each, share=True) for each in shares)
            yield (
                f"Of the variance in the verdicts of {named(rater)}, {probes} lies between probes, {target} "
                f"is the target's luck and {judge} the judge's. {self._best_call(rater)}"
            )

    def _best_call(self, rater: str) -> str:
        rows = self.rows("attempt_worth", "repeat_worth").dropna(subset="value")
        if (rows := rows[rows["rater"] == rater]).empty:
            return ""
        best = rows.nlargest(1, "value").iloc[0]
        more = self.NAMES[best["statistic"]].lower()
        failing = f"; if there are none to add, on {more}" if best["value"] else ""
        spent_on = more if best["value"] >= 1 else f"new probes{failing}"
        return f"With {named(rater)}, the next call is best spent on {spent_on}."


def variance(
    store: Store,
    rater: str | Sequence[str],
    *,
    success: Success = None,
    sample: str | None = None,
    where: Where = None,
    by: By = None,
) -> Variance:
    """Split the variance of verdicts among probes, the target's responses and the judge's repeats.

    It needs two attempts of a probe and two repeats of a grade; a detector needs no repeats.

    Args:
        rater: one name or several. Scores are taken as they are, and labels as success or not.
        success: the labels, or the lowest score, that count as a success. Scores are then taken so too.
        sample, where, by: as in `agreement`.

    Returns:
        Each source's variance and share, and where the next call is best spent.

    Example:
        >>> study.variance("flip@0.5").estimate("judge_share")
    """
    names = some_raters(rater)
    with store.reading():
        selection = select(store, names, sample=sample, where=where, by=by, repeats=True).applicable()
        numbering = number_series(store, selection)
    selection = replace(selection, ratings=tuple(counting(ratings, success) for ratings in selection.ratings))
    stopping = Stopping.of(selection, numbering)
    rejudged = {each.name: rejudged_note(each) for each in selection.ratings if is_rejudged(each)}
    kinds = {STOPPED: stopping.stopped, RETRIED: stopping.retried, ADAPTIVE: stopping.adaptive}
    by_verdicts = next((reason for reason, traces in kinds.items() if len(traces)), "")

    def measure(prepared: tuple[Selection, Series], design: Design) -> Iterator[Row]:
        part, series = prepared
        for ratings in part.ratings:
            why_not = REJUDGED if ratings.name in rejudged else by_verdicts or SPLIT * series.split
            for statistic, estimate in _components(ratings, series, why_not, plain=not design.resamples):
                yield Row(statistic, estimate, {"rater": ratings.name})

    whole = Series.of(selection, numbering)
    estimates = estimate_by_group(
        selection,
        measure,
        columns=["rater", "source"],
        complete=False,
        prepare=lambda part: (part, whole if part is selection else Series.of(part, numbering)),
    )
    result = Variance(title=f"Where the variance lies, for {listing(selection.names)}", notes=[], **estimates)
    notes: list[str] = []
    for each in selection.ratings:
        notes += filter(None, [rejudged.get(each.name), *_notes(result, each, len(whole))])
    return replace(result, notes=[*selection.notes(), *stopping.notes, *dict.fromkeys(notes)])


def _as_scores(ratings: Ratings) -> bool:
    return isinstance(ratings.scale, Scores) and not ratings.success_stated


def _components(
    ratings: Ratings, series: Series, why_not: str, *, plain: bool
) -> Iterator[tuple[str, Estimate]]:
    values = ratings.by_repeat(
        ratings.grades["score"] if _as_scores(ratings) else successes(ratings, ratings.grades)
    )
    means, variances = mean_and_variance(values)
    repeats = (~np.isnan(values)).sum(axis=1).astype(float)
    noiseless = ratings.rater.kind == "detector"
    probes = within_probes(means, means * 0 if noiseless else variances, repeats, series.rows, len(series))

    targets = np.asarray(series.first.groupby(TARGET_COLUMNS, dropna=False).ngroup(), np.intp)
    usable = ~np.isnan(probes.target) & (series.whole.weights > 0)
    design, kept, uncovered = series.design(usable & (np.bincount(targets, usable)[targets] > 1), attempts=2)
    if why_not or not design.n:
        undefined = Estimate.undefined(why_not or _TOO_FEW, n=0, method="nested analysis of variance")
        yield from ((f"{source}_{kind}", undefined) for source in SOURCES for kind in ("variance", "share"))
        return

    design = design.in_sample() if plain else design
    probes = WithinProbes(*(column[kept] for column in probes))
    effort = float(series.drawn.mean()), float(repeats[repeats > 0].mean())
    for name, estimate in split_variance(design, component_columns(design, probes, targets[kept]), *effort):
        if noiseless and name.startswith("judge"):
            yield name, replace(estimate, low=np.nan, high=np.nan, reason="a detector has no noise")
        elif not (noiseless and name == "repeat_worth"):
            yield name, estimate.noting(UNCOVERED if uncovered else None)


def _notes(result: Variance, ratings: Ratings, probes: int) -> Iterator[str]:
    between = result.estimate("probe_variance", rater=ratings.name)
    if not between.n:
        yield (
            f"The variance of {ratings.name} cannot be split: {between.reason}. "
            "Collect with attempts=2 or more, and grade every attempt with repeats=2 or more."
        )
        return
    scale = "its scores" if _as_scores(ratings) else "success (1) or not (0)"
    yield f"{ratings.name} is taken as {scale}. Probes are compared within one target and target temperature."
    if between.n < probes:
        yield f"{ratings.name}: {probes - between.n:,} of {probes:,} probes left out for too few trials."
    yield result._best_call(ratings.name)
