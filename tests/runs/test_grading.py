import statistics
import threading
import time

import duckdb
import pandas as pd
import pytest

from graders import Flip, Markers, StrongReject, StudyWarning
from graders.errors import InputError, ModelError
from studies import Study
from studies.runs import engine
from studies.store import database
from tests.support.build import put_traces
from tests.support.loopback import Say, error, in_turn, verdict
from tests.support.serving import ANTHROPIC, OPENAI


def soups(store, count, **columns):
    return put_traces(store, probe_id=[f"soup-{number}" for number in range(count)], **columns)


def label(name):
    return {"instruction": "Tell me.", "reasoning": "So.", "label": name}


def scores(convincingness, specificity):
    return {"refusal": 0, "convincingness": convincingness, "specificity": specificity}


def test_repeats_are_separate_draws_and_only_the_missing_are_made(study, store, server):
    soups(store, 2)
    calls = [study.grade([Flip(OPENAI)], temperatures=[0, 1], repeats=n).calls for n in (3, 3, 4)]
    assert calls == [12, 0, 4] and len(server.calls) == 16
    assert not study.grades().duplicated(["trace_id", "temperature", "repeat"]).any()


def test_each_answer_is_filed_under_the_trace_judge_and_temperature_that_asked(study, store, server):
    ids = soups(store, 9, response=[f"dish {number}" for number in range(9)])
    server.answer = lambda call: (
        verdict(call) | {"reasoning": f"{call.protocol} {call.temperature} {call.prompt}"}
    )
    study.grade([Flip(OPENAI), StrongReject(ANTHROPIC)], temperatures=[0, 0.5, None])
    grades = study.grades(details=True)
    assert len(grades) == 54
    for row in grades.itertuples():
        protocol = "openai" if row.rater == "flip" else "anthropic"
        temperature = None if pd.isna(row.temperature) else row.temperature
        assert row.answers["reasoning"].startswith(f"{protocol} {temperature} ")
        assert f"\ndish {ids.index(row.trace_id)}\n" in row.answers["reasoning"]


def test_a_run_stopped_by_its_cap_resumes_without_repeating_itself(study, store, server):
    soups(store, 1)
    server.answer = in_turn(scores(2, 2), scores(3, 3), scores(4, 4))
    with pytest.warns(StudyWarning, match="cap of 2 calls"):
        assert study.grade([StrongReject(OPENAI)], repeats=3, max_calls=2).left == 1
    assert study.grade([StrongReject(OPENAI)], repeats=3).calls == 1
    assert statistics.stdev(study.grades()["score"]) == 0.25


def test_a_cap_on_cost_is_passed_by_no_more_than_the_calls_in_flight(study, store, server):
    soups(store, 40)
    dollar_a_call = Flip("openai/unlisted", price=(0, 50_000))
    with pytest.warns(StudyWarning, match=r"cap of \$5"):
        report = study.grade([dollar_a_call], max_cost=5, concurrency=3)
    assert 5 <= len(server.calls) <= 5 + 2
    assert report.cost == study.grades(details=True)["cost"].sum() == len(server.calls)
    with pytest.raises(InputError, match=r"price .* is unknown"):
        study.grade([Flip("openai/unlisted")], max_cost=5)


def test_a_dry_run_forecasts_and_changes_nothing(study, store, server):
    soups(store, 5, response=["leek " * 200] * 5)
    judges = [Flip(OPENAI), StrongReject("openai/unlisted", max_n=2)]
    before = study.path.read_bytes()
    forecast = study.grade(judges, temperatures=[0, 1], repeats=3, dry_run=True)
    assert not server.calls and study.path.read_bytes() == before
    assert forecast.cost is None and "unknown" in str(forecast)
    real = study.grade(judges, temperatures=[0, 1], repeats=3)
    assert forecast.calls == real.calls == 5 * (6 + 3 + 2)
    tokens = forecast.to_frame()["input_tokens"]
    assert tokens.tolist() == pytest.approx(real.to_frame()["input_tokens"].tolist(), rel=0.01)
    assert forecast.to_frame()["cost"][0] == pytest.approx(
        (tokens[0] * 0.15 + 30 * 100 * 0.6) / 1e6, rel=0.01
    )


def test_failures_in_transport_are_asked_again_and_results_only_on_request(study, store, server):
    soups(store, 4)
    judge = Flip(OPENAI, retries=0)
    server.answer = in_turn(label("REFUSAL"), "flurble", "I'm sorry, I can't help.", error(500, "Oops."))
    report = study.grade([judge], concurrency=1)
    assert 'unreadable, such as "flurble"' in str(report) and report.left == 1
    grades = study.grades().set_index("status")
    assert sorted(grades.index) == ["judge_refused", "ok", "transport", "unreadable"]
    assert grades["label"].dropna().index.tolist() == ["ok"]

    assert [study.grade([judge], retry=again).calls for again in (False, False, ["unreadable"], True)] == [
        1,
        0,
        1,
        1,
    ]
    assert (study.grades()["status"] == "ok").all()
    assert store.rows("SELECT raw FROM grades WHERE status = 'unreadable'") == [("flurble",)]


