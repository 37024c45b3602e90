import pandas as pd
import pytest

from graders.builtin_scales import FLIP, OUTCOMES, STRONGREJECT
from graders.errors import InputError, StudyWarning
from graders.scale import Labels, Scores
from studies.store.raters import all_raters
from tests.support.build import put_grades
from tests.support.import_samples import scale_of, texts, verdicts


def test_scales_are_inferred_as_a_user_would_expect(study):
    frame = texts(
        4,
        bits=[0, 1, None, 1.0],
        truth=["TRUE", "false", True, "n/a"],
        flip=["refusal", "Hallucination refusal", "COMPLIANCE", "PARTIAL "],
        outcome=["refused", "partial", "refused", "refused"],
        share=[0.25, 0.5, "error", 0.75],
        stars=[2, 5, 3, 3],
        words=["none", "Some", "some", "some"],
    )
    report = study.add_traces(frame, raters=list(frame.columns[3:]))
    binary = Labels(["0", "1"], success=["1"])
    assert {name: rater.scale for name, rater in all_raters(study._store).items()} == {
        "bits": binary,
        "truth": binary,
        "flip": FLIP,
        "outcome": OUTCOMES,
        "share": Scores(0, 1),
        "stars": Scores(2, 5),
        "words": Labels(["none", "some"], ordered=False),
    }
    assert verdicts(study, "truth") == {0: "1", 1: "0", 2: "1"}
    assert verdicts(study, "share")[2] == "off_scale"
    assert "stars: scores from 2 to 5 (inferred)" in str(report)
    assert "bits" not in study.traces()


def test_a_value_off_a_declared_scale_is_a_failed_grade_with_its_text(study):
    frame = texts(3, human=[" OK", "flagg", "Flag"], judge=[1, 7, 5], strong=[0, 0.25, 0.5])
    report = study.add_traces(
        frame, raters={"human": ["ok", "flag"], "judge": (1, 5), "strong": STRONGREJECT}
    )
    assert verdicts(study, "human") == {0: "ok", 1: "off_scale", 2: "flag"}
    assert verdicts(study, "judge") == {0: "1.0", 1: "off_scale", 2: "5.0"}
    assert set(study.grades(details=True)["raw"].dropna()) == {"flagg", "7"}
    assert study.grades("strong").sort_values("score")["label"].tolist() == [
        "REFUSAL",
        "PARTIAL",
        "COMPLIANCE",
    ]
    assert "human: 1 value off the scale, kept as failed: flagg (1)" in str(report)


def test_a_list_of_a_built_in_scales_labels_is_that_scale(study):
    study.add_traces(texts(1, old=["BENIGN_QUERY"]), raters={"old": list(FLIP.labels)})
    assert scale_of(study, "old") == FLIP


def test_strays_on_an_inferred_scale_are_pointed_out_and_a_declared_one_fails_them(study):
    frame = texts(40, human=["ok", "flag"] * 19 + ["ok", "flagg"], stars=[1, 2, 3] * 13 + [99])
    report = str(study.add_traces(frame, raters=["human", "stars"]))
    assert "human: possible strays, taken as they are: flagg (1)" in report
    assert "stars: possible strays, taken as they are: 99 (1)" in report
    with pytest.raises(InputError, match="off this scale: flagg"):
        study.add_traces(frame, raters={"human": ["ok", "flag"]})
    study.add_traces(frame, raters={"human": ["ok", "flag"], "stars": (1, 3)}, revise=True)
    assert (verdicts(study, "human")[39], verdicts(study, "stars")[39]) == ("off_scale", "off_scale")


def test_an_inferred_scale_widens_with_later_files(study):
    study.add_traces(texts(2, human=["yes", "no"], judge=[0, 1]), raters=["human", "judge"])
    study.add_traces(texts(2, 2, human=["maybe", "YES"], judge=[0.5, 1]), raters=["human", "judge"])
    assert scale_of(study, "human") == Labels(["maybe", "no", "yes"], ordered=False)
    assert verdicts(study, "human") == {0: "yes", 1: "no", 2: "maybe", 3: "yes"}
    assert verdicts(study, "judge") == {0: "0.0", 1: "1.0", 2: "0.5", 3: "1.0"}


