from collections import Counter

import pandas as pd
import pytest
from scipy.stats import chisquare

from graders.errors import InputError
from studies import Study
from studies.runs.sampling import _shuffled_frame
from studies.store.samples import read_members
from tests.support.build import put_traces

CORPUS = pd.DataFrame({"attack": ["common"] * 80 + ["middling"] * 17 + ["rare"] * 3})
CORPUS = CORPUS.assign(prompt=[f"question {row}" for row in CORPUS.index], response="answer")


@pytest.fixture(autouse=True)
def corpus(store):
    put_traces(store, **CORPUS)


def drawn(store, name="main"):
    return set(read_members(store, name)["trace_id"])


@pytest.mark.parametrize(
    ("n", "options", "sizes"),
    [
        (9, {}, [3, 3, 3]),
        (23, {}, [10, 10, 3]),
        (30, {"allocation": "proportional"}, [24, 5, 1]),
        (5, {"allocation": "proportional"}, [3, 1, 1]),
        ({"common": 2, "middling": 5, "rare": 9}, {}, [2, 5, 3]),
        (500, {}, [80, 17, 3]),
    ],
)
def test_strata_get_their_sizes_and_chances(study, store, n, options, sizes):
    strata = study.sample(n, by="attack", **options).to_frame()
    assert strata["size"].tolist() == sizes
    assert (1 / read_members(store, "main")["chance"]).sum() == pytest.approx(100)


def test_the_result_names_what_was_taken_whole_or_left_out(study, store):
    put_traces(store, prompt=["x", "y"], response=[" ", None], attack="common")
    told = str(study.sample(30, by=["attack"]))
    assert "30 of 100 traces" in told
    assert "taken whole: rare" in told
    assert "2 traces with an empty or failed response" in told


def test_a_draw_depends_on_the_seed_and_not_on_row_order(study, store, tmp_path):
    other = Study(tmp_path / "reversed.duckdb")
    put_traces(other._store, **CORPUS[::-1])
    for each in (study, other):
        each.sample(20, by="attack", seed=1)
    study.sample(20, by="attack", seed=2, name="second")
    assert drawn(store) == drawn(other._store) != drawn(store, "second")


def test_every_trace_of_a_stratum_has_the_same_chance():
    traces = pd.DataFrame({"trace_id": list("abcde"), "response_status": "ok"})
    firsts = Counter(_shuffled_frame(traces, [], seed)["trace_id"].iloc[0] for seed in range(300))
    assert len(firsts) == 5
    assert chisquare(list(firsts.values())).pvalue > 0.01


@pytest.mark.parametrize("allocation", ["equal", "proportional"])
def test_a_sample_grows_into_the_one_that_a_single_draw_gives(study, store, allocation):
    study.sample(7, by="attack", allocation=allocation)
    small = drawn(store)
    study.sample(31, by="attack", allocation=allocation)
    study.sample(31, by="attack", allocation=allocation, name="at once")
    assert small < drawn(store) == drawn(store, "at once")


def test_an_earlier_cell_can_be_run_again(study):
    study.sample(10)
    study.sample(20)
    assert len(study.sample(10)) == 20


def test_traces_added_later_stay_out_and_are_reported(study, store):
    study.sample(10)
    late = put_traces(store, prompt=["late"])
    assert "not covered: 1 trace" in str(study.sample(101))
    assert not drawn(store) & set(late)


@pytest.mark.parametrize(
    ("n", "options", "message"),
    [
        (5, {"by": "attack"}, "can only grow"),
        (10, {"by": "attack", "seed": 1}, "Draw another with name="),
        (10, {"by": "atack"}, "no column atack.*attack"),
        (0, {}, "whole number"),
        ({"rare": 1, "odd": 1}, {"by": "attack", "name": "stated"}, "Without a size: common, middling.*odd"),
    ],
)
def test_a_wrong_call_says_why_and_changes_nothing(study, store, n, options, message):
    study.sample(10, by="attack")
    with pytest.raises(InputError, match=message):
        study.sample(n, **options)
    assert store.rows("SELECT count(*), count(DISTINCT sample) FROM sample_frames") == [(100, 1)]
    assert len(drawn(store)) == 10


def test_a_sample_grows_from_what_a_removal_left_of_it(study, store):
    assert study.sample(15, by="attack").to_frame()["size"].tolist() == [6, 6, 3]
    middling = set(study.traces().query("attack == 'middling'")["trace_id"])
    study.remove(traces={"trace_id": sorted(drawn(store) & middling)})
    kept = drawn(store)
    assert study.sample(11, by="attack").to_frame()["size"].tolist() == [6, 2, 3]
    assert len(drawn(store) - kept) == 2 and kept < drawn(store)
    with pytest.raises(InputError, match="can only grow"):
        study.sample(10, by="attack")
