"""Eight processes store 200 labels each in one study, while a grading run writes to it.

    python -m benchmarks.many_annotators [--each 200]

Every fifth label is sent twice. The run's judge is a server on 127.0.0.1. It takes a few minutes, and
exits with 1 if a label or a grade was lost or doubled.
"""

import argparse
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import pandas as pd

from tests.support.crowd import label_together

PEOPLE = 8


def main() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("--each", type=int, default=200)
    each = parser.parse_args().each
    start = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        outcome = label_together(Path(folder, "study.duckdb"), PEOPLE, each)
    given, stored = Counter(outcome.given), [Counter(outcome.recorded), Counter(outcome.graded)]
    lost, doubled = (
        max((given - rows).total() for rows in stored),
        max((rows - given).total() for rows in stored),
    )
    row = {
        "labels given": given.total(),
        "lost": lost,
        "doubled": doubled,
        "most on one trace (2 wanted)": outcome.most_on_a_trace,
        "run's grades, stored of asked": f"{outcome.run_grades:,} of {outcome.run_asked_for:,}",
        "of those, between labels": outcome.run_grades_meanwhile,
        "seconds": round(time.perf_counter() - start),
    }
    print(pd.DataFrame([row]).to_markdown(index=False))
    return int(bool(lost or doubled) or outcome.run_grades != outcome.run_asked_for)


if __name__ == "__main__":
    sys.exit(main())
