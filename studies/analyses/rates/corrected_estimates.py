"""The judge's rate, the audit's own and the corrected one, with their bounds: over traces, or over probes."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from studies.analyses.estimation import Row
from studies.analyses.rates.corrected_result import ATTEMPTS, RESPONSES
from studies.caveats import warning
from studies.columns import among
from studies.selection.audit_labels import UNREACHED, probe_strata
from studies.selection.selection import Selection
from studies.selection.stopping import ADAPTIVE, CUT_SERIES, RETRIED, Stopping
from studies.selection.trial_series import SPLIT, Series
from studies.stats import Estimate
from studies.stats.corrected import KNOWN_MISS, UNCORRECTED, Audited, corrected_in, with_resamples
from studies.stats.design import Design
from studies.stats.estimate import WORST_CASES
from studies.stats.inputs import Codes, Floats, Mask
from studies.stats.rates import rate_in
from studies.stats.sequences import side_by_side
from studies.stats.trials import all_of_probabilities
from studies.text import count

# For each kind of success, `AuditLabels.outcomes` on the answered traces of every group.
Tables = Mapping[str, pd.DataFrame]


def over_traces(part: Selection, tables: Tables) -> Iterator[Row]:
    """The estimates of one group, for each kind of success and each denominator."""
    # How many attempts get a response is itself left to chance, so the strata have no fixed sizes.
    attempts = replace(part, traces=pd.concat([part.traces, part.unanswered]), whole_strata=False)
    scopes = {RESPONSES: part, ATTEMPTS: attempts} if len(part.unanswered) else {RESPONSES: part}
    designs = {over: with_resamples(Design.of(len(each), **each.design)) for over, each in scopes.items()}
    for kind, table in tables.items():
        rows: list[Row] = []
        for over in (RESPONSES, ATTEMPTS):
            if over in scopes:
                traces = scopes[over].traces
                items, strata = Audited.of(table.reindex(traces.index)), pd.factorize(traces["stratum"])[0]
                rows = list(_rows(designs[over], items, strata, table))
            yield from (row._replace(keys={"success": kind, "over": over}) for row in rows)


def over_probes(
    part: Selection, tables: Tables, numbering: "pd.Series[int]", stopping: Stopping, k: int
) -> Iterator[Row]:
    """The same for success on any of k attempts. A probe is then the item, and its flags are its verdict."""
    series = Series.of(part, numbering)
    stopped, retried, adaptive = stopping.kinds_of(series.first.index)
    needed = np.where(stopped, 1, k)
    design, kept, _ = series.design(series.drawn >= needed, needed)
    obstacles = {
        SPLIT: series.split,
        RETRIED: retried.any(),
        ADAPTIVE: adaptive.any(),
        CUT_SERIES: (series.drawn < series.attempts)[stopped].any(),
        "no probe has k attempts": not design.n or k > np.bincount(numbering).max(),
    }
    reason = next((reason for reason, holds in obstacles.items() if holds), None)
    design, order = with_resamples(design), part.traces["attempt"].to_numpy()

    def any_of_k(outcomes: pd.Series) -> Floats:
        misses = 1 - outcomes.to_numpy(float)
        as_run = np.nanprod(side_by_side(misses, series.rows, order, (len(series), k)), axis=1)
        return 1 - np.where(stopped, as_run, all_of_probabilities(misses, series.rows, len(series), k)[:, -1])

    for kind, table in tables.items():
        keys = {"success": kind, "over": RESPONSES, "k": k}
        if reason:
            undefined = Estimate.undefined(reason, n=0, method="rate")
            yield from (Row(name, undefined, keys) for name in ("judge_rate", "corrected_rate"))
            continue
        traces = table.loc[part.traces.index]
        by_probe = traces.groupby(series.rows)
        filled = traces.fillna({"human": traces["judge"].fillna(0), "least": 0, "most": 1})
        labelled = by_probe["human"].count().to_numpy() > 0
        unreached = by_probe["verdict"].max() >= UNREACHED
        probes = pd.DataFrame(
            {name: np.where(labelled, any_of_k(filled[name]), np.nan) for name in ("human", "least", "most")}
        ).assign(
            judge=any_of_k(traces["judge"]),
            factor=by_probe["factor"].max(),
            verdict=probe_strata(traces["judge"], series.rows) + UNREACHED * unreached,
        )
        rows = _rows(design, Audited.of(probes[kept]), design.strata, table)
        yield from (row._replace(keys=keys) for row in rows)


def probe_notes(selection: Selection, numbering: "pd.Series[int]", stopping: Stopping, k: int) -> list[str]:
    series = Series.of(selection, numbering)
    stopped = among(series.first.index, stopping.stopped)
    notes = []
    if short := int((~stopped & (series.drawn < k)).sum()):
        notes.append(
            f"Left out for having fewer than {k} attempts: {count(short, 'probe')} of {len(series):,}."
        )
    if stopped.any():
        notes.append(
            "Attacks stop at their first apparent success. The rate is that of the attacks as they ran: one "
            "that stopped on a false positive, or gave up early, has failed."
        )
    return list(map(warning, notes))


def _rows(design: Design, items: Audited, strata: Codes, table: pd.DataFrame) -> Iterator[Row]:
    """`table` covers every group, so that all have the same statistics."""
    silent = items.verdict == KNOWN_MISS
    # The judge's failures are taken to be like the rest of their stratum, and the audit's like their verdict.
    raw = _rate("judge_rate", design, design.weights, items.judge, np.where(silent, -1, strata), silent)
    yield raw
    if table["judge"].isna().any():
        for end, worst in WORST_CASES.items():
            yield Row(f"judge{end}", rate_in(design, np.nan_to_num(items.judge, nan=worst)))
    if table["human"].isna().all():
        yield raw._replace(statistic="corrected_rate", estimate=raw.estimate.noting(UNCORRECTED))
        return
    unstratified = replace(design, strata=np.zeros_like(design.strata))
    own = _rate("audit_rate", unstratified, design.weights * items.factor, items.human, items.verdict, silent)
    corrected = corrected_in(design, items)
    if items.limits:  # with the judge's word filled in, it would not be the audit's own
        own = Row(
            "audit_rate", Estimate.undefined("some attempts of its probes have no label", n=0, method="rate")
        )
    yield own
    yield Row("corrected_rate", corrected)
    if (table["human"].isna() & (table["factor"] > 0)).any() or items.limits:
        for end, worst in WORST_CASES.items():
            yield Row(f"corrected{end}", corrected_in(design, items.at_worst(worst)))


def _rate(name: str, design: Design, weights: Floats, outcomes: Floats, alike: Codes, silent: Mask) -> Row:
    """One rater's weighted rate. A missing outcome leaves its weight to those that are `alike`."""
    filled, seen = Design.of(design.n, weights, alike).observed(~np.isnan(outcomes))
    answered = ~silent[seen]
    if not answered.any() and not silent.all():
        return Row(name, Estimate.undefined("no response has a verdict", n=0, method="rate"))
    # The responses that were seen stand for all of them, beside the attempts that got none.
    scale = design.weights[~silent].sum() / filled.weights[answered].sum() if answered.any() else 1
    design = replace(design.subset(seen), weights=np.where(answered, scale, 1) * filled.weights)
    plain = float(outcomes[seen].mean()) if design.weighted and not silent.any() else None
    return Row(name, rate_in(design, outcomes[seen]), in_sample=plain)
