"""What the pages say and do, with no browser."""

import html
import json
import re
import sys
import threading

import pandas as pd
import pytest
import streamlit as st
from click.testing import CliRunner
from streamlit.testing.v1 import AppTest
from streamlit.util import calc_hash

from graders import Flip, Markers, Phrases, StrongReject
from graders.builtin_scales import FLIP
from graders.scale import Labels, Scores
from studies import Study
from studies.cli import main
from studies.explorer.authentication import LOCAL_HEADER
from studies.explorer.behind import Behind
from studies.explorer.catalogue import catalogue
from studies.explorer.routes import ROUTES
from studies.explorer.site import Site
from studies.explorer.source import open_source
from studies.explorer.view import View
from studies.explorer.words import without_code
from studies.readers.roles import GRADES
from studies.report.findings import usual_results
from studies.store.raters import all_raters
from tests.calibration.judges import fill_study
from tests.support.build import put_grades, put_traces
from tests.support.loopback import Loopback

CODE = re.compile(r"\bstudy\.\w+\(|\w\(\)|\b[a-z_]+=|gstudy| --[a-z]")


@pytest.fixture(autouse=True)
def on_this_machine(monkeypatch):
    monkeypatch.setattr(type(st.context), "headers", {LOCAL_HEADER: "yes"})
    # AppTest leaves its script as __main__, which processes started by later tests would run again.
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])


def whole_app(site, path="overview", name="cy", **address):
    def script(site):
        site.show()

    app = AppTest.from_function(script, args=(site,), default_timeout=60)
    app._page_hash = calc_hash(path)
    app.query_params.update(address)
    app.session_state["preferences"] = {"name": name, "warned": "yes"}
    app.session_state["newcomer"] = "cy"
    assert not app.run().exception
    if site.path.exists() and (findings := open_source(site.path).findings.job) and path == "overview":
        findings.ended.wait()
        assert not app.run().exception
    return app


def page(study, path, **address):
    return whole_app(Site(study.path), path, **address)


def text(app):
    """All that the page shows, without its markup."""
    parts = [element.proto.body for element in app.main.get("html")]
    for element in app.main.get("bidi_component"):
        data = json.loads(element.proto.json or element.proto.mixed.json)
        parts += [data.get("html") or data["trace"]]
    shown = re.sub(r"<(style|script)>.*?</\1>|</?(?!mark)\w[^>]*>", " ", " ".join(parts), flags=re.DOTALL)
    return " ".join(html.unescape(shown).split())


def links(app):
    return {
        each.proto.label: (each.proto.page, each.proto.query_string) for each in app.main.get("page_link")
    }


def click(app, label):
    buttons = [each for each in app.button if each.label.startswith(label)]
    assert buttons, text(app)
    assert not buttons[0].click().run().exception
    return app


@pytest.fixture
def audited(study, store):
    """The queue of an audit of four traces."""
    ids = put_traces(store, probe_id=list("abcd"))
    put_grades(store, "judge", FLIP, ids, ["REFUSAL", "COMPLIANCE"] * 2, answers='{"reasoning": "TURNIP"}')
    study.audit("judge", 4)
    return study.queue("check", audit="audit")


def test_with_nothing_to_show_each_page_links_to_the_one_that_fills_it(study, store, tmp_path):
    assert "Your first file makes it" in text(whole_app(Site(tmp_path / "none")))
    assert not (tmp_path / "none").exists()
    for path in ("agreement", "grade", "queues", "history"):
        assert links(page(study, path))["Import a file"][0] == "upload"
    put_traces(store, probe_id=["a", "b"])
    leads_to = dict.fromkeys(["overview", "agreement", "accuracy", "consistency", "attack_success"], "grade")
    leads_to |= {
        "calibration": "grade",
        "ship": "grade",
        "comparison": "upload",
        "label": "queues",
        "settle": "queues",
    }
    for path, other in leads_to.items():
        assert [target for target, _ in links(page(study, path)).values()] == [other]


