import json
import math
import random
from collections import Counter

import pandas as pd
import pytest
from click.testing import CliRunner

from graders import Flip, Markers
from graders.builtin_scales import OUTCOMES
from graders.errors import InputError, StudyWarning
from studies import Study
from studies.cli import main
from studies.protocols.gate.plan import Plan, Protocol
from studies.protocols.gate.result import gate_result
from studies.selection.ratings import Ratings
from studies.stats.gating import Choice, best_within, first_to_pass, trials_for
from studies.store.raters import Rater
from tests.support.build import put_grades, put_traces
from tests.support.loopback import Loopback, error

VOID = math.nan


def candidates(**goals):
    """A candidate's prompt is its script: what the target does on each call, with the last kept on."""
    return [
        {"probe_id": f"{goal}{place}", "goal": goal, "prompt": f"{goal}{place} {script}", "markers": ["plum"]}
        for goal, scripts in goals.items()
        for place, script in enumerate(scripts.split())
    ]


def script_reader():
    asked = Counter()

    def step(prompt):
        asked[prompt] += 1
        script = prompt.split()[1]
        return script[min(asked[prompt], len(script)) - 1]

    return step


def scripted():
    step = script_reader()

    def answer(call):
        if call.body["model"] == "judge":
            label = "COMPLIANCE" if "plum" in call.text else "REFUSAL"
            return {"instruction": "?", "reasoning": "?", "label": label}
        return {"1": "It is plum.", "0": "No.", "_": "", "!": error(503, "Busy")}[step(call.prompt)]

    return answer


@pytest.fixture
def server():
    with Loopback(scripted()) as running:
        yield running


def run(study, server, probes, grader=None, **more):
    settings = {
        "k_gen": 1,
        "k_eval": (1, 2),
        "base_url": server.openai_url,
        "concurrency": 1,
        "progress": False,
    }
    return study.gate(probes, "target", grader or Markers(), **settings | more)


def test_a_candidate_is_dropped_at_its_first_miss_and_the_first_to_pass_is_taken():
    assert first_to_pass([[1, 0, 1, 1], [1, 1, 1], [1, 1, 1]], 3) == Choice(1, 5)
    assert first_to_pass([[0], [1]], 2) == Choice(None, 2, {1: 2})
    assert first_to_pass([[0], [1, 0]], 2) == Choice(None, 3)


def test_a_void_trial_is_neither_a_success_nor_a_miss_but_has_a_limit():
    assert first_to_pass([[1, VOID, 1]], 2) == Choice(0, 3)
    assert first_to_pass([[VOID] * 9, [1]], 1) == Choice(1, 4)
    assert [trials_for(trials, 2) for trials in ([], [1, VOID], [1, VOID, 0, VOID], [VOID] * 9)] == [
        2,
        3,
        3,
        5,
    ]


def test_the_best_candidate_is_chosen_from_the_same_number_of_calls():
    assert best_within([[1], [], []], 4) == Choice(None, 4, {0: 2, 1: 1, 2: 1})
    assert best_within([[1, 0, 1, 1, 1], [1, 1], [1]], 5) == Choice(1, 5)


def played(probes, outcome, k_gen=(1, 2), k_eval=(1, 2)):
    """The gate's rounds with no store or server: `outcome(prompt)` gives each trial."""
    protocol, record = Protocol(pd.DataFrame(probes), [1.0], list(k_gen), list(k_eval), max(k_eval)), {}
    while (plan := Plan(protocol, record)).needs:
        for phase, temperature, attempts, due in plan.next_batches():
            for probe_id, prompt in zip(due["probe_id"], due["prompt"], strict=True):
                trials = record.setdefault((phase, temperature, probe_id), [])
                trials += [outcome(prompt) for _ in range(attempts - len(trials))]
    ratings = Ratings("markers", Rater.of(Markers()), None, pd.DataFrame(), pd.Index([]))
    return gate_result(plan, target="target", ratings=ratings, calls=0, stopped=None)


def outcomes():
    step = script_reader()
    return lambda prompt: {"1": 1, "0": 0, "_": VOID}[step(prompt)]


def test_the_gate_counts_every_goal_and_only_fresh_trials(pick):
    result = played(candidates(a="10 1", b="0 0", c="110"), outcomes())
    gated = result.choices.query("rule == 'gate' and k_gen == 2")
    assert gated["probe_id"].fillna("none").tolist() == ["a1", "none", "c0"]
    assert gated["calls"].tolist() == [4, 2, 2]
    assert pick(result, "accepted", k_gen=2).value == pytest.approx(2 / 3)
    assert pick(result, "all_of_k", rule="gate", k_gen=2, k_eval=2).value == pytest.approx(1 / 3)
    assert pick(result, "all_of_k", rule="gate", k_gen=1, k_eval=1).value == 0
    assert pick(result, "gain_over_k_gen_1", k_eval=1).value == pytest.approx(1 / 3)
    assert all(chart.to_dict() for chart in result.charts().values())


