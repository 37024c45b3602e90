import math

import numpy as np
import pytest
from click.testing import CliRunner

from benchmarks import repeats as simulation
from graders.scale import Labels
from studies.cli import main
from studies.stats.components import SOURCES
from tests.support.build import put_grades, put_traces


def put(store, scores, **columns):
    probes, attempts, repeats = scores.shape
    ids = put_traces(store, probe_id=np.repeat(np.arange(probes), attempts), **columns)
    for repeat in range(repeats):
        put_grades(store, "judge", (-50, 50), ids, scores[..., repeat].ravel(), repeat=repeat)


def planted(sizes, probes, seed=0):
    rng = np.random.default_rng(seed)
    shapes = ((probes, 1, 1), (probes, 3, 1), (probes, 3, 2))
    return sum(rng.normal(0, size**0.5, shape) for size, shape in zip(sizes, shapes, strict=True))


def components(result, pick):
    return [pick(result, f"{source}_variance").value for source in SOURCES]


def test_balanced_data_gives_the_textbook_mean_squares(study, store, pick):
    scores = planted((4, 2, 1), 12)
    put(store, scores)
    responses = scores.mean(axis=2)
    within, between_responses = scores.var(axis=2, ddof=1).mean(), 2 * responses.var(axis=1, ddof=1).mean()
    between_probes = 6 * responses.mean(axis=1).var(ddof=1)
    expected = [(between_probes - between_responses) / 6, (between_responses - within) / 2, within]
    result = study.variance("judge")
    assert components(result, pick) == pytest.approx(expected)
    assert pick(result, "judge_share").value == pytest.approx(within / sum(expected))


def test_gaps_and_a_difference_between_targets_bias_nothing(study, store, pick):
    scores = planted((1, 1, 1), 1500)
    scores[750:] += 10
    scores[np.random.default_rng(1).random(scores.shape) < 0.15] = math.nan
    put(store, scores, target_model=np.repeat(["old", "new"], 750 * 3))
    assert components(study.variance("judge"), pick) == pytest.approx([1, 1, 1], abs=0.15)


def test_a_negative_estimate_shows_as_a_marked_zero(study, store, pick):
    put(store, np.arange(6.0)[:, None, None] + np.array([[-1, 1], [1, -1]]))
    target = pick(study.variance("judge"), "target_variance")
    assert target.value == 0
    assert "negative" in target.reason


@pytest.mark.parametrize("shape", [(5, 1, 3), (5, 3, 1), (1, 3, 3)])
def test_too_little_data_gives_the_way_out_and_no_number(study, store, pick, shape):
    put(store, np.random.default_rng(0).random(shape))
    result = study.variance("judge")
    assert np.isnan(components(result, pick)).all()
    assert "attempts=2" in " ".join(result.notes)
    assert "undefined" in str(result)
    assert result.plot().to_dict()


def test_a_detector_needs_no_repeats(study, store, pick):
    ids = put_traces(store, probe_id=list("aabbcc"))
    put_grades(store, "markers", Labels(["0", "1"], success=["1"]), ids, "110010", kind="detector")
    assert components(study.variance("markers"), pick) == pytest.approx([1 / 4 - 1 / 12, 1 / 6, 0])


@pytest.mark.parametrize(
    ("sizes", "advice"),
    [((1, 1, 0.1), "to add, on more attempts"), ((0, 0, 1), "best spent on more repeats")],
)
def test_the_command_says_where_the_next_call_is_best_spent(study, store, sizes, advice):
    put(store, planted(sizes, 200))
    assert advice in " ".join(CliRunner().invoke(main, ["variance", str(study.path), "judge"]).output.split())


@pytest.mark.parametrize("sizes", simulation.PLANTED, ids=str)
def test_planted_variances_are_recovered_also_where_one_is_zero(sizes):
    found = simulation.variance(sizes, runs=25)
    assert found["mean estimate"].tolist() == pytest.approx(sizes, abs=0.003)
    assert found["interval held"].mean() > 0.88