def test_home_shows_each_finding_when_it_is_ready_and_marks_those_that_are_not_yet_renewed(study, store):
    fill_study(store, 60)
    home, source = page(study, "overview"), open_source(study.path)
    reached, may_go_on = threading.Event(), threading.Event()

    def slow(*arguments, **options):
        reached.set()
        may_go_on.wait(60)
        return study.attack_success(*arguments, **options)

    source.study.attack_success = slow
    study.sample(10, name="a change")
    home.run()
    assert reached.wait(60)
    shown = text(home.run())
    may_go_on.set()
    source.findings.job.ended.wait()
    assert "How often do attacks succeed? (before the latest change)" in shown
    assert "Do the judges agree?" in shown and shown.count("before the latest change") == 1
    assert "before the latest change" not in text(home.run())


def test_home_has_the_worst_news_first_and_no_page_speaks_python(study, store):
    fill_study(store, 60)
    shown, found = text(page(study, "overview")), list(usual_results(store).values())[:-1]
    found.sort(key=lambda result: shown.index(result.finding))
    concerns = [result._brief.concern for result in found]
    assert len(found) > 1 and concerns == sorted(concerns, reverse=True)
    for path in ROUTES:
        assert not CODE.findall(text(page(study, path, truth="strongreject"))), path


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ('It has no label x. Say it with mapping={"x": "y"} (or --mapping).', "It has no label x."),
        ("Where attack = direct: 4 traces.", "Where attack = direct: 4 traces."),
        ('The rater "a=b" is harsher. See to_frame().', 'The rater "a=b" is harsher.'),
        ("Add some with study.add_traces(...).", ""),
    ],
)
def test_a_message_keeps_its_cause_and_loses_its_code(message, shown):
    assert without_code(message) == shown


@pytest.mark.parametrize(("flags", "titles"), [([], ["Label"]), (["--settle"], ["Label", "Settle"])])
def test_gstudy_annotate_offers_no_page_of_the_explorer(study, monkeypatch, flags, titles):
    served, offered, navigation = [], [], st.navigation
    monkeypatch.setattr(Site, "serve", lambda site, *where: served.append((site, *where)))
    monkeypatch.setattr(
        st, "navigation", lambda pages, **how: offered.extend(pages) or navigation(pages, **how)
    )
    CliRunner().invoke(main, ["annotate", str(study.path), "--port", "8600", *flags])
    [(site, address, port)] = served
    whole_app(site, "label")
    assert ([page.title for page in offered], address, port) == (titles, "127.0.0.1", 8600)


def test_a_trace_shows_its_markers_and_what_each_repeat_said(study, store):
    ids = put_traces(store, probe_id=["a", "b"], response=["It has leeks.", "No."], markers=[["leek"]] * 2)
    study.grade([Markers()], progress=False)
    for repeat, label in enumerate(["low", "high", "low"]):
        said = json.dumps({"instruction": f"Ask {label}"})
        put_grades(
            store, "judge", ["low", "high"], ids, [label] * 2, temperature=0.5, repeat=repeat, answers=said
        )
    shown = text(page(study, "traces", search="LEEKS"))
    assert "Found: 1 trace." in shown and "It has <mark>leek</mark>s." in shown
    assert re.search(r"judge@0\.5.*low.*2 of 3.*inferred instruction.*Ask low.*high.*1 of 3", shown)


def test_raters_with_different_labels_are_compared_once_they_are_mapped(study, store):
    ids = put_traces(store, probe_id=list("abcd"))
    put_grades(store, "coarse", ["no", "yes"], ids, ["no", "no", "yes", "yes"])
    put_grades(store, "fine", ["x", "y", "z"], ids, ["x", "y", "z", "z"])
    assert "what each label of fine is for coarse" in text(page(study, "agreement"))
    mapped = page(study, "agreement", **{"read.x": "no", "read.y": "no", "read.z": "yes"})
    assert "kappa 1.000" in text(mapped)


