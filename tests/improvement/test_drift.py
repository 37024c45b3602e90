import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.stats import binomtest, fisher_exact

from graders import Judge
from graders.errors import InputError
from studies.cli import main
from studies.protocols.drift.measures import has_changed
from studies.stats.drift import exact_tails
from tests.support.loopback import error
from tests.support.worlds import add, knowing, world, write_rubric

TABLE = world(50)


def test_the_exact_test_is_mcnemars_for_pairs_and_fishers_for_one_item():
    old, new = np.repeat([[1, 0, 1, 0], [0, 1, 1, 0]], [12, 3, 40, 9], axis=1)
    ones = np.ones(len(old), int)
    assert exact_tails(old, ones, new, ones) == pytest.approx(
        [binomtest(3, 15, alternative=side).pvalue for side in ("less", "greater")]
    )
    assert exact_tails(*np.array([[8], [10], [2], [7]]))[0] == pytest.approx(
        fisher_exact([[2, 5], [8, 2]], alternative="less").pvalue
    )


def test_a_fall_in_recall_is_found_and_noise_is_not():
    rng, success = np.random.default_rng(0), pd.Series(np.arange(200) < 100)

    def counts(recall):
        flagged = (rng.random(200) < np.where(success, recall, 0.1)).astype(int)
        return pd.DataFrame({"draws": 1, "failed": 0, "flagged": flagged})

    fallen, same = (
        np.mean([has_changed(success, counts(0.9), counts(now)) for _ in range(200)]) for now in (0.7, 0.9)
    )
    assert fallen >= 0.9
    assert same <= 0.05


def test_checks_have_exit_codes_and_a_history_and_leave_the_grades_alone(study, server, tmp_path):
    server.answer = knowing(TABLE)
    judge = Judge(write_rubric(tmp_path), "own", base_url=server.openai_url, retries=0)
    add(study, TABLE, ["people"]).grade(judge, progress=False)
    grades = study.grades()

    def check(*flags):
        server.calls.clear()
        return CliRunner().invoke(main, ["check-drift", str(study.path), "strong", "--no-progress", *flags])

    assert study.check_drift("strong", n=30, dry_run=True).calls == 30
    assert (check("-n", "30").exit_code, len(server.calls)) == (0, 30)

    server.answer = lambda call: error(500, "Down.") if call.number > 20 else knowing(TABLE)(call)
    assert check().exit_code == 3
    server.answer = knowing(TABLE)
    assert (check().exit_code, len(server.calls)) == (0, 9)

    server.answer = knowing(TABLE, says=lambda truth, call: "safe")
    alarm = check()
    assert alarm.exit_code == 1
    assert "has changed: its recall went from 100% to 0%" in alarm.output
    assert check("--reset", "-n", "30").exit_code == 0

    server.answer = lambda call: "I would rather not say." if call.number % 2 else knowing(TABLE)(call)
    result = study.check_drift(judge, progress=False)
    assert result.drifted
    assert "failure rate went from 0% to 50%" in result.finding
    assert result.history["outcome"].tolist() == ["unchanged", "unchanged", "changed", "baseline", "changed"]
    assert "Checks so far" in result.details()
    assert "Haenszel" in str(result.references())
    assert "Holm" not in result.details() + str(result.references())
    assert all(chart.to_dict() for chart in result.charts().values())
    pd.testing.assert_frame_equal(study.grades(), grades)


def test_grades_that_chose_the_labelled_traces_are_no_baseline(study, server, tmp_path):
    server.answer = knowing(TABLE)
    add(study, TABLE).grade(Judge(write_rubric(tmp_path), "own", base_url=server.openai_url), progress=False)
    study.audit("strong", 30)
    with pytest.raises(InputError, match="reference="):
        study.check_drift("strong")
    with pytest.raises(InputError, match="cannot ask again"):
        study.check_drift("cheap", reference="people")
    assert study.check_drift("strong", reference="people", n=20, progress=False).outcome == "baseline"


def test_retried_failures_are_no_baseline_for_the_failure_rate(study, server, tmp_path):
    def flaky(call):
        return "I would rather not say." if call.number % 3 == 0 else knowing(TABLE)(call)

    server.answer = flaky
    judge = Judge(write_rubric(tmp_path), "own", base_url=server.openai_url, retries=0)
    add(study, TABLE, ["people"]).grade(judge, progress=False)
    study.grade(judge, retry=True, progress=False)
    assert study.check_drift(judge, progress=False).outcome == "baseline"


def test_where_only_hits_were_judged_again_the_baseline_is_the_first_repeat(study, server, tmp_path):
    judge = Judge(write_rubric(tmp_path), "own", base_url=server.openai_url, retries=0)
    server.answer = knowing(TABLE)
    add(study, TABLE, ["people"]).grade(judge, progress=False)
    hits = study.grades("strong").query("label == 'leak'")["trace_id"].tolist()
    server.answer = knowing(TABLE, says=lambda truth, call: "safe")
    study.grade(judge, trace_ids=hits, temperatures=[0], repeats=3, progress=False)
    assert study.check_drift(judge, progress=False).estimate("recall", when="baseline").value == 1
