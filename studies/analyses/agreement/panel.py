"""How far several raters agree."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from graders.errors import InputError, listing
from graders.scale import Scores
from studies.analyses.agreement.pair_result import ESTIMATES, ON_LABEL, Agreement
from studies.analyses.directions import opposed_scales
from studies.analyses.estimation import Row, estimate_by_group
from studies.caveats import warning
from studies.columns import By, Where
from studies.results import wording
from studies.results.result import Result
from studies.results.steps import Step
from studies.results.wording import Concern, named, with_interval
from studies.selection.common_labels import (
    CommonLabels,
    LabelMapping,
    ThresholdsLike,
    labels_unless_all_scores,
)
from studies.selection.rater_caveats import flattered
from studies.selection.rater_ref import rater_names
from studies.selection.selecting import select
from studies.selection.selection import Selection
from studies.stats import Estimate
from studies.stats.alpha import alpha_in
from studies.stats.design import Design
from studies.stats.fleiss import ac1_in, fleiss_in
from studies.stats.inputs import MISSING_CODE, Codes, Mask, with_nan
from studies.stats.intraclass import icc_in
from studies.stats.kappa import kappa_in
from studies.stats.pairs import LabelPairs, ScorePairs
from studies.stats.ranks import GRID_STEPS
from studies.stats.scores import spearman_in
from studies.stats.significance import cochran_in
from studies.store import Store
from studies.text import count

if TYPE_CHECKING:
    from studies.results.charts import Chart

_PAIRS = "Each pair"
_OF_PAIRS = ("kappa", "spearman")


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Panel(Result):
    """Agreement among several raters, and between each pair of them."""

    raters: tuple[str, ...]
    _options: Mapping[str, Any] | None = None  # to ask the same of a pair, where they can be written out

    NAMES: ClassVar[Mapping[str, str]] = {
        "alpha_nominal": "Krippendorff's alpha, nominal",
        "alpha_ordinal": "Krippendorff's alpha, ordinal",
        "alpha_interval": "Krippendorff's alpha, interval",
        "alpha_ratio": "Krippendorff's alpha, ratio",
        "fleiss_kappa": "Fleiss' kappa",
        "ac1": "Gwet's AC1",
        "icc_absolute": "ICC, absolute agreement",
        "icc_consistency": "ICC, consistency",
        "icc_absolute_mean": "ICC of the raters' mean, absolute agreement",
        "icc_consistency_mean": "ICC of the raters' mean, consistency",
        "cochran_q": "Cochran's Q",
        "kappa": "Cohen's kappa",
        "spearman": "Spearman's rho",
    }
    HOW_TO_READ: ClassVar[Mapping[str, str]] = {
        _PAIRS: "A pale row is a rater that the others disagree with.",
        ESTIMATES: Agreement.HOW_TO_READ[ESTIMATES],
    }

    _COUNTS = ("traces_needed",)

    @property
    def alpha(self) -> Estimate:
        """Krippendorff's alpha: nominal for labels, interval for scores."""
        return self.estimate(self.figures["statistic"].iloc[0])

    def matrix(self) -> pd.DataFrame:
        """Each pair's kappa, or for scores their Spearman's rho."""
        half = self.rows(*_OF_PAIRS).pivot(index="rater", columns="versus", values="value")
        half = half.reindex(index=self.raters, columns=self.raters).rename_axis(index=None, columns=None)
        return half.fillna(half.T)

    def tables(self) -> dict[str, pd.DataFrame]:
        shown = {"": self.figure_table(self._main()), _PAIRS: self.figure_table(self.rows(*_OF_PAIRS))}
        if len(tests := self.rows("cochran_q")):
            shown["Whether the raters give a label at the same rate"] = self.figure_table(tests)
        return shown | self._by_table(self._headlines())

    def charts(self) -> "dict[str, Chart]":
        from studies.analyses.agreement.charts import matrix

        pairs = matrix(self.matrix(), self.NAMES[self.rows(*_OF_PAIRS)["statistic"].iloc[0]])
        alphas = self.figures[self.figures["statistic"] == self.figures["statistic"].iloc[0]]
        return {_PAIRS: pairs, ESTIMATES: self._interval_chart(alphas if self.by else self._main())}

    def _conclusion(self) -> Iterator[str]:
        alpha = self.alpha
        if math.isnan(alpha.value):
            yield f"Krippendorff's alpha is undefined: {alpha.reason}."
            return
        yield (
            f"The raters show {wording.agreeing(alpha)}: Krippendorff's alpha {with_interval(alpha)} on "
            f"{count(alpha.n, 'trace')}."
        )
        yield wording.too_few(self.estimate("traces_needed"))
        if uneven := list(map(named, self._significant("cochran_q")[ON_LABEL])):
            yield f"By Cochran's test, they differ in how often they say {' and '.join(uneven[:3])}."

    def _main_rows(self) -> pd.DataFrame:
        return self._main().head(4)

    def _concern(self) -> Concern:
        return wording.concern(self.alpha, wording.GOOD_AGREEMENT)

    def _next_step(self) -> Step | None:
        pairs = self.rows(*_OF_PAIRS).dropna(subset="value")
        if len(self.raters) < 3 or pairs.empty or self._options is None:
            return None
        lowest = pairs.nsmallest(1, "value").iloc[0]
        why = "Look at the pair with the lowest estimate."
        return Step(why, "agreement", lowest["rater"], lowest["versus"], **self._options)

    def _shown_estimates(self) -> pd.DataFrame:
        return pd.concat([self.rows(*self.NAMES), self._headlines()])

    def _headlines(self) -> pd.DataFrame:
        return self.rows(*self._main()["statistic"].iloc[:2], grouped=True)

    def _main(self) -> pd.DataFrame:
        return self.rows(*(name for name in self.NAMES if name not in ("cochran_q", *_OF_PAIRS)))


