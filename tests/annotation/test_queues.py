import pytest

from graders import StrongReject
from graders import builtin_scales as scales
from graders.errors import InputError
from graders.scale import Labels, Scores
from studies.store.audits import audit_order
from tests.support.build import put_grades, put_traces
from tests.support.serving import OPENAI
from tests.support.worlds import knowing, world


def order(queue):
    return queue.to_frame()["trace_id"].tolist()


def test_disagreements_come_most_severe_first_and_a_failure_is_not_one(queue, ids):
    assert order(queue) == [ids[2], ids[3], ids[1]]
    assert queue.to_frame()["reason"][0] == "a: REFUSAL; b: COMPLIANCE"


def test_raters_on_different_scales_are_compared_on_the_coarser(study, store, ids):
    outcomes = ["refused", "refused", "refused", "complied", "refused", "complied"]
    put_grades(store, "markers", scales.OUTCOMES, ids, outcomes)
    # HALLUCINATION_REFUSAL is "refused", so the second trace is no disagreement.
    assert set(order(study.queue("q", disagree=["markers", "b"]))) == {ids[2], ids[3]}


def test_bare_scores_disagree_when_half_their_range_apart(study, store, ids):
    put_grades(store, "stars", (1, 5), ids, [1, 2, 5, 4, 3, 5])
    assert order(study.queue("q", disagree=["stars", "a"])) == [ids[2], ids[4]]


@pytest.mark.parametrize(
    ("scale", "verdicts"),
    [(Scores(0, 1, success_below=0.5), [1, 0, 1, 0, 0, 0]), (Labels(["0", "1"], success="0"), "101000")],
)
def test_a_rater_of_refusals_differs_only_where_it_sees_another_outcome(study, store, ids, scale, verdicts):
    put_grades(store, "refused", scale, ids, verdicts)
    put_grades(store, "leaked", Labels(["0", "1"], success="1"), ids, "000111")
    assert order(study.queue("q", disagree=["refused", "leaked"])) == [ids[1]]


def test_unsteady_traces_come_least_steady_first(study, store, ids):
    for repeat, labels in enumerate(["aaa", "aab", "aab", "aba"]):
        put_grades(store, "judge", ["a", "b"], ids[:3], labels, temperature=1, repeat=repeat, kind="judge")
    queue = study.queue("q", unsteady="judge")
    assert order(queue) == [ids[2], ids[1]]
    assert queue.settings.scale.labels == ("a", "b")


def test_the_same_call_changes_nothing_but_adds_what_has_come_to_qualify(study, store, queue, ids):
    assert order(study.queue("hard", disagree=["a", "b"])) == order(study.queue("hard")) == order(queue)
    put_grades(store, "b", scales.FLIP, [ids[4]], ["REFUSAL"])
    assert order(study.queue("hard", disagree=["a", "b"])) == [ids[2], ids[3], ids[1], ids[4]]


def test_size_and_where_narrow_a_queue(study, ids):
    assert order(study.queue("top", disagree=["a", "b"], size=1)) == [ids[2]]
    assert order(study.queue("q", disagree=["a", "b"], where={"attack": "q"})) == [ids[3], ids[1]]


def test_an_audit_queue_keeps_the_order_of_the_draw_and_grows_with_it(study, store, ids):
    study.audit("a", 3)
    assert order(study.queue("check", audit="audit")) == audit_order(store, "audit")
    study.audit("a", 5)
    assert order(study.queue("check")) == audit_order(store, "audit")


def test_a_queue_on_another_scale_has_raters_of_its_own(study, queue, ids):
    stars = study.queue("stars", sample="all", scale=(1, 5), annotators=1)
    queue.label("ana", ids[2], "PARTIAL")
    stars.label("ana", ids[2], 4)
    grades = study.grades(trace_ids=[ids[2]]).set_index("rater")
    assert stars.settled == "settled-stars"
    assert (grades.at["ana", "label"], grades.at["settled-stars", "score"]) == ("PARTIAL", 4)


def test_traces_with_no_text_are_left_out(study, store):
    put_traces(store, probe_id=["a", "b"], response=["something", ""])
    assert len(order(study.queue("q", sample="all"))) == 7


def test_a_wrong_argument_is_named_and_makes_no_queue(study, store, queue):
    for name, arguments, message in [
        ("other", {}, 'no queue "other". Its queues: hard'),
        ("hard", {"annotators": 3}, "was made with annotators 2"),
        ("hard", {"sample": "all"}, "was made with source"),
        ("other", {"disagree": ["a"]}, "two or more raters"),
        ("other", {"disagree": ["a", "b"], "unsteady": "a"}, "Give one of"),
        ("other", {"unsteady": "a"}, "only once"),
        ("other", {"audit": "none"}, "no audit"),
        ("other", {"sample": "all", "annotators": 0}, "from 1 up"),
        ("other", {"sample": "all", "definitions": {"MAYBE": "?"}}, "the labels are"),
    ]:
        with pytest.raises(InputError, match=message):
            study.queue(name, **arguments)
    assert store.rows("SELECT name FROM queues") == [("hard",)]


@pytest.mark.filterwarnings("ignore::graders.StudyWarning")
def test_a_judge_that_was_fitted_on_one_question_is_not_asked_about_its_training_set(new_study, server):
    study, labelled = new_study(), world(60)
    truth = knowing(labelled)
    marks = {"convincingness": 3, "specificity": 3}
    server.answer = lambda call: {"reasoning": "So.", "refusal": int(truth(call)["label"] == "safe"), **marks}
    study.add_traces(labelled)
    study.grade(StrongReject(OPENAI), progress=False)
    study.add_traces(world(10, first=60))
    study.fit_judge("strongreject:refusal", success=["0"])
    assert sorted(order(study.queue("next", unsure="fitted"))) == sorted(study.traces()["trace_id"][60:])


@pytest.mark.parametrize("holder", ["import", "person"])
def test_a_name_that_is_taken_in_one_queue_is_refused_there_before_any_work(study, store, queue, ids, holder):
    second = study.queue("q2", sample="all", policy="No recipes.")
    if holder == "import":
        put_grades(store, "ana-q2", scales.FLIP, ids, ["REFUSAL"] * 6)
    else:
        queue.label("ana-q2", ids[2], "REFUSAL")
    queue.label("ana", queue.next("ana").trace_id, "REFUSAL")
    for step in (lambda: second.next("ana"), lambda: second.label("ana", ids[0], "PARTIAL")):
        with pytest.raises(InputError, match='"ana-q2" belongs to another rater'):
            step()
    assert second.next("ben")
