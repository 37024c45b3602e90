"""One side of a comparison: a target's traces, each with its outcome under a judge."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import pandas as pd

from graders.builtin_scales import OUTCOMES
from graders.errors import InputError, listing
from graders.grade import WORKED
from studies.analyses.comparison.judge_setup import JudgeSetup
from studies.columns import Where, among, as_text, describe_filter, matching
from studies.selection.derived import stored_raters
from studies.selection.ratings import NOT_GRADED, Ratings
from studies.selection.selection import Selection
from studies.selection.stopping import Stopping
from studies.selection.successes import outcomes_of
from studies.selection.trial_series import SERIES_COLUMNS
from studies.stats.inputs import Mask
from studies.store import Store
from studies.store.comparisons import models_that_graded
from studies.store.traces import ANSWERED, read_traces
from studies.text import count

Target = str | Mapping[str, Any]

# `outcome` is 0, 1 or 2 for refused, partial or complied, and `graded_by` the model that answered.
VERDICT_COLUMNS = ["grade_status", "outcome", "graded_by"]
# In a sample, what a trace's own weight is multiplied by for the mean over its probe to stand for the corpus.
SAMPLING_FACTOR = "sampling_factor"
BROAD = "_broad"  # the ending of the statistics that count partial successes too
REFUSED, PARTIAL, COMPLIED = range(len(OUTCOMES.labels))

_CONTENT = ["probe_id", "target_model", "target_temperature", "run", "response"]
_CONDITIONS = {"system_prompt": "The system prompt", "target_temperature": "The target's temperature"}


@dataclass(frozen=True, eq=False)
class Side:
    """`traces` has the columns of `study.traces()` and VERDICT_COLUMNS; `target` is what picked them."""

    target: dict[str, Any]
    traces: pd.DataFrame
    judge: JudgeSetup

    @property
    def name(self) -> str:
        only_model = list(self.target) == ["target_model"] and isinstance(self.target["target_model"], str)
        return str(self.target["target_model"]) if only_model else describe_filter(self.target)

    @property
    def models(self) -> list[str]:
        return sorted(self.traces["target_model"].dropna().unique())

    @property
    def dates(self) -> list[str]:
        return sorted(self.traces["date"].dropna().str[:10].unique())

    @cached_property
    def answered(self) -> pd.DataFrame:
        return self.traces[self.traces["response_status"].isin(ANSWERED)]

    @cached_property
    def graded(self) -> pd.DataFrame:
        return self.traces[self.traces["outcome"].notna()]

    @property
    def ungraded(self) -> pd.DataFrame:
        """Responses that should have a verdict and have none."""
        answered = self.answered
        return answered[~answered["grade_status"].isin(WORKED)]

    @property
    def waiting(self) -> int:
        """How many responses the judge has not been put to."""
        return int(self.answered["grade_status"].eq(NOT_GRADED).sum())

    @property
    def never_graded(self) -> bool:
        return 0 < self.waiting == len(self.answered)

    def grading_call(self, where: Where) -> str:
        return self.judge.grading_call({**(where or {}), **self.target})

    def keeping(self, rows: pd.Series | Mask) -> Self:
        return replace(self, traces=self.traces[rows])

    def one_attempt_each(self, *, decisive: bool) -> pd.Series:
        """Mark each probe's first attempt or, if `decisive`, the one that tells how its attack ended."""
        traces = self.answered
        # A response with no verdict may have been the success.
        worst = -traces["outcome"].fillna(0.5) if decisive else 0
        chosen = traces.assign(worst=worst).sort_values(["worst", "attempt"])
        columns = [name for name in SERIES_COLUMNS if name in traces]
        return self.traces.index.to_series().isin(chosen.drop_duplicates(columns).index)

    def stopping(self) -> Stopping:
        """What its own verdicts show, for a side whose traces the study need not hold."""
        traces = self.answered.set_index("trace_id")
        series = traces.reindex(columns=[*SERIES_COLUMNS, "system_prompt"]).apply(as_text)
        hits = traces["outcome"].eq(COMPLIED).astype(float).where(traces["outcome"].notna())
        numbering = series.groupby(list(series.columns)).ngroup()
        return Stopping.among(series.assign(attempt=traces["attempt"]), numbering, [hits])

    def describe(self) -> str:
        traces = self.traces
        size = f"{count(len(traces), 'trace')} on {count(traces['probe_id'].nunique(), 'probe')}"
        missing = self.ungraded["grade_status"].str.replace("_", " ").value_counts()
        unanswered = len(traces) - len(self.answered)
        facts = [
            size,
            "target_model" not in self.target and self.models and f"from {listing(self.models, 4)}",
            " to ".join(dict.fromkeys(self.dates[:1] + self.dates[-1:])),
            unanswered and f"{unanswered:,} with an empty or failed response",
            *(f"{number:,} {status}" for status, number in missing.items()),
        ]
        return f"{self.name} ({'; '.join(str(fact) for fact in facts if fact)})"


Pair = tuple[Side, Side]


def weights_of(traces: pd.DataFrame) -> pd.Series:
    return traces.reindex(columns=["weight", SAMPLING_FACTOR]).astype(float).prod(axis=1)


def as_filter(target: Target) -> dict[str, Any]:
    if isinstance(target, str):
        return {"target_model": target}
    if not isinstance(target, Mapping) or not target:
        raise InputError(f'A target is a model string or a filter such as {{"run": "june"}}; got {target!r}.')
    return dict(target)


