"""Read a study file, and find its mistakes before anything is paid for."""

import inspect
import tomllib
from collections.abc import Callable, Iterator, Mapping
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError

from graders.errors import InputError, listing
from graders.files import reading, refuse_newer
from studies.selection.rater_ref import DEFAULT
from studies.study import ANALYSES, Study
from studies.study_file.graders import graders_of

FORMAT = 1
# These run in this order, wherever they stand in the file. The analyses follow, in the file's order,
# and judges are saved last.
PREPARATIONS = (
    "add_traces",
    "collect",
    "update_probes",
    "add_grades",
    "split",
    "sample",
    "grade",
    "add_majority",
    "audit",
)
_LAST = "save_judge"
_SETTINGS = ("title", "summary", "database")


@dataclass(frozen=True)
class Step:
    method: str
    arguments: Mapping[str, Any]
    heading: str | None = None
    save: tuple[str, ...] = ()
    export: tuple[str, ...] = ()


@dataclass(frozen=True)
class StudyFile:
    path: Path
    steps: list[Step]
    database: str
    title: str | None = None
    summary: str | None = None


def read_study_file(path: Path) -> StudyFile:
    path = path.resolve()
    with reading(path.name, "a study file in UTF-8", "`gstudy init` writes a starter."):
        tables = tomllib.loads(path.read_text("utf-8-sig"))
    refuse_newer(path.name, tables, FORMAT)
    with blamed_on(path.name):
        version = tables.pop("format", FORMAT)
        if type(version) is not int or version < 1:
            raise InputError(
                f"format is a whole number with no quotes, not {version!r}. Write format = {FORMAT}."
            )
        settings = {name: _checked(name, str, tables.pop(name)) for name in _SETTINGS if name in tables}
        if strays := [name for name in tables if name not in (*PREPARATIONS, *ANALYSES, _LAST)]:
            known = listing(dict.fromkeys((*_SETTINGS, *PREPARATIONS, *ANALYSES, _LAST)), 50)
            raise InputError(f"{listing(strays)} is not part of a study file. It can hold: {known}.")
    in_order = dict.fromkeys([*PREPARATIONS, *(name for name in tables if name in ANALYSES), _LAST])
    methods = [name for name in in_order if name in tables]
    steps = []
    for method in methods:
        with blamed_on(f"{path.name}, [[{method}]]"), chdir(path.parent):
            steps += [_step(method, table) for table in _one_or_more(tables[method])]
    return StudyFile(path, steps, **{"database": f"{path.stem}.duckdb", **settings})


@contextmanager
def blamed_on(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def _step(method: str, table: object) -> Step:
    if not isinstance(table, dict):
        raise InputError(f"write it as a table, with a line [[{method}]] above its keys.")
    given = dict(table)
    outputs: dict[str, Any] = {}
    if method in ANALYSES:
        outputs["heading"] = _checked("heading", str | None, given.pop("heading", None))
        for name in ("save", "export") if method in ("calibrate", "gate") else ("save",):
            outputs[name] = tuple(_checked(name, list[str], _one_or_more(given.pop(name, []))))
    parameters = _parameters(getattr(Study, method))
    if "temperatures" in given:
        given["temperatures"] = [
            None if each == DEFAULT else each for each in _one_or_more(given["temperatures"])
        ]
    for name in ("temperature", "judge_temperature"):
        if given.get(name) == DEFAULT:
            given[name] = None
    if method in ("grade", "stress") and "graders" in given:
        models = _one_or_more(given.pop("models")) if "models" in given else None
        for_judges = {name: given.pop(name) for name in list(given) if name not in parameters}
        given["graders"] = graders_of(_one_or_more(given["graders"]), for_judges, models)
    if method == "gate" and "grader" in given:
        given["grader"] = graders_of([given["grader"]], {})[0]
    _check_arguments(given, parameters)
    return Step(method, given, **outputs)


def _parameters(method: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    _, *parameters = inspect.signature(method).parameters.items()
    return dict(parameters)


def _check_arguments(given: Mapping[str, Any], parameters: Mapping[str, inspect.Parameter]) -> None:
    if strays := [name for name in given if name not in parameters]:
        raise InputError(f"it has no key {listing(strays)}. Its keys: {listing(parameters, 30)}.")
    if lacking := [
        name for name, each in parameters.items() if each.default is each.empty and name not in given
    ]:
        raise InputError(f"it needs {listing(lacking)}. Add a line such as {lacking[0]} = ...")
    for name, value in given.items():
        _checked(name, parameters[name].annotation, value)


def _checked(name: str, annotation: Any, value: Any) -> Any:
    try:
        TypeAdapter(annotation, config=ConfigDict(arbitrary_types_allowed=True)).validate_python(
            value, strict=True
        )
    except ValidationError as error:
        raise InputError(f"{name} cannot be {value!r:.60}. {error.errors()[0]['msg']}.") from None
    return value


def _one_or_more(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
