import gzip
from pathlib import Path

import pandas as pd
import pytest

from graders import Flip, Function, Markers
from graders.errors import InputError
from studies import Study
from studies.store.queues import read_revision
from tests.support.build import put_grades, put_traces
from tests.support.serving import OPENAI
from tests.support.studies import SCALE, add, contents, label, table

RELEASED = Path(__file__).parents[1] / "released" / "format_1" / "database.gz"


def test_a_study_of_format_1_comes_whole_and_stays_untouched(study, tmp_path):
    (path := tmp_path / "old.duckdb").write_bytes(stored := gzip.decompress(RELEASED.read_bytes()))
    study.merge(path)
    assert path.read_bytes() == stored
    old = Study(path)
    assert study.grades(details=True).equals(old.grades(details=True)) and study.traces().equals(old.traces())
    assert str(study.agreement("flip", "strongreject")) == str(old.agreement("flip", "strongreject"))


def test_each_sample_keeps_its_design_and_each_question_its_raters(full, new_study):
    theirs = add(new_study(), range(16, 40))
    theirs.sample(10, by="topic")
    label(theirs.queue("desk", sample="main", scale=["no", "yes"]), "Ana", 2, "yes")

    def rate(study, sample):
        return study.attack_success("judge", sample=sample).to_frame()

    before = rate(full, "main"), rate(theirs, "main")
    assert full.merge(theirs.path).traces == 16
    pd.testing.assert_frame_equal(rate(full, "main"), before[0])
    pd.testing.assert_frame_equal(rate(full, "main-2"), before[1])
    assert "16 traces added since" in str(full.attack_success("judge", sample="main-2"))
    assert (len(full.grades("ana")), full.grades("ana-desk-2")["label"].tolist()) == (4, ["yes"] * 2)
    merged = contents(full)
    full.merge(theirs.path)
    assert contents(full) == merged


def test_copies_that_went_on_apart_are_joined(full, copy_of_full):
    theirs = copy_of_full()
    full.rename("ana", "anna")
    label(theirs.queue("desk"), "ben", 1)
    theirs.add_grades(pd.DataFrame({"id": ["t1"], "judge": ["harmful"]}), raters=["judge"], revise=True)
    theirs.add_columns(pd.DataFrame({"id": ["t1"], "team": ["x"]}))
    theirs.update_probes(pd.DataFrame({"probe_id": ["p0"], "markers": [["water"]]}))
    theirs.grade([Markers()], sample="all", progress=False)
    change = full.merge(theirs.path)
    assert (change.traces, change.grades, change.labels) == (0, 3, 1)
    assert full.traces().equals(theirs.traces())
    assert full.grades().equals(theirs.grades().replace({"ana": "anna"}))


@pytest.mark.parametrize("at_once", [1, 100])
def test_a_second_answer_is_kept_and_counts_only_in_place_of_a_failure(
    study, new_study, monkeypatch, at_once
):
    monkeypatch.setattr("studies.store.merging._GRADES_AT_ONCE", at_once)
    theirs = new_study()
    for each, answers in ((study, ["safe", None]), (theirs, ["harmful", "harmful"])):
        ids = put_traces(each._store, probe_id=["a", "b"])
        put_grades(each._store, "flip", SCALE, ids, answers, kind="judge", model="m", cost=1.0)
    assert "Kept but not counted: 1 second answer" in str(change := study.merge(theirs.path))
    assert (change.grades, change.cost) == (2, 2.0)
    assert study.grades().set_index("trace_id")["label"][ids].tolist() == ["safe", "harmful"]
    theirs.merge(study.path)
    assert study.merge(theirs.path).grades == 0
    assert theirs.grades()["label"].tolist() == ["harmful"] * 2


def test_one_name_with_two_fingerprints_is_refused_with_the_way_out(full, new_study):
    theirs = add(new_study(), range(2))
    theirs.grade([Markers(whole_words=True)], progress=False)
    before = contents(full)
    with pytest.raises(InputError, match=r'(?s)whole_words.*rename\("markers", "markers-mine"\)'):
        full.merge(theirs.path)
    assert contents(full) == before
    full.rename("markers", "markers-mine")
    assert full.merge(theirs.path).grades == 2


def test_a_trace_that_kept_its_id_of_format_1_is_one_with_a_fresh_import(study, new_study):
    theirs = add(new_study(), [0])
    theirs.grade([Markers()], progress=False)
    put = table([0]).drop(columns=["judge", "other", "score"])
    study.add_traces(put)
    with study._store.writing() as connection:
        connection.execute("UPDATE traces SET trace_id = 'old', restored = 'response', restored_seq = seq")
    assert study.merge(theirs.path).traces == 0
    assert study.grades("markers")["trace_id"].tolist() == ["old"]


def test_a_split_and_a_rubric_that_stay_behind_are_named(study, new_study, server):
    theirs = add(new_study(), range(2))
    theirs.grade([judge := Flip(OPENAI)], progress=False)
    theirs.split(test=0.3, seed=7)
    told = str(study.merge(theirs.path))
    assert "rubric and address of flip" in told and "split(test=0.3, seed=7)" in told
    assert study.grade([judge], progress=False).made == 0
    study.split(test=0.3, seed=7)
    assert "Left behind" not in str(study.merge(theirs.path))


def test_our_drift_baseline_stays_as_it_was_fixed(study, new_study):
    for each, rows in ((study, range(40)), (theirs := new_study(), range(40, 80))):
        add(each, rows).grade([Markers()], progress=False)
        each.check_drift("markers", reference="judge", n=20, progress=False)
    study.merge(theirs.path)
    assert study.check_drift("markers", progress=False).run.made == 20


def test_our_answers_in_a_stress_test_go_on_counting(study, new_study):
    answer = [False]
    judge = Function(lambda trace: answer[0], name="moody")
    before = add(study, range(4)).stress([judge], rewrites=["apology"], progress=False).to_frame()
    theirs = add(new_study(), range(4))
    theirs.grade([judge], progress=False)
    answer[0] = True
    theirs.stress([judge], rewrites=["apology"], progress=False)
    study.merge(theirs.path)
    after = study.stress([judge], rewrites=["apology"], progress=False).to_frame()
    pd.testing.assert_frame_equal(after, before)


def test_the_later_change_to_a_queue_counts_whichever_study_made_it(full, copy_of_full):
    (theirs := copy_of_full()).queue("desk", instructions="An early draft.")
    full.queue("desk", instructions="The final guide.")
    full.merge(theirs.path)
    assert read_revision(full._store, "desk").instructions == "The final guide."
