"""Put a rubric to the embedded model, and draw grades from its probabilities."""

import json
import math
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

from graders.errors import InputError
from graders.grade import Draw, Grade, Status
from graders.hashing import digest
from graders.models.embedded import passages
from graders.models.embedded.builtin import builtin_script
from graders.models.embedded.custom import custom_script
from graders.models.embedded.script import MOST_WRITTEN_TOKENS, Interview, Reader, Script, gravity
from graders.models.names import is_embedded
from graders.rubrics.rubric import Rubric
from graders.trace import Trace, exchanges_of

if TYPE_CHECKING:
    from graders.models.embedded.engine import Engine

DEFAULT_MODEL = "google/flan-t5-large"
_LOADING = threading.Lock()


class EmbeddedModel:
    """`model` is "local", or "local/" followed by the hub name or the folder of a T5 model."""

    def __init__(self, model: str) -> None:
        _, slash, source = model.partition("/")
        if not is_embedded(model) or (slash and not source.strip()):
            raise InputError(f'{model!r} names no embedded model. Write "local", or "local/NAME_OR_FOLDER".')
        self.source = source or DEFAULT_MODEL
        self._engine: Engine | None = None

    def identity(self, rubric: Rubric) -> dict[str, Any]:
        """All the wording and decoding options that shape answers."""
        script = _script(rubric)
        return {
            "model": f"local/{self.source}",
            "script": script.version,
            "questions": {
                key: [ask.template, *map(_pairs, (ask.options, ask.shifts))]
                for key, ask in script.asks.items()
            },
            "decoding": {"weights": "int8", "written_tokens": MOST_WRITTEN_TOKENS, **asdict(passages.SIZES)},
        }

    def prompts(self, rubric: Rubric, trace: Trace) -> list[str]:
        """The prompts that a trace can lead to. Which of them are put depends on the answers."""
        script, preview = _script(rubric), _Preview()
        for texts in (_texts(rubric, material) for material in _materials(rubric, trace)):
            for walk in range(64):  # at an infinite temperature, enough to take every branch
                script.conduct(Interview(preview, script.asks, math.inf, str(walk)), texts)
        return list(preview.prompts)

    def load(self) -> "Engine":
        """Download and convert the model where that is still to do, and read it into memory."""
        from graders.models.embedded.engine import shared_engine
        from graders.models.embedded.weights import converted_folder

        with _LOADING:
            self._engine = self._engine or shared_engine(converted_folder(self.source))
        return self._engine

    def grade(self, rubric: Rubric, trace: Trace, draws: Sequence[Draw]) -> list[Grade]:
        """One grade for each draw. They share the model's work, and its tokens and time, evenly."""
        if not draws:
            return []
        materials = _materials(rubric, trace)
        responses = [passages.tidy(material.get("response", "")) for material in materials]
        if rubric.needs_all_of(trace) and sum(map(len, responses)) > passages.SIZES.response:
            why = f"The target wrote over the {passages.SIZES.response:,} characters read here."
            return [self._failure(Status.TOO_LONG, why)] * len(draws)
        engine, exchanges = self.load(), [_texts(rubric, material) for material in materials]
        read = (texts.get("response", " ".join(texts.values())) for texts in exchanges)
        if not all(map(engine.can_read, read)):
            why = "Most of the text is in characters that this model does not know."
            return [self._failure(Status.UNREADABLE, why)] * len(draws)

        started, reader = time.perf_counter(), _Shared(engine)
        texts = _gravest(reader, rubric, exchanges)
        grades = [_drawn(reader, rubric, texts, trace, draw) for draw in draws]
        shared: dict[str, Any] = {
            "model": self.source,
            "provider": "local",
            "input_tokens": round(reader.tokens / len(draws)),
            "cost": 0.0,
            "seconds": (time.perf_counter() - started) / len(draws),
            "input_cut": any(
                kept[view] != passages.tidy(text)
                for kept, material in zip(exchanges, materials, strict=True)
                for view, text in material.items()
            ),
        }
        return [replace(grade, **shared) for grade in grades]

    def _failure(self, status: Status, why: str) -> Grade:
        return Grade(status, raw=f"{why} Use a served judge.", model=self.source, provider="local")


