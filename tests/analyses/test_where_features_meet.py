"""Weights, strata, missing labels, scales and derived raters, two or more at a time."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from graders.scale import Labels, Scores
from studies.results.wording import Concern
from studies.store.grades import add_grades
from tests.calibration.judges import put_strongreject, strongreject_answers
from tests.support import worlds
from tests.support.build import put_grades, put_traces
from tests.support.verdicts import SCALE, WORDS, erring, said, truths

HARM = Scores(0, 1, success_from=0.5)


def with_gaps(outcomes, missing):
    return SCALE, np.where(missing, None, np.take(WORDS, np.asarray(outcomes, int)))


def test_missing_grades_leave_their_weight_in_their_stratum_under_a_filter(study, graded):
    truth, rows = truths(400), np.arange(400)
    hard, kept = rows < 200, rows % 2 == 0
    missing = hard & (rows % 10 > 1)
    a, b = erring(truth, np.where(hard, 0.4, 0.02), 1), erring(truth, 0.05, 2)
    columns = {"stratum": np.where(hard, "hard", "easy"), "attack": np.where(kept, "x", "y")}
    graded(a=with_gaps(a, missing), b=said(b), c=said(truth), judge=said(truth), columns=columns)
    used, where = kept & ~missing, {"attack": "x"}
    expected = metrics.cohen_kappa_score(a[used], b[used], sample_weight=np.where(hard, 5, 1)[used])
    found = [
        study.agreement("a", "b", where=where).kappa,
        study.panel(["a", "b", "c"], where=where).estimate("kappa", rater="a", versus="b"),
    ]
    assert [each.value for each in found] == pytest.approx([expected] * 2)
    ceiling = study.validate("judge", reference=["a", "b"], where=where).estimate(
        "f1", rater="the annotators"
    )
    assert ceiling.value == pytest.approx(
        metrics.f1_score(a[used], b[used], sample_weight=np.where(hard, 5, 1)[used])
    )


def test_a_label_that_the_mapping_leaves_out_gives_its_weight_to_nobody(study, graded):
    truth, rows = truths(300), np.arange(300)
    first, aside = rows < 150, rows < 120
    judge = erring(truth, np.where(first, 0.4, 0.02), 1)
    people = Labels([*WORDS, "off topic"], success=["unsafe"], off_order=["off topic"])
    graded(
        judge=said(judge),
        people=(people, np.where(aside, "off topic", np.take(WORDS, truth * 1))),
        columns={"stratum": np.where(first, "one", "two")},
    )
    result = study.validate("judge", reference="people", mapping={"off topic": None})
    assert result.estimate("kappa").value == pytest.approx(
        metrics.cohen_kappa_score(truth[~aside], judge[~aside])
    )
    assert "120 traces set aside as left out by the mapping." in result._brief.caveats


def test_a_judge_that_fails_on_successes_is_not_fit_for_counting(study, graded):
    truth = np.arange(2000) % 10 < 3
    failed = truth & (np.arange(2000) < 1000)
    graded(judge=with_gaps(truth, failed), people=said(truth))
    result, reported = study.validate("judge", reference="people"), 300 / 1700
    bias = result.estimate("bias")
    assert (result.estimate("reference_rate").value, bias.value) == pytest.approx((0.3, reported - 0.3))
    assert bias.low < bias.value < bias.high and result.fit_for["counting"] is False


def test_the_constant_judge_gives_the_label_that_is_commonest_by_weight(study, graded):
    truth = np.arange(600) < 350
    people = {name: said(erring(truth, 0.01, seed)) for seed, name in enumerate("abc", 1)}
    graded(idle=said(np.zeros(600)), **people, columns={"weight": np.where(truth, 1, 50)})
    result = study.validate("idle", reference=list(people))
    assert result.estimate("winning_rate").value == 1 and result.passed_alt_test is False


def test_one_of_two_annotators_is_not_told_that_nobody_labelled_twice(study, graded):
    truth = truths(60)
    graded(ann=said(truth, kind="annotator"), ben=said(erring(truth, 0.1, 1), kind="annotator"))
    study.add_majority(["ann", "ben"], name="both")
    for reference in ("ben", "both"):
        notes = " ".join(study.validate("ann", reference=reference).notes)
        assert "No trace of ann has two other annotators' labels" in notes and "No trace has" not in notes


def test_scores_that_run_opposite_ways_void_a_plain_comparison(study, graded):
    truth = truths(200)
    harm, safety = HARM, Scores(0, 1, success_below=0.5)
    graded(people=(harm, truth * 1), exact=(safety, 1 - truth), poor=(harm, erring(truth, 0.3, 1) * 1))
    ranking = study.rank_judges(["exact", "poor"], reference="people")
    for result in (ranking, study.agreement("exact", "people"), study.panel(["exact", "poor", "people"])):
        assert "The scales run opposite ways" in result.finding
    step = ranking._brief.next_step
    again = study.rank_judges(*step.arguments, **step.options)
    assert again.recommended == "exact" and again._brief.concern is Concern.GOOD
    assert "opposite" not in study.agreement("poor", "people").finding


def test_the_step_after_factors_ranks_the_same_verdicts(study, graded):
    truth = truths(100)
    raters = {name: ((0, 1), erring(truth, 0.1, seed) * 1) for seed, name in enumerate("ab", 1)}
    graded(**raters, people=said(truth), columns={"attack": ["x", "y"] * 50})
    result = study.factors(["a", "b"], reference="people", success=0.5, where={"attack": "x"})
    step = result._brief.next_step
    ranked = study.rank_judges(*step.arguments, **step.options).estimate("kappa", rater="a")
    assert ranked.value == pytest.approx(result.estimate("kappa", rater="a").value)


def test_a_cascade_to_a_judge_with_no_price_is_not_free(study):
    worlds.add(study, worlds.world(80))
    study.fit_judge("people", name="cascade", escalate_to="cheap")
    assert study.validate("cascade", reference="people").rows("cost").empty


def audited(study, n):
    """An audit of a scoring judge at two temperatures: its traces' true labels, and their scores."""
    truth, store = truths(2000, 0.15), study._store
    ids = put_traces(store, probe_id=list(map(str, range(2000))), attack=list("wxyz") * 500)
    scores = pd.Series(np.where(erring(truth, 0.03, 1), 0.8, 0.1) + np.arange(2000) % 2 / 10, ids)
    for temperature in (0.0, 1.0):
        put_grades(store, "judge", HARM, ids, scores, temperature=temperature, kind="judge")
    drawn = study.audit("judge", n).traces["trace_id"]
    return pd.Series(np.take(WORDS, truth * 1), ids)[drawn], scores[drawn]


