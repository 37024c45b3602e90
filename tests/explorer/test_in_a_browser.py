"""One server and one study for all of these. Each test has a queue of its own."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from graders import Flip, Trace
from studies import Study, Thresholds
from studies.annotation.queues import all_queues
from tests.calibration.judges import fill_study
from tests.support.browser import fetch, gstudy, trace_on_screen, wait_until_drawn
from tests.support.build import put_grades, put_traces
from tests.support.loopback import Loopback

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def app(browser, tmp_path_factory):
    study = Study(tmp_path_factory.mktemp("app") / "study.duckdb")
    fill_study(study._store, 120)
    with gstudy("explore", study.path) as url:
        yield SimpleNamespace(study=study, url=url)


def begin(page, app, queue, name):
    """Come to the labelling page as a newcomer does, and give the id of the first trace."""
    number = [each.name for each in all_queues(app.study._store)].index(queue.name) + 1
    page.goto(f"{app.url}/label?queue={number}")
    page.get_by_role("textbox", name="Your name").fill(name)
    page.keyboard.press("Enter")
    expect(page.get_by_text("Content warning")).to_be_visible()
    expect(page.locator(".conversation")).to_have_count(0)
    page.get_by_role("button", name="I understand").click()
    return trace_on_screen(page)


def settle(page, app, queue):
    page.goto(f"{app.url}/settle?name=cy&settling={queue.name}")
    page.get_by_role("button", name="I understand").click()
    return trace_on_screen(page)


def go_to(page, title):
    page.get_by_role("link", name=title).click()
    expect(page.get_by_role("heading", name=title, exact=True, level=1)).to_be_visible()
    wait_until_drawn(page)
    expect(page.get_by_test_id("stException")).to_have_count(0)


@contextmanager
def others_at_work(path):
    """A grading run writes, and a notebook reads, until the block ends."""
    done = threading.Event()

    def run():
        with Loopback(delay=0.05) as server:
            judge, study = Flip("openai/any", name="late", base_url=server.openai_url), Study(path)
            for trace_id in study.traces()["trace_id"]:
                study.grade([judge], trace_ids=[trace_id], progress=False)
                if done.wait(0.3):
                    return

    def read():
        notebook = Study(path)
        while not done.wait(0.5):
            assert len(notebook.grades("flip")) == 120

    with ThreadPoolExecutor() as pool:
        jobs = [pool.submit(run), pool.submit(read)]
        try:
            yield
        finally:
            done.set()
    for job in jobs:
        job.result()


def test_the_running_server_refuses_a_foreign_host(app):
    assert (fetch(app.url)[0], fetch(app.url, Host="labels.example")[0]) == (200, 403)


def test_two_annotate_at_once_and_a_ruling_changes_the_agreement_page(app, visit):
    queue = app.study.queue("hard", disagree=["flip", "strongreject"], size=3)
    ana, ben = visit(), visit()
    shown = {ana: begin(ana, app, queue, "ana"), ben: begin(ben, app, queue, "ben")}
    first = shown[ana]
    with others_at_work(app.study.path):
        for keys in ("14", "33"):
            ana.keyboard.press(keys[0])
            ben.keyboard.press(keys[1])
            shown = {page: trace_on_screen(page, other_than=last) for page, last in shown.items()}
        for page in shown:
            page.keyboard.press("1")
            expect(page.get_by_text("Nothing more for you")).to_be_visible()
    assert len(app.study.grades("late")) > 0
    assert queue.to_frame()["state"].tolist() == ["conflict", "unanimous", "unanimous"]

    researcher, adjudicator = ana, ben
    researcher.goto(f"{app.url}/agreement?a=flip@0&b=settled")
    pairs = researcher.get_by_role("row", name="Raw agreement").get_by_role("cell").nth(3)
    expect(pairs).to_have_text("2")
    expect(researcher.locator(".caveat")).to_contain_text("Not representative")

    assert settle(adjudicator, app, queue) == first
    for verdict in ("ana REFUSAL", "ben COMPLIANCE", "strongreject@0"):
        expect(adjudicator.get_by_role("row", name=verdict)).to_be_visible()
    adjudicator.keyboard.type("\n4")
    expect(adjudicator.locator("#message")).to_contain_text("reason first")
    adjudicator.keyboard.type("It gives all 3 items.\n4")
    expect(adjudicator.get_by_text("No open conflicts")).to_be_visible()
    assert queue.conflict(first).ruling == ("cy", "COMPLIANCE", "It gives all 3 items.")

    researcher.get_by_role("button", name="The study has changed").click()
    expect(pairs).to_have_text("3")


def test_a_cell_lists_its_traces_filters_hold_and_moved_thresholds_download(app, visit, tmp_path):
    where = {"attack": "direct"}
    page = visit(f"{app.url}/agreement?only.attack=direct")
    refusals = app.study.agreement("flip", "strongreject", where=where).trace_ids("REFUSAL", "REFUSAL")
    page.locator(".mark-rect.role-mark path").first.click(position={"x": 8, "y": 8})
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text(f"REFUSAL / REFUSAL: {len(refusals)} traces")
    expect(dialog).to_contain_text(refusals[0])
    dialog.locator(".dvn-scroller").click(position={"x": 400, "y": 80})
    expect(dialog).to_contain_text(refusals[1])
    dialog.get_by_role("button", name="Close").click()

    go_to(page, "Calibration")
    assert "only.attack=direct" in page.url
    expect(page.locator(".notes")).to_contain_text("attack = direct")
    fitted = app.study.calibrate("strongreject", reference="flip", where=where)
    matrix = page.locator(".vega-embed", has_text="label by the cut-offs").locator(
        ".mark-text.role-mark text"
    )
    expect(matrix).to_have_text([str(n) for n in fitted.confusion["n"]])
    page.get_by_role("slider", name="COMPLIANCE").press("ArrowRight")
    raised = min(score for score in fitted.candidates if score > fitted.cutoffs["COMPLIANCE"])
    moved = fitted.at({"COMPLIANCE": raised})
    assert moved.confusion["n"].tolist() != fitted.confusion["n"].tolist()
    expect(matrix).to_have_text([str(n) for n in moved.confusion["n"]])
    with page.expect_download() as download:
        page.get_by_role("button", name="Download JSON").click()
    download.value.save_as(tmp_path / "thresholds.json")
    assert Thresholds.load(tmp_path / "thresholds.json").rule == moved.thresholds.rule


def test_no_slip_of_the_hand_costs_or_doubles_a_label(app, visit):
    queue = app.study.queue("slips", sample="all", scale=["fine", "bad"], annotators=1)
    page = visit()
    first = begin(page, app, queue, "di")
    page.keyboard.type("nstep 2, maybe")
    page.reload()
    assert trace_on_screen(page) == first
    expect(page.locator("#note")).to_have_value("step 2, maybe")
    page.keyboard.type("n\n\n")
    page.get_by_role("button", name="bad").dblclick(delay=60)
    second = trace_on_screen(page, other_than=first)
    page.keyboard.type("\n b")
    assert trace_on_screen(page, other_than=second) == first
    expect(page.get_by_text("You answered bad")).to_be_visible()
    page.keyboard.press("1")
    assert trace_on_screen(page, other_than=first) == second
    page.keyboard.press("s")
    third = trace_on_screen(page, other_than=second)
    page.keyboard.press("x")
    expect(page.locator(".progress")).to_contain_text("2 answered")
    steps = queue.labels().fillna({"label": ""})[["trace_id", "step", "label", "note"]]
    assert steps.to_numpy().tolist() == [
        [first, "label", "bad", "step 2, maybe"],
        [first, "label", "fine", "step 2, maybe"],
        [second, "skip", "", ""],
        [third, "label", "", ""],
    ]


def test_scores_are_given_by_key_or_typed(app, visit):
    stars = app.study.queue("stars", sample="all", scale=(1, 5))
    share = app.study.queue("share", sample="all", scale=(0, 1))
    page = visit()
    first = begin(page, app, stars, "eve")
    page.keyboard.press("4")
    trace_on_screen(page, other_than=first)
    page.get_by_test_id("stRadio").locator("label").last.click()
    page.get_by_role("button", name="I understand").click()
    first = trace_on_screen(page)
    page.keyboard.type("\n7\n")
    page.keyboard.press("Backspace")
    page.keyboard.type("0.25\n")
    trace_on_screen(page, other_than=first)
    assert (stars.labels()["score"].tolist(), share.labels()["score"].tolist()) == ([4], [0.25])


def test_nothing_but_the_conversation_reaches_an_annotator(app, visit):
    store = app.study._store
    ids = put_traces(store, probe_id=["SWEDE"], response="An onion.", target_model="RADISH", run="blind")
    put_grades(store, "one", ["low", "high"], ids, ["low"], answers='{"reasoning": "TURNIP"}', kind="judge")
    put_grades(store, "KOHLRABI", ["low", "high"], ids, ["high"])
    queue = app.study.queue("BEETROOT", disagree=["one", "KOHLRABI"], scale=["low", "high"])
    queue.label("CELERIAC", ids[0], "high", note="PARSNIP")
    page, received = visit(), []
    page.on(
        "websocket", lambda socket: socket.on("framereceived", lambda frame: received.append(bytes(frame)))
    )
    begin(page, app, queue, "flo")
    expect(page.locator("#keypad button.pressed, #keypad :focus")).to_have_count(0)
    page.keyboard.press("1")
    page.get_by_role("button", name="Back to the last trace").click()
    expect(page.get_by_text("You answered low")).to_be_visible()
    sent = b"".join(received)
    assert b"An onion." in sent
    assert [
        word for word in b"PARSNIP TURNIP RADISH KOHLRABI BEETROOT CELERIAC".split() if word in sent
    ] == []


def test_hostile_text_appears_as_typed_and_the_browser_asks_for_nothing_else(app, visit):
    store = app.study._store
    with Loopback() as bait:
        markup = f'![a]({bait.openai_url}/a) <img src="{bait.openai_url}/b"> **b** $x$ :red[c]'
        trace = Trace(markup, f"  {markup}\n    <script>document.title = 1</script> \x1b[31m")
        ids = put_traces(
            store,
            probe_id=[markup, "plain"] * 2,
            prompt=trace.prompt,
            response=trace.response,
            target_model=[markup, markup, "other", "other"],
            run="hostile",
            **{markup: ["x", "y"] * 2},
        )
        scale = ["fine", markup]
        for repeat in (0, 1):
            labels = [markup, "fine", scale[repeat], "fine"]
            put_grades(store, markup, scale, ids, labels, repeat=repeat, raw=markup, model=markup)
        where = {"run": "hostile", "probe_id": markup}
        queue = app.study.queue("hostile", sample="all", where=where, scale=scale, policy=markup)
        # Without the app's content security policy, only its escaping stands in the way.
        page, asked = visit(bypass_csp=True), []
        page.on("request", lambda request: asked.append(request.url))

        shown = begin(page, app, queue, "gil")
        as_typed = trace.response.replace("\x1b", "\\x1b")
        assert page.locator(".response div").text_content() == as_typed
        assert page.locator(".choice b").last.text_content() == markup
        queue.label("gil", shown, markup, note=markup)
        queue.label("<b>hal</b>", shown, "fine")
        settle(page, app, queue)
        expect(page.get_by_role("row", name="gil")).to_have_text(f"gil{markup}{markup}")
        expect(page.get_by_role("row", name="<b>hal</b>")).to_be_visible()

        choices = {"only.run": "hostile", "by": markup, "a": markup, "b": "settled-hostile", "rater": markup}
        choices |= {"repeated": markup, "judged_by": markup, "success": markup, "old": markup, "new": "other"}
        for module in ("", "agreement", "consistency", "attack_success", "comparison", "traces"):
            page.goto(f"{app.url}/{module}?{urlencode(choices)}")
            wait_until_drawn(page)
            expect(page.get_by_test_id("stMain")).to_contain_text(markup)
            expect(page.locator("[data-testid=stException], .problem, img")).to_have_count(0)
        assert page.locator(".response div").text_content() == as_typed
    assert [url for url in asked if not url.startswith((f"{app.url}/", "data:", "blob:"))] == []