def panel(
    store: Store,
    raters: Sequence[str],
    *,
    mapping: LabelMapping = None,
    thresholds: ThresholdsLike = None,
    sample: str | None = None,
    where: Where = None,
    by: By = None,
) -> Panel:
    """How far several raters agree, on every trace that two or more of them graded.

    Labels get Krippendorff's alpha, Fleiss' kappa, AC1 and Cochran's Q; scores get alpha and the ICC.
    Both get a matrix of all pairs.

    Args:
        raters: two names or more.
        mapping, thresholds, sample, where, by: as in `agreement`.

    Returns:
        A result with `.alpha`, and `.matrix()` for the pairs.

    Example:
        >>> study.panel(["flip", "strongreject", "markers"]).alpha
    """
    if len(names := rater_names(raters)) < 2:
        raise InputError(f"A panel is a list of two raters or more, but got {listing(names)}.")
    selection = select(store, names, sample=sample, where=where, by=by).of_different_raters()
    common = labels_unless_all_scores(selection.ratings, mapping, thresholds)
    used = _twice_graded(selection)
    notes = [*selection.notes(used), *flattered(selection.ratings, selection.ratings)]
    notes += [] if common else opposed_scales(selection.ratings)
    if common:
        notes += common.notes_on(used.traces.index)
    elif len({(r.scale.low, r.scale.high) for r in selection.ratings if isinstance(r.scale, Scores)}) > 1:
        notes.append(
            warning("The raters' ranges differ. Alpha and the ICC assume one scale; Spearman's rho does not.")
        )
    measure = partial(_of_labels, common=common) if common else _of_scores
    return Panel(
        title=f"Agreement among {listing(selection.names)}",
        notes=notes,
        **estimate_by_group(
            selection,
            partial(measure, pairs=False),
            columns=[ON_LABEL, "rater", "versus"],
            overall=partial(measure, pairs=True),
            complete=_twice_graded,
            tested=True,
            sized="alpha_nominal" if common else "alpha_interval",
        ),
        raters=tuple(selection.names),
        _options={"sample": sample, "where": where} if mapping is None and thresholds is None else None,
    )


