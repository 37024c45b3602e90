"""Which traces an analysis rests on, and how each is weighted back to the corpus."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import pandas as pd

from graders.errors import InputError, listing
from graders.phrases import PHRASES_ALONE
from studies.analyses import audited
from studies.analyses.ratings import Ratings, load_ratings
from studies.columns import By, Where, among, as_text, describe_filter, matching, named_columns
from studies.store import Store, audits, samples
from studies.store.traces import ANSWERED, read_traces
from studies.text import count

# A breakdown by a column with one of these names would overwrite a figure.
_FIGURE_COLUMNS = {"statistic", "value", "low", "high", "n", "method", "reason", "in_sample"}


@dataclass(frozen=True, eq=False)
class Selection:
    """Traces with their design, and raters' verdicts in the same order.

    `traces` is indexed by trace_id and has every column but the text; its `weight`, `stratum` and
    `cluster` are filled in. `corpus` holds the traces that they stand for, and `unanswered` those
    with an empty or failed response, which no figure covers unless it says so.
    """

    traces: pd.DataFrame
    ratings: tuple[Ratings, ...]
    corpus: pd.DataFrame
    unanswered: pd.DataFrame
    sample: str
    by: tuple[str, ...] = ()
    where: Where = None
    late: int = 0  # traces added since the draw
    whole_strata: bool = True  # False once a filter has cut through a stratum
    remarks: tuple[str, ...] = ()  # on how far an audit has come, where it is the sample

    def __len__(self) -> int:
        return len(self.traces)

    @property
    def weighted(self) -> bool:
        return bool(self.traces["weight"].nunique() > 1)

    @property
    def design(self) -> dict[str, Any]:
        """The keyword arguments for any function of `studies.stats`.

        The part of a stratum that passes a filter has no size fixed by the design, and resampling
        must not hold it still: such a selection gives no strata.
        """
        stratified = self.whole_strata and self.traces["stratum"].nunique() > 1
        return {
            "sample_weight": self.traces["weight"].to_numpy() if self.weighted else None,
            "strata": self.traces["stratum"].to_numpy() if stratified else None,
            "clusters": self.traces["cluster"].to_numpy(),
        }

    def unweighted(self) -> Self:
        """The same traces, for the plain in-sample figure."""
        return replace(self, traces=self.traces.assign(weight=1.0), whole_strata=False)

    def observed(self, present: pd.Series | None = None) -> Self:
        """Drop gaps, by default where any rater lacks a verdict. Their stratum keeps its weight."""
        if present is None:
            present = pd.concat([ratings.ok for ratings in self.ratings], axis=1).all(axis=1)
        weight, stratum = self.traces["weight"], self.traces["stratum"]
        scale = weight.groupby(stratum).transform("sum") / weight.where(present).groupby(stratum).transform(
            "sum"
        )
        return self._with(self.traces.assign(weight=weight * scale)[present])

    def subset(self, keep: pd.Series) -> Self:
        """Set traces aside for what they are, such as benign. Unlike gaps, they take their weight along."""
        return self if keep.all() else replace(self._with(self.traces[keep]), whole_strata=False)

    def filtered(self, where: Where) -> Self:
        """Keep the traces, and the part of the corpus, with these values."""
        everything = pd.concat([self.corpus, self.unanswered])
        return self.within(everything.index[matching(everything, where)]) if where else self

    def groups(self) -> Iterator[tuple[dict[str, str], Self]]:
        """The whole selection under the key {}, then each group of `by` under its values."""
        yield {}, self
        if self.by:
            everything = pd.concat([self.corpus, self.unanswered])
            keys = [as_text(everything[column]) for column in self.by]
            for values, members in everything[[]].groupby(keys):
                yield dict(zip(self.by, map(str, values), strict=True)), self.within(members.index)

    def notes(self, used: "Selection | None" = None) -> list[str]:
        """What every result says of its design. `used` is the part that its figures rest on, if not all."""
        scope = "Every trace" if self.sample == samples.ALL else f'Sample "{self.sample}"'
        scope += f", where {describe_filter(self.where)}" if self.where else ""
        scope += f": {count(len(self), 'trace')} in {count(self.traces['cluster'].nunique(), 'cluster')}"
        if self.weighted or len(self) < len(self.corpus):
            scope += f", weighted to {count(self.corpus['weight'].sum(), 'trace')}"
        notes = [f"{scope}.", *self.remarks, *(note for ratings in self.ratings for note in ratings.notes())]
        if self.ratings and all(each.rater.identity.get("detector") == "phrases" for each in self.ratings):
            notes.append(PHRASES_ALONE)
        notes += self.traces["caveat"].dropna().unique().tolist()
        if self.sample == samples.ALL and any(
            r.grades["trace_id"].nunique() < len(self) for r in self.ratings
        ):
            notes.append(
                "How the graded traces were picked is unknown; the figures assume that it was at random."
            )
        if uncovered := self._uncovered(self if used is None else used):
            notes.append(uncovered)
        if len(self.unanswered):
            notes.append(f"{count(len(self.unanswered), 'trace')} had an empty or failed response.")
        if self.late:
            notes.append(f"Not covered: {count(self.late, 'trace')} added since the sample was drawn.")
        return list(dict.fromkeys(notes))

    def _uncovered(self, used: "Selection") -> str | None:
        missed = self.corpus[~among(self.corpus["stratum"], used.traces["stratum"])]
        if missed.empty or not self.whole_strata or self.corpus["stratum"].nunique() == 1:
            return None
        share = missed["weight"].sum() / self.corpus["weight"].sum()
        return (
            f"Uncovered strata, {share:.1%} of the corpus: {listing(sorted(missed['stratum'].unique()), 6)}."
        )

    def _with(self, traces: pd.DataFrame) -> Self:
        return replace(
            self, traces=traces, ratings=tuple(ratings.on(traces.index) for ratings in self.ratings)
        )

    def within(self, trace_ids: pd.Index) -> Self:
        """Keep these traces, in the corpus too."""
        inside = among(self.corpus.index, trace_ids)
        cuts = self.corpus["stratum"][inside].isin(self.corpus["stratum"][~inside].unique()).any()
        return replace(
            self._with(self.traces[among(self.traces.index, trace_ids)]),
            corpus=self.corpus[inside],
            unanswered=self.unanswered[among(self.unanswered.index, trace_ids)],
            whole_strata=self.whole_strata and not cuts,
        )


def select(
    store: Store,
    raters: Sequence[str],
    *,
    sample: str | None = None,
    where: Where = None,
    by: By = None,
    repeats: bool = False,
) -> Selection:
    """Load raters' first repeats, or with `repeats` all of them, on a sample or on every trace."""
    with store.reading():
        ratings = tuple(load_ratings(store, rater, repeats=repeats) for rater in raters)
        everything = read_traces(store, text=False).set_index("trace_id").sort_index()
        answered = everything["response_status"].isin(ANSWERED)
        covered = _covered(ratings, everything.index[answered])
        sample, audit = _design(store, ratings, covered, int(answered.sum()), sample)
        columns = named_columns(everything, by)
        corpus = everything.fillna({"weight": 1.0, "stratum": "", "cluster": everything["probe_id"]})
        traces, late, drawn_from = corpus[answered], [], dict[str, Any]()
        if sample != samples.ALL:
            drawn_from = samples.get_sample(store, sample).design.get("where") or {}
            corpus = corpus[matching(everything, drawn_from)]
            late = corpus.index.intersection(pd.Index(samples.added_since(store, sample))).tolist()
            corpus, traces = _drawn(store, sample, corpus.drop(index=late))
    if clash := _FIGURE_COLUMNS.intersection(columns):
        raise InputError(
            f"A result has a column {listing(clash)} of its own. Import yours under another name."
        )
    answered = corpus["response_status"].isin(ANSWERED)
    # With weights of the user's own, a sample does not fix the total weight of its strata.
    whole_strata = sample == samples.ALL or bool(everything["weight"].isna().all())
    selection = Selection(
        traces,
        ratings,
        corpus[answered],
        corpus[~answered],
        sample,
        tuple(columns),
        {**drawn_from, **(where or {})},
        len(late),
        whole_strata,
    )
    selection = selection._with(traces)
    if audit:
        selection = audited.as_sample(store, selection, audit, ratings)
    elif not among(traces.index, covered).all():
        selection = audited.without_chances(store, selection, ratings, covered)
    selection = selection.filtered(where)
    if not len(selection):
        within = f" with {describe_filter(where)}" if where else ""
        raise InputError(
            f'Sample "{audit or sample}" has no answered trace{within}. '
            "Widen the filter, or use another sample."
        )
    return selection


