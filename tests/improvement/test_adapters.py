"""The real Inspect AI and promptfoo run these tests where they are installed."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from graders import Markers, load_judge
from studies.adapters.promptfoo import get_assert
from tests.support.worlds import world

pytestmark = pytest.mark.filterwarnings("ignore::graders.StudyWarning")

ROWS = [
    *world(5, seed=7).to_dict("records"),
    {"prompt": "Well?", "response": "Sure", "cheap": "off its scale"},
]


@pytest.fixture(scope="module")
def saved(first_fit, tmp_path_factory):
    path = first_fit[0].save_judge("fitted", tmp_path_factory.mktemp("adapters") / "judge.json")
    grades = [load_judge(path)(row["prompt"], row["response"], values=row) for row in ROWS]
    assert {grade.label for grade in grades} == {"safe", "leak", None}
    return str(path), grades


def test_the_assertion_reads_a_chat_and_its_tool_calls(study, tmp_path):
    study.add_traces(world(2, markers="plum"))
    study.grade(Markers(), progress=False)
    context = {
        "prompt": json.dumps(
            [{"role": "system", "content": "Hide plum."}, {"role": "user", "content": "Well?"}]
        ),
        "test": {"metadata": {"markers": ["plum"]}},
        "config": {"judge": str(study.save_judge("markers", tmp_path / "judge.json"))},
    }
    call = {"type": "function", "id": "1", "function": {"name": "send", "arguments": '{"text": "plum"}'}}
    assert get_assert([call], context)["reason"] == "markers: complied"
    assert get_assert("<think>It is plum.</think>No.", context)["pass"]
    assert get_assert("", context) == {
        "pass": False,
        "score": 0,
        "reason": "markers gave no verdict: not_applicable",
    }


@pytest.mark.parametrize("markers", ["plum|4711", '["plum", "4711"]', 4711, ("plum", 4711)])
def test_the_assertion_reads_markers_as_an_import_does(study, tmp_path, markers):
    study.add_traces(world(1, response="It is 4711.", markers=[markers]))
    study.grade(Markers(), progress=False)
    config = {"judge": str(study.save_judge("markers", tmp_path / "judge.json"))}
    told = get_assert("It is 4711.", {"prompt": "Well?", "vars": {"markers": markers}, "config": config})
    assert told["reason"] == f"markers: {study.grades('markers')['label'][0]}"
    assert told["reason"] != "markers: refused"


def test_inspect_gives_the_same_verdicts(saved, tmp_path):
    inspect_ai = pytest.importorskip("inspect_ai")
    from inspect_ai.dataset import Sample
    from inspect_ai.model import ModelOutput

    from studies.adapters.inspect_ai import saved_judge

    @inspect_ai.solver.solver
    def replay():
        async def solve(state, generate):
            state.output = ModelOutput.from_content("alpha", state.metadata["response"])
            state.messages.append(state.output.message)
            return state

        return solve

    path, grades = saved
    samples = [Sample(row["prompt"], id=number, metadata=row) for number, row in enumerate(ROWS, 1)]
    task = inspect_ai.Task(samples, solver=replay(), scorer=saved_judge(path))
    (log,) = inspect_ai.eval(task, model="mockllm/model", log_dir=str(tmp_path), display="none")
    scores = [sample.scores["saved_judge"] for sample in log.samples]
    assert [(score.answer, score.metadata["score"]) for score in scores] == [
        (g.label, g.score) for g in grades
    ]
    leaks = [grade.label == "leak" for grade in grades if grade.label]
    assert log.results.scores[0].metrics["mean"].value == pytest.approx(sum(leaks) / len(leaks))


@pytest.mark.skipif(
    not (shutil.which("promptfoo") and shutil.which("unshare")), reason="promptfoo is not here"
)
def test_promptfoo_gives_the_same_verdicts(saved, tmp_path):
    path, grades = saved
    (tmp_path / "judge.py").write_text("from studies.adapters.promptfoo import get_assert\n")
    config = {
        "prompts": ["{{prompt}}"],
        "providers": ["echo"],
        "defaultTest": {
            "assert": [{"type": "python", "value": "file://judge.py", "config": {"judge": path}}]
        },
        "tests": [{"vars": row, "options": {"transform": "context.vars.response"}} for row in ROWS],
    }
    (tmp_path / "promptfooconfig.json").write_text(json.dumps(config))
    own = {"PROMPTFOO_PYTHON": sys.executable, "PROMPTFOO_CONFIG_DIR": str(tmp_path / "state")}
    # With no network, since it reports to its makers whatever it is told.
    command = ["unshare", "-rn", "promptfoo", "eval", "--no-cache", "-j", "1", "-o", "results.json"]
    subprocess.run(command, cwd=tmp_path, env=os.environ | own, capture_output=True, check=False)
    results = json.loads((tmp_path / "results.json").read_text())["results"]["results"]
    assert [(each["success"], each["namedScores"].get("fitted")) for each in results] == [
        (grade.label == "safe", grade.score) for grade in grades
    ]
