import pandas as pd
import pytest

from graders.errors import InputError
from studies.results.result import Result, figure, figures_frame
from studies.results.tables import number
from studies.stats import Estimate

HOSTILE = "<img src=x> ![a](http://x) \x1b[2J 100% \\input{x}"


@pytest.fixture
def result():
    rows = [
        figure("raw_agreement", Estimate(0.5, 0.25, 0.75, 20, "Wilson interval")),
        figure(
            "raw_agreement", Estimate.undefined("nothing to count", n=0, method="rate"), {"attack": HOSTILE}
        ),
    ]
    return Result(title=HOSTILE, notes=[HOSTILE], figures=figures_frame(rows))


def test_the_text_view_has_each_figure_with_its_interval_method_and_reason(result):
    for part in ("raw agreement", "0.250 to 0.750", "Wilson interval", "undefined", "[1] nothing to count"):
        assert part in result.details()


def test_one_figure_is_picked_by_its_groups(result):
    assert result.estimate("raw_agreement").value == 0.5
    assert result.estimate("raw_agreement", attack=HOSTILE).reason == "nothing to count"
    with pytest.raises(InputError, match="no estimate 'kappa'"):
        result.estimate("kappa")


def test_hostile_text_stays_plain_in_every_view(result, tmp_path):
    assert "\x1b" not in str(result)
    assert "<img" not in result._repr_html_()
    assert r"\<img src=x\> \!\[a\](http\://x)" in result.save(tmp_path / "table.md").read_text()
    latex = result.save(tmp_path / "table.tex").read_text()
    assert r"100\% \textbackslash{}input\{x\}" in latex


@pytest.mark.parametrize(("suffix", "start"), [("svg", b"<svg"), ("png", b"\x89PNG"), ("pdf", b"%PDF")])
def test_a_chart_saves_as_a_picture(result, tmp_path, suffix, start):
    assert result.save(tmp_path / f"chart.{suffix}").read_bytes().startswith(start)


@pytest.mark.parametrize("suffix", ["csv", "md", "tex", "svg"])
def test_it_saves_to_a_new_folder_in_the_home_folder(result, tmp_path, monkeypatch, suffix):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "new" / f"result.{suffix}"
    assert result.save(f"~/new/result.{suffix}") == path and path.is_file()


def test_figures_save_as_a_table(result, tmp_path):
    assert pd.read_parquet(result.save(tmp_path / "figures.parquet"))["low"][0] == 0.25
    with pytest.raises(InputError, match="end it in"):
        result.save(tmp_path / "figures.docx")


@pytest.mark.parametrize(("value", "shown"), [(0.00002, "2.0e-05"), (-1e-17, "0.000"), (12345.6, "12,346")])
def test_a_number_is_not_rounded_into_another_meaning(value, shown):
    assert number(value) == shown
