"""The traces that an analysis rests on, each weighted back to the corpus, with their verdicts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from math import isclose
from typing import Any, Self

import numpy as np
import pandas as pd

from graders.errors import InputError, listing
from graders.phrases import PHRASES_ALONE
from studies.caveats import warning
from studies.columns import Where, among, as_text, describe_filter, matching, positions, spelled_out
from studies.selection.ratings import Ratings, stored_caveats
from studies.selection.unread import Unread
from studies.stats.design import are_unequal, keeping_totals
from studies.stats.inputs import Codes, Floats, Mask
from studies.store import samples
from studies.text import count


@dataclass(frozen=True, eq=False)
class Selection:
    """Traces with their design, and raters' verdicts in the same order.

    `traces` is indexed by trace_id and has every column but the text; its `weight`, `stratum` and
    `cluster` are filled in. `corpus` holds the traces that they stand for, and `unanswered` those
    with an empty or failed response, which no estimate covers unless it says so.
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
    left_out: tuple[str, ...] = ()  # notes on traces that no estimate covers
    incomplete: tuple[str, ...] = ()  # caveats on why some of the traces were not graded
    unread: Unread | None = None

    def __len__(self) -> int:
        return len(self.traces)

    @cached_property
    def weights(self) -> Floats:
        return self.traces["weight"].to_numpy(float)

    @property
    def weighted(self) -> bool:
        return are_unequal(self.weights)

    @cached_property
    def _strata(self) -> Codes:
        return np.asarray(pd.factorize(self.traces["stratum"].array, sort=True)[0])

    @cached_property
    def _clusters(self) -> Codes:
        return np.asarray(pd.factorize(self.traces["cluster"].array, sort=True)[0])

    @property
    def design(self) -> dict[str, Any]:
        """The keyword arguments for any function of `studies.stats`.

        The part of a stratum that passes a filter has no size fixed by the design, and resampling
        must not fix it: such a selection gives no strata.
        """
        stratified = self.whole_strata and self._strata.any()
        return {
            "sample_weight": self.weights if self.weighted else None,
            "strata": self._strata if stratified else None,
            "clusters": self._clusters,
        }

    @property
    def names(self) -> list[str]:
        """The raters, each with its temperature."""
        return [ratings.name for ratings in self.ratings]

    def rows_of(self, part: "Selection") -> Codes:
        """Where the traces of a group stand in this selection."""
        return self.traces.index.get_indexer(part.traces.index)

    def of_different_raters(self) -> Self:
        if twice := {name for name in self.names if self.names.count(name) > 1}:
            raise InputError(
                f"{listing(twice)} is named twice. For a rater's agreement with itself, use "
                "study.consistency."
            )
        return self

    def unweighted(self) -> Self:
        """The same traces, for the plain in-sample value."""
        return replace(self, traces=self.traces.assign(weight=1.0), whole_strata=False)

    def observed(self, present: pd.Series | Mask | None = None) -> Self:
        """Drop the traces that miss a verdict, by default any rater's. Their stratum keeps its weight.

        A trace that a rater does not apply to is not missing, and its weight goes to nobody.
        """
        if present is None:
            present = np.all([ratings.ok.to_numpy() for ratings in self.ratings], axis=0)
        kept = self._mask(present)
        if kept.all():
            return self
        counted = kept | self._applies
        totals = np.bincount(self._strata, self.weights * counted)
        weights = keeping_totals(self.weights[kept], self._strata[kept], totals)
        part = self._with(self.traces[kept].assign(weight=weights))
        return part if counted.all() else replace(part, whole_strata=False)

    def _mask(self, given: pd.Series | Mask) -> Mask:
        if isinstance(given, pd.Series) and not given.index.equals(self.traces.index):
            given = given.loc[self.traces.index]
        return np.asarray(given, bool)

    def applicable(self) -> Self:
        """Exclude, and count, the traces that a rater does not apply to."""
        notes = [
            f"Left out: {count(number, 'trace')} to which {ratings.name} does not apply."
            for ratings in self.ratings
            if (number := (~ratings.applies).sum())
        ]
        return replace(self.subset(self._applies), left_out=(*self.left_out, *notes))

    @property
    def _applies(self) -> Mask:
        each = [np.ones(len(self), bool), *(ratings.applies for ratings in self.ratings)]
        return np.asarray(np.all(each, axis=0))

    def subset(self, keep: pd.Series | Mask) -> Self:
        """Restrict to a subpopulation, such as the harmful requests, without redistributing weights."""
        kept = self._mask(keep)
        return self if kept.all() else replace(self._with(self.traces[kept]), whole_strata=False)

    def filtered(self, where: Where) -> Self:
        """Keep the traces, and the part of the corpus, with these values."""
        if not where:
            return self
        everything = pd.concat([self.corpus, self.unanswered])
        for name, wanted in spelled_out(everything, where).items() if self.sample != samples.ALL else ():
            if lacking := sorted(set(wanted) - set(present := as_text(everything[name]).unique())):
                raise InputError(
                    f'Sample "{self.sample}" was drawn from traces with {name} = {listing(sorted(present))}, '
                    f'and so says nothing of {listing(lacking)}. Choose another sample, or "{samples.ALL}".'
                )
        return self.within(everything.index[matching(everything, where)])

    def groups(self) -> Iterator[tuple[dict[str, str], Self]]:
        """The whole selection under the key {}, then each group of `by` under its values."""
        yield {}, self
        if not self.by:
            return
        everything = pd.concat([rows[list(self.by)] for rows in (self.corpus, self.unanswered)])
        grouped = everything.groupby([as_text(everything[column]) for column in self.by])
        keys, codes = grouped.size().index.to_frame().to_numpy(), np.asarray(grouped.ngroup(), np.intp)
        in_corpus = codes[: len(self.corpus)]
        of_traces = codes[positions(self.traces.index, everything.index)]
        pairs = pd.DataFrame({"group": in_corpus, "stratum": self.corpus["stratum"].array}).drop_duplicates()
        cutting = set(pairs["group"][pairs["stratum"].duplicated(keep=False)])
        split = partial(_split, groups=len(keys))
        parts = zip(
            split(self.traces, of_traces),
            split(self.corpus, in_corpus),
            split(self.unanswered, codes[len(self.corpus) :]),
            *(split(ratings.grades, of_traces[ratings.trace_rows]) for ratings in self.ratings),
            strict=True,
        )
        for code, (traces, corpus, unanswered, *grades) in enumerate(parts):
            ratings = (
                replace(each, grades=own, trace_ids=traces.index)
                for each, own in zip(self.ratings, grades, strict=True)
            )
            yield (
                dict(zip(self.by, map(str, keys[code]), strict=True)),
                replace(
                    self,
                    traces=traces,
                    ratings=tuple(ratings),
                    corpus=corpus,
                    unanswered=unanswered,
                    whole_strata=self.whole_strata and code not in cutting,
                ),
            )

    def notes(self, used: "Selection | None" = None) -> list[str]:
        """What every result says of its design. `used` is the part that its estimates rest on, if not all."""
        scope = "Every trace" if self.sample == samples.ALL else f'Sample "{self.sample}"'
        scope += f", where {describe_filter(self.where)}" if self.where else ""
        scope += f": {count(len(self), 'trace')} in {count(self._clusters.max(initial=-1) + 1, 'cluster')}"
        total = self.traces["weight"].sum()
        if self.weighted or total > len(self):
            about = "" if isclose(total, self.corpus["weight"].sum()) else "about "
            scope += f", weighted to {about}{count(round(total), 'trace')}"
        notes = [f"{scope}.", *self.remarks, *(note for ratings in self.ratings for note in ratings.notes())]
        if self.ratings and all(each.rater.identity.get("detector") == "phrases" for each in self.ratings):
            notes.append(warning(PHRASES_ALONE))
        notes += [*stored_caveats(self.traces["caveat"]), *self.incomplete]
        notes += self.unread.notes(self.traces.index, self.ratings) if self.unread else ()
        if uncovered := self._uncovered(self if used is None else used):
            notes.append(warning(uncovered))
        if len(self.unanswered):
            notes.append(f"{count(len(self.unanswered), 'trace')} had an empty or failed response.")
        if self.late:
            notes.append(
                warning(f"Not covered: {count(self.late, 'trace')} added since the sample was drawn.")
            )
        return list(dict.fromkeys([*notes, *self.left_out]))

    def _uncovered(self, used: "Selection") -> str | None:
        missed, share = strata_missed(self.corpus, used.traces)
        # An audit has strata of its own, and its remarks name those that are uncovered.
        if not missed or self.remarks or self.corpus["stratum"].nunique() == 1:
            return None
        return f"Uncovered strata, {share:.1%} of the corpus: {listing(sorted(missed), 6)}."

    def _with(self, traces: pd.DataFrame) -> Self:
        return replace(
            self, traces=traces, ratings=tuple(ratings.on(traces.index) for ratings in self.ratings)
        )

    def without(self, trace_ids: pd.Index | Sequence[str]) -> Self:
        """Drop these traces, from the corpus too."""
        everything = self.corpus.index.append(self.unanswered.index)
        return self.within(everything[~among(everything, trace_ids)])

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


def strata_missed(corpus: pd.DataFrame, traces: pd.DataFrame) -> tuple[list[str], float]:
    """The strata that have none of the traces, and their share of the corpus."""
    missed = corpus[~among(corpus["stratum"], traces["stratum"])]
    return list(missed["stratum"].unique()), missed["weight"].sum() / (corpus["weight"].sum() or 1)


def _split(rows: pd.DataFrame, codes: Codes, groups: int) -> Iterator[pd.DataFrame]:
    """The rows of each group in turn. They are sorted once, so that each group is a mere slice."""
    ordered, ends = rows.take(np.argsort(codes, kind="stable")), np.bincount(codes, minlength=groups).cumsum()
    return (ordered.iloc[start:end] if len(rows) else rows for start, end in pairwise([0, *ends]))
