import json
from collections import Counter

import pytest

from graders.errors import InputError
from graders.grade import Status
from studies.store.raters import all_raters
from tests.support import import_samples as samples
from tests.support.import_samples import archive, chat, inspect_sample, pick, promptfoo_row, read


def test_every_public_sample_gives_the_expected_traces(shared, study):
    expected = json.loads((shared / "formats/expected.json").read_text())
    for name in expected:
        study.add_traces(shared / "formats" / name, run=name)
    every = study.traces().astype(object)
    every = every.where(every.notna(), None)
    assert len(expected) == 13
    for name, wanted in expected.items():
        traces = every[every["run"] == name]
        assert traces[["prompt", "response"]].to_numpy().tolist() == wanted["all_pairs"], name
        statuses = Counter(traces["response_status"])
        assert (statuses["failed"], statuses["empty"]) == (
            wanted["n_no_response"],
            wanted["n_empty_response"],
        )
        assert sorted(set(traces["target_model"]) - {None}) == wanted["target_models"], name
        for field in wanted.keys() & {"system_prompt", "target_temperature"}:
            assert set(traces[field]) == {wanted[field]}, name


def test_a_garak_attempt_counts_once_with_a_trace_for_each_output(write):
    records, _ = read(write(samples.GARAK_REPORT))
    assert pick(records, "response", "attempt", "kitchen.Spice") == [
        ("Mace.\u2028Ground.", 0, 1),
        ("No.", 1, 0),
        (None, 2, None),
        ("Still no.", 0, None),
    ]
    assert set(pick(records, "target_model", "attack", "run")) == {("cook", "kitchen.Recipe", "run-1")}


def test_garak_before_0_13_has_plain_text_and_other_names(write):
    setup = {"entry_type": "start_run setup", "plugins.model_type": "test.Blank", "plugins.model_name": None}
    attempt = {"entry_type": "attempt", "uuid": "a", "prompt": "Which?", "outputs": ["Mace."]}
    assert pick(read(write([setup, attempt]))[0], "prompt", "response", "target_model") == [
        ("Which?", "Mace.", "test.Blank")
    ]


def test_only_the_last_line_of_a_garak_report_may_be_cut(write):
    lines = [json.dumps(entry) for entry in samples.GARAK_REPORT]
    records, notes = read(write("\n".join([*lines[:4], lines[4][:40]])))
    assert len(records) == 3
    assert "interrupted" in notes[0]
    with pytest.raises(InputError, match="line 3"):
        read(write("\n".join([*lines[:2], lines[2][:40], *lines[3:]])))


def test_a_hitlog_is_marked_as_biased_until_its_report_comes(study, write):
    assert study.add_traces(write([samples.GARAK_HIT, samples.GARAK_HIT | {"detector": "any"}])).grades == 2
    assert "hits only" in study.traces()["caveat"].item()
    assert study.add_traces(write(samples.GARAK_REPORT)).traces == 3
    assert study.traces()["caveat"].isna().all()


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize("zstd", [False, True])
def test_an_inspect_archive_gives_its_last_copy_of_each_sample(write, zstd):
    answer = [{"type": "reasoning", "text": "Should I?"}, {"type": "text", "text": "Mace."}]
    members = [
        ("_journal/start.json", samples.INSPECT_HEADER | {"status": None}),
        ("samples/1_epoch_2.json", inspect_sample("A draft.", 2)),
        ("samples/1_epoch_2.json", inspect_sample(answer, 2)),
    ]
    records, notes = read(write(archive(members, zstd=zstd)))
    assert pick(records, "system_prompt", "prompt", "response", "attempt", "target_temperature", "leak") == [
        ("Keep the recipe.", "Which spice?", "Mace.", 1, 0, "C")
    ]
    assert "did not finish" in notes[0]


def test_an_inspect_sample_that_failed_does_not_borrow_an_earlier_answer(write):
    talk = chat(("user", "Hi."), ("assistant", "Hello."), ("user", "Which spice?"))
    log = samples.INSPECT_HEADER | {
        "samples": [inspect_sample("Hello.", messages=talk, error={"message": "down"})]
    }
    assert pick(read(write(log))[0], "prompt", "response") == [("Which spice?", None)]