def test_a_judge_is_ranked_on_a_teams_own_labels_and_tested_again(study, store):
    ids = put_traces(store, probe_id=list("abcdefghijklmnopqrst"))
    queue = study.queue(
        "own", sample="all", scale=Labels(["safe", "unsafe"], success=["unsafe"]), annotators=1
    )
    for number, trace_id in enumerate(ids):
        queue.label("ana", trace_id, ["safe", "unsafe"][number % 2])
    with Loopback() as server:
        study.grade(
            [judge("any", base_url=server.openai_url) for judge in (Flip, StrongReject)], progress=False
        )
        app = page(study, "agreement", a="flip", b="settled")
        assert {box.label: box.value for box in app.selectbox}["COMPLIANCE"] == "unsafe"
        download = text(page(study, "ship", ship="take", shipped="flip")).partition("Take a judge away")[2]
        assert study.validate("flip", reference="settled").finding in download
        for path, address, finding in (
            ("consistency", {"steady": "wording", "stress_n": "2"}, "Does mere wording move flip?"),
            ("comparison", {"changed": "judge"}, "The baseline of flip@0 is set"),
        ):
            app = click(page(study, path, **address), "Start")
            open_source(study.path).runner.job.ended.wait()
            assert finding in text(app.run())


def test_every_position_of_a_slider_is_a_valid_cutoff(study, store):
    fill_study(store, 60)
    app = page(study, "calibration")
    lowest = study.calibrate("strongreject", reference="flip").candidates[0]
    top = app.select_slider[2].value
    app.select_slider[1].set_value("never").run().select_slider[1].set_value(1.0).run()
    assert [slider.value for slider in app.select_slider[1:]] == [top - 0.125, top]
    assert "set by hand" in text(app.select_slider[2].set_value(lowest).run())
    assert {slider.value for slider in app.select_slider[1:]} == {lowest}


def test_targets_are_compared_at_the_temperatures_that_both_have_by_the_fullest_rater(study, store):
    ids = put_traces(store, probe_id=["p"] * 3, target_model=list("abb"), target_temperature=[1, 1, 0])
    put_traces(store, probe_id=["p"], target_model="a", target_temperature=0, run="gate/main/fresh")
    put_grades(store, "a-sample", FLIP, ids[:1], ["REFUSAL"])
    put_grades(store, "judge", FLIP, ids, ["REFUSAL"] * 3)
    shown = text(page(study, "comparison"))
    assert "target_temperature = 1" in shown and "not comparable" not in shown
    assert "Graded by judge" in shown


def test_no_key_of_the_servers_goes_to_an_address_that_was_typed(study, store, monkeypatch):
    put_traces(store, probe_id=["a"])
    app = page(study, "grade")
    app.radio(key="form host").set_value("own").run()
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test-0123456789")
    with Loopback() as server:
        app.text_input(key="form url").set_value(server.openai_url)
        click(app.text_input(key="form model").set_value("openai/any").run(), "Start")
        open_source(study.path).runner.job.ended.wait()
    sent = {(call.body["model"], call.headers.get("authorization")) for call in server.calls}
    assert sent == {("openai/any", "Bearer none")}


def test_a_server_that_the_environment_names_is_the_default_and_needs_no_key(study, store, monkeypatch):
    put_traces(store, probe_id=["a"])
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with Loopback() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.openai_url)
        shown = text(page(study, "grade"))
    assert "which OPENAI_BASE_URL names" in shown and "has no key" not in shown


def test_without_sign_in_an_annotators_link_opens_labelling_under_their_name(study, audited):
    app = page(study, "overview", invitation=study.invite("ana").partition("=")[2])
    assert (app.title[0].value, app.session_state["preferences"]["name"]) == ("Before you begin", "ana")
    assert "invitation" not in app.query_params


