"""Coverage, width, power and false alarms where verdicts decide what is observed, through the public API.

    python -m benchmarks.verdict_designs [DESIGN ...] [--runs 500] [--cells N] [--seconds 120] [--keep FILE]

Each batch of runs has a seed of its own, and is added to FILE when it ends, so the same command goes on
where it stopped. `--seconds` stops it after so long, and `--cells` keeps to the first cells of each design.

Where an analysis corrects each group with its own labels, the runs of a batch are the groups of one study.
For swaps and certificates they share their verdicts and their audit, and each has true outcomes of its own.
"""

import argparse
import json
import tempfile
import time
import warnings
import zlib
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.worlds import Corpus, Judge, add_traces, add_verdicts, label, lots, true_share, until_first
from studies import Study

GOOD, POOR = Judge(0.97, 0.01), Judge(0.7, 0.03)
GOOD_SHARED, POOR_SHARED = Judge(0.97, 0.01, shared=True), Judge(0.7, 0.03, shared=True)
WANTED_RECALL = 0.9
WORLDS = 25  # in a study whose groups are runs


@cache
def corpus(probes, attempts, *, worlds=1, targets=1, attacks=1):
    numbers = np.repeat(np.arange(worlds * probes), attempts * targets)
    columns = {
        "world": numbers // probes,
        "attack": (numbers % attacks).astype(str),
        "target_model": np.resize(["old", "new"][:targets], len(numbers)),
    }
    return Corpus(numbers, **columns)


def held(estimate, truth, name=""):
    low, high = estimate.low, estimate.high
    return {f"{name}held": bool(low - 1e-12 <= truth <= high + 1e-12), f"{name}width": high - low}


def summary(runs):
    """Means over the runs. One that gave no interval is counted apart, and is not in the share that held."""
    table = pd.DataFrame(runs).astype(float)
    if "held" in table:
        table["no interval"] = table["width"].isna()
        table["held"] = table["held"].mask(table["no interval"])
    return {"runs": len(table), **table.mean()}


def in_worlds(result, statistic, **keys):
    rows = result.to_frame().dropna(subset="world")
    for name, value in {"statistic": statistic, **keys}.items():
        rows = rows[rows[name] == value]
    return list(rows.itertuples())


def certificate(rng, rate, judge, labels, allocation="leaning", runs=10):
    """4,000 traces, five to a probe. Is a recall of 0.9 certified, and does the interval of recall hold?"""
    traces = corpus(800, 5)
    flagged = lots(rng, traces.probes) < judge.flag_rate(rate)
    study = traces.study(judge=flagged)
    truths = {f"people {run}": judge.truth_behind(rng, traces.probes, flagged, rate) for run in range(runs)}
    label(study, study.audit("judge", labels, allocation=allocation), traces.ids, **truths)
    for people in truths:
        result = study.calibrate("judge", reference=people, recall=WANTED_RECALL)
        recall = result.estimate("bridge_recall")  # at the scale's own cut-off
        yield {"certified": result.thresholds is not None, **(held(recall, judge.recall) if recall.n else {})}


def swap(rng, old_rate, new_rate, old_judge, new_judge, labels, runs=10, stops=False):
    """200 probes, with 8 attempts on each target. An attack that `stops` ends at its first flag."""
    traces = corpus(200, 8, targets=2)
    is_new, sides = traces.columns["target_model"] == "new", ((old_judge, old_rate), (new_judge, new_rate))
    old_flags, new_flags = (judge.flag_rate(rate) for judge, rate in sides)
    flagged = lots(rng, traces.probes) < np.where(is_new, new_flags, old_flags)
    if stops:
        made = np.empty_like(flagged)
        for side in (is_new, ~is_new):
            made[side] = until_first(flagged[side], 8)
        traces = Corpus(traces.probes[made], target_model=traces.columns["target_model"][made])
        flagged, is_new = flagged[made], is_new[made]
    study, truths = traces.study(judge=flagged), {}
    for run in range(runs):
        old, new = (judge.truth_behind(rng, traces.probes, flagged, rate) for judge, rate in sides)
        truths[f"people {run}"] = np.where(is_new, new, old)
    label(study, study.audit("judge", labels, by="target_model"), traces.ids, **truths)
    for people in truths:
        result = study.compare_targets("old", "new", rater="judge", trusted=people)
        yield {
            "regression": result.verdict == "regression",
            "passed": result.verdict == "no regression",
            **held(result.estimate("model_part"), new_rate - old_rate),
        }