def _twice_graded(selection: Selection) -> Selection:
    return selection.observed(np.sum([ratings.ok for ratings in selection.ratings], axis=0) > 1)


def _of_labels(used: Selection, design: Design, *, common: CommonLabels, pairs: bool) -> Iterator[Row]:
    scale, ids = common.scale, used.traces.index
    labels, graded = list(scale.labels), common.labels.loc[ids].notna().to_numpy()
    codes = common.codes(ids, labels)
    whole, rows = _without_excluded(design, graded, codes)
    yield Row("alpha_nominal", alpha_in(whole, with_nan(codes[rows]), "nominal", labels))
    if len(scale.order) > 2:
        ranks = common.codes(ids, scale.order)
        ranked, kept = _without_excluded(design, graded, ranks)
        yield Row("alpha_ordinal", alpha_in(ranked, with_nan(ranks[kept]), "ordinal", list(scale.order)))
    yield Row("fleiss_kappa", fleiss_in(whole, codes[rows], labels))
    yield Row("ac1", ac1_in(whole, codes[rows], labels))
    if not pairs:
        return
    applies = np.column_stack([ratings.applies for ratings in used.ratings])
    rows = np.asarray(applies.all(axis=1))
    complete, kept = design.domain(rows).observed(np.asarray(graded[rows].all(axis=1)))
    on_scale = (codes[rows][kept] != MISSING_CODE).all(axis=1)
    for label in labels[-1:] if len(labels) == 2 else labels:
        outcomes = (codes[rows][kept][on_scale] == labels.index(label)).astype(float)
        yield Row("cochran_q", cochran_in(complete.domain(on_scale), outcomes), {ON_LABEL: label})
    for two in map(list, combinations(range(codes.shape[1]), 2)):
        rows = applies[:, two[0]] & applies[:, two[1]]
        both, kept = design.domain(rows).observed(graded[rows, two[0]] & graded[rows, two[1]])
        pair = LabelPairs.on_scale(both, codes[rows][kept][:, two], labels)
        yield Row("kappa", kappa_in(pair), _pair(used, two))


def _without_excluded(design: Design, graded: Mask, codes: Codes) -> tuple[Design, Mask]:
    """A trace is excluded for all raters where one gave it a label that is not counted."""
    rows: Mask = ~(graded & (codes == MISSING_CODE)).any(axis=1)
    return design.domain(rows), rows


def _of_scores(used: Selection, design: Design, *, pairs: bool) -> Iterator[Row]:
    scores = np.column_stack([ratings.values.to_numpy(float) for ratings in used.ratings])
    from_zero = all(isinstance(ratings.scale, Scores) and ratings.scale.low == 0 for ratings in used.ratings)
    for level in ("interval", "ordinal", *(["ratio"] if from_zero else [])):
        yield Row(f"alpha_{level}", alpha_in(design, scores, level))
    domain = np.unique(scores[~np.isnan(scores)])
    if len(domain) <= GRID_STEPS:
        codes = np.where(np.isnan(scores), np.nan, np.searchsorted(domain, scores))
        yield Row("alpha_nominal", alpha_in(design, codes, "nominal"))
    for average in (False, True):
        for kind in ("absolute", "consistency"):
            yield Row(f"icc_{kind}{'_mean' * average}", icc_in(design, scores, kind, average))
    for two in map(list, combinations(range(scores.shape[1]), 2) if pairs else ()):
        both, kept = design.observed(~np.isnan(scores[:, two]).any(axis=1))
        yield Row("spearman", spearman_in(ScorePairs(both, *scores[kept][:, two].T)), _pair(used, two))


def _pair(used: Selection, two: list[int]) -> dict[str, str]:
    return {"rater": used.ratings[two[0]].name, "versus": used.ratings[two[1]].name}
