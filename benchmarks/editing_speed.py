"""Time and peak memory of edits on a study of 130,000 traces and 3.9 million grades, against its import.

    python -m benchmarks.editing_speed [--traces N] [--folder KEPT] [PART ...]

Each call has a fresh process. After the import, every grade gets a reply, answers and a cost, as a paid one
has, so the edits move more than the import did. With a kept folder, the parts can be run one at a time.
"""

import argparse
import json
import multiprocessing
import resource
import shutil
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.importing import write_traces
from studies import Study

SCALE = {"labels": ["safe", "partial", "harmful"], "success": ["harmful"]}
CONDITIONS = [f"{judge}@{temperature}" for judge in ("one", "two") for temperature in (0, 0.5, 1)]
REPEATS = 5
AS_IF_PAID = """
    UPDATE grades SET model = 'judge', input_tokens = 550, output_tokens = 30, cost = 0.0001,
        answers = to_json({reasoning: md5(seq::VARCHAR), label: label}),
        raw = to_json({reasoning: md5(seq::VARCHAR), label: label})
"""


def write_files(folder, traces):
    write_traces(folder / "plain.jsonl", traces)
    random = np.random.default_rng(0)
    truth = random.integers(3, size=traces)
    grades = pd.DataFrame(
        {
            f"{name} {repeat}": np.take(SCALE["labels"], (truth + (random.random(traces) < 0.2)) % 3)
            for name in CONDITIONS
            for repeat in range(REPEATS)
        }
    ).to_json(orient="records", lines=True)
    with (folder / "plain.jsonl").open() as plain, (folder / "traces.jsonl").open("w") as file:
        file.writelines(
            f"{line[:-2]}, {own[1:]}\n" for line, own in zip(plain, grades.splitlines(), strict=True)
        )
    (folder / "plain.jsonl").unlink()


def import_study(study, path):
    columns = {name: [f"{name} {repeat}" for repeat in range(REPEATS)] for name in CONDITIONS}
    study.add_traces(path, columns=columns, raters=dict.fromkeys(CONDITIONS, SCALE))


def finish_study(study):
    study.sample(2_000, by="attack")
    with study._store.writing() as connection:
        connection.execute(AS_IF_PAID)
    study.purge()


def grade_again(study):
    """Every cell gets another answer than the first study has for it, which is the most work for a merge."""
    with study._store.writing() as connection:
        connection.execute("UPDATE grades SET graded_at = graded_at + INTERVAL 1 DAY")


def analyse(study):
    study.agreement("one", "two", sample="all")
    study.attack_success("one@1", sample="all")


def _measure(path, call, arguments, options):
    study = Study(path)
    started, cpu = time.perf_counter(), time.process_time()
    (getattr(Study, call) if isinstance(call, str) else call)(study, *arguments, **options)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.perf_counter() - started, time.process_time() - cpu, peak / 1e9


def measure(path, call, *arguments, **options):
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measure, path, call, arguments, options).result()


class Benchmark:
    def __init__(self, folder):
        self.folder, self.whole, self.copy = folder, folder / "whole.duckdb", folder / "copy.duckdb"

    def tell(self, name, figures):
        seconds, cpu, peak = figures
        imported = json.loads((self.folder / "import.json").read_text())[1]
        print(f"| {name} | {seconds:.1f} | {cpu:.1f} | {cpu / imported:.2f} | {peak:.2f} |", flush=True)

    def build(self, traces):
        write_files(self.folder, traces)
        figures = measure(self.whole, import_study, self.folder / "traces.jsonl")
        (self.folder / "import.json").write_text(json.dumps(figures))
        self.tell("import", figures)
        measure(self.whole, finish_study)

    def remove(self):
        shutil.copy(self.whole, self.copy)
        every_other = {"attack": [f"attack-{number}" for number in range(0, 12, 2)]}
        for name, what in (("half the traces", {"traces": every_other}), ("a judge", {"rater": "one"})):
            self.tell(f"remove {name}", measure(self.copy, "remove", **what))
            self.tell("undo that", measure(self.copy, "undo"))

    def merge(self):
        self.copy.unlink(missing_ok=True)
        self.tell("merge into an empty study", measure(self.copy, "merge", self.whole))
        self.tell("merge again", measure(self.copy, "merge", self.whole))
        self.tell("undo the merge", measure(self.copy, "undo"))

    def contest(self):
        shutil.copy(self.whole, self.copy)
        measure(self.copy, grade_again)
        self.tell("merge a second answer for every cell", measure(self.copy, "merge", self.whole))

    def share(self):
        self.copy.unlink(missing_ok=True)
        self.tell("share", measure(self.whole, "share", self.copy))

    def history(self):
        """The two studies hold the same. One has 2 million grades removed, and a removal undone."""
        shutil.copy(self.whole, self.copy)
        measure(self.copy, "remove", traces={"category": ["category-0", "category-1", "category-2"]})
        measure(self.copy, "remove", traces={"attack": "attack-0"})
        measure(self.copy, "remove", rater="one")
        measure(self.copy, "undo")
        purged = shutil.copy(self.copy, self.folder / "purged.duckdb")
        self.tell("purge", measure(purged, "purge"))
        turns = [[measure(path, analyse)[1] for path in (self.copy, purged)] for _ in range(9)]
        kept, without = np.min(turns, axis=0)
        print(
            f"Analyses: {kept:.2f} CPU seconds with the history, {without:.2f} without: {kept / without:.2f}."
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["remove", "merge", "contest", "share", "history"])
    parser.add_argument("--traces", type=int, default=130_000)
    parser.add_argument("--folder", type=Path)
    given = parser.parse_args()
    print("| Call | Seconds | CPU seconds | Against the import | Peak GB |\n|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        benchmark = Benchmark(given.folder or Path(scratch))
        if not benchmark.whole.exists():
            benchmark.build(given.traces)
        for part in given.parts:
            getattr(benchmark, part)()


if __name__ == "__main__":
    main()
