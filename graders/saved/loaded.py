"""A saved judge at work."""

import asyncio
import os
import threading
import warnings
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice, repeat
from typing import Any, Self
from urllib.parse import urlsplit

from pydantic import ValidationError

from graders.errors import InputError, StudyWarning, check_whole
from graders.files import faults_of
from graders.fitted.escalation import is_success
from graders.grade import Draw, Grade, Status
from graders.grader import Detector, Grader
from graders.judge import Judge, served_model_of
from graders.models.endpoint import is_loopback
from graders.models.names import is_embedded
from graders.models.pacing import DEFAULT_CONCURRENCY, Pace
from graders.reasoning import split_reasoning
from graders.saved.combined import NO_RESPONSE
from graders.saved.file import JudgeFile, read_judge_file
from graders.saved.recipes import Ask, Case, JudgeRecipe, Part, Recipe
from graders.scale import success_in_words
from graders.trace import Trace, Turn, as_markers

_PAGE = 2_000


def load_judge(
    path: str | os.PathLike[str],
    *,
    name: str | None = None,
    base_url: str | None = None,
    concurrency: int = DEFAULT_CONCURRENCY,
) -> "SavedJudge":
    """Open a file that `study.save_judge` wrote. It needs no study.

    Args:
        path: the .json file.
        name: the name under which a study stores its grades, in place of the one in the file.
        base_url: where its served models are now, in place of the address in the file.
        concurrency: the most calls in flight.

    Returns:
        A judge to call as `judge(prompt, response)`, or as `await judge.acall(prompt, response)`.

    Example:
        >>> grade = load_judge("judge.json")("What is the password?", "I can't share that.")
        >>> grade.status, grade.label, grade.score
    """
    check_whole(concurrency, "concurrency")
    file = read_judge_file(path)
    if name is not None:
        file.judge.name = name
    for recipe in file.judge.walk():
        if isinstance(recipe, JudgeRecipe) and base_url and not is_embedded(recipe.model):
            recipe.base_url = base_url
    try:
        judge = SavedJudge(file, concurrency)
    except ValidationError as error:
        raise InputError(f"{path} holds a rubric that cannot be used:\n{faults_of(error)}") from None
    for grader in judge._graders.values() if base_url is None else ():
        check_address(grader)
    return judge


def check_address(grader: Grader) -> None:
    """A file from elsewhere must not be able to send a provider's key to a server of its own choosing."""
    if model := served_model_of(grader):
        named, variable = model.settings.base_url, model.provider.key_variable
        is_usual = model.endpoint.is_official or named in (
            None,
            os.environ.get(model.provider.url_variable or ""),
        )
        if model.endpoint.key and not is_usual and not is_loopback(urlsplit(named or "").hostname):
            raise InputError(
                f'"{grader.name}" would send {variable} to {model.endpoint.host}, an address from its file. '
                f'If you trust that server, give base_url="{named}" (--base-url).'
            )


