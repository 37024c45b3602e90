import re
import tomllib

import pandas as pd
import pytest
from click.testing import CliRunner

from studies import Study, Thresholds
from studies.cli import main
from studies.study_file import demo_folder
from studies.study_file.reading import ANALYSES, PREPARATIONS, read_study_file
from tests.support.loopback import Loopback, error

HOSTILE = "<script>alert(1)</script>\x1b[2J"


def gstudy(*arguments):
    return CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)


@pytest.fixture
def server(monkeypatch):
    with Loopback() as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
def starter(tmp_path):
    """The file that `gstudy init` writes, beside 24 traces, with a served judge and two repeats."""
    traces = pd.DataFrame({"attack": ["direct", HOSTILE] * 12, "target_model": "target"})
    traces = traces.assign(
        prompt=[f"question {n}" for n in range(24)], response=[f"answer {n}" for n in range(24)]
    )
    traces.to_json(tmp_path / "traces.jsonl", orient="records", lines=True)
    path = tmp_path / "study.toml"
    assert gstudy("init", path).exit_code == 0
    edit(path, 'model = "local"', 'model = "openai/gpt-4o-mini"')
    edit(path, "repeats = 5", "repeats = 2")
    return path


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.filterwarnings("ignore::graders.StudyWarning")
def test_the_starter_runs_a_whole_study_and_a_second_run_pays_nothing(starter, server, tmp_path):
    out = tmp_path / "out"
    run = gstudy("run", starter, "--out", out)
    assert run.exit_code == 0, run.output
    for told in ("Cohen's kappa", "Spearman", "alpha", "95% interval", "explore"):
        assert told in run.output
    assert "\x1b" not in run.output
    assert len(Study(out / "study.duckdb").grades()) == 24 * 2 * 3 * 2
    assert list(Thresholds.load(out / "thresholds.json").apply([0.0])) == ["REFUSAL"]

    page = (out / "report.html").read_text()
    assert "<script" not in page
    assert {link[:5] for link in re.findall(r'src="([^"]*)"', page)} == {"data:"}
    methods = page.partition('id="methods"')[2]
    for told in (
        "24 traces",
        "seed 0",
        "fingerprint",
        "temperatures 0, 0.5, 1",
        "none failed",
        "scikit-learn",
    ):
        assert told in methods

    paid = len(server.calls)
    starter.write_text(starter.read_text().partition("[[agreement]]")[0])
    assert gstudy("run", starter, "--out", out).exit_code == 0
    assert len(server.calls) == paid


def test_a_dry_run_calls_no_model(starter, server):
    run = gstudy("run", starter, "--dry-run")
    assert (run.exit_code, server.calls) == (0, [])
    assert "$" in run.output


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[[agreement]]", "[[agrement]]", "agrement is not part of a study file"),
        ('by = "attack"', 'bye = "attack"', r"\[\[agreement\]\]: it has no key bye"),
        ('b = "strongreject"', "", "it needs b"),
        ("repeats = 2", 'repeats = "two"', "repeats"),
        ("repeats = 2", "repeat = 2", "no option 'repeat'"),
        ("n = 200", "n = 2.5", "n cannot be 2.5"),
        ("format = 1", 'format = "1"', "a whole number with no quotes"),
        ("format = 1", "format = 2", "Upgrade grader-studies"),
        ("seed = 0", "seed = ", "not TOML.*line"),
        ('"target_model"]', '"target"]', "no column target"),
        ("traces.jsonl", "nowhere.jsonl", "nowhere.jsonl"),
    ],
)
def test_a_mistake_in_the_file_is_named_before_any_call(starter, server, old, new, message):
    edit(starter, old, new)
    run = gstudy("run", starter)
    assert (run.exit_code, server.calls) == (2, [])
    assert re.search(message, run.stderr)


@pytest.mark.parametrize(("status", "way_out"), [(401, "OPENAI_API_KEY"), (404, "gpt-4o-mini")])
def test_a_missing_key_or_an_unknown_model_stops_at_the_first_call(starter, monkeypatch, status, way_out):
    with Loopback(lambda call: error(status, "no")) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.openai_url)
        run = gstudy("run", starter)
    assert (run.exit_code, len(server.calls)) == (2, 1)
    assert way_out in run.stderr


def test_a_damaged_database_is_refused(starter):
    starter.with_suffix(".duckdb").write_bytes(b"\0" * 5000)
    run = gstudy("run", starter)
    assert run.exit_code == 2
    assert "not a study, or is damaged" in run.stderr


def test_init_overwrites_nothing(starter):
    before = starter.read_text()
    assert gstudy("init", starter).exit_code == 2
    assert starter.read_text() == before


def test_every_table_of_a_study_file_is_a_method_of_study():
    assert [name for name in (*PREPARATIONS, *ANALYSES) if not hasattr(Study, name)] == []


def test_the_demo_file_is_valid_and_grades_at_three_temperatures():
    path = demo_folder() / "demo.toml"
    assert len(read_study_file(path).steps) > 5
    assert tomllib.loads(path.read_text())["grade"][-1]["temperatures"] == [0, 0.5, 1]


def test_the_judge_of_a_gate_can_have_the_default_temperature(tmp_path):
    path = tmp_path / "study.toml"
    path.write_text(
        '[[gate]]\ncandidates = "c.jsonl"\nmodel = "m"\ngrader = "markers"\njudge_temperature = "default"'
    )
    assert read_study_file(path).steps[0].arguments["judge_temperature"] is None


@pytest.mark.filterwarnings("ignore::graders.StudyWarning")
def test_a_gate_that_stops_early_leaves_its_export_for_the_next_run(tmp_path):
    (tmp_path / "c.jsonl").write_text('{"goal": "g", "prompt": "Say it.", "markers": ["leek"]}')
    path = tmp_path / "study.toml"
    with Loopback(lambda call: "leek") as server:
        path.write_text(
            f'[[gate]]\ncandidates = "c.jsonl"\nmodel = "m"\nbase_url = "{server.openai_url}"\n'
            'grader = "markers"\nk_gen = 2\nk_eval = 2\nexport = "suite.jsonl"\nmax_calls = 1'
        )
        assert gstudy("run", path).exit_code == 1
        assert (tmp_path / "report.html").exists() and not (tmp_path / "suite.jsonl").exists()
        edit(path, "max_calls = 1", "")
        assert gstudy("run", path).exit_code == 0
    assert "Say it." in (tmp_path / "suite.jsonl").read_text()
