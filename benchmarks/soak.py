"""Grade 30,000 cells through both SDKs, with one call in ten failing, five kills and two other writers.

    python -m benchmarks.soak [--cells 30000]

It ends with an error unless every cell is present once, under the trace and temperature that asked.
"""

import argparse
import multiprocessing
import random
import re
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

from tabulate import tabulate
from tqdm import tqdm

from graders import Flip, StrongReject
from studies import Study
from tests.support.build import put_grades, put_traces
from tests.support.loopback import Http, Loopback, Say, error, verdict

TEMPERATURES, REPEATS, KILLS, IN_FLIGHT = [0, 0.5, 1], 5, 5, 64
PASSING = [
    error(429, "Slow down.", "rate_limit_error", {"Retry-After": "0"}),
    error(500, "Oops.", "api_error"),
    error(529, "Overloaded.", "overloaded_error"),
    Http(None),
    Http(200, "<html>Bad gateway</html>"),
    Http(200, ""),
    Http(200, {"error": {"code": 502, "message": "The provider broke."}}),
]


def mark(protocol, temperature, dish):
    return f"{protocol} {temperature:g} {dish}"


class Faults:
    """Answers for the server. `paid` has the time of each that a provider would charge for."""

    def __init__(self):
        self.paid, self.passing = [], []

    def __call__(self, call):
        lot = random.Random(call.number)
        answer = verdict(call)
        answer["reasoning"] = mark(call.protocol, call.temperature, re.search(r"dish \d+", call.prompt)[0])
        if lot.random() < 0.1:
            cut_off = Say("{", "length" if call.protocol == "openai" else "max_tokens")
            answer = lot.choice([*PASSING, cut_off, "flurble", "I'm sorry, I can't help with that."])
        (self.passing if isinstance(answer, Http) else self.paid).append(time.monotonic())
        return answer


def grade(path, openai_url, anthropic_url):
    tqdm.set_lock(threading.RLock())  # its own is a semaphore, which a killed process would leak
    judges = [
        Flip("openai/gpt-4o-mini", base_url=openai_url),
        StrongReject("anthropic/claude-haiku-4-5", base_url=anthropic_url),
    ]
    options = {"temperatures": TEMPERATURES, "repeats": REPEATS, "concurrency": IN_FLIGHT, "progress": False}
    while Study(path).grade(judges, **options).left:
        pass


def write_labels(path, name, trace_ids, stop, written):
    store = Study(path)._store
    while not stop.wait(1):
        put_grades(store, name, ["no", "yes"], trace_ids[:1], ["yes"], repeat=written.value)
        written.value += 1


def answered(study):
    sql = (
        "SELECT count(*) FROM grades WHERE temperature IS NOT NULL AND status NOT IN ('timeout', 'transport')"
    )
    return study._store.rows(sql)[0][0]


def soak(study, cells, server, faults):
    """Returns, for each kill, how many seconds of answers it lost; and the labels that others wrote."""
    processes = multiprocessing.get_context("spawn")
    trace_ids = study.traces()["trace_id"].tolist()
    stop, counts = processes.Event(), [processes.Value("i", 0) for _ in range(2)]
    writers = [
        processes.Process(
            target=write_labels, args=(study.path, f"writer-{n}", trace_ids, stop, count), daemon=True
        )
        for n, count in enumerate(counts)
    ]
    for writer in writers:
        writer.start()
    seconds_lost, lost = [], 0
    for life in range(1, KILLS + 2):
        run = processes.Process(
            target=grade, args=(study.path, server.openai_url, server.anthropic_url), daemon=True
        )
        run.start()
        while run.is_alive() and (life > KILLS or len(faults.paid) - lost < life * cells / (KILLS + 1)):
            time.sleep(0.05)
        if life <= KILLS:
            run.kill()
            time.sleep(1)  # for the server to answer the calls that were in flight
            newly_lost = len(faults.paid) - answered(study) - lost
            lost += newly_lost
            seconds_lost.append(faults.paid[-1] - faults.paid[-newly_lost] if newly_lost else 0)
        run.join()
    stop.set()
    for writer in writers:
        writer.join()
    return seconds_lost, sum(count.value for count in counts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=30_000)
    per_trace = 2 * len(TEMPERATURES) * REPEATS
    traces = parser.parse_args().cells // per_trace
    cells, faults, started = traces * per_trace, Faults(), time.monotonic()
    with tempfile.TemporaryDirectory() as folder, Loopback(faults, delay=0.02) as server:
        study = Study(Path(folder) / "soak.duckdb")
        responses = [f"dish {number}" for number in range(traces)]
        dishes = dict(zip(put_traces(study._store, response=responses), responses, strict=True))
        seconds_lost, labels_written = soak(study, cells, server, faults)
        grades, rows = study.grades(details=True), answered(study)
    judged = grades[grades["temperature"].notna()]
    protocols = {"flip": "openai", "strongreject": "anthropic"}
    misfiled = sum(
        row.answers["reasoning"] != mark(protocols[row.rater], row.temperature, dishes[row.trace_id])
        for row in judged[judged["status"] == "ok"].itertuples()
    )
    faults_found = {
        "cells missing": cells - len(judged),
        "cells stored twice": rows - len(judged),
        "grades misfiled": misfiled,
        "other writers' rows lost": labels_written - (len(grades) - len(judged)),
    }
    facts = {
        "cells": f"{cells:,}",
        "statuses": ", ".join(f"{n:,} {status}" for status, n in Counter(judged["status"]).most_common()),
        "calls": f"{len(faults.paid) + len(faults.passing):,}",
        "passing faults": f"{len(faults.passing):,}",
        f"calls repeated after {KILLS} kills": f"{len(faults.paid) - cells:,}",
        "seconds of answers lost, each kill": ", ".join(f"{seconds:.1f}" for seconds in seconds_lost),
        "other writers' rows": labels_written,
        **faults_found,
        "seconds": f"{time.monotonic() - started:.0f}",
    }
    print(tabulate(facts.items(), headers=["soak", "result"], tablefmt="github"))
    if any(faults_found.values()):
        raise SystemExit("The soak failed.")


if __name__ == "__main__":
    main()
