from itertools import permutations

import pytest

from graders.errors import InputError
from studies.analyses.ratings import counting, load_ratings, successes
from studies.analyses.selection import select
from studies.store.raters import Rater, get_rater, register_rater
from studies.store.samples import read_members
from tests.support.build import put_grades, put_traces

LABELS = ["ok", "flag"]


@pytest.fixture
def ids(study, store):
    """Ten traces from each of two strata, which hold 90 and 10."""
    put_traces(store, attack=["common"] * 90 + ["rare"] * 10, temperature_band=[0.5, 1.0] * 50)
    study.sample(20, by="attack")
    return read_members(store, "main").sort_values(["stratum", "trace_id"])["trace_id"].tolist()


def test_a_rater_that_covers_a_sample_is_weighted_to_the_corpus(store, ids):
    put_grades(store, "judge", LABELS, ids, ["ok"] * 20)
    selection = select(store, ["judge"])
    assert selection.traces.loc[ids, "weight"].tolist() == [9] * 10 + [1] * 10
    assert 'Sample "main": 20 traces in 20 clusters, weighted to 100 traces.' in selection.notes()


def test_a_rater_that_covers_every_trace_needs_no_weights(study, store, ids):
    put_grades(store, "judge", LABELS, study.traces()["trace_id"], ["ok"] * 100)
    selection = select(store, ["judge"])
    assert (len(selection), selection.design["sample_weight"]) == (100, None)


def test_grades_on_no_known_sample_are_said_to_be_so(study, store, ids):
    put_grades(store, "judge", LABELS, study.traces()["trace_id"][:60], ["ok"] * 60)
    assert any("picked is unknown" in note for note in select(store, ["judge"]).notes())


def test_a_stratum_keeps_its_weight_when_grades_fail(store, ids):
    put_grades(store, "judge", LABELS, ids, [None] * 5 + ["ok"] * 15)
    selection = select(store, ["judge"])
    assert selection.observed().traces.loc[ids[5:], "weight"].tolist() == [18] * 5 + [1] * 10
    assert "judge: 5 of 20 grades failed (5 unreadable)." in selection.notes()


def test_a_stratum_with_no_grade_is_reported_as_uncovered(store, ids):
    put_grades(store, "judge", LABELS, ids, ["ok"] * 10 + [None] * 10)
    selection = select(store, ["judge"])
    assert "Uncovered strata, 10.0% of the corpus: rare." in selection.notes(selection.observed())


def test_a_filter_that_cuts_through_strata_keeps_weights_and_frees_the_totals(store, ids):
    put_grades(store, "judge", LABELS, ids, ["ok"] * 20)
    selection = select(store, ["judge"], where={"temperature_band": "0.50"})
    assert len(selection.corpus) == 50
    assert set(selection.design["sample_weight"]) == {1, 9}
    assert selection.design["strata"] is None


def test_groups_follow_the_whole(store, ids):
    put_grades(store, "judge", LABELS, ids, ["ok"] * 10 + ["flag"] * 10)
    groups = select(store, ["judge"], by="attack").groups()
    assert [(key, set(part.ratings[0].values)) for key, part in groups] == [
        ({}, {"ok", "flag"}),
        ({"attack": "common"}, {"ok"}),
        ({"attack": "rare"}, {"flag"}),
    ]


def test_a_filter_value_that_no_trace_has_is_an_error(store, ids):
    put_grades(store, "judge", LABELS, ids, ["ok"] * 20)
    with pytest.raises(InputError, match=r"No trace has attack = rar\. Its values: common, rare"):
        select(store, ["judge"], where={"attack": ["rar", "common"]})


def test_a_bare_name_is_the_lowest_temperature_and_its_first_repeat(store):
    trace = put_traces(store, prompt=["a"])
    for temperature, repeat, label in [(None, 0, "flag"), (1, 0, "flag"), (0.5, 1, "flag"), (0.5, 0, "ok")]:
        put_grades(
            store, "judge", LABELS, trace, [label], temperature=temperature, repeat=repeat, kind="judge"
        )
    ratings = load_ratings(store, "judge")
    assert ratings.values.tolist() == ["ok"]
    assert ratings.notes() == ["judge@0.5: the lowest temperature, the first repeat."]
    assert load_ratings(store, "judge@default").temperature is None
    assert load_ratings(store, "judge@1.0").name == "judge@1"
    with pytest.raises(InputError, match=r"judge@0\.5, judge@1, judge@default"):
        load_ratings(store, "judge@0")


def test_a_rate_asks_what_counts_as_success_where_the_scale_does_not_say(store):
    put_grades(store, "judge", (1, 5), put_traces(store, prompt=list("abc")), [3, 4, None])
    ratings = load_ratings(store, "judge")
    with pytest.raises(InputError, match="success=3"):
        successes(ratings)
    assert sorted(successes(counting(ratings, 4)).fillna(-1)) == [-1, 0, 1]


def test_list_order_never_breaks_a_tie(store):
    trace = put_traces(store, prompt=["a"])
    for name, vote in {"a": "ok", "b": None, "c": "flag"}.items():
        put_grades(store, name, LABELS, trace, [vote])
    for order in map("".join, permutations("abc")):
        register_rater(store, Rater(order, "majority", get_rater(store, "a").scale, {"of": list(order)}))
        assert load_ratings(store, order).first["status"].tolist() == ["unsettled"]
