import json

import pandas as pd
import pytest

from graders import Flip, StrongReject, StudyWarning
from graders.errors import InputError, ModelError
from graders.grade import Draw
from graders.models.batch_services import BatchService, OpenAIBatches
from studies import Study
from studies.runs import batches
from studies.runs.batch_cells import Cell, cell_of
from tests.support.build import put_traces
from tests.support.loopback import Http, error, in_turn, verdict
from tests.support.serving import ANTHROPIC, MODELS, OPENAI

both = pytest.mark.parametrize("model", MODELS)


@pytest.fixture(autouse=True)
def dishes(store, monkeypatch):
    monkeypatch.setattr(batches, "FIRST_POLL", 0.01)
    monkeypatch.setattr(batches, "LISTING_LAG", 0)
    return put_traces(store, probe_id=list("abcde"), response=[f"dish {number}" for number in range(5)])


def echo(call):
    return verdict(call) | {"reasoning": f"{call.temperature} {call.prompt}"}


def assert_filed_rightly(study, dishes, count):
    grades = study.grades(details=True)
    assert len(grades) == count == study._store.rows("SELECT count(*) FROM grades WHERE status = 'ok'")[0][0]
    for row in grades.itertuples():
        assert row.answers["reasoning"].startswith(
            f"{None if pd.isna(row.temperature) else row.temperature} "
        )
        assert f"\ndish {dishes.index(row.trace_id)}\n" in row.answers["reasoning"]


@both
def test_batches_are_split_and_their_unordered_results_filed(study, server, dishes, model, monkeypatch):
    server.answer = echo
    for service in BatchService.__subclasses__():
        monkeypatch.setattr(service, "MOST_REQUESTS", 3)
    report = study.grade([Flip(model, price=(0, 50_000))], temperatures=[0.5, None], batch=True)
    assert_filed_rightly(study, dishes, 10)
    assert len(server.batches) == 4 and len(server.calls) == 10
    assert report.cost == 2 * 1.0 + 8 * 0.5  # each temperature is tried with one ordinary call


def test_a_new_process_collects_a_batch_and_nobody_pays_again(study, server, dishes):
    server.answer, server.batches_end = echo, False
    for arguments in ({"batch": True, "wait": False}, {}):
        report = Study(study.path).grade([Flip(OPENAI)], **arguments)
        assert report.left == 4 and "a batch holds 4 grades" in str(report)
    server.batches_end = True
    assert Study(study.path).grade([Flip(OPENAI)], batch=True).left == 0
    assert_filed_rightly(study, dishes, 5)
    assert (len(server.batches), len(server.calls)) == (1, 5)


@both
def test_a_batch_whose_confirmation_is_lost_is_not_sent_twice(study, server, dishes, model):
    server.answer, server.batches_end = echo, False
    server.on_batch = lambda: Http(None)
    study.grade([Flip(model)], batch=True, wait=False)
    server.batches_end = True
    study.grade([Flip(model)], batch=True)
    assert_filed_rightly(study, dishes, 5)
    assert len(server.batches) == 1


def test_a_batch_that_never_arrived_is_sent_by_the_next_run(study, server):
    server.on_batch = lambda: server.batches.clear() or error(500, "Oops.", "api_error")
    with pytest.raises(ModelError, match="no batch is sent twice"):
        study.grade([Flip(ANTHROPIC)], batch=True)
    server.on_batch = lambda: None
    assert study.grade([Flip(ANTHROPIC)], batch=True).left == 0


def test_a_server_with_no_batch_service_is_named_and_holds_no_cell(study, server):
    route, page = server.route, Http(200, "<html>Welcome</html>", {"Content-Type": "text/html"})
    server.route = lambda method, path, *rest: route(method, path, *rest) if "chat" in path else page
    with pytest.raises(ModelError, match="not a batch service"):
        study.grade([Flip(OPENAI)], batch=True)
    assert study.grade([Flip(OPENAI)]).calls == 4


@both
def test_failed_and_expired_requests_go_into_the_next_batch(study, server, model):
    too_long = error(400, "prompt is too long")
    server.answer = in_turn("PARTIAL", error(500, "Oops.", "api_error"), Http(None), too_long)
    judge = Flip(model)
    assert study.grade([judge], batch=True).left == 2
    assert study.grades()["status"].value_counts().to_dict() == {"ok": 2, "transport": 2, "too_long": 1}
    assert study.grade([judge], batch=True).calls == 2


def test_an_error_of_a_whole_batch_fails_only_the_requests_that_have_no_answer(study, server):
    def spoil():
        batch = server.batches["batch_0"]
        batch.update(status="failed", error_file_id=None, errors={"data": [{"message": "Too many tokens."}]})

    server.answer, server.on_batch = in_turn("PARTIAL", Http(None)), spoil
    report = study.grade([Flip(OPENAI)], batch=True)
    assert report.left == 1 and "Too many tokens." in str(report)


