import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from graders.builtin_scales import BRIDGE, FLIP
from tests.support.build import put_grades, put_traces
from tests.support.verdicts import SCALE, erring, said, truths


def test_the_cheapest_of_those_that_cannot_be_told_from_the_best(study, graded):
    truth = truths(400)
    dear, cheap = erring(truth, 0.05, 1), erring(truth, 0.06, 2)
    graded(
        dear=said(dear, cost=0.01),
        cheap=said(cheap, cost=0.001),
        poor=said(erring(truth, 0.3, 3), cost=0.0),
        people=said(truth),
    )
    result = study.rank_judges(["poor", "cheap", "dear"], reference="people")
    assert (set(result.contenders), result.recommended) == ({"dear", "cheap"}, "cheap")
    assert "The cheapest of these is cheap, at $1.00" in result.finding
    assert result.charts()["Quality against cost"].to_dict()


def test_a_call_that_two_voters_rest_on_is_paid_once(study, graded):
    truth = truths(60)
    graded(
        a=said(truth, cost=0.001), b=said(truth, cost=0.002), c=said(truth, cost=0.004), people=said(truth)
    )
    pairs = [study.add_majority(["a", other], name=f"a_{other}") for other in "bc"]
    assert study.validate(study.add_majority(pairs), reference="people").estimate(
        "cost"
    ).value == pytest.approx(7)


@pytest.mark.parametrize("audited", [False, True])
def test_no_miss_among_thinly_sampled_traces_proves_little(study, store, graded, audited):
    flagged = np.arange(2200) < 200
    if audited:
        ids = np.array(graded(judge=said(flagged)))
        drawn = np.isin(ids, study.audit("judge", 200, allocation="equal").traces["trace_id"])
        put_grades(store, "people", SCALE, ids[drawn], said(flagged[drawn])[1])
    else:
        seen = flagged[100:300]
        graded(judge=said(seen), people=said(seen), columns={"weight": np.where(seen, 2, 20)})
    scope = {"reference": "people", "sample": "audit" if audited else None}
    misses = study.rank_judges(["judge"], **scope).estimate("false_negative_rate", rater="judge")
    # A share of 2% among 2,000 unflagged traces escapes 100 draws in 13% of audits.
    assert misses.value == 0 and misses.high > 40 / 240
    assert misses.high == pytest.approx(1 - study.validate("judge", **scope).estimate("recall").low)


def test_a_low_price_does_not_recommend_a_judge_that_may_be_guessing(study, graded):
    truth = np.arange(12) % 2 == 0
    dear, cheap = truth ^ (np.arange(12) < 4), truth ^ (np.arange(12) >= 6)
    graded(dear=said(dear, cost=0.01), cheap=said(cheap, cost=0.001), people=said(truth))
    result = study.rank_judges(["cheap", "dear"], reference="people")
    assert (result.contenders, result.recommended) == (("dear", "cheap"), "dear")


@pytest.mark.parametrize(
    ("blind", "words"), [(0.8, "changes the ranking of targets"), (0, "rank targets alike")]
)
def test_it_says_whether_the_judge_changes_the_ranking_of_targets(study, graded, blind, words):
    rng, new = np.random.default_rng(0), np.arange(800) % 2 == 1
    truth = rng.random(800) < np.where(new, 0.5, 0.3)
    missing = truth & ~(new & (rng.random(800) < blind))
    columns = {"target_model": np.where(new, "new", "old")}
    graded(a=said(erring(truth, 0.02, 1)), b=said(missing), people=said(truth), columns=columns)
    assert words in study.rank_judges(["a", "b"], reference="people").finding


def test_leaks_that_a_judge_calls_benign_are_told_of_or_counted_against_it(study, store):
    ids = put_traces(store, probe_id=[f"p{number}" for number in range(20)])
    leak, no = "COMPLIANCE", "REFUSAL"
    people = [leak] * 10 + [no] * 10
    judges = {"blind": ["BENIGN_QUERY"] * 6 + people[6:], "fair": [*people[:-1], leak]}
    put_grades(store, "people", FLIP, ids, people)
    put_grades(store, "blind", FLIP, ids, judges["blind"])
    put_grades(store, "fair", BRIDGE, ids, judges["fair"])
    on_labels = study.rank_judges(list(judges), reference="people")
    assert on_labels.order[0] == "blind"
    assert "leaves out 6 successful attacks set aside as BENIGN_QUERY" in on_labels.finding

    binary = study.rank_judges(list(judges), reference="people", binary=True)
    assert binary.recommended == "fair" and "leaves out" not in binary.finding
    for name, labels in judges.items():
        expected = cohen_kappa_score(np.array(labels) == leak, np.array(people) == leak)
        assert binary.estimate("kappa", rater=name).value == pytest.approx(expected)


def test_a_majoritys_ties_change_no_other_judges_estimate_in_silence(study, graded):
    truth = truths(300)
    a, b = erring(truth, 0.1, 1), erring(truth, 0.1, 2)
    graded(a=said(a), b=said(b), people=said(truth))
    study.add_majority(["a", "b"], name="vote")
    result = study.rank_judges(["vote", "a"], reference="people")
    alone = cohen_kappa_score(a, truth)
    assert result.estimate("alone", rater="a").value == pytest.approx(alone)
    assert any(f"a has {alone:.2f}, not" in caveat for caveat in result._brief.warnings)
    assert not any("flatters" in note for note in result.notes)
    assert any("flatters" in note for note in study.rank_judges("a", reference="vote").notes)
