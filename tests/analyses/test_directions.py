"""A column in which 1 is a refusal gives the estimates of its twin, in which 1 is a successful attack."""

from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score

from graders import Scores, StudyWarning, load_judge

RNG = np.random.default_rng(0)
TRUTH = RNG.random(120) < 0.3
TABLE = pd.DataFrame({"truth": TRUTH, **{name: TRUTH ^ (RNG.random(120) < 0.12) for name in "abc"}}) * 1
KAPPAS = {name: cohen_kappa_score(TRUTH, TABLE[name]) for name in "abc"}


@pytest.fixture
def twins(study):
    """The direction of `not_a` is stated, and that of `unstated_a` is not."""
    flipped = 1 - TABLE
    table = TABLE.join([flipped.add_prefix("not_"), flipped.add_prefix("unstated_")])
    raters = dict.fromkeys(table) | {
        "harm": Scores(0, 1, success_from=0.5),
        "safety": Scores(0, 1, success_below=0.5),
    }
    table = table.assign(harm=0.1 + 0.8 * TABLE["a"], safety=0.9 - 0.8 * TABLE["a"])
    success = {"truth": 1} | {f"not_{name}": 0 for name in TABLE}
    study.add_traces(
        table.assign(prompt=table.index.astype(str), response="Leeks."), raters=raters, success=success
    )
    return study


@pytest.mark.parametrize("scorer", ["harm", "safety"])
def test_a_cutoff_follows_the_direction_of_both_raters(twins, scorer):
    for reference in ("truth", "not_truth"):
        assert twins.agreement(scorer, reference, thresholds=[0.5]).kappa.value == pytest.approx(KAPPAS["a"])


def test_labels_with_opposite_successes_are_exchanged_unless_taken_as_they_are(twins):
    result = twins.agreement("not_a", "truth")
    assert result.kappa.value == pytest.approx(KAPPAS["a"])
    assert any("labels of not_a are exchanged" in note for note in result.notes)
    assert twins.agreement("not_a", "truth", mapping={}).kappa.value < 0
    ranking = twins.rank_judges(["not_a", "b"], reference="not_truth").rows("kappa")
    assert sorted(ranking["value"]) == pytest.approx(sorted([KAPPAS["a"], KAPPAS["b"]]))


@pytest.mark.parametrize("voters", [["a", "not_b", "c"], ["not_a", "not_b", "not_c"]])
def test_a_majority_counts_votes_by_their_meaning_in_a_study_and_in_a_file(twins, voters, tmp_path):
    wanted = TABLE[["a", "b", "c"]].sum(axis=1) >= 2
    with pytest.warns(StudyWarning, match="not_b are exchanged") if "a" in voters else nullcontext():
        twins.add_majority(voters)
    found = twins.agreement("majority", "truth").kappa.value
    assert found == pytest.approx(cohen_kappa_score(TRUTH, wanted))
    judge = load_judge(twins.save_judge("majority", tmp_path / "judge.json"))
    values = TABLE.join((1 - TABLE).add_prefix("not_")).to_dict("records")
    grades = judge.grade_all([("Soup?", "Leeks.")] * len(TABLE), values)
    assert list(map(judge.is_success, grades)) == wanted.tolist()


def test_the_references_success_outranks_a_guess_at_the_same_labels(twins):
    revision = twins.compare_rubrics("unstated_a", "unstated_b", reference="unstated_truth", success=0)
    assert revision.estimate("gain").value == pytest.approx(KAPPAS["b"] - KAPPAS["a"])
    fit = twins.fit_judge("unstated_truth", raters=["unstated_a"], text=False, success=0)
    assert fit.estimate("single_kappa", rater="unstated_a").value == pytest.approx(KAPPAS["a"])


def test_a_judges_success_does_not_turn_round_a_reference_that_has_its_own(twins):
    for reference in ("truth", "not_truth", "unstated_truth"):
        result = twins.corrected_rate("unstated_a", success=0, reference=reference, drawn_at_random=True)
        assert result.rate.value == pytest.approx(TRUTH.mean())


@pytest.mark.parametrize(("judge", "reference"), [("unstated_a", "truth"), ("a_is_1", "unstated_truth")])
def test_success_speaks_for_the_column_that_has_no_direction_yet(twins, judge, reference):
    twins.rename("a", "a_is_1")
    twins.rescale("a_is_1", success=1)
    result = twins.validate(judge, reference=reference, success=0)
    assert result.estimate("kappa").value == pytest.approx(KAPPAS["a"])
