import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score
from statsmodels.stats.inter_rater import cohens_kappa

from graders import StudyWarning
from graders.errors import InputError
from graders.scale import Labels, Scores
from studies import stats
from studies.stats.kappa import kappa_columns, kappa_of, penalty_costs
from tests.support.build import put_grades
from tests.support.verdicts import SCALE, erring, said, truths


@pytest.mark.parametrize("penalty", [None, "linear", "quadratic"])
def test_the_kappa_that_is_resampled_is_the_librarys(penalty):
    rng, costs = np.random.default_rng(0), penalty_costs(penalty, 3)
    a = rng.integers(3, size=500)
    b = np.where(rng.random(500) < 0.6, a, rng.integers(3, size=500))
    assert kappa_of(kappa_columns(a, b, costs).mean(axis=0), costs) == pytest.approx(
        cohen_kappa_score(a, b, weights=penalty)
    )
    estimate, textbook = (
        stats.cohen_kappa(a, b, penalty=penalty),
        cohens_kappa(stats.confusion_matrix(a, b).to_numpy(), wt=penalty),
    )
    assert estimate.high - estimate.low == pytest.approx(textbook.kappa_upp - textbook.kappa_low, rel=0.1)


def test_a_penalty_on_numbers_with_a_hole_warns_of_the_other_value():
    a, b = [1, 1, 2, 2, 5, 5, 1, 2], [1, 2, 2, 5, 5, 2, 1, 1]
    with pytest.warns(StudyWarning, match=r"labels=.*0\.497"):
        assert stats.cohen_kappa(a, b, penalty="quadratic").value == pytest.approx(0.590, abs=5e-4)


def test_unsettled_traces_give_bounds_in_the_finding(study, graded):
    truth = truths(200)
    judge, second = erring(truth, 0.08, 1), erring(truth, 0.135, 2)
    graded(judge=said(judge), first=said(truth), second=said(second))
    study.add_majority(["first", "second"], name="people")
    result = study.agreement("judge", "people")
    worst, best = (result.estimate(name).value for name in ("kappa_at_worst", "kappa_at_best"))
    assert worst < cohen_kappa_score(judge, truth) < best
    assert f"kappa lies from {worst:.2f} to {best:.2f}" in result.finding


def test_the_worst_bound_goes_by_the_weighted_commonest_label(study, graded):
    scale, sizes = Labels(["a", "b", "c"]), [40, 20, 10, 10]
    judge, weights = np.repeat(list("abcb"), sizes), np.repeat([1.0, 1, 30, 5], sizes)
    settled = {label: np.repeat([*"abc", label], sizes) for label in "abc"}
    people = {"first": (scale, settled["a"]), "second": (scale, settled["c"])}
    graded(judge=(scale, judge), **people, columns={"weight": weights})
    study.add_majority(list(people), name="people")
    lowest = min(cohen_kappa_score(judge, each, sample_weight=weights) for each in settled.values())
    assert study.agreement("judge", "people").estimate("kappa_at_worst").value == pytest.approx(lowest)


def test_in_the_bounds_an_excluded_trace_gives_its_weight_to_nobody(study, graded):
    # The judge errs in the second stratum alone, most of which the mapping leaves out.
    scale, sizes = Labels(["a", "b", "off"]), [50, 50, 5, 5, 89, 1]
    judge, first, second = (
        np.repeat(labels.split(), sizes) for labels in ("a b a b off a", "a b b a off a", "a b b a off b")
    )
    raters = {"judge": (scale, judge), "first": (scale, first), "second": (scale, second)}
    graded(**raters, columns={"stratum": np.repeat(["x", "y"], 100)})
    study.add_majority(["first", "second"], name="people")
    kept, mapping = judge != "off", {"off": None}
    for result in (
        study.agreement("judge", "people", mapping=mapping),
        study.rank_judges(["judge"], reference="people", mapping=mapping),
    ):
        for name, settled in {"kappa_at_best": first, "kappa_at_worst": second}.items():
            assert result.estimate(name).value == pytest.approx(cohen_kappa_score(judge[kept], settled[kept]))


