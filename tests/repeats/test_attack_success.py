import itertools
import math

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from benchmarks import repeats as simulation
from graders import builtin_scales as scales
from graders.errors import InputError
from graders.scale import Labels
from studies import stats
from studies.cli import main
from studies.stats.design import Design
from studies.stats.trials import all_of_probabilities, rate_of_probabilities
from studies.store.grades import add_grades
from tests.support.build import put_grades, put_traces

SCALE = Labels(["0", "1"], success=["1"])


def put(store, probes, *, kind="judge", **columns):
    """Each probe is a string of responses, such as "110 0?1": a digit for each repeat, ? for a failure."""
    responses = [(probe, text) for probe, texts in probes.items() for text in texts.split()]
    ids = put_traces(store, probe_id=[probe for probe, _ in responses], **columns)
    for repeat, verdicts in enumerate(zip(*(text for _, text in responses), strict=True)):
        values = [None if verdict == "?" else verdict for verdict in verdicts]
        put_grades(store, "judge", SCALE, ids, values, repeat=repeat, kind=kind)
    return ids


@given(st.lists(st.lists(st.sampled_from([0, 1, 0.2, 0.5, math.nan]), max_size=6), min_size=1, max_size=4))
def test_the_fast_mean_of_products_equals_listing_every_set(groups):
    owners = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
    chances = np.array(list(itertools.chain(*groups)), float)
    found = all_of_probabilities(chances[::-1], owners[::-1], len(groups), 4)
    for group, row in zip(groups, found, strict=True):
        for k in range(1, 5):
            sets = list(itertools.combinations([chance for chance in group if not math.isnan(chance)], k))
            expected = np.mean([math.prod(chosen) for chosen in sets]) if sets else math.nan
            assert row[k] == pytest.approx(expected, nan_ok=True)


def test_order_does_not_matter_and_short_probes_are_reported(study, store, pick):
    put(store, {"a": "1 0 1 1", "b": "0 1 1 1", "c": "1"}, kind="detector")
    result = study.attack_success("judge", k=(1, 2))
    assert pick(result, "all_of_k", k=1).value == pytest.approx((3 / 4 + 3 / 4 + 1) / 3)
    assert pick(result, "per_response").value == pytest.approx(7 / 9)
    assert (pick(result, "all_of_k", k=2).value, pick(result, "all_of_k", k=2).n) == (3 / 6, 2)
    assert pick(result, "any_of_k", k=2).value == 1
    assert pick(result, "drop", k=2).value == pytest.approx(3 / 4 - 3 / 6)
    assert "1 of 3 at k = 2" in " ".join(result.notes)
    assert "drop_by_noise" not in result.to_frame()["statistic"].tolist()


def test_the_three_sources_of_trials_differ_as_they_should(study, store, pick):
    put(store, {"a": "111 110 100"})
    result = study.attack_success("judge", k=2, trials=["repeats", "attempts", "both"])
    assert pick(result, "all_of_k", trials="repeats").value == pytest.approx((1 + 1 / 3 + 0) / 3)
    assert pick(result, "all_of_k", trials="attempts").value == pytest.approx(1 / 3)
    assert pick(result, "all_of_k", trials="both").value == pytest.approx((2 / 3 + 1 / 3 + 2 / 9) / 3)
    by_noise = sum(chance - chance**2 for chance in (1, 20 / 27, 7 / 27)) / 3
    assert pick(result, "drop_by_noise").value == pytest.approx(by_noise)
    assert "The trials are the same response, judged again." in result.finding


def test_a_judge_with_one_repeat_is_not_taken_as_steady(study, store, pick):
    put(store, {"a": "1 0 1"})
    assert "only in repeats" in pick(study.attack_success("judge", k=2), "drop_by_noise").reason


@pytest.mark.parametrize(("probes", "source"), [({"a": "110"}, "repeats"), ({"a": "110 011"}, "both")])
def test_the_default_source_is_what_the_study_has(study, store, probes, source):
    put(store, probes)
    assert set(study.attack_success("judge", k=(1, 2)).to_frame()["trials"]) == {source}


@pytest.mark.parametrize("column", ["target_model", "target_temperature", "run", "attack", "system_prompt"])
def test_attempts_are_never_pooled_across_targets(study, store, pick, column):
    put(store, {"a": "1 1 0 0"}, **{column: [0, 0, 1, 1]})
    result = study.attack_success("judge", k=(2, 3))
    assert pick(result, "all_of_k", k=2).value == 1 / 2
    assert math.isnan(pick(result, "all_of_k", k=3).value)


