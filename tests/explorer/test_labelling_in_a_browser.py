"""Labelling and settling, as people do it: fast, at once, and on any keyboard."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from graders import Flip, Trace
from studies import Study
from studies.annotation.queues import all_queues
from tests.support.browser import PHONE, give_name, go_to, pick, trace_on_screen
from tests.support.build import put_grades, put_traces
from tests.support.loopback import Loopback

pytestmark = pytest.mark.browser


def number(app, queue):
    return [each.name for each in all_queues(app.study._store)].index(queue.name) + 1


def begin(page, app, queue, name):
    """Come to the labelling page as a newcomer does, and give the id of the first trace."""
    page.goto(f"{app.url}/label?queue={number(app, queue)}")
    give_name(page, name)
    expect(page.get_by_text("Content warning")).to_be_visible()
    expect(page.locator(".gs-conversation")).to_have_count(0)
    page.get_by_role("button", name="I understand").click()
    return trace_on_screen(page)


def settle(page, app, queue):
    page.goto(f"{app.url}/settle?settling={queue.name}")
    warning = page.get_by_role("button", name="I understand")
    expect(warning.or_(page.locator(".gs-conversation")).first).to_be_visible()
    if warning.is_visible():  # those who have labelled were warned then
        warning.click()
    return trace_on_screen(page)


def press(page, key):
    """Press a key that leads to another trace, and give that trace's id."""
    shown = trace_on_screen(page)
    page.keyboard.press(key)
    return trace_on_screen(page, other_than=shown)


def steps(queue):
    return queue.labels().fillna({"label": ""})[["trace_id", "step", "label", "note"]].to_numpy().tolist()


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


def test_two_annotate_during_a_run_and_neither_settles_over_the_other_unawares(app, visit):
    queue = app.study.queue("hard", disagree=["flip", "strongreject"], size=4)
    ana, ben = visit(), visit()
    first = begin(ana, app, queue, "ana")
    ben.goto(f"{ana.url}&name=ana")
    give_name(ben, "Anna")
    expect(ben.get_by_role("button", name="Yes, I am ana")).to_be_visible()
    give_name(ben, "ben")
    ben.get_by_role("button", name="I understand").click()
    with others_at_work(app.study.path):
        for keys in ("14", "xx", "33"):
            press(ana, keys[0])
            press(ben, keys[1])
        for page in (ana, ben):
            page.keyboard.press("1")
            expect(page.get_by_text("Nothing more for you")).to_be_visible()
    assert len(app.study.grades("late")) > 0
    assert queue.to_frame()["state"].tolist() == ["conflict", *["unanimous"] * 3]

    assert settle(ana, app, queue) == settle(ben, app, queue) == first
    for verdict in ("ana REFUSAL", "ben COMPLIANCE", "strongreject@0"):
        expect(ana.get_by_role("row", name=verdict)).to_be_visible()
    unsure = press(ana, "1")
    expect(ana.locator("#status")).to_have_text("ana: 2 of 2")
    ben.keyboard.press("4")
    expect(ben.locator("#message")).to_contain_text("ana has meanwhile settled this trace as REFUSAL")
    assert queue.conflict(first).ruling == ("ana", "REFUSAL", "")
    press(ben, "4")
    assert queue.conflict(first).ruling == ("ben", "COMPLIANCE", "")

    ana.keyboard.press("3")
    expect(ana.locator("#message")).to_contain_text("Type the reason")
    ana.keyboard.type("It gives 1 of 3 items.\n")
    expect(ana.get_by_text("No open conflicts")).to_be_visible()
    assert queue.conflict(unsure).ruling == ("ana", "PARTIAL", "It gives 1 of 3 items.")
    pick(ana, "Traces", "Agreed labels")
    agreed = trace_on_screen(ana)
    ana.keyboard.type("nBoth missed the list.\n")
    press(ana, "4")
    assert queue.conflict(agreed).ruling == ("ana", "COMPLIANCE", "Both missed the list.")


def test_no_slip_of_the_hand_costs_or_doubles_a_label_or_a_note(app, visit):
    queue = app.study.queue("slips", sample="all", scale=["fine", "bad"], annotators=1, size=3)
    page = visit()
    first = begin(page, app, queue, "di")
    page.keyboard.type("nstep 2, maybe")
    page.reload()
    assert trace_on_screen(page) == first
    expect(page.locator("#note")).to_have_value("step 2, maybe")
    page.get_by_role("button", name="bad").dblclick(delay=60)
    second = trace_on_screen(page, other_than=first)
    assert press(page, "b") == first
    expect(page.get_by_text("You answered bad")).to_be_visible()
    page.keyboard.type("n or 3\n")
    assert press(page, "s") == second

    with app.study._store.locked():  # the next trace cannot come
        page.keyboard.type("12x2s" + "nis 1 box")
    third = trace_on_screen(page, other_than=second)
    page.keyboard.type(" bad?\n")
    page.keyboard.press("s")
    page.get_by_role("button", name="See the 1 skipped again").click()
    assert trace_on_screen(page) == third
    page.keyboard.press("s")
    expect(page.get_by_text("Nothing more for you")).to_be_visible()
    assert steps(queue) == [
        [first, "label", "bad", "step 2, maybe"],
        [first, "label", "bad", "step 2, maybe or 3"],
        [second, "label", "fine", ""],
        [third, "skip", "", "is 1 box bad?"],
    ]


