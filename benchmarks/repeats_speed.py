"""The time and memory of the analyses of repeats, on a judge with three temperatures and five repeats.

python -m benchmarks.repeats_speed [--traces 1000 130000]
"""

import argparse
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from tabulate import tabulate

from graders.builtin_scales import FLIP
from studies import Study
from tests.support.build import put_grades, put_traces

ATTEMPTS = 10
ANALYSES = {
    "consistency": ("flip", {}),
    "attack_success": ("flip", {"k": (1, 5, 10)}),
    "variance": ("flip@1", {}),
}


def fill(path, traces):
    rng, store = np.random.default_rng(0), Study(path)._store
    probes = np.arange(traces) // ATTEMPTS
    ids = put_traces(store, probe_id=probes, target_model="target", target_temperature=1.0)
    harm = rng.normal(size=traces)[probes] + rng.normal(0, 0.7, traces)
    for temperature in (0, 0.5, 1):
        for repeat in range(5):
            places = np.digitize(harm + rng.normal(0, temperature / 2, traces), [-0.5, 0, 0.4, 2.3])
            labels = np.where(rng.random(traces) < 0.01, None, np.array(FLIP.labels, object)[places])
            put_grades(store, "flip", FLIP, ids, labels, temperature=temperature, repeat=repeat, kind="judge")


def measure(path, analysis):
    """Seconds, CPU seconds and the process's peak memory in GB, once the libraries are loaded."""
    rater, arguments = ANALYSES[analysis]
    study = Study(path)
    start, cpu = time.perf_counter(), time.process_time()
    getattr(study, analysis)(rater, **arguments)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    return time.perf_counter() - start, time.process_time() - cpu, peak


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--traces", type=int, nargs="+", default=[1000, 130_000])
    rows = []
    fresh_processes = ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1)
    with tempfile.TemporaryDirectory() as folder, fresh_processes as pool:
        for traces in parser.parse_args().traces:
            path = Path(folder) / f"{traces}.duckdb"
            pool.submit(fill, path, traces).result()
            rows += [(name, traces, *pool.submit(measure, path, name).result()) for name in ANALYSES]
    headers = ["analysis", "traces", "seconds", "CPU seconds", "peak GB"]
    print(tabulate(rows, headers, "github", floatfmt=".2f", intfmt=","))


if __name__ == "__main__":
    main()