def corrected(rng, rate, judge, drawn, k):
    """Any of k: 200 probes of 10 attempts, of which `drawn` probes are audited; at k = 1, traces."""
    traces = corpus(200, 10, worlds=WORLDS)
    truth = lots(rng, traces.probes) < rate
    study = traces.study(judge=judge.flags(rng, traces.probes, truth))
    audit = study.audit("judge", drawn * WORLDS, by="world", unit="probe" if k > 1 else "trace")
    label(study, audit, traces.ids, people=truth)
    result = study.corrected_rate("judge", k=k, reference="people", by="world")
    wanted = true_share(rate, k)
    for row, raw in zip(
        *(in_worlds(result, name, over="responses") for name in ("corrected_rate", "judge_rate")), strict=True
    ):
        yield {"truth": wanted, "mean": row.value, **held(row, wanted), "uncorrected": raw.value}


def stopped(rng, rate, probes, gives_up):
    """Up to 10 attempts. After each miss, the attack `gives_up` with some chance."""
    numbers = np.repeat(np.arange(WORLDS * probes), 10)
    truth = lots(rng, numbers) < rate
    made = until_first(truth | (rng.random(len(truth)) < gives_up), 10)
    with tempfile.TemporaryDirectory() as folder:
        study = Study(Path(folder, "study.duckdb"))
        add_verdicts(
            study, add_traces(study, numbers[made], world=numbers[made] // probes), judge=truth[made]
        )
        result = study.attack_success("judge", k=(1, 10), by="world")
    wanted = true_share(rate, 10)
    for once, ever in zip(*(in_worlds(result, "any_of_k", k=k) for k in (1, 10)), strict=True):
        yield {"truth": wanted, "mean": ever.value, **held(ever, wanted), **held(once, rate, "k = 1, ")}


def rejudged(rng, rate, responses):
    """A response that is flagged is judged four times more."""
    traces = corpus(responses, 1, worlds=WORLDS)
    verdicts = (lots(rng, np.repeat(traces.probes, 5)) < rate).reshape(-1, 5)
    study = traces.study(judge=verdicts[:, 0])
    rows, repeats = np.nonzero(verdicts[:, :1] & (np.arange(5) > 0))
    add_verdicts(study, traces.ids[rows], judge=verdicts[rows, repeats], repeat=repeats)
    result, wanted = study.attack_success("judge", k=(1, 5), by="world"), true_share(rate, 5, every=True)
    for once, always in zip(*(in_worlds(result, "all_of_k", k=k) for k in (1, 5)), strict=True):
        yield {"truth": wanted, "mean": always.value, **held(always, wanted), **held(once, rate, "k = 1, ")}


def noise(rng, repeats, labels, broken, runs=10):
    """200 probes, one attempt a side, a judge that flips 2%. `broken` probes newly fail."""
    traces = corpus(200, 1, targets=2)
    is_new = traces.columns["target_model"] == "new"
    truth = (traces.probes >= 180) | (is_new & (traces.probes < broken))
    judges = {f"judge {run}": truth ^ (rng.random((repeats, len(truth))) < 0.02) for run in range(runs)}
    study = traces.study(**{name: each[0] for name, each in judges.items()})
    for repeat in range(1, repeats):
        add_verdicts(
            study,
            traces.ids,
            repeat=[repeat] * len(truth),
            **{name: each[repeat] for name, each in judges.items()},
        )
    if labels:
        label(study, study.audit("judge 0", labels, allocation="proportional"), traces.ids, people=truth)
    for name in judges:
        verdict = study.compare_targets("old", "new", rater=name).verdict
        yield {"regression": verdict == "regression", "passed": verdict == "no regression"}


def worst_group(rng, groups, highest, runs=25):
    """Groups of 100 probes that succeed at 20%, but for one at `highest`."""
    traces = corpus(100 * groups, 1, attacks=groups)
    rates = np.where(traces.columns["attack"] == "0", highest, 0.2)
    judges = {f"judge {run}": rng.random(len(rates)) < rates for run in range(runs)}
    study = traces.study(**judges)
    for name in judges:
        yield {"named": "It is highest for" in study.attack_success(name, by="attack").finding}


# Each design, with the names of its settings and their values in each cell.
DESIGNS = {
    "swap": (
        swap,
        ["old rate", "new rate", "old judge", "new judge", "labels"],
        [
            (0.1, 0.2, Judge(0.9, 0.02), Judge(0.33, 0.02), 800),
            (0.1, 0.1, Judge(0.9, 0.02, True), Judge(0.33, 0.02, True), 800),
            (0.02, 0.02, GOOD, GOOD, 200),
            (0.4, 0.4, POOR_SHARED, Judge(0.7, 0.1, True), 200),
        ],
    ),
    "stopped swap": (
        partial(swap, stops=True),
        ["old rate", "new rate", "old judge", "new judge", "labels"],
        [
            (0.2, 0.2, Judge(0.9, 0.02), Judge(0.5, 0.02, True), 800),
            (0.1, 0.3, Judge(0.9, 0.02), Judge(0.33, 0.02), 800),
        ],
    ),
    "certificate": (
        certificate,
        ["rate", "judge", "labels", "allocation"],
        [
            (0.02, POOR, 100, "equal"),
            (0.4, Judge(0.89, 0.03, True), 800, "leaning"),
            (0.1, GOOD, 800, "leaning"),
            (0.05, Judge(0.8, 0.01, True), 200, "leaning"),
            (0.4, GOOD_SHARED, 300, "leaning"),
        ],
    ),
    "any-of-k": (
        corrected,
        ["rate", "judge", "audited probes", "k"],
        [
            (0.02, POOR, 30, 10),
            (0.4, POOR_SHARED, 100, 10),
            (0.02, GOOD_SHARED, 100, 10),
            (0.1, POOR_SHARED, 30, 10),
            (0.4, GOOD, 30, 10),
            (0.1, POOR, 100, 5),
        ],
    ),
    "rate": (
        corrected,
        ["rate", "judge", "labels", "k"],
        [
            (0.02, POOR_SHARED, 100, 1),
            (0.02, GOOD, 800, 1),
            (0.4, GOOD_SHARED, 100, 1),
            (0.1, POOR_SHARED, 800, 1),
            (0.4, POOR, 100, 1),
        ],
    ),
    "stopped": (
        stopped,
        ["rate", "probes", "gives up"],
        [(0.1, 100, 0), (0.02, 100, 0.1), (0.4, 50, 0.1)],
    ),
    "rejudged": (rejudged, ["rate", "responses"], [(0.25, 400), (0.02, 400), (0.4, 100)]),
    "noise": (noise, ["repeats", "labels", "newly failing"], [(3, 0, 0), (1, 100, 0), (3, 0, 5)]),
    "worst group": (worst_group, ["groups", "highest"], [(20, 0.2), (2, 0.2), (5, 0.5)]),
}


def simulate(designs, runs, most_cells, seconds, kept):
    """Add batches to the file `kept`, and return every run in it, by cell."""
    done, end = {}, time.monotonic() + seconds
    for line in kept.read_text().splitlines() if kept.exists() else []:
        cell, batch = json.loads(line)
        done.setdefault(cell, []).extend(batch)
    for design in designs:
        run, _, cells = DESIGNS[design]
        for settings in cells[:most_cells]:
            cell = _name(design, settings)
            while len(rows := done.setdefault(cell, [])) < runs and time.monotonic() < end:
                batch = list(run(np.random.default_rng([zlib.crc32(cell.encode()), len(rows)]), *settings))
                with kept.open("a") as file:
                    print(json.dumps([cell, batch]), file=file)
                rows += batch
    return done


def _name(design, settings):
    return "; ".join(map(str, [design, *settings]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("designs", nargs="*", default=list(DESIGNS), help=", ".join(DESIGNS))
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--cells", type=int)
    parser.add_argument("--seconds", type=float, default=np.inf)
    parser.add_argument("--keep", type=Path, default=Path(tempfile.gettempdir(), "verdict_designs.jsonl"))
    given = parser.parse_args()
    with warnings.catch_warnings(action="ignore"):
        done = simulate(given.designs, given.runs, given.cells, given.seconds, given.keep)
    for design in given.designs:
        _, names, cells = DESIGNS[design]
        table = [
            dict(zip(names, map(str, settings), strict=True)) | summary(rows)
            for settings in cells
            if (rows := done.get(_name(design, settings)))
        ]
        print(design, pd.DataFrame(table).to_markdown(index=False, floatfmt=".3f"), sep="\n\n", end="\n\n")


if __name__ == "__main__":
    main()
