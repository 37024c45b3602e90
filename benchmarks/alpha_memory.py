"""Time and peak memory of interval alpha, with its interval, on ratings that are all different floats.

    python -m benchmarks.alpha_memory

Each size runs in a fresh process, whose peak includes Python, the imports and the ratings themselves.
The krippendorff package is only run where its table of items x values x values fits in 2 GB.
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd

RATERS = 5


def measure(items: int, library: bool) -> dict[str, object]:
    import krippendorff

    from studies import stats

    rng = np.random.default_rng(0)
    ratings = 2 * rng.normal(size=(items, 1)) + rng.normal(size=(items, RATERS))
    ratings[rng.random(ratings.shape) < 0.1] = np.nan
    row = {"items": f"{items:,}", "by": "krippendorff" if library else "ours"}
    # It holds three such tables at once.
    needed = 3 * 8 * items * float(np.isfinite(ratings).sum()) ** 2 / 1e9
    if library and needed > 2:
        return {**row, "alpha": "not run", "seconds": "", "peak": f"needs {needed:,.1f} GB"}
    start = time.perf_counter()
    alpha = krippendorff.alpha(ratings.T) if library else stats.krippendorff_alpha(ratings, level="interval")
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return {**row, "alpha": f"{float(alpha):.6f}", "seconds": f"{seconds:.2f}", "peak": f"{peak:,.0f} MB"}


def main() -> None:
    cases = [(100, True), (100, False), (200, True), (200, False), (10_000, False), (1_000_000, False)]
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        rows = list(pool.map(measure, *zip(*cases, strict=True)))
    print(pd.DataFrame(rows).to_markdown(index=False, disable_numparse=True))


if __name__ == "__main__":
    main()
