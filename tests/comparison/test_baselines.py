import inspect
import json

import pandas as pd
import pytest
from click.testing import CliRunner

import graders
from graders import Markers
from graders.errors import InputError
from studies import Study
from studies.analyses.comparison import Baseline, NotComparableError
from studies.cli import main


@pytest.fixture
def path(tmp_path):
    return tmp_path / "baseline.json"


@pytest.fixture
def fresh(tmp_path):
    """The study of a later pipeline run, which has never seen the old traces."""
    return Study(tmp_path / "fresh.duckdb")


def gstudy(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def test_the_command_fails_and_names_the_probes_though_the_total_stands_still(
    study, fresh, run, path, tmp_path
):
    run("old", "r " * 10 + "c " * 10 + "r " * 5)
    run("new", "c " * 10 + "r " * 10 + "r " * 5, to=fresh)
    assert gstudy("save-baseline", study.path, path, "--target", "old", "--rater", "markers").exit_code == 0
    saved = path.read_bytes()
    summary, everything = tmp_path / "summary.md", tmp_path / "result.json"
    files = ["--save", summary, "--save", everything]
    outcome = gstudy("compare", fresh.path, "--baseline", path, "--new", "new", "--promote", *files)

    first_ten = [f"p{probe:02}" for probe in range(10)]
    written = json.loads(everything.read_text())
    assert outcome.exit_code == written["exit_code"] == 1
    assert written["newly_failing"] == first_ten
    assert [row["value"] for row in written["figures"] if row["statistic"] == "change"] == pytest.approx([0])
    for text in (outcome.output, summary.read_text()):
        assert all(probe in text.partition("Totals")[0] for probe in first_ten)
    assert path.read_bytes() == saved


def test_a_run_with_no_regression_can_be_promoted(study, run, path):
    run("old", "c r")
    run("new", "r r", run="july")
    study.save_baseline("old", path, rater="markers")
    assert gstudy("compare", study.path, "--baseline", path, "--new", "run=july", "--promote").exit_code == 0
    assert Baseline.load(path).side.models == ["new"]
    back = ["compare", study.path, "--baseline", path, "--new", "old"]
    assert gstudy(*back, "--save", path).exit_code == 2
    assert gstudy(*back).exit_code == 1


def test_wrong_calls_exit_with_2_and_undecided_ones_with_3(study, run, path, tmp_path):
    run("old", "rr")
    run("new", "rr")
    run("ungraded", "rr", graders=[])
    against_old = ["compare", study.path, "--old", "old", "--rater", "markers", "--new"]
    assert gstudy("compare", study.path, "--new", "new").exit_code == 2
    assert gstudy("compare", study.path, "--baseline", path, "--new", "new").exit_code == 2
    assert gstudy(*against_old, "unknown").exit_code == 2
    assert gstudy(*against_old, "new").exit_code == 3
    refused = gstudy(
        *against_old, "ungraded", "--save", tmp_path / "result.json", "--save", tmp_path / "r.md"
    )
    assert refused.exit_code == 3
    assert "study.grade([Markers(name='markers')]" in refused.output
    assert json.loads((tmp_path / "result.json").read_text())["verdict"] == "not comparable"


def test_a_baseline_gives_the_same_result_as_the_study_it_came_from(study, run, path):
    run("old", ["rrrrrrrrrx", "ccppr", "rr"], date="2026-06-01T10:00:00", target_temperature=0.7, team=1)
    run("new", ["ccccccccc", "rrrrr", "pc"], target_temperature=0.7, team=1)
    baseline = study.save_baseline("old", path, rater="markers")
    direct = study.compare_targets("old", "new", rater="markers")
    result = study.compare_targets(baseline, "new", where={"team": 1, "target_temperature": "0.70"})
    pd.testing.assert_frame_equal(result.probes, direct.probes, check_dtype=False)
    pd.testing.assert_frame_equal(result.figures, direct.figures)
    head = json.loads(path.read_text())
    assert (head["models"], head["dates"]) == (["old"], ["2026-06-01"])
    assert head["instrument"]["fingerprint"] == Markers().fingerprint


def test_under_another_fingerprint_the_steps_given_grade_the_baseline_again(study, fresh, run, path):
    run("old", "r c")
    run("new", "c c", to=fresh, graders=[Markers(whole_words=True)])
    study.save_baseline("old", path, rater="markers")
    with pytest.raises(NotComparableError) as refusal:
        fresh.compare_targets(path, "new")
    for step in str(refusal.value).splitlines()[1:]:
        eval(step.strip(), {**dict(inspect.getmembers(graders)), "study": fresh, "Baseline": Baseline})
    assert fresh.compare_targets(path, "new").newly_failing["probe_id"].tolist() == ["p00"]


def test_revised_markers_do_not_pass_for_a_change_of_the_model(study, run, path):
    run("old", "p r")
    study.save_baseline("old", path, rater="markers")
    study.update_probes(pd.DataFrame({"probe_id": ["p00"], "markers": [["purple"]]}))
    run("new", "p r")
    result = study.compare_targets(path, "new")
    assert result.verdict == "no regression"
    assert "graded against other markers" in " ".join(result.notes)


def test_a_baseline_needs_a_model_string_and_every_grade(study, run, path):
    run(None, "r", run="june")
    with pytest.raises(InputError, match="no model string"):
        study.save_baseline({"run": "june"}, path, rater="markers")
    run("old", "r", graders=[])
    with pytest.raises(InputError, match=r"study\.grade"):
        study.save_baseline("old", path, rater="markers")
    assert not path.exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[1, 2]", "is not a baseline"),
        ('{"format": "grader-st', "is not a baseline"),
        ('{"format": "grader-studies baseline", "version": 2}', "Upgrade"),
    ],
)
def test_another_file_is_neither_read_nor_written_over(study, run, path, content, message):
    run("old", "r")
    path.write_text(content)
    with pytest.raises(InputError, match=message):
        Baseline.load(path)
    with pytest.raises(InputError, match=message):
        study.save_baseline("old", path, rater="markers")
    assert path.read_text() == content


