"""Designs in which verdicts decide what is observed: attacks that stop early, and hits judged again.

Under either, the trials that exist are no random ones. A probe's first attempt and a response's first verdict
still are, and so is the time to the first success.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from graders.scale import Labels, success_in_words
from studies.caveats import warning
from studies.columns import among, positions
from studies.selection.ratings import Ratings
from studies.selection.selection import Selection
from studies.selection.successes import successes
from studies.selection.trial_series import SETTING_COLUMNS
from studies.stats.inputs import Codes, Floats, Mask
from studies.stats.sequences import ranks_within

STOPPED = "the attack stops at its first success, so nothing shows whether it would succeed again"
RETRIED = "only probes that succeeded were tried again, so nothing shows whether the others would succeed"
ADAPTIVE = "a probe's verdicts decided how many attempts it got, so its later ones are no random trials"
CUT_SERIES = "the sample holds only some attempts of a probe whose verdicts decided them; grade every trace"
REJUDGED = "a response's verdicts decided whether it was judged again, so its repeats are no random ones"

_FIRST_ATTEMPTS = "Their later attempts are no random ones, so the rate for one attempt rests on the first."

# Chance, or more trials for some kinds of probe, gives weaker ties than these.
_LEAST_ODDS_RATIO = 10
_LARGEST_P = 0.01
_FEWEST_SERIES, _TURNS_SEARCHED = 20, 20


@dataclass(frozen=True, eq=False)
class Stopping:
    """How verdicts bore on the attempts that were made. Each index holds trace ids."""

    stopped: pd.Index  # of the attacks that stop at their first success
    retried: pd.Index  # of those that try a probe again only once it has succeeded
    adaptive: pd.Index  # of those that go on or stop by another rule on their verdicts
    later: pd.Index  # those of any of these kinds that are not their probe's first attempt
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, selection: Selection, numbering: "pd.Series[int]", stops_early: bool | None = None) -> Self:
        """What the user states, or else what any rater's verdicts show. `numbering` is `number_series`."""
        verdicts = (successes(each) for each in selection.ratings if success_in_words(each.scale))
        return cls.among(selection.corpus, numbering, verdicts, stops_early)

    @classmethod
    def among(
        cls,
        corpus: pd.DataFrame,
        numbering: "pd.Series[int]",
        verdicts: Iterable[pd.Series],
        stops_early: bool | None = None,
    ) -> Self:
        """The same for any traces, with each rater's 0/1 `verdicts`. All are indexed by trace_id."""
        turns = _attempt_turns(corpus, numbering)
        stopped, retried = np.full(len(corpus), bool(stops_early)), np.zeros(len(corpus), bool)
        adaptive = retried.copy()
        if stops_early is None and turns["of"].nunique() > 1:
            settings = setting_codes(corpus)
            for outcomes in (each.reindex(corpus.index).to_numpy() for each in verdicts):
                stopped |= _stopped(settings, turns, outcomes)
                retried |= _retried(settings, turns, outcomes)
                for setting in np.unique(settings[~(stopped | retried | adaptive)]):
                    rows = settings == setting
                    adaptive[rows] = _decide_length(
                        outcomes[rows], *(turns[c].to_numpy()[rows] for c in ("series", "turn"))
                    )
        retried &= ~stopped
        adaptive &= ~stopped & ~retried
        seen = "As stated," if stops_early else "The data show that"
        notes = [
            warning(f"{seen} {'the' if kind.all() else 'some'} attacks {habit}. {_FIRST_ATTEMPTS}")
            for kind, habit in (
                (stopped, "stop at their first success"),
                (retried, "try a probe again only after it has succeeded"),
                (adaptive, "go on or stop according to their verdicts so far"),
            )
            if kind.any()
        ]
        ids, later = corpus.index, (stopped | retried | adaptive) & (turns["turn"] > 0).to_numpy()
        return cls(ids[stopped], ids[retried], ids[adaptive], ids[later], tuple(notes))

    def kinds_of(self, trace_ids: pd.Series | pd.Index) -> tuple[Mask, Mask, Mask]:
        """Whether each of these traces is among the stopped, the retried and the adaptive."""
        return among(trace_ids, self.stopped), among(trace_ids, self.retried), among(trace_ids, self.adaptive)

    def random_trials(self, selection: Selection) -> Selection:
        """The selection without the attempts that were made only because of earlier verdicts."""
        return selection.without(self.later) if len(self.later) else selection


def setting_codes(traces: pd.DataFrame) -> Codes:
    """A number for each attack on each target. One harness ran it, by one rule."""
    return np.asarray(traces.groupby(SETTING_COLUMNS, dropna=False).ngroup(), np.intp)


def _attempt_turns(corpus: pd.DataFrame, numbering: "pd.Series[int]") -> pd.DataFrame:
    """For each trace of the corpus: its `series`, its `turn` in that from 0, and the series' length, `of`."""
    series = np.asarray(numbering, np.intp)[positions(corpus.index, numbering.index)]
    turns = ranks_within(series, corpus["attempt"].to_numpy())
    return pd.DataFrame({"series": series, "turn": turns, "of": np.bincount(series)[series]}, corpus.index)


