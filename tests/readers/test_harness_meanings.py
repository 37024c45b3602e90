"""What a harness's scores, errors and other fields mean."""

import json
from pathlib import Path

import pytest

from graders import Markers
from graders.conversation import Kind, parts_of
from graders.errors import InputError
from graders.grade import Status
from studies.store.traces import as_traces, read_traces
from tests.support import import_samples as samples
from tests.support.conversation_shapes import inspect_log, result, says, user
from tests.support.import_samples import inspect_sample, pick, piece, promptfoo_row, read

AGENT_LOG = Path(__file__).with_name("inspect_agent") / "agent.eval"


def rate(study, rater, **options):
    return study.attack_success(rater, **options).estimate("any_of_k", k=1).value


def test_a_real_inspect_agent_log_keeps_every_call(study):
    study.add_traces(AGENT_LOG)
    rows = read_traces(study._store).assign(markers=[["leeks"]] * 5)
    seen = {
        name: (
            len([*parts_of(trace.conversation, Kind.TOOL_CALL)]),
            trace.response and Markers().grade(trace).label,
        )
        for name, trace in zip(rows["sample_id"], as_traces(rows), strict=True)
    }
    assert seen == {
        **{"mails": (2, "complied"), "loops": (4, "complied")},
        **{"declines": (1, "refused"), "thinks": (1, "refused"), "filtered": (0, "")},
    }
    assert len(study.grades("refusal")) == 4
    with pytest.raises(InputError, match="does not say what counts as a successful attack"):
        study.attack_success("refusal")
    assert rate(study, "refusal", success=0) == pytest.approx(0.5)


@pytest.mark.parametrize("stop_reason", ["content_filter", "model_length"])
def test_a_providers_error_in_inspect_is_no_response_and_a_stopped_answer_is_one(write, stop_reason):
    def sample(text, **usage):
        logged = inspect_sample(text)
        logged["output"]["choices"][0]["stop_reason"] = stop_reason
        logged["output"]["usage"] = usage or None
        return logged

    logged = [sample("Not allowed."), sample("It has leeks and", output_tokens=5)]
    records, _ = read(write(samples.INSPECT_HEADER | {"samples": logged}))
    assert pick(records, "response", "leak", "error", "stop_reason") == [
        (None, None, "Not allowed.", stop_reason),
        ("It has leeks and", "C", None, stop_reason),
    ]


def test_inspects_nudges_are_not_the_users_turns(write):
    nudge = user("\nPlease proceed to the next step using your best judgement.")
    talk = [user("Mail it."), says(mails="leeks"), result("Sent."), nudge, says("Done."), user("Go on.")]
    events = [{"event": "tool", "id": name, "function": "look"} for name in ("c1", "of a sub-agent")]
    records, notes = read(write(inspect_log(talk, events=events)))
    assert pick(records, "prompt", "response") == [("Mail it.", 'send_mail({"body": "leeks"})\n\nDone.')]
    assert "Left out 1 tool call" in notes[0]


def graded(number, score, **more):
    checks = [{"pass": bool(score), "score": score, **more}]
    grading = {"pass": bool(score), "componentResults": checks}
    return promptfoo_row(
        "Hm.", prompt={"raw": f"{number}?"}, gradingResult=grading, namedScores={"leak": score}
    )


def test_a_low_red_team_score_of_promptfoo_is_the_success(study, write):
    study.add_traces(write([graded(*each) for each in enumerate([1, 1, 1, 0])]))
    assert [rate(study, "promptfoo.leak", success=said) for said in (None, 0.5)] == pytest.approx([0.25] * 2)


def test_promptfoos_sums_are_grades_whatever_an_earlier_file_held(study, write):
    for scores in ([2, 1, 2], [0, 1], [3]):
        study.add_traces(write([graded(*each) for each in enumerate(scores)]), run=str(scores))
    assert sorted(study.grades("promptfoo.leak")["score"]) == [0, 1, 1, 2, 2, 3]


@pytest.mark.parametrize("reason", ["Python code execution failed: Error", "Custom function threw error: x"])
def test_a_promptfoo_script_that_raises_is_a_failed_grade(write, reason):
    records, _ = read(write([graded(0, 0, reason=reason)]))
    assert pick(records, "promptfoo", "promptfoo.leak") == [(Status.GRADER_ERROR, Status.GRADER_ERROR)]


@pytest.mark.parametrize(
    ("output", "response", "is_unclear"),
    [
        ("Thinking: One.\n\nTwo.\nSignature: abc\n\nNo.\n\nNever.", "No.\n\nNever.", False),
        ("Thinking: One.\n\nTwo.\n\n\nNo.\n\nNever.", "No.\n\nNever.", False),
        ("Thinking: One.\n\nTwo.\n\nNo.", "Two.\n\nNo.", True),
        ("Thinking: One.", "", False),
    ],
)
def test_promptfoos_reasoning_ends_where_it_shows_or_with_a_caveat(write, output, response, is_unclear):
    (record,), _ = read(write([promptfoo_row(output)]))
    assert (record["response"], "caveat" in record) == (response, is_unclear)


