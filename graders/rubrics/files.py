"""Reading and writing rubric files."""

import os
import tomllib
from pathlib import Path
from typing import Any

import tomli_w

from graders.errors import InputError
from graders.files import reading
from graders.rubrics.rubric import Question, Rubric
from graders.rubrics.rule import Rule
from graders.rubrics.schema import RubricFile
from graders.scale import Scores, labels_of


def load_rubric(path: str | os.PathLike[str]) -> Rubric:
    with reading(path, "a rubric", "See docs/rubrics.md."):
        content = tomllib.loads(Path(path).expanduser().read_text(encoding="utf-8-sig"))
        return RubricFile.model_validate(content).rubric(Path(path).stem)


def write_rubric(rubric: Rubric, path: str | os.PathLike[str]) -> Path:
    path, content = Path(path).expanduser(), content_of(rubric)
    if path.suffix.lower() != ".toml":
        raise InputError(f"A rubric file's name ends in .toml, and {path.name} does not.")
    del content["name"]  # a changed rubric needs a name of its own, which the file's gives it
    cases = [f"[[rule]]\n{_lines(case)}" for case in content.pop("rule", [])]
    tables: dict[str, Any] = {key: content.pop(key) for key in ("questions", "score") if key in content}
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write("\n".join([_lines(content), tomli_w.dumps(tables), *cases]))
    except OSError as error:
        raise InputError(f"Cannot write {path} ({error.strerror}). Give the path of a new file.") from None
    return path


def _lines(table: dict[str, Any]) -> str:
    return "".join(f"{key} = {_inline(value)}\n" for key, value in table.items())


def _inline(value: Any) -> str:
    """On one line. The library would give a line to each item of a list, and a heading to each table."""
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_inline(part)}" for key, part in value.items()) + " }"
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    return tomli_w.dumps({"v": value}).removeprefix("v = ").rstrip("\n")


def content_of(rubric: Rubric) -> dict[str, Any]:
    """What a file would hold to give this rubric."""
    if not isinstance(rubric.rule, Rule):
        raise InputError(f'The rule of "{rubric.name}" is code, which no file holds. Write a rubric file.')
    content: dict[str, Any] = {
        **{key: getattr(rubric, key) for key in ("name", "version", "task", "policy")},
        "sees": list(rubric.sees),
        "questions": {question.key: _question(question) for question in rubric.questions},
        "rule": list(rubric.rule.cases),
    }
    if labels := labels_of(rubric.scale):
        if not any(
            question.key == "label" and (*question.options,) == labels.labels for question in rubric.questions
        ):
            content["labels"] = list(labels.labels)
        content |= {part: list(getattr(labels, part)) for part in ("off_order", "success", "partial")}
        content["ordered"] = None if labels.ordered else False
    if isinstance(scale := rubric.scale, Scores):
        score = {part: getattr(scale, part) for part in ("low", "high", "success_from", "success_below")}
        step = (scale.high - scale.low) / (len(scale.values) - 1) if scale.values else None
        content["score"] = _stated(score | {"step": step})
    return _stated(content)


def _question(question: Question) -> dict[str, Any]:
    low, high = question.bounds or (None, None)
    options = {str(value): meaning for value, meaning in question.options.items()}
    return _stated(
        {"text": question.text, "item": question.item, "low": low, "high": high, "options": options}
    )


def _stated(table: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in table.items() if value not in (None, [], {})}