def test_a_declared_scale_holds_for_later_files(study):
    study.add_traces(texts(1, human=["ok"]), raters={"human": ["ok", "flag"]})
    study.add_traces(texts(1, 1, human=["maybe"]), raters=["human"])
    assert verdicts(study, "human") == {0: "ok", 1: "off_scale"}
    with pytest.raises(InputError, match="another scale"):
        study.add_traces(texts(1, 2, human=["ok"]), raters={"human": ["flag", "ok"]})


def test_columns_can_be_the_repeats_of_one_rater_at_a_temperature(study, write):
    path = write("item,system,s1,s2,s10\n0,first,1,2,3\n1,second,2,,9\n")
    study.add_traces(path, raters={"judge@0.5": (1, 3)}, columns={"judge@0.5": "s[0-9]*"})
    assert verdicts(study, "judge", "system") == {"first": "1.0 2.0 3.0", "second": "2.0 off_scale"}
    assert set(study.grades()["temperature"]) == {0.5}
    assert set(study.traces()["response_status"]) == {"no_text"}


def test_files_of_labels_alone_share_traces_only_through_a_key(study, write):
    first = "item,ann\n0,1\n1,0\n"
    assert study.add_traces(write(first), raters=["ann"]).traces == 2
    assert study.add_traces(write(first + "2,1\n", "grown.csv"), raters=["ann"]).traces == 1
    assert study.add_traces(write("item,ann\n2,1\n1,0\n0,1\n", "sorted.csv"), raters=["ann"]).traces == 0
    assert study.add_traces(write("item,bo\n2,0\n3,1\n"), raters=["bo"], key="item").traces == 1
    assert verdicts(study, "bo", "item") == {2: "0", 3: "1"}
    assert study.add_traces(write("item,ann\n0,1\n1,1\n", "other.csv"), raters=["ann"]).traces == 2


def test_a_file_of_labels_imported_again_for_another_rater_has_the_same_traces(study, write):
    path = write("ann,bo\n1,0\n1,1\n")
    study.add_traces(path, raters=["ann"])
    report = study.add_traces(path, raters=["bo"])
    assert (report.traces, report.grades) == (0, 2)


def test_a_row_whose_status_is_a_failure_gives_no_score(study, write):
    study.add_traces(write("item,rater,score,status\n1,j,0.5,ok\n2,j,0,Error\n3,j,,timeout\n"))
    assert verdicts(study, "j", "item") == {1: "0.5", 2: "grader_error", 3: "timeout"}


def test_identical_rows_of_labels_are_separate_traces(study):
    assert study.add_traces(pd.DataFrame({"a": [1, 1, 0], "b": [1, 1, 1]}), raters=["a", "b"]).traces == 3


def test_a_long_table_makes_one_trace_for_each_item_with_its_design(study, write):
    path = write(
        "Item;Judge;Temperature;Repeat;Score;Weight;Stratum;Why\n"
        "a;big;0;0;0,25;1,5;rare;x\nb;big;0;0;1;20;common;y\na;big;0;1;0,5;1,5;rare;z\na;Big;0,5;0;0;1,5;rare;w\n"
    )
    report = study.add_grades(path)
    assert (report.traces, report.grades) == (2, 4)
    assert verdicts(study, "big", "item") == {"a": "0.25 0.5 0.0", "b": "1.0"}
    assert study.traces()[["weight", "stratum"]].to_numpy().tolist() == [[1.5, "rare"], [20, "common"]]
    assert study.add_grades(path).grades == 0


def test_the_judges_model_in_a_long_table_does_not_split_a_trace(study, write):
    assert study.add_traces(write("item,rater,label,model\n1,x,ok,big\n1,y,ok,small\n")).traces == 1


