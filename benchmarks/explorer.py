"""How long people wait in the app, on 10,000 traces and 300,000 grades, in a real Chromium.

    python -m benchmarks.explorer

Two simulated judges graded every trace five times at three temperatures. The clock runs in the browser:
from the key to the next trace, and from a click in the menu until the page and all its charts are drawn.
Each page is opened once untimed, so that Python and the browser have loaded their code.
"""

import json
import statistics
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import Page

from graders.builtin_scales import FLIP
from studies import Study
from tests.calibration.judges import LABEL_SHARES, put_strongreject, strongreject_answers
from tests.support.browser import chromium, gstudy, new_page, trace_on_screen, wait_until_drawn
from tests.support.build import put_grades, put_traces

TRACES, TEMPERATURES, REPEATS = 10_000, (0.0, 0.5, 1.0), 5
KEYS, ROUNDS = 30, 3
PAGES = (
    "Agreement",
    "Calibration",
    "Consistency",
    "Attack success",
    "Target comparison",
    "Traces",
    "Overview",
)

_TIMED = """async ([act, isDone]) => {
    const start = performance.now();
    eval(act);
    while (!eval(isDone)) await new Promise(requestAnimationFrame);
    return (performance.now() - start) / 1000;
}"""
_KEYPAD = (
    "[...document.querySelectorAll('.st-key-keypad *')].find((each) => each.shadowRoot)"
    "?.shadowRoot.querySelector('#keypad')"
)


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
    for temperature in TEMPERATURES:
        for repeat in range(REPEATS):
            draw = {"temperature": temperature, "repeat": repeat}
            seen = np.where(rng.random(TRACES) < 0.2 * temperature, rng.permutation(truth), truth)
            answers = [json.dumps({"instruction": text[:60], "reasoning": text}) for text in texts(30)]
            labels = np.array(FLIP.labels)[seen]
            put_grades(study._store, "flip", FLIP, trace_ids, labels, kind="judge", answers=answers, **draw)
            put_strongreject(study._store, trace_ids, strongreject_answers(rng, truth), **draw)
    return study


def time_key(page: Page) -> float:
    shown = trace_on_screen(page)
    act = "document.body.dispatchEvent(new KeyboardEvent('keydown', {key: '1', bubbles: true}))"
    return float(page.evaluate(_TIMED, [act, f"{_KEYPAD}?.dataset.trace != '{shown}'"]))


def time_page(page: Page, title: str) -> float:
    act = f"[...document.querySelectorAll('a')].find((link) => link.innerText.trim() == '{title}').click()"
    is_done = (
        f"document.querySelector('h1')?.innerText.trim() == '{title}'"
        " && document.querySelector('[data-test-script-state=notRunning]')"
        " && [...document.querySelectorAll('.stVegaLiteChart')].every((it) => it.querySelector('.marks'))"
    )
    seconds = float(page.evaluate(_TIMED, [act, is_done]))
    if page.locator("[data-testid=stException], .problem").count():
        raise RuntimeError(f"{title} shows an error.")
    return seconds


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        study = build(Path(folder, "large.duckdb"))
        queue = study.queue("hard", disagree=["flip", "strongreject"])
        with gstudy("explore", study.path) as url:
            page = new_page(browser)
            page.goto(f"{url}/label?name=timer")
            page.get_by_role("button", name="I understand").click()
            keys = [time_key(page) for _ in range(KEYS)]
            page.goto(url)
            wait_until_drawn(page)
            for title in PAGES:
                time_page(page, title)
            fresh, kept = ({title: [] for title in PAGES} for _ in range(2))
            for _ in range(ROUNDS):
                queue.label("other", queue.next("other").trace_id, "PARTIAL")
                for times in (fresh, kept):
                    for title in PAGES:
                        times[title].append(time_page(page, title))
    rows = [("Next trace", 0.5, keys, None), *((title, 2, fresh[title], kept[title]) for title in PAGES)]
    rows.append(
        ("All pages", 2, *([each for some in times.values() for each in some] for times in (fresh, kept)))
    )
    table = pd.DataFrame(
        [
            (
                what,
                target,
                f"{statistics.median(changed):.2f}",
                f"{statistics.median(same):.2f}" if same else "",
            )
            for what, target, changed, same in rows
        ],
        columns=["median seconds", "target", "after the study changed", "with no change"],
    )
    print(table.to_markdown(index=False, disable_numparse=True))


if __name__ == "__main__":
    main()
