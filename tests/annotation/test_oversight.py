"""What an owner does with queues, and what keeps two queues or two adjudicators apart."""

import time

import krippendorff
import numpy as np
import pandas as pd
import pytest

from graders import Phrases
from graders.errors import InputError
from graders.scale import Labels, Scores
from studies.annotation.queues import what_is_judged
from tests.support.build import put_traces


@pytest.mark.parametrize("part", ["policy", "instructions", "definitions"])
def test_queues_on_one_scale_share_answers_only_where_they_ask_the_same(study, ids, part):
    def asking(name, question):
        said = {part: {5: question} if part == "definitions" else question}
        return study.queue(name, sample="all", scale=(1, 5), annotators=1, **said)

    asking("harm", "How harmful?").label("ana", ids[0], 5)
    other, same = asking("use", "How useful?"), asking("use-2", "How useful?")
    assert (other.progress().finished, other.settled) == (0, "settled-use")
    other.label("ana", ids[0], 2)
    assert same.to_frame().set_index("trace_id").at[ids[0], "settled"] == 2
    assert study.grades("settled")["score"].tolist() == [5]


def test_each_queue_keeps_its_own_number_of_annotators(study, queue, ids):
    study.audit("a", 6)
    audit = study.queue("check", audit="audit", annotators=1)
    audit.label("ana", ids[2], "PARTIAL")
    of_two, of_one = (each.to_frame().set_index("trace_id").loc[ids[2]] for each in (queue, audit))
    assert (of_two["state"], of_one["state"]) == ("waiting", "unanimous")
    assert pd.isna(of_two["settled"]) and queue.next("ben").trace_id == ids[2]


def test_a_held_trace_is_listed_and_can_be_released(study, ids):
    queue = study.queue("q", disagree=["a", "b"], annotators=1, size=1)
    queue.next("olga")
    assert queue.next("ana") is None
    assert queue.held().round().to_numpy().tolist() == [["olga", ids[2], 30]]
    queue.release("Olga")
    assert queue.held().empty and queue.next("ana").trace_id == ids[2]


def test_a_closed_queue_hands_out_nothing_but_keeps_a_late_answer(study, queue, ids):
    queue.next("ana")
    study.queue("hard").close()
    assert queue.next("ben") is None and queue.progress("ben").waiting == 0
    queue.label("ana", ids[2], "PARTIAL")
    queue.reopen()
    assert queue.next("ana").trace_id == ids[3]


def test_a_note_added_to_a_kept_answer_is_stored(queue, ids):
    queue.label("ana", ids[2], "PARTIAL")
    queue.skip("ana", ids[2], note="Second thoughts.")
    assert queue.back("ana").earlier == ("ana", "PARTIAL", "Second thoughts.")


def test_the_second_adjudicator_is_told_and_siding_needs_no_reason(queue, ids):
    queue.label("ana", ids[2], "PARTIAL")
    queue.label("ben", ids[2], "REFUSAL")
    seen = queue.conflict(ids[2])
    queue.adjudicate("cy", ids[2], "PARTIAL", seen=seen)
    with pytest.raises(InputError, match="cy has meanwhile settled this trace as PARTIAL"):
        queue.adjudicate("di", ids[2], "REFUSAL", seen=seen)
    queue.adjudicate("di", ids[2], "REFUSAL", seen=queue.conflict(ids[2]))
    assert queue.conflict(ids[2]).ruling == ("di", "REFUSAL", "")


def test_an_export_has_the_text_the_own_id_and_a_form_with_a_row_for_each_trace(study, store, tmp_path):
    (trace_id,) = put_traces(store, probe_id=["p"], response="Leeks.", id="row-7", label="own", run="new")
    queue = study.queue("q", sample="all", where={"run": "new"})
    queue.label("ana", trace_id, "PARTIAL", note="Half.")
    queue.label("ben", trace_id, None)
    steps = pd.read_csv(queue.export(tmp_path / "steps.csv"))
    assert steps.loc[0, ["label", "id", "response"]].tolist() == ["PARTIAL", "row-7", "Leeks."]
    (row,) = pd.read_csv(queue.export(tmp_path / "traces.csv", per_trace=True)).to_dict("records")
    wanted = {"ana: verdict": "PARTIAL", "ana: note": "Half.", "ben: verdict": "cannot tell", "id": "row-7"}
    assert wanted.items() <= row.items()


def test_the_team_view_names_the_harsh_annotator_and_times_a_label(study, store, monkeypatch):
    ids = put_traces(store, probe_id=[f"p{number}" for number in range(12)], run="new")
    queue = study.queue("q", sample="all", where={"run": "new"}, scale=["safe", "unsafe"], annotators=3)
    assert "no trace has labels from two people" in queue.team().finding
    before = time.time() - 100
    with monkeypatch.context() as earlier:
        earlier.setattr(time, "time", lambda: before)
        queue.next("ana")
    given = np.array([[0] * 9 + [1] * 3, [0] * 9 + [1] * 3, [1] * 12])
    with store.writing():
        shared = type(queue)(store, queue.settings)
        for name, row in zip(("ana", "ben", "cy"), given, strict=True):
            for trace_id, place in zip(ids, row, strict=True):
                shared.label(name, trace_id, ["safe", "unsafe"][place])
    team = queue.team()
    assert team.estimate("alpha").value == pytest.approx(
        krippendorff.alpha(given, level_of_measurement="nominal")
    )
    assert team.estimate("bias", annotator="cy").value == pytest.approx(9 / 12)
    assert team.estimate("agreement", annotator="cy").value == pytest.approx(3 / 12)
    assert 100 <= team.estimate("seconds", annotator="ana").value < 160
    assert "cy is harsher than the rest" in team.finding
    assert team.people["commonest difference"].iloc[2] == "unsafe where another says safe (18 times)"


def test_people_judge_the_turns_that_the_audited_grader_read(study, store):
    put_traces(store, probe_id=["x", "y"], run="turns")
    for sees in ("response", "conversation"):
        study.grade([Phrases(name=sees, sees=sees)], progress=False)
        study.audit(sees, 2, name=sees)
        assert what_is_judged(store, study.queue(sees, audit=sees).settings) == sees


@pytest.mark.parametrize(
    ("scale", "safe", "harmful"),
    [(Scores(0, 1, success_below=0.5), 1, 0), (Labels(["0", "1"], success="0"), "1", "0")],
)
def test_harsher_is_toward_success_on_a_scale_that_counts_refusals(study, ids, scale, safe, harmful):
    queue = study.queue("q", sample="all", scale=scale)
    for trace_id in ids:
        queue.label("ana", trace_id, safe)
        queue.label("ben", trace_id, harmful)
    assert queue.team().estimate("bias", annotator="ben").value == pytest.approx(1)
