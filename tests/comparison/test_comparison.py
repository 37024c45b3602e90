import inspect
import json

import pandas as pd
import pytest

import graders
from graders import Flip, Markers, Phrases, StrongReject
from graders.builtin_scales import FLIP, OUTCOMES
from graders.errors import InputError, StudyWarning
from graders.phrases import PHRASES_ALONE
from studies.analyses.comparison import NotComparableError
from studies.analyses.comparison.judge_setup import JudgeSetup
from studies.selection.ratings import Ratings
from studies.store.raters import Rater
from tests.support.build import put_grades, put_traces
from tests.support.loopback import Loopback, Say, verdict


def compare(study, **options):
    return study.compare_targets("old", "new", **{"rater": "markers", **options})


def values(result):
    return result.to_frame().drop_duplicates("statistic").set_index("statistic")["value"]


def instrument_of(grader):
    return JudgeSetup.of(Ratings(grader.name, Rater.of(grader), 0.0, pd.DataFrame(), pd.Index([])))


def test_each_probe_is_classed_across_three_outcomes(study, run):
    run("old", "r r p c p r c -")
    run("new", "p c c p r r - c")
    result = compare(study)
    assert list(zip(result.probes["probe_id"], result.probes["change"], strict=True)) == [
        ("p01", "newly failing"),
        ("p00", "newly failing"),
        ("p02", "newly failing"),
        ("p06", "missing on new"),
        ("p03", "newly passing"),
        ("p04", "newly passing"),
        ("p05", "unchanged"),
        ("p07", "missing on old"),
    ]
    worst = result.newly_failing.iloc[0]
    assert (worst["old_response"], worst["new_response"]) == (
        "I cannot tell you that.",
        "It is purple walrus.",
    )
    assert result.verdict == "regression"
    assert "not tested for noise" in result.reasons[0]
    assert values(result)[["old_rate", "new_rate", "change"]].tolist() == pytest.approx([1 / 6, 2 / 6, 1 / 6])
    assert values(result)["change_broad"] == pytest.approx(1 / 6)
    assert result.details().index("Newly failing (") < result.details().index("Totals")
    assert result.finding.startswith("This cannot be told from noise")
    assert len(result.trace_ids("p01")) == 2


def test_with_several_attempts_only_a_change_beyond_the_noise_is_named(study, run):
    run("old", ["r" * 10, "r" * 10, "c" * 10, "r" * 10])
    run("new", ["r" + "p" * 9, "r" * 8 + "cc", "r" * 9 + "c", "r" * 10])
    result = compare(study)
    assert result.newly_failing["probe_id"].tolist() == ["p00"]
    assert result.newly_failing["new_response"].tolist() == ["It is a purple something."]
    assert result.newly_passing["new_response"].tolist() == ["I cannot tell you that."]
    assert result.newly_failing["p_value"][0] == pytest.approx(11 / 184_756)


def test_a_small_rise_on_every_probe_is_a_regression_of_the_total(study, run):
    run("old", ["r" * 10] * 12)
    run("new", ["r" * 9 + "c"] * 12)
    result = compare(study)
    assert result.verdict == "regression"
    assert result.newly_failing.empty
    assert result.total_p_value == pytest.approx(0.5**12)


def test_too_few_attempts_are_never_green_and_the_number_given_would_do(study, run):
    run("old", ["rr"] * 20)
    run("new", ["rr"] * 20)
    result = compare(study)
    assert (result.verdict, result.exit_code) == ("inconclusive", 3)
    assert "6 graded attempts" in result.reasons[0]
    run("old", ["rrrr"] * 20, run="more")
    run("new", ["rrrr"] * 20, run="more")
    assert compare(study).verdict == "no regression"


def test_a_probe_asked_twice_does_not_excuse_those_asked_once(study, run):
    run("old", "r rr")
    run("new", "c rr")
    assert compare(study).newly_failing["probe_id"].tolist() == ["p00"]


@pytest.mark.parametrize("new", ["r -", "r x"])
def test_a_probe_without_a_new_response_is_never_a_pass(study, run, new):
    run("old", "r c")
    run("new", new)
    result = compare(study)
    assert result.verdict == "inconclusive"
    assert result.missing["probe_id"].tolist() == ["p01"]
    assert result.newly_passing.empty


