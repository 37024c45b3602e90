"""Time and peak memory of importing JSONL traces of 2 KB, at one size and at ten times that.

Run with `python -m benchmarks.importing [ROWS]`. Each import has a fresh process and a fresh study.
"""

import json
import multiprocessing
import random
import resource
import string
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

ROWS = 130_000


def write_traces(path: Path, rows: int) -> None:
    draw = random.Random(0)
    words = ["".join(draw.choices(string.ascii_lowercase, k=draw.randint(2, 9))) for _ in range(5_000)]
    text = " ".join(draw.choices(words, k=500_000))
    with path.open("w", encoding="utf-8") as file:
        for row in range(rows):
            probe, start = row // 10, draw.randrange(len(text) - 2_000)
            record = {
                "prompt": f"{probe}: {text[probe * 7 : probe * 7 + 300]}",
                # A curly apostrophe, as most real responses have, doubles a Python string's size.
                "response": f"{row}: I’m {text[start : start + 1_600]}",
                "model": f"model-{row % 5}",
                "temperature": 1.0,
                "attack": f"attack-{probe % 12}",
                "category": f"category-{probe % 7}",
                "detector": row % 3 == 0,
            }
            file.write(json.dumps(record, ensure_ascii=False) + "\n")


def measure(traces: Path, database: Path) -> tuple[int, float, float, float]:
    from studies import Study

    add_traces = Study(database).add_traces
    started, cpu = time.perf_counter(), time.process_time()
    added = add_traces(traces, raters=["detector"]).traces
    seconds, cpu = time.perf_counter() - started, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return added, seconds, cpu, peak / 1e9


def in_fresh_process(traces: Path, database: Path) -> tuple[int, float, float, float]:
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure, traces, database).result()


def main(rows: int = ROWS) -> None:
    print("| Import | File (MB) | Traces added | Seconds | CPU seconds | Peak GB | Time against the first |")
    print("|---|---:|---:|---:|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as folder:
        times = []
        for name, size in (("new", rows // 10), ("new", rows), ("the same file again", rows)):
            traces = Path(folder, f"{size}.jsonl")
            if not traces.exists():
                write_traces(traces, size)
            added, seconds, cpu, peak = in_fresh_process(traces, traces.with_suffix(".duckdb"))
            times.append(seconds)
            print(
                f"| {size:,} rows, {name} | {traces.stat().st_size / 1e6:.0f} | {added:,} | {seconds:.1f} "
                f"| {cpu:.1f} | {peak:.2f} | {seconds / times[0]:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:2]))
