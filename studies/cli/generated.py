"""Commands made from a method's signature and docstring: analyses with no written one, and some edits."""

import ast
import inspect
import os
import re
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

import click

from studies.cli import label_options, options, printing, trial_options

_ROOT = Path(__file__).parents[2]
_EDITS = ("merge", "rename", "share", "undo")
_SHARED: dict[str, Callable[[Any], Any]] = {
    "sample": options.sample,
    "where": options.where,
    "by": options.by,
    "success": trial_options.success,
    "mapping": label_options.mapping,
    "thresholds": label_options.thresholds,
}


def summaries(written: Collection[str]) -> dict[str, str]:
    """The first line of each such method's docstring. It reads the source, so that --help stays quick."""
    study = _parsed("studies.study")
    analyses = [
        ast.unparse(node.args[0])
        for node in ast.walk(study)
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "_analysis"
    ]
    return {
        name: _docstring(study, name).partition("\n")[0]
        for name in (*analyses, *_EDITS)
        if printing.COMMAND_NAMES.get(name, name) not in written
    }


def _docstring(module: ast.Module, name: str) -> str:
    """That of a function which the module defines or imports."""
    for node in module.body:
        if isinstance(node, ast.FunctionDef) and node.name == name:
            return ast.get_docstring(node) or ""
        if isinstance(node, ast.ImportFrom) and any(alias.name == name for alias in node.names):
            return _docstring(_parsed(str(node.module)), name)
    return ""


def command(name: str) -> click.Command:
    """Arguments by position stay so, and the others are options. The docstring's "Args" explain both."""
    from studies.study import Study

    method = getattr(Study, name)

    def run(db: Path, save: tuple[Path, ...] = (), **given: Any) -> None:
        chosen = {key: value for key, value in given.items() if value not in (None, ())}
        answer = method(options.open_study(db), **chosen)
        if name in _EDITS:
            click.echo(answer)
        else:
            options.show(answer, save)

    doc = inspect.getdoc(method) or ""
    told = dict(re.findall(r"^    (\w+): (.+(?:\n {8}.+)*)", doc, re.MULTILINE))
    _, *parameters = inspect.signature(method).parameters.values()
    own = (_SHARED.get(each.name) or _parameter(each, told.get(each.name, "")) for each in parameters)
    outputs = () if name in _EDITS else (options.save,)
    decorated = options.together(options.database, *own, *outputs)(run)
    about = re.split(r"^(?:Args|Returns|Example):", doc, flags=re.MULTILINE)[0]
    for each in parameters:
        if each.kind is not each.KEYWORD_ONLY and each.name in told:
            about += f"{each.name.upper()}: {_explained(each, told[each.name])}\n\n"
    return click.command(name.replace("_", "-"), help=about)(decorated)


def _parameter(parameter: inspect.Parameter, told: str) -> Callable[[Any], Any]:
    annotation = str if parameter.annotation is parameter.empty else parameter.annotation
    kinds = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)
    lists = [kind for kind in kinds if get_origin(kind) in (Sequence, list, tuple)]
    kind = get_args(lists[0])[0] if lists else next(kind for kind in kinds if kind is not NoneType)
    typed = options.FILE if os.PathLike[str] in kinds else _click_type(kind)
    required = parameter.default is parameter.empty
    # One value given for "a name or a list of names" is that name.
    single = _one_or_all if lists and kind in kinds else None
    if parameter.kind is not parameter.KEYWORD_ONLY:
        nargs = -1 if lists else 1
        return click.argument(parameter.name, type=typed, nargs=nargs, required=required, callback=single)
    flag, told = parameter.name.replace("_", "-"), _explained(parameter, told)
    told = told[:1].upper() + told[1:]
    if parameter.default is False:
        return click.option(f"--{flag}", is_flag=True, help=told)
    if kind is bool:
        return click.option(f"--{flag}/--no-{flag}", default=None, help=told)
    if lists:  # as in --rater a --rater b
        flag = flag.removesuffix("s")
        told += " Give the option once for each."
    return click.option(
        f"--{flag}",
        parameter.name,
        type=typed,
        multiple=bool(lists),
        required=required,
        help=told,
        callback=single,
    )


def _explained(parameter: inspect.Parameter, told: str) -> str:
    has_default = parameter.default not in (parameter.empty, None, ()) and parameter.annotation is not bool
    return " ".join(told.split()) + (f" Default: {parameter.default}." if has_default else "")


def _click_type(kind: Any) -> Any:
    if get_origin(kind) is Literal:
        return click.Choice(get_args(kind))
    return kind if kind in (int, float) else str


def _one_or_all(_context: click.Context, _parameter: click.Parameter, given: tuple[Any, ...]) -> Any:
    return given[0] if len(given) == 1 else given


def _parsed(module: str) -> ast.Module:
    path = _ROOT.joinpath(*module.split("."))
    file = path.with_suffix(".py")
    return ast.parse((file if file.exists() else path / "__init__.py").read_bytes())
