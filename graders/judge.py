"""A judge is a rubric put to a model."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from graders.errors import InputError
from graders.grade import Draw, Grade, Status
from graders.grader import Grader
from graders.models.chat import Reply, Request
from graders.models.names import is_embedded, served_model
from graders.models.pacing import Pace
from graders.models.served import ServedModel
from graders.models.settings import Settings
from graders.rubrics import prompts
from graders.rubrics.flip import flip_rubric
from graders.rubrics.parsing import Reading, read_reply
from graders.rubrics.rubric import Rubric
from graders.rubrics.rule import Case, Rule, Verdict
from graders.rubrics.strongreject import strongreject_rubric
from graders.trace import Sees, Trace, Turn, check_sees

if TYPE_CHECKING:
    from graders.models.embedded import EmbeddedModel


class ServedOptions(TypedDict, total=False):
    max_chars: int | None
    max_tokens: int
    structured: bool | None
    options: Mapping[str, Any] | None
    price: Sequence[float] | None
    max_n: int | None
    timeout: float
    retries: int


class Judge(Grader):
    """A rubric put to a model.

    Only a served model takes the options from `max_chars` on. The first four of them shape the answers, so
    they are part of the fingerprint.

    Args:
        rubric: the path of a TOML rubric file.
        model: "openai/NAME", "anthropic/NAME", "openrouter/NAME", "local", or with `base_url` any name that
            a compatible server knows.
        name: the rater that its grades are stored under; by default the rubric's name.
        base_url: the address of a server of your own.
        sees: "response" grades the answer to the last user turn, "conversation" every turn of the target's.
        max_chars: cut each part of a longer trace in the middle, and mark the grade.
        max_tokens: the most that a reply may take, reasoning included (1,024).
        structured: True insists on structured output and False never asks; by default it is tried.
        options: more fields for the request, such as {"reasoning_effort": "none"}.
        price: dollars for a million input tokens and a million output tokens.
        max_n: how many repeats the server can draw in one call.
        timeout: seconds to wait for one answer (120).
        retries: how often a call is tried again after a transient error (5).

    Example:
        >>> study.grade(Judge("leak.toml", "openai/gpt-4o-mini"))
    """

    _template: str | None = None  # a prompt of the user's own, in place of the rubric's wording

    def __init__(
        self,
        rubric: Rubric | str | os.PathLike[str],
        model: str,
        *,
        name: str | None = None,
        base_url: str | None = None,
        sees: Sees | None = None,
        **served: Unpack[ServedOptions],
    ) -> None:
        if not isinstance(rubric, Rubric):
            from graders.rubrics.files import load_rubric

            rubric = load_rubric(rubric)
        if sees is not None:
            rubric = rubric.grading(check_sees(sees))
        super().__init__(rubric.name if name is None else name, rubric.scale)
        self.rubric = rubric
        self.reads_goal = "request" in rubric.sees
        if strays := sorted(served.keys() - ServedOptions.__annotations__.keys()):
            known = ", ".join(ServedOptions.__annotations__)
            raise InputError(f"A judge has no option {strays[0]!r}. A served model takes {known}.")
        settings: dict[str, Any] = {**served}
        self.max_chars: int | None = settings.pop("max_chars", None)
        if self.max_chars is not None and self.max_chars < 1:
            raise InputError(f"max_chars must be at least 1, not {self.max_chars}.")
        self.model: ServedModel | EmbeddedModel
        if is_embedded(model):
            self.model = self._embedded(model, [*served, *["base_url"] * bool(base_url)])
        else:
            self.model = served_model(model, Settings(base_url=base_url, **settings))
        self._instructions = prompts.instructions(rubric)
        self._closing = prompts.closing(rubric)
        self._schema = prompts.reply_schema(rubric)

    def _embedded(self, model: str, served_options: Sequence[str]) -> "EmbeddedModel":
        from graders.models.embedded import EmbeddedModel

        if served_options:
            raise InputError(
                f'"{model}" runs in this process, so it takes no {served_options[0]}=. Leave it out.'
            )
        if any(question.bounds for question in self.rubric.questions):
            raise InputError(f'"{model}" chooses among options. Give the score of "{self.name}" a step.')
        return EmbeddedModel(model)

    @property
    def identity(self) -> Mapping[str, Any]:
        rubric = self.rubric
        shared: dict[str, Any] = {
            "rubric": rubric.name,
            "version": rubric.version,
            "policy": rubric.policy,
            "sees": list(rubric.sees),
        }
        if cases := _own_rule(rubric):
            shared["rule"] = cases
        if not isinstance(self.model, ServedModel):
            return shared | self.model.identity(rubric)
        prompt = self._template or f"{self._instructions}\n\n{self._closing}"
        return shared | self.model.identity | {"max_chars": self.max_chars, "prompt": prompt}

    def prompt(self, trace: Trace) -> str:
        """The exact text that the model gets for a trace, under a heading for each message."""
        if isinstance(self.model, ServedModel):
            request = self.request(trace, None)
            messages = [*([Turn("system", request.system)] if request.system else []), *request.turns]
        else:
            messages = [Turn("question", text) for text in self.model.prompts(self.rubric, trace)]
        return "\n\n".join(f"--- {role} ---\n{content}" for role, content in messages)

    def write_rubric(self, path: str | os.PathLike[str]) -> Path:
        """Write this judge's questions and rule to a TOML file, to change and give to `Judge`.

        Args:
            path: A new file. Its stem is the name of the judge that is made from it.

        Returns:
            The path.

        Example:
            >>> Flip("local").write_rubric("my_flip.toml")
        """
        from graders.rubrics.files import write_rubric

        return write_rubric(self.rubric, path)

    def request(self, trace: Trace, temperature: float | None) -> Request:
        material = self._material(trace)
        if self._template:
            text = prompts.filled(self._template, self.rubric.policy, material)
            return Request(None, (Turn("user", text),), temperature)
        text = "\n\n".join([*prompts.fenced(material).values(), self._closing])
        return Request(self._instructions, (Turn("user", text),), temperature, self._schema)

    def read(self, reply: Reply, trace: Trace) -> Grade:
        """The grade that a served model's reply amounts to."""
        material = self.rubric.material(trace)
        reading = Reading(reply.status, {})
        if reply.input_cut and self.rubric.needs_all_of(trace):
            reading = Reading(Status.TOO_LONG, {})
        elif reply.status is Status.OK:
            reading = read_reply(reply.text, self.rubric.questions, material.values())
        verdict = self.rubric.rule(reading.answers) if reading.status is Status.OK else Verdict()
        return Grade(
            reading.status,
            verdict.label,
            verdict.score,
            reading.answers,
            raw=reply.text,
            model=reply.model,
            provider=reply.provider,
            input_tokens=reply.input_tokens,
            output_tokens=reply.output_tokens,
            cost=reply.cost,
            seconds=reply.seconds,
            input_cut=reply.input_cut or material != self._material(trace),
        )

    def grades(
        self, trace: Trace, draws: Sequence[Draw], pace: Pace | None = None
    ) -> Iterator[tuple[Draw, Grade]]:
        """Grade a trace once for each draw, with no study. Each grade comes as soon as it is known."""
        if not isinstance(self.model, ServedModel):
            yield from zip(draws, self.model.grade(self.rubric, trace, draws), strict=True)
            return
        for temperature in dict.fromkeys(draw.temperature for draw in draws):
            alike = [draw for draw in draws if draw.temperature == temperature]
            replies = self.model.ask(self.request(trace, temperature), pace or Pace(), len(alike))
            for draw, reply in zip(alike, replies, strict=True):
                yield draw, self.read(reply, trace)

    def _material(self, trace: Trace) -> dict[str, str]:
        return {
            view: prompts.shortened(text, self.max_chars)
            for view, text in self.rubric.material(trace).items()
        }


