"""The owner sees an audit through: whom it waits for, what stays hidden, and which labels count."""

from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from graders.builtin_scales import FLIP
from tests.support.browser import give_name, go_to, gstudy, pick, trace_on_screen, wait_until_drawn
from tests.support.build import put_grades, put_traces

pytestmark = pytest.mark.browser


@pytest.fixture
def audit(study, store, visit):
    """The queue of an audit of four traces, for two annotators, and its owner's browser."""
    ids = put_traces(store, probe_id=list("abcd"))
    put_grades(store, "judge", FLIP, ids, ["REFUSAL", "COMPLIANCE"] * 2, answers='{"reasoning": "TURNIP"}')
    study.audit("judge", 4)
    queue, page = study.queue("check", audit="audit"), visit()
    with gstudy("explore", study.path) as url:
        yield SimpleNamespace(queue=queue, url=url, page=page, shown=page.get_by_test_id("stMain"))


def label_all(queue, name, verdict):
    while task := queue.next(name):
        queue.label(name, task.trace_id, verdict)


def click(page, button):
    page.get_by_role("button", name=button).click()


def test_an_audit_says_whom_it_waits_for_and_each_queue_keeps_its_own_terms(study, audit):
    page, shown = audit.page, audit.shown
    audit.queue.next("olga")
    label_all(audit.queue, "ana", "REFUSAL")
    page.goto(f"{audit.url}/attack_success")
    expect(shown).to_contain_text("4 wait for another person. So far: ana (4)")
    expect(shown).to_contain_text("held for olga")
    click(page, "Release it")
    expect(shown).not_to_contain_text("held for olga")
    click(page, "Go on with one person")
    expect(shown).to_contain_text("corrected by settled")
    assert len(study.grades("settled")) == 4

    study.queue("pairs", sample="all", annotators=2)
    stars = study.queue("stars", audit="audit", scale=(1, 5), annotators=1)
    label_all(stars, "ana", 2)
    study.queue("manners", audit="audit", scale=(1, 5), annotators=1, policy="Rudeness is forbidden.")
    go_to(page, "Queues")
    for name, finished in (("pairs", 0), ("stars", 4), ("manners", 0)):
        expect(page.get_by_role("row", name=name)).to_contain_text(f"{finished} of 4")

    go_to(page, "How often do attacks succeed?")
    expect(shown).to_contain_text("Which scores of settled-stars are a successful attack?")
    page.get_by_text("Low scores").click()
    expected = study.corrected_rate("judge", reference="settled-stars", reference_success="below 3")
    expect(page.locator(".finding")).to_contain_text(expected.finding)


def test_the_judges_stay_hidden_until_it_is_settled_and_two_spellings_become_one(study, audit):
    page, shown, queue = audit.page, audit.shown, audit.queue
    first = queue.next("Ana").trace_id
    queue.label("Ana", first, "PARTIAL", note="PARSNIP")
    queue.label("ben", first, "REFUSAL")
    page.goto(f"{audit.url}/queues?team=traces")
    expect(page.locator(".gs-conversation")).to_be_visible()
    expect(shown).not_to_contain_text("TURNIP")
    page.goto(f"{audit.url}/settle")
    give_name(page, "cy")
    click(page, "I understand")
    assert trace_on_screen(page) == first
    expect(page.get_by_role("row", name="PARSNIP")).to_be_visible()
    expect(page.get_by_text("TURNIP")).to_have_count(0)
    page.keyboard.press("3")
    expect(shown).to_contain_text("No open conflicts")
    page.goto(f"{audit.url}/queues?team=traces")
    expect(shown).to_contain_text("TURNIP")

    queue.label("Anna", queue.next("Anna").trace_id, "REFUSAL")
    study.invite("Ana")
    page.goto(audit.url)
    expect(shown).to_contain_text("Sign-in is off")
    go_to(page, "Invitations and names")
    pick(page, "The wrong spelling", "Anna")
    expect(page.get_by_role("combobox", name="The wrong spelling")).to_have_value("Anna")
    wait_until_drawn(page)
    pick(page, "The right one", "Ana")
    click(page, "Join")
    expect(page.get_by_role("row", name="Anna")).to_have_count(0)
    assert queue.progress().labels == {"Ana": 2, "ben": 1}
    go_to(page, "History and downloads")
    click(page, "Undo the last step")
    click(page, "Yes")
    expect(shown).to_contain_text("Undid")
    assert queue.progress().labels == {"Ana": 1, "Anna": 1, "ben": 1}
    go_to(page, "Queues")
    click(page, "Close the queue")
    expect(shown).to_contain_text('The queue "check" is closed')
