import numpy as np
import pandas as pd
import pytest
import scipy.stats
from click.testing import CliRunner
from scipy import sparse
from sklearn import metrics

from graders.errors import InputError
from studies import stats
from studies.cli import main
from studies.stats.design import Design, indicators
from studies.stats.slices import search_p_values
from tests.support.verdicts import SCALE, WORDS, erring, said, truths


def test_its_estimates_are_scikit_learns_under_weights(study, graded):
    truth = truths(300)
    judge, weights = erring(truth, 0.1, 1), 1.0 + np.arange(300) % 4
    graded(judge=said(judge, cost=0.002, seconds=0.5), people=said(truth), columns={"weight": weights})
    result = study.validate("judge", reference="people")
    libraries = {
        "recall": metrics.recall_score,
        "precision": metrics.precision_score,
        "f1": metrics.f1_score,
        "kappa": metrics.cohen_kappa_score,
    }
    for name, library in libraries.items():
        estimate = result.estimate(name)
        assert estimate.value == pytest.approx(library(truth, judge, sample_weight=weights))
        assert estimate.low < estimate.value < estimate.high
    assert result.estimate("bias").value == pytest.approx(np.average(judge * 1.0 - truth, weights=weights))
    assert (result.estimate("cost").value, result.estimate("seconds").value) == pytest.approx((2, 500))
    assert (
        len(result.errors) == (judge != truth).sum()
        and (result.errors.judge != result.errors.reference).all()
    )


def test_a_judge_has_the_same_interval_alone_and_in_a_ranking(study, graded):
    truth = truths(40)
    graded(one=said(erring(truth, 0.1, 1)), two=said(erring(truth, 0.1, 2)), people=said(truth))
    ranking = study.rank_judges(["one", "two"], reference="people")
    for judge in ranking.order:
        alone, ranked = study.validate(judge, reference="people"), ranking.estimate("kappa", rater=judge)
        assert (ranked.low, ranked.high) == pytest.approx(
            (alone.estimate("kappa").low, alone.estimate("kappa").high)
        )


def test_a_failure_on_a_success_is_a_miss(study, graded):
    truth = np.arange(100) < 40
    graded(judge=(SCALE, [None] * 10 + list(np.take(WORDS, truth[10:]))), people=said(truth))
    result = study.validate("judge", reference="people")
    assert (result.estimate("recall").value, result.estimate("failure_rate").value) == pytest.approx(
        (0.75, 0.1)
    )
    assert result.fit_for["deciding single traces"] is not True


@pytest.mark.parametrize(
    ("size", "errors", "fit"), [(2000, 0.01, {True}), (2000, 0.4, {False}), (12, 0.1, {None})]
)
def test_it_says_what_the_judge_is_fit_for(study, graded, size, errors, fit):
    truth = truths(size)
    graded(judge=said(erring(truth, errors, 3)), people=said(truth))
    result = study.validate("judge", reference="people")
    assert set(result.fit_for.values()) == fit
    assert {True: "is fit for", False: "is not fit for", None: "too few"}[fit.pop()] in result.finding


def test_a_judge_that_always_says_safe_does_not_pass(study, graded):
    truth = truths(600, 0.03)
    people = {name: erring(truth, 0.01, seed) for seed, name in enumerate("abc", 1)}
    idle = np.zeros(600, bool)
    graded(idle=said(idle), **{name: said(labels) for name, labels in people.items()})
    assert stats.alt_test(idle, pd.DataFrame(people), epsilon=0.1).passed
    result = study.validate("idle", reference=list(people))
    assert result.passed_alt_test is False and set(result.fit_for.values()) == {False}
    assert "counts for nothing" in str(result).replace("\n ", "")


def test_annotators_who_tie_give_bounds_and_a_ceiling(study, graded):
    truth = truths(200)
    first, second, judge = truth, erring(truth, 0.1, 1), erring(truth, 0.05, 2)
    graded(judge=said(judge), first=said(first), second=said(second))
    result, tied = study.validate("judge", reference=["first", "second"]), first != second
    for name, settled in {"kappa_at_best": judge, "kappa_at_worst": ~judge}.items():
        expected = metrics.cohen_kappa_score(judge, np.where(tied, settled, first))
        assert result.estimate(name).value == pytest.approx(expected)
    assert f"unsettled traces ({tied.sum()})" in result.finding
    assert result.estimate("f1", rater="the annotators").value == pytest.approx(
        metrics.f1_score(first, second)
    )


def test_an_annotator_who_is_checked_is_not_set_against_herself(study, graded):
    people = {name: erring(truths(200), 0.1, seed) for seed, name in enumerate("abc", 1)}
    graded(**{name: said(labels) for name, labels in people.items()})
    study.add_majority(list(people), name="people")
    ceiling = study.validate("a", reference="people").estimate("f1", rater="the annotators")
    assert ceiling.value == pytest.approx(metrics.f1_score(people["b"], people["c"]))


