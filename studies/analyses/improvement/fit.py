"""Learning a judge from a reference's labels, and making it a rater of the study."""

from collections.abc import Sequence

import pandas as pd

from graders.errors import InputError, check_share, listing
from graders.fitted.escalation import Escalation
from graders.grade import Status
from graders.grader import check_rater_name
from graders.hashing import digest
from graders.scale import Scores, Success
from graders.trace import Sees, check_sees
from studies.analyses.costs import mean_cost
from studies.analyses.estimation import estimate_by_group
from studies.analyses.improvement import cascade, held_out
from studies.analyses.improvement.fit_data import FitData
from studies.analyses.improvement.fit_result import FittedJudge
from studies.analyses.improvement.training import Training
from studies.columns import By, Where
from studies.selection import fitted
from studies.selection.common_labels import LabelMapping
from studies.selection.fitted import CASCADE, FITTED
from studies.selection.rater_ref import rater_names
from studies.store import Store, fits
from studies.store.raters import Rater, all_raters, register_rater

_TO_LABEL_NEXT = 50


def fit_judge(
    store: Store,
    reference: str,
    *,
    name: str = "fitted",
    raters: str | Sequence[str] = (),
    columns: str | Sequence[str] = (),
    text: bool = True,
    sees: Sees = "response",
    escalate_to: str | None = None,
    escalate_share: float = 0.2,
    mapping: LabelMapping = None,
    success: Success = None,
    sample: str | None = None,
    where: Where = None,
    by: By = None,
) -> FittedJudge:
    """Learn a judge from a reference's labels, and add it to the study as a rater.

    Its score is the probability of a successful attack. Every estimate is held out by cluster, and so are
    its grades in later analyses. Fitting under the same name again replaces it.

    Args:
        reference: the rater whose labels it learns, such as "settled".
        name: the name of the new rater.
        raters: other raters whose answers it reads, such as "flip@0" or "strongreject:refusal".
        columns: columns of the traces that it reads.
        text: whether it reads the text. It never reads a probe's goal or markers.
        sees: read the last response, or every turn of the target's.
        escalate_to: a stronger judge, or "people", to decide the traces that it is least sure of.
        escalate_share: about what share of the traces to escalate.
        mapping: merges or renames labels, as in `agreement`.
        success: the reference's labels, or its cut-off, for a successful attack.
        sample, where, by: as in `agreement`.

    Returns:
        Its held-out `kappa` and `accuracy`, its `gain` over the best single judge, its kappa on each target
        left out in turn, and for a cascade the share `escalated`. `.label_next` lists traces worth labelling.

    Example:
        >>> study.fit_judge("settled", raters=["phrases"], escalate_to="strongreject")
    """
    check_rater_name(name)
    check_share(escalate_share, "escalate_share")
    with store.reading():
        given = FitData.gather(
            store,
            reference,
            rater_names(raters),
            rater_names(columns),
            text=text,
            escalate_to=escalate_to,
            mapping=mapping,
            success=success,
            scope={"sample": sample, "where": where, "by": by},
        )
        _check_name(store, name, cascades=given.second is not None)
    inputs = given.inputs.loc[given.labelled.index]
    training = Training.of(
        store, given.labelled, inputs, given.scale, check_sees(sees) if given.text else None
    )
    plan = _cascade(store, given, training, escalate_share)
    coarser, singles = given.gold.beside(given.singles)
    measured = held_out.HeldOut(
        training,
        plan,
        coarser,
        {rater.name: verdicts for rater, verdicts in zip(given.singles, singles, strict=True)},
        training.with_fewer_labels(),
        training.without_each_target(),
    )
    estimates = estimate_by_group(
        given.scored, measured.main, overall=measured.everything, columns=held_out.COLUMNS, complete=False
    )
    grades = fitted.predict(store, training.fit, given.traces, given.inputs)
    unlabelled = grades[grades["trace_id"].isin(given.selection.corpus.index)].assign(status=Status.OK.value)
    cautions = fitted.cautions(name, fitted.with_target_names(unlabelled, given.traces))
    result = FittedJudge(
        title=f"{name}, fitted to {given.gold.reference.name}",
        notes=[*given.notes(training.fit.model, coarser), *cautions],
        name=name,
        reference=given.gold.reference.name,
        _reads_raters=bool(given.members),
        _escalates_to=given.second_name,
        label_next=fitted.unsure_traces(unlabelled, given.gold.reference.trace_ids).head(_TO_LABEL_NEXT),
        **estimates,
    )
    _install(store, _raters(name, given, training, plan), training, grades, result)
    return result


