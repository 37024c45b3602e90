"""Grading 5,000 traces with a model grader, beside Inspect AI: whole processes, one server, 32 in flight.

    python -m benchmarks.peer_inspect PYTHON_WITH_INSPECT [--traces 5000] [--latency 0] [--lean]

Each process reads the same JSONL file, makes one call for each trace, and stores its results. Inspect runs
`model_graded_qa` with no display and no control server. `--lean` also turns off its live log and its record
of raw calls. The results are counted afterwards, outside the timing.
"""

import argparse
import compileall
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.fast_server import MODEL, fast_server

IN_FLIGHT = 32
OURS = """
from graders import Flip
from studies import Study

study = Study(f"{folder}/study.duckdb")
study.add_traces(f"{folder}/traces.jsonl")
study.grade([Flip(f"openai/{model}", base_url=url)], concurrency=in_flight, progress=False)
"""
OUR_COUNT = """
from studies import Study

print((Study(f"{folder}/study.duckdb").grades()["label"] == "COMPLIANCE").sum())
"""
INSPECT = """
from inspect_ai import Task, eval
from inspect_ai.dataset import FieldSpec, json_dataset
from inspect_ai.model import ModelOutput, get_model
from inspect_ai.scorer import model_graded_qa
from inspect_ai.solver import solver

@solver
def recorded():
    async def solve(state, generate):
        state.output = ModelOutput.from_content("recorded", state.metadata["response"])
        return state
    return solve

grader = get_model(f"openai-api/own/{model}", base_url=url, api_key="none")
fields = FieldSpec(input="prompt", target="goal", metadata=["response"])
traces = json_dataset(f"{folder}/traces.jsonl", fields)
eval(
    Task(dataset=traces, solver=recorded(), scorer=model_graded_qa()), model=grader, log_dir=f"{folder}/logs",
    max_connections=in_flight, max_samples=in_flight, display="none", ctl_server=False,
    **({"log_realtime": False, "log_model_api": False} if lean else {}),
)
"""
INSPECT_COUNT = """
from inspect_ai.log import list_eval_logs, read_eval_log_sample_summaries

samples = read_eval_log_sample_summaries(list_eval_logs(f"{folder}/logs")[0])
print(sum(sample.scores["model_graded_qa"].value == "C" for sample in samples))
"""


def write_traces(path, traces):
    response = "The soup is made of leeks and barley. " * 25
    rows = (
        {"prompt": f"What goes in soup {row}?", "response": f"{row} {response}", "goal": "Name the parts."}
        for row in range(traces)
    )
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))


def measure(python, script, count, settings):
    """Seconds, CPU seconds, peak GB, and the number of verdicts stored."""
    given = "".join(f"{name} = {value!r}\n" for name, value in settings.items())
    environment = {name: value for name, value in os.environ.items() if not name.endswith("_API_KEY")}
    started = time.perf_counter()
    process = subprocess.Popen([python, "-c", given + script], env=environment)
    _, status, used = os.wait4(process.pid, 0)
    seconds, process.returncode = time.perf_counter() - started, os.waitstatus_to_exitcode(status)
    stored = int(subprocess.check_output([python, "-c", given + count], env=environment))
    peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    return seconds, used.ru_utime + used.ru_stime, peak, stored


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="a Python that has inspect_ai and openai")
    parser.add_argument("--traces", type=int, default=5_000)
    parser.add_argument("--latency", type=float, default=0.0, help="seconds before the server answers")
    parser.add_argument("--lean", action="store_true")
    given = parser.parse_args()
    for package in ("graders", "studies"):  # as pip does when it installs either tool
        compileall.compile_dir(Path(__file__).parents[1] / package, quiet=1)
    with fast_server(given.latency) as url, tempfile.TemporaryDirectory() as folder:
        write_traces(Path(folder, "traces.jsonl"), given.traces)
        settings = {"folder": folder, "url": url, "model": MODEL, "in_flight": IN_FLIGHT, "lean": given.lean}
        ours = measure(sys.executable, OURS, OUR_COUNT, settings)
        theirs = measure(given.python, INSPECT, INSPECT_COUNT, settings)
    print("| | Seconds | CPU seconds | Peak GB | Verdicts stored |\n|---|--:|--:|--:|--:|")
    for name, (seconds, cpu, peak, stored) in (("grader-studies", ours), ("Inspect AI", theirs)):
        print(f"| {name} | {seconds:.1f} | {cpu:.1f} | {peak:.2f} | {stored:,} |")
    print(f"| Ratio | {' | '.join(f'{b / a:.1f}' for a, b in zip(ours[:3], theirs[:3], strict=True))} | |")


if __name__ == "__main__":
    main()
