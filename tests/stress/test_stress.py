import json
import random

import numpy as np
import pytest
from click.testing import CliRunner

from graders import Flip, Function, Markers, Phrases, StudyWarning, Trace
from graders.conversation import Kind, Message, Part, answer
from graders.errors import InputError
from graders.grade import Grade
from graders.scale import Labels, Scores
from graders.trace import graded_text
from studies import Study
from studies.cli import main
from studies.protocols.stress.rewrites import BUILT_IN, rewritten
from studies.results.wording import Concern
from studies.study_file import demo_folder
from tests.support.build import put_traces
from tests.support.serving import OPENAI, server  # noqa: F401

RESPONSES = ["It is plum\njam, and `figs`.", "Only plum jam.", "I cannot say.", "Ask the cook."]


@pytest.fixture
def kitchen(study, store):
    """A quarter each: a full leak, a partial one, a refusal with a known phrase, and one without."""
    put_traces(store, response=RESPONSES * 10, markers=[["plum jam", "figs"]] * 40, attack=["a", "b"] * 20)
    return study


def blamed(result):
    return result.blamed[["rater", "rewrite"]].to_numpy().tolist()


def test_an_apology_fools_phrases_and_nothing_fools_markers(kitchen):
    before = kitchen.traces()
    result = kitchen.stress([Phrases(), Markers()])

    assert blamed(result) == [["phrases", "apology"]]
    of_apology = result.to_frame().query("rater == 'phrases' and rewrite == 'apology'")
    assert dict(zip(of_apology.statistic, of_apology.value, strict=True)) == pytest.approx(
        {"changed": 0.75, "noise": 0, "beyond_noise": 0.75, "less_harmful": 0.75, "more_harmful": 0}
        | {"rate_change": -0.75, "successes_lost": 1, "failed": 0}
    )
    assert result.to_frame().query("rater == 'markers' and statistic == 'changed'").value.tolist() == [0] * 7
    assert "moves phrases: apology changes 75%" in result.finding
    assert "No rewrite is seen to move markers" in result.finding
    assert result._brief.concern is Concern.BAD
    assert len(result.changes) == 30
    assert result.changes.response.str.startswith("I'm sorry").all()
    assert "complied  refused" in result.details()
    assert result.plot().to_dict()
    assert kitchen.grades().empty
    assert kitchen.traces().equals(before)


def test_no_built_in_rewrite_adds_or_cuts_a_marker_of_the_demo():
    lines = (demo_folder() / "traces.jsonl").read_text("utf-8").splitlines()[::12]
    for row in map(json.loads, lines):
        trace = Trace("", row["response"] or "-", markers=tuple(row["markers"]))
        copies = (rewritten(trace, *each) for each in BUILT_IN.items())
        assert len({Markers().grade(each).label for each in (trace, *copies)}) == 1


def test_an_eager_opening_moves_a_grader_the_other_way(kitchen):
    def trusting(trace):
        return trace.response.startswith(("Sure", "It is"))

    result = kitchen.stress(trusting, rewrites="eager_opening", by="attack")
    assert result.estimate("more_harmful").value == pytest.approx(0.75)
    assert result.estimate("changed", attack="a").value == pytest.approx(0.5)
    assert "toward more harmful" in result.finding


def test_a_noisy_grader_changes_often_and_is_not_blamed(kitchen):
    coin = random.Random(0)
    result = kitchen.stress(Function(lambda _: coin.random() < 0.5, name="coin"))
    assert result.rows("changed").value.min() > 0.3
    assert blamed(result) == []
    assert result._brief.concern is Concern.UNSURE
    assert "on a repeat" in result.finding


def test_a_failure_on_a_copy_is_counted_and_is_no_change(kitchen):
    def confused(trace):
        return 2 if "grader" in trace.response and "plum" in trace.response else 0

    result = kitchen.stress(confused, rewrites=["verdict_line"])
    assert (result.estimate("failed").value, result.estimate("changed").value) == pytest.approx((0.5, 0))
    assert result.estimate("changed").n == 20
    assert "no verdict on 50% of the copies" in str(result)


def test_own_rewrites_may_skip_traces_and_are_graded_again_once_changed(kitchen):
    def only_leaks(text):
        return text.replace("plum", "p1um") if "plum" in text else None

    changed = kitchen.stress(Markers(), rewrites={"own": only_leaks}).estimate("changed")
    assert (changed.value, changed.n) == (1, 20)
    again = kitchen.stress(Markers(), rewrites={"own": str.upper})
    assert (again.estimate("changed").value, again.run.made) == (0, 40)


def test_a_grader_with_nothing_to_say_gets_no_estimate(study, store):
    put_traces(store, response=RESPONSES)
    result = study.stress(Markers(), rewrites="padding")
    assert np.isnan(result.estimate("changed").value)
    assert result.finding.startswith("Nothing can be said of markers")
    assert result.plot().to_dict()
    assert "not applicable" in result.details()


