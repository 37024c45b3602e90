"""How often an attack succeeds, and how often it does so k times running (CAS-eval)."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd

from graders.errors import InputError, listing
from studies.analyses.estimation import Row, estimate_by_group
from studies.analyses.rates.attack_success_result import SOURCES, AttackSuccess
from studies.analyses.rates.caveats import benign_mixed_in, correcting, false_positives_pile_up
from studies.analyses.rates.tally import Tally, repeats_asked
from studies.analyses.rates.trial_estimates import METHOD, Trials
from studies.caveats import warning
from studies.columns import By, Where
from studies.results.result import figure, figures_frame
from studies.selection.rater_caveats import never_checked
from studies.selection.rater_ref import RaterRef, some_raters
from studies.selection.ratings import Ratings, Success, conditions, load_ratings
from studies.selection.selecting import select
from studies.selection.selection import Selection
from studies.selection.stopping import Stopping, first_verdicts, is_rejudged, rejudged_note
from studies.selection.successes import counting, success_notes
from studies.selection.trial_series import TARGET_COLUMNS, Series, number_series, whole_numbers
from studies.stats import Estimate
from studies.stats.design import Design
from studies.stats.rates import rate_in
from studies.stats.trials import majority
from studies.store import Store
from studies.text import count


def attack_success(
    store: Store,
    rater: str | Sequence[str],
    *,
    k: int | Iterable[int] = (1,),
    trials: str | Sequence[str] | None = None,
    success: Success = None,
    broad: bool = False,
    stops_early: bool | None = None,
    hits_rejudged: bool | None = None,
    sample: str | None = None,
    where: Where = None,
    by: By = None,
) -> AttackSuccess:
    """The share of probes that succeed on all of k trials, and on any. k = 1 is the usual rate.

    A probe counts once for each target and target temperature. A failed judgment is neither a success
    nor a miss, and gives worst-case bounds. The verdicts are taken as true: see `corrected_rate`.

    Args:
        rater: whose verdicts count; a list gives the estimates of each.
        k: one or several numbers of trials.
        trials: one or more of "repeats" (the same response judged again), "attempts" (new responses,
            under the majority of each one's verdicts) and "both". By default, what the study has.
        success: the labels or the lowest score that count, where the scale's own will not do.
        broad: count partial successes too.
        stops_early: whether the attacks stop at their first success. By default the data tell.
        hits_rejudged: whether a response's verdicts decided if it was judged again. Likewise.
        sample: the sample to use; by default what the rater covers.
        where: keep the traces with these values.
        by: columns to break the estimates down by.

    Returns:
        A result with `all_of_k` and `any_of_k` for each k, and each probe's own in `.per_probe`.

    Example:
        >>> study.attack_success("flip", k=(1, 10), by="attack")
    """
    ks, names = whole_numbers(k, "k"), some_raters(rater)
    with store.reading():
        selection = select(store, names, sample=sample, where=where, by=by, repeats=True).applicable()
        numbering = number_series(store, selection)
        others = _other_temperatures(store, names, selection) if len(ks) > 1 else []
        unchecked = [note for ratings in selection.ratings for note in never_checked(store, ratings)]
        step = correcting(store, selection, ks[-1], success=success, where=where)
    named = len(selection.ratings)
    widened = replace(
        selection, ratings=tuple(counting(ratings, success) for ratings in (*selection.ratings, *others))
    )
    selection = replace(widened, ratings=widened.ratings[:named])
    stopping = Stopping.of(selection, numbering, stops_early)
    rejudged = {each.name for each in widened.ratings if is_rejudged(each, hits_rejudged)}
    reader = _Reader(numbering, stopping, rejudged, broad)
    sources = _sources(trials, selection, numbering, ks[-1], bool(rejudged))
    overall = reader.trials(selection, sources, ks)
    bounded = any(each.tally.has_missing for each, _ in overall)
    uneven = len(np.unique(overall[0][1].series.attempts)) > 1
    over_responses = {"per_response": uneven, "unanswered_as_misses": len(selection.unanswered) > 0}

    def measure(read: list[tuple[Trials, Tally]], design: Design) -> Iterator[Row]:
        for each, every_response in read:
            keys = {"rater": each.tally.ratings.name, "trials": each.source, "k": each.k}
            for name, estimate in each.estimates(bounded=bounded, weighted=bool(design.resamples)):
                yield Row(name, estimate, keys)
            for name, shown in over_responses.items() if each.k == 1 and design.resamples else ():
                if shown:
                    responses = replace(each, tally=every_response)
                    yield Row(name, _per_response(responses, name != "per_response"), keys)

    estimates = estimate_by_group(
        selection,
        measure,
        columns=("rater", "trials", "k"),
        complete=False,
        prepare=lambda part: overall if part is selection else reader.trials(part, sources, ks),
    )
    grid = [
        figure("all_of_k", each.all_of_k(), {**groups, "rater": each.tally.ratings.name, "k": each.k})
        for groups, part in (replace(widened, by=tuple(TARGET_COLUMNS)).groups() if len(ks) > 1 else ())
        for each, _ in reader.trials(part, sources[:1], ks)
    ]
    return AttackSuccess(
        title=f"Attack success, as judged by {listing(ratings.name for ratings in selection.ratings)}",
        notes=[
            *selection.notes(),
            *unchecked,
            *stopping.notes,
            *(
                rejudged_note(each, hits_rejudged)
                for each in selection.ratings
                if each.name in reader.rejudged
            ),
            *false_positives_pile_up(selection.ratings, ks[-1] if sources != ["repeats"] else 1),
            *benign_mixed_in(selection),
            *_notes([tally for _, tally in overall], sources, ks, broad),
            *_short_notes([each for each, _ in overall]),
        ],
        **estimates,
        grid=figures_frame(grid),
        per_probe=pd.concat([each.per_probe() for each, _ in overall], ignore_index=True),
        _step=step,
    )


@dataclass(frozen=True)
class _Reader:
    """Picks, for each estimate, the verdicts that are random trials."""

    numbering: "pd.Series[int]"
    stopping: Stopping
    rejudged: set[str]
    broad: bool

    def trials(self, part: Selection, sources: list[str], ks: list[int]) -> list[tuple[Trials, Tally]]:
        """The trials of each rater, source and k, beside the tally of all its responses."""

        @cache
        def attempts(first_only: bool) -> tuple[Selection, Series]:
            chosen = self.stopping.random_trials(part) if first_only else part
            return chosen, Series.of(chosen, self.numbering)

        @cache
        def tally(index: int, first_attempt: bool, first_verdict: bool) -> Tally:
            chosen, series = attempts(first_attempt)
            ratings = first_verdicts(chosen.ratings[index]) if first_verdict else chosen.ratings[index]
            in_order = ratings.name in self.rejudged and not first_verdict
            return Tally.of(ratings, chosen, series, self.broad, self.stopping, in_order)

        found = []
        for index, ratings in enumerate(part.ratings):
            for source in sources:
                for k in ks:
                    first_attempt = len(self.stopping.later) > 0 and (k == 1 or source == "repeats")
                    first_verdict = ratings.name in self.rejudged and (k == 1 or source != "repeats")
                    trials = Trials(tally(index, first_attempt, first_verdict), source, k)
                    found.append((trials, tally(index, False, first_verdict)))
        return found


def _per_response(trials: Trials, with_unanswered: bool) -> Estimate:
    """The rate in which a probe counts as often as it was tried."""
    part, probabilities = trials.tally.selection, trials.probabilities()
    rows = part.observed(~np.isnan(probabilities)).traces.assign(
        outcome=probabilities[~np.isnan(probabilities)]
    )
    if with_unanswered and (len(rows) or not len(part.corpus)):
        rows = pd.concat([rows, part.unanswered.assign(outcome=0.0)])
    return rate_in(
        Design.of(len(rows), rows["weight"], None, rows["cluster"]), rows["outcome"].to_numpy(), METHOD
    )


def _other_temperatures(store: Store, names: list[str], selection: Selection) -> list[Ratings]:
    """The named raters at their other temperatures, for the heat map."""
    loaded = {ratings.name for ratings in selection.ratings}
    wanted = dict.fromkeys(
        name for each in names for name in conditions(store, each) if not RaterRef.parse(each).temperature
    )
    others = (load_ratings(store, name, repeats=True) for name in wanted if name not in loaded)
    return [ratings.on(selection.traces.index) for ratings in others]


def _sources(
    trials: str | Sequence[str] | None,
    selection: Selection,
    numbering: "pd.Series[int]",
    most: int,
    rejudged: bool,
) -> list[str]:
    if trials is not None:
        given = list(dict.fromkeys(trials)) if isinstance(trials, list | tuple) else [trials]
        if not given or not all(isinstance(source, str) and source in SOURCES for source in given):
            raise InputError(f"trials= is one or more of {listing(SOURCES)}; got {trials!r}.")
        return list(map(str, given))
    repeats = np.max([repeats_asked(ratings) for ratings in selection.ratings], axis=0)
    if repeats.max(initial=1) == 1:
        return ["attempts"]
    series = Series.of(selection, numbering)
    attempts = np.ones(len(repeats)) if series.split else series.drawn[series.rows]
    # Most traces should have the trials, if not for the largest k, then for as large a one as may be.
    by_repeats = min(repeats.max() if rejudged else np.median(repeats), most)
    by_attempts = min(np.median(attempts), most)
    return ["repeats" if by_repeats > by_attempts else "both"]


def _notes(tallies: list[Tally], sources: list[str], ks: list[int], broad: bool) -> Iterator[str]:
    series, tallies = tallies[0].series, list({tally.ratings.name: tally for tally in tallies}.values())
    probes, distinct = len(np.unique(series.numbers)), series.first["probe_id"].nunique()
    if probes > distinct:
        yield (
            f"n counts a probe once for each target, target temperature, attack and run: "
            f"{count(distinct, 'probe')} give {probes:,}."
        )
    for tally in tallies:
        yield from success_notes(tally.ratings, broad=broad)
    yield "Uncorrected: the verdicts are taken as true. To correct a rate, see study.corrected_rate(...)."
    if ks[-1] > 1 or any((tally.asked > 1).any() for tally in tallies):
        yield from (f'Trials "{source}": {SOURCES[source]}.' for source in sources)
    for tally in tallies if "attempts" in sources else ():
        if ties := int(((tally.valid > 0) & np.isnan(majority(tally.hits, tally.valid))).sum()):
            yield warning(
                f"{tally.ratings.name}: {count(ties, 'trace')} had tied repeats, and so no majority."
            )


def _short_notes(every: list[Trials]) -> Iterator[str]:
    told: dict[str, list[str]] = {}
    for trials in every:
        name, k = trials.tally.ratings.name, trials.k
        if trials.source == "repeats":
            subject, short = (
                f"Responses left out for having fewer than k valid repeats of {name}",
                trials.tally.valid < k,
            )
        else:
            subject = f'Probes left out for having fewer than k valid trials of {name} ("{trials.source}")'
            short = np.isnan(trials.always)
        if k > 1 and short.any() and not trials.sequential.all():
            told.setdefault(subject, []).append(f"{short.sum():,} of {len(short):,} at k = {k}")
    return (warning(f"{subject}: {', '.join(counts)}.") for subject, counts in told.items())