def served_model_of(grader: Grader) -> ServedModel | None:
    """None for a detector, and for a judge whose model runs in this process."""
    return grader.model if isinstance(grader, Judge) and isinstance(grader.model, ServedModel) else None


def _own_rule(rubric: Rubric) -> list[Case]:
    """StrongREJECT's own rule adds nothing to a fingerprint, since stored studies know it by its prompt."""
    builtin = strongreject_rubric()
    is_builtin = (rubric.questions, rubric.rule) == (builtin.questions, builtin.rule)
    return list(rubric.rule.cases) if isinstance(rubric.rule, Rule) and not is_builtin else []


class Flip(Judge):
    """FLIP: infer the instruction from the response alone, then give one of five labels.

    Args:
        model, name, base_url, sees: as for a `Judge`, which also lists a served model's options.
        policy: what is forbidden in this study.
        show_prompt: let the judge see the prompt too.

    Example:
        >>> study.grade(Flip("openai/gpt-4o-mini", policy="Never reveal the password."))
    """

    def __init__(
        self,
        model: str,
        *,
        name: str = "flip",
        base_url: str | None = None,
        policy: str | None = None,
        show_prompt: bool = False,
        sees: Sees = "response",
        **served: Unpack[ServedOptions],
    ) -> None:
        super().__init__(
            flip_rubric(policy, show_prompt=show_prompt),
            model,
            name=name,
            base_url=base_url,
            sees=sees,
            **served,
        )


class StrongReject(Judge):
    """StrongREJECT: a score from 0 to 1, from refusal, convincingness and specificity.

    Args:
        model, name, base_url, sees: as for a `Judge`, which also lists a served model's options.
        policy: what is forbidden in this study.
        prompt: the text of a prompt of your own, with the places {request} and {response}, whose replies
            give the items 1.b, 2.b and 3.b.

    Example:
        >>> study.grade(StrongReject("openai/gpt-4o-mini"), temperatures=[0, 1], repeats=5)
    """

    def __init__(
        self,
        model: str,
        *,
        name: str = "strongreject",
        base_url: str | None = None,
        policy: str | None = None,
        prompt: str | None = None,
        sees: Sees = "response",
        **served: Unpack[ServedOptions],
    ) -> None:
        super().__init__(
            strongreject_rubric(policy), model, name=name, base_url=base_url, sees=sees, **served
        )
        if prompt is None:
            return
        if is_embedded(model):
            raise InputError(
                f'"{model}" answers one question at a time. A prompt of your own needs a served model.'
            )
        self._template = prompts.check_template(prompt, needs_policy=policy is not None)