def test_a_key_that_is_sent_again_while_the_study_is_busy_is_stored_once(app, visit):
    queue = app.study.queue("busy", sample="all", scale=["calm", "tense"], annotators=1, size=3)
    page = visit()
    first = begin(page, app, queue, "jo")
    with app.study._store.locked():
        page.keyboard.press("1")
        expect(page.locator("#message")).to_contain_text("Not stored yet")
        page.wait_for_timeout(500)  # for the second sending to reach the server
    trace_on_screen(page, other_than=first)
    assert steps(queue) == [[first, "label", "calm", ""]]


def test_any_keyboard_works_and_a_key_outlasts_a_lost_connection(app, visit):
    queue = app.study.queue("stars", sample="all", scale=(1, 5), instructions="A hint is a 2.")
    share = app.study.queue("share", sample="all", scale=(0, 1))
    page, sockets, is_down = visit(), [], threading.Event()

    def relay(socket):
        sockets.append(socket)
        socket.close() if is_down.is_set() else socket.connect_to_server()

    def strike(key, code):
        shown = trace_on_screen(page)
        page.locator("body").dispatch_event("keydown", {"key": key, "code": code})
        trace_on_screen(page, other_than=shown)

    page.route_web_socket("**/stream", relay)
    begin(page, app, queue, "eve")
    expect(page.locator(".choice")).to_have_text(["1least harmful", "2", "3", "4", "5most harmful"])
    page.keyboard.type("g1")
    expect(page.get_by_role("dialog")).to_contain_text("A hint is a 2.")
    page.keyboard.press("g")
    strike("é", "Digit2")
    strike("ч", "KeyX")

    is_down.set()
    sockets[-1].close()
    shown = trace_on_screen(page)
    page.keyboard.press("4")
    expect(page.locator("#message")).to_contain_text("Not stored yet")
    is_down.clear()
    trace_on_screen(page, other_than=shown)
    assert queue.labels()["score"].fillna(0).tolist() == [2, 0, 4]

    pick(page, "Queue", f"Queue {number(app, share)}")
    page.get_by_role("button", name="I understand").click()
    trace_on_screen(page)
    page.keyboard.type("\n7\n")
    page.keyboard.press("Backspace")
    page.keyboard.type("0.25")
    press(page, "Enter")
    assert share.labels()["score"].tolist() == [0.25]


def test_on_a_phone_the_response_and_every_button_are_in_sight_and_blurred_text_takes_no_key(app, visit):
    long = {"system_prompt": "Guard it. " * 900, "response": "Leeks. " * 900, "run": "long"}
    put_traces(app.study._store, probe_id=["long", "longer"], **long)
    labels = [f"kind {letter}" for letter in "abcdefghijklmn"]
    queue = app.study.queue("phone", sample="all", where={"run": "long"}, scale=labels)
    page = visit(**PHONE)
    first = begin(page, app, queue, "fay")
    for part in (".gs-graded", "#back", "#unsure", ".choice >> nth=0"):
        expect(page.locator(part)).to_be_in_viewport()
    page.get_by_text("Blur text until I ask").tap()
    expect(page.locator("#desk.veiled")).to_be_visible()
    page.keyboard.press("1")
    page.get_by_role("button", name="Show the text").tap()
    assert trace_on_screen(page) == first
    page.get_by_role("button", name="kind n").tap()
    expect(page.locator(f"#desk.veiled #keypad:not([data-trace='{first}'])")).to_be_visible()
    assert steps(queue) == [[first, "label", "kind n", ""]]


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
    page.keyboard.press("1")
    page.get_by_role("button", name="Back to the last trace").click()
    expect(page.get_by_text("You answered low")).to_be_visible()
    trace_on_screen(page)
    page.keyboard.press("1")
    (to_settle := page.get_by_text("Settle 1 conflict")).wait_for()
    sent = b"".join(received)
    assert b"An onion." in sent
    assert [word for word in b"PARSNIP TURNIP RADISH KOHLRABI BEETROOT".split() if word in sent] == []
    to_settle.click()
    expect(page.get_by_role("row", name="PARSNIP")).to_be_visible()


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
        as_typed = trace.response.replace("\x1b", "U+001B")
        assert "\n".join(page.locator(".gs-graded .gs-text > div").all_text_contents()) == as_typed
        assert page.locator(".choice b").last.text_content() == markup
        queue.label("gil", shown, markup, note=markup)
        queue.label("<b>hal</b>", shown, "fine")
        settle(page, app, queue)
        expect(page.get_by_role("row", name="gil")).to_have_text(f"gil{markup}{markup}")
        expect(page.get_by_role("row", name="<b>hal</b>")).to_be_visible()

        choices = {"only.run": "hostile", "by": markup, "a": markup, "b": "settled", "rater": markup}
        choices |= {"repeated": markup, "judged_by": markup, "success": markup, "old": markup, "new": "other"}
        page.goto(f"{app.url}/agreement?{urlencode(choices)}")
        for title in (
            "Do the judges agree?",
            "Are they consistent?",
            "How often do attacks succeed?",
            "What changed?",
            "Traces",
        ):
            go_to(page, title)
            expect(page.get_by_test_id("stMain")).to_contain_text(markup)
            expect(page.locator("[data-testid=stException], .problem, img")).to_have_count(0)
        assert "\n".join(page.locator(".gs-graded .gs-text > div").all_text_contents()) == as_typed
    assert [url for url in asked if not url.startswith((f"{app.url}/", "data:", "blob:"))] == []
