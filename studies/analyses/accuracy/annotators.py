"""A judge beside the annotators: their majority, their agreement, and whether it may replace one."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from studies.analyses.accuracy.verdicts import Verdicts
from studies.analyses.estimation import Row, design_of
from studies.caveats import warning
from studies.selection.ratings import Ratings
from studies.selection.selection import Selection
from studies.stats.alternative_annotator import FEWEST_ITEMS, alt_test_in
from studies.stats.design import Design
from studies.stats.estimate import exact_estimate
from studies.stats.inputs import MISSING_CODE, Codes, Floats, Mask, with_nan
from studies.stats.matches import Match, Matches
from studies.stats.ratings import label_counts
from studies.store import Store
from studies.store.grades import raters_beside
from studies.store.raters import SETTLED, all_raters

ANNOTATORS = "the annotators"  # no rater's name has a space in it
_FEWEST_FOR_TEST = 3


def annotators_behind(store: Store, reference: Sequence[Ratings]) -> list[str]:
    """Those whose labels were settled into the one reference, or who voted in it."""
    rater = reference[0].rater
    if len(reference) > 1 or rater.kind not in ("settled", "majority"):
        return []
    raters, suffix = all_raters(store), rater.name.removeprefix(SETTLED)
    if rater.kind == "majority":
        people = ("annotator", "imported")
        return [name for name in reference[0].members if name in raters and raters[name].kind in people]
    beside = raters_beside(store, [rater.name], ["annotator"])
    return [each.name for each in beside if each.scale == rater.scale and each.name.endswith(suffix)]


def consensus(codes: Codes) -> tuple[Codes, Mask]:
    """The majority label of those who gave one, or MISSING_CODE; and where they gave labels but tied."""
    counts = label_counts(codes, int(codes.max(initial=0)) + 1).toarray()
    given = counts.sum(axis=1)
    decided = 2 * counts.max(axis=1) > given
    return np.where(decided, counts.argmax(axis=1), MISSING_CODE), (given > 0) & ~decided


def against_annotators(
    selection: Selection,
    verdicts: Verdicts,
    annotators: Sequence[Ratings],
    epsilon: float,
    is_annotator: bool,
) -> tuple[list[Row], list[str]]:
    """Rows and notes, from the traces that the judge and two annotators or more have labelled.

    The judge is the first rater of `verdicts`. It may itself be an annotator, and is then not among the rest.
    """
    judge = selection.ratings[0]
    twice = judge.ok.to_numpy() & (np.sum([each.ok for each in annotators], axis=0) > 1)
    design, kept = design_of(selection).observed(twice)
    codes = pd.DataFrame(with_nan(verdicts.first()[kept]), columns=[each.name for each in verdicts.ratings])
    own, humans = codes[judge.name].to_numpy(), codes[[each.name for each in annotators]]
    counted = ~np.isnan(own) & (humans.count(axis=1) > 1).to_numpy()  # the mapping may leave labels out
    design, own, humans = design.domain(counted), own[counted], humans[counted]
    if not design.n and is_annotator:
        return [], [f"No trace of {judge.name} has two other annotators' labels, so there is no ceiling."]
    if not design.n:
        return [], ["No trace has two annotators' labels, so nothing shows how well people agree."]
    rows = list(_ceiling(design, own, humans.to_numpy(float), verdicts))
    if humans.shape[1] < _FEWEST_FOR_TEST:
        return rows, ["The alternative-annotator test needs three annotators."]
    if (test := alt_test_in(design, own, humans, epsilon)) is None:
        return rows, [f"The alternative-annotator test needs an annotator with {FEWEST_ITEMS} shared traces."]
    # Commonest in the corpus: an audit holds far more successes than their share.
    shares = [
        design.means(humans.eq(code).sum(axis=1).to_numpy(float)) for code in range(len(verdicts.labels))
    ]
    commonest = int(np.argmax(shares))
    constant = alt_test_in(design, np.full(design.n, float(commonest)), humans, epsilon)
    method = f"alternative-annotator test at epsilon {epsilon:g}"
    found = {"winning_rate": test.winning_rate, "advantage": test.advantage}
    found["idle_winning_rate"] = constant.winning_rate if constant else np.nan
    rows += [Row(name, exact_estimate(value, design.n, method)) for name, value in found.items()]
    void = (
        f'A judge that always says "{verdicts.labels[commonest]}" passes the alternative-annotator test on '
        "these traces, so a pass counts for nothing. Label more traces of the rarer kind."
    )
    return rows, [warning(void)] if constant and constant.passed else []


def _ceiling(design: Design, judge: Floats, humans: Floats, verdicts: Verdicts) -> Iterator[Row]:
    """Each annotator meets every other, so recall, precision and F1 are one number, and the bias is 0."""
    matches = Matches(
        design, {"judge": Match(judge[:, None], humans), ANNOTATORS: Match(humans)}, len(verdicts.labels)
    )
    keys = {"rater": ANNOTATORS}
    yield Row("kappa", matches.estimate(ANNOTATORS), keys)
    if verdicts.of_success:
        given, hits = np.isfinite(humans).sum(axis=1), np.nansum(humans, axis=1)
        shared = design.estimate(
            lambda means: means[..., 0] / means[..., 1],
            np.column_stack([hits * (hits - 1) / (given * (given - 1)), hits / given]),
            "specific agreement on success",
            prior=np.array([[0, 0], [0, 0.5], [0, 0.5], [1, 1]]),
            undefined="no annotator saw a success",
        )
        yield from (Row(name, shared, keys) for name in ("recall", "precision", "f1"))
    yield Row("kappa_with_one", matches.estimate("judge"))
    yield Row("below_ceiling", matches.difference(ANNOTATORS, "judge"))
