"""How far a rater agrees with itself when it is asked about the same trace again."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from graders.errors import check_share, listing
from graders.scale import Labels, Scores
from studies.analyses.estimation import Row, estimate_by_group
from studies.analyses.reliability.consistency_result import Consistency
from studies.analyses.reliability.rater_pairs import rater_pairs
from studies.analyses.reliability.repeats import ONE_REPEAT, Repeats
from studies.columns import By, Where, among
from studies.selection.common_labels import LabelMapping
from studies.selection.rater_ref import DEFAULT, RaterRef, some_raters
from studies.selection.ratings import Ratings, conditions
from studies.selection.selecting import select
from studies.selection.stopping import (
    REJUDGED,
    first_verdicts,
    is_rejudged,
    rejudged_note,
)
from studies.stats import Estimate, self_consistency
from studies.stats.alpha import alpha_in
from studies.stats.design import Design
from studies.stats.inputs import Codes
from studies.stats.intraclass import icc_in
from studies.stats.pairs import ScorePairs
from studies.stats.rates import mean_in, rate_in
from studies.stats.scores import offset_in
from studies.store import Store
from studies.store.grades import read_grades
from studies.store.traces import read_traces

LEAST_STEADY = 10


def consistency(
    store: Store,
    rater: str | Sequence[str],
    *,
    reliability: float = 0.8,
    mapping: LabelMapping = None,
    hits_rejudged: bool | None = None,
    sample: str | None = None,
    where: Where = None,
    by: By = None,
) -> Consistency:
    """How well a rater agrees with itself across repeats, at each of its temperatures.

    Args:
        rater: "flip" covers every temperature and shows whether verdicts drift with it; "flip@0.5" covers
            one. With several raters, their agreement with each other stands beside each one's with itself.
        reliability: the result says how many repeats a majority or a mean needs to reach this.
        mapping: joins several raters' labels, as in `agreement`.
        hits_rejudged: whether a first verdict decided which traces were judged again, so that the repeats
            say nothing of the others. By default the data tell.
        sample, where, by: as in `agreement`.

    Returns:
        A result whose `.per_trace` has each trace's measures, and `.least_steady` the reasoning of the worst.

    Example:
        >>> study.consistency("flip").estimate("alpha", rater="flip@0.5")
    """
    check_share(reliability, "reliability")
    raters = some_raters(rater)
    with store.reading():
        names = dict.fromkeys(name for each in raters for name in conditions(store, each))
        selection = select(store, list(names), sample=sample, where=where, by=by, repeats=True)
    every_repeat = [Repeats.of(each) for each in selection.ratings]
    rejudged = [each.name for each in selection.ratings if is_rejudged(each, hits_rejudged)]
    whole = [
        Repeats.of(first_verdicts(each.ratings)) if each.ratings.name in rejudged else each
        for each in every_repeat
    ]
    pairs, pair_notes = rater_pairs(whole, mapping)

    def measure(rows: Codes, design: Design, wanted: float | None = None) -> Iterator[Row]:
        repeats, lowest = [each.take(rows) for each in whole], dict[str, Repeats]()
        for each in repeats:
            why_not = REJUDGED if each.ratings.name in rejudged else ONE_REPEAT
            for statistic, estimate in _self_consistency(design, each, wanted, why_not):
                yield Row(statistic, estimate, each.keys)
            if (base := lowest.setdefault(each.ratings.rater.name, each)) is not each:
                yield from _drift(design, each, base)
        for pair in pairs:
            yield from pair.measure(rows, design)

    estimates = estimate_by_group(
        replace(selection, ratings=()),  # a group takes rows of the arrays, and needs no grades of its own
        measure,
        columns=["rater", "temperature", "against", "verdict"],
        overall=lambda rows, design: measure(rows, design, reliability if design.resamples else None),
        complete=False,
        prepare=selection.rows_of,
        tested=True,
    )
    per_trace = pd.concat([each.per_trace() for each in every_repeat], ignore_index=True)
    result = Consistency(
        title=f"Self-consistency of {listing(dict.fromkeys(raters))}",
        notes=[],
        **estimates,
        reliability=reliability,
        per_trace=per_trace,
        least_steady=_least_steady(store, per_trace, selection.ratings),
    )
    notes = [
        *selection.notes(),
        *(rejudged_note(each, hits_rejudged) for each in selection.ratings if each.name in rejudged),
        *filter(None, (each.remark() for each in whole if each.ratings.name not in rejudged)),
        *result._drift_notes(),
        *pair_notes,
    ]
    return replace(result, notes=notes)


def _self_consistency(
    design: Design, repeats: Repeats, wanted: float | None, why_not: str
) -> Iterator[tuple[str, Estimate]]:
    scale = repeats.ratings.scale
    design, kept = design.observed(~np.isnan(repeats.measures["flip_share"]))
    if not design.n:
        yield "alpha", Estimate.undefined(why_not, n=0, method="Krippendorff's alpha")
        return
    if isinstance(scale, Labels):
        single = alpha_in(design, repeats.codes[kept], "nominal", list(scale.labels))
        yield "alpha", single
    else:
        yield "alpha", alpha_in(design, repeats.scores[kept], "interval")
        single = icc_in(design, repeats.scores[kept], "one-way")
        yield "icc", single
    for name, values in repeats.measures.items():
        if name == "entropy":
            yield name, mean_in(design, values[kept], (0, 1))
        elif name == "standard_deviation" and isinstance(scale, Scores):
            yield name, mean_in(design, values[kept], (0, (scale.high - scale.low) / 2))
        else:
            yield name, rate_in(design, values[kept])
    if wanted is not None and isinstance(scale, Labels):
        prevalence = design.means(self_consistency.label_shares(repeats.counts[kept]))
        yield "repeats_needed", self_consistency.repeats_for_majority(single, prevalence, wanted)
    elif wanted is not None:
        yield "repeats_needed", self_consistency.repeats_for_mean(single, wanted)


def _drift(design: Design, repeats: Repeats, base: Repeats) -> Iterator[Row]:
    """Scatter leaves the mean score and each label's share where they were; drift moves them."""
    keys = {**repeats.keys, "against": base.ratings.name}
    if isinstance(scale := repeats.ratings.scale, Scores):
        now, before = (self_consistency.mean_and_variance(each.scores)[0] for each in (repeats, base))
        yield Row("score_shift", offset_in(ScorePairs.of(now, before, design)), keys, "drift")
        return
    now, before = (self_consistency.label_shares(each.counts) for each in (repeats, base))
    for code in np.flatnonzero((repeats.counts + base.counts).any(axis=0)).tolist():
        shift = offset_in(ScorePairs.of(now[:, code], before[:, code], design))
        yield Row("share_shift", shift, {**keys, "verdict": scale.labels[code]}, "drift")


