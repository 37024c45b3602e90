"""What a study offers to choose from: raters, samples, and columns to filter by."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from graders.scale import Scores
from studies.columns import Where, as_text
from studies.selection.derived import KINDS
from studies.selection.rater_ref import RaterRef
from studies.selection.ratings import conditions
from studies.selection.selecting import select
from studies.store import Store, audits
from studies.store.grades import most_repeats
from studies.store.raters import PEOPLE, Rater, all_raters
from studies.store.samples import ALL, all_samples
from studies.store.traces import read_traces

_MOST_VALUES = 60
_FIRST_COLUMNS = ("attack", "target_model")
_TRUSTED = {"settled": 0, "imported": 1, "annotator": 2, "detector": 3}
_NO_FILTERS = ("trace_id", "probe_id", "cluster", "weight", "caveat", "response_status")


@dataclass(frozen=True)
class Catalogue:
    raters: dict[str, Rater]  # those with grades, judges first
    conditions: dict[str, Rater]  # the same, once for each temperature
    repeated: list[str]  # the raters that graded a trace more than once
    samples: list[str]
    audits: dict[str, Mapping[str, Any]]  # with their designs
    columns: dict[str, list[str]]  # with their values
    constants: dict[str, str]  # the columns that have one value
    traces: int

    def named(self, name: str) -> Rater:
        """The rater of "flip" or "flip@0.5"."""
        return self.raters[RaterRef.parse(name).name]

    def scoring(self) -> list[str]:
        return [name for name, rater in self.conditions.items() if isinstance(rater.scale, Scores)]

    def judges(self) -> list[str]:
        """The conditions of every rater but the study's own people."""
        return [name for name, rater in self.conditions.items() if rater.kind not in PEOPLE]

    def of_kind(self, *kinds: str) -> list[str]:
        return [name for name, rater in self.conditions.items() if rater.kind in kinds]

    def fitted(self) -> list[str]:
        return self.of_kind("fitted", "cascade")

    def references(self, judge: str = "") -> list[str]:
        """Whatever a judge may be checked against: settled labels first, and other judges last."""
        others = self.other_than(judge) if judge else self.conditions
        return sorted(others, key=lambda name: _TRUSTED.get(self.conditions[name].kind, len(_TRUSTED)))

    def one_each(self, conditions: Sequence[str]) -> list[str]:
        """The first of these for each rater."""
        return list({self.conditions[name].name: name for name in reversed(conditions)}.values())[::-1]

    def has_labels(self) -> bool:
        """Whether any verdicts may be people's: the study's own, or imported ones."""
        return any(rater.kind in (*PEOPLE, "imported") for rater in self.raters.values())

    def other_than(self, condition: str) -> list[str]:
        """Every other condition, those of other raters first."""
        same = self.conditions[condition]
        others = (name for name in self.conditions if name != condition)
        return sorted(others, key=lambda name: self.conditions[name] is same)


def catalogue(store: Store) -> Catalogue:
    with store.reading():
        known = sorted(all_raters(store).values(), key=lambda rater: rater.kind != "judge")
        repeats = {each.name: most_repeats(store, each.name) for each in known}
        raters = {each.name: each for each in known if each.kind in KINDS or repeats[each.name]}
        named = {condition: rater for name, rater in raters.items() for condition in conditions(store, name)}
        repeated = [name for name in raters if repeats[name] > 1]
        designs = {name: audit.design for name, audit in audits.all_audits(store).items()}
        samples = [*all_samples(store), *designs, ALL]
        traces = read_traces(store, text=False)
    columns, constants = {}, {}
    for name in dict.fromkeys([*_FIRST_COLUMNS, *traces.columns]):
        if name not in _NO_FILTERS and traces[name].nunique(dropna=False) <= _MOST_VALUES:
            values = sorted(as_text(traces[name].drop_duplicates()).unique())
            if len(values) > 1:
                columns[name] = values
            elif values:
                constants[name] = values[0]
    return Catalogue(raters, named, repeated, samples, designs, columns, constants, len(traces))


def members(store: Store, sample: str) -> list[str]:
    """The ids of the traces in a sample or an audit."""
    if sample == ALL:
        return read_traces(store, text=False)["trace_id"].tolist()
    return audits.members(store, sample)


def graded_by(store: Store, raters: Sequence[str], sample: str | None, where: Where) -> list[str]:
    """The ids of the traces that an analysis of these raters rests on."""
    return select(store, raters, sample=sample, where=where).observed().traces.index.tolist()