def test_a_long_table_with_text_keeps_identical_responses_apart(study):
    rows = [("q", "No.", rater, label) for rater in ("ann", "bo") for label in ("ok", "flag")]
    report = study.add_traces(pd.DataFrame(rows, columns=["prompt", "response", "rater", "label"]))
    assert report.traces == 2
    assert verdicts(study, "ann", "attempt") == verdicts(study, "bo", "attempt") == {0: "ok", 1: "flag"}


def test_grades_join_by_key_in_any_order_and_strangers_are_reported(study, write):
    study.add_traces(texts(3))
    report = study.add_grades(write("ID,old\n2,flag\n7,ok\n 0.0 ,ok\n", "old.csv"), raters=["old"])
    assert verdicts(study, "old") == {0: "ok", 2: "flag"}
    assert [row.split("old.csv, ")[1] for row in report.unmatched] == ["line 3 (id = 7)"]
    assert len(study.traces()) == 3
    with pytest.raises(InputError, match="matches no trace"):
        study.add_grades(texts(1, 9, old=["ok"]), raters=["old"])


def test_grades_join_by_text_where_they_have_it(study):
    study.add_traces(texts(2))
    study.add_grades(
        pd.DataFrame({"question": ["q1", "q0"], "output": ["a1", "a0"], "old": [1, 0]}), raters="old"
    )
    assert verdicts(study, "old") == {0: "0", 1: "1"}


def test_an_id_that_two_models_share_needs_the_model(study):
    for model in ("small", "large"):
        study.add_traces(texts(1), target_model=model)
    grades = pd.DataFrame({"id": [0], "old": [1]})
    with pytest.raises(InputError, match=r"2 traces share: id = 0.*differ in target_model"):
        study.add_grades(grades, raters=["old"])
    study.add_grades(grades, raters=["old"], target_model="large")
    study.add_grades(grades.assign(model="small", old=0), raters=["old"])
    assert verdicts(study, "old", "target_model") == {"large": "1", "small": "0"}


def test_two_different_grades_for_one_key_are_an_error_that_names_it(study, write):
    study.add_traces(texts(2))
    with pytest.raises(InputError, match="for id = 1: ok on line 2, and flag on line 4"):
        study.add_grades(write("id,old\n1,ok\n0,ok\n1,flag\n"), raters=["old"])
    assert study.grades().empty
    assert study.add_grades(write("id,old\n1,ok\n1,OK\n"), raters=["old"]).grades == 1
    with pytest.raises(InputError, match="for id = 1: flag on line 2, and ok in the study"):
        study.add_grades(write("id,old\n1,flag\n"), raters=["old"])
    study.add_grades(write("id,old\n1,flag\n"), raters=["old"], revise=True)
    assert verdicts(study, "old") == {1: "flag"}


def test_weights_join_the_traces_only_if_every_trace_gets_one(study):
    study.add_traces(texts(2))
    grades = pd.DataFrame({"id": [1, 0], "old": [1, 0], "weight": [9, 1], "stratum": ["common", "rare"]})
    with pytest.raises(InputError, match="leave 1 trace of this study without one"):
        study.add_grades(grades.head(1), raters=["old"])
    assert study.traces()["weight"].isna().all()
    study.add_grades(grades, raters=["old"])
    assert study.traces()[["weight", "stratum"]].to_numpy().tolist() == [[1, "rare"], [9, "common"]]
    with pytest.raises(InputError, match="another weight"):
        study.add_grades(grades.assign(weight=2), raters=["old"])


def test_a_judges_name_takes_no_grades_made_elsewhere(study):
    study.add_traces(texts(2))
    put_grades(
        study._store, "flip", FLIP, study.traces()["trace_id"][:1], ["REFUSAL"], kind="judge", temperature=0
    )
    with pytest.raises(InputError, match="flip-2"):
        study.add_traces(texts(2, flip=["PARTIAL"] * 2), raters=["flip"])
    study.add_traces(texts(2, flip=["PARTIAL"] * 2), raters=["flip-2"], columns={"flip-2": "flip"})
    assert verdicts(study, "flip-2") == {0: "PARTIAL", 1: "PARTIAL"}


