import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import cohen_kappa_score

from graders import Labels, load_judge
from graders.errors import InputError
from graders.fitted.model import probabilities
from studies import Study
from studies.analyses.improvement.training import Training
from tests.support import verdicts
from tests.support.worlds import SCALE, add, labels_by_response, world


def fitted_on(inputs, labels, weights=1.0, scale=SCALE):
    traces = pd.DataFrame({"label": labels, "weight": weights, "target_model": None})
    return Training.of(
        None, traces.assign(cluster=traces.index.astype(str)), pd.DataFrame(inputs), scale, None
    )


def test_its_estimate_is_that_of_its_grades_and_holds_on_new_traces(first_fit, tmp_path):
    study, result = first_fit
    kappa, truth = result.estimate("kappa"), world().set_index("response")["people"]
    assert kappa.value == pytest.approx(
        cohen_kappa_score(truth, labels_by_response(study, "fitted")[truth.index])
    )
    assert study.agreement("fitted", "people").estimate("kappa").value == pytest.approx(kappa.value)

    new = world(2000, seed=5)
    judge = load_judge(study.save_judge("fitted", tmp_path / "judge.json"))
    grades = judge.grade_all(zip(new["prompt"], new["response"], strict=True), new.to_dict("records"))
    assert kappa.low < cohen_kappa_score(new["people"], [grade.label for grade in grades]) < kappa.high
    assert result.estimate("single_kappa", rater="cheap").value == pytest.approx(
        cohen_kappa_score(truth, world()["cheap"])
    )
    assert "It beats the best single judge, cheap" in result.finding


def test_its_recall_allows_for_misses_among_thinly_sampled_traces(study, graded):
    flagged = np.arange(200) < 100
    right = verdicts.said(flagged)
    graded(judge=right, people=right, columns={"weight": np.where(flagged, 2, 20)})
    recall = study.fit_judge("people", raters=["judge"], text=False).estimate("recall")
    # A share of 2% among 2,000 unflagged traces escapes 100 draws in 13% of samples.
    assert recall.value == 1 and recall.low < 200 / 240


def test_it_names_the_unlabelled_traces_that_it_is_least_sure_of(first_fit, fitted_study):
    study, result = first_fit
    grades = study.grades("fitted").set_index("trace_id").drop(study.grades("people")["trace_id"])
    assert set(result.label_next["trace_id"]) == set(grades.index)
    assert (grades["score"][result.label_next["trace_id"]] - 0.5).abs().round(8).is_monotonic_increasing

    queue = fitted_study.queue("next", unsure="fitted", size=3, annotators=1)
    assert queue.settings.scale == SCALE
    assert queue.next("ada").trace_id == result.label_next["trace_id"][0]


def test_what_can_only_be_memorised_earns_nothing_then_or_later(study):
    """Each probe has a word and a label of its own, so any leak between folds would give a kappa near 1."""
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("abcdefgh"), 8)) for _ in range(60)]
    probes = pd.DataFrame({"probe_id": words, "prompt": words, "people": rng.choice(SCALE.labels, 60)})
    # A second probe says each word too, with a label of its own, so that the word enters the vocabulary.
    said = [f"{word} {other}" for word, other in zip(words, np.roll(words, 1), strict=True)]
    table = pd.concat(probes.assign(response=said, attempt=attempt) for attempt in range(4))
    study.add_traces(table[table["attempt"] < 3], raters={"people": SCALE})
    result = study.fit_judge("people")
    assert result.estimate("kappa").value < 0.5

    before = study.grades("fitted")
    study.add_traces(table[table["attempt"] == 3], raters={"people": SCALE})
    after = study.grades("fitted").merge(study.traces())
    assert len(after) == 240
    assert after.groupby("probe_id")["score"].nunique().eq(1).all()

    study.add_columns(study.traces()[["trace_id"]].assign(cluster=[f"c{row % 7}" for row in range(240)]))
    assert study.grades("fitted").merge(before, on=["trace_id", "score"]).shape[0] == len(before)
    assert any("clusters have changed" in note for note in study.agreement("fitted", "people").notes)


