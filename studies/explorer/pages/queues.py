"""How far hand labelling has come, for the study's owner."""

import tempfile
from functools import partial
from pathlib import Path

import pandas as pd
import streamlit as st

from studies.annotation.queues import all_queues
from studies.annotation.steps import Queue
from studies.explorer import figures, plain
from studies.explorer.browser import browse
from studies.explorer.source import Source
from studies.explorer.view import choose


def show(source: Source) -> None:
    queues = {each.name: each for each in all_queues(source.store)}
    if not queues:
        st.title("Queues")
        plain.nothing_yet(
            "There is no queue yet. Put the traces that two raters differ on before people:",
            source.command("queue", "NAME --disagree flip --disagree strongreject"),
        )
        return
    with figures.header("Queues"):
        chosen = queues[choose("Queue", list(queues), "queue_name")]
    progress, traces = chosen.progress(), chosen.to_frame().set_index("trace_id")
    number = list(queues).index(chosen.name) + 1
    told = f'Annotators see it as "Queue {number}". Its final labels are the rater "{chosen.settled}".'
    plain.lines([repr(chosen), told], "notes")
    plain.lines(filter(None, [chosen.settings.caveat]), "caveat")
    if progress.labels:
        plain.table(pd.DataFrame(progress.labels.items(), columns=["annotator", "labels"]), "Labels so far")
        with st.container(horizontal=True):
            for kind in ("CSV", "JSONL", "Parquet"):
                file = f"labels.{kind.lower()}"
                st.download_button(
                    f"Download {kind}", partial(_exported, chosen, file), file, on_click="ignore"
                )
    browse(source, traces.index.tolist(), "In the queue's order", traces)


def _exported(queue: Queue, file: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        return queue.export(Path(folder, file)).read_bytes()