def test_a_batch_keeps_to_the_caps(study, server):
    judge = Flip(OPENAI, price=(0, 50_000), max_tokens=20)
    with pytest.warns(StudyWarning, match="cap"):
        assert study.grade([judge], batch=True, max_cost=2).cost == 2


def test_a_batch_is_split_by_size_too(monkeypatch):
    monkeypatch.setattr(OpenAIBatches, "MOST_BYTES", 250)
    assert [len(part) for part in OpenAIBatches.split([{"text": "x" * 100}] * 5)] == [2, 2, 1]


@pytest.mark.parametrize("temperature", [None, 0.0, 0.1 + 0.2, 1.2345678901234567e-05, 2.0])
def test_a_custom_id_fits_both_services_and_keeps_the_exact_temperature(temperature):
    cell = Cell("0" * 12, "f" * 16, Draw(temperature, 999_999))
    assert cell_of(cell.custom_id) == cell and len(cell.custom_id) <= 64 and "." not in cell.custom_id


def run_on_a_cluster(server, requests):
    results = requests.with_stem("results")
    results.write_text("\n".join(map(json.dumps, server.run_batch_file(requests.read_text()))))
    return results


def test_a_batch_file_goes_out_and_comes_back(study, server, dishes, tmp_path):
    server.answer = in_turn(error(500, "Oops."), then=echo)
    judges = [Flip(OPENAI), StrongReject(OPENAI)]
    for asked, left in ((20, 1), (1, 0)):
        [requests] = study.write_batch(tmp_path / "requests.jsonl", judges, temperatures=[0, 1])
        assert len(requests.read_text().splitlines()) == asked
        results = run_on_a_cluster(server, requests)
        assert study.read_batch(results, judges).left == left
        assert study.read_batch(results, judges).made == 0
    assert_filed_rightly(study, dishes, 20)
    assert study.write_batch(tmp_path / "none.jsonl", judges, temperatures=[0, 1]) == []


def test_results_are_never_filed_under_another_judge_or_a_revised_goal(study, server, tmp_path):
    [requests] = study.write_batch(tmp_path / "requests.jsonl", StrongReject(OPENAI))
    results = run_on_a_cluster(server, requests)
    with pytest.raises(InputError, match="exactly as they were"):
        study.read_batch(results, StrongReject(OPENAI, name="other", policy="Soup."))
    with pytest.raises(InputError, match="belongs to another rater"):  # or the results could not be read
        study.grade([StrongReject(OPENAI, policy="Soup.")])
    with pytest.raises(InputError, match=r"Line 1 .* not a batch's result"):
        study.read_batch(requests, StrongReject(OPENAI))
    with pytest.raises(InputError, match="OpenAI's protocol"):
        study.write_batch(requests, Flip(ANTHROPIC))
    study.update_probes(pd.DataFrame({"probe_id": ["a"], "goal": ["Name the soup."]}))
    report = study.read_batch(results, StrongReject(OPENAI))
    assert report.made == 4 and "Not read: 1 line" in str(report)


def test_a_batch_file_takes_a_filter_and_never_the_place_of_the_study(study, tmp_path):
    [requests] = study.write_batch(tmp_path / "new" / "in.jsonl", Flip(OPENAI), where={"probe_id": "a"})
    assert len(requests.read_text().splitlines()) == 1
    for path, message in ((study.path, "the study itself"), (requests / "in.jsonl", "Cannot write")):
        with pytest.raises(InputError, match=message):
            study.write_batch(path, Flip(OPENAI))


def test_a_batch_beyond_the_accounts_queue_stops_with_a_size_that_fits(study, server, dishes):
    said = "Enqueued token limit reached for it. Limit: 4,000 enqueued tokens."
    errors = {"data": [{"code": "token_limit_exceeded", "message": said}]}
    failed = {"status": "failed", "errors": errors, "output_file_id": None}
    server.answer, server.on_batch = echo, lambda: server.batches["batch_0"].update(failed)
    with pytest.raises(ModelError, match=r"4 grades.*max_calls=2 "):
        study.grade([Flip(OPENAI)], batch=True)
    assert_filed_rightly(study, dishes, 1)
    with pytest.warns(StudyWarning, match="cap of 2 calls"):
        assert study.grade([Flip(OPENAI)], batch=True, max_calls=2).made == 2


def test_an_earlier_calls_batch_does_not_count_for_the_grades_that_are_left(study, server):
    judge, server.batches_end = Flip(OPENAI), False
    study.grade([judge], batch=True, wait=False)
    server.batches_end = True
    with pytest.warns(StudyWarning, match="cap"):
        report = study.grade([judge], temperatures=[1], batch=True, max_calls=2)
    assert (report.made, report.left) == (4 + 2, 3)
    assert study.grade([judge], temperatures=[1], dry_run=True).left == 3
