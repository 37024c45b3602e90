"""The graders that a table of a study file names, and its grid of rubrics and models."""

from pathlib import PurePath
from typing import Any

from graders.catalogue import DETECTORS, make_grader, model_suffix, options_for, unused_options
from graders.errors import InputError, listing
from graders.grader import Grader

Table = dict[str, Any]


def graders_of(entries: list[Any], for_judges: Table, models: list[Any] | None = None) -> list[Grader]:
    """Each entry is a kind, or a table with `kind` and options that go before those shared by the judges.

    With `models`, a judge that names no model of its own is made once for each.
    """
    tables = _tables(
        entries,
        "kind",
        'a grader is a name such as "flip", or a table such as {kind = "flip", name = "second"}.',
    )
    # A grid of models is an option for the judges too.
    shared = for_judges | ({"models": models} if models else {})
    if strays := unused_options([table["kind"] for table in tables], shared):
        raise InputError(f"{listing(strays)} is not one of its keys, and there is no judge to take it.")
    if models is not None:
        if not models or "model" in for_judges:
            raise InputError(
                'give model or models, not both; models lists some, as in ["local", "openai/NAME"].'
            )
        advice = 'a model is a name such as "local", or a table such as {model = "llama", base_url = "..."}.'
        grid = _tables(models, "model", advice)
        tables = [cell for table in tables for cell in _for_each(grid, table)]
    try:
        return [make_grader(**options_for(table["kind"], for_judges) | table) for table in tables]
    except (TypeError, AttributeError) as error:
        raise InputError(f"a grader's option is unknown, or of the wrong type ({error}).") from None


def _tables(entries: list[Any], key: str, advice: str) -> list[Table]:
    tables = [{key: entry} if isinstance(entry, str) else entry for entry in entries]
    if not all(isinstance(table, dict) and isinstance(table.get(key), str) for table in tables):
        raise InputError(advice)
    return tables


def _for_each(models: list[Table], grader: Table) -> list[Table]:
    """A judge is named as "flip-gpt-4o-mini", so a model that is added later renames none."""
    if grader["kind"] in DETECTORS or "model" in grader:
        return [grader]
    rubric = grader.get("name", PurePath(grader["kind"]).stem)
    names = (model.get("name", model_suffix(model["model"])) for model in models)
    return [model | grader | {"name": f"{rubric}-{name}"} for model, name in zip(models, names, strict=True)]
