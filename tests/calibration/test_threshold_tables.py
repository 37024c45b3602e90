"""Thresholds as a spreadsheet, and the tables of scores that they label."""

import csv
from pathlib import Path

import pytest

from studies import Thresholds
from studies.analyses.calibration.applying import label_file

RELEASED = Thresholds.load(Path(__file__).parents[1] / "released" / "format_1" / "thresholds.json")


@pytest.mark.parametrize("name", ["=1+1", " =1+1", "\n=1+1", "＝1+1", "-1", "'a", "'=1"])
def test_a_name_that_a_spreadsheet_would_change_gets_one_apostrophe(tmp_path, name):
    thresholds = RELEASED.model_copy(update={"judge": RELEASED.judge.model_copy(update={"name": name})})
    path = thresholds.export(tmp_path / "thresholds.csv")
    with path.open(encoding="utf-8", newline="") as file:
        assert {row["judge.name"] for row in csv.DictReader(file)} == {f"'{name}"}
    assert Thresholds.load(path) == thresholds


@pytest.mark.parametrize("column", ["score", "harm"])
@pytest.mark.parametrize("text", ['{"id": [1, 2], "NAME": [0.1, 0.9]}', "Export,2024\nid,NAME\n1,0.1\n2,0.9"])
def test_scores_are_found_in_columns_of_json_and_under_a_title(tmp_path, text, column):
    path = tmp_path / "scores"
    path.write_text(text.replace("NAME", column))
    assert label_file(RELEASED, path, column, None, None)["label"].tolist() == RELEASED.apply([0.1, 0.9])


def test_an_object_beside_the_scores_becomes_dotted_columns(tmp_path):
    path = tmp_path / "scores.jsonl"
    path.write_text('{"score": 0.5, "prompt": {"raw": "a"}}\n' * 2)
    assert list(label_file(RELEASED, path, "score", None, None)) == ["score", "prompt.raw", "label"]
