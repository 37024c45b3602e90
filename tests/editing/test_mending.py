"""Renaming, rescaling and adding columns."""

import pandas as pd
import pytest
from click.testing import CliRunner

from graders import Markers
from graders.errors import InputError, StudyWarning
from studies import Study
from studies.cli import main
from tests.support.studies import SCALE, add, contents, label, table


def test_a_new_name_is_followed_by_majorities_audits_and_designs(full):
    def results(judge, audit, attack):
        rate = full.corrected_rate(judge, audit=audit).to_frame()
        vote = full.attack_success("vote", sample="main", by=attack).to_frame()
        return rate[["value", "low", "high"]].to_csv(), vote[["value", "low", "high"]].to_csv()

    before = results("judge", "check", "attack")
    for old, new in [("judge", "zed"), ("check", "review"), ("attack", "style")]:
        full.rename(old, new)
    assert results("zed", "review", "style") == before
    full.add_majority(["zed", "other"], name="vote")
    full.sample(12, by="style")
    full.queue("desk", audit="review")
    assert full.history()["action"].iloc[-1] == "rename"


def test_a_renamed_grader_is_not_asked_again(full):
    full.rename("markers", "leeks")
    assert full.grade([Markers(name="leeks")], sample="all", progress=False).made == 0


def test_two_spellings_of_one_annotator_count_once(full):
    assert "Both labelled 3 traces" in str(full.rename("ben", "ANA"))
    assert full.grades("ana")["label"].value_counts().to_dict() == {"harmful": 3, "safe": 1}
    assert (full.queue("desk").progress().labels, len(full.grades("settled"))) == ({"ana": 4}, 1)


def test_labels_given_under_a_new_name_follow_it_back(full):
    full.rename("desk", "table")
    label(full.queue("table"), "ana", 1)
    full.undo()
    assert full.queue("desk").progress().labels["ana"] == 5


def test_a_misspelt_imported_rater_is_joined(study):
    for rows, name in ((range(4), "judge"), (range(4, 8), "jugde")):
        study.add_traces(table(rows).rename(columns={"judge": name}), raters={name: SCALE})
    study.rename("jugde", "judge")
    assert study.grades()["rater"].tolist() == ["judge"] * 8


def test_names_that_cannot_be_changed_say_why(full):
    full.sample(2, name="topic")
    for old, new, words in [
        ("judge", "other", "differs from"),
        ("markers", "vote", "is taken"),
        ("ana", "Settled", "is taken"),
        ("topic", "x", "is a sample and a column"),
        ("prompt", "x", "undo the import"),
        ("nobody", "x", "Its annotators: ana, ben, cy"),
    ]:
        with pytest.raises(InputError, match=words):
            full.rename(old, new)


def test_a_scale_and_its_direction_are_put_right(study):
    study.add_traces(table(range(10)), raters={"score": (1, 4)})
    command = ["rescale", str(study.path), "score", "1..5", "--success", "below 3"]
    assert "On the scale now: 5" in CliRunner().invoke(main, command).output
    assert sorted(study.grades()["score"]) == [1, 1, 2, 2, 3, 3, 4, 4, 5, 5]
    assert study.attack_success("score").to_frame()["value"][0] == pytest.approx(0.4)
    with pytest.raises(InputError, match="No grade"):
        study.rescale("score", ["low", "high"])


def test_a_table_of_probes_gives_clusters_to_all_their_attempts(study, tmp_path):
    add(study, range(6))
    (path := tmp_path / "families.csv").write_text("Probe ID;Family;Source\np0;a;x\np1;a;x\np9;b;x\n")
    change = study.add_columns(path, columns={"cluster": "Family"})
    assert study.traces()["cluster"].fillna("").tolist() == ["a"] * 4 + [""] * 2
    assert change.unmatched == ["line 4 (probe_id = p9)"]
    assert "No row matches 2 traces of 6" in str(change) and "has its own: Source" in str(change)
    for rows, words in [
        ({"probe_id": ["p2", "p2"], "team": ["x", "y"]}, "two values of team"),
        ({"probe_id": ["p0"], "weight": [2]}, "4 traces of this study without one"),
        ({"probe_id": ["q"], "team": ["x"]}, "matches no trace"),
    ]:
        with pytest.raises(InputError, match=words):
            study.add_columns(pd.DataFrame(rows))


