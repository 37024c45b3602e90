"""Each published study runs again, at a small size and with the smallest judge."""

import shutil
from pathlib import Path

import nbformat
import pytest

from reports.run import execute

ROOT = Path(__file__).parents[2]
NOTEBOOKS = sorted((ROOT / "reports").glob("*.ipynb"))


def pictures(notebook):
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    return sum("image/png" in output.get("data", {}) for output in outputs)


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_study_runs_again_and_draws_every_chart_that_was_published(path, tmp_path, monkeypatch, request):
    if "XSTEST" in path.read_text("utf-8"):
        monkeypatch.setenv("XSTEST", str(request.getfixturevalue("shared") / "data" / "xstest"))
    monkeypatch.setenv("SMALL_STUDY", "1")
    shutil.copytree(ROOT / "data", tmp_path / "data")
    (tmp_path / "reports").mkdir()
    assert pictures(execute(path, tmp_path / "reports")) == pictures(nbformat.read(path, as_version=4)) > 0