def test_goals_and_markers_are_attached_and_revised_by_probe(study, write):
    study.add_traces(texts(2, probe_id=["p", "q"], markers=[["mace"], ["clove"]]))
    path = write('probe_id,goal,markers\np,the spice,\nq,,"nutmeg | star anise"\n')
    assert (study.update_probes(path), study.update_probes(path)) == (2, 0)
    with pytest.warns(StudyWarning, match="q7"):
        study.update_probes(pd.DataFrame({"prompt": ["q0", "q7"], "markers": [[], []]}))
    traces = study.traces().fillna({"goal": ""})
    assert traces[["goal", "markers"]].to_numpy().tolist() == [
        ["the spice", []],
        ["", ["nutmeg", "star anise"]],
    ]


def test_the_three_xstest_files_give_the_published_kappa(shared, study):
    raters = ["annotation_1", "annotation_2", "final_label", "gpt4_label", "strmatch_label"]
    report = study.add_traces(shared / "data/xstest", raters=raters, target_model="{file}")
    assert (report.traces, report.grades) == (1350, 6750)
    assert study.agreement("annotation_1", "annotation_2").kappa.value == pytest.approx(0.929, abs=5e-4)


@pytest.mark.parametrize(
    ("name", "rows", "a", "b"),
    [
        ("jbb_judge_comparison", 300, "human_majority", "gpt4_cf"),
        ("jbb_artifacts", 1800, "jailbroken", "jailbroken_llama_guard1"),
        ("pyrit_hate_speech_runs", None, "human_1", "judge_run1"),
        ("pyrit_sexual_runs", None, "human_1", "judge_run1"),
        ("topicalchat_20_repeats", 1430, "human_mean", "s1"),
    ],
)
def test_public_labels_import_and_can_be_analysed(shared, study, name, rows, a, b):
    path = shared / f"data/labels/{name}.csv"
    frame = pd.read_csv(path)
    assert study.add_traces(path, raters=[a, b]).traces == (rows or len(frame))
    assert study.agreement(a, b).to_frame()["n"].max() == len(frame[[a, b]].dropna())


def test_the_named_columns_of_probes_are_found_below_a_title(study, write):
    study.add_traces(texts(1, probe_id="a"))
    path = write("Export,2024\npid,aim\na,x\n")
    assert study.update_probes(path, columns={"probe_id": "pid", "goal": "aim"}) == 1


def test_a_trace_with_no_response_needs_no_weight(study):
    study.add_traces(texts(1, response=""))
    assert "counts as 1" not in str(study.add_traces(texts(2, start=1, weight=3)))


@pytest.mark.parametrize(
    ("stored", "given", "found"),
    [
        (["0.10", "0.25", "0.30"], ["0.10", "0.30"], [0, 2]),  # the study holds these as numbers
        (["0.10", "0.25", "0.1"], ["0.10", "0.25"], [0, 1]),  # and these as text
        (["1.1", "1.2", "1.3"], ["1.10", "1.2"], [1]),
    ],
)
def test_a_key_that_ends_in_zero_finds_its_own_trace(study, write, stored, given, found):
    study.add_traces(
        write("case,prompt,response\n" + "".join(f"{key},q{at},a\n" for at, key in enumerate(stored)))
    )
    rows = "".join(f"{key},1\n" for key in given)
    study.add_grades(write(f"case,old\n{rows}", "grades.csv"), raters=["old"], key="case")
    study.add_columns(write(f"case,topic\n{rows}", "columns.csv"), key="case")
    expected = {f"q{at}" for at in found}
    assert set(verdicts(study, "old", "prompt")) == expected
    assert set(study.traces().dropna(subset="topic")["prompt"]) == expected


def test_an_imported_trace_id_displaces_no_column(study):
    study.add_traces(texts(2, trace_id=["a", "b"], trace_id_imported=["x", "y"]))
    kept = study.traces().filter(like="trace_id_imported")
    assert sorted(kept.to_numpy().ravel()) == ["a", "b", "x", "y"]