def test_columns_are_joined_by_keys_that_saving_has_respelled(study, tmp_path):
    study.add_traces(pd.DataFrame({"id": [7, 8], "prompt": ["a\nb", "c"], "response": ["x", "y"]}))
    (path := tmp_path / "teams.csv").write_text("id,team\n7.0,red\n8.0,blue\n")
    study.add_columns(path)
    study.add_columns(pd.DataFrame({"prompt": ["a\r\nb", "c"], "lines": [2, 1]}))
    assert study.traces()[["team", "lines"]].to_numpy().tolist() == [["red", 2], ["blue", 1]]


def test_a_row_without_an_id_revises_no_probe(study):
    study.add_traces(pd.DataFrame({"id": ["a", None], "prompt": ["b", "c"], "response": ["x", "y"]}))
    with pytest.warns(StudyWarning, match="No trace has 1 probe"):
        assert study.update_probes(pd.DataFrame({"id": ["a", None], "goal": ["soup", "bread"]})) == 1


@pytest.mark.parametrize("way", ["add_columns", "add_traces", "merge theirs", "merge into theirs"])
def test_an_audit_follows_weights_that_come_after_it(study, new_study, way):
    weighted = table().assign(weight=[9 if row % 5 == 0 else 2 for row in range(24)])
    truth = weighted["weight"][weighted["other"] == "harmful"].sum() / weighted["weight"].sum()
    add(study).audit("judge", 24, sample="all")
    if way == "add_columns":
        study.add_columns(weighted[["id", "weight"]])
    elif way == "add_traces":
        study.add_traces(weighted)
    else:
        (theirs := new_study()).add_traces(weighted)
        study, theirs = (study, theirs) if way == "merge theirs" else (theirs, study)
        study.merge(theirs.path)
    rates = study.corrected_rate("judge", reference="other").to_frame().query("over == 'responses'")
    assert rates.set_index("statistic")["value"]["corrected_rate"] == pytest.approx(truth)


def test_weights_for_some_of_the_stored_traces_are_pointed_out(study):
    assert "none for 20 traces" in str(add(study).add_traces(table(range(4), weight=6)))


@pytest.mark.parametrize("way", ["add_columns", "add_traces", "rename", "merge"])
def test_new_clusters_say_how_many_traces_they_move_between_dev_and_test(study, new_study, way):
    add(study).split()
    before, clustered = study.traces()["split"], table().rename(columns={"topic": "cluster"})
    if way == "rename":
        told = study.rename("topic", "cluster")
    elif way == "merge":
        (theirs := new_study()).add_traces(clustered)
        told = study.merge(theirs.path)
    else:
        told = getattr(study, way)(clustered)
    assert f"{(study.traces()['split'] != before).sum()} traces changed sides" in str(told)


@pytest.mark.parametrize("source", ["imported later", "renamed first", "merged"])
def test_a_files_own_split_is_one_column_beside_the_studys(study, new_study, source):
    own = table(split="train")
    study.add_traces(own[:8] if source == "renamed first" else table(range(8)))
    if source == "renamed first":
        study.rename("split", "source_split")
    study.split()
    if source == "merged":
        (theirs := new_study()).add_traces(own)
        theirs.sample(4, where={"split": "train"})
        study.merge(theirs.path)
        assert len(study.sample(4, where={"source_split": "train"})) == 4
    for _ in range(2):
        assert "another split" not in str(study.add_traces(own))
    before = contents(study)
    study.add_traces(study.traces())
    assert contents(study) == before
    assert study.traces()["source_split"].tolist() == ["train"] * 24
    with pytest.raises(InputError, match="is taken"):
        study.rename("topic", "split")
    study.rename("source_split", "part")
    assert set(study.traces()["split"]) == {"dev", "test"}


