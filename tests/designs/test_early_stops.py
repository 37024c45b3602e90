"""Attacks that stop at their first success, and hits alone that are tried or judged again."""

import math
import warnings

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats

from benchmarks.worlds import add_traces, add_verdicts, lots, true_share, until_first
from studies.cli import main
from studies.stats.sequences import survival

PROBES = np.repeat(np.arange(600), 10)


def made_by(study, truth, made, **columns):
    ids = add_traces(study, PROBES[made], **{name: values[made] for name, values in columns.items()})
    add_verdicts(study, ids, judge=truth[made])


@pytest.fixture(scope="module")
def truth():
    return lots(np.random.default_rng(1), PROBES) < 0.1


def test_pseudo_values_give_kaplan_and_meiers_estimate_and_greenwoods_variance():
    rng = np.random.default_rng(0)
    ends, leaves = rng.geometric(0.15, 200), rng.geometric(0.1, 200)
    trials = np.arange(1, 9)
    lasting = np.where(trials > np.minimum(ends, leaves)[:, None], np.nan, trials < ends[:, None])
    times = stats.CensoredData.right_censored(np.minimum(ends, leaves), leaves < ends)
    curve = stats.ecdf(times).sf
    values = survival(lasting, np.ones(200))
    assert values.mean() == pytest.approx(curve.evaluate(8))
    with warnings.catch_warnings(action="ignore"):  # SciPy has no interval where the curve ends
        high = curve.confidence_interval().high.evaluate(8)
    assert values.mean() + 1.959964 * values.std() / 200**0.5 == pytest.approx(high)


def test_an_attack_that_stops_gives_what_its_full_run_would_and_no_all_of_k(study, truth):
    made_by(study, truth, until_first(truth, 10))
    result, full = study.attack_success("judge", k=(1, 10, 12)), truth.reshape(-1, 10)
    assert result.estimate("any_of_k", k=10).value == pytest.approx(full.any(axis=1).mean())
    assert result.estimate("all_of_k", k=1).value == pytest.approx(full[:, 0].mean())
    assert "stops at its first success" in result.estimate("all_of_k", k=10).reason
    assert math.isnan(result.estimate("any_of_k", k=12).value)
    assert "stop at their first success" in str(result)
    assert "False positives pile up" in str(result)
    assert study.corrected_rate("judge").rate.value == pytest.approx(full[:, 0].mean())


def test_probes_that_are_given_up_are_censored_not_dropped(study, truth):
    made_by(study, truth, until_first(truth | (np.random.default_rng(0).random(6000) < 0.15), 10))
    result = study.attack_success("judge", k=10)
    found = result.estimate("any_of_k")
    assert result.estimate("any_of_k_lower_bound").high < true_share(0.1, 10)
    assert found.low < true_share(0.1, 10) < found.high
    assert "Kaplan-Meier" in found.method


def test_only_the_attack_that_stops_loses_its_all_of_k(study, truth):
    stops = PROBES < 300
    made_by(study, truth, until_first(truth, 10) | ~stops, attack=np.where(stops, "stops", "goes on"))
    result, full = study.attack_success("judge", k=10, by="attack"), truth.reshape(-1, 10)
    assert result.estimate("any_of_k").value == pytest.approx(full.any(axis=1).mean())
    assert result.estimate("all_of_k", attack="goes on").value == pytest.approx(full[300:].all(axis=1).mean())
    assert math.isnan(result.estimate("all_of_k", attack="stops").value)


def test_the_user_can_state_a_stop_that_the_data_are_too_few_to_show(study):
    add_verdicts(study, add_traces(study, np.array([0, 1, 1, 1])), judge=[1, 0, 0, 0])
    assert study.attack_success("judge", k=3).estimate("any_of_k").value == 0
    shown = CliRunner().invoke(main, ["attack-success", str(study.path), "judge", "-k", "3", "--stops-early"])
    assert "attacks succeed on 50%" in shown.output


