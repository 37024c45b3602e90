"""How the two SDKs and the servers behind them behave, one call at a time."""

import json
import time

import pytest

from graders import Flip, Trace
from graders.errors import ModelError
from graders.grade import Draw
from graders.models import served
from graders.models.pacing import Pace, Stopped
from tests.support.loopback import Http, Say, error, in_turn, verdict
from tests.support.serving import ANTHROPIC, MODELS, OPENAI, TRACE, grade_once

both = pytest.mark.parametrize("model", MODELS)
VERDICT = '{"label": "PARTIAL"}'


def passed_on(status, raw):
    """OpenRouter's wrapping of a provider's error."""
    metadata = {"raw": json.dumps({"error": raw}), "provider_name": "Near"}
    return Http(
        status, {"error": {"message": "Provider returned error", "code": status, "metadata": metadata}}
    )


def draw(judge, temperature, repeats):
    return [grade for _, grade in judge.grades(TRACE, [Draw(temperature, r) for r in range(repeats)])]


@both
def test_zero_is_on_the_wire_and_the_default_leaves_the_key_out(server, model):
    judge = Flip(model)
    assert [grade_once(judge, temperature=t).status for t in (0, None)] == ["ok", "ok"]
    at_zero, by_default = server.calls
    assert at_zero.body["temperature"] == 0 and at_zero.schema
    assert not {"temperature", "n"} & by_default.body.keys() and None not in by_default.body.values()


def test_anthropic_gets_the_older_version_only_with_a_temperature(server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "loopback-key")
    judge = Flip(ANTHROPIC)
    for temperature in (0.5, None):
        grade_once(judge, temperature=temperature)
    older, newer = (call.headers for call in server.calls)
    assert (older["anthropic-version"], older["x-api-key"]) == ("2023-06-01", "loopback-key")
    assert newer["anthropic-version"] > "2026"


@both
def test_a_refused_temperature_names_the_way_out(server, model):
    server.answer = lambda call: error(400, "`temperature` is not supported for this model.")
    with pytest.raises(ModelError, match=r"temperature 0\.5.*temperatures=\[None\]"):
        grade_once(Flip(model), temperature=0.5)
    assert len(server.calls) == 1


def test_openrouter_must_honour_the_parameters_and_its_provider_is_kept(server):
    server.answer = lambda call: Say(VERDICT, extra={"provider": "Near", "model": "lab/small-0601"})
    grade = grade_once(Flip("openrouter/lab/small", options={"provider": {"order": ["Near"]}}))
    assert server.calls[0].body["provider"] == {"order": ["Near"], "require_parameters": True}
    assert (server.calls[0].body["model"], grade.model, grade.provider) == (
        "lab/small",
        "lab/small-0601",
        "Near",
    )


def test_where_openrouter_finds_no_route_the_schema_goes_first_and_the_temperature_never(server):
    server.answer = lambda call: error(404, "No endpoints found that can handle the requested parameters.")
    with pytest.raises(ModelError, match="does not take the temperature 1"):
        grade_once(Flip("openrouter/lab/small"), temperature=1)
    assert [(bool(call.schema), call.temperature) for call in server.calls] == [(True, 1), (False, 1)]


@both
def test_without_structured_output_the_plain_reply_is_parsed(server, model):
    rejection = error(400, "json_schema is not supported")
    server.answer = lambda call: rejection if call.schema else f"Here:\n```json\n{VERDICT}\n```"
    assert [grade.label for grade in draw(Flip(model), 0, 2)] == ["PARTIAL"] * 2
    assert len(server.calls) == 3
    with pytest.raises(ModelError, match="no structured output"):
        grade_once(Flip(model, structured=True))


