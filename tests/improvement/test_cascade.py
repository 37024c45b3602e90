import numpy as np
import pytest

from graders import Judge, load_judge
from graders.errors import StudyWarning
from studies.analyses.improvement.cascade import sure_from
from tests.support.serving import OPENAI
from tests.support.worlds import add, knowing, labels_by_response, world, write_rubric


def test_the_stronger_judge_is_called_for_unsure_traces_alone(study, new_study, server, tmp_path):
    labelled, later = world(80), world(60, seed=3, first=80)
    server.answer = knowing(labelled, later)
    add(study, labelled).grade(Judge(write_rubric(tmp_path), OPENAI, price=(1, 1)), progress=False)
    result = study.fit_judge("people", raters=["cheap"], escalate_to="strong", escalate_share=0.25)
    assert result.estimate("escalated").value == 0.25
    assert result.estimate("kappa").value > result.estimate("kappa_by_share", level=0).value
    assert result.estimate("kappa_by_share", level=1).value == 1
    spent = study.grades("strong", details=True)["cost"].mean()
    assert study.agreement("fitted", "people").estimate("kappa").value == result.estimate("kappa").value
    assert np.isnan(result.estimate("cost").value)  # nobody said what `cheap` costs
    assert study.fit_judge("people", name="text", escalate_to="strong").estimate(
        "cost"
    ).value == pytest.approx(1000 * 0.2 * spent)
    ranking = study.rank_judges(["text", "text-alone", "strong"], reference="people")
    costs = [ranking.estimate("cost", rater=name).value for name in ("text-alone", "text", "strong@0")]
    assert costs == pytest.approx([0, 1000 * 0.2 * spent, 1000 * spent], rel=0.05)

    add(study, later, ["cheap"])
    assert "hardest traces lack a verdict" in study.agreement("fitted", "cheap").finding
    unsure = (study.grades("fitted")["status"] == "unsettled").sum()
    server.calls.clear()
    assert study.grade("fitted", dry_run=True).calls == unsure
    with pytest.warns(StudyWarning, match="cap of 2 calls"):
        assert study.grade("fitted", max_calls=2, progress=False).left
    assert not study.grade("fitted", progress=False).left
    assert 0 < len(server.calls) == unsure < 30
    in_study = labels_by_response(study, "fitted")[later["response"]].tolist()

    server.calls.clear()
    with load_judge(study.save_judge("fitted", tmp_path / "judge.json")) as judge:
        grades = judge.grade_all(
            zip(later["prompt"], later["response"], strict=True), later.to_dict("records")
        )
    assert [grade.label for grade in grades] == in_study
    assert len(server.calls) == sum(grade.answers["escalated"] for grade in grades) == unsure

    server.calls.clear()
    elsewhere = add(new_study(), later, ["cheap"])
    for _ in range(2):
        elsewhere.grade(judge, progress=False)
    assert labels_by_response(elsewhere, "fitted")[later["response"]].tolist() == in_study
    assert len(server.calls) == unsure

    drift = study.check_drift("fitted", progress=False)
    assert (drift.outcome, drift.estimate("recall_change").value, drift.run.calls) == ("unchanged", 0, 20)


def test_unsure_traces_wait_for_people(fitted_study, tmp_path):
    study = fitted_study
    result = study.fit_judge("people", raters=["cheap"], escalate_to="people", name="asking")
    assert result._brief.next_step.options == {"unsure": "asking"}
    waiting = study.grades("asking").query("status == 'unsettled'")["trace_id"]
    queue = study.queue("unsure", unsure="asking", annotators=1)
    while task := queue.next("ada"):
        queue.label("ada", task.trace_id, "leak")
    assert len(waiting) == len(study.grades("settled")) > 0
    assert set(study.grades("asking", trace_ids=list(waiting))["label"]) == {"leak"}

    judge = load_judge(study.save_judge("asking", tmp_path / "judge.json"))
    trace = study.traces(trace_ids=[waiting.iloc[0]]).iloc[0]
    cheap = labels_by_response(study, "cheap")[trace["response"]]
    grade = judge(trace["prompt"], trace["response"], values={"cheap": cheap})
    assert (grade.status, grade.label, grade.answers["escalated"]) == ("unsettled", None, True)


def test_the_line_never_divides_traces_that_look_alike():
    shipped = np.repeat([0.6, 0.95], [30, 70])
    held_out = shipped + np.tile(np.linspace(-0.02, 0.02, 5), 20)
    assert 0.62 < sure_from(0.2, held_out, shipped, np.ones(100)) < 0.93


def test_a_cap_on_a_fitted_judge_leaves_only_the_grades_that_need_a_call(study, server, tmp_path):
    labelled, later = world(80), world(4, seed=3, first=80)
    server.answer = knowing(labelled, later)
    judges = [Judge(write_rubric(tmp_path, name), OPENAI) for name in ("one", "two", "three")]
    add(study, labelled).grade(judges, progress=False)
    study.fit_judge("people", raters=["one", "two", "three"], text=False)
    add(study, later, []).grade(judges[2], progress=False)

    with pytest.warns(StudyWarning, match="its cap was reached") as warned:
        report = study.grade("fitted", max_calls=6, progress=False)
    assert report.to_frame()["left"].tolist()[:3] == [0, 2, 0] and len(warned) == 1
    report = study.grade("fitted", max_calls=2, progress=False)
    assert (report.calls, report.left, report.stopped) == (2, 0, None)
