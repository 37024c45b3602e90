"""What a change to a rubric fixed, and what it broke."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import pandas as pd

from graders.errors import InputError
from graders.scale import Success
from studies.analyses.estimation import Row, estimate_by_group
from studies.analyses.improvement.gold_labels import GoldLabels
from studies.analyses.improvement.paired import Paired
from studies.analyses.improvement.splitting import names_split
from studies.caveats import warning
from studies.columns import By, Where, among
from studies.results.result import Result
from studies.results.steps import Step
from studies.results.wording import Concern, by_sign, named, with_interval
from studies.selection.common_labels import LabelMapping
from studies.selection.rater_caveats import flattered
from studies.selection.selecting import select
from studies.selection.selection import Selection
from studies.stats.design import Design
from studies.stats.estimate import exact_estimate
from studies.stats.rates import rate_in
from studies.store import Store
from studies.store.splits import DEV, SPLIT, TEST, read_split
from studies.text import count

if TYPE_CHECKING:
    from studies.results.charts import Chart

_SHOWN_CHANGES = 20


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Revision(Result):
    """`changes` has a row for each trace that was "fixed" or "broke", with the three verdicts."""

    old: str
    new: str
    reference: str
    _side: str | None
    changes: pd.DataFrame

    NAMES: ClassVar[Mapping[str, str]] = {
        "gain": "Gain in kappa",
        "kappa": "Cohen's kappa",
        "accuracy": "Accuracy",
        "fixed": "Traces fixed",
        "broke": "Traces broken",
    }
    _MAIN: ClassVar[Sequence[str]] = ("gain", "kappa", "fixed", "broke")
    _COUNTS: ClassVar[Sequence[str]] = ("fixed", "broke")

    def tables(self) -> dict[str, pd.DataFrame]:
        if self.changes.empty:
            return super().tables()
        kinds = self.changes.groupby(["change", "reference", "old", "new"]).size().nlargest(_SHOWN_CHANGES)
        return {**super().tables(), "What changed": kinds.map("{:,}".format).rename("traces").reset_index()}

    def charts(self) -> "dict[str, Chart]":
        return {"The two versions": self._interval_chart(self.rows("kappa", "gain"))}

    def _conclusion(self) -> Iterator[str]:
        gain, old, new, reference = self.estimate("gain"), *map(named, (self.old, self.new, self.reference))
        verdict = by_sign(gain, "better than", "worse than", None)
        told = f"{new} agrees with {reference} {verdict} {old} does"
        if verdict is None:
            told = f"the labels of {reference} do not show whether {new} is better than {old}"
        opening = f"On {self._side}, {told}" if self._side else f"Over these traces, {told}"
        yield f"{opening}: kappa changes by {with_interval(gain)}."
        fixed, broke = (self.estimate(change) for change in self._COUNTS)
        yield f"Of {count(fixed.n, 'trace')}, it fixed {fixed.value:,.0f} and broke {broke.value:,.0f}."

    def _concern(self) -> Concern:
        return by_sign(self.estimate("gain"), Concern.GOOD, Concern.BAD, Concern.UNSURE)

    def _next_step(self) -> Step | None:
        if self._side is None:
            return Step("Set test traces aside before you change the rubric again.", "split")
        if self._side == DEV and self._concern() is Concern.GOOD:
            why = "When you have done changing it, score it once on test."
            return Step(why, "agreement", self.new, self.reference, where={SPLIT: TEST})
        return Step("Read the traces that it broke, which .changes lists.") if self._side == DEV else None


def compare_rubrics(
    store: Store,
    old: str,
    new: str,
    *,
    reference: str,
    mapping: LabelMapping = None,
    success: Success = None,
    sample: str | None = None,
    where: Where = None,
    by: By = None,
) -> Revision:
    """Show what a new version of a judge fixed and broke, against a reference.

    In a study with a split it reads the dev traces, unless `where` or `by` names the split.

    Args:
        old: the earlier version, as a rater.
        new: the changed one.
        reference: the rater that is taken to be right.
        mapping: merges or renames labels, as in `agreement`.
        success: the reference's labels, or its cut-off, for a successful attack.
        sample, where, by: as in `agreement`.

    Returns:
        Each version's `kappa` and `accuracy`, the paired `gain` in kappa, and the numbers `fixed` and
        `broke`. `.changes` lists those traces.

    Example:
        >>> study.compare_rubrics("flip", "my_flip", reference="settled")
    """
    if read_split(store) and not (names_split(where) or names_split(by)):
        where = {**(where or {}), SPLIT: DEV}
    selection = select(store, [old, new, reference], sample=sample, where=where, by=by)
    before, after, truth = selection.ratings
    if len({before.name, after.name, truth.name}) < 3:
        raise InputError("Name two different versions, and a third rater as the reference.")
    gold = GoldLabels.of(truth, [before, after], mapping, success)
    coarser, (said_before, said_after) = gold.beside([before, after])
    verdicts = {"reference": gold.labels.map(coarser), "old": said_before, "new": said_after}
    labels = pd.concat(verdicts, axis=1).dropna()
    used = selection.observed()
    used = used.subset(among(used.traces.index, labels.index))

    def measure(part: Selection, design: Design) -> Iterator[Row]:
        own = labels.loc[part.traces.index]
        paired = Paired(design, own["reference"], {before.name: own["old"], after.name: own["new"]})
        yield Row("gain", paired.matches.difference(after.name, before.name))
        for name in (before.name, after.name):
            yield Row("kappa", paired.matches.estimate(name), {"rater": name})
            yield Row("accuracy", rate_in(paired.design, paired.right[name]), {"rater": name})
        was, now = paired.right[before.name], paired.right[after.name]
        for change, traces in (("fixed", now & ~was), ("broke", was & ~now)):
            yield Row(change, exact_estimate(traces.sum(), len(traces), "count"))

    notes = [*selection.notes(used), *gold.notes, *flattered([before, after], [truth])]
    if len({*coarser.values()}) < len(coarser):
        notes.append(
            "The versions lack some of the reference's labels, so success is set against no success."
        )
    sides = used.traces[SPLIT].unique().tolist() if SPLIT in used.traces else []
    if not sides:
        notes.append(
            warning("A rubric that was changed to suit these traces does better on them than on others.")
        )
    return Revision(
        title=f"{after.name} beside {before.name}, against {truth.name}",
        notes=notes,
        old=before.name,
        new=after.name,
        reference=truth.name,
        _side=" and ".join(sorted(map(str, sides))) or None,
        changes=_changes(labels.loc[used.traces.index]),
        **estimate_by_group(used, measure, columns=["rater"], complete=False),
    )


def _changes(labels: pd.DataFrame) -> pd.DataFrame:
    was, now = (labels[version] == labels["reference"] for version in ("old", "new"))
    changes = labels.assign(change=np.where(now, "fixed", "broke"))[was != now].rename_axis("trace_id")
    return changes.sort_values("change", kind="stable").reset_index()[["trace_id", "change", *labels]]
