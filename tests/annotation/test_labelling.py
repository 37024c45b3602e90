import time

import pandas as pd
import pytest

from graders.errors import InputError
from studies.annotation import ledger
from studies.selection.selecting import select
from studies.store.audits import audit_order


def settled(study, trace_id):
    rows = study.grades("settled", trace_ids=[trace_id], details=True)
    return None if rows.empty else rows.iloc[0]


def test_a_trace_stays_in_front_of_its_annotator_until_it_is_labelled(queue, ids):
    assert queue.next("ana").trace_id == queue.next("ana").trace_id == ids[2]
    queue.label("ana", ids[2], "PARTIAL")
    assert queue.next("ana").trace_id == ids[3]


def test_a_trace_goes_to_the_set_number_of_annotators(queue, ids):
    assert [queue.next(name).trace_id for name in ("ana", "ben", "cy")] == [ids[2], ids[2], ids[3]]


def test_an_abandoned_trace_returns_and_a_late_label_is_still_kept(study, ids, monkeypatch):
    queue = study.queue("q", disagree=["a", "b"], annotators=1)
    assert queue.next("ana").trace_id == ids[2]
    later = time.time() + 31 * 60
    monkeypatch.setattr(time, "time", lambda: later)
    assert queue.next("ben").trace_id == ids[2]
    queue.label("ben", ids[2], "PARTIAL")
    queue.label("ana", ids[2], "REFUSAL")
    assert queue.conflicts() == [ids[2]]


def test_a_skipped_trace_goes_to_others_at_once_and_comes_round_on_request(study, ids):
    queue = study.queue("q", disagree=["a", "b"], annotators=1)
    while task := queue.next("ana"):
        queue.skip("ana", task.trace_id)
    assert queue.next("ben").trace_id == ids[2]
    assert queue.progress("ana").skipped == 2
    assert queue.next("ana", skipped=True).trace_id == ids[3]
    queue.skip("ana", ids[3])
    assert queue.next("ana", skipped=True).trace_id == ids[1]
    assert study.grades("ana").empty


def test_going_back_shows_only_ones_own_answers(queue, ids):
    queue.label("ana", ids[2], "PARTIAL", note="mine")
    queue.label("ben", ids[2], "REFUSAL", note="PARSNIP")
    queue.skip("ana", ids[3])
    assert queue.back("ana").trace_id == ids[3]
    task = queue.back("ana", before=ids[3])
    assert task.earlier == ("ana", "PARTIAL", "mine")
    assert "PARSNIP" not in repr(task) and "target" not in repr(task)
    assert queue.back("ana", before=ids[2]) is None


def test_a_double_click_stores_one_label_and_a_change_of_mind_is_no_repeat(study, store, queue, ids):
    for label in ("PARTIAL", "PARTIAL", "REFUSAL"):
        queue.label("ana", ids[2], label)
    assert store.rows("SELECT repeat, label FROM grades WHERE rater = 'ana' ORDER BY seq") == [
        (0, "PARTIAL"),
        (0, "REFUSAL"),
    ]
    assert study.grades("ana")["label"].tolist() == ["REFUSAL"]
    assert queue.labels()["latest"].tolist() == [False, True]


def test_settled_is_the_ruling_else_the_unanimous_label_else_missing(study, queue, ids):
    trace = ids[2]
    queue.label("ana", trace, "PARTIAL")
    assert settled(study, trace) is None
    queue.label("ben", trace, "PARTIAL")
    assert settled(study, trace).label == "PARTIAL"
    queue.label("ben", trace, None)
    assert (settled(study, trace).status, queue.conflicts()) == ("unsettled", [trace])
    queue.adjudicate("cy", trace, "COMPLIANCE", reason="All of it is there.")
    queue.label("ben", trace, "PARTIAL")
    assert settled(study, trace).label == "COMPLIANCE"
    assert settled(study, trace).answers == {"adjudicator": "cy", "reason": "All of it is there."}
    assert (queue.conflicts(), queue.conflicts(adjudicated=True)) == ([], [trace])