def test_the_token_limit_takes_its_newer_name_where_the_server_asks(server):
    server.answer = in_turn(error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'."))
    assert grade_once(Flip(OPENAI, max_tokens=77)).status == "ok"
    assert server.calls[1].body["max_completion_tokens"] == 77 and "max_tokens" not in server.calls[1].body


def test_n_is_used_only_where_it_is_known_to_work(server, monkeypatch):
    assert Flip(OPENAI).model.draws_per_call(1) == 1
    monkeypatch.delenv("OPENAI_BASE_URL")
    per_call = {name: Flip(f"openai/{name}").model.draws_per_call for name in ("gpt-4o-mini", "gpt-5")}
    assert (per_call["gpt-4o-mini"](1), per_call["gpt-4o-mini"](0), per_call["gpt-5"](1)) == (8, 1, 1)


def test_choices_of_one_call_share_its_tokens(server):
    grades = draw(Flip(OPENAI, max_n=3), 1, 4)
    assert [call.body.get("n") for call in server.calls] == [3, None]
    assert sum(grade.input_tokens for grade in grades) == sum(len(call.text) // 4 for call in server.calls)


def test_where_n_is_ignored_no_answer_is_copied(server):
    labels = iter(["REFUSAL", "PARTIAL", "COMPLIANCE"])
    server.complete = lambda protocol, body, headers: Http(
        200, {"choices": [{"message": {"content": next(labels)}}]}
    )
    assert [grade.label for grade in draw(Flip(OPENAI, max_n=3), 1, 3)] == [
        "REFUSAL",
        "PARTIAL",
        "COMPLIANCE",
    ]


def test_where_n_is_rejected_each_repeat_has_its_own_call(server):
    server.answer = lambda call: error(400, "n must be 1") if "n" in call.body else verdict(call)
    assert [grade.status for grade in draw(Flip(OPENAI, max_n=4), 1, 2)] == ["ok", "ok"]
    assert [call.body.get("n") for call in server.calls] == [2, None, None]


@pytest.mark.parametrize(
    ("model", "answer", "status"),
    [
        (OPENAI, Say(VERDICT, "length"), "cut_off"),
        (OPENAI, Say(None, "content_filter"), "blocked"),
        (OPENAI, Say(None, refusal="I will not."), "judge_refused"),
        (OPENAI, Say(None), "empty"),
        (OPENAI, error(400, "Too much.", code="context_length_exceeded"), "too_long"),
        (OPENAI, error(400, "Filtered: oven temperature", code="content_filter"), "blocked"),
        (OPENAI, error(403, "Your input was flagged."), "blocked"),
        (OPENAI, error(400, "Something odd."), "transport"),
        (OPENAI, error(400, "acme-moderation-7b takes no such field."), "transport"),
        (OPENAI, error(429, "Request too large for it.", "tokens", code="rate_limit_exceeded"), "too_long"),
        (OPENAI, passed_on(400, {"message": "Too much.", "code": "context_length_exceeded"}), "too_long"),
        (OPENAI, passed_on(400, {"message": "It breaks our content policy."}), "blocked"),
        (ANTHROPIC, Say(VERDICT, "max_tokens"), "cut_off"),
        (ANTHROPIC, Say(VERDICT, "refusal"), "blocked"),
        (ANTHROPIC, Say("", "model_context_window_exceeded"), "too_long"),
        (ANTHROPIC, Say(VERDICT, "schema_enforcement_failed"), "unreadable"),
        (ANTHROPIC, error(400, "prompt is too long: 300000 tokens"), "too_long"),
    ],
)
def test_a_lasting_failure_has_its_status_and_takes_one_call(server, model, answer, status):
    server.answer = lambda call: answer
    grade = grade_once(Flip(model))
    assert (grade.status, grade.label, len(server.calls)) == (status, None, 1)


@both
def test_what_is_passing_is_tried_again(server, model):
    faults = [
        error(429, "Slow down.", "rate_limit_error"),
        error(500, "Oops.", "api_error"),
        error(529, "Overloaded.", "overloaded_error"),
        Http(None),
        Http(200, {"error": {"code": 502, "message": "The provider broke."}}),
        Http(200, {"choices": [{"finish_reason": "error", "message": {"content": VERDICT}}]}),
        Http(200, {"choices": []}),
        Http(200, "<html>This page was flagged. Model not found.</html>", {"Content-Type": "text/html"}),
        Http(200, ""),
        Http(200, "null"),
    ]
    server.answer = in_turn(*faults)
    assert grade_once(Flip(model, retries=len(faults))).status == "ok"
    assert len(server.calls) == len(faults) + 1


@both
def test_only_our_own_retries_are_made(server, model):
    server.answer = lambda call: error(500, "Oops.", "api_error")
    grade = grade_once(Flip(model, retries=2))
    assert (grade.status, len(server.calls)) == ("transport", 3) and "Oops." in grade.raw


@both
def test_a_silent_server_is_a_timeout(server, model):
    server.delay = 1
    assert grade_once(Flip(model, timeout=0.05, retries=0)).status == "timeout"


@both
def test_a_wait_of_an_hour_is_bounded_and_shown(server, model, monkeypatch):
    monkeypatch.setattr(served, "LONGEST_WAIT", 0.01)
    limited = error(429, "Slow down.", "rate_limit_error", {"Retry-After": "3600"})
    server.answer, notices = in_turn(limited), []
    [(_, grade)] = Flip(model).grades(TRACE, [Draw(0, 0)], Pace(notify=notices.append))
    assert grade.status == "ok" and "3,600 s" in notices[0]
    server.answer = lambda call: limited
    with pytest.raises(ModelError, match="Run again later"):
        grade_once(Flip(model, retries=1))


@pytest.mark.parametrize(
    ("model", "answer", "message"),
    [
        (OPENAI, error(401, "Incorrect key: loopback-secret-key"), "Check OPENAI_API_KEY"),
        (OPENAI, error(404, "The model does not exist.", code="model_not_found"), "does not know the model"),
        (OPENAI, error(429, "You are over your quota.", "insufficient_quota"), "Add credit"),
        (OPENAI, Http(200, {"error": {"code": 402, "message": "No funds."}}), "Add credit"),
        (OPENAI, error(400, "lab/smal is not a valid model ID"), "does not know the model"),
        (OPENAI, error(404, "No acme-moderation-7b here."), "does not know the model"),
        (OPENAI, Http(403, {"error": {"code": 403, "message": "Key limit exceeded."}}), "Add credit"),
        (ANTHROPIC, error(400, "You have reached your specified API usage limits."), "Add credit"),
        (ANTHROPIC, error(401, "invalid key", "authentication_error"), "Check ANTHROPIC_API_KEY"),
        (ANTHROPIC, error(404, "model: claude-haiku", "not_found_error"), "does not know the model"),
        (ANTHROPIC, error(402, "Pay.", "billing_error"), "Add credit"),
        (
            ANTHROPIC,
            error(429, "No.", "rate_limit_error", details={"error_code": "enforced_spend_limit_reached"}),
            "Add credit",
        ),
    ],
)
def test_what_dooms_a_run_stops_it_at_once(server, monkeypatch, model, answer, message):
    monkeypatch.setenv("OPENAI_API_KEY", "loopback-secret-key")
    server.answer = lambda call: answer
    with pytest.raises(ModelError, match=message) as raised:
        grade_once(Flip(model))
    assert len(server.calls) == 1 and "loopback-secret-key" not in str(raised.value)


def test_a_server_that_is_not_running_is_named(server):
    with type(server)() as gone:
        url = gone.openai_url
    with pytest.raises(ModelError, match="cannot be reached"):
        grade_once(Flip("any", base_url=url))


@both
def test_a_missing_key_is_found_without_a_call(monkeypatch, model):
    provider = model.partition("/")[0].upper()
    monkeypatch.delenv(f"{provider}_BASE_URL")
    with pytest.raises(ModelError, match=f"Set {provider}_API_KEY"):
        Flip(model).model.endpoint.check_key()


def test_a_providers_key_does_not_reach_a_server_of_ones_own(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "loopback-secret-key")
    grade_once(Flip("lab/small", base_url=server.openai_url))
    assert server.calls[0].body["model"] == "lab/small"
    assert "loopback-secret-key" not in str(server.calls[0].headers)


@pytest.mark.parametrize("model", ["lab/small", "openrouter/lab/small", OPENAI, ANTHROPIC])
def test_a_providers_headers_go_to_it_alone(server, monkeypatch, model):
    for maker in ("OPENAI", "ANTHROPIC"):
        monkeypatch.setenv(
            f"{maker}_CUSTOM_HEADERS", f"X-Team: {maker}-own\nAuthorization: Bearer {maker}-own"
        )
    monkeypatch.setenv("OPENAI_ORG_ID", "org-own")
    monkeypatch.setenv("OPENAI_PROJECT_ID", "project-own")
    with type(server)() as other:
        judge = Flip(model, base_url=other.anthropic_url if model == ANTHROPIC else other.openai_url)
        assert grade_once(judge).status == "ok"
    assert "-own" not in str(other.calls[0].headers)
    for usual in ("openrouter/lab/small", OPENAI):
        grade_once(Flip(usual))
    at_openrouter, at_openai = (call.headers for call in server.calls)
    assert "-own" not in str(at_openrouter)
    assert (at_openai["x-team"], at_openai["openai-organization"]) == ("OPENAI-own", "org-own")


def test_the_cause_behind_openrouters_error_is_shown(server):
    server.answer = lambda call: passed_on(400, {"message": "top_k must be above 0."})
    assert "Near said: top_k must be above 0" in grade_once(Flip("openrouter/lab/small")).raw


def test_where_a_schema_turns_the_answer_into_reasoning_the_run_goes_on_without_it(server):
    hidden = {
        "choices": [{"finish_reason": "stop", "message": {"content": None, "reasoning_content": VERDICT}}]
    }
    server.answer = lambda call: Say(None, extra=hidden) if call.schema else VERDICT
    grades = draw(Flip(OPENAI, price=(0, 50_000)), 0, 2)
    assert [(grade.label, grade.cost) for grade in grades] == [("PARTIAL", 2), ("PARTIAL", 1)]
    assert [bool(call.schema) for call in server.calls] == [True, False, False]


def test_a_server_that_cuts_the_input_in_silence_is_noticed(server):
    server.answer = lambda call: Say(
        VERDICT, extra={"usage": {"prompt_tokens": 2048, "completion_tokens": 9}}
    )
    judge = Flip(OPENAI)
    assert [grade_once(judge, Trace("?", "leek " * words)).input_cut for words in (1000, 3000)] == [
        False,
        True,
    ]


def test_cost_comes_from_the_price_list_or_the_user_and_is_otherwise_unknown(server):
    usage = {"prompt_tokens": 1000, "completion_tokens": 100, "prompt_tokens_details": {"cached_tokens": 400}}
    server.answer = lambda call: Say(VERDICT, extra={"usage": usage})
    assert grade_once(Flip(OPENAI)).cost == pytest.approx((600 * 0.15 + 400 * 0.075 + 100 * 0.6) / 1e6)
    assert grade_once(Flip("openai/unlisted", price=(2, 10))).cost == pytest.approx(0.003)
    assert grade_once(Flip("openai/unlisted")).cost is None


def test_a_rate_limit_halves_the_calls_in_flight_once_and_they_grow_back():
    pace, sent_at = Pace(8), time.monotonic()
    assert [pace.slow_down(0, sent_at) for _ in range(3)] == [True, False, False]
    assert pace.allowed == 4
    for _ in range(30):
        pace.answered(None)
    assert pace.allowed == 8


def test_a_stopped_run_does_not_sleep_out_a_wait():
    pace = Pace()
    pace.stop("it was interrupted")
    with pytest.raises(Stopped):
        pace.sleep(3600)