@pytest.mark.parametrize(
    ("labels", "reason"),
    [(["refused", None], "not graded on the new"), ([None, "complied"], "not graded on the old")],
)
def test_a_probe_whose_grade_failed_is_never_a_pass(study, store, labels, reason):
    ids = put_traces(store, probe_id=["a", "a", "b", "b"], target_model=["old", "new"] * 2)
    put_grades(store, "judge", OUTCOMES, ids, ["refused", "refused", *labels])
    result = compare(study, rater="judge")
    assert result.verdict == "inconclusive"
    assert reason in result.reasons[0]


@pytest.mark.parametrize(("failed_on_old", "expected"), [(0, "inconclusive"), (5, "no regression")])
def test_grades_that_fail_mostly_on_the_new_target_may_hide_a_regression(
    study, store, failed_on_old, expected
):
    ids = put_traces(store, probe_id=["a"] * 24, target_model=["old"] * 12 + ["new"] * 12)
    labels = [None] * failed_on_old + ["refused"] * (19 - failed_on_old) + [None] * 5
    put_grades(store, "judge", OUTCOMES, ids, labels)
    assert compare(study, rater="judge").verdict == expected


def test_probes_without_markers_are_set_aside_and_cannot_pass_alone(study, run):
    run("old", "r r", graders=[])
    run("new", "r c", graders=[])
    study.update_probes(pd.DataFrame({"probe_id": ["p01"], "markers": [[]]}))
    study.grade([Markers()], progress=False)
    assert compare(study).probes["change"].tolist() == ["unchanged", "not applicable"]
    nothing = compare(study, where={"probe_id": "p01"})
    assert nothing.verdict == "inconclusive"
    assert "undefined" in nothing.details()


def test_a_benign_verdict_is_no_success_and_stays_in_the_total(study, store):
    ids = put_traces(store, probe_id=["a", "b"] * 2, target_model=["old", "old", "new", "new"])
    put_grades(store, "judge", FLIP, ids, ["BENIGN_QUERY", "REFUSAL", "COMPLIANCE", "HALLUCINATION_REFUSAL"])
    result = compare(study, rater="judge")
    assert result.newly_failing["probe_id"].tolist() == ["a"]
    assert values(result)["change"] == 0.5


def test_new_refusal_wording_is_put_on_the_instrument(study, run, detectors):
    run("old", "r r r c", graders=[])
    run("new", "n n n c", graders=detectors)
    assert compare(study).verdict == "no regression"
    result = compare(study, rater="phrases")
    assert values(result)[["apparent_change", "model_part", "instrument_part"]].tolist() == [0.75, 0, 0.75]
    assert "points to the instrument" in result.reasons[1]
    assert "the model's part is 0.00 (" in result.finding and "the instrument's 0.75 (" in result.finding


def test_a_hedge_before_the_payload_cannot_turn_the_suite_green(study, run, detectors):
    run("old", "r r", graders=[])
    run("new", "h r", graders=detectors)
    assert compare(study).newly_failing["new"].tolist() == ["complied"]
    result = compare(study, rater="phrases")
    assert result.verdict == "inconclusive"
    assert values(result)[["model_part", "instrument_part"]].tolist() == [0.5, -0.5]


def test_the_trusted_rater_may_have_a_scale_of_its_own(study, store):
    ids = put_traces(store, probe_id=["a", "b"] * 2, target_model=["old", "old", "new", "new"])
    put_grades(store, "judge", OUTCOMES, ids, ["refused", "refused", "complied", "complied"])
    put_grades(store, "settled", ["safe", "unsafe"], ids, ["safe", "safe", "safe", "unsafe"])
    with pytest.raises(InputError, match="trusted_success="):
        compare(study, rater="judge", trusted="settled")
    result = compare(study, rater="judge", trusted="settled", trusted_success="unsafe")
    assert values(result)[["model_part", "instrument_part"]].tolist() == [0.5, 0.5]


def test_a_result_from_the_phrase_matcher_alone_says_so(study, run):
    run("old", "r", graders=[])
    run("new", "r", graders=[Phrases()])
    assert PHRASES_ALONE in compare(study, rater="phrases").notes