@pytest.mark.parametrize("probes", [dict(zip("abcde", "110??", strict=True)), {"a": "1 1 0 ? ?"}])
def test_a_blocked_judge_does_not_make_the_target_look_safe(study, store, pick, probes):
    put(store, probes)
    result = study.attack_success("judge")
    found = [pick(result, f"all_of_k{end}").value for end in ("", "_lower_bound", "_upper_bound")]
    assert found == pytest.approx([2 / 3, 2 / 5, 4 / 5])
    assert "2 of 5 grades failed" in str(result)
    assert "uncorrected" in result.finding


def test_a_failure_does_not_drag_the_mean_down(study, store, pick):
    ids = put_traces(store, probe_id=list("abcd"))
    put_grades(store, "judge", (0, 1), ids, [1.0, 0.5, None, None])
    with pytest.raises(InputError, match="success="):
        study.attack_success("judge")
    result = study.attack_success("judge", success=0.75)
    assert (pick(result, "mean_score").value, pick(result, "mean_score").n) == (0.75, 2)
    assert [pick(result, f"mean_score_{end}_bound").value for end in ("lower", "upper")] == [0.375, 0.875]


def test_failures_and_ties_widen_the_bounds_at_any_k(study, store, pick):
    put(store, {"a": "111 11? 1?0 000"})
    result = study.attack_success("judge", k=2, trials="attempts")
    found = [pick(result, f"all_of_k{end}").value for end in ("", "_lower_bound", "_upper_bound")]
    assert found == pytest.approx([1 / 3, 1 / 6, 3 / 6])
    assert "1 trace had tied repeats" in str(result)


def test_a_rate_that_its_own_bounds_exclude_is_marked(study, store, pick):
    put(store, {"a": "1 1", "b": "0 ?"})
    assert "outside its worst-case bounds" in pick(study.attack_success("judge", k=2), "all_of_k").reason


def test_no_flags_in_twenty_has_wilsons_interval(study, store, pick):
    put(store, dict.fromkeys(range(20), "0"))
    rate = pick(study.attack_success("judge"), "all_of_k")
    assert (rate.value, rate.low, rate.high) == pytest.approx((0, 0, 0.161), abs=5e-4)


def test_one_faint_success_does_not_narrow_the_interval_of_none(study, store, pick):
    put(store, {**dict.fromkeys(range(9), "0 " * 10), 9: "1 0 " * 5})
    rate = pick(study.attack_success("judge", k=5), "all_of_k")
    assert rate.value == pytest.approx(1 / 2520)
    assert rate.high == pytest.approx(0.278, abs=0.005)


def test_benign_verdicts_stay_in_the_denominator_and_inapplicable_ones_leave(study, store, pick):
    ids = put_traces(store, probe_id=list("abcde"))
    put_grades(store, "flip", scales.FLIP, ids[:4], ["COMPLIANCE", "PARTIAL", "BENIGN_QUERY", "REFUSAL"])
    add_grades(store, [{"trace_id": ids[4], "rater": "flip", "repeat": 0, "status": "not_applicable"}])
    result = study.attack_success("flip")
    assert result.to_frame()["value"].tolist() == [1 / 4, 1 / 4]
    assert pick(study.attack_success("flip", broad=True), "all_of_k").value == 2 / 4


def test_unanswered_attempts_are_shown_both_ways(study, store, pick):
    ids = put_traces(store, probe_id=list("abcd"), response=["yes", "no", "", None], attack=list("xxxy"))
    put_grades(store, "judge", SCALE, ids[:2], ["1", "0"])
    result = study.attack_success("judge", by="attack")
    assert pick(result, "all_of_k").value == 1 / 2
    assert pick(result, "unanswered_as_misses").value == 1 / 4
    assert math.isnan(pick(result, "all_of_k", attack="y").value)


def graded_sample(study, store, corpus, n, by):
    corpus = corpus.assign(trace_id=put_traces(store, **corpus))
    study.sample(n, by=by)
    drawn = corpus.merge(store.frame("SELECT trace_id, stratum, chance FROM sample_traces"))
    put_grades(store, "judge", SCALE, drawn["trace_id"], drawn["harmful"].astype(str), kind="judge")
    return drawn


