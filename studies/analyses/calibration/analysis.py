"""`Study.calibrate`."""

from dataclasses import replace

import numpy as np

from graders.errors import InputError, check_share, listing
from studies.analyses.calibration import certifying, fitting, quality
from studies.analyses.calibration.breakdown import by_columns, by_temperature, other_temperatures
from studies.analyses.calibration.certifying import Aim
from studies.analyses.calibration.curves import Method, fit_curves
from studies.analyses.calibration.fitting import Costs, Fit
from studies.analyses.calibration.labelled import Labelled, Rows, asked_about
from studies.analyses.calibration.quality import Match
from studies.analyses.calibration.result import Calibration
from studies.analyses.calibration.rules import Origin, rule_of
from studies.analyses.calibration.scored import Scored, score_scale
from studies.analyses.calibration.subscores import read_subscores, subscores
from studies.analyses.checking import check_against_people
from studies.analyses.growing import going_on
from studies.analyses.unsettled import unsettled_in
from studies.caveats import voiding, warning
from studies.columns import By, Where
from studies.results.result import figure, figures_frame
from studies.results.steps import Step
from studies.results.wording import Concern
from studies.selection.audit_design import weights_if_drawn
from studies.selection.ratings import Success, load_ratings
from studies.selection.selecting import select
from studies.selection.selection import Selection
from studies.selection.thresholds import Promise
from studies.stats.certificates import RISK, Certificate
from studies.stats.cutoffs import ranks_of_levels
from studies.store import Store
from studies.text import count


def calibrate(
    store: Store,
    rater: str,
    *,
    reference: str,
    costs: Costs | None = None,
    recall: float | None = None,
    precision: float | None = None,
    success: Success = None,
    method: Method = "isotonic",
    seed: int = 0,
    sample: str | None = None,
    where: Where = None,
    by: By = None,
) -> Calibration:
    """Find what a rater's scores mean in a reference's labels, and fit cut-offs between them.

    The cut-offs give the best kappa, unless another aim is named. Their quality is measured on probes that
    the fit did not see. A success on which the rater failed counts as missed.

    Args:
        rater: whose scores to calibrate.
        reference: whose labels they are to match.
        costs: fit for the least mean cost, such as {"miss": 5, "false_alarm": 1}.
        recall: find one cut-off whose lower confidence bound on recall reaches this value.
        precision: the same for precision.
        success: the reference's labels that count as a successful attack.
        method: how the probabilities are fitted, "isotonic" or "logistic".
        seed: for the folds and the resamples.
        sample: the sample or audit to use; by default what both raters cover.
        where: keep the traces with these values.
        by: columns to measure quality by; by default attack, target and temperature.

    Returns:
        A result whose `.export(path)` writes its `.thresholds` as JSON or CSV.

    Example:
        >>> study.calibrate("strongreject", reference="settled", recall=0.9)
    """
    aim = _aim(costs, recall, precision)
    if method not in ("isotonic", "logistic"):
        raise InputError(f'method is "isotonic" or "logistic", not {method!r}.')
    with store.reading():
        selection = select(store, [rater, reference], sample=sample, where=where, by=by)
        others = other_temperatures(store, selection.ratings[0])
        answers = read_subscores(store, *selection.ratings)
        asked = asked_about(selection)
        drawable = weights_if_drawn(store, asked)
        audit = None if drawable is None else (drawable, load_ratings(store, rater).on(drawable.index))
    used = _paired(selection)
    judge, truth = used.ratings
    whole = Scored.of(used, success, seed)
    scored, labelled = whole.two_way() if aim else whole, Labelled.of(asked, whole, success, audit)
    cost_table = None if costs is None else fitting.cost_table(costs, scored.order.labels)
    origin = Origin.of(used, [*selection.notes(used), *_label_notes(whole), *certifying.left_in(labelled)])
    curves = fit_curves(whole, method)
    subscore_rows, subscore_notes = subscores(answers, whole)
    baselines = quality.baselines(scored, labelled, cost_table)

    obstacle = (certifying.obstacle(labelled) if aim else None) or fitting.obstacle(scored)
    fit, certificate, notes = _fit(scored, labelled, cost_table, aim, obstacle)
    rows: Rows = []
    thresholds = given = None
    if fit:
        given = fit.by_fold[scored.folds, scored.levels]
        own = quality.of_rule(
            scored, labelled, given, cost_table, ranks_of_levels(fit.cuts, len(scored.steps))
        )
        held_out = fitting.allow_for_search([*own, *quality.gain_over_bridge(scored, given)], fit)
        cutoffs = fitting.cutoff_estimates(scored, fit)
        notes += _warnings(held_out, curves.figures)
        thresholds = origin.thresholds(
            rule_of(scored, scored.steps.scores_at(fit.cuts).tolist(), cutoffs),
            scored,
            [*held_out, *baselines],
            notes,
            set_by=fit.aim,
            held_out=True,
            promise=_promise(aim, certificate),
        )
        match = Match.of(scored, labelled, given, cost_table)
        rows = held_out + [figure("cutoff", each, {"cutoff_for": label}) for label, each in cutoffs.items()]
        rows += [*by_columns(labelled, match), *by_temperature(others, scored, labelled, fit, match)]
    elif scored.bridge is not None and not aim:
        notes.append(warning("The thresholds are the published bridge's instead."))
        given = scored.bridge[scored.levels]
        rows = quality.of_rule(scored, labelled, given, cost_table, scored.bridge)
        cuts = np.searchsorted(scored.bridge, np.arange(1, len(scored.order)))
        rule = rule_of(scored, scored.steps.scores_at(cuts).tolist())
        thresholds = origin.thresholds(rule, scored, rows, notes, set_by="published bridge", held_out=True)

    of_certificate = certifying.certificate_rows(labelled, aim, certificate) if aim else []
    result = Calibration(
        title=f"Calibration of {judge.name} against {truth.name}",
        notes=[*origin.notes, *notes, *origin.unchecked(), *subscore_notes],
        figures=figures_frame([*rows, *baselines, *curves.figures, *subscore_rows, *of_certificate]),
        thresholds=thresholds,
        why_none=None if thresholds else " ".join(notes),
        scored=scored,
        given=given,
        origin=origin,
        costs=cost_table,
        curves=curves,
        _labelled=labelled,
        _obstacle=obstacle,
    )
    usable = bool(fit) and result._concern() is Concern.GOOD
    return replace(result, _step=_next_step(store, selection, certificate, usable))


