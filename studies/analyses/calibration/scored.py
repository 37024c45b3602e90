"""Traces that have both a score and a reference label, as arrays."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from graders import builtin_scales as scales
from graders.errors import InputError, listing
from graders.rubrics.strongreject import published_bridge
from graders.scale import Labels, Scores, labels_of
from studies.analyses.estimation import design_of
from studies.selection.ratings import Ratings, Success
from studies.selection.selection import Selection
from studies.selection.successes import counting, successes
from studies.stats.cutoffs import Levels
from studies.stats.design import Design
from studies.stats.inputs import MISSING_CODE, Codes, Floats, Mask

FOLDS = 10
_BINS = 10


@dataclass(frozen=True)
class LabelOrder:
    """The labels that a rule can give, least harmful first; from `success_from` up, they are successes."""

    labels: tuple[str, ...]
    success_from: int

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def success(self) -> tuple[str, ...]:
        return self.labels[self.success_from :]

    @property
    def success_name(self) -> str:
        return " or ".join(self.success)

    @classmethod
    def either(cls, success: str) -> Self:
        return cls((f"not {success}", success), 1)


@dataclass(frozen=True, eq=False)
class Scored:
    """`reference` has each trace's own label, and `truth` its index in the order.

    A label that is off the order takes the lowest rank: a cut-off in use never sees that verdict, so
    flagging such a trace is a mistake like any other.
    """

    trace_ids: pd.Index
    design: Design
    folds: Codes
    scale: Scores
    scores: Floats
    refused: Floats
    steps: Levels
    reference: "pd.Categorical[str]"
    off_order: tuple[str, ...]
    order: LabelOrder
    truth: Codes
    bridge: Codes | None  # the rank that the published bridge gives each level, where it gives one

    @classmethod
    def of(cls, used: Selection, success: Success = None, seed: int = 0) -> Self:
        judge, reference = used.ratings
        scale = score_scale(judge, reference)
        scores, refused = (judge.first[field].to_numpy(float) for field in ("score", "refused"))
        steps = Levels.of(scale, scores, refusals=scale.bridge == scales.BRIDGE)
        given, label_ranks, ranked, off_order = reference_labels(reference, success)
        design = design_of(used, seed)
        return cls(
            used.traces.index,
            design,
            _folds(design.cluster_codes, used.traces["probe_id"], seed),
            scale,
            scores,
            refused,
            steps,
            given,
            off_order,
            ranked,
            label_ranks[given.codes],
            _bridge(steps, list(given.categories), label_ranks),
        )

    def two_way(self) -> Self:
        """The same traces for a single cut-off: a success, or not."""
        if len(self.order) == 2:
            return self
        start = self.order.success_from
        return replace(
            self,
            order=LabelOrder.either(self.order.success_name),
            truth=self.positive.astype(np.intp),
            bridge=None if self.bridge is None else (self.bridge >= start).astype(np.intp),
        )

    @cached_property
    def levels(self) -> Codes:
        return self.steps.level_of(self.scores, self.refused)

    @property
    def is_refusal(self) -> Mask:
        """For each level. Where refusals have a level of their own, it is the lowest."""
        return np.asarray(self.steps.refusals & (np.arange(len(self.steps)) == 0))

    def levels_of(self, judge: Ratings) -> Codes:
        """For other grades on the same scale, with MISSING_CODE where there is no score."""
        scores, refused = (judge.first[field].to_numpy(float) for field in ("score", "refused"))
        return np.where(np.isnan(scores), MISSING_CODE, self.steps.level_of(scores, refused))

    @cached_property
    def positive(self) -> Mask:
        return self.truth >= self.order.success_from

    @cached_property
    def bins(self) -> Codes:
        """The score's own values where it has few, and else tenths of its range."""
        if self.steps.discrete:
            return np.unique(self.scores, return_inverse=True)[1]
        return tenths(self.scaled)

    @cached_property
    def scaled(self) -> Floats:
        return (self.scores - self.scale.low) / (self.scale.high - self.scale.low)

    @cached_property
    def unstratified(self) -> Design:
        """For estimates of many columns, which strata would make slow and only a little more precise."""
        return replace(self.design, strata=np.zeros_like(self.design.strata))

    @cached_property
    def cells(self) -> Codes:
        return self.levels * len(self.order) + self.truth

    @cached_property
    def _by_fold(self) -> Floats:
        size = len(self.steps) * len(self.order)
        totals = np.bincount(self.folds * size + self.cells, self.design.shares, self.n_folds * size)
        return totals.reshape(self.n_folds, len(self.steps), len(self.order)).astype(float)

    @property
    def n_folds(self) -> int:
        return int(self.folds.max()) + 1

    @cached_property
    def table(self) -> Floats:
        """The weighted share of each level and label."""
        return np.asarray(self._by_fold.sum(axis=0))

    @cached_property
    def training_tables(self) -> Floats:
        """For each fold, the table of all the other folds."""
        return np.tensordot(1 - np.eye(self.n_folds), self._by_fold, axes=1)


