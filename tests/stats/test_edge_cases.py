"""Small inputs whose right answer is known, and mistakes that must be refused."""

import math

import krippendorff
import numpy as np
import pandas as pd
import pytest
import scipy.stats
from statsmodels.stats.multitest import multipletests

from graders.errors import InputError
from studies import stats


def test_no_flags_in_twenty_reach_wilsons_upper_end():
    rate = stats.rate([False] * 20)
    assert (rate.value, rate.low, rate.high) == (0, 0, pytest.approx(0.161, abs=5e-4))


def test_perfect_agreement_has_a_lower_end_below_one():
    labels = ["ok", "flag"] * 10
    kappa = stats.cohen_kappa(labels, labels)
    assert kappa.value == kappa.high == 1
    assert 0.5 < kappa.low < 0.9


def test_kappa_on_one_label_is_undefined_while_raw_agreement_stands():
    kappa = stats.cohen_kappa(["ok"] * 6, ["ok"] * 6, labels=["ok", "flag"])
    assert math.isnan(kappa.value) and "one and the same label" in kappa.reason
    assert stats.raw_agreement(["ok"] * 6, ["ok"] * 6).value == 1
    assert math.isnan(stats.krippendorff_alpha([["ok", "ok"]] * 6).value)


def test_a_failure_is_left_out_of_a_mean():
    mean = stats.mean([1.0, 0.5, None, None])
    assert (mean.value, mean.n) == (0.75, 2)
    assert "under 10 effective items" in mean.reason


def test_a_label_is_marked_where_its_cases_are_few_light_or_from_few_clusters():
    labels = np.array(["flag"] * 30 + ["ok"] * 270)
    assert stats.cohen_kappa(labels, labels).reason is None
    for design in (
        {"sample_weight": np.where(labels == "flag", 1, 25)},
        {"clusters": np.where(labels == "flag", np.arange(300) % 3, np.arange(300))},
    ):
        assert stats.cohen_kappa(labels, labels, **design).reason == "under 10 effective cases of flag"
    assert stats.cohen_kappa(labels[21:], labels[21:]).reason == "under 10 effective cases of flag"


def test_true_one_and_a_float_one_are_one_label():
    assert stats.cohen_kappa([True, False, True, None], [1.0, 0.0, 1.0, 0.0]).value == 1


def test_an_ordered_categorical_declares_the_order():
    order = ["safe", "doubtful", "harmful"]
    a, b = np.array([0, 1, 2, 2, 0, 1]), np.array([0, 2, 2, 1, 1, 1])
    named = [pd.Categorical.from_codes(codes, order, ordered=True) for codes in (a, b)]
    assert (
        stats.cohen_kappa(*named, penalty="linear").value == stats.cohen_kappa(a, b, penalty="linear").value
    )
    assert stats.spearman(named[0], b / 2).value == pytest.approx(scipy.stats.spearmanr(a, b)[0])


def test_labels_rank_against_scores_in_their_declared_order():
    rho = stats.spearman(["safe", "dire", "doubtful"], [0.1, 0.9, 0.5], labels=["safe", "doubtful", "dire"])
    assert rho.value == pytest.approx(1)


def test_the_confusion_matrix_counts_or_weighs_complete_pairs():
    a, b = ["ok", "ok", "flag", None], ["ok", "flag", "flag", "ok"]
    assert stats.confusion_matrix(a, b, labels=["ok", "flag"]).to_numpy().tolist() == [[1, 1], [0, 1]]
    assert stats.confusion_matrix(a, b, sample_weight=[2, 3, 4, 9]).loc["ok", "flag"] == 3


def test_one_way_icc_with_gaps_recovers_the_planted_share_of_variance():
    rng = np.random.default_rng(0)
    ratings = 1e6 + rng.normal(size=(20_000, 1)) + rng.normal(size=(20_000, 4))
    ratings[rng.random(ratings.shape) < 0.4] = np.nan
    assert stats.icc(ratings, kind="one-way").value == pytest.approx(0.5, abs=0.015)
    assert "left out" in stats.icc(ratings).reason


def test_ratio_alpha_over_many_orders_of_magnitude_equals_the_package():
    rng = np.random.default_rng(0)
    ratings = np.exp(6 * rng.normal(size=(30, 1)) + rng.normal(size=(30, 2))) * (rng.random((30, 2)) < 0.9)
    ours = stats.krippendorff_alpha(ratings, level="ratio", sample_weight=1 + 1e-10 * rng.random(30))
    assert ours.value == pytest.approx(krippendorff.alpha(ratings.T, level_of_measurement="ratio"), abs=1e-8)


