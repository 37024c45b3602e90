"""Renaming, rescaling and adding columns."""

import pandas as pd
import pytest
from click.testing import CliRunner

from graders import Markers
from graders.errors import InputError, StudyWarning
from studies.cli import main
from tests.support.studies import SCALE, add, label, table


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