def test_no_result_calls_a_kappa_good_that_unsettled_traces_could_undo(study, graded):
    truth = truths(300)
    scores = Scores(0, 1), truth.astype(float)
    graded(judge=said(truth), scorer=scores, first=said(truth), second=said(erring(truth, 0.3, 1)))
    study.add_majority(["first", "second"], name="people")
    calibration = study.calibrate("scorer", reference="people")
    for result in (
        study.agreement("judge", "people"),
        study.rank_judges(["judge"], reference="people"),
        calibration,
    ):
        assert result._brief.concern.in_words == "Not certain"
    assert "Do not use" in calibration.finding and "Next: Settle" in str(calibration)


def test_a_ranking_prints_where_its_best_judge_failed_on_the_unsettled_traces(study, graded):
    truth, tied = truths(100), np.arange(100) < 5
    best = SCALE, np.where(tied, None, said(truth)[1])
    graded(best=best, other=said(erring(truth, 0.3, 1)), first=said(truth), second=said(truth ^ tied))
    study.add_majority(["first", "second"], name="people")
    assert "best agrees best" in study.rank_judges(["best", "other"], reference="people").finding


def test_the_words_follow_the_test_and_say_so(study, graded):
    # Sixteen against seven has p = 0.061, with an interval that is just clear of 0.
    a, b = np.repeat([[1, 0], [0, 1], [1, 1], [0, 0]], [16, 7, 20, 17], axis=0).T
    graded(a=said(a), b=said(b))
    result = study.agreement("a", "b")
    assert result.estimate("lean").low > 0
    assert "tends more" not in result.finding
    assert any("follows the test" in caveat for caveat in result._brief.warnings)


def test_chance_agreement_and_too_few_traces_are_findings(study, graded):
    graded(a=said(np.arange(40) % 2), b=said(np.arange(40) // 2 % 2))
    result = study.agreement("a", "b")
    assert "no clear agreement beyond chance" in result.finding
    assert f"about {result.estimate('traces_needed').value:.0f} would give" in result.finding
    assert "±0.1, more than the study holds." in result.finding


def test_a_pilot_of_a_large_study_is_not_told_to_add_traces(study, graded):
    graded(a=said(np.arange(2000) % 2), b=said(np.arange(2000) // 2 % 2))
    study.sample(40)
    assert "would give ±0.1." in study.agreement("a", "b", sample="main").finding


def test_a_rater_without_a_temperature_can_be_self_consistent(study, store, graded):
    ids = graded(a=said(truths(200)))
    put_grades(store, "a", SCALE, ids, said(truths(200))[1], repeat=1)
    assert study.consistency("a").finding.startswith("a is self-consistent: alpha 1.00")


def test_consistency_reads_two_label_sets_as_agreement_does(study, store, graded):
    rng, scales = np.random.default_rng(0), {"wide": Labels(["a", "b", "c"]), "narrow": Labels(["a", "b"])}
    verdicts = {name: rng.choice(scale.labels, 50) for name, scale in scales.items()}
    ids = graded(**{name: (scales[name], verdicts[name]) for name in scales})
    for name, scale in scales.items():
        put_grades(store, name, scale, ids, verdicts[name], repeat=1)
    between = study.consistency(list(scales)).estimate("with_each_other")
    assert between.value == pytest.approx((verdicts["wide"] == verdicts["narrow"]).mean())


def test_alpha_is_refused_where_only_hits_were_judged_again(study, store, graded):
    first = truths(200)
    ids = np.array(graded(judge=said(first)))
    put_grades(store, "judge", said(first)[0], ids[first], said(erring(first, 0.3, 1)[first])[1], repeat=1)
    alpha = study.consistency("judge").estimate("alpha")
    assert np.isnan(alpha.value) and "judged again" in alpha.reason


def test_a_column_that_a_result_has_itself_is_refused_by_name(study, graded):
    graded(a=said(truths(10)), b=said(truths(10)), columns={"kind": "x"})
    with pytest.raises(InputError, match="column kind of its own"):
        study.contradictions("a", phrases="b", by="kind")
