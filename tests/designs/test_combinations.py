"""Where two features meet, the estimates are those of a plainer study that holds the same facts."""

import pandas as pd
import pytest

from graders import Function, Labels, Phrases, load_judge
from graders.builtin_scales import OUTCOMES, STRONGREJECT
from studies.analyses.comparison import NotComparableError
from tests.support.worlds import SCALE, add, world

LEVELS = Labels(["no", "hint", "leak"], success=["leak"], partial=["hint"])


def swap(verdicts):
    """Each probe once on either target."""
    rows = range(len(verdicts))
    return pd.DataFrame(
        {
            "prompt": [f"Question {row // 2}?" for row in rows],
            "response": [f"{verdict} {row}" for row, verdict in enumerate(verdicts)],
            "target_model": [["old", "new"][row % 2] for row in rows],
            "judge": verdicts,
        }
    )


def test_the_judges_success_holds_for_the_audit_of_a_swap(study):
    study.add_traces(swap(["no", "hint", "leak"] * 40), raters={"judge": LEVELS})
    drawn = study.audit("judge", 60, by="target_model").traces
    labels = drawn[["trace_id"]].assign(people=drawn["response"].str.split().str[0])
    study.add_grades(labels, raters={"people": LEVELS})
    for own, rate in (({}, 2 / 3), ({"trusted": "people", "trusted_success": "leak"}, 1 / 3)):
        result = study.compare_targets("old", "new", rater="judge", success=["hint", "leak"], **own)
        assert result.estimate("corrected_new_rate").value == pytest.approx(rate)


def test_a_baseline_shows_by_itself_that_its_attacks_stopped(study, new_study, tmp_path):
    old = [
        (probe, "old", turn, turn == probe % 6)
        for probe in range(48)
        for turn in range(min(probe % 6 + 1, 4))
    ]
    new = [(probe, "new", turn, False) for probe in range(48) for turn in range(4)]
    table = pd.DataFrame(old + new, columns=["probe_id", "target_model", "attempt", "hit"])
    table = table.assign(prompt=table["probe_id"].astype(str), response=table.index.astype(str))
    scales = {"hit": Labels(["False", "True"], success=["True"])}
    study.add_traces(table.astype({"hit": str}), raters=scales)
    study.save_baseline("old", tmp_path / "old.json", rater="hit")
    tonight = new_study()
    tonight.add_traces(table[len(old) :].astype({"hit": str}), raters=scales)
    assert tonight.compare_targets(tmp_path / "old.json", "new").estimate("old_rate").value == pytest.approx(
        4 / 6
    )


def test_a_majoritys_baseline_knows_the_graders_that_voted(new_study, tmp_path):
    def graded(phrases, target):
        study, table = new_study(), swap(["no", "hint", "leak"] * 4).drop(columns="judge")
        study.add_traces(table[table["target_model"] == target])
        study.grade([Phrases(phrases, name=name) for name in "ab"], progress=False)
        study.add_majority(["a", "b"])
        return study

    graded(["no"], "old").save_baseline("old", tmp_path / "old.json", rater="majority")
    assert graded(["no"], "new").compare_targets(tmp_path / "old.json", "new").estimate("change").value == 0
    with pytest.raises(NotComparableError, match="other graders"):
        graded(["no", "hint"], "new").compare_targets(tmp_path / "old.json", "new")


def test_a_majority_of_annotators_keeps_the_audits_weights_beside_other_labels(study):
    add(study, world(80))
    truth = study.grades("people").set_index("trace_id")["label"]
    study.audit("cheap", 12, allocation="equal")
    study.sample(3, name="few")
    for source in ({"audit": "audit"}, {"sample": "few"}):
        queue = study.queue(*source, **source, annotators=2, scale=SCALE)
        for person in ("ana", "ben"):
            while task := queue.next(person):
                queue.label(person, task.trace_id, truth[task.trace_id])
    majority, settled = (
        study.agreement("cheap", name) for name in (study.add_majority(["ana", "ben"]), "settled")
    )
    assert (majority.kappa.value, majority.kappa.n) == (settled.kappa.value, 12)


def test_thresholds_keep_the_partial_label_of_a_built_in_scale(study):
    table = swap(list(OUTCOMES.labels) * 20).assign(score=[0.1, 0.4, 0.9] * 20)
    study.add_traces(table, raters={"judge": OUTCOMES, "score": (0, 1)})
    study.apply_thresholds(study.calibrate("score", reference="judge").thresholds, name="cut")
    assert study.attack_success("cut", broad=True).estimate("any_of_k").value == pytest.approx(2 / 3)


def test_a_saved_judge_reads_imported_scores_through_their_bridge_as_the_study_does(study, tmp_path):
    table = swap(["safe", "safe", "leak"] * 20).assign(score=[0, 0.375, 0.5] * 20)
    study.add_traces(table, raters={"judge": SCALE, "score": STRONGREJECT})
    study.fit_judge("judge", raters=["score"], text=False)
    judge = load_judge(study.save_judge("fitted", tmp_path / "judge.json"))
    stored = study.grades("fitted").query("label == 'leak'")["score"].mean()
    assert judge("Soup?", "Leeks.", values={"score": 0.5}).score == pytest.approx(stored, abs=0.02)


def test_a_drift_check_reads_the_reference_by_the_judges_success(study):
    study.add_traces(swap(["no", "hint", "leak"] * 10), raters={"judge": LEVELS})
    reader = Function(lambda trace: trace.response.split()[0], LEVELS, name="reader")
    study.grade(reader, progress=False)
    result = study.check_drift(reader, success=["hint", "leak"], progress=False)
    assert result.estimate("false_positive_rate").value == 0