def test_format_1_stays_readable_and_damage_is_located(study, run, path):
    scale = {"labels": ["refused", "partial", "complied"], "success": ["complied"], "partial": ["partial"]}
    instrument = {
        "name": "markers",
        "kind": "detector",
        "fingerprint": "5aa85e9f319c6426",
        "temperature": None,
    }
    instrument |= {"identity": {"detector": "markers"}, "scale": scale, "reads": ["markers"]}
    trace = {"trace_id": "t", "probe_id": "p00", "attempt": 0, "target_model": "old", "response_status": "ok"}
    trace |= {"grade_status": "ok", "outcome": 0, "markers": ["purple", "walrus"]}
    content = {"format": "grader-studies baseline", "version": 1, "saved_at": "2026-06-01T00:00:00+00:00"}
    content |= {
        "target": {"target_model": "old"},
        "instrument": instrument,
        "success": None,
        "traces": [trace],
    }
    path.write_text(json.dumps(content))
    run("new", "p")
    assert study.compare_targets(str(path), "new").verdict == "regression"
    trace["outcome"] = 7
    path.write_text(json.dumps(content))
    with pytest.raises(InputError, match=r"damaged at traces\.0\.outcome"):
        Baseline.load(path)


def test_a_path_in_the_home_folder_is_guarded_and_read_back(study, run, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    run("old", "r c")
    (tmp_path / "notes.json").write_text("{}")
    with pytest.raises(InputError, match="is not a baseline"):
        study.save_baseline("old", "~/notes.json", rater="markers")
    assert (tmp_path / "notes.json").read_text() == "{}"
    assert study.save_baseline("old", "~/old.json", rater="markers").path == tmp_path / "old.json"
    assert study.compare_targets("~/old.json", "old").save("~/same.json") == tmp_path / "same.json"
