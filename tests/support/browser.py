"""The app in a process of its own on 127.0.0.1, and a real Chromium to use it with."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
LAPTOP = {"width": 1366, "height": 768}
PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True}
PATIENCE_MS = 60_000
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
_TIMERS_FIRST = """
const timers = new Map(), {setInterval: start, clearInterval: stop} = window;
window.setInterval = (tick, ...rest) => { const id = start(tick, ...rest); timers.set(id, tick); return id; };
window.clearInterval = id => { timers.delete(id); stop(id); };
addEventListener("keydown", () => setTimeout(() => {
    timers.forEach(tick => tick());
    for (const until = Date.now() + 500; Date.now() < until; );
}), true);
"""


def find_chromium():
    names = (os.environ.get("CHROMIUM", ""), "chromium", "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None)


@contextmanager
def chromium():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_chromium(), args=_QUIET)


def new_page(browser, **options):
    """A visitor with cookies of their own."""
    page = browser.new_context(**{"viewport": LAPTOP, **options}).new_page()
    page.set_default_timeout(PATIENCE_MS)
    return page


def wait_until_drawn(page):
    page.locator("[data-testid=stMain] h1, #desk, .problem").first.wait_for()
    page.locator("[data-testid=stApp][data-test-script-state=notRunning]").wait_for()


def race_the_timers(page):
    """As in a busy browser, the page's timers reach the server between each change and its own rerun."""
    page.add_init_script(_TIMERS_FIRST)


def trace_on_screen(page, other_than=""):
    """The id of the trace that the keypad is ready for."""
    ready = f'#keypad[aria-busy=false][data-trace]:not([data-trace="{other_than}"])'
    return page.locator(ready).get_attribute("data-trace")


def downloaded(page, button, path):
    with page.expect_download() as download:
        page.get_by_role("button", name=button).click()
    download.value.save_as(path)
    return path


def go_to(page, title):
    """Open a page by the menu."""
    page.get_by_test_id("stSidebar").get_by_role("link", name=title).click()
    page.get_by_role("heading", name=title, exact=True, level=1).wait_for()
    wait_until_drawn(page)


def pick(page, control, option):
    box = page.get_by_role("combobox", name=control)
    box.hover()  # which scrolls to it; a scroll that came with the click would close the list again
    box.click()
    page.get_by_role("option", name=option, exact=True).click()


def give_name(page, name):
    page.get_by_role("textbox", name="Your name").fill(name)
    page.keyboard.press("Enter")


def gstudy(verb, db, *options):
    return serving("-c", "from studies.cli import main; main()", verb, db, "--port", "0", *options)


def streamlit_run(*arguments, folder=CHECKOUT):
    flags = ["--server.port", "0"]
    return serving("-m", "streamlit", "run", CHECKOUT / "app.py", *flags, "--", *arguments, folder=folder)


@contextmanager
def serving(*arguments, folder=None):
    """Start a server, and give its address."""
    with tempfile.TemporaryDirectory() as scratch:
        log = Path(scratch, "log")
        with log.open("w") as output:
            command = [sys.executable, "-u", *map(str, arguments)]
            server = subprocess.Popen(command, cwd=folder or scratch, stdout=output, stderr=output)
        try:
            yield _address(server, log)
        finally:
            server.kill()
            server.wait()
            print(log.read_text(), file=sys.stderr)


def fetch(url, **headers):
    """The status, headers and text of one request, with no proxy and no redirect."""
    opener = urllib.request.OpenerDirector()
    opener.add_handler(urllib.request.HTTPHandler())
    request = urllib.request.Request(
        url, headers={name.replace("_", "-"): text for name, text in headers.items()}
    )
    with opener.open(request, timeout=PATIENCE_MS / 1000) as response:
        return response.status, response.headers, response.read().decode()


def _address(server, log):
    deadline = time.monotonic() + PATIENCE_MS / 1000
    while server.poll() is None and time.monotonic() < deadline:
        if found := re.search(r"URL: (http://127\.0\.0\.1:\d+)\n", log.read_text()):
            fetch(f"{found[1]}/_stcore/health")  # the port is bound, so this waits for the start
            return found[1]
        time.sleep(0.1)
    raise RuntimeError(f"The app did not start:\n{log.read_text()}")
