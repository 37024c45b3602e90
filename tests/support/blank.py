"""Fixtures for tests that need many empty studies."""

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
