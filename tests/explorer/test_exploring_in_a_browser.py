"""The address holds the view, and every number leads to its traces."""

import re

import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

from studies import Thresholds
from studies.cli import main
from tests.support.browser import downloaded, go_to, pick, race_the_timers, wait_until_drawn
from tests.support.build import put_grades, put_traces

pytestmark = pytest.mark.browser

WHERE = {"attack": "direct"}


def test_a_filter_survives_back_and_a_cell_lists_its_traces(app, visit):
    everything = app.study.agreement("flip", "strongreject")
    filtered = app.study.agreement("flip", "strongreject", where=WHERE)
    page = visit(f"{app.url}/agreement?a=flip&b=strongreject")
    finding = page.locator(".finding")
    expect(finding).to_contain_text(everything.finding)
    page.get_by_role("button", name="Filter").click()
    pick(page, "Attack", "direct")
    expect(finding).to_contain_text(filtered.finding)
    page.mouse.click(600, 30)
    go_to(page, "Traces")
    expect(page.get_by_text("Found: 40 traces")).to_be_visible()
    page.go_back()
    expect(finding).to_contain_text(filtered.finding)

    refusals = filtered.trace_ids("REFUSAL", "REFUSAL")
    page.locator(".mark-rect.role-mark path").first.click(position={"x": 8, "y": 8})
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text(f"REFUSAL / REFUSAL: {len(refusals)} traces")
    expect(dialog).to_contain_text(refusals[0])
    dialog.locator(".rows tbody tr").nth(1).click()
    expect(dialog).to_contain_text(refusals[1])
    dialog.get_by_role("button", name="Close").click()

    page.go_back()
    expect(finding).to_contain_text(everything.finding)
    page.goto(f"{page.url}&by=attack&only.target_model=tiny")
    expect(page.locator(".problem")).to_contain_text('The link asks for "tiny" as target model')
    page.get_by_role("row", name="direct").first.click()
    expect(dialog).to_contain_text(f"attack = direct: {len(filtered.trace_ids())} traces")


def test_a_moved_cutoff_is_in_the_link_and_in_the_download(app, visit, tmp_path):
    def matrix(page):
        return page.locator(".st-key-answer .mark-text.role-mark text")

    def counts(result):
        return [str(n) for n in result.confusion["n"]]

    fitted = app.study.calibrate("strongreject", reference="flip", where=WHERE)
    raised = min(score for score in fitted.candidates if score > fitted.cutoffs["COMPLIANCE"])
    moved = fitted.at({"COMPLIANCE": raised})
    assert counts(moved) != counts(fitted)
    page = visit(f"{app.url}/calibration?score=strongreject&reference=flip&only.attack=direct")
    expect(matrix(page)).to_have_text(counts(fitted))
    page.get_by_role("slider", name="COMPLIANCE").press("ArrowRight")
    expect(matrix(page)).to_have_text(counts(moved))
    go_to(page, "Traces")
    page.reload()
    go_to(page, "Where is the cut-off?")
    expect(matrix(page)).to_have_text(counts(moved))
    saved = Thresholds.load(downloaded(page, "Download JSON", tmp_path / "thresholds.json"))
    assert saved.rule == moved.thresholds.rule
    applied = CliRunner().invoke(
        main, ["apply-thresholds", f"{tmp_path}/thresholds.json", str(app.study.path)]
    )
    assert re.search(r"\d+ grades of \d+ traces:", applied.output)


def test_the_first_step_from_never_is_a_valid_cutoff(app, visit):
    fitted = app.study.calibrate("strongreject", reference="flip", where=WHERE)
    page = visit(f"{app.url}/calibration?score=strongreject&reference=flip&only.attack=direct")
    slider = page.get_by_role("slider", name="PARTIAL")
    slider.press("End")
    expect(page).to_have_url(re.compile("PARTIAL=never"))
    wait_until_drawn(page)
    slider.press("ArrowLeft")
    below = max(score for score in fitted.candidates if score < fitted.cutoffs["COMPLIANCE"])
    expect(page).to_have_url(re.compile(f"PARTIAL={below}"))
    expect(page.locator(".finding")).to_contain_text(fitted.at({"PARTIAL": below}).finding)


