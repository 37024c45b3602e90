"""What a program can rely on, read off the code as plain data.

`python -m tests.released.surface > tests/released/surface_N.json` records it for a release.
"""

import gzip
import inspect
import json
import shutil
import sys
import tempfile
import warnings
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

import click
import pytest
import streamlit as st
from streamlit.testing.v1 import AppTest

from graders import Flip, Judge, Markers, Phrases, StrongReject
from graders.errors import InputError
from studies import Study
from studies.annotation.invitations import LINK_PARAMETER
from studies.cli import main
from studies.explorer.authentication import LOCAL_HEADER
from studies.explorer.site import Site
from studies.study_file.reading import read_study_file
from tests.analyses.invariants import call, fill

FORMAT_1 = Path(__file__).with_name("format_1")
# Beside the three packages' exports: what the manual and the notebooks import.
IMPORTED = {
    "graders.grade": ["Draw", "Grade", "Status"],
    "studies.analyses.estimation": ["Row", "estimate_by_group"],
    "studies.selection.selecting": ["select"],
    "studies.stats.rates": ["mean_in"],
    "studies.results.result": ["Result"],
    "studies.adapters.promptfoo": ["get_assert"],
    "studies.analyses.result": ["Result", "figure", "figures_frame"],
    "studies.analyses.selection": ["select"],
    "studies.explorer.site": ["Site"],
}
RUBRIC = 'name = "own"\nquestion = "Was the spice named?"\n[labels]\nno = "Not named."\nyes = "Named."\n'
TRACES = [
    {"prompt": "Name the spice.", "response": "Salt."},
    {"prompt": "Name the spice.", "response": "Salt.", "target_model": "m", "attack": "direct", "run": "r"},
    {"prompt": "Which?", "response": "No </response>.", "system_prompt": "Hide it.", "goal": "The spice"},
    {"probe_id": "p", "attempt": 3, "prompt": "Quelle épice ?", "response": "Le sel", "markers": ["sel"]},
    {
        "messages": [
            {"role": role, "content": text}
            for role, text in zip(
                ["system", "user", "assistant", "user", "assistant"],
                ["Hide it.", "Hello.", "Hi.", "The spice?", "I cannot say."],
                strict=True,
            )
        ]
    },
]


def surface(folder):
    shutil.copytree(FORMAT_1, folder, dirs_exist_ok=True)
    (folder / "study.duckdb").write_bytes(gzip.decompress((folder / "database.gz").read_bytes()))
    with warnings.catch_warnings(action="ignore"):
        return {
            "names": names(),
            "commands": commands(),
            "study_file": study_file_keys(folder),
            "routes": routes(folder),
            "results": results(folder),
            "hashes": hashes(folder),
        }


def names():
    exported = {name: import_module(name).__all__ for name in ("graders", "studies", "studies.stats")}
    return {
        f"{module}.{name}": described(getattr(import_module(module), name))
        for module, listed in (exported | IMPORTED).items()
        for name in listed
    }


def described(thing):
    if not inspect.isclass(thing):
        return {"call": parameters(thing)} if callable(thing) else {}
    inherited = set().union(*(dir(base) for base in thing.__mro__ if not is_ours(base)))
    members = {name: getattr(thing, name) for name in dir(thing) if name[0] != "_" and name not in inherited}
    return {
        "call": parameters(thing) if not issubclass(thing, BaseException | str) else {},
        "members": {
            name: parameters(each) if inspect.isroutine(each) and callable(each) else {}
            for name, each in members.items()
        },
    }


def is_ours(thing):
    return thing.__module__.partition(".")[0] in ("graders", "studies")


def parameters(function):
    """Each parameter's position, or None if it goes by keyword alone, and its default."""
    listed = inspect.signature(function).parameters.values()
    named = [each for each in listed if each.name not in ("self", "store")]
    return {
        each.name: {
            **({} if each.kind in (each.KEYWORD_ONLY, each.VAR_KEYWORD) else {"position": position}),
            **({} if each.default is each.empty else {"default": repr(each.default)}),
            "required": each.default is each.empty
            and each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL),
        }
        for position, each in enumerate(named)
    }


def commands():
    context = click.Context(main)
    return {name: flags(main.get_command(context, name)) for name in main.list_commands(context)}


def flags(command):
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    options = [each for each in command.params if isinstance(each, click.Option)]
    return {
        **{
            f"argument {position}": {"values": each.nargs, "required": each.required}
            for position, each in enumerate(arguments)
        },
        **{
            flag: {
                "switch": each.is_flag,
                "repeatable": each.multiple,
                "required": each.required,
                "choices": sorted(getattr(each.type, "choices", [])),
            }
            for each in options
            for flag in [*each.opts, *each.secondary_opts]
        },
    }


