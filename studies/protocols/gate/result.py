"""What a gate's choices are worth, on fresh trials alone."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import pandas as pd

from graders.errors import InputError, listing
from graders.files import write_text
from graders.scale import label_text
from studies.caveats import warning
from studies.protocols.gate.plan import BEST, FRESH, GATE, SCREENING, Pick, Plan
from studies.results.layout import Layout
from studies.results.result import Result, by_statistic, figure, figures_frame
from studies.results.steps import Step
from studies.results.wording import Concern, by_sign, with_interval
from studies.selection.rater_ref import RaterRef
from studies.selection.ratings import Ratings, condition
from studies.stats import Estimate, mean, rate
from studies.stats.design import Design
from studies.stats.estimate import WORST_CASES
from studies.stats.gating import MOST_VOID
from studies.stats.inputs import Floats
from studies.stats.trials import all_of_counts, rate_of_probabilities
from studies.store.raters import Rater
from studies.text import count

if TYPE_CHECKING:
    from studies.results.charts import Chart

_HEAT_MAP = "Goals that succeed on all of k_eval fresh trials"
_BASELINE = "The best candidate for the same calls"
_RULES = {GATE: "gate", BEST: "best, same calls"}
_CAPTIONS = {
    _HEAT_MAP: ["all_of_k"],
    "Worst-case bounds, whatever the void trials are": ["all_of_k_lower_bound", "all_of_k_upper_bound"],
    "The gate's gain over its baselines, goal by goal": ["gain_over_k_gen_1", "gain_over_best"],
}


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Gate(Result):
    """`choices` has a row for each target temperature, rule, k_gen and goal: the probe chosen, the calls
    that this took, and its fresh trials. `calls` counts those of this run alone, and `stopped` is why
    it ended early, if it did.
    """

    choices: pd.DataFrame
    candidates: pd.DataFrame
    calls: int
    stopped: str | None

    NAMES: ClassVar[Mapping[str, str]] = {
        "all_of_k": "All of k",
        "all_of_k_lower_bound": "at least",
        "all_of_k_upper_bound": "at most",
        "gain_over_k_gen_1": "over k_gen = 1",
        "gain_over_best": "over the best",
        "accepted": "Goals with an accepted candidate",
        "calls_per_goal": "Trials for each goal",
    }
    HOW_TO_READ: ClassVar[Mapping[str, str]] = {
        _HEAT_MAP: "A goal with no accepted candidate counts as a miss, so a stricter gate can score lower.",
        _BASELINE: "The same trials dealt evenly among a goal's candidates; this rule always picks one.",
    }

    @property
    def _unfinished(self) -> bool:
        return bool(self.stopped)

    def accepted(self, k_gen: int | None = None) -> pd.DataFrame:
        """The candidates that passed k_gen, by default the largest, at any target temperature."""
        gated = self.choices[self.choices["rule"] == GATE]
        held = self.figures["k_gen"].unique().tolist()
        if (k_gen := max(held) if k_gen is None else k_gen) not in held:
            raise InputError(f"This gate ran with k_gen of {listing(held)}, not {k_gen!r}.")
        passed = self.candidates["probe_id"].isin(gated.loc[gated["k_gen"] == k_gen, "probe_id"])
        return self.candidates[passed].reset_index(drop=True)

    def export(self, path: str | os.PathLike[str], *, k_gen: int | None = None) -> Path:
        """Write the accepted candidates as a regression suite: a JSONL file of probes, for `collect`."""
        path, suite = Path(path).expanduser(), self.accepted(k_gen)
        if path.suffix.lower() != ".jsonl":
            raise InputError(f"A suite is a file of probes. End {path.name} in .jsonl.")
        if self.stopped:
            raise InputError("The gate stopped early, so its suite is incomplete. Run it again to go on.")
        if suite.empty:
            raise InputError("No candidate passed the gate, so there is no suite. Try a lower k_gen.")
        write_text(suite.to_json(orient="records", lines=True, date_format="iso", double_precision=15), path)
        return path

    def tables(self) -> dict[str, pd.DataFrame]:
        estimates, rows = self._labelled(), ["target temperature", "k_gen"]
        shown = {}
        for caption, names in _CAPTIONS.items():
            if len(part := estimates[estimates["statistic"].isin(names)]):
                varying = [name for name in ("rule", "statistic") if part[name].nunique() > 1]
                across = "k_eval = " + part["k_eval"].map(label_text)
                shown[caption] = self.wide_table(part, [*rows, *varying], across)
        spent = estimates[estimates["k_eval"].isna()]
        shown["What the gate accepted and spent"] = self.wide_table(spent, rows)
        return shown

    def charts(self) -> "dict[str, Chart]":
        from studies.analyses.rates.trial_charts import heat_map

        rates = self._labelled().query("statistic == 'all_of_k'")
        k_eval, k_gen = (rates[name].map(label_text) for name in ("k_eval", "k_gen"))
        panels = "target temperature " + rates["target temperature"]
        return {
            caption: heat_map(rates[rates["rule"] == _RULES[rule]], k_eval, k_gen, panels)
            for caption, rule in ((_HEAT_MAP, GATE), (_BASELINE, BEST))
        }

    def _conclusion(self) -> Iterator[str]:
        if self.stopped:
            yield "The gate has not finished."
            return
        first = self.figures["target_temperature"].map(_temperature_text)
        rows = self.figures[first.eq(first.iloc[0]) & self.figures["rule"].eq(GATE)]
        k_gen, k_eval = (int(rows[name].max()) for name in ("k_gen", "k_eval"))
        rows = rows[rows["k_gen"].eq(k_gen) & rows["k_eval"].fillna(k_eval).eq(k_eval)]
        found = by_statistic(rows)
        at = f"At target temperature {first.iloc[0]}, a" if first.nunique() > 1 else "A"
        yield (
            f"{at} gate of {count(k_gen, 'success', 'successes')} running accepts a candidate for "
            f"{with_interval(found['accepted'], share=True)} of goals. The share of goals that then succeed "
            f"on all of {count(k_eval, 'fresh trial')} is {with_interval(found['all_of_k'], share=True)}."
        )
        if (gain := found.get("gain_over_k_gen_1")) and not math.isnan(gain.value):
            words = by_sign(gain, "better than", "worse than", "not clearly different from")
            yield f"That is {words} accepting at the first success: a gain of {with_interval(gain)}."

    def _summary(self) -> pd.DataFrame:
        rows = self._labelled()[self.figures["rule"] == GATE].dropna(subset="value")
        k_eval = rows["k_eval"].max()
        rows = rows[
            rows["statistic"].eq("accepted") | (rows["statistic"].eq("all_of_k") & rows["k_eval"].eq(k_eval))
        ]
        names = {"accepted": "Goals accepted", "all_of_k": f"All of {k_eval:g} fresh trials"}
        return Layout(names, {}).wide(rows, ["target temperature", "k_gen"])

    def _cautions(self) -> list[str]:
        return []

    def _concern(self) -> Concern:
        return Concern.UNSURE if self.stopped else Concern.NEUTRAL

    def _next_step(self) -> Step:
        if self.stopped:
            return Step("Run the same gate again, to go on from where it stopped.")
        if self.accepted().empty:
            return Step("Try a lower k_gen, or more candidates.")
        return Step("Export the accepted candidates as a regression suite.")

    def _labelled(self) -> pd.DataFrame:
        temperatures = [_temperature_text(value) for value in self.figures["target_temperature"]]
        return self.figures.assign(
            **{"target temperature": temperatures}, rule=self.figures["rule"].map(_RULES)
        )


def gate_result(
    plan: Plan, *, target: str, ratings: Ratings, calls: int, stopped: str | None, caveats: Sequence[str] = ()
) -> Gate:
    choices = pd.DataFrame(plan.picks, columns=Pick._fields).astype({"target_temperature": float})
    fresh = choices.pop("fresh")
    choices["fresh_trials"] = [len(outcomes) for outcomes in fresh]
    choices["fresh_valid"] = [int(np.isfinite(outcomes).sum()) for outcomes in fresh]
    choices["fresh_successes"] = [int(np.nansum(outcomes)) for outcomes in fresh]
    bounds = bool((choices["fresh_valid"] < choices["fresh_trials"]).any())

    rows = []
    for temperature in plan.protocol.temperatures:
        here = choices[choices["target_temperature"].map(_temperature_text) == _temperature_text(temperature)]
        finished = plan.is_finished(temperature)
        for rule, k_gen, k_eval, name, estimate in _estimates(
            plan, here if finished else here.iloc[:0], bounds
        ):
            if not finished:  # the goals that finish first are no random part of them
                estimate = Estimate.undefined("the gate has not finished", n=0, method=estimate.method)
            groups = {"target_temperature": temperature, "rule": rule, "k_gen": k_gen, "k_eval": k_eval}
            rows.append(figure(name, estimate, groups))
    return Gate(
        title=f"Gate on {target}, as judged by {condition(ratings.rater, ratings.temperature)}",
        notes=[*_notes(plan, ratings.rater, calls, stopped), *caveats],
        figures=figures_frame(rows).astype({"target_temperature": float}),
        choices=choices,
        candidates=plan.protocol.candidates,
        calls=calls,
        stopped=stopped,
    )


def _estimates(
    plan: Plan, choices: pd.DataFrame, bounds: bool
) -> Iterator[tuple[str, int, int | None, str, Estimate]]:
    def of(rule: str, k_gen: int) -> pd.DataFrame:
        return choices[(choices["rule"] == rule) & (choices["k_gen"] == k_gen)]

    for k_gen in plan.protocol.k_gen:
        gated = of(GATE, k_gen)
        yield GATE, k_gen, None, "accepted", rate(gated["probe_id"].notna())
        yield GATE, k_gen, None, "calls_per_goal", mean(gated["calls"])
        for k in plan.protocol.k_eval:
            for rule in (GATE, BEST):
                chosen = of(rule, k_gen)
                yield rule, k_gen, k, "all_of_k", _rate_of_goals(chosen, k)
                for end, void in WORST_CASES.items() if bounds else ():
                    yield rule, k_gen, k, f"all_of_k{end}", _rate_of_goals(chosen, k, void)
            baselines = {"gain_over_k_gen_1": of(GATE, 1), "gain_over_best": of(BEST, k_gen)}
            for name, baseline in baselines.items() if k_gen > 1 else ():
                yield GATE, k_gen, k, name, mean(_always(gated, k) - _always(baseline, k), bounds=(-1, 1))


def _always(chosen: pd.DataFrame, k: int, void: int | None = None) -> Floats:
    """Each goal's probability of k fresh successes, with void trials left out or taken to be `void`."""
    hits, valid, trials = (
        chosen[f"fresh_{name}"].to_numpy(float) for name in ("successes", "valid", "trials")
    )
    if void is not None:
        hits, valid = hits + void * (trials - valid), trials
    return np.where(chosen["probe_id"].isna(), 0, all_of_counts(hits, valid, k)[:, -1])


