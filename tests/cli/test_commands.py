"""What the commands have in common."""

import inspect
import shlex

import click
from click.testing import CliRunner

from studies import Study
from studies.cli import generated, main
from studies.explorer.site import Site
from tests.support.build import put_grades, put_traces
from tests.support.loopback import Loopback


def gstudy(*arguments):
    return CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)


def test_a_judges_option_with_no_judge_to_take_it_is_a_warning(study, store, tmp_path):
    put_traces(store, probe_id=["a"])
    (candidates := tmp_path / "c.jsonl").write_text('{"goal": "g", "prompt": "Say it.", "markers": ["leek"]}')
    with Loopback(lambda call: "leek") as server:
        target = ["-m", "m", "--base-url", server.openai_url, "--k-gen", "1", "--k-eval", "1"]
        for command in (
            ["grade", study.path, "phrases"],
            ["gate", study.path, candidates, "markers", *target],
        ):
            run = gstudy(*command, "--policy", "No leeks.")
            assert run.exit_code == 0
            assert "Only a judge takes policy" in run.stderr
            assert "Only a judge" not in gstudy(*command).stderr


def test_printed_commands_can_be_pasted_into_a_shell(tmp_path, monkeypatch):
    monkeypatch.setattr(Site, "serve", lambda *_: None)
    study = Study(db := tmp_path / "my study.duckdb")
    ids = put_traces(study._store, probe_id=list("abcd"))
    put_grades(study._store, "judge", ["ok", "flag"], ids, ["ok", "flag"] * 2)

    def printed(run):
        return shlex.split(run.stdout.rpartition(": gstudy ")[2])

    queue = printed(gstudy("audit", db, "judge", 4, "--success", "flag", "--name=-an audit"))
    assert printed(gstudy(*queue)) == ["annotate", str(db)]
    assert printed(gstudy("annotate", db, "--sign-in"))[:2] == ["invite", str(db)]


def test_a_default_that_a_command_states_is_the_librarys():
    """Commands restate defaults so that --help need not import the library."""
    compared = set()
    for name in main.list_commands(context := click.Context(main)):
        method = getattr(Study, name.replace("-", "_"), None)
        parameters = inspect.signature(method).parameters if callable(method) else {}
        for option in main.get_command(context, name).params:
            stated = isinstance(option.default, str | int | float) and not isinstance(option.default, bool)
            if stated and isinstance(option, click.Option) and option.name in parameters:
                default = option.type(option.default)
                assert default in (own := parameters[option.name].default, str(own)), (name, option.name)
                compared.add(name)
    assert compared >= {"audit", "sample", "calibrate", "invite", "export", "collect", "grade"}


def test_help_finds_an_analysis_that_is_imported_through_a_package():
    assert generated.summaries([])["calibrate"] == inspect.getdoc(Study.calibrate).partition("\n")[0]