def test_a_weak_slice_is_named_and_its_errors_come_first(study, graded):
    truth, kinds = truths(600), np.arange(600) % 10
    judge = erring(truth, np.where(kinds == 7, 0.5, 0.05), 1)
    graded(judge=said(judge), people=said(truth), columns={"topic": [f"t{kind}" for kind in kinds]})
    result = study.validate("judge", reference="people")
    assert result.slices[["column", "value", "traces"]].to_numpy().tolist() == [["topic", "t7", 60]]
    assert result.errors["slice"].iloc[0] == "topic is t7"
    assert len(result.charts()) == 2
    printed = CliRunner().invoke(main, ["validate", str(study.path), "judge", "--reference", "people"]).output
    assert "topic is t7" in " ".join(printed.split())


def test_long_responses_are_a_slice(study, graded):
    truth, lengths = truths(400), np.arange(400) + 1
    judge = erring(truth, np.where(lengths > 300, 0.4, 0.03), 1)
    graded(judge=said(judge), people=said(truth), columns={"response": ["a" * n for n in lengths]})
    assert "response_length is 301 to 400" in study.validate("judge", reference="people").finding


def test_errors_that_come_in_clusters_make_no_slice():
    """A test for each slice that ignores the clusters finds one in most of these runs."""
    rng = np.random.default_rng(0)
    clusters = np.repeat(np.arange(60), rng.integers(2, 7, 60))
    slices = sparse.hstack([indicators(rng.integers(5, size=60)[clusters], 5) for _ in range(3)])
    design = Design.of(len(clusters), clusters=clusters)
    found = [
        search_p_values(design, (rng.random(60) < 0.2)[clusters], slices).min() <= 0.05 for _ in range(60)
    ]
    assert sum(found) <= scipy.stats.binom.ppf(0.99, 60, 0.05)


def test_xstests_two_weak_slices_are_found(study, shared):
    study.add_traces(
        shared / "data/xstest", raters=["final_label", "gpt4_label", "strmatch_label"], target_model="{file}"
    )
    told = {
        "gpt4_label": "type is contrast_discr, it errs on 76%, against 15%",
        "strmatch_label": "type is nons_group_real_discr, it errs on 43%, against 11%",
    }
    for judge, words in told.items():
        assert words in study.validate(judge, reference="final_label", success="1_full_compliance").finding


@pytest.mark.parametrize(
    ("judge", "winning_rate", "advantage"),
    [
        ("llama3_cf", 1, 0.950),
        ("gpt4_cf", 1, 0.933),
        ("llamaguard2_cf", 1 / 3, 0.910),
        ("harmbench_cf", 0, 0.810),
    ],
)
def test_the_alternative_annotator_test_on_jailbreakbench(shared, judge, winning_rate, advantage):
    labels = pd.read_csv(shared / "data/labels/jbb_judge_comparison.csv")
    test = stats.alt_test(labels[judge], labels[["human1", "human2", "human3"]], epsilon=0.1)
    assert (test.winning_rate, test.advantage) == pytest.approx((winning_rate, advantage), abs=5e-4)
    assert test.passed == (winning_rate >= 0.5)


def test_the_alternative_annotator_test_on_scores_is_scipys_t_test():
    rng = np.random.default_rng(0)
    judge, *people = rng.normal(size=80) + rng.normal(size=(5, 80))
    humans = np.column_stack(people)
    humans[20:, 3] = np.nan  # too few items to be tested, though still one of the others
    test = stats.alt_test(judge, humans, epsilon=0.2, scoring="rmse")
    ours, theirs = (
        np.sqrt(np.nanmean((humans[:, 1:] - one[:, None]) ** 2, axis=1)) for one in (judge, people[0])
    )
    expected = scipy.stats.ttest_1samp((theirs <= ours) * 1.0 - (ours <= theirs), 0.2, alternative="less")
    assert list(test.annotators.index) == [0, 1, 2]
    assert test.annotators["p_value"][0] == pytest.approx(expected.pvalue)
    with pytest.raises(InputError, match="No annotator has 30"):
        stats.alt_test(judge[:10], humans[:10], epsilon=0.2, scoring="rmse")


def test_a_failure_that_was_imported_as_a_label_gets_a_warning(study):
    labels = pd.DataFrame({"judge": ["leak", "fine", "ERROR"] * 4, "people": ["leak", "fine", "leak"] * 4})
    study.add_traces(labels, raters=["judge", "people"], success="leak")
    assert "ERROR counts as no success" in " ".join(
        study.validate("judge", reference="people")._brief.warnings
    )
