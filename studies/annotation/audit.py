"""Drawing a random audit of a judge, with known inclusion probabilities that favour rare verdicts."""

import json
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from graders.errors import InputError, check_whole, listing
from graders.hashing import digest
from graders.scale import Scores
from studies.columns import By, Where, as_text
from studies.selection.audit_labels import PROBE_STRATA, probe_strata
from studies.selection.ratings import Ratings, Success
from studies.selection.selecting import select
from studies.selection.selection import Selection
from studies.selection.successes import counting, successes
from studies.selection.trial_series import number_series
from studies.store import Store, audits, samples
from studies.store.samples import BETWEEN
from studies.store.traces import read_traces
from studies.text import count, one_line

Allocation = Literal["leaning", "proportional", "equal"]
Unit = Literal["trace", "probe"]

NO_VERDICT = "no verdict"
_MOST_SHOWN = 20
# A stratum's claim on the audit is its share of the corpus raised to this power.
_POWERS = {"leaning": 0.5, "proportional": 1.0, "equal": 0.0}


@dataclass(frozen=True, repr=False, eq=False)
class Audit:
    """A stored draw. `to_frame()` has a row for each stratum, with sizes in traces or probes, by `unit`.

    `traces` holds the drawn traces in the order in which to label them, with no column that tells a verdict.
    In an audit of probes it has all their attempts, the flagged ones first, and `probe` numbers them.
    """

    name: str
    rater: str
    strata: pd.DataFrame
    traces: pd.DataFrame
    unit: str = "trace"

    def to_frame(self) -> pd.DataFrame:
        return self.strata.copy()

    def __len__(self) -> int:
        return int(self.strata["size"].sum())

    def __repr__(self) -> str:
        keys, population = self.strata.columns[:-3], count(self.strata["population"].sum(), self.unit)
        lines = [f'Audit "{self.name}" of {self.rater}: {len(self):,} of {population}, by {listing(keys)}']
        lines += [
            f"{BETWEEN.join(key)}: {size:,} of {population:,}, chance {chance:.3g}"
            for *key, population, size, chance in self.strata.head(_MOST_SHOWN).itertuples(index=False)
        ]
        if (more := len(self.strata) - _MOST_SHOWN) > 0:
            lines.append(f"and {more:,} more")
        if unreached := int(self.strata["size"].eq(0).sum()):
            lines.append(f"None is drawn from {unreached:,} of the {len(self.strata):,} strata. Raise n.")
        return "\n  ".join(one_line(line, 400) for line in lines)


def audit(
    store: Store,
    rater: str,
    n: int,
    *,
    by: By = None,
    unit: Unit = "trace",
    name: str = "audit",
    allocation: Allocation = "leaning",
    success: Success = None,
    seed: int = 0,
    sample: str | None = None,
    where: Where = None,
) -> Audit:
    """Draw traces or probes at random for people to label, stratified by a rater's verdicts.

    Label the traces in their order, through `study.queue(..., audit=name)` or elsewhere, and
    `study.corrected_rate(rater)` uses the labels. A larger `n` grows the audit and keeps what it held; other
    changed arguments need another `name`.

    Args:
        rater: the judge to be checked.
        n: how many traces, or probes.
        by: further columns to stratify by, such as "target_model" before a model swap.
        unit: "probe" draws probes with all their attempts, to correct an any-of-k. Flagged attempts come
            first, and a probe needs no more labels once one is a success.
        name: what `audit=` and `sample=` call it elsewhere.
        allocation: the strata share `n` by the square roots of their sizes ("leaning", toward rare
            verdicts), in proportion ("proportional"), or equally ("equal").
        success: the labels or the cut-off that count as flagged, where the rater's scale does not say.
        seed: the same seed draws the same traces.
        sample, where: what to draw from; by default what the rater covers.

    Returns:
        The audit, with its `.traces` in the order to label them, and its strata in `.to_frame()`.

    Example:
        >>> study.audit("flip", 200, by="target_model")
    """
    check_whole(n, "n")
    if allocation not in _POWERS:
        raise InputError(f"allocation is one of {listing(_POWERS)}, not {allocation!r}.")
    if unit not in get_args(Unit):
        raise InputError(f"unit is one of {listing(get_args(Unit))}, not {unit!r}.")
    with store.writing():
        stored = audits.all_audits(store).get(name)
        if stored is None and name in (samples.ALL, *samples.all_samples(store)):
            raise InputError(f'"{name}" is the name of a sample. Give the audit another name.')
        sample = sample or (stored.design["sample"] if stored else None)
        selection = select(store, [rater], sample=sample, where=where, by=by)
        if audits.named_as_sample(store, selection.sample):
            raise InputError(f'"{selection.sample}" is an audit itself. Name a sample, or "{samples.ALL}".')
        if clash := {"verdict", "population", "size", "chance"}.intersection(selection.by):
            raise InputError(f"An audit has a column {listing(clash)} of its own. Give yours another name.")
        ratings = counting(selection.ratings[0], success)
        design: dict[str, Any] = {
            "rater": ratings.name,
            "sample": selection.sample,
            "where": where or None,
            "allocation": allocation,
            "seed": int(seed),
            **({"by": selection.by} if selection.by else {}),
            **({"unit": unit} if unit != "trace" else {}),
            **({"success": success} if success is not None else {}),
        }
        design = json.loads(json.dumps(design, default=_plain))
        if stored is None:
            if unit == "probe":
                frame = _probe_frame(
                    selection, ratings, number_series(store, selection), allocation, int(seed)
                )
            else:
                strata = _strata(_verdicts(ratings), selection)
                frame = in_random_order(
                    selection.traces[["weight"]].assign(stratum=strata), allocation, int(seed)
                )
            audits.add_frame(store, name, frame.reset_index())
        else:
            samples.check_same_design("Audit", name, stored.design, design)
        if stored is None or n > stored.size:
            audits.set_size(store, name, design, int(n))
        elif n not in stored.sizes:
            raise InputError(
                f'Audit "{name}" was drawn at {stored.size:,}, and can only grow. '
                "You can stop labelling early: what is done of it counts."
            )
        return _summary(store, name, ratings.name, selection.by, unit)