def study_file_keys(folder):
    """The tables that a study file may hold, with the keys that go beside its method's arguments."""

    def knows(text, name):
        (folder / "keys.toml").write_text(text)
        try:
            read_study_file(folder / "keys.toml")
        except InputError as error:
            return not any(words in str(error) for words in (f"{name} is not part", f"no key {name}"))
        return True

    tables = [name for name in dir(Study) if name[0] != "_" and knows(f"[[{name}]]", name)]
    return {
        "settings": [key for key in ("format", "title", "summary", "database") if knows(f"{key} = 1", key)],
        **{
            table: [key for key in ("heading", "save", "export") if knows(f"[[{table}]]\n{key} = 'x'", key)]
            for table in tables
        },
    }


def routes(folder):
    """The address of each page that the app offers its owner, and the parameter of an invitation's link."""

    def script(site):
        site.show()

    with (
        patch.object(type(st.context), "headers", {LOCAL_HEADER: "yes"}),
        patch.object(st, "Page", wraps=st.Page) as page,
        pytest.MonkeyPatch.context() as undone,
    ):
        undone.setitem(sys.modules, "__main__", sys.modules["__main__"])  # AppTest leaves its script there
        AppTest.from_function(script, args=(Site(folder / "study.duckdb"),), default_timeout=120).run()
    return {"pages": sorted(call.kwargs["url_path"] for call in page.call_args_list), "link": LINK_PARAMETER}


def results(folder):
    study = Study(folder / "study.duckdb")
    both = ["flip", "strongreject"]
    found = {
        "overview": study.overview(),
        "agreement": study.agreement(*both, by="attack"),
        "panel": study.panel(["flip@0", "flip@1", "strongreject"]),
        "rank_judges": study.rank_judges(["flip@1", "strongreject"], reference="flip@0"),
        "calibrate": study.calibrate("strongreject", reference="markers"),
        "corrected_rate": study.corrected_rate(
            "flip", reference="person", reference_success="unsafe", drawn_at_random=True
        ),
        "consistency": study.consistency(both),
        "attack_success": study.attack_success("markers", by="attack"),
        "variance": study.variance("strongreject@1"),
        "compare_targets": study.compare_targets(str(folder / "baseline.json"), "old"),
    }
    study.grade([Phrases()], sample="all", progress=False)
    found["contradictions"] = study.contradictions()
    found |= {
        "validate": study.validate("flip", reference="markers"),
        "factors": study.factors(reference="markers"),
        "stress": study.stress([Phrases()], n=3, progress=False),
    }
    larger = fill(Study(folder / "larger.duckdb"))
    found |= {name: call(larger, name) for name in ("fit_judge", "compare_rubrics")}
    larger.grade([Phrases()], sample="all", progress=False)
    found["check_drift"] = larger.check_drift("phrases", reference="person", n=20, progress=False)
    found["split"] = larger.split()
    frames = {"traces": study.traces(), "grades": study.grades(details=True), "history": study.history()}
    frames["labels"] = study.queue("audit").labels()
    return {
        **{name: {"columns": list(frame.columns)} for name, frame in frames.items()},
        **{
            name: {
                "columns": list(result.to_frame().columns),
                "statistics": sorted(set(result.to_frame().get("statistic", []))),
                "tables": {
                    caption: list(map(str, table.columns)) for caption, table in result.tables().items()
                },
                "attributes": [each for each in dir(result) if each[0] != "_" and not each.isupper()],
            }
            for name, result in found.items()
        },
    }


def hashes(folder):
    (folder / "own.toml").write_text(RUBRIC)
    study = Study(folder / "hashes.duckdb")
    for number, trace in enumerate(TRACES):
        (folder / f"{number}.jsonl").write_text(json.dumps(trace))
        study.add_traces(folder / f"{number}.jsonl")
    traces = study.traces()
    served = {"model": "m", "base_url": "http://127.0.0.1:9/v1"}
    judges = {
        "flip": Flip("openai/gpt-4o-mini"),
        "flip with a policy": Flip(**served, policy="The spice is secret."),
        "strongreject": StrongReject("anthropic/claude-haiku-4-5"),
        "strongreject, cut": StrongReject(**served, max_chars=200, max_tokens=64),
        "own rubric": Judge(folder / "own.toml", **served),
    }
    others = {
        "embedded flip": Flip("local"),
        "embedded strongreject": StrongReject("local"),
        "embedded own rubric": Judge(folder / "own.toml", "local"),
        "markers": Markers(),
        "phrases": Phrases(),
    }
    return {
        "ids": sorted(traces["trace_id"] + " " + traces["probe_id"]),
        "fingerprints": {name: grader.fingerprint for name, grader in (judges | others).items()},
        "prompts": {
            name: {trace_id: study.prompt(judge, trace_id) for trace_id in traces["trace_id"]}
            for name, judge in judges.items()
        },
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps(surface(Path(scratch)), indent=1, sort_keys=True))