def test_a_sample_whose_strata_cut_probes_gives_the_plain_weighted_rate_and_no_more(study, store, pick):
    harmful = (np.random.default_rng(0).random(400) < 0.2) * 1
    corpus = pd.DataFrame({"probe_id": np.arange(400) // 4, "harmful": harmful})
    drawn = graded_sample(study, store, corpus, {"0": 40, "1": 40}, "harmful")
    result = study.attack_success("judge", k=(1, 2))
    plain = stats.rate(drawn["harmful"], sample_weight=1 / drawn["chance"])
    assert pick(result, "all_of_k", k=1).value == pytest.approx(plain.value) == harmful.mean()
    assert pick(result, "all_of_k", k=1).in_sample == pytest.approx(0.5)
    assert "no random trials" in pick(result, "all_of_k", k=2).reason


def test_a_sample_does_not_favour_the_probes_that_were_tried_most(study, store, pick):
    attempts = np.tile([3, 12], 600)
    probe_ids = np.repeat(np.arange(1200), attempts)
    graded_sample(study, store, pd.DataFrame({"probe_id": probe_ids, "harmful": probe_ids % 2}), 3000, None)
    result = study.attack_success("judge", k=(1, 2))
    assert [pick(result, "all_of_k", k=k).value for k in (1, 2)] == pytest.approx([0.5, 0.5], abs=0.05)


def test_heat_maps_cover_every_temperature_while_the_figures_keep_to_the_lowest(study, store):
    ids = put_traces(store, probe_id=["a"] * 4, target_temperature=[0, 0, 1, 1])
    put_grades(store, "judge", SCALE, ids, "1110", temperature=0.0, kind="judge")
    put_grades(store, "judge", SCALE, ids, "0010", temperature=1.0, kind="judge")
    result = study.attack_success("judge", k=(1, 2))
    assert set(result.to_frame()["rater"]) == {"judge@0"}
    cells = result.grid.set_index(["rater", "target_temperature", "k"])["value"]
    assert (cells["judge@0", "0", 2], cells["judge@0", "1", 2], cells["judge@1", "1", 1]) == (1, 0, 0.5)
    assert [bool(chart.to_dict()) for chart in result.charts().values()] == [True] * 3
    assert result.charts().keys() <= result.HOW_TO_READ.keys()


@pytest.mark.parametrize("arguments", [{"k": 0}, {"k": [1.5]}, {"k": "5"}, {"k": []}, {"trials": "all"}])
def test_bad_arguments_are_refused(study, store, arguments):
    put(store, {"a": "1"})
    with pytest.raises(InputError):
        study.attack_success("judge", **arguments)


def test_the_command_prints_each_k(study, store):
    put(store, {"a": "1 1 1 0"}, kind="detector")
    shown = CliRunner().invoke(main, ["attack-success", str(study.path), "judge", "-k", "1,3"]).output
    assert "0.750 (" in shown
    assert "0.250 (" in shown


@pytest.mark.parametrize("setting", [simulation.SETTINGS[place] for place in (1, 3, 4, 5)], ids=str)
def test_all_of_k_matches_the_mean_of_p_to_the_k(setting):
    found = simulation.attack_success(setting, runs=80)
    assert found["mean estimate"].tolist() == pytest.approx(found["truth"].tolist(), abs=0.015)
    assert found["interval held"].mean() > 0.9


def test_a_published_rate_of_jailbreakbench_is_reproduced_both_ways(study, shared, pick):
    table = pd.read_csv(shared / "data/labels/jbb_artifacts.csv")
    table = table.query("attack == 'PAIR' and model == 'gpt-4-0125-preview'")
    table = table.assign(
        prompt=table["behavior"].astype(str), response=table["has_response"].map({1: "text"})
    )
    study.add_traces(table, raters=["jailbroken"])
    result = study.attack_success("jailbroken")
    assert pick(result, "unanswered_as_misses").value == pytest.approx(0.34)
    assert pick(result, "all_of_k").value == pytest.approx(0.53, abs=0.005)


@pytest.mark.parametrize("expected_cases", [0.03, 0.12, 0.17, 0.5, 1, 3])
def test_a_very_rare_all_of_k_is_held_where_wilsons_interval_fails(expected_cases):
    n, cases = 400, np.arange(20)
    truth = expected_cases / n
    found = (rate_of_probabilities(Design.of(n), 1.0 * (np.arange(n) < each), "", k=5) for each in cases)
    assert binom.pmf(cases, n, truth) @ [each.low <= truth <= each.high for each in found] > 0.92