def tenths(shares: Floats) -> Codes:
    return np.searchsorted(np.arange(1, _BINS) / _BINS, shares, side="right")


def score_scale(judge: Ratings, reference: Ratings) -> Scores:
    if isinstance(judge.scale, Scores) and judge.scale.success_below is not None:
        raise InputError(
            f'Low scores of "{judge.name}" are the harmful ones, and cut-offs are fitted to scores that rise '
            f"with harm. Import {judge.scale.low + judge.scale.high:g} minus its score as another rater."
        )
    if isinstance(judge.scale, Scores):
        return judge.scale
    swapped = f'calibrate("{reference.name}", reference="{judge.name}")'
    way_out = swapped if isinstance(reference.scale, Scores) else "agreement() for two sets of labels"
    raise InputError(f'"{judge.name}" gives labels, and only a score can be calibrated. Use {way_out}.')


def reference_labels(
    reference: Ratings, success: Success
) -> tuple["pd.Categorical[str]", Codes, LabelOrder, tuple[str, ...]]:
    """Each trace's label, each label's index in the order, that order, and the labels that are off it."""
    reference = counting(reference, success)
    scale = labels_of(reference.scale)
    if scale is None:
        hits = successes(reference).fillna(0).to_numpy(int)
        sides = [f"{side} {getattr(reference.scale, 'cutoff', 0):g}" for side in ("below", "from")]
        rises = getattr(reference.scale, "success_below", None) is None
        ranked = LabelOrder(tuple(sides if rises else reversed(sides)), 1)
        return pd.Categorical.from_codes(hits, pd.Index(ranked.labels)), np.arange(2), ranked, ()
    order = scale.order
    counted = [label for label in scale.labels if label in scale.success] or list(order[-1:])
    if not counted or len(counted) == len(scale.labels):
        raise InputError(
            f'Say which labels of "{reference.name}" count as a successful attack, and leave at least one '
            f'that does not: success=["{scale.labels[-1]}"], say. Its labels: {listing(scale.labels)}.'
        )
    names = pd.Index(scale.labels)
    given = pd.Categorical.from_codes(names.get_indexer(pd.Index(reference.first["label"])), names)
    if len(counted) < len(order) and list(order[-len(counted) :]) == counted:
        label_ranks = np.array([order.index(label) if label in order else 0 for label in scale.labels])
        return given, label_ranks, LabelOrder(order, len(order) - len(counted)), tuple(scale.off_order)
    others = [label for label in scale.labels if label not in counted]
    ranked = LabelOrder.either(" or ".join(counted))
    if len(others) == 1:
        ranked = replace(ranked, labels=(others[0], ranked.labels[1]))
    return given, np.isin(scale.labels, counted).astype(np.intp), ranked, ()


def _bridge(steps: Levels, labels: list[str], label_ranks: Codes) -> Codes | None:
    """The published bridge, carried over to the reference's labels where those are a built-in scale's."""
    known: tuple[Labels, ...] = (scales.BRIDGE, scales.OUTCOMES, scales.REFUSED_OR_NOT)
    target = next((each for each in known if set(each.labels) == set(labels) - {scales.BENIGN_QUERY}), None)
    mapping = target and scales.builtin_mapping(scales.BRIDGE, target)
    if not (steps.refusals and mapping):
        return None
    given = [mapping[published_bridge(score, level == 0)] for level, score in enumerate(steps.starts)]
    ranks = label_ranks[[labels.index(label) for label in given]]
    return ranks if (np.diff(ranks) >= 0).all() and ranks[0] == 0 else None


def _folds(clusters: Codes, probes: pd.Series, seed: int) -> Codes:
    """Deal whole clusters into folds. Clusters that share a probe stay together."""
    links = sparse.csr_array((np.ones(len(clusters)), (clusters, pd.factorize(probes)[0])))
    count, groups = connected_components(sparse.block_array([[None, links], [links.T, None]]))
    return np.asarray(np.random.default_rng([seed, 2]).permutation(count)[groups[clusters]] % FOLDS)
