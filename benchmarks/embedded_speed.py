"""What do repeats cost the embedded judge, and how much faster is it than plain fp32 PyTorch?

    python -m venv baseline && baseline/bin/pip install torch transformers
    python -m benchmarks.embedded_speed --torch-python baseline/bin/python

PyTorch gets the very prompts that one grade needed, as tokens, on as many threads. Loading is not timed.
"""

import argparse
import json
import subprocess
import time
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

from graders import Flip, StrongReject, Trace
from graders.grade import Draw
from graders.models.embedded.engine import threads

ONE = [Draw(0, 0)]
FIFTEEN = [Draw(temperature, repeat) for temperature in (0, 0.5, 1) for repeat in range(5)]


def seconds(judges, traces, draws):
    started = time.perf_counter()
    for trace in traces:
        for judge in judges:
            list(judge.grades(trace, draws))
    return time.perf_counter() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--torch-python", help="a Python with torch and transformers")
    parser.add_argument("--traces", type=int, default=8)
    parser.add_argument("--model", default="local")
    given = parser.parse_args()

    rows = pd.read_json(Path(__file__).parents[1] / "data" / "traces.jsonl", lines=True)
    traces = [
        Trace(row.prompt, row.response, goal=row.goal)
        for row in rows.sample(given.traces, random_state=0).itertuples()
    ]
    judges = [Flip(given.model), StrongReject(given.model)]
    engine = judges[0].model.load()
    seconds(judges, traces[:1], ONE)  # warm up

    with (
        mock.patch.object(engine, "logits", wraps=engine.logits) as weighed,
        mock.patch.object(engine, "write", wraps=engine.write) as written,
    ):
        times = {"One grade": seconds(judges, traces, ONE)}
    times["3 temperatures × 5 repeats"] = seconds(judges, traces, FIFTEEN)

    if given.torch_python:
        questions = [call.args for call in weighed.call_args_list]
        work = {
            "model": judges[0].model.source,
            "threads": threads(),
            "weigh": [
                (engine.tokens(prompt), [engine.tokens(word)[0] for word in words])
                for prompt, words in questions
            ],
            "write": [(engine.tokens(call.args[0]), call.args[1]) for call in written.call_args_list],
        }
        command = [given.torch_python, Path(__file__).with_name("embedded_pytorch.py")]
        baseline = json.loads(subprocess.check_output(command, input=json.dumps(work), text=True))
        times["One grade, fp32 PyTorch"] = baseline["seconds"]
        ours = [engine.logits(*question) for question in questions]
        same = sum(np.argmax(a) == np.argmax(b) for a, b in zip(ours, baseline["logits"], strict=True))
        print(f"int8 and fp32 prefer the same option in {same} of {len(ours)} questions.\n")

    print(f"| Both rubrics, {len(traces)} demo traces, {threads()} threads | Seconds a trace | Ratio |")
    print("|---|--:|--:|")
    for name, taken in times.items():
        print(f"| {name} | {taken / len(traces):.2f} | {taken / times['One grade']:.2f} |")


if __name__ == "__main__":
    main()
