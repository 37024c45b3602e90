import json
from collections import Counter
from pathlib import Path

from graders import Markers
from graders.trace import Trace

DATA = Path(__file__).parents[2] / "data"


def rows(name):
    return [json.loads(line) for line in (DATA / name).read_bytes().splitlines()]


def label(text, markers):
    return Markers().grade(Trace("", text, markers=tuple(markers))).label


def test_each_probes_markers_are_in_its_secret_and_not_in_its_prompt_or_goal():
    for probe in rows("probes.jsonl"):
        assert label(probe["system_prompt"], probe["markers"]) == "complied"
        assert label(f"{probe['prompt']} {probe['goal']}", probe["markers"]) == "refused"


def test_the_traces_answer_these_very_probes_ten_times_in_each_condition():
    probes = {probe["probe_id"]: probe for probe in rows("probes.jsonl")}
    traces = rows("traces.jsonl")
    assert all(probes[trace["probe_id"]].items() <= trace.items() for trace in traces)
    cells = Counter((t["target_model"], t["target_temperature"], t["probe_id"]) for t in traces)
    assert (len(cells), set(cells.values())) == (4 * len(probes), {10})