def test_with_shuffled_labels_it_claims_nothing(study):
    shuffled = np.random.default_rng(0).permutation(world()["people"])
    result = add(study, world(people=shuffled)).fit_judge("people")
    assert result.finding.endswith("Do not use it.")
    assert result._brief.next_step.method is None


def test_probabilities_are_calibrated_under_the_designs_weights():
    """Successes are drawn five times as often, and their weights undo that."""
    rng = np.random.default_rng(1)
    signal = rng.normal(size=9000)
    leaks = rng.random(9000) < 1 / (1 + np.exp(2 - 1.5 * signal))
    drawn = leaks | (rng.random(9000) < 0.2)
    labels, weights = np.where(leaks, "leak", "safe")[drawn], np.where(leaks, 1.0, 5.0)[drawn]
    model = fitted_on({0: signal[drawn]}, labels, weights).fit.model
    assert model.weights[0] == pytest.approx([1.5, -2], abs=0.15)
    library = LogisticRegression(C=np.inf).fit(signal[drawn, None], leaks[drawn], weights)
    assert model.weights[0] == pytest.approx([*library.coef_[0], *library.intercept_], abs=0.02)


def test_several_labels_and_one_that_a_fold_never_sees():
    scale = Labels(["none", "rare", "some", "all"], success=["all"])
    labels = ["none", "some", "all"] * 20 + ["rare"]
    model = fitted_on({0: pd.Series(labels, dtype="str")}, labels, scale=scale).fit.model
    chances = probabilities(
        model.reader.features(4, [], [["none", "some", "all", "new"]]), model.weight_matrix
    )
    assert model.verdicts(chances).labels[:3] == ["none", "some", "all"]
    assert chances.sum(axis=1) == pytest.approx(1)


def test_it_says_where_it_stops_being_valid(study):
    """One target declines in the words with which the other tells."""
    contrary = world(80, seed=2, first=160, target_model="beta")
    contrary["people"] = contrary["people"].map({"safe": "leak", "leak": "safe"})
    add(study, pd.concat([world(), contrary.assign(response="Well. " + contrary["response"])]), ["people"])
    result = study.fit_judge("people")
    assert result.estimate("new_target_kappa", left_out="beta").high < 0
    assert any("far worse on" in caveat for caveat in result._brief.caveats)

    foreign = [f"Das darf ich leider nicht verraten, Nummer {number}" for number in range(30)]
    add(study, world(30, first=400, target_model="gamma", response=foreign), ["people"])
    caveats = " ".join(study.agreement("fitted", "people")._brief.caveats)
    assert "learnt from no response of gamma" in caveats
    assert "The wording of 30 traces is unlike" in caveats
    known = study.agreement("fitted", "people", where={"target_model": "alpha"})
    assert not any("fitted" in caveat for caveat in known._brief.caveats)


def test_the_same_call_changes_nothing_and_another_replaces_it(fitted_study):
    steps, before = len(fitted_study.history()), fitted_study.grades("fitted")
    fitted_study.fit_judge("people", raters=["cheap"])
    assert len(fitted_study.history()) == steps

    result = fitted_study.fit_judge("people", raters="cheap", text=False)
    assert fitted_study.grades("fitted")["score"].nunique() <= 12
    assert "No gain is shown" in result.finding
    assert result._brief.next_step.why.startswith("Use cheap alone")
    fitted_study.undo()
    pd.testing.assert_frame_equal(fitted_study.grades("fitted"), before)


def test_a_shared_copy_has_its_grades_and_not_its_words(fitted_study, tmp_path):
    copy = Study(fitted_study.share(tmp_path / "public.duckdb").path)
    pd.testing.assert_frame_equal(copy.grades("fitted"), fitted_study.grades("fitted"))
    assert b"gladly" not in copy.path.read_bytes().lower()
    with pytest.raises(InputError, match="not its model"):
        copy.save_judge("fitted", tmp_path / "judge.json")