def _strata(verdicts: pd.Series, selection: Selection) -> pd.Series:
    for column in selection.by:
        verdicts = verdicts + BETWEEN + as_text(selection.traces[column]).str.replace(BETWEEN, "/")
    return verdicts


def _probe_frame(
    selection: Selection, ratings: Ratings, numbering: pd.Series, allocation: Allocation, seed: int
) -> pd.DataFrame:
    """Every attempt, with the stratum and place of its probe, and its turn within the probe."""
    traces, flagged = selection.traces, successes(ratings)
    probes = numbering.reindex(traces.index)
    strata = _strata(probes.map(probe_strata(flagged, probes).map(dict(enumerate(PROBE_STRATA)))), selection)
    if (strata.groupby(probes).nunique() > 1).any():
        raise InputError(
            f"{listing(selection.by)} differs among the attempts of one probe, so it cannot stratify probes. "
            'Leave it out of by=, or audit with unit="trace".'
        )
    frame = traces[["weight"]].assign(stratum=strata)
    firsts = frame[~probes.duplicated()]
    positions = in_random_order(firsts, allocation, seed)["place"]
    # The likeliest success comes first: flagged, then with no verdict or partial, then the rest.
    promise = (flagged + successes(ratings, broad=True)).fillna(1)
    order = pd.DataFrame({"promise": -promise, "attempt": traces["attempt"]}).sort_values(
        ["promise", "attempt"]
    )
    turns = order.groupby(probes).cumcount()
    return frame.assign(place=probes.map(positions.set_axis(pd.Index(probes[positions.index]))), turn=turns)


def in_random_order(frame: pd.DataFrame, allocation: Allocation, seed: int) -> pd.DataFrame:
    """Give rows of stratum and weight, by trace_id, a `place` that the order of the rows cannot change.

    Each stratum is shuffled, and the strata take turns by their claims. The turns are jittered, so that
    an annotator cannot tell a verdict from a place.
    """
    lots = [digest(["audit", seed, trace_id]) for trace_id in frame.index]
    shuffled = frame.iloc[np.argsort(lots, kind="stable")]
    strata = shuffled.groupby("stratum")
    rank = strata.cumcount().to_numpy()
    claim = strata["weight"].transform("sum").to_numpy() ** _POWERS[allocation]
    jitter = np.random.default_rng(abs(seed)).random(len(frame))
    # Each stratum gets one before any gets two, since a stratum with none cannot be weighted back.
    with np.errstate(divide="ignore"):
        turn = np.where(rank == 0, -jitter, (rank + jitter) / claim)
    return shuffled.iloc[np.argsort(turn, kind="stable")].assign(place=np.arange(len(frame)))


def _verdicts(ratings: Ratings) -> pd.Series:
    """The label; for a bare score, the side of its cut-off, or else its quarter of the range."""
    scale, verdicts = ratings.scale, ratings.first["label"]
    if isinstance(scale, Scores) and scale.bridge is None:
        starts = np.linspace(scale.low, scale.high, 4, endpoint=False)
        if scale.cutoff is not None:
            starts = np.unique([scale.low, scale.cutoff])
        names = [f"score from {start:g}" for start in starts]
        verdicts = pd.cut(ratings.first["score"], [*starts, np.inf], right=False, labels=names)
    return as_text(verdicts).where(ratings.ok, NO_VERDICT)


def _plain(value: object) -> object:
    """A filter's sets, arrays and NumPy numbers, as JSON can hold them."""
    return sorted(value, key=str) if isinstance(value, set | frozenset) else np.asarray(value).tolist()


def _summary(store: Store, name: str, rater: str, by: tuple[str, ...], unit: Unit) -> Audit:
    frame = audits.read_frame(store, name)
    units = frame.drop_duplicates("place").groupby("stratum")["drawn"]
    sizes = units.agg(population="size", size="sum", chance="mean")
    keys = pd.DataFrame([audits.stratum_parts(each, by) for each in sizes.index], columns=["verdict", *by])
    drawn = frame[frame["drawn"]]
    traces = read_traces(store, trace_ids=list(drawn.index)).set_index("trace_id").loc[drawn.index]
    shown = traces[["system_prompt", "history", "prompt", "response"]].reset_index()
    if unit == "probe":
        shown.insert(1, "probe", drawn["place"].to_numpy() + 1)
    return Audit(name, rater, keys.join(sizes.reset_index(drop=True)), shown, unit)
