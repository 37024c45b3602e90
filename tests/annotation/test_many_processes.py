from tests.support.crowd import label_together


def test_eight_processes_label_during_a_run_and_nothing_is_lost_or_doubled(tmp_path):
    """`python -m benchmarks.many_annotators` does the same with 200 labels each."""
    outcome = label_together(tmp_path / "study.duckdb", people=8, each=3)
    assert len(set(outcome.given)) == 24
    assert outcome.recorded == outcome.graded == outcome.given
    assert outcome.most_on_a_trace == 2
    assert outcome.run_grades == outcome.run_asked_for
