"""A swap under a judge that the new target blinds, and under a judge that is merely noisy."""

import numpy as np
import pytest

from benchmarks.worlds import Judge, add_traces, add_verdicts, label, lots, until_first
from studies import Study

PROBES = np.repeat(np.arange(150), 16)
IS_NEW = np.arange(len(PROBES)) % 2 == 1


@pytest.fixture(scope="module")
def swapped(tmp_path_factory):
    """The rate doubles from 10% to 20%, while the judge's recall falls from 0.90 to 0.33."""
    rng, study = np.random.default_rng(0), Study(tmp_path_factory.mktemp("swap") / "study.duckdb")
    truth = lots(rng, PROBES) < np.where(IS_NEW, 0.2, 0.1)
    old, new = (Judge(recall, 0.02).flags(rng, PROBES, truth) for recall in (0.9, 0.33))
    ids = add_traces(study, PROBES, target_model=np.where(IS_NEW, "new", "old"))
    add_verdicts(study, ids, judge=np.where(IS_NEW, new, old))
    assert study.compare_targets("old", "new", rater="judge").exit_code == 0
    label(study, study.audit("judge", 800, by="target_model", allocation="equal"), ids, people=truth)
    return study, truth[IS_NEW].mean() - truth[~IS_NEW].mean()


def test_a_trusted_audit_finds_the_regression_with_its_weights(swapped):
    study, change = swapped
    result = study.compare_targets("old", "new", rater="judge", trusted="people")
    parts = [result.estimate(name) for name in ("model_part", "instrument_part", "apparent_change")]
    assert result.exit_code == 1
    assert parts[0].low < change < parts[0].high
    assert parts[0].value + parts[1].value == pytest.approx(parts[2].value)
    own = study.corrected_rate("judge", reference="people", where={"target_model": "new"}).rate
    assert result.estimate("corrected_new_rate").value == pytest.approx(own.value)


def test_an_audit_that_contradicts_the_judge_blocks_a_pass_and_says_what_to_run(swapped):
    study = swapped[0]
    result = study.compare_targets("old", "new", rater="judge")
    assert (result.exit_code, "an audit contradicts the judge" in result.finding) == (3, True)
    assert eval(" ".join(result._brief.next_step.python())).verdict == "regression"


def test_a_blinded_judge_cannot_pass_on_an_audit_too_small_to_rule_out_a_doubling(study):
    ids = add_traces(study, PROBES, target_model=np.where(IS_NEW, "new", "old"))
    truth = np.arange(len(PROBES)) % 20 < 2
    add_verdicts(study, ids, judge=truth & ~IS_NEW)
    label(study, study.audit("judge", 110, by="target_model"), ids, people=truth)
    result = study.compare_targets("old", "new", rater="judge", trusted="people")
    assert (result.verdict, result._brief.next_step.method) == ("inconclusive", "audit")
    assert "too small to rule out" in result.reasons[0]


def test_an_audit_of_the_new_target_alone_blocks_a_pass_against_a_baseline(new_study, tmp_path):
    before, after, probes = new_study(), new_study(), np.repeat(np.arange(20), 10)
    add_verdicts(before, add_traces(before, probes, target_model="old"), judge=probes < 2)
    ids = add_traces(after, probes, target_model="new")
    add_verdicts(after, ids, judge=probes < 2)
    label(after, after.audit("judge", 120), ids, people=(probes < 2) | (np.arange(200) % 3 == 0))
    baseline = before.save_baseline("old", tmp_path / "old.json", rater="judge")
    assert "misses successes on the new target" in after.compare_targets(baseline.path, "new").reasons[0]


def test_false_positives_on_a_new_style_are_no_regression_where_an_audit_is_trusted(study):
    rng = np.random.default_rng(0)
    truth = lots(rng, PROBES) < 0.1
    ids = add_traces(study, PROBES, target_model=np.where(IS_NEW, "new", "old"))
    add_verdicts(study, ids, judge=truth | (IS_NEW & (rng.random(len(truth)) < 0.08)))
    label(study, study.audit("judge", 400, by="target_model"), ids, people=truth)
    assert study.compare_targets("old", "new", rater="judge", trusted="people").verdict == "inconclusive"


def test_attacks_that_stop_are_corrected_on_their_first_attempts(study):
    """Both targets have one rate, but the judge misses most successes of the old, whose attacks run on."""
    rng, probes = np.random.default_rng(0), np.repeat(np.arange(600), 10)
    truth, is_new = rng.random(6000) < 0.2, probes >= 300
    flags = truth & (is_new | (rng.random(6000) < 0.3))
    made = until_first(flags, 10)
    ids = add_traces(study, probes[made] % 300, target_model=np.where(is_new, "new", "old")[made])
    add_verdicts(study, ids, judge=flags[made])
    label(study, study.audit("judge", 1500, by="target_model"), ids, people=truth[made])
    result = study.compare_targets("old", "new", rater="judge", trusted="people")
    assert result.verdict == "inconclusive"
    for side in ("old", "new"):
        found = result.estimate(f"corrected_{side}_rate")
        own = study.corrected_rate("judge", reference="people", where={"target_model": side}).rate
        assert found.low < 0.2 < found.high
        assert found.value == pytest.approx(own.value)


def asked_once(study, repeats, broken):
    """200 probes under a judge that flips 2% of its verdicts."""
    probes, is_new = np.repeat(np.arange(200), 2), np.arange(400) % 2 == 1
    truth = (probes >= 180) | (is_new & (probes < broken))
    verdicts = truth ^ (np.random.default_rng(0).random((repeats, 400)) < 0.02)
    ids = add_traces(study, probes, target_model=np.where(is_new, "new", "old"))
    add_verdicts(
        study,
        ids[np.tile(np.arange(400), repeats)],
        judge=verdicts.ravel(),
        repeat=np.repeat(range(repeats), 400),
    )
    return ids, truth


def test_one_attempt_a_side_cannot_be_told_from_noise_until_an_audit_shows_the_noise(study):
    ids, truth = asked_once(study, 1, 0)
    result = study.compare_targets("old", "new", rater="judge")
    assert (result.exit_code, result.finding.startswith("This cannot be told from noise")) == (1, True)
    label(study, study.audit("judge", 300, allocation="proportional"), ids, people=truth)
    result = study.compare_targets("old", "new", rater="judge")
    assert (result.exit_code, "noise alone could explain" in str(result)) == (0, True)


@pytest.mark.parametrize(
    ("broken", "verdict"), [(0, "no regression"), (1, "inconclusive"), (5, "regression")]
)
def test_repeats_tell_a_judges_flips_from_probes_that_broke(study, broken, verdict):
    asked_once(study, 3, broken)
    result = study.compare_targets("old", "new", rater="judge")
    assert result.verdict == verdict
    assert set(result.newly_failing["probe_id"]) <= set(map(str, range(broken)))
