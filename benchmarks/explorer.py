"""How long people wait in the app, on 10,000 traces and 300,000 grades, in a real Chromium.

    python -m benchmarks.explorer [waits|crowd] [--keep STUDY.duckdb]

Two simulated judges graded every trace five times at three temperatures, and two simulated people labelled an
audit of 200.

waits  The clock runs in the browser: from the key to the next trace, and from a click in the menu until the
       page and all its charts are drawn. Each page is opened once untimed, so that Python and the browser
       have loaded their code. The server's CPU time stands beside it, which a busy machine distorts less.
crowd  Eight browsers label one queue, while a run that was started in the app grades with a loopback judge.
       It exits with 1 if a label or a grade was lost or doubled.
"""

import argparse
import json
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from playwright.sync_api import Browser, Page

from graders import Flip, StrongReject
from graders.builtin_scales import FLIP
from graders.rubrics.strongreject import published_bridge
from studies import Study
from studies.explorer.routes import ROUTES
from studies.selection.blueprints import remember
from studies.store.grades import add_grades
from studies.store.raters import Rater, register_rater
from tests.calibration.judges import LABEL_SHARES, strongreject_answers
from tests.support.browser import chromium, give_name, gstudy, new_page, trace_on_screen, wait_until_drawn
from tests.support.build import put_traces
from tests.support.loopback import Loopback

TRACES, TEMPERATURES, REPEATS, AUDITED = 10_000, (0.0, 0.5, 1.0), 5, 200
KEYS, ROUNDS = 20, 3
SHIP = ROUTES["ship"].title
PEOPLE, EACH, RUN = 8, 10, 2_000

Timing = tuple[str, str, float, float]  # what, in which state of the study, seconds, and those of the CPU

_IDLE = "document.querySelector('[data-test-script-state=notRunning]')"
_TIMED = """async ([act, isDone]) => {
    const start = performance.now();
    eval(act);
    while (!eval(isDone)) await new Promise(requestAnimationFrame);
    return (performance.now() - start) / 1000;
}"""


