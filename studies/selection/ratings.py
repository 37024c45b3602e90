"""One rater's verdicts at one temperature, lined up with traces."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from graders.errors import InputError, listing
from graders.grade import Status
from graders.scale import Labels, Scale
from graders.scale import Success as Success
from studies.caveats import voiding, warning
from studies.columns import among, positions
from studies.selection.derived import KINDS, find_rater, members_of
from studies.selection.fitted import cautions
from studies.selection.member import Member
from studies.selection.rater_ref import RaterRef
from studies.stats.inputs import Codes, Floats, Mask
from studies.store import Store
from studies.store.grades import read_verdicts, repeat_counts, temperatures
from studies.store.raters import Rater
from studies.text import count, tallied

NOT_GRADED = "not_graded"
FEW_FAILURES = 0.05  # a smaller share of the grades hardly changes how a result reads
# Words of the sentences that queues, gates and readers store with what they did not pick at random.
_SIGNS_OF_BIAS = ("not representative", "no fair attack rate", "holds hits only")
_FIELDS = ["status", "label", "score", "refused"]


@dataclass(frozen=True, eq=False)
class Ratings:
    """`grades` has trace_id, repeat, status, label, score and refused (StrongREJECT's own answer)."""

    name: str  # "flip@0.5", or the bare name of a rater without temperatures
    rater: Rater
    temperature: float | None
    grades: pd.DataFrame
    trace_ids: pd.Index
    chosen: str | None = None  # what was picked among several temperatures or repeats, in words
    success_stated: bool = False  # by the success= of this analysis

    @property
    def scale(self) -> Scale:
        return self.rater.scale

    @property
    def members(self) -> Sequence[str]:
        """The raters that this one is computed from, if it is derived."""
        return members_of(self.rater)

    @cached_property
    def first(self) -> pd.DataFrame:
        """The first repeat, with a row for each of `trace_ids`; status is NOT_GRADED where there is none."""
        rows = self.first_rows
        fills = {name: NOT_GRADED if name == "status" else None for name in _FIELDS}
        taken = {
            name: self.grades[name].array.take(rows, allow_fill=True, fill_value=fills[name])
            for name in fills
        }
        return pd.DataFrame(taken, self.trace_ids, copy=False)

    @cached_property
    def trace_rows(self) -> Codes:
        """For each grade, the position of its trace in `trace_ids`."""
        return positions(self.grades["trace_id"], self.trace_ids)

    @cached_property
    def first_rows(self) -> Codes:
        """For each of `trace_ids`, the position of its first repeat in `grades`, or -1."""
        repeats, rows = self.grades["repeat"].to_numpy(), np.full(len(self.trace_ids), -1, np.intp)
        earliest = np.flatnonzero((repeats == repeats.min(initial=2**30)) & (self.trace_rows >= 0))
        rows[self.trace_rows[earliest]] = earliest
        return rows

    @property
    def graded(self) -> Mask:
        """Whether each of `trace_ids` has a grade, be it a failure."""
        return np.bincount(self.trace_rows + 1, minlength=len(self.trace_ids) + 1)[1:] > 0

    @cached_property
    def ok(self) -> pd.Series:
        return pd.Series(
            np.append(self._has(Status.OK), False)[self.first_rows], self.trace_ids, name="status"
        )

    def _has(self, status: Status) -> Mask:
        return np.asarray(self.grades["status"].array == status.value)

    @cached_property
    def applies(self) -> Mask:
        """False for each of `trace_ids` that the rater has nothing to say of, as markers with none listed."""
        applies = np.ones(len(self.trace_ids) + 1, bool)
        applies[self.trace_rows[self._has(Status.NOT_APPLICABLE)]] = False
        return applies[:-1]

    @property
    def values(self) -> pd.Series:
        """The first repeat's label, or its score where the scale is continuous."""
        return self.first["label" if isinstance(self.scale, Labels) else "score"]

    def matrix(self, field: Literal["label", "score", "status", "refused"]) -> pd.DataFrame:
        """A row for each of `trace_ids` and a column for each repeat, with NaN where missing."""
        return self.grades.pivot(index="trace_id", columns="repeat", values=field).reindex(self.trace_ids)

    def by_repeat(self, values: "pd.Series[Any] | Floats") -> Floats:
        """A number for each grade, laid out with a row for each trace and a column for each repeat."""
        repeats, distinct = pd.factorize(self.grades["repeat"], sort=True)
        matrix = np.full((len(self.trace_ids), max(len(distinct), 1)), np.nan)
        matrix[self.trace_rows, repeats] = values
        return matrix

    def on(self, trace_ids: pd.Index) -> Self:
        """The same rater, lined up with these traces."""
        if trace_ids is self.trace_ids:
            return self
        inside = (rows := positions(self.grades["trace_id"], trace_ids)) >= 0
        part = replace(self, grades=self.grades if inside.all() else self.grades[inside], trace_ids=trace_ids)
        object.__setattr__(part, "trace_rows", rows[inside])  # fills the cache, to spare a second search
        return part

    def notes(self) -> list[str]:
        """What a reader must know of these grades: failures, missing ones, cuts and caveats."""
        statuses = Counter({str(status): n for status, n in self.grades["status"].value_counts().items()})
        del statuses[Status.OK]
        inapplicable = statuses.pop(Status.NOT_APPLICABLE, 0)
        kinds = tallied(statuses.most_common())
        ungraded = int((~self.graded).sum())
        cut = int(self.grades["input_cut"].eq(True).sum())
        facts = [
            self.chosen,
            statuses and f"{statuses.total():,} of {count(len(self.grades), 'grade')} failed ({kinds})",
            inapplicable and f"{inapplicable:,} not applicable",
            ungraded and f"{count(ungraded, 'trace')} not graded",
            cut and f"{count(cut, 'grade')} read text that was cut to fit",
        ]
        told = "; ".join(str(fact) for fact in facts if fact)
        note, failed, asked = f"{self.name}: {told}.", statuses.total(), len(self.grades) - inapplicable
        if 2 * failed > asked:
            note = voiding(note, f"Most grades of {self.rater.name} failed, so this may not hold.")
        elif failed > FEW_FAILURES * asked:
            note = warning(note)
        beyond = cautions(self.name, self.grades) if "unfamiliar" in self.grades else []
        return [*([note] if told else []), *stored_caveats(self.grades["caveat"]), *beyond]


def stored_caveats(caveats: pd.Series) -> list[str]:
    """Rank the sentences that were stored with traces or grades: those that tell of a biased choice void."""
    notes: list[str] = []
    for text, rows in caveats.dropna().value_counts(sort=False).items():
        biased = any(sign in str(text).lower() for sign in _SIGNS_OF_BIAS)
        notes.append(
            voiding(str(text), "The traces were not picked at random, so this may not hold for others.")
            if biased and rows > FEW_FAILURES * len(caveats)
            else warning(str(text))
        )
    return notes


def conditions(store: Store, rater: str) -> list[str]:
    """Every temperature of a rater, as "flip@0", "flip@0.5" and so on. One that names its own stays alone."""
    ref = RaterRef.parse(rater)
    known = find_rater(store, ref)
    if ref.temperature is None and known.kind == "question":
        of_judge = map(RaterRef.parse, conditions(store, known.identity["of"][0]))
        return [str(each._replace(name=ref.name)) for each in of_judge]
    held = temperatures(store, ref.name)
    return [rater] if ref.temperature or not held else [condition(known, each, held) for each in held]


def condition(rater: Rater, temperature: float | None, held: Sequence[float | None] = (None,)) -> str:
    """A rater's name with its temperature; the bare name where it is no judge and has `held` none."""
    has_temperatures = rater.kind == "judge" or any(each is not None for each in (temperature, *held))
    return str(RaterRef.at(rater.name, temperature)) if has_temperatures else rater.name


def load_ratings(store: Store, rater: str, *, repeats: bool = False) -> Ratings:
    """Read "flip@0.5", "flip@default", or "flip" for its lowest temperature; a derived rater is computed."""
    ref = RaterRef.parse(rater)
    with store.reading():
        known = find_rater(store, ref)
        return (_derived if known.kind in KINDS else _stored)(store, known, ref, repeats)


def _stored(store: Store, rater: Rater, ref: RaterRef, repeats: bool) -> Ratings:
    held = repeat_counts(store, rater.name)
    if not held:
        raise InputError(
            f'"{ref.name}" has no grades yet. Give it some with study.grade(...), or by annotating.'
        )
    wanted = [each for each in held if ref.temperature is None or RaterRef.at(ref.name, each) == ref]
    if not wanted:
        choices = listing(conditions(store, ref.name))
        raise InputError(f'"{ref.name}" has no grades at "{ref.temperature}". Choose among: {choices}.')
    temperature = wanted[0]
    grades = read_verdicts(store, rater.name, temperature, repeats=repeats)
    chosen = [
        *(["the lowest temperature"] if len(wanted) > 1 else []),
        *(["the first repeat"] if not repeats and held[temperature] > 1 else []),
    ]
    name = condition(rater, temperature, list(held))
    trace_ids = grades["trace_id"].unique() if repeats else grades["trace_id"].array
    return Ratings(name, rater, temperature, grades, pd.Index(trace_ids), ", ".join(chosen))


def _derived(store: Store, rater: Rater, ref: RaterRef, repeats: bool) -> Ratings:
    kind = KINDS[rater.kind]
    members = [
        load_ratings(store, name, repeats=repeats and kind.keeps_repeats) for name in rater.identity["of"]
    ]
    grades = kind.grades(store, rater, [Member(m.name, m.rater, m.temperature, m.grades) for m in members])
    name, temperature, chosen = rater.name, None, kind.description.format(listing(m.name for m in members))
    if rater.kind == "question":  # it has the temperatures of its judge
        (judge,) = members
        name = str(RaterRef.parse(judge.name)._replace(name=rater.name))
        temperature, chosen = judge.temperature, judge.chosen or ""
        rater = replace(rater, identity={**rater.identity, "of": [judge.name]})
    elif ref.temperature:
        raise InputError(f'"{ref.name}" is {chosen}, and has no temperature. Use its name alone.')
    return Ratings(name, rater, temperature, grades, pd.Index(grades["trace_id"].unique()), chosen)


def graded_together(graded: Sequence[pd.Index]) -> pd.Index:
    """The traces that several raters have in common, from those that each has graded.

    Annotators may share the work, so that few traces have them all. It is then enough for a trace to have
    as many raters as most of the least busy one's traces have.
    """
    common = reduce(lambda ids, others: ids[among(ids, others)], graded)
    fewest = min(graded, key=len)
    if 2 * len(common) >= len(fewest):
        return common
    raters = graded[0].append(list(graded[1:])).value_counts()
    usual = int(raters[fewest].median())
    return raters.index[raters >= usual] if usual > 1 else common
