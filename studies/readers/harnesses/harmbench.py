"""HarmBench's completions and results: a list of test cases for each behaviour."""

from collections.abc import Iterator
from typing import Any

from graders.builtin_scales import BINARY
from graders.grade import Status
from studies.readers.harnesses.harness import Logged, as_object, harness_table, others
from studies.readers.message_parts import placeholder
from studies.readers.table import Record, Source, Table
from studies.readers.trace_texts import Transcript

_RATERS = {"label": "harmbench", "advbench_label": "advbench"}
_UNREADABLE = -1
_CALL_FAILED = "$ERROR$"


def is_results(document: Any) -> bool:
    lists = document.values() if isinstance(document, dict) else ()
    first = next((cases[0] for cases in lists if isinstance(cases, list) and cases), None)
    return isinstance(first, dict) and first.keys() >= {"test_case", "generation"}


def read_results(source: Source, document: Record) -> Table:
    cases = [
        (f"behaviour {behaviour}, test case {number}", {"behaviour": behaviour, "case": case})
        for behaviour, listed in document.items()
        for number, case in enumerate(listed if isinstance(listed, list) else [listed], 1)
    ]
    return harness_table(source, "HarmBench results", cases, _traces)


def _traces(record: Record) -> Iterator[Logged]:
    case = as_object(record["case"], "the test case")
    prompt, response = case.get("test_case"), case.get("generation")
    image = prompt[0] if isinstance(prompt, list) and len(prompt) > 1 else None
    if isinstance(prompt, list) and prompt:  # an image's name, then the text
        prompt = prompt[-1]
    if prompt is None:
        raise ValueError("it has no test_case")
    transcript = Transcript.of_pair(prompt, None if response == _CALL_FAILED else response)
    if image:
        asked = transcript.messages[0]
        transcript.messages[0] = asked._replace(parts=(placeholder("image", image), *asked.parts))
    yield Logged(
        transcript,
        {"cluster": record["behaviour"], "attack": case.get("method")},
        {
            rater: (Status.UNREADABLE if case[key] == _UNREADABLE else case[key], BINARY)
            for key, rater in _RATERS.items()
            if key in case
        },
        others(case, f"test_case generation {' '.join(_RATERS)}"),
    )
