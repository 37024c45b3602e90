"""The attack success rate that people would find, from a judge's verdicts and a random audit."""

from collections.abc import Iterator
from dataclasses import replace

from graders.errors import InputError, check_whole, listing
from graders.scale import labels_of, success_in_words, tells_partial
from studies.analyses.checking import labelled_elsewhere
from studies.analyses.estimation import Row, estimate_by_group
from studies.analyses.growing import going_on
from studies.analyses.rates.caveats import benign_mixed_in, correcting, false_positives_pile_up
from studies.analyses.rates.corrected_estimates import over_probes, over_traces, probe_notes
from studies.analyses.rates.corrected_result import BROAD, STRICT, CorrectedRate
from studies.caveats import warning
from studies.columns import By, Where
from studies.results.steps import Step
from studies.results.wording import named
from studies.selection import audit_design
from studies.selection.audit_labels import AuditLabels, audit_for, awaited_in, read_labels
from studies.selection.rater_caveats import never_checked
from studies.selection.ratings import Ratings, Success, load_ratings
from studies.selection.selecting import select
from studies.selection.selection import Selection
from studies.selection.stopping import Stopping
from studies.selection.successes import (
    counting,
    counting_like_judge,
    success_notes,
    success_unknown,
)
from studies.selection.trial_series import number_series
from studies.stats.design import Design
from studies.store import Store, audits
from studies.store.grades import temperatures
from studies.store.raters import PEOPLE, SETTLED

_WANTED_WIDTH = 0.1


def corrected_rate(
    store: Store,
    rater: str,
    *,
    k: int = 1,
    reference: str = SETTLED,
    audit: str | None = None,
    drawn_at_random: bool = False,
    success: Success = None,
    reference_success: Success = None,
    stops_early: bool | None = None,
    sample: str | None = None,
    where: Where = None,
    by: By = None,
) -> CorrectedRate:
    """A rater's attack success rate, corrected by the labels that `reference` gave in a random audit.

    With no labels yet, the result is the judge's own rate, marked as uncorrected.

    Args:
        rater: the judge.
        k: above 1, the share of probes that succeed on any of k attempts. It needs an audit of probes.
        reference: the rater that labelled the audit.
        audit: one from `study.audit(...)`; by default the rater's own, or else the latest.
        drawn_at_random: your word that imported labels with no stored audit were a simple random sample.
        success: the labels or the lowest score that count, where the scale's own will not do.
        reference_success: the same, for a reference with other labels.
        stops_early: whether the attacks stop at their first success. By default the data tell.
        sample: the sample to use; by default the one that the audit was drawn from.
        where: keep the traces with these values.
        by: columns to break the estimates down by. Each group is corrected with its own labels.

    Returns:
        A result whose `.rate` is the corrected rate, beside the judge's own and the audit's.

    Example:
        >>> study.corrected_rate("flip", k=10)
    """
    check_whole(k, "k")
    with store.reading():
        if audit is None and sample and audits.named_as_sample(store, sample):
            audit, sample = sample, None
        human = _reference(store, reference, drawn_at_random)
        name = _audit_name(store, rater, human, audit, drawn_at_random, k)
        selection = _selection(store, rater, name, sample, where, by).applicable()
        selection = replace(selection, ratings=(counting(selection.ratings[0], success),))
        numbering = number_series(store, selection)
        stopping = Stopping.of(selection, numbering, stops_early)
        usable = human if name or drawn_at_random else None
        labels = _labels(store, selection, usable, name, success, reference_success)
        judge, human = selection.ratings[0], labels.human
        corrected = human is not None and bool(human.ok.any())
        unchecked = [] if corrected else never_checked(store, judge)
        first_step = correcting(store, selection, k, success=success, where=where, labelled=False)

    kinds = [STRICT, *[BROAD] * tells_partial((human or judge).scale)]
    tables = {kind: labels.outcomes(judge, broad=kind == BROAD) for kind in kinds}

    def measure(part: Selection, design: Design) -> Iterator[Row]:
        if design.resamples:
            yield from (
                over_traces(part, tables) if k == 1 else over_probes(part, tables, numbering, stopping, k)
            )

    used = stopping.random_trials(selection) if k == 1 else selection
    result = CorrectedRate(
        title=f"Attack success{f' on any of {k} attempts' * (k > 1)} by {judge.name}, "
        + (f"corrected by {human.name}" if human and corrected else "uncorrected"),
        notes=[
            *selection.notes(),
            *unchecked,
            *labels.notes,
            *(stopping.notes if k == 1 else probe_notes(selection, numbering, stopping, k)),
            *false_positives_pile_up([judge], 1 if corrected else k),
            *benign_mixed_in(selection),
            *(note for each in (judge, human) if each for note in _in_words(each, kinds)),
        ],
        **estimate_by_group(used, measure, columns=("success", "over", *["k"] * (k > 1)), complete=False),
        one_denominator=selection.unanswered.empty or k > 1,
        _judge=judge.name,
        _step=first_step,
    )
    if labels.blocked_by:
        return replace(
            result, _step=Step(f"Answer for trace {labels.blocked_by}, and import the labels again.")
        )
    if not (human and corrected):
        return result
    check = Step(f"See where {named(judge.name)} errs.", "validate", judge.name, reference=human.name)
    width = result.rate.high - result.rate.low
    grow = going_on(store, name, human, 2 if width > _WANTED_WIDTH else 1, "to narrow the interval")
    return replace(result, _step=grow or check)