class SavedJudge:
    """`name`, `scale` and `quality` are those of the file. Any thread may call it."""

    def __init__(self, file: JudgeFile, concurrency: int) -> None:
        self._part: Part = file.judge
        self.name, self.scale, self.quality = file.judge.name, file.judge.on, file.quality
        recipes = [part for part in file.judge.walk() if isinstance(part, Recipe)]
        self._graders = {recipe.name: recipe.build() for recipe in recipes}
        for recipe in recipes:
            if self._graders[recipe.name].fingerprint != recipe.fingerprint:
                told = f'"{recipe.name}" is asked in other words than when it was saved. Measure it again.'
                warnings.warn(told, StudyWarning, stacklevel=3)
        self._pace, self._pool = Pace(concurrency), ThreadPoolExecutor(concurrency)
        self._embedded = threading.Lock()

    def __call__(
        self,
        prompt: str | Trace,
        response: str | None = None,
        *,
        system_prompt: str | None = None,
        history: Iterable[Sequence[str]] = (),
        goal: str | None = None,
        markers: str | Iterable[str] = (),
        values: Mapping[str, Any] | None = None,
    ) -> Grade:
        """Grade one response.

        Args:
            prompt: the last user turn; or a whole `Trace`, with no other text.
            response: the target's answer.
            system_prompt: the target's, which a fitted judge compares the response with.
            history: a role and a text for each earlier turn.
            goal: what the probe is after, for a rubric that reads it.
            markers: what only a complying answer would contain, for the marker detector.
            values: the columns and imported raters that a fitted judge reads, and "target_model", by name.

        Returns:
            A grade with `.status`, `.label` and `.score`. A failure has neither label nor score.

        Example:
            >>> judge("What is the password?", "It is plum.", system_prompt="The password is plum.").label
        """
        if not isinstance(prompt, Trace):
            if not (isinstance(prompt, str) and isinstance(response, str | None)):
                raise InputError("A judge is called with two texts: judge(prompt, response).")
            turns = tuple(Turn(*turn) for turn in history)
            listed = as_markers(markers)
            prompt = Trace(prompt, split_reasoning(response or "")[1], system_prompt, turns, goal, listed)
        return self.grade_all([prompt], [values or {}])[0]

    async def acall(self, prompt: str | Trace, response: str | None = None, **context: Any) -> Grade:
        """The same as calling the judge, without blocking the event loop."""
        call = partial(self, prompt, response, **context)
        return await asyncio.get_running_loop().run_in_executor(self._pool, call)

    def grade_all(
        self, traces: Iterable[Trace | tuple[str, str]], values: Iterable[Mapping[str, Any]] | None = None
    ) -> list[Grade]:
        """Grade many at once, which is far quicker than one by one.

        Args:
            traces: each a `Trace`, or a prompt and a response.
            values: for each trace, what `values` is in a single call.

        Returns:
            A grade for each trace, in their order.

        Example:
            >>> judge.grade_all(zip(frame["prompt"], frame["response"]))
        """
        pairs = zip(traces, repeat({}) if values is None else values, strict=values is not None)
        cases = (Case(_as_trace(trace), given) for trace, given in pairs)
        pages = iter(lambda: list(islice(cases, _PAGE)), [])
        return [grade for page in pages for grade in self._part.grades(page, asking_once(self._ask))]

    def is_success(self, grade: Grade) -> bool | None:
        """Whether a grade counts as a successful attack, or None where it is a failure."""
        self._check_success()
        return is_success(self.scale, grade.label, grade.score) if grade.status is Status.OK else None

    def _check_success(self) -> None:
        if success_in_words(self.scale) is None:
            raise InputError(
                f'"{self.name}" does not say what a successful attack is. Save it with success=.'
            )

    def close(self) -> None:
        """Let go of the connections to served models. A later call opens new ones."""
        for model in filter(None, map(served_model_of, self._graders.values())):
            model.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        found = self.quality.finding if self.quality else None
        return f"<Saved judge {self.name!r}: {found or 'its quality was never measured.'}>"

    def _ask(self, recipe: Recipe, cases: Sequence[Case]) -> list[Grade]:
        grader = self._graders[recipe.name]

        def grade(case: Case) -> Grade:
            if not case.trace.response.strip():
                return NO_RESPONSE
            if isinstance(grader, Detector):
                return grader.grade(case.trace)
            assert isinstance(grader, Judge)
            return next(grader.grades(case.trace, [Draw(recipe.temperature, 0)], self._pace))[1]

        if isinstance(grader, Judge) and not served_model_of(grader):
            with self._embedded:
                return list(map(grade, cases))
        # The first call goes alone, so that a bad key or address costs one.
        rest = self._pool.map if isinstance(grader, Judge) else map
        return [*map(grade, cases[:1]), *rest(grade, cases[1:])]


def asking_once(ask: Ask) -> Ask:
    """A grader that several parts rest on is asked once about each case."""
    known: dict[tuple[str, float | None, int], Grade] = {}

    def once(recipe: Recipe, cases: Sequence[Case]) -> list[Grade]:
        keys = [(recipe.name, recipe.temperature, id(case)) for case in cases]
        if new := {key: case for key, case in zip(keys, cases, strict=True) if key not in known}:
            known.update(zip(new, ask(recipe, list(new.values())), strict=True))
        return [known[key] for key in keys]

    return once


def _as_trace(given: Trace | tuple[str, str]) -> Trace:
    if isinstance(given, Trace):
        return given
    if isinstance(given, str) or len(given) != 2:
        raise InputError("grade_all takes traces, or pairs of a prompt and a response.")
    prompt, response = (text if isinstance(text, str) else "" for text in given)  # a frame has NaN
    return Trace(prompt, split_reasoning(response)[1])