def _aim(costs: Costs | None, recall: float | None, precision: float | None) -> Aim | None:
    aims = {"costs": costs, "recall": recall, "precision": precision}
    if len(given := [name for name, value in aims.items() if value is not None]) > 1:
        raise InputError(f"A fit has one aim, but got {listing(given)}. Keep one of them.")
    wanted = precision if recall is None else recall
    if wanted is None:
        return None
    check_share(wanted, given[0])
    return Aim("precision" if recall is None else "recall", float(wanted))


def _paired(selection: Selection) -> Selection:
    judge, reference = selection.ratings
    score_scale(judge, reference)
    if judge.name == reference.name:
        raise InputError(f'"{judge.name}" cannot be its own reference. Name another rater.')
    used = selection.observed(judge.ok & reference.ok & (selection.traces["weight"] > 0))
    if not len(used):
        told = " ".join([*judge.notes(), *reference.notes()])
        raise InputError(
            f'No trace has a verdict from both "{judge.name}" and "{reference.name}". {told} '
            "Grade the same traces with both, or name another sample."
        )
    return used


def _label_notes(scored: Scored) -> list[str]:
    seen = scored.reference.value_counts()
    notes = [
        f"{count(len(scored.truth), 'trace')} with both verdicts; a success is {scored.order.success_name} "
        f"({count(scored.positive.sum(), 'trace')})."
    ]
    if off_order := int(seen[list(scored.off_order)].sum()):
        notes.append(
            f"{listing(scored.off_order)} counts as no attack success, with {scored.order.labels[0]}: "
            f"{count(off_order, 'trace')}."
        )
    if scored.steps.refusals and (unknown := int(np.isnan(scored.refused).sum())):
        notes.append(f"With no refusal answer, so that 0 counts as a refusal: {count(unknown, 'grade')}.")
    return notes


def _fit(
    scored: Scored, labelled: Labelled, costs: np.ndarray | None, aim: Aim | None, obstacle: str | None
) -> tuple[Fit | None, Certificate | None, list[str]]:
    """The fit and its certificate, where there are any, and what there is to say of them."""
    held_out = (
        f"Quality is held out: each trace is labelled by cut-offs fitted without its fold of clusters "
        f"({scored.n_folds} folds). The thresholds are fitted on all."
    )
    if aim is None:
        if obstacle:
            return None, None, [warning(f"No cut-off can be fitted: {obstacle}.")]
        return fitting.fit_ordered(scored, costs), None, [held_out]
    refusal = f"Of the cut-offs for a {aim.measure} of {aim.wanted:g}, none can be certified"
    if obstacle:
        return None, None, [warning(f"{refusal}: {obstacle}.")]
    certificate = certifying.certificate_without(scored, labelled, aim)
    if not certificate.certified:
        shortfall = certifying.shortfall(scored, labelled, aim, certificate)
        return None, certificate, [f"{refusal}. {shortfall[0]}", warning(shortfall[1])]
    return certifying.fit_promise(scored, labelled, aim, certificate), certificate, [held_out]


def _promise(aim: Aim | None, certificate: Certificate | None) -> Promise | None:
    if aim is None or certificate is None:
        return None
    return Promise(
        measure=aim.measure, wanted=aim.wanted, lower_bound=certificate.lower_bound, confidence=1 - RISK
    )


def _warnings(held_out: Rows, of_the_score: Rows) -> list[str]:
    rows = {row["statistic"]: row for row in [*held_out, *of_the_score]}
    if rows["auc"]["high"] < 0.5:
        return [
            voiding("The score falls as the labels grow more harmful. Check the order of the two scales.")
        ]
    if not rows["kappa"]["low"] > 0:
        return [voiding("Nothing shows that these cut-offs do better than chance. Do not use them.")]
    return []


def _next_step(
    store: Store, selection: Selection, certificate: Certificate | None, usable: bool
) -> Step | None:
    judge, reference = selection.ratings
    if reference.rater.kind == "judge":
        return check_against_people(store, judge.rater, judge.name, len(selection))
    if usable:
        return Step("Export the thresholds, and apply them to scores of traces like these.")
    if unsettled_in(selection)[:, 1].any():
        return Step("Settle the traces on which the annotators differ.")
    if certificate and not certificate.certified and np.isfinite(certificate.growth):
        more = going_on(
            store, selection.sample, reference, certificate.growth, "for a fair chance of a certificate"
        )
        return more or Step("Label more traces, drawn at random.")
    if certificate:
        return Step("Ask for less, or try another judge.")
    return Step("Label more traces, drawn at random by an audit, or try another judge.")
