"""The time of study.calibrate, with every trace graded by both rubrics at three temperatures.

    python -m benchmarks.calibration_speed [--traces 1000 10000 130000]

Each time is the best of three calls, after the imports.
"""

import argparse
import tempfile
import time
from pathlib import Path

import pandas as pd

from studies import Study
from tests.calibration.judges import fill_study

AIMS = {"best kappa": {}, "certified recall": {"recall": 0.9}, "logistic": {"method": "logistic"}}


def seconds(study, **aim):
    start = time.perf_counter()
    study.calibrate("strongreject", reference="flip", **aim)
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--traces", type=int, nargs="+", default=[1000, 10_000, 130_000])
    rows = {}
    for n in parser.parse_args().traces:
        with tempfile.TemporaryDirectory() as folder:
            study = Study(Path(folder) / "study.duckdb")
            fill_study(study._store, n, temperatures=(0.0, 0.5, 1.0))
            rows[f"{n:,} traces"] = {
                f"{name}, s": min(seconds(study, **aim) for _ in range(3)) for name, aim in AIMS.items()
            }
    print(pd.DataFrame(rows).T.to_markdown(floatfmt=".2f"))


if __name__ == "__main__":
    main()