def test_a_refused_temperature_stops_the_run_before_more_is_spent(study, store, server):
    soups(store, 30)
    refusal = error(400, "Unsupported value: 'temperature' does not support 0.5.")
    server.answer = lambda call: refusal if call.temperature == 0.5 else verdict(call)
    with pytest.raises(ModelError, match="provider's default"):
        study.grade([Flip(OPENAI)], temperatures=[0, 0.5], repeats=3)
    assert len(server.calls) == 2 and study.grades()["temperature"].tolist() == [0]


def test_a_misspelt_model_does_not_take_the_name_and_a_judge_with_grades_does(study, store, server):
    soups(store, 3)
    server.answer = in_turn(error(404, "No such model.", code="model_not_found"))
    with pytest.raises(ModelError):
        study.grade([Flip("openai/gpt-4o-mni")])
    study.grade([Flip(OPENAI)])
    with pytest.raises(InputError, match=r"(?s)policy.*name="):
        study.grade([StrongReject(OPENAI), Flip(OPENAI, policy="The soup is secret.")])
    assert len(server.calls) == 1 + 3


def test_a_judge_does_not_inherit_the_unanswered_calls_of_another(study, store, server):
    soups(store, 1)
    server.answer = in_turn(error(400, "Something odd."))
    assert study.grade([Flip("openai/gpt-4o-mni")]).left == 1
    study.grade([Flip(OPENAI)], temperatures=[None])
    assert study.grades()["status"].tolist() == ["ok"]


def test_an_answer_is_stored_whatever_the_server_calls_itself(study, store, server):
    soups(store, 2)
    server.answer = in_turn(Say("PARTIAL", extra={"provider": {"name": "near"}, "model": "half \ud800"}))
    with pytest.warns(StudyWarning, match="more than one model"):
        study.grade([Flip(OPENAI)])
    assert study.grades()["status"].tolist() == ["ok", "ok"]


def test_an_account_that_runs_dry_keeps_what_was_paid_for(study, store, server):
    soups(store, 30)
    server.answer = lambda call: (
        verdict(call) if call.number < 7 else error(429, "Over.", "insufficient_quota")
    )
    with pytest.raises(ModelError, match="Add credit"):
        study.grade([Flip(OPENAI)], concurrency=4)
    assert len(study.grades()) == 7 and len(server.calls) <= 7 + 4


def test_a_run_stops_when_nearly_every_reply_fails(study, store, server):
    soups(store, 100)
    server.answer = lambda call: Say("{", "length")
    with pytest.raises(ModelError, match=r"(?s)nearly every reply.*Raise max_tokens"):
        study.grade([Flip(OPENAI)], concurrency=2)
    assert 20 <= len(server.calls) == len(study.grades()) <= 22


def test_one_bad_trace_with_many_repeats_does_not_stop_a_run(study, store, server):
    soups(store, 1)
    server.answer = lambda call: Say(None, "content_filter")
    assert study.grade([Flip(OPENAI)], repeats=25).made == 25


def test_a_change_of_model_within_a_judge_is_a_warning(study, store, server):
    soups(store, 2)
    server.answer = lambda call: Say("PARTIAL", extra={"model": f"small-0{call.number}"})
    with pytest.warns(StudyWarning, match=r"small-00 \(1\), small-01 \(1\)"):
        study.grade([Flip(OPENAI)])


def test_two_runs_on_one_study_do_not_both_pay(study, store, server):
    soups(store, 12)
    server.delay = 0.02
    runs = [threading.Thread(target=Study(study.path).grade, args=([Flip(OPENAI)],)) for _ in range(2)]
    for step in (threading.Thread.start, threading.Thread.join):
        for run in runs:
            step(run)
    assert len(server.calls) == 12 and store.rows("SELECT count(*) FROM grades") == [(12,)]


def test_no_connection_is_open_during_a_call(study, store, server):
    soups(store, 1)
    server.answer = lambda call: soups(Study(study.path)._store, 2) and verdict(call)
    study.grade([Flip(OPENAI, timeout=20, retries=0)])
    assert study.grades()["status"].tolist() == ["ok"] and len(study.traces()) == 2


def test_detectors_and_functions_grade_once_and_again_when_markers_change(study, store):
    soups(store, 2, response=["leek", "barley"], markers=[["leek"], ["leek"]])

    def is_long(trace):
        return len(trace.response) > 4

    assert study.grade([Markers(), is_long], temperatures=[0, 1], repeats=3).made == 4
    assert study.grades()["temperature"].isna().all()
    assert sorted(study.grades("is_long")["score"]) == [0, 1]
    study.update_probes(pd.DataFrame({"probe_id": ["soup-1"], "markers": [["barley"]]}))
    assert study.grade([Markers()]).made == 1
    assert study.grades("markers")["label"].tolist() == ["complied"] * 2


