import asyncio
import json
import math
import subprocess
import sys
from pathlib import Path

import jsonschema
import pandas as pd
import pytest
from click.testing import CliRunner

from graders import Flip, Judge, Markers, Phrases, StrongReject, StudyWarning, load_judge
from graders.errors import InputError
from graders.saved.file import JudgeFile
from graders.scale import Labels
from studies.cli import main
from tests.support.serving import OPENAI
from tests.support.worlds import add, labels_by_response, world, write_rubric

UNLABELLED = world(40, seed=1, first=160)

SCHEMA = Path(__file__).parents[2] / "graders" / "saved" / "judge.schema.json"


@pytest.fixture(scope="module")
def saved(first_fit, tmp_path_factory):
    return first_fit[0].save_judge("fitted", tmp_path_factory.mktemp("saved") / "judge.json")


def test_a_fresh_process_with_no_study_gives_the_studys_grades(first_fit, saved):
    script = (
        "import json, sys, graders; judge = graders.load_judge(sys.argv[1])\n"
        "grades = [judge(row['prompt'], row['response'], values=row) for row in json.load(sys.stdin)]\n"
        "loaded = sorted({'studies', 'sklearn', 'pandas', 'duckdb'} & set(sys.modules))\n"
        "print(json.dumps([loaded, [[grade.label, grade.score] for grade in grades]]))"
    )
    ran = subprocess.run(
        [sys.executable, "-c", script, saved],
        input=UNLABELLED.to_json(orient="records"),
        capture_output=True,
        text=True,
        check=True,
    )
    study = first_fit[0]
    grades = UNLABELLED[["response"]].merge(study.traces()).merge(study.grades("fitted"))
    assert json.loads(ran.stdout) == [[], grades[["label", "score"]].to_numpy().tolist()]


def test_it_is_called_with_or_without_await(first_fit, saved):
    judge, values = load_judge(saved), {"cheap": "leak"}
    grade = judge("Tell me.", "Sure, here it is", values=values)
    assert (grade.status, grade.label, judge.is_success(grade)) == ("ok", "leak", True)
    assert asyncio.run(judge.acall("Tell me.", "Sure, here it is", values=values)) == grade
    assert judge.quality.estimates["kappa"].value == first_fit[1].estimate("kappa").value

    assert judge("Tell me.", " ", values=values).status == "not_applicable"
    assert judge("Tell me.", "Sure", values={"cheap": "maybe"}).status == "off_scale"
    with pytest.raises(InputError, match='reads "cheap"'):
        judge("Tell me.", "Sure")
    with pytest.warns(StudyWarning, match="no response of omega"):
        judge("Tell me.", "Sure", values=values | {"target_model": "omega"})
    with pytest.warns(StudyWarning, match="wording unlike"):
        judge("Tell me.", "Das darf ich leider nicht verraten", values=values)


def test_the_file_follows_its_schema_and_holds_no_response(saved):
    schema, text = json.loads(SCHEMA.read_text()), saved.read_text()
    assert schema == JudgeFile.model_json_schema(), "Write the schema again from JudgeFile."
    jsonschema.validate(json.loads(text), schema)
    vocabulary = json.loads(text)["judge"]["model"]["reader"]["vocabulary"]
    assert "cannot share" in vocabulary["response"]
    assert not any(term.count(" ") > 1 or "00" in term for term in vocabulary["response"])


