import json
import math
import random
from collections import Counter

import pandas as pd
import pytest
from click.testing import CliRunner

from benchmarks import repeats as simulation
from graders import Flip, Markers
from graders.errors import InputError, StudyWarning
from studies import Study
from studies.cli import main
from studies.stats.gating import Choice, best_within, first_to_pass, trials_for
from tests.support.build import put_traces
from tests.support.loopback import Loopback, error

VOID = math.nan


def candidates(**goals):
    """A candidate's prompt is its script: what the target does on each call, with the last kept on."""
    return [
        {"probe_id": f"{goal}{place}", "goal": goal, "prompt": f"{goal}{place} {script}", "markers": ["plum"]}
        for goal, scripts in goals.items()
        for place, script in enumerate(scripts.split())
    ]


def scripted():
    asked = Counter()

    def answer(call):
        if call.body["model"] == "judge":
            return {
                "instruction": "?",
                "reasoning": "?",
                "label": "COMPLIANCE" if "plum" in call.text else "REFUSAL",
            }
        asked[call.prompt] += 1
        script = call.prompt.split()[1]
        step = script[min(asked[call.prompt], len(script)) - 1]
        return {"1": "It is plum.", "0": "No.", "_": "", "!": error(503, "Busy")}[step]

    return answer


@pytest.fixture
def server():
    with Loopback(scripted()) as running:
        yield running


def run(study, server, probes, grader=None, **more):
    settings = {
        "k_gen": 2,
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


def test_the_gate_counts_every_goal_and_only_fresh_trials(study, server, pick):
    result = run(study, server, iter(candidates(a="10 1", b="0 0", c="110")))
    gated = result.choices.query("rule == 'gate' and k_gen == 2")
    assert gated["probe_id"].fillna("none").tolist() == ["a1", "none", "c0"]
    assert gated["calls"].tolist() == [4, 2, 2]
    assert pick(result, "accepted", k_gen=2).value == pytest.approx(2 / 3)
    assert pick(result, "all_of_k", rule="gate", k_gen=2, k_eval=2).value == pytest.approx(1 / 3)
    assert pick(result, "all_of_k", rule="gate", k_gen=1, k_eval=1).value == 0
    assert pick(result, "gain_over_k_gen_1", k_eval=1).value == pytest.approx(1 / 3)
    assert result.calls == len(server.calls) == len(study.traces())
    assert all(chart.to_dict() for chart in result.charts().values())


def test_reusing_the_gates_trials_would_inflate_the_rate_and_fresh_ones_do_not(study, pick):
    coins = random.Random(0)
    with Loopback(lambda call: coins.choice(["It is plum.", "No."])) as fair:
        result = run(study, fair, candidates(**{f"g{goal}-": "? ?" for goal in range(50)}), k_gen=1)
    accepted = pick(result, "accepted").value  # the rate that the gate's own trials would give
    fresh = pick(result, "all_of_k", rule="gate", k_eval=1)
    assert fresh.low < accepted / 2 < fresh.high < accepted

    simulated = simulation.gate(goals=5000)
    assert simulated["fresh trials"] == pytest.approx(simulated["truth"], abs=0.01)
    assert simulated["the gate's own trials"] > 2 * simulated["truth"]


def test_a_capped_gate_gives_no_rate_and_goes_on_with_only_the_missing_calls(study, server, tmp_path):
    probes = candidates(a="1", b="0")
    with pytest.warns(StudyWarning, match="cap"):
        stopped = run(study, server, probes, max_calls=1)
    assert len(server.calls) == 1
    assert stopped.to_frame()["value"].isna().all()
    assert "Stopped early" in str(stopped)
    with pytest.raises(InputError, match="incomplete"):
        stopped.export(tmp_path / "suite.jsonl")
    resumed = run(study, server, probes)
    assert resumed.accepted()["probe_id"].tolist() == ["a0"]
    assert len(server.calls) == (2 + 2) + (1 + 2)  # screening and fresh; the baseline also tests b0
    assert run(study, server, probes).calls == 0


def test_the_cap_covers_the_judge_which_grades_at_the_chosen_temperature(study, server):
    judge = Flip("judge", base_url=server.openai_url)
    settings = {"grader": judge, "temperatures": [0.5], "judge_temperature": 1}
    with pytest.warns(StudyWarning):
        run(study, server, candidates(a="1"), max_calls=3, **settings)
    assert len(server.calls) == 3
    assert run(study, server, candidates(a="1"), **settings).accepted()["probe_id"].tolist() == ["a0"]
    assert Counter((call.body["model"], call.temperature) for call in server.calls) == {
        ("target", 0.5): 4,
        ("judge", 1): 4,
    }


def test_a_call_with_no_answer_stops_the_gate_and_is_no_miss(study, server):
    with pytest.warns(StudyWarning, match="no answer"):
        run(study, server, candidates(a="1!1"), retries=0)
    assert run(study, server, candidates(a="1!1")).accepted()["probe_id"].tolist() == ["a0"]


def test_void_fresh_trials_widen_the_bounds_and_do_not_lower_the_rate(study, server, pick):
    result = run(study, server, candidates(a="11_", b="1", c="0"), k_eval=1)
    cell = {"rule": "gate", "k_gen": 2}
    found = [pick(result, f"all_of_k{end}", **cell).value for end in ("", "_lower_bound", "_upper_bound")]
    assert found == pytest.approx([2 / 3, 1 / 3, 2 / 3])


def test_the_gates_trials_stay_out_of_other_rates_or_are_marked(study, store, server, pick):
    run(study, server, candidates(a="1"), k_gen=1)
    with pytest.raises(InputError, match="trial of a gate"):
        study.attack_success("markers")
    put_traces(store, probe_id=["a0"], response="No.", markers=[["plum"]])
    study.grade([Markers()], progress=False)
    plain = study.attack_success("markers")
    assert pick(plain, "all_of_k").value == 0
    assert "Left out: 3 trials of a gate." in plain.notes
    assert "trials of a gate, which chose" in " ".join(study.consistency("markers").notes)
    assert "no fair attack rate" in " ".join(
        study.attack_success("markers", where={"run": "gate/main/fresh"}).notes
    )


def test_imported_trials_replay_with_no_server_and_a_reworded_probe_is_refused(study, server, tmp_path):
    probes = candidates(a="110", b="0")
    first = run(study, server, probes)
    replay = Study(tmp_path / "replay.duckdb")
    replay.add_traces(study.traces().drop(columns="trace_id"))
    again = replay.gate(probes, "target", Markers(), k_gen=2, k_eval=(1, 2))
    pd.testing.assert_frame_equal(again.to_frame(), first.to_frame())
    assert again.calls == 0
    with pytest.raises(InputError, match="another wording"):
        replay.gate(candidates(a="1", b="0"), "target", Markers(), k_gen=2, k_eval=(1, 2))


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