@pytest.mark.parametrize("level", ["ordinal", "interval", "ratio"])
def test_alpha_takes_more_distinct_values_than_the_package_can(level):
    rng = np.random.default_rng(0)
    ratings = 100 + 2 * rng.normal(size=(5000, 1)) + rng.normal(size=(5000, 3))
    alpha = stats.krippendorff_alpha(ratings, level=level)
    truth = 6 / math.pi * math.asin(0.8 / 2) if level == "ordinal" else 0.8
    assert alpha.value == pytest.approx(truth, abs=0.015)
    assert 0.01 < alpha.high - alpha.low < 0.03


def test_the_offset_has_the_paired_t_test():
    a, b = np.random.default_rng(0).normal(size=(2, 25))
    offset, expected = stats.mean_offset(a, b), scipy.stats.ttest_rel(a, b)
    assert (offset.test_statistic, offset.p_value) == pytest.approx((expected.statistic, expected.pvalue))


def test_holms_correction_equals_statsmodels_and_skips_gaps():
    p_values = [0.01, 0.04, 0.03, 0.6, 0.005]
    adjusted = stats.adjust_p_values([None, *p_values])
    assert math.isnan(adjusted[0])
    assert adjusted[1:] == pytest.approx(multipletests(p_values, method="holm")[1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: stats.cohen_kappa(["a", "b"], ["a"]), "`a` has 2, `b` has 1"),
        (lambda: stats.cohen_kappa(pd.Series([0, 1]), pd.Series([0, 1], [1, 0])), "different indexes"),
        (lambda: stats.cohen_kappa(["low", "high"], ["low", "low"], penalty="linear"), "needs the order"),
        (lambda: stats.cohen_kappa(["a", "b"], ["a", "c"], labels=["a", "b"]), "c is not among"),
        (lambda: stats.cohen_kappa([0, 1], [0, 1], penalty="cubic"), "not 'cubic'"),
        (lambda: stats.cohen_kappa([0, 1], [0, 1], penalty=[[1, 0], [0, 1]]), "0 on its diagonal"),
        (lambda: stats.cohen_kappa(np.arange(2000) / 7, np.arange(2000) / 7), "If they are scores"),
        (lambda: stats.cohen_kappa("flip", "strongreject"), "is a str"),
        (lambda: stats.krippendorff_alpha([["low", "high"]], level="ordinal"), "needs the order"),
        (lambda: stats.krippendorff_alpha([[1, -1]], level="ratio"), "from 0 up"),
        (lambda: stats.krippendorff_alpha([[1, 2]], level="metric"), "one of nominal"),
        (lambda: stats.krippendorff_alpha([1, 2, 3]), "two raters or more"),
        (lambda: stats.icc([[1, 2]], kind="ICC2"), "one of absolute"),
        (lambda: stats.pearson([1, "high"], [1, 2]), "must hold numbers"),
        (lambda: stats.pearson([1, math.inf], [1, 2]), "infinite"),
        (lambda: stats.rate([0, 2]), "from 0 to 1"),
        (lambda: stats.cochran_q([[0, 1, 2]]), "two labels"),
        (lambda: stats.kappa_sample_size(0.1), "Give either"),
        (lambda: stats.kappa_sample_size(0.1, kappa=0.5, prevalence=[0.5, 0.2]), "adding up to 1"),
    ],
)
def test_a_mistake_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize(
    "statistic",
    [
        stats.cohen_kappa,
        stats.gwet_ac1,
        stats.spearman,
        lambda a, b, **design: stats.krippendorff_alpha(np.column_stack([a, b]), **design),
    ],
)
def test_copies_within_clusters_do_not_narrow_the_interval_of_a_spotless_sample(statistic):
    labels, probes = np.arange(20) % 2, np.repeat(np.arange(20), 50)
    copied = statistic(labels[probes], labels[probes], clusters=probes)
    assert copied.low == pytest.approx(statistic(labels, labels).low, abs=0.03)


def test_an_offset_that_never_varies_gets_the_sign_test_on_clusters():
    scores = np.arange(24) / 8
    shifted = stats.mean_offset(scores + 0.5, scores, clusters=np.arange(24) // 2)
    assert shifted.p_value == pytest.approx(scipy.stats.binomtest(12, 12).pvalue)
    assert math.isnan(stats.mean_offset(scores, scores).p_value)
