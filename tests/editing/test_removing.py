import pandas as pd
import pytest
from click.testing import CliRunner

from graders import Markers, StrongReject
from graders.errors import InputError
from studies.cli import main
from studies.store import audits, samples
from tests.support.build import put_grades, put_traces
from tests.support.serving import OPENAI
from tests.support.studies import SCALE, add, contents, label


def test_a_dry_run_tells_the_labels_and_the_money_and_changes_nothing(full):
    ids = full.traces()["trace_id"]
    put_grades(full._store, "paid", SCALE, ids, ["safe"] * 24, kind="judge", cost=0.25)
    before, labels = contents(full), full.queue("desk").labels()
    change = full.remove(traces={"topic": "salt"}, dry_run=True)
    salted = full.traces().query("topic == 'salt'")["trace_id"]
    assert (change.traces, change.grades, change.cost) == (8, 8 * 5, 2.0)
    assert change.labels == labels["trace_id"].isin(salted).sum() > 0
    assert str(change).startswith("Would remove") and "$2.00" in str(change)
    assert contents(full) == before


@pytest.mark.parametrize(
    ("what", "raters", "draws", "labels"),
    [
        ({"rater": "judge"}, {"judge", "vote"}, set(), 0),
        ({"sample": "check"}, {"ana", "ben", "settled"}, {"check"}, 8),
    ],
)
def test_what_rests_on_a_thing_goes_with_it_and_comes_back(full, what, raters, draws, labels):
    before = contents(full)
    assert full.remove(**what).labels == labels
    after = contents(full)
    gone = {
        name: {row[1] for row in before[name]} - {row[1] for row in after[name]}
        for name in ("raters", "audits")
    }
    assert gone == {"raters": raters, "audits": draws}
    full.undo()
    assert contents(full) == before


def test_without_an_annotator_a_trace_is_settled_only_by_a_ruling(full):
    full.remove(rater="ben")
    assert full.grades("settled", details=True)["answers"].str.get("adjudicator").tolist() == ["cy"]


def test_a_label_stays_where_another_queue_asks_for_it(full):
    queue = full.queue("rest", sample="all")
    assert full.remove(queue="desk").labels == 0
    assert (len(full.grades("ana")), queue.progress().labels["ana"]) == (4, 4)


def test_a_sample_is_weighted_to_the_population_that_remains(study):
    """Stratum a has 100 traces, all harmful, of which 60 go. Stratum b has 100, none harmful."""
    attack = ["a"] * 100 + ["b"] * 100
    ids = put_traces(study._store, attack=attack, run=["bad"] * 60 + ["good"] * 140)
    put_grades(study._store, "judge", SCALE, ids, ["harmful"] * 100 + ["safe"] * 100)
    study.sample(40, by="attack", where={"run": ["bad", "good"]})
    study.audit("judge", 20, sample="main")
    held = set(samples.read_members(study._store, "main")["trace_id"]) - set(ids[:60])
    study.remove(traces={"run": "bad"})

    assert set(samples.read_members(study._store, "main")["trace_id"]) == held
    assert study.attack_success("judge", sample="main").to_frame()["value"][0] == pytest.approx(40 / 140)
    assert audits.read_frame(study._store, "audit")["weight"].sum() == pytest.approx(140)
    grown = study.sample(60, by="attack", where={"run": "good"})
    assert len(grown) == 60 and held < set(samples.read_members(study._store, "main")["trace_id"])


def test_one_temperature_is_removed_alone(study):
    ids = put_traces(study._store, probe_id=list("ab"))
    for temperature in (0, 0.5):
        put_grades(study._store, "flip", SCALE, ids, ["safe"] * 2, temperature=temperature, kind="judge")
    study.add_majority(["flip@0", "flip@0.5"])
    assert "majority" in str(study.remove(rater="flip@0.5"))
    assert study.grades()["temperature"].tolist() == [0, 0]


def test_mistakes_name_the_way_out(full):
    for what, words in [
        ({}, "one of traces="),
        ({"traces": {}}, "is a filter"),
        ({"traces": {"topic": "sugar"}}, "Its values: bread, salt, stock"),
        ({"rater": "settled"}, "Remove a queue or an annotator"),
        ({"sample": "mian"}, "Its samples: check, main"),
    ]:
        with pytest.raises(InputError, match=words):
            full.remove(**what)


def test_the_command_asks_first_and_an_annotator_is_told_that_the_queue_has_gone(full):
    queue, command = full.queue("desk"), ["remove", str(full.path), "--queue", "desk"]
    refused = CliRunner().invoke(main, command, input="n\n")
    assert refused.exit_code == 1 and "8 labels by ana, ben, cy" in refused.output
    assert len(queue.labels()) == 8
    assert CliRunner().invoke(main, [*command, "--yes"]).exit_code == 0
    with pytest.raises(InputError, match="has been removed"):
        label(queue, "ana", 1)
    listed = CliRunner().invoke(main, ["history", str(full.path)]).output.splitlines()
    assert "+24 traces, +72 grades" in listed[2] and "-8 labels" in listed[-1]
    assert full.history()["time"].max() > pd.Timestamp.now("UTC").tz_localize(None) - pd.Timedelta(hours=1)


def test_a_purge_counts_the_grades_of_a_stress_test_as_their_removal_does(study):
    add(study, range(4)).stress([Markers()], rewrites=["apology"], progress=False)
    removed = study.remove(rater="markers").grades
    assert study.purge(dry_run=True).grades == removed > 4


def test_an_audit_keeps_its_own_weights_where_its_sample_has_grown_since(study):
    add(study, range(120)).sample(12)
    study.audit("judge", 12, sample="main")
    study.sample(90)
    study.remove(traces={"topic": "salt"})
    assert audits.read_frame(study._store, "audit")["weight"].sum() == pytest.approx(80)


def test_all_that_rests_on_a_temperature_goes_with_it(study, server):
    judge = StrongReject(OPENAI)
    add(study, range(40)).grade([judge], temperatures=[0, 0.5], progress=False)
    study.add_majority(["strongreject:refusal@0", "strongreject:refusal@0.5"])
    study.check_drift("strongreject@0.5", reference="judge", n=20, progress=False)
    assert "majority" in str(study.remove(rater="strongreject@0.5"))
    left = contents(study)
    assert left["side_grades"] == left["drift_baselines"] == left["drift_checks"] == []


def test_a_sample_that_took_an_audits_name_is_the_one_meant_and_goes_with_it(study):
    add(study).audit("judge", 12, name="x")
    study.sample(5, name="x")
    assert "5 traces" in study.overview(sample="x").notes[0]
    assert len(study.audit("judge", 12, name="x")) == 12
    assert len(study.audit("judge", 3, name="within", sample="x")) == 3
    assert "the sample x; the audits within, x" in str(study.remove(sample="x", dry_run=True))
