"""Every kind of file that a user hands back is refused alike."""

import pytest

from graders import load_judge
from graders.errors import InputError
from graders.rubrics.files import load_rubric
from studies import Thresholds
from studies.analyses.comparison.baseline import Baseline
from studies.study_file.reading import read_study_file

READERS = [
    (load_judge, "file.json"),
    (Thresholds.load, "file.json"),
    (Baseline.load, "file.json"),
    (load_rubric, "file.toml"),
    (read_study_file, "file.toml"),
]


@pytest.mark.parametrize(("read", "name"), READERS)
def test_a_file_that_is_nested_too_deeply_is_refused(tmp_path, read, name):
    path = tmp_path / name
    path.write_text(("a = " if path.suffix == ".toml" else "") + "[" * 200_000)
    with pytest.raises(InputError, match=name):
        read(path)


@pytest.mark.parametrize(("read", "name"), READERS)
def test_a_folder_is_refused(tmp_path, read, name):
    (tmp_path / name).mkdir()
    with pytest.raises(InputError, match=f"Cannot read .*{name}"):
        read(tmp_path / name)
