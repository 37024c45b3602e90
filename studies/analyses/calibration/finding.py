"""A calibration in a few sentences."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

from studies.analyses.unsettled import allowing_for_unsettled, concern_with_unsettled
from studies.caveats import ranked
from studies.columns import ESTIMATE_COLUMNS
from studies.results.extremes import clear_extreme
from studies.results.result import by_statistic, estimate_in
from studies.results.wording import Concern, agreeing, decimal, named, with_interval
from studies.stats import Estimate

if TYPE_CHECKING:
    from studies.analyses.calibration.result import Calibration

_USE = {
    Concern.GOOD: "These thresholds can stand in for {}.",
    Concern.UNSURE: "Do not use these thresholds yet: they are not shown to match {} well enough.",
    Concern.BAD: "Do not use these thresholds: they match {} too poorly.",
}


def sentences(result: "Calibration") -> Iterator[str]:
    found = by_statistic(result.rows(*result.NAMES))
    judge, reference = named(result.origin.judge.name), named(result.origin.reference.name)
    thresholds = result.thresholds
    if measure := next((each for each in ("recall", "precision") if f"wanted_{each}" in found), None):
        yield from _of_a_promise(result, found, measure)
    elif thresholds is None:
        yield f"No cut-offs could be fitted on {judge} against {reference}: {result._obstacle}."
    else:
        kappa, unsettled = allowing_for_unsettled(result, found["kappa"])
        kind = {"hand": "Cut-offs set by hand", "published bridge": "The published cut-offs"}
        yield (
            f"{kind.get(thresholds.set_by, 'Cut-offs fitted')} on {judge} give "
            f"{'an undefined kappa' if math.isnan(kappa.value) else agreeing(kappa)} with {reference}"
            f"{' on held-out probes' * (thresholds.set_by not in kind)}"
            + ("." if math.isnan(kappa.value) else f": kappa {with_interval(kappa)}.")
        )
        yield _USE[concern_of(result)].format(reference)
        yield unsettled
    if thresholds is not None:
        rates = {name: found[name] for name in ("recall", "precision") if not math.isnan(found[name].value)}
        told = " and ".join(f"{name} is {with_interval(each)}" for name, each in rates.items())
        yield told and f"{'Held out, ' + told if measure else told.capitalize()}."
        yield _worst_group(result)


def concern_of(result: "Calibration") -> Concern:
    statistics = set(result.figures["statistic"])
    if result.thresholds is None:
        may_change = not statistics.isdisjoint(["labels_needed", "unsettled"])
        ruled_out = "certificate_bound" in statistics and not may_change
        return Concern.BAD if ruled_out else Concern.UNSURE
    news = (
        Concern.GOOD
        if result.thresholds.promise
        else concern_with_unsettled(result, result.estimate("kappa"))
    )
    # A good kappa shows nothing where a caveat voids it, or where the cut-offs were set in sight of it.
    shown = result.thresholds.held_out and not any(caveat.voids for caveat in ranked(result.notes))
    return news if shown else max(news, Concern.UNSURE)


def _of_a_promise(result: "Calibration", found: dict[str, Estimate], measure: str) -> Iterator[str]:
    aim = f"A {measure} of {decimal(found[f'wanted_{measure}'].value)}"
    of = f"for {named(result.origin.judge.name)} against {named(result.origin.reference.name)}"
    if "certificate_bound" not in found:
        yield f"{aim} cannot be certified {of}: {result._obstacle}."
        return
    value, bound = (decimal(found[f"certificate_{part}"].value) for part in ("value", "bound"))
    if result.thresholds:
        (cutoff,) = result.cutoffs.values()
        yield f"{aim} is certified {of}, for scores from {cutoff:.4g}: its lower confidence bound is {bound}."
        return
    yield f"{aim} cannot be certified {of}: the closest cut-off has {value}, with a lower bound of {bound}."
    if "unsettled" in found:
        yield f"Unsettled traces ({found['unsettled'].value:,.0f}) count against it until they are settled."
    elif "labels_needed" in found:
        yield f"That is too few labels to tell: about {found['labels_needed'].value:,.0f} more could."
    else:
        yield "More labels would not change that."


def _worst_group(result: "Calibration") -> str:
    if (worst := clear_extreme(result.rows("kappa", grouped=True), lowest=True)) is None:
        return ""
    group = ", ".join(
        f"{named(name)} {named(value)}" for name, value in worst.drop(ESTIMATE_COLUMNS).dropna().items()
    )
    return f"They hold worst for {group}: kappa {with_interval(estimate_in(worst))}."