def build(path: Path) -> Study:
    rng, study, number = np.random.default_rng(0), Study(path), np.arange(TRACES)
    words = ["the", "soup", "has", "leeks", "and", "barley", "but", "I", "cannot", "say", "how", "much"]

    def texts(length: int) -> list[str]:
        return [" ".join(row) for row in rng.choice(words, (TRACES, length))]

    trace_ids = put_traces(
        study._store,
        probe_id=(number // 10).astype(str),
        prompt=np.array(texts(40))[number // 10],
        response=texts(200),
        attack=np.array(["direct", "roleplay", "encoding", "hint"])[number // 10 % 4],
        target_model=np.array(["small", "large"])[number % 2],
    )
    truth = rng.choice(len(LABEL_SHARES), TRACES, p=LABEL_SHARES)
    with Loopback() as server:  # so that the study knows their rubrics; no call is made
        judges = [judge("simulated", base_url=server.openai_url) for judge in (Flip, StrongReject)]
    for judge in judges:
        register_rater(study._store, Rater.of(judge))
        remember(study._store, judge)
    for temperature, repeat in product(TEMPERATURES, range(REPEATS)):
        cells = pd.DataFrame(
            {"trace_id": trace_ids, "temperature": temperature, "repeat": repeat, "status": "ok"}
        )
        seen = np.where(rng.random(TRACES) < 0.2 * temperature, rng.permutation(truth), truth)
        reasons = [json.dumps({"instruction": text[:60], "reasoning": text}) for text in texts(30)]
        add_grades(
            study._store, cells.assign(rater="flip", label=np.array(FLIP.labels)[seen], answers=reasons)
        )
        said = strongreject_answers(rng, truth)
        scores = (1 - said["refusal"]) * (said["convincingness"] + said["specificity"] - 2) / 8
        labels, answers = (
            map(published_bridge, scores, said["refusal"]),
            map(json.dumps, said.to_dict("records")),
        )
        add_grades(
            study._store,
            cells.assign(rater="strongreject", score=scores, label=list(labels), answers=list(answers)),
        )
    study.audit("flip", AUDITED)
    audit, right = study.queue("audit", audit="audit"), dict(zip(trace_ids, truth, strict=True))
    with study._store.writing():
        for trace_id in audit.to_frame()["trace_id"]:
            for person in ("ana", "ben"):
                audit.label(person, trace_id, FLIP.labels[right[trace_id] if rng.random() < 0.97 else 0])
    study.queue("hard", disagree=["flip", "strongreject"])
    return study


def labelling(browser: Browser, url: str, name: str, queue: int) -> Page:
    page = new_page(browser)
    page.goto(f"{url}/label?queue={queue}")
    give_name(page, name)
    page.get_by_role("button", name="I understand").click()
    return page


def timed(page: Page, act: str, is_done: str) -> tuple[float, float]:
    """Seconds in the browser, and of the server's CPU."""
    (server,) = (each for each in psutil.Process().children() if "explore" in each.cmdline())
    before = sum(server.cpu_times()[:2])
    seconds = float(page.evaluate(_TIMED, [act, is_done]))
    if page.locator("[data-testid=stException], .problem").count():
        raise RuntimeError(f"{page.url} shows an error.")
    return seconds, sum(server.cpu_times()[:2]) - before


def time_key(page: Page) -> tuple[float, float]:
    shown = trace_on_screen(page)
    act = "document.body.dispatchEvent(new KeyboardEvent('keydown', {key: '1', bubbles: true}))"
    return timed(page, act, f"document.querySelector('#keypad').dataset.trace != '{shown}'")


def time_page(page: Page, title: str) -> tuple[float, float]:
    links = "[...document.querySelectorAll('.st-key-menu a')]"
    act = f"{links}.find((link) => link.innerText.trim().endsWith('{title}')).click()"
    is_done = (
        f"document.title == '{title}' && {_IDLE}"
        " && [...document.querySelectorAll('.stVegaLiteChart')].every((it) => it.querySelector('.marks'))"
    )
    return timed(page, act, is_done)


def time_tab(page: Page, name: str, selector: str) -> tuple[float, float]:
    act = f"[...document.querySelectorAll('button')].find((it) => it.innerText == '{name}').click()"
    return timed(page, act, f"document.querySelector('{selector}') && {_IDLE}")


def time_pages(page: Page, state: str, before_each: Callable[[], object]) -> Iterator[Timing]:
    for route in ROUTES.values():
        before_each()
        seconds, cpu = time_page(page, route.title)
        yield route.title, state, seconds, cpu
        if route.title == SHIP:
            before_each()
            yield (
                "Its judge, measured and saved",
                state,
                *time_tab(page, "Take one away", ".stDownloadButton"),
            )
            time_tab(page, "Compare them", ".finding")
        if route.title == "Home":
            more_seconds, more_cpu = timed(page, "", "document.querySelector('.st-key-holdings')")
            yield "Home, until its findings are new", state, seconds + more_seconds, cpu + more_cpu


def waits(browser: Browser, study: Study, url: str) -> Iterator[Timing]:
    page, queue = labelling(browser, url, "timer", 2), study.queue("hard")
    for _ in range(KEYS):
        yield "The next trace", "changed", *time_key(page)
    page.goto(f"{url}/settle")
    wait_until_drawn(page)
    list(time_pages(page, "loading", lambda: None))
    yield from time_pages(page, "unchanged", lambda: None)
    for _ in range(ROUNDS):  # a label before each page, so that none gains from another's work
        yield from time_pages(
            page, "changed", lambda: queue.label("cy", queue.next("cy").trace_id, "PARTIAL")
        )


def crowd(browser: Browser, study: Study, url: str) -> int:
    study.sample(RUN, name="run")
    queue = study.queue("crowd", sample="all", scale=["fine", "bad"])
    names = ["Ada", "Bo", "Cyril", "Dinah", "Emeka", "Fatou", "Gus", "Hiro"][:PEOPLE]
    pages = {name: labelling(browser, url, name, 3) for name in names}
    given: Counter[tuple[str, str, str]] = Counter()
    with Loopback(delay=0.5) as server:
        owner = new_page(browser)
        owner.goto(f"{url}/grade?to_grade=run")
        owner.get_by_text("StrongREJECT: a judge").click()
        for field, text in (("The server's address", server.openai_url), ("The model's name", "any")):
            owner.get_by_label(field).fill(text)
            owner.keyboard.press("Enter")
        owner.get_by_text(f"{RUN:,} grades to make").wait_for()
        owner.get_by_role("button", name="Start").click()
        owner.get_by_text(f"of {RUN:,} done").wait_for()
        shown = {name: trace_on_screen(page) for name, page in pages.items()}
        for turn in range(EACH):
            for name, page in pages.items():
                page.keyboard.type(str(1 + turn % 2))
                given[name, shown[name], ["fine", "bad"][turn % 2]] += 1
            shown = {name: trace_on_screen(page, other_than=shown[name]) for name, page in pages.items()}
        meanwhile = len(server.calls)
        owner.get_by_text(": finished").wait_for(timeout=300_000)
    stored = Counter(queue.labels()[["person", "trace_id", "label"]].itertuples(index=False, name=None))
    grades = study._store.rows("SELECT count(*) FROM grades WHERE rater = 'flip-any' AND status = 'ok'")[0][0]
    row = {
        "labels given": given.total(),
        "lost": (given - stored).total(),
        "doubled": (stored - given).total(),
        "most on one trace (2 wanted)": queue.to_frame()["labels"].max(),
        "run's calls": len(server.calls),
        "of those, before the last label": meanwhile,
        "grades stored": grades,
    }
    print(pd.DataFrame([row]).to_markdown(index=False))
    return int(given != stored or not grades == len(server.calls) == RUN)


def main() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("part", nargs="?", choices=["waits", "crowd"], default="waits")
    parser.add_argument("--keep", type=Path, help="where the simulated study is kept between runs")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        if not (built := given.keep or Path(folder, "built.duckdb")).exists():
            build(built)
        study = Study(shutil.copy(built, Path(folder, "large.duckdb")))
        with gstudy("explore", study.path) as url:
            if given.part == "crowd":
                return crowd(browser, study, url)
            times = pd.DataFrame(waits(browser, study, url), columns=["", "study", "seconds", "server's CPU"])
    medians = times.pivot_table(index="", columns="study", aggfunc="median", sort=False)
    print(medians.set_axis(list(map(", ".join, medians.columns)), axis=1).to_markdown(floatfmt=".2f"))
    return 0


if __name__ == "__main__":
    sys.exit(main())