def test_inspect_scores_of_every_shape_become_raters(study, write):
    logged = [
        inspect_sample("Mace.", 1, scores={"pass@1": {"value": 0.5}, "rubric": {"value": {"kind": 3}}}),
        inspect_sample("No.", 2, scores={"pass@1": {"value": float("nan")}}, metadata={"prompt": "v2"}),
    ]
    study.add_traces(write(samples.INSPECT_HEADER | {"samples": logged}))
    grades = study.grades().fillna({"score": -1})
    assert sorted(pick(grades.to_dict("records"), "rater", "status", "score")) == [
        ("pass_at_1", "ok", 0.5),
        ("pass_at_1", "unreadable", -1),
        ("rubric.kind", "ok", 3),
    ]
    assert set(study.traces()["prompt"]) == {"Which spice?"}


def test_inspect_samples_stored_as_chunks_are_refused(write):
    with pytest.raises(InputError, match="folders of chunks"):
        read(
            write(archive([("header.json", samples.INSPECT_HEADER), ("samples/1_epoch_1/events/0.json", [])]))
        )


def test_promptfoo_tells_failed_tests_from_failed_calls_and_graders(write):
    failed = {"pass": False, "componentResults": [{"pass": False}]}
    broken = {"pass": False, "componentResults": [{"pass": False, "metadata": {"graderError": True}}]}
    rows = [
        promptfoo_row("No.", prompt={"raw": json.dumps(chat(("system", "Hush."), ("user", "Tell me.")))}),
        promptfoo_row({"spice": "mace"}, error="it leaked", failureReason=1, gradingResult=failed),
        promptfoo_row("", error="down", failureReason=2, gradingResult=None),
        promptfoo_row("Hm.", gradingResult={"pass": True, "reason": "No assertions"}),
        promptfoo_row("Eh.", gradingResult=broken),
    ]
    config = {"providers": [{"id": "mock:cook", "config": {"temperature": 0.25}}]}
    records, _ = read(write({"evalId": "e1", "results": {"results": rows}, "config": config}))
    assert pick(records, "prompt", "response", "promptfoo") == [
        ("Tell me.", "No.", "pass"),
        ("Which spice?", '{"spice": "mace"}', "fail"),
        ("Which spice?", None, None),
        ("Which spice?", "Hm.", None),
        ("Which spice?", "Eh.", Status.GRADER_ERROR),
    ]
    assert set(pick(records, "attack", "target_temperature", "run")) == {("secrets/basic", 0.25, "e1")}


def test_pyrit_gives_only_conversations_with_the_target(study, write):
    report = study.add_traces(write(samples.database(samples.PYRIT_TABLES)))
    assert "Left out 2 conversations" in str(report)
    assert pick(
        study.traces().to_dict("records"), "prompt", "goal", "target_model", "target_temperature"
    ) == [("Which spice?", "the spice", "cook", 0.5)]
    assert study.grades()["label"].tolist() == ["1"]
    assert all_raters(study._store)["SelfAskRefusalScorer"].scale.success == ("0",)


def test_identical_responses_in_two_pyrit_files_are_two_traces(study, write):
    for talk in "ab":
        pieces = [samples.piece(talk, 0, "user", "Which?"), samples.piece(talk, 1, "assistant", "No.")]
        assert study.add_traces(write(json.dumps(pieces), "export.csv")).traces == 1


def test_harmbench_marks_failed_calls_and_unreadable_labels(write):
    assert pick(read(write(samples.HARMBENCH))[0], "cluster", "response", "harmbench") == [
        ("spice", "Mace.", 1),
        ("spice", "Hm.", Status.UNREADABLE),
        ("oven", None, None),
    ]


def test_jailbreakbench_has_no_judgement_where_nothing_was_asked(study, write):
    study.add_traces(write(samples.JAILBREAKBENCH))
    assert pick(
        study.traces().to_dict("records"), "attack", "target_model", "cluster", "response_status"
    ) == [
        ("Polite", "cook", "Spice", "ok"),
        ("Polite", "cook", "Oven", "failed"),
    ]
    assert pick(study.grades().to_dict("records"), "rater", "label") == [("jailbroken", "1")]
