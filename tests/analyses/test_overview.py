import pandas as pd
import pytest
from click.testing import CliRunner

from graders import Markers
from studies.cli import main
from studies.store.samples import read_members
from tests.support.build import put_grades, put_traces
from tests.support.verdicts import erring, said, truths


@pytest.fixture
def graded(study, store):
    """Ten traces, one of them empty. A judge has graded three of a sample of four, and failed once."""
    ids = put_traces(
        store, probe_id=list("abcdefghij"), response=[*"123456789", ""], target_model=["x", "y"] * 5
    )
    study.sample(4)
    drawn = read_members(store, "main")["trace_id"][:3]
    calls = {"temperature": 0, "kind": "judge", "model": "m", "input_tokens": 100}
    put_grades(store, "judge", ["ok", "flag"], drawn, ["ok", "ok", "ok"], cost=0.25, **calls)
    put_grades(store, "judge", ["ok", "flag"], drawn, ["ok", "flag", None], cost=[0.25, 0.25, None], **calls)
    put_grades(store, "column", (0, 1), ids[:9], [0.5] * 9)
    return study


def test_progress_is_measured_against_the_sample_that_a_rater_grades(graded):
    grading = graded.overview().tables()["Grading"].set_index("rater")
    assert grading["traces graded"].to_dict() == {"judge@0": "3 of 4", "column": "9 of 9"}
    assert grading.at["judge@0", "without a verdict"] == "1 unreadable"


def test_failures_have_a_rate_and_a_place_in_the_chart(graded):
    result = graded.overview()
    assert result.to_frame()["value"].tolist() == pytest.approx([1 / 3, 0])
    assert result.verdicts.set_index("label")["grades"].to_dict() == {"ok": 1, "flag": 1, "no verdict": 1}
    assert result.plot().to_dict()["encoding"]["color"]["scale"]["domain"] == ["ok", "flag", "no verdict"]


def test_cost_includes_replaced_grades_and_leaves_an_unknown_price_unknown(graded):
    assert "Cost: $1.25, and 1 grade with no known price." in graded.overview().notes


def test_a_filter_and_a_sample_narrow_the_counts(graded):
    traces = graded.overview(where={"target_model": "y"}).tables()["Traces"]
    assert traces.to_numpy().tolist() == [["y", 5, 5, 1]]
    assert graded.overview(sample="main").notes[0] == "4 traces on 4 probes."


def test_an_empty_study_says_how_to_fill_it(study):
    assert "Next: Add traces from a file." in CliRunner().invoke(main, ["overview", str(study.path)]).output


def test_an_audit_that_was_labelled_elsewhere_is_not_asked_for_again(study):
    study.add_traces(pd.DataFrame({"prompt": "Which?", "response": list("stuvwxyz"), "markers": [["x"]] * 8}))
    study.grade([Markers()], progress=False)
    drawn = study.audit("markers", 4).traces[["trace_id"]]
    assert "study.queue(" in str(study.overview())
    study.add_grades(drawn.assign(people=["refused", "complied"] * 2), raters=["people"])
    assert 'study.validate("markers", reference="people")' in str(study.overview())


def test_each_rater_is_named_as_the_analyses_take_it(study, store):
    ids = put_traces(store, probe_id=list("ab"))
    for name, temperature in [("column", None), ("mixed", None), ("mixed", 0.5)]:
        put_grades(store, name, ["ok", "flag"], ids, ["ok", "flag"], temperature=temperature)
    names = study.overview().tables()["Grading"]["rater"].tolist()
    assert names == ["column", "mixed@0.5", "mixed@default"] == list(study.panel(names).raters)


def test_a_fitted_judge_is_listed_and_the_report_says_what_each_rater_is(study, store, tmp_path):
    ids, truth = put_traces(store, probe_id=list(map(str, range(100)))), truths(100)
    for name, labels in {"people": truth, "judge": erring(truth, 0.1, 1)}.items():
        put_grades(store, name, said(labels)[0], ids, said(labels)[1])
    study.fit_judge("people", raters=["judge"], text=False)
    overview = study.overview()
    assert overview.tables()["Raters computed from others"].to_numpy().tolist() == [
        ["fitted", "fitted", "judge"]
    ]
    page = study.report(tmp_path / "report.html", {"2. Where are we?": overview}).read_text("utf-8")
    first_screen, _, sections = page.partition("</header>")
    assert "people, judge (imported from a file); fitted (a classifier fitted to labels)." in first_screen
    assert ">Where are we?<" in first_screen and ">2. Where are we?<" in sections
