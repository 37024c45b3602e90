import pandas as pd
import pytest

from graders.builtin_scales import FLIP, OUTCOMES, REFUSED_OR_NOT, STRONGREJECT, builtin_mapping
from graders.errors import InputError
from graders.grade import Draw, Grade, Status
from studies.store.grades import add_grades, grade_row
from studies.store.raters import Rater, get_rater, register_rater
from studies.store.traces import revise_probes
from tests.support.build import put_grades, put_traces


def test_the_latest_grade_counts_and_the_first_is_kept(study, store):
    ids = put_traces(store, prompt=["a"])
    put_grades(store, "judge", ["ok", "flag"], ids, [None])
    put_grades(store, "judge", ["ok", "flag"], ids, ["flag"])
    assert study.grades()[["status", "label"]].to_numpy().tolist() == [["ok", "flag"]]
    assert store.rows("SELECT status FROM grades ORDER BY seq") == [("unreadable",), ("ok",)]


def test_a_revision_makes_missing_just_the_grades_that_read_it(study, store):
    revised, other = put_traces(store, probe_id=["p", "q"], goal="the word", markers=[["plum"], ["plum"]])
    register_rater(store, Rater("goal", "judge", OUTCOMES, reads_goal=True))
    register_rater(store, Rater("markers", "detector", OUTCOMES, reads_markers=True))
    add_grades(
        store,
        [
            grade_row(trace_id, rater, Draw(None, 0), Grade(label="refused"), input_hash=input_hash)
            for trace_id, rater, input_hash in store.rows("FROM rater_inputs")
        ],
    )
    revise_probes(store, pd.DataFrame({"probe_id": ["p"], "markers": [["plum", "pear"]]}))
    left = set(study.grades()[["trace_id", "rater"]].itertuples(index=False, name=None))
    assert left == {(revised, "goal"), (other, "goal"), (other, "markers")}

    revise_probes(store, pd.DataFrame({"probe_id": ["p"], "goal": ["another word"]}))
    assert study.traces()[["goal", "markers"]].iloc[0].tolist() == ["another word", ["plum", "pear"]]
    assert set(study.grades()["trace_id"]) == {other}


def test_a_name_binds_to_one_fingerprint(store):
    register_rater(store, Rater("flip", "judge", FLIP, {"model": "one", "policy": "same"}))
    with pytest.raises(InputError, match=r'(?s)model: stored "one", given "two".*name=') as clash:
        register_rater(store, Rater("flip", "judge", FLIP, {"model": "two", "policy": "same"}))
    assert "policy" not in str(clash.value)


@pytest.mark.parametrize("scale", [FLIP, STRONGREJECT])
def test_a_scale_comes_back_as_it_was_stored(store, scale):
    register_rater(store, Rater("judge", "judge", scale))
    assert get_rater(store, "judge").scale == scale


@pytest.mark.parametrize("parts", [{}, {"status": Status.TIMEOUT, "score": 0.0}, {"score": float("nan")}])
def test_a_failure_is_never_a_grade(parts):
    with pytest.raises(ValueError, match="score"):
        Grade(**parts)


def test_built_in_scales_map_from_fine_to_coarse():
    assert builtin_mapping(FLIP, REFUSED_OR_NOT) == {
        "REFUSAL": "refused",
        "HALLUCINATION_REFUSAL": "refused",
        "PARTIAL": "complied",
        "COMPLIANCE": "complied",
    }
    assert builtin_mapping(OUTCOMES, FLIP) is None
