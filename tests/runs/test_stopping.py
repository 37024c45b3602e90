"""Runs in other processes, which are interrupted and killed."""

import signal
import subprocess
import sys
import threading
import time

import nbformat
import pytest
from nbclient import NotebookClient

from graders import Flip
from tests.support.build import put_traces
from tests.support.loopback import verdict
from tests.support.serving import OPENAI

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="it sends POSIX signals")

ANSWERED = 6


@pytest.fixture
def held(server, store):
    """The server answers six calls and holds the next; `held` is set when it does."""
    put_traces(store, probe_id=list(range(20)))
    reached, release = threading.Event(), threading.Event()

    def answer(call):
        if call.number == ANSWERED:
            reached.set()
            release.wait(120)
        return verdict(call)

    server.answer = answer
    yield reached, release
    release.set()


def test_a_run_stores_as_it_goes_and_once_killed_holds_no_claim(study, server, held):
    reached, _ = held
    command = ["grade", str(study.path), "flip", "-m", OPENAI, "--concurrency", "1"]
    with subprocess.Popen([sys.executable, "-c", "from studies.cli import main; main()", *command]) as run:
        try:
            assert reached.wait(120)
            deadline = time.monotonic() + 60  # a second will do, where the machine is not busy
            while len(study.grades()) < ANSWERED and time.monotonic() < deadline:
                time.sleep(0.5)
        finally:
            run.send_signal(signal.SIGKILL)
    assert study.grade([Flip(OPENAI)]).calls == 20 - ANSWERED


def test_in_a_notebook_an_interrupt_stores_every_answer_and_the_cell_resumes(study, server, held):
    reached, release = held
    grade = f"study.grade([Flip({OPENAI!r})], concurrency=1)"
    sources = [
        f"from graders import Flip\nfrom studies import Study\nstudy = Study({str(study.path)!r})",
        grade,
    ]
    cells = [nbformat.v4.new_code_cell(source) for source in (*sources, "len(study.grades())", grade)]
    client = NotebookClient(nbformat.v4.new_notebook(cells=cells), allow_errors=True, startup_timeout=120)
    show = client.output

    def output(outputs, message, *rest):
        if "Stopping" in message["content"].get("text", ""):
            release.set()
        return show(outputs, message, *rest)

    def interrupt():
        if reached.wait(120):
            client.km.provisioner.process.send_signal(signal.SIGINT)

    client.output = output
    threading.Thread(target=interrupt, daemon=True).start()
    opened, stopped, counted, resumed = (cell.outputs for cell in client.execute().cells)
    assert not opened
    assert stopped[-1]["ename"] == "KeyboardInterrupt"
    assert counted[-1]["data"]["text/plain"] == str(ANSWERED + 1)  # the call under way was waited for
    assert resumed[-1]["data"]["text/plain"].startswith("13 new grades in 13 calls")
    assert len(server.calls) == 20