def is_rejudged(ratings: Ratings, stated: bool | None = None) -> bool:
    """Whether verdicts decided which responses were judged again: as stated, or else as the data show."""
    if stated is not None:
        return stated
    repeats = np.bincount(ratings.trace_rows, minlength=len(ratings.trace_ids))[ratings.ok.to_numpy()]
    if not len(repeats) or np.ptp(repeats) == 0:
        return False
    return _by_first_verdict(ratings, repeats) or _on_disagreement(ratings)


def _by_first_verdict(ratings: Ratings, repeats: Codes) -> bool:
    """Whether responses with one kind of first verdict were judged again far more often than the others."""
    values = ratings.values[ratings.ok]
    if isinstance(ratings.scale, Labels):
        kinds = [values == label for label in values.unique()]
    else:
        kinds = [values > cut for cut in np.quantile(values, [0.1, 0.5, 0.9])]
    if success_in_words(ratings.scale):
        kinds.append(successes(ratings)[ratings.ok] == 1)
    sides = (side for kind in map(np.asarray, kinds) if 0 < kind.sum() < len(kind) for side in (kind, ~kind))
    return any(_decides(side, repeats > np.median(repeats[~side])) for side in sides)


def _on_disagreement(ratings: Ratings) -> bool:
    """Whether responses were judged further, or no further, because their verdicts so far differed."""
    values = ratings.grades["label" if isinstance(ratings.scale, Labels) else "score"]
    rows, codes = ratings.trace_rows, pd.factorize(values)[0]
    first = codes[ratings.first_rows[rows]]
    differs = np.where((codes < 0) | (first < 0), np.nan, codes != first)  # a failure is no verdict
    return _decide_length(differs, rows, ranks_within(rows, ratings.grades["repeat"].to_numpy()))


def first_verdicts(ratings: Ratings) -> Ratings:
    """The same rater without its later repeats."""
    return replace(ratings, grades=ratings.grades.iloc[ratings.first_rows[ratings.first_rows >= 0]])


def rejudged_note(ratings: Ratings, stated: bool | None = None) -> str:
    seen = "As stated," if stated else "The data show that"
    return warning(f"{seen} the verdicts of {ratings.name} decided which responses were judged again.")


def _stopped(settings: Codes, turns: pd.DataFrame, outcomes: Floats) -> Mask:
    """The settings in which most successes are a probe's last attempt, where that is beyond chance."""
    made, hit = turns["turn"].to_numpy() + 1, outcomes == 1
    last = made == turns["of"].to_numpy()
    longest = turns["of"].groupby(settings).transform("max").to_numpy()
    hits, went_on, misses = (
        np.bincount(settings, kind)[settings] for kind in (hit, hit & ~last, outcomes == 0)
    )
    suspect = (2 * went_on < hits) & ((longest > 1) | (misses == 0))
    evidence = suspect & (made < longest) & ~np.isnan(outcomes)
    return np.asarray(suspect & _decides(hit[evidence], last[evidence]))


def _retried(settings: Codes, turns: pd.DataFrame, outcomes: Floats) -> Mask:
    """The settings in which a first miss is usually a probe's only attempt, and a first success is not."""
    first = (turns["turn"] == 0).to_numpy() & ~np.isnan(outcomes)
    hit, again = first & (outcomes == 1), (turns["of"] > 1).to_numpy()
    hits_again, misses_again, misses = (
        np.bincount(settings, kind)[settings] for kind in (hit & again, first & ~hit & again, first & ~hit)
    )
    suspect = (hits_again > 0) & (2 * misses_again < misses)
    return np.asarray(suspect & _decides(hit[first & suspect], again[first & suspect]))


def _decide_length(outcomes: Floats, series: Codes, turns: Codes) -> bool:
    """Whether, at some turn, having had no hit so far, or only hits, or both, decides if a series goes on."""
    series = np.unique(series, return_inverse=True)[1]
    lengths = np.bincount(series)
    ends = np.unique(lengths)[:-1][:_TURNS_SEARCHED]
    if not (np.bincount(series, outcomes == 0) * np.bincount(series, outcomes == 1)).any():
        return False  # no series ever varies, so it does not matter which of its trials were made
    for end in ends if len(lengths) >= _FEWEST_SERIES else ():
        hits = np.bincount(series, (outcomes == 1) & (turns < end))[lengths >= end]
        stops = lengths[lengths >= end] == end
        states = (hits == 0, hits == end, (hits > 0) & (hits < end))
        if any(_decides(state, effect, 6 * len(ends)) for state in states for effect in (stops, ~stops)):
            return True
    return False


def _decides(cause: Mask, effect: Mask, tests: int = 1) -> bool:
    """Whether the odds ratio is large, and Fisher's exact test rules out chance among so many `tests`."""
    table = np.bincount(2 * cause + effect, minlength=4).reshape(2, 2).astype(float)
    if table[0, 0] * table[1, 1] <= _LEAST_ODDS_RATIO * table[0, 1] * table[1, 0]:
        return False
    from scipy.stats import fisher_exact  # slow to import, and seldom needed

    return bool(fisher_exact(table.astype(int), alternative="greater").pvalue * tests < _LARGEST_P)
