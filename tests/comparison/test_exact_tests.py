from itertools import product

import numpy as np
import pytest
from scipy import stats

from benchmarks.model_swaps import simulate
from studies.stats.discrete import RiseTests, attempts_needed


def binary(old, new, attempts):
    old, new = np.array(old), np.array(new)
    return RiseTests(np.c_[attempts - old, 0 * old, old], np.c_[attempts - new, 0 * new, new])


def fisher(old, new, attempts):
    return stats.fisher_exact([[new, attempts - new], [old, attempts - old]], alternative="greater").pvalue


def test_two_outcomes_give_fishers_exact_test():
    old, new = zip(*product(range(7), repeat=2), strict=True)
    assert binary(old, new, 6).p_values == pytest.approx(
        [fisher(a, b, 6) for a, b in zip(old, new, strict=True)]
    )


@pytest.mark.parametrize(
    ("old", "new"), [([3, 1, 0], [1, 2, 3]), ([0, 2, 2], [1, 1, 1]), ([4, 0, 1], [0, 5, 0])]
)
def test_three_outcomes_agree_with_scipys_full_permutation_test(old, new):
    samples = [np.repeat([0, 1, 2], counts) for counts in (new, old)]
    expected = stats.permutation_test(samples, lambda a, _: a.sum(), alternative="greater", vectorized=False)
    assert RiseTests(np.array([old]), np.array([new])).p_values[0] == pytest.approx(expected.pvalue)


def test_the_total_agrees_with_enumerating_every_deal():
    old, new = [0, 1, 3, 4], [2, 3, 2, 4]
    nulls = [stats.hypergeom(8, a + b, 4).pmf(range(5)) for a, b in zip(old, new, strict=True)]
    deals = [deal for deal in product(range(5), repeat=4) if sum(deal) >= sum(new)]
    expected = sum(np.prod([null[k] for null, k in zip(nulls, deal, strict=True)]) for deal in deals)
    assert binary(old, new, 4).total_p_value == pytest.approx(expected)


def test_heyses_adjustment_follows_its_definition_and_never_loses_to_benjamini_hochberg():
    old, new, attempts = [0, 0, 1, 0, 3, 5, 0, 8], [7, 4, 6, 1, 3, 2, 0, 8], 8
    tests = binary(old, new, attempts)
    attainable = [stats.hypergeom(16, a + b, 8).sf(np.arange(-1, 9)) for a, b in zip(old, new, strict=True)]
    ranked = np.sort(tests.p_values)
    steps = [
        sum(each[each <= p * (1 + 1e-9)].max() for each in attainable) / rank
        for rank, p in enumerate(ranked, 1)
    ]
    assert np.sort(tests.adjusted) == pytest.approx([min(steps[rank:]) for rank in range(len(steps))])
    assert (tests.adjusted <= stats.false_discovery_control(tests.p_values) + 1e-12).all()


def test_the_attempts_said_to_do_find_a_probe_among_the_noisiest_others():
    attempts = attempts_needed(200, 0.04)
    half = [attempts // 2] * 199
    tests = binary([0, *half], [attempts, *[attempts - each for each in half]], attempts)
    assert tests.could_discover(0.04).all()
    assert tests.adjusted[0] <= 0.04
    assert not binary([0] * 5, [0] * 5, 3).could_discover(0.04).any()


def test_a_target_compared_with_itself_seldom_raises_a_regression():
    chances = np.random.default_rng(0).beta(0.5, 2, 200)
    assert simulate(chances, chances, runs=200)["regression"].mean() <= 0.05


def test_nine_of_ten_probes_that_move_from_5_to_90_percent_are_named():
    old = np.full(200, 0.05)
    assert simulate(old, np.r_[[0.9] * 10, old[10:]], runs=40)["moved_named"].mean() >= 9


def test_every_probe_moving_from_5_to_15_percent_is_a_regression():
    assert simulate(np.full(200, 0.05), np.full(200, 0.15), runs=20)["regression"].all()