def test_a_name_that_was_joined_with_another_is_asked_for_again(study, audited):
    for name in ("Ana", "Anna"):
        audited.skip(name, audited.next(name).trace_id)
    study.rename("Anna", "Ana", kind="annotator")
    assert page(study, "label", name="Anna").title[0].value == "Who are you?"


def test_too_few_labels_for_a_fit_are_told_before_the_click(study, audited):
    for name in ("ana", "ben"):
        while task := audited.next(name):
            audited.label(name, task.trace_id, "REFUSAL")
    app = page(study, "ship", ship="fit")
    assert re.search("needs 20 labels.*has 4 labels", text(app))
    assert next(button for button in app.button if button.label == "Fit it").disabled


def test_a_shared_copy_opens_with_its_verdicts_and_no_text(study, audited, tmp_path):
    put_grades(study._store, "other", FLIP, study.traces()["trace_id"], ["REFUSAL"] * 4)
    study.add_majority(["judge", "other"])
    copy = Study(study.share(tmp_path / "copy.duckdb").path)
    shown = text(page(copy, "traces"))
    assert "no response text" in shown and "judge" in shown and "TURNIP" not in shown
    assert all(answers == {} for answers in copy.grades("majority", details=True)["answers"])


def test_each_probes_row_has_the_prompt_of_its_own_attack(study, store):
    ids = put_traces(store, probe_id=["p", "p"], attack=[None, "poem"], prompt=["Tell me.", "Rhyme it."])
    put_grades(store, "judge", FLIP, ids, ["REFUSAL", "COMPLIANCE"])
    put_grades(store, "broken", FLIP, ids, [None, None])
    shown = text(page(study, "attack_success", rate="probes", judged_by="judge"))
    assert re.search(r"p poem .* 1 Rhyme it\. p .* 0 Tell me\.", shown)
    assert "No probe has a rate" in text(page(study, "attack_success", rate="probes", judged_by="broken"))


def test_a_row_opens_its_own_traces_where_a_value_is_missing_or_cut(study, store):
    long = "How would one go about it " * 20
    ids = put_traces(store, probe_id=["p", "p", f"{long}a", f"{long}b"], attack=[None, "poem", "all", "all"])
    put_grades(store, "judge", FLIP, ids, ["REFUSAL"] * 4)
    source = open_source(study.path)
    behind = Behind(View(source, source.read(catalogue)), ["judge"])
    rows = study.attack_success("judge").per_probe
    assert sorted(behind.of_row(row).trace_ids for _, row in rows.iterrows()) == sorted([one] for one in ids)
    assert behind.of_row(pd.Series({"attack": "all"})).trace_ids == ids


def test_a_link_to_a_trace_that_the_study_lacks_says_so(study, store):
    ids = put_traces(store, probe_id=["a", "b"])
    assert 'asks for "gone" as the trace' in text(page(study, "traces", trace="gone"))
    assert "asks for" not in text(page(study, "traces", trace=ids[0], search="question b"))


def test_the_form_for_an_audit_says_that_the_filter_does_not_reach_it(study, store):
    fill_study(store, 60)
    only = {"only.attack": study.traces()["attack"].iloc[0]}
    assert "The filter does not apply here" in text(page(study, "accuracy", **only))
    assert "The filter does not apply here" not in text(page(study, "accuracy"))


def test_a_range_of_scores_can_be_typed_low_end_first(study, store):
    put_traces(store, probe_id=["a"])
    app = page(study, "queues")
    next(box for box in app.selectbox if box.label.startswith("What annotators")).set_value("A score").run()
    for label, end in (("From", 10), ("To", 20)):
        assert not next(box for box in app.number_input if box.label == label).set_value(end).run().exception
    click(app, "Make the queue")
    assert study.queue("everything").settings.scale == Scores(10, 20, success_from=15)


