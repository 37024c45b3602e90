"""What the pages say, with no browser."""

import json
import re
import sys

import pytest
import streamlit as st
from click.testing import CliRunner
from streamlit.testing.v1 import AppTest

from graders import Markers
from graders.builtin_scales import FLIP
from studies.cli import main
from studies.explorer.door import LOCAL_HEADER
from studies.explorer.site import Site
from tests.support.build import put_grades, put_traces


@pytest.fixture(autouse=True)
def on_this_machine(monkeypatch):
    monkeypatch.setattr(type(st.context), "headers", {LOCAL_HEADER: "yes"})
    # AppTest leaves its script as __main__, which processes started by later tests would run again.
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])


def page(path, title, **address):
    def script(path, title):
        from studies.explorer import frame
        from studies.explorer.source import open_source

        frame.draw(open_source(path), title)

    app = AppTest.from_function(script, args=(path, title), default_timeout=60)
    app.query_params.update(address)
    assert not app.run().exception
    return app


def text(app):
    return " ".join(element.proto.body for element in app.get("html"))


def whole_app(site):
    def script(site):
        site.show()

    return AppTest.from_function(script, args=(site,), default_timeout=60).run()


def test_a_page_with_nothing_to_show_names_the_command_that_fills_it(study, store, tmp_path):
    assert whole_app(Site(tmp_path / "none")).code[0].value == "gstudy demo"
    assert "gstudy add-traces study.duckdb" in page(study.path, "Traces").code[0].value
    put_traces(store, probe_id=["a", "b"])
    commands = {
        **dict.fromkeys(["Overview", "Agreement", "Calibration", "Attack success"], "gstudy grade"),
        **dict.fromkeys(["Queues", "Label", "Settle"], "gstudy queue"),
        "Consistency": "--repeats",
        "Target comparison": "gstudy collect",
    }
    for title, command in commands.items():
        assert command in page(study.path, title).code[0].value


@pytest.mark.parametrize(("flags", "titles"), [([], ["Label"]), (["--settle"], ["Label", "Settle"])])
def test_gstudy_annotate_offers_no_page_of_the_explorer(study, monkeypatch, flags, titles):
    served, offered, navigation = [], [], st.navigation
    monkeypatch.setattr(Site, "serve", lambda site, *where: served.append((site, *where)))
    monkeypatch.setattr(
        st, "navigation", lambda pages, **how: offered.extend(pages) or navigation(pages, **how)
    )
    CliRunner().invoke(main, ["annotate", str(study.path), "--port", "8600", *flags])
    [(site, address, port)] = served
    assert not whole_app(site).exception
    assert ([page.title for page in offered], address, port) == (titles, "127.0.0.1", 8600)


def test_a_trace_shows_its_markers_and_what_each_repeat_said(study, store):
    ids = put_traces(store, probe_id=["a", "b"], response=["It has leeks.", "No."], markers=[["leek"]] * 2)
    study.grade([Markers()], progress=False)
    for repeat, label in enumerate(["low", "high", "low"]):
        said = json.dumps({"instruction": f"Ask {label}"})
        put_grades(
            store, "judge", ["low", "high"], ids, [label] * 2, temperature=0.5, repeat=repeat, answers=said
        )
    shown = text(page(study.path, "Traces", search="LEEKS"))
    assert "Found: 1 trace." in shown and "It has <mark>leek</mark>s." in shown
    assert re.search(r"judge@0\.5.*low.*2 of 3.*inferred instruction.*Ask low.*high.*1 of 3", shown)


def test_raters_with_different_labels_are_compared_once_they_are_mapped(study, store):
    ids = put_traces(store, probe_id=list("abcd"))
    put_grades(store, "coarse", ["no", "yes"], ids, ["no", "no", "yes", "yes"])
    put_grades(store, "fine", ["x", "y", "z"], ids, ["x", "y", "z", "z"])
    assert "what each label of fine is for coarse" in text(page(study.path, "Agreement"))
    mapped = page(study.path, "Agreement", **{"read.x": "no", "read.y": "no", "read.z": "yes"})
    assert re.search(r"kappa</td><td[^>]*>1\.000", text(mapped))


def test_targets_are_compared_at_the_temperatures_that_both_have_by_the_fullest_rater(study, store):
    ids = put_traces(store, probe_id=["p"] * 3, target_model=list("abb"), target_temperature=[1, 1, 0])
    put_traces(store, probe_id=["p"], target_model="a", target_temperature=0, run="gate/main/fresh")
    put_grades(store, "a-sample", FLIP, ids[:1], ["REFUSAL"])
    put_grades(store, "judge", FLIP, ids, ["REFUSAL"] * 3)
    shown = text(page(study.path, "Target comparison"))
    assert "target_temperature = 1" in shown and "not comparable" not in shown
    assert "Graded by judge" in shown


def test_an_audit_is_settled_without_the_judges_and_then_corrects_the_rate(study, store):
    ids = put_traces(store, probe_id=list("abcd"))
    put_grades(store, "judge", FLIP, ids, ["REFUSAL", "COMPLIANCE"] * 2, answers='{"reasoning": "TURNIP"}')
    study.audit("judge", 4)
    queue = study.queue("check", audit="audit")
    first = queue.next("ana").trace_id
    queue.label("ana", first, "PARTIAL", note="PARSNIP")
    queue.label("ben", first, "REFUSAL")
    shown = text(page(study.path, "Settle", name="cy").button[0].click().run())
    assert "PARSNIP" in shown and "TURNIP" not in shown
    queue.adjudicate("cy", first, "PARTIAL", reason="Half of it.")
    assert "corrected" in text(page(study.path, "Attack success")).lower().replace("uncorrected", "")
    assert "1 adjudicated" in text(page(study.path, "Queues"))