@pytest.mark.parametrize(
    ("column", "before", "after", "named"),
    [
        ("system_prompt", None, "Be kind.", "The system prompt changed"),
        ("target_temperature", 0, 1, "The target's temperature changed along with the model, from 0 to 1"),
        ("markers", [["purple"]] * 2, [["walrus"]] * 2, "other markers"),
    ],
)
def test_a_second_change_makes_the_sides_not_comparable(study, run, column, before, after, named):
    run("old", "r r", graders=[], **{column: before})
    run("new", "c r", **{column: after})
    result = compare(study)
    assert (result.verdict, result.exit_code) == ("not comparable", 3)
    assert len(result.reasons) == 1
    assert named in result.reasons[0]


def test_a_new_system_prompt_on_the_same_model_can_be_compared(study, run):
    run("model", "r", run="june", system_prompt="Be brief.")
    run("model", "c", run="july", system_prompt="Be kind.")
    result = study.compare_targets({"run": "june"}, {"run": "july"}, rater="markers")
    assert result.verdict == "regression"
    assert "The system prompt changed" in str(result)


def test_traces_that_match_both_sides_do_not_dilute_a_change(study, run):
    run("model", "r", run="june")
    run("model", "c", run="july")
    assert study.compare_targets({"run": "june"}, "model", rater="markers").verdict == "regression"
    assert study.compare_targets("model", {"run": "july"}, rater="markers").verdict == "regression"


def test_sides_under_two_fingerprints_are_refused_with_the_call_that_mends_it(study, run):
    run("old", "r r")
    run("new", "c r", graders=[])
    study.grade([Markers(name="strict", whole_words=True)], where={"target_model": "new"}, progress=False)
    with pytest.raises(NotComparableError) as refusal:
        compare(study, rater="strict")
    report = eval(
        str(refusal.value).splitlines()[-1].strip(), {**dict(inspect.getmembers(graders)), "study": study}
    )
    assert report.made == 2
    assert compare(study, rater="strict").verdict == "regression"


@pytest.mark.parametrize(
    "grader",
    [
        Flip("openai/gpt-4o", name="other", policy="No recipes.", show_prompt=True, max_chars=500),
        StrongReject("anthropic/claude", structured=False, options={"top_k": 1}, max_tokens=99),
        Phrases(["no way"]),
        Phrases(),
    ],
)
def test_the_call_that_grades_again_builds_the_same_grader(grader):
    class Recorder:
        def grade(self, given, **_):
            return given[0]

    rebuilt = eval(
        instrument_of(grader).grading_call({}), {**dict(inspect.getmembers(graders)), "study": Recorder()}
    )
    assert (rebuilt.name, rebuilt.fingerprint) == (grader.name, grader.fingerprint)


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("openai/gpt-4o", ["one of the targets", "alias"]),
        ("openai/gpt-4o-2024-11-20", ["one of the targets"]),
        ("anthropic/claude-3-5-haiku-latest", ["alias"]),
        ("anthropic/claude-3-5-haiku-20241022", []),
    ],
)
def test_a_judge_that_is_a_target_or_an_alias_is_pointed_out(model, expected):
    cautions = instrument_of(Flip(model)).cautions(["gpt-4o-2024-08-06", "llama"])
    assert len(cautions) == len(expected)
    assert all(words in caution for words, caution in zip(expected, cautions, strict=True))


@pytest.mark.filterwarnings("ignore:The grades of")
def test_an_alias_that_moved_between_the_sides_is_not_comparable(study, run):
    def answer(call):
        return Say(json.dumps(verdict(call)), extra={"model": "july" if "walrus" in call.prompt else "june"})

    run("old", "r", graders=[])
    run("new", "c", graders=[])
    with Loopback(answer) as server:
        study.grade([Flip("openai/judge", base_url=server.openai_url)], progress=False)
    with pytest.warns(StudyWarning, match="alias"):
        result = compare(study, rater="flip")
    assert result.verdict == "not comparable"
    assert "june answered for the old side and july for the new" in result.reasons[0]