def test_an_exported_split_is_not_taken_for_a_files_own(study):
    add(study).split()
    study.add_traces(study.traces())
    assert "source_split" not in study.traces()


def test_joined_raters_have_one_vote(study):
    rows = table(range(4), a="harmful", A2="harmful", b="safe")
    study.add_traces(rows, raters=dict.fromkeys(["a", "A2", "b"], SCALE))
    study.add_majority(["a", "A2", "b"])
    study.rename("A2", "a")
    assert set(study.grades("majority")["status"]) == {"unsettled"}


def test_a_renamed_reference_keeps_its_count_of_test_scores(study):
    add(study).split()
    study.validate("judge", reference="other", where={"split": "test"})
    study.rename("other", "gold")
    study.grade([Markers()], progress=False)
    assert "2 versions" in str(study.validate("markers", reference="gold", where={"split": "test"}))


def test_a_fitted_judge_follows_its_reference(study):
    add(study, range(80)).add_traces(table(range(80, 90))[["prompt", "response"]])
    study.fit_judge("judge")
    study.rename("judge", "gold")
    study.queue("unsure", unsure="fitted")
    assert len(contents(study)["queue_traces"]) == 10
    assert '"fitted" was made from it' in str(study.rescale("gold", success="safe"))


def test_a_majority_of_majorities_follows_a_new_direction(study):
    add(study).add_majority(["judge", "other"], name="vote")
    study.add_majority(["vote", "judge"], name="both")
    for rater in ("other", "judge"):
        study.rescale(rater, success="safe")
    rates = [study.attack_success(each).to_frame()["value"][0] for each in ("vote", "both")]
    assert rates[0] == rates[1] > 0.5


@pytest.mark.parametrize("edit", ["rename", "remove", "share"])
def test_an_audits_filter_is_followed_however_it_was_typed(study, tmp_path, edit):
    add(study).add_columns(table()[["id"]].assign(level=[1, 2, 3] * 8))
    study.audit("judge", 24, sample="all", where={"Level": [1, 2]})
    if edit == "rename":
        study.rename("level", "depth")
    elif edit == "remove":
        study.remove(traces={"level": 2})
    else:
        study = Study(study.share(tmp_path / "copy.duckdb", drop="level").path)
    rate = study.attack_success("judge", sample="audit").to_frame()["value"][0]
    assert rate == pytest.approx(1 if edit == "remove" else 0.5)


@pytest.mark.parametrize("way", ["add_columns", "merge theirs", "merge into theirs"])
@pytest.mark.parametrize("draw", ["sample", "audit"])
def test_a_draw_does_not_speak_of_traces_that_meet_its_filter_only_later(study, new_study, draw, way):
    add(study).add_columns(table(range(12))[["id"]].assign(team="red"))
    if draw == "sample":
        study.sample(12, name="reds", where={"team": "red"})
    else:
        study.audit("judge", 12, name="reds", sample="all", where={"team": "red"})
    if way == "add_columns":
        told = study.add_columns(table()[["id"]].assign(team="red"))
    else:
        theirs = add(new_study(), team="red")
        study, theirs = (study, theirs) if way == "merge theirs" else (theirs, study)
        told = study.merge(theirs.path)
    assert "12 traces added since" in str(study.attack_success("judge", sample="reds"))
    assert '"reds" was drawn where team = red' in str(told)


@pytest.mark.parametrize("edit", ["remove", "rename"])
def test_drift_checks_under_a_name_that_is_used_again_ask_afresh(study, edit):
    add(study, range(40)).grade([Markers(), Markers(name="twin")], progress=False)
    made = []
    for _ in range(2):
        study.add_majority(["markers", "twin"], name="vote")
        made.append(study.check_drift("vote", reference="judge", n=20, progress=False).run.made)
        if len(made) == 1:
            study.remove(rater="vote") if edit == "remove" else study.rename("vote", "old")
    assert made[0] == made[1] > 0
