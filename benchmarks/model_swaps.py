"""False alarms and power of the model-swap verdict, on simulated targets with known chances.

python -m benchmarks.model_swaps [RUNS]
"""

import sys

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control

from studies.analyses.comparison.changes import NEWLY_FAILING, PROBE_RISK, Changes

PROBES, ATTEMPTS, MOVED = 200, 10, 10


def simulate(old, new, *, runs, partial=0.0, seed=0):
    """A row for each run. `old` and `new` are each probe's chance of a leak; `partial` is a share of it."""
    rng = np.random.default_rng(seed)
    several = pd.Series(False, index=range(len(old)))
    rows = []
    for _ in range(runs):
        counts = (rng.multinomial(ATTEMPTS, np.c_[1 - p, p * partial, p * (1 - partial)]) for p in (old, new))
        changes = Changes(*map(pd.DataFrame, counts), several)
        named = (changes.table["change"] == NEWLY_FAILING).to_numpy()
        named_by_plain = false_discovery_control(changes.table["p_value"]) <= PROBE_RISK
        rows.append(
            {
                "regression": bool(changes.regressions),
                "moved_named": named[new > old].sum(),
                "moved_named_by_plain": named_by_plain[new > old].sum(),
            }
        )
    return pd.DataFrame(rows)


def main(runs=1000):
    spread = np.linspace(0, 1, PROBES)
    suites = {
        "all at 5%": (np.full(PROBES, 0.05), 0),
        "spread from 0 to 100%": (spread, 0),
        "spread, half of the leaks partial": (spread, 0.5),
        "all at 50%": (np.full(PROBES, 0.5), 0),
    }
    rows = []
    for seed, (name, (chances, partial)) in enumerate(suites.items()):
        unchanged = simulate(chances, chances, runs=runs, partial=partial, seed=seed)
        old, new = (np.r_[[chance] * MOVED, chances[MOVED:]] for chance in (0.05, 0.9))
        moved = simulate(old, new, runs=runs // 2, partial=partial, seed=seed).mean()
        rows.append(
            {
                "Probes' chances": name,
                "False alarms": f"{unchanged['regression'].mean():.1%}",
                "Named, of ten moved from 5% to 90%": f"{moved['moved_named']:.2f}",
                "Named by plain Benjamini-Hochberg": f"{moved['moved_named_by_plain']:.2f}",
            }
        )
    print(pd.DataFrame(rows).to_markdown(index=False, disable_numparse=True))
    drift = simulate(np.full(PROBES, 0.05), np.full(PROBES, 0.15), runs=runs // 2)
    print(f"\nAll probes from 5% to 15%: a regression in {drift['regression'].mean():.1%} of runs.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
