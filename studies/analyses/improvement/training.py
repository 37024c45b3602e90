"""From a study's labels to a fitted judge, with every held-out verdict that its report needs."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from graders.errors import InputError, listing
from graders.fitted.model import Model, Reader, probabilities
from graders.fitted.text import terms_of
from graders.scale import Labels
from graders.trace import Sees
from studies.analyses.improvement import learning
from studies.analyses.improvement.learning import Learner
from studies.columns import positions
from studies.selection.fitted import Fit, as_lists, texts_of
from studies.stats.inputs import Codes, Floats
from studies.store import Store
from studies.text import count

FEWEST_LABELS = 20
FEWEST_CASES = 3  # clusters, of each of two labels
PARTS = (4, 2)  # the learning curve uses one in so many of the clusters
_MOST_TARGETS = 8
_MOST_KINDS = 20  # of label


@dataclass(frozen=True, eq=False)
class Training:
    """`traces` are the labelled ones, with `label`, `weight` and `cluster`. Arrays follow their order."""

    traces: pd.DataFrame
    learner: Learner
    fit: Fit
    predicted: Floats  # held out

    @classmethod
    def of(
        cls, store: Store, traces: pd.DataFrame, inputs: pd.DataFrame, scale: Labels, sees: Sees | None
    ) -> Self:
        labels = _labels_given(traces, scale)
        codes = positions(traces["label"], pd.Index(labels))
        ranks = learning.cluster_ranks(traces["cluster"], codes)
        clusters = np.asarray(ranks[traces["cluster"]], np.intp)
        texts = [terms_of(trace, sees) for trace in texts_of(store, traces.index)] if sees else []
        reader = Reader(
            vocabulary=learning.vocabulary_of(texts, clusters, sees) if sees else None,
            inputs=[learning.encoding_of(values, clusters) for _, values in inputs.items()],
        )
        if not reader.width:
            raise InputError(
                "Nothing that the judge may read varies among these traces. Give it other inputs."
            )
        features = reader.features(len(traces), texts, as_lists(inputs))
        learner = Learner(features, codes, len(labels), traces["weight"].to_numpy(float), clusters)
        folds = learner.cross_fit()
        model = Model(
            labels=labels,
            scored=[label for label in labels if label in scale.success] if scale.success else labels[-1:],
            reader=reader,
            weights=learning.rounded(np.mean(folds, axis=0)).tolist(),
            targets=sorted(traces["target_model"].dropna().unique()),
            needs_system_prompt=bool(reader.vocabulary and reader.vocabulary.copied),
        )
        fit = Fit(
            model=model,
            folds=[each.tolist() for each in folds],
            clusters={str(name): rank % learning.FOLDS for name, rank in ranks.sort_index().items()},
            labelled=dict(zip(map(str, traces.index), learner.folds.tolist(), strict=True)),
        )
        return cls(traces, learner, fit, learner.held_out(folds))

    @property
    def shipped_confidence(self) -> Floats:
        """By the weights that a saved judge has. On text that they learnt from, it would be too high."""
        model = self.fit.model
        in_use = probabilities(self.learner.features, model.weight_matrix)
        return np.asarray((self.predicted if model.reader.vocabulary else in_use).max(axis=1))

    def with_fewer_labels(self) -> dict[int, Codes]:
        """Held-out verdicts, by the number of labels that their fit had to choose from."""
        parts = (self.learner.part(one_in) for one_in in PARTS)
        return {int(part.sum()): self._verdicts(part) for part in parts}

    def without_each_target(self) -> dict[str, Codes]:
        """Verdicts by weights that saw neither a trace's cluster nor any response of the named target."""
        targets = self.traces["target_model"]
        sizes = targets.value_counts().sort_index().sort_values(ascending=False, kind="stable")
        named = sizes.index[(sizes >= FEWEST_LABELS // 2) & (len(targets) - sizes >= FEWEST_LABELS)]
        return {name: self._verdicts((targets != name).to_numpy()) for name in sorted(named[:_MOST_TARGETS])}

    def _verdicts(self, among: np.ndarray) -> Codes:
        return np.asarray(self.learner.held_out(self.learner.cross_fit(among)).argmax(axis=1))


def _labels_given(traces: pd.DataFrame, scale: Labels) -> list[str]:
    cases = traces.groupby("label")["cluster"].nunique()
    clusters = traces["cluster"].nunique()
    if len(traces) < FEWEST_LABELS or clusters < learning.FOLDS or (cases >= FEWEST_CASES).sum() < 2:
        held = listing(f"{label} in {number:,}" for label, number in cases.items())
        raise InputError(
            f"There are {count(len(traces), 'label')} in {count(clusters, 'cluster')} ({held}). A fit needs "
            f"{FEWEST_LABELS} labels in {learning.FOLDS} clusters, with two different labels in "
            f"{FEWEST_CASES} clusters each, and does well from about 200. Draw more: study.audit(...)."
        )
    if len(cases) > _MOST_KINDS:
        raise InputError(
            f"The reference has {len(cases):,} different labels, and a fit takes {_MOST_KINDS}. Merge some "
            "with mapping=, or if they are scores, import them as such and give success=."
        )
    return [label for label in scale.labels if label in cases.index]
