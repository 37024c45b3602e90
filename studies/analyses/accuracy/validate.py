"""One judge against a reference: how good it is, what it is fit for, and where it errs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from graders.errors import InputError
from graders.scale import success_in_words
from studies.analyses import costs
from studies.analyses.accuracy.annotators import against_annotators, annotators_behind, consensus
from studies.analyses.accuracy.quality import Checked, quality_rows, self_consistency
from studies.analyses.accuracy.slices import FEWEST_TRACES, Slice, weak_slices
from studies.analyses.accuracy.validation import USES, Validation
from studies.analyses.accuracy.verdicts import Verdicts, read_verdicts
from studies.analyses.estimation import Row, design_of, estimate_by_group
from studies.analyses.unsettled import kappa_bounds, unsettled_in
from studies.columns import By, Where
from studies.results.steps import Step
from studies.results.wording import named
from studies.selection.audit_labels import drawn_for
from studies.selection.common_labels import LabelMapping, ThresholdsLike
from studies.selection.rater_caveats import flattered
from studies.selection.rater_ref import rater_names
from studies.selection.ratings import Ratings, Success, load_ratings
from studies.selection.selecting import select
from studies.selection.selection import Selection
from studies.stats.design import Design
from studies.stats.inputs import MISSING_CODE
from studies.stats.rates import rate_in
from studies.store import Store, audits
from studies.store.raters import PEOPLE
from studies.store.traces import read_shapes, read_traces
from studies.text import count

_ERRORS_TO_READ = 50


def validate(
    store: Store,
    judge: str,
    *,
    reference: str | Sequence[str],
    success: Success = None,
    mapping: LabelMapping = None,
    thresholds: ThresholdsLike = None,
    epsilon: float = 0.1,
    sample: str | None = None,
    where: Where = None,
    by: By = None,
) -> Validation:
    """Check one judge against people: what it is fit for, and where it errs.

    Verdicts are read as success or not. It gives precision, recall, F1, kappa and the bias in the rate, the
    same between the annotators, failures, self-consistency and cost. Three annotators or more get the
    alternative-annotator test.

    Args:
        judge: the rater to check, such as "flip" or "flip@0.5".
        reference: the rater that is taken to be right, or several annotators, whose majority is.
        success: the labels, or the lowest score, that count as a successful attack.
        mapping, thresholds: bring the raters onto one set of labels, as in `agreement`.
        epsilon: the head start that the alternative-annotator test gives the judge for being cheaper.
        sample, where, by: as in `agreement`.

    Returns:
        A result with `.fit_for`, the `.slices` where the judge errs more, and the `.errors` to read first.

    Example:
        >>> study.validate("flip", reference="settled").fit_for
    """
    if not (references := rater_names(reference)):
        raise InputError("Name a reference: one rater, or a list of annotators.")
    with store.reading():
        selection = select(store, [judge, *references], sample=sample, where=where, by=by)
        selection = selection.of_different_raters().applicable()
        judged, *given = selection.ratings
        ids = selection.traces.index
        others = [load_ratings(store, name).on(ids) for name in annotators_behind(store, given)]
        behind = [each for each in others if each.name != judged.name]  # an annotator may be the one checked
        repeats = load_ratings(store, judged.name, repeats=True).on(ids)
        spending = list(costs.cost_rows(store, selection, judged))
        shapes = read_shapes(store)
        audit = audits.named_as_sample(store, selection.sample)
    by_verdict = drawn_for(audit, judged.name)
    verdicts = read_verdicts([repeats, *given, *behind], success, mapping, thresholds)
    codes = verdicts.first()
    truth, tied = consensus(codes[:, 1 : 1 + len(given)])
    both = np.column_stack([codes[:, 0], truth])
    # A failure of the judge stays in. A label that the mapping leaves out is no missing value, so its trace
    # is excluded and its weight goes to nobody.
    labelled = judged.graded & np.any([each.ok for each in given], axis=0) & ~tied
    excluded = labelled & ((truth == MISSING_CODE) | (judged.ok.to_numpy() & (codes[:, 0] == MISSING_CODE)))

    def keep(part: Selection) -> Selection:
        part = part.observed(labelled[selection.rows_of(part)])
        return part.subset(~excluded[selection.rows_of(part)]) if excluded.any() else part

    def prepare(part: Selection) -> Checked:
        said, true = both[selection.rows_of(part)].T
        return Checked(said, true, verdicts, by_verdict)

    used = keep(selection)
    design, checked = design_of(used), prepare(used)
    kinds = used.traces.join(shapes[shapes.columns.difference(used.traces.columns)])
    slices, searched = weak_slices(design.domain(checked.answered), kinds[checked.answered], checked.wrong)
    unsettled = unsettled_in(selection)
    unsettled = np.column_stack(
        [unsettled[:, 0], (tied | unsettled[:, 1:].any(axis=1)) & (truth == MISSING_CODE)]
    )
    is_annotator = judged.rater.kind == "annotator" or len(behind) < len(others)
    ceiling, alt_notes = against_annotators(selection, verdicts, behind or given, epsilon, is_annotator)
    extra = [
        *kappa_bounds(selection, both, unsettled, verdicts.labels, labelled),
        *ceiling,
        *self_consistency(selection, verdicts),
        *(row._replace(keys={}) for row in spending),
        *(_slice_row(design, checked, each) for each in slices),
    ]
    as_declared = success is None and all(success_in_words(each.scale) for each in selection.ratings)
    correctable = audit is not None and len(given) == 1 and as_declared
    return Validation(
        title=f"{judged.name} against {', '.join(selection.names[1:])}",
        notes=[
            *selection.notes(used),
            *flattered([judged], given),
            *verdicts.notes,
            *verdicts.set_aside(int(excluded.sum())),
            *["The reference is the annotators' majority; a tie is unsettled."] * (len(given) > 1),
            *alt_notes,
            USES,
            f"Searched for more errors: {count(searched, 'slice')} of {FEWEST_TRACES} traces or more. "
            "One that is found was picked for its errors, so its rate is a little high.",
        ],
        **estimate_by_group(
            selection,
            quality_rows,
            columns=["rater", "slice"],
            complete=keep,
            prepare=prepare,
            extra=extra,
            sized="kappa",
        ),
        slices=pd.DataFrame(
            [(each.column, each.value, int(each.traces.sum()), each.p_value) for each in slices],
            columns=["column", "value", "traces", "p_adjusted"],
        ),
        errors=_errors(store, used, checked, verdicts, slices),
        _judge=judged.name,
        _constant=len(set(checked.judge[checked.answered])) == 1 < len(set(checked.truth)),
        _in_app=any(each.rater.kind in PEOPLE for each in (*given, *behind)),
        _correcting=_correcting(judged, references, where) if correctable else None,
    )


def _slice_row(design: Design, checked: Checked, found: Slice) -> Row:
    within = design.domain(checked.answered).domain(found.traces)
    estimate = rate_in(within, checked.wrong[found.traces], "error rate, in a slice found by max-T search")
    return Row("slice_error_rate", replace(estimate, reason=None), {"slice": found.name})


def _errors(
    store: Store, used: Selection, checked: Checked, verdicts: Verdicts, slices: Sequence[Slice]
) -> pd.DataFrame:
    """Those in weak slices come first, and then those that stand for the most traces; both kinds in turn."""
    labels, answered = np.array(verdicts.labels), checked.answered
    found = pd.DataFrame(
        {
            "judge": labels[checked.judge[answered]],
            "reference": labels[checked.truth[answered]],
            "slice": "",
            "weight": used.weights[answered],
        },
        used.traces.index[answered],
    )
    for each in reversed(slices):
        found.loc[each.traces, "slice"] = each.name
    found = found[checked.wrong].assign(elsewhere=lambda rows: rows["slice"] == "")
    found = found.sort_values("weight", ascending=False, kind="stable")
    found["turn"] = found.groupby(["slice", "judge"]).cumcount()
    first = found.sort_values(["turn", "elsewhere"], kind="stable").head(_ERRORS_TO_READ)
    texts = read_traces(store, trace_ids=first.index.tolist()).set_index("trace_id")[["prompt", "response"]]
    return first[["judge", "reference", "slice"]].join(texts).rename_axis("trace_id").reset_index()


def _correcting(judge: Ratings, references: list[str], where: Where) -> Step:
    why = f"Correct the rates of {named(judge.name)} with these labels before you report them."
    return Step(why, "corrected_rate", judge.name, reference=references[0], where=where)