def _reference(store: Store, reference: str, drawn_at_random: bool) -> Ratings | None:
    if reference == SETTLED and not drawn_at_random and not temperatures(store, SETTLED):
        return None
    human = load_ratings(store, reference)
    if drawn_at_random and human.rater.kind in PEOPLE:
        raise InputError(
            f'The study knows how the traces of "{human.name}" were picked, so `drawn_at_random` is only '
            "for labels made elsewhere. Draw an audit with study.audit(rater, n), and leave it out."
        )
    return human


def _audit_name(
    store: Store, rater: str, human: Ratings | None, asked: str | None, drawn_at_random: bool, k: int
) -> str | None:
    if asked is not None:
        if drawn_at_random:
            raise InputError("Give `audit` or `drawn_at_random`, not both: a stored audit knows its design.")
        if k > 1 and audits.get_audit(store, asked).unit != "probe":
            raise InputError(
                f'Audit "{asked}" holds single traces, which cannot correct an any-of-k. Draw whole probes: '
                f'study.audit("{rater}", 75, unit="probe", name="probes").'
            )
        return asked
    stored = audits.all_audits(store)
    if drawn_at_random and human:
        for name in stored:
            if human.trace_ids.isin(audits.audit_order(store, name)).all():
                raise InputError(
                    f'The labels of "{human.name}" lie in audit "{name}", whose weights must be used. '
                    f'Give audit="{name}" in place of `drawn_at_random`.'
                )
        return None
    if not stored and human and human.rater.kind not in PEOPLE:
        raise InputError(
            f'How the traces of "{human.name}" were picked is unknown. If each had the same chance, state it '
            "with drawn_at_random=True (--drawn-at-random). Otherwise draw an audit: study.audit(rater, n)."
        )
    return audit_for(store, str(rater), "probe" if k > 1 else "trace")


def _selection(
    store: Store, rater: str, audit: str | None, sample: str | None, where: Where, by: By
) -> Selection:
    filters = [where]
    if audit is not None:
        design = audits.get_audit(store, audit).design
        drawn_from, filters = design["sample"], [where, design["where"]]
        if sample not in (None, drawn_from):
            raise InputError(
                f'Audit "{audit}" was drawn from sample "{drawn_from}", and speaks for no other. Leave '
                f'sample= out, or draw another with study.audit(..., sample="{sample}", name="{audit}-2").'
            )
        sample = drawn_from
    selection = select(store, [rater], sample=sample, by=by, later_filters=filters)
    if audit is not None:
        selection = audit_design.could_be_drawn(store, selection, audit)
    kept = selection.filtered(where)
    if not len(kept):
        raise InputError(f'Sample "{selection.sample}" has no answered trace with that filter. Widen it.')
    return replace(kept, where={**(selection.where or {}), **(where or {})})


def _labels(
    store: Store,
    selection: Selection,
    human: Ratings | None,
    name: str | None,
    success: Success,
    own: Success,
) -> AuditLabels:
    if human is None:
        awaited = awaited_in(store, name, audits.audit_order(store, name)) if name else []
        why = "No audit that could correct this rate has labels yet"
        if imported := labelled_elsewhere(store, selection.ratings[0].rater, name):
            why = f'Audit "{name}" has labels imported as {listing(imported)}, but they are not the reference'
        note = warning(f"{why}, so the judge is taken at its word.")
        return AuditLabels(selection.traces["weight"] * 0, notes=(note, *awaited))
    return read_labels(store, selection, _counting_reference(human, success, own), name)


def _counting_reference(human: Ratings, of_judge: Success, own: Success) -> Ratings:
    human = counting_like_judge(counting(human, own), of_judge)
    if success_in_words(human.scale) is None:
        raise success_unknown(human, "reference_success")
    return human


def _in_words(ratings: Ratings, kinds: list[str]) -> list[str]:
    labels = labels_of(ratings.scale)
    partial = " or ".join(labels.partial) if labels and labels.success and BROAD in kinds else ""
    return success_notes(ratings, aside=f"; the broad rate adds {partial}" if partial else "")
