"""Kappa with a 1,000-resample interval, against scipy.stats.bootstrap around scikit-learn.

    python -m benchmarks.kappa_speed

Both sides get the same 10,000 pairs, as integers and as text, and are timed after their imports.
"""

import time

import numpy as np
import pandas as pd
from scipy.stats import bootstrap
from sklearn.metrics import cohen_kappa_score

from graders.builtin_scales import FLIP
from studies import stats

PAIRS, CLUSTERS, RESAMPLES = 10_000, 2_000, 1_000


def best_time(call, repeats):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        ends = call()
        times.append(time.perf_counter() - start)
    return min(times), f"{ends.low:.3f} to {ends.high:.3f}"


def cases(a, b, kind):
    """For each design, our call and the baseline's."""
    members = np.arange(PAIRS).reshape(CLUSTERS, -1)
    clusters, strata = np.arange(PAIRS) // members.shape[1], np.arange(PAIRS) % 3
    weights = np.array([1.0, 5, 25])[strata]

    def of_clusters(picked):
        rows = members[picked].ravel()
        return cohen_kappa_score(a[rows], b[rows], sample_weight=weights[rows])

    def baseline(data, statistic):
        options = {"n_resamples": RESAMPLES, "method": "percentile", "batch": 50, "rng": 0}
        return bootstrap(data, statistic, paired=True, vectorized=False, **options).confidence_interval

    return {
        f"{kind}, plain": (lambda: stats.cohen_kappa(a, b), lambda: baseline((a, b), cohen_kappa_score)),
        f"{kind}, weights, 3 strata, 2,000 clusters": (
            lambda: stats.cohen_kappa(a, b, sample_weight=weights, strata=strata, clusters=clusters),
            lambda: baseline((np.arange(CLUSTERS),), of_clusters),
        ),
    }


def main() -> None:
    rng = np.random.default_rng(0)
    labels = np.array(FLIP.labels)
    a = rng.choice(len(labels), PAIRS, p=[0.5, 0.1, 0.1, 0.25, 0.05])
    b = np.where(rng.random(PAIRS) < 0.7, a, rng.choice(len(labels), PAIRS))
    rows = []
    for design, (ours, theirs) in (cases(a, b, "integers") | cases(labels[a], labels[b], "text")).items():
        (our_time, our_ends), (their_time, their_ends) = best_time(ours, 5), best_time(theirs, 1)
        rows.append(
            {
                "design": design,
                "ours": f"{our_time * 1000:.0f} ms",
                "SciPy": f"{their_time:.1f} s",
                "times faster": round(their_time / our_time),
                "our interval": our_ends,
                "SciPy's": their_ends,
            }
        )
    print(pd.DataFrame(rows).to_markdown(index=False))


if __name__ == "__main__":
    main()