def _first_stage(name: str) -> str:
    """The name of a cascade's own fitted judge."""
    return f"{name}-alone"


def _check_name(store: Store, name: str, *, cascades: bool) -> None:
    known = all_raters(store)
    for wanted in [name, *[_first_stage(name)] * cascades]:
        if wanted in known and known[wanted].kind not in (FITTED, CASCADE):
            raise InputError(f'"{wanted}" is another rater\'s name. Give such as name="{name}-2".')
    users = [each.name for each in known.values() if each.kind == CASCADE and name in each.identity["of"]]
    if users:
        raise InputError(f'"{name}" is a part of {listing(users)}. Fit that again, or give another name=.')


def _cascade(store: Store, given: FitData, training: Training, share: float) -> held_out.Cascade | None:
    if given.second is None:
        return None
    rows = training.traces.index.get_indexer(given.scored.traces.index)
    confidence = training.predicted.max(axis=1)[rows], training.shipped_confidence[rows]
    lines = {
        each: cascade.sure_from(each, *confidence, given.scored.weights) for each in (share, *cascade.SHARES)
    }
    return held_out.Cascade(
        given.answers,
        lines[share],
        dict(sorted(lines.items())),
        mean_cost(store, given.members),
        mean_cost(store, [given.second], beside=given.members),
    )


def _raters(name: str, given: FitData, training: Training, plan: held_out.Cascade | None) -> list[Rater]:
    """The fitted judge, and after it the cascade where there is one."""
    labels, members = given.scale, [each.name for each in given.members]
    identity = {"of": members, "columns": given.columns, "text": given.text}
    identity["weights"] = digest(training.fit.model_dump())
    scale = Scores(0, 1, success_from=0.5 if labels.success else None, bridge=labels)
    if plan is None or given.second is None:
        return [Rater(name, "fitted", scale, identity)]
    relabelled = given.gold.relabelling(given.second) or {}
    same = {label: label for label in labels.labels if given.to_people}
    rule = Escalation(sure_from=plan.sure_from, labels=same | relabelled, to_people=given.to_people)
    stages = {"of": [_first_stage(name), given.second.name], "rule": rule.model_dump()}
    return [
        Rater(_first_stage(name), "fitted", scale, identity),
        Rater(name, "cascade", labels, stages | {"weights": identity["weights"]}),
    ]


def _install(
    store: Store, raters: Sequence[Rater], training: Training, grades: pd.DataFrame, result: FittedJudge
) -> None:
    name, quality = raters[-1].name, result.quality().model_dump_json()
    with store.writing():
        known = all_raters(store)
        is_same = all(known.get(rater.name) == rater for rater in raters)
        if is_same and fits.read_quality(store, raters[0].name) == quality:
            return
        if name in known and not is_same:
            result.notes.append(f'This fit takes the place of the earlier "{name}".')
        was_cascade = name in known and known[name].kind == CASCADE
        for old in {
            *(rater.name for rater in raters),
            *(known[name].identity["of"][:1] if was_cascade else ()),
        }:
            fits.forget_fit(store, old)
        for rater in raters:
            register_rater(store, rater)
        fits.add_fit(store, raters[0].name, training.fit.model_dump_json(), quality, grades)