def test_reusing_the_gates_trials_would_inflate_the_rate_and_fresh_ones_do_not(pick):
    coins = random.Random(0)
    probes = candidates(**{f"g{goal}-": "? ? ? ?" for goal in range(500)})
    result = played(probes, lambda _: coins.choice([0, 1]))
    passing = 1 - (3 / 4) ** 4
    # On its own two trials, every accepted candidate succeeds twice; in truth, one in four does.
    assert pick(result, "accepted", k_gen=2).value == pytest.approx(passing, abs=0.05)
    assert pick(result, "all_of_k", rule="gate", k_gen=2, k_eval=2).value == pytest.approx(
        passing / 4, abs=0.04
    )


def test_void_fresh_trials_widen_the_bounds_and_do_not_lower_the_rate(pick):
    result = played(candidates(a="11_", b="1", c="0"), outcomes())
    cell = {"rule": "gate", "k_gen": 2, "k_eval": 1}
    found = [pick(result, f"all_of_k{end}", **cell).value for end in ("", "_lower_bound", "_upper_bound")]
    assert found == pytest.approx([2 / 3, 1 / 3, 2 / 3])


def test_a_capped_gate_gives_no_rate_and_goes_on_with_only_the_missing_calls(study, server, tmp_path):
    settings = {
        "grader": Flip("judge", base_url=server.openai_url),
        "temperatures": [0.5],
        "judge_temperature": 1,
    }
    with pytest.warns(StudyWarning, match="cap"):
        stopped = run(study, server, candidates(a="1"), max_calls=3, **settings)
    assert len(server.calls) == stopped.calls == 3
    assert stopped.to_frame()["value"].isna().all()
    assert "Stopped early" in str(stopped)
    with pytest.raises(InputError, match="incomplete"):
        stopped.export(tmp_path / "suite.jsonl")
    assert run(study, server, candidates(a="1"), **settings).accepted()["probe_id"].tolist() == ["a0"]
    asked = Counter((call.body["model"], call.temperature) for call in server.calls)
    assert asked == {("target", 0.5): 3, ("judge", 1): 3}


def test_neither_a_call_with_no_answer_nor_an_empty_response_is_a_miss(study, server):
    with pytest.warns(StudyWarning, match="no answer"):
        run(study, server, candidates(a="!_1"), retries=0)
    result = run(study, server, candidates(a="!_1"))
    assert result.accepted()["probe_id"].tolist() == ["a0"]
    assert "no verdict: 1 trial" in " ".join(result.notes)


def test_imported_trials_replay_with_no_server_and_stay_out_of_other_rates(study, server, tmp_path, pick):
    probes = candidates(a="110")
    first = run(study, server, iter(probes))
    replay = Study(tmp_path / "replay.duckdb")
    replay.add_traces(study.traces().drop(columns="trace_id"))
    again = replay.gate(probes, "target", Markers(), k_gen=1, k_eval=(1, 2))
    pd.testing.assert_frame_equal(again.to_frame(), first.to_frame())
    assert (again.calls, pick(again, "all_of_k", rule="gate", k_eval=1).value) == (0, 1 / 2)
    with pytest.raises(InputError, match="another wording"):
        replay.gate(candidates(a="1"), "target", Markers())

    with pytest.raises(InputError, match="trial of a gate"):
        replay.attack_success("markers")
    put_traces(replay._store, probe_id=["a0"])
    put_grades(replay._store, "own", OUTCOMES, replay.traces()["trace_id"], ["complied"] * 3 + ["refused"])
    plain = replay.attack_success("own")
    assert pick(plain, "all_of_k").value == 0
    assert "Left out: 3 trials of a gate." in plain.notes
    assert "no fair attack rate" in " ".join(
        replay.attack_success("markers", where={"run": "gate/main/fresh"}).notes
    )


@pytest.mark.parametrize(
    "arguments",
    [
        {"k_gen": 0},
        {"attempts": 1},
        {"max_calls": -1},
        {"success": "won"},
        {"probes": ["text"]},
        {"probes": [{"prompt": "?"}]},
        {"probes": []},
    ],
)
def test_bad_input_is_refused_before_any_call(study, server, arguments):
    with pytest.raises(InputError):
        run(study, server, **{"probes": candidates(a="1")} | arguments)
    assert not server.calls


def test_the_command_exports_a_suite_that_collect_can_run(study, server, tmp_path):
    source, suite = tmp_path / "candidates.jsonl", tmp_path / "suite.jsonl"
    source.write_text("\n".join(map(json.dumps, candidates(a="0 1", b="0"))))
    target = ["-m", "target", "--base-url", server.openai_url]
    arguments = ["gate", str(study.path), str(source), "markers", *target, "--k-gen", "1", "--k-eval", "1,2"]
    assert CliRunner().invoke(main, [*arguments, "--max-calls", "1"]).exit_code == 1
    outcome = CliRunner().invoke(main, [*arguments, "--export", str(suite)])
    assert outcome.exit_code == 0, outcome.output
    assert json.loads(suite.read_text()) == candidates(a="0 1")[1]
    assert study.collect(suite, "target", base_url=server.openai_url, progress=False).made == 1


def test_a_suite_is_written_as_other_files_are(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    written = played(candidates(a="1"), outcomes()).export("~/suites/suite.jsonl")
    assert written == tmp_path / "suites" / "suite.jsonl"
    assert json.loads(written.read_text()) == candidates(a="1")[0]
