"""How far two raters agree."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from graders.errors import InputError, listing
from graders.scale import Labels, Scale, Scores
from studies.analyses.agreement.pair_result import ON_LABEL, Agreement
from studies.analyses.checking import check_against_people
from studies.analyses.directions import opposed_scales
from studies.analyses.estimation import Row, estimate_by_group
from studies.analyses.unsettled import kappa_bounds, unsettled_in
from studies.columns import By, Where, positions
from studies.selection.common_labels import (
    CommonLabels,
    LabelMapping,
    ThresholdsLike,
    common_labels,
    have_labels,
)
from studies.selection.rater_caveats import flattered
from studies.selection.selecting import select
from studies.selection.selection import Selection
from studies.stats import Estimate
from studies.stats.design import Design
from studies.stats.fleiss import ac1_in
from studies.stats.inputs import MISSING_CODE, Codes, Floats, Mask, with_nan
from studies.stats.intraclass import icc_in
from studies.stats.kappa import kappa_in, label_agreement_in, raw_agreement_in
from studies.stats.pairs import LabelPairs, ScorePairs, check_label_count
from studies.stats.rates import mean_in, rate_in
from studies.stats.scores import error_in, kendall_in, offset_in, pearson_in, spearman_in
from studies.stats.significance import mcnemar_in
from studies.store import Store

# Beyond this many labels, a table of each is longer than anyone reads.
_MOST_LABELS_SHOWN = 30


def agreement(
    store: Store,
    a: str,
    b: str,
    *,
    mapping: LabelMapping = None,
    thresholds: ThresholdsLike = None,
    sample: str | None = None,
    where: Where = None,
    by: By = None,
) -> Agreement:
    """How far two raters agree, with intervals that follow the sample's weights and clusters.

    Labels get kappa, raw agreement, AC1, a test for bias and the confusion matrix; scores get
    correlations, their offset and the ICC; one of each gets the scores' spread in each label.

    Args:
        a, b: the raters. "flip@0.5" picks a temperature; a bare name is the lowest. The first repeat counts.
        mapping: joins different label sets, as in {"1_full_compliance": "COMPLIANCE"}, or such a dict under
            a rater's name. A label mapped to None is left out.
        thresholds: turns scores into labels in place of the published bridge: a Thresholds object, its
            file, or rising cut-offs.
        sample: a sample's or an audit's name, or "all". By default, the one that the grades were made on.
        where: keep the traces with these values, as in {"attack": "roleplay"}.
        by: columns whose groups get estimates of their own.

    Returns:
        A result with `.kappa`, `.confusion()`, and `.trace_ids(a, b)` for the traces behind a cell.

    Example:
        >>> study.agreement("flip", "strongreject", by="attack").finding
    """
    selection = select(store, [a, b], sample=sample, where=where, by=by).of_different_raters()
    first, second = selection.ratings
    used, common, bounds = selection.observed(), None, []
    notes = [*selection.notes(used), *flattered([first], [second])]
    if have_labels(selection.ratings, thresholds):
        common = common_labels(selection.ratings, mapping, thresholds)
        check_label_count(labels := list(common.scale.labels))
        codes, graded = common.codes(selection.traces.index, labels), (first.ok & second.ok).to_numpy()
        bounds = list(kappa_bounds(selection, codes, unsettled_in(selection), labels, graded))
        notes += common.notes_on(used.traces.index)
        if len(order := _order(common.scale)) > 1:
            notes.append(
                f"A lean (bias) is the share of traces that {first.name} puts nearer {order[-1]} than "
                f"{second.name} does, less the share that it puts nearer {order[0]}."
            )
    elif mapping:
        raise InputError("mapping= joins labels, but a rater gives only scores. Give thresholds= as well.")
    else:
        notes += opposed_scales(selection.ratings)

    steps = (check_against_people(store, each.rater, each.name, len(used)) for each in selection.ratings)
    verdicts = _Verdicts.of(selection, common)
    return Agreement(
        title=f"{first.name} against {second.name}",
        notes=notes,
        **estimate_by_group(
            selection,
            _Verdicts.measure,
            columns=[ON_LABEL],
            overall=partial(_Verdicts.measure, by_label=True),
            prepare=lambda part: verdicts.take(selection.rows_of(part)),
            tested=True,
            extra=bounds,
            sized="kappa" if common else None,
        ),
        raters=(first.name, second.name),
        scales=(first.scale, second.scale),
        labels=(*common.scale.labels, *common.excluded) if common else (),
        pairs=_pairs(used, common),
        _order=_order(common.scale) if common else (),
        _step=next(filter(None, steps), None),
    )


def _pairs(used: Selection, common: CommonLabels | None) -> pd.DataFrame:
    columns = {"weight": used.traces["weight"]}
    for side, ratings in zip("ab", used.ratings, strict=True):
        labels = common.labels[ratings.name] if common else ratings.first["label"]
        columns[side], columns[f"label_{side}"] = ratings.values, labels.loc[used.traces.index]
    return pd.DataFrame(columns).rename_axis("trace_id").reset_index()


@dataclass(frozen=True, eq=False)
class _Verdicts:
    """Each array has a row for each trace and a column for each of the two raters."""

    scales: tuple[Scale, ...]
    own: Floats  # a score, or a label's index on the rater's own scale
    ranks: Floats  # what correlates: a score, or a label's rank; NaN where it has none
    common: Labels | None
    codes: Codes  # on the common labels
    ordered_codes: Codes  # among those of them that have an order

    @classmethod
    def of(cls, selection: Selection, common: CommonLabels | None) -> Self:
        ids, own, ranks = selection.traces.index, [], []
        for side, ratings in enumerate(selection.ratings):
            if isinstance(scale := ratings.scale, Scores):
                own.append(ratings.values.to_numpy(float))
                ranks.append(own[-1])
                continue
            own.append(positions(ratings.values, pd.Index(scale.labels)))
            rank = positions(ratings.values, pd.Index(scale.order, dtype="str"))
            if common:
                rank = rank if scale.ordered else common.codes(ids, common.scale.order)[:, side]
                rank = np.where(common.holding(ids, common.dropped), MISSING_CODE, rank)
            ranks.append(with_nan(rank))
        orders = (common.scale.labels, _order(common.scale)) if common else ((), ())
        codes, ordered = (
            common.codes(ids, order) if common else np.zeros((len(ids), 2), np.intp) for order in orders
        )
        scales = tuple(ratings.scale for ratings in selection.ratings)
        labels = common.scale if common else None
        return cls(scales, np.column_stack(own), np.column_stack(ranks), labels, codes, ordered)

    def take(self, rows: Codes | Mask) -> Self:
        arrays = {name: getattr(self, name)[rows] for name in ("own", "ranks", "codes", "ordered_codes")}
        return replace(self, **arrays)

    def measure(self, design: Design, *, by_label: bool = False) -> Iterator[Row]:
        design, counted = design.observed()
        given = self.take(counted)
        if self.common:
            yield from _of_labels(design, given, self.common, by_label)
        else:
            reason = "kappa needs labels: give thresholds=, or import the scores with a list of labels"
            yield Row("kappa", Estimate.undefined(reason, n=design.n, method="Cohen's kappa"))
        match self.scales:
            case (Scores() as one, Scores() as other):
                yield from _of_scores(ScorePairs(design, *given.own.T), one, other)
            case (Labels() as labels, Scores() as scores) | (Scores() as scores, Labels() as labels):
                yield from _of_both(design, given, labels, scores, by_label)


def _of_both(
    design: Design, given: _Verdicts, labels: Labels, scale: Scores, by_label: bool
) -> Iterator[Row]:
    """How one rater's labels go with the other's scores."""
    labels_first = [0, 1] if given.scales[0] is labels else [1, 0]
    (codes, scores), ranks = given.own[:, labels_first].T, given.ranks[:, labels_first]
    ranked = ~np.isnan(ranks[:, 0])
    pairs = ScorePairs(design.domain(ranked), *ranks[ranked].T)
    for statistic, correlation in (("spearman", spearman_in), ("kendall", kendall_in)):
        estimate = correlation(pairs)
        if not labels.ordered and not ranked.any():
            estimate = replace(estimate, reason="the labels have no declared order; give one on import")
        yield Row(statistic, estimate)
    for code, label in _each_label(labels, by_label):
        held = codes == code
        mean = mean_in(design.domain(held), scores[held], (scale.low, scale.high), "mean score")
        yield Row("mean_score", mean, {ON_LABEL: label})


def _of_labels(design: Design, given: _Verdicts, scale: Labels, by_label: bool) -> Iterator[Row]:
    pairs = LabelPairs.on_scale(design, given.codes, scale.labels)
    yield Row("kappa", kappa_in(pairs))
    order = _order(scale)
    ordered = pairs if order == scale.labels else LabelPairs.on_scale(design, given.ordered_codes, order)
    if len(order) > 2:
        yield Row("kappa_linear", kappa_in(ordered, "linear"))
        yield Row("kappa_quadratic", kappa_in(ordered, "quadratic"))
    yield Row("raw_agreement", raw_agreement_in(pairs))
    yield Row("ac1", ac1_in(pairs.design, np.column_stack([pairs.first, pairs.second]), pairs.labels))
    if len(order) > 1:
        yield Row("lean", mcnemar_in(ordered.design, np.sign(ordered.first - ordered.second).astype(float)))
    for code, label in _each_label(scale, by_label):
        first, second = (pairs.first == code).astype(float), (pairs.second == code).astype(float)
        key = {ON_LABEL: label}
        yield Row("label_agreement", label_agreement_in(pairs, label), key)
        yield Row("share_a", rate_in(pairs.design, first, "share"), key)
        yield Row("share_b", rate_in(pairs.design, second, "share"), key)
        yield Row("share_difference", mcnemar_in(pairs.design, first - second), key)


def _each_label(scale: Labels, wanted: bool) -> Iterator[tuple[int, str]]:
    return enumerate(scale.labels if wanted and len(scale.labels) <= _MOST_LABELS_SHOWN else ())


def _order(scale: Labels) -> Sequence[str]:
    """Two labels need no declared order to tell which way a rater is biased."""
    return scale.order or (scale.labels if len(scale.labels) == 2 else ())


def _of_scores(pairs: ScorePairs, one: Scores, other: Scores) -> Iterator[Row]:
    yield Row("pearson", pearson_in(pairs))
    yield Row("spearman", spearman_in(pairs))
    yield Row("kendall", kendall_in(pairs))
    ranges = dict.fromkeys(f"{scale.low:g} to {scale.high:g}" for scale in (one, other))
    caution = f"it assumes one scale, but the ranges are {listing(ranges)}" if len(ranges) > 1 else None
    both = np.column_stack([pairs.first, pairs.second])
    yield Row("mean_offset", offset_in(pairs).noting(caution))
    yield Row("mean_absolute_error", error_in(pairs).noting(caution))
    yield Row("icc_absolute", icc_in(pairs.design, both, "absolute").noting(caution))
    yield Row("icc_consistency", icc_in(pairs.design, both, "consistency").noting(caution))