def _least_steady(store: Store, per_trace: pd.DataFrame, ratings: Sequence[Ratings]) -> pd.DataFrame:
    """A row for each repeat of the traces that varied most, each at the temperature where it was worst."""
    unsteady = per_trace[per_trace["unsteadiness"] > 0].nlargest(100 * LEAST_STEADY, "unsteadiness")
    worst = unsteady.drop_duplicates("trace_id").head(LEAST_STEADY)
    trace_ids = worst["trace_id"].tolist()
    with store.reading():
        grades = read_grades(store, trace_ids=trace_ids, details=True)
        texts = read_traces(store, trace_ids=trace_ids)[["trace_id", "prompt", "response"]]
    verdicts = pd.concat(_verdicts(each, trace_ids) for each in ratings).sort_values("repeat")
    replies = grades[["trace_id", "repeat", "raw"]].assign(
        source=pd.array(list(map(str, map(RaterRef.at, grades["rater"], grades["temperature"]))), "str"),
        reasoning=pd.array(list(map(_reasoning, grades["answers"])), "str"),
    )
    rows = worst[["trace_id", "rater", "temperature", "unsteadiness"]].merge(verdicts).merge(texts)
    rows = rows.merge(replies, "left").fillna({"reasoning": ""})
    shown = ["repeat", "status", "label", "score", "reasoning", "raw", "prompt", "response"]
    return rows[["trace_id", "rater", "temperature", "unsteadiness", *shown]]


def _verdicts(ratings: Ratings, trace_ids: list[str]) -> pd.DataFrame:
    """`source` names the stored grades with the replies, which a derived rater has from its member."""
    name, temperature = RaterRef.parse(ratings.members[0] if ratings.members else ratings.name)
    grades = ratings.grades[among(ratings.grades["trace_id"], trace_ids)]
    return grades[["trace_id", "repeat", "status", "label", "score"]].assign(
        rater=ratings.name, source=str(RaterRef(name, temperature or DEFAULT))
    )


def _reasoning(answers: Mapping[str, object]) -> str:
    return "; ".join(f"{question}: {answer}" for question, answer in answers.items() if question != "label")