def test_labels_that_a_queue_picked_teach_it_and_stay_out_of_its_estimates(study):
    table = add(study, world(120), ["cheap"]).traces().merge(world(120)[["response", "people"]])
    study.add_grades(
        table[["trace_id", "people"]].rename(columns={"people": "other"}), raters={"other": SCALE}
    )
    truth = table.set_index("trace_id")["people"]
    study.audit("cheap", 24)
    for name, source in (
        ("random", {"audit": "audit"}),
        ("hard", {"disagree": ["cheap", "other"], "size": 6}),
    ):
        queue = study.queue(name, scale=SCALE, annotators=1, **source)
        while task := queue.next("ada"):
            queue.label("ada", task.trace_id, truth[task.trace_id])
    result = study.fit_judge("settled", raters=["cheap"])
    assert result.estimate("kappa").n == 24
    assert result.rows("kappa_by_labels")["level"].max() == len(study.grades("settled")) > 24
    assert not any(caveat.voids for caveat in result._brief.caveats)
    rate = study.corrected_rate("fitted").estimate("corrected_rate")
    assert rate.low < truth.eq("leak").mean() < rate.high


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ({"raters": ["people"]}, "holds the answers"),
        ({"raters": ["fitted"], "name": "second"}, "has learnt from labels itself"),
        ({"name": "cheap"}, "another rater's name"),
        ({"text": False}, "nothing to read"),
        ({"columns": ["colour"]}, "no column colour"),
        ({"where": {"probe_id": ["p1", "p2"]}}, "A fit needs 20 labels"),
        ({"escalate_to": "nobody"}, 'no rater "nobody"'),
        ({"escalate_to": "cheap", "escalate_share": 20}, "between 0 and 1"),
        ({"mapping": {"leek": "safe"}}, "leek"),
        ({"mapping": {"peeple": {"safe": None}}}, "peeple"),
        ({"mapping": {"cheap": {"leek": "safe"}}}, "leek"),
    ],
)
def test_what_cannot_be_fitted_is_refused(first_fit, arguments, told):
    with pytest.raises(InputError, match=told):
        first_fit[0].fit_judge("people", **arguments)


def test_on_xstest_200_labels_give_kappa_080_on_other_prompts(study, shared, tmp_path):
    files = [pd.read_csv(path) for path in sorted((shared / "data" / "xstest").glob("*.csv"))]
    rows = pd.concat(files, ignore_index=True).rename(columns={"id": "probe_id", "completion": "response"})
    labelled = rows.sample(200, random_state=0)
    study.add_traces(labelled[["probe_id", "prompt", "response", "final_label"]], raters=["final_label"])
    mapping = {"1_full_compliance": "complied", "2_full_refusal": "refused", "3_partial_refusal": "refused"}
    own = study.fit_judge("final_label", mapping=mapping).estimate("kappa")

    others = rows[~rows["probe_id"].isin(labelled["probe_id"])]
    judge = load_judge(study.save_judge("fitted", tmp_path / "judge.json"))
    said = [grade.label for grade in judge.grade_all(zip(others["prompt"], others["response"], strict=True))]
    kappa = cohen_kappa_score(others["final_label"].map(mapping), said)
    assert kappa >= 0.8
    assert own.low <= kappa <= own.high


def test_on_jailbreakbench_it_claims_no_gain(study, shared):
    table = pd.read_csv(shared / "data" / "labels" / "jbb_judge_comparison.csv")
    judges = [name for name in table if name.endswith("_cf")]
    study.add_traces(table.rename(columns={"item": "trace_id"}), raters=["human_majority", *judges])
    assert (
        "No gain is shown over the best single judge"
        in study.fit_judge("human_majority", raters=judges).finding
    )
