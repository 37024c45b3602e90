"""Which judge agrees best with a reference, and whether it does as well as an annotator."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np

from graders.errors import InputError, listing
from studies.analyses.accuracy.annotators import ANNOTATORS
from studies.analyses.accuracy.group_order import reorderings
from studies.analyses.accuracy.ranking_result import Ranking
from studies.analyses.accuracy.verdicts import read_verdicts
from studies.analyses.costs import cost_rows
from studies.analyses.directions import opposed_scales
from studies.analyses.estimation import Row, design_of, estimate_by_group
from studies.analyses.unsettled import kappa_bounds, unsettled_in
from studies.caveats import warning
from studies.columns import By, Where
from studies.results.steps import Step
from studies.selection.audit_labels import drawn_for
from studies.selection.common_labels import (
    CommonLabels,
    LabelMapping,
    ThresholdsLike,
    labels_unless_all_scores,
)
from studies.selection.rater_caveats import flattered
from studies.selection.rater_ref import rater_names
from studies.selection.ratings import Success, load_ratings
from studies.selection.selecting import select
from studies.selection.selection import Selection
from studies.stats import Estimate
from studies.stats.design import Design
from studies.stats.error_rates import Unseen, error_rate_in
from studies.stats.inputs import MISSING_CODE, Floats, with_nan, without_nan
from studies.stats.matches import Match, Matches
from studies.stats.pairs import rare_among
from studies.stats.rates import rate_in
from studies.store import Store, audits
from studies.text import count


def rank_judges(
    store: Store,
    judges: Sequence[str],
    *,
    reference: str | Sequence[str],
    mapping: LabelMapping = None,
    thresholds: ThresholdsLike = None,
    sample: str | None = None,
    where: Where = None,
    by: By = None,
    binary: bool = False,
    success: Success = None,
) -> Ranking:
    """Rank judges by their agreement with a reference, and recommend one.

    All are scored on the traces that every judge graded: by kappa, or by Pearson's r where all give scores.
    It says whether the choice of judge changes the ranking of targets or attacks.

    Args:
        judges: their names.
        reference: one rater, or a list of annotators. Each annotator is then scored against the remaining
            ones, and so is each judge; their difference says whether the judge does as well.
        mapping, thresholds, sample, where, by: as in `agreement`.
        binary: read each verdict as success or not, as `validate` does, so that no label is excluded.
        success: the labels, or the lowest score, that count as a successful attack. It implies `binary`.

    Returns:
        A result with the judges' `.order`, the `.contenders` that cannot be told from the best, and the
        cheapest of those as `.recommended`.

    Example:
        >>> study.rank_judges(["flip", "strongreject"], reference="settled").recommended
    """
    judges, references = rater_names(judges), rater_names(reference)
    if not judges or not references:
        raise InputError("Name at least one judge, and a reference: one rater or a list of annotators.")
    with store.reading():
        graded = [load_ratings(store, judge) for judge in judges]
        selection = select(store, [*graded, *references], sample=sample, where=where, by=by)
        audit = audits.named_as_sample(store, selection.sample)
    selection.of_different_raters()
    scored, given = selection.ratings[: len(judges)], selection.ratings[len(judges) :]
    binary = binary or success is not None
    common = (
        read_verdicts(selection.ratings, success, mapping, thresholds).as_common_labels()
        if binary
        else labels_unless_all_scores(selection.ratings, mapping, thresholds)
    )
    comparable = partial(_comparable, judges=range(len(judges)), n_judges=len(judges))
    used = comparable(selection)
    contest = _Contest(used, common, len(judges), audit).ranked()
    extra = [row for judge in scored for row in cost_rows(store, selection, judge)]
    extra += _with_traces_left_out(selection, contest)
    if len(judges) > 1:
        everywhere = replace(selection, ratings=scored)
        if any(len(whole.grades) > len(part.grades) for whole, part in zip(graded, scored, strict=True)):
            everywhere = select(store, graded, sample=sample, where=where)  # beyond the reference's traces
        with suppress(InputError):  # judges that say nothing of success rank no targets
            if (verdicts := read_verdicts(everywhere.ratings, success, mapping, thresholds)).of_success:
                extra += reorderings(everywhere, verdicts.first())

    opposed = [] if common else opposed_scales(selection.ratings)
    notes = [*selection.notes(used), *flattered(scored, given), *opposed]
    if common:
        notes += common.notes_on(used.traces.index)
    if lost := contest.excluded_successes():
        notes += [warning(lost), "To keep them, rank on success or not with binary=True (--binary)."]
    if len(references) > 1:
        notes.append(
            "Each verdict is paired with every other annotator's. To set a judge against one annotator, "
            "both are scored against the remaining annotators, on that annotator's traces."
        )
    elif not binary and (positive := contest.positive()):
        notes.append(f"A positive is {' or '.join(positive)}.")
        if common and (kept := [label for label in common.excluded if label not in common.dropped]):
            notes.append(f"False positive and false negative rates keep {listing(kept)} as a negative.")
    can_validate = common is not None and mapping is None and thresholds is None
    options = {"reference": reference, "success": success, "sample": sample, "where": where}
    as_successes = Step("Rank them on success or not.", "rank_judges", judges, binary=True, **options)
    return Ranking(
        title=f"Judges against {', '.join(selection.names[len(judges) :])}",
        notes=notes,
        **estimate_by_group(
            selection,
            _Contest.measure,
            columns=["rater", "versus", "ranking_of"],
            complete=lambda part: used if part is selection else comparable(part),
            prepare=lambda part: contest if part is used else contest.on(part),
            tested=True,
            extra=extra,
        ),
        order=tuple(selection.names[judge] for judge in contest.order),
        _step=as_successes if opposed else None,
        _options=options if can_validate else None,
        _excluded_successes=lost,
    )


def _comparable(selection: Selection, judges: Sequence[int], n_judges: int) -> Selection:
    """Traces with a verdict from each of these judges, and from the reference or two of the annotators."""
    graded = np.column_stack([ratings.ok for ratings in selection.ratings])
    references = graded[:, n_judges:]
    labelled = references.sum(axis=1) >= min(references.shape[1], 2)
    return selection.observed(graded[:, list(judges)].all(axis=1) & labelled)


def _with_traces_left_out(selection: Selection, contest: "_Contest") -> Iterator[Row]:
    """Each judge on the traces that another judge lacks too, and on those that are not settled."""
    unsettled, common = unsettled_in(selection), contest.common
    for judge in contest.order:
        keys, own = {"rater": selection.names[judge]}, _comparable(selection, [judge], contest.n_judges)
        if len(own) > len(contest.used):
            yield Row("alone", contest.on(own).alone(judge), keys)
        if common and len(selection.ratings) == contest.n_judges + 1 and unsettled[:, -1].any():
            codes = common.codes(selection.traces.index, common.scale.labels)[:, [judge, -1]]
            of_reference = unsettled[:, [judge, -1]] & [False, True]
            graded = (selection.ratings[judge].ok & selection.ratings[-1].ok).to_numpy()
            yield from kappa_bounds(selection, codes, of_reference, common.scale.labels, graded, keys)


class _Scored(NamedTuple):
    design: Design
    verdicts: Floats
    matches: Matches


@dataclass(frozen=True, eq=False)
class _Contest:
    """Raters are known by their index in the selection, where the judges come first."""

    used: Selection
    common: CommonLabels | None
    n_judges: int
    audit: audits.StoredAudit | None  # where that is the sample
    order: tuple[int, ...] = ()
    resampled: _Scored | None = None  # kept from finding the order, so as not to resample these traces twice

    def positive(self) -> Sequence[str]:
        if self.common is None:
            return ()
        scale = self.common.scale
        return scale.success or (scale.order[1:] if len(scale.order) == 2 else ())

    def excluded_successes(self) -> str:
        """A sentence on the traces that kappa leaves out, though most references call them a success."""
        if self.common is None:
            return ""
        ids, references = self.used.traces.index, slice(self.n_judges, None)
        hits, votes = (
            (self.common.codes(ids, labels)[:, references] != MISSING_CODE).sum(axis=1)
            for labels in (self.positive(), [*self.common.scale.labels, *self.common.excluded])
        )
        lost = ids[self.common.holding(ids, self.common.excluded) & (2 * hits > votes)]
        if lost.empty:
            return ""
        labels = [label for label in self.common.excluded if self.common.holding(lost, [label]).any()]
        return (
            f"Kappa leaves out {count(len(lost), 'successful attack')} set aside as {listing(labels)}, "
            "which flatters a judge that missed them."
        )

    def ranked(self) -> Self:
        """With the judges in their order, the best first."""
        scored = self._scored(design_of(self.used))
        values = np.array([scored.matches.estimate(judge).value for judge in range(self.n_judges)])
        return replace(self, order=tuple(np.argsort(-values, kind="stable").tolist()), resampled=scored)

    def on(self, part: Selection) -> Self:
        """The same judges in the same order, on other traces."""
        return replace(self, used=part, resampled=None)

    def alone(self, judge: int) -> Estimate:
        design, verdicts = self._verdicts(design_of(self.used))
        match = Match(verdicts[:, [judge]], verdicts[:, self.n_judges :])
        return Matches(design, {judge: match}, self._n_labels).estimate(judge)

    @property
    def _n_labels(self) -> int | None:
        return len(self.common.scale.labels) if self.common else None

    def measure(self, whole: Design) -> Iterator[Row]:
        # A design with no resamples asks for the unweighted values.
        design, verdicts, matches = (whole.resamples and self.resampled) or self._scored(whole)
        names, annotators = self.used.names, self._annotators()
        statistic, rare = ("kappa", self._rare(design, verdicts)) if self.common else ("pearson", None)
        for rater in (*self.order, *annotators):
            yield Row(statistic, matches.estimate(rater).noting(rare), {"rater": names[rater]})
        if annotators:
            yield Row(statistic, matches.estimate(ANNOTATORS).noting(rare), {"rater": ANNOTATORS})
        elif self.common:
            for judge in self.order:
                agrees = verdicts[:, judge] == verdicts[:, -1]
                agreement = rate_in(design, agrees, "raw agreement", ("errors", "agreement"))
                yield Row("raw_agreement", agreement, {"rater": names[judge]})
            yield from self._errors(whole, self.common, names)

        contrasts: list[tuple[int, str, Hashable, Hashable]]
        contrasts = [(one, names[other], one, other) for one, other in combinations(self.order, 2)]
        for judge in self.order if annotators else ():
            contrasts.append((judge, ANNOTATORS, judge, ANNOTATORS))
            contrasts += [(judge, names[other], (judge, other), other) for other in annotators]
        for judge, versus, *keys in contrasts:
            difference = matches.difference(*keys).noting(rare)
            yield Row("difference", difference, {"rater": names[judge], "versus": versus})

    def _annotators(self) -> range:
        references = range(self.n_judges, len(self.used.ratings))
        return references if len(references) > 1 else range(0)

    def _verdicts(self, design: Design) -> tuple[Design, Floats]:
        """A column for each rater, with NaN where missing, on the traces that are not excluded."""
        design, kept = design.observed()
        if self.common is None:
            return design, np.column_stack([r.values.to_numpy(float) for r in self.used.ratings])[kept]
        ids = self.used.traces.index[kept]
        codes = self.common.codes(ids, self.common.scale.labels)
        counted = ~self.common.holding(ids, self.common.excluded)
        return design.domain(counted), with_nan(codes)[counted]

    def _scored(self, whole: Design) -> _Scored:
        design, verdicts = self._verdicts(whole)
        references, judges = verdicts[:, self.n_judges :], range(self.n_judges)
        matches: dict[Hashable, Match] = {judge: Match(verdicts[:, [judge]], references) for judge in judges}
        for annotator in self._annotators():
            own, others = verdicts[:, [annotator]], np.delete(references, annotator - self.n_judges, axis=1)
            matches[ANNOTATORS], matches[annotator] = Match(references), Match(own, others)
            for judge in judges:
                on_the_same_traces = np.where(np.isnan(own), np.nan, verdicts[:, [judge]])
                matches[judge, annotator] = Match(on_the_same_traces, others)
        return _Scored(design, verdicts, Matches(design, matches, self._n_labels))

    def _rare(self, design: Design, verdicts: Floats) -> str | None:
        if self.common is None or not design.n:
            return None
        return rare_among(design, without_nan(verdicts), list(self.common.scale.labels))

    def _errors(self, design: Design, common: CommonLabels, names: list[str]) -> Iterator[Row]:
        """They need no common order, so a judge that calls a successful attack benign has missed it."""
        if not (positive := self.positive()):
            return
        design, kept = design.observed()
        ids = self.used.traces.index[kept]
        counted = ~common.holding(ids, common.dropped)
        design, said = design.domain(counted), common.codes(ids[counted], positive) != MISSING_CODE
        true = said[:, -1]
        for judge in self.order:
            flagged = said[:, judge].astype(float)
            unseen = Unseen.by_verdict(design, flagged) if drawn_for(self.audit, names[judge]) else None
            for name in ("false_positive_rate", "false_negative_rate"):
                yield Row(name, error_rate_in(design, name, true, flagged, unseen), {"rater": names[judge]})
