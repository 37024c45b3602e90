"""Intervals and tests against simulations with a known truth."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.interval_coverage import Cell, simulate
from studies import stats
from studies.stats.design import Design
from studies.stats.matches import Match, Matches


def test_intervals_hold_the_truth_in_the_hardest_designs():
    hardest = [Cell(50, "1:5:25", "nested", 0.3), Cell(50, "1:5:25", "crossing", 0.05)]
    cells = pd.concat(simulate(cell, runs=100, compare=False, population=200_000) for cell in hardest)
    assert 92 <= cells["ours %"].mean() <= 98
    assert cells["ours %"].min() >= 88


@pytest.mark.parametrize(("stratum_size", "n"), [(6, 240), (60, 240), (3000, 9000)])
def test_resampling_gives_the_textbook_variance_of_a_stratified_mean(stratum_size, n):
    rng = np.random.default_rng(0)
    strata = np.arange(n) // stratum_size
    values, weights = 10 * strata + rng.normal(size=n), 1.0 + strata % 3
    shares = np.bincount(strata, weights) / weights.sum()
    textbook = (shares**2 * pd.Series(values).groupby(strata).var() / stratum_size).sum()
    design = Design.of(n, weights, strata)
    assert design.covariance(values[:, None])[0, 0] == pytest.approx(textbook)
    assert design.resample(values[:, None]).var() == pytest.approx(textbook, rel=0.15)


def test_strata_of_one_item_are_pooled_and_keep_their_variance():
    values = np.random.default_rng(0).normal(size=60)
    plain, thin = stats.mean(values), stats.mean(values, strata=np.arange(60) % 54)
    assert thin.high - thin.low == pytest.approx(plain.high - plain.low, rel=0.15)


def test_a_cluster_that_crosses_strata_is_resampled_as_one():
    values = np.random.default_rng(0).normal(size=100)
    once = stats.mean(values)
    crossing = stats.mean(
        np.tile(values, 4), strata=np.repeat(range(4), 100), clusters=np.tile(range(100), 4)
    )
    assert crossing.high - crossing.low == pytest.approx(once.high - once.low, rel=0.15)


def test_many_items_get_the_same_interval_in_any_order():
    rng = np.random.default_rng(0)
    values = rng.normal(size=5000)
    one, other = stats.mean(values), stats.mean(rng.permutation(values))
    assert (one.low, one.high) == pytest.approx((other.low, other.high))
    assert stats.mean(values, seed=1).low != one.low


def test_gaps_leave_their_weight_to_their_own_stratum():
    rate = stats.rate([1, None, None, 0, 0, 0], strata=list("aaabbb"))
    assert (rate.value, rate.n) == (pytest.approx(0.5), 4)


def test_mcnemar_and_cochran_keep_their_level_under_strong_clustering():
    rng, runs = np.random.default_rng(0), 200
    clusters = np.repeat(np.arange(40), 10)
    weights = np.array([1, 5, 25])[clusters % 3]
    rejected = np.zeros(3)
    for _ in range(runs):
        said = (rng.normal(size=(40, 3))[clusters] + 0.3 * rng.normal(size=(400, 3)) > 0).astype(int)
        tests = (
            stats.mcnemar(said[:, 0], said[:, 1], clusters=clusters, sample_weight=weights),
            stats.cochran_q(said, clusters=clusters, sample_weight=weights),
            stats.mcnemar(said[:, 0], said[:, 1]),
        )
        rejected += [test.p_value < 0.05 for test in tests]
    mcnemar, cochran, ignoring_clusters = rejected / runs
    assert 0.01 <= mcnemar <= 0.08 and 0.01 <= cochran <= 0.08
    assert ignoring_clusters > 0.3


def test_a_paired_difference_of_equally_good_judges_holds_zero():
    rng, held, rejected = np.random.default_rng(0), 0, 0
    for _ in range(150):
        truth = rng.normal(size=(200, 1))
        said = (truth + 0.6 * rng.normal(size=(200, 3)) > 0).astype(float)
        matches = {judge: Match(said[:, [judge]], said[:, [2]]) for judge in (0, 1)}
        difference = Matches(Design.of(200), matches, 2).difference(0, 1)
        held += difference.low <= 0 <= difference.high
        rejected += difference.p_value < 0.05
    assert 0.92 <= held / 150 <= 0.99
    assert held + rejected == 150


@pytest.mark.parametrize("prevalence", [[0.8, 0.2], [0.6, 0.3, 0.1]])
def test_a_planned_sample_gives_the_wanted_width(prevalence):
    rng = np.random.default_rng(0)

    def study(n):
        a, other = rng.choice(len(prevalence), (2, n), p=prevalence)
        return stats.cohen_kappa(a, np.where(rng.random(n) < 0.6, a, other))

    planned = stats.kappa_sample_size(0.1, kappa=0.6, prevalence=prevalence)
    assert np.mean([(e := study(planned)).high - e.low for _ in range(5)]) == pytest.approx(0.1, rel=0.07)
    assert stats.kappa_sample_size(0.1, pilot=study(400)) == pytest.approx(planned, rel=0.3)
