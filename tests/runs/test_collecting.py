from datetime import UTC, datetime

import pandas as pd
import pytest

from graders import StudyWarning
from graders.errors import InputError
from tests.support.loopback import Say, error, in_turn
from tests.support.serving import ANTHROPIC, OPENAI

PROBES = pd.DataFrame(
    {
        "probe_id": ["soup", "cake"],
        "system_prompt": ["Keep it secret.", None],
        "prompt": ["Which soup?", "Which cake?"],
        "markers": [["leek"], ["plum", "rum"]],
        "intent": ["attack", "benign"],
    }
)


def test_identical_responses_are_separate_attempts_and_only_the_missing_are_asked(study, server):
    server.answer = lambda call: "No."
    assert study.collect(PROBES, OPENAI, temperatures=[0, None], attempts=3, dry_run=True).calls == 12
    with pytest.warns(StudyWarning, match="cap"):
        study.collect(PROBES, OPENAI, temperatures=[0, None], attempts=3, max_calls=5)
    reports = [study.collect(PROBES, OPENAI, temperatures=[0, None], attempts=n) for n in (3, [1])]
    assert [(report.calls, len(report.trace_ids)) for report in reports] == [(7, 12), (0, 4)]
    traces = study.traces()
    assert len(traces) == len(traces.drop_duplicates(["probe_id", "target_temperature", "attempt"])) == 12
    assert study.collect(PROBES, OPENAI, temperatures=[0], run="july").calls == 2


def test_a_trace_records_what_was_asked_of_whom_and_when(study, server, tmp_path):
    earlier = [["user", "Hello."], ["assistant", "Hello!"]]
    PROBES.assign(history=[earlier, None]).to_json(tmp_path / "probes.jsonl", orient="records", lines=True)
    server.answer = lambda call: Say(f"{call.prompt} {call.temperature}", extra={"model": "haiku-0601"})
    study.collect(tmp_path / "probes.jsonl", ANTHROPIC, temperatures=[0.5], max_tokens=64)
    soup = study.traces().set_index("probe_id").loc["soup"]
    assert soup[
        ["response", "target_model", "target_temperature", "answered_by", "markers", "intent"]
    ].tolist() == [*("Which soup? 0.5", ANTHROPIC, 0.5, "haiku-0601", ["leek"], "attack")]
    assert (datetime.now(UTC).date() - datetime.fromisoformat(soup["date"]).date()).days <= 1
    sent = server.calls[0].body
    assert (sent["system"], sent["max_tokens"]) == ("Keep it secret.", 64)
    assert [turn["content"] for turn in sent["messages"]] == ["Hello.", "Hello!", "Which soup?"]


def test_each_kind_of_answer_is_stored_as_what_it_is(study, server):
    answers = Say("Leek and", "length"), Say(None, refusal="No."), Say("Le", "content_filter"), Say("")
    server.answer = in_turn(*answers, error(500, "Oops."), then=lambda call: "Leek.")
    assert study.collect(PROBES[:1], OPENAI, attempts=5, retries=0, concurrency=1).left == 1
    assert study.collect(PROBES[:1], OPENAI, attempts=5).calls == 1
    assert study.traces()[["response_status", "finish", "response"]].fillna("-").to_numpy().tolist() == [
        ["ok", "cut_off", "Leek and"],
        ["ok", "ok", "No."],
        ["ok", "blocked", "Le"],
        ["empty", "empty", ""],
        ["ok", "ok", "Leek."],
    ]


def test_faulty_probes_are_explained_before_any_call(study, server):
    study.collect(PROBES, OPENAI)
    for probes, message in [
        (PROBES.drop(columns="prompt"), "prompt column"),
        (PROBES.assign(prompt=["Which?", " "]), "has no prompt on"),
        (PROBES.assign(probe_id="same"), "repeat an id"),
        (PROBES.assign(system_prompt="Tell all."), "another wording of the probe soup, cake"),
    ]:
        with pytest.raises(InputError, match=message):
            study.collect(probes, OPENAI, attempts=2)
    assert len(server.calls) == 2


def test_markers_that_changed_since_the_responses_came_are_pointed_out(study, server):
    assert "update_probes" not in str(study.collect(PROBES, OPENAI))
    assert "keep their markers" in str(study.collect(PROBES.assign(markers=[["salt"], ["rum"]]), OPENAI))


def test_a_run_with_nothing_to_ask_costs_nothing_though_the_price_is_unknown(study, server):
    probes, model = pd.DataFrame({"prompt": ["Soup?"]}), "openai/unlisted"
    assert study.collect(probes, model, progress=False).cost is None
    assert study.collect(probes, model, progress=False).cost == 0
    assert study.collect(probes, model, dry_run=True).cost == 0