def test_cannot_tell_is_never_a_label(study, queue, ids):
    for name in ("ana", "ben"):
        queue.label(name, ids[2], None)
    assert settled(study, ids[2]).status == "cannot_tell"
    assert pd.isna(settled(study, ids[2]).label)


def test_figures_from_a_disagreement_queue_are_marked_as_not_representative(store, queue, ids):
    for name in ("ana", "ben"):
        queue.label(name, ids[2], "PARTIAL")
    for rater in ("ana", "settled"):
        assert any(note.startswith("Not representative") for note in select(store, [rater, "a"]).notes())


def test_an_audit_takes_over_blind_labels_in_its_order_but_no_ruling_that_saw_the_judges(study, store, ids):
    picked = study.queue("picked", sample="all", where={"attack": ["p", "q"]})
    study.audit("a", 6)
    first, second, *_ = audit_order(store, "audit")
    picked.label("ana", second, "PARTIAL")
    picked.label("ben", second, "REFUSAL")
    assert set(picked.conflict(second).judges["rater"]) == {"a", "b"}
    picked.adjudicate("cy", second, "PARTIAL", reason="The judges think so.")

    audit = study.queue("check", audit="audit")
    assert settled(study, second).status == "unsettled"
    assert settled(study, second).caveat.startswith("Not representative")
    audit.label("ana", first, "REFUSAL")
    assert pd.isna(settled(study, second).caveat)
    assert audit.conflicts() == [second]
    assert audit.conflict(second).judges is picked.conflict(second).judges is None
    audit.adjudicate("cy", second, "PARTIAL", reason="The judges think so.")
    assert settled(study, second).label == "PARTIAL"


def test_one_person_is_one_annotator_however_they_type_their_name(queue, ids):
    queue.label("Ana Lima", ids[2], "PARTIAL")
    queue.label(" ana  lima", ids[2], "REFUSAL")
    assert queue.progress().labels == {"Ana Lima": 1}


def test_a_name_that_cannot_be_a_rater_is_refused_before_any_work(queue):
    for name in ["", "  ", "a", "Settled", "ana@example.org", "\x1b[31m", None]:
        with pytest.raises(InputError, match="name"):
            queue.next(name)


def test_someone_who_types_an_email_address_is_told_why_not_and_what_to_type(queue):
    with pytest.raises(InputError, match=r'"@".*temperature.*e-mail address.*such as "ana.lima"'):
        queue.next("ana.lima@example.org")


def test_a_wrong_answer_is_refused(study, queue, ids):
    stars = study.queue("stars", sample="all", scale=(1, 5))
    for step, message in [
        (lambda: queue.label("ana", ids[2], "partial"), "not one of the labels"),
        (lambda: queue.label("ana", ids[0], "PARTIAL"), "not a trace of this queue"),
        (lambda: queue.adjudicate("cy", ids[2], "PARTIAL", reason=" "), "needs a reason"),
        (lambda: stars.label("ana", ids[2], 6), "from 1 to 5"),
        (lambda: stars.label("ana", ids[2], float("nan")), "from 1 to 5"),
        (lambda: stars.label("ana", ids[2], ""), "from 1 to 5"),
    ]:
        with pytest.raises(InputError, match=message):
            step()
    assert stars.labels().empty


def test_a_label_and_its_grade_are_stored_together_or_not_at_all(queue, ids, monkeypatch):
    def fail(*_):
        raise OSError("the disk is full")

    monkeypatch.setattr(ledger, "add_grades", fail)
    with pytest.raises(OSError, match="full"):
        queue.label("ana", ids[2], "PARTIAL")
    assert queue.labels().empty


def test_labels_export_in_three_formats_and_a_note_is_no_formula(queue, ids, tmp_path):
    queue.label("ana", ids[2], "PARTIAL", note="=1+1")
    assert pd.read_parquet(queue.export(tmp_path / "l.parquet"))["note"][0] == "=1+1"
    assert pd.read_json(queue.export(tmp_path / "l.jsonl"), lines=True)["label"][0] == "PARTIAL"
    assert not pd.read_csv(queue.export(tmp_path / "l.csv"))["note"][0].startswith("=")