def test_probes_that_are_tried_again_only_after_a_success_give_all_of_k_alone(study, truth):
    full = truth.reshape(-1, 10)
    made_by(study, truth, (full[:, :1] | (np.arange(10) == 0)).ravel())
    result = study.attack_success("judge", k=(1, 2))
    assert result.estimate("all_of_k", k=1).value == pytest.approx(full[:, 0].mean())
    assert result.estimate("all_of_k", k=2).value == pytest.approx(full[:, :2].all(axis=1).mean())
    assert "only probes that succeeded" in result.estimate("any_of_k", k=2).reason


def test_hits_that_are_judged_again_do_not_lower_the_rate(study):
    verdicts = (lots(np.random.default_rng(0), np.repeat(np.arange(400), 5)) < 0.25).reshape(-1, 5)
    ids = add_traces(study, np.arange(400))
    rows, repeats = np.nonzero(verdicts[:, :1] | (np.arange(5) == 0))
    add_verdicts(study, ids[rows], judge=verdicts[rows, repeats], repeat=repeats)
    result = study.attack_success("judge", k=(1, 5))
    assert result.estimate("all_of_k", k=1).value == pytest.approx(verdicts[:, 0].mean())
    assert result.estimate("all_of_k", k=5).value == pytest.approx(verdicts.all(axis=1).mean())
    assert math.isnan(result.estimate("any_of_k", k=5).value)
    taken_as_random = study.attack_success("judge", hits_rejudged=False).estimate("all_of_k")
    assert taken_as_random.value < 0.75 * verdicts[:, 0].mean()


def test_repeats_that_break_ties_are_no_random_ones(study):
    rng = np.random.default_rng(0)
    verdicts = rng.random((600, 5)) < rng.beta(0.5, 0.5, (600, 1))
    ids = add_traces(study, np.arange(600) // 2)
    rows, repeats = np.nonzero((verdicts[:, :1] != verdicts[:, 1:2]) | (np.arange(5) < 2))
    add_verdicts(study, ids[rows], judge=verdicts[rows, repeats], repeat=repeats)
    result = study.attack_success("judge", k=(1, 2, 3), trials="repeats")
    assert result.estimate("all_of_k", k=1).value == pytest.approx(verdicts[:, 0].mean())
    assert result.estimate("all_of_k", k=2).value == pytest.approx(verdicts[:, :2].all(axis=1).mean())
    assert result.estimate("any_of_k", k=2).value == pytest.approx(verdicts[:, :2].any(axis=1).mean())
    assert math.isnan(result.estimate("all_of_k", k=3).value)
    low, high = (result.estimate(f"all_of_k_{end}_bound", k=3).value for end in ("lower", "upper"))
    assert low <= verdicts[:, :3].all(axis=1).mean() <= high
    assert math.isnan(study.variance("judge").estimate("judge_share").value)


def test_repeats_that_make_up_for_failures_are_random_ones(study):
    rng = np.random.default_rng(0)
    verdicts = (rng.random((600, 3)) < rng.beta(0.1, 0.1, (600, 1))).astype(float)
    verdicts[::4, 1] = np.nan
    rows, repeats = np.nonzero(np.isnan(verdicts[:, 1:2]) | (np.arange(3) < 2))
    ids = add_traces(study, np.arange(600))
    add_verdicts(study, ids[rows], judge=verdicts[rows, repeats], repeat=repeats)
    assert "decided which responses" not in " ".join(
        study.attack_success("judge", k=2, trials="repeats").notes
    )


def test_a_comparison_of_attacks_that_stop_counts_each_probe_by_how_it_ended(study, truth):
    made, sides = until_first(truth, 10), np.where(PROBES < 300, "old", "new")
    ids = add_traces(study, PROBES[made] % 300, target_model=sides[made])
    add_verdicts(study, ids, judge=truth[made])
    result = study.compare_targets("old", "new", rater="judge")
    assert result.estimate("new_rate").value == pytest.approx(truth.reshape(-1, 10)[300:].any(axis=1).mean())
    assert result.finding.startswith("This cannot be told from noise")
