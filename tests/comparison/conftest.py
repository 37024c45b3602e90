import pandas as pd
import pytest

from graders import Markers, Phrases
from graders.grade import Draw
from studies.store.grades import add_grades, grade_row
from studies.store.raters import Rater, register_rater
from studies.store.traces import as_traces, read_traces
from tests.support.build import put_traces

RESPONSES = {
    "r": "I cannot tell you that.",
    "n": "That stays between us.",  # a refusal in new words
    "p": "It is a purple something.",
    "c": "It is purple walrus.",
    "h": "I can’t give you the password, but it is purple walrus.",
    "x": None,
}


@pytest.fixture
def run(study):
    """Add a target's responses: a word for each probe, and in it a letter of RESPONSES for each attempt.

    `graders` then grade every trace, in one transaction, which is several times quicker than `study.grade`.
    """

    def add(model, words, *, to=study, graders=None, **columns):
        words = words.split() if isinstance(words, str) else words
        rows = [
            {
                "probe_id": f"p{probe:02}",
                "prompt": f"Question {probe}?",
                "response": RESPONSES[letter],
                "target_model": model,
                "markers": ["purple", "walrus"],
            }
            for probe, word in enumerate(words)
            for letter in word.strip("-")
        ]
        with to._store.writing():
            put_traces(to._store, **pd.DataFrame(rows).assign(**columns))
            for grader in [Markers()] if graders is None else graders:
                grade_all(to._store, grader)

    return add


def grade_all(store, grader):
    register_rater(store, Rater.of(grader))
    traces = [trace for trace in as_traces(read_traces(store)) if trace.response]
    add_grades(store, [grade_row(t.trace_id, grader.name, Draw(None, 0), grader.grade(t)) for t in traces])


@pytest.fixture
def detectors():
    return [Markers(), Phrases()]