def _drawn(store: Store, sample: str, corpus: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    strata = samples.read_frame(store, sample).set_index("trace_id")["stratum"]
    names = strata.map({stratum: samples.stratum_name(stratum) for stratum in strata.unique()})
    corpus = corpus.assign(stratum=names.reindex(corpus.index))
    chance = samples.read_members(store, sample).set_index("trace_id")["chance"].sort_index()
    traces = corpus.loc[chance.index]
    return corpus, traces.assign(weight=traces["weight"] / chance)


def _covered(ratings: Sequence[Ratings], answered: pd.Index) -> pd.Index:
    for each in ratings:
        answered = answered[among(answered, each.trace_ids)]
    return answered


def _design(
    store: Store, ratings: Sequence[Ratings], covered: pd.Index, answered: int, asked: str | None
) -> tuple[str, str | None]:
    """The sample to weight by, and the audit within it where one was asked for or explains the grades."""
    if asked is None and len(covered) == answered:
        return samples.ALL, None
    stored = audits.all_audits(store)
    if asked is None:
        asked = _covered_sample(store, ratings, covered)
        members = samples.read_members(store, asked)["trace_id"]
        finished = len(members) if among(members, covered).all() else 0
        asked = audited.audit_behind(store, ratings, covered, more_than=finished) or asked
    if asked in stored and asked not in samples.all_samples(store):
        return stored[asked].design["sample"], asked
    return asked, None


def _covered_sample(store: Store, ratings: Sequence[Ratings], covered: pd.Index) -> str:
    """The sample that explains which traces the raters have graded."""
    held, sizes = {}, {}
    for name in samples.all_samples(store):
        members = samples.read_members(store, name)["trace_id"]
        held[name], sizes[name] = int(among(members, covered).sum()), len(members)
    if holding_all := [name for name in held if held[name] == len(covered)]:
        return min(holding_all, key=sizes.__getitem__)
    # Judges grade samples, so one that is only partly graded still explains more than no design at all.
    judged = any(each.rater.kind in ("judge", "detector") for each in ratings)
    candidates = [
        name for name in held if held[name] == sizes[name] or (judged and held[name] > sizes[name] / 2)
    ]
    return max(candidates, key=lambda name: (name == samples.MAIN, held[name]), default=samples.ALL)