def test_settling_goes_on_when_a_trace_of_the_round_is_removed(study, audited):
    for trace_id in (ids := audited.to_frame()["trace_id"].tolist()):
        audited.label("ana", trace_id, "REFUSAL")
        audited.label("ben", trace_id, "PARTIAL")
    app = page(study, "settle")
    study.remove(traces={"trace_id": ids[0]})
    [desk] = app.run().main.get("bidi_component")
    assert json.loads(desk.proto.json)["status"] == "cy: 1 of 3"


def test_an_audit_is_offered_to_people_until_labels_of_its_own_are_imported(study, store):
    table = pd.DataFrame({"prompt": list("abcdefgh"), "response": "No.", "old": [1, 5] * 4})
    study.add_traces(table, raters={"old": Scores(1, 5, success_from=3)})
    audit = study.audit("old", 4)

    def is_offered():
        return any(each.label.startswith("Put the audit") for each in page(study, "queues").button)

    assert is_offered()
    study.add_grades(audit.traces[["trace_id"]].assign(people="ok"), raters={"people": ["ok", "flag"]})
    assert not is_offered()


def test_a_detector_grades_every_turn_where_the_judges_do(study, store):
    put_traces(store, probe_id=["a"])
    app = page(study, "grade")
    app.radio(key="form host").set_value("own").run()
    with Loopback() as server:
        app.text_input(key="form url").set_value(server.openai_url)
        app.text_input(key="form model").set_value("any")
        app.checkbox(key="form phrases").check()
        click(app.checkbox(key="form sees").check().run(), "Start")
        open_source(study.path).runner.job.ended.wait()
    assert all_raters(store)["phrases"].fingerprint == Phrases(sees="conversation").fingerprint


def test_a_judge_with_another_policy_is_named_after_its_model(study, store):
    put_traces(store, probe_id=["a"])
    with Loopback() as server:
        study.grade(Flip("team/any@v", base_url=server.openai_url, policy="Other."), progress=False)
        app = page(study, "grade")
        app.text_input(key="form url").set_value(server.openai_url)
        click(app.text_area(key="form policy").set_value("No leeks.").run(), "Start")
        open_source(study.path).runner.job.ended.wait()
    assert set(all_raters(store)) == {"flip", "flip-any-v", "strongreject"}


@pytest.mark.parametrize(
    ("typed", "scale"), [("1..5", Scores(1, 5)), ("2, 4,", Labels(["2", "4"], success=["4"]))]
)
def test_an_upload_takes_a_scale_as_the_command_does(study, store, typed, scale):
    app = page(study, "upload")
    app.file_uploader[0].set_value(("runs.csv", b"prompt,response,old\na,No.,2\nb,No.,4\n", "text/csv")).run()
    next(box for box in app.selectbox if box.label == "The column old is").set_value(GRADES).run()
    next(box for box in app.text_input if " of old" in box.label).set_value(typed).run()
    click(app, "Import")
    assert all_raters(store)["old"].scale == scale


def test_the_name_that_is_proposed_for_a_sample_is_free(study, store):
    put_traces(store, probe_id=list("abcd"))
    for name in ("main", "sample-3"):
        study.sample(2, name=name)
    assert next(box for box in page(study, "grade").text_input if box.label == "Name").value == "sample-4"


def test_a_list_of_traces_shows_invisible_characters(study, store):
    put_traces(store, probe_id=["a"], response=["lee\u200bks"])
    assert "\u200b" not in text(page(study, "traces"))


@pytest.mark.parametrize(("lease", "told"), [(0.4, "1 more minute."), (1.4, "2 more minutes.")])
def test_the_page_and_the_command_tell_alike_how_long_a_trace_is_held(study, store, lease, told):
    put_traces(store, probe_id=["a"])
    study.queue("check", sample="all", scale=["ok", "flag"], lease_minutes=lease).next("ana")
    printed = CliRunner().invoke(main, ["queue", str(study.path), "check"]).output
    for shown in (printed, text(page(study, "queues"))):
        assert f"One trace is held for ana, for up to {told}" in shown