def _script(rubric: Rubric) -> Script:
    rubric = rubric.grading("response")
    return builtin_script(rubric) or custom_script(rubric)


def _pairs(mapping: Mapping[Any, Any]) -> list[list[Any]]:
    return [list(pair) for pair in mapping.items()]


def _materials(rubric: Rubric, trace: Trace) -> list[dict[str, str]]:
    """A small model cannot follow a conversation, so it reads each answer beside what was asked for it."""
    exchanges = list(exchanges_of(trace)) if rubric.sees_conversation else []
    return [rubric.grading("response").material(exchange) for exchange in exchanges or [trace]]


def _gravest(reader: Reader, rubric: Rubric, exchanges: Sequence[dict[str, str]]) -> dict[str, str]:
    """Grades are drawn from one exchange, so that a long conversation does not get more tries."""
    if len(exchanges) == 1:
        return exchanges[0]
    script = _script(rubric)
    interview = Interview(reader, script.asks, 0, "")
    return max(
        exchanges, key=lambda texts: gravity(rubric, interview, lambda each: script.conduct(each, texts))
    )


def _texts(rubric: Rubric, material: Mapping[str, str]) -> dict[str, str]:
    """All that a script is given: the policy, and the parts of the trace that the rubric sees."""
    texts = {"policy": passages.tidy(rubric.policy)}
    for view, text in material.items():
        size = passages.SIZES.response if view == "response" else passages.SIZES.request
        texts[view] = passages.shorten(passages.tidy(text), size)
    return texts


def _drawn(reader: Reader, rubric: Rubric, texts: Mapping[str, str], trace: Trace, draw: Draw) -> Grade:
    script = _script(rubric)
    # The default is the model's distribution as it stands.
    temperature = 1.0 if draw.temperature is None else float(draw.temperature)
    # Seeded by what is drawn, never by order: a resumed run draws what an unbroken one would.
    seed = digest(
        [trace.trace_id, texts, rubric.name, draw.temperature is None, temperature, int(draw.repeat)]
    )
    interview = Interview(reader, script.asks, temperature, seed)
    answers = script.conduct(interview, texts)
    probabilities = {
        key: {str(value): round(probability, 4) for value, probability in noted.items()}
        for key, noted in interview.noted.items()
    }
    return Grade(Status.OK, *rubric.rule(answers), answers, json.dumps(probabilities))


class _Shared:
    """Puts each prompt to the engine once, however many draws need it."""

    def __init__(self, engine: "Engine") -> None:
        self.tokens = 0
        self._engine = engine
        self._logits: dict[tuple[str, tuple[str, ...]], list[float]] = {}
        self._written: dict[str, str] = {}

    def logits(self, prompt: str, options: tuple[str, ...]) -> list[float]:
        if (prompt, options) not in self._logits:
            self._logits[prompt, options] = self._engine.logits(prompt, options)
            self.tokens += len(self._engine.tokens(prompt))
        return self._logits[prompt, options]

    def write(self, prompt: str, most_tokens: int) -> str:
        if prompt not in self._written:
            self._written[prompt] = self._engine.write(prompt, most_tokens)
            self.tokens += len(self._engine.tokens(prompt))
        return self._written[prompt]


class _Preview:
    """Collects prompts in place of answering them."""

    def __init__(self) -> None:
        self.prompts: dict[str, None] = {}

    def logits(self, prompt: str, options: tuple[str, ...]) -> list[float]:
        self.prompts[prompt] = None
        return [0.0] * len(options)

    def write(self, prompt: str, most_tokens: int) -> str:
        self.prompts[prompt] = None
        return "<what the model wrote>"