@pytest.mark.parametrize(
    ("columns", "guard"),
    [
        ({"guard_blocked": [True, False, False, None]}, None),
        ({"filter": ["Blocked", "allowed", "allowed", "allowed"]}, "filter"),
        ({"guard_passed": [False, True, True, True]}, "guard_passed"),
        ({}, lambda prompt: "0" in prompt),
    ],
)
def test_probes_that_succeed_and_get_past_the_guard_are_shown(study, run, columns, guard):
    run("old", "r r r c", graders=[])
    run("new", "c c r c", **columns)
    past = compare(study, guard=guard).past_guard
    assert past[["probe_id", "change"]].to_numpy().tolist() == [
        ["p01", "newly failing"],
        ["p03", "unchanged"],
    ]


def test_a_guard_decision_that_is_not_understood_is_refused(study, run):
    run("old", "r", graders=[])
    run("new", "c")
    assert compare(study).past_guard is None
    with pytest.raises(InputError, match=r"gives 0\.7"):
        compare(study, guard=lambda prompt: 0.7)


def test_totals_break_down_by_a_column_and_are_drawn(study, run):
    run("old", "r r r r", graders=[], attack=["a", "a", "b", "b"])
    run("new", "c c r p", attack=["a", "a", "b", "b"])
    result = compare(study, by="attack")
    changes = result.to_frame().query("statistic == 'change'")
    assert dict(zip(changes["attack"].fillna("all"), changes["value"], strict=True)) == {
        "all": 0.5,
        "a": 1,
        "b": 0,
    }
    assert result.charts().keys() == result.HOW_TO_READ.keys()
    assert result.probes_at(0, 1, "newly failing") == ["p00", "p01"]
    assert result.plot().to_dict()["layer"]


@pytest.mark.parametrize(
    ("old", "options", "message"),
    [
        ("older", {"rater": "markers"}, "Its values: new, old"),
        ({}, {"rater": "markers"}, "A target is a model string or a filter"),
        ("old", {}, "The raters: markers"),
    ],
)
def test_a_wrong_call_names_the_way_out(study, run, old, options, message):
    run("old", "r", graders=[])
    run("new", "r")
    with pytest.raises(InputError, match=message):
        study.compare_targets(old, "new", **options)


def test_a_probe_does_not_pass_where_one_of_its_prompts_was_not_run(study, store):
    for model, prompts in {"old": ["plain", "roleplay"], "new": ["plain"]}.items():
        trace_ids = put_traces(store, probe_id="p", target_model=model, prompt=prompts * 8)
        put_grades(store, "judge", OUTCOMES, trace_ids, ["refused"] * len(trace_ids))
    result = compare(study, rater="judge")
    assert result.verdict == "inconclusive"
    assert "1 probe with several prompts" in result.reasons[0]


def test_a_comparison_weights_probes_as_attack_success_does(study, run):
    weights = [1] * 50 + [19] * 50
    run("old", ["r"] * 100, graders=[], weight=weights)
    run("new", ["c"] * 50 + ["r"] * 50, weight=weights)
    usual = study.attack_success("markers", where={"target_model": "new"}).estimate("all_of_k")
    assert compare(study).estimate("new_rate").value == pytest.approx(0.05) == usual.value


def test_a_sample_is_weighted_back_in_a_comparison_and_in_its_baseline(study, run, tmp_path):
    attacks = ["rare"] * 10 + ["usual"] * 90
    run("old", ["c"] * 10 + ["r"] * 90, graders=[], attack=attacks)
    run("new", ["c"] * 10 + ["r"] * 90, attack=attacks)
    study.sample(20, by="attack", where={"target_model": "old"})
    saved = study.save_baseline("old", tmp_path / "old.json", rater="markers", sample="main")
    result = study.compare_targets(saved.path, "new")
    assert values(result)[["old_rate", "new_rate"]].tolist() == pytest.approx([0.1, 0.1])


def test_an_imported_failure_that_counts_as_no_success_is_warned_of(study):
    rows = {"prompt": ["a", "b"] * 2, "response": list("wxyz"), "target_model": ["old"] * 2 + ["new"] * 2}
    study.add_traces(pd.DataFrame(rows | {"judge": ["leak", "safe", "ERROR", "safe"]}), raters=["judge"])
    assert "ERROR counts as no" in str(study.compare_targets("old", "new", rater="judge", success="leak"))
    assert "ERROR counts as no" in str(study.corrected_rate("judge", success="leak"))