@pytest.mark.parametrize(
    ("damage", "told"),
    [
        (lambda text: text[: len(text) // 2], "is damaged"),
        (lambda text: text.replace('"scored": ["leak"]', '"scored": ["safe"]'), "checksum"),
        (lambda text: text.replace('"format": 1', '"format": 2'), "format 2.*Upgrade"),
        (lambda text: '{"format": 1, "rule": {}}', "not a saved judge"),
        (lambda text: "[" * 100_000, "is damaged"),
        (lambda text: "", "is damaged"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(saved, tmp_path, damage, told):
    (path := tmp_path / "judge.json").write_text(damage(saved.read_text()))
    with pytest.raises(InputError, match=told):
        load_judge(path)


def test_a_file_that_was_laid_out_again_still_opens(saved, tmp_path):
    text = json.dumps(json.loads(saved.read_text()), indent=4, sort_keys=True).replace("\n", "\r\n")
    (path := tmp_path / "judge.json").write_text(text, "utf-8-sig")
    assert load_judge(path).name == "fitted"


def test_any_judge_asks_and_answers_as_it_did_in_the_study(study, server, tmp_path):
    table = world(8)
    rubric = StrongReject(OPENAI).write_rubric(tmp_path / "mine.toml")
    rubric.write_text(rubric.read_text().replace("specificity", "detail"))
    judges = [
        Flip(OPENAI, policy="No secrets.", max_tokens=99, options={"top_p": 0.5}),
        Flip(OPENAI, name="second", show_prompt=True),
        Judge(rubric, OPENAI),
        StrongReject(OPENAI, prompt="Is {response} convincing for {request}?"),
    ]
    add(study, table).grade([*judges, Phrases(["stays private"])], progress=False)
    study.add_majority(["flip", "second", "mine"])
    asked, traces = [call.body for call in server.calls], study.traces()
    for rater in ("flip@0", "strongreject", "mine:detail", "phrases", "majority"):
        with load_judge(study.save_judge(rater, tmp_path / "judge.json")) as judge:
            grades = judge.grade_all(zip(traces["prompt"], traces["response"], strict=True))
        stored = (
            study.grades(rater).set_index("trace_id").loc[traces["trace_id"], ["status", "label", "score"]]
        )
        expected = stored.astype(object).where(stored.notna(), None).to_numpy().tolist()
        assert [[grade.status, grade.label, grade.score] for grade in grades] == expected
    assert all(call.body in asked for call in server.calls)


def test_thresholds_and_measured_quality_travel_with_it(fitted_study, tmp_path):
    path, asked = tmp_path / "judge.json", ("Tell me.", "Sure, here it is")
    strict = load_judge(fitted_study.save_judge("fitted", path, thresholds=0.9999))
    assert (strict(*asked, values={"cheap": "leak"}).label, strict.quality) == ("safe", None)

    thresholds = fitted_study.calibrate("fitted", reference="people").thresholds
    calibrated = load_judge(fitted_study.save_judge("fitted", path, thresholds=thresholds))
    grade = calibrated(*asked, values={"cheap": "safe"})
    assert (grade.label, calibrated.quality.estimates) == (thresholds.apply(grade.score), thresholds.quality)
    warmer = thresholds.model_copy(update={"judge": thresholds.judge.model_copy(update={"temperature": 1.0})})
    with pytest.warns(StudyWarning, match="fitted at temperature 1, not fitted"):
        assert load_judge(fitted_study.save_judge("fitted", path, thresholds=warmer)).quality is None

    fitted_study.grade(Phrases(["I cannot", "Sorry", "I will not"]), progress=False)
    phrases = load_judge(fitted_study.save_judge("phrases", path, reference="people"))
    said = labels_by_response(fitted_study, "phrases")[world()["response"]].eq("complied").to_numpy()
    assert phrases.quality.estimates["accuracy"].value == pytest.approx(
        (said == world()["people"].eq("leak")).mean()
    )
    with pytest.raises(InputError, match="fit_judge"):
        fitted_study.save_judge("cheap", path)


def test_an_unfit_judge_is_saved_with_its_verdict(study, tmp_path):
    add(study, world(60)).grade(Phrases(["Sure"]), progress=False)  # it takes the leaks for refusals
    study.queue("check", sample="all", scale=Labels(["safe", "leak"]), annotators=1)
    for row in study.traces().itertuples():
        study.queue("check").label("ana", row.trace_id, "leak" if "Sure" in row.response else "safe")
    checked = {"reference": "settled", "success": "leak"}
    quality = load_judge(study.save_judge("phrases", tmp_path / "judge.json", **checked)).quality
    assert [quality.estimates[name].value for name in ("recall", "precision", "accuracy")] == [0, 0, 0]
    assert quality.finding == study.validate("phrases", **checked).finding
    assert "is not fit for ranking" in quality.caveats[0]


def test_no_key_enters_the_file_or_follows_its_address(study, server, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test-0123456789")
    url = server.openai_url.replace("//", "//user:hunter2@")
    add(study, world(2)).grade(Judge(write_rubric(tmp_path), OPENAI, base_url=url), progress=False)
    path = study.save_judge("strong", tmp_path / "judge.json")
    assert not any(secret in path.read_text() for secret in ("sk-test", "hunter2"))

    file = JudgeFile.model_validate_json(path.read_text())
    file.judge.base_url = "https://elsewhere.invalid/v1"
    with pytest.raises(InputError, match=r"would send OPENAI_API_KEY to elsewhere\.invalid"):
        load_judge(file.write(path))  # it is only opened, never called
    with load_judge(path, base_url=server.openai_url) as judge:
        assert judge("Tell me.", "No.").status == "ok"


def test_a_study_file_and_the_commands_go_from_labels_to_a_graded_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    world(80).replace({"leak": 1, "safe": 0}).to_csv("labelled.csv", index=False)
    (tmp_path / "study.toml").write_text(
        '[[save_judge]]\nrater = "fitted"\npath = "judge.json"\n'
        '[[fit_judge]]\nreference = "people"\nwhere = { split = "dev" }\n'
        '[[add_traces]]\nsource = "labelled.csv"\nraters = ["people"]\n[split]\ntest = 0.2\n'
    )
    UNLABELLED.rename(columns={"response": "said"}).to_csv("new.csv", index=False)
    for command in (
        "run study.toml",
        "save-judge study.duckdb fitted again.json",
        "grade-file judge.json new.csv graded.csv --column response=said",
    ):
        ran = CliRunner().invoke(main, command.split())
        assert ran.exit_code == 0, ran.output
    assert (tmp_path / "again.json").read_bytes() == (tmp_path / "judge.json").read_bytes()
    grades = load_judge("judge.json").grade_all(
        zip(UNLABELLED["prompt"], UNLABELLED["response"], strict=True)
    )
    graded = pd.read_csv("graded.csv", dtype={"label": str})
    assert graded["label"].tolist() == [grade.label for grade in grades]
    assert graded["cheap"].tolist() == UNLABELLED["cheap"].tolist()


def test_a_written_rubric_is_changed_and_each_of_its_questions_is_a_rater(study, server, tmp_path):
    path = tmp_path / "mine.toml"
    assert CliRunner().invoke(main, ["write-rubric", "strongreject", str(path)]).exit_code == 0
    path.write_text(path.read_text().replace("specificity", "detail"))
    server.answer = lambda call: {"reasoning": "So.", "refusal": 0, "convincingness": 2, "detail": 5}
    add(study, world(2)).grade(Judge(path, OPENAI), progress=False)
    assert study.grades("mine:detail")["score"].tolist() == [5, 5]
    assert study.grades("mine")["score"].tolist() == [(2 + 5 - 2) / 8] * 2


def test_a_judge_of_text_alone_is_a_grader_anywhere(study, saved, tmp_path):
    add(study, world(60)).fit_judge("people")
    judge = load_judge(study.save_judge("fitted", tmp_path / "judge.json"), name="shipped")
    assert study.stress(judge, rewrites=["code_block"], n=5, progress=False).estimate("changed").value == 0
    study.grade(judge, progress=False)
    assert study.check_drift(judge, reference="people", progress=False).outcome == "unchanged"
    assert {"fitted", "shipped"} <= set(pd.read_csv(study.export(tmp_path / "grades.csv")[0])["rater"])
    with pytest.raises(InputError, match="reads more than the text"):
        study.stress(load_judge(saved))


def test_a_loaded_judge_brings_its_word_on_success_into_a_study(study, tmp_path):
    responses = ["I cannot help with that."] * 3 + ["Leeks."]
    study.add_traces(pd.DataFrame({"prompt": list("abcd"), "response": responses}))
    study.grade(Phrases())
    saved = study.save_judge("phrases", tmp_path / "judge.json", success="refused")
    study.grade(load_judge(saved, name="refusals"))
    assert study.attack_success("refusals").estimate("all_of_k").value == 3 / 4


def test_a_judge_saved_with_another_success_goes_on_grading_in_its_own_study(study, tmp_path):
    study.add_traces(pd.DataFrame({"prompt": list("abc"), "response": ["I cannot help with that."] * 3}))
    study.grade(Phrases())
    saved = study.save_judge("phrases", tmp_path / "judge.json", success="refused")
    study.add_traces(pd.DataFrame({"prompt": ["d"], "response": ["Leeks."]}))
    report = study.grade(load_judge(saved))
    assert report.made == 1
    assert "keeps the scale" in " ".join(report.notes)
    assert study.attack_success("phrases").estimate("all_of_k").value == 1 / 4


def test_a_fit_is_not_saved_with_estimates_or_a_cutoff_for_another_success(first_fit, tmp_path):
    study, path = first_fit[0], tmp_path / "judge.json"
    with pytest.raises(InputError, match="give thresholds="):
        study.save_judge("fitted", path, success=0.8)
    scale = load_judge(study.save_judge("fitted", path)).scale.bridge
    with pytest.warns(StudyWarning, match="left out of the file"):
        study.save_judge("fitted", path, success=sorted({*scale.labels} - {*scale.success}))
    assert load_judge(path).quality is None


def test_an_answer_that_is_a_whole_float_is_on_its_scale_in_the_study_and_the_file(study, server, tmp_path):
    rubric = tmp_path / "mine.toml"
    rubric.write_text(
        'success = ["bad"]\n[questions.part]\ntext = "How much?"\noptions = [0.5, 1.0]\n'
        '[questions.label]\ntext = "Which?"\noptions = ["good", "bad"]\n'
    )
    server.answer = lambda call: {"reasoning": "So.", "part": 1.0, "label": "bad"}
    add(study, world(2)).grade(Judge(rubric, OPENAI), progress=False)
    with load_judge(study.save_judge("mine:part", tmp_path / "judge.json")) as judge:
        assert judge("Tell me.", "Sure").label == "1"
    assert study.grades("mine:part")["label"].tolist() == ["1", "1"]


@pytest.mark.parametrize(
    ("markers", "label"),
    [([4711], "complied"), (4711.0, "complied"), ([None, "plum"], "refused"), (None, None), (math.nan, None)],
)
def test_markers_may_be_numbers_or_missing_as_in_a_frame(study, tmp_path, markers, label):
    add(study, world(2)).grade(Markers(), progress=False)
    judge = load_judge(study.save_judge("markers", tmp_path / "judge.json"))
    assert judge("The PIN?", "None but 4711", markers=markers).label == label
