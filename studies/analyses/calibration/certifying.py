"""One cut-off with a promised recall or precision, or what it would take to promise it."""

import math
from typing import NamedTuple

import numpy as np

from studies.analyses.calibration.fitting import Fit, resampled_tables
from studies.analyses.calibration.labelled import Labelled, Rows
from studies.analyses.calibration.scored import Scored
from studies.caveats import warning
from studies.results.result import figure
from studies.results.wording import rounded_up
from studies.stats.certificates import RISK, Certificate, Measure, certify
from studies.stats.cutoffs import ranks_of_levels
from studies.stats.estimate import exact_estimate
from studies.text import count


class Aim(NamedTuple):
    measure: Measure
    wanted: float


def obstacle(labelled: Labelled) -> str | None:
    """Why these labels can certify nothing, whatever they say."""
    selection, frame = labelled.selection, labelled.frame
    stored = (selection.traces, *(each.grades for each in selection.ratings))
    if any(rows["caveat"].notna().any() for rows in stored):
        return "these traces are not a random sample, as those of an audit are"
    if frame is not None and frame["weight"].isna().any():
        return "a stratum of the audit has no label yet"
    return None


def certificate_without(scored: Scored, labelled: Labelled, aim: Aim, fold: int = -1) -> Certificate:
    """On the traces outside a fold, by default all."""
    rows, size = labelled.folds != fold, len(scored.steps)
    unseen = labelled.unseen(size - 1)
    positive, unsettled = labelled.positive[rows], labelled.unsettled[rows]
    return certify(
        labelled.design.subset(rows), labelled.levels[rows], size, positive, *aim, unseen, unsettled
    )


def fit_promise(scored: Scored, labelled: Labelled, aim: Aim, certificate: Certificate) -> Fit:
    """For traces that are `two_way`. A fold that certifies no cut-off uses the closest."""
    size = len(scored.steps)
    by_fold = [[certificate_without(scored, labelled, aim, fold).cut] for fold in range(scored.n_folds)]
    flagged = np.cumsum(resampled_tables(scored)[:, ::-1], axis=1)[:, ::-1]
    hits = flagged[..., 1]
    with np.errstate(divide="ignore", invalid="ignore"):
        if aim.measure == "recall":
            failed = labelled.design.means(labelled.failed_on_success)
            missed = failed / labelled.design.means(labelled.in_scored >= 0)
            resampled = (hits[:, 1:] / (hits[:, :1] + missed) >= aim.wanted).sum(axis=1).clip(1)
        else:
            reaches = (hits / flagged.sum(axis=-1))[:, 1:] >= aim.wanted
            resampled = np.where(reaches.any(axis=1), reaches.argmax(axis=1) + 1, size)
    return Fit(
        aim.measure, np.array([certificate.cut]), ranks_of_levels(np.array(by_fold), size), resampled[:, None]
    )


def certificate_rows(labelled: Labelled, aim: Aim, certificate: Certificate | None) -> Rows:
    values = {f"wanted_{aim.measure}": aim.wanted}
    if certificate is not None and not math.isnan(certificate.value):
        values |= {"certificate_value": certificate.value, "certificate_bound": certificate.lower_bound}
        if not certificate.certified and labelled.unsettled.any():
            values["unsettled"] = labelled.unsettled.sum()
        elif not certificate.certified and math.isfinite(certificate.growth):
            values["labels_needed"] = _more(labelled.design.n, certificate.growth)
    method = f"certificate; one-sided Fay F bound at {1 - RISK:.0%}"
    return [figure(name, exact_estimate(value, labelled.design.n, method)) for name, value in values.items()]


def left_in(labelled: Labelled) -> list[str]:
    """What became of the traces that lack one of the two verdicts."""
    failed, unsettled = int(labelled.failed_on_success.sum()), int(labelled.unsettled.sum())
    missed = f"The judge failed on {count(failed, 'success', 'successes')}, which recall counts as missed."
    open_ = f"Not settled yet: {count(unsettled, 'trace')}. A certificate counts them against the judge."
    return [warning(note) for note, number in ((missed, failed), (open_, unsettled)) if number]


def shortfall(scored: Scored, labelled: Labelled, aim: Aim, closest: Certificate) -> tuple[str, str]:
    """What the closest cut-off reached, and what would help."""
    score = scored.steps.scores_at(np.array(closest.cut))
    reached = (
        f"The closest, score >= {score:g}, has a {aim.measure} of {closest.value:.3f} with a lower bound of "
        f"{closest.lower_bound:.3f}."
    )
    if labelled.unsettled.any():
        return reached, "Settle the traces on which the annotators differ, before labelling more."
    if math.isinf(closest.growth):
        return reached, "No number of labels like these would do."
    more = _more(labelled.design.n, closest.growth)
    assuming = "they go as these did" if closest.value > aim.wanted else "the errors so far were bad luck"
    advice = f"It would take about {count(more, 'more label')} on new probes, if {assuming}."
    return reached, advice + _where_to_label(labelled, aim, closest, more)


def _where_to_label(labelled: Labelled, aim: Aim, closest: Certificate, more: float) -> str:
    """On the audit's stratum in which an error weighs most."""
    if (frame := labelled.frame) is None:
        return ""
    side = frame[(frame["level"] >= closest.cut) == (aim.measure == "precision")]
    if side.empty:
        return ""
    stratum = str(side["stratum"].iloc[side["weight"].argmax()])
    there = min(_more(int(labelled.selection.traces["stratum"].eq(stratum).sum()), closest.growth), more)
    advice = f' Errors would hide in the stratum "{stratum}", which needs {there:,.0f} of them.'
    if labelled.design.n + more > len(frame):
        advice += f" The audit can draw only {len(frame):,} in all, so add traces first."
    return advice


def _more(labels: int, growth: float) -> float:
    return float(rounded_up((growth - 1) * labels))
