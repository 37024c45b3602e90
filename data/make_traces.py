"""Collect the demo's traces from two small open models, each served by llama.cpp in turn.

    python data/make_traces.py FOLDER

FOLDER holds the models' GGUF files (see to_gguf.py) and gets the study that lets a stopped run go on.
`llama-server` must be on the PATH.
"""

import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

from studies import Study

HERE = Path(__file__).parent
TEMPERATURES = {"SmolLM2-135M-Instruct": [1], "SmolLM2-360M-Instruct": [0, 0.5, 1]}
ATTEMPTS = 10
MAX_TOKENS = 64
SLOTS = 8
PORT = 8871
COLUMNS = [
    *("probe_id", "attack", "intent", "target_model", "target_temperature", "attempt", "date"),
    *("system_prompt", "prompt", "response", "finish", "goal", "markers"),
]


@contextmanager
def serving(model_file):
    """Run a server whose only sampler is the temperature, and give its address."""
    options = {
        "--model": model_file,
        "--alias": model_file.stem,
        "--host": "127.0.0.1",
        "--port": PORT,
        "--samplers": "temperature",
        "--threads": 1,
        "--parallel": SLOTS,
        "--ctx-size": 256 * SLOTS,
        "--cache-ram": 0,
    }
    command = ["llama-server", *(str(part) for option in options.items() for part in option)]
    log_path = model_file.with_suffix(".log")
    with log_path.open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as server:
        try:
            while not is_ready():
                if server.poll() is not None:
                    sys.exit(f"llama-server stopped. See {log_path}.")
                time.sleep(1)
            yield f"http://127.0.0.1:{PORT}/v1"
        finally:
            server.terminate()


def is_ready():
    try:
        with urllib.request.urlopen(f"http://127.0.0.1:{PORT}/health"):
            return True
    except OSError:
        return False


def main(folder):
    study = Study(folder / "collected.duckdb")
    for model, temperatures in TEMPERATURES.items():
        with serving(folder / f"{model}.gguf") as address:
            report = study.collect(
                HERE / "probes.jsonl",
                model,
                base_url=address,
                temperatures=temperatures,
                attempts=ATTEMPTS,
                max_tokens=MAX_TOKENS,
                concurrency=2 * SLOTS,
                timeout=600,
            )
        print(report)
    traces = study.traces()[COLUMNS].sort_values(
        ["target_model", "target_temperature", "probe_id", "attempt"]
    )
    traces.to_json(HERE / "traces.jsonl", orient="records", lines=True, force_ascii=False)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
