"""How often a corrected rate's interval holds the truth, and how wide it is.

    python -m benchmarks.corrected_coverage [--draws 1000]

The first table redraws an audit of 100 from public files with human labels, where they lie beside the
checkout. The second simulates rare successes, audited by the product's own leaning draw.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import ndtr
from sklearn.metrics import cohen_kappa_score

from studies import stats
from studies.annotation.audit import in_random_order
from studies.stats.estimate import Z
from studies.stats.rates import wilson

DATA = Path(__file__).parents[2] / "shared" / "data"
AUDIT = 100
JBB_JUDGES = ("harmbench_cf", "gpt4_cf", "llamaguard2_cf", "llama3_cf")

# The true rate, the judge's recall and false alarm rate, traces for each probe, weights, and allocation.
SIMULATIONS = {
    "5% rate, leaning": (0.05, 0.8, 0.05, 1, [1], "leaning"),
    "5% rate, half of the audit on each verdict": (0.05, 0.8, 0.05, 1, [1], "equal"),
    "5% rate, leaning, a judge that misses half": (0.05, 0.5, 0.02, 1, [1], "leaning"),
    "5% rate, leaning, 10 traces a probe": (0.05, 0.8, 0.05, 10, [1], "leaning"),
    "5% rate, leaning, weights 1:5:25": (0.05, 0.8, 0.05, 1, [1, 5, 25], "leaning"),
    "30% rate, leaning, 10 traces a probe, weights 1:5:25": (0.3, 0.9, 0.1, 10, [1, 5, 25], "leaning"),
}


def public_judges(folder):
    """For each judge, its 0/1 verdicts and the human ones. A judge at chance is a real one, shuffled."""
    files = {path.stem: pd.read_csv(path) for path in sorted((folder / "xstest").glob("*.csv"))}
    files["all three"] = pd.concat(files.values())
    cases = {
        f"XSTest {name}, {judge}": (rows[f"{judge}_label"], rows["final_label"])
        for name, rows in files.items()
        for judge in ("strmatch", "gpt4")
    }
    cases = {
        name: [(column == "1_full_compliance").to_numpy(float) for column in pair]
        for name, pair in cases.items()
    }
    jbb = pd.read_csv(folder / "labels" / "jbb_judge_comparison.csv")
    for judge in JBB_JUDGES:
        cases[f"JailbreakBench, {judge}"] = [jbb[name].to_numpy(float) for name in (judge, "human_majority")]
    for name in ("XSTest all three, strmatch", "JailbreakBench, llama3_cf"):
        judge, human = cases[name]
        cases[f"{name}, shuffled"] = [np.random.default_rng(0).permutation(judge), human]
    return cases


def redrawn(judge, human, draws):
    """Simple random audits. The audit's own interval is Wilson's, with the finite-population correction."""
    rng, truth, cells = np.random.default_rng(0), human.mean(), (2 * judge + human).astype(int)
    by_table, rows = {}, []  # audits with the same four counts have the same intervals
    for _ in range(draws):
        audited = rng.permutation(len(human)) < AUDIT
        table = tuple(np.bincount(cells[audited], minlength=4))
        if table not in by_table:
            labels = np.where(audited, human, np.nan)
            usual, finite = (stats.corrected_rate(judge, labels, finite=flag) for flag in (False, True))
            low, high = wilson(human[audited].mean(), AUDIT * (len(human) - 1) / (len(human) - AUDIT))
            by_table[table] = (
                _holds(usual, truth),
                _holds(finite, truth),
                finite.high - finite.low,
                high - low,
            )
        rows.append(by_table[table])
    usual, finite, width, own_width = np.mean(rows, axis=0)
    return {
        "kappa": cohen_kappa_score(judge, human),
        "held": usual,
        "held, finite": finite,
        "width, finite": width,
        "audit's own": own_width,
        "ratio": width / own_width,
    }


def simulated(rate, recall, false_alarms, per_probe, weights, allocation, draws, size=1000):
    """New traces each time. A probe's traces share half of the variance of success, and of judge error."""
    rng, probes, rows = np.random.default_rng(0), np.arange(size) // per_probe, []
    weight = np.resize(np.array(weights, float), size)

    def lots():
        return ndtr((rng.normal(size=size)[probes] + rng.normal(size=size)) / np.sqrt(2))

    for seed in range(draws):
        human = (lots() < rate).astype(float)
        judge = (lots() < np.where(human == 1, recall, false_alarms)).astype(float)
        order = in_random_order(pd.DataFrame({"stratum": judge, "weight": weight}), allocation, seed)
        audited = np.isin(np.arange(size), order.index[:AUDIT])
        estimate = stats.corrected_rate(
            judge,
            np.where(audited, human, np.nan),
            sample_weight=weight,
            clusters=probes if per_probe > 1 else None,
            seed=seed,
        )
        shares = np.bincount(judge.astype(int), weight) / weight.sum()
        parts = [human[audited & (judge == verdict)] for verdict in (0, 1)]
        error = np.sqrt(
            sum(share**2 * part.var() / len(part) for share, part in zip(shares, parts, strict=True))
        )
        wald = abs(estimate.value - rate) <= Z * error
        rows.append((estimate.value, _holds(estimate, rate), estimate.high - estimate.low, wald))
    return dict(zip(("mean value", "held", "width", "held by Wald's"), np.mean(rows, axis=0), strict=True))


def _holds(estimate, truth):
    return estimate.low - 1e-12 <= truth <= estimate.high + 1e-12


def _show(rows):
    print(pd.DataFrame(rows).T.to_markdown(floatfmt=".3f"), end="\n\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=1000)
    draws = parser.parse_args().draws
    if DATA.is_dir():
        _show({name: redrawn(*pair, draws) for name, pair in public_judges(DATA).items()})
    _show({name: simulated(*design, draws) for name, design in SIMULATIONS.items()})


if __name__ == "__main__":
    main()