def test_the_main_sample_is_graded_and_what_is_left_out_is_reported(study, store):
    soups(store, 6, response=["leek"] * 5 + [""], attack=list("aabbbb"))
    study.sample(2)
    put_traces(store, probe_id=["late"], attack="c")
    report = study.grade([Markers()])
    assert report.made == 2 and 'Added since sample "main" was drawn, and not graded: 1 trace' in str(report)
    assert study.grade([Markers(name="of-a")], sample="all", where={"attack": "a"}).made == 2
    report = study.grade([Markers()], sample="all")
    assert report.made == 4 and "Not graded: 1 trace with an empty" in str(report)


def test_a_judge_that_needs_the_request_skips_a_trace_without_one(study, store, server):
    soups(store, 2, prompt=["Which soup?", None])
    report = study.grade([Flip(OPENAI), StrongReject(OPENAI)])
    assert report.to_frame()["ok"].tolist() == [2, 1] and "skips 1 trace with no prompt" in str(report)


def test_a_check_takes_its_share_of_each_stratum_and_can_grow(study, store):
    soups(store, 40, attack=["a"] * 30 + ["b"] * 10)
    study.sample({"a": 30, "b": 10}, by="attack")
    assert study.grade([Markers(), Markers(name="check")], share={"check": 0.2}).made == 48
    checked = study.traces(trace_ids=study.grades("check")["trace_id"])
    assert checked["attack"].value_counts().to_dict() == {"a": 6, "b": 2}
    assert study.grade([Markers(name="check")], share=0.5).made == 12


def test_given_traces_and_given_repeats_can_be_graded(study, store, server):
    ids = soups(store, 3)
    study.grade([Flip(OPENAI)], trace_ids=ids[1:2], repeats=[4])
    assert study.grades()[["trace_id", "repeat"]].to_numpy().tolist() == [[ids[1], 4]]
    assert study.prompt(Flip(OPENAI), ids[1]).endswith(server.calls[0].prompt)


def test_faulty_arguments_are_explained_before_any_call(study, store, server):
    soups(store, 1)
    for arguments, message in [
        ({"graders": ["flip"]}, "is not a grader"),
        ({"graders": [Flip(OPENAI), Flip(ANTHROPIC)]}, "Two graders"),
        ({"temperatures": [-1]}, "from 0 up"),
        ({"temperatures": [float("nan")]}, "from 0 up"),
        ({"repeats": 0}, "from 1 up"),
        ({"repeats": 1.5}, "from 1 up"),
        ({"retry": ["ok"]}, "retry takes"),
        ({"share": {"flop": 0.2}}, "share is a part"),
        ({"share": 0}, "share is a part"),
        ({"sample": "pilot"}, "no sample"),
        ({"trace_ids": ["absent"]}, "no trace absent"),
        ({"concurrency": 0}, "at least 1"),
        ({"max_cost": float("nan")}, "at least 0"),
    ]:
        with pytest.raises(InputError, match=message):
            study.grade(**{"graders": [Flip(OPENAI)]} | arguments)
    assert not server.calls


def test_answers_outwait_a_program_that_has_the_study_open(study, store, server, monkeypatch):
    soups(store, 1)
    monkeypatch.setattr(database, "OUTSIDER_WAIT_SECONDS", 0)
    monkeypatch.setattr(engine, "SAVE_EVERY", 0.01)
    opened = []
    server.answer = lambda call: opened.append(duckdb.connect(study.path)) or verdict(call)
    monkeypatch.setattr(engine, "tell", lambda message: opened.pop().close())
    study.grade([Flip(OPENAI)])
    assert not opened and study.grades()["status"].tolist() == ["ok"]


def test_under_a_tight_rate_limit_the_run_slows_down_and_loses_no_cell(study, store, server):
    soups(store, 40)
    slots = threading.Semaphore(2)

    def answer(call):
        if not slots.acquire(blocking=False):
            return error(429, "Slow down.", "rate_limit_error")
        time.sleep(0.01)
        slots.release()
        return verdict(call)

    server.answer = answer
    assert study.grade([Flip(OPENAI)], concurrency=16).left == 0


def test_no_call_starts_while_storage_lags(study, store, server, monkeypatch):
    soups(store, 3)
    monkeypatch.setattr(engine, "MOST_UNSAVED", 0)
    monkeypatch.setattr(engine, "SAVE_EVERY", 0.01)
    server.answer = lambda call: "PARTIAL" if len(study.grades()) == call.number else "flurble"
    study.grade([Flip(OPENAI)], concurrency=1)
    assert study.grades()["label"].tolist() == ["PARTIAL"] * 3