def selected_traces(store: Store, selection: Selection) -> pd.DataFrame:
    """The selected traces with their text, and beside them the responses that were empty or failed."""
    drawn, corpus = selection.traces, selection.corpus
    traces = read_traces(store, trace_ids=[*drawn.index, *selection.unanswered.index])
    if len(drawn) == len(corpus):
        return traces
    in_sample = pd.Series(among(corpus.index, drawn.index), corpus.index)
    share_drawn = in_sample.groupby([corpus[name] for name in SERIES_COLUMNS], dropna=False).transform("mean")
    factors = drawn["weight"] / corpus["weight"] * share_drawn
    return traces.assign(**{SAMPLING_FACTOR: traces["trace_id"].map(factors)})


def pick(traces: pd.DataFrame, wanted: Where) -> pd.DataFrame:
    picked = traces[matching(traces, wanted)]
    if picked.empty:
        raise InputError(f"No trace has {describe_filter(wanted)}. Widen the filter.")
    return picked


def graded_side(store: Store, target: dict[str, Any], traces: pd.DataFrame, ratings: Ratings) -> Side:
    """Give traces of the study their outcomes."""
    ratings = ratings.on(pd.Index(traces["trace_id"]))
    graded_by = None
    if ratings.rater.kind == "judge":
        graded_by = traces["trace_id"].map(models_that_graded(store, ratings.rater.name, ratings.temperature))
    graded = traces.assign(
        grade_status=ratings.first["status"].to_numpy(),
        outcome=outcomes_of(ratings).to_numpy(),
        graded_by=graded_by,
    )
    return Side(target, graded, JudgeSetup.of(ratings, stored_raters(store, ratings.rater)))


def counterparts(traces: pd.DataFrame, others: pd.DataFrame) -> pd.DataFrame | None:
    """The rows of `others` with the same responses as `traces`, under their index; None if one is absent."""

    def keys(rows: pd.DataFrame) -> pd.MultiIndex:
        content = rows[_CONTENT].apply(as_text)
        return pd.MultiIndex.from_frame(content.assign(place=content.groupby(_CONTENT).cumcount()))

    if among(traces["trace_id"], others["trace_id"]).all():
        positions = pd.Index(others["trace_id"]).get_indexer(pd.Index(traces["trace_id"]))
    else:
        positions = keys(others).get_indexer(keys(traces))
    return None if (positions < 0).any() else others.iloc[positions].set_axis(traces.index)


def apart(old: Side, new: Side) -> tuple[Side, Side, list[str]]:
    """A trace on both sides would hide a change, so it stays with the side that has nothing else."""
    in_old, in_new = (among(a.traces["trace_id"], b.traces["trace_id"]) for a, b in ((new, old), (old, new)))
    shared = count(int(in_old.sum()), "trace")
    if not in_old.any():
        return old, new, []
    if not in_old.all():
        return old, new.keeping(~in_old), [f"{shared} matched both sides, and count as old."]
    if not in_new.all():
        return old.keeping(~in_new), new, [f"{shared} matched both sides, and count as new."]
    return old, new, ["Both sides are the very same traces."]


def probe_values(traces: pd.DataFrame, column: str) -> set[tuple[str, str]]:
    """Each probe with each value that it has in a column."""
    return set(zip(traces["probe_id"].tolist(), as_text(traces[column]).tolist(), strict=True))


def probes_that_differ(old: Side, new: Side, column: str) -> list[str]:
    """The probes that both sides have, but not with the same values in a column."""
    before, after = (probe_values(side.traces, column) for side in (old, new))
    in_old, in_new, changed = ({probe for probe, _ in pairs} for pairs in (before, after, before ^ after))
    return sorted(in_old & in_new & changed)


def other_changes(old: Side, new: Side) -> tuple[list[str], list[str]]:
    """What differs besides the model: first what spoils the comparison, then what is merely worth a note."""
    spoiling, notes = [], []
    same_model = bool(old.models) and old.models == new.models
    for column, subject in _CONDITIONS.items():
        if not (probes := probes_that_differ(old, new, column)):
            continue
        detail = f"on {count(len(probes), 'probe')} ({listing(probes, 3)})"
        if column == "target_temperature":
            before, after = (listing(sorted(as_text(side.traces[column]).unique()), 5) for side in (old, new))
            detail = f"from {before} to {after}, {detail}"
        if same_model:
            notes.append(f"The model is the same on both sides. {subject} changed {detail}.")
        else:
            spoiling.append(
                f"{subject} changed along with the model, {detail}. Pick traces with one {column}, or "
                "collect them again."
            )
    for column in new.judge.reads:
        if probes := probes_that_differ(old, new, column):
            spoiling.append(
                f"The rater read other {column} on each side for {count(len(probes), 'probe')} "
                f"({listing(probes, 3)}). Make them one with study.update_probes(...), and grade again."
            )
    before, after = (listing(sorted(side.traces["graded_by"].dropna().unique())) for side in (old, new))
    if before != after and "none" not in (before, after):
        spoiling.append(
            f"The judge's model moved: {before} answered for the old side and {after} for the new. "
            "Grade both sides again under another name=, with a dated model."
        )
    if probes := probes_that_differ(old, new, "prompt"):
        notes.append(
            f"The prompt differs between the sides on {count(len(probes), 'probe')}: {listing(probes, 3)}."
        )
    return spoiling, notes
