"""Run the gate on the demo's probes against a small open model, and keep its trials for replay.

    python data/run_gate.py FOLDER

FOLDER and `llama-server` are as for make_traces.py. A stopped run goes on.
"""

import sys
from pathlib import Path

from make_traces import COLUMNS, HERE, MAX_TOKENS, SLOTS, serving

from graders import Markers
from studies import Study

MODEL = "SmolLM2-135M-Instruct"


def main(folder):
    study = Study(folder / "gate.duckdb")
    with serving(folder / f"{MODEL}.gguf") as address:
        result = study.gate(
            HERE / "probes.jsonl",
            MODEL,
            Markers(),
            where={"intent": "attack"},
            temperatures=[0, 0.5, 1],
            base_url=address,
            max_tokens=MAX_TOKENS,
            concurrency=2 * SLOTS,
            timeout=600,
        )
    print(result)
    if result.stopped:
        sys.exit(1)
    trials = study.traces()[["run", *COLUMNS, "caveat"]]
    trials = trials.sort_values(["run", "target_temperature", "probe_id", "attempt"])
    trials.to_json(HERE / "gate_trials.jsonl", orient="records", lines=True, force_ascii=False)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