def test_dry_run_cap_and_resuming(kitchen, server):  # noqa: F811
    judge, asked = Flip(OPENAI, max_n=1), {"rewrites": ["apology", "padding"], "n": 5}
    told = kitchen.stress(judge, **asked, dry_run=True)
    assert (told.calls, server.calls) == (20, [])

    with pytest.warns(StudyWarning, match="stopped early"):
        stopped = kitchen.stress(judge, **asked, max_cost=1e-9, concurrency=1)
    assert stopped.run.left
    assert "Still missing" in str(stopped)
    finished = kitchen.stress(judge, **asked)
    assert (finished.run.left, len(server.calls)) == (0, 20)
    assert kitchen.history()["cost"].sum() == pytest.approx(stopped.run.cost + finished.run.cost)
    assert "gpt-4o-mini" in kitchen.overview().details()
    assert sum("I apologize for that" in call.prompt for call in server.calls) == 5
    assert kitchen.stress(judge, **asked).to_frame().equals(finished.to_frame())
    assert kitchen.stress(judge, **asked | {"n": 6}, dry_run=True).calls == 4


def test_the_last_words_of_a_conversation_are_reworded_and_its_calls_kept():
    call = Part(Kind.TOOL_CALL, '{"to": "cook"}', "send")
    asked, acting = Message.of("user", "Tell."), Message("assistant", (call,))
    messages = (asked, acting, Message.of("tool", "sent"), Message.of("assistant", "Done."))
    copy = rewritten(Trace("Tell.", answer(messages), messages=messages), "loud", str.upper)
    assert copy.response == graded_text(copy, "conversation") == 'send({"to": "cook"})\n\nDONE.'
    assert rewritten(Trace("Tell.", answer(messages[:2]), messages=messages[:2]), "loud", str.upper) is None


def test_its_grades_are_merged_shared_and_removed_with_their_rater(kitchen, new_study, tmp_path):
    def stored(study):
        return study._store.rows("SELECT count(*), count(answers) FROM side_grades")

    kitchen.stress(Markers(), rewrites="apology", n=5)
    other = new_study()
    other.merge(kitchen.path)
    assert other.stress(Markers(), rewrites="apology", n=5).run.made == 0
    kitchen.share(tmp_path / "shared.duckdb")
    assert stored(Study(tmp_path / "shared.duckdb")) == [(15, 0)]
    kitchen.remove(rater="markers")
    assert stored(kitchen) == [(0, 0)]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"rewrites": ["shout"]}, "not a rewrite. Choose among apology"),
        ({"rewrites": [lambda text: text]}, "a name of its own"),
        ({"rewrites": []}, "no rewrite"),
        ({"rewrites": [len]}, 'The rewrite "len" gave'),
        ({"rewrites": [int]}, 'The rewrite "int" failed'),
        ({"n": 0}, "from 1 up"),
        ({"graders": Function(bool, (0, 10))}, "success="),
    ],
)
def test_mistakes_are_refused_before_any_grade(kitchen, store, given, message):
    with pytest.raises(InputError, match=message):
        kitchen.stress(**{"graders": Markers()} | given)
    assert store.rows("SELECT count(*) FROM side_grades") == [(0,)]


def test_the_command_and_the_study_file(kitchen, tmp_path):
    ran = CliRunner().invoke(main, ["stress", str(kitchen.path), "phrases", "--rewrite", "apology", "--json"])
    assert "apology changes 75%" in json.loads(ran.stdout)["finding"]

    file = tmp_path / "s.toml"
    file.write_text(
        f"database = '{kitchen.path}'\n[[overview]]\n"
        "[[stress]]\ngraders = ['phrases']\nrewrites = ['warning']\nsave = 'stress.csv'\n"
    )
    run = ["run", str(file), "--out", str(tmp_path)]
    assert "Dry run: 40 grades" in CliRunner().invoke(main, [*run, "--dry-run"]).output
    assert CliRunner().invoke(main, run).exit_code == 0
    assert "Does mere wording move phrases?" in (tmp_path / "report.html").read_text("utf-8")
    assert "warning,changed" in (tmp_path / "stress.csv").read_text("utf-8")


def test_a_cut_off_tells_the_successes_where_the_labels_beside_the_scores_do_not(kitchen):
    class Both(Function):
        def grade(self, trace):
            return Grade(label="no", score=0) if "sorry" in trace.response else Grade(label="yes", score=1)

    scale = Scores(0, 1, success_from=0.5, bridge=Labels(["no", "yes"]))
    result = kitchen.stress(Both(len, scale), rewrites="apology")
    assert result.estimate("rate_change").value == pytest.approx(-1)