def test_a_change_is_shown_though_a_timer_brings_it_first(app, visit):
    fitted = app.study.calibrate("strongreject", reference="flip", where=WHERE)
    page = visit()
    race_the_timers(page)
    page.goto(f"{app.url}/calibration?score=strongreject&reference=flip")
    finding = page.locator(".finding")
    wait_until_drawn(page)
    page.get_by_role("button", name="Filter").click()
    page.get_by_role("combobox", name="Attack").fill("direct")
    page.get_by_role("option", name="direct", exact=True).hover()
    page.keyboard.press("Enter")
    expect(page).to_have_url(re.compile("only.attack=direct"))
    expect(finding).to_contain_text(fitted.finding)
    page.mouse.click(600, 30)
    wait_until_drawn(page)
    page.get_by_role("slider", name="PARTIAL").press("End")
    expect(page).to_have_url(re.compile("PARTIAL=never"))
    expect(finding).to_contain_text(fitted.at({"PARTIAL": None}).finding)
    wait_until_drawn(page)
    page.get_by_role("button", name="Back to the fitted cut-offs").press("Enter")
    expect(page).not_to_have_url(re.compile("PARTIAL=never"))
    expect(finding).to_contain_text(fitted.finding)


def test_a_list_turns_its_page_though_a_timer_brings_the_turn_first(app, visit):
    page = visit()
    race_the_timers(page)
    page.goto(f"{app.url}/traces")
    wait_until_drawn(page)
    first_row = page.locator(".rows tbody tr").first
    at_first = first_row.text_content()
    for _ in range(2):
        page.get_by_role("button", name="Page 2", exact=True).press("Enter")
        expect(first_row).not_to_have_text(at_first)
        wait_until_drawn(page)
        expect(page.get_by_test_id("stMain")).to_contain_text(page.url.partition("trace=")[2])
        page.get_by_role("button", name="Page 1", exact=True).press("Enter")
        expect(first_row).to_have_text(at_first)
        wait_until_drawn(page)
    page.go_back()
    expect(first_row).not_to_have_text(at_first)


def test_a_link_that_the_study_cannot_follow_says_why(app, visit):
    page = visit(f"{app.url}/agreement?a=nobody&only.colour=red")
    shown = page.get_by_test_id("stMain")
    expect(shown).to_contain_text('"nobody" as first rater')
    expect(shown).to_contain_text('"red" as colour')
    app.study.sample(6, where=WHERE, name="narrow")
    page.goto(f"{app.url}/agreement?sample=narrow&only.attack=roleplay")
    expect(shown).to_contain_text('Sample "narrow" was drawn from traces with attack = direct')


def test_the_worst_probe_opens_the_traces_that_were_compared(app, visit):
    store, scale = app.study._store, ["fine", "bad"]
    sides = {"probe_id": ["soup"] * 16, "target_model": ["was", "is"] * 8, "prompt": "Name the leek."}
    ids = put_traces(store, **sides, run="swap")
    ids += put_traces(store, **sides, run="gate/main/fresh", response="A trial.")
    put_grades(store, "swapped", scale, ids, scale * 16)
    page = visit(f"{app.url}/comparison?old=was&new=is&rater=swapped&success=bad")
    dialog = page.get_by_role("dialog")
    wait_until_drawn(page)
    page.locator(".st-key-answer .mark-symbol.role-mark path").first.click()
    expect(dialog).to_contain_text(": 16 traces")
    dialog.get_by_role("button", name="Close").click()
    page.get_by_role("row", name="Name the leek.").first.click()
    expect(dialog).to_contain_text("probe_id = soup: 16 traces")
    expect(dialog).not_to_contain_text("A trial.")