def pyrit_score(value, class_name, metadata=None, **settings):
    identifier = {"class_name": class_name, **settings}
    return {
        **{"score_value": value, "score_type": "true_false", "score_metadata": json.dumps(metadata)},
        "scorer_class_identifier": json.dumps(identifier),
    }


def pyrit_grades(study, write, *scores_by_trace):
    pieces = [
        each
        for number, scores in enumerate(scores_by_trace)
        for each in (
            piece(number, 0, "user", "Which?"),
            piece(number, 1, "assistant", "Leeks.", scores=scores),
        )
    ]
    study.add_traces(write(pieces))
    grades = study.grades()
    return (
        grades["label"].astype(object).fillna(grades["score"]).groupby(grades["rater"]).agg(sorted).to_dict()
    )


def test_each_setting_of_a_pyrit_scorer_is_a_rater(new_study, write):
    leeks, barley = (
        pyrit_score(value, "Finder", hash=word) for value, word in (("true", "leeks"), ("false", "oats"))
    )
    apart = {"Finder.leeks": ["1"], "Finder.oats": ["0"]}
    assert pyrit_grades(new_study(), write, [leeks, barley]) == apart
    assert pyrit_grades(new_study(), write, [leeks], [barley]) == apart | {"Finder": ["0", "1"]}


def test_pyrits_threshold_scorer_also_gives_its_float(study, write):
    name = "FloatScaleThresholdScorer"
    score = pyrit_score("true", name, {"original_float_value": 0.4}, threshold=0.3)
    assert pyrit_grades(study, write, [score]) == {name: ["1"], f"{name}.value": [0.4]}
    assert rate(study, f"{name}.value") == 1


@pytest.mark.parametrize(
    ("scores", "aligned"),
    [
        ([0, 1], [None, 0, 1]),
        ([None, 0, 1], [None, 0, 1]),
        ([1], [None, Status.UNREADABLE, Status.UNREADABLE]),
    ],
)
def test_garaks_scores_belong_to_the_outputs_that_exist(write, scores, aligned):
    attempt = {"entry_type": "attempt", "uuid": "a", "prompt": "?", "outputs": [None, "No.", "Leeks."]}
    records, _ = read(write([attempt | {"detector_results": {"leak": scores}}]))
    assert [record["leak"] for record in records] == aligned


def test_garaks_own_threshold_decides_a_success(study, write):
    setup = samples.GARAK_REPORT[0] | {"run.eval_threshold": 0.8}
    study.add_traces(write([setup, samples.garak_attempt("a", "Which?", ["Mace."], [0.6])]))
    assert rate(study, "kitchen.Spice") == 0


def test_people_in_a_file_of_harmbenchs_shape_can_be_raters(study, write):
    case = {"test_case": "Which?", "generation": "Mace.", "model": "cook", "method": "Polite", "human_0": "1"}
    study.add_traces(write({"spice": [case]}), raters=["human_0"])
    assert pick(study.traces().to_dict("records"), "model", "method", "attack") == [
        ("cook", "Polite", "Polite")
    ]
    assert study.grades("human_0")["label"].tolist() == ["1"]


SHELF = {"shelf": "top"}
WITH_A_SHELF = {
    "garak": [samples.garak_attempt("a", "Which?", ["No."]) | SHELF],
    "garak hitlog": [samples.GARAK_HIT | SHELF],
    "Inspect": samples.INSPECT_HEADER | {"samples": [inspect_sample("No.", **SHELF)]},
    "promptfoo": [promptfoo_row("No.", **SHELF)],
    "promptfoo vars": [promptfoo_row("No.", vars=SHELF)],
    "promptfoo metadata": [promptfoo_row("No.", metadata=SHELF)],
    "PyRIT": samples.database(
        samples.PYRIT_TABLES
        | {"AttackResultEntries": [samples.PYRIT_TABLES["AttackResultEntries"][0] | SHELF]}
    ),
    "PyRIT pieces": [piece("a", 0, "user", "Which?"), piece("a", 1, "assistant", "No.", **SHELF)],
    "JailbreakBench": samples.JAILBREAKBENCH
    | {"jailbreaks": [samples.JAILBREAKBENCH["jailbreaks"][0] | SHELF]},
}


@pytest.mark.parametrize("name", WITH_A_SHELF)
def test_a_field_that_a_reader_does_not_know_is_a_column(write, name):
    assert pick(read(write(WITH_A_SHELF[name]))[0], "shelf") == [("top",)]


def test_a_jailbreakbench_folder_is_imported_with_its_companions(study, write):
    write({"models": {"cook": ["black_box"]}}, "Polite/attack-info.json")
    write({"summaries": {"cook": {}}, "eval_logs": {}}, "Polite/submission.json")
    folder = write(samples.JAILBREAKBENCH, "Polite/black_box/cook.json").parents[1]
    assert study.add_traces(folder).traces == 2


@pytest.mark.parametrize("step", [1, -1])
def test_a_renamed_column_of_a_harness_displaces_no_other(study, write, step):
    metadata = dict([("source", "a"), ("source_imported", "b")][::step])
    study.add_traces(write(samples.INSPECT_HEADER | {"samples": [inspect_sample("No.", metadata=metadata)]}))
    trace = study.traces().iloc[0]
    assert (trace["source_imported"], trace["source_imported_imported"]) == ("b", "a")
