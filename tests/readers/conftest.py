import json
import shutil

import pytest

from studies import Study


@pytest.fixture(scope="session")
def blank_study_file(tmp_path_factory):
    return Study(tmp_path_factory.mktemp("blank") / "study.duckdb").path


@pytest.fixture
def new_study(blank_study_file, tmp_path_factory):
    """Makes empty studies by copying one, which is several times quicker than running its migrations."""
    return lambda: Study(shutil.copy(blank_study_file, tmp_path_factory.mktemp("study")))


@pytest.fixture
def study(new_study):
    return new_study()


@pytest.fixture
def write(tmp_path):
    """Writes text, bytes, a list of records (as JSON Lines) or a document, and gives the file's path."""

    def write(content, name="runs.data"):
        if isinstance(content, list):
            content = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in content)
        elif isinstance(content, dict):
            content = json.dumps(content, indent=1)
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write
