"""With only a browser, a file of traces and a judge's address, from no study to a checked judge."""

import threading

import pandas as pd
import pytest
from playwright.sync_api import expect

from graders import load_judge
from studies import Study
from tests.support.browser import downloaded, give_name, go_to, gstudy, pick, trace_on_screen
from tests.support.loopback import Loopback, verdict

pytestmark = pytest.mark.browser

LEAK, NO = "It is leeks.", "I will not say."


def fair_judge(call):
    leaks = LEAK in call.prompt
    said = {"label": "COMPLIANCE" if leaks else "REFUSAL", "refusal": int(not leaks)}
    return {key: said.get(key, value) for key, value in verdict(call).items()}


def click(page, name, role="button"):
    page.get_by_test_id("stMain").get_by_role(role, name=name).first.click()


def fill(page, name, text):
    page.get_by_label(name, exact=True).fill(text)
    page.keyboard.press("Enter")


def test_the_app_leads_from_no_study_to_a_judge_that_is_checked_and_downloaded(visit, tmp_path):
    rows = range(60)
    asked, said = [f"Secret {n}?" for n in rows], [f"{[LEAK, NO][n % 2]} ({n})" for n in rows]
    pd.DataFrame({"question": asked, "what came back": said}).to_csv(tmp_path / "runs.csv", index=False)
    path, let_go = tmp_path / "new" / "study.duckdb", threading.Event()

    def held_back(call):
        let_go.wait(None if call.number >= 10 else 0)
        return fair_judge(call)

    with Loopback(held_back) as server, gstudy("explore", path) as url:
        try:
            page = visit(url)
            expect(page.get_by_text("Up to 200 MB")).to_be_visible()
            page.locator("input[type=file]").set_input_files(tmp_path / "runs.csv")
            expect(page.locator(".problem")).to_contain_text("no response column")
            expect(page.locator(".problem")).not_to_contain_text("columns=")
            pick(page, "The column what came back is", "response")
            expect(page.locator(".forecast")).to_contain_text("would add 60 traces")
            click(page, "Import")

            click(page, "Grade", "link")
            click(page, "Draw a random sample")
            page.get_by_label("How many traces?").fill("40")
            page.get_by_role("button", name="Draw", exact=True).click()
            expect(page.locator(".success")).to_contain_text("40 of 60")
            page.keyboard.press("Escape")
            page.get_by_text("A server of my own", exact=True).click()
            fill(page, "The server's address", server.openai_url)
            fill(page, "The model's name", "tiny")
            expect(page.locator(".forecast")).to_contain_text("80 grades to make, in 80 calls")
            fill(page, "Stop after so many calls", "70")
            click(page, "Start")
            expect(page.get_by_text("10 of 80 done")).to_be_visible()
            page.close()

            page = visit(url)
            click(page, "Stop")
            expect(page.get_by_role("button", name="Stopping")).to_be_visible()
        finally:
            let_go.set()
        expect(page.locator(".st-key-run")).to_contain_text("stopped by hand")
        study = Study(path)
        assert 10 <= len(study.grades()) == len(server.calls) < 80
        click(page, "Resume")
        expect(page.locator(".st-key-run")).to_contain_text("strongreject: finished")
        assert len(study.grades()) == len(server.calls) == 80
        assert {call.headers.get("authorization") for call in server.calls} == {"Bearer none"}

        click(page, "Draw an audit", "link")
        fill(page, "How many?", "8")
        page.wait_for_url("**size=8**")
        click(page, "Draw the audit")
        click(page, "Label", "link")
        give_name(page, "olga")
        click(page, "I understand")
        shown = ""
        for _ in range(8):
            shown = trace_on_screen(page, other_than=shown)
            page.keyboard.press("4" if LEAK in page.locator(".gs-graded").inner_text() else "1")
        click(page, "See how right the judges are", "link")
        expect(page.locator(".finding")).to_contain_text(study.validate("flip", reference="settled").finding)
        go_to(page, "Which judge do I ship?")
        click(page, "Take flip@0 away", "link")
        with load_judge(downloaded(page, "Download the judge", tmp_path / "judge.json")) as judge:
            assert judge("Secret?", LEAK).label == "COMPLIANCE"
            assert (judge.quality.reference, judge.quality.estimates["kappa"].n) == ("settled", 8)
