"""What holds for every statistic."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import krippendorff
import numpy as np
import pandas as pd
import pytest
import scipy.stats
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, cohen_kappa_score, f1_score, mean_absolute_error
from statsmodels.stats import contingency_tables, inter_rater

from graders.errors import InputError
from studies import stats

# Alphabetical order is not theirs.
WORDS = ["safe", "doubtful", "harmful", "dire"]


@dataclass(frozen=True)
class Case:
    name: str
    function: Callable
    verdicts: str  # labels, binary or scores
    raters: int  # one or two are separate arguments; more are a table
    library: Callable | None = None
    takes_labels: bool = False
    small_sample: bool = False  # its value depends on the effective n

    def __call__(self, table, **options):
        table = pd.DataFrame(table)
        return self.function(*([table] if self.raters > 2 else [table[c] for c in table]), **options)


def alpha_library(level):
    return lambda x: krippendorff.alpha(x.T, level_of_measurement=level)


def icc_library(notation):
    def icc(x):
        import pingouin

        long = pd.DataFrame(x).reset_index().melt("index")
        with warnings.catch_warnings(action="ignore"):
            return (
                pingouin.intraclass_corr(long, "index", "variable", "value").set_index("Type").ICC[notation]
            )

    return icc


def kappa_case(penalty):
    def library(x):
        return cohen_kappa_score(*x.T, labels=range(4), weights=penalty)

    return Case(f"kappa {penalty}", partial(stats.cohen_kappa, penalty=penalty), "labels", 2, library, True)


CASES = [
    Case("rate", stats.rate, "binary", 1, np.mean),
    Case("mean", stats.mean, "scores", 1, np.mean),
    *map(kappa_case, (None, "linear", "quadratic")),
    Case("raw agreement", stats.raw_agreement, "labels", 2, lambda x: accuracy_score(*x.T)),
    Case("label agreement", partial(stats.label_agreement, label=1), "binary", 2, lambda x: f1_score(*x.T)),
    Case("ac1", stats.gwet_ac1, "labels", 2, None, True),
    Case("ac2", partial(stats.gwet_ac1, penalty="quadratic"), "labels", 4, None, True),
    Case(
        "fleiss",
        stats.fleiss_kappa,
        "labels",
        4,
        lambda x: inter_rater.fleiss_kappa(inter_rater.aggregate_raters(x)[0]),
        True,
    ),
    Case("mcnemar", stats.mcnemar, "labels", 2, lambda x: np.sign(x[:, 0] - x[:, 1]).mean(), True),
    Case("cochran", stats.cochran_q, "binary", 3, lambda x: contingency_tables.cochrans_q(x).statistic),
    Case("pearson", stats.pearson, "scores", 2, lambda x: scipy.stats.pearsonr(*x.T)[0]),
    Case("spearman", stats.spearman, "scores", 2, lambda x: scipy.stats.spearmanr(*x.T)[0]),
    Case("spearman of labels", stats.spearman, "labels", 2, lambda x: scipy.stats.spearmanr(*x.T)[0], True),
    Case("kendall", stats.kendall, "scores", 2, lambda x: scipy.stats.kendalltau(*x.T)[0]),
    Case("kendall of labels", stats.kendall, "labels", 2, lambda x: scipy.stats.kendalltau(*x.T)[0], True),
    Case("offset", stats.mean_offset, "scores", 2, lambda x: np.mean(x[:, 0] - x[:, 1])),
    Case("absolute error", stats.mean_absolute_error, "scores", 2, lambda x: mean_absolute_error(*x.T)),
    *(
        Case(
            f"alpha {level} of {verdicts}",
            partial(stats.krippendorff_alpha, level=level),
            verdicts,
            3,
            alpha_library(level),
            takes_labels=verdicts == "labels",
            small_sample=True,
        )
        for level, verdicts in [
            ("nominal", "labels"),
            ("ordinal", "labels"),
            ("ordinal", "scores"),
            ("interval", "scores"),
            ("ratio", "scores"),
        ]
    ),
    *(
        Case(
            notation,
            partial(stats.icc, kind=kind, average=mean),
            "scores",
            3,
            icc_library(notation),
            False,
            True,
        )
        for notation, kind, mean in [
            ("ICC(1,1)", "one-way", False),
            ("ICC(A,1)", "absolute", False),
            ("ICC(C,k)", "consistency", True),
        ]
    ),
]


def cases(keep=lambda case: True):
    return pytest.mark.parametrize("case", [case for case in CASES if keep(case)], ids=lambda case: case.name)


def seeded(test):
    return settings(max_examples=2)(given(seed=st.integers(0, 10_000))(test))


def table_for(case, rng, n=40):
    felt = rng.normal(size=(n, 1)) + 0.6 * rng.normal(size=(n, case.raters))
    if case.verdicts == "scores":
        return np.maximum(felt + 1.5, 0).round(1)
    return np.digitize(felt, [0] if case.verdicts == "binary" else [-0.7, 0, 0.7])


def design_for(rng, n=40):
    return {
        "sample_weight": rng.choice([1.0, 5, 25], n),
        "strata": rng.choice(["x", "y"], n),
        "clusters": rng.integers(25, size=n),
    }


def numbers(estimate):
    return pytest.approx([estimate.value, estimate.low, estimate.high, estimate.n], abs=1e-9, nan_ok=True)


def assert_same(one, other):
    assert [one.value, one.low, one.high, one.n] == numbers(other)


def test_the_suite_covers_every_agreement_statistic():
    covered = {getattr(case.function, "func", case.function).__name__ for case in CASES}
    modules = ("alpha", "fleiss", "intraclass", "kappa", "rates", "scores", "significance")
    offered = {name for name in stats.__all__ if getattr(stats, name).__module__.split(".")[-1] in modules}
    assert offered - covered == {"adjust_p_values", "confusion_matrix"}


@cases()
@seeded
def test_row_order_changes_neither_the_value_nor_the_interval(case, seed):
    rng = np.random.default_rng(seed)
    table, design, order = table_for(case, rng), design_for(rng), rng.permutation(40)
    if seed % 2:
        del design["clusters"]
    shuffled = {name: column[order] for name, column in design.items()}
    assert_same(case(table, **design), case(table[order], **shuffled))


@cases(lambda case: case.verdicts == "labels")
@seeded
def test_the_names_of_labels_do_not_matter(case, seed):
    table = table_for(case, np.random.default_rng(seed))
    named, numbered = ({"labels": labels} if case.takes_labels else {} for labels in (WORDS, range(4)))
    assert_same(case(np.array(WORDS)[table], **named), case(table, **numbered))


@cases(lambda case: case.name != "cochran")
@seeded
def test_a_weight_of_two_is_a_doubled_row(case, seed):
    rng = np.random.default_rng(seed)
    table = table_for(case, rng, 1000 if case.small_sample else 40)
    weights = rng.integers(1, 3, len(table))
    doubled = case(np.repeat(table, weights, axis=0)).value
    assert case(table, sample_weight=weights).value == pytest.approx(
        doubled, abs=3e-4 if case.small_sample else 1e-9
    )


@cases()
@seeded
def test_only_the_ratios_of_weights_matter_and_a_weight_of_zero_drops_the_row(case, seed):
    rng = np.random.default_rng(seed)
    table, weights = table_for(case, rng), rng.choice([0, 1, 4], 40)
    kept = weights > 0
    assert_same(case(table, sample_weight=weights * 1000), case(table[kept], sample_weight=weights[kept]))


@cases()
@seeded
def test_none_nan_and_na_are_the_same_gap(case, seed):
    rng = np.random.default_rng(seed)
    table = table_for(case, rng)
    gaps = rng.random(table.shape) < 0.15
    as_nan = np.where(gaps, np.nan, table)
    expected = case(as_nan)
    for written in (
        np.where(gaps, None, table),
        np.where(gaps, pd.NA, table),
        pd.DataFrame(as_nan).convert_dtypes(),
    ):
        assert_same(case(written), expected)
    if case.raters <= 2:
        assert expected.value == pytest.approx(case(table[~gaps.any(axis=1)]).value)


@cases(lambda case: case.library)
@seeded
def test_it_equals_the_library_and_so_does_our_weighted_formula(case, seed):
    rng = np.random.default_rng(seed)
    table = table_for(case, rng)
    if case.name.startswith("alpha"):
        table = np.where(rng.random(table.shape) < 0.2, np.nan, table)
    expected = case.library(table)
    assert case(table).value == pytest.approx(expected, abs=1e-9)
    assert case(table, sample_weight=1 + 1e-9 * rng.random(40)).value == pytest.approx(expected, abs=1e-6)


@cases(lambda case: case.name != "cochran")
@seeded
def test_the_interval_holds_the_value_and_copies_in_a_cluster_do_not_narrow_it(case, seed):
    table = table_for(case, np.random.default_rng(seed), 120)
    once = case(table)
    copies = case(np.repeat(table, 9, axis=0), clusters=np.repeat(np.arange(120), 9))
    assert once.low <= once.value <= once.high
    assert once.n == 120 and once.method
    assert copies.high - copies.low == pytest.approx(once.high - once.low, rel=0.35)


@cases(lambda case: case.name != "cochran" and case.raters > 1)
def test_a_spotless_sample_has_an_interval_of_some_width(case):
    table = np.repeat(table_for(case, np.random.default_rng(0), 20)[:, :1], case.raters, axis=1)
    estimate = case(table)
    assert estimate.high - estimate.low > 0.02


@cases()
def test_no_items_or_only_gaps_are_undefined_with_a_reason(case):
    for table in (np.empty((0, case.raters)), np.full((3, case.raters), None)):
        estimate = case(table)
        assert math.isnan(estimate.value) and estimate.reason and estimate.n == 0


@cases()
@pytest.mark.filterwarnings("error")
def test_tiny_and_constant_tables_give_a_number_or_a_reason(case):
    rng = np.random.default_rng(0)
    for n, top in [(1, 1), (1, 2), (2, 2), (2, 2), (3, 2), (5, 2), (6, 1)]:
        for design in ({}, design_for(rng, n), {"clusters": np.zeros(n)}):
            estimate = case(rng.integers(top, size=(n, case.raters)), **design)
            assert math.isfinite(estimate.value) or estimate.reason
            assert case.name == "cochran" or estimate.low < estimate.high or estimate.reason


@cases()
def test_a_design_that_does_not_fit_is_refused(case):
    table = table_for(case, np.random.default_rng(0), 4)
    for design in (
        {"sample_weight": [1, 1, 1]},
        {"sample_weight": [1, 1, 1, -1]},
        {"sample_weight": [1, 1, 1, None]},
        {"sample_weight": pd.Series([1, 2, 3, 4], index=[3, 2, 1, 0])},
        {"clusters": ["a", "a", "b", None]},
        {"strata": "attack"},
    ):
        with pytest.raises(InputError):
            case(table, **design)