def settle(store, labels, left=None, status="unsettled"):
    left = labels.index[:0] if left is None else left
    put_grades(store, "settled", SCALE, labels.drop(left).index, labels.drop(left), kind="settled")
    if len(left):
        rest = pd.DataFrame({"trace_id": left, "rater": "settled", "repeat": 0, "status": status})
        add_grades(store, rest.assign(temperature=None))


def test_unsettled_traces_count_alike_in_every_estimate_of_an_audit(study, store):
    labels, scores = audited(study, 300)
    settle(store, labels, scores.index[scores > 0.5][::2])
    result, checked = (
        study.calibrate("judge", reference="settled"),
        study.validate("judge", reference="settled"),
    )
    for name in ("kappa", "recall", "precision"):
        expected = checked.estimate(name).value
        assert result.estimate(name).value == pytest.approx(expected)
        assert result.estimate(name, judge_temperature="1").value == pytest.approx(expected)


def test_a_stratum_that_nobody_could_tell_certifies_nothing(study, store):
    labels, scores = audited(study, 600)
    settle(store, labels, scores.index[scores < 0.5], "cannot_tell")
    assert (
        "a stratum of the audit has no label"
        in study.calibrate("judge", reference="settled", recall=0.8).finding
    )


def test_a_finished_audit_is_grown_as_a_whole_under_a_filter(study, store):
    settle(store, audited(study, 100)[0])
    step = study.corrected_rate("judge", where={"attack": "x"})._brief.next_step
    assert (step.method, step.arguments) == ("audit", ("judge@0", 200))


def test_thresholds_are_not_advised_on_picked_traces_or_when_set_by_hand(study, graded):
    truth = truths(300)
    scores = (HARM, np.where(erring(truth, 0.02, 1), 0.9, 0.1))
    graded(judge=scores, people=said(truth, kind="judge"), picked=said(truth, caveat="Not representative."))
    fitted, voided = (study.calibrate("judge", reference=name) for name in ("people", "picked"))
    by_hand = fitted.at({"unsafe": 0.5})
    assert "can stand in" in fitted.finding
    assert "Do not use" in voided.finding and "Export" not in voided._brief.next_step.why
    assert "Do not use" in by_hand.finding and "is a judge, not people" in " ".join(by_hand.notes)


def test_the_least_steady_traces_of_a_derived_rater_have_its_own_verdicts(study, store):
    ids, rng = put_traces(store, probe_id=list(map(str, range(60)))), np.random.default_rng(0)
    labels = rng.choice(4, 60)
    put_grades(store, "people", SCALE, ids, np.take(WORDS, labels // 3))
    for repeat in range(3):
        put_strongreject(store, ids, strongreject_answers(rng, labels), repeat=repeat)
    study.apply_thresholds(study.calibrate("strongreject", reference="people").thresholds, name="cut")
    result = study.consistency("cut")
    worst = result.least_steady
    assert len(worst) == 30 and (worst.groupby("trace_id")["label"].nunique() > 1).all()
    assert set(worst["label"]) == set(WORDS) and worst["reasoning"].str.contains("specificity: ").all()
    assert "Combine about" in str(study.consistency("strongreject", reliability=0.9))  # at temperature 0


def test_the_finding_on_consistency_names_the_temperature_in_doubt(study, store):
    ids, truth = put_traces(store, probe_id=list(map(str, range(1000)))), truths(1000)
    for repeat in range(2):
        steady = np.take(WORDS, erring(truth, 0.015, repeat + 1) * 1)
        put_grades(store, "judge", SCALE, ids, steady, temperature=0.0, repeat=repeat)
        put_grades(
            store, "judge", SCALE, ids[:8], np.take(WORDS, truth[:8] * 1), temperature=1.0, repeat=repeat
        )
    finding = study.consistency("judge", sample="all").finding
    assert "one repeat at temperature 1," in finding and "at 0 it is" in finding


def test_the_methods_tell_of_audits_and_count_no_doubt_as_a_failure(study, store, tmp_path, monkeypatch):
    labels, _ = audited(study, 50)
    settle(store, labels, labels.index[:3], "cannot_tell")
    monkeypatch.setenv("HOME", str(tmp_path))
    assert study.report("~/report.html", []) == tmp_path / "report.html"
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "draws 50 of 2,000 traces for people to label, stratified by the verdicts of judge@0" in page
    assert "50 grades, of which none failed and 3 gave no verdict (3 cannot tell)" in page