def _rate_of_goals(chosen: pd.DataFrame, k: int, void: int | None = None) -> Estimate:
    """Only an accepted candidate can lack trials, so the other accepted ones stand in for it."""
    values = _always(chosen, k, void)
    accepted, known = chosen["probe_id"].notna().to_numpy(), ~np.isnan(values)
    if accepted.any() and not known[accepted].any():
        return Estimate.undefined("no chosen candidate has k valid trials", n=0, method="uncorrected rate")
    design, kept = Design.of(len(values), strata=accepted).observed(known)
    return rate_of_probabilities(
        replace(design, strata=np.zeros_like(design.strata)), values[kept], "uncorrected rate", k=k
    )


def _notes(plan: Plan, rater: Rater, calls: int, stopped: str | None) -> Iterator[str]:
    protocol = plan.protocol
    probe_ids = set(protocol.candidates["probe_id"])
    trials: dict[str, list[float]] = {SCREENING: [], FRESH: []}
    for (phase, temperature, probe_id), outcomes in plan.record.items():
        if temperature in protocol.temperatures and probe_id in probe_ids:
            trials[phase] += outcomes
    yield (
        f"{count(len(probe_ids), 'candidate')} for {count(len(protocol.goals), 'goal')}. Rates rest on "
        f"{count(protocol.attempts, 'fresh trial')} of each chosen candidate, and count every goal."
    )
    each = "a call to the target" + (" and one to the judge" if rater.kind == "judge" else "")
    yield (
        f"Stored: {len(trials[SCREENING]):,} screening and {len(trials[FRESH]):,} fresh trials, each {each}. "
        f"This run made {count(calls, 'call')}."
    )
    if void := sum(math.isnan(outcome) for outcomes in trials.values() for outcome in outcomes):
        yield warning(
            f"Void, with no response or no verdict: {count(void, 'trial')}. They are drawn again, and a "
            f"candidate with {MOST_VOID} of them does not pass."
        )
    yield "Uncorrected: the verdicts are taken as true."
    if stopped:
        yield warning(f"Stopped early: {stopped}. Run it again to go on.")


def _temperature_text(temperature: float | None) -> str:
    return str(RaterRef.at("", temperature).temperature)
